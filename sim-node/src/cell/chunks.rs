//! The chunks that a cell has in memory, its own and copies of its neighbours'. Each stays while it is read or watched.

use super::Cell;
use super::loading::{Job, Own, is_heavy};
use crate::env::Env;
use pvw_proto::v1;
use pvw_role::{Replica, earliest};
use pvw_store::Errands;
use pvw_world::{Address, Chunk, Patch, PatchRect, SpaceId, Time};
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

const SWEEP_EVERY: Duration = Duration::from_secs(2);
const UNREAD_LASTS: Duration = Duration::from_secs(4);
/// Watchers renew twice a second.
const WATCH_LASTS: Duration = Duration::from_secs(2);
/// Further chunks are not loaded until some have gone.
const RESIDENTS_MAX: usize = 1 << 18;
const MISSES_PER_STEP_MAX: usize = 4096;

pub(super) const LAND_DAMAGED: &str = "the land there is damaged in the store";

/// What a handler has asked for that the cell does not have yet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Miss {
    Land,
    Ids,
    /// Land that may never come.
    Damaged,
}

#[derive(Debug, Default)]
pub(super) struct Resident {
    pub replica: Replica,
    /// Decoded only if a handler reads it.
    pub blocks: OnceCell<Chunk>,
    /// Set once this cell has loaded it as its owner.
    pub own: Option<Box<Own>>,
    /// The number of the load that is under way.
    pub load: Option<u64>,
    pub is_queued: bool,
    pub needed: std::cell::Cell<Time>,
    /// By process and cell, each with when it last asked and what it has.
    pub watchers: BTreeMap<(Address, u64), (Time, v1::ChunkStamp)>,
    /// Of a copy: what it must reach before a block's handler reads it.
    pub awaited: Option<v1::ChunkStamp>,
}

impl Resident {
    #[inline]
    pub fn blocks(&self) -> Option<&Chunk> {
        let bytes = Some(&self.replica.bytes).filter(|bytes| !bytes.is_empty())?;
        Some(self.blocks.get_or_init(|| Chunk::from_bytes(bytes).unwrap_or_default()))
    }
}

#[derive(Debug)]
pub(super) struct Chunks {
    space: SpaceId,
    pub errands: Errands<Job>,
    pub residents: FxHashMap<Patch, Resident>,
    /// What handlers have tried to read since the last step, and what the latest handler lacked.
    misses: RefCell<BTreeSet<Patch>>,
    pub miss: std::cell::Cell<Option<Miss>>,
    /// To be loaded, or asked of their owners; and those that wait for a shelf.
    pub queue: VecDeque<Patch>,
    pub parked: Vec<Patch>,
    /// Those whose object cannot be read, with its name.
    pub damaged: BTreeMap<Patch, String>,
    /// Loaded ones whose objects are still to be read back, though they stay in memory.
    pub unaudited: Vec<Patch>,
    /// Those that may need sending or folding.
    pub changed: BTreeSet<Patch>,
    /// Ground that is being made, by the number of its load, with the data that goes with it.
    pub chores: BTreeMap<u64, (Patch, BTreeMap<u32, v1::BlockData>)>,
    /// Numbers loads, editions and objects.
    pub counter: u64,
    next_sweep: Time,
    /// When the copies are next renewed, and the version of the topology at the last time.
    pub renewal: Option<(Time, u64)>,
}

impl Chunks {
    pub fn is_auditing(&self) -> bool {
        self.errands.tags().any(|job| matches!(job, Job::Verify { .. } | Job::Fold { .. }))
    }

    pub fn new(space: SpaceId, errands: Errands<Job>) -> Self {
        let (residents, misses, miss, queue, parked, changed, chores, counter, next_sweep, renewal) =
            Default::default();
        Self {
            space,
            errands,
            damaged: BTreeMap::new(),
            unaudited: Vec::new(),
            residents,
            misses,
            miss,
            queue,
            parked,
            changed,
            chores,
            counter,
            next_sweep,
            renewal,
        }
    }

    pub fn is_resident(&self, at: Patch) -> bool {
        self.residents.contains_key(&at)
    }

    pub fn loaded(&mut self, at: Patch) -> Option<&mut Own> {
        self.residents.get_mut(&at)?.own.as_deref_mut()
    }

    /// Has it loaded, unless it is. `None` if there is no room.
    pub fn want(&mut self, at: Patch) -> Option<&mut Resident> {
        if !self.is_resident(at) && self.residents.len() < RESIDENTS_MAX {
            self.residents.insert(at, Resident { replica: Replica::new(self.space, at), ..Resident::default() });
            self.enqueue(at);
        }
        self.residents.get_mut(&at)
    }

    /// The same, and keeps it for a while.
    pub fn need(&mut self, at: Patch, now: Time) {
        self.want(at).into_iter().for_each(|resident| resident.needed.set(now));
    }

    pub fn enqueue(&mut self, at: Patch) {
        let resident = self.residents.get_mut(&at).filter(|it| it.own.is_none() && it.load.is_none() && !it.is_queued);
        if let Some(resident) = resident {
            resident.is_queued = true;
            self.queue.push_back(at);
        }
    }

    pub fn resume_loads(&mut self) {
        std::mem::take(&mut self.parked).into_iter().for_each(|at| self.enqueue(at));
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
        let inside: BTreeSet<_> = self.residents.keys().copied().filter(|&at| rect.contains(at)).collect();
        inside.into_iter().for_each(|at| self.enqueue(at));
    }
}

impl Cell {
    /// A block's handler is `strict`: it reads no copy that is known to be behind.
    #[inline]
    pub(super) fn read_chunk(&self, at: Patch, now: Time, is_strict: bool) -> Option<&Chunk> {
        let resident = self.chunks.residents.get(&at).inspect(|resident| resident.needed.set(now));
        let is_current =
            |it: &&Resident| !is_strict || it.own.is_some() || (it.awaited.is_none() && !self.land.owns(at));
        let found = resident.filter(is_current).and_then(Resident::blocks);
        if found.is_none() {
            let misses = &mut *self.chunks.misses.borrow_mut();
            misses
                .extend((resident.is_none() && misses.len() < MISSES_PER_STEP_MAX && !self.id.is_home()).then_some(at));
            self.chunks.miss.set(Some(if self.is_land_damaged(at) { Miss::Damaged } else { Miss::Land }));
        }
        found
    }

    /// Unique among all objects.
    pub(super) fn next_mark(&mut self) -> String {
        self.chunks.counter += 1;
        pvw_store::names::mark(self.id, self.epoch, self.chunks.counter)
    }

    pub(super) fn serve_chunks(&mut self, env: &mut Env<'_>) {
        // What handlers wait for goes ahead of what is only looked at.
        for at in self.chunks.misses.take() {
            let queued = self.chunks.queue.len();
            self.chunks.need(at, env.now);
            let added = self.chunks.queue.len() - queued;
            self.chunks.queue.rotate_right(added);
        }
        if self.chunks.next_sweep <= env.now {
            self.chunks.next_sweep = env.now + SWEEP_EVERY;
            self.sweep_chunks(env.now);
            self.tidy_shelves(env);
        }
        self.start_loads(env);
        self.ask_template(env);
        self.renew_copies(env);
        self.send_changes(env);
    }

    fn sweep_chunks(&mut self, now: Time) {
        let mut unloaded = BTreeSet::new();
        let ceded = self.chunks.damaged.extract_if(.., |&at, _| !self.land.owns(at));
        ceded.for_each(|(_, object)| self.damage.clear(&object));
        self.chunks.residents.retain(|&at, resident| {
            resident.watchers.retain(|_, (asked, _)| now - *asked < WATCH_LASTS);
            let entry = self.land.index.get(&at);
            let must_fold = entry.is_some_and(is_heavy) || resident.own.as_deref().is_some_and(Own::is_last_copy);
            let is_used = must_fold || !resident.watchers.is_empty() || now - resident.needed.get() < UNREAD_LASTS;
            let stays = match resident.own.as_deref_mut() {
                Some(own) if is_used => {
                    own.note_use();
                    true
                }
                Some(own) => !own.may_unload(at, entry, &mut self.chunks.errands),
                None => is_used || self.chunks.damaged.contains_key(&at),
            };
            self.chunks.changed.extend(must_fold.then_some(at));
            unloaded.extend((resident.own.is_none() && self.land.owns(at)).then_some(at));
            if !stays && entry.is_some() {
                self.shelves.look_at(at);
            }
            stays
        });
        // A load that failed is tried again.
        unloaded.into_iter().for_each(|at| self.chunks.enqueue(at));
    }

    pub(super) fn next_work_on_chunks(&self) -> Option<Time> {
        let Chunks { residents, queue, changed, next_sweep, renewal, .. } = &self.chunks;
        let has_work = !changed.is_empty() || (!queue.is_empty() && self.can_load());
        let sweep = (!residents.is_empty() || !self.shelves.is_idle()).then_some(*next_sweep);
        earliest([has_work.then_some(Time::ZERO), sweep, renewal.map(|(due, _)| due)])
    }
}
