//! Gets the cluster that a workload drives: its own, with the settings that it needs, or one that runs already.

use crate::args::{Common, Target};
use anyhow::{Result, ensure};
use pvw_bench::{Cluster, Setup, World};
use pvw_feed::Policy;
use pvw_role::Settings;
use serde_json::Value;
use std::cell::RefCell;
use std::sync::Arc;

const ACCESS_SECTIONS: [&str; 3] = ["auth", "connect", "tls"];

pub struct Clusters<'a> {
    common: &'a Common,
    settings: &'a Settings,
    pub seed: u64,
    /// The settings that the workload ran with, as far as they are not the defaults. `None` if they are unknown.
    changes: RefCell<Option<Vec<String>>>,
}

/// Gives the policy that the cluster is held to, if not what it says of itself.
pub fn check(target: &Target, common: &Common, settings: &Settings) -> Result<Option<Arc<dyn Policy>>> {
    let is_for_getting_in = |change: &String| ACCESS_SECTIONS.iter().any(|it| change.to_lowercase().starts_with(it));
    ensure!(
        target.addr.is_none() || common.set.iter().all(is_for_getting_in),
        "settings cannot reach a running cluster; give them where it is started"
    );
    let own = target.addr.is_none().then_some(&settings.view.policy);
    let policy = target.policy.as_ref().or(own).map(|name| settings.policies.get(name).cloned());
    policy.transpose().map_err(anyhow::Error::msg)
}

impl<'a> Clusters<'a> {
    pub fn new(common: &'a Common, settings: &'a Settings) -> Self {
        Self { common, settings, seed: settings.world.seed, changes: Some(common.set.clone()).into() }
    }

    pub fn policy(&self, target: &Target) -> Result<Option<Arc<dyn Policy>>> {
        check(target, self.common, self.settings)
    }

    /// `needs` and `world` are for a cluster of its own.
    pub fn cluster(&self, target: &Target, needs: &[&str], world: World<'_>) -> Result<Cluster> {
        let Self { common, settings, .. } = *self;
        self.policy(target)?;
        if let Some((proxy, admin)) = target.addr.clone().zip(target.admin.clone()) {
            self.changes.replace(None);
            return Ok(Cluster::at(proxy, admin, target.workers.clone()));
        }
        // The bots need a core, and a proxy's thread that competes for it only slows both.
        let cores = target.cores.map(usize::from);
        let threads = (std::thread::available_parallelism()?.get() - 1).clamp(1, cores.unwrap_or(256).min(256));
        let threads = (settings.proxy.threads == 0).then(|| format!("proxy.threads={threads}"));
        let needs = needs.iter().map(|&need| need.into()).chain(threads);
        let chosen = target.policy.as_ref().map(|name| format!("view.policy={name}"));
        let set: Vec<_> =
            needs.chain(common.set.clone()).chain(chosen).chain([format!("world.seed={}", self.seed)]).collect();
        self.changes.replace(Some(set.clone()));
        let log = if common.log == tracing::Level::INFO { tracing::Level::WARN } else { common.log };
        let settings = Common { set, log, ..common.clone() }.for_child();
        Cluster::start(Setup { sims: target.sims, settings, cores, world })
    }

    pub fn settings_used(&self) -> Value {
        let pairs = |changes: &Vec<String>| changes.iter().filter_map(|change| change.split_once('=')).collect();
        self.changes.borrow().as_ref().map_or(Value::Null, pairs)
    }
}
