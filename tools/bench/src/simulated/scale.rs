//! Wandering critters, spread evenly, with one leaf on each sim and one player who watches.

use crate::monitor::Monitor;
use crate::run::check_not_stopped;
use crate::statistics::{joined, rounded};
use crate::{Cluster, connect_admin};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pvw_client::{Client, Event, Session};
use pvw_coordinator::{Answer, Call};
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_sandbox::{GROUND_Y, Input, Join, Sandbox};
use pvw_simulator::{Setup, VisitorId};
use pvw_world::{DVec3, Pose, Role};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

const SQUARE_METRES_EACH: f64 = 10.0;
const RELEASED_AT_ONCE: u32 = 1000;
const PAUSE: Duration = Duration::from_millis(50);
/// For the player to be handed to a cell, and for the records of the spawns to be written.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Herd<'a> {
    pub entities: u32,
    pub sims: u16,
    pub window: Duration,
    pub stop: &'a AtomicBool,
}

/// What the simulated cluster and the real one both do.
trait Pasture {
    fn split(&mut self, request: v1::SplitRequest) -> Result<v1::SplitResponse>;
    fn player(&mut self) -> &mut Session<Sandbox>;
    /// Gives the player's events.
    fn wait(&mut self, time: Duration) -> Vec<Event<Sandbox>>;
}

struct Simulated(pvw_simulator::Cluster<Sandbox>, VisitorId);

impl Pasture for Simulated {
    fn split(&mut self, request: v1::SplitRequest) -> Result<v1::SplitResponse> {
        match self.0.call(Call::Split(request)) {
            Ok(Answer::Split(children)) => Ok(children),
            other => Err(anyhow!("a split ended with {other:?}")),
        }
    }

    fn player(&mut self) -> &mut Session<Sandbox> {
        &mut self.0.visitor(self.1).session
    }

    fn wait(&mut self, time: Duration) -> Vec<Event<Sandbox>> {
        self.0.run_for(time);
        self.0.news.clear();
        std::mem::take(&mut self.0.visitor(self.1).events)
    }
}

struct Real<'a>(&'a Cluster, Client<Sandbox>);

impl Pasture for Real<'_> {
    fn split(&mut self, request: v1::SplitRequest) -> Result<v1::SplitResponse> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        self.1.pump(Duration::ZERO);
        runtime.block_on(async { Ok(connect_admin(&self.0.admin).await?.split(request).await?.into_inner()) })
    }

    fn player(&mut self) -> &mut Session<Sandbox> {
        &mut self.1
    }

    fn wait(&mut self, time: Duration) -> Vec<Event<Sandbox>> {
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            self.1.pump(left);
        }
        std::iter::from_fn(|| self.1.poll_event()).collect()
    }
}

impl Herd<'_> {
    fn wait(&self, pasture: &mut dyn Pasture, time: Duration) -> Result<()> {
        for _ in 0..time.div_duration_f64(PAUSE).ceil() as u64 {
            check_not_stopped(self.stop)?;
            for event in pasture.wait(PAUSE) {
                if let Event::Refused { reason, .. } | Event::Disconnected { reason } = event {
                    bail!("the player who releases the critters was told: {}", reason.escape_debug());
                }
            }
        }
        Ok(())
    }

    fn go(&self, pasture: &mut dyn Pasture, x: f64) -> Result<()> {
        let place = DVec3::new(x, GROUND_Y, 0.0);
        while pasture.player().position().is_none_or(|at| at.distance(place) > 0.1) {
            // It fails until the player has joined.
            let _ = pasture.player().move_to(Pose::at(place));
            self.wait(pasture, PAUSE)?;
        }
        self.wait(pasture, SETTLING)
    }

    /// Cuts a square into one strip for each sim, and fills each. The player ends in the middle of the last.
    fn fill(&self, pasture: &mut dyn Pasture) -> Result<()> {
        let (side, sims) = ((f64::from(self.entities) * SQUARE_METRES_EACH).sqrt(), u32::from(self.sims));
        let (width, mut uncut) = (side / f64::from(sims), vec![(1, 0..sims)]);
        while let Some((cell, strips)) = uncut.pop() {
            if strips.len() > 1 {
                let middle = strips.start.midpoint(strips.end);
                let request = v1::SplitRequest {
                    cell,
                    axis: v1::Axis::X.into(),
                    at: Some(width * f64::from(middle)),
                    overlap: Some(8.0),
                };
                let v1::SplitResponse { left, right } = pasture.split(request)?;
                uncut.extend([(left, strips.start..middle), (right, middle..strips.end)]);
            }
        }
        for strip in 0..sims {
            self.go(pasture, width * (f64::from(strip) + 0.5))?;
            let mut left = self.entities / sims + u32::from(strip < self.entities % sims);
            while left > 0 || pasture.player().open_inputs() > 0 {
                if pasture.player().open_inputs() == 0 {
                    pasture.player().send(&Input::Release {
                        count: left.min(RELEASED_AT_ONCE),
                        size: [width as f32, side as f32],
                    })?;
                    left = left.saturating_sub(RELEASED_AT_ONCE);
                }
                self.wait(pasture, PAUSE)?;
            }
        }
        self.wait(pasture, SETTLING)
    }

    pub fn simulate(&self, mut settings: Settings) -> Result<Value> {
        settings.partition.auto = false;
        let ticks = (self.window.as_millis() / u128::from(settings.world.tick_ms)) as f64;
        let game = Sandbox::new(pvw_sandbox::Terrain::Flat, true);
        let mut cluster = pvw_simulator::Cluster::new(
            Setup { sims: self.sims.into(), settings, measures: true, ..Setup::default() },
            game,
        );
        let player = cluster.connect(0, "herder", &Join::default());
        let mut pasture = Simulated(cluster, player);
        self.fill(&mut pasture)?;
        pasture.0.take_costs();
        self.wait(&mut pasture, self.window)?;
        let costs = pasture.0.take_costs().into_iter().filter(|&(role, _)| role == Role::Sim);
        let busiest = costs.map(|(_, cost)| cost).max().unwrap_or_default();
        Ok(json!({
            "workload": "scale",
            "simulated": true,
            "entities": self.entities,
            "sims": self.sims,
            "ticks": ticks as u64,
            "busiest_cpu_ms_per_tick": rounded(busiest.as_secs_f64() * 1000.0 / ticks),
            "leaves_max": pasture.0.topology().tree.leaves().count(),
        }))
    }

    /// The cluster has one process for each sim, and has never been split.
    pub fn measure(&self, cluster: &Cluster) -> Result<Value> {
        let mut pasture = Real(cluster, Client::connect(&cluster.proxy, "herder", &Join::default())?);
        let monitor = Monitor::start(&cluster.admin)?;
        self.wait(&mut pasture, SETTLING)?;
        let (_, empty) = monitor.finish()?.sims();
        self.fill(&mut pasture)?;
        let monitor = Monitor::start(&cluster.admin)?;
        self.wait(&mut pasture, self.window)?;
        let (seen, tick) = (monitor.finish()?, pasture.1.tick_length());
        let ((cores, full), mut result) = (seen.sims(), seen.to_json(tick, 1));
        let (total, ticks) = (result["cpu_ms_per_tick"]["sim"].as_f64(), result["ticks"].as_u64());
        ensure!(ticks > Some(0), "no tick ran");
        result.as_object_mut().and_then(|fields| fields.shift_remove("proxy_bytes_per_client"));
        let share = cores.iter().copied().fold(0.0, f64::max) / cores.iter().sum::<f64>();
        let of_herd = json!({
            "workload": "scale",
            "entities": self.entities,
            "sims": self.sims,
            "busiest_cpu_ms_per_tick": rounded(total.context("the sims share a process")? * share),
            "sim_bytes_per_entity": full.saturating_sub(empty) / u64::from(self.entities),
        });
        Ok(joined([of_herd, result]))
    }
}
