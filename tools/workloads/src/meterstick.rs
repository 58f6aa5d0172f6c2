//! The five workloads of the Meterstick paper, and the work that each got done.

use crate::constructs::{self, Place, scaled};
use crate::path::Path;
use crate::run::Outcome;
use crate::site::fuse_among;
use crate::workload::PAPER_SIDE_METRES;
use crate::{Site, Trials, Workload};
use anyhow::{Result, ensure};
use pvw_bench::Cluster;
use pvw_bench::statistics::{joined, rounded};
use pvw_feed::Policy;
use pvw_game::Land;
use pvw_sandbox::Input;
use pvw_world::DVec3;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const PLAYERS: usize = 25;
/// Unless they would then take more than a quarter of the window.
const JOIN_EVERY: Duration = Duration::from_millis(100);
/// The paper times one chat line a second, which is too few for a 99th percentile and misses most spikes.
const PROBES: u32 = 10;
const APART_METRES: f64 = 320.0;
const LIT_AFTER: Duration = Duration::from_secs(20);
/// A short window has its TNT lit sooner, to leave it this long.
const BURNS_FOR: Duration = Duration::from_secs(20);
/// So few that the machine is whole within some ticks, before it can hold up its own builders.
const OSCILLATORS_PER_BUILDER: usize = 128;
/// Once its builders have left. The join then starts all of the machine in one tick, whenever each part was built.
const FALLS_ASLEEP_IN: Duration = Duration::from_secs(3);
const ITEM_COUNTERS: [&str; 3] = ["items_from_mobs", "items_from_blocks", "items_from_plants"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Environment {
    Control,
    Tnt,
    Farm,
    Lag,
    Players,
}

impl Environment {
    fn name(self) -> &'static str {
        ["control", "tnt", "farm", "lag", "players"][self as usize]
    }

    /// These are built on flat land. The others play on hills, with mobs.
    pub fn builds(self) -> bool {
        matches!(self, Self::Tnt | Self::Farm | Self::Lag)
    }
}

#[derive(Debug)]
pub struct Meterstick {
    pub environment: Environment,
    pub scale: f64,
    pub site: Site,
    pub window: Duration,
    pub seed: u64,
}

impl Meterstick {
    pub fn check(&self) -> Result<()> {
        let is_given = self.environment == Environment::Tnt && self.site.tnt.is_some();
        ensure!(
            !is_given || self.scale == 1.0,
            "this world has TNT of its own, which is what is lit; leave out --scale"
        );
        Ok(())
    }

    fn paths(&self) -> Vec<Path> {
        let corner = Land::centre_of(self.site.corner());
        let standing = match self.environment {
            Environment::Players => {
                let square = corner.floor() - DVec3::new(0.5, 0.0, 0.5) * PAPER_SIDE_METRES;
                let players = scaled(PLAYERS, self.scale) as u32;
                let every = JOIN_EVERY.min(self.window / 4 / players);
                let walk = |nth: u32| Path::wander_from(square, PAPER_SIDE_METRES, nth.into());
                return (0..players).map(|nth| walk(nth).during((every * nth, Duration::MAX))).collect();
            }
            // Each further player is out of the others' sight, so there is that much more land to make and to run.
            Environment::Control => scaled(1, self.scale),
            _ => 1,
        };
        (0..standing).map(|nth| Path::stand(corner + DVec3::X * (nth as f64 * APART_METRES))).collect()
    }

    pub fn run(&self, cluster: &Cluster, policy: Option<Arc<dyn Policy>>, stop: &AtomicBool) -> Result<Value> {
        let plots = match self.environment {
            Environment::Tnt if self.site.tnt.is_none() => constructs::tnt(self.scale),
            Environment::Farm => constructs::farm(self.scale),
            Environment::Lag => constructs::lag(self.scale),
            _ => Vec::new(),
        };
        let share = if self.environment == Environment::Lag { OSCILLATORS_PER_BUILDER } else { usize::MAX };
        let built = self.site.build(&cluster.proxy, &plots, share, stop)?;
        if self.environment == Environment::Lag {
            std::thread::sleep(FALLS_ASLEEP_IN);
        }
        let tnt: Vec<Place> = built.iter().flatten().filter(|(_, block)| *block == "tnt").map(|it| it.0).collect();
        let tnt = fuse_among(&tnt).map(|fuse| (fuse, tnt.len()));
        let tnt = tnt.or(self.site.tnt.filter(|_| self.environment == Environment::Tnt));

        let lit_after = self.window.saturating_sub(BURNS_FOR).max(self.window / 10).min(LIT_AFTER);
        let workload = Workload {
            streams_land: true,
            cue: tnt.map(|(pos, _)| (lit_after, Input::Use { pos })),
            trials: Trials { probes: PROBES, ..Trials::default() },
            ..Workload::new(self.environment.name(), self.paths(), Some(self.window))
        };
        let outcome = workload.seeded(self.seed).play(cluster, policy, stop);
        // Even after Ctrl-C.
        let cleared = (!cluster.is_own()).then(|| self.site.clear(&cluster.proxy, &built, &AtomicBool::new(false)));
        let (outcome, _) = (outcome?, cleared.transpose()?);
        let work = self.work(&outcome, tnt.map_or(0, |(_, blocks)| blocks as u64), lit_after);
        Ok(joined([json!({"workload": self.environment.name(), "scale": self.scale}), work, outcome.result]))
    }

    /// From the game's own counters, which rise only when a handler's work takes effect.
    fn work(&self, Outcome { seen, cued, chunks, .. }: &Outcome, tnt: u64, lit_after: Duration) -> Value {
        match self.environment {
            Environment::Tnt => {
                let last = seen.rises("tnt_exploded").find(|&(_, exploded)| exploded >= tnt).zip(*cued);
                json!({
                    "work": seen.rise("tnt_exploded"),
                    "work_unit": "TNT blocks exploded",
                    "tnt_blocks": tnt,
                    "blocks_destroyed": seen.rise("blocks_exploded"),
                    "lit_after_s": rounded(lit_after.as_secs_f64()),
                    "all_exploded_s": last.map(|((at, _), lit)| rounded((at - lit).as_secs_f64())),
                })
            }
            Environment::Farm => {
                let counts = ITEM_COUNTERS.map(|counter| seen.rise(counter));
                let ([mobs, stone, plants], all) = (counts, counts.into_iter().fold(0, u64::saturating_add));
                json!({"work": all, "work_unit": "items made", "items": {"mobs": mobs, "stone": stone, "plants": plants}})
            }
            Environment::Lag => json!({"work": seen.rise("block_updates"), "work_unit": "block updates"}),
            Environment::Control | Environment::Players => {
                json!({"work": chunks, "work_unit": "chunks sent"})
            }
        }
    }
}
