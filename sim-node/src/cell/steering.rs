//! Moves what players steer: avatars and other entities, by positions or by steps. Each step is confirmed, for the
//! client's prediction.

use super::CellScope;
use crate::entities::sessions::Steer;
use crate::entities::{Around, Entities, effects};
use crate::env::Env;
use pvw_feed::{Course, Movement, Step};
use pvw_game::Motion;
use pvw_proto::v1;
use pvw_proto::v1::answer::Kind as Answer;
use pvw_world::{Address, EntityId, Pose, SessionId, Tick, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// Steps that came late are made up for, by at most this many. So nobody moves faster than one step a tick for long.
const CATCH_UP_TICKS_MAX: u64 = 20;
const STEPS_PER_TICK_MAX: usize = 8;
/// Beyond those that there are ticks for. It allows for jitter.
const STEPS_WAITING_MAX: usize = 2;
const DRIVER_LASTS: Duration = Duration::from_secs(2);
const ELAPSED_MAX: Duration = Duration::from_secs(1);

/// The player who is moving an entity.
#[derive(Debug)]
struct Driver {
    session: SessionId,
    proxy: Address,
    heard: Time,
    course: Option<Course>,
    /// What the client was last told. `None` if it is owed an answer.
    told: Option<(u64, Pose)>,
}

/// By the entity that each moves. None is stored, nor handed off: the next course says it all again.
#[derive(Debug, Default)]
pub(super) struct Drivers(BTreeMap<EntityId, Driver>);

fn end_of(course: &Course) -> u64 {
    match course {
        Course::Position(movement) => movement.number,
        Course::Steps(first, steps) => first.saturating_add(steps.len() as u64).saturating_sub(1),
    }
}

impl Drivers {
    pub fn intake(&mut self) -> impl Steer {
        |entities: &mut Entities, index: usize, command: &v1::Command, env: &Env<'_>| {
            _ = self.take_course(entities, index, command, env)
        }
    }

    fn take_course(
        &mut self,
        entities: &mut Entities,
        index: usize,
        command: &v1::Command,
        env: &Env<'_>,
    ) -> Option<()> {
        let Some(v1::command::Kind::Steer(steer)) = &command.kind else { return None };
        let (entity, course, session) =
            (entities.at(index)?, Course::from_bytes(&steer.course).ok()?, SessionId(command.session));
        let (id, is_steps) = (entity.id(), matches!(course, Course::Steps(..)));
        let may_steer = match entity.avatar {
            // An avatar's positions come as its movement, and a second way in would double its speed.
            Some(_) => entity.is_played_by(session) && is_steps,
            None => entity.body.extras().owner == Some(EntityId::from_bits(steer.avatar)),
        };
        if !may_steer || is_steps != (env.logic.info().motion == Motion::Steps) {
            return None;
        }
        if entity.avatar.is_none() && std::mem::replace(&mut entities.volatile_mut(index)?.driver, session) != session {
            entities.local_mut(index)?.movement = 0;
        }
        let new = || Driver { session, proxy: command.proxy.as_str().into(), heard: env.now, course: None, told: None };
        let driver = self.0.entry(id).or_insert_with(new);
        if driver.session != session || driver.proxy.as_str() != command.proxy {
            *driver = new();
        }
        driver.heard = env.now;
        if end_of(&course) <= entities.at(index)?.local.movement {
            driver.told = None;
        } else if driver.course.as_ref().is_none_or(|held| end_of(held) < end_of(&course)) {
            driver.course = Some(course);
        }
        Some(())
    }

    pub fn run(&mut self, scope: &mut CellScope<'_, '_>) {
        self.0.retain(|&id, driver| {
            let is_current = scope.env.now - driver.heard < DRIVER_LASTS;
            let Some((index, entity)) = scope.entities.find(id).filter(|(_, it)| is_current && !it.is_in_transit())
            else {
                return false;
            };
            match &driver.course {
                &Some(Course::Position(movement)) if entity.local.movement < movement.number => {
                    let last = scope
                        .entities
                        .volatile_mut(index)
                        .map(|it| std::mem::replace(&mut it.stepped, scope.ledger.tick()));
                    follow(scope, index, movement, last.unwrap_or_default());
                }
                Some(Course::Steps(first, steps)) => _ = take_steps(scope, index, *first, steps),
                _ => {}
            }
            true
        });
    }

    /// Once all else has moved them.
    pub fn confirm(&mut self, entities: &Entities, env: &mut Env<'_>) {
        for (&id, driver) in &mut self.0 {
            let Some(entity) = entities.get(id) else { continue };
            let state = Some((entity.local.movement, entity.body.pose));
            if std::mem::replace(&mut driver.told, state) != state {
                let stepped = v1::Stepped { entity: id.to_bits(), pose: Some(entity.pose_record()) };
                env.answer(&driver.proxy, driver.session, Answer::Stepped(stepped));
            }
        }
    }
}

/// To where its player has last asked it to be.
#[inline]
pub(super) fn move_avatar(scope: &mut CellScope<'_, '_>, index: usize) {
    if scope.entities.at(index).is_some_and(|entity| !entity.is_in_transit() && !entity.is_offline())
        && let Some(live) = scope.entities.live_mut(index)
        && let Some(movement) = live.wanted.take()
    {
        let last = std::mem::replace(&mut live.moved, scope.ledger.tick());
        follow(scope, index, movement, last);
    }
}

/// `last` is the tick of the movement before.
#[inline]
fn follow(scope: &mut CellScope<'_, '_>, index: usize, movement: Movement, last: Tick) {
    scope.entities.local_mut(index).into_iter().for_each(|local| local.movement = movement.number);
    let Some(entity) = scope.entities.at(index) else { return };
    let (wanted, tick, logic) = (movement.pose(), scope.ledger.tick(), scope.env.logic);
    if let Some(shown) =
        entity.local.shown.filter(|_| wanted.check().is_ok() && logic.info().motion == Motion::Positions)
    {
        let elapsed = (scope.env.clock.tick_length() * (tick - last).clamp(1, 1000) as u32).min(ELAPSED_MAX);
        let pose =
            logic.follow(&entity.body, scope.host.replication.shown(shown), wanted, elapsed, &Around::new(scope, tick));
        effects::steer(scope, index, pose);
    }
}

/// Each step uses up a tick. Those that could never be made up for are dropped, or the player would lag for good.
fn take_steps(scope: &mut CellScope<'_, '_>, index: usize, first: u64, steps: &[Step]) -> Option<()> {
    let (now, applied) = (scope.ledger.tick(), scope.entities.at(index)?.local.movement);
    let ticks_left = (now - scope.entities.volatile_mut(index)?.stepped).min(CATCH_UP_TICKS_MAX);
    let too_old = steps.len().saturating_sub(ticks_left as usize + STEPS_WAITING_MAX);
    let new = (first..u64::MAX).zip(steps).skip(too_old).filter(|&(number, _)| number > applied);
    for ((number, step), tick) in new.take(STEPS_PER_TICK_MAX).zip(now.0 - ticks_left..now.0) {
        scope.entities.local_mut(index)?.movement = number;
        scope.entities.volatile_mut(index)?.stepped = Tick(tick + 1);
        let entity = scope.entities.at(index)?;
        let seen = scope.host.replication.shown(entity.local.shown?);
        let pose = scope.env.logic.step(&entity.body, seen, step.unpack(), &Around::new(scope, now));
        effects::steer(scope, index, pose);
    }
    Some(())
}
