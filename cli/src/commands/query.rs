//! `pvw query`: gets a snapshot of a world, and has SQLite answer.

use super::backup_folder::BackupFolder;
use super::migrate::GameBinary;
use super::progress::{Progress, while_reading};
use super::{admin, print};
use crate::args::{Place, Query};
use anyhow::{Context, Result, bail, ensure};
use pvw_keeper::{Migrator, StoredWorld};
use pvw_proto::v1;
use pvw_query::{Database, Format, Loader};
use pvw_runtime::hooks::HostedGame;
use pvw_runtime::{Stop, is_in_use, open_existing, try_claim_directory};
use pvw_store::{ObjectBackend, finish_import, read_topology};

const DEFAULT_ADMIN: &str = "127.0.0.1:7401";

/// Takes each part of a snapshot.
type Sink<'a> = &'a mut dyn FnMut(v1::GetSnapshotResponse) -> Result<()>;

/// `world` is the one that it must be, if that is known.
async fn read_running(address: &str, world: Option<u64>, sink: Sink<'_>) -> Result<()> {
    let read = async {
        let mut parts =
            pvw_admin::connect_admin(address).await?.get_snapshot(v1::GetSnapshotRequest {}).await?.into_inner();
        let (mut progress, mut counts) = (Progress::of_work(), [0; 2]);
        while let Some(part) = parts.message().await? {
            let is_other = part.header.as_ref().zip(world).is_some_and(|(header, world)| header.world != world);
            ensure!(
                !is_other,
                "that world is running, and {address} is another's; give its own admin address with --addr"
            );
            counts = [counts[0] + part.entities.len(), counts[1] + part.rows.len()];
            progress.show(|| format!("{} entities and {} rows read", counts[0], counts[1]));
            sink(part)?;
        }
        Ok(())
    };
    read.await.map_err(|error| admin::explain(address, error))
}

async fn read_stopped(store: &ObjectBackend, sink: Sink<'_>) -> Result<()> {
    while_reading("reading", StoredWorld::snapshot_of_stopped(store, sink)).await
}

/// One that turns out to be running is asked through its coordinator.
async fn read_place(place: &Place, address: &str, sink: Sink<'_>) -> Result<()> {
    let store = open_existing(&place.location())?;
    let lock = place.data.as_deref().map(try_claim_directory).transpose()?;
    // A store that can only be read cannot tell. A change while it is being read is noticed all the same.
    let is_running = match &lock {
        Some(lock) => lock.is_none(),
        None => is_in_use(&store).await.unwrap_or(false),
    };
    if is_running {
        let world = read_topology(&store, None).await?.map(|topology| topology.world);
        return read_running(address, world, sink)
            .await
            .with_context(|| format!("a world is running on {}", place.location()));
    }
    finish_import(&store).await?;
    read_stopped(&store, sink).await
}

async fn load(
    read: impl AsyncFnOnce(Sink<'_>) -> Result<()>,
    mut loader: Loader,
    mut prepare: impl FnMut(&mut v1::GetSnapshotResponse) -> Result<()>,
    stop: &Stop,
) -> Result<Database> {
    let mut sink = |mut part| {
        ensure!(!stop.is_raised(), "stopped before it was done");
        prepare(&mut part).and_then(|()| loader.take(part))
    };
    tokio::select! {
        outcome = read(&mut sink) => outcome?,
        () = stop.raised() => bail!("stopped before it was done"),
    }
    let (database, stop) = (loader.finish()?, stop.clone());
    database.stop_when(move || stop.is_raised());
    Ok(database)
}

/// Of a running world, whose coordinator migrates the values.
pub async fn load_running(address: &str, stop: &Stop) -> Result<Database> {
    load(async |sink| read_running(address, None, sink).await, Loader::new(None)?, |_| Ok(()), stop).await
}

pub async fn run(args: &Query, game: &HostedGame, as_json: bool, stop: &Stop) -> Result<()> {
    ensure!(!(as_json && args.csv), "give either --csv or --json");
    let address = args.addr.as_deref().unwrap_or(DEFAULT_ADMIN);
    let read = async |sink: Sink<'_>| match (&args.backup, Place { data: args.data.clone(), store: args.store.clone() })
    {
        (Some(backups), _) => {
            read_stopped(&BackupFolder(open_existing(backups)?).newest(backups, "--backup").await?.store, sink).await
        }
        (None, Place { data: None, store: None }) => read_running(address, None, sink).await,
        (None, place) => read_place(&place, address, sink).await,
    };
    let (own, mut is_own_world) = (Migrator::new(game.name, &*game.logic), false);
    let mut binary = args.game.as_deref().map(GameBinary::start).transpose()?;
    let migrate = |part: &mut v1::GetSnapshotResponse| {
        is_own_world |= part.header.as_ref().is_some_and(|header| header.game == game.name);
        match &mut binary {
            Some(binary) => binary.apply(part),
            None if is_own_world => own.apply(part),
            None => Ok(()),
        }
    };
    let database = load(read, Loader::new(args.out.as_deref())?, migrate, stop).await?;
    let format = if as_json {
        Format::Json
    } else if args.csv {
        Format::Csv
    } else {
        Format::Table
    };
    if let Some(sql) = &args.sql {
        database.query(sql, |answer| pvw_query::print(answer, format, std::io::BufWriter::new(std::io::stdout())))?;
    }
    database.keep()?;
    match args.out.as_ref().filter(|_| args.sql.is_none()).map(|out| out.display().to_string()) {
        Some(out) if as_json => print(serde_json::json!({"out": out})),
        Some(out) => print(format!("wrote {out}")),
        None => Ok(()),
    }
}
