//! Brings each letter to its entity, wherever that has gone, or back to its sender.

use super::Cell;
use super::entity::Entity;
use super::handlers::LAND_WAIT;
use super::mail::{self, MAIL_FULL};
use super::records::{by_id, read_message, read_parcel, read_party};
use super::returns::{Undelivered, message_name};
use crate::env::Env;
use pvw_game::Parting;
use pvw_game::host::{Call, Fault};
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{CellId, EntityId, SessionId};

/// Entities that answer each other for ever go on through the outbox, and so cannot hold up a tick.
const DELIVERIES_PER_STEP_MAX: usize = 8192;
pub(super) const GONE: &str = "it is gone";

fn can_return(letter: &v1::Letter) -> bool {
    letter.from != 0 && matches!(letter.content, Some(Content::Message(_) | Content::Deal(_)))
}

impl Cell {
    pub(super) fn post_letter(&mut self, from: EntityId, to: EntityId, content: Content, env: &Env<'_>) {
        self.post_to(from, by_id(to), content, env);
    }

    pub(super) fn post_to(
        &mut self,
        from: EntityId,
        v1::Party { id, path }: v1::Party,
        content: Content,
        env: &Env<'_>,
    ) {
        self.post(v1::Letter { to: id, path, from: from.to_bits(), content: Some(content), ..Default::default() }, env);
    }

    /// Sends a letter that starts here. If the addressee is a ghost, that saves asking its home.
    pub(super) fn post(&mut self, letter: v1::Letter, env: &Env<'_>) {
        let to = EntityId::from_bits(letter.to);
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
                    None if self.collect_charges(env) => {}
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
                    if let Some(letter) = self.deliver(index, letter, env) {
                        self.hold_if_room(index, letter, env);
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
        let Some(rare) = self.entities.get_mut(id).and_then(|entity| entity.rare.as_deref_mut()) else { return };
        let (mail, waited_since) = (std::mem::take(&mut rare.mail), rare.mail_waits_since.take());
        for letter in mail {
            let Some(index) = self.entities.index_of(id) else {
                self.letters.push_back(v1::Letter { to: if letter.path.is_empty() { letter.to } else { 0 }, ..letter });
                continue;
            };
            let kept = self.deliver(index, letter, env);
            all_wait &= kept.is_some();
            if let Some(rare) = self.entities.get_mut(id).map(Entity::rare) {
                rare.mail.extend(kept);
                rare.mail_waits_since = rare.mail_waits_since.map(|since| waited_since.unwrap_or(since));
            }
        }
        self.entities.index_of(id).into_iter().for_each(|index| self.book_mail(index, env));
        if !all_wait {
            self.touch(id);
        }
    }

    pub(super) fn is_away(&self, entity: &Entity) -> bool {
        entity.is_offline() || entity.is_foreign || (self.id.is_home() && entity.avatar.is_some())
    }

    /// Whether its next letter waits for land. Later ones keep their order behind it, unless the land does not come.
    pub(super) fn mail_waits_for_land(entity: &Entity, env: &Env<'_>) -> bool {
        let since = entity.rare.as_ref().and_then(|rare| rare.mail_waits_since);
        since.is_some_and(|since| env.tick() - since < env.ticks_in(LAND_WAIT))
    }

    /// Gives the letter back if it must wait with the entity, which is resident.
    fn deliver(&mut self, index: usize, mut letter: v1::Letter, env: &mut Env<'_>) -> Option<v1::Letter> {
        let entity = self.entities.at(index)?;
        let is_held_up = Self::mail_waits_for_land(entity, env);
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
            Some(Content::Charge(bytes)) => {
                self.charge(id, *bytes, env);
                Ok(())
            }
            Some(Content::Returned(returned)) if !env.logic.may_handle_return(message_name(returned)) => {
                self.give_up_return(
                    id.to_bits(),
                    std::mem::take(returned),
                    "the game has no handler for its return".into(),
                    env,
                );
                Ok(())
            }
            Some(Content::Deal(deal)) => match self.why_hopeless(index, deal, env) {
                Some(reason) => Err(Fault::Refused(reason.into())),
                None if is_free && is_rested => {
                    self.join_deal(index, std::mem::take(deal), env);
                    Ok(())
                }
                None => return Some(letter),
            },
            Some(Content::Evict(ended) | Content::Kick(v1::Kick { session: ended, .. }))
                if session != Some(SessionId(*ended)) =>
            {
                Ok(())
            }
            None => Ok(()),
            _ if !is_free => return Some(letter),
            Some(Content::Evict(_)) => {
                let has_ended =
                    self.end_session(index, Parting::Replaced, "you have logged in from somewhere else", env);
                return (!has_ended).then_some(letter);
            }
            Some(Content::Kick(kick)) => {
                return (!self.end_session(index, Parting::Kicked, &kick.reason, env)).then_some(letter);
            }
            Some(Content::Order(order)) => self.obey(index, order, env),
            _ if is_away || is_held_up => return Some(letter),
            Some(Content::Message(parcel)) => {
                let from = (letter.from != 0).then_some(EntityId::from_bits(letter.from));
                self.run_noted(index, Call::Message(from, &read_message(parcel)), letter.cause, env)
            }
            Some(Content::Returned(v1::Returned { parcel, to, reason, .. })) => {
                let to = &read_party(to.get_or_insert_default());
                self.run_noted(index, Call::Returned { to, parcel: &read_parcel(parcel), reason }, None, env)
            }
            Some(Content::Answered(v1::ServiceAnswer { key, request, reply, failure })) => {
                let reply = reply.as_deref().ok_or(failure.as_str());
                self.run_noted(index, Call::Answered { key, request: &read_parcel(request), reply }, None, env)
            }
        };
        match outcome {
            Err(Fault::Early(_)) => {
                self.entities.at_mut(index)?.rare().mail_waits_since.get_or_insert(env.tick());
                return Some(letter);
            }
            Err(Fault::Unable(_)) => return Some(letter),
            Err(Fault::Panicked(_)) if !can_return(&letter) => return Some(letter),
            Err(Fault::Panicked(reason)) => self.send_back(letter, Undelivered::Unjudged(reason), env),
            Err(Fault::Refused(reason)) => self.send_back(letter, Undelivered::Refused(reason), env),
            Ok(()) => {}
        }
        None
    }

    fn hold_if_room(&mut self, index: usize, letter: v1::Letter, env: &mut Env<'_>) {
        let Some(entity) = self.entities.at_mut(index) else { return };
        if !mail::fits(entity.mail(), &letter) {
            return self.send_back(letter, Undelivered::Unjudged(MAIL_FULL.into()), env);
        }
        entity.rare().mail.push(v1::Letter { tried: None, ..letter });
        self.book_mail(index, env);
    }
}
