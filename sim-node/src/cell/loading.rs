//! Loads a cell's own chunks, and stores one as an object once it has many edits.
//!
//! An edit never waits for a load. It goes into the chunk's entry in the journal, which lies on top of the object.

use super::Cell;
use super::durable::Key;
use crate::env::{Env, GroundChore};
use crate::stored_land::{blank_entry, decode_reply, lay_over, overlay_data};
use bytes::Bytes;
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Errands, Reply, Request, StoreError, Ticket, names};
use pvw_world::{Chunk, Patch, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// With this many, an entry's edits are folded into a new object: after a pause since the last, or at once.
const EDITS_MAX: usize = 64;
const FOLD_PAUSE: Duration = Duration::from_secs(2);
const EDITS_UNPAUSED: usize = 1024;
/// So much data counts as one edit.
const BYTES_PER_EDIT: usize = 64;
/// Objects that are read or written at once, and chunks that are generated at once.
const ERRANDS_MAX: usize = 16;
const CHORES_MAX: usize = 4;
/// Objects that are read back at one sweep.
const CHECKS_MAX: usize = 256;
const LOADS_PER_STEP_MAX: usize = 256;

#[derive(Debug)]
pub(super) enum Job {
    Load { at: Patch, object: String, number: u64 },
    Fold { object: String, of: Box<v1::ChunkEntry> },
    Verify { at: Patch, object: String },
}

/// What only a chunk's owner has.
#[derive(Debug, Default)]
pub(super) struct Own {
    pub data: BTreeMap<u32, v1::BlockData>,
    pub data_bytes: usize,
    pub timer_bytes: usize,
    /// Where the edits begin in its bytes.
    pub encoded: usize,
    /// Its shelf's entry, until it has one in the index.
    shelved: Option<v1::ChunkEntry>,
    is_folding: bool,
    folded: Option<Time>,
    check: Check,
}

/// A chunk's object is read back before the chunk leaves memory, which may hold the last good copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Check {
    #[default]
    Due,
    Reading,
    Passed,
    Failed,
}

impl Own {
    /// Whether it may leave memory now. If its object is still to be read back, that is started.
    pub fn may_unload(&mut self, at: Patch, entry: Option<&v1::ChunkEntry>, errands: &mut Errands<Job>) -> bool {
        let Some(object) = entry.or(self.shelved.as_ref()).and_then(|entry| entry.object.clone()) else { return true };
        if self.check == Check::Due && errands.tags().count() < CHECKS_MAX {
            self.check = Check::Reading;
            errands.start(Job::Verify { at, object: object.clone() }, Request::Verify { names: vec![object] });
        }
        self.check == Check::Passed
    }

    /// It is in use again, so its object is read back anew before it leaves.
    pub fn note_use(&mut self) {
        if self.check == Check::Passed {
            self.check = Check::Due;
        }
    }

    pub fn is_last_copy(&self) -> bool {
        self.check == Check::Failed
    }
}

fn weight(entry: &v1::ChunkEntry) -> usize {
    entry.edits.len() + entry.data.values().map(Message::encoded_len).sum::<usize>() / BYTES_PER_EDIT
}

pub(super) fn is_heavy(entry: &v1::ChunkEntry) -> bool {
    weight(entry) >= EDITS_MAX
}

impl Cell {
    /// The entry of a chunk that is owned, to be changed.
    pub(super) fn entry_mut(&mut self, at: Patch) -> &mut v1::ChunkEntry {
        self.recorder.touch(Key::Chunk(at));
        if !self.chunks.is_resident(at) {
            self.shelves.look_at(at);
        }
        let new = (!self.land.index.contains_key(&at)).then(|| {
            let shelved = self.chunks.loaded(at).and_then(|own| own.shelved.take());
            shelved.unwrap_or_else(|| v1::ChunkEntry { partial: self.has_shelf(at), ..blank_entry(at) })
        });
        self.land.index.entry(at).or_insert_with(|| new.unwrap_or_default())
    }

    /// `None` until its shelf has been read.
    fn whole_entry(&mut self, now: Time, at: Patch) -> Option<v1::ChunkEntry> {
        if self.land.index.get(&at).is_none_or(|entry| entry.partial) {
            let shelved = self.shelved(now, at)?;
            if !self.land.index.contains_key(&at) {
                return Some(shelved);
            }
            lay_over(self.entry_mut(at), shelved);
        }
        self.land.index.get(&at).cloned()
    }

    pub(super) fn can_load(&self) -> bool {
        self.chunks.errands.tags().filter(|job| !matches!(job, Job::Verify { .. })).count() < ERRANDS_MAX
            && self.chunks.chores.len() < CHORES_MAX
            && self.template.has_room()
    }

    pub(super) fn start_loads(&mut self, env: &mut Env<'_>) {
        let mut foreign = Vec::new();
        for _ in 0..LOADS_PER_STEP_MAX {
            let Some(at) = self.can_load().then(|| self.chunks.queue.pop_front()).flatten() else { break };
            let Some(resident) = self.chunks.residents.get_mut(&at) else { continue };
            if !std::mem::take(&mut resident.is_queued) {
                continue;
            }
            if self.land.owns(at) { self.start_load(at, env) } else { foreign.push(at) }
        }
        self.ask_for_copies(foreign, env);
    }

    fn start_load(&mut self, at: Patch, env: &mut Env<'_>) {
        let Some(entry) = self.whole_entry(env.now, at) else { return self.chunks.parked.push(at) };
        self.chunks.counter += 1;
        // A reply to an earlier owner of the cell cannot have it.
        let number = self.epoch.0 << 40 | self.chunks.counter;
        self.chunks.residents.entry(at).and_modify(|resident| resident.load = Some(number));
        match entry.object {
            Some(name) => {
                self.chunks.errands.start(Job::Load { at, object: name.clone(), number }, Request::Get { name })
            }
            None if let Some(space) = self.template.space => self.template.borrow(space, at, number),
            None => self.make_ground(at, number, None, env),
        }
    }

    fn make_ground(&mut self, at: Patch, number: u64, above: Option<v1::StoredChunk>, env: &mut Env<'_>) {
        let v1::Ground { recipe, seed } = self.land.ground.clone().unwrap_or_default();
        let (blocks, data) = above.map(|above| (above.blocks, above.data)).unzip();
        self.chunks.chores.insert(number, (at, data.unwrap_or_default()));
        env.outlet
            .chores
            .push(GroundChore { ticket: (self.id, number), work: env.logic.ground(recipe, seed, at, blocks) });
    }

    /// Ends the load, and says whether it was the one under way: the land may have gone, and even come back.
    pub(super) fn end_load(&mut self, at: Patch, number: u64) -> bool {
        let resident = self.chunks.residents.get_mut(&at).filter(|_| !self.stopped);
        resident.is_some_and(|resident| resident.load.take_if(|load| *load == number).is_some())
    }

    pub(super) fn take_ground(&mut self, number: u64, blocks: Result<Bytes, String>, env: &Env<'_>) {
        let Some((at, data)) = self.chunks.chores.remove(&number) else { return };
        match blocks {
            _ if !self.end_load(at, number) => {}
            Ok(blocks) => self.install_chunk(at, &blocks, data, env),
            Err(reason) => tracing::error!("the game cannot make the ground of chunk {}, {}: {reason:?}", at.x, at.z),
        }
    }

    pub(super) fn install_chunk(
        &mut self,
        at: Patch,
        blocks: &[u8],
        mut data: BTreeMap<u32, v1::BlockData>,
        env: &Env<'_>,
    ) {
        let Some(entry) = self.whole_entry(env.now, at) else { return self.chunks.parked.push(at) };
        let mut bytes = blocks.to_vec();
        entry.edits.iter().for_each(|(&index, block)| Chunk::append_edit(&mut bytes, index, block));
        overlay_data(&mut data, &entry);
        let own = Own {
            data_bytes: data.values().map(Message::encoded_len).sum(),
            timer_bytes: entry.timers.values().map(Message::encoded_len).sum(),
            data,
            shelved: (!self.land.index.contains_key(&at)).then_some(entry),
            ..Own::default()
        };
        self.chunks.residents.entry(at).and_modify(|resident| {
            (resident.own, resident.awaited) = (Some(own.into()), None);
            resident.blocks.take();
        });
        self.start_edition(at, bytes);
        self.book_blocks(at);
    }

    pub(super) fn fold_if_due(&mut self, at: Patch, env: &Env<'_>) {
        let Some((entry, own)) = self.land.index.get(&at).zip(self.chunks.loaded(at)) else { return };
        let limit = if own.folded.is_none_or(|last| env.now - last >= FOLD_PAUSE) { EDITS_MAX } else { EDITS_UNPAUSED };
        if own.is_folding || (weight(entry) < limit && !own.is_last_copy()) {
            return;
        }
        (own.is_folding, own.folded) = (true, Some(env.now));
        let of = v1::ChunkEntry {
            object: entry.object.clone(),
            edits: entry.edits.clone(),
            data: entry.data.clone(),
            ..blank_entry(at)
        };
        let (data, object) = (own.data.clone(), names::chunk(at, &self.next_mark()));
        let blocks = self.chunks.residents.get(&at).and_then(|resident| resident.blocks()).map(Chunk::to_bytes);
        let body =
            v1::StoredChunk { blocks: blocks.unwrap_or_default().into(), data, has_gaps: false }.encode_to_vec().into();
        self.chunks
            .errands
            .start(Job::Fold { object: object.clone(), of: of.into() }, Request::Create { name: object, body });
    }

    pub(super) fn handle_chunk(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, env: &mut Env<'_>) {
        match self.chunks.errands.handle(env.now, ticket, result) {
            Some((Job::Load { at, object, number }, outcome))
                if self.chunks.residents.get(&at).is_some_and(|it| it.load == Some(number)) =>
            {
                self.finish_load(at, number, &object, decode_reply(&object, outcome), env)
            }
            Some((Job::Fold { object, of }, outcome)) => self.finish_fold(object, &of, outcome == Ok(Reply::Created)),
            Some((Job::Verify { at, object }, outcome)) => self.finish_check(at, &object, outcome.is_ok(), env),
            _ => {}
        }
        self.continue_audit();
    }

    /// Reads back the object of every loaded chunk, so that a damaged one is stored anew.
    pub(super) fn audit_chunks(&mut self) {
        self.chunks.unaudited =
            self.chunks.residents.iter().filter(|(_, it)| it.own.is_some()).map(|(&at, _)| at).collect();
        self.chunks.unaudited.sort_unstable();
        self.continue_audit();
    }

    fn continue_audit(&mut self) {
        let chunks = &mut self.chunks;
        while let Some(at) = chunks.unaudited.pop_if(|_| chunks.errands.tags().count() < CHECKS_MAX) {
            if let Some(own) = chunks.residents.get_mut(&at).and_then(|resident| resident.own.as_deref_mut()) {
                own.note_use();
                own.may_unload(at, self.land.index.get(&at), &mut chunks.errands);
            }
        }
    }

    /// A cell that has stopped for a successor writes nothing more.
    fn may_store_chunks(&self) -> bool {
        !self.stopped || self.recorder.is_last_copy
    }

    /// A load that fails is tried again at the next sweep.
    fn finish_load(
        &mut self,
        at: Patch,
        number: u64,
        object: &str,
        stored: Result<v1::StoredChunk, StoreError>,
        env: &mut Env<'_>,
    ) {
        if stored.is_ok() {
            self.chunks.damaged.remove(&at).into_iter().for_each(|object| self.damage.clear(&object));
        }
        match stored {
            Ok(stored) if stored.has_gaps => self.make_ground(at, number, Some(stored), env),
            _ if !self.end_load(at, number) => {}
            Ok(stored) => self.install_chunk(at, &stored.blocks, stored.data, env),
            Err(error) if self.note_damage(object, &error) => drop(self.chunks.damaged.insert(at, object.into())),
            Err(_) => {}
        }
    }

    /// Says whether it is listed. A later owner may have deleted it, which the next record would show.
    pub(super) fn note_damage(&mut self, object: &str, error: &StoreError) -> bool {
        if !self.damage.has(object) && !self.stopped {
            self.recorder.next_record();
        }
        self.damage.note(object, error)
    }

    pub(super) fn is_land_damaged(&self, at: Patch) -> bool {
        self.damage.count() > 0 && (self.chunks.damaged.contains_key(&at) || self.is_shelf_damaged(at))
    }

    fn finish_check(&mut self, at: Patch, object: &str, is_whole: bool, env: &mut Env<'_>) {
        let Some(own) = self.chunks.loaded(at).filter(|own| own.check == Check::Reading) else { return };
        own.check = if is_whole { Check::Passed } else { Check::Failed };
        if !is_whole && self.may_store_chunks() {
            tracing::warn!("chunk {}, {} is stored anew from memory, since {object} is damaged", at.x, at.z);
            self.entry_mut(at);
            self.fold_if_due(at, env);
        }
    }

    fn finish_fold(&mut self, object: String, of: &v1::ChunkEntry, is_stored: bool) {
        let at = of.chunk();
        // A load that began meanwhile goes by the old object, and needs the edits.
        let was_folding = self.chunks.loaded(at).is_some_and(|own| std::mem::take(&mut own.is_folding));
        let counts = is_stored && was_folding && self.may_store_chunks();
        let Some(entry) = self.land.index.get_mut(&at).filter(|entry| counts && entry.object == of.object) else {
            return self.recorder.journal.delete(vec![object]);
        };
        entry.edits.retain(|index, block| of.edits.get(index) != Some(block));
        entry.data.retain(|index, data| of.data.get(index) != Some(data));
        self.recorder.obsolete.extend(entry.object.replace(object));
        self.chunks.loaded(at).into_iter().for_each(|own| own.check = Check::Due);
        self.recorder.touch(Key::Chunk(at));
        self.chunks.changed.insert(at);
    }
}
