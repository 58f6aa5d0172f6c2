//! Workloads on generated land: a crowd that logs in to a fresh world, and one player on a long journey.

use anyhow::{Result, bail, ensure};
use pvw_bench::monitor::Monitor;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::{joined, rounded, summary};
use pvw_bench::{Cluster, progress};
use pvw_client::{Client, Event};
use pvw_sandbox::{Input, Join, Sandbox, is_solid};
use pvw_world::{DVec3, Pose};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

const LAND_METRES: f64 = 128.0;
const JOINS_PER_SWEEP: usize = 50;
const DECODING_MAX: usize = 4;
const SWEEP_EVERY: Duration = Duration::from_millis(5);
/// For all to have their ground.
const PATIENCE: Duration = Duration::from_secs(120);
/// For the last ticks to be reported.
const REPORTING: Duration = Duration::from_secs(1);
const LEGS: u32 = 10;
const METRES_PER_EDIT: f64 = 50.0;
const FLYING_Y: f64 = 200.0;

struct Visitor {
    client: Client<Sandbox>,
    connected: Instant,
    has_spawn_chunk: bool,
    chunks: u64,
    ground_after: Option<Duration>,
}

impl Visitor {
    fn connect(cluster: &Cluster, number: usize) -> Result<Self> {
        let connected = Instant::now();
        let mut client = pvw_admin::join(&cluster.proxy, &format!("bot-{number}"), &Join::default())?;
        client.stream_land(LAND_METRES);
        if number >= DECODING_MAX {
            client.skip_view();
        }
        Ok(Self { client, connected, has_spawn_chunk: false, chunks: 0, ground_after: None })
    }

    fn pump(&mut self, wait: Duration) -> Result<()> {
        self.client.pump(wait);
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Chunk(corner) => {
                    (self.has_spawn_chunk, self.chunks) = (self.has_spawn_chunk || corner == [0, 0], self.chunks + 1)
                }
                Event::Refused { reason, .. } | Event::Disconnected { reason, .. } => {
                    bail!("a bot was told: {}", reason.escape_debug())
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// One that does not decode can tell only that the chunk has come.
    fn has_ground(&self, decodes: bool) -> bool {
        let below =
            self.client.position().map(|feet| (feet - DVec3::Y / 2.0).floor().to_array().map(|part| part as i64));
        let is_rock =
            |up: i64| below.and_then(|[x, y, z]| self.client.land().block([x, y + up, z]).ok()).is_some_and(is_solid);
        self.has_spawn_chunk && (!decodes || (is_rock(0) && !is_rock(1)))
    }
}

/// All log in at once, and are sent all the land in view. It goes on for `window` after the last has their ground.
pub fn measure_logins(cluster: &Cluster, players: usize, window: Duration, stop: &AtomicBool) -> Result<Value> {
    let (monitor, started, mut visitors) = (Monitor::start(&cluster.admin)?, Instant::now(), Vec::new());
    let (bar, mut all_in) = (progress::bar("joining", players as u64, "players"), None::<Instant>);
    while all_in.is_none_or(|since| since.elapsed() < window) {
        let sweep = Instant::now();
        check_not_stopped(stop)?;
        ensure!(
            all_in.is_some() || started.elapsed() < PATIENCE,
            "only {} of {players} had their ground in time",
            bar.position()
        );
        for number in (visitors.len()..players).take(JOINS_PER_SWEEP) {
            visitors.push(Visitor::connect(cluster, number)?);
        }
        for (number, visitor) in visitors.iter_mut().enumerate() {
            visitor.pump(Duration::ZERO)?;
            if visitor.ground_after.is_none() && visitor.has_ground(number < DECODING_MAX) {
                visitor.ground_after = Some(visitor.connected.elapsed());
                bar.inc(1);
            }
        }
        all_in = all_in.or((bar.position() == players as u64).then(Instant::now));
        std::thread::sleep(SWEEP_EVERY.saturating_sub(sweep.elapsed()));
    }
    let (seen, mean) =
        (monitor.finish()?, |each: fn(&Visitor) -> u64| visitors.iter().map(each).sum::<u64>() / players as u64);
    let of_bots = json!({
        "workload": "logins",
        "players": players,
        "seconds": rounded(started.elapsed().as_secs_f64()),
        "ground_ms": summary(visitors.iter().filter_map(|it| Some(it.ground_after?.as_secs_f64() * 1000.0)).collect()),
        "chunks_per_client": mean(|visitor| visitor.chunks),
        "bytes_per_client": mean(|visitor| visitor.client.traffic().1),
    });
    Ok(joined([of_bots, seen.to_json(visitors[0].client.tick_length(), players)]))
}

/// One player flies east from `from` in `window`, is sent the land, and leaves a trail of blocks.
pub fn measure_journey(
    cluster: &Cluster,
    [from, metres]: [f64; 2],
    window: Duration,
    stop: &AtomicBool,
) -> Result<Value> {
    let (mut visitor, mut peaks, mut edits) = (Visitor::connect(cluster, 0)?, Vec::new(), 0);
    let at = |x: f64| DVec3::new(from + x, FLYING_Y, 0.0);
    while visitor.client.position() != Some(at(0.0)) {
        // It fails until the player has joined.
        let _ = visitor.client.move_to(Pose::at(at(0.0)));
        check_not_stopped(stop).and_then(|()| visitor.pump(SWEEP_EVERY))?;
    }
    let (started, leg_takes) = (Instant::now(), (window / LEGS).max(REPORTING));
    for leg in progress::bar("flying", LEGS.into(), "tenths").wrap_iter(1..=LEGS) {
        let monitor = Monitor::start(&cluster.admin)?;
        while started.elapsed() < leg_takes * leg {
            check_not_stopped(stop).and_then(|()| visitor.pump(SWEEP_EVERY))?;
            visitor.client.move_to(Pose::at(at(metres * started.elapsed().div_duration_f64(leg_takes * LEGS))))?;
            let here = visitor.client.position().unwrap_or_default();
            if here.x - from > f64::from(edits) * METRES_PER_EDIT && visitor.client.open_inputs() == 0 {
                visitor
                    .client
                    .send(&Input::SetBlock { pos: [here.x as i64, FLYING_Y as i64 - 2, 0], block: "glass".into() })?;
                edits += 1;
            }
        }
        peaks.push(rounded(monitor.finish()?.sims().1 as f64 / 1e6));
    }
    Ok(
        json!({"workload": "journey", "metres": metres, "chunks": visitor.chunks, "edits": edits, "sim_mb_by_tenth": peaks}),
    )
}
