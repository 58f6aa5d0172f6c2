//! Brings each letter to its entity, wherever that has gone, or back to its sender.

use super::Cell;
use super::entity::Entity;
use super::handlers::log_failure;
use super::records::{by_id, read_message, read_parcel, read_party};
use crate::env::Env;
use pvw_game::host::{Call, Fault};
use pvw_game::{Parting, Refusal};
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{CellId, EntityId, SessionId};

/// Entities that answer each other for ever go on through the outbox, and so cannot hold up a tick.
const DELIVERIES_PER_STEP_MAX: usize = 8192;
/// Letters that wait with one entity. More are returned.
pub(super) const MAIL_MAX: usize = 256;
pub(super) const GONE: &str = "it is gone";

fn can_return(letter: &v1::Letter) -> bool {
    letter.from != 0 && matches!(letter.content, Some(Content::Message(_) | Content::Deal(_)))
}

impl Cell {
    pub(super) fn post_letter(&mut self, from: EntityId, to: EntityId, content: Content, env: &Env<'_>) {
        self.post_to(from, by_id(to), content, env);
    }

    /// Sends a letter that starts here. If the addressee is a ghost, that saves asking its home.
    pub(super) fn post_to(
        &mut self,
        from: EntityId,
        v1::Party { id, path }: v1::Party,
        content: Content,
        env: &Env<'_>,
    ) {
        let (to, letter) = (
            EntityId::from_bits(id),
            v1::Letter { to: id, path, from: from.to_bits(), content: Some(content), tried: None },
        );
        match self.ghosts.get(to).map(|ghost| ghost.cell) {
            Some(cell) if cell != self.id && self.entities.get(to).is_none() => {
                self.promise(cell, Kind::Letter(letter), env)
            }
            _ => self.letters.push_back(letter),
        }
    }

    /// Leaves no letter in hand, since only the outbox and mail are stored.
    pub(super) fn route_letters(&mut self, env: &mut Env<'_>) {
        let mut deliveries = 0;
        loop {
            let Some(letter) = self.letters.pop_front() else {
                // What is left of blocks' mail is stored, and waits for the next tick.
                match (deliveries < DELIVERIES_PER_STEP_MAX).then(|| self.open_block_mail(env)).flatten() {
                    Some(count) => deliveries += count,
                    None => return,
                }
                continue;
            };
            let id = EntityId::from_bits(letter.to);
            let is_by_name = letter.to == 0 && !letter.path.is_empty();
            let home = if is_by_name { CellId::home_of_path(&letter.path) } else { CellId::home_of_entity(id) };
            let next = match self.entities.get(id) {
                _ if deliveries >= DELIVERIES_PER_STEP_MAX
                    && (is_by_name || self.entities.get(id).is_some_and(Entity::is_resident)) =>
                {
                    Some(self.id)
                }
                Some(entity) => entity.destination(),
                None => (home != self.id).then_some(home),
            };
            match (next, self.entities.index_of(id)) {
                (Some(cell), _) => self.promise(cell, Kind::Letter(letter), env),
                (None, None) if is_by_name => self.resolve(letter, env),
                (None, None) => self.direct(letter, env),
                (None, Some(index)) => {
                    deliveries += 1;
                    if self.deliver(index, letter, env) {
                        self.touch(id);
                    }
                    self.drop_if_untouched(id, env);
                }
            }
        }
    }

    /// Tries the letters that wait with an entity again, in order.
    pub(super) fn open_mail(&mut self, id: EntityId, env: &mut Env<'_>) {
        let mut all_wait = true;
        for letter in self.entities.get_mut(id).map(Entity::take_mail).unwrap_or_default() {
            match self.entities.index_of(id) {
                Some(index) => all_wait &= self.deliver(index, letter, env),
                None => self
                    .letters
                    .push_back(v1::Letter { to: if letter.path.is_empty() { letter.to } else { 0 }, ..letter }),
            }
        }
        if !all_wait {
            self.touch(id);
        }
    }

    pub(super) fn is_away(&self, entity: &Entity) -> bool {
        entity.is_offline() || entity.is_foreign || (self.id.is_home() && entity.avatar.is_some())
    }

    /// Returns whether it is left to wait with the entity, which is resident.
    fn deliver(&mut self, index: usize, mut letter: v1::Letter, env: &mut Env<'_>) -> bool {
        let Some(entity) = self.entities.at(index) else { return false };
        let (id, is_free, is_away) = (entity.id(), entity.is_free(), self.is_away(entity));
        let is_rested = entity.rare.as_ref().is_none_or(|rare| rare.rests_until <= self.tick);
        let session = entity.avatar.as_ref().map(|avatar| avatar.session);
        let outcome = match &mut letter.content {
            Some(Content::Settlement(settlement)) => {
                self.settle(index, std::mem::take(settlement), env);
                Ok(())
            }
            Some(Content::Edited(edited)) => {
                self.note_edited(index, SessionId(*edited));
                Ok(())
            }
            Some(Content::Deal(deal)) => match self.why_hopeless(index, deal, env) {
                Some(reason) => Err(Fault::Refused(reason.into())),
                None if is_free && is_rested => {
                    self.join_deal(index, std::mem::take(deal), env);
                    Ok(())
                }
                None => return self.hold(index, letter, env),
            },
            Some(Content::Evict(ended) | Content::Kick(v1::Kick { session: ended, .. }))
                if session != Some(SessionId(*ended)) =>
            {
                Ok(())
            }
            None => Ok(()),
            _ if !is_free => return self.hold(index, letter, env),
            Some(Content::Evict(_)) => {
                self.end_session(index, Parting::Replaced, "you have logged in from somewhere else", env);
                Ok(())
            }
            Some(Content::Kick(kick)) => {
                self.end_session(index, Parting::Kicked, &kick.reason, env);
                Ok(())
            }
            Some(Content::Order(order)) => {
                self.obey(index, order, env);
                Ok(())
            }
            _ if is_away => return self.hold(index, letter, env),
            Some(Content::Message(parcel)) => {
                let from = (letter.from != 0).then_some(EntityId::from_bits(letter.from));
                self.run(index, Call::Message(from, &read_message(parcel)), env).map(drop)
            }
            Some(Content::Returned(v1::Returned { parcel, to, reason })) => {
                let to = &read_party(to.get_or_insert_default());
                self.run(index, Call::Returned { to, parcel: &read_parcel(parcel), reason }, env).map(drop)
            }
            Some(Content::Answered(v1::ServiceAnswer { key, request, reply, failure })) => {
                let reply = reply.as_deref().ok_or(failure.as_str());
                self.run(index, Call::Answered { key, request: &read_parcel(request), reply }, env).map(drop)
            }
        };
        match outcome {
            Err(Fault::Unable(_)) => return self.hold(index, letter, env),
            Err(Fault::Panicked(_)) if !can_return(&letter) => return self.hold(index, letter, env),
            Err(Fault::Refused(reason) | Fault::Panicked(reason)) => {
                log_failure(id, &reason);
                self.send_back(letter, reason, env);
            }
            Ok(()) => {}
        }
        false
    }

    /// What comes back to an entity is never turned away, and is bounded by what it sent. A backend's message has
    /// been accepted already.
    fn hold(&mut self, index: usize, letter: v1::Letter, env: &mut Env<'_>) -> bool {
        let Some(entity) = self.entities.at_mut(index) else { return false };
        if entity.mail().len() >= MAIL_MAX && (can_return(&letter) || matches!(letter.content, Some(Content::Order(_))))
        {
            self.send_back(letter, "its mail is full".into(), env);
            return false;
        }
        entity.rare().mail.push(v1::Letter { tried: None, ..letter });
        self.book_mail(index, env);
        true
    }

    pub(super) fn send_back(&mut self, letter: v1::Letter, reason: Refusal, env: &mut Env<'_>) {
        let (to, reason) = (v1::Party { id: letter.to, path: letter.path }, reason.to_string());
        match letter.content {
            Some(Content::Message(parcel)) if letter.from == 0 => {
                tracing::warn!("dropping the message {:?} for {:?}: {reason:?}", parcel.name, to.path);
            }
            Some(Content::Message(parcel)) => {
                let returned = v1::Returned { parcel: Some(parcel), to: Some(to), reason };
                self.post_letter(
                    EntityId::default(),
                    EntityId::from_bits(letter.from),
                    Content::Returned(returned),
                    env,
                );
            }
            Some(Content::Deal(deal)) => self.call_off(deal, to, reason, env),
            Some(Content::Order(order)) => self.give_verdict(&order, Err(reason), env),
            Some(Content::Answered(answer)) => {
                tracing::warn!("dropping the answer to the call {:?} of entity {}: {reason:?}", answer.key, to.id);
            }
            _ => {}
        }
    }
}
