//! What the bots do, and the result of their doing it.

use crate::bot::Tally;
use crate::monitor::Monitor;
use crate::path::Path;
use crate::statistics::{rounded, summary};
use crate::swarm::Swarm;
use crate::{Cluster, Trace, progress};
use anyhow::{Context, Result, ensure};
use pvw_feed::Policy;
use pvw_sandbox::GROUND_Y;
use pvw_world::{DVec3, Pose};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const CROWD_SIDE_METRES: f64 = 128.0;
/// Below this many frames in twenty, a crowd was not held and its run does not count.
const FRAMES_OF_20_MIN: f64 = 19.8;
/// Between copies of a trace, as a share of its width.
const COPY_MARGIN: f64 = 0.1;
const LEAVING_WAIT: Duration = Duration::from_secs(20);
/// Long enough for every process to have reported twice.
const WINDOW_MIN: Duration = Duration::from_millis(1500);

#[derive(Debug)]
pub struct Workload {
    name: &'static str,
    paths: Vec<Path>,
    /// Measuring starts once all are in, and not with the first.
    gathers_first: bool,
    /// `None` measures until the last has left.
    window: Option<Duration>,
    reshapes: u32,
}

pub(crate) fn check_not_stopped(stop: &AtomicBool) -> Result<()> {
    ensure!(!stop.load(Relaxed), "stopped before the run was over, so there is no result");
    Ok(())
}

impl Workload {
    pub fn crowd(players: usize, window: Duration, reshapes: u32) -> Self {
        let paths = (0..players as u64).map(|seed| Path::wander(0.0, CROWD_SIDE_METRES, seed)).collect();
        Self { name: "crowd", paths, gathers_first: true, window: Some(window), reshapes }
    }

    pub fn replay(trace: &Trace, speed: f64, copies: usize, window: Option<Duration>) -> Result<Self> {
        let rows = || trace.people.iter().flatten();
        let start = rows().map(|row| row.0).fold(f64::INFINITY, f64::min);
        let (west, east) =
            rows().fold((f64::INFINITY, f64::NEG_INFINITY), |(west, east), row| (west.min(row.1.x), east.max(row.1.x)));
        let mut paths = Vec::new();
        for copy in 0..copies {
            let offset = DVec3::new(((east - west) * (1.0 + COPY_MARGIN) + 1.0) * copy as f64, GROUND_Y, 0.0);
            rows()
                .try_for_each(|row| Pose::at(row.1 + offset).check())
                .context("the copies do not fit in the world")?;
            let shifted = |rows: &Vec<(f64, DVec3)>| {
                rows.iter().map(|&(time, position)| (time - start, position + offset)).collect()
            };
            paths.extend(trace.people.iter().map(|rows| Path::Track { rows: shifted(rows), speed }));
        }
        Ok(Self { name: "replay", paths, gathers_first: false, window, reshapes: 0 })
    }

    pub fn reshapes(&self) -> bool {
        self.reshapes > 0
    }

    /// `policy` is what the cluster is held to, if not what it says of itself.
    pub fn run(self, cluster: &Cluster, policy: Option<Policy>, stop: &AtomicBool) -> Result<Value> {
        let (people, last_leaves) =
            (self.paths.len(), self.paths.iter().map(|path| path.stay().1).max().unwrap_or_default());
        let mut swarm = Swarm::new(&cluster.proxy, &format!("{}-", self.name), self.paths, policy, true);
        let bar = progress::bar("joining", people as u64, "players");
        while self.gathers_first && swarm.is_joining() {
            check_not_stopped(stop)?;
            swarm.sweep(false)?;
            bar.set_position(swarm.playing() as u64);
        }
        drop(bar);

        let mut monitor = Monitor::start(&cluster.admin)?;
        if let Some(window) = self.window.filter(|_| self.reshapes > 0) {
            monitor.reshape(self.reshapes, window);
        }
        (swarm.tally, swarm.is_probing) = (Tally { people: swarm.tally.people, ..Tally::default() }, true);
        let (started, window) = (Instant::now(), self.window.unwrap_or(Duration::MAX));
        let bar = progress::bar("measuring", window.min(last_leaves).as_secs(), "s");
        while (started.elapsed() < window && !swarm.is_over())
            || started.elapsed() < WINDOW_MIN
            || monitor.is_reshaping()
        {
            check_not_stopped(stop)?;
            swarm.sweep(false)?;
            bar.set_position(started.elapsed().as_secs());
            bar.set_message(format!("with {} players", swarm.playing()));
        }
        drop(bar);
        let (seconds, tally) = (started.elapsed(), std::mem::take(&mut swarm.tally));
        // The window's last ticks are in the server's next reports.
        while started.elapsed() < seconds + pvw_role::REPORT_EVERY {
            swarm.sweep(false)?;
        }
        let seen = monitor.finish()?;

        leave(&mut swarm)?;
        swarm.audit.judge(true);
        let rules = swarm.rules.with_context(|| {
            format!("no bot could join: {}", swarm.complaint.as_deref().unwrap_or("no answer came"))
        })?;
        if let Some(reason) = &swarm.complaint {
            eprintln!("a bot was disconnected: {}", reason.escape_debug());
        }
        let per_second = |count: u64, time: Duration| rounded(count as f64 / time.as_secs_f64());
        let (frames_per_s, faults) = (per_second(tally.frames, tally.playing), swarm.audit.faults);
        let of_bots = json!({
            "workload": self.name,
            "policy": policy.unwrap_or(rules.policy),
            "seconds": rounded(seconds.as_secs_f64()),
            "players": swarm.peak,
            "people": tally.people + swarm.tally.people,
            "frames_per_s": frames_per_s,
            "held": frames_per_s * rules.tick.as_secs_f64() * 20.0 >= FRAMES_OF_20_MIN,
            "response_ms": summary(tally.responses_ms),
            "bytes_per_client_s": per_second(tally.bytes, tally.playing),
            "updates_per_client_s": per_second(tally.updates, tally.watching),
            "stop_ticks_max": tally.longest_stop,
        });
        let of_faults = json!({
            "resumes": tally.resumes,
            "disconnects": faults.disconnects,
            "lost": faults.lost,
            "duplicated": faults.duplicated,
            "bound_violations": faults.bound_violations,
        });
        let parts = [of_bots, seen.to_json(rules.tick), of_faults];
        Ok(Value::Object(parts.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()))
    }
}

fn leave(swarm: &mut Swarm) -> Result<()> {
    let deadline = Instant::now() + LEAVING_WAIT;
    while !swarm.is_over() && Instant::now() < deadline {
        swarm.sweep(true)?;
    }
    Ok(())
}

/// Has bots walk about the spawn point until `stop` is set, or all have been disconnected.
pub fn stroll(proxy: &str, bots: usize, stop: &AtomicBool) -> Result<()> {
    let paths = (0..bots as u64).map(|seed| Path::wander(-CROWD_SIDE_METRES / 2.0, CROWD_SIDE_METRES, seed)).collect();
    let mut swarm = Swarm::new(proxy, "bot-", paths, None, false);
    while !stop.load(Relaxed) && !swarm.is_over() {
        swarm.sweep(false)?;
    }
    Ok(())
}
