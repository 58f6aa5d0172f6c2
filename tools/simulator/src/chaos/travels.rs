//! One seed's run of two clusters that list each other, with spaces, portals and faults in both.

use super::backups::{Backups, check_store};
use super::faults::FaultInjector;
use super::traveller::Traveller;
use super::{TICK, TICKS_TO_SETTLE, TICKS_WITH_FAULTS};
use crate::coins::{COINS, Coins, exported_coins};
use crate::{Cluster, Setup};
use pvw_coordinator::Call;
use pvw_proto::v1;
use pvw_world::{CellId, SpaceId};

pub(super) const CLUSTERS: [&str; 2] = ["east", "west"];
pub(super) const SPACES: [&str; 5] = ["plain", "copy", "globe", "layers", "vault"];

/// What a run's clients saw, to show that it had what it is meant to test.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub entries: u64,
    pub leaps: u64,
    pub turned_back: u64,
    pub papers: u64,
    /// Counted in each tick, as are spaces that sleep.
    pub windows: u64,
    pub sleepers: u64,
}

struct Run {
    rng: fastrand::Rng,
    clusters: [Cluster<Coins>; 2],
    saboteurs: [FaultInjector; 2],
    backups: [Backups; 2],
    travellers: Vec<Traveller>,
    traffic: Traffic,
}

/// Only links and shadows fail in every fourth seed. Panics with the seed if any check fails.
pub fn run_travel_seed(seed: u64) -> Traffic {
    let mut run = Run::new(seed);
    for _ in 0..TICKS_WITH_FAULTS {
        for side in 0..2 {
            run.saboteurs[side].strike(&mut run.clusters[side]);
            run.operate(side);
        }
        run.tick(true);
    }
    run.clusters.iter_mut().for_each(|cluster| cluster.network.heal());
    let mut outcome = Ok(());
    for _ in 0..TICKS_TO_SETTLE / 20 {
        (0..20).for_each(|_| run.tick(false));
        outcome = run.audit();
        if outcome.is_ok() {
            break;
        }
    }
    run.clusters[0].check(outcome);
    run.traffic
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(!seed);
        let clusters = [0, 1].map(|side| {
            let (coordinators, sims, proxies, shadows) =
                ([1, 1, 3][rng.usize(..3)], rng.usize(2..=3), rng.usize(1..=2), rng.usize(..2));
            let mut setup = Setup { seed, coordinators, sims, proxies, shadows, undoes: true, ..Setup::default() };
            let settings = &mut setup.settings;
            (settings.spaces.idle_ms, settings.failover.timeout_ms, settings.shadow.above) = (1000, 1500, 0);
            (settings.partition.auto, settings.partition.max_entities) = (rng.bool(), rng.u32(4..10));
            (settings.partition.merge_after_ms, settings.view.distance_m) = (1000, 32);
            super::page_aggressively(&mut setup, &mut rng);
            Cluster::new(setup.federated(CLUSTERS[side], CLUSTERS[1 - side]), COINS)
        });
        Self {
            clusters,
            saboteurs: [(); 2].map(|()| FaultInjector::new(rng.fork(), !seed.is_multiple_of(4))),
            backups: Default::default(),
            travellers: (0..rng.usize(4..=8)).map(|number| Traveller::new(number, rng.fork())).collect(),
            traffic: Traffic::default(),
            rng,
        }
    }

    fn operate(&mut self, side: usize) {
        let (rng, cluster) = (&mut self.rng, &mut self.clusters[side]);
        let CellId(cell) = rng.choice(Vec::from_iter(cluster.topology().tree.cells())).unwrap_or_default();
        cluster.start_call(match rng.u8(..120) {
            0..3 => Call::Split(v1::SplitRequest { cell, ..Default::default() }),
            3 => Call::Split(v1::SplitRequest { cell, axis: v1::Axis::Layer.into(), at: Some(1.0), overlap: None }),
            4 => Call::Merge(v1::MergeRequest { cell }),
            5 => Call::DeleteSpace(v1::DeleteSpaceRequest { name: SPACES[rng.usize(..SPACES.len())].into() }),
            _ => return,
        });
    }

    fn tick(&mut self, is_lively: bool) {
        for traveller in &mut self.travellers {
            let outcome = traveller.tick(&mut self.clusters, &mut self.traffic, is_lively);
            self.clusters[0].check(outcome);
        }
        for (side, cluster) in self.clusters.iter_mut().enumerate() {
            let outcome = self.backups[side].step(cluster, is_lively && self.rng.u8(..200) == 0);
            cluster.check(outcome);
            self.saboteurs[side].mend(cluster);
            cluster.news.clear();
            self.traffic.sleepers +=
                cluster.topology().spaces.iter().filter(|(_, it)| it.asleep.is_some()).count() as u64;
        }
        let [east, west] = &mut self.clusters;
        east.run_beside(west, TICK);
    }

    fn audit(&mut self) -> Result<(), String> {
        if !self.saboteurs.iter().all(FaultInjector::is_done) || !self.backups.iter().all(Backups::is_idle) {
            return Err(format!("{:?} or a backup never ended", self.saboteurs));
        }
        self.travellers.iter_mut().try_for_each(|traveller| traveller.audit(&mut self.clusters))?;
        let mut on_the_way = 0;
        for cluster in &self.clusters {
            let world = check_store(cluster.store())?;
            on_the_way += exported_coins(&world);
            if let Some((_, space)) = world.topology.spaces.iter().find(|(_, space)| space.is_ending) {
                return Err(format!("{:?} never ended, with {:?}", space.blueprint.name, world.topology));
            }
            for (cell, entity) in world.entities() {
                let is_away = entity.placeless || entity.avatar.as_ref().is_some_and(|avatar| !avatar.online);
                let is_placed = is_away || world.topology.space_of(cell) == Some(SpaceId(entity.space));
                if entity.journey.is_some() || entity.lock.is_some() || !is_placed {
                    return Err(format!("{entity:?} has not come to rest in {cell}"));
                }
            }
        }
        if on_the_way == 0 {
            Ok(())
        } else {
            Err(format!("{on_the_way} more coins have left a cluster than have arrived"))
        }
    }
}
