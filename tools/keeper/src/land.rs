//! Reads the land of a stopped world.

use crate::StoredWorld;

use anyhow::{Result, anyhow};
use pvw_game::host::Logic;
use pvw_proto::v1;
use pvw_sim_node::stored::decode;
use pvw_sim_node::stored::land::{is_on, lay_over, overlay_data};
use pvw_store::{Backend, StoreError, fetch};
use pvw_world::{Chunk, Patch, PatchRect, SpaceId};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) type Entries = BTreeMap<Patch, v1::ChunkEntry>;

/// One chunk with all its edits. It has gaps where untouched ground shows.
pub struct Column {
    pub blocks: Chunk,
    pub data: BTreeMap<u32, v1::BlockData>,
}

/// The entries on a region's indexes.
pub(crate) async fn indexed(store: &impl Backend, region: &v1::RegionEntry) -> Result<Entries, StoreError> {
    let mut entries = Entries::new();
    for region_index in &region.indexes {
        let all = decode::<v1::RegionIndex>(&region_index.object, fetch(store, &region_index.object).await?)?.chunks;
        entries.extend(all.into_iter().map(|entry| (entry.chunk(), entry)).filter(|&(at, _)| is_on(region_index, at)));
    }
    Ok(entries)
}

impl Column {
    pub(crate) async fn read_object(store: &impl Backend, name: &str) -> Result<Self, StoreError> {
        let v1::StoredChunk { blocks, data, .. } = decode(name, fetch(store, name).await?)?;
        Ok(Self {
            blocks: Chunk::from_bytes(&blocks).ok_or_else(|| StoreError::damaged(name, "it is no chunk"))?,
            data,
        })
    }

    pub async fn read(store: &impl Backend, entry: Option<&v1::ChunkEntry>) -> Result<Self, StoreError> {
        let mut column = Self { blocks: Chunk::within(0..0, Chunk::GAP, |_| Chunk::GAP), data: BTreeMap::new() };
        let Some(entry) = entry else { return Ok(column) };
        if let Some(name) = &entry.object {
            column = Self::read_object(store, name).await?;
        }
        entry.edits.iter().for_each(|(&index, block)| column.blocks.set(index, block));
        overlay_data(&mut column.data, entry);
        Ok(column)
    }
}

impl StoredWorld {
    /// Those that have any edited chunk.
    pub fn regions(&self, space: SpaceId) -> BTreeSet<Patch> {
        let (cells, grants) = (|| self.cells_in(space).map(|it| it.1), || self.grants(space).map(|it| it.1));
        let indexed = cells().flat_map(|cell| cell.regions.values()).chain(grants().flat_map(|grant| &grant.regions));
        let chunks = cells().flat_map(|cell| cell.chunks.values()).chain(grants().flat_map(|grant| &grant.chunks));
        indexed.map(v1::RegionEntry::region).chain(chunks.map(|entry| entry.chunk().region())).collect()
    }

    /// The same in every space that is not being deleted.
    pub fn all_regions(&self) -> Vec<(SpaceId, Patch)> {
        let open = self.spaces().filter(|&space| self.topology.spaces.is_open(space));
        open.flat_map(|space| self.regions(space).into_iter().map(move |region| (space, region))).collect()
    }

    /// The whole entry of each edited chunk in a region.
    pub async fn entries(&self, store: &impl Backend, space: SpaceId, region: Patch) -> Result<Entries, StoreError> {
        let (mut entries, rect) = (Entries::new(), PatchRect::of_region(region));
        let (cells, grants) = (|| self.cells_in(space).map(|it| it.1), || self.grants(space).map(|it| it.1));
        let granted = grants().flat_map(|grant| &grant.regions).filter(|entry| entry.region() == region);
        for entry in cells().filter_map(|cell| cell.regions.get(&region)).chain(granted) {
            entries.append(&mut indexed(store, entry).await?);
        }
        let indexed = cells().flat_map(|cell| cell.chunks.range(rect.min..=rect.max)).map(|(_, entry)| entry);
        let all = indexed.chain(grants().flat_map(|grant| &grant.chunks));
        for mut entry in all.filter(|entry| rect.contains(entry.chunk())).cloned() {
            let at = entry.chunk();
            lay_over(&mut entry, entries.remove(&at).unwrap_or_default());
            entries.insert(at, entry);
        }
        Ok(entries)
    }

    /// That of `main`. A world that has never run has none yet.
    pub fn ground(&self) -> Option<&v1::Ground> {
        self.cells_in(SpaceId::MAIN).find_map(|(_, cell)| cell.header.ground.as_ref())
    }
}

impl Column {
    /// As players see it.
    pub fn on_ground(mut self, at: Patch, ground: &v1::Ground, logic: &dyn Logic) -> Result<Self> {
        if self.blocks.has_gaps() {
            let bytes = logic.ground(ground.recipe.clone(), ground.seed, at, None)()?;
            self.blocks.fill_gaps(&Chunk::from_bytes(&bytes).ok_or_else(|| anyhow!("the game made no chunk"))?);
        }
        Ok(self)
    }
}
