//! A home's share of the blobs. Each is in the journal only until it has an object of its own.

use super::Cell;
use super::durable::Key;
use crate::env::Env;
use bytes::Bytes;
use pvw_game::BlobId;
use pvw_proto::{Message, v1};
use pvw_store::{Errands, Reply, Request, StoreError, Ticket, names};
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
    pub index: BTreeMap<BlobId, v1::Blob>,
    pub errands: Errands<Job>,
}

impl Blobs {
    pub fn new(index: BTreeMap<BlobId, v1::Blob>, errands: Errands<Job>) -> Self {
        let mut blobs = Self { index: BTreeMap::new(), errands };
        index.into_iter().for_each(|(id, blob)| blobs.add(id, blob));
        blobs
    }

    fn add(&mut self, id: BlobId, blob: v1::Blob) {
        if let Some(body) = blob.pending.clone() {
            self.errands.start(Job::Write(id), Request::Create { name: names::blob(&id.to_string()), body });
        }
        self.index.insert(id, blob);
    }
}

fn copy(id: &[u8], content: Option<Bytes>) -> Message {
    Message::Blob(v1::BlobCopy { id: Bytes::copy_from_slice(id), content })
}

impl Cell {
    pub(super) fn keep_blob(&mut self, bytes: Bytes) -> BlobId {
        let id = BlobId::of(&bytes);
        let name = names::blob(&id.to_string());
        if !self.blobs.index.contains_key(&id) {
            self.blobs.add(id, v1::Blob { pending: Some(bytes) });
            self.recorder.touch(Key::Blob(id));
        } else if self.damage.has(&name) {
            self.damage.clear(&name);
            self.blobs.errands.start(Job::Write(id), Request::Replace { name, body: bytes });
        }
        id
    }

    pub(super) fn serve_blob(&mut self, proxy: &Address, wanted: &[u8], env: &mut Env<'_>) {
        let Blobs { index, errands } = &mut self.blobs;
        match wanted.try_into().ok().and_then(|id| index.get_key_value(&BlobId(id))) {
            Some((&id, v1::Blob { pending: None })) => {
                let job = Job::Read(id, proxy.clone());
                if errands.tags().count() < READS_MAX && errands.tags().all(|open| *open != job) {
                    errands.start(job, Request::Get { name: names::blob(&id.to_string()) });
                }
            }
            found => env.post.send(proxy, copy(wanted, found.and_then(|(_, blob)| blob.pending.clone()))),
        }
    }

    /// A blob that is damaged stops nothing else, and is made good when its bytes are next stored.
    pub(super) fn handle_blob(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, env: &mut Env<'_>) {
        match self.blobs.errands.handle(env.now, ticket, result) {
            Some((Job::Write(id), Ok(Reply::Created))) if !self.stopped => {
                self.blobs.index.insert(id, v1::Blob::default());
                self.recorder.touch(Key::Blob(id));
            }
            Some((Job::Read(id, proxy), Ok(Reply::Found(content)))) => {
                self.damage.clear(&names::blob(&id.to_string()));
                env.post.send(&proxy, copy(&id.0, Some(content)))
            }
            Some((Job::Read(id, proxy), outcome)) => {
                let name = names::blob(&id.to_string());
                self.damage.note(&name, &outcome.err().unwrap_or_else(|| StoreError::missing(&name)));
                env.post.send(&proxy, copy(&id.0, None));
            }
            _ => {}
        }
    }
}
