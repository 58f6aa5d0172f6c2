//! The end of a cell that was merged away or whose space is deleted, and what its correspondents do about it.
//!
//! It hands over its entities and land, empties its outbox, and leaves a testament of how far it applied each stream.
//! Senders take what lies beyond that to its heir.

use super::Cell;
use super::damage::RETRY_AFTER;
use super::durable::Key;
use super::entity::Status;
use crate::env::Env;
use crate::stored_land::decode_reply;
use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::promise::Kind;
use pvw_store::{Reply, Request, StoreError, Ticket, names};
use pvw_world::{CellId, EntityId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Closing {
    Open,
    /// It takes no more promises, and its last record is on the way.
    Recording,
    Testifying,
    Done,
}

impl Cell {
    pub(super) fn heir(&self, env: &Env<'_>) -> Option<CellId> {
        env.topology.cells.get(&self.id)?.heir
    }

    pub(super) fn retire(&mut self, env: &mut Env<'_>) {
        for (&gone, stream) in &self.outbox.streams {
            if !stream.queue.is_empty() && env.topology.is_retired(gone) && self.testaments.tags().all(|&of| of != gone)
            {
                self.testaments.start(gone, Request::Get { name: names::testament(gone) });
            }
        }
        let Some(heir) = self.heir(env) else { return };
        if heir.is_home() && !self.land.territory.is_empty() {
            self.raze(env);
            self.route_letters(env);
        }
        self.recorder.hurry();
        match self.closing {
            // It cannot retire during a backup, and what is sent to a closed cell waits until it has.
            Closing::Open if !self.land.territory.is_empty() || env.topology.backup_open => {}
            Closing::Open if !self.wishes.is_empty() => {}
            Closing::Open if self.entities.is_empty() && self.outbox.is_empty() => {
                self.closing = Closing::Recording;
                self.recorder.touch(Key::Header);
            }
            Closing::Open if self.entities.is_empty() => {
                let owed = self
                    .outbox
                    .streams
                    .iter()
                    .filter(|(_, stream)| stream.sent > 0 && stream.sent == stream.queue.len());
                owed.map(|(&to, _)| to).collect::<Vec<_>>().into_iter().for_each(|to| self.probe(to, env));
            }
            Closing::Recording if self.recorder.is_clean() => {
                self.closing = Closing::Testifying;
                let applied = self.all_applied().collect();
                let body = v1::Testament { heir: heir.0, applied }.encode_to_vec().into();
                self.testaments.start(self.id, Request::Create { name: names::testament(self.id), body });
            }
            _ => {}
        }
    }

    pub(super) fn handle_testament(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, env: &mut Env<'_>) {
        let Some((of, outcome)) = self.testaments.handle(env.now, ticket, result) else { return };
        if of == self.id {
            // If an earlier owner wrote it, it did so from the same last record.
            return (self.closing, env.outlet.news) = (Closing::Done, true);
        }
        let name = names::testament(of);
        match decode_reply::<v1::Testament>(&name, outcome) {
            Ok(_) if self.stopped => {}
            Ok(testament) => {
                self.damage.clear(&name);
                self.inherit(of, &testament, env);
            }
            Err(error) => {
                self.damage.note(&name, &error);
                self.testaments.start_at(env.now + RETRY_AFTER, of, Request::Get { name });
            }
        }
    }

    fn inherit(&mut self, gone: CellId, testament: &v1::Testament, env: &mut Env<'_>) {
        let heir = CellId(testament.heir);
        self.discharge(gone, testament.applied.get(&self.id.0).copied().unwrap_or_default(), env);
        while let Some((number, promise)) = self.outbox.pop(gone, u64::MAX) {
            self.recorder.touch(Key::Promise(gone, number));
            let Some(kind) = promise.kind else { continue };
            if let Kind::Handoff(handoff) = &kind
                && let Some(entity) = self.entities.get_mut(EntityId::from_bits(handoff.id))
            {
                entity.status = if entity.is_in_transit() { Status::InTransit(heir) } else { Status::Leaving(heir) };
                self.touch(EntityId::from_bits(handoff.id));
            }
            self.promise(heir, kind, env);
        }
    }
}
