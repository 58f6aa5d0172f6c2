//! Many small spaces on a few simulated sims: first with players who walk, and then asleep.

use super::busiest;
use anyhow::{Result, bail, ensure};
use pvw_bench::progress;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::rounded;
use pvw_coordinator::Call;
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_sandbox::{GROUND_Y, Join, Sandbox, Terrain};
use pvw_simulator::{Cluster, Setup, VisitorId};
use pvw_world::{Blueprint, DVec3, Pose, Role};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// As many as a coordinator takes at once.
const CALLS_AT_ONCE: usize = 64;
const JOINS_PER_TICK: usize = 100;
const PLAYERS_PER_PROXY: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Instances<'a> {
    pub spaces: usize,
    pub players_each: usize,
    pub sims: usize,
    /// In simulated time.
    pub window: Duration,
    pub stop: &'a AtomicBool,
}

struct Run<'a> {
    cluster: Cluster<Sandbox>,
    players: Vec<VisitorId>,
    tick: Duration,
    stop: &'a AtomicBool,
}

fn name_of(space: usize) -> String {
    format!("instance-{space}")
}

impl Run<'_> {
    /// Each player walks round a circle of 5 m.
    fn tick(&mut self) -> Result<()> {
        check_not_stopped(self.stop)?;
        let seconds = self.cluster.now().as_secs_f64();
        for (number, &id) in self.players.iter().enumerate() {
            let (visitor, (z, x)) = (self.cluster.visitor(id), (seconds + number as f64).sin_cos());
            visitor.events.clear();
            // It fails until the player is in.
            let _ = visitor.session.move_to(Pose::at(DVec3::new(8.0 + 5.0 * x, GROUND_Y, 8.0 + 5.0 * z)));
        }
        self.cluster.run_for(self.tick);
        self.cluster.news.clear();
        Ok(())
    }

    fn until(&mut self, what: &str, holds: impl Fn(&mut Self) -> bool) -> Result<()> {
        let deadline = self.cluster.now() + PATIENCE;
        while !holds(self) {
            ensure!(self.cluster.now() < deadline, "it never came about that {what}");
            self.tick()?;
        }
        Ok(())
    }

    fn measure(&mut self, ticks: u32) -> Result<Value> {
        let requests = self.cluster.store_requests;
        self.cluster.take_accounts();
        (0..ticks).try_for_each(|_| self.tick())?;
        let mut figures = busiest(&self.cluster.take_accounts(), ticks);
        figures["store_requests"] = (self.cluster.store_requests - requests).into();
        Ok(figures)
    }

    fn create(&mut self, spaces: &[usize]) -> Result<()> {
        let request = |&space: &usize| {
            let blueprint = Some(Blueprint { name: name_of(space), ..Blueprint::default() }.into());
            self.cluster.start_call(Call::CreateSpace(v1::CreateSpaceRequest { blueprint }))
        };
        for call in Vec::from_iter(spaces.iter().map(request)) {
            loop {
                match self.cluster.answer(call) {
                    Some(Ok(_)) => break,
                    Some(Err(error)) => bail!("a space was not made: {error:?}"),
                    None => self.tick()?,
                }
            }
        }
        Ok(())
    }

    fn frames(&mut self) -> u64 {
        self.players.iter().map(|&id| self.cluster.visitor(id).session.traffic().0).sum()
    }
}

impl Instances<'_> {
    pub fn simulate(self, settings: Settings) -> Result<Value> {
        let Self { spaces, players_each, sims, window, stop } = self;
        let (players, tick) = (spaces * players_each, Duration::from_millis(settings.world.tick_ms.into()));
        let (proxies, ticks) = (players.div_ceil(PLAYERS_PER_PROXY), window.div_duration_f64(tick) as u32);
        let setup = Setup { sims, proxies, settings, measures: true, ..Setup::default() };
        let mut run =
            Run { cluster: Cluster::new(setup, Sandbox::new(Terrain::Flat, true)), players: Vec::new(), tick, stop };
        let before = run.measure(ticks)?;

        Vec::from_iter(0..spaces).chunks(CALLS_AT_ONCE).try_for_each(|some| run.create(some))?;
        let bar = progress::bar("joining", players as u64, "players");
        for number in 0..players {
            let join = Join { space: Some(name_of(number / players_each)), ..Join::at(DVec3::new(8.0, GROUND_Y, 8.0)) };
            // A party is on one proxy only by chance.
            run.players.push(run.cluster.connect(number % proxies, &format!("player-{number}"), &join));
            if number % JOINS_PER_TICK == 0 {
                bar.set_position(number as u64);
                run.tick()?;
            }
        }
        let sees_own_party = |run: &mut Run<'_>| {
            run.players.iter().enumerate().all(|(number, &id)| {
                let session = &run.cluster.visitor(id).session;
                session.view().entities().len() == players_each && session.space() == name_of(number / players_each)
            })
        };
        run.until("every player saw their own party, and nobody else", sees_own_party)?;
        drop(bar);

        let frames = run.frames();
        let mut awake = run.measure(ticks)?;
        awake["frames_per_s"] =
            rounded((run.frames() - frames) as f64 / players as f64 / (tick * ticks).as_secs_f64()).into();
        ensure!(sees_own_party(&mut run), "a player has lost sight of their party");
        let topology = run.cluster.topology();
        let hosted = |sim: &String| {
            topology
                .cells
                .iter()
                .filter(|&(&cell, it)| it.sim == *sim && topology.tree.is_single_cell_space(cell))
                .count()
        };
        awake["spaces_by_sim"] = run.cluster.names_of(Role::Sim).iter().map(hosted).collect();

        run.players.iter().for_each(|&id| run.cluster.visitor(id).session.leave());
        run.until("all spaces slept", |run| run.cluster.topology().tree.spaces().count() == 1)?;
        run.players.clear();
        run.measure(ticks)?;
        Ok(json!({
            "workload": "instances",
            "simulated": true,
            "spaces": spaces,
            "players": players,
            "sims": sims,
            "proxies": proxies,
            "ticks": ticks,
            "before": before,
            "awake": awake,
            "asleep": run.measure(ticks)?,
        }))
    }
}
