//! Brings each message to its entity, wherever that has gone, or back to its sender.

use super::Cell;
use crate::env::Env;
use pvw_game::Parting;
use pvw_game::host::Call;
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{CellId, EntityId, SessionId};

/// Entities that answer each other for ever go on through the outbox, and so cannot hold up a tick.
const DELIVERIES_PER_STEP_MAX: usize = 8192;
/// Messages kept for an absent player. More are returned.
const MAIL_MAX: usize = 256;

impl Cell {
    /// Sends a letter that starts here. If the addressee is a ghost, that saves asking its home.
    pub(super) fn post_letter(&mut self, from: EntityId, to: EntityId, content: Content, env: &Env<'_>) {
        let letter = v1::Letter { to: to.to_bits(), from: from.to_bits(), content: Some(content), tried: None };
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
        while let Some(letter) = self.letters.pop_front() {
            let id = EntityId::from_bits(letter.to);
            let next = match self.entities.get(id) {
                Some(entity) => entity.destination().or((deliveries >= DELIVERIES_PER_STEP_MAX).then_some(self.id)),
                None if CellId::home_of_entity(id) == self.id => {
                    self.direct(letter, env);
                    continue;
                }
                None => Some(CellId::home_of_entity(id)),
            };
            match next {
                Some(cell) => self.promise(cell, Kind::Letter(letter), env),
                None => {
                    deliveries += 1;
                    self.deliver(letter, env);
                }
            }
        }
    }

    fn deliver(&mut self, letter: v1::Letter, env: &mut Env<'_>) {
        let (id, from) = (EntityId::from_bits(letter.to), EntityId::from_bits(letter.from));
        let Some(index) = self.entities.index_of(id) else { return };
        let Some(entity) = self.entities.at_mut(index) else { return };
        let is_away = entity.is_offline() || (self.id.is_home() && entity.avatar.is_some());
        match &letter.content {
            Some(Content::Evict(session))
                if entity.avatar.as_ref().is_some_and(|avatar| avatar.session == SessionId(*session)) =>
            {
                self.end_session(index, Parting::Replaced, env);
            }
            Some(Content::Edited(session)) => {
                if let Some(avatar) = entity.avatar.as_mut().filter(|avatar| avatar.session == SessionId(*session)) {
                    avatar.edits_open = avatar.edits_open.saturating_sub(1);
                    self.touch(id);
                    self.recorder.hurry();
                }
            }
            Some(Content::Evict(_)) | None => {}
            // What comes back is never turned away, and is bounded by what the entity sent.
            Some(Content::Message(_)) if is_away && entity.mail.len() >= MAIL_MAX => self.send_back(letter, env),
            _ if is_away => {
                entity.mail.push(v1::Letter { tried: None, ..letter });
                self.touch(id);
            }
            Some(Content::Message(message)) => self.run_logged(index, Call::Message(from, message), env),
            Some(Content::Returned(message)) => self.run_logged(index, Call::Returned(from, message), env),
        }
    }

    pub(super) fn send_back(&mut self, letter: v1::Letter, env: &Env<'_>) {
        if let Some(Content::Message(message)) = letter.content {
            let (gone, sender) = (EntityId::from_bits(letter.to), EntityId::from_bits(letter.from));
            self.post_letter(gone, sender, Content::Returned(message), env);
        }
    }
}
