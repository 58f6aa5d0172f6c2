//! How much of each tick the proxy takes, and the pressure that follows from that.

use pvw_proto::v1;
use pvw_role::{Gauge, Room};
use pvw_world::{Tick, Time};
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Load {
    pub gauge: Gauge,
    /// On the tick being served, so far.
    spent: Duration,
    last: Duration,
    ticks: Vec<v1::TickSample>,
    /// How many clients there were when the pressure last rose.
    clients_at_rise: usize,
}

impl Load {
    pub fn charge(&mut self, time: Duration) {
        self.spent += time;
    }

    pub fn finish_tick(&mut self, tick: Tick) {
        self.last = std::mem::take(&mut self.spent);
        self.ticks.push(v1::TickSample { tick: tick.0, duration_us: self.last.as_micros() as u64, phases: None });
    }

    pub fn had_time_to_spare(&self, budget: Duration) -> bool {
        self.last < budget * 4 / 5
    }

    /// Judges the ticks since the last call, and returns them.
    pub fn judge(&mut self, now: Time, budget: Duration, clients: usize) -> Vec<v1::TickSample> {
        // The median, so that one slow tick changes nothing.
        let mut durations: Vec<_> = self.ticks.iter().map(|sample| sample.duration_us).collect();
        durations.sort_unstable();
        let typical = Duration::from_micros(durations.get(durations.len() / 2).copied().unwrap_or(0));
        let room = match Room::of(typical, budget) {
            Room::Enough if clients < self.clients_at_rise * 9 / 10 => Room::Ample,
            room => room,
        };
        let before = self.gauge.level();
        self.gauge.note(now, room);
        if self.gauge.level() > before {
            self.clients_at_rise = clients;
        }
        std::mem::take(&mut self.ticks)
    }
}
