//! `pvw check`, `pvw backup` and `pvw restore`.

use super::{admin, print};
use crate::cli::{Backup, Place, Restore};
use crate::shell::{Stop, claim_directory, open_store, store_in};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pvw_keeper::{Copier, StoredWorld};
use pvw_proto::v1;
use pvw_store::{Backend, ObjectBackend, names, read_topology};
use serde_json::{Value, json};
use std::fs::File;
use std::time::{Duration, SystemTime};

const RENEW_EVERY: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(100);
/// For a cell to mark its cut, which it does as soon as it runs.
const CUT_WAIT: Duration = Duration::from_secs(120);

impl Place {
    fn location(&self) -> String {
        self.store.clone().unwrap_or_else(|| store_in(self.data.as_deref().unwrap_or("pvw-data".as_ref())))
    }

    /// Fails if `pvw dev` is running on it. Whether a fleet is running on a store cannot be told from here.
    fn lock(&self) -> Result<Option<File>> {
        self.data.as_deref().map(claim_directory).transpose()
    }

    fn open_existing(&self) -> Result<ObjectBackend> {
        open_existing(&self.location())
    }
}

fn open_existing(location: &str) -> Result<ObjectBackend> {
    ensure!(
        location.starts_with("s3://") || std::path::Path::new(location).is_dir(),
        "there is no directory {location}"
    );
    crate::shell::locate_store(location)
}

async fn verify(store: &ObjectBackend) -> Result<(Value, Vec<String>)> {
    let world = StoredWorld::read(store).await?;
    let players: usize = world.cells.values().map(|cell| cell.players().count()).sum();
    let counts = json!({"cells": world.cells.len(), "entities": world.entities().count(), "players": players, "chunks": world.chunks().count()});
    Ok((counts, world.faults(store).await?))
}

async fn verify_sound(store: &ObjectBackend) -> Result<Value> {
    let (counts, faults) = verify(store).await?;
    faults.first().map_or(Ok(counts), |first| Err(anyhow!("{first}")))
}

fn report(mut result: Value, what: String, extra: Value, as_json: bool) -> Result<()> {
    let Value::Object(counts) = result.clone() else { return Ok(()) };
    extra.as_object().into_iter().flatten().for_each(|(field, value)| result[field] = value.clone());
    let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    if as_json { print(result) } else { print(format!("{what}: {}", counts.join(", "))) }
}

pub async fn check(place: &Place, as_json: bool) -> Result<()> {
    let (store, _lock) = (place.open_existing()?, place.lock()?);
    let (counts, faults) = verify(&store).await?;
    report(
        counts,
        if faults.is_empty() { "sound" } else { "damaged" }.into(),
        json!({"ok": faults.is_empty(), "faults": faults}),
        as_json,
    )?;
    ensure!(faults.is_empty(), "{}\n       `pvw restore` brings back a backup", faults.join("\n       "));
    Ok(())
}

pub async fn backup(args: &Backup, as_json: bool, stop: &Stop) -> Result<()> {
    let (from, shelf) = (args.place.open_existing()?, crate::shell::open_shelf(&args.to)?);
    loop {
        let started = tokio::time::Instant::now();
        let outcome = tokio::select! {
            outcome = back_up_once(args, &from, &shelf, as_json) => outcome,
            () = stop.raised() => bail!("stopped in the middle of a backup, which does not count"),
        };
        let Some(every) = args.every else { return outcome };
        outcome.unwrap_or_else(|error| tracing::error!("this backup failed, and the next is on schedule: {error:#}"));
        tokio::select! {
            () = tokio::time::sleep_until(started + Duration::from_secs(every.into())) => {}
            () = stop.raised() => return Ok(()),
        }
    }
}

async fn back_up_once(args: &Backup, from: &ObjectBackend, shelf: &ObjectBackend, as_json: bool) -> Result<()> {
    let name = format!("backup-{:013}", SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_millis());
    let to = shelf.below(&name);
    match args.place.lock() {
        Ok(Some(_stopped)) => copy_stopped(from, &to, None).await?,
        _ => copy_running(&args.addr, from, &to).await.map_err(|error| admin::explain(&args.addr, error))?,
    }
    let counts = verify_sound(&to).await;
    if counts.is_err() {
        delete_backup(shelf, &name).await?;
    }
    let counts = counts.context("the copy did not pass its check, and was deleted")?;
    if let Some(keep) = args.keep {
        let (complete, objects) = list_backups(shelf).await?;
        let oldest_kept = &complete[complete.len().saturating_sub(keep as usize)];
        let old: std::collections::BTreeSet<_> = objects
            .iter()
            .filter_map(|object| object.split('/').next())
            .filter(|&backup| backup < oldest_kept.as_str())
            .collect();
        for backup in old {
            delete_backup(shelf, backup).await?;
        }
    }
    let place = format!("{}/{name}", args.to.trim_end_matches('/'));
    report(counts, format!("backed up to {place}"), json!({"backup": place}), as_json)
}

/// The names of the complete backups, oldest first, and every object of any.
async fn list_backups(shelf: &ObjectBackend) -> Result<(Vec<String>, Vec<String>)> {
    let is_ours = |object: &String| {
        object
            .strip_prefix("backup-")
            .and_then(|rest| rest.split_once('/'))
            .is_some_and(|(time, _)| time.len() == 13 && time.parse::<u64>().is_ok())
    };
    let mut objects: Vec<_> = shelf.list("").await?.into_iter().filter(is_ours).collect();
    objects.sort();
    let complete = objects
        .iter()
        .filter_map(|object| object.split_once('/'))
        .filter(|(_, rest)| rest.starts_with(names::TOPOLOGIES));
    Ok((complete.map(|(backup, _)| backup.into()).collect(), objects))
}

/// The topology goes first, so that half a backup is never taken for a whole one.
async fn delete_backup(shelf: &ObjectBackend, name: &str) -> Result<()> {
    let backup = shelf.below(name);
    for object in [backup.list(names::TOPOLOGIES).await?, backup.list("").await?].concat() {
        backup.delete(&object).await?;
    }
    Ok(())
}

async fn copy_stopped(from: &ObjectBackend, to: &ObjectBackend, new_id: Option<u64>) -> Result<()> {
    let mut topology = read_topology(from, None).await?.context("there is no world there")?;
    topology.world = new_id.unwrap_or(topology.world);
    let mut copier = Copier::new(topology, None);
    copier.advance(from, to).await?;
    copier.finish(from, to).await
}

async fn copy_running(address: &str, from: &ObjectBackend, to: &ObjectBackend) -> Result<()> {
    let admin = admin::connect(address).await?;
    let hold = async |backup, release| admin.clone().hold_backup(v1::HoldBackupRequest { backup, release }).await;
    let v1::HoldBackupResponse { backup, world, version } = hold(0, false).await?.into_inner();
    let copy = async {
        let topology = read_topology(from, Some(version)).await?.filter(|topology| topology.world == world);
        let mut copier = Copier::new(
            topology.with_context(|| format!("this is not the store of the world at {address}"))?,
            Some(backup),
        );
        let (mut left, mut since) = (usize::MAX, tokio::time::Instant::now());
        while let Some(&waited_for) = copier.left().first() {
            if std::mem::replace(&mut left, copier.left().len()) != left {
                since = tokio::time::Instant::now();
            }
            ensure!(
                since.elapsed() < CUT_WAIT,
                "{waited_for} has not marked its cut; `pvw admin tree` shows whether it runs"
            );
            tokio::time::sleep(POLL_EVERY).await;
            copier.advance(from, to).await?;
        }
        // Only if the hold never lapsed is what was read one cut.
        hold(backup, false).await?;
        copier.finish(from, to).await
    };
    let renew = async {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let _ = hold(backup, false).await;
        }
    };
    let outcome = tokio::select! { outcome = copy => outcome, outcome = renew => outcome };
    let _ = hold(backup, true).await;
    outcome
}

pub async fn restore(args: &Restore, as_json: bool) -> Result<()> {
    let shelf = open_existing(&args.from)?;
    let from = list_backups(&shelf).await?.0.last().map_or(shelf.clone(), |newest| shelf.below(newest));
    verify_sound(&from).await.with_context(|| format!("{} cannot be restored", args.from))?;
    let (_lock, to) = (args.place.lock()?, open_store(&args.place.location()).await?);
    ensure!(
        to.list("").await?.is_empty(),
        "{} is not empty; restore to a new place, or move the old world aside",
        args.place.location()
    );
    // A new id, so that no process or session of the old world is taken for one of this.
    copy_stopped(&from, &to, Some(fastrand::u64(1..))).await?;
    report(verify_sound(&to).await?, format!("restored to {}", args.place.location()), json!({}), as_json)
}
