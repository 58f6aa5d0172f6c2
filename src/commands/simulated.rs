//! The workloads of `pvw bench` that run in the simulator.

use crate::cli::Simulated;
use crate::shell::Stop;
use anyhow::{Context, Result};
use pvw_bench::simulated::Herd;
use pvw_bench::{Cluster, Trace};
use pvw_role::Settings;
use serde_json::Value;
use std::path::Path;
use std::time::Duration;

pub fn read_trace(file: &Path) -> Result<Trace> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
    Trace::parse(&text).with_context(|| file.display().to_string())
}

/// `limit` is the time that was asked for, and `window` that or the default. `start` starts so many real sims.
pub fn run(
    workload: &Simulated,
    (_limit, window): (Option<Duration>, Duration),
    settings: &Settings,
    start: &dyn Fn(u16) -> Result<Cluster>,
    stop: &Stop,
) -> Result<Value> {
    let &Simulated::Scale { entities, sims, processes, .. } = workload;
    let herd = Herd { entities, sims, window, stop: &stop.flag };
    if processes { herd.measure(&start(sims)?) } else { herd.simulate(settings.clone()) }
}
