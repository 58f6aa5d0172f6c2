//! What an old world costs, beside a young one: its accounts, its entities at rest, its spaces and its history.

mod history;
mod logins;
mod processes;
mod spaces;
mod world;

use anyhow::{Result, ensure};
use pvw_bench::statistics::compare_sizes;
use pvw_bench::{Cluster, World};
use pvw_role::Settings;
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use world::OldWorld;
pub use world::{account_name, store_accounts};

/// How many times larger the old world is.
const GROWTH: u32 = 10;
const FEW_SPACES: u32 = 100;
/// The simulator's store is in memory.
const SIMULATED_ACCOUNTS_MAX: u32 = 1_000_000;

/// A size of 0 leaves that part out.
pub struct Age<'a> {
    pub accounts: u32,
    pub entities: u32,
    pub spaces: u32,
    pub rounds: u32,
    /// How many of the accounts play.
    pub players: u32,
    pub settings: Settings,
    /// How long memory is watched.
    pub window: Duration,
    /// Starts so many real sims.
    pub start: &'a dyn Fn(u16, World<'_>) -> Result<Cluster>,
    pub stop: &'a AtomicBool,
}

impl Age<'_> {
    fn world(&self) -> OldWorld<'_> {
        OldWorld {
            accounts: 0,
            entities: 0,
            spaces: 0,
            belongings: &world::random_belongings,
            cluster: &self.settings.cluster.name,
            stop: self.stop,
        }
    }

    pub fn measure(&self) -> Result<Value> {
        let &Self { accounts, entities, spaces, rounds, players, .. } = self;
        ensure!(
            accounts == 0 || accounts / GROWTH >= players,
            "the young world has a tenth of --accounts, so with {players} --players that must be at least {}",
            players * GROWTH
        );
        let (mut result, tenth_of) = (json!({"workload": "age"}), |size: u32| [size.div_ceil(GROWTH), size]);
        if accounts > 0 {
            let run = |accounts| processes::accounts(self, &OldWorld { accounts, ..self.world() });
            result["accounts"] = compare_sizes(tenth_of(accounts), run)?;
            let world = OldWorld { accounts: accounts.min(SIMULATED_ACCOUNTS_MAX), ..self.world() };
            result["login"] = logins::measure(&world, &self.settings)?;
        }
        if entities > 0 {
            let run = |entities| processes::entities(self, &OldWorld { accounts: 1, entities, ..self.world() });
            result["entities"] = compare_sizes(tenth_of(entities), run)?;
        }
        if spaces > 0 {
            let run = |spaces| spaces::measure(&OldWorld { spaces, ..self.world() }, &self.settings);
            result["spaces"] = compare_sizes([FEW_SPACES, spaces], run)?;
        }
        if rounds > 0 {
            let mut history = history::History::begin(&self.world(), &self.settings)?;
            result["rounds"] = compare_sizes(tenth_of(rounds), |rounds| history.objects_after(rounds))?;
        }
        Ok(result)
    }
}
