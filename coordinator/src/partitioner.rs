//! Decides when to reshape the tree. Parts of it that do not touch are reshaped at the same time.

mod loads;
mod planning;
mod proposals;
mod trends;

pub(crate) use loads::Loads;

use crate::changes::Draft;
use crate::membership::Membership;
use proposals::Proposals;
use pvw_role::settings::millis;
use pvw_role::{REPORT_EVERY, Settings};
use pvw_world::{CellId, SpaceId, Time, Topology, Tree, WhenEmpty};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use trends::Trends;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Longer than one report, so that one slow half second changes nothing.
const HOT_FOR: Duration = Duration::from_millis(700);
/// A report that comes early has no new cost, so a new cell may have none until a report and a half have passed.
const MEASURED_AFTER: Duration = Duration::from_millis(800);
/// A subtree is merged below this share of what splits a leaf. The distance between the two keeps the tree from flapping.
const MERGE_BELOW: f64 = 0.6;
const DISSOLVE_BELOW: f64 = 0.1;
/// A knot's bounds are tightened again below this.
const UNKNOT_BELOW: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LoadState {
    Hot,
    Quiet,
    /// A knot that is no longer overloaded.
    Eased,
}

/// A subtree whose reports say nothing until its entities have been handed over, and it has reported since.
#[derive(Debug)]
struct Unsettled {
    version: u64,
    settled: Option<Time>,
}

#[derive(Debug, Default)]
pub(crate) struct Partitioner {
    since: BTreeMap<(LoadState, CellId), Time>,
    unsettled: BTreeMap<CellId, Unsettled>,
    trends: Trends,
    /// When it next looks, and next tries the remedies that take a look at many samples.
    next_look: Time,
    next_plan: Time,
}

fn lineage(tree: &Tree, cell: CellId) -> impl Iterator<Item = CellId> {
    std::iter::successors(Some(cell), |&cell| tree.parent(cell))
}

impl Partitioner {
    /// What was measured at and below `top` no longer holds.
    pub fn note_reshaped(&mut self, topology: &Topology, top: CellId) {
        self.unsettled.insert(top, Unsettled { version: topology.version, settled: None });
        let below = BTreeSet::from_iter(topology.tree.subtree(top));
        self.since.retain(|(_, cell), _| !below.contains(cell));
    }

    /// The cells that have nothing under way in, above or below them, parents first.
    fn at_rest(&mut self, now: Time, Loads { topology, membership, .. }: Loads<'_>) -> Vec<CellId> {
        let tree = &topology.tree;
        self.unsettled.retain(|&top, Unsettled { version, settled }| {
            *settled = settled.or_else(|| membership.has_settled(topology, top, *version).then_some(now));
            tree.contains(top) && settled.is_none_or(|since| now - since < MEASURED_AFTER)
        });
        let is_busy = |(&cell, placement): (&CellId, &pvw_world::Placement)| {
            let is_moving = placement.successor.is_some() || membership.of(topology, cell).is_none();
            placement.successor_cell.or(is_moving.then_some(cell)).filter(|&cell| tree.contains(cell))
        };
        let tops: BTreeSet<_> =
            topology.cells.iter().filter_map(is_busy).chain(self.unsettled.keys().copied()).collect();
        let busy: BTreeSet<_> = tops.iter().flat_map(|&top| lineage(tree, top).chain(tree.subtree(top))).collect();
        // A space that is about to sleep or to go is merged whatever it costs.
        let is_in_use = |&space: &SpaceId| {
            let stays = topology.spaces.get(space).is_some_and(|it| it.blueprint.when_empty == WhenEmpty::Stay);
            let is_vacant = |cell| membership.of(topology, cell).is_some_and(|report| report.vacant);
            topology.spaces.is_open(space) && (stays || !tree.subtree(space.root()).into_iter().all(is_vacant))
        };
        let cells = tree.spaces().filter(is_in_use).flat_map(|space| tree.subtree(space.root()));
        cells.filter(|cell| !busy.contains(cell)).collect()
    }

    fn note_moods(&mut self, now: Time, loads: Loads<'_>, at_rest: &[CellId], shared: &BTreeMap<CellId, f64>) {
        let (Topology { tree, cells, .. }, mut totals, mut moods) = (loads.topology, BTreeMap::new(), Vec::new());
        for &cell in at_rest.iter().rev() {
            let below = tree.split_of(cell).into_iter().flat_map(|split| split.children);
            let total = loads.pressure(cell) + below.filter_map(|child| totals.get(&child)).sum::<f64>();
            totals.insert(cell, total);
            let (is_leaf, is_knot) = (tree.is_leaf(cell), cells.get(&cell).is_some_and(|it| it.is_knot));
            let is_hot = is_leaf && (self.trends.forecast(loads, cell) > 1.0 || shared.contains_key(&cell));
            moods.extend(is_hot.then_some((LoadState::Hot, cell)));
            moods.extend(
                (total < if is_leaf { DISSOLVE_BELOW } else { MERGE_BELOW }).then_some((LoadState::Quiet, cell)),
            );
            moods.extend((is_knot && loads.cost_pressure(cell) < UNKNOT_BELOW).then_some((LoadState::Eased, cell)));
        }
        // A merge further down does not make a subtree any less quiet.
        let waits = |&(load_state, cell): &(LoadState, CellId)| {
            load_state == LoadState::Quiet && tree.contains(cell) && !totals.contains_key(&cell)
        };
        moods.extend(self.since.keys().copied().filter(waits));
        self.since = moods.into_iter().map(|key| (key, self.since.get(&key).copied().unwrap_or(now))).collect();
    }

    pub fn step(
        &mut self,
        now: Time,
        topology: &Topology,
        membership: &Membership,
        settings: &Settings,
        draft: &mut Draft,
    ) {
        let (limits, tree) = (&settings.partition, &topology.tree);
        let Some(partitioner) = settings.partitioners.get(&limits.partitioner).ok().filter(|_| self.next_look <= now)
        else {
            return;
        };
        self.next_look = now + LOOK_EVERY;
        let loads = Loads { topology, membership, limits };
        if !limits.auto {
            return tree.leaves().for_each(|leaf| draft.set_knot(leaf, false, "partition.auto is off"));
        }
        let (at_rest, shared) = (self.at_rest(now, loads), shared_costs(loads));
        let mut leaves: Vec<_> = at_rest.iter().copied().filter(|&cell| tree.is_leaf(cell)).collect();
        leaves.sort_unstable();
        self.trends.note(now, loads, &leaves);
        self.note_moods(now, loads, &at_rest, &shared);
        if now < self.next_plan {
            return;
        }

        let calm = millis(limits.merge_after_ms).max(HOT_FOR);
        let has_been = |load_state, cell| {
            self.since
                .get(&(load_state, cell))
                .is_some_and(|&since| now - since >= if load_state == LoadState::Hot { HOT_FOR } else { calm })
        };
        let mut hot: Vec<_> = leaves.iter().copied().filter(|&leaf| has_been(LoadState::Hot, leaf)).collect();
        hot.sort_by(|&a, &b| loads.pressure(b).total_cmp(&loads.pressure(a)));
        let mut round = Round { tree, open: at_rest.iter().copied().collect(), reshaped: Vec::new() };
        let mut proposals = Proposals { loads, partitioner, draft };
        let mut has_pool = !hot.is_empty() && !proposals.draft.pool(None).is_empty();
        for &leaf in &hot {
            let forecast = self.trends.forecast(loads, leaf);
            if let Some(cost_ms) = shared.get(&leaf).filter(|_| forecast <= 1.0) {
                if let Some(spare) = round.reshaped.is_empty().then(|| proposals.spare_for(leaf)).flatten() {
                    proposals.draft.start_move(
                        leaf,
                        spare,
                        &format!("the leaves on its sim cost {cost_ms:.1} ms a tick"),
                    );
                    round.attempt(leaf, || Some(()));
                }
                continue;
            }
            tree.parent(leaf).into_iter().for_each(|parent| round.attempt(parent, || proposals.share(leaf, forecast)));
            round.attempt(leaf, || {
                let done = has_pool.then(|| proposals.split(leaf, forecast)).flatten();
                has_pool &= done.is_none() || !proposals.draft.pool(None).is_empty();
                if done.is_none() && loads.cost_pressure(leaf) > 1.0 && proposals.is_knot(leaf) {
                    proposals.draft.set_knot(leaf, true, &loads.describe(leaf));
                }
                done
            });
        }
        let large = || tree.leaves().filter(|&leaf| !tree.is_single_cell_space(leaf));
        let mean = large().map(|leaf| loads.pressure(leaf)).sum::<f64>() / large().count() as f64;
        let strained: BTreeSet<_> = hot.iter().flat_map(|&leaf| lineage(tree, leaf).skip(1)).collect();
        for &cell in &at_rest {
            let is_quiet = has_been(LoadState::Quiet, cell);
            if has_been(LoadState::Eased, cell) {
                proposals.draft.set_knot(cell, false, &loads.describe(cell));
            }
            match (tree.is_leaf(cell), tree.parent(cell)) {
                (true, Some(parent)) if is_quiet => round.attempt(parent, || proposals.dissolve(cell)),
                (true, _) => {}
                _ if is_quiet => round.attempt(cell, || proposals.draft.merge(cell, "its leaves were quiet").ok()),
                _ => round.attempt(cell, || {
                    proposals
                        .close_gap(cell)
                        .or_else(|| strained.contains(&cell).then(|| proposals.even_out(cell, mean))?)
                }),
            }
        }
        for &cell in at_rest.iter().rev().filter(|&&cell| !tree.is_leaf(cell)) {
            round.attempt(cell, || proposals.straighten(cell));
        }
        self.next_plan =
            now + if hot.is_empty() && tree.leaves().nth(16).is_none() { Duration::ZERO } else { REPORT_EVERY / 2 };
        round.reshaped.into_iter().for_each(|top| self.note_reshaped(&draft.topology, top));
    }
}

/// The changes of one draft, no two of which touch the same cell.
struct Round<'a> {
    tree: &'a Tree,
    open: BTreeSet<CellId>,
    reshaped: Vec<CellId>,
}

impl Round<'_> {
    fn attempt(&mut self, top: CellId, remedy: impl FnOnce() -> Option<()>) {
        if self.open.contains(&top) && remedy().is_some() {
            lineage(self.tree, top).chain(self.tree.subtree(top)).for_each(|cell| _ = self.open.remove(&cell));
            self.reshaped.push(top);
        }
    }
}

/// The leaves that together overload a sim, each with what they all cost.
fn shared_costs(loads: Loads<'_>) -> BTreeMap<CellId, f64> {
    let mut by_sim = BTreeMap::<_, Vec<_>>::new();
    for leaf in loads.topology.tree.leaves() {
        by_sim
            .entry(loads.topology.cells.get(&leaf).map(|it| it.successor.as_ref().unwrap_or(&it.sim)))
            .or_default()
            .push(leaf);
    }
    let mut shared = BTreeMap::new();
    for leaves in by_sim.into_values().filter(|leaves| leaves.len() > 1) {
        let cost_ms: f64 = leaves.iter().map(|&leaf| loads.cost_ms(leaf)).sum();
        shared.extend(leaves.into_iter().filter(|_| cost_ms > loads.limits.max_cost_ms).map(|leaf| (leaf, cost_ms)));
    }
    shared
}
