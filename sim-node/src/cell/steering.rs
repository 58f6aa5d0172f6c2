//! Movement by steps, and of entities that are not the player's avatar. Each is confirmed, for the client's prediction.

use super::Cell;
use crate::env::Env;
use pvw_feed::Course;
use pvw_game::{Motion, Neighbour};
use pvw_proto::v1;
use pvw_proto::v1::answer::Kind as Answer;
use pvw_world::{Address, EntityId, Pose, SessionId, Tick, Time};
use std::time::Duration;

/// Steps that came late are made up for, by at most this many. So nobody moves faster than one step a tick for long.
const CATCH_UP_TICKS_MAX: u64 = 20;
const STEPS_PER_TICK_MAX: usize = 8;
/// Beyond those that there are ticks for. It allows for jitter.
const STEPS_WAITING_MAX: usize = 2;
/// A teleport skips this many numbers, which makes every movement that is on its way an old one.
pub(super) const LEAP: u64 = 1 << 20;
const DRIVER_LASTS: Duration = Duration::from_secs(2);
const ELAPSED_MAX: Duration = Duration::from_secs(1);

/// The player who is moving an entity. It is not stored, nor handed off: the next course says it all again.
#[derive(Debug)]
pub(super) struct Driver {
    session: SessionId,
    proxy: Address,
    heard: Time,
    course: Option<Course>,
    /// What the client was last told. `None` if it is owed an answer.
    told: Option<(u64, Pose)>,
}

fn end_of(course: &Course) -> u64 {
    match course {
        Course::Position(movement) => movement.number,
        Course::Steps(first, steps) => first.saturating_add(steps.len() as u64).saturating_sub(1),
    }
}

impl Cell {
    pub(super) fn take_course(
        &mut self,
        index: usize,
        session: SessionId,
        proxy: &str,
        steer: &v1::Steer,
        env: &Env<'_>,
    ) {
        let Some((entity, course)) = self.entities.at_mut(index).zip(Course::from_bytes(&steer.course).ok()) else {
            return;
        };
        let may_steer = match &entity.avatar {
            // An avatar's positions come as its movement, and a second way in would double its speed.
            Some(avatar) => avatar.online && avatar.session == session && matches!(course, Course::Steps(..)),
            None => entity.body.extras().owner == Some(EntityId::from_bits(steer.avatar)),
        };
        if !may_steer || matches!(course, Course::Steps(..)) != (env.logic.nature().motion == Motion::Steps) {
            return;
        }
        if entity.avatar.is_none() && std::mem::replace(&mut entity.rare().driver, session) != session {
            entity.movement = 0;
        }
        let new = || Driver { session, proxy: proxy.into(), heard: env.now, course: None, told: None };
        let driver = self.drivers.entry(entity.id()).or_insert_with(new);
        if driver.session != session || driver.proxy.as_str() != proxy {
            *driver = new();
        }
        driver.heard = env.now;
        if end_of(&course) <= entity.movement {
            driver.told = None;
        } else if driver.course.as_ref().is_none_or(|held| end_of(held) < end_of(&course)) {
            driver.course = Some(course);
        }
    }

    pub(super) fn run_drivers(&mut self, env: &mut Env<'_>) {
        let mut drivers = std::mem::take(&mut self.drivers);
        drivers.retain(|&id, driver| {
            let index =
                self.entities.index_of(id).filter(|_| !self.is_ghost(id) && env.now - driver.heard < DRIVER_LASTS);
            match index.zip(driver.course.as_ref()) {
                Some((index, &Course::Position(movement)))
                    if self.entities.at(index).is_some_and(|it| it.movement < movement.number) =>
                {
                    let last =
                        self.entities.at_mut(index).map(|it| std::mem::replace(&mut it.rare().stepped, self.tick));
                    self.follow_movement(index, movement, last.unwrap_or_default(), env);
                }
                Some((index, Course::Steps(first, steps))) => self.take_steps(index, *first, steps, env),
                _ => {}
            }
            index.is_some()
        });
        self.drivers = drivers;
    }

    /// `last` is the tick of the movement before.
    #[inline]
    pub(super) fn follow_movement(&mut self, index: usize, movement: pvw_feed::Movement, last: Tick, env: &Env<'_>) {
        self.entities.at_mut(index).into_iter().for_each(|entity| entity.movement = movement.number);
        let Some(entity) = self.entities.at(index) else { return };
        let (wanted, ticks) = (movement.pose(), (self.tick - last).clamp(1, 1000) as u32);
        if let Some(shown) =
            entity.shown.filter(|_| wanted.check().is_ok() && env.logic.nature().motion == Motion::Positions)
        {
            let (seen, elapsed) =
                (Neighbour::new(self.audience.publisher.get(shown), 0), env.clock.tick_length() * ticks);
            let pose = env.logic.follow(
                &entity.body,
                seen,
                wanted,
                elapsed.min(ELAPSED_MAX),
                &self.surroundings(env, self.tick),
            );
            self.steer_to(index, pose);
        }
    }

    /// Each step uses up a tick. Those that could never be made up for are dropped, or the player would lag for good.
    fn take_steps(&mut self, index: usize, first: u64, steps: &[pvw_feed::Step], env: &Env<'_>) {
        let Some(entity) = self.entities.at_mut(index) else { return };
        let (applied, ticks_left) = (entity.movement, (self.tick - entity.rare().stepped).min(CATCH_UP_TICKS_MAX));
        let too_old = steps.len().saturating_sub(ticks_left as usize + STEPS_WAITING_MAX);
        let new = (first..u64::MAX).zip(steps).skip(too_old).filter(|&(number, _)| number > applied);
        for ((number, step), tick) in new.take(STEPS_PER_TICK_MAX).zip(self.tick.0 - ticks_left..self.tick.0) {
            self.entities
                .at_mut(index)
                .into_iter()
                .for_each(|it| (it.movement, it.rare().stepped) = (number, Tick(tick + 1)));
            let Some((shown, entity)) = self.entities.at(index).and_then(|it| Some((it.shown?, it))) else { return };
            let seen = Neighbour::new(self.audience.publisher.get(shown), 0);
            let pose = env.logic.step(&entity.body, seen, step.unpack(), &self.surroundings(env, self.tick));
            self.steer_to(index, pose);
        }
    }

    /// Once all else has moved them.
    pub(super) fn confirm_steps(&mut self, env: &mut Env<'_>) {
        for (&id, driver) in &mut self.drivers {
            let Some(entity) = self.entities.get(id) else { continue };
            let state = Some((entity.movement, entity.body.pose));
            if std::mem::replace(&mut driver.told, state) != state {
                let stepped = v1::Stepped { entity: id.to_bits(), pose: Some(entity.pose_record()) };
                env.answer(&driver.proxy, driver.session, Answer::Stepped(stepped));
            }
        }
    }

    pub(super) fn teleport(&mut self, index: usize, pose: Pose, env: &mut Env<'_>) {
        self.set_pose(index, pose, true);
        let Some(entity) = self.entities.at_mut(index).filter(|entity| entity.shown.is_some()) else { return };
        entity.movement = entity.movement.saturating_add(LEAP);
        entity.avatar.iter_mut().for_each(|avatar| avatar.wanted = None);
        let id = entity.id();
        self.touch(id);
        self.tell_of_teleport(index, env);
    }

    /// For an avatar that moves by position. Any other's driver is told in the ordinary way.
    pub(super) fn tell_of_teleport(&self, index: usize, env: &mut Env<'_>) {
        let Some(entity) = self.entities.at(index) else { return };
        if let Some(avatar) = entity.avatar.as_deref().filter(|avatar| avatar.online) {
            let stepped = v1::Stepped { entity: entity.id().to_bits(), pose: Some(entity.pose_record()) };
            env.answer(&avatar.proxy, avatar.session, Answer::Stepped(stepped));
        }
    }
}
