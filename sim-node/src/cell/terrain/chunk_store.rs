//! Keeps the three places that hold a chunk's state in step: the cache, the journal, and its region's index.

use super::cache::{ChunkCache, Own};
use super::region_indexes::RegionIndexes;
use super::saver::is_heavy;
use super::territory::Territory;
use crate::env::Env;
use crate::ledger::{Ledger, tables};
use crate::stored::StoredCell;
use crate::stored::land::{blank_entry, is_on, lay_over, overlay_data};
use prost::Message;
use pvw_proto::v1;
use pvw_world::{BlockPos, Chunk, Patch, SpaceId, Time};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct ChunkStore {
    pub territory: Territory,
    pub cache: ChunkCache,
    pub indexes: RegionIndexes,
}

tables!(ChunkStore: territory);

impl ChunkStore {
    pub fn open(space: SpaceId, stored: &mut StoredCell, ledger: &mut Ledger, env: &Env<'_>) -> Self {
        let mut territory = Territory::restore(ledger.id(), space, stored.territory(ledger.id(), env.topology), stored);
        territory.fix_ground(ledger, env);
        let cache = ChunkCache::new(ledger.id(), ledger.epoch(), space);
        Self { territory, cache, indexes: RegionIndexes::new(space, ledger.new_store_requests()) }
    }

    fn index_of(&self, at: Patch) -> Option<&v1::RegionIndexRef> {
        self.territory.indexes_of(at.region()).iter().find(|index| is_on(index, at))
    }

    /// Its object or its region's index cannot be read.
    pub fn is_damaged(&self, at: Patch) -> bool {
        self.cache.damaged.contains_key(&at)
            || (self.indexes.has_damage() && self.index_of(at).is_some_and(|it| self.indexes.is_damaged(it)))
    }

    /// The journal's entry for a chunk that is owned, to be changed.
    pub fn entry_mut(&mut self, at: Patch) -> &mut v1::ChunkEntry {
        if self.cache.get(at).is_none() {
            self.indexes.look_at(at);
        }
        let new = (!self.territory.entries.contains_key(&at)).then(|| {
            let indexed = self.cache.loaded(at).and_then(|own| own.indexed.take());
            indexed.unwrap_or_else(|| v1::ChunkEntry { partial: self.index_of(at).is_some(), ..blank_entry(at) })
        });
        self.territory.entries.get_or_insert_with(at, || new.unwrap_or_default())
    }

    /// `None` until its region's index has been read. Its load is then queued again.
    pub fn whole_entry(&mut self, now: Time, at: Patch) -> Option<v1::ChunkEntry> {
        let entry = self.territory.entries.get(&at);
        if entry.is_none_or(|entry| entry.partial) {
            let Some(indexed) = self.indexes.entry(now, at, &self.territory) else {
                self.cache.park(at);
                return None;
            };
            if entry.is_none() {
                return Some(indexed);
            }
            lay_over(self.entry_mut(at), indexed);
        }
        self.territory.entries.get(&at).cloned()
    }

    /// Lays its entry over the blocks and data that have been read or generated. Gives the chunk if it is loaded now.
    pub fn install(
        &mut self,
        at: Patch,
        blocks: &[u8],
        mut data: BTreeMap<u32, v1::BlockData>,
        now: Time,
    ) -> Option<Patch> {
        let (entry, mut bytes) = (self.whole_entry(now, at)?, blocks.to_vec());
        entry.edits.iter().for_each(|(&index, block)| Chunk::append_edit(&mut bytes, index, block));
        overlay_data(&mut data, &entry);
        let own = Own {
            data_bytes: data.values().map(Message::encoded_len).sum(),
            timer_bytes: entry.timers.values().map(Message::encoded_len).sum(),
            data,
            indexed: (!self.territory.entries.contains_key(&at)).then_some(entry),
            ..Own::default()
        };
        self.cache.install(at, own, bytes);
        Some(at)
    }

    /// False if the block is known to be that already.
    pub fn set_block(&mut self, BlockPos { chunk, index }: BlockPos, block: String, now: Time) -> bool {
        if !self.cache.set_block(chunk, index, &block) {
            return false;
        }
        let entry = self.entry_mut(chunk);
        entry.edits.insert(index, block);
        // Only a loaded chunk can be saved.
        if is_heavy(entry) {
            self.cache.need(chunk, now);
        }
        true
    }

    pub fn set_data(&mut self, BlockPos { chunk, index }: BlockPos, data: v1::BlockData) {
        if let Some(own) = self.cache.loaded(chunk) {
            let old = own.data.remove(&index).unwrap_or_default();
            own.data.extend((!data.components.is_empty()).then(|| (index, data.clone())));
            own.data_bytes = own.data_bytes + data.encoded_len() - old.encoded_len();
            if old == data {
                return;
            }
            self.cache.note_change(chunk);
        } else {
            // Only an object or an index could have any that the entry does not.
            let entry = self.entry_mut(chunk);
            if !entry.partial && entry.object.is_none() && !entry.data.contains_key(&index) {
                return;
            }
        }
        self.entry_mut(chunk).data.insert(index, data);
    }

    pub fn timers_of(&self, BlockPos { chunk, index }: BlockPos) -> Option<&v1::BlockTimers> {
        self.territory.entries.get(&chunk)?.timers.get(&index)
    }

    pub fn set_timers(&mut self, at: BlockPos, timers: v1::BlockTimers) {
        let (old, new) = (self.timers_of(at).map_or(0, Message::encoded_len), timers.encoded_len());
        self.cache.loaded(at.chunk).into_iter().for_each(|own| own.timer_bytes = own.timer_bytes + new - old);
        if !timers.timers.is_empty() {
            self.entry_mut(at.chunk).timers.insert(at.index, timers);
        } else if old > 0 {
            self.entry_mut(at.chunk).timers.remove(&at.index);
        }
    }

    /// Unloads the chunks that are not used, and has quiet entries moved into their regions' indexes.
    pub fn sweep(
        &mut self,
        now: Time,
        ledger: &mut Ledger,
        mut may_unload: impl FnMut(Patch, &mut Own, Option<&v1::ChunkEntry>) -> bool,
    ) {
        let Self { territory, cache, indexes } = self;
        cache.damaged.extract_if(.., |&at, _| !territory.owns(at)).for_each(|(_, object)| ledger.damage.clear(&object));
        let (mut unsaved, mut unloaded) = (Vec::new(), BTreeSet::new());
        cache.sweep(now, |at, own, is_used| {
            let entry = territory.entries.get(&at);
            let must_save = entry.is_some_and(is_heavy) || own.as_ref().is_some_and(|own| own.saving.is_last_copy());
            unsaved.extend(must_save.then_some(at));
            unloaded.extend((own.is_none() && territory.owns(at)).then_some(at));
            let stays = match own {
                Some(own) if is_used || must_save => {
                    own.saving.note_use();
                    true
                }
                Some(own) => !may_unload(at, own, entry),
                None => is_used || must_save,
            };
            if !stays && entry.is_some() {
                indexes.look_at(at);
            }
            stays
        });
        unsaved.into_iter().for_each(|at| cache.note_change(at));
        // A load that failed is tried again.
        unloaded.into_iter().for_each(|at| cache.enqueue(at));
        indexes.tidy(now, territory, cache, ledger);
    }
}
