//! A process's clock, less the time in which the process did not run.

use pvw_world::Time;
use std::time::Duration;

/// Being later than this for a deadline is a stall: a paused process, or a suspended machine.
const LATE_MAX: Duration = Duration::from_millis(500);

/// What a core is told the time is. After a stall its peers have not had the chance to be heard, so counting that
/// time would have it give up on all of them at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct SteadyClock {
    skipped: Duration,
}

impl SteadyClock {
    /// `deadline` is when the core asked to run next.
    pub fn wake(&mut self, system: Time, deadline: Time) -> Time {
        self.skipped += (self.read(system) - deadline).saturating_sub(LATE_MAX);
        self.read(system)
    }

    pub fn read(self, system: Time) -> Time {
        system - self.skipped
    }

    /// What the system's clock will read at `time`.
    pub fn system(self, time: Time) -> Time {
        time + self.skipped
    }
}
