//! The crowd on a simulated cluster, which can have more processes than the machine has cores.

use crate::Crowd;
use crate::audit::{Audit, watchers_among};
use crate::fighter::Fighter;
use crate::path::Path;
use anyhow::{Result, ensure};
use pvw_bench::progress;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::{joined, rounded};
use pvw_role::Settings;
use pvw_sandbox::{Join, Sandbox};
use pvw_simulator::{Cluster, Setup, VisitorId};
use pvw_world::Pose;
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// The simulator counts work and does not time it, so leaves are split by size.
const LEAF_ENTITIES_MAX: u32 = 2000;
const JOINS_PER_TICK: usize = 200;
/// The tree must have been still for this long before the window begins.
const SETTLED_AFTER: Duration = Duration::from_secs(3);
const GATHERING_WAIT: Duration = Duration::from_secs(300);

struct Walker {
    id: VisitorId,
    path: Path,
    fighter: Option<Fighter>,
    frames: u64,
    is_watcher: bool,
}

struct Run {
    crowd: Crowd,
    cluster: Cluster<Sandbox>,
    walkers: Vec<Walker>,
    audit: Audit,
    tick: Duration,
}

impl Run {
    fn join(&mut self, proxies: usize, watchers: usize) {
        let person = self.walkers.len();
        let mut path = self.crowd.path_of(person);
        let join = Join::at(path.next(Duration::ZERO));
        let id = self.cluster.connect(person % proxies, &format!("crowd-{person}"), &join);
        if person >= watchers {
            self.cluster.visitor(id).session.skip_view();
        }
        let fighter = self.crowd.fight.map(|fight| Fighter::new(person, fight));
        self.walkers.push(Walker { id, path, fighter, frames: 0, is_watcher: person < watchers });
    }

    /// In two halves, so that no client has two frames between looks.
    fn tick(&mut self) {
        for half in 0..2 {
            self.cluster.run_for(self.tick / 2);
            for (person, walker) in self.walkers.iter_mut().enumerate() {
                let visitor = self.cluster.visitor(walker.id);
                let session = &mut visitor.session;
                for event in visitor.events.drain(..) {
                    walker.fighter.iter_mut().for_each(|fighter| fighter.hear(&event, session, &mut self.audit));
                }
                if std::mem::replace(&mut walker.frames, session.traffic().0) < walker.frames {
                    self.audit.note_frame(person, session);
                    walker.is_watcher.then(|| self.audit.note_view(person, session));
                }
                if half == 0 && walker.frames > 0 {
                    let orientation =
                        walker.fighter.as_mut().map(|fighter| fighter.act(session, true)).unwrap_or_default();
                    // It fails only after a disconnect, which is counted at the end.
                    let _ = session.move_to(Pose { orientation, ..Pose::at(walker.path.next(Duration::ZERO)) });
                }
            }
        }
        self.cluster.news.clear();
        self.audit.judge(false);
    }

    fn traffic(&mut self) -> (u64, u64) {
        let each = self.walkers.iter().map(|walker| self.cluster.visitor(walker.id).session.traffic());
        each.fold((0, 0), |(frames, bytes), more| (frames + more.0, bytes + more.1))
    }
}

/// `window` is in simulated time.
pub fn simulate_crowd(
    crowd: Crowd,
    proxies: usize,
    mut settings: Settings,
    window: Duration,
    stop: &AtomicBool,
) -> Result<Value> {
    let (players, workload) = (crowd.players, crowd.name());
    if settings.partition.max_entities == 0 {
        settings.partition.max_entities = LEAF_ENTITIES_MAX;
    }
    // Leaves are about half full, and each may have a parent on a sim of its own.
    let sims = (4 * players).div_ceil(settings.partition.max_entities as usize).clamp(2, 256);
    let (policy, tick) =
        (settings.policies.get(&settings.view.policy).map_err(anyhow::Error::msg)?.clone(), settings.world.tick_ms);
    let game = Sandbox::new(pvw_sandbox::Terrain::Flat, true);
    let cluster = Cluster::new(Setup { sims, proxies, settings, measures: true, ..Setup::default() }, game);
    let (name, tick) = (policy.name().to_owned(), Duration::from_millis(tick.into()));
    let mut audit = Audit::new("crowd-", players, Some(policy));
    audit.expect(crowd.fight);
    let mut crowd = Run { crowd, cluster, walkers: Vec::new(), audit, tick };

    let (bar, mut still_since) = (progress::bar("joining", players as u64, "players"), (Duration::ZERO, 0));
    while crowd.cluster.now() < still_since.0 + SETTLED_AFTER {
        check_not_stopped(stop)?;
        ensure!(crowd.cluster.now() < GATHERING_WAIT, "the crowd did not all get in, or the tree never came to rest");
        (crowd.walkers.len()..players).take(JOINS_PER_TICK).for_each(|_| crowd.join(proxies, watchers_among(players)));
        crowd.tick();
        let (playing, cells) =
            (crowd.walkers.iter().filter(|walker| walker.frames > 0).count(), crowd.cluster.topology().next_cell.0);
        if playing < players || cells != still_since.1 {
            still_since = (crowd.cluster.now(), cells);
        }
        bar.set_position(playing as u64);
    }
    drop(bar);

    let (ticks, before) = (window.div_duration_f64(tick) as u32, crowd.traffic());
    crowd.cluster.take_accounts();
    crowd.audit.inconsistency = Default::default();
    (0..ticks).try_for_each(|_| check_not_stopped(stop).map(|()| crowd.tick()))?;
    let (accounts, after) = (crowd.cluster.take_accounts(), crowd.traffic());
    crowd.audit.judge(true);
    let has_ended = |walker: &&Walker| crowd.cluster.visitor(walker.id).ended.is_some();
    crowd.audit.faults.disconnects = crowd.walkers.iter().filter(has_ended).count() as u64;

    let each_second = |count: u64| rounded(count as f64 / players as f64 / (tick * ticks).as_secs_f64());
    let tree = &crowd.cluster.topology().tree;
    let result = json!({
        "workload": workload,
        "simulated": true,
        "policy": name,
        "players": players,
        "proxies": proxies,
        "leaves": tree.leaves().count(),
        "ticks": ticks,
        "frames_per_s": each_second(after.0 - before.0),
        "bytes_per_client_s": each_second(after.1 - before.1),
    });
    Ok(joined([
        result,
        super::busiest(&accounts, ticks),
        crowd.audit.inconsistency.to_json(players, tick),
        crowd.audit.faults.to_json(),
    ]))
}
