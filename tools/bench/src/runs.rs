//! What every run works out alike.

use crate::statistics::rounded;
use anyhow::{Result, ensure};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Below this many frames in twenty, a crowd was not held and its run does not count.
const FRAMES_OF_20_MIN: f64 = 19.8;

pub fn check_not_stopped(stop: &AtomicBool) -> Result<()> {
    ensure!(!stop.load(Relaxed), "stopped before the run was over, so there is no result");
    Ok(())
}

pub fn per_second(count: u64, time: Duration) -> f64 {
    rounded(count as f64 / time.as_secs_f64())
}

pub fn is_held(frames_per_s: f64, tick: Duration) -> bool {
    frames_per_s * tick.as_secs_f64() * 20.0 >= FRAMES_OF_20_MIN
}
