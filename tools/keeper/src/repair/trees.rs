//! Gives each cell a tree of pages that can all be read.

use super::objects::Objects;
use super::{Backup, Findings};
use anyhow::Result;
use prost::Message;
use prost::bytes::Bytes;
use pvw_proto::v1;
use pvw_sim_node::StoredCell;
use pvw_store::{Backend, KeyRange, list, names, pages, try_side_by_side, unless_damaged};
use pvw_world::CellId;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, RangeBounds};

const EVERYTHING: KeyRange = (Bound::Unbounded, Bound::Unbounded);

/// A page, and the keys that it is for.
type Claim = (v1::PageRef, KeyRange);

/// All that matters here of a page.
struct Outline {
    children: Vec<v1::PageRef>,
    /// The first and the last of a leaf.
    keys: Option<(Bytes, Bytes)>,
}

fn outline(page: v1::Page) -> Outline {
    let key = |row: Option<(&[u8], &[u8])>| row.map(|(key, _)| Bytes::copy_from_slice(key));
    let keys = key(pages::rows(&page).next()).zip(key(pages::rows(&page).last()));
    Outline { keys, children: page.children }
}

fn claims(children: &[v1::PageRef], (start, end): &KeyRange) -> Vec<Claim> {
    let claim = |(place, child): (usize, &v1::PageRef)| {
        let from = if place == 0 { start.clone() } else { Bound::Included(child.first.clone()) };
        (child.clone(), (from, children.get(place + 1).map_or(end.clone(), |next| Bound::Excluded(next.first.clone()))))
    };
    children.iter().enumerate().map(claim).collect()
}

/// The numbers in a page's name, which rise with its age.
pub(super) fn age_of(name: &str) -> Vec<u64> {
    name.rsplit('/').next().unwrap_or_default().split('-').filter_map(|number| number.parse().ok()).collect()
}

pub(super) struct Mender<'a, B> {
    pub store: &'a B,
    pub backup: Option<&'a Backup<'a, B>>,
    pub objects: &'a mut Objects,
    pub findings: &'a mut Findings,
}

impl<B: Backend> Mender<'_, B> {
    /// Those that are whole, or that the backup has. The keys of the others go into `lost`.
    async fn read(&mut self, claims: Vec<Claim>, lost: &mut Vec<KeyRange>) -> Result<Vec<(Claim, Outline)>> {
        let store = self.store;
        let read = async |(page, _): &Claim| unless_damaged(pages::read(store, &page.object).await.map(outline));
        let (outcomes, mut whole) = (try_side_by_side(&claims, read).await?, Vec::new());
        for (claim, outcome) in claims.into_iter().zip(outcomes) {
            match outcome {
                Ok(outline) => whole.push((claim, outline)),
                Err(error) => match self.objects.take_from(self.backup, &error, self.findings).await? {
                    Some(body) => whole.push((claim.clone(), outline(pages::decode(&claim.0.object, body)?))),
                    None => lost.push(claim.1),
                },
            }
        }
        Ok(whole)
    }

    /// Gives the keys whose rows may be gone. `may_lack_root` is for a cell that has lost much of its journal.
    pub async fn mend(&mut self, id: CellId, cell: &mut StoredCell, may_lack_root: bool) -> Result<Vec<KeyRange>> {
        let mut lost = Vec::from_iter((may_lack_root && cell.page_root.is_none()).then_some(EVERYTHING));
        let root = cell.page_root.clone().unwrap_or_default();
        let indexes = self.read(claims(&root.children, &EVERYTHING), &mut lost).await?;
        let named = Vec::from_iter(indexes.iter().flat_map(|((_, keys), index)| claims(&index.children, keys)));
        let seen = BTreeSet::from_iter(
            root.children.iter().chain(named.iter().map(|it| &it.0)).map(|page| page.object.clone()),
        );
        let mut leaves = BTreeMap::new();
        for ((page, _), Outline { keys, .. }) in self.read(named, &mut lost).await? {
            leaves.extend(keys.map(|(first, last)| (first, (last, page.object))));
        }
        if lost.is_empty() {
            return Ok(lost);
        }

        // A lost index page, or a lost record with a later root, has left leaves that nothing names. The newest count.
        let mut unnamed = list(self.store, &names::pages_of(id)).await?;
        unnamed.retain(|name| !seen.contains(name) && !cell.litter.contains_key(name));
        unnamed.sort_by_cached_key(|name| std::cmp::Reverse(age_of(name)));
        let store = self.store;
        let read =
            async |name: &String| unless_damaged(pages::read(store, name).await.map(outline)).map(|it| it.ok()?.keys);
        let mut found = Vec::new();
        for (name, keys) in unnamed.iter().zip(try_side_by_side(&unnamed, read).await?) {
            let is_free = |(first, last): &(Bytes, Bytes)| {
                leaves.range(..=last.clone()).next_back().is_none_or(|(_, (end, _))| end < first)
            };
            if let Some((first, last)) =
                keys.filter(|keys| lost.iter().any(|range| range.contains(&keys.0)) && is_free(keys))
            {
                leaves.insert(first.clone(), (last, name.clone()));
                found.push(first);
            }
        }
        if !found.is_empty() {
            self.findings
                .recovered
                .push(format!("{} pages of {id} are taken from objects that nothing named any longer", found.len()));
        }
        if cell.page_root.is_some() {
            self.findings.lose(format!("what {id} had paged out only in those objects"));
        }
        lost.retain(|range| !found.iter().any(|first| range.contains(first)));

        let leaves = Vec::from_iter(leaves.into_iter().map(|(first, (_, object))| v1::PageRef { first, object }));
        let mut children = Vec::new();
        for index in pages::indexes(&leaves) {
            let body = index.encode_to_vec();
            let name = names::pages(id, &format!("repair{:08x}", crc32fast::hash(&body)));
            children.push(pages::reference(&index, name.clone()));
            self.objects.replace(name, body.into());
        }
        cell.page_root = (!children.is_empty()).then_some(v1::Page { children, ..Default::default() });
        Ok(lost)
    }
}
