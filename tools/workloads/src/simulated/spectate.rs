//! A crowd on one leaf, with an audience of observers on other proxies.

use crate::path::Path;
use crate::workload::CROWD_SIDE_METRES;
use anyhow::{Context, Result, ensure};
use pvw_bench::progress;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::{joined, rounded};
use pvw_role::Settings;
use pvw_sandbox::{Join, Sandbox};
use pvw_simulator::{Cluster, Setup, VisitorId};
use pvw_world::{Pose, SpaceId};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// So many observers decode their views, to be compared with the world.
const WITNESSES: usize = 8;
/// The topology must have been still for this long before the window begins.
const SETTLED_AFTER: Duration = Duration::from_secs(2);
const GATHERING_WAIT: Duration = Duration::from_secs(300);

pub struct Spectators {
    pub players: usize,
    pub observers: usize,
    /// For the observers. The players have one more.
    pub proxies: usize,
    /// `None` gives enough for the fan-out.
    pub shadows: Option<usize>,
}

struct Stadium {
    cluster: Cluster<Sandbox>,
    players: Vec<(VisitorId, Path)>,
    observers: Vec<VisitorId>,
    tick: Duration,
}

impl Stadium {
    fn tick(&mut self) {
        for (id, path) in &mut self.players {
            // It fails until the player has joined.
            let _ = self.cluster.visitor(*id).session.move_to(Pose::at(path.next(Duration::ZERO)));
        }
        self.cluster.run_for(self.tick);
        self.cluster.news.clear();
    }

    /// Each observer's frames and bytes so far.
    fn traffic(&mut self) -> impl Iterator<Item = (u64, u64)> {
        self.observers.iter().map(|&id| self.cluster.visitor(id).session.traffic())
    }
}

impl Spectators {
    fn gather(&self, settings: Settings, stop: &AtomicBool) -> Result<Stadium> {
        let &Self { players, observers, proxies, shadows } = self;
        let outer = (proxies + 1).div_ceil(settings.shadow.fan_out as usize);
        let (shadows, tick) = (shadows.unwrap_or(outer * 2), Duration::from_millis(settings.world.tick_ms.into()));
        let setup = Setup { sims: 1, proxies: proxies + 1, shadows, settings, measures: true, ..Setup::default() };
        let mut cluster = Cluster::new(setup, Sandbox::new(pvw_sandbox::Terrain::Flat, true));
        let path = |seed: usize| Path::wander(0.0, CROWD_SIDE_METRES, seed as u64);
        let join = |number: usize| {
            let id = cluster.connect(0, &format!("crowd-{number}"), &Join::at(path(number).next(Duration::ZERO)));
            cluster.visitor(id).session.skip_view();
            (id, path(number))
        };
        let players: Vec<_> = (0..players).map(join).collect();
        let observe = |number: usize| {
            let id = cluster.observe(1 + number % proxies, path(!number).next(Duration::ZERO));
            (number >= WITNESSES).then(|| cluster.visitor(id).session.skip_view());
            id
        };
        let mut stadium = Stadium { observers: (0..observers).map(observe).collect(), cluster, players, tick };

        let (bar, mut still_since) = (progress::bar("joining", observers as u64, "observers"), (Duration::ZERO, 0));
        while stadium.cluster.now() < still_since.0 + SETTLED_AFTER {
            check_not_stopped(stop)?;
            ensure!(stadium.cluster.now() < GATHERING_WAIT, "the audience did not all get in; give it more --proxies");
            stadium.tick();
            let watching = stadium.traffic().filter(|&(frames, _)| frames > 0).count();
            let Stadium { cluster, players, .. } = &mut stadium;
            let are_all_in = watching == observers && players.iter().all(|&(id, _)| cluster.visitor(id).is_playing());
            if !are_all_in || cluster.topology().version != still_since.1 {
                still_since = (cluster.now(), cluster.topology().version);
            }
            bar.set_position(watching as u64);
        }
        Ok(stadium)
    }

    /// `window` is in simulated time.
    pub fn simulate(&self, mut settings: Settings, window: Duration, stop: &AtomicBool) -> Result<Value> {
        settings.partition.auto = false;
        let mut stadium = self.gather(settings, stop)?;
        let sum =
            |stadium: &mut Stadium| stadium.traffic().fold([0; 2], |all, more| [all[0] + more.0, all[1] + more.1]);
        let (ticks, before) = (window.div_duration_f64(stadium.tick) as u32, sum(&mut stadium));
        stadium.cluster.take_accounts();
        (0..ticks).try_for_each(|_| check_not_stopped(stop).map(|()| stadium.tick()))?;
        let (accounts, after) = (stadium.cluster.take_accounts(), sum(&mut stadium));

        let Stadium { mut cluster, observers, tick, .. } = stadium;
        let disconnects = observers.iter().filter(|&&id| cluster.visitor(id).ended.is_some()).count();
        let seen = observers.iter().take(WITNESSES).map(|&id| cluster.visitor(id).session.view().entities().len());
        let lost: usize = seen.map(|seen| self.players.saturating_sub(seen)).sum();
        let leaf = cluster.topology().cells.get(&SpaceId::MAIN.root()).context("there is no root")?;
        let sim = accounts.iter().find(|account| account.name == leaf.sim).context("the leaf has no sim")?;
        let seconds = (tick * ticks).as_secs_f64();
        let each =
            |index: usize| rounded((after[index] - before[index]) as f64 / seconds / self.observers.max(1) as f64);
        let result = json!({
            "workload": "spectate",
            "simulated": true,
            "players": self.players,
            "observers": self.observers,
            "proxies": self.proxies,
            "shadows": leaf.shadows.len(),
            "ticks": ticks,
            "leaf_bytes_s": rounded(sim.sent_bytes as f64 / seconds),
            "leaf_cpu_ms_per_tick": super::cpu_ms_per_tick(sim, ticks),
            "frames_per_s": each(0),
            "bytes_per_client_s": each(1),
            "disconnects": disconnects,
            "lost": lost,
        });
        Ok(joined([result, super::busiest(&accounts, ticks)]))
    }
}
