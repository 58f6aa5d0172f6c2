//! What goes wrong during a run.

use super::damage::Damage;
use crate::coins::Coins;
use crate::{Cluster, LinkFault, StoreFaults};
use pvw_world::Role;
use std::time::Duration;

/// On a store that is as slow as it gets.
const REQUEST_LASTS_MAX: Duration = Duration::from_millis(1700);

#[derive(Debug)]
pub(super) struct FaultInjector {
    rng: fastrand::Rng,
    /// Otherwise only links and shadows fail, and nothing may ever be undone.
    crashes: bool,
    /// Processes to start again once they are down, and no sooner than then.
    restarts: Vec<(String, Duration)>,
    store_heals_at: Duration,
    /// With when it is put right.
    damage: Option<(Damage, Duration)>,
    /// The store may then have the only copy of the topology.
    has_lost_disks: bool,
}

impl FaultInjector {
    pub fn new(rng: fastrand::Rng, crashes: bool) -> Self {
        Self { rng, crashes, restarts: Vec::new(), store_heals_at: Duration::ZERO, damage: None, has_lost_disks: false }
    }

    pub fn is_done(&self) -> bool {
        self.restarts.is_empty() && self.damage.is_none()
    }

    /// Terminates a process, and starts it again when it has gone.
    pub fn cycle(&mut self, cluster: &mut Cluster<Coins>, name: &str) {
        cluster.terminate(name);
        self.restarts.retain(|(other, _)| other != name);
        self.restarts.push((name.into(), cluster.now()));
    }

    pub fn mend(&mut self, cluster: &mut Cluster<Coins>) {
        let due: Vec<_> =
            self.restarts.extract_if(.., |(name, at)| *at <= cluster.now() && !cluster.is_running(name)).collect();
        for (name, _) in due {
            if !cluster.is_running(&name) {
                cluster.start(&name);
            }
        }
        self.damage
            .take_if(|(_, until)| *until <= cluster.now())
            .into_iter()
            .for_each(|it| it.0.put_right(cluster.store()));
        if self.store_heals_at <= cluster.now() {
            cluster.network.store_faults = StoreFaults::default();
        }
    }

    pub fn strike(&mut self, cluster: &mut Cluster<Coins>) {
        let (rng, names) = (&mut self.rng, cluster.names());
        let [one, other] = [(); 2].map(|()| &names[rng.usize(..names.len())]);
        let (lasting, delay) = (Duration::from_millis(rng.u64(20..4000)), Duration::from_millis(rng.u64(1..400)));
        let fault = [LinkFault::Cut, LinkFault::Slow(delay), LinkFault::Scrambled(delay)][rng.usize(..3)];
        let is_shadow = cluster.names_of(Role::Shadow).contains(one);
        match rng.u32(..400) {
            0..5 => cluster.break_links(one, fault, lasting),
            5..30 => cluster.break_link(one, other, fault, lasting),
            45..75 if is_shadow => self.crash(cluster, one, lasting / 2),
            75..90 if is_shadow => cluster.pause(one, lasting),
            _ if !self.crashes => {}
            30..35 => self.crash(cluster, one, lasting / 2),
            35..38 => cluster.pause(one, lasting),
            38..40 if self.restarts.iter().all(|(name, _)| name != one) => self.cycle(cluster, one),
            40..44 => {
                let [errors, hangs] = [rng.u8(..40), rng.u8(..10)];
                cluster.network.store_faults = StoreFaults {
                    errors,
                    hangs,
                    is_full: rng.u8(..5) == 0,
                    has_vanished: rng.u8(..4) == 0,
                    slow_per_mille: rng.u16(..100),
                    slow: delay * 4,
                };
                self.store_heals_at = cluster.now() + lasting;
            }
            90..100 if self.damage.is_none() => {
                let damage = Damage::inflict(cluster.store(), rng, self.has_lost_disks);
                self.damage = damage.map(|damage| (damage, cluster.now() + lasting));
            }
            44 if rng.u8(..3) == 0 => {
                let loses_disks = rng.bool();
                if loses_disks {
                    self.has_lost_disks = true;
                    self.damage.take().into_iter().for_each(|it| it.0.put_right(cluster.store()));
                }
                // A new cluster rightly stops if the old one writes after it, so it waits for the old one's last request.
                let pause = if loses_disks { REQUEST_LASTS_MAX } else { Duration::ZERO };
                names.iter().for_each(|name| self.crash(cluster, name, lasting / 4 + pause));
                cluster
                    .names_of(Role::Coordinator)
                    .iter()
                    .filter(|_| loses_disks)
                    .for_each(|name| cluster.disk(name).objects.borrow_mut().clear());
            }
            _ => {}
        }
    }

    fn crash(&mut self, cluster: &mut Cluster<Coins>, name: &str, lasting: Duration) {
        cluster.kill(name);
        self.restarts.retain(|(other, _)| other != name);
        self.restarts.push((name.into(), cluster.now() + lasting + Duration::from_millis(10)));
    }
}
