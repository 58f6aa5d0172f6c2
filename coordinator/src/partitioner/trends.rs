//! How fast each leaf's cost is rising.

use super::loads::Loads;
use pvw_world::{CellId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// Just over the time between two reports, so that a single step in the load shows in two rises at most.
const SAMPLE_EVERY: Duration = Duration::from_millis(600);
/// About as long as a split takes to bring relief.
const LOOKAHEAD: Duration = Duration::from_secs(3);
/// Below this share of its limit, a leaf has time to show whether the rise goes on.
const FORESEEN_FROM: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Trends {
    /// Each leaf's cost at the last four samples, as shares of the limit.
    costs: BTreeMap<CellId, Vec<f64>>,
    sampled: Time,
}

impl Trends {
    /// A leaf that is not among those `at_rest` starts over, since handoffs are what changes its cost.
    pub fn note(&mut self, now: Time, loads: Loads<'_>, at_rest: &[CellId]) {
        self.costs.retain(|leaf, _| at_rest.binary_search(leaf).is_ok());
        if now - self.sampled >= SAMPLE_EVERY {
            self.sampled = now;
            for &leaf in at_rest {
                let costs = self.costs.entry(leaf).or_default();
                costs.insert(0, loads.cost_pressure(leaf));
                costs.truncate(4);
            }
        }
    }

    /// Its pressure by the time that a split would help. Only the least of three rises in a row counts.
    pub fn forecast(&self, loads: Loads<'_>, leaf: CellId) -> f64 {
        let rise = match self.costs.get(&leaf).map(|costs| &costs[..]) {
            Some(costs @ &[last, _, _, _]) if last >= FORESEEN_FROM => {
                costs.windows(2).map(|pair| pair[0] - pair[1]).fold(f64::INFINITY, f64::min).max(0.0)
            }
            _ => 0.0,
        };
        loads.pressure(leaf).max(loads.cost_pressure(leaf) + rise * LOOKAHEAD.div_duration_f64(SAMPLE_EVERY))
    }
}
