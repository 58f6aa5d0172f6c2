//! Takes backups in the middle of a run, and checks that each is one consistent cut.

use crate::Cluster;
use crate::coins::{Coins, FORTUNE, buried_coins, exported_coins, stored_coins};
use futures_util::FutureExt;
use pvw_coordinator::{Answer, Call, CallId};
use pvw_keeper::{Copier, StoredWorld};
use pvw_proto::v1;
use pvw_store::{MemoryStore, read_topology};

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

/// Fails unless everything in the store has one owner, and the coins add up.
pub fn check_store(store: &MemoryStore) -> Result<StoredWorld, String> {
    let world = now(StoredWorld::read(store))?;
    now(world.faults(store))?.into_iter().next().map_or(Ok(()), Err)?;
    let natives = world.cells.values().flat_map(|cell| cell.players()).filter(|(name, _)| !name.contains('@')).count();
    let minted = (FORTUNE * natives as u64).wrapping_add_signed(-exported_coins(&world));
    let coins = stored_coins(&world) + now(buried_coins(&world, store))?;
    if coins == minted { Ok(world) } else { Err(format!("there are {coins} coins of {minted}")) }
}

/// In blocks, as far as the store knows yet.
pub(super) fn buried(store: &MemoryStore) -> Result<u64, String> {
    now(buried_coins(&now(StoredWorld::read(store))?, store))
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
                Some(Ok(Answer::HoldBackup(held))) => match now(read_topology(cluster.store(), Some(held.version)))? {
                    Some(topology) => Self::Copying(
                        held.backup,
                        Copier::new(topology, Some(held.backup)).into(),
                        MemoryStore::default(),
                    ),
                    None => Self::Idle,
                },
                Some(_) => Self::Idle,
                None => Self::Asking(call),
            },
            Self::Copying(backup, ..) if cluster.topology().backup > backup || !cluster.topology().backup_open => {
                Self::Idle
            }
            Self::Copying(backup, mut copier, copy) => {
                now(copier.advance(cluster.store(), &copy, &()))?;
                if copier.left().is_empty() {
                    now(copier.finish(cluster.store(), &copy, &()))?;
                    check_store(&copy).map_err(|fault| format!("in backup {backup}, {fault}"))?;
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
