//! Wandering critters, spread evenly, with one leaf on each sim and one player who watches.

use super::grid::lay_grid;
use anyhow::{Context, Result, bail, ensure};
use pvw_admin::connect_admin;
use pvw_bench::Cluster;
use pvw_bench::monitor::Monitor;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::{joined, rounded, summary};
use pvw_client::{Client, Event, Session};
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_sandbox::{GROUND_Y, Input, Join, Sandbox};
use pvw_simulator::{Setup, VisitorId};
use pvw_world::{Aabb, CellId, DVec3, Role, SpaceId};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const SQUARE_METRES_EACH: f64 = 10.0;
const OVERLAP_METRES: f64 = 8.0;
const RELEASED_AT_ONCE: u32 = 1000;
const PAUSE: Duration = Duration::from_millis(50);
/// For the records of the spawns to be written, and for the first critters to cross the overlaps.
const SETTLING: Duration = Duration::from_secs(4);

pub struct Herd<'a> {
    pub entities: u32,
    pub sims: u16,
    pub window: Duration,
    pub stop: &'a AtomicBool,
}

/// What the simulated cluster and the real one both do.
trait Backend {
    fn split(&mut self, request: v1::SplitRequest) -> Result<v1::SplitResponse>;
    /// Players are numbered as they join.
    fn join(&mut self, name: &str, join: &Join) -> Result<()>;
    fn player(&mut self, number: usize) -> &mut Session<Sandbox>;
    /// Gives the players' events.
    fn wait(&mut self, time: Duration) -> Vec<Event<Sandbox>>;
}

struct Simulated(pvw_simulator::Cluster<Sandbox>, Vec<VisitorId>);

impl Backend for Simulated {
    fn split(&mut self, request: v1::SplitRequest) -> Result<v1::SplitResponse> {
        super::grid::split(&mut self.0, request)
    }

    fn join(&mut self, name: &str, join: &Join) -> Result<()> {
        self.1.push(self.0.connect(0, name, join));
        Ok(())
    }

    fn player(&mut self, number: usize) -> &mut Session<Sandbox> {
        &mut self.0.visitor(self.1[number]).session
    }

    fn wait(&mut self, time: Duration) -> Vec<Event<Sandbox>> {
        self.0.run_for(time);
        self.0.news.clear();
        self.1.iter().flat_map(|&player| std::mem::take(&mut self.0.visitor(player).events)).collect()
    }
}

struct Real<'a>(&'a Cluster, Vec<Client<Sandbox>>);

impl Backend for Real<'_> {
    fn split(&mut self, request: v1::SplitRequest) -> Result<v1::SplitResponse> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { Ok(connect_admin(&self.0.admin).await?.split(request).await?.into_inner()) })
    }

    fn join(&mut self, name: &str, join: &Join) -> Result<()> {
        self.1.push(pvw_admin::join(&self.0.proxy, name, join)?);
        Ok(())
    }

    fn player(&mut self, number: usize) -> &mut Session<Sandbox> {
        &mut self.1[number]
    }

    fn wait(&mut self, time: Duration) -> Vec<Event<Sandbox>> {
        std::thread::sleep(time);
        self.1.iter_mut().for_each(|player| player.pump(Duration::ZERO));
        self.1.iter_mut().flat_map(|player| std::iter::from_fn(|| player.poll_event())).collect()
    }
}

impl Herd<'_> {
    fn wait(&self, pasture: &mut dyn Backend, time: Duration) -> Result<()> {
        for _ in 0..time.div_duration_f64(PAUSE).ceil() as u64 {
            check_not_stopped(self.stop)?;
            for event in pasture.wait(PAUSE) {
                match event {
                    Event::Disconnected { reason, .. } if reason == "you left" => {}
                    Event::Refused { reason, .. } | Event::Disconnected { reason, .. } => {
                        bail!("a player who releases the critters was told: {}", reason.escape_debug())
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Cuts a square into one plot for each sim, and has a player fill each. The first stays, to watch.
    fn fill(&self, pasture: &mut dyn Backend) -> Result<()> {
        let (side, sims) = ((f64::from(self.entities) * SQUARE_METRES_EACH).sqrt(), u32::from(self.sims));
        let ground = Aabb { min: DVec3::Y * GROUND_Y, max: DVec3::new(side, GROUND_Y, side) };
        let plots = lay_grid(ground, sims, OVERLAP_METRES, |request| pasture.split(request))?;
        for (number, plot) in plots.iter().enumerate() {
            pasture.join(&format!("herder-{number}"), &Join::at(plot.min.midpoint(plot.max)))?;
            pasture.player(number).skip_view();
        }
        let mut left: Vec<_> =
            (0..sims).map(|plot| Some(self.entities / sims + u32::from(plot < self.entities % sims))).collect();
        while left.iter().any(Option::is_some) {
            for (number, (left, plot)) in left.iter_mut().zip(&plots).enumerate() {
                let (player, size) = (pasture.player(number), (plot.max - plot.min).as_vec3());
                match left.take_if(|_| player.id().is_some() && player.open_inputs() == 0) {
                    Some(0) if number > 0 => player.leave(),
                    Some(count @ 1..) => {
                        player.send(&Input::Release { count: count.min(RELEASED_AT_ONCE), size: [size.x, size.z] })?;
                        *left = Some(count.saturating_sub(RELEASED_AT_ONCE));
                    }
                    _ => {}
                }
            }
            self.wait(pasture, PAUSE)?;
        }
        self.wait(pasture, SETTLING)
    }

    pub fn simulate(&self, mut settings: Settings) -> Result<Value> {
        settings.partition.auto = false;
        let ticks = (self.window.as_millis() / u128::from(settings.world.tick_ms)) as u32;
        let setup = Setup { sims: self.sims.into(), settings, measures: true, ..Setup::default() };
        let game = Sandbox::new(pvw_sandbox::Terrain::Flat, true);
        let mut pasture = Simulated(pvw_simulator::Cluster::new(setup, game), Vec::new());
        self.fill(&mut pasture)?;
        pasture.0.take_accounts();
        self.wait(&mut pasture, self.window)?;
        let (accounts, topology) = (pasture.0.take_accounts(), pasture.0.topology());
        let mut sims: Vec<_> = accounts.iter().filter(|account| account.role == Role::Sim).collect();
        sims.sort_by_key(|account| account.cpu);
        let of_sim =
            |name: &String| sims.iter().find(|it| it.name == *name).map(|it| super::cpu_ms_per_tick(it, ticks));
        let hosts = |cell| topology.cells.get(&cell).and_then(|placement| of_sim(&placement.sim));
        let is_inner = |leaf: &CellId| {
            topology
                .tree
                .bounds(*leaf)
                .is_some_and(|it| [it.min.x, it.min.z, it.max.x, it.max.z].iter().all(|side| side.abs() < 1e8))
        };
        let result = json!({
        "workload": "scale",
        "simulated": true,
            "entities": self.entities,
            "sims": self.sims,
            "ticks": ticks,
            "leaves_max": topology.tree.leaves().count(),
            "sim_cpu_ms_per_tick": {
                "median": super::cpu_ms_per_tick(sims[sims.len() / 2], ticks),
                "inner_leaf": summary(topology.tree.leaves().filter(is_inner).filter_map(hosts).collect())["p50"],
        "with_root": hosts(SpaceId::MAIN.root()),
                "busiest_with_home": CellId::homes().filter_map(hosts).reduce(f64::max),
            },
        });
        Ok(joined([result, super::busiest(&accounts, ticks)]))
    }

    /// The cluster has one process for each sim, and has never been split.
    pub fn measure(&self, cluster: &Cluster) -> Result<Value> {
        let mut pasture = Real(cluster, Vec::new());
        let monitor = Monitor::start(&cluster.admin)?;
        self.wait(&mut pasture, SETTLING)?;
        let (_, empty) = monitor.finish()?.sims();
        self.fill(&mut pasture)?;
        let monitor = Monitor::start(&cluster.admin)?;
        self.wait(&mut pasture, self.window)?;
        let (seen, tick) = (monitor.finish()?, pasture.player(0).tick_length());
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
