//! Runs an old world in real processes on a real store, for their memory and their CPU time.

use super::Age;
use super::world::{OldWorld, account_name, place_of};
use anyhow::{Result, bail, ensure};
use pvw_bench::monitor::Monitor;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::{rounded, summary};
use pvw_bench::{Cluster, Outages, World};
use pvw_client::{Client, Event};

use pvw_sandbox::{Join, Sandbox};
use pvw_world::{DVec3, Pose};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

const SIMS: u16 = 4;
/// How often the sims are restarted, and one is killed. The median counts.
const OUTAGES: usize = 5;
const PATIENCE: Duration = Duration::from_secs(60);
const STEP_EVERY: Duration = Duration::from_millis(50);
/// For homes to spread, and for the pages that logins have read to be dropped.
const SETTLING: Duration = Duration::from_secs(10);

fn is_near(client: &Client<Sandbox>, centre: DVec3) -> bool {
    client.position().is_some_and(|at| at.distance(centre) < 6.0)
}

/// Players of old, who walk round circles of 5 m.
struct Veterans<'a> {
    clients: Vec<(DVec3, Client<Sandbox>)>,
    stop: &'a AtomicBool,
}

impl<'a> Veterans<'a> {
    /// They are spread evenly over the accounts.
    fn log_in(cluster: &Cluster, world: &OldWorld<'a>, count: u32) -> Result<Self> {
        let join = |number| {
            check_not_stopped(world.stop)?;
            let (name, centre) = (account_name(number), place_of(number));
            Ok((centre, pvw_admin::join::<Sandbox>(&cluster.proxy, &name, &Join::default())?))
        };
        let clients = (0..count).map(|player| join(player * (world.accounts / count))).collect::<Result<_>>()?;
        let mut all = Self { clients, stop: world.stop };
        all.play(|all, played| {
            played >= PATIENCE || all.clients.iter().all(|(_, client)| client.position().is_some())
        })?;
        ensure!(
            all.clients.iter().all(|(centre, client)| is_near(client, *centre)),
            "a player is not where she left off"
        );
        Ok(all)
    }

    fn play(&mut self, is_over: impl Fn(&Self, Duration) -> bool) -> Result<()> {
        let began = Instant::now();
        while !is_over(self, began.elapsed()) {
            check_not_stopped(self.stop)?;
            let (z, x) = began.elapsed().as_secs_f64().sin_cos();
            for (centre, client) in &mut self.clients {
                if is_near(client, *centre) {
                    client.move_to(Pose::at(*centre + DVec3::new(x, 0.0, z) * 5.0))?;
                }
                client.pump(Duration::ZERO);
                while let Some(event) = client.poll_event() {
                    if let Event::Disconnected { reason, .. } = event {
                        bail!("a player was told: {}", reason.escape_debug());
                    }
                }
            }
            std::thread::sleep(STEP_EVERY);
        }
        Ok(())
    }

    /// The sum of the most that each sim has resident meanwhile.
    fn sim_memory_mb(&mut self, cluster: &Cluster, window: Duration) -> Result<f64> {
        let monitor = Monitor::start(&cluster.admin)?;
        self.play(|_, played| played >= SETTLING.min(window) + window)?;
        Ok(rounded(monitor.finish()?.sims().1 as f64 / 1e6))
    }
}

pub(super) fn accounts(age: &Age<'_>, world: &OldWorld<'_>) -> Result<Value> {
    let (data, mut memory, mut restarts, mut failovers) = (world.stored()?, None, Vec::new(), Vec::new());
    for _ in 0..OUTAGES {
        let cluster = (age.start)(SIMS, World::Stored(data.path()))?;
        let mut outages = Outages::of(&cluster)?;
        restarts.push(outages.cpu_so_far()?.as_secs_f64() * 1000.0);
        let mut players = Veterans::log_in(&cluster, world, age.players)?;
        if memory.is_none() {
            memory = Some(players.sim_memory_mb(&cluster, age.window)?);
        }
        failovers.push(std::thread::scope(|scope| {
            let failover = scope.spawn(|| outages.fail_over());
            players.play(|_, _| failover.is_finished())?;
            failover
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .map(|cpu| cpu.as_secs_f64() * 1000.0)
        })?);
    }
    let [restart, failover] = [restarts, failovers].map(|all| summary(all)["p50"].take());
    Ok(json!({"sim_memory_mb": memory, "restart_cpu_ms": restart, "failover_cpu_ms": failover}))
}

/// With one sim and one player, so that the entities weigh as much as they can.
pub(super) fn entities(age: &Age<'_>, world: &OldWorld<'_>) -> Result<Value> {
    let data = world.stored()?;
    let cluster = (age.start)(1, World::Stored(data.path()))?;
    let mut player = Veterans::log_in(&cluster, world, 1)?;
    let memory = player.sim_memory_mb(&cluster, age.window)?;
    Ok(json!({"sim_memory_mb": memory, "entities_in_view": player.clients[0].1.view().entities().len()}))
}
