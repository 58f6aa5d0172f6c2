//! Runs the game's handlers, and applies what they staged.

use super::Cell;
use super::entity::Entity;
use super::records::{write_parcel, write_party};
use crate::env::Env;
use bytes::Bytes;
use pvw_feed::{Delay, Departure, Tier};
use pvw_game::host::{Call, Changes, Effects, Fault, Outgoing};
use pvw_game::{BlobId, Listeners, Refusal};
use pvw_proto::v1;
use pvw_proto::v1::land_order::Kind as Order;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{BlockPos, CellId, EntityId, Geometry, GridPoint, PackedOrientation, Pose, SpaceId};

/// Says whether that changed anything.
fn change<T: PartialEq>(value: &mut T, staged: Option<T>) -> bool {
    staged.is_some_and(|staged| std::mem::replace(value, staged) != *value)
}

fn event(SpaceId(space): SpaceId, listeners: Listeners, body: Bytes) -> v1::Event {
    use v1::event::Listeners as To;
    let (listeners, metres) = match listeners {
        Listeners::Player(avatar) => (Some(To::Avatar(avatar.to_bits())), 0.0),
        Listeners::Near(centre, metres) => (Some(To::Near(centre.into())), metres),
        Listeners::Channel(name) => (Some(To::Channel(name)), 0.0),
        _ => (None, 0.0),
    };
    v1::Event { body, listeners, metres, space }
}

pub(super) fn log_failure(id: EntityId, reason: &Refusal) {
    tracing::debug!("a handler of entity {id} failed: {:?}", reason.to_string());
}

impl Cell {
    /// Returns the handler's reply.
    pub(super) fn run(&mut self, index: usize, call: Call<'_>, env: &mut Env<'_>) -> Result<Bytes, Fault> {
        let (entity, serial) =
            (self.entities.at(index).ok_or(Refusal::from("the entity is gone"))?, self.mint.next_serial.get());
        assert!(entity.is_free(), "a handler would change entity {}, which is frozen", entity.id());
        let outcome = env.logic.run(call, &entity.body, &self.surroundings(env, env.tick()));
        let effects = outcome.inspect_err(|_| self.mint.next_serial.set(serial))?;
        Ok(self.apply(index, effects, matches!(call, Call::Input(..)), env))
    }

    /// For handlers whose refusal nobody waits for.
    pub(super) fn run_logged(&mut self, index: usize, call: Call<'_>, env: &mut Env<'_>) {
        if let Err(fault) = self.run(index, call, env) {
            log_failure(self.entities.at(index).map(Entity::id).unwrap_or_default(), &fault.into());
        }
    }

    #[inline]
    pub(super) fn run_tick_handler(&mut self, index: usize, env: &mut Env<'_>) {
        let waits = |entity: &Entity| entity.is_fast && self.scouting.is_waiting(entity.id());
        let runs = |entity: &&Entity| entity.body.ticking && entity.is_present() && self.has_room() && !waits(entity);
        let (Some(entity), serial) = (self.entities.at(index).filter(runs), self.mint.next_serial.get()) else {
            return;
        };
        match env.logic.tick(&entity.body, &self.surroundings(env, self.tick)) {
            Ok(Effects { pose, changes: None }) => pose.into_iter().for_each(|pose| self.steer_to(index, pose)),
            Ok(effects) if entity.is_free() => drop(self.apply(index, effects, false, env)),
            outcome => {
                self.mint.next_serial.set(serial);
                outcome.err().into_iter().for_each(|fault| log_failure(entity.id(), &fault.into()));
            }
        }
    }

    pub(super) fn run_engine(&mut self, env: &mut Env<'_>) {
        let has_room = self.has_room();
        let Some(mut engine) = self.engine.take_if(|_| has_room) else { return };
        let ghosts = self.ghosts.entities().all().map(|ghost| (ghost.id, false));
        let present = ghosts.chain(self.audience.publisher.all().map(|own| (own.id, true))).collect();
        let staged = engine.tick(present, &self.surroundings(env, self.tick));
        self.engine = Some(engine);
        for (id, effects) in staged {
            self.entities
                .index_of(id)
                .into_iter()
                .zip([effects])
                .for_each(|(index, effects)| drop(self.apply(index, effects, false, env)));
        }
    }

    pub(super) fn apply(
        &mut self,
        index: usize,
        Effects { pose, changes }: Effects,
        is_input: bool,
        env: &mut Env<'_>,
    ) -> Bytes {
        let Some(changes) = changes else {
            pose.into_iter().for_each(|pose| self.steer_to(index, pose));
            return Bytes::new();
        };
        let Changes { components, extras, ticking, teleports, despawn, outgoing, reply } = *changes;
        let Some(Entity { body, shown, rare, .. }) = self.entities.at_mut(index) else { return reply };
        let (id, space) = (body.id, body.space);
        let is_restyled =
            change(&mut body.components, components) | change(&mut body.extras, extras.map(|extras| extras.boxed()));
        if let Some(shown) = shown.filter(|_| is_restyled) {
            self.audience.publisher.set_appearance(shown, body.appearance());
        }
        let has_acted = is_restyled || !outgoing.is_empty();
        let is_first_act = has_acted && rare.as_mut().is_some_and(|rare| std::mem::take(&mut rare.is_untouched));
        if change(&mut body.ticking, ticking) || is_restyled || is_first_act {
            let parent = self.mounts.parent_of(id);
            self.touch(id);
            self.take_note(index, env);
            if self.mounts.parent_of(id) != parent {
                self.check_reach(id, env);
            }
        }
        match pose {
            Some(pose) if teleports => self.teleport(index, pose, env),
            Some(pose) => self.steer_to(index, pose),
            None => {}
        }
        if despawn {
            self.despawn(id, env);
        }
        outgoing.into_iter().for_each(|one| self.send_out((id, space), one, is_input.then_some(index), env));
        reply
    }

    /// Brings all that follows from an entity's state up to date.
    pub(super) fn take_note(&mut self, index: usize, env: &Env<'_>) {
        self.entities.note_liveliness(index);
        self.entities.at_mut(index).into_iter().for_each(Entity::note_size);
        self.note_mount(index);
        self.note_thing(index);
        self.book_timers(index);
        self.note_journey(index, env);
        self.check_place(index, env);
    }

    pub(super) fn despawn(&mut self, id: EntityId, env: &mut Env<'_>) {
        let Some((handoffs, mail)) = self.entities.get_mut(id).map(|entity| (entity.handoffs, entity.take_mail()))
        else {
            return;
        };
        self.forget(id, Departure::Despawned);
        self.orphan_riders(id, env);
        if handoffs > 0 {
            self.tell_home(v1::Notice { id: id.to_bits(), handoffs, owner: None }, env);
        }
        // A letter by name brings a thing back into being.
        for letter in mail {
            self.letters.push_back(v1::Letter { to: if letter.path.is_empty() { letter.to } else { 0 }, ..letter });
        }
    }

    /// `input_of` is the avatar whose input it is part of.
    pub(super) fn send_out(
        &mut self,
        (from, space): (EntityId, SpaceId),
        one: Outgoing,
        input_of: Option<usize>,
        env: &mut Env<'_>,
    ) {
        match one {
            Outgoing::Spawn(body) => {
                self.touch(body.id);
                self.install(Entity::new(body), env);
            }
            Outgoing::Message(to, parcel) => {
                let to = write_party(to);
                self.note_tie(from, EntityId::from_bits(to.id));
                self.post_to(from, to, Content::Message(write_parcel(parcel)), env)
            }
            Outgoing::Deal { id, parties, parcel, deadline } => {
                let seats =
                    parties.into_iter().map(|party| v1::Seat { party: Some(write_party(party)), ..Default::default() });
                let parcel = Some(write_parcel(parcel));
                self.advance_deal(
                    v1::Deal { id: id.to_bits(), parcel, deadline: deadline.0, seats: seats.collect() },
                    env,
                );
            }
            Outgoing::Call { key, parcel, ticks } => {
                let call = v1::ServiceCall {
                    key,
                    caller: from.to_bits(),
                    request: Some(write_parcel(parcel)),
                    ticks,
                    deadline: 0,
                };
                self.promise(CellId::home_of_entity(from), Kind::Call(call), env);
            }
            Outgoing::Blob(bytes) => self.promise(CellId::home_of_blob(&BlobId::of(&bytes).0), Kind::Blob(bytes), env),
            Outgoing::Event(listeners, body) => env.outlet.events.push(event(space, listeners, body)),
            Outgoing::Edit(BlockPos { chunk, index }, block) => {
                let waiter =
                    self.await_order(input_of.filter(|_| {
                        space != self.space || !self.land.owns(chunk) || !env.topology.spaces.is_open(space)
                    }));
                self.order(space, chunk, Order::Edit(v1::Edit { index, block, waiter }), env);
            }
            Outgoing::BlockMessage(BlockPos { chunk, index }, parcel) => {
                let (from, parcel, waiter) = (from.to_bits(), Some(write_parcel(parcel)), self.await_order(input_of));
                self.order(space, chunk, Order::Letter(v1::BlockLetter { index, from, parcel, waiter }), env);
            }
            Outgoing::CreateSpace(blueprint) => self.wish(v1::wish::Kind::Create((*blueprint).into())),
            Outgoing::DeleteSpace(name) => self.wish(v1::wish::Kind::Delete(name)),
            Outgoing::TurnedBack(reason) => {
                if let Some(avatar) = self.entities.get(from).and_then(|it| it.avatar.as_ref()).filter(|it| it.online) {
                    env.answer(&avatar.proxy, avatar.session, v1::answer::Kind::TurnedBack(reason));
                }
            }
            Outgoing::Metric(name, metric) => env.outlet.metrics.push((name, metric)),
        }
    }

    fn note_tie(&mut self, from: EntityId, to: EntityId) {
        let (entities, ghosts) = (&self.entities, &self.ghosts);
        let place = |id| match entities.get(id) {
            Some(entity) => Some(entity.body.pose.position),
            None => ghosts.get(id).map(|ghost| ghost.sighting.point.metres()),
        };
        if self.geometry == Geometry::Flat {
            self.load.survey.note_message(|| Some([place(from)?, place(to)?]));
        }
    }

    /// Moves it as far as it may move itself: one that is carried can only turn.
    #[inline]
    pub(super) fn steer_to(&mut self, index: usize, pose: Pose) {
        match self.entities.at(index).filter(|entity| entity.is_mounted) {
            Some(rider) => self.set_pose(index, Pose { orientation: pose.orientation, ..rider.body.pose }, false),
            None => self.set_pose(index, pose, false),
        }
    }

    /// A leap is shown to all at once, whatever their bounds.
    #[inline]
    pub(super) fn set_pose(&mut self, index: usize, pose: Pose, leaps: bool) {
        let Some(entity) = self.entities.at_mut(index).filter(|entity| entity.body.pose != pose) else { return };
        let turned = std::mem::replace(&mut entity.body.pose, pose).orientation != pose.orientation;
        if let Some(shown) = entity.shown {
            let delay = if leaps { Delay::Unknown } else { Delay::Within(self.tick, Tier::ZERO) };
            self.audience.publisher.set_point(shown, GridPoint::nearest(pose.position), delay);
            if turned {
                self.audience.publisher.set_orientation(shown, PackedOrientation::pack(pose.orientation), delay);
            }
        }
        let has_changed_pace = entity.note_speed();
        self.handoffs.note_move(entity);
        if has_changed_pace {
            self.entities.note_liveliness(index);
        }
        self.entities.note_moved(index);
        self.recorder.touch_poses();
    }
}
