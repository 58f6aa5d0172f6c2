//! A home's share of the blobs. Each is in the journal only until it has an object of its own.

use crate::env::Env;
use crate::ledger::{Damage, Draft, Journaled, Ledger, Table};
use crate::stored::Key;
use bytes::Bytes;
use pvw_game::BlobId;
use pvw_proto::{Message, v1};
use pvw_role::Post;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::Address;
use std::collections::BTreeMap;

/// Further requests are dropped, and their proxies ask again.
const READS_MAX: usize = 16;

#[derive(Debug, PartialEq)]
pub(super) enum Job {
    /// With its generation.
    Write(BlobId, u64),
    Read(BlobId, u64, Address),
}

#[derive(Debug)]
pub(super) struct Blobs {
    index: Journaled<BlobId, v1::Blob>,
    /// How many it has ever deleted.
    deleted: u64,
    pub requests: StoreRequests<Job>,
}

impl Table for Blobs {
    fn has_changes(&self) -> bool {
        self.index.has_changes()
    }

    fn write(&mut self, draft: &mut Draft) {
        draft.header.deleted_blobs = self.deleted;
        self.index.write(draft);
    }
}

fn name_of(id: BlobId, generation: u64) -> String {
    names::blob(&id.to_string(), generation)
}

fn copy(id: &[u8], content: Option<Bytes>) -> Message {
    Message::Blob(v1::BlobCopy { id: Bytes::copy_from_slice(id), content })
}

impl Blobs {
    pub fn restore(index: BTreeMap<BlobId, v1::Blob>, deleted: u64, mut requests: StoreRequests<Job>) -> Self {
        for (&id, &v1::Blob { ref pending, generation }) in &index {
            let write = |body| {
                requests.start(Job::Write(id, generation), Request::Create { name: name_of(id, generation), body })
            };
            pending.clone().into_iter().for_each(write);
        }
        Self { index: Journaled::new(Key::Blob, index), deleted, requests }
    }

    /// A blob that is damaged is made good when its bytes are next stored.
    pub fn keep(&mut self, body: Bytes, damage: &mut Damage) -> BlobId {
        let id = BlobId::of(&body);
        let generation = self.index.get(&id).map_or(self.deleted, |blob| blob.generation);
        let (name, job) = (name_of(id, generation), Job::Write(id, generation));
        if !self.index.contains_key(&id) {
            self.index.insert(id, v1::Blob { pending: Some(body.clone()), generation });
            self.requests.start(job, Request::Create { name, body });
        } else if damage.has(&name) {
            damage.clear(&name);
            self.requests.start(job, Request::Replace { name, body });
        }
        id
    }

    /// Says whether there was one.
    pub fn delete(&mut self, id: &[u8], ledger: &mut Ledger) -> bool {
        let Some((id, blob)) = id.try_into().ok().map(BlobId).and_then(|id| Some((id, self.index.remove(&id)?))) else {
            return false;
        };
        self.deleted += 1;
        ledger.damage.clear(&name_of(id, blob.generation));
        ledger.delete_after_commit([name_of(id, blob.generation)]);
        true
    }

    pub fn serve(&mut self, proxy: &Address, wanted: &[u8], post: &mut Post) {
        match wanted.try_into().ok().and_then(|id| self.index.get_key_value(&BlobId(id))) {
            Some((&id, &v1::Blob { pending: None, generation })) => {
                let job = Job::Read(id, generation, proxy.clone());
                if self.requests.tags().count() < READS_MAX && self.requests.tags().all(|open| *open != job) {
                    self.requests.start(job, Request::Get { name: name_of(id, generation) });
                }
            }
            found => post.send(proxy, copy(wanted, found.and_then(|(_, blob)| blob.pending.clone()))),
        }
    }

    /// A blob that is damaged stops nothing else.
    pub fn handle(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        ledger: &mut Ledger,
        env: &mut Env<'_>,
    ) {
        let Some((job, outcome)) = self.requests.handle(env.now, ticket, result) else { return };
        let (Job::Write(id, generation) | Job::Read(id, generation, _)) = job;
        let (name, is_deleted) =
            (name_of(id, generation), self.index.get(&id).is_none_or(|it| it.generation != generation));
        match (job, outcome) {
            (Job::Write(..), _) if ledger.is_stopped() => {}
            (Job::Write(..), _) if is_deleted => ledger.delete_after_commit([name]),
            (Job::Write(..), Ok(Reply::Created)) => _ = self.index.insert(id, v1::Blob { pending: None, generation }),
            (Job::Write(..), _) => {}
            (Job::Read(..), _) if is_deleted => {}
            (Job::Read(.., proxy), Ok(Reply::Found(content))) => {
                ledger.damage.clear(&name);
                env.post.send(&proxy, copy(&id.0, Some(content)))
            }
            (Job::Read(.., proxy), outcome) => {
                ledger.damage.note(&name, &outcome.err().unwrap_or_else(|| StoreError::missing(&name)));
                env.post.send(&proxy, copy(&id.0, None));
            }
        }
    }
}
