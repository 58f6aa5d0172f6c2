//! A sorted map that is in the store and not in memory.
//!
//! A change is a pending row in the journal, and so commits with all else in its record. From time to time the pending
//! rows are written into pages, off the tick.

use super::page_cache::{PageCache, Unread};
use super::{Journaled, tables};
use crate::stored::{Key, StoredCell};
use bytes::Bytes;
use pvw_proto::v1;
use pvw_store::StoreRequests;
use pvw_store::pages::{self, Change, Update, Updated, child_for};
use pvw_world::Time;
use std::sync::Arc;
use std::time::Duration;

/// Of one update, which starts at once when so much has gathered.
const UPDATE_ROWS_MAX: usize = 1024;
const UPDATE_BYTES_MAX: usize = 1 << 20;
/// At this, nothing more is paged out until the store has caught up.
const PENDING_BYTES_MAX: usize = 4 << 20;
/// What a pending row takes beside its key and value.
const ROW_BYTES: usize = 96;

/// Some rows in order, and the key to go on from if there may be more.
pub(crate) struct Scan {
    pub rows: Vec<(Bytes, Bytes)>,
    pub next: Option<Bytes>,
}

#[derive(Debug)]
pub(crate) struct PagedMap {
    root: Journaled<(), v1::Page>,
    pending: Journaled<Bytes, v1::PendingRow>,
    pending_bytes: usize,
    /// Since when the pending rows have waited, and whether the last update met damage.
    since: Option<Time>,
    is_obstructed: bool,
    /// The next update starts here, so that every row has its turn.
    turn: Bytes,
    pub(super) cache: PageCache<v1::Page>,
    pub(super) updates: StoreRequests<Update>,
    /// Rises whenever a row changes.
    revision: u64,
    has_news: bool,
}

tables!(PagedMap: root, pending);

fn bytes_of(key: &[u8], row: &v1::PendingRow) -> usize {
    ROW_BYTES + key.len() + row.value.as_ref().map_or(0, Bytes::len)
}

impl PagedMap {
    pub(super) fn restore(stored: &mut StoredCell, cache: PageCache<v1::Page>, updates: StoreRequests<Update>) -> Self {
        let pending = std::mem::take(&mut stored.pending);
        Self {
            root: Journaled::new(
                |()| Key::PageRoot,
                stored.page_root.take().into_iter().map(|root| ((), root)).collect(),
            ),
            pending_bytes: pending.iter().map(|(key, row)| bytes_of(key, row)).sum(),
            pending: Journaled::new(Key::Pending, pending),
            since: None,
            is_obstructed: false,
            turn: Bytes::new(),
            cache,
            updates,
            revision: 0,
            has_news: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_empty() && self.pending.is_empty()
    }

    /// Some rows could not be written, because their page is damaged.
    pub fn is_obstructed(&self) -> bool {
        self.is_obstructed
    }

    pub fn has_room(&self) -> bool {
        self.pending_bytes < PENDING_BYTES_MAX
    }

    /// Whether what was [`Unread`] may have become known since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    pub(super) fn note_news(&mut self) {
        self.has_news = true;
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// As a record would have it, for the simulator's checks.
    pub fn stored(&self) -> StoredCell {
        StoredCell { page_root: self.root.get(&()).cloned(), pending: self.pending.clone(), ..StoredCell::default() }
    }

    /// The leaf that would have the key, and the first key of the next.
    fn leaf(&mut self, key: &[u8], now: Time) -> (Result<Arc<v1::Page>, Unread>, Option<Bytes>) {
        let root = self.root.get(&()).map_or(&[][..], |root| &root.children);
        let first_after = |pages: &[v1::PageRef], place: usize| pages.get(place + 1).map(|next| next.first.clone());
        let place = child_for(root, key);
        match root.get(place).map(|index| self.cache.get(&index.object, now)) {
            Some(Ok(index)) => {
                let own = child_for(&index.children, key);
                let leaf =
                    index.children.get(own).map_or(Err(Unread::Damaged), |leaf| self.cache.get(&leaf.object, now));
                (leaf, first_after(&index.children, own).or(first_after(root, place)))
            }
            Some(unread) => (unread, first_after(root, place)),
            None => (Ok(Arc::default()), None),
        }
    }

    /// Starts to read what it lacks.
    pub fn get(&mut self, key: &[u8], now: Time) -> Result<Option<Bytes>, Unread> {
        if let Some(row) = self.pending.get(key) {
            return Ok(row.value.clone());
        } else if self.root.is_empty() {
            return Ok(None);
        }
        let leaf = self.leaf(key, now).0?;
        Ok(pages::rows(&leaf)
            .take_while(|row| row.0 <= key)
            .find(|row| row.0 == key)
            .map(|row| leaf.rows.slice_ref(row.1)))
    }

    /// Up to `limit` of the rows from one key on that have the prefix. It looks at one leaf, so it may give none.
    pub fn scan(&mut self, from: &[u8], prefix: &[u8], limit: usize, now: Time) -> Result<Scan, Unread> {
        self.scan_past_damage(from, prefix, limit, now).and_then(|(scan, damage)| damage.map(|()| scan))
    }

    /// The same, but a damaged page counts as empty. The second value says whether it met one.
    pub fn scan_past_damage(
        &mut self,
        from: &[u8],
        prefix: &[u8],
        limit: usize,
        now: Time,
    ) -> Result<(Scan, Result<(), Unread>), Unread> {
        let (leaf, damage, end) = match self.leaf(from, now) {
            (Ok(leaf), end) => (leaf, Ok(()), end),
            (Err(Unread::Damaged), end) => (Arc::default(), Err(Unread::Damaged), end),
            (Err(loading), _) => return Err(loading),
        };
        let changes =
            self.pending.range(Bytes::copy_from_slice(from)..).map(|(key, row)| (&key[..], row.value.as_deref()));
        let changes =
            changes.take_while(|(key, _)| key.starts_with(prefix) && end.as_ref().is_none_or(|end| *key < &end[..]));
        let all = pages::merged(pages::rows(&leaf).skip_while(|row| row.0 < from), changes);
        let mut all = all.take_while(|row| row.0.starts_with(prefix)).map(|row| (Bytes::copy_from_slice(row.0), row.1));
        let rows = all.by_ref().take(limit).map(|(key, value)| (key, Bytes::copy_from_slice(value))).collect();
        let next = all.next().map(|(key, _)| key).or(end.clone().filter(|end| end.starts_with(prefix)));
        Ok((Scan { rows, next }, damage))
    }

    pub fn put(&mut self, key: Bytes, value: Bytes) {
        self.set(key, Some(value));
    }

    pub fn remove(&mut self, key: Bytes) {
        self.set(key, None);
    }

    fn set(&mut self, key: Bytes, value: Option<Bytes>) {
        self.forget(&key);
        self.revision += 1;
        if value.is_some() || !self.root.is_empty() || !self.updates.is_empty() {
            let row = v1::PendingRow { value };
            self.pending_bytes += bytes_of(&key, &row);
            self.pending.insert(key, row);
        }
    }

    fn forget(&mut self, key: &[u8]) {
        self.pending_bytes -= self.pending.remove(key).map_or(0, |row| bytes_of(key, &row));
    }

    /// Rows gather for up to `pause`, so that more share each page that is written.
    pub(super) fn next_update(&mut self, now: Time, pause: Duration) -> Option<Time> {
        if self.pending.is_empty() || !self.updates.is_empty() {
            return None;
        }
        let is_full = self.pending.len() >= UPDATE_ROWS_MAX || self.pending_bytes >= UPDATE_BYTES_MAX;
        Some(*self.since.get_or_insert(now) + if is_full && !self.is_obstructed { Duration::ZERO } else { pause })
    }

    pub(super) fn plan_update(&mut self, prefix: String) -> Update {
        let in_turn = self.pending.range(self.turn.clone()..).chain(self.pending.range(..self.turn.clone()));
        let (mut changes, mut bytes) = (Vec::<Change>::new(), 0);
        self.turn = Bytes::new();
        for (key, row) in in_turn {
            if changes.len() == UPDATE_ROWS_MAX || bytes >= UPDATE_BYTES_MAX {
                self.turn = key.clone();
                break;
            }
            bytes += bytes_of(key, row);
            changes.push((key.clone(), row.value.clone()));
        }
        changes.sort_unstable();
        self.since = None;
        Update { root: self.root.get(&()).cloned().unwrap_or_default(), changes, prefix }
    }

    /// The next record has the new root, and lacks the rows that went into its pages and have not changed since.
    pub(super) fn finish_update(&mut self, changes: Vec<Change>, Updated { root, obsolete, skipped, .. }: &Updated) {
        if root.children.is_empty() {
            self.root.remove(&())
        } else {
            self.root.insert((), root.clone())
        };
        for (key, value) in changes.into_iter().filter(|(key, _)| skipped.binary_search(key).is_err()) {
            if self.pending.get(&key).is_some_and(|row| row.value == value) {
                self.forget(&key);
            }
        }
        self.cache.note_new_root(obsolete);
        (self.is_obstructed, self.has_news) = (!skipped.is_empty(), true);
    }
}
