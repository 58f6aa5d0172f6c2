//! Moves the entries of chunks that have gone quiet out of the journal, into one object for each region. So a cell's
//! memory, and the time to split it, follow its regions and not its chunks.

use super::Cell;
use super::damage::RETRY_AFTER;
use super::durable::Key;
use super::land::within;
use super::loading::is_heavy;
use crate::env::Env;
use crate::stored_land::{blank_entry, decode_reply, is_on, lay_over, shelved_region, sole_shelves};
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Errands, Reply, Request, StoreError, Ticket, names};
use pvw_world::{Patch, PatchRect, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Of regions that are shelved at one sweep, and of shelves that are read for that.
const ERRANDS_MAX: usize = 16;
const READ_LASTS: Duration = Duration::from_secs(5);

type Entries = BTreeMap<Patch, v1::ChunkEntry>;

#[derive(Debug)]
pub(super) enum Job {
    Read(Patch, String),
    Write { region: Patch, object: String, revision: u64, cold: Vec<v1::ChunkEntry> },
}

#[derive(Debug)]
pub(super) struct Shelves {
    pub errands: Errands<Job>,
    /// By object, with when each was last needed. `None` until it has come.
    read: BTreeMap<String, (Option<Entries>, Time)>,
    /// The regions that may have something to shelve.
    untidy: BTreeSet<Patch>,
}

impl Shelves {
    pub fn new(errands: Errands<Job>) -> Self {
        Self { errands, read: BTreeMap::new(), untidy: BTreeSet::new() }
    }

    pub fn look_at(&mut self, chunk: Patch) {
        self.untidy.insert(chunk.region());
    }

    pub fn is_idle(&self) -> bool {
        self.read.is_empty() && self.untidy.is_empty()
    }

    /// Fetches it if need be.
    pub fn open(&mut self, now: Time, region: Patch, shelf: &v1::Shelf) -> Option<&Entries> {
        let (entries, needed) = self.read.entry(shelf.object.clone()).or_insert_with(|| {
            self.errands.start(Job::Read(region, shelf.object.clone()), Request::Get { name: shelf.object.clone() });
            (None, now)
        });
        *needed = now;
        entries.as_ref()
    }
}

impl Cell {
    fn shelves_of(&self, region: Patch) -> &[v1::Shelf] {
        self.land.regions.get(&region).map_or(&[], |region| &region.shelves)
    }

    pub(super) fn has_shelf(&self, at: Patch) -> bool {
        self.shelves_of(at.region()).iter().any(|shelf| is_on(shelf, at))
    }

    /// What its shelf says of a chunk. `None` until that has been read.
    pub(super) fn shelved(&mut self, now: Time, at: Patch) -> Option<v1::ChunkEntry> {
        let shelves = self.land.regions.get(&at.region()).into_iter().flat_map(|region| &region.shelves);
        let found = match shelves.into_iter().find(|shelf| is_on(shelf, at)) {
            Some(shelf) => self.shelves.open(now, at.region(), shelf)?.get(&at).cloned(),
            None => None,
        };
        Some(found.unwrap_or_else(|| blank_entry(at)))
    }

    pub(super) fn tidy_shelves(&mut self, env: &Env<'_>) {
        self.shelves.read.retain(|_, (entries, needed)| entries.is_none() || env.now - *needed < READ_LASTS);
        for region in std::mem::take(&mut self.shelves.untidy) {
            let is_its = |job: &Job| matches!(job, Job::Write { region: other, .. } if *other == region);
            let is_busy = self.shelves.errands.tags().count() >= ERRANDS_MAX + self.damage.count()
                || self.shelves.errands.tags().any(is_its);
            if is_busy || self.shelve(region, env).is_none() {
                self.shelves.untidy.insert(region);
            }
        }
    }

    /// `None` until its present shelves have been read.
    fn shelve(&mut self, region: Patch, env: &Env<'_>) -> Option<()> {
        let is_cold = |&(at, entry): &(Patch, &v1::ChunkEntry)| {
            !self.chunks.is_resident(at) && entry.timers.is_empty() && entry.updates.is_empty() && entry.mail.is_empty()
        };
        let quiet: Vec<_> =
            within(&self.land.index, PatchRect::of_region(region)).filter(is_cold).map(|(at, _)| at).collect();
        if quiet.is_empty() {
            return Some(());
        }
        let (mut all, mut cold) = (Entries::new(), Vec::new());
        for shelf in self.land.regions.get(&region).into_iter().flat_map(|region| &region.shelves) {
            let own = self.shelves.open(env.now, region, shelf)?.iter().filter(|&(&at, _)| is_on(shelf, at));
            all.extend(own.map(|(&at, entry)| (at, entry.clone())));
        }
        for at in quiet {
            let Some(entry) = self.land.index.get_mut(&at) else { continue };
            if entry.partial {
                lay_over(entry, all.get(&at).cloned().unwrap_or_default());
                self.recorder.touch(Key::Chunk(at));
            }
            if is_heavy(entry) {
                self.chunks.need(at, env.now);
            } else {
                cold.push(entry.clone());
                all.insert(at, entry.clone());
            }
        }
        if !cold.is_empty() {
            let chunks = all.into_values().filter(|entry| *entry != blank_entry(entry.chunk())).collect();
            let (object, body) =
                (names::shelf(region, &self.next_mark()), v1::StoredShelf { chunks }.encode_to_vec().into());
            let job = Job::Write { region, object: object.clone(), revision: self.land.revision, cold };
            self.shelves.errands.start(job, Request::Create { name: object, body });
        }
        Some(())
    }

    /// Whether the shelf that has this chunk's entry cannot be read.
    pub(super) fn is_shelf_damaged(&self, at: Patch) -> bool {
        self.shelves_of(at.region()).iter().any(|shelf| is_on(shelf, at) && self.damage.has(&shelf.object))
    }

    fn take_shelf(&mut self, region: Patch, object: String, outcome: Result<Reply, StoreError>, env: &Env<'_>) {
        let is_named = self.shelves_of(region).iter().any(|shelf| shelf.object == object);
        let shelf = match decode_reply::<v1::StoredShelf>(&object, outcome) {
            Ok(shelf) => shelf,
            // It may have been replaced meanwhile, or have gone with its land.
            Err(_) if !is_named => {
                self.damage.clear(&object);
                return drop(self.shelves.read.remove(&object));
            }
            // Its land is being deleted, so nothing is lost.
            Err(_) if !env.topology.spaces.is_open(self.space) => v1::StoredShelf::default(),
            Err(error) => {
                self.note_damage(&object, &error);
                let request = Request::Get { name: object.clone() };
                return self.shelves.errands.start_at(env.now + RETRY_AFTER, Job::Read(region, object), request);
            }
        };
        self.damage.clear(&object);
        self.shelves
            .read
            .insert(object, (Some(shelf.chunks.into_iter().map(|it| (it.chunk(), it)).collect()), env.now));
    }

    pub(super) fn handle_shelf(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, env: &Env<'_>) {
        let Some((job, outcome)) = self.shelves.errands.handle(env.now, ticket, result) else { return };
        match (job, outcome) {
            (Job::Read(region, object), outcome) => self.take_shelf(region, object, outcome, env),
            (Job::Write { region, object, revision, cold }, Ok(Reply::Created))
                if revision == self.land.revision && !self.stopped =>
            {
                let old = self.land.regions.insert(region, shelved_region(region, object, &self.land.territory));
                self.recorder.obsolete.extend(old.into_iter().flat_map(sole_shelves));
                self.recorder.touch(Key::Region(region));
                for (at, shelved) in cold.iter().map(|entry| (entry.chunk(), entry)) {
                    if self.land.index.get(&at) == Some(shelved) && !self.chunks.is_resident(at) {
                        self.land.index.remove(&at);
                        self.recorder.touch(Key::Chunk(at));
                    }
                }
            }
            (Job::Write { region, object, .. }, _) => {
                self.recorder.journal.delete(vec![object]);
                self.shelves.untidy.insert(region);
            }
        }
        self.chunks.resume_loads();
    }
}
