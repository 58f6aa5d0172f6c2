//! A sorted map in levels. The newest changes are pending in the journal, and each level below is a run of leaves in
//! the store. The journal names every leaf, so a lookup reads one leaf of each level, and all side by side.

use crate::ledger::{Journaled, PageCache, Read, Unread, tables};
use crate::stored::{Key, StoredCell};
use bytes::Bytes;
use pvw_game::host::rows::{Found, KeyRange, Lookup, RowChange, just_after};
use pvw_proto::v1;
use pvw_store::StoreRequests;
use pvw_store::leaves::{self, Leaf, Place};
use pvw_world::Time;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

/// Each level holds so many times more than the one above.
const GROWTH: u64 = 8;
/// With so many times what is meant to be pending, handlers wait to write.
const PENDING_OVERRUN_MAX: u64 = 8;
/// A scan that passes over so many removed keys has them compacted away.
const REMOVED_PASSED_MAX: usize = 1024;
/// No table comes near it. It bounds what a journal can ask for.
const LEVELS_MAX: u32 = 16;

type Changes<'a> = Box<dyn Iterator<Item = Result<v1::RowChange, Unread>> + 'a>;

/// The leaves that some lookups have needed.
#[derive(Debug)]
pub(super) struct Needs {
    now: Time,
    pub used: RefCell<Vec<String>>,
    pub missing: RefCell<Vec<String>>,
}

impl Needs {
    pub fn new(now: Time) -> Self {
        Self { now, used: RefCell::default(), missing: RefCell::default() }
    }
}

pub(crate) struct Levels {
    /// Level 0. The key is left out of each value.
    pending: Journaled<Bytes, v1::RowChange>,
    leaves: Journaled<Place, v1::TableLeaf>,
    /// By level.
    bytes: Vec<u64>,
    /// How much is meant to be pending.
    pending_target: usize,
    cache: RefCell<PageCache<Leaf>>,
    /// The last compaction met damage.
    pub(super) is_obstructed: bool,
    /// Where a scan has passed over many removed keys.
    pub(super) cluttered: Cell<Option<KeyRange>>,
    /// For queries, until it is taken.
    pub changed: BTreeSet<Bytes>,
}

tables!(Levels: pending, leaves);

fn pending_bytes(key: &[u8], change: &v1::RowChange) -> u64 {
    (key.len() + leaves::bytes_of(change)) as u64
}

impl Levels {
    pub(super) fn restore(stored: &mut StoredCell, requests: StoreRequests<Read>, pending_target: usize) -> Self {
        let (pending, mut leaves) = (std::mem::take(&mut stored.table_rows), std::mem::take(&mut stored.table_leaves));
        let mut bytes = vec![0u64; LEVELS_MAX as usize + 1];
        bytes[0] = pending.iter().map(|(key, change)| pending_bytes(key, change)).sum();
        leaves.retain(|(level, _), _| (1..=LEVELS_MAX).contains(level));
        for (&(level, _), leaf) in &leaves {
            bytes[level as usize] = bytes[level as usize].saturating_add(leaf.size);
        }
        Self {
            pending: Journaled::new(Key::TableRow, pending),
            leaves: Journaled::new(Key::TableLeaf, leaves),
            bytes,
            pending_target,
            // As much as level 2 holds, so that in a table of three levels a lookup reads about one leaf.
            cache: PageCache::new(requests, pending_target * GROWTH.pow(2) as usize).into(),
            is_obstructed: false,
            cluttered: Cell::new(None),
            changed: BTreeSet::new(),
        }
    }

    pub fn cache(&self) -> RefMut<'_, PageCache<Leaf>> {
        self.cache.borrow_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.leaves.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.bytes[0] < PENDING_OVERRUN_MAX * self.capacity(0)
    }

    /// The lowest level that has anything.
    pub(super) fn depth(&self) -> u32 {
        self.leaves.last_key_value().map_or(0, |(&(level, _), _)| level)
    }

    pub(super) fn capacity(&self, level: u32) -> u64 {
        (self.pending_target as u64).saturating_mul(GROWTH.pow(level))
    }

    pub(super) fn leaf_bytes(&self) -> usize {
        (self.pending_target / 8).min(64 << 10)
    }

    /// Of the levels that hold more than they are meant to, the fullest, with how much more that is.
    pub(super) fn overfull(&self) -> Option<(u32, u64)> {
        let share = |level: u32| self.bytes[level as usize] as f64 / self.capacity(level) as f64;
        let over = (0..=self.depth().min(LEVELS_MAX - 1)).filter(|&level| share(level) > 1.0);
        let level = over.max_by(|&one, &other| share(one).total_cmp(&share(other)))?;
        Some((level, self.bytes[level as usize] - self.capacity(level)))
    }

    // ---- Changes ----

    pub(super) fn change(&mut self, key: Bytes, RowChange { existed, value }: RowChange) {
        let existed = self.pending.get(&key).map_or(existed, |earlier| earlier.existed);
        self.changed.insert(key.clone());
        self.set_pending(key, v1::RowChange { key: Bytes::new(), existed, value });
    }

    fn set_pending(&mut self, key: Bytes, change: v1::RowChange) {
        self.bytes[0] -= self.pending.remove(&key).map_or(0, |old| pending_bytes(&key, &old));
        if !leaves::is_void(&change) {
            self.bytes[0] += pending_bytes(&key, &change);
            self.pending.insert(key, change);
        }
    }

    /// This pending change is in a leaf now. What has happened to its key since stays pending.
    pub(super) fn settle(&mut self, moved: &v1::RowChange) {
        // One that is no longer pending was an addition, which a removal has cancelled.
        let value = self.pending.get(&moved.key).and_then(|now| now.value.clone());
        let rest =
            (value != moved.value).then(|| v1::RowChange { key: Bytes::new(), existed: moved.value.is_some(), value });
        self.set_pending(moved.key.clone(), rest.unwrap_or_default());
    }

    pub(super) fn remove_leaf(&mut self, place: &Place) -> Option<v1::TableLeaf> {
        let leaf = self.leaves.remove(place)?;
        self.bytes[place.0 as usize] = self.bytes[place.0 as usize].saturating_sub(leaf.size);
        Some(leaf)
    }

    pub(super) fn add_leaf(&mut self, place: Place, leaf: v1::TableLeaf) {
        self.bytes[place.0 as usize] = self.bytes[place.0 as usize].saturating_add(leaf.size);
        self.leaves.insert(place, leaf);
    }

    // ---- Lookups ----

    /// The last leaf of a level that starts no later than the key.
    pub(super) fn leaf_before(&self, level: u32, key: &Bytes) -> Option<(&Place, &v1::TableLeaf)> {
        self.leaves.range((level, Bytes::new())..=(level, key.clone())).next_back()
    }

    /// Those of a level that may have keys of the range.
    pub(super) fn leaves_in(
        &self,
        level: u32,
        KeyRange { from, to }: &KeyRange,
    ) -> impl DoubleEndedIterator<Item = (&Place, &v1::TableLeaf)> + use<'_> {
        let first = self.leaf_before(level, from).filter(|(_, leaf)| leaf.last >= from && from < to);
        let start = first.map_or(from, |((_, first), _)| first);
        self.leaves.range((Bound::Included((level, start.clone())), Bound::Excluded((level, to.max(from).clone()))))
    }

    pub(super) fn pending_in(&self, range: &KeyRange) -> impl DoubleEndedIterator<Item = v1::RowChange> + use<'_> {
        let all = self.pending.range::<[u8], _>(range.bounds());
        all.map(|(key, change)| v1::RowChange { key: key.clone(), ..change.clone() })
    }

    /// Starts to read it if need be.
    pub(super) fn open(&self, leaf: &v1::TableLeaf, needs: &Needs) -> Result<Arc<Leaf>, Unread> {
        let outcome = self.cache().get(&leaf.object, needs.now);
        if outcome.is_ok() { &needs.used } else { &needs.missing }.borrow_mut().push(leaf.object.clone());
        outcome
    }

    pub(super) fn look_up(&self, lookup: &Lookup, needs: &Needs) -> Result<Found, Unread> {
        Ok(match lookup {
            Lookup::Get(key) => {
                Found { rows: Vec::from_iter(self.get(key, needs)?.map(|value| (key.clone(), value))), count: 0 }
            }
            Lookup::Scan { range, is_reversed, limit } => {
                Found { rows: self.scan(range, *is_reversed, *limit, needs)?, count: 0 }
            }
            Lookup::Count(range) => Found { rows: Vec::new(), count: self.count(range, needs)? },
        })
    }

    fn get(&self, key: &Bytes, needs: &Needs) -> Result<Option<Bytes>, Unread> {
        if let Some(change) = self.pending.get(key) {
            return Ok(change.value.clone());
        }
        let mut outcome = Ok(None);
        for (_, leaf) in
            (1..=self.depth()).filter_map(|level| self.leaf_before(level, key)).filter(|it| it.1.last >= key)
        {
            match self.open(leaf, needs).map(|leaf| leaf.change(leaf.position(key)).filter(|it| it.key == key)) {
                Ok(Some(change)) => return outcome.map(|_| change.value),
                Ok(None) => {}
                Err(unread) => outcome = outcome.and(Err(unread)),
            }
        }
        outcome
    }

    fn changes_in<'a>(&'a self, level: u32, range: &'a KeyRange, is_reversed: bool, needs: &'a Needs) -> Changes<'a> {
        fn directed<'a, T>(
            all: impl DoubleEndedIterator<Item = T> + 'a,
            is_reversed: bool,
        ) -> Box<dyn Iterator<Item = T> + 'a> {
            if is_reversed { Box::new(all.rev()) } else { Box::new(all) }
        }
        if level == 0 {
            return directed(self.pending_in(range).map(Ok), is_reversed);
        }
        let (mut rest, mut passed) = (directed(self.leaves_in(level, range), is_reversed), 0);
        let of_next_leaf = move || -> Option<Changes<'a>> {
            match self.open(rest.next()?.1, needs) {
                Ok(leaf) => {
                    passed += 1;
                    let positions = leaf.position(&range.from)..leaf.position(&range.to);
                    Some(directed(positions.filter_map(move |position| leaf.change(position).map(Ok)), is_reversed))
                }
                Err(unread) => {
                    // So a long scan doubles its reach with each run of its handler.
                    rest.by_ref().take(passed).for_each(|(_, next)| drop(self.cache().get(&next.object, needs.now)));
                    Some(Box::new(std::iter::once(Err(unread))))
                }
            }
        };
        Box::new(std::iter::from_fn(of_next_leaf).flatten())
    }

    fn scan(
        &self,
        range: &KeyRange,
        is_reversed: bool,
        limit: usize,
        needs: &Needs,
    ) -> Result<Vec<(Bytes, Bytes)>, Unread> {
        let levels = (0..=self.depth()).map(|level| self.changes_in(level, range, is_reversed, needs));
        let (mut all, mut rows, mut removed) = (leaves::merged(levels, is_reversed), Vec::new(), 0);
        let mut first_removed = None;
        while rows.len() < limit
            && let Some(v1::RowChange { key, value, .. }) = all.next().transpose()?
        {
            if let Some(value) = value {
                rows.push((key, value));
                continue;
            }
            let first: &Bytes = first_removed.get_or_insert_with(|| key.clone());
            removed += 1;
            if removed % REMOVED_PASSED_MAX == 0 {
                let (from, to) = (Bytes::copy_from_slice(first.min(&key)), just_after(first.max(&key)).into());
                self.cluttered.set(Some(KeyRange { from, to }));
            }
        }
        Ok(rows)
    }

    fn count(&self, range: &KeyRange, needs: &Needs) -> Result<u64, Unread> {
        let pending = self.pending.range::<[u8], _>(range.bounds()).map(|(_, change)| leaves::weight(change));
        let (mut count, mut outcome) = (pending.sum::<i64>(), Ok(()));
        for ((_, first), leaf) in (1..=self.depth()).flat_map(|level| self.leaves_in(level, range)) {
            let own = match range.from <= first && leaf.last < range.to {
                true => Ok(leaf.count),
                false => self.open(leaf, needs).map(|leaf| leaf.count(&range.from, &range.to)),
            };
            (count, outcome) = (count.saturating_add(own.unwrap_or(0)), outcome.and(own.map(drop)));
        }
        outcome.map(|()| count.try_into().unwrap_or(0))
    }
}
