//! The cells' reports, as the partitioner reads them.

use crate::membership::{Membership, survey_in};
use pvw_partition::{Spot, Tie};
use pvw_role::settings::Partition;
use pvw_world::{CellId, DVec3, Topology, Vec3};

/// A leaf is split into as many as it takes to bring each under this share of the limits.
const FILL: f64 = 0.7;
/// A spot that is faster than this has been teleported.
const SPEED_MAX: f32 = 50.0;

/// What is in some cells, each spot with the cell that has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    pub spots: Vec<(CellId, Spot)>,
    pub ties: Vec<Tie>,
    pub range: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Loads<'a> {
    pub topology: &'a Topology,
    pub membership: &'a Membership,
    pub limits: &'a Partition,
}

pub(super) fn leaves_for(pressure: f64) -> usize {
    (pressure / FILL).ceil() as usize
}

impl Loads<'_> {
    fn measure(&self, cell: CellId) -> (f64, u64) {
        self.membership
            .of(self.topology, cell)
            .map_or((0.0, 0), |report| (report.cost_ns as f64 / 1e6, report.entities))
    }

    pub fn cost_ms(&self, cell: CellId) -> f64 {
        self.measure(cell).0
    }

    pub fn cost_pressure(&self, cell: CellId) -> f64 {
        self.cost_ms(cell) / self.limits.max_cost_ms
    }

    /// Above 1 if it is overloaded.
    pub fn pressure(&self, cell: CellId) -> f64 {
        let most = self.limits.max_entities;
        self.cost_pressure(cell).max(if most > 0 { self.measure(cell).1 as f64 / f64::from(most) } else { 0.0 })
    }

    pub fn describe(&self, cell: CellId) -> String {
        let (cost_ms, entities) = self.measure(cell);
        format!("{cell} had {entities} entities and cost {cost_ms:.1} ms a tick")
    }

    /// With one leaf on each, and the small spaces together on as many more as they fill.
    pub fn sims_wanted(&self) -> u64 {
        let is_knot = |leaf| self.topology.cells.get(&leaf).is_some_and(|placement| placement.is_knot);
        let wanted =
            |leaf| if self.pressure(leaf) > 1.0 && !is_knot(leaf) { leaves_for(self.pressure(leaf)) } else { 1 };
        let (small, large): (Vec<_>, Vec<_>) =
            self.topology.tree.leaves().partition(|&it| self.topology.tree.is_single_cell_space(it));
        let filled = small.into_iter().map(|leaf| self.cost_pressure(leaf)).sum::<f64>() / FILL;
        large.into_iter().fold(filled.round() as u64, |sum, leaf| sum.saturating_add(wanted(leaf) as u64))
    }

    /// Each cell's spots weigh its pressure together. What is fast or large belongs to no side, and is left out.
    pub fn sample(&self, cells: impl IntoIterator<Item = CellId>) -> Sample {
        let mut sample = Sample::default();
        for cell in cells {
            let mut survey = survey_in(self.membership.of(self.topology, cell));
            let by_cost = self.cost_pressure(cell) >= self.pressure(cell) && self.cost_ms(cell) > 0.0;
            let weight = |spot: &pvw_proto::v1::Spot| f64::from(if by_cost { spot.cost_ns } else { spot.entities });
            let place = |point: Option<pvw_proto::v1::Point>| DVec3::from(point.unwrap_or_default());
            survey
                .spots
                .retain(|it| place(it.position).is_finite() && weight(it).is_normal() && it.entities.is_finite());
            let scale = self.pressure(cell) / survey.spots.iter().map(weight).sum::<f64>();
            for reported in survey.spots.iter().filter(|spot| !spot.roams) {
                let (mut spot, velocity) =
                    (Spot::default(), Vec3::new(reported.along_x, reported.along_y, reported.along_z));
                spot.velocity = if velocity.length() <= SPEED_MAX { velocity } else { Vec3::ZERO };
                (spot.position, spot.load, spot.entities) =
                    (place(reported.position), weight(reported) * scale, reported.entities.into());
                sample.spots.push((cell, spot));
            }
            for reported in survey.ties {
                let mut tie = Tie::default();
                (tie.ends, tie.per_second) = ([reported.from, reported.to].map(place), reported.per_second.into());
                sample.ties.push(tie);
            }
            sample.range = sample.range.max(survey.range);
        }
        sample
    }
}
