//! The chunks that a cell has in memory: its own, which it sends to those who watch them, and copies of its neighbours'.

use crate::env::Env;
use pvw_proto::{Message, v1};
use pvw_role::{Change, Post, Replica};
use pvw_world::{Address, CellId, Chunk, Epoch, Patch, PatchRect, SpaceId, Time, Topology};
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

const UNREAD_LASTS: Duration = Duration::from_secs(4);
/// Watchers renew twice a second.
const WATCH_LASTS: Duration = Duration::from_secs(2);
const RENEW_EVERY: Duration = Duration::from_millis(500);
/// Further chunks are not loaded until some have gone.
const RESIDENTS_MAX: usize = 1 << 18;
const MISSES_PER_STEP_MAX: usize = 4096;
/// A chunk is encoded anew when its edits take more than it does itself, and than this.
const EDITS_BYTES_MIN: usize = 2 << 10;

/// What only a chunk's owner has.
#[derive(Debug, Default)]
pub(super) struct Own {
    pub data: BTreeMap<u32, v1::BlockData>,
    pub data_bytes: usize,
    pub timer_bytes: usize,
    /// Where the edits begin in its bytes.
    pub encoded: usize,
    /// What its region's index says, until it has an entry in the journal.
    pub indexed: Option<v1::ChunkEntry>,
    pub saving: super::saver::SaveState,
}

#[derive(Debug, Default)]
pub(super) struct Resident {
    pub replica: Replica,
    /// Decoded only if a handler reads it.
    blocks: OnceCell<Chunk>,
    /// Set once this cell has loaded it as its owner.
    pub own: Option<Box<Own>>,
    /// The number of the load that is under way.
    load: Option<u64>,
    is_queued: bool,
    needed: Cell<Time>,
    /// By process and cell, each with when it last asked and what it has.
    watchers: BTreeMap<(Address, u64), (Time, v1::ChunkStamp)>,
    /// Of a copy: what it must reach before a block's handler reads it.
    pub awaited: Option<v1::ChunkStamp>,
}

impl Resident {
    #[inline]
    pub fn blocks(&self) -> Option<&Chunk> {
        let bytes = Some(&self.replica.bytes).filter(|bytes| !bytes.is_empty())?;
        Some(self.blocks.get_or_init(|| Chunk::from_bytes(bytes).unwrap_or_default()))
    }

    pub fn is_watched_by_a_proxy(&self) -> bool {
        self.watchers.keys().any(|&(_, reader)| reader == 0)
    }
}

#[derive(Debug, Default)]
pub(super) struct ChunkCache {
    cell: CellId,
    epoch: Epoch,
    space: SpaceId,
    residents: FxHashMap<Patch, Resident>,
    /// What handlers have tried to read since the last step.
    misses: RefCell<BTreeSet<Patch>>,
    /// To be loaded, or asked of their owners; and those that wait for their region's index.
    queue: VecDeque<Patch>,
    parked: Vec<Patch>,
    /// Those whose object cannot be read, with its name.
    pub damaged: BTreeMap<Patch, String>,
    /// Those that may need sending or saving.
    changed: BTreeSet<Patch>,
    editions: u64,
    /// When the copies are next renewed, and the version of the topology at the last time.
    renewal: Option<(Time, u64)>,
}

impl ChunkCache {
    pub fn new(cell: CellId, epoch: Epoch, space: SpaceId) -> Self {
        Self { cell, epoch, space, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.residents.is_empty()
    }

    pub fn get(&self, at: Patch) -> Option<&Resident> {
        self.residents.get(&at)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Patch, &Resident)> {
        self.residents.iter().map(|(&at, resident)| (at, resident))
    }

    pub fn loaded(&mut self, at: Patch) -> Option<&mut Own> {
        self.residents.get_mut(&at)?.own.as_deref_mut()
    }

    #[inline]
    pub fn read(&self, at: Patch, now: Time, will_copy_do: impl Fn(&Resident) -> bool) -> Option<&Chunk> {
        let Some(resident) = self.residents.get(&at) else {
            let mut misses = self.misses.borrow_mut();
            if misses.len() < MISSES_PER_STEP_MAX {
                misses.insert(at);
            }
            return None;
        };
        resident.needed.set(now);
        (resident.own.is_some() || will_copy_do(resident)).then(|| resident.blocks())?
    }

    // ---- Loading ----

    /// Has it loaded, unless it is. `None` if there is no room.
    fn want(&mut self, at: Patch) -> Option<&mut Resident> {
        if !self.residents.contains_key(&at) && self.residents.len() < RESIDENTS_MAX {
            self.residents.insert(at, Resident { replica: Replica::new(self.space, at), ..Resident::default() });
            self.enqueue(at);
        }
        self.residents.get_mut(&at)
    }

    /// The same, and keeps it for a while.
    pub fn need(&mut self, at: Patch, now: Time) {
        self.want(at).into_iter().for_each(|resident| resident.needed.set(now));
    }

    /// What handlers wait for goes ahead of what is only looked at.
    pub fn queue_misses(&mut self, now: Time) {
        for at in self.misses.take() {
            let queued = self.queue.len();
            self.need(at, now);
            self.queue.rotate_right(self.queue.len() - queued);
        }
    }

    pub fn enqueue(&mut self, at: Patch) {
        if let Some(resident) =
            self.residents.get_mut(&at).filter(|it| it.own.is_none() && it.load.is_none() && !it.is_queued)
        {
            resident.is_queued = true;
            self.queue.push_back(at);
        }
    }

    pub fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    /// `None` too if the first has left the cache meanwhile.
    pub fn take_queued(&mut self) -> Option<Patch> {
        self.queue
            .pop_front()
            .filter(|at| self.residents.get_mut(at).is_some_and(|it| std::mem::take(&mut it.is_queued)))
    }

    /// Until [`resume_loads`](Self::resume_loads).
    pub fn park(&mut self, at: Patch) {
        self.parked.push(at);
    }

    pub fn resume_loads(&mut self) {
        std::mem::take(&mut self.parked).into_iter().for_each(|at| self.enqueue(at));
    }

    pub fn begin_load(&mut self, at: Patch, number: u64) {
        self.residents.entry(at).and_modify(|resident| resident.load = Some(number));
    }

    /// The land may have gone since that load began, and even come back.
    pub fn is_loading(&self, at: Patch, number: u64) -> bool {
        self.get(at).is_some_and(|resident| resident.load == Some(number))
    }

    /// Says whether that was the load under way.
    pub fn end_load(&mut self, at: Patch, number: u64) -> bool {
        self.residents.get_mut(&at).is_some_and(|resident| resident.load.take_if(|load| *load == number).is_some())
    }

    pub fn install(&mut self, at: Patch, own: Own, bytes: Vec<u8>) {
        if let Some(resident) = self.residents.get_mut(&at) {
            (resident.own, resident.awaited, resident.blocks) = (Some(own.into()), None, OnceCell::new());
        }
        self.start_edition(at, bytes);
    }

    /// The land has gone. What is loaded of it serves as a copy until its new owner answers.
    pub fn disown(&mut self, rect: PatchRect) {
        for (_, resident) in self.residents.iter_mut().filter(|&(&at, _)| rect.contains(at)) {
            (resident.own, resident.load, resident.watchers) = Default::default();
            self.renewal = Some((Time::ZERO, 0));
        }
    }

    /// The land has come, and may have been asked for already.
    pub fn own(&mut self, rect: PatchRect) {
        let inside = BTreeSet::from_iter(self.residents.keys().copied().filter(|&at| rect.contains(at)));
        inside.into_iter().for_each(|at| self.enqueue(at));
    }

    /// `stays` is told whether each is watched, or has been read lately.
    pub fn sweep(&mut self, now: Time, mut stays: impl FnMut(Patch, Option<&mut Own>, bool) -> bool) {
        self.residents.retain(|&at, resident| {
            resident.watchers.retain(|_, (asked, _)| now - *asked < WATCH_LASTS);
            let is_used = !resident.watchers.is_empty() || now - resident.needed.get() < UNREAD_LASTS;
            let is_damaged = resident.own.is_none() && self.damaged.contains_key(&at);
            stays(at, resident.own.as_deref_mut(), is_used || is_damaged)
        });
    }

    // ---- Its own chunks ----

    fn start_edition(&mut self, at: Patch, bytes: Vec<u8>) {
        let Some(Resident { replica, own: Some(own), .. }) = self.residents.get_mut(&at) else { return };
        self.editions += 1;
        let (cell, epoch, edition, length) = (self.cell.0, self.epoch.0, self.editions, bytes.len() as u64);
        *replica = Replica::new(self.space, at);
        replica.stamp = v1::ChunkStamp { cell, epoch, edition, length, ..replica.stamp };
        (own.encoded, replica.bytes) = (bytes.len(), bytes);
        self.changed.insert(at);
    }

    /// Changes the chunk if it is loaded. False if the block is known to be that already.
    pub fn set_block(&mut self, at: Patch, index: u32, block: &str) -> bool {
        let Some(Resident { replica, blocks, own: Some(_), .. }) = self.residents.get_mut(&at) else { return true };
        if blocks.get().is_some_and(|blocks| blocks.get(index) == block) {
            return false;
        }
        blocks.get_mut().into_iter().for_each(|blocks| blocks.set(index, block));
        Chunk::append_edit(&mut replica.bytes, index, block);
        replica.stamp.length = replica.bytes.len() as u64;
        self.changed.insert(at);
        true
    }

    pub fn note_change(&mut self, at: Patch) {
        self.changed.insert(at);
    }

    pub fn changes(&self) -> usize {
        self.changed.len()
    }

    /// What a copy of an own chunk must reach to be current.
    pub fn stamp_of(&self, at: Patch) -> v1::ChunkStamp {
        let any = v1::ChunkStamp { cell: self.cell.0, epoch: self.epoch.0, ..Replica::new(self.space, at).stamp };
        self.get(at).filter(|resident| resident.own.is_some()).map_or(any, |resident| resident.replica.stamp)
    }

    pub fn watch(&mut self, now: Time, from: &Address, watch: v1::WatchChunks) {
        for has in watch.chunks {
            let Some(resident) = self.want(has.chunk()) else { continue };
            resident.watchers.insert((from.clone(), watch.reader), (now, has));
            if resident.own.is_some() && resident.replica.stamp != has {
                self.changed.insert(has.chunk());
            }
        }
    }

    /// Sends each watcher of one changed chunk the bytes that it lacks, and gives the chunk.
    pub fn send_next_change(&mut self, post: &mut Post) -> Option<Patch> {
        let at = self.changed.pop_first()?;
        let Some(resident) = self.residents.get_mut(&at) else { return Some(at) };
        let Some(encoded) = resident.own.as_ref().map(|own| own.encoded) else { return Some(at) };
        let is_long = resident.replica.bytes.len() - encoded > encoded.max(EDITS_BYTES_MIN);
        if let Some(bytes) = is_long.then(|| resident.blocks()).flatten().map(Chunk::to_bytes) {
            self.start_edition(at, bytes);
        } else {
            for ((address, reader), (_, has)) in &mut resident.watchers {
                resident
                    .replica
                    .piece_for(*reader, has)
                    .into_iter()
                    .for_each(|copy| post.send(address, Message::Chunk(copy)));
            }
        }
        Some(at)
    }

    // ---- Copies ----

    pub fn ask_for_copies(&mut self, wanted: Vec<Patch>, env: &mut Env<'_>) {
        let stamps = Vec::from_iter(wanted.into_iter().filter_map(|at| Some(self.get(at)?.replica.stamp)));
        if !stamps.is_empty() {
            self.renewal.get_or_insert((env.now + RENEW_EVERY, env.topology.version));
        }
        ask_owners(self.cell, self.space, stamps, env);
    }

    pub fn renew_copies(&mut self, is_own: impl Fn(Patch) -> bool, env: &mut Env<'_>) {
        if self.renewal.take_if(|&mut (due, version)| due <= env.now || version != env.topology.version).is_some() {
            let copies = self.iter().filter(|&(at, it)| it.own.is_none() && !is_own(at)).map(|(at, _)| at).collect();
            self.ask_for_copies(copies, env);
        }
    }

    pub fn next_renewal(&self) -> Option<Time> {
        self.renewal.map(|(due, _)| due)
    }

    pub fn receive_copy(&mut self, copy: &v1::ChunkCopy, topology: &Topology) {
        let at = copy.stamp.unwrap_or_default().chunk();
        let Some(Resident { replica, blocks, awaited, own: None, .. }) = self.residents.get_mut(&at) else { return };
        match (replica.receive(copy, topology), blocks.get_mut()) {
            (Some(Change::Appended(offset)), Some(blocks)) => _ = blocks.apply_edits(&replica.bytes[offset..]),
            (Some(_), _) => drop(blocks.take()),
            (None, _) => {}
        }
        awaited.take_if(|awaited| replica.has_reached(awaited, topology));
    }

    /// Blocks' handlers do not read the copy until it has come as far as `stamp`.
    pub fn await_copy(&mut self, stamp: v1::ChunkStamp, topology: &Topology) {
        let copy = self.residents.get_mut(&stamp.chunk()).filter(|resident| resident.own.is_none());
        copy.filter(|copy| !copy.replica.has_reached(&stamp, topology))
            .into_iter()
            .for_each(|copy| copy.awaited = Some(stamp));
    }
}

/// Asks for each chunk of `space`, and says what `reader` has of it.
pub(super) fn ask_owners(reader: CellId, space: SpaceId, stamps: Vec<v1::ChunkStamp>, env: &mut Env<'_>) {
    let mut by_owner = BTreeMap::<CellId, Vec<v1::ChunkStamp>>::new();
    stamps
        .into_iter()
        .for_each(|it| by_owner.entry(env.topology.tree.land_owner(space, it.chunk())).or_default().push(it));
    for (owner, chunks) in by_owner.into_iter().filter(|&(owner, _)| owner != reader) {
        env.send(owner, Message::WatchChunks(v1::WatchChunks { cell: owner.0, chunks, reader: reader.0 }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_handler_has_missed_is_loaded_before_what_is_only_watched() {
        let (mut cache, [watched, missed]) = (ChunkCache::default(), [1, 2].map(|x| Patch { x, z: 0 }));
        let chunks = vec![Replica::new(SpaceId::MAIN, watched).stamp];
        cache.watch(Time::ZERO, &"proxy".into(), v1::WatchChunks { chunks, ..Default::default() });
        assert!(cache.read(missed, Time::ZERO, |_| true).is_none());
        cache.queue_misses(Time::ZERO);
        assert_eq!([(); 3].map(|()| cache.take_queued()), [Some(missed), Some(watched), None]);
    }

    #[test]
    fn a_load_does_not_count_if_its_land_has_gone_meanwhile() {
        let (mut cache, at) = (ChunkCache::default(), Patch::default());
        cache.need(at, Time::ZERO);
        cache.begin_load(at, 7);
        cache.disown(PatchRect::EVERYWHERE);
        cache.begin_load(at, 8);
        assert_eq!([7, 8].map(|number| cache.end_load(at, number)), [false, true]);
    }
}
