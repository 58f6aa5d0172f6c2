//! The pages that a cell has lately read, and those that it is reading.

use super::damage::{Damage, RETRY_AFTER};
use bytes::Bytes;
use pvw_proto::v1;
use pvw_store::leaves::Leaf;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, pages};
use pvw_world::Time;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

const SWEEP_EVERY: Duration = Duration::from_secs(5);
/// As many as one handler can need of tables of four levels.
const PINNED_MAX: usize = 4096;
const COMPLAIN_AFTER: Duration = Duration::from_secs(2);
/// About what an index page takes for each leaf.
const REFERENCE_BYTES: usize = 128;

/// Why a row is not known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    Loading,
    Damaged,
}

#[derive(Debug)]
pub(crate) struct Read {
    name: String,
    since: Time,
    /// How often the root had changed by then. A page may be deleted once it has changed again.
    roots: u64,
}

/// What is kept of an object.
pub(crate) trait Cached: Sized {
    /// Whoever needs another asks again when one of these has come.
    const READS_MAX: usize;
    /// After its last use.
    const KEPT_FOR: Duration;

    fn decode(name: &str, body: Bytes) -> Result<Self, StoreError>;
    fn bytes(&self) -> usize;
    /// Index pages have room of their own.
    fn is_index(&self) -> bool {
        false
    }
}

impl Cached for v1::Page {
    const READS_MAX: usize = 16;
    /// What is read from it goes into memory.
    const KEPT_FOR: Duration = Duration::from_secs(5);

    fn decode(name: &str, body: Bytes) -> Result<Self, StoreError> {
        pages::decode(name, body)
    }

    fn bytes(&self) -> usize {
        self.rows.len() + self.children.len() * REFERENCE_BYTES
    }

    fn is_index(&self) -> bool {
        self.rows.is_empty()
    }
}

impl Cached for Leaf {
    const READS_MAX: usize = 256;
    const KEPT_FOR: Duration = Duration::from_secs(60);

    fn decode(name: &str, body: Bytes) -> Result<Self, StoreError> {
        Self::decode(name, body)
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }
}

#[derive(Debug)]
pub(crate) struct PageCache<P> {
    /// Each with when it was last used.
    pages: BTreeMap<String, (Arc<P>, Time)>,
    /// Those that a waiting handler needs, each with when it last said so. They take no room from the others.
    pinned: BTreeMap<String, Time>,
    damaged: BTreeSet<String>,
    /// Without the damaged.
    reading: BTreeSet<String>,
    /// For leaves, and again for index pages. As many as it reads at once are kept, however large.
    bytes_max: usize,
    /// How much of each of the two surely fits.
    room: [usize; 2],
    roots: u64,
    next_sweep: Time,
    pub requests: StoreRequests<Read>,
}

impl<P: Cached> PageCache<P> {
    pub fn new(requests: StoreRequests<Read>, bytes_max: usize) -> Self {
        let (pages, pinned, damaged, reading) = Default::default();
        Self {
            pages,
            pinned,
            damaged,
            reading,
            bytes_max,
            room: [bytes_max; 2],
            roots: 0,
            next_sweep: Time::ZERO,
            requests,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.pages.contains_key(name)
    }

    pub fn has_damage(&self) -> bool {
        !self.damaged.is_empty()
    }

    pub fn is_reading(&self) -> bool {
        !self.reading.is_empty()
    }

    fn can_read(&self) -> bool {
        self.reading.len() < P::READS_MAX
    }

    /// Whether one who has missed these pages would get further now.
    pub fn is_worth_a_try(&self, names: &[String]) -> bool {
        let mut unread = names.iter().filter(|name| !self.has(name) && !self.damaged.contains(*name)).peekable();
        unread.peek().is_none() || (self.can_read() && unread.any(|name| !self.reading.contains(name)))
    }

    pub fn pin<'a>(&mut self, names: impl Iterator<Item = &'a String>, now: Time) {
        for name in names {
            match self.pinned.get_mut(name) {
                Some(since) => *since = now,
                None => {
                    if self.pinned.len() < PINNED_MAX {
                        self.pinned.insert(name.clone(), now);
                    }
                }
            }
        }
    }

    pub fn insert(&mut self, name: String, page: Arc<P>, now: Time) {
        self.make_room_for(&page);
        self.pages.insert(name, (page, now));
    }

    /// Starts to read it if need be.
    pub fn get(&mut self, name: &str, now: Time) -> Result<Arc<P>, Unread> {
        if let Some((page, used)) = self.pages.get_mut(name) {
            *used = now;
            return Ok(page.clone());
        } else if self.damaged.contains(name) {
            return Err(Unread::Damaged);
        }
        if self.can_read() && self.reading.insert(name.into()) {
            self.requests
                .start(Read { name: name.into(), since: now, roots: self.roots }, Request::Get { name: name.into() });
        }
        Err(Unread::Loading)
    }

    pub fn note_new_root(&mut self, obsolete: &[String]) {
        self.roots += 1;
        for name in obsolete {
            self.pages.remove(name);
            self.pinned.remove(name);
        }
    }

    /// A page that is damaged is read again until it is whole. Says whether it has found one anew.
    pub fn handle(
        &mut self,
        now: Time,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        damage: &mut Damage,
    ) -> bool {
        let Some((Read { name, roots, .. }, outcome)) = self.requests.handle(now, ticket, result) else { return false };
        let page = outcome.and_then(|reply| match reply {
            Reply::Found(body) => P::decode(&name, body),
            _ => Err(StoreError::missing(&name)),
        });
        self.reading.remove(&name);
        let was_damaged = self.damaged.remove(&name);
        match page {
            Err(error) if roots == self.roots => {
                damage.note(&name, &error);
                self.damaged.insert(name.clone());
                self.requests.start_at(
                    now + RETRY_AFTER,
                    Read { name: name.clone(), since: now, roots },
                    Request::Get { name },
                );
                return !was_damaged;
            }
            Err(_) => damage.clear(&name),
            Ok(page) => {
                damage.clear(&name);
                self.insert(name, page.into(), now);
            }
        }
        false
    }

    /// It frees a 16th at a time, since finding the least recently used takes a sort.
    fn make_room_for(&mut self, new: &P) {
        let room = &mut self.room[usize::from(new.is_index())];
        if let Some(left) = room.checked_sub(new.bytes()) {
            *room = left;
            return;
        }
        *room = self.bytes_max / 16;
        let kept_bytes = self.bytes_max - *room;
        let alike = self
            .pages
            .iter()
            .filter(|(name, (page, _))| page.is_index() == new.is_index() && !self.pinned.contains_key(*name));
        let mut by_use = Vec::from_iter(alike.map(|(name, (page, used))| (Reverse(*used), name, page.bytes())));
        by_use.sort_unstable();
        let mut bytes = new.bytes();
        let fits = |&(place, &(.., size)): &(usize, &(_, _, usize))| {
            bytes += size;
            place < P::READS_MAX || bytes <= kept_bytes
        };
        for name in Vec::from_iter(by_use.iter().enumerate().skip_while(fits).map(|(_, (_, name, _))| (*name).clone()))
        {
            self.pages.remove(&name);
        }
    }

    pub fn forget_unused(&mut self, now: Time) {
        if self.next_sweep <= now {
            self.next_sweep = now + SWEEP_EVERY;
            self.pinned.retain(|_, since| now - *since < SWEEP_EVERY);
            // On a slow store, an index page must outlast the reading of its leaf.
            let is_reading = self.is_reading();
            self.pages.retain(|_, (_, used)| is_reading || now - *used < P::KEPT_FOR);
        }
    }

    pub fn next_sweep(&self) -> Option<Time> {
        (!self.pages.is_empty()).then_some(self.next_sweep)
    }

    /// For operators.
    pub fn complaint(&self, now: Time) -> Option<String> {
        let since = self.requests.tags().filter(|read| !self.damaged.contains(&read.name)).map(|read| read.since).min();
        let waited = since.map(|since| now - since).filter(|&waited| waited >= COMPLAIN_AFTER)?;
        let why = self.requests.failure().map(|why| format!(": {why}")).unwrap_or_default();
        Some(format!("logins and messages for what is paged out have waited {} s for the store{why}", waited.as_secs()))
    }
}
