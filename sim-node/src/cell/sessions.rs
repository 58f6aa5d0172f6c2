//! Carries out what players send: movements, numbered inputs, and leaving.

use super::Cell;
use super::durable::Key;
use super::entity::{Avatar, Entity};
use super::steering::LEAP;
use crate::env::Env;
use pvw_feed::RoutedMovement;
use pvw_feed::frame::{INPUTS_OPEN_MAX, LAG_PER_TICK};
use pvw_game::host::Call;
use pvw_game::{Parting, Refusal};
use pvw_proto::v1::answer::Kind as Answer;
use pvw_proto::v1::command::Kind;
use pvw_proto::{Message, v1};
use pvw_role::settings::millis;
use pvw_world::{CellId, EntityId, SessionId};
use std::collections::BTreeMap;
use std::time::Duration;

pub(super) const SESSION_OVER: &str = "the session is over";
/// Of each kind. More are dropped, and made up for by the next movement or by a resend.
const EARLY_MAX: usize = 4096;
/// More wait for the next tick, so that one client cannot take a tick for itself.
const INPUTS_PER_TICK_MAX: usize = 32;
/// A proxy vouches for each client every two seconds.
pub(super) const DROPPED_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Early {
    movements: Vec<RoutedMovement>,
    commands: Vec<v1::Command>,
}

impl Early {
    fn into_message(self, cell: CellId) -> Message {
        let mut movements = Vec::new();
        self.movements.iter().for_each(|movement| movement.write(&mut movements));
        Message::Commands(v1::Commands {
            cell: cell.0,
            movements: movements.into(),
            commands: self.commands,
            forwarded: true,
        })
    }
}

impl Entity {
    fn avatar_in(&mut self, session: SessionId) -> Option<&mut Avatar> {
        self.avatar.as_deref_mut().filter(|avatar| avatar.online && avatar.session == session)
    }
}

impl Cell {
    pub(super) fn receive_commands(&mut self, batch: v1::Commands, env: &mut Env<'_>) {
        let mut onward = BTreeMap::<CellId, Early>::new();
        let next_cell =
            |cell: &Self, id| cell.handoffs.recently_sent.get(&id).filter(|_| !batch.forwarded).map(|to| to.0);
        // Two short loops wait for many cache misses at once, where one long loop would wait for each in turn.
        let movements: Vec<_> = RoutedMovement::read_all(&batch.movements).collect();
        let indices: Vec<_> = movements.iter().map(|movement| self.entities.index_of(movement.entity)).collect();
        for (movement, index) in movements.into_iter().zip(indices) {
            if !self.take_movement(index, movement, env) {
                let kept = next_cell(self, movement.entity).map_or(&mut self.early, |to| onward.entry(to).or_default());
                kept.movements.extend((kept.movements.len() < EARLY_MAX).then_some(movement));
            }
        }
        for command in batch.commands {
            if let Some(command) = self.take_command(command, env) {
                let to = next_cell(self, EntityId::from_bits(command.entity));
                let kept = to.map_or(&mut self.early, |to| onward.entry(to).or_default());
                kept.commands.extend((kept.commands.len() < EARLY_MAX).then_some(command));
            }
        }
        onward.into_iter().for_each(|(to, commands)| env.send(to, commands.into_message(to)));
        if self.id.is_home() {
            self.early = Early::default();
        }
    }

    /// Commands can overtake the handoff of their entity, which takes another lane.
    pub(super) fn admit_early_commands(&mut self, env: &mut Env<'_>) {
        let Early { movements, commands } = std::mem::take(&mut self.early);
        for movement in movements {
            self.take_movement(self.entities.index_of(movement.entity), movement, env);
        }
        for command in commands {
            self.take_command(command, env);
        }
    }

    /// False if the entity is not here.
    #[inline]
    fn take_movement(&mut self, index: Option<usize>, routed: RoutedMovement, env: &mut Env<'_>) -> bool {
        let (RoutedMovement { session, movement, .. }, entity) =
            (routed, index.and_then(|at| self.entities.at_mut(at)));
        let Some(entity) = entity.filter(|entity| !entity.is_in_transit()) else { return false };
        let applied = entity.movement;
        if let Some(avatar) = entity.avatar_in(session) {
            avatar.heard = env.now;
            if movement.number > avatar.wanted.map_or(applied, |wanted| wanted.number) {
                avatar.wanted = Some(movement);
            } else if applied.saturating_sub(movement.number) > LEAP / 2 {
                index.into_iter().for_each(|index| self.tell_of_teleport(index, env));
            }
        }
        true
    }

    /// Gives the command back if the entity is not here.
    fn take_command(&mut self, command: v1::Command, env: &mut Env<'_>) -> Option<v1::Command> {
        let index = self.entities.index_of(EntityId::from_bits(command.entity));
        let Some(entity) = index.and_then(|index| self.entities.at_mut(index)).filter(|entity| !entity.is_in_transit())
        else {
            return Some(command);
        };
        let session = SessionId(command.session);
        if let Some(Kind::Steer(steer)) = &command.kind {
            self.take_course(index?, session, &command.proxy, steer, env);
            return None;
        }
        let Some(avatar) = entity.avatar_in(session) else {
            let (name, proxy) = (entity.body.name().to_owned(), command.proxy.as_str().into());
            if !self.repeat_papers(&name, session, &proxy, env) {
                self.recorder.bid_farewell(session, proxy, &SESSION_OVER.into());
            }
            return None;
        };
        avatar.heard = env.now;
        if command.connection > avatar.connection {
            (avatar.connection, avatar.proxy) = (command.connection, command.proxy.as_str().into());
            self.recorder.touch(Key::Entity(EntityId::from_bits(command.entity)));
        }
        match command.kind? {
            Kind::Input(input) if input.number <= avatar.stored_input => {
                let outcome = avatar.outcomes.iter().find(|outcome| outcome.number == input.number)?;
                env.answer(&avatar.proxy, session, Answer::Outcome(outcome.clone()));
            }
            Kind::Input(input) => {
                let is_open = input.number - input.acknowledged.min(avatar.stored_input) <= INPUTS_OPEN_MAX;
                if input.number > avatar.last_input && is_open {
                    avatar.inputs.insert(input.number, input);
                }
            }
            Kind::Steer(_) => {}
            Kind::Find(_) => self.announce_avatar(index?, env),
            Kind::Leave(_) => avatar.wants_to_leave = true,
        }
        None
    }

    /// One tick's worth of what the entity's player has sent.
    #[inline]
    pub(super) fn run_avatar(&mut self, index: usize, env: &mut Env<'_>) {
        let is_avatar = |entity: &&mut Entity| entity.avatar.is_some() && !entity.is_in_transit();
        let Some(entity) = self.entities.at_mut(index).filter(is_avatar) else { return };
        let is_free = entity.is_free();
        let Some(avatar) = entity.avatar.as_deref_mut().filter(|avatar| avatar.online) else { return };
        let (has_inputs, wants_to_leave) = (!avatar.inputs.is_empty(), avatar.wants_to_leave);
        let is_silent = env.now - avatar.heard > millis(env.settings.session.timeout_ms);
        let is_dropped = env.now - avatar.heard > DROPPED_AFTER;
        let has_changed = is_free && avatar.dropped != is_dropped;
        let id = entity.body.id;

        if let Some(movement) = avatar.wanted.take() {
            let last = std::mem::replace(&mut avatar.moved, self.tick);
            self.follow_movement(index, movement, last, env);
        }
        if has_changed && self.notify(index, Call::Connection(!is_dropped), env) {
            self.avatar_at(index).into_iter().for_each(|(_, avatar)| avatar.dropped = is_dropped);
            self.touch(id);
        }
        if has_inputs && is_free {
            self.run_inputs(index, env);
        }
        if wants_to_leave && is_free {
            self.end_session(index, Parting::Left, "you left", env);
        } else if is_silent && is_free {
            self.end_session(index, Parting::Dropped, "nothing was heard from you for too long", env);
        }
    }

    fn avatar_at(&mut self, index: usize) -> Option<(EntityId, &mut Avatar)> {
        let entity = self.entities.at_mut(index)?;
        Some((entity.body.id, entity.avatar.as_deref_mut()?))
    }

    fn run_inputs(&mut self, index: usize, env: &mut Env<'_>) {
        let mut applied = None;
        for _ in 0..INPUTS_PER_TICK_MAX {
            let has_room = self.has_room();
            let Some((_, avatar)) = self.avatar_at(index).filter(|(_, avatar)| has_room && avatar.edits_open == 0)
            else {
                break;
            };
            let Some(input) = avatar.inputs.remove(&avatar.last_input.saturating_add(1)) else { break };
            let lag = self.tick.0.saturating_sub(input.seen) as f64 + input.lag as f64 / LAG_PER_TICK;
            let outcome = self.run_or_wait(index, Call::Input(&input.body, lag), env);
            let Some((id, avatar)) = self.avatar_at(index) else { break };
            let (refused, body) = match outcome {
                Some(Ok(reply)) => (false, reply),
                Some(Err(fault)) => (true, Refusal::from(fault).to_string().into()),
                None => {
                    avatar.inputs.insert(input.number, input);
                    break;
                }
            };
            avatar.last_input = input.number;
            avatar.outcomes.retain(|outcome| outcome.number > input.acknowledged.min(avatar.stored_input));
            avatar.outcomes.push_back(v1::Outcome { number: input.number, refused, body });
            applied = Some(input.number);
            self.touch(id);
            self.recorder.hurry();
        }
        if let Some((number, (_, avatar))) = applied.zip(self.avatar_at(index)) {
            env.answer(&avatar.proxy, avatar.session, Answer::Applied(number));
        }
    }

    /// One of its edits in another cell has been carried out.
    pub(super) fn note_edited(&mut self, index: usize, session: SessionId) {
        if let Some((id, avatar)) = self.avatar_at(index).filter(|(_, avatar)| avatar.session == session) {
            avatar.edits_open = avatar.edits_open.saturating_sub(1);
            self.touch(id);
            self.recorder.hurry();
        }
    }

    /// A stored record holds the avatar's inputs up to `through`.
    pub(super) fn commit_inputs(&mut self, id: EntityId, through: u64, env: &mut Env<'_>) {
        let Some(avatar) = self.entities.get_mut(id).and_then(|entity| entity.avatar.as_deref_mut()) else { return };
        let told = avatar.stored_input;
        avatar.stored_input = told.max(through.min(avatar.finished_input()));
        for outcome in avatar.outcomes.iter().filter(|outcome| told < outcome.number && outcome.number <= through) {
            env.answer(&avatar.proxy, avatar.session, Answer::Outcome(outcome.clone()));
        }
    }

    /// The avatar then goes home, by an ordinary handoff. False while its handler waits for land.
    pub(super) fn end_session(&mut self, index: usize, why: Parting, reason: &str, env: &mut Env<'_>) -> bool {
        let is_online = self.avatar_at(index).is_some_and(|(_, avatar)| avatar.online);
        if is_online && !self.notify(index, Call::Leave(why), env) {
            return false;
        }
        let Some((id, avatar)) = self.avatar_at(index).filter(|_| is_online) else { return true };
        (avatar.online, avatar.edits_open, avatar.inputs) = (false, 0, BTreeMap::new());
        avatar.outcomes.clear();
        let (session, proxy) = (avatar.session, avatar.proxy.clone());
        self.recorder.bid_farewell(session, proxy, &reason.to_owned().into());
        self.touch(id);
        self.entities.at_mut(index).into_iter().for_each(|entity| entity.change_extras(|extras| extras.journey = None));
        self.unmount(index, env);
        self.orphan_riders(id, env);
        self.check_place(index, env);
        true
    }

    /// Tells the avatar's proxy that it is here.
    pub(super) fn announce_avatar(&self, index: usize, env: &mut Env<'_>) {
        let Some(entity) = self.entities.at(index) else { return };
        // An avatar that is still at home may have a login that is not stored yet, and a welcome is a promise.
        let Some(avatar) = entity.avatar.as_deref().filter(|avatar| avatar.online && entity.shown.is_some()) else {
            return;
        };
        let found = v1::Found {
            route: Some(v1::Route { entity: entity.body.id.to_bits(), cell: self.id.0, handoffs: entity.handoffs }),
            position: Some(entity.body.pose.position.into()),
            last_input: avatar.last_input,
            space: self.space.0,
        };
        env.answer(&avatar.proxy, avatar.session, Answer::Found(found));
    }

    /// Turns the proxy toward the avatar's new cell, and sends on what waited here.
    pub(super) fn redirect_session(&mut self, id: EntityId, to: CellId, env: &mut Env<'_>) {
        let Some(entity) = self.entities.get_mut(id) else { return };
        let route = v1::Route { entity: id.to_bits(), cell: to.0, handoffs: entity.handoffs + 1 };
        let Some(avatar) = entity.avatar.as_deref_mut().filter(|avatar| avatar.online) else { return };
        env.answer(&avatar.proxy, avatar.session, Answer::Route(route));

        let inputs = std::mem::take(&mut avatar.inputs).into_values().map(Kind::Input);
        let command = |kind| v1::Command {
            entity: route.entity,
            session: avatar.session.0,
            proxy: avatar.proxy.to_string(),
            connection: avatar.connection,
            kind: Some(kind),
        };
        let commands: Vec<_> = inputs.chain(avatar.wants_to_leave.then_some(Kind::Leave(true))).map(command).collect();
        if !commands.is_empty() {
            env.send(to, Early { movements: Vec::new(), commands }.into_message(to));
        }
    }
}
