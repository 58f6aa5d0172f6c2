//! `pvw admin run` for many addressees, and its dry run.
//!
//! Each addressee remembers the runs that it has had, so to go on, the command is simply run again.

use super::output::plain;
use super::selection::Selection;
use super::{Shown, lists};
use crate::args::RunCommand;
use crate::commands::progress::Progress;
use anyhow::{Result, ensure};
use pvw_admin::Admin;
use pvw_proto::v1;
use pvw_proto::v1::command_outcome::Outcome;
use pvw_proto::v1::list_players_request::Which;
use pvw_runtime::Stop;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::Instant;

const BATCH_MAX: u32 = 256;
/// Of the results, and of the refusals.
const EXAMPLES_MAX: usize = 10;

#[derive(Default)]
struct Tally {
    done: u64,
    repeated: u64,
    refused: u64,
    /// Each with its addressee.
    results: Vec<(String, String)>,
    refusals: Vec<(String, String)>,
}

struct Run {
    admin: Admin,
    /// Without addressees.
    request: v1::RunCommandForManyRequest,
    per_second: u32,
    next_batch: Instant,
    progress: Progress,
    tally: Tally,
}

impl RunCommand {
    /// The kind in `--to KIND/*`.
    fn whole_kind(&self) -> Option<&str> {
        self.to.as_deref()?.strip_suffix("/*").filter(|kind| !kind.is_empty() && !kind.contains('/'))
    }

    pub fn is_for_many(&self) -> bool {
        self.whole_kind().is_some() || self.to_query.is_some()
    }

    /// The same command with the same value is the same run, whoever it is for.
    fn key_of_run(&self) -> String {
        let value = serde_json::from_str::<Value>(&self.value).map_or(self.value.clone(), |value| value.to_string());
        self.key.clone().unwrap_or_else(|| pvw_game::BlobId::of(value.as_bytes()).to_string()[..16].into())
    }
}

impl Tally {
    fn note(&mut self, to: &str, outcome: Option<Outcome>) {
        let (count, examples, text) = match outcome {
            Some(Outcome::Json(json)) => (&mut self.done, &mut self.results, json),
            Some(Outcome::Refusal(reason)) => (&mut self.refused, &mut self.refusals, reason),
            Some(Outcome::Repeated(_)) | None => return self.repeated += 1,
        };
        *count += 1;
        examples.extend((examples.len() < EXAMPLES_MAX).then(|| (to.into(), text)));
    }

    fn counts(&self, is_dry: bool) -> String {
        let Self { done, repeated, refused, .. } = self;
        match is_dry {
            true => format!("it would run for {done}; {repeated} have had it already, and {refused} would refuse"),
            false => format!("it ran for {done}; {repeated} had had it already, and {refused} refused"),
        }
    }

    fn show(&self, request: &v1::RunCommandForManyRequest) -> Shown {
        let Self { done, repeated, refused, results, refusals } = self;
        let result =
            |(to, json): &(String, String)| json!({"to": to, "result": serde_json::from_str::<Value>(json).ok()});
        let json = json!({
            "key": request.key, "dry_run": request.dry_run, "done": done, "repeated": repeated, "refused": refused,
            "results": Value::from_iter(results.iter().map(result)),
            "refusals": Value::from_iter(refusals.iter().map(|(to, reason)| json!({"to": to, "reason": reason}))),
        });
        let mut lines = vec![self.counts(request.dry_run)];
        let shown = results.iter().filter(|(_, json)| request.dry_run && !["", "null"].contains(&json.as_str()));
        lines.extend(shown.map(|(to, json)| plain(&format!("  {to}: {json}"))));
        lines.extend(refusals.iter().map(|(to, reason)| plain(&format!("  {to} refused: {reason}"))));
        lines.extend((*repeated > 0).then(|| "to run it again for those who have had it, give a new --key".into()));
        (json, lines.join("\n"))
    }
}

impl Run {
    async fn send(&mut self, all: Vec<String>) -> Result<()> {
        for to in all.chunks((self.per_second / 4).clamp(1, BATCH_MAX) as usize) {
            tokio::time::sleep_until(self.next_batch).await;
            self.next_batch = Instant::now() + Duration::from_secs(to.len() as u64) / self.per_second;
            let request = v1::RunCommandForManyRequest { to: to.into(), ..self.request.clone() };
            let response = lists::patiently(async || self.admin.run_command_for_many(request.clone()).await).await?;
            to.iter().zip(response.outcomes).for_each(|(to, it)| self.tally.note(to, it.outcome));
            self.progress.show(|| format!("so far {}", self.tally.counts(request.dry_run)));
        }
        Ok(())
    }

    async fn reach_all(&mut self, args: &RunCommand, address: &str, stop: &Stop) -> Result<()> {
        let mut admin = self.admin.clone();
        match (args.whole_kind(), &args.to_query) {
            (Some("player"), _) => {
                let paths = |page: Vec<v1::ListedPlayer>| page.iter().map(|it| format!("player/{}", it.name)).collect();
                lists::players(&mut admin, Which::All, async |page| self.send(paths(page)).await).await
            }
            (Some(kind), _) => {
                lists::things(&mut admin, kind, async |page| {
                    self.send(page.into_iter().map(|it| it.path).collect()).await
                })
                .await
            }
            (None, Some(sql)) => {
                let selection = Selection::new(address, sql, &self.request)?;
                self.send(selection.addressees(args.dry_run, stop).await?).await?;
                (self.tally.refused == 0 && !args.dry_run).then(|| selection.discard());
                Ok(())
            }
            (None, None) => self.send(vec![args.to.clone().unwrap_or("world/".into())]).await,
        }
    }
}

/// The second result fails if any has refused.
pub async fn run(admin: Admin, args: &RunCommand, address: &str, stop: &Stop) -> Result<(Shown, Result<()>)> {
    ensure!(!args.create, "--create is for one thing, and not for a dry run");
    ensure!(args.key.as_ref().is_none_or(|key| !key.is_empty()), "--key cannot be empty");
    let key = if args.is_for_many() { args.key_of_run() } else { String::new() };
    let request = v1::RunCommandForManyRequest {
        to: Vec::new(),
        command: args.command.clone(),
        json: args.value.clone(),
        key,
        dry_run: args.dry_run,
    };
    let (progress, tally) = (Progress::of_work(), Tally::default());
    let mut run = Run { admin, request, per_second: args.per_second, next_batch: Instant::now(), progress, tally };
    let outcome = tokio::select! {
        outcome = run.reach_all(args, address, stop) => outcome,
        () = stop.raised() => Err(anyhow::anyhow!("stopped")),
    };
    let Tally { done, repeated, refused, .. } = run.tally;
    match outcome {
        Err(error) if (done + repeated + refused > 0 || stop.is_raised()) && !args.dry_run => {
            let (error, counts) = (super::explain(address, error), run.tally.counts(false));
            anyhow::bail!("{error:#}; so far {counts}. The same command line goes on, and repeats nobody")
        }
        outcome => outcome?,
    }
    if let Some(kind) = args.whole_kind().filter(|_| done + repeated + refused == 0) {
        anyhow::bail!(
            "there is nothing of the kind {kind:?}; players are 'player/*', and `admin things` lists the rest"
        );
    }
    let verdict = || {
        ensure!(
            refused == 0 || args.dry_run,
            "{refused} refused, and were not changed; the same command line tries those again"
        );
        Ok(())
    };
    Ok((run.tally.show(&run.request), verdict()))
}
