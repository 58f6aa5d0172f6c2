//! The pages that a cell has lately read, and those that it is reading.

use super::damage::{Damage, RETRY_AFTER};
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, pages};
use pvw_world::Time;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// Whoever needs another asks again when one of these has come.
const READS_MAX: usize = 16;
/// For leaves, and again for index pages. As many as it reads at once are kept, however large.
const BYTES_MAX: usize = 4 << 20;
const KEPT_FOR: Duration = Duration::from_secs(5);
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
pub(super) struct Read {
    name: String,
    since: Time,
    /// How often the root had changed by then. A page may be deleted once it has changed again.
    roots: u64,
}

#[derive(Debug)]
pub(super) struct PageCache {
    /// Each with when it was last used.
    pages: BTreeMap<String, (Arc<v1::Page>, Time)>,
    damaged: BTreeSet<String>,
    roots: u64,
    next_sweep: Time,
    pub requests: StoreRequests<Read>,
}

fn bytes_of(page: &v1::Page) -> usize {
    page.rows.len() + page.children.len() * REFERENCE_BYTES
}

impl PageCache {
    pub fn new(requests: StoreRequests<Read>) -> Self {
        Self { pages: BTreeMap::new(), damaged: BTreeSet::new(), roots: 0, next_sweep: Time::ZERO, requests }
    }

    /// Starts to read it if need be.
    pub fn get(&mut self, name: &str, now: Time) -> Result<Arc<v1::Page>, Unread> {
        if let Some((page, used)) = self.pages.get_mut(name) {
            *used = now;
            return Ok(page.clone());
        } else if self.damaged.contains(name) {
            return Err(Unread::Damaged);
        }
        if self.requests.tags().count() < READS_MAX + self.damaged.len()
            && self.requests.tags().all(|read| read.name != name)
        {
            self.requests
                .start(Read { name: name.into(), since: now, roots: self.roots }, Request::Get { name: name.into() });
        }
        Err(Unread::Loading)
    }

    pub fn note_new_root(&mut self, obsolete: &[String]) {
        self.roots += 1;
        obsolete.iter().for_each(|name| _ = self.pages.remove(name));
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
            Reply::Found(body) => pages::decode(&name, body),
            _ => Err(StoreError::missing(&name)),
        });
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
                self.make_room_for(&page);
                self.pages.insert(name, (page.into(), now));
            }
        }
        false
    }

    fn make_room_for(&mut self, new: &v1::Page) {
        let alike = self.pages.iter().filter(|(_, (page, _))| page.rows.is_empty() == new.rows.is_empty());
        let mut by_use = Vec::from_iter(alike.map(|(name, (page, used))| (Reverse(*used), name, bytes_of(page))));
        by_use.sort_unstable();
        let mut bytes = bytes_of(new);
        let fits = |&(place, &(.., size)): &(usize, &(_, _, usize))| {
            bytes += size;
            place < READS_MAX || bytes <= BYTES_MAX
        };
        for name in Vec::from_iter(by_use.iter().enumerate().skip_while(fits).map(|(_, (_, name, _))| (*name).clone()))
        {
            self.pages.remove(&name);
        }
    }

    pub fn forget_unused(&mut self, now: Time) {
        if self.next_sweep <= now {
            self.next_sweep = now + KEPT_FOR;
            // On a slow store, an index page must outlast the reading of its leaf.
            let is_reading = self.requests.tags().any(|read| !self.damaged.contains(&read.name));
            self.pages.retain(|_, (_, used)| is_reading || now - *used < KEPT_FOR);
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
