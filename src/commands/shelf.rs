//! A folder of backups, which several worlds may share.

use anyhow::Result;
use pvw_store::{Backend, ObjectBackend, StoreError, names, read_topology};
use std::time::{Duration, SystemTime};

/// A folder with no topology may be another world's backup under way. After this long it is one that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Shelf(pub ObjectBackend);

fn name_of(millis: u64) -> String {
    format!("backup-{millis:013}")
}

fn now_millis() -> Result<u64> {
    Ok(SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_millis() as u64)
}

impl Shelf {
    /// Of whole backups and unfinished ones, oldest first.
    async fn numbers(&self) -> Result<Vec<u64>> {
        let number = |name: &String| name.strip_prefix("backup-")?.parse().ok().filter(|&n| name_of(n) == *name);
        let mut numbers: Vec<_> = self.0.folders().await?.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// After all others, even if the clock has gone back.
    pub async fn next_name(&self) -> Result<String> {
        let after_last = self.numbers().await?.last().map_or(0, |last| last.saturating_add(1));
        Ok(name_of(now_millis()?.max(after_last)))
    }

    /// The finished ones, oldest first, each with its world's id unless that cannot be read.
    pub async fn backups(&self) -> Result<Vec<(String, Option<u64>)>> {
        let mut backups = Vec::new();
        for name in self.numbers().await?.into_iter().map(name_of) {
            match read_topology(&self.0.below(&name), None).await {
                Ok(topology) => backups.extend(topology.map(|topology| (name, Some(topology.world)))),
                Err(error @ StoreError::Unavailable(_)) => return Err(error.into()),
                Err(_) => backups.push((name, None)),
            }
        }
        Ok(backups)
    }

    /// Leaves `keep` backups of the world that `newest` is of, and returns the names of those that it deleted.
    pub async fn prune(&self, newest: &str, keep: usize) -> Result<Vec<String>> {
        let backups = self.backups().await?;
        let world = backups.iter().find(|(name, _)| name == newest).and_then(|(_, world)| *world);
        let own = backups.iter().rev().filter(|(name, of)| world.is_some() && *of == world && name.as_str() <= newest);
        let mut old: Vec<_> = own.skip(keep).map(|(name, _)| name.clone()).collect();
        let long_ago = now_millis()?.saturating_sub(ABANDONED_AFTER.as_millis() as u64);
        let aged =
            self.numbers().await?.into_iter().filter(|&number| number < long_ago && keep < usize::MAX).map(name_of);
        old.extend(aged.filter(|aged| backups.iter().all(|(name, _)| name != aged)));
        for name in &old {
            self.delete(name).await?;
        }
        Ok(old)
    }

    /// The topology goes first, so that half a backup is never taken for a whole one.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let backup = self.0.below(name);
        for object in [backup.list(names::TOPOLOGIES).await?, backup.list("").await?].concat() {
            backup.delete(&object).await?;
        }
        Ok(())
    }
}
