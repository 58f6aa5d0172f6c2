//! The changes that the partitioner can make. Each gives `None` if it would not help.

use super::loads::{Loads, leaves_for};
use super::planning::{Plan, Shape};
use crate::changes::Draft;
use pvw_partition::{Median, Partitioner};
use pvw_world::{CellId, Planes, Topology};

/// Borders are moved in place of a split if that leaves every leaf under this share of the limits.
const SHARE_BELOW: f64 = 0.85;
/// A change must take at least a tenth off the busiest leaf.
const WORTHWHILE: f64 = 0.9;
/// With no sim to spare, borders are moved once the busiest leaf has this many times the mean.
const UNEVEN: f64 = 1.2;
const LEAVES_AT_ONCE_MAX: usize = 8;
/// A subtree is built anew when it is this much deeper than it need be.
const EXTRA_DEPTH: u32 = 3;
/// A gap is closed when this many entities have come into it.
const GAP_ENTITIES: f64 = 8.0;

pub(super) struct Proposals<'a> {
    pub loads: Loads<'a>,
    pub partitioner: &'a dyn Partitioner,
    pub draft: &'a mut Draft,
}

impl Proposals<'_> {
    fn plan(&self, top: CellId, shape: &Shape, cells: Vec<CellId>) -> Option<Plan> {
        Plan::new(self.partitioner, shape, self.loads.topology.tree.bounds(top)?, self.loads.sample(cells))
    }

    /// The mean pressure of the leaves below `top`, and the busiest of them.
    fn spread(&self, top: CellId) -> Option<(f64, CellId)> {
        let (leaves, pressure) =
            (Shape::of(&self.loads.topology.tree, top).leaves(), |&it: &_| self.loads.pressure(it));
        let busiest = *leaves.iter().max_by(|a, b| pressure(a).total_cmp(&pressure(b)))?;
        Some((leaves.iter().map(pressure).sum::<f64>() / leaves.len() as f64, busiest))
    }

    fn move_borders(&mut self, top: CellId, busiest: CellId, goal: f64) -> Option<()> {
        let shape = Shape::of(&self.loads.topology.tree, top);
        let plan = self.plan(top, &shape, shape.leaves()).filter(|plan| plan.busiest < goal && !plan.has_knot)?;
        self.draft.reshape(top, &plan.splits, &self.loads.describe(busiest))
    }

    /// Shares a leaf's load with its sibling, if that is enough.
    pub fn share(&mut self, leaf: CellId, forecast: f64) -> Option<()> {
        let parent = self.loads.topology.tree.parent(leaf)?;
        let goal = SHARE_BELOW * self.loads.pressure(leaf) / forecast;
        self.spread(parent).filter(|&(mean, _)| mean < goal)?;
        self.move_borders(parent, leaf, goal)
    }

    /// `mean` is that of all leaves, so that a part which is uneven and has room is left alone.
    pub fn even_out(&mut self, top: CellId, mean: f64) -> Option<()> {
        let (_, busiest) = self.spread(top)?;
        let most = Some(self.loads.pressure(busiest)).filter(|&most| most > 1.0 && most > mean * UNEVEN)?;
        self.move_borders(top, busiest, most * WORTHWHILE)
    }

    /// A sim for a leaf that overloads its own together with others. Small spaces may be there already, if it fits.
    pub fn spare_for(&self, leaf: CellId) -> Option<String> {
        let Topology { tree, cells, .. } = self.loads.topology;
        let has_room = |sim: &String| {
            let is_there =
                |other: &CellId| cells.get(other).is_some_and(|it| it.successor.as_ref().unwrap_or(&it.sim) == sim);
            let mut others = tree.leaves().filter(is_there).peekable();
            others.peek().is_none()
                || others.chain([leaf]).map(|it| self.loads.cost_pressure(it)).sum::<f64>() < SHARE_BELOW
        };
        let sims = if tree.is_single_cell_space(leaf) {
            self.draft.sims_for_single_cell_space()
        } else {
            self.draft.pool(tree.parent(leaf))
        };
        sims.into_iter().find(has_room)
    }

    fn plan_split(&self, leaf: CellId, parts: usize) -> Option<Plan> {
        let mut fresh = (self.draft.topology.next_cell.0..).map(CellId);
        let leaves: Vec<_> = fresh.by_ref().take(parts).collect();
        let plan = self.plan(leaf, &Shape::balanced(&leaves, &mut [leaf].into_iter().chain(fresh))?, vec![leaf])?;
        let whole: f64 = self.loads.sample([leaf]).spots.iter().map(|(_, spot)| spot.load).sum();
        (!plan.has_knot && plan.busiest <= whole * WORTHWHILE).then_some(plan)
    }

    pub fn is_knot(&self, leaf: CellId) -> bool {
        self.plan_split(leaf, 2).is_none()
    }

    /// Into as many as its load calls for and the pool allows, so that each entity is handed over once.
    pub fn split(&mut self, leaf: CellId, forecast: f64) -> Option<()> {
        let parts = leaves_for(forecast).min(self.draft.pool(Some(leaf)).len() + 1).min(LEAVES_AT_ONCE_MAX);
        let plan = (2..=parts).rev().find_map(|parts| self.plan_split(leaf, parts))?;
        let rising = if forecast > self.loads.pressure(leaf) { ", and that was rising" } else { "" };
        let mut why = format!("{}{rising}", self.loads.describe(leaf));
        // The draft numbers the new cells in its own order.
        let mut ids = std::collections::BTreeMap::from([(leaf, leaf)]);
        for (fork, split) in plan.splits {
            let Some(Ok(children)) = ids.get(&fork).map(|&fork| self.draft.split(fork, split.planes, &why)) else {
                break;
            };
            ids.extend(split.children.into_iter().zip(children));
            why = format!("{leaf} needed more than two");
        }
        Some(())
    }

    /// Takes a quiet leaf out from beside a subtree, which then covers its place too.
    pub fn dissolve(&mut self, leaf: CellId) -> Option<()> {
        let tree = &self.loads.topology.tree;
        let (parent, sibling) = (tree.parent(leaf)?, tree.sibling(leaf)?);
        let (_, busiest) = self.spread(sibling)?;
        let fits = self.loads.pressure(leaf) + self.loads.pressure(busiest) < SHARE_BELOW;
        let mut splits: Vec<_> =
            tree.subtree(sibling).into_iter().filter_map(|it| Some((it, tree.split_of(it)?))).collect();
        splits.first_mut().filter(|_| fits || self.loads.sample([leaf]).spots.is_empty())?.0 = parent;
        self.draft.reshape(parent, &splits, &format!("{leaf} was quiet"))
    }

    pub fn straighten(&mut self, top: CellId) -> Option<()> {
        let tree = &self.loads.topology.tree;
        let (old, forks) = (Shape::of(tree, top), tree.subtree(top).into_iter().filter(|&it| !tree.is_leaf(it)));
        let leaves =
            Some(old.leaves()).filter(|it| old.depth() >= it.len().next_power_of_two().ilog2() + EXTRA_DEPTH)?;
        let plan = self.plan(top, &Shape::balanced(&leaves, &mut { forks })?, leaves.clone())?;
        let why = format!("its {} leaves lay {} levels deep", leaves.len(), old.depth());
        self.draft.reshape(top, &plan.splits, &why)
    }

    pub fn close_gap(&mut self, cell: CellId) -> Option<()> {
        let tree = &self.loads.topology.tree;
        let gap = tree.split_of(cell)?.planes;
        let problem = (gap.overlap() < 0.0).then(|| Some(self.loads.sample([cell]).problem(tree.bounds(cell)?)))??;
        let entities =
            Some(problem.spots.iter().map(|spot| spot.entities).sum()).filter(|&it: &f64| it >= GAP_ENTITIES)?;
        // Beside those who have come, on whichever side has more room, so that they stay together.
        let [low, high] = [0.0, 1.0].map(|share| problem.quantile(gap.axis, share).unwrap_or(gap.middle()));
        let at = if low - gap.left_max > gap.right_min - high {
            low.midpoint(gap.left_max)
        } else {
            high.midpoint(gap.right_min)
        };
        let planes = Planes::centred(gap.axis, at, Median::along(&problem, gap.axis).overlap);
        self.draft.move_border(cell, planes, &format!("{entities:.0} entities had come into its gap")).ok()
    }
}
