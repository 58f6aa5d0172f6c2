//! Runs the game's handlers, and applies what they staged.

use super::Cell;
use super::allowance::{Cost, TOO_MUCH, after_charge, is_refused, next_hop};
use super::chunks::{LAND_DAMAGED, Miss};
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
use std::time::Duration;

/// Says whether that changed anything.
fn change<T: PartialEq>(value: &mut T, staged: Option<T>) -> bool {
    staged.is_some_and(|staged| std::mem::replace(value, staged) != *value)
}

/// What a handler's effects follow from.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub cause: Option<v1::Cause>,
    /// The avatar whose input they are part of.
    pub input_of: Option<usize>,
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

/// How long a player's input, or a handler that something else waits for, itself waits for land.
pub(super) const LAND_WAIT: Duration = Duration::from_secs(5);

impl Cell {
    /// Tells a handler that has failed for want of what is on its way from one that has refused.
    fn judge(&self, fault: Fault, is_input: bool) -> Fault {
        match (fault, self.chunks.miss.get()) {
            (Fault::Refused(reason), Some(Miss::Land)) => Fault::Early(reason),
            (Fault::Refused(reason), Some(Miss::Ids)) if !is_input => Fault::Early(reason),
            (Fault::Refused(_), Some(Miss::Damaged)) => Fault::Unable(LAND_DAMAGED.into()),
            (fault, _) => fault,
        }
    }

    /// Returns the handler's reply.
    pub(super) fn run(&mut self, index: usize, call: Call<'_>, env: &mut Env<'_>) -> Result<Bytes, Fault> {
        self.run_for(index, call, None, env)
    }

    fn run_for(
        &mut self,
        index: usize,
        call: Call<'_>,
        cause: Option<v1::Cause>,
        env: &mut Env<'_>,
    ) -> Result<Bytes, Fault> {
        let (entity, serial) =
            (self.entities.at(index).ok_or(Refusal::from("the entity is gone"))?, self.mint.next_serial.get());
        assert!(entity.is_free(), "a handler would change entity {}, which is frozen", entity.id());
        let (id, is_input, mut around) =
            (entity.id(), matches!(call, Call::Input(..)), self.surroundings(env, env.tick()));
        let handler = || call.handler().concat();
        let seeds = entity.rare.as_ref().map(|rare| &rare.seeds).filter(|seeds| !seeds.is_empty());
        let former_seed = seeds.and_then(|seeds| seeds.get(&handler()).copied());
        (around.cause, around.seed) = (cause, former_seed);
        self.chunks.miss.set(None);
        self.mint.seed.set(None);
        let outcome = env.logic.run(call, &entity.body, &around).map_err(|fault| self.judge(fault, is_input));
        let entity = self.entities.at_mut(index).ok_or(Refusal::from("the entity is gone"))?;
        match self.mint.seed.get().filter(|_| matches!(outcome, Err(Fault::Early(_)))) {
            Some(seed) => _ = entity.rare().seeds.insert(handler(), seed),
            None if former_seed.is_some() => _ = entity.rare().seeds.remove(&handler()),
            None => {}
        }
        let effects = outcome.inspect_err(|_| self.mint.next_serial.set(serial))?;

        let mut origin = Origin { cause: cause.and_then(next_hop), input_of: None };
        if let Some((changes, avatar)) = effects.changes.as_deref().zip(entity.avatar.as_deref()).filter(|_| is_input) {
            let cost = Cost::of(changes, &entity.body, id);
            if is_refused(avatar.broadcast_until_ms.saturating_sub(env.millis()), &cost, changes, &entity.body) {
                self.mint.next_serial.set(serial);
                return Err(Fault::Refused(TOO_MUCH.into()));
            }
            self.charge(id, cost.bytes() as u64, env);
            let cause = Some(v1::Cause { avatar: id.to_bits(), since: changes.used_since.0, hops: 0 });
            origin = Origin { cause, input_of: Some(index) };
        } else {
            // An avatar's timers, returns and answers are its player's doing too.
            let is_own = match call {
                Call::Message(from, _) => from == Some(id),
                call => matches!(call, Call::Returned { .. } | Call::Answered { .. }),
            };
            let own =
                (is_own && entity.avatar.is_some()).then(|| v1::Cause { avatar: id.to_bits(), ..Default::default() });
            self.charges.note(env.now, cause.or(own), &effects, &entity.body);
        }
        Ok(self.apply_from(origin, index, effects, env))
    }

    pub(super) fn charge(&mut self, id: EntityId, bytes: u64, env: &Env<'_>) {
        if let Some(avatar) = self.entities.get_mut(id).and_then(|entity| entity.avatar.as_deref_mut()) {
            let rate = env.settings.session.broadcast_kib_per_s;
            avatar.broadcast_until_ms = after_charge(avatar.broadcast_until_ms, env.millis(), bytes, rate);
        }
    }

    /// Says whether it has posted any.
    pub(super) fn collect_charges(&mut self, env: &Env<'_>) -> bool {
        while let Some((avatar, bytes)) = self.charges.pop_due() {
            self.post_letter(EntityId::default(), avatar, Content::Charge(bytes), env);
        }
        !self.letters.is_empty()
    }

    pub(super) fn note_failure(&self, index: usize, handler: [&str; 2], fault: &Fault, env: &mut Env<'_>) {
        if let (Some(entity), Fault::Refused(reason) | Fault::Panicked(reason) | Fault::Unable(reason)) =
            (self.entities.at(index), fault)
        {
            env.failures.note(env.now, handler, &entity.body, reason);
        }
    }

    /// For handlers whose failure no client and no operator is told.
    pub(super) fn run_noted(
        &mut self,
        index: usize,
        call: Call<'_>,
        cause: Option<v1::Cause>,
        env: &mut Env<'_>,
    ) -> Result<(), Fault> {
        self.run_for(index, call, cause, env)
            .map(drop)
            .inspect_err(|fault| self.note_failure(index, call.handler(), fault, env))
    }

    /// `None` while the handler waits for land, and must be run again.
    pub(super) fn run_or_wait(
        &mut self,
        index: usize,
        call: Call<'_>,
        env: &mut Env<'_>,
    ) -> Option<Result<Bytes, Fault>> {
        let outcome = self.run(index, call, env);
        let Some(entity) = self.entities.at_mut(index) else { return Some(outcome) };
        let since = entity.rare.as_mut().and_then(|rare| rare.waits_since.take()).unwrap_or(env.tick());
        match outcome {
            Err(Fault::Early(_)) if env.tick() - since < env.ticks_in(LAND_WAIT) && !self.id.is_home() => {
                entity.rare().waits_since = Some(since);
                None
            }
            Err(Fault::Early(reason)) => Some(Err(Fault::Refused(reason))),
            outcome => Some(outcome),
        }
    }

    /// For handlers that tell the game of something. False while that waits for land, and must not happen yet.
    pub(super) fn notify(&mut self, index: usize, call: Call<'_>, env: &mut Env<'_>) -> bool {
        let outcome = self.run_or_wait(index, call, env);
        if let Some(Err(fault)) = &outcome {
            self.note_failure(index, call.handler(), fault, env);
        }
        outcome.is_some()
    }

    #[inline]
    pub(super) fn run_tick_handler(&mut self, index: usize, env: &mut Env<'_>) {
        let waits = |entity: &Entity| entity.is_fast && self.scouting.is_waiting(entity.id());
        let runs = |entity: &&Entity| entity.body.ticking && entity.is_present() && self.has_room() && !waits(entity);
        let (Some(entity), serial) = (self.entities.at(index).filter(runs), self.mint.next_serial.get()) else {
            return;
        };
        self.chunks.miss.set(None);
        match env.logic.tick(&entity.body, &self.surroundings(env, self.tick)) {
            Ok(Effects { pose, changes: None }) => pose.into_iter().for_each(|pose| self.steer_to(index, pose)),
            Ok(effects) if entity.is_free() => self.apply(index, effects, env),
            outcome => {
                self.mint.next_serial.set(serial);
                if let Err(fault) = outcome {
                    self.note_failure(index, ["tick", ""], &self.judge(fault, false), env);
                }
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
                .for_each(|(index, effects)| self.apply(index, effects, env));
        }
    }

    pub(super) fn apply(&mut self, index: usize, effects: Effects, env: &mut Env<'_>) {
        self.apply_from(Origin::default(), index, effects, env);
    }

    fn apply_from(
        &mut self,
        origin: Origin,
        index: usize,
        Effects { pose, changes }: Effects,
        env: &mut Env<'_>,
    ) -> Bytes {
        let Some(changes) = changes else {
            pose.into_iter().for_each(|pose| self.steer_to(index, pose));
            return Bytes::new();
        };
        let Changes { components, extras, ticking, teleports, despawn, outgoing, reply, .. } = *changes;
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
        outgoing.into_iter().for_each(|one| self.send_out((id, space), one, origin, env));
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

    pub(super) fn send_out(
        &mut self,
        (from, space): (EntityId, SpaceId),
        one: Outgoing,
        Origin { cause, input_of }: Origin,
        env: &mut Env<'_>,
    ) {
        match one {
            Outgoing::Spawn(body) => {
                self.touch(body.id);
                self.install(Entity::new(body), env);
            }
            Outgoing::Message(to, parcel) => {
                let (v1::Party { id: to, path }, content) =
                    (write_party(to), Some(Content::Message(write_parcel(parcel))));
                self.note_tie(from, EntityId::from_bits(to));
                let (from, from_block) = (from.to_bits(), from == EntityId::default());
                self.post(v1::Letter { to, path, from, from_block, content, cause, ..Default::default() }, env)
            }
            Outgoing::Deal { id, parties, parcel, deadline } => {
                let seats =
                    parties.into_iter().map(|party| v1::Seat { party: Some(write_party(party)), ..Default::default() });
                let parcel = Some(write_parcel(parcel));
                self.advance_deal(
                    v1::Deal { id: id.to_bits(), parcel, deadline: deadline.0, seats: seats.collect(), cause },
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
                self.order(space, chunk, Order::Letter(v1::BlockLetter { index, from, parcel, waiter, cause }), env);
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
