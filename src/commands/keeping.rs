//! `pvw check`, `pvw backup` and `pvw restore`.

use super::shelf::Shelf;
use super::{admin, print};
use crate::cli::{Backup, Place, Restore};
use crate::shell::{Stop, claim_directory, open_store, store_in, try_claim_directory};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pvw_keeper::{Copier, StoredWorld};
use pvw_proto::v1;
use pvw_store::{Backend, ObjectBackend, finish_import, read_topology};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

const RENEW_EVERY: Duration = Duration::from_secs(5);
const POLL_EVERY: Duration = Duration::from_millis(100);
/// For a cell to mark its cut, which it does as soon as it runs.
const CUT_WAIT: Duration = Duration::from_secs(120);
/// Just over the time for which the coordinator holds a backup that was killed.
const RETRY_AFTER: Duration = Duration::from_secs(35);

impl Place {
    pub(super) fn location(&self) -> String {
        self.store.clone().unwrap_or_else(|| store_in(self.data.as_deref().unwrap_or("pvw-data".as_ref())))
    }

    /// Fails if `pvw dev` is running on it. Whether a fleet is running on a store cannot be told from here.
    pub(super) fn lock(&self) -> Result<Option<File>> {
        self.data.as_deref().map(claim_directory).transpose()
    }

    /// With the lock on it.
    pub(super) async fn open_stopped(&self) -> Result<(ObjectBackend, Option<File>)> {
        let (store, lock) = (open_existing(&self.location())?, self.lock()?);
        finish_import(&store).await?;
        Ok((store, lock))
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
    let counts = json!({"cells": world.cells.len(), "entities": world.entities().count(), "players": players, "chunks": world.count_chunks(store).await});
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
    let (store, _lock) = place.open_stopped().await?;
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
    let (from, shelf) = (open_existing(&args.place.location())?, Shelf(crate::shell::open_shelf(&args.to)?));
    loop {
        let started = tokio::time::Instant::now();
        let outcome = back_up_once(args, &from, &shelf, as_json, stop).await;
        let Some(every) = args.every.filter(|_| !stop.is_raised()) else { return outcome };
        let mut next = started + Duration::from_secs(every.into());
        if let Err(error) = outcome {
            tracing::error!("this backup failed, and will be tried again: {error:#}");
            next = next.min(tokio::time::Instant::now() + RETRY_AFTER);
        }
        tokio::select! {
            () = tokio::time::sleep_until(next) => {}
            () = stop.raised() => return Ok(()),
        }
    }
}

async fn unless_stopped<T>(work: impl Future<Output = Result<T>>, stop: &Stop) -> Result<T> {
    tokio::select! {
        outcome = work => outcome,
        () = stop.raised() => bail!("stopped in the middle of a backup, which does not count"),
    }
}

async fn copy(args: &Backup, from: &ObjectBackend, to: &ObjectBackend, stop: &Stop) -> Result<Value> {
    let lock = args.place.data.as_deref().map(try_claim_directory).transpose()?.flatten();
    if args.stopped || lock.is_some() {
        unless_stopped(copy_stopped(from, to, None), stop).await?;
    } else {
        copy_running(&args.addr, from, to, stop).await.map_err(|error| admin::explain(&args.addr, error))?;
    }
    unless_stopped(async { verify_sound(to).await.context("the copy did not pass its check") }, stop).await
}

async fn back_up_once(args: &Backup, from: &ObjectBackend, shelf: &Shelf, as_json: bool, stop: &Stop) -> Result<()> {
    let name = shelf.next_name().await?;
    let counts = copy(args, from, &shelf.0.below(&name), stop).await;
    if counts.is_err() {
        shelf.delete(&name).await?;
    }
    let counts = counts?;
    let deleted = shelf.prune(&name, args.keep.map_or(usize::MAX, |keep| keep as usize)).await?;
    deleted.iter().for_each(|old| tracing::info!("deleted {}", place_of(&args.to, old)));
    let place = place_of(&args.to, &name);
    report(counts, format!("backed up to {place}"), json!({"backup": place, "deleted": deleted}), as_json)
}

fn place_of(shelf: &str, backup: &str) -> String {
    format!("{}/{backup}", shelf.trim_end_matches('/'))
}

async fn copy_stopped(from: &ObjectBackend, to: &ObjectBackend, new_id: Option<u64>) -> Result<()> {
    finish_import(from).await?;
    let mut topology = read_topology(from, None).await?.context("there is no world there")?;
    topology.world = new_id.unwrap_or(topology.world);
    let mut copier = Copier::new(topology, None);
    copier.advance(from, to).await?;
    copier.finish(from, to).await
}

async fn copy_running(address: &str, from: &ObjectBackend, to: &ObjectBackend, stop: &Stop) -> Result<()> {
    let admin = admin::connect(address).await.map_err(|error| anyhow!("{error}, or pass --stopped with --store"))?;
    let hold = async |backup, release| admin.clone().hold_backup(v1::HoldBackupRequest { backup, release }).await;
    let v1::HoldBackupResponse { backup, world, version } =
        unless_stopped(async { Ok(hold(0, false).await?.into_inner()) }, stop).await?;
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
    let outcome = tokio::select! { outcome = unless_stopped(copy, stop) => outcome, outcome = renew => outcome };
    let _ = tokio::time::timeout(RENEW_EVERY, hold(backup, true)).await;
    outcome
}

pub async fn restore(args: &Restore, as_json: bool) -> Result<()> {
    let shelf = Shelf(open_existing(&args.from)?);
    let backups = shelf.backups().await?;
    let newest_of_each: BTreeMap<_, _> = backups.iter().filter_map(|(name, world)| Some(((*world)?, name))).collect();
    let choices: Vec<_> = newest_of_each.values().map(|name| place_of(&args.from, name)).collect();
    ensure!(
        choices.len() <= 1,
        "{} has backups of several worlds; give --from one of: {}",
        args.from,
        choices.join(", ")
    );
    let mut names = backups.iter().rev().map(|(name, _)| name);
    let (from, place) = match names.next() {
        Some(newest) => (shelf.0.below(newest), place_of(&args.from, newest)),
        None => (shelf.0.clone(), args.from.clone()),
    };
    let older = names.next().map(|older| format!(" (the one before is {})", place_of(&args.from, older)));
    verify_sound(&from).await.with_context(|| format!("{place} cannot be restored{}", older.unwrap_or_default()))?;

    let (_lock, to) = (args.place.lock()?, open_store(&args.place.location()).await?);
    let advice = "restore to a new place, or stop every process of the old world and then move it aside";
    ensure!(to.list("").await?.is_empty(), "{} is not empty; {advice}", args.place.location());
    if let Some(log) = args.place.data.as_ref().map(|data| data.join("coordinator-1")).filter(|log| log.exists()) {
        bail!("{} belongs to the old world; {advice}", log.display());
    }
    // A new id, so that no process or session of the old world is taken for one of this.
    copy_stopped(&from, &to, Some(fastrand::u64(1..))).await?;
    report(
        verify_sound(&to).await?,
        format!("restored {place} to {}", args.place.location()),
        json!({"backup": place}),
        as_json,
    )
}
