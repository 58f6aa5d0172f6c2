//! Runs the game's handlers, and applies what they staged.

use super::entity::Entity;
use super::{Cell, SERIALS_UNSTORED_MAX};
use crate::env::Env;
use bytes::Bytes;
use pvw_feed::{Delay, Departure, Sighting, Tier};
use pvw_game::Refusal;
use pvw_game::host::{Call, Effects, Surroundings};
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_world::{DVec3, EntityId, GridPoint, PackedOrientation, Patch, PatchRect, Pose, Tick};
use std::time::Duration;

pub(super) struct Around<'a> {
    cell: &'a Cell,
    tick: Tick,
    tick_length: Duration,
}

impl Surroundings for Around<'_> {
    fn tick(&self) -> Tick {
        self.tick
    }

    fn tick_length(&self) -> Duration {
        self.tick_length
    }

    fn fresh_id(&self, nth: u64) -> Option<EntityId> {
        let serial = self.cell.next_serial.checked_add(nth)?;
        EntityId::born_in(self.cell.id, serial)
            .filter(|_| serial - self.cell.recorder.stored_serial < SERIALS_UNSTORED_MAX)
    }

    fn visit(&self, centre: DVec3, metres: f64, each: &mut dyn FnMut(&Sighting, u64)) {
        let Cell { audience, ghosts, entities, .. } = self.cell;
        // Entities are filed by where they were a tick ago, so look one patch further.
        let rect = PatchRect::around(Patch::of(centre), Patch::radius_for(metres) + 1);
        audience.publisher.within(rect).for_each(|own| each(own, 0));
        for ghost in ghosts.entities().within(rect) {
            if entities.get(ghost.id).is_none_or(Entity::is_in_transit) {
                let shown_at = ghosts.get(ghost.id).and_then(|seen| ghosts.tick_of(seen.cell));
                each(ghost, shown_at.map_or(1, |tick| self.tick - tick));
            }
        }
    }
}

/// Says whether that changed anything.
fn change<T: PartialEq>(value: &mut T, staged: Option<T>) -> bool {
    staged.is_some_and(|staged| std::mem::replace(value, staged) != *value)
}

impl Cell {
    pub(super) fn surroundings(&self, env: &Env<'_>) -> Around<'_> {
        Around { cell: self, tick: env.tick(), tick_length: env.clock.tick_length() }
    }

    /// Returns the handler's reply.
    pub(super) fn run(&mut self, index: usize, call: Call<'_>, env: &mut Env<'_>) -> Result<Bytes, Refusal> {
        let entity = self.entities.at(index).ok_or("the entity is gone")?;
        assert!(entity.is_resident(), "a handler would change entity {}, which is frozen", entity.body.id);
        let effects = env.logic.run(call, &entity.body, &self.surroundings(env))?;
        Ok(self.apply(index, effects, matches!(call, Call::Input(_)), env))
    }

    /// For handlers whose refusal no client waits for.
    pub(super) fn run_logged(&mut self, index: usize, call: Call<'_>, env: &mut Env<'_>) {
        if let Err(refusal) = self.run(index, call, env) {
            let id = self.entities.at(index).map(|entity| entity.body.id).unwrap_or_default();
            tracing::debug!("a handler of entity {id} failed: {:?}", refusal.to_string());
        }
    }

    fn apply(&mut self, index: usize, effects: Effects, is_input: bool, env: &mut Env<'_>) -> Bytes {
        let Effects { pose, components, ties, ticking, despawn, spawns, messages, events, edits, reply } = effects;
        if let Some(pose) = pose {
            self.set_pose(index, pose);
        }
        let Some(Entity { body, handoffs, shown, .. }) = self.entities.at_mut(index) else { return reply };
        let (id, handoffs) = (body.id, *handoffs);
        let is_restyled = change(&mut body.components, components) | change(&mut body.ties, ties);
        if let Some(shown) = shown.filter(|_| is_restyled) {
            self.audience.publisher.set_appearance(shown, body.appearance());
        }
        if change(&mut body.ticking, ticking) || is_restyled {
            self.touch(id);
        }
        if despawn {
            self.forget(id, Departure::Despawned);
            if handoffs > 0 {
                self.tell_home(v1::Notice { id: id.to_bits(), handoffs, owner: None }, env);
            }
        }
        for body in spawns {
            self.next_serial += 1;
            self.touch(body.id);
            self.install(Entity::new(body), env);
        }
        messages.into_iter().for_each(|(to, message)| self.post_letter(id, to, Content::Message(message), env));
        edits
            .into_iter()
            .for_each(|(position, block)| self.start_edit(position, block, is_input.then_some(index), env));
        env.outlet.events.extend(events);
        reply
    }

    pub(super) fn set_pose(&mut self, index: usize, pose: Pose) {
        let Some(entity) = self.entities.at_mut(index).filter(|entity| entity.body.pose != pose) else { return };
        let turned = std::mem::replace(&mut entity.body.pose, pose).orientation != pose.orientation;
        entity.pose_unstored = true;
        self.recorder.touch_poses();
        if let Some(shown) = entity.shown {
            let delay = Delay::Within(self.tick, Tier::ZERO);
            self.audience.publisher.set_point(shown, GridPoint::nearest(pose.position), delay);
            if turned {
                self.audience.publisher.set_orientation(shown, PackedOrientation::pack(pose.orientation), delay);
            }
        }
    }
}
