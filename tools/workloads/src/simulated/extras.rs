//! A game of walkers, whom the benchmark can multiply, send home, or stop all at once.

use anyhow::ensure;
use pvw_bench::runs::check_not_stopped;
use pvw_game::{Context, DVec3, Game, NewEntity, Pose, Result, Vec3};
use pvw_simulator::Cluster;
use pvw_world::Aabb;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

const LOCAL: &str = "local";
const GUEST: &str = "guest";
const METRES_PER_SECOND: f32 = 1.4;
/// In each tick.
const TURN_CHANCE: f64 = 0.01;
const SOWN_AT_ONCE: u32 = 1000;
const PAUSE: Duration = Duration::from_millis(50);

/// What all walkers do in the present tick.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Cue {
    #[default]
    Walk,
    /// With this chance, each local who is within so many metres of the origin along both axes brings a guest.
    Invite(f64, f64),
    /// With this chance, each guest goes.
    Dismiss(f64),
    Freeze,
}

#[derive(Clone, Default)]
pub(super) struct Extras(Arc<Mutex<Cue>>);

impl Extras {
    pub fn cue(&self, cue: Cue) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = cue;
    }
}

fn walker(entity: &mut Context<'_, Extras>, position: DVec3) -> Pose {
    let (z, x) = (entity.random().within(0.0..std::f64::consts::TAU) as f32).sin_cos();
    Pose { velocity: Vec3::new(x, 0.0, z) * METRES_PER_SECOND, ..Pose::at(position) }
}

impl Game for Extras {
    const NAME: &'static str = "extras";

    type Settings = ();
    type Join = DVec3;
    /// So many locals, between two corners.
    type Input = (u32, [DVec3; 2]);
    type Reply = ();
    type Event = ();

    fn join(&self, avatar: &mut Context<'_, Self>, at: DVec3, _: bool) -> Result {
        avatar.set_pose(Pose::at(at))
    }

    fn input(&self, avatar: &mut Context<'_, Self>, (count, [min, max]): Self::Input) -> Result {
        for _ in 0..count {
            let [x, z] = [(); 2].map(|()| avatar.random().within(0.0..1.0));
            let pose = walker(avatar, min + (max - min) * DVec3::new(x, 0.0, z));
            avatar.spawn(NewEntity::new(LOCAL, pose).ticking())?;
        }
        Ok(())
    }

    fn tick(&self, entity: &mut Context<'_, Self>) -> Result {
        let (cue, pose) = (*self.0.lock().unwrap_or_else(PoisonError::into_inner), entity.pose());
        let [luck, whim] = [(); 2].map(|()| entity.random().within(0.0..1.0));
        match cue {
            Cue::Freeze => return Ok(()),
            Cue::Dismiss(chance) if entity.kind() == GUEST && luck < chance => return entity.despawn(),
            Cue::Invite(chance, within)
                if entity.kind() == LOCAL && luck < chance && pose.position.abs().max_element() < within =>
            {
                let guest = walker(entity, pose.position);
                entity.spawn(NewEntity::new(GUEST, guest).ticking())?;
            }
            _ => {}
        }
        let position = pose.position + pose.velocity.as_dvec3() * entity.tick_length().as_secs_f64();
        let next = if whim < TURN_CHANCE { walker(entity, position) } else { Pose { position, ..pose } };
        entity.set_pose(next)
    }
}

/// Spreads so many locals evenly over the plots. The players who do that have left when it returns.
pub(super) fn sow(cluster: &mut Cluster<Extras>, plots: &[Aabb], count: u32, stop: &AtomicBool) -> anyhow::Result<()> {
    let all = plots.len() as u32;
    let join = |(number, plot): (u32, &Aabb)| {
        let id = cluster.connect(0, &format!("sower-{number}"), &plot.min.midpoint(plot.max));
        cluster.visitor(id).session.skip_view();
        (id, [plot.min, plot.max], count / all + u32::from(number < count % all))
    };
    let mut sowers: Vec<_> = (0..).zip(plots).map(join).collect();
    while sowers.iter().any(|&(id, ..)| cluster.visitor(id).ended.is_none()) {
        for (id, plot, left) in &mut sowers {
            let visitor = cluster.visitor(*id);
            ensure!(visitor.ended.is_none() || *left == 0, "a player who sows was disconnected: {:?}", visitor.ended);
            match (visitor.session.id().is_some() && visitor.session.open_inputs() == 0, *left) {
                (false, _) => {}
                (true, 0) => visitor.session.leave(),
                (true, count) => {
                    visitor.session.send(&(count.min(SOWN_AT_ONCE), *plot))?;
                    *left = count.saturating_sub(SOWN_AT_ONCE);
                }
            }
        }
        check_not_stopped(stop)?;
        cluster.run_for(PAUSE);
        cluster.news.clear();
    }
    Ok(())
}

/// A square around the origin that gives each so much room.
pub(super) fn square_for(count: u32, square_metres_each: f64) -> Aabb {
    let corner = DVec3::new(1.0, 0.0, 1.0) * (f64::from(count) * square_metres_each).sqrt() / 2.0;
    Aabb { min: -corner, max: corner }
}
