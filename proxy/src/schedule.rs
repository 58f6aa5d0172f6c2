//! When, in each tick, the proxy reads from its clients and writes to them.

use pvw_role::GridClock;
use pvw_world::{Tick, Time};
use std::time::Duration;

/// Reading starts this long before the tick, so that what was read reaches the sims in time for it.
const READ_LEAD: Duration = Duration::from_millis(4);
const READ_LEAD_PER_CLIENT: Duration = Duration::from_micros(5);
/// After the first cell's batches, frames wait this long for the others'. Those that are later go in the next frame.
const STRAGGLER_WAIT: Duration = Duration::from_millis(5);

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    /// The tick being served, or the last one if it is done.
    pub tick: Tick,
    /// Inputs have been read for it, and its frames are not written yet.
    pub is_open: bool,
    /// Sockets are read in the sweep that writes them, and not before the tick.
    pub sweeps_once: bool,
    first_batch: Option<Time>,
}

impl Schedule {
    fn lead(clock: &GridClock, clients: usize) -> Duration {
        (READ_LEAD + READ_LEAD_PER_CLIENT * clients as u32).min(clock.tick_length() * 2 / 5)
    }

    /// When to read if it is closed, and the latest time to write if it is open.
    pub fn deadline(&self, clock: &GridClock, clients: usize, all_batches_in: bool) -> Time {
        match (self.is_open, all_batches_in) {
            (false, _) => clock.start_of(self.tick + 1) - Self::lead(clock, clients),
            (true, true) => clock.start_of(self.tick),
            (true, false) => {
                let latest = clock.start_of(self.tick) + clock.tick_length() / 2;
                self.first_batch.map_or(latest, |first| latest.min(first + STRAGGLER_WAIT))
            }
        }
    }

    /// A proxy that has fallen behind skips to the present.
    pub fn open(&mut self, now: Time, clock: &GridClock, clients: usize) {
        let tick = clock.tick(now + Self::lead(clock, clients)).max(self.tick + 1);
        (self.tick, self.is_open, self.first_batch) = (tick, true, None);
    }

    pub fn note_batches(&mut self, now: Time, tick: Tick) {
        if tick >= self.tick {
            self.first_batch.get_or_insert(now);
        }
    }
}
