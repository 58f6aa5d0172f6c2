//! Copies a world from one store to an empty one. A backup is such a copy, and so is a restore.

use crate::land::shelved;
use anyhow::{Result, ensure};
use prost::Message;
use pvw_proto::v1;
use pvw_sim_node::Durable;
use pvw_store::{Backend, Image, RawImage, Reply, Request, StoreError, ask, names, read_cell, write_cell};
use pvw_world::{CellId, Epoch, Topology};

pub struct Copier {
    topology: Topology,
    /// The cut to copy. `None` if nothing is writing to the store.
    backup: Option<u64>,
    left: Vec<CellId>,
}

/// One that is missing is left out: the check of the copy says whether it was needed.
async fn copy_object(from: &impl Backend, to: &impl Backend, name: &str) -> Result<(), StoreError> {
    if let Reply::Found(body) = ask(from, Request::Get { name: name.into() }).await? {
        ask(to, Request::Create { name: name.into(), body }).await?;
    }
    Ok(())
}

async fn copy_land(from: &impl Backend, to: &impl Backend, cell: &Durable) -> Result<(), StoreError> {
    let grants = || {
        cell.promises.values().filter_map(|promise| match &promise.kind {
            Some(v1::promise::Kind::Grant(grant)) => Some(grant),
            _ => None,
        })
    };
    for entry in cell.chunks.values().chain(grants().flat_map(|grant| &grant.chunks)) {
        copy_chunk(from, to, entry).await?;
    }
    for region in cell.regions.values().chain(grants().flat_map(|grant| &grant.regions)) {
        for shelf in &region.shelves {
            copy_object(from, to, &shelf.object).await?;
            let one = v1::RegionEntry { shelves: vec![shelf.clone()], ..*region };
            let entries = match shelved(from, &one).await {
                Err(StoreError::Damaged { .. }) => continue,
                outcome => outcome?,
            };
            for entry in entries.values() {
                copy_chunk(from, to, entry).await?;
            }
        }
    }
    Ok(())
}

async fn copy_chunk(from: &impl Backend, to: &impl Backend, entry: &v1::ChunkEntry) -> Result<(), StoreError> {
    match &entry.object {
        Some(name) => copy_object(from, to, name).await,
        None => Ok(()),
    }
}

impl Copier {
    /// The copy gets the id in `topology.world`.
    pub fn new(topology: Topology, backup: Option<u64>) -> Self {
        Self { left: topology.stored_cells().collect(), topology, backup }
    }

    /// The cells that are still to be copied.
    pub fn left(&self) -> &[CellId] {
        &self.left
    }

    /// Copies every cell that has marked its cut. Call it until none is left.
    pub async fn advance(&mut self, from: &impl Backend, to: &impl Backend) -> Result<()> {
        for cell in std::mem::take(&mut self.left) {
            // One that sleeps marks no cut. Unless it has woken and marked one since, it is as it was read.
            let asleep = match self.topology.is_asleep(cell) {
                true => read_cell(from, &self.topology, cell, None).await?,
                false => None,
            };
            let Some(image) = read_cell::<RawImage>(from, &self.topology, cell, self.backup).await?.or(asleep) else {
                self.left.push(cell);
                continue;
            };
            write_cell(to, cell, self.topology.placement(cell).map_or(Epoch::FIRST, |it| it.epoch), &image).await?;
            let has_journal = image.values().any(Option::is_some);
            self.topology.cells.entry(cell).and_modify(|placement| placement.has_journal = has_journal);
            let mut durable = Durable::default();
            image
                .into_iter()
                .try_for_each(|(key, value)| durable.apply(key, value))
                .map_err(|cause| StoreError::damaged(&cell.to_string(), cause))?;
            copy_land(from, to, &durable).await?;
            for id in durable.blobs.keys() {
                copy_object(from, to, &names::blob(&id.to_string())).await?;
            }
        }
        Ok(())
    }

    /// Writes the topology last, since that is what makes a store a world.
    pub async fn finish(mut self, from: &impl Backend, to: &impl Backend) -> Result<()> {
        ensure!(self.left.is_empty(), "{} has not been copied", self.left[0]);
        for cell in (1..self.topology.next_cell.0).map(CellId).filter(|&cell| self.topology.is_retired(cell)) {
            copy_object(from, to, &names::testament(cell)).await?;
        }
        self.topology.members.clear();
        self.topology.backup_open = false;
        self.topology
            .cells
            .values_mut()
            .for_each(|placement| (placement.successor, placement.predecessor) = (None, None));
        let body = v1::Topology::from(&self.topology).encode_to_vec().into();
        ask(to, Request::Create { name: names::numbered(names::TOPOLOGIES, self.topology.version), body }).await?;
        Ok(())
    }
}
