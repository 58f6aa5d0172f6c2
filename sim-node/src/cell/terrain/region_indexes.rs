//! Moves the entries of chunks that have gone quiet out of the journal, into one object for each region. So a cell's
//! memory, and the time to split it, follow its regions and not its chunks.

use super::cache::ChunkCache;
use super::saver::is_heavy;
use super::territory::{Territory, within};
use crate::env::Env;
use crate::ledger::{Ledger, REREAD_DAMAGED_AFTER};
use crate::stored::decode_reply;
use crate::stored::land::{blank_entry, indexed_region, is_on, lay_over, release_of, unshared_indexes};
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::{CellId, Patch, PatchRect, SpaceId, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Of regions that are indexed at one sweep, and of indexes that are read for that or to be deleted.
const REQUESTS_MAX: usize = 16;
const READ_LASTS: Duration = Duration::from_secs(5);

type Entries = BTreeMap<Patch, v1::ChunkEntry>;

#[derive(Debug)]
pub(super) enum Job {
    Read(Patch, String),
    Write { region: Patch, object: String, revision: u64, quiet: Vec<v1::ChunkEntry> },
}

#[derive(Debug)]
pub(super) struct RegionIndexes {
    space: SpaceId,
    pub requests: StoreRequests<Job>,
    /// By object, with when each was last needed. `None` until it has come.
    read: BTreeMap<String, (Option<Entries>, Time)>,
    damaged: BTreeSet<String>,
    /// The regions that may have quiet entries in the journal.
    untidy: BTreeSet<Patch>,
}

/// Its own indexes are deleted. One that another cell may still need is deleted by its home, once all have let go.
fn let_go(region: v1::RegionEntry, ledger: &mut Ledger, env: &Env<'_>) {
    for release in region.indexes.iter().filter_map(release_of) {
        ledger.send(CellId::home_of_name(&release.object), v1::outbox_entry::Kind::Release(release), env);
    }
    ledger.delete_after_commit(unshared_indexes(region));
}

impl RegionIndexes {
    pub fn new(space: SpaceId, requests: StoreRequests<Job>) -> Self {
        Self { space, requests, read: BTreeMap::new(), damaged: BTreeSet::new(), untidy: BTreeSet::new() }
    }

    pub fn look_at(&mut self, chunk: Patch) {
        self.untidy.insert(chunk.region());
    }

    pub fn is_idle(&self) -> bool {
        self.read.is_empty() && self.untidy.is_empty()
    }

    pub fn has_damage(&self) -> bool {
        !self.damaged.is_empty()
    }

    pub fn is_damaged(&self, index: &v1::RegionIndexRef) -> bool {
        self.damaged.contains(&index.object)
    }

    /// Fetches it if need be.
    fn open(&mut self, now: Time, region: Patch, index: &v1::RegionIndexRef) -> Option<&Entries> {
        let (entries, needed) = self.read.entry(index.object.clone()).or_insert_with(|| {
            self.requests.start(Job::Read(region, index.object.clone()), Request::Get { name: index.object.clone() });
            (None, now)
        });
        *needed = now;
        entries.as_ref()
    }

    /// What its region's index says of a chunk. `None` until that has been read.
    pub fn entry(&mut self, now: Time, at: Patch, territory: &Territory) -> Option<v1::ChunkEntry> {
        let found = match territory.indexes_of(at.region()).iter().find(|index| is_on(index, at)) {
            Some(index) => self.open(now, at.region(), index)?.get(&at).cloned(),
            None => None,
        };
        Some(found.unwrap_or_else(|| blank_entry(at)))
    }

    /// All that counts of a region. `None` until its indexes have been read.
    fn entries(&mut self, now: Time, region: Patch, territory: &Territory) -> Option<Entries> {
        let mut all = Entries::new();
        for index in territory.indexes_of(region) {
            let own = self.open(now, region, index)?.iter().filter(|&(&at, _)| is_on(index, at));
            all.extend(own.map(|(&at, entry)| (at, entry.clone())));
        }
        Some(all)
    }

    pub fn tidy(&mut self, now: Time, territory: &mut Territory, cache: &mut ChunkCache, ledger: &mut Ledger) {
        self.read.retain(|_, (entries, needed)| entries.is_none() || now - *needed < READ_LASTS);
        for region in std::mem::take(&mut self.untidy) {
            let is_its = |job: &Job| matches!(job, Job::Write { region: other, .. } if *other == region);
            let is_busy = self.requests.tags().count() >= REQUESTS_MAX + ledger.damage.count()
                || self.requests.tags().any(is_its);
            if is_busy || self.write(region, now, territory, cache, ledger).is_none() {
                self.untidy.insert(region);
            }
        }
    }

    /// `None` until the region's present indexes have been read.
    fn write(
        &mut self,
        region: Patch,
        now: Time,
        territory: &mut Territory,
        cache: &mut ChunkCache,
        ledger: &mut Ledger,
    ) -> Option<()> {
        let is_unused = |&(at, entry): &(Patch, &v1::ChunkEntry)| {
            cache.get(at).is_none() && entry.timers.is_empty() && entry.updates.is_empty() && entry.mail.is_empty()
        };
        let unused = Vec::from_iter(
            within(&territory.entries, PatchRect::of_region(region)).filter(is_unused).map(|(at, _)| at),
        );
        if unused.is_empty() {
            return Some(());
        }
        let (mut all, mut quiet) = (self.entries(now, region, territory)?, Vec::new());
        for at in unused {
            if territory.entries[&at].partial {
                lay_over(territory.entries.get_mut(&at)?, all.get(&at).cloned().unwrap_or_default());
            }
            match &territory.entries[&at] {
                entry if is_heavy(entry) => cache.need(at, now),
                entry => quiet.push(entry.clone()),
            }
        }
        if !quiet.is_empty() {
            all.extend(quiet.iter().map(|entry| (entry.chunk(), entry.clone())));
            let chunks = all.into_values().filter(|entry| *entry != blank_entry(entry.chunk())).collect();
            let (object, body) = (
                names::region_index(region, &ledger.next_object_mark()),
                v1::RegionIndex { chunks }.encode_to_vec().into(),
            );
            let job = Job::Write { region, object: object.clone(), revision: territory.revision(), quiet };
            ledger.write_object(&mut self.requests, job, object, body);
        }
        Some(())
    }

    /// For a space that is deleted. Each index is read first, for the objects that it names. Says whether all have gone.
    pub fn delete_all(&mut self, territory: &mut Territory, ledger: &mut Ledger, env: &Env<'_>) -> bool {
        let mut unread = 0;
        for region in Vec::from_iter(territory.regions.keys().copied()) {
            let Some(entries) = (unread < REQUESTS_MAX).then(|| self.entries(env.now, region, territory)).flatten()
            else {
                unread += 1;
                continue;
            };
            if let Some(mut old) = territory.regions.remove(&region) {
                // The root has all the land by now, so nobody shares one whose parts were not counted.
                old.indexes.iter_mut().for_each(|index| index.shared &= index.patches > 0);
                let_go(old, ledger, env);
            }
            ledger.delete_after_commit(entries.into_values().filter_map(|it| it.object));
        }
        unread == 0
    }

    pub fn handle(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        (territory, cache): (&mut Territory, &mut ChunkCache),
        ledger: &mut Ledger,
        env: &Env<'_>,
    ) {
        let Some((job, outcome)) = self.requests.handle(env.now, ticket, result) else { return };
        match (job, outcome) {
            (Job::Read(region, object), outcome) => self.take_index((region, object), outcome, territory, ledger, env),
            (Job::Write { region, object, revision, quiet }, Ok(Reply::Created))
                if revision == territory.revision() && !ledger.is_stopped() =>
            {
                ledger.keep_object(&object);
                let new = indexed_region(region, object, territory.rects());
                territory.regions.insert(region, new).into_iter().for_each(|old| let_go(old, ledger, env));
                for (at, indexed) in quiet.iter().map(|entry| (entry.chunk(), entry)) {
                    if territory.entries.get(&at) == Some(indexed) && cache.get(at).is_none() {
                        territory.entries.remove(&at);
                    }
                }
            }
            (Job::Write { region, object, .. }, _) => {
                ledger.abandon_object(object);
                self.untidy.insert(region);
            }
        }
        cache.resume_loads();
    }

    fn take_index(
        &mut self,
        (region, object): (Patch, String),
        outcome: Result<Reply, StoreError>,
        territory: &Territory,
        ledger: &mut Ledger,
        env: &Env<'_>,
    ) {
        let index = match decode_reply::<v1::RegionIndex>(&object, outcome) {
            Ok(index) => Some(index),
            // It may have been replaced meanwhile, or have gone with its land.
            Err(_) if territory.indexes_of(region).iter().all(|index| index.object != object) => None,
            // Its land is being deleted, so nothing is lost.
            Err(_) if !env.topology.spaces.is_open(self.space) => Some(v1::RegionIndex::default()),
            Err(error) => {
                self.damaged.extend(ledger.note_damage(&object, &error).then(|| object.clone()));
                let request = Request::Get { name: object.clone() };
                return self.requests.start_at(env.now + REREAD_DAMAGED_AFTER, Job::Read(region, object), request);
            }
        };
        ledger.damage.clear(&object);
        self.damaged.remove(&object);
        match index {
            Some(index) => {
                self.read.insert(object, (Some(index.chunks.into_iter().map(|it| (it.chunk(), it)).collect()), env.now))
            }
            None => self.read.remove(&object),
        };
    }
}
