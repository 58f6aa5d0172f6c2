//! Reshapes the tree to fit the load, one change at a time.

use crate::census::Census;
use crate::changes::Draft;
use crate::cuts::Sample;
use pvw_role::settings::{Partition, millis};
use pvw_world::{CellId, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

/// Longer than one report, so that one slow half second changes nothing.
const HOT_FOR: Duration = Duration::from_millis(700);
/// Siblings merge below this share of what splits a leaf. The distance between the two keeps the tree from flapping.
const MERGE_BELOW: f64 = 0.6;
/// A border is moved in place of a split if that leaves both sides below this.
const SHARE_BELOW: f64 = 0.85;
/// A change must take at least a tenth off the busier side.
const WORTHWHILE: f64 = 0.9;

#[derive(Debug, Default)]
pub(crate) struct Partitioner {
    /// Since when a leaf has been overloaded, or a parent's two leaves quiet.
    since: BTreeMap<CellId, Time>,
    /// The version of the last change to the tree, by anyone.
    reshaped: u64,
}

struct Loads<'a> {
    topology: &'a Topology,
    census: &'a Census,
    limits: &'a Partition,
}

impl Loads<'_> {
    fn measure(&self, cell: CellId) -> (f64, u64) {
        self.census.of(self.topology, cell).map_or((0.0, 0), |report| (report.cost_ns as f64 / 1e6, report.entities))
    }

    /// Above 1 if it is overloaded.
    fn pressure(&self, cell: CellId) -> f64 {
        let (cost_ms, entities) = self.measure(cell);
        let crowding =
            if self.limits.max_entities > 0 { entities as f64 / f64::from(self.limits.max_entities) } else { 0.0 };
        crowding.max(cost_ms / self.limits.max_cost_ms)
    }

    fn describe(&self, cell: CellId) -> String {
        let (cost_ms, entities) = self.measure(cell);
        format!("{cell} had {entities} entities and cost {cost_ms:.1} ms a tick")
    }

    fn sample(&self, within: CellId, leaves: &[CellId]) -> Sample {
        let mut sample = Sample::default();
        for (&leaf, bounds) in leaves.iter().zip(self.topology.tree.bounds(within).into_iter().cycle()) {
            sample.add(self.census.of(self.topology, leaf), bounds, self.pressure(leaf));
        }
        sample
    }

    /// The cost of all the leaves that share this one's sim, if it has company.
    fn shared_cost_ms(&self, leaf: CellId) -> f64 {
        let sim = |cell| self.topology.cells.get(&cell).map(|placement| &placement.sim);
        let costs: Vec<_> = self
            .topology
            .tree
            .leaves()
            .filter(|&other| sim(other) == sim(leaf))
            .map(|cell| self.measure(cell).0)
            .collect();
        if costs.len() > 1 { costs.iter().sum() } else { 0.0 }
    }

    fn is_hot(&self, leaf: CellId) -> bool {
        self.pressure(leaf) > 1.0 || self.shared_cost_ms(leaf) > self.limits.max_cost_ms
    }

    fn has_quiet_leaves(&self, parent: CellId, children: [CellId; 2]) -> bool {
        let total: f64 = children.into_iter().chain([parent]).map(|cell| self.pressure(cell)).sum();
        total < MERGE_BELOW && children.into_iter().all(|child| self.topology.tree.is_leaf(child))
    }

    fn share_with_sibling(&self, leaf: CellId, can_split: bool, draft: &mut Draft) -> Option<()> {
        let tree = &self.topology.tree;
        let (parent, sibling) = (tree.parent(leaf)?, tree.sibling(leaf).filter(|&sibling| tree.is_leaf(sibling))?);
        let sample = self.sample(parent, &[leaf, sibling]);
        let planes = sample.halve(tree.split_of(parent)?.planes.axis, tree.bounds(parent)?);
        let after = sample.heavier_share(planes) * (self.pressure(leaf) + self.pressure(sibling));
        let helps = after < if can_split { SHARE_BELOW } else { SHARE_BELOW * self.pressure(leaf) };
        helps.then(|| draft.move_border(parent, planes, &self.describe(leaf)).ok())?
    }

    fn relieve(&self, leaf: CellId, draft: &mut Draft) -> Option<()> {
        let spare = draft.pool(self.topology.tree.parent(leaf)).into_iter().next();
        if self.pressure(leaf) <= 1.0 {
            draft.start_move(
                leaf,
                spare?,
                &format!("the leaves on its sim cost {:.1} ms a tick", self.shared_cost_ms(leaf)),
            );
            return Some(());
        }
        self.share_with_sibling(leaf, spare.is_some(), draft).or_else(|| {
            let sample = self.sample(leaf, &[leaf]);
            let planes = sample.halve(sample.widest_axis(), self.topology.tree.bounds(leaf)?);
            let helps = spare.is_some() && sample.heavier_share(planes) <= WORTHWHILE;
            helps.then(|| draft.split(leaf, planes, &self.describe(leaf)).ok().map(drop))?
        })
    }
}

impl Partitioner {
    /// What was measured at and below `top` no longer holds.
    pub fn note_reshaped(&mut self, topology: &Topology, top: CellId) {
        self.reshaped = topology.version;
        let below = topology.tree.subtree(top);
        self.since.retain(|cell, _| !below.contains(cell));
    }

    pub fn step(&mut self, now: Time, topology: &Topology, census: &Census, limits: &Partition, draft: &mut Draft) {
        let is_moving = topology.cells.values().any(|placement| placement.successor.is_some());
        if !limits.auto || is_moving || !census.has_settled(topology, topology.tree.root(), self.reshaped) {
            return;
        }
        let loads = Loads { topology, census, limits };
        let mut hot: Vec<_> = topology.tree.leaves().filter(|&leaf| loads.is_hot(leaf)).collect();
        hot.sort_by(|&a, &b| loads.pressure(b).total_cmp(&loads.pressure(a)));
        let quiet = topology.tree.splits().filter(|(parent, split)| loads.has_quiet_leaves(*parent, split.children));
        let quiet: Vec<_> = quiet.map(|(parent, _)| parent).collect();
        self.since =
            hot.iter().chain(&quiet).map(|&cell| (cell, self.since.get(&cell).copied().unwrap_or(now))).collect();

        let has_lasted = |cell: &CellId, time: Duration| self.since.get(cell).is_some_and(|&since| now - since >= time);
        let relieved =
            hot.into_iter().filter(|leaf| has_lasted(leaf, HOT_FOR)).find(|&leaf| loads.relieve(leaf, draft).is_some());
        let changed = relieved.map(|leaf| topology.tree.parent(leaf).unwrap_or(leaf)).or_else(|| {
            let parent =
                quiet.into_iter().find(|parent| has_lasted(parent, millis(limits.merge_after_ms).max(HOT_FOR)))?;
            draft.merge(parent, "its leaves were quiet").ok().map(|()| parent)
        });
        if let Some(top) = changed {
            self.note_reshaped(&draft.topology, top);
        }
    }
}
