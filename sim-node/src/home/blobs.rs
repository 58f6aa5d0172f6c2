//! A home's share of the blobs. Each is in the journal only until it has an object of its own.

use crate::env::Env;
use crate::ledger::{Damage, Journaled, Ledger, tables};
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
    Write(BlobId),
    Read(BlobId, Address),
}

#[derive(Debug)]
pub(super) struct Blobs {
    index: Journaled<BlobId, v1::Blob>,
    pub requests: StoreRequests<Job>,
}

tables!(Blobs: index);

fn name_of(id: BlobId) -> String {
    names::blob(&id.to_string())
}

fn copy(id: &[u8], content: Option<Bytes>) -> Message {
    Message::Blob(v1::BlobCopy { id: Bytes::copy_from_slice(id), content })
}

impl Blobs {
    pub fn restore(index: BTreeMap<BlobId, v1::Blob>, mut requests: StoreRequests<Job>) -> Self {
        for (id, body) in index.iter().filter_map(|(&id, blob)| Some((id, blob.pending.clone()?))) {
            requests.start(Job::Write(id), Request::Create { name: name_of(id), body });
        }
        Self { index: Journaled::new(Key::Blob, index), requests }
    }

    /// A blob that is damaged is made good when its bytes are next stored.
    pub fn keep(&mut self, body: Bytes, damage: &mut Damage) -> BlobId {
        let id = BlobId::of(&body);
        let name = name_of(id);
        if !self.index.contains_key(&id) {
            self.index.insert(id, v1::Blob { pending: Some(body.clone()) });
            self.requests.start(Job::Write(id), Request::Create { name, body });
        } else if damage.has(&name) {
            damage.clear(&name);
            self.requests.start(Job::Write(id), Request::Replace { name, body });
        }
        id
    }

    pub fn serve(&mut self, proxy: &Address, wanted: &[u8], post: &mut Post) {
        match wanted.try_into().ok().and_then(|id| self.index.get_key_value(&BlobId(id))) {
            Some((&id, v1::Blob { pending: None })) => {
                let job = Job::Read(id, proxy.clone());
                if self.requests.tags().count() < READS_MAX && self.requests.tags().all(|open| *open != job) {
                    self.requests.start(job, Request::Get { name: name_of(id) });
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
        match self.requests.handle(env.now, ticket, result) {
            Some((Job::Write(id), Ok(Reply::Created))) if !ledger.is_stopped() => {
                _ = self.index.insert(id, v1::Blob::default())
            }
            Some((Job::Read(id, proxy), Ok(Reply::Found(content)))) => {
                ledger.damage.clear(&name_of(id));
                env.post.send(&proxy, copy(&id.0, Some(content)))
            }
            Some((Job::Read(id, proxy), outcome)) => {
                ledger.damage.note(&name_of(id), &outcome.err().unwrap_or_else(|| StoreError::missing(&name_of(id))));
                env.post.send(&proxy, copy(&id.0, None));
            }
            _ => {}
        }
    }
}
