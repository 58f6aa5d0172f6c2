//! Samples where a cell's cost comes from, for the partitioner and for operators.

use crate::entities::Entities;
use prost::Message;
use pvw_proto::v1;
use pvw_world::{DVec3, EntityId, Geometry, GridPoint, PATCH_METRES, Patch};
use std::collections::BTreeMap;
use std::time::Duration;

/// Enough to place a median within a few percent.
const ENTITIES_MAX: usize = 256;
const PATCHES_MAX: usize = 64;
const TIES_MAX: usize = 64;

#[derive(Clone, Copy, Debug)]
struct Probe {
    id: EntityId,
    position: DVec3,
    /// Of its handlers, at the last two tries. The lesser counts, since a thread may be held up at any time.
    costs: [Duration; 2],
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// One entity is sampled in each run of two to this power.
    run_bits: u32,
    /// The next tick times them.
    is_due: bool,
    probes: BTreeMap<usize, Probe>,
    deferred: BTreeMap<Patch, Duration>,
    ties: Vec<[DVec3; 2]>,
    messages: usize,
    /// How far the game's handlers see.
    range: f64,
    geometry: Geometry,
    /// The latest, encoded.
    finished: bytes::Bytes,
    /// To neighbours, since the last report.
    handoffs: u64,
}

impl Survey {
    pub fn new(range: f64, geometry: Geometry) -> Self {
        Self { range, geometry, ..Self::default() }
    }

    /// Not the same place in each, since games spawn their entities in patterns.
    #[inline]
    fn sampled_in(&self, run: usize) -> usize {
        let scatter = (run as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        run << self.run_bits | (scatter << self.run_bits >> 32) as usize
    }

    #[inline]
    pub fn times(&self, index: usize) -> bool {
        self.is_due && index == self.sampled_in(index >> self.run_bits)
    }

    pub fn note_handlers(&mut self, index: usize, cost: Duration) {
        self.probes.entry(index).and_modify(|probe| probe.costs = [probe.costs[1], cost]);
    }

    pub fn finish_timing(&mut self) {
        self.is_due = false;
    }

    pub fn note_handoff(&mut self) {
        self.handoffs += 1;
    }

    pub fn note_deferred(&mut self, at: Patch, cost: Duration) {
        *self.deferred.entry(at).or_default() += cost;
    }

    /// Of a long run of messages, ever fewer are kept. `ends` is asked only for those.
    pub fn note_message(&mut self, ends: impl FnOnce() -> Option<[DVec3; 2]>) {
        self.messages += 1;
        let stride = (self.messages / TIES_MAX + 1).next_power_of_two();
        if self.messages.is_multiple_of(stride) {
            let slot = self.messages / stride % TIES_MAX;
            match (ends(), self.ties.get_mut(slot)) {
                (Some(ends), Some(kept)) => *kept = ends,
                (ends, _) => self.ties.extend(ends),
            }
        }
    }

    fn entity_spots(&mut self, entities: &Entities, window: Duration) -> Vec<v1::Spot> {
        self.run_bits = entities.len().div_ceil(ENTITIES_MAX).next_power_of_two().ilog2();
        let (last, mut spots) = (std::mem::take(&mut self.probes), Vec::new());
        for run in 0..=entities.capacity() >> self.run_bits {
            let index = self.sampled_in(run);
            let Some(entity) = entities.at(index).filter(|entity| entity.is_resident()) else { continue };
            let (id, position) = (entity.id(), entity.charted(self.geometry));
            let before = last.get(&index).filter(|probe| probe.id == id);
            let costs = before.map(|probe| probe.costs).unwrap_or_default();
            self.probes.insert(index, Probe { id, position, costs });
            let drift = before.map(|probe| ((position - probe.position) / window.as_secs_f64()).as_vec3());
            let [along_x, along_y, along_z] = drift.unwrap_or(entity.body.pose.velocity).to_array();
            spots.push(v1::Spot {
                position: Some(position.into()),
                along_x,
                along_y,
                along_z,
                entities: 1.0,
                cost_ns: costs[0].min(costs[1]).as_nanos() as f32,
                roams: entity.roams(),
            });
        }
        spots
    }

    /// Shares `per_tick` among the spots. What was not measured at any falls evenly on the entities.
    pub fn finish(&mut self, entities: &Entities, per_tick: Duration, window: Duration, ticks: f64) {
        let mut spots = self.entity_spots(entities, window);
        let (sampled, each) = (spots.len(), entities.len() as f32 / spots.len().max(1) as f32);
        spots.iter_mut().for_each(|spot| (spot.entities, spot.cost_ns) = (each, spot.cost_ns * each));
        let mut patches = Vec::from_iter(std::mem::take(&mut self.deferred));
        patches.sort_by_key(|&(_, cost)| std::cmp::Reverse(cost));
        spots.extend(patches.into_iter().take(PATCHES_MAX).map(|(at, cost)| v1::Spot {
            position: Some(
                self.geometry.chart(GridPoint::corner_of(at).metres() + DVec3::splat(PATCH_METRES / 2.0), || 0).into(),
            ),
            cost_ns: (cost.as_nanos() as f64 / ticks) as f32,
            ..Default::default()
        }));
        let (total, measured) = (per_tick.as_nanos() as f32, spots.iter().map(|spot| spot.cost_ns).sum::<f32>());
        if measured > total {
            spots.iter_mut().for_each(|spot| spot.cost_ns *= total / measured);
        } else {
            spots[..sampled].iter_mut().for_each(|spot| spot.cost_ns += (total - measured) / sampled as f32);
        }

        let per_second = std::mem::take(&mut self.messages) as f32 / self.ties.len() as f32 / window.as_secs_f32();
        let tie = |[from, to]: [DVec3; 2]| v1::Tie { from: Some(from.into()), to: Some(to.into()), per_second };
        self.is_due = true;
        self.finished = v1::Survey { spots, ties: self.ties.drain(..).map(tie).collect(), range: self.range }
            .encode_to_vec()
            .into();
    }

    pub fn report(&mut self, report: &mut v1::CellReport) {
        (report.survey, report.handoffs) = (self.finished.clone(), std::mem::take(&mut self.handoffs));
    }
}
