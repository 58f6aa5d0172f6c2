//! A market of real processes, its players, and what it uses.

use anyhow::{Context, Result, bail, ensure};
use market::Market;
use pvw::client::{Client, Event};
use pvw_admin::Admin;
use pvw_bench::{Cluster, Setup, World};
use pvw_proto::v1;
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Runtime};

const PATIENCE: Duration = Duration::from_secs(600);
const PUMP_EVERY: Duration = Duration::from_millis(10);

pub struct Server {
    pub cluster: Cluster,
    runtime: Runtime,
    admin: Admin,
}

/// Of all sims together.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_us: f64,
    pub stored_bytes: f64,
    pub memory_bytes: f64,
}

impl Server {
    pub fn start(sims: u16, world: World<'_>) -> Result<Self> {
        let settings =
            ["--tethered", "--log=warn", "--set=partition.auto=false", "--set=proxy.connections_per_address=2000"];
        let cluster = Cluster::start(Setup { sims, settings: settings.map(Into::into).into(), cores: None, world })?;
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self { admin: runtime.block_on(pvw_admin::connect_admin(&cluster.admin))?, cluster, runtime })
    }

    /// Side by side.
    fn each<T: Send + 'static, F: Future<Output = Result<()>> + Send + 'static>(
        &self,
        all: impl IntoIterator<Item = T>,
        work: impl Fn(Admin, T) -> F,
    ) -> Result<()> {
        let tasks = Vec::from_iter(all.into_iter().map(|one| self.runtime.spawn(work(self.admin.clone(), one))));
        tasks.into_iter().try_for_each(|task| self.runtime.block_on(task)?)
    }

    pub fn run(&self, command: &str, all: impl IntoIterator<Item = (String, impl Serialize)>) -> Result<()> {
        let request = |(to, value)| {
            anyhow::Ok(v1::RunCommandRequest {
                to,
                command: command.into(),
                json: serde_json::to_string(&value)?,
                create: true,
                ..Default::default()
            })
        };
        let requests = all.into_iter().map(request).collect::<Result<Vec<_>>>()?;
        self.each(requests, async |mut admin, request| Ok(admin.run_command(request).await.map(drop)?))
    }

    pub fn send(&self, to: &str, message: &str, value: &impl Serialize) -> Result<()> {
        let (json, key) = (serde_json::to_string(value)?, fastrand::u128(..).to_string());
        let request = v1::SendMessageRequest { to: to.into(), message: message.into(), json, key, create: true };
        self.each([request], async |mut admin, request| Ok(admin.send_message(request).await.map(drop)?))
    }

    /// By the sims' next reports. The players go on meanwhile.
    pub fn usage(&self, players: &mut Players) -> Result<Usage> {
        let (mut admin, sims) =
            (self.admin.clone(), self.cluster.pids.keys().filter(|name| name.starts_with("sim-")).count());
        let reading = self.runtime.spawn(async move {
            let (mut loads, mut latest) =
                (admin.watch_load(v1::WatchLoadRequest {}).await?.into_inner(), BTreeMap::new());
            while latest.len() < sims {
                let load = loads.message().await?.context("the coordinator has gone")?;
                latest.extend((load.role() == v1::Role::Sim).then(|| (load.name.clone(), load)));
            }
            let sum = |field: fn(&v1::WatchLoadResponse) -> u64| latest.values().map(field).sum::<u64>() as f64;
            anyhow::Ok(Usage {
                seconds: sum(|load| load.clock_us) / sims as f64 / 1e6,
                cpu_us: sum(|load| load.process_cpu_us),
                stored_bytes: sum(|load| load.stored_bytes),
                memory_bytes: sum(|load| load.memory_bytes),
            })
        });
        players.wait_until(|| reading.is_finished())?;
        self.runtime.block_on(reading)?
    }

    /// With this same program.
    pub fn query(&self, sql: &str) -> Result<serde_json::Value> {
        let output = crate::accounts::market(&["query", sql, "--json", "--addr", &self.cluster.admin]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

pub struct Players(pub Vec<Client<Market>>);

pub fn name_of(number: usize) -> String {
    format!("player-{number:06}")
}

impl Players {
    pub fn join(server: &Server, count: usize) -> Result<Self> {
        let mut all = Self(Vec::new());
        for number in 0..count {
            all.0.push(pvw_admin::join(&server.cluster.proxy, &name_of(number), &())?);
            all.0[number].skip_view();
            if number % 50 == 49 || number + 1 == count {
                all.play(|_, client, _| Ok(client.is_ready()))?;
            }
        }
        Ok(all)
    }

    /// Until `act` has said of each in one round that it is done. It is given the player's number and her events.
    pub fn play(
        &mut self,
        mut act: impl FnMut(usize, &mut Client<Market>, Vec<Event<Market>>) -> Result<bool>,
    ) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut are_done = true;
            for (number, client) in self.0.iter_mut().enumerate() {
                client.pump(Duration::ZERO);
                let events = Vec::from_iter(std::iter::from_fn(|| client.poll_event()));
                if let Some(Event::Disconnected { reason, .. }) = events.last() {
                    bail!("a player was told: {reason}");
                }
                are_done &= act(number, client, events)?;
                client.flush();
            }
            if are_done {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "the players never finished");
            std::thread::sleep(PUMP_EVERY);
        }
    }

    pub fn wait_until(&mut self, holds: impl Fn() -> bool) -> Result<()> {
        self.play(|_, _, _| Ok(holds()))
    }

    pub fn wait(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        self.wait_until(|| Instant::now() >= end)
    }

    /// They stay connected while `work` runs.
    pub fn during<T: Send>(&mut self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        std::thread::scope(|scope| {
            let working = scope.spawn(work);
            self.wait_until(|| working.is_finished())?;
            working.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
