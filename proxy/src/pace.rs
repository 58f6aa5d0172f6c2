//! Holds a client to a rate of messages by leaving its socket unread, which loses none of them.
//!
//! One that owes over ten seconds is taken for silent, and must resume.

use crate::clients::Sweep;
use pvw_world::Time;
use std::time::Duration;

/// So much of the rate may come at once.
const BURST: Duration = Duration::from_secs(1);
const HASTY_ABOVE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    paid_until: Time,
}

impl Pace {
    pub fn charge(&mut self, now: Time, cost: Duration) {
        self.paid_until = self.paid_until.max(now) + cost;
    }

    /// One that is well ahead of the rate is read after the tick, so that the others' inputs are not late for it.
    #[inline]
    pub fn allows_reading(self, sweep: &Sweep<'_>) -> bool {
        match self.paid_until - sweep.now {
            owed if owed <= HASTY_ABOVE => sweep.reads,
            owed => sweep.writes && owed <= BURST,
        }
    }
}
