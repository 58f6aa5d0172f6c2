//! Keeps the homes spread over the sims, and away from those that are busy.

use crate::changes::Draft;
use crate::membership::Membership;
use pvw_role::settings::Partition;
use pvw_world::{CellId, HOMES, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// Longer than a burst of work, as in a split or after a failover.
const UNEVEN_FOR: Duration = Duration::from_secs(5);
/// A home moves only if its sim has more than another by this many times its own weight, so it never comes straight back.
const GAIN_MIN: f64 = 1.5;
/// A home weighs at least this share of `partition.max_cost_ms`, for the logins that may come at any time.
const WEIGHT_MIN: f64 = 1.0 / HOMES as f64;

#[derive(Debug, Default)]
pub(crate) struct HomeBalance {
    uneven_since: Option<Time>,
}

impl HomeBalance {
    /// It moves one at a time.
    pub fn step(&mut self, now: Time, membership: &Membership, limits: &Partition, draft: &mut Draft) {
        let topology = &draft.topology;
        let is_moving =
            |home| topology.cells.get(&home).is_none_or(|it| it.successor.is_some() || it.predecessor.is_some());
        if CellId::homes().any(|home| is_moving(home) || membership.of(topology, home).is_none()) {
            return;
        }
        let weight = |cell: CellId| {
            let cost =
                membership.of(topology, cell).map_or(0.0, |report| report.cost_ns as f64 / 1e6) / limits.max_cost_ms;
            if cell.is_home() { cost.max(WEIGHT_MIN) } else { cost }
        };
        let sims = topology.members.iter().filter(|(_, sim)| sim.takes_cells());
        let mut loads = BTreeMap::from_iter(sims.map(|(name, _)| (name, 0.0)));
        for (&cell, placement) in &topology.cells {
            loads.get_mut(&placement.sim).into_iter().for_each(|load| *load += weight(cell));
        }
        let Some((&idlest, &least)) = loads.iter().min_by(|one, other| one.1.total_cmp(other.1)) else { return };
        let gain = |home| Some((home, (loads.get(&topology.cells.get(&home)?.sim)? - least) / weight(home)));
        let best = CellId::homes().filter_map(gain).max_by(|one, other| one.1.total_cmp(&other.1));
        match best.filter(|&(_, gain)| gain > GAIN_MIN) {
            Some((home, _)) if now - *self.uneven_since.get_or_insert(now) >= UNEVEN_FOR => {
                draft.start_move(home, idlest.clone(), "its sim is busier than that")
            }
            Some(_) => {}
            None => self.uneven_since = None,
        }
    }
}
