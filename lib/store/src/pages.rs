//! A B-tree in the store, for what a cell keeps out of memory.
//!
//! Its root is in the cell's journal, and names index pages, which name leaves. So any row takes at most two reads.
//! A page never changes: an [`Update`] writes new ones, which count once a record holds their root.

use crate::entries::{Entries, Entry};
use crate::execute::{READS_AT_ONCE, need, put};
use crate::{Backend, StoreError, fetch, names, unless_damaged};
use bytes::Bytes;
use futures_util::future::try_join_all;
use prost::Message;
use pvw_proto::v1;

/// A leaf ends at the first row that takes it past this.
const LEAF_BYTES: usize = 64 << 10;
const INDEX_LEAVES_MAX: usize = 512;

/// A key, and its value or `None` for a removal.
pub type Change = (Bytes, Option<Bytes>);

/// The child that has the key, if any page has it.
pub fn child_for(children: &[v1::PageRef], key: &[u8]) -> usize {
    children.partition_point(|child| child.first <= key).saturating_sub(1)
}

pub fn decode(name: &str, body: Bytes) -> Result<v1::Page, StoreError> {
    let page = v1::Page::decode(body).map_err(|error| StoreError::damaged(name, error))?;
    let mut rest = &page.rows[..];
    while !rest.is_empty() {
        Entry::split_off(name, &mut rest)?;
    }
    Ok(page)
}

/// The keys and values of a leaf, in order.
pub fn rows(leaf: &v1::Page) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = &leaf.rows[..];
    std::iter::from_fn(move || Entry::read(&mut rest)).map(|entry| (entry.key, entry.value.unwrap_or_default()))
}

/// Rows as they are after some changes. Both are in order of key.
pub fn merged<'a>(
    rows: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    changes: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let (mut rows, mut changes) = (rows.peekable(), changes.peekable());
    std::iter::from_fn(move || {
        while let Some((key, value)) = changes.next_if(|(key, _)| rows.peek().is_none_or(|(next, _)| key <= next)) {
            rows.next_if(|(next, _)| *next == key);
            if let Some(value) = value {
                return Some((key, value));
            }
        }
        rows.next()
    })
}

/// For a tool.
pub async fn read(store: &impl Backend, name: &str) -> Result<v1::Page, StoreError> {
    decode(name, fetch(store, name).await?)
}

/// Index pages for these leaves, about equally full.
pub fn indexes(leaves: &[v1::PageRef]) -> Vec<v1::Page> {
    let each = leaves.len().div_ceil(leaves.len().div_ceil(INDEX_LEAVES_MAX).max(1)).max(1);
    leaves.chunks(each).map(|some| v1::Page { children: some.into(), rows: Bytes::new() }).collect()
}

pub fn reference(page: &v1::Page, object: String) -> v1::PageRef {
    let first = page.children.first().map(|child| &child.first[..]).or(rows(page).next().map(|(key, _)| key));
    v1::PageRef { first: Bytes::copy_from_slice(first.unwrap_or_default()), object }
}

/// Leaves of about equal size, and none if no row is left.
fn leaves(old: &v1::Page, changes: &[Change]) -> Vec<v1::Page> {
    let all = Vec::from_iter(merged(rows(old), changes.iter().map(|(key, value)| (&key[..], value.as_deref()))));
    let bytes: usize = all.iter().map(|(key, value)| key.len() + value.len() + 2).sum();
    let (each, mut rest) = (bytes / bytes.div_ceil(LEAF_BYTES).max(1), all.into_iter().peekable());
    let next_leaf = || {
        let (mut entries, mut size) = rest.peek().map(|_| (Entries::default(), 0))?;
        while let Some((key, value)) = rest.next_if(|_| size <= each) {
            entries.copy(key, Some(value));
            size += key.len() + value.len() + 2;
        }
        Some(v1::Page { children: Vec::new(), rows: entries.into_bytes() })
    };
    std::iter::from_fn(next_leaf).collect()
}

/// Each child with the changes that fall to it. Where there are no children yet, there is one that is `None`.
fn share<'a>(children: &[v1::PageRef], mut changes: &'a [Change]) -> Vec<(Option<v1::PageRef>, &'a [Change])> {
    let mut shares = Vec::new();
    for place in 0..children.len().max(1) {
        let next = children.get(place + 1);
        let (own, rest) =
            changes.split_at(changes.partition_point(|(key, _)| next.is_none_or(|next| *key < next.first)));
        shares.push((children.get(place).cloned(), own));
        changes = rest;
    }
    shares
}

#[derive(Clone, Debug)]
pub struct Update {
    pub root: v1::Page,
    /// In order of key.
    pub changes: Vec<Change>,
    /// What the names of its pages start with.
    pub prefix: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Updated {
    pub root: v1::Page,
    /// The pages that the new root does not need.
    pub obsolete: Vec<String>,
    /// Pages that cannot be read stay as they are, and so the changes to these keys were not made.
    pub damage: Vec<StoreError>,
    pub skipped: Vec<Bytes>,
    written: u64,
}

/// The inner error is damage.
async fn open(store: &impl Backend, page: &Option<v1::PageRef>) -> Result<Result<v1::Page, StoreError>, StoreError> {
    let Some(v1::PageRef { object, .. }) = page else { return Ok(Ok(v1::Page::default())) };
    unless_damaged(need(store, object).await.and_then(|body| decode(object, body)))
}

impl Updated {
    fn skip(&mut self, error: StoreError, changes: &[Change]) {
        self.damage.push(error);
        self.skipped.extend(changes.iter().map(|(key, _)| key.clone()));
    }

    /// Gives each page its name.
    fn name(&mut self, pages: Vec<v1::Page>, prefix: &str, into: &mut Vec<v1::PageRef>) -> Vec<(String, Vec<u8>)> {
        let name_one = |page: v1::Page| {
            let name = names::part(prefix, self.written);
            self.written += 1;
            into.push(reference(&page, name.clone()));
            (name, page.encode_to_vec())
        };
        pages.into_iter().map(name_one).collect()
    }
}

async fn put_all(store: &impl Backend, pages: &[(String, Vec<u8>)]) -> Result<(), StoreError> {
    for some in pages.chunks(READS_AT_ONCE) {
        let mut writes = Vec::new();
        for (name, body) in some {
            writes.push(put(store, name, body));
        }
        try_join_all(writes).await?;
    }
    Ok(())
}

impl Update {
    /// It writes no more pages than this.
    pub fn pages_max(&self) -> u64 {
        let bytes: usize =
            self.changes.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Bytes::len)).sum();
        (4 * self.changes.len() + 4 * bytes / LEAF_BYTES + 4) as u64
    }

    pub(crate) async fn run(&self, store: &impl Backend) -> Result<Updated, StoreError> {
        let (mut done, mut root) = (Updated::default(), Vec::new());
        for (old, changes) in share(&self.root.children, &self.changes) {
            if changes.is_empty() {
                root.extend(old);
                continue;
            }
            match open(store, &old).await? {
                Ok(index) => {
                    let children = self.update_leaves(store, &index.children, changes, &mut done).await?;
                    if children == index.children {
                        root.extend(old);
                        continue;
                    }
                    put_all(store, &done.name(indexes(&children), &self.prefix, &mut root)).await?;
                    done.obsolete.extend(old.map(|old| old.object));
                }
                Err(error) => {
                    done.skip(error, changes);
                    root.extend(old);
                }
            }
        }
        done.root.children = root;
        Ok(done)
    }

    /// Gives the leaves that take the place of `old`.
    async fn update_leaves(
        &self,
        store: &impl Backend,
        old: &[v1::PageRef],
        changes: &[Change],
        done: &mut Updated,
    ) -> Result<Vec<v1::PageRef>, StoreError> {
        let (untouched, touched): (Vec<_>, Vec<_>) =
            share(old, changes).into_iter().partition(|(_, own)| own.is_empty());
        let mut all = Vec::from_iter(untouched.into_iter().filter_map(|(leaf, _)| leaf));
        for some in touched.chunks(READS_AT_ONCE) {
            let (mut reads, mut new) = (Vec::new(), Vec::new());
            for (leaf, _) in some {
                reads.push(open(store, leaf));
            }
            for ((leaf, changes), found) in some.iter().zip(try_join_all(reads).await?) {
                match found.map(|page| (leaves(&page, changes), page)) {
                    Ok((pages, before)) if pages == std::slice::from_ref(&before) => all.extend(leaf.clone()),
                    Ok((pages, _)) => {
                        new.extend(done.name(pages, &self.prefix, &mut all));
                        done.obsolete.extend(leaf.iter().map(|leaf| leaf.object.clone()));
                    }
                    Err(error) => {
                        done.skip(error, changes);
                        all.extend(leaf.clone());
                    }
                }
            }
            put_all(store, &new).await?;
        }
        all.sort_by(|one, other| one.first.cmp(&other.first));
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MemoryStore, Reply, Request};
    use futures_util::FutureExt;
    use std::collections::BTreeMap;

    fn update(store: &MemoryStore, root: &v1::Page, changes: Vec<Change>, round: u32) -> Updated {
        let update = Update { root: root.clone(), changes, prefix: format!("pages/{round}") };
        let Ok(Reply::Updated(done)) = store.execute(Request::Update(update.clone())) else { panic!("round {round}") };
        assert!(done.written <= update.pages_max());
        store.execute(Request::Delete { names: done.obsolete.clone() }).unwrap();
        done
    }

    fn page(store: &MemoryStore, page: &v1::PageRef) -> v1::Page {
        read(store, &page.object).now_or_never().unwrap().unwrap()
    }

    fn get(store: &MemoryStore, root: &v1::Page, key: &[u8]) -> Option<Vec<u8>> {
        let index = page(store, root.children.get(child_for(&root.children, key))?);
        let leaf = page(store, &index.children[child_for(&index.children, key)]);
        rows(&leaf).find(|row| row.0 == key).map(|row| row.1.into())
    }

    #[test]
    fn the_tree_holds_what_a_map_would_and_leaves_no_page_behind() {
        for seed in 0..8 {
            let (store, mut rng) = (MemoryStore::default(), fastrand::Rng::with_seed(seed));
            let (mut root, mut expected) = (v1::Page::default(), BTreeMap::new());
            for round in 0..12 {
                let mut changes = BTreeMap::new();
                for _ in 0..rng.usize(1..200) {
                    let bytes = rng.usize(..if seed % 2 == 0 { 3000 } else { 100_000 });
                    let value = (rng.u8(..3) > 0).then(|| Bytes::from(vec![round as u8; bytes]));
                    changes.insert(Bytes::from(rng.u16(..500).to_be_bytes().to_vec()), value);
                }
                expected.extend(changes.clone());
                root = update(&store, &root, changes.into_iter().collect(), round).root;
            }
            for (key, value) in &expected {
                assert_eq!(get(&store, &root, key).as_deref(), value.as_deref(), "seed {seed}");
            }
            root = update(&store, &root, expected.into_keys().map(|key| (key, None)).collect(), 99).root;
            assert!(root.children.is_empty() && store.objects.borrow().is_empty(), "seed {seed}");
        }
    }

    #[test]
    fn a_damaged_leaf_holds_up_only_its_own_rows() {
        let (store, row) =
            (MemoryStore::default(), |key: u8, value| (vec![key].into(), Some(vec![value; LEAF_BYTES].into())));
        let root = update(&store, &v1::Page::default(), (0..6).map(|key| row(key, 0)).collect(), 0).root;
        store.objects.borrow_mut().insert("pages/0-0".into(), "damaged".into());
        let done = update(&store, &root, vec![row(0, 1), row(5, 1)], 1);
        assert_eq!((done.damage.len(), &done.skipped[..]), (1, &[Bytes::from(vec![0])][..]));
        assert_eq!(get(&store, &done.root, &[5]), Some(vec![1; LEAF_BYTES]));
    }
}
