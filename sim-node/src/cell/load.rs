//! What a cell costs, for the coordinator.

use super::entities::Entities;
use super::survey::Survey;
use pvw_proto::v1;
use pvw_role::{Gauge, REPORT_EVERY, Room};
use pvw_world::{Geometry, Tick, Time};
use std::time::Duration;

#[derive(Debug)]
pub(crate) struct Load {
    pub(super) handoffs: u64,
    pub(super) gauge: Gauge,
    pub(super) survey: Survey,
    surveyed: bytes::Bytes,
    ticks: Vec<v1::TickSample>,
    spent: Duration,
    since: Time,
    per_tick: Duration,
}

impl Load {
    pub fn new(now: Time, range: f64, geometry: Geometry) -> Self {
        Self {
            handoffs: 0,
            gauge: Gauge::default(),
            survey: Survey::new(range, geometry),
            surveyed: bytes::Bytes::new(),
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

    pub fn ticked(&mut self, tick: Tick, phases: [Duration; 5]) {
        let duration_us = phases.iter().sum::<Duration>().as_micros() as u64;
        let [entities_us, messages_us, engine_us, publishing_us, deferred_us] = phases.map(|it| it.as_micros() as u32);
        let phases = Some(v1::Phases { entities_us, messages_us, engine_us, publishing_us, deferred_us });
        self.ticks.push(v1::TickSample { tick: tick.0, duration_us, phases });
    }

    pub(super) fn report(&mut self, now: Time, tick: Duration, busy_share: f64, entities: &Entities) -> v1::CellReport {
        // A report that comes early covers too few ticks to judge by.
        if now - self.since >= REPORT_EVERY / 2 {
            let window = now - std::mem::replace(&mut self.since, now);
            self.per_tick = std::mem::take(&mut self.spent).mul_f64(tick.div_duration_f64(window));
            self.gauge.note(now, Room::of(self.per_tick, tick.mul_f64(busy_share)));
            self.surveyed = self.survey.finish(entities, self.per_tick, window, window.div_duration_f64(tick));
        }
        v1::CellReport {
            cost_ns: self.per_tick.as_nanos() as u64,
            survey: self.surveyed.clone(),
            ticks: std::mem::take(&mut self.ticks),
            handoffs: std::mem::take(&mut self.handoffs),
            ..Default::default()
        }
    }
}
