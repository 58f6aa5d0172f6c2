//! Takes backups in the middle of a run, and checks that each is one consistent cut.

use super::damage::Damage;
use crate::Cluster;
use crate::coins::vaults::{Deposit, Largest, VAULTS, largest_of};
use crate::coins::{Coins, FORTUNE, buried_coins, dead_coins, deposits, exported_coins, stored_coins};
use futures_util::FutureExt;
use pvw_coordinator::{Answer, Call, CallId};
use pvw_game::Query;
use pvw_keeper::{Copier, Repair, StoredWorld};
use pvw_proto::v1;
use pvw_store::{MemoryStore, read_topology};

const REPAIRS_PER_BACKUP: u64 = 2;

#[derive(Default)]
pub(super) enum Backups {
    #[default]
    Idle,
    Asking(CallId),
    Copying(u64, Box<Copier>, MemoryStore),
}

fn now<T, E: ToString>(work: impl Future<Output = Result<T, E>>) -> Result<T, String> {
    work.now_or_never().expect("memory never waits").map_err(|error| error.to_string())
}

fn check_owners(store: &MemoryStore) -> Result<StoredWorld, String> {
    let mut world = now(StoredWorld::read(store))?;
    now(world.faults(store))?.into_iter().try_for_each(Err)?;
    now(world.read_others(store)).map(|()| world)
}

/// Fails unless everything in the store has one owner, and the coins add up.
pub fn check_store(store: &MemoryStore) -> Result<StoredWorld, String> {
    let world = check_owners(store)?;
    let natives = world.cells.values().flat_map(|cell| &cell.players).filter(|(name, _)| !name.contains('@')).count();
    let minted = (FORTUNE * natives as u64).wrapping_add_signed(-exported_coins(&world));
    let coins = stored_coins(&world) + now(buried_coins(&world, store))?;
    if coins == minted { Ok(world) } else { Err(format!("there are {coins} coins of {minted}")) }
}

/// What each vault's watchers should see, as far as the store knows yet.
pub(super) fn largest_deposits(cluster: &Cluster<Coins>) -> Result<Vec<Vec<(Deposit, u64)>>, String> {
    let (all, entities) =
        (now(deposits(&now(StoredWorld::read(cluster.store()))?, cluster.store()))?, cluster.entities());
    let of_vault = |number: u8| {
        let vault =
            entities.iter().find(|(_, it)| *it.body.kind == *Largest::KIND && it.body.name() == number.to_string());
        let is_own = |(thing, _): &&(_, _)| vault.is_some_and(|(_, vault)| vault.body.id == *thing);
        largest_of(all.iter().filter(is_own).map(|(_, deposit)| deposit.clone()).collect())
    };
    Ok((0..VAULTS).map(of_vault).collect())
}

/// In vaults, blocks and dead letters, as far as the store knows yet.
pub(super) fn out_of_play(store: &MemoryStore) -> Result<u64, String> {
    let world = now(StoredWorld::read(store))?;
    Ok(now(buried_coins(&world, store))? + dead_coins(&world))
}

/// Damages a copy of the store as a crash would leave it, and repairs that. The result must be sound, and have every
/// coin unless a loss was named.
fn check_repair(store: &MemoryStore, backup: &MemoryStore, seed: u64) -> Result<(), String> {
    let (store, rng) = (store.clone(), &mut fastrand::Rng::with_seed(seed));
    Damage::inflict(&store, rng, true);
    let repair = match now(Repair::plan(&store, rng.bool().then_some(backup))) {
        Err(refusal) if refusal.contains("the newest topology is damaged") => return Ok(()),
        outcome => outcome?,
    };
    let (findings, is_lossless) = (format!("{:?}", repair.findings), repair.findings.losses.is_empty());
    now(repair.carry_out(&store))?;
    let outcome = if is_lossless { check_store(&store).map(drop) } else { check_owners(&store).map(drop) };
    outcome.map_err(|fault| format!("after a repair of {findings}, {fault}"))
}

impl Backups {
    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Idle)
    }

    pub fn step(&mut self, cluster: &mut Cluster<Coins>, begins: bool) -> Result<(), String> {
        let hold = |backup, release| Call::HoldBackup(v1::HoldBackupRequest { backup, release });
        *self = match std::mem::take(self) {
            Self::Idle if begins => Self::Asking(cluster.start_call(hold(0, false))),
            Self::Idle => Self::Idle,
            Self::Asking(call) => match cluster.answer(call) {
                Some(Ok(Answer::HoldBackup(held))) => {
                    match now(read_topology(cluster.store(), Some(held.version))).unwrap_or_default() {
                        Some(topology) => Self::Copying(
                            held.backup,
                            Copier::new(topology, Some(held.backup)).into(),
                            MemoryStore::default(),
                        ),
                        None => Self::Idle,
                    }
                }
                Some(_) => Self::Idle,
                None => Self::Asking(call),
            },
            Self::Copying(backup, ..) if cluster.topology().backup > backup || !cluster.topology().backup_open => {
                Self::Idle
            }
            Self::Copying(backup, mut copier, copy) => {
                now(copier.advance(cluster.store(), &copy, &()))?;
                if copier.left().is_empty() {
                    if now(copier.finish(cluster.store(), &copy, &()))?.lacking.is_empty() {
                        check_store(&copy).map_err(|fault| format!("in backup {backup}, {fault}"))?;
                        (0..REPAIRS_PER_BACKUP)
                            .try_for_each(|n| check_repair(cluster.store(), &copy, cluster.trace() ^ n))?;
                    }
                    cluster.start_call(hold(backup, true));
                    Self::Idle
                } else {
                    Self::Copying(backup, copier, copy)
                }
            }
        };
        Ok(())
    }
}
