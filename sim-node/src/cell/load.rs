//! What a cell costs, for the coordinator.

use super::entities::Entities;
use pvw_proto::v1;
use pvw_role::{Gauge, REPORT_EVERY, Room};
use pvw_world::{Tick, Time};
use std::time::Duration;

/// Enough to place a median within a few percent.
const SAMPLE_MAX: usize = 128;

#[derive(Debug)]
pub(crate) struct Load {
    pub(super) handoffs: u64,
    pub(super) gauge: Gauge,
    ticks: Vec<v1::TickSample>,
    spent: Duration,
    since: Time,
    per_tick: Duration,
}

impl Load {
    pub fn new(now: Time) -> Self {
        Self {
            handoffs: 0,
            gauge: Gauge::default(),
            ticks: Vec::new(),
            spent: Duration::ZERO,
            since: now,
            per_tick: Duration::ZERO,
        }
    }

    /// All of a cell's work counts, between ticks too.
    pub fn charge(&mut self, cost: Duration) {
        self.spent += cost;
    }

    pub fn ticked(&mut self, tick: Tick, duration: Duration) {
        self.ticks.push(v1::TickSample { tick: tick.0, duration_us: duration.as_micros() as u64 });
    }

    pub fn report(&mut self, now: Time, tick: Duration, busy_share: f64) -> v1::CellReport {
        // A report that comes early covers too few ticks to judge by.
        if now - self.since >= REPORT_EVERY / 2 {
            let window = now - std::mem::replace(&mut self.since, now);
            self.per_tick = std::mem::take(&mut self.spent).mul_f64(tick.div_duration_f64(window));
            self.gauge.note(now, Room::of(self.per_tick, tick.mul_f64(busy_share)));
        }
        v1::CellReport {
            cost_ns: self.per_tick.as_nanos() as u64,
            ticks: std::mem::take(&mut self.ticks),
            handoffs: std::mem::take(&mut self.handoffs),
            ..Default::default()
        }
    }
}

pub(super) fn sample(entities: &Entities) -> Vec<v1::Point> {
    let stride = entities.len().div_ceil(SAMPLE_MAX).max(1);
    entities
        .iter()
        .filter(|entity| entity.is_resident())
        .step_by(stride)
        .map(|entity| entity.body.pose.position.into())
        .collect()
}
