//! The plain split, which the others are compared with.

use crate::{Cut, Partitioner, Problem};
use pvw_world::Axis;

/// The overlap, as a share of the crowd's width. It has to be wider than a jostle in a corridor, and narrow enough
/// there that the cut still parts the crowd; on a large map it can take in a stroll.
pub(crate) const OVERLAP_SHARE: f64 = 0.04;
pub(crate) const OVERLAP_METRES: (f64, f64) = (0.5, 16.0);
/// Where an empty cell is cut, from its one finite edge.
const EMPTY_CUT_METRES: f64 = 128.0;

/// At the median of the widest axis. A border keeps its axis.
#[derive(Clone, Copy, Debug)]
pub struct Median;

impl Median {
    /// Height counts half: a cut across it parts no land, and people stand on each other's floors.
    pub fn widest_axis(problem: &Problem) -> Axis {
        let score = |axis| problem.width(axis) * if axis == Axis::Y { 0.5 } else { 1.0 };
        [Axis::Z, Axis::Y].into_iter().fold(Axis::X, |best, axis| if score(axis) > score(best) { axis } else { best })
    }

    /// Where the load is shared as it should be, or else somewhere inside the cell.
    pub fn along(problem: &Problem, axis: Axis) -> Cut {
        let (min, max) = (axis.of(problem.min), axis.of(problem.max));
        let inside = match (min.is_finite(), max.is_finite()) {
            (true, true) => min.midpoint(max),
            (true, false) => min + EMPTY_CUT_METRES,
            (false, true) => max - EMPTY_CUT_METRES,
            (false, false) => 0.0,
        };
        let at = problem.quantile(axis, problem.left_share).filter(|&at| min < at && at < max).unwrap_or(inside);
        Cut::new(axis, at, (problem.width(axis) * OVERLAP_SHARE).clamp(OVERLAP_METRES.0, OVERLAP_METRES.1))
    }
}

impl Partitioner for Median {
    fn name(&self) -> &str {
        "median"
    }

    fn cut(&self, problem: &Problem) -> Option<Cut> {
        Some(Self::along(problem, problem.present.map_or_else(|| Self::widest_axis(problem), |present| present.axis)))
    }
}
