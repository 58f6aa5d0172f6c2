//! Stores a chunk as an object once its entry in the journal has many edits, and verifies the object before the chunk
//! leaves memory, which may hold the last good copy.

use super::cache::Own;
use super::chunk_store::ChunkStore;
use crate::ledger::Ledger;
use crate::stored::land::blank_entry;
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::{Chunk, Patch, Time};
use std::time::Duration;

/// With this many, an entry's edits are folded into a new object: after a pause since the last, or at once.
const EDITS_MAX: usize = 64;
const PAUSE: Duration = Duration::from_secs(2);
const EDITS_UNPAUSED: usize = 1024;
/// So much data counts as one edit.
const BYTES_PER_EDIT: usize = 64;
/// Objects that are read back at once.
const CHECKS_MAX: usize = 256;

fn weight(entry: &v1::ChunkEntry) -> usize {
    entry.edits.len() + entry.data.values().map(Message::encoded_len).sum::<usize>() / BYTES_PER_EDIT
}

pub(super) fn is_heavy(entry: &v1::ChunkEntry) -> bool {
    weight(entry) >= EDITS_MAX
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Check {
    #[default]
    Due,
    Reading,
    Passed,
    Failed,
}

/// Of one loaded chunk.
#[derive(Debug, Default)]
pub(super) struct SaveState {
    is_writing: bool,
    written: Option<Time>,
    check: Check,
}

impl SaveState {
    /// It is in use again, so its object is read back anew before it leaves.
    pub fn note_use(&mut self) {
        if self.check == Check::Passed {
            self.check = Check::Due;
        }
    }

    pub fn is_last_copy(&self) -> bool {
        self.check == Check::Failed
    }

    fn is_due(&self, entry: &v1::ChunkEntry, now: Time) -> bool {
        let limit = if self.written.is_none_or(|last| now - last >= PAUSE) { EDITS_MAX } else { EDITS_UNPAUSED };
        !self.is_writing && (weight(entry) >= limit || self.is_last_copy())
    }
}

#[derive(Debug)]
pub(super) enum Job {
    /// With the part of the entry that the object takes in.
    Write {
        object: String,
        of: Box<v1::ChunkEntry>,
    },
    Verify {
        at: Patch,
        object: String,
    },
}

#[derive(Debug)]
pub(super) struct Saver {
    pub requests: StoreRequests<Job>,
    /// Loaded chunks whose objects are still to be read back, though they stay in memory.
    unverified: Vec<Patch>,
}

/// A cell that has stopped for a successor writes nothing more.
fn may_write(ledger: &Ledger) -> bool {
    !ledger.is_stopped() || ledger.is_stopped_for_good()
}

impl Saver {
    pub fn new(requests: StoreRequests<Job>) -> Self {
        Self { requests, unverified: Vec::new() }
    }

    pub fn writes(&self) -> usize {
        self.requests.tags().filter(|job| matches!(job, Job::Write { .. })).count()
    }

    pub fn save_if_due(&mut self, at: Patch, store: &mut ChunkStore, ledger: &mut Ledger, now: Time) {
        let found = store.territory.entries.get(&at).zip(store.cache.loaded(at));
        let Some((entry, own)) = found.filter(|(entry, own)| own.saving.is_due(entry, now) && may_write(ledger)) else {
            return;
        };
        (own.saving.is_writing, own.saving.written) = (true, Some(now));
        let of = v1::ChunkEntry {
            object: entry.object.clone(),
            edits: entry.edits.clone(),
            data: entry.data.clone(),
            ..blank_entry(at)
        };
        let (data, object) = (own.data.clone(), names::chunk(at, &ledger.next_object_mark()));
        let blocks =
            store.cache.get(at).and_then(|resident| resident.blocks()).map(Chunk::to_bytes).unwrap_or_default();
        let body = v1::StoredChunk { blocks: blocks.into(), data, has_gaps: false }.encode_to_vec().into();
        ledger.write_object(&mut self.requests, Job::Write { object: object.clone(), of: of.into() }, object, body);
    }

    /// Whether it may leave memory now. If its object is still to be read back, that is started.
    pub fn may_unload(&mut self, at: Patch, own: &mut Own, entry: Option<&v1::ChunkEntry>) -> bool {
        let Some(object) = entry.or(own.indexed.as_ref()).and_then(|entry| entry.object.clone()) else { return true };
        if own.saving.check == Check::Due && self.requests.tags().count() < CHECKS_MAX {
            own.saving.check = Check::Reading;
            self.requests.start(Job::Verify { at, object: object.clone() }, Request::Verify { names: vec![object] });
        }
        own.saving.check == Check::Passed
    }

    pub fn verify_all(&mut self, store: &mut ChunkStore) {
        self.unverified = store.cache.iter().filter(|(_, it)| it.own.is_some()).map(|(at, _)| at).collect();
        self.unverified.sort_unstable();
        self.verify_more(store);
    }

    fn verify_more(&mut self, store: &mut ChunkStore) {
        while let Some(at) = self.unverified.pop_if(|_| self.requests.tags().count() < CHECKS_MAX) {
            if let Some(own) = store.cache.loaded(at) {
                own.saving.note_use();
                self.may_unload(at, own, store.territory.entries.get(&at));
            }
        }
    }

    pub fn handle(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        store: &mut ChunkStore,
        ledger: &mut Ledger,
        now: Time,
    ) {
        match self.requests.handle(now, ticket, result) {
            Some((Job::Write { object, of }, outcome)) => {
                finish_write(object, &of, outcome == Ok(Reply::Created), store, ledger)
            }
            Some((Job::Verify { at, object }, outcome))
                if let Some(own) = store.cache.loaded(at).filter(|own| own.saving.check == Check::Reading) =>
            {
                own.saving.check = if outcome.is_ok() { Check::Passed } else { Check::Failed };
                if outcome.is_err() && may_write(ledger) {
                    tracing::warn!("chunk {}, {} is stored anew from memory, since {object} is damaged", at.x, at.z);
                    store.entry_mut(at);
                    self.save_if_due(at, store, ledger, now);
                }
            }
            _ => {}
        }
        self.verify_more(store);
    }
}

/// The next record names the new object, and drops the edits that it holds.
fn finish_write(object: String, of: &v1::ChunkEntry, is_stored: bool, store: &mut ChunkStore, ledger: &mut Ledger) {
    let at = of.chunk();
    // A load that began meanwhile goes by the old object, and needs the edits.
    let was_writing = store.cache.loaded(at).is_some_and(|own| std::mem::take(&mut own.saving.is_writing));
    let is_current = store.territory.entries.get(&at).is_some_and(|entry| entry.object == of.object);
    if !(is_stored && was_writing && is_current && may_write(ledger)) {
        return ledger.abandon_object(object);
    }
    let entry = store.entry_mut(at);
    entry.edits.retain(|index, block| of.edits.get(index) != Some(block));
    entry.data.retain(|index, data| of.data.get(index) != Some(data));
    ledger.keep_object(&object);
    ledger.delete_after_commit(entry.object.replace(object));
    store.cache.loaded(at).into_iter().for_each(|own| own.saving.check = Check::Due);
    store.cache.note_change(at);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_that_was_just_saved_waits_unless_its_edits_pile_up() {
        let entry = |edits: usize| v1::ChunkEntry {
            edits: (0..edits as u32).map(|it| (it, "stone".into())).collect(),
            ..Default::default()
        };
        let saved = SaveState { written: Some(Time::ZERO), ..SaveState::default() };
        let are_due = |now| [EDITS_MAX - 1, EDITS_MAX, EDITS_UNPAUSED].map(|edits| saved.is_due(&entry(edits), now));
        assert_eq!([Time::ZERO, Time::ZERO + PAUSE].map(are_due), [[false, false, true], [false, true, true]]);
    }
}
