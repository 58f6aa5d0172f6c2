//! Cuts where the fewest entities will cross, change sim at once, see across or write across.
//!
//! Every cost is counted in handoffs, over the time that a border can be expected to stand.

use crate::median::{OVERLAP_METRES, OVERLAP_SHARE};
use crate::{Cut, Partitioner, Problem, Side};
use pvw_world::Axis;

const HORIZON_SECONDS: f64 = 10.0;
/// So likely is one that is walking away from a border to turn round, against one that is walking toward it.
const TURNING_BACK: f64 = 0.3;
/// What a ghost costs, and a message between cells.
const GHOST: f64 = 0.03;
const MESSAGE: f64 = 0.2;
/// A side that is fuller by this share costs as much as handing over the next share of all entities, and so on by squares.
const IMBALANCE: (f64, f64) = (0.05, 0.01);
/// A cut across height parts no land.
const HEIGHT: f64 = 0.05;
/// Places are tried this far on each side of the even share, and at most so many on an axis.
const SHARES_TRIED: f64 = 0.15;
const PLACES_MAX: usize = 32;
/// The overlap takes in this much of the crowd's movement, up to a share of its width and a length.
const OVERLAP_SECONDS: f64 = 30.0;
const OVERLAP_MAX: (f64, f64) = (0.2, 256.0);
/// Of an empty band that is at least this wide, the middle half is left as a gap.
const GAP_BAND_METRES: f64 = 512.0;

pub(crate) struct Flow;

fn overlap(problem: &Problem, axis: Axis, entities: f64) -> f64 {
    let speeds = problem.spots.iter().map(|spot| axis.of(spot.velocity.as_dvec3()).abs() * spot.entities);
    let (width, moved) = (problem.width(axis), speeds.sum::<f64>() / entities * OVERLAP_SECONDS);
    let at_rest = (width * OVERLAP_SHARE).min(OVERLAP_METRES.1);
    moved.min(width * OVERLAP_MAX.0).min(OVERLAP_MAX.1).max(at_rest).max(OVERLAP_METRES.0)
}

/// Near the even share: places evenly chosen, and those in the widest empty bands.
fn candidates(problem: &Problem, axis: Axis, entities: f64) -> Vec<Cut> {
    let (along, total, overlap) = (problem.along(axis), problem.load(), overlap(problem, axis, entities));
    let shares = along.iter().scan(0.0, |below, (_, load)| {
        *below += load;
        Some((*below / total - problem.left_share).abs())
    });
    let mut bands: Vec<_> = along.windows(2).zip(shares).map(|(pair, off)| (pair[0].0, pair[1].0, off)).collect();
    bands.retain(|&(low, high, _)| low < high && axis.of(problem.min) < low.midpoint(high));
    let nearest = bands.iter().copied().min_by(|a, b| a.2.total_cmp(&b.2));
    bands.retain(|&(.., off)| off <= SHARES_TRIED);
    let even: Vec<_> = bands.iter().copied().step_by(bands.len().div_ceil(PLACES_MAX).max(1)).collect();
    bands.sort_by(|a, b| (b.1 - b.0).total_cmp(&(a.1 - a.0)));
    let cut = |(low, high, _): (f64, f64, f64)| {
        Cut::new(axis, low.midpoint(high), if high - low >= GAP_BAND_METRES { (low - high) / 2.0 } else { overlap })
    };
    nearest.into_iter().chain(even).chain(bands.into_iter().take(PLACES_MAX / 4)).map(cut).collect()
}

fn cost(problem: &Problem, cut: &Cut, entities: f64) -> f64 {
    let along = |position| cut.axis.of(position) - cut.at;
    let of_spots = problem.spots.iter().map(|spot| {
        let side = cut.side_of(spot);
        let outward = if side == Side::Left { 1.0 } else { -1.0 };
        let (to_go, speed) =
            (cut.overlap / 2.0 - along(spot.position) * outward, cut.axis.of(spot.velocity.as_dvec3()));
        let reaches = (1.0 - to_go.max(0.0) / (speed.abs() * HORIZON_SECONDS).max(1e-9)).max(0.0);
        let crosses = reaches * if speed * outward > 0.0 { 1.0 } else { TURNING_BACK };
        let is_seen = (1.0 - along(spot.position).abs() / problem.range.max(1.0)).max(0.0);
        spot.entities * (crosses + is_seen * GHOST + f64::from(spot.side.is_some_and(|was| was != side)))
    });
    let parted = problem.ties.iter().filter(|tie| along(tie.ends[0]) * along(tie.ends[1]) < 0.0);
    let of_ties = parted.map(|tie| tie.per_second * HORIZON_SECONDS * MESSAGE);
    let of_shape =
        IMBALANCE.1 * (problem.imbalance(cut) / IMBALANCE.0).powi(2) + HEIGHT * f64::from(cut.axis == Axis::Y);
    of_spots.chain(of_ties).sum::<f64>() + entities * of_shape
}

impl Partitioner for Flow {
    fn name(&self) -> &str {
        "flow"
    }

    fn cut(&self, problem: &Problem) -> Option<Cut> {
        let entities = problem.spots.iter().map(|spot| spot.entities).sum::<f64>().max(1.0);
        let all = [Axis::X, Axis::Z, Axis::Y].into_iter().flat_map(|axis| candidates(problem, axis, entities));
        let costed = problem.present.into_iter().chain(all).map(|cut| (cost(problem, &cut, entities), cut));
        costed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, cut)| cut)
    }
}
