//! Sends a cell's chunks to the proxies and cells that watch them, and keeps its copies of others' current.

use super::Cell;
use super::chunks::Resident;
use crate::env::Env;
use pvw_proto::{Message, v1};
use pvw_role::Change;
use pvw_world::{Address, CellId, Chunk, Patch};
use std::collections::BTreeMap;
use std::time::Duration;

const RENEW_EVERY: Duration = Duration::from_millis(500);
const CHUNKS_PER_STEP_MAX: usize = 64;
/// A chunk is encoded anew when its edits take more than it does itself, and than this.
const EDITS_BYTES_MIN: usize = 2 << 10;

impl Cell {
    pub(super) fn start_edition(&mut self, at: Patch, bytes: Vec<u8>) {
        let Some(Resident { replica, own: Some(own), .. }) = self.chunks.residents.get_mut(&at) else { return };
        self.chunks.counter += 1;
        let (cell, epoch, edition, length) = (self.id.0, self.epoch.0, self.chunks.counter, bytes.len() as u64);
        *replica = pvw_role::Replica::new(self.space, at);
        replica.stamp = v1::ChunkStamp { cell, epoch, edition, length, ..replica.stamp };
        (own.encoded, replica.bytes) = (bytes.len(), bytes);
        self.chunks.changed.insert(at);
    }

    /// Changes a chunk that is loaded.
    pub(super) fn show_edit(&mut self, at: Patch, index: u32, block: &str) {
        if let Some(Resident { replica, blocks, own: Some(_), .. }) = self.chunks.residents.get_mut(&at) {
            blocks.get_mut().into_iter().for_each(|blocks| blocks.set(index, block));
            Chunk::append_edit(&mut replica.bytes, index, block);
            replica.stamp.length = replica.bytes.len() as u64;
            self.chunks.changed.insert(at);
        }
    }

    /// What a copy of an own chunk must reach to be current.
    pub(super) fn stamp_of(&self, at: Patch) -> v1::ChunkStamp {
        let loaded = self.chunks.residents.get(&at).filter(|resident| resident.own.is_some());
        let any =
            v1::ChunkStamp { cell: self.id.0, epoch: self.epoch.0, ..pvw_role::Replica::new(self.space, at).stamp };
        loaded.map_or(any, |resident| resident.replica.stamp)
    }

    pub(super) fn watch_chunks(&mut self, from: &Address, watch: v1::WatchChunks, env: &Env<'_>) {
        for has in watch.chunks {
            let Some(resident) = self.chunks.want(has.chunk()) else { continue };
            resident.watchers.insert((from.clone(), watch.reader), (env.now, has));
            if resident.own.is_some() && resident.replica.stamp != has {
                self.chunks.changed.insert(has.chunk());
            }
        }
    }

    pub(super) fn send_changes(&mut self, env: &mut Env<'_>) {
        for _ in 0..CHUNKS_PER_STEP_MAX.min(self.chunks.changed.len()) {
            let Some(at) = self.chunks.changed.pop_first() else { break };
            let is_long = |resident: &&Resident| {
                let encoded = resident.own.as_ref().map(|own| own.encoded);
                encoded.is_some_and(|encoded| resident.replica.bytes.len() - encoded > encoded.max(EDITS_BYTES_MIN))
            };
            match self.chunks.residents.get(&at).filter(is_long).and_then(Resident::blocks).map(Chunk::to_bytes) {
                Some(bytes) => self.start_edition(at, bytes),
                None => self.send_chunk(at, env),
            }
            self.fold_if_due(at, env);
        }
    }

    fn send_chunk(&mut self, at: Patch, env: &mut Env<'_>) {
        let Some(Resident { replica, watchers, own: Some(_), .. }) = self.chunks.residents.get_mut(&at) else { return };
        for ((address, reader), (_, has)) in watchers {
            replica.piece_for(*reader, has).into_iter().for_each(|copy| env.post.send(address, Message::Chunk(copy)));
        }
    }

    pub(super) fn ask_for_copies(&mut self, wanted: Vec<Patch>, env: &mut Env<'_>) {
        let mut by_owner = BTreeMap::<CellId, Vec<v1::ChunkStamp>>::new();
        for (at, resident) in wanted.into_iter().filter_map(|at| Some((at, self.chunks.residents.get(&at)?))) {
            self.chunks.renewal.get_or_insert((env.now + RENEW_EVERY, env.topology.version));
            by_owner.entry(env.topology.tree.land_owner(self.space, at)).or_default().push(resident.replica.stamp);
        }
        for (owner, chunks) in by_owner.into_iter().filter(|&(owner, _)| owner != self.id) {
            env.send(owner, Message::WatchChunks(v1::WatchChunks { cell: owner.0, chunks, reader: self.id.0 }));
        }
    }

    pub(super) fn renew_copies(&mut self, env: &mut Env<'_>) {
        if self
            .chunks
            .renewal
            .take_if(|&mut (due, version)| due <= env.now || version != env.topology.version)
            .is_some()
        {
            let is_copy = |&(&at, it): &(&Patch, &Resident)| it.own.is_none() && !self.land.owns(at);
            let copies = self.chunks.residents.iter().filter(is_copy).map(|(&at, _)| at).collect();
            self.ask_for_copies(copies, env);
        }
    }

    pub(super) fn receive_copy(&mut self, copy: v1::ChunkCopy, env: &Env<'_>) {
        let at = copy.stamp.unwrap_or_default().chunk();
        let Some(Resident { replica, blocks, awaited, own: None, .. }) = self.chunks.residents.get_mut(&at) else {
            return;
        };
        match (replica.receive(&copy, env.topology), blocks.get_mut()) {
            (Some(Change::Appended(offset)), Some(blocks)) => _ = blocks.apply_edits(&replica.bytes[offset..]),
            (Some(_), _) => drop(blocks.take()),
            (None, _) => {}
        }
        awaited.take_if(|awaited| replica.has_reached(awaited, env.topology));
    }
}
