//! A town's square draws nine times its people in ten seconds. They stay for a while, and go.

use super::extras::{Cue, Extras, sow, square_for};
use super::grid::{cells, lay_grid, split};
use anyhow::Result;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::rounded;
use pvw_role::Settings;
use pvw_simulator::{Cluster, Setup};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const SQUARE_METRES_EACH: f64 = 100.0;
const GUESTS_EACH: f64 = 9.0;
/// The square's side, as a share of the town's.
const SQUARE_SHARE: f64 = 0.5;
/// In seconds from the start: the crowd begins to come, is all there, begins to go, and the run ends.
const TIMELINE: [f64; 4] = [2.0, 12.0, 27.0, 47.0];
const LEAVING_SECONDS: f64 = 5.0;
const LOOK_EVERY_TICKS: u32 = 2;

/// `grid` has so many fixed leaves in place of a partitioner. The simulator counts an entity as a microsecond.
pub fn flash_crowd(people: u32, sims: u16, grid: bool, mut settings: Settings, stop: &AtomicBool) -> Result<Value> {
    (settings.partition.auto, settings.view.distance_m) = (!grid, 1);
    let (game, tick) = (Extras::default(), Duration::from_millis(settings.world.tick_ms.into()));
    let (budget_ms, town) = (settings.partition.max_cost_ms, square_for(people, SQUARE_METRES_EACH));
    let mut cluster =
        Cluster::new(Setup { sims: sims.into(), settings, measures: true, ..Setup::default() }, game.clone());
    let plots = lay_grid(town, if grid { sims.into() } else { 1 }, 8.0, |request| split(&mut cluster, request))?;
    sow(&mut cluster, &plots, people, stop)?;

    let ([comes, peaks, goes, ends], seconds) = (TIMELINE, tick.as_secs_f64());
    let (mut leaves, mut handoffs) = (BTreeSet::from_iter(cluster.topology().tree.leaves()), 0);
    let (mut last_over, mut worst_ms, mut most, mut leaves_max, mut reversals, mut merged_at) =
        (0.0, 0.0, 0, 0, 0, None);
    for number in 0..(ends / seconds) as u32 {
        let now = f64::from(number) * seconds;
        game.cue(match now {
            _ if (comes..peaks).contains(&now) => {
                Cue::Invite(GUESTS_EACH / SQUARE_SHARE.powi(2) * seconds / (peaks - comes), town.max.x * SQUARE_SHARE)
            }
            _ if now >= goes => Cue::Dismiss(seconds / (goes + LEAVING_SECONDS - now).max(seconds)),
            _ => Cue::Walk,
        });
        check_not_stopped(stop)?;
        cluster.run_for(tick);
        handoffs += cluster.take_loads().iter().map(|load| load.handoffs).sum::<u64>();
        let before = std::mem::replace(&mut leaves, cluster.topology().tree.leaves().collect()).len();
        reversals += u32::from(if now < goes { leaves.len() < before } else { leaves.len() > before });
        leaves_max = leaves.len().max(leaves_max);
        merged_at = (now >= goes && leaves.len() == 1).then(|| merged_at.unwrap_or(now));
        if number % LOOK_EVERY_TICKS == 0 {
            let cells = cells(&mut cluster)?;
            let busiest = cells.iter().map(|cell| cell.cost_ms).fold(0.0, f64::max);
            (worst_ms, most) = (busiest.max(worst_ms), cells.iter().map(|cell| cell.entities).sum::<u64>().max(most));
            last_over = if busiest > budget_ms { now } else { last_over };
        }
    }
    Ok(json!({
        "entities_max": most,
        "leaves_max": leaves_max,
        "busiest_ms_max": rounded(worst_ms),
        "over_budget_after_peak_s": rounded((last_over - peaks).max(0.0)),
        "merged_after_leaving_s": merged_at.map(|at: f64| rounded(at - goes - LEAVING_SECONDS)),
        "reversals": reversals,
        "handoffs": handoffs,
    }))
}
