//! Counts the reads of a login in the simulator: of a player who is paged out, and of one who is in memory.

use super::world::{OldWorld, account_name};
use anyhow::Result;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::summary;
use pvw_role::Settings;
use pvw_sandbox::{Join, Sandbox};
use pvw_simulator::Cluster;
use serde_json::{Value, json};
use std::time::Duration;

const LOGINS: u32 = 20;
/// Each way.
const STORE_LATENCY: Duration = Duration::from_millis(25);
/// After this, no page is cached and none is being written.
const QUIET: Duration = Duration::from_secs(30);

/// Gives the reads and the milliseconds.
fn log_in_and_out(cluster: &mut Cluster<Sandbox>, name: &str) -> (f64, f64) {
    let (reads, began) = (cluster.store().reads.get(), cluster.now());
    let player = cluster.join(0, name, &Join::default());
    let cost = ((cluster.store().reads.get() - reads) as f64, (cluster.now() - began).as_secs_f64() * 1000.0);
    cluster.visitor(player).session.leave();
    cluster.run_for(QUIET);
    cluster.news.clear();
    cost
}

pub(super) fn measure(world: &OldWorld<'_>, settings: &Settings) -> Result<Value> {
    let (mut cluster, mut all) = (world.simulate(settings)?, [Vec::new(), Vec::new()]);
    cluster.network.store_latency = STORE_LATENCY..STORE_LATENCY;
    cluster.run_for(QUIET);
    let logins = LOGINS.min(world.accounts);
    for name in (0..logins).map(|login| account_name(login * (world.accounts / logins))) {
        check_not_stopped(world.stop)?;
        all.iter_mut().for_each(|costs| costs.push(log_in_and_out(&mut cluster, &name)));
    }
    let [paged_out, in_memory] = all.map(|costs| {
        let (reads, ms) = costs.into_iter().unzip();
        json!({"reads": summary(reads), "ms": summary(ms)})
    });
    Ok(json!({"accounts": world.accounts, "paged_out": paged_out, "in_memory": in_memory}))
}
