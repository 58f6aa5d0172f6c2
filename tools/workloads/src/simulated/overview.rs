//! One observer watches the summary of a whole world of walkers, who then stop.

use super::extras::{Cue, Extras, sow, square_for};
use super::grid::{lay_grid, split};
use anyhow::{Context, Result, ensure};
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::{joined, rounded};
use pvw_client::Outlook;
use pvw_role::Settings;
use pvw_simulator::{Cluster, Setup};
use pvw_world::DVec3;
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const SQUARE_METRES_EACH: f64 = 10.0;
/// For the last handoffs, and then for two summaries.
const STILL_FOR: Duration = Duration::from_secs(4);
const SUMMARY_WAIT: Duration = Duration::from_secs(30);

/// `window` is in simulated time.
pub fn overview(
    entities: u32,
    sims: u16,
    mut settings: Settings,
    window: Duration,
    stop: &AtomicBool,
) -> Result<Value> {
    settings.partition.auto = false;
    let (game, tick) = (Extras::default(), Duration::from_millis(settings.world.tick_ms.into()));
    let mut cluster =
        Cluster::new(Setup { sims: sims.into(), settings, measures: true, ..Setup::default() }, game.clone());
    let ground = square_for(entities, SQUARE_METRES_EACH);
    let plots = lay_grid(ground, sims.into(), 8.0, |request| split(&mut cluster, request))?;
    sow(&mut cluster, &plots, entities, stop)?;

    // From afar, so that all its bytes are the summary's and those of empty frames.
    let (observer, deadline) = (cluster.observe(0, ground.max + DVec3::X * 5000.0), cluster.now() + SUMMARY_WAIT);
    let run = |cluster: &mut Cluster<Extras>| check_not_stopped(stop).map(|()| cluster.run_for(tick));
    while cluster.visitor(observer).session.summary().is_none() {
        ensure!(cluster.now() < deadline, "no summary came: {:?}", cluster.visitor(observer).ended);
        let session = &mut cluster.visitor(observer).session;
        session.is_ready().then(|| session.watch_summary(Some(Outlook::default()))).transpose()?;
        run(&mut cluster)?;
    }
    let (ticks, before) = (window.div_duration_f64(tick) as u32, cluster.visitor(observer).session.traffic().1);
    let (mut furthest_off, mut largest) = (0, 0);
    cluster.take_accounts();
    for _ in 0..ticks {
        run(&mut cluster)?;
        cluster.news.clear();
        let session = &cluster.visitor(observer).session;
        furthest_off = furthest_off.max(session.summary().map_or(0, |it| it.entities()).abs_diff(entities.into()));
        largest = largest.max(session.summary_bytes());
    }
    let (accounts, bytes) = (cluster.take_accounts(), cluster.visitor(observer).session.traffic().1 - before);

    game.cue(Cue::Freeze);
    (0..STILL_FOR.div_duration_f64(tick) as u32).try_for_each(|_| run(&mut cluster))?;
    let summary = cluster.visitor(observer).session.summary().context("the summary has gone")?;
    let result = json!({
        "workload": "overview",
        "simulated": true,
        "entities": entities,
        "sims": sims,
        "ticks": ticks,
        "bytes_per_client_s": rounded(bytes as f64 / (tick * ticks).as_secs_f64()),
        "summary_bytes_max": largest,
        "clusters": summary.clusters().len(),
        "cluster_metres": summary.cluster_metres(),
        "miscounted_while_moving": furthest_off,
        "counted_when_still": summary.entities(),
    });
    Ok(joined([result, super::busiest(&accounts, ticks)]))
}
