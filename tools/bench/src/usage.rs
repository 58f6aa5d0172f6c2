//! What the server uses of its machine.

use crate::statistics::{joined, rounded, summary};
use anyhow::Result;
use serde_json::{Value, json};
use std::time::Instant;
use sysinfo::{Networks, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const MEASURES: [&str; 7] = [
    "cpu_cores",
    "memory_mb",
    "threads",
    "disk_read_bytes_s",
    "disk_written_bytes_s",
    "network_received_bytes_s",
    "network_sent_bytes_s",
];

/// One reading. A measure is `None` where it cannot be taken.
#[derive(Debug)]
pub struct Usage {
    seconds: f64,
    values: [Option<f64>; MEASURES.len()],
}

pub struct Probe {
    /// Empty if the server is not the benchmark's own. Only what it reports of itself is known then.
    pids: Vec<Pid>,
    system: System,
    networks: Networks,
    started: Instant,
    last: Instant,
}

impl Probe {
    pub fn new(pids: impl Iterator<Item = u32>) -> Result<Self> {
        let (pids, now) = (pids.map(Pid::from_u32).collect(), Instant::now());
        Ok(Self { pids, system: System::new()?, networks: Networks::new()?, started: now, last: now })
    }

    /// `loads` has each process's share of a core and its memory. `None` until there are any.
    pub fn sample<'a>(&mut self, loads: impl Iterator<Item = &'a (f64, u64)>) -> Option<Usage> {
        let (now, is_own) = (Instant::now(), !self.pids.is_empty());
        let seconds = (now - std::mem::replace(&mut self.last, now)).as_secs_f64();
        if is_own {
            let wanted = ProcessRefreshKind::nothing().with_disk_usage().with_tasks();
            self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&self.pids), true, wanted);
            self.networks.refresh(true);
        }
        let (cores, bytes) =
            loads.map(|&(cores, bytes)| (cores, bytes as f64)).reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        let processes = || self.pids.iter().filter_map(|&pid| self.system.process(pid));
        // A process's first thread is not among its tasks.
        let threads = processes().map(|process| Some(process.tasks()?.len() as f64 + 1.0)).sum::<Option<f64>>();
        let [read, written, received, sent] = [
            processes().map(|process| process.disk_usage().read_bytes).sum::<u64>(),
            processes().map(|process| process.disk_usage().written_bytes).sum(),
            self.networks.values().map(|network| network.received()).sum(),
            self.networks.values().map(|network| network.transmitted()).sum(),
        ]
        .map(|bytes| is_own.then(|| (bytes as f64 / seconds).round()));
        let (cores, megabytes) = (Some(rounded(cores)), Some(rounded(bytes / 1e6)));
        let values = [cores, megabytes, threads.filter(|_| is_own), read, written, received, sent];
        Some(Usage { seconds: rounded((now - self.started).as_secs_f64()), values })
    }
}

fn by_measure(all: &[Usage], show: impl Fn(Vec<Option<f64>>) -> Value) -> Value {
    let column = |measure: usize| show(all.iter().map(|usage| usage.values[measure]).collect());
    Value::Object(MEASURES.iter().enumerate().map(|(measure, &name)| (name.into(), column(measure))).collect())
}

pub fn summarise(all: &[Usage]) -> Value {
    by_measure(all, |values| summary(values.into_iter().flatten().collect()))
}

pub fn columns(all: &[Usage]) -> Value {
    joined([json!({"seconds": Value::from_iter(all.iter().map(|usage| usage.seconds))}), by_measure(all, Value::from)])
}
