//! Folds records and older segments into a new checkpoint segment. It holds only the latest of what the records
//! changed, and one part of each segment, so its memory does not grow with the cell.

use crate::entries::{Entries, Entry, decode_record};
use crate::execute::{PART_BYTES, READS_AT_ONCE, get_all, need, put};
use crate::{Backend, Reply, StoreError, names};
use bytes::Bytes;
use hashbrown::hash_table::{self, HashTable};
use prost::Message;
use pvw_proto::v1;
use std::hash::BuildHasher;

#[derive(Clone, Debug)]
pub struct Merge {
    /// The parts of each, in which keys rise. Here and below, the oldest comes first.
    pub(crate) segments: Vec<Vec<String>>,
    pub(crate) records: Vec<String>,
    pub(crate) into: String,
    pub(crate) keeps_removals: bool,
}

async fn entries_of(store: &impl Backend, name: &str) -> Result<Bytes, StoreError> {
    Ok(decode_record(name, need(store, name).await?)?.entries)
}

/// The latest entry of each key in some records.
#[derive(Default)]
struct Latest {
    entries: Entries,
    starts: HashTable<usize>,
    hasher: hashbrown::DefaultHashBuilder,
}

impl Latest {
    /// Records are added newest first.
    fn add(&mut self, name: &str, mut record: &[u8]) -> Result<(), StoreError> {
        let (own_from, Self { entries, starts, hasher }) = (self.entries.size(), self);
        // Growing step by step would hash every key again each time. Records mostly have the same keys.
        let mut rest = record;
        let count = std::iter::from_fn(|| Entry::read(&mut rest)).count();
        starts.reserve(count.saturating_sub(starts.len()), |&start| hasher.hash_one(entries.at(start).key));
        entries.reserve(record.len().saturating_sub(own_from));
        while !record.is_empty() {
            let Entry { key, value } = Entry::split_off(name, &mut record)?;
            let key_at = |&start: &usize| entries.at(start).key;
            match starts.entry(hasher.hash_one(key), |at| key_at(at) == key, |at| hasher.hash_one(key_at(at))) {
                hash_table::Entry::Occupied(found) if *found.get() < own_from => continue,
                slot => drop(slot.insert(entries.size())),
            }
            entries.copy(key, value);
        }
        Ok(())
    }

    fn sorted(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut starts: Vec<_> = self.starts.iter().copied().collect();
        // Entries are mostly written in rising runs, which the stable sort finds.
        starts.sort_unstable();
        starts.sort_by_key(|&start| self.entries.at(start).key);
        starts.into_iter().map(|start| self.entries.at(start))
    }
}

/// A place in a segment.
struct Cursor<'a> {
    parts: std::slice::Iter<'a, String>,
    name: &'a str,
    part: Bytes,
    at: usize,
}

impl Cursor<'_> {
    async fn refill(&mut self, store: &impl Backend) -> Result<(), StoreError> {
        while self.at == self.part.len()
            && let Some(name) = self.parts.next()
        {
            (self.name, self.part, self.at) = (name, entries_of(store, name).await?, 0);
        }
        Ok(())
    }

    /// With where the next starts.
    fn head(&self) -> Result<Option<(Entry<'_>, usize)>, StoreError> {
        let mut rest = &self.part[self.at..];
        (!rest.is_empty())
            .then(|| Ok((Entry::split_off(self.name, &mut rest)?, self.part.len() - rest.len())))
            .transpose()
    }
}

impl Merge {
    pub(crate) async fn run(&self, store: &impl Backend) -> Result<Reply, StoreError> {
        let mut latest = Latest::default();
        for names in self.records.rchunks(READS_AT_ONCE) {
            let bodies = get_all(store, names).await?;
            for (name, body) in names.iter().zip(bodies).rev() {
                latest.add(name, &decode_record(name, body)?.entries)?;
            }
        }
        let start = |parts| Cursor { parts, name: "", part: Bytes::new(), at: 0 };
        let mut cursors: Vec<_> = self.segments.iter().rev().map(|parts| start(parts.iter())).collect();
        let (mut changes, mut part, mut key) = (latest.sorted().peekable(), Entries::default(), Vec::new());
        let mut segment = v1::Segment::default();
        loop {
            let mut first = changes.peek().copied();
            for cursor in &mut cursors {
                cursor.refill(store).await?;
                if let Some((head, _)) = cursor.head()?.filter(|(head, _)| first.is_none_or(|it| head.key < it.key)) {
                    first = Some(head);
                }
            }
            if part.size() >= PART_BYTES || (first.is_none() && part.size() > 0) {
                segment.size += part.size() as u64;
                write_part(store, &names::part(&self.into, segment.parts), std::mem::take(&mut part)).await?;
                segment.parts += 1;
            }
            let Some(first) = first else { return Ok(Reply::Merged(segment)) };
            if first.value.is_some() || self.keeps_removals {
                part.copy(first.key, first.value);
                segment.entries += 1;
                segment.removals += u64::from(first.value.is_none());
            }
            first.key.clone_into(&mut key);
            changes.next_if(|entry| entry.key == key);
            for cursor in &mut cursors {
                cursor.at = cursor.head()?.filter(|(head, _)| head.key == key).map_or(cursor.at, |(_, next)| next);
            }
        }
    }
}

async fn write_part(store: &impl Backend, name: &str, entries: Entries) -> Result<(), StoreError> {
    put(store, name, &v1::Record { entries: entries.into_bytes(), ..Default::default() }.encode_to_vec()).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entries::replay;
    use crate::{MemoryStore, RawImage, Request};
    use futures_util::FutureExt;

    #[test]
    fn a_merge_gives_what_replaying_its_inputs_would() {
        for seed in 0..20 {
            let (store, mut random) = (MemoryStore::default(), fastrand::Rng::with_seed(seed));
            let (mut expected, mut segments) = (RawImage::new(), Vec::<Vec<String>>::new());
            for round in 0..4 {
                let records: Vec<_> = (0..random.u8(1..5)).map(|number| format!("{round}-{number}")).collect();
                for name in &records {
                    let mut entries = Entries::default();
                    for _ in 0..random.u8(..) {
                        let (key, value) =
                            (vec![random.u8(..100); random.usize(1..3)], vec![random.u8(..); random.usize(..30_000)]);
                        let value = (random.u8(..4) > 0).then_some(value);
                        entries.copy(&key, value.as_deref());
                        expected.insert(key.into(), value.map(Into::into));
                    }
                    write_part(&store, name, entries).now_or_never().unwrap().unwrap();
                }
                let (into, is_last) = (format!("segment{round}"), round == 3);
                let inputs = if is_last { std::mem::take(&mut segments) } else { Vec::new() };
                let merge = Merge { segments: inputs, records, into: into.clone(), keeps_removals: !is_last };
                let Ok(Reply::Merged(v1::Segment { parts, .. })) = store.execute(Request::Merge(merge)) else {
                    panic!("seed {seed}")
                };
                segments.push((0..parts).map(|part| names::part(&into, part)).collect());
            }
            let mut merged = RawImage::new();
            for name in &segments[0] {
                replay(name, entries_of(&store, name).now_or_never().unwrap().unwrap(), &mut merged).unwrap();
            }
            expected.retain(|_, value| value.is_some());
            assert!(segments[0].len() > 1 && merged == expected, "seed {seed}");
        }
    }
}
