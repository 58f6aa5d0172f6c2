//! What a cell or a home costs, for the coordinator.

use pvw_proto::v1;
use pvw_role::{Gauge, REPORT_EVERY, Room};
use pvw_world::{Tick, Time};
use std::time::Duration;

/// The time in entities, messages, the engine, publishing and deferred work.
pub(crate) type Phases = [Duration; 5];

#[derive(Debug, Default)]
pub(crate) struct Load {
    gauge: Gauge,
    ticks: Vec<v1::TickSample>,
    spent: Duration,
    since: Time,
    per_tick: Duration,
}

impl Load {
    pub fn new(now: Time) -> Self {
        Self { since: now, ..Self::default() }
    }

    /// All of a cell's work counts, between ticks too.
    pub fn charge(&mut self, cost: Duration) {
        self.spent += cost;
    }

    pub fn note_tick(&mut self, tick: Tick, phases: Phases) {
        let duration_us = phases.iter().sum::<Duration>().as_micros() as u64;
        let [entities_us, messages_us, engine_us, publishing_us, deferred_us] = phases.map(|it| it.as_micros() as u32);
        let phases = Some(v1::Phases { entities_us, messages_us, engine_us, publishing_us, deferred_us });
        self.ticks.push(v1::TickSample { tick: tick.0, duration_us, phases });
    }

    /// How short of time it is, from 0 to 3.
    pub fn pressure(&self) -> u8 {
        self.gauge.level()
    }

    pub fn per_tick(&self) -> Duration {
        self.per_tick
    }

    /// Works out the cost of a tick, and gives the time that this covers. `None` if that is too few ticks to judge by.
    pub fn measure(&mut self, now: Time, tick: Duration, busy_share: f64) -> Option<Duration> {
        let window = Some(now - self.since).filter(|&window| window >= REPORT_EVERY / 2)?;
        self.since = now;
        self.per_tick = std::mem::take(&mut self.spent).mul_f64(tick.div_duration_f64(window));
        self.gauge.note(now, Room::of(self.per_tick, tick.mul_f64(busy_share)));
        Some(window)
    }

    pub fn report(&mut self, report: &mut v1::CellReport) {
        (report.cost_ns, report.ticks) = (self.per_tick.as_nanos() as u64, std::mem::take(&mut self.ticks));
    }
}
