//! Makes good the region indexes, chunks and blobs that are damaged, or takes them out of the world.

use super::land::Unindexed;
use super::{Backup, Findings, Loss};
use crate::land::{Entries, indexed};
use crate::stored::blob_objects;
use crate::{Column, StoredWorld};
use anyhow::Result;
use prost::Message;
use prost::bytes::Bytes;
use pvw_proto::v1;
use pvw_sim_node::stored::decode;
use pvw_sim_node::stored::land::{blank_entry, is_on, lay_over};
use pvw_store::{Backend, Request, StoreError, ask, fetch, list, names, pages, try_side_by_side, unless_damaged};
use pvw_world::{CellId, Patch, PatchRect, SpaceId};
use std::collections::{BTreeMap, BTreeSet};

/// The objects that a repair writes and removes.
#[derive(Debug, Default)]
pub(super) struct Objects {
    pub set_aside: BTreeSet<String>,
    /// Whole ones that nothing will name.
    pub obsolete: Vec<String>,
    /// Good bodies, by name.
    replacements: BTreeMap<String, Bytes>,
    /// Retired cells whose tombstones are lost.
    pub forgotten: BTreeSet<CellId>,
}

fn name_in(error: &StoreError) -> &str {
    error.damaged_object().unwrap_or_default()
}

/// The cell that owns a chunk, once land has been reassigned.
fn owner_of(world: &mut StoredWorld, space: SpaceId, at: Patch) -> Option<&mut pvw_sim_node::StoredCell> {
    world.cells.get_mut(&world.topology.tree.land_owner(space, at))
}

impl Objects {
    pub fn note(&mut self, error: &StoreError, findings: &mut Findings) {
        if let StoreError::Damaged { name, cause } = error
            && self.set_aside.insert(name.clone())
        {
            findings.damage.push(format!("{name}: {cause}"));
        }
    }

    /// The same object from the backup, if that has it.
    pub async fn take_from(
        &mut self,
        backup: Option<&Backup<'_, impl Backend>>,
        error: &StoreError,
        findings: &mut Findings,
    ) -> Result<Option<Bytes>> {
        self.note(error, findings);
        let (name, Some(backup)) = (name_in(error), backup) else { return Ok(None) };
        let body = unless_damaged(fetch(backup.store, name).await)?.ok();
        if body.clone().is_some_and(|body| self.replacements.insert(name.into(), body).is_none()) {
            findings.recovered.push(format!("{name} is taken from the backup"));
        }
        Ok(body)
    }

    pub fn replace(&mut self, name: String, body: Bytes) {
        self.replacements.insert(name, body);
    }

    pub fn replacement(&self, name: &str) -> Option<Bytes> {
        self.replacements.get(name).cloned()
    }

    /// As it will be once the repair is carried out.
    pub async fn read_page(&self, store: &impl Backend, name: &str) -> Result<v1::Page, StoreError> {
        match self.replacement(name) {
            Some(body) => pages::decode(name, body),
            None => pages::read(store, name).await,
        }
    }

    /// A home can send any latecomer on.
    pub fn forget_tombstone(&mut self, cell: CellId) -> v1::Tombstone {
        let tombstone = v1::Tombstone { successor_cell: CellId::home_of_name("").0, applied: BTreeMap::new() };
        self.forgotten.insert(cell);
        self.replacements.insert(names::tombstone(cell), tombstone.encode_to_vec().into());
        tombstone
    }

    pub async fn make_good<B: Backend>(
        &mut self,
        store: &B,
        world: &mut StoredWorld,
        backup: Option<&Backup<'_, B>>,
        mut unindexed: Unindexed,
        findings: &mut Findings,
    ) -> Result<()> {
        let mut index = self.read_index(store, world, backup, &mut unindexed, findings).await?;
        for ((space, at), entry) in self.find_unindexed(store, world, backup, (&unindexed, &index), findings).await? {
            let mut whole = index.remove(&(space, at)).unwrap_or(v1::ChunkEntry { partial: true, ..blank_entry(at) });
            lay_over(&mut whole, entry);
            owner_of(world, space, at).into_iter().for_each(|cell| _ = cell.chunks.insert(at, whole.clone()));
            index.insert((space, at), whole);
        }
        let read = async |((space, at), entry): (_, v1::ChunkEntry)| {
            let Some(name) = &entry.object else { return Ok(None) };
            let error = unless_damaged(Column::read_object(store, name).await)?.err();
            anyhow::Ok(error.map(|error| (space, at, entry, error)))
        };
        for (space, at, entry, error) in try_side_by_side(index, read).await?.into_iter().flatten() {
            if self.take_from(backup, &error, findings).await?.is_none() {
                let entry = self.without_object(world, backup, space, entry, findings).await?;
                owner_of(world, space, at).into_iter().for_each(|cell| _ = cell.chunks.insert(at, entry.clone()));
            }
        }
        self.make_blobs_good(store, world, backup, findings).await
    }

    /// Every entry that can be read. A region index that cannot is taken from the backup, or else out of the world.
    async fn read_index<B: Backend>(
        &mut self,
        store: &B,
        world: &mut StoredWorld,
        backup: Option<&Backup<'_, B>>,
        unindexed: &mut Unindexed,
        findings: &mut Findings,
    ) -> Result<Index> {
        let mut index = Index::new();
        for (&id, cell) in &mut world.cells {
            let Some(space) = world.topology.space_of(id).filter(|&space| world.topology.spaces.is_open(space)) else {
                continue;
            };
            let (mut below, mut lost) = (Entries::new(), BTreeSet::new());
            let read = async |region_index: v1::RegionIndexRef| {
                let entries =
                    indexed(store, &v1::RegionEntry { indexes: vec![region_index.clone()], ..Default::default() })
                        .await;
                unless_damaged(entries).map(|entries| (region_index, entries))
            };
            for (region_index, entries) in
                try_side_by_side(cell.regions.values().flat_map(|it| it.indexes.clone()), read).await?
            {
                let Err(error) = entries.map(|entries| below.extend(entries)) else { continue };
                if let Some(body) = self.take_from(backup, &error, findings).await? {
                    let all = decode::<v1::RegionIndex>(&region_index.object, body)?
                        .chunks
                        .into_iter()
                        .map(|it| (it.chunk(), it));
                    below.extend(all.filter(|&(at, _)| is_on(&region_index, at)));
                    continue;
                }
                let rects = Vec::from_iter(region_index.rects.iter().copied().map(PatchRect::from));
                let corners =
                    |it: &PatchRect| format!("chunks {}, {} to {}, {}", it.min.x, it.min.z, it.max.x, it.max.z);
                let what = format!("the latest edits of the chunks on {}, up to 64 in each", region_index.object);
                findings.losses.push(Loss { what, concerns: rects.iter().map(corners).collect() });
                unindexed.extend(rects.into_iter().map(|rect| (space, rect)));
                lost.insert(region_index.object);
            }
            cell.regions.retain(|_, region| {
                region.indexes.retain(|region_index| !lost.contains(&region_index.object));
                !region.indexes.is_empty()
            });
            for (&at, entry) in &cell.chunks {
                let mut entry = entry.clone();
                below.remove(&at).into_iter().for_each(|indexed| lay_over(&mut entry, indexed));
                below.insert(at, entry);
            }
            index.extend(below.into_iter().map(|(at, entry)| ((space, at), entry)));
        }
        Ok(index)
    }

    /// Entries for land that has lost its index: from the objects that nothing names any longer, or else from the backup.
    async fn find_unindexed<B: Backend>(
        &mut self,
        store: &B,
        world: &StoredWorld,
        backup: Option<&Backup<'_, B>>,
        (unindexed, index): (&Unindexed, &Index),
        findings: &mut Findings,
    ) -> Result<Index> {
        let mut found = Index::new();
        if unindexed.is_empty() {
            return Ok(found);
        }
        let is_lost = |key: &(SpaceId, Patch)| {
            index.get(key).is_none_or(|entry| entry.partial)
                && unindexed.iter().any(|(space, rect)| *space == key.0 && rect.contains(key.1))
        };
        if let Some(Backup { store, world }) = backup {
            for (space, region) in world.all_regions().into_iter().filter(|&(space, region)| {
                unindexed.iter().any(|(of, rect)| *of == space && rect.intersects(PatchRect::of_region(region)))
            }) {
                let entries = world.entries(*store, space, region).await?.into_iter();
                found.extend(entries.map(|(at, entry)| ((space, at), at_rest(entry))).filter(|(key, _)| is_lost(key)));
            }
        }
        let named: BTreeSet<_> = index.values().filter_map(|entry| entry.object.as_ref()).collect();
        let indexes = world.cells.values().flat_map(|cell| cell.regions.values()).flat_map(|region| &region.indexes);
        let named_indexes: BTreeSet<_> = indexes.map(|region_index| &region_index.object).collect();
        let chunks = list(store, names::CHUNKS).await?;
        let mut from_store = Index::new();
        for (space, at, name) in oldest_first(world, unindexed, chunks.iter().filter(|name| !named.contains(name))) {
            from_store.insert((space, at), v1::ChunkEntry { object: Some(name.clone()), ..blank_entry(at) });
        }
        let indexes = list(store, names::REGION_INDEXES).await?;
        for (space, _, name) in
            oldest_first(world, unindexed, indexes.iter().filter(|name| !named_indexes.contains(name)))
        {
            let region_index =
                unless_damaged(fetch(store, name).await.and_then(|body| decode::<v1::RegionIndex>(name, body)))?;
            for entry in region_index.unwrap_or_default().chunks {
                // Unless its chunk has had another object since.
                if from_store.get(&(space, entry.chunk())).is_none_or(|other| other.object == entry.object) {
                    from_store.insert((space, entry.chunk()), entry);
                }
            }
        }
        // The backup's entry has the later edits, if it is for the same object.
        from_store.retain(|key, entry| {
            is_lost(key) && (!entry.edits.is_empty() || found.get(key).is_none_or(|it| it.object != entry.object))
        });
        let counts = [
            (from_store.len(), "objects that nothing named any longer"),
            (found.keys().filter(|key| !from_store.contains_key(key)).count(), "the backup"),
        ];
        findings.recovered.extend(
            counts
                .iter()
                .filter(|it| it.0 > 0)
                .map(|(count, whence)| format!("{count} chunks are taken from {whence}")),
        );
        found.append(&mut from_store);
        Ok(found)
    }

    /// The chunk's entry, on top of the backup's older chunk or else of untouched ground.
    async fn without_object<B: Backend>(
        &mut self,
        world: &StoredWorld,
        backup: Option<&Backup<'_, B>>,
        space: SpaceId,
        entry: v1::ChunkEntry,
        findings: &mut Findings,
    ) -> Result<v1::ChunkEntry> {
        let (at, mut older) = (entry.chunk(), None);
        if let Some(Backup { store, world }) = backup {
            older = world.entries(*store, space, at.region()).await?.remove(&at);
            if let Some(name) = older.as_ref().and_then(|it| it.object.clone()) {
                match unless_damaged(fetch(*store, &name).await)? {
                    Ok(body) => _ = self.replacements.insert(name, body),
                    Err(_) => older = None,
                }
            }
        }
        let fate = if older.is_some() { "goes back to the backup" } else { "becomes untouched ground" };
        let (x, z, name) = (i64::from(at.x) * 16, i64::from(at.z) * 16, world.topology.spaces.name_of(space));
        findings.lose(format!(
            "the blocks of chunk {}, {} (x {x} to {}, z {z} to {}, in {name:?}), which {fate} but for its latest {} edits",
            at.x, at.z, x + 15, z + 15, entry.edits.len()
        ));
        let mut whole = v1::ChunkEntry { partial: true, ..entry };
        lay_over(&mut whole, older.unwrap_or_default());
        Ok(whole)
    }

    async fn make_blobs_good<B: Backend>(
        &mut self,
        store: &B,
        world: &mut StoredWorld,
        backup: Option<&Backup<'_, B>>,
        findings: &mut Findings,
    ) -> Result<()> {
        for cell in world.cells.values_mut() {
            let read = async |name: String| unless_damaged(fetch(store, &name).await).map(Result::err);
            for error in try_side_by_side(blob_objects(cell), read).await?.into_iter().flatten() {
                if self.take_from(backup, &error, findings).await?.is_none() {
                    cell.blobs.retain(|id, blob| names::blob(&id.to_string(), blob.generation) != name_in(&error));
                    findings.lose(format!("{}, until its bytes are stored again", name_in(&error)));
                }
            }
        }
        Ok(())
    }

    /// Copies the damaged ones aside, and writes the good ones. Gives those that are to go once the repair counts.
    pub async fn write(mut self, store: &impl Backend) -> Result<Vec<String>> {
        // A journal that is missing whole is named by its folder, which is no object.
        self.set_aside.retain(|name| names::cell_of(name).is_none() || name.matches('/').count() > 1);
        let keep = async |name: &String| match store.get(name).await? {
            Some(bytes) => store.create(&format!("{}/{name}", names::DAMAGED), bytes).await.map(drop),
            None => Ok(()),
        };
        try_side_by_side(&self.set_aside, keep).await?;
        if self.set_aside.remove(names::PENDING_IMPORT) {
            ask(store, Request::Delete { names: vec![names::PENDING_IMPORT.into()] }).await?;
        }
        self.set_aside.retain(|name| !self.replacements.contains_key(name));
        let replace = async |(name, body)| ask(store, Request::Replace { name, body }).await.map(drop);
        try_side_by_side(self.replacements, replace).await?;
        Ok(self.set_aside.into_iter().chain(self.obsolete).collect())
    }
}

type Index = BTreeMap<(SpaceId, Patch), v1::ChunkEntry>;

/// Its messages may have been handled since.
fn at_rest(entry: v1::ChunkEntry) -> v1::ChunkEntry {
    v1::ChunkEntry { mail: Vec::new(), ..entry }
}

/// Each with its space and place. The mark in its name says which cell made it. If that has retired, the object is taken
/// for that of the only space that has lost any, or else for `main`'s.
fn oldest_first<'a>(
    world: &StoredWorld,
    unindexed: &Unindexed,
    objects: impl Iterator<Item = &'a String>,
) -> Vec<(SpaceId, Patch, &'a String)> {
    let mut all = Vec::from_iter(objects.filter_map(|name| Some((names::parse_land(name)?, name))));
    all.sort_by(|one, other| one.0.1.cmp(&other.0.1));
    let only = unindexed.first().map(|it| it.0).filter(|&first| unindexed.iter().all(|it| it.0 == first));
    let space_of = |mark: &[u64]| {
        mark.first().and_then(|&cell| world.topology.space_of(CellId(cell))).or(only).unwrap_or_default()
    };
    all.into_iter().map(|((at, mark), name)| (space_of(&mark), at, name)).collect()
}
