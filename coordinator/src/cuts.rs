//! Chooses planes from a sample of where the load is.

use pvw_proto::v1;
use pvw_world::{Aabb, Axis, DVec3, Planes};

/// The overlap, as a share of the crowd's width. It has to be wider than a jostle in a corridor, and narrow enough
/// there that the cut still parts the crowd; on a large map it can take in a stroll.
const OVERLAP_SHARE: f64 = 0.04;
const OVERLAP_METRES: (f64, f64) = (0.5, 16.0);
/// Where an empty cell is cut, from its one finite edge.
const EMPTY_CUT_METRES: f64 = 128.0;

/// Points, each with the share of the load that it stands for.
#[derive(Debug, Default)]
pub(crate) struct Sample(Vec<(DVec3, f64)>);

impl Sample {
    /// Those of the cell's points that lie in `bounds`, weighing `load` together.
    pub fn add(&mut self, report: Option<&v1::CellReport>, bounds: Aabb, load: f64) {
        let points = crate::census::survey_in(report).spots;
        let inside = points
            .iter()
            .map(|spot| DVec3::from(spot.position.unwrap_or_default()))
            .filter(|&point| bounds.contains(point));
        self.0.extend(inside.map(|point| (point, load / points.len() as f64)));
    }

    fn total(&self) -> f64 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    /// Halfway between two points, so that a cut there has nobody on it.
    fn quantile(&self, axis: Axis, share: f64) -> Option<f64> {
        let mut along: Vec<_> = self.0.iter().map(|&(point, weight)| (axis.of(point), weight)).collect();
        along.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = self.total() * share;
        let index = along.iter().position(|(_, weight)| {
            left -= weight;
            left <= 1e-9
        })?;
        Some(along[index].0.midpoint(along.get(index + 1).unwrap_or(&along[index]).0))
    }

    fn width(&self, axis: Axis) -> f64 {
        self.quantile(axis, 0.9).zip(self.quantile(axis, 0.1)).map_or(0.0, |(high, low)| high - low)
    }

    /// Height counts half: a cut across it parts no land, and people stand on each other's floors.
    pub fn widest_axis(&self) -> Axis {
        let score = |axis| self.width(axis) * if axis == Axis::Y { 0.5 } else { 1.0 };
        [Axis::Z, Axis::Y].into_iter().fold(Axis::X, |best, axis| if score(axis) > score(best) { axis } else { best })
    }

    pub fn overlap(&self, axis: Axis) -> f64 {
        (self.width(axis) * OVERLAP_SHARE).clamp(OVERLAP_METRES.0, OVERLAP_METRES.1)
    }

    /// Where the load is halved, or else somewhere inside `bounds`.
    pub fn middle(&self, axis: Axis, bounds: Aabb) -> f64 {
        let (min, max) = (axis.of(bounds.min), axis.of(bounds.max));
        self.quantile(axis, 0.5).filter(|&median| min < median).unwrap_or(match (min.is_finite(), max.is_finite()) {
            (true, true) => min.midpoint(max),
            (true, false) => min + EMPTY_CUT_METRES,
            (false, true) => max - EMPTY_CUT_METRES,
            (false, false) => 0.0,
        })
    }

    pub fn halve(&self, axis: Axis, bounds: Aabb) -> Planes {
        Planes::centred(axis, self.middle(axis, bounds), self.overlap(axis))
    }

    /// The share of the load on the heavier side.
    pub fn heavier_share(&self, planes: Planes) -> f64 {
        let left =
            self.0.iter().filter(|(point, _)| planes.axis.of(*point) < planes.middle()).map(|(_, weight)| weight);
        let share = left.sum::<f64>() / self.total();
        if share.is_nan() { 1.0 } else { share.max(1.0 - share) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crowd(width: f64, depth: f64) -> Sample {
        let mut rng = fastrand::Rng::with_seed(1);
        Sample((0..128).map(|_| (DVec3::new(rng.f64() * width, 64.0, rng.f64() * depth), 1.0)).collect())
    }

    #[test]
    fn planes_suit_a_corridor_and_an_island() {
        for (sample, axis, overlap) in [(crowd(6.0, 14.0), Axis::Z, 0.5), (crowd(2200.0, 1800.0), Axis::X, 16.0)] {
            let planes = sample.halve(sample.widest_axis(), Aabb::EVERYWHERE);
            assert_eq!((planes.axis, (planes.overlap() * 100.0).round() / 100.0), (axis, overlap));
            assert_eq!(sample.heavier_share(planes), 0.5);
        }
    }

    #[test]
    fn a_knot_cannot_be_halved() {
        let knot = crowd(0.0, 0.0);
        assert_eq!(knot.heavier_share(knot.halve(Axis::X, Aabb::EVERYWHERE)), 1.0);
    }
}
