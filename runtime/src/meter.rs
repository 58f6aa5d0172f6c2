//! Real clocks, for a core's meter.

use cpu_time::{ProcessTime, ThreadTime};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static PROCESS: LazyLock<(u64, Instant)> = LazyLock::new(|| (fastrand::u64(..), Instant::now()));

pub struct SystemMeter;

pub fn now() -> pvw_world::Time {
    pvw_world::Time::ZERO + PROCESS.1.elapsed()
}

impl pvw_role::Meter for SystemMeter {
    fn cost(&self) -> Duration {
        ThreadTime::try_now().map(|time| time.as_duration()).unwrap_or_default()
    }

    fn elapsed(&self) -> Duration {
        PROCESS.1.elapsed()
    }

    fn date(&self) -> Duration {
        std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn stored_bytes(&self) -> u64 {
        pvw_store::ObjectBackend::written_so_far()
    }

    fn memory_bytes(&self) -> u64 {
        memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
    }

    fn process(&self) -> (Duration, u64) {
        (ProcessTime::try_now().map(|time| time.as_duration()).unwrap_or_default(), PROCESS.0)
    }
}
