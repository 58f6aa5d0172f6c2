//! The objects of a log-structured merge tree, in which a home keeps its tables.
//!
//! A leaf holds changes in order of key, and never changes itself. Each change says whether its key had a value in the
//! levels below. So a removal cancels out when it meets the addition, and a range is counted by adding up its leaves.

use crate::entries::{Entries, Entry};
use crate::execute::{READS_AT_ONCE, get_all, put};
use crate::{Backend, StoreError, fetch, names};
use bytes::Bytes;
use futures_util::future::try_join_all;
use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::RowChange;
use std::convert::Infallible;
use std::iter::Peekable;
use std::sync::Arc;

/// What a change takes beside its key and its value.
const OVERHEAD_BYTES: usize = 4;
/// No leaf comes near it. It bounds what an object can ask for.
const LEAF_BYTES_MAX: u32 = 4 << 20;

/// A leaf's level, from 1, and its first key.
pub type Place = (u32, Bytes);

/// How many keys it adds.
pub fn weight(change: &RowChange) -> i64 {
    i64::from(change.value.is_some()) - i64::from(change.existed)
}

/// It adds and removes nothing, and hides nothing below.
pub fn is_void(change: &RowChange) -> bool {
    !change.existed && change.value.is_none()
}

pub fn bytes_of(change: &RowChange) -> usize {
    OVERHEAD_BYTES + change.key.len() + change.value.as_ref().map_or(0, Bytes::len)
}

#[derive(Debug, Default, PartialEq)]
pub struct Leaf {
    pub level: u32,
    entries: Bytes,
    /// Of each entry.
    starts: Vec<u32>,
}

impl Leaf {
    pub fn decode(name: &str, body: Bytes) -> Result<Self, StoreError> {
        let v1::StoredLeaf { level, entries, size } =
            Message::decode(body).map_err(|error| StoreError::damaged(name, error))?;
        let rows = lz4_flex::decompress(&entries, size.min(LEAF_BYTES_MAX) as usize)
            .map_err(|error| StoreError::damaged(name, error))?;
        let (mut rest, mut starts) = (&rows[..], Vec::new());
        while !rest.is_empty() {
            starts.push((rows.len() - rest.len()) as u32);
            Entry::split_off(name, &mut rest)?;
        }
        Ok(Self { level, entries: rows.into(), starts })
    }

    /// For a tool.
    pub async fn read(store: &impl Backend, name: &str) -> Result<Self, StoreError> {
        Self::decode(name, fetch(store, name).await?)
    }

    fn of(level: u32, changes: &[RowChange]) -> Self {
        let (mut entries, mut starts) = (Entries::default(), Vec::with_capacity(changes.len()));
        entries.reserve(changes.iter().map(bytes_of).sum::<usize>() + changes.len());
        for RowChange { key, existed, value } in changes {
            starts.push(entries.size() as u32);
            match value {
                Some(value) => entries.copy_tagged(key, (*existed).into(), value),
                None => entries.copy(key, None),
            }
        }
        Self { level, entries: entries.into_bytes(), starts }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (entries, size) = (lz4_flex::compress(&self.entries).into(), self.entries.len() as u32);
        v1::StoredLeaf { level: self.level, entries, size }.encode_to_vec()
    }

    /// In memory.
    pub fn bytes(&self) -> usize {
        self.entries.len() + size_of_val(&self.starts[..])
    }

    fn entry(&self, start: u32) -> Entry<'_> {
        Entry::read(&mut &self.entries[start as usize..]).unwrap_or_default()
    }

    /// How many of its keys are lower.
    pub fn position(&self, key: &[u8]) -> usize {
        self.starts.partition_point(|&start| self.entry(start).key < key)
    }

    /// It shares the leaf's bytes, and so keeps all of them in memory.
    pub fn change(&self, position: usize) -> Option<RowChange> {
        let Entry { key, value } = self.entry(*self.starts.get(position)?);
        let (existed, value) =
            value.and_then(<[u8]>::split_first).map_or((true, None), |(&tag, it)| (tag != 0, Some(it)));
        Some(RowChange { key: self.entries.slice_ref(key), existed, value: value.map(|it| self.entries.slice_ref(it)) })
    }

    pub fn changes(&self) -> impl Iterator<Item = RowChange> {
        (0..).map_while(|position| self.change(position))
    }

    /// The keys that it adds from one key up to another, less those that it removes.
    pub fn count(&self, from: &[u8], to: &[u8]) -> i64 {
        let starts = self.starts.get(self.position(from)..self.position(to)).unwrap_or_default();
        let weight =
            |&start: &u32| self.entry(start).value.and_then(<[u8]>::first).map_or(-1, |&tag| i64::from(tag == 0));
        starts.iter().map(weight).sum()
    }

    /// What a journal keeps of it. `None` if it is empty.
    pub fn reference(&self, object: String) -> Option<(Place, v1::TableLeaf)> {
        let [first, last] =
            [self.starts.first()?, self.starts.last()?].map(|&it| Bytes::copy_from_slice(self.entry(it).key));
        let (size, count) = (self.entries.len() as u64, self.count(&[], &[u8::MAX]));
        Some(((self.level, first), v1::TableLeaf { last, object, size, count }))
    }
}

/// Leaves of about equal size, and none for no changes.
pub fn cut(level: u32, mut changes: &[RowChange], leaf_bytes: usize) -> Vec<Leaf> {
    let bytes: usize = changes.iter().map(bytes_of).sum();
    let (each, mut leaves) = (bytes.div_ceil(bytes.div_ceil(leaf_bytes).max(1)), Vec::new());
    while !changes.is_empty() {
        let mut size = 0;
        let is_full = |change: &RowChange| {
            size += bytes_of(change);
            size >= each
        };
        let own;
        (own, changes) = changes.split_at(changes.iter().position(is_full).map_or(changes.len(), |last| last + 1));
        leaves.push(Leaf::of(level, own));
    }
    leaves
}

/// One change for each key, as all these levels make it together. It may be [void](is_void).
pub fn merged<E, I: Iterator<Item = Result<RowChange, E>>>(
    newest_first: impl IntoIterator<Item = I>,
    is_reversed: bool,
) -> impl Iterator<Item = Result<RowChange, E>> {
    let mut levels = Vec::from_iter(newest_first.into_iter().map(Iterator::peekable));
    std::iter::from_fn(move || {
        // Each level is asked before any error is given, so that what they lack is read side by side.
        levels.iter_mut().for_each(|level| _ = level.peek());
        if let Some(error) = levels.iter_mut().find_map(|level| level.next_if(Result::is_err)) {
            return Some(error);
        }
        let heads = levels.iter_mut().filter_map(|level| level.peek()?.as_ref().ok()).map(|change| &change.key);
        let key = if is_reversed { heads.max() } else { heads.min() }?.clone();
        let take = |level: &mut Peekable<I>| level.next_if(|it| it.as_ref().is_ok_and(|it| it.key == key))?.ok();
        levels.iter_mut().filter_map(take).reduce(|newer, older| RowChange { existed: older.existed, ..newer }).map(Ok)
    })
}

/// The same for changes that are at hand, without the void ones.
pub fn overlaid(newest_first: impl IntoIterator<Item = Vec<RowChange>>) -> Vec<RowChange> {
    let levels = newest_first.into_iter().map(|level| level.into_iter().map(Ok::<_, Infallible>));
    merged(levels, false).flatten().filter(|change| !is_void(change)).collect()
}

/// Neighbouring leaves of one level, which are written anew with some changes laid over them.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub level: u32,
    /// At most 16.
    pub old: Vec<String>,
    pub changes: Vec<RowChange>,
}

#[derive(Clone, Debug)]
pub struct Compaction {
    pub rewrites: Arc<[Rewrite]>,
    /// What the names of its leaves start with.
    pub prefix: String,
    pub leaf_bytes: usize,
}

impl Compaction {
    pub(crate) async fn run(&self, store: &impl Backend) -> Result<Vec<(String, Arc<Leaf>)>, StoreError> {
        let (mut written, mut rest) = (Vec::new(), &self.rewrites[..]);
        while !rest.is_empty() {
            let mut reads = 0;
            let fits = |rewrite: &&Rewrite| {
                reads += rewrite.old.len();
                reads <= READS_AT_ONCE
            };
            let some;
            (some, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
            let names = Vec::from_iter(some.iter().flat_map(|rewrite| rewrite.old.clone()));
            let (mut bodies, first_new) = (get_all(store, &names).await?.into_iter(), written.len());
            for Rewrite { level, old, changes } in some {
                let mut below = Vec::new();
                for (name, body) in old.iter().zip(&mut bodies) {
                    below.extend(Leaf::decode(name, body)?.changes());
                }
                for leaf in cut(*level, &overlaid([changes.clone(), below]), self.leaf_bytes) {
                    written.push((names::part(&self.prefix, written.len() as u64), Arc::new(leaf)));
                }
            }
            let mut writes = Vec::new();
            for (name, leaf) in &written[first_new..] {
                writes.push(async move { put(store, name, &leaf.encode()).await });
            }
            try_join_all(writes).await?;
        }
        Ok(written)
    }
}
