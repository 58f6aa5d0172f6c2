//! The blocks themselves: loaded while a proxy watches them, and stored as objects once they have many edits.
//!
//! An edit never waits for a load. It goes into the chunk's entry in the journal, which lies on top of the object.

use super::Cell;
use super::durable::Key;
use crate::env::Env;
use pvw_proto::{Message, v1};
use pvw_role::earliest;
use pvw_store::{Errands, Reply, Request, StoreError, Ticket, names};
use pvw_world::{Address, BlockPos, Chunk, Patch, PatchRect, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// With this many, an entry's edits are folded into a new object.
const EDITS_MAX: usize = 64;
/// Proxies renew twice a second.
const WATCH_LASTS: Duration = Duration::from_secs(2);
/// Chunks that are made or sent in one step, and objects that are read or written at once.
const CHUNKS_PER_STEP_MAX: usize = 64;
const ERRANDS_MAX: usize = 16;

#[derive(Debug)]
pub(super) enum Job {
    Load { at: Patch, object: String },
    Fold { at: Patch, object: String, of: v1::ChunkEntry },
}

#[derive(Debug, Default)]
struct Resident {
    /// `None` until it is loaded.
    blocks: Option<Chunk>,
    version: u64,
    is_busy: bool,
    /// Each with when it last asked, and the version that it has.
    watchers: BTreeMap<Address, (Time, u64)>,
}

#[derive(Debug)]
pub(super) struct Chunks {
    pub errands: Errands<Job>,
    residents: BTreeMap<Patch, Resident>,
    /// Those that may need loading, sending or folding.
    restless: BTreeSet<Patch>,
    /// Numbers versions and objects.
    counter: u64,
    next_sweep: Time,
}

impl Chunks {
    pub fn new(errands: Errands<Job>) -> Self {
        Self { errands, residents: BTreeMap::new(), restless: BTreeSet::new(), counter: 0, next_sweep: Time::ZERO }
    }

    pub fn unload(&mut self, rect: PatchRect) {
        self.residents.retain(|&at, _| !rect.contains(at));
    }

    /// The land has come, and proxies may have asked for it already.
    pub fn wake(&mut self, rect: PatchRect) {
        self.restless.extend(self.residents.keys().filter(|&&at| rect.contains(at)));
    }

    pub fn poll_timeout(&self, is_active: bool) -> Option<Time> {
        let has_work = !self.restless.is_empty() && self.errands.tags().count() < ERRANDS_MAX;
        let own = if has_work { Some(Time::ZERO) } else { (!self.residents.is_empty()).then_some(self.next_sweep) };
        earliest([self.errands.poll_timeout(), own.filter(|_| is_active)])
    }
}

impl Cell {
    pub(super) fn apply_edit(&mut self, BlockPos { chunk: at, index }: BlockPos, block: String) {
        if let Some(Resident { blocks: Some(blocks), version, .. }) = self.chunks.residents.get_mut(&at) {
            blocks.set(index, &block);
            self.chunks.counter += 1;
            *version = self.chunks.counter;
        }
        let entry =
            self.land.index.entry(at).or_insert_with(|| v1::ChunkEntry { x: at.x, z: at.z, ..Default::default() });
        entry.edits.insert(index, block);
        if entry.edits.len() >= EDITS_MAX || self.chunks.residents.contains_key(&at) {
            self.chunks.restless.insert(at);
        }
        self.recorder.touch(Key::Chunk(at));
    }

    pub(super) fn watch_chunks(&mut self, proxy: &Address, watch: v1::WatchChunks, env: &Env<'_>) {
        for stamp in watch.chunks {
            let at = Patch::new(stamp.x.into(), stamp.z.into());
            let has = if (stamp.cell, stamp.epoch) == (self.id.0, self.epoch.0) { stamp.version } else { 0 };
            self.chunks.residents.entry(at).or_default().watchers.insert(proxy.clone(), (env.now, has));
            self.chunks.restless.insert(at);
        }
    }

    pub(super) fn serve_chunks(&mut self, env: &mut Env<'_>) {
        if self.chunks.next_sweep <= env.now {
            self.chunks.next_sweep = env.now + WATCH_LASTS;
            self.chunks.residents.retain(|_, resident| {
                resident.watchers.retain(|_, (asked, _)| env.now - *asked < WATCH_LASTS);
                resident.is_busy || !resident.watchers.is_empty()
            });
        }
        for _ in 0..CHUNKS_PER_STEP_MAX {
            let has_room = self.chunks.errands.tags().count() < ERRANDS_MAX;
            let Some(at) = has_room.then(|| self.chunks.restless.pop_first()).flatten() else { break };
            if self.land.owns(at) {
                self.serve_chunk(at, env);
            }
        }
    }

    fn serve_chunk(&mut self, at: Patch, env: &mut Env<'_>) {
        let entry = self.land.index.get(&at);
        if self.chunks.residents.entry(at).or_default().blocks.is_none()
            && entry.is_none_or(|entry| entry.object.is_none())
        {
            self.install_chunk(at, env.logic.untouched(at, env.guard));
        }
        let (entry, Chunks { residents, errands, counter, .. }) = (self.land.index.get(&at), &mut self.chunks);
        let resident = residents.entry(at).or_default();
        let Some(blocks) = &resident.blocks else {
            if let Some(object) = entry.and_then(|entry| entry.object.clone()).filter(|_| !resident.is_busy) {
                resident.is_busy = true;
                errands.start(Job::Load { at, object: object.clone() }, Request::Get { name: object });
            }
            return;
        };
        let encoded = std::cell::LazyCell::new(|| bytes::Bytes::from(blocks.to_bytes()));
        let stamp =
            v1::ChunkStamp { x: at.x, z: at.z, cell: self.id.0, epoch: self.epoch.0, version: resident.version };
        for (proxy, (_, has)) in resident.watchers.iter_mut().filter(|(_, (_, has))| *has != stamp.version) {
            *has = stamp.version;
            env.post.send(proxy, Message::Chunk(v1::ChunkCopy { stamp: Some(stamp), blocks: encoded.clone() }));
        }
        if let Some(entry) = entry.filter(|entry| entry.edits.len() >= EDITS_MAX && !resident.is_busy) {
            (resident.is_busy, *counter) = (true, *counter + 1);
            let object = names::chunk(at, self.id, self.epoch, *counter);
            errands.start(
                Job::Fold { at, object: object.clone(), of: entry.clone() },
                Request::Create { name: object, body: encoded.clone() },
            );
        }
    }

    fn install_chunk(&mut self, at: Patch, mut blocks: Chunk) {
        self.land
            .index
            .get(&at)
            .into_iter()
            .flat_map(|entry| &entry.edits)
            .for_each(|(&index, block)| blocks.set(index, block));
        self.chunks.counter += 1;
        let resident = self.chunks.residents.entry(at).or_default();
        (resident.blocks, resident.version) = (Some(blocks), self.chunks.counter);
    }

    pub(super) fn handle_chunk(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        env: &Env<'_>,
    ) -> Result<(), StoreError> {
        let Some((job, outcome)) = self.chunks.errands.handle(env.now, ticket, result) else { return Ok(()) };
        let (Job::Load { at, .. } | Job::Fold { at, .. }) = job;
        // The land may have gone, and even come back, meanwhile.
        let entry = self.land.index.get_mut(&at).filter(|_| !self.stopped);
        match (job, outcome?, entry) {
            (Job::Load { object, .. }, reply, Some(entry)) if entry.object.as_ref() == Some(&object) => {
                let Reply::Found(body) = reply else {
                    self.recorder.missing = Some(object);
                    self.recorder.touch(Key::Header);
                    return Ok(());
                };
                self.install_chunk(
                    at,
                    Chunk::from_bytes(&body).ok_or_else(|| StoreError::damaged(&object, "it is no chunk"))?,
                );
            }
            (Job::Fold { object, of, .. }, Reply::Created, Some(entry)) if entry.object == of.object => {
                entry.edits.retain(|index, block| of.edits.get(index) != Some(block));
                self.recorder.obsolete.extend(entry.object.replace(object));
                self.recorder.touch(Key::Chunk(at));
            }
            (Job::Fold { object, .. }, ..) => self.recorder.journal.delete(vec![object]),
            (Job::Load { .. }, ..) => {}
        }
        if let Some(resident) = self.chunks.residents.get_mut(&at) {
            resident.is_busy = false;
            self.chunks.restless.insert(at);
        }
        Ok(())
    }
}
