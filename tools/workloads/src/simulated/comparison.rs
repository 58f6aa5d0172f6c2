//! Plays the same movements under each partitioner, on a fixed number of leaves.

use super::extras::Extras;
use super::grid::{cells, lay_grid, split};
use crate::path::Path;
use crate::{Trace, Workload};
use anyhow::{Result, ensure};
use pvw_bench::progress;
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::rounded;
use pvw_role::Settings;
use pvw_simulator::{Cluster, Setup};
use pvw_world::{Aabb, DVec3, Pose};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// The tree is given this long to form before anything is counted.
const FORMING: Duration = Duration::from_secs(5);
const LOOK_EVERY_TICKS: u32 = 10;
const MADE_UP_SECONDS: u32 = 120;

#[derive(Clone, Copy)]
pub enum Scene<'a> {
    /// With its speed, and how many copies lie side by side.
    Trace(&'a Trace, f64, usize),
    /// So many people march in a column of 400 x 60 m, at 3 m/s.
    Column(u32),
    /// So many stroll in 13 towns of unequal size, and one in twenty walks to another.
    Towns(u32),
}

fn track(mut place_at: impl FnMut(f64) -> DVec3) -> Path {
    Path::Track {
        rows: (0..=MADE_UP_SECONDS).map(|second| (second.into(), place_at(second.into()))).collect(),
        speed: 1.0,
    }
}

impl Scene<'_> {
    fn paths(self) -> Result<Vec<Path>> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut within =
            move |width: f64, depth: f64| DVec3::new((rng.f64() - 0.5) * width, 0.0, (rng.f64() - 0.5) * depth);
        Ok(match self {
            Self::Trace(trace, speed, copies) => Workload::replay(trace, speed, copies, None)?.paths,
            Self::Column(people) => {
                let marcher = |_| {
                    let start = within(400.0, 60.0);
                    track(|second| start + DVec3::X * 3.0 * second + within(0.6, 0.6))
                };
                (0..people).map(marcher).collect()
            }
            Self::Towns(people) => {
                let towns: Vec<_> = (0..13).map(|_| within(2000.0, 2000.0)).collect();
                let stroller = |number: u32| {
                    let home = (f64::from(number) / f64::from(people)).powi(2) * towns.len() as f64;
                    let (mut here, mut goal) = (towns[home as usize] + within(120.0, 120.0), None);
                    let (town, pace) = if number.is_multiple_of(20) {
                        (number as usize % towns.len(), 5.0)
                    } else {
                        (home as usize, 1.4)
                    };
                    track(|_| {
                        goal.take_if(|goal| *goal == here);
                        here = here.move_towards(*goal.get_or_insert_with(|| towns[town] + within(120.0, 120.0)), pace);
                        here
                    })
                };
                (0..people).map(stroller).collect()
            }
        })
    }
}

pub struct Comparison<'a> {
    pub scene: Scene<'a>,
    pub leaves: u16,
    pub limit: Option<Duration>,
    pub stop: &'a AtomicBool,
}

fn extent(paths: &[Path]) -> Aabb {
    let places = paths.iter().flat_map(|path| if let Path::Track { rows, .. } = path { &rows[..] } else { &[] });
    let none = Aabb { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };
    let all = places.fold(none, |all, &(_, place)| Aabb { min: all.min.min(place), max: all.max.max(place) });
    Aabb { min: all.min - 0.5, max: all.max + 0.5 }
}

impl Comparison<'_> {
    /// With `grid`, the leaves share the scene's whole extent equally, and never change.
    pub fn run(&self, grid: bool, mut settings: Settings) -> Result<Value> {
        // Every leaf counts as overloaded, so all sims are used and the partitioner can only even them out.
        (settings.partition.auto, settings.partition.max_entities, settings.view.distance_m) = (!grid, 1, 1);
        settings.session.joins_per_tick = 10_000;
        let (paths, tick) = (self.scene.paths()?, Duration::from_millis(settings.world.tick_ms.into()));
        let setup = Setup { sims: self.leaves.into(), settings, measures: true, ..Setup::default() };
        let (mut cluster, ground) = (Cluster::new(setup, Extras::default()), extent(&paths));
        let overlap = ((ground.max - ground.min).with_y(0.0).max_element() * 0.01).clamp(0.5, 16.0);
        lay_grid(ground, if grid { self.leaves.into() } else { 1 }, overlap, |request| split(&mut cluster, request))?;

        let end =
            paths.iter().map(|path| path.stay().1).max().unwrap_or_default().min(self.limit.unwrap_or(Duration::MAX));
        ensure!(end > FORMING, "the first {} s are not counted, so it must last longer", FORMING.as_secs());
        let mut people: Vec<_> = paths.into_iter().enumerate().map(|(number, path)| (number, path, None)).collect();
        let (ticks, bar) = (end.div_duration_f64(tick) as u32, progress::bar("playing", end.as_secs(), "s"));
        let (mut handoffs, mut changes, mut busiest, mut all, mut tree) = (0, 0, 0, 0, cluster.topology().tree.clone());
        for number in 0..ticks {
            let now = tick * number;
            people.retain_mut(|(person, path, visitor)| {
                let (joins, leaves) = path.stay();
                if now >= joins {
                    let id = *visitor
                        .get_or_insert_with(|| cluster.connect(0, &format!("person-{person}"), &path.next(now)));
                    let visitor = cluster.visitor(id);
                    visitor.session.skip_view();
                    // It fails until the person has joined.
                    if now > leaves {
                        visitor.session.leave()
                    } else {
                        _ = visitor.session.move_to(Pose::at(path.next(now)))
                    }
                }
                now <= leaves
            });
            check_not_stopped(self.stop)?;
            cluster.run_for(tick);
            let (counts, loads) = (now >= FORMING, cluster.take_loads());
            handoffs += loads.iter().filter(|_| counts).map(|load| load.handoffs).sum::<u64>();
            if tree != cluster.topology().tree {
                (tree, changes) = (cluster.topology().tree.clone(), changes + u32::from(counts));
            }
            if counts && number % LOOK_EVERY_TICKS == 0 {
                let cells = cells(&mut cluster)?;
                busiest += cells.iter().map(|cell| cell.entities).max().unwrap_or_default();
                all += cells.iter().map(|cell| cell.entities).sum::<u64>();
                bar.set_position(now.as_secs());
            }
        }
        let over_mean = busiest as f64 * f64::from(self.leaves) / all.max(1) as f64;
        Ok(json!({"busiest_over_mean": rounded(over_mean), "handoffs": handoffs, "changes": changes}))
    }
}
