//! Reads the admin API's long lists page by page, and prints them as they come.

use crate::commands::progress::Progress;
use anyhow::Result;
use pvw_admin::Admin;
use pvw_proto::v1;
use serde_json::Value;
use std::io::{BufWriter, Stdout, Write};
use std::time::{Duration, Instant};
use tonic::{Code, Response, Status};

const PAGE: u32 = 1000;
/// Longer than a failover or a coordinator's restart takes.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// For a call that may be repeated. It goes on through a crash of a sim or of the coordinator.
pub async fn patiently<T>(mut call: impl AsyncFnMut() -> Result<Response<T>, Status>) -> Result<T> {
    let (deadline, mut has_warned) = (Instant::now() + PATIENCE, false);
    loop {
        let is_passing = |status: &Status| {
            matches!(
                status.code(),
                Code::Unavailable | Code::DeadlineExceeded | Code::Unknown | Code::Cancelled | Code::Internal
            )
        };
        match call().await {
            Err(status) if is_passing(&status) && Instant::now() < deadline => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("trying again for up to {} s: {}", PATIENCE.as_secs(), status.message());
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
            outcome => return Ok(outcome?.into_inner()),
        }
    }
}

async fn each_page<T>(
    mut read: impl AsyncFnMut(String) -> Result<Vec<T>>,
    name: fn(&T) -> &String,
    mut take: impl AsyncFnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let mut next = Some(String::new());
    while let Some(after) = next {
        let page = read(after).await?;
        next = page.get(PAGE as usize - 1).map(name).cloned();
        take(page).await?;
    }
    Ok(())
}

pub async fn players(
    admin: &mut Admin,
    which: v1::list_players_request::Which,
    take: impl AsyncFnMut(Vec<v1::ListedPlayer>) -> Result<()>,
) -> Result<()> {
    let read = async |after| {
        let request = v1::ListPlayersRequest { which: which.into(), after, limit: PAGE };
        Ok(patiently(async || admin.list_players(request.clone()).await).await?.players)
    };
    each_page(read, |player| &player.name, take).await
}

/// An empty kind stands for all.
pub async fn things(
    admin: &mut Admin,
    kind: &str,
    take: impl AsyncFnMut(Vec<v1::ListedThing>) -> Result<()>,
) -> Result<()> {
    let read = async |after| {
        let request = v1::ListThingsRequest { kind: kind.into(), after, limit: PAGE };
        Ok(patiently(async || admin.list_things(request.clone()).await).await?.things)
    };
    each_page(read, |thing| &thing.path, take).await
}

/// All that the game has marked as this player's.
pub async fn rows_of_player(admin: &mut Admin, player: &str) -> Result<Vec<v1::ListedRow>> {
    let (mut rows, mut next) = (Vec::new(), Some(Default::default()));
    while let Some(from) = next {
        let page = admin
            .list_rows(v1::ListRowsRequest { player: player.into(), from, ..Default::default() })
            .await?
            .into_inner();
        rows.extend(page.rows);
        next = page.next;
    }
    Ok(rows)
}

/// Prints a line for each item, or one JSON object that has them all under `field`.
pub struct Printer {
    field: &'static str,
    is_json: bool,
    out: BufWriter<Stdout>,
    count: usize,
    progress: Progress,
}

impl Printer {
    pub fn new(field: &'static str, is_json: bool) -> Self {
        Self { field, is_json, out: BufWriter::new(std::io::stdout()), count: 0, progress: Progress::of_output() }
    }

    pub fn page<T>(&mut self, page: &[T], as_json: impl Fn(&T) -> Value, line: impl Fn(&T) -> String) -> Result<()> {
        for item in page {
            match (self.is_json, self.count) {
                (true, 0) => write!(self.out, r#"{{"{}":[{}"#, self.field, as_json(item))?,
                (true, _) => write!(self.out, ",{}", as_json(item))?,
                (false, _) => writeln!(self.out, "{}", line(item))?,
            }
            self.count += 1;
        }
        self.progress.show(|| format!("{} {} listed", self.count, self.field));
        Ok(self.out.flush()?)
    }

    pub fn finish(mut self) -> Result<()> {
        match (self.is_json, self.count) {
            (true, 0) => writeln!(self.out, r#"{{"{}":[]}}"#, self.field)?,
            (true, _) => writeln!(self.out, "]}}")?,
            (false, 0) => writeln!(self.out, "there are none")?,
            (false, _) => {}
        }
        Ok(self.out.flush()?)
    }
}
