//! Lays borders for a whole subtree, with a partitioner's answer at each level, and foresees what each leaf would get.

use super::loads::Sample;
use pvw_partition::{Cut, Partitioner, Problem, Side, Spot};
use pvw_world::{Aabb, CellId, Planes, Split, Tree};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A border stays while neither side has this much more than its share.
const TOLERANCE: f64 = 0.05;
const SPOTS_MAX: usize = 2048;
/// A cut parts nothing if so much of the load is in its overlap, or if the crowd crosses its own width so often a second.
const OVERLAPPED_MAX: f64 = 0.5;
const CHURN_MAX: f64 = 0.5;

/// A subtree without its planes.
#[derive(Clone, Debug)]
pub(super) enum Shape {
    Leaf(CellId),
    Fork(CellId, Box<[Shape; 2]>, Option<Planes>),
}

impl Shape {
    pub fn of(tree: &Tree, top: CellId) -> Self {
        let fork =
            |split: Split| Self::Fork(top, split.children.map(|it| Self::of(tree, it)).into(), Some(split.planes));
        tree.split_of(top).map_or(Self::Leaf(top), fork)
    }

    /// The shallowest with these leaves, in this order. It needs one fork less than there are leaves.
    pub fn balanced(leaves: &[CellId], forks: &mut impl Iterator<Item = CellId>) -> Option<Self> {
        if let [leaf] = leaves {
            return Some(Self::Leaf(*leaf));
        }
        let (fork, (left, right)) = (forks.next()?, leaves.split_at(leaves.len() / 2));
        Some(Self::Fork(fork, [Self::balanced(left, forks)?, Self::balanced(right, forks)?].into(), None))
    }

    fn id(&self) -> CellId {
        let (Self::Leaf(id) | Self::Fork(id, ..)) = self;
        *id
    }

    pub fn leaves(&self) -> Vec<CellId> {
        match self {
            Self::Leaf(leaf) => vec![*leaf],
            Self::Fork(_, children, _) => children.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub fn depth(&self) -> u32 {
        match self {
            Self::Leaf(_) => 0,
            Self::Fork(_, children, _) => 1 + children[0].depth().max(children[1].depth()),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Parents first.
    pub splits: Vec<(CellId, Split)>,
    /// The pressure of the fullest leaf.
    pub busiest: f64,
    /// Some new cut runs through a crowd that it does not part.
    pub has_knot: bool,
}

impl Sample {
    /// The load that the cell's own box holds. Of a large sample, every so many spots stand for the rest.
    pub fn problem(&self, bounds: Aabb) -> Problem {
        let inside = self.spots.iter().map(|(_, spot)| *spot).filter(|spot| bounds.contains(spot.position));
        let (mut spots, stride) = (Vec::new(), self.spots.len().div_ceil(SPOTS_MAX).max(1));
        for mut spot in inside.step_by(stride) {
            (spot.load, spot.entities) = (spot.load * stride as f64, spot.entities * stride as f64);
            spots.push(spot);
        }
        let mut problem = Problem::new(spots);
        (problem.min, problem.max, problem.range) = (bounds.min, bounds.max, self.range);
        problem.ties =
            self.ties.iter().copied().filter(|tie| tie.ends.iter().all(|&end| bounds.contains(end))).collect();
        problem
    }
}

fn is_knot(problem: &Problem, cut: &Cut) -> bool {
    let mean =
        |of: &dyn Fn(&Spot) -> f64| problem.spots.iter().map(|it| of(it) * it.load).sum::<f64>() / problem.load();
    mean(&|spot| f64::from((cut.axis.of(spot.position) - cut.at).abs() < cut.overlap / 2.0)) > OVERLAPPED_MAX
        || mean(&|spot| cut.axis.of(spot.velocity.as_dvec3()).abs()) > CHURN_MAX * problem.width(cut.axis)
}

impl Plan {
    /// `None` if some level has no border, and the partitioner finds none.
    pub fn new(partitioner: &dyn Partitioner, shape: &Shape, bounds: Aabb, sample: Sample) -> Option<Self> {
        let mut plan = Self::default();
        plan.lay(partitioner, shape, bounds, sample).map(|()| plan)
    }

    fn lay(&mut self, partitioner: &dyn Partitioner, shape: &Shape, bounds: Aabb, mut sample: Sample) -> Option<()> {
        let Shape::Fork(fork, children, present) = shape else {
            self.busiest = self.busiest.max(sample.spots.iter().map(|(_, spot)| spot.load).sum());
            return Some(());
        };
        let [left, right] = children.each_ref().map(Shape::leaves);
        for (cell, spot) in &mut sample.spots {
            spot.side = left.contains(cell).then_some(Side::Left).or(right.contains(cell).then_some(Side::Right));
        }
        let mut problem = sample.problem(bounds);
        problem.left_share = left.len() as f64 / (left.len() + right.len()) as f64;
        problem.present = present.map(Cut::from);
        let is_inside =
            |cut: &Cut| cut.axis.of(bounds.min) < cut.at && cut.at < cut.axis.of(bounds.max) && cut.overlap.is_finite();
        let ask = || catch_unwind(AssertUnwindSafe(|| partitioner.cut(&problem))).ok()?.filter(is_inside);
        let stays = |present: &Cut| problem.spots.is_empty() || problem.imbalance(present) <= TOLERANCE;
        let cut = problem.present.filter(stays).or_else(ask).or(problem.present)?;
        self.has_knot |= problem.present != Some(cut) && is_knot(&problem, &cut);
        let planes = present.filter(|_| problem.present == Some(cut)).unwrap_or(cut.into());
        self.splits.push((*fork, Split { planes, children: children.each_ref().map(Shape::id) }));

        let (left, right) = sample.spots.into_iter().partition(|(_, spot)| cut.side_of(spot) == Side::Left);
        for ((child, bounds), spots) in children.iter().zip(planes.cut(bounds)).zip([left, right]) {
            self.lay(partitioner, child, bounds, Sample { spots, ties: problem.ties.clone(), range: sample.range })?;
        }
        Some(())
    }
}
