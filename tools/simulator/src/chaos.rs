//! One seed's run: it picks the fleet, the players' doings, the operator's, and the faults.

mod player;

use crate::coins::{Coins, FORTUNE, coins_of};
use crate::{Cluster, LinkFault, Setup};
use player::{Player, Town};
use pvw_coordinator::{Call, CallError, CallId};
use pvw_feed::Policy;
use pvw_proto::v1;
use pvw_world::{Role, Tick};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(50);
const TICKS_WITH_FAULTS: usize = 400;

struct Run {
    rng: fastrand::Rng,
    cluster: Cluster<Coins>,
    town: Town,
    players: Vec<Player>,
    /// Calls under way, each with the sim that it drains.
    calls: Vec<(CallId, Option<String>)>,
    /// Drained sims, which are started again once they have stopped.
    stopping: Vec<String>,
}

/// Panics with the seed if any check fails. Returns the run's trace.
pub fn run_seed(seed: u64) -> u64 {
    let mut run = Run::new(seed);
    for _ in 0..TICKS_WITH_FAULTS {
        run.break_something();
        run.operate();
        run.tick(true);
    }
    run.cluster.network.heal();
    run.settle();
    run.cluster.trace()
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(!seed);
        let first_tick = Tick([0, (1 << 32) - 200, (1 << 53) - 200][rng.usize(..3)]);
        let mut setup =
            Setup { seed, sims: rng.usize(2..=5), proxies: rng.usize(1..=2), first_tick, ..Setup::default() };
        setup.settings.partition.auto = rng.bool();
        setup.settings.partition.max_entities = rng.u32(3..10);
        setup.settings.partition.merge_after_ms = 1000;
        setup.settings.failover.timeout_ms = 60_000;
        setup.settings.view.policy = Policy::ALL[rng.usize(..Policy::ALL.len())];
        setup.settings.view.distance_m = rng.u32(16..=64);

        let town = Town { half_width: [4.0, 40.0, 150.0][rng.usize(..3)], proxies: setup.proxies, ..Town::default() };
        let mut cluster = Cluster::new(setup, Coins);
        cluster.network.store_latency.end = Duration::from_millis([2, 10, 80][rng.usize(..3)]);
        let players = (0..rng.usize(4..=10)).map(|n| Player::new(format!("player-{n}"), &town, rng.fork())).collect();
        Self { rng, cluster, town, players, calls: Vec::new(), stopping: Vec::new() }
    }

    fn break_something(&mut self) {
        let (rng, names) = (&mut self.rng, self.cluster.names());
        if rng.u32(..12) > 0 {
            return;
        }
        let (lasting, delay) = (Duration::from_millis(rng.u64(20..3000)), Duration::from_millis(rng.u64(1..400)));
        let fault = [LinkFault::Cut, LinkFault::Slow(delay), LinkFault::Scrambled(delay)][rng.usize(..3)];
        let [from, to] = [(); 2].map(|()| &names[rng.usize(..names.len())]);
        if rng.u32(..6) == 0 {
            self.cluster.break_links(from, fault, lasting);
        } else {
            self.cluster.break_link(from, to, fault, lasting);
        }
    }

    fn operate(&mut self) {
        if self.rng.u32(..20) > 0 {
            return;
        }
        let (rng, topology) = (&mut self.rng, self.cluster.topology());
        let cells = topology.tree.subtree(topology.tree.root());
        let (cell, at) = (cells[rng.usize(..cells.len())].0, (rng.f64() * 2.0 - 1.0) * self.town.half_width);
        let overlap = [None, Some(0.0), Some(3.0), Some(-6.0)][rng.usize(..4)];
        let sims: Vec<_> = topology.members_in(Role::Sim).map(|(name, _)| name.clone()).collect();
        let call = match rng.u32(..8) {
            0 => Call::Drain(v1::DrainRequest { sim: sims[rng.usize(..sims.len())].clone() }),
            1 | 2 => Call::Merge(v1::MergeRequest { cell }),
            3 => Call::MoveBorder(v1::MoveBorderRequest { cell, at, overlap }),
            4 => Call::Split(v1::SplitRequest { cell, ..Default::default() }),
            _ => Call::Split(v1::SplitRequest {
                cell,
                axis: [v1::Axis::X, v1::Axis::Z][rng.usize(..2)].into(),
                at: Some(at),
                overlap,
            }),
        };
        let drained = if let Call::Drain(request) = &call { Some(request.sim.clone()) } else { None };
        if drained.is_none() || (self.stopping.is_empty() && self.calls.iter().all(|(_, sim)| *sim != drained)) {
            self.calls.push((self.cluster.start_call(call), drained));
        }
    }

    fn tick(&mut self, is_lively: bool) {
        let cluster = &mut self.cluster;
        for player in &mut self.players {
            let outcome = player.tick(cluster, &mut self.town, is_lively);
            cluster.check(outcome);
        }
        self.calls.retain(|(id, drained)| {
            let Some(outcome) = cluster.answer(*id) else { return true };
            match (outcome, drained) {
                (Ok(_), Some(sim)) => {
                    cluster.ask_to_stop(sim);
                    self.stopping.push(sim.clone());
                }
                (Ok(_) | Err(CallError::Refused(_)), _) => {}
                (Err(error), _) => cluster.check(Err(format!("an admin call failed: {error:?}"))),
            }
            false
        });
        for sim in self.stopping.extract_if(.., |sim| cluster.has_stopped(sim)).collect::<Vec<_>>() {
            cluster.start(&sim);
        }
        cluster.run_for(TICK);
        cluster.news.clear();
    }

    /// With the faults over, everything must finish, and add up.
    fn settle(&mut self) {
        let mut outcome = Ok(());
        for tick in 0..1200 {
            self.tick(false);
            if tick % 10 == 9 {
                outcome = self.audit();
                if outcome.is_ok() {
                    break;
                }
            }
        }
        self.cluster.check(outcome);
    }

    fn audit(&mut self) -> Result<(), String> {
        if !self.calls.is_empty() {
            return Err(format!("calls never ended: {:?}, with {:?}", self.calls, self.cluster.topology()));
        }
        self.players.iter().try_for_each(|player| player.audit(&mut self.cluster, &self.town))?;
        let (entities, tree) = (self.cluster.entities(), &self.cluster.topology().tree);
        for (cell, entity) in &entities {
            let extent = pvw_world::Aabb::point(entity.body.pose.position);
            if entity.body.ticking || entity.in_transit || tree.next_owner(*cell, &extent) != *cell {
                return Err(format!("entity {} has not come to rest in {cell}: {entity:?}", entity.body.id));
            }
        }
        let (coins, minted) =
            (entities.iter().map(|(_, entity)| coins_of(entity)).sum::<u64>(), FORTUNE * self.players.len() as u64);
        if coins == minted { Ok(()) } else { Err(format!("there are {coins} coins of {minted}")) }
    }
}
