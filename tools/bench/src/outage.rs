//! Measures the CPU time that sims take to start, and to take over from one that is killed.

use crate::Cluster;
use anyhow::{Context, Result, ensure};
use pvw_admin::{Admin, connect_admin};
use pvw_proto::v1;
use pvw_world::CellId;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use sysinfo::{Pid, Process, ProcessesToUpdate, System};
use tokio::runtime::{Builder, Runtime};

const PATIENCE: Duration = Duration::from_secs(300);
const POLL_EVERY: Duration = Duration::from_millis(20);

/// For a cluster that is the benchmark's own.
pub struct Outages<'a> {
    cluster: &'a Cluster,
    runtime: Runtime,
    admin: Admin,
}

impl<'a> Outages<'a> {
    pub fn of(cluster: &'a Cluster) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { admin: runtime.block_on(connect_admin(&cluster.admin))?, cluster, runtime })
    }

    /// Homes too.
    pub fn cells(&mut self) -> Result<Vec<v1::Cell>> {
        let tree = self.runtime.block_on(self.admin.get_tree(v1::GetTreeRequest {}))?.into_inner();
        Ok([tree.cells, tree.homes].concat())
    }

    /// All that these sims have used since they started, by their next reports.
    fn cpu_of(&mut self, sims: &[&String]) -> Result<Duration> {
        self.runtime.block_on(async {
            let (mut loads, mut used) =
                (self.admin.watch_load(v1::WatchLoadRequest {}).await?.into_inner(), BTreeMap::new());
            while used.len() < sims.len() {
                let load =
                    tokio::time::timeout(PATIENCE, loads.message()).await??.context("the coordinator has gone")?;
                used.extend(sims.contains(&&load.name).then_some((load.name, load.process_cpu_us)));
            }
            Ok(Duration::from_micros(used.values().sum()))
        })
    }

    fn sims(&self) -> Vec<&'a String> {
        self.cluster.pids.keys().filter(|name| name.starts_with("sim-")).collect()
    }

    pub fn cpu_so_far(&mut self) -> Result<Duration> {
        self.cpu_of(&self.sims())
    }

    /// Kills the sim with the most cells. Gives what the others have used by the time that all cells run again.
    pub fn fail_over(&mut self) -> Result<Duration> {
        let (cells, mut sims) = (self.cells()?, self.sims());
        sims.sort_by_key(|&sim| cells.iter().filter(|cell| cell.sim == *sim).count());
        let victim = sims.pop().context("there is no sim")?;
        let before = self.cpu_of(&sims)?;
        self.kill(victim)?;
        Ok(self.cpu_of(&sims)?.saturating_sub(before))
    }

    /// Kills the sim that has the home of this KIND/NAME.
    pub fn kill_host_of(&mut self, path: &str) -> Result<()> {
        let home = self.cells()?.into_iter().find(|cell| cell.id == CellId::home_of_path(path).0);
        self.kill(&home.context("there is no such home")?.sim)
    }

    /// Returns once all cells run again.
    fn kill(&mut self, victim: &str) -> Result<()> {
        let (pid, mut system) = (
            Pid::from_u32(*self.cluster.pids.get(victim).context("that sim is not the benchmark's own")?),
            System::new()?,
        );
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
        ensure!(system.process(pid).is_some_and(Process::kill), "{victim} has ended by itself");
        let deadline = Instant::now() + PATIENCE;
        while !self.cells()?.iter().all(|cell| cell.running && cell.sim != victim) {
            ensure!(Instant::now() < deadline, "the cells of {victim} never ran again");
            std::thread::sleep(POLL_EVERY);
        }
        Ok(())
    }
}
