//! The cluster under test: one of real processes that the benchmark starts, or one that already runs.

use crate::affinity;
use anyhow::{Context, Result};
use pvw_runtime::Child;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use tempfile::TempDir;

#[derive(Debug)]
pub struct Cluster {
    pub proxy: String,
    pub admin: String,
    /// The addresses of the workers that run a share of the bots.
    pub workers: Vec<String>,
    /// Of its processes by name, if they are the benchmark's own.
    pub pids: BTreeMap<String, u32>,
    /// The processes go first, then their directory.
    own: Option<(Child, TempDir)>,
}

/// How the benchmark's own cluster is started.
#[derive(Debug)]
pub struct Setup<'a> {
    pub sims: u16,
    /// Flags for each of its processes.
    pub settings: Vec<OsString>,
    /// Its processes together run on no more than so many.
    pub cores: Option<usize>,
    pub world: World<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum World<'a> {
    New,
    /// A new one, into which this file is imported first.
    Imported(&'a Path),
    /// The one in this data directory, which stays.
    Stored(&'a Path),
}

impl Cluster {
    pub fn at(proxy: String, admin: String, workers: Vec<String>) -> Self {
        Self { proxy, admin, workers, pids: BTreeMap::new(), own: None }
    }

    pub fn is_own(&self) -> bool {
        self.own.is_some()
    }

    pub fn start(Setup { sims, settings, cores, world }: Setup<'_>) -> Result<Self> {
        let own =
            tempfile::Builder::new().prefix("pvw-bench-").tempdir().context("cannot make a temporary directory")?;
        let data = if let World::Stored(data) = world { data } else { own.path() };
        if let World::Imported(world) = world {
            let flags = ["import".into(), "--json".into(), "--data".into(), data.into()];
            let file = vec![std::path::absolute(world)?.into()];
            Child::spawn([flags.into(), file, settings.clone()].concat())?.read_json().context("the import failed")?;
        }
        let flags =
            ["dev", "--processes", "--json", "--port=0", &format!("--sims={sims}"), "--data"].map(OsString::from);
        let spawn = || Child::spawn([flags.into(), vec![data.into()], settings].concat());
        let mut child = match cores {
            Some(cores) => affinity::on_cores(cores, spawn)??,
            None => spawn()?,
        };
        let ready = child.read_json().context("the cluster did not start")?;
        let address = |name: &str| ready[name].as_str().map(String::from).context("the cluster gave no address");
        let processes = ready["processes"].as_array().into_iter().flatten();
        let pids = processes
            .filter_map(|process| Some((process["name"].as_str()?.into(), process["pid"].as_u64()?.try_into().ok()?)))
            .collect();
        Ok(Self { pids, own: Some((child, own)), ..Self::at(address("proxy")?, address("admin")?, Vec::new()) })
    }
}
