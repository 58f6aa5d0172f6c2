//! Copies a world from one store to an empty one. A backup is such a copy, and so is a restore.

use crate::stopped::{Listing, newest_readable_topology};
use crate::stored::{blob_objects, read_at_cut};
use anyhow::{Result, ensure};
use prost::bytes::Bytes;
use pvw_proto::v1;
use pvw_sim_node::StoredCell;
use pvw_sim_node::stored::decode;
use pvw_sim_node::stored::land::is_on;
use pvw_store::{Backend, RawImage, Request, Salvage, StoreError};
use pvw_store::{ask, fetch, list, names, pages, try_side_by_side, unless_damaged, whole_topology, write_cell};
use pvw_world::{CellId, Epoch, Topology};
use std::collections::BTreeSet;

/// An earlier copy of the same world. An object never changes, so one of the same name there has the same bytes.
#[allow(async_fn_in_trait, reason = "internal, and only used through concrete types")]
pub trait Earlier {
    /// Whether it has the object, and there is no reason to read it from the world again.
    fn is_current(&self, name: &str) -> bool;

    /// Puts its object into the new copy, and says whether that worked.
    async fn carry_over(&self, name: &str) -> bool;
}

/// There is none.
impl Earlier for () {
    fn is_current(&self, _: &str) -> bool {
        false
    }

    async fn carry_over(&self, _: &str) -> bool {
        false
    }
}

#[derive(Debug, Default)]
pub struct Copied {
    /// Objects that were taken unread from the earlier copy.
    pub unchanged: BTreeSet<String>,
    /// What is damaged in the world: those that the earlier copy made good, and those that the new copy lacks.
    pub made_good: Vec<StoreError>,
    pub lacking: Vec<StoreError>,
}

pub struct Copier {
    topology: Topology,
    /// The cut to copy. `None` if nothing is writing to the store.
    backup: Option<u64>,
    /// Of a world that is said to be stopped.
    listing: Option<Listing>,
    left: Vec<CellId>,
    /// Both sides of a seam may name one region index.
    seen: BTreeSet<String>,
    copied: Copied,
}

enum Fate {
    Unchanged,
    Read,
    MadeGood(StoreError),
    Lacking(StoreError),
}

async fn copy_object(
    from: &impl Backend,
    to: &impl Backend,
    earlier: &impl Earlier,
    name: &str,
) -> Result<Fate, StoreError> {
    if earlier.is_current(name) && earlier.carry_over(name).await {
        return Ok(Fate::Unchanged);
    }
    Ok(match unless_damaged(fetch(from, name).await)? {
        Ok(body) => ask(to, Request::Create { name: name.into(), body }).await.map(|_| Fate::Read)?,
        Err(error) if earlier.carry_over(name).await => Fate::MadeGood(error),
        Err(error) => Fate::Lacking(error),
    })
}

/// The objects that a cell names itself, and those that name more.
#[derive(Default)]
struct Named {
    objects: Vec<String>,
    region_indexes: Vec<v1::RegionIndexRef>,
    index_pages: Vec<String>,
}

fn named_by(cell: &StoredCell, topology: &Topology) -> Named {
    let grants = || {
        cell.outbox.values().filter_map(|outbox_entry| match &outbox_entry.kind {
            Some(v1::outbox_entry::Kind::Grant(grant)) => Some(grant),
            _ => None,
        })
    };
    let chunks = cell.chunks.values().chain(grants().flat_map(|grant| &grant.chunks));
    let regions = cell.regions.values().chain(grants().flat_map(|grant| &grant.regions));
    let objects = chunks
        .filter_map(|entry| entry.object.clone())
        .chain(blob_objects(cell))
        .chain(cell.table_leaves.values().map(|leaf| leaf.object.clone()));
    let retired = BTreeSet::from_iter(cell.outbox.keys().map(|&(to, _)| to).filter(|&to| topology.is_retired(to)));
    Named {
        objects: objects.chain(retired.into_iter().map(names::tombstone)).collect(),
        region_indexes: regions.flat_map(|region| region.indexes.clone()).collect(),
        index_pages: cell.page_root.iter().flat_map(|root| &root.children).map(|index| index.object.clone()).collect(),
    }
}

impl Copier {
    /// The copy gets the id in `topology.world`.
    pub fn new(topology: Topology, backup: Option<u64>) -> Self {
        let (seen, copied) = Default::default();
        Self { left: topology.stored_cells().collect(), topology, backup, listing: None, seen, copied }
    }

    /// For a stopped world. It goes by the newest topology that can be read. `None` if there is no world.
    pub async fn of_stopped(from: &impl Backend) -> Result<Option<Self>> {
        let listing = Some(Listing::of(from).await?);
        let (topology, lacking) = newest_readable_topology(from).await?;
        let Some(topology) = topology else {
            return lacking.into_iter().next().map_or(Ok(None), |error| Err(error.into()));
        };
        Ok(Some(Self { listing, copied: Copied { lacking, ..Copied::default() }, ..Self::new(topology, None) }))
    }

    pub fn world(&self) -> u64 {
        self.topology.world
    }

    /// The cells that are still to be copied.
    pub fn left(&self) -> &[CellId] {
        &self.left
    }

    /// With what of it is damaged. `None` if it has not marked its cut yet.
    async fn read(&self, from: &impl Backend, cell: CellId) -> Result<Option<(RawImage, Vec<StoreError>)>, StoreError> {
        match unless_damaged(read_at_cut::<RawImage>(from, &self.topology, cell, self.backup).await)? {
            Ok(image) => Ok(image.map(|image| (image, Vec::new()))),
            // It may not be running, so its cut is not waited for.
            Err(first) => {
                let Salvage { mut image, damage, .. } = Salvage::of(from, cell, self.backup).await?;
                StoredCell::drop_stray_changes(&mut image);
                Ok(Some((image, if damage.is_empty() { vec![first] } else { damage })))
            }
        }
    }

    async fn copy_objects(
        &mut self,
        from: &impl Backend,
        to: &impl Backend,
        earlier: &impl Earlier,
        mut names: Vec<String>,
    ) -> Result<()> {
        names.retain(|name| self.seen.insert(name.clone()));
        let fates = try_side_by_side(&names, async |name| copy_object(from, to, earlier, name).await).await?;
        for (name, fate) in names.iter().zip(fates) {
            match fate {
                Fate::Unchanged => _ = self.copied.unchanged.insert(name.clone()),
                Fate::Read => {}
                Fate::MadeGood(error) => self.copied.made_good.push(error),
                Fate::Lacking(error) => self.copied.lacking.push(error),
            }
        }
        Ok(())
    }

    /// Copies every cell that has marked its cut. Call it until none is left.
    pub async fn advance(&mut self, from: &impl Backend, to: &impl Backend, earlier: &impl Earlier) -> Result<()> {
        let cells = std::mem::take(&mut self.left);
        let copy = async |&cell: &CellId| {
            let Some((image, damage)) = self.read(from, cell).await? else { return Ok(None) };
            write_cell(to, cell, self.topology.placement(cell).map_or(Epoch::FIRST, |it| it.epoch), &image).await?;
            let durable =
                StoredCell::from_image(&image).map_err(|cause| StoreError::damaged(&cell.to_string(), cause))?;
            anyhow::Ok(Some((image.values().any(Option::is_some), named_by(&durable, &self.topology), damage)))
        };
        let (outcomes, Named { mut objects, region_indexes: mut indexes, mut index_pages }) =
            (try_side_by_side(&cells, copy).await?, Named::default());
        for (&cell, outcome) in cells.iter().zip(outcomes) {
            let Some((has_journal, own, damage)) = outcome else {
                self.left.push(cell);
                continue;
            };
            self.topology.cells.entry(cell).and_modify(|placement| placement.has_journal = has_journal);
            self.copied.lacking.extend(damage);
            objects.extend(own.objects);
            indexes.extend(own.region_indexes);
            index_pages.extend(own.index_pages);
        }
        self.copy_objects(from, to, earlier, index_pages.clone()).await?;
        for index in try_side_by_side(&index_pages, async |name| unless_damaged(pages::read(to, name).await)).await? {
            objects.extend(index.unwrap_or_default().children.into_iter().map(|leaf| leaf.object));
        }
        self.copy_objects(from, to, earlier, indexes.iter().map(|region_index| region_index.object.clone()).collect())
            .await?;
        let named_on = async |region_index: &v1::RegionIndexRef| {
            let entries =
                decode::<v1::RegionIndex>(&region_index.object, fetch(to, &region_index.object).await?)?.chunks;
            Ok(Vec::from_iter(
                entries.into_iter().filter(|it| is_on(region_index, it.chunk())).filter_map(|it| it.object),
            ))
        };
        for named in
            try_side_by_side(&indexes, async |region_index| unless_damaged(named_on(region_index).await)).await?
        {
            // One that is lacking has been noted.
            objects.extend(named.unwrap_or_default());
        }
        self.copy_objects(from, to, earlier, objects).await
    }

    /// Writes the topology last, since that is what makes a store a world.
    pub async fn finish(mut self, from: &impl Backend, to: &impl Backend, earlier: &impl Earlier) -> Result<Copied> {
        ensure!(self.left.is_empty(), "{} has not been copied", self.left[0]);
        let names_others = |error: &StoreError| matches!(error, StoreError::Damaged { name, .. } if !name.starts_with(names::CHUNKS) && !name.starts_with(names::BLOBS));
        // A repair can still find the land and the pages that a lost index or record named.
        if self.copied.lacking.iter().any(names_others) {
            let land = [
                list(from, names::REGION_INDEXES).await?,
                list(from, names::CHUNKS).await?,
                list(from, names::PAGES).await?,
                list(from, names::TABLES).await?,
            ]
            .concat();
            self.copy_objects(from, to, earlier, land).await?;
        }
        if let Some(listing) = &self.listing {
            listing.ensure_current(from).await?;
        }
        if !self.copied.lacking.is_empty() {
            let body = Bytes::from(String::from_iter(self.copied.lacking.iter().map(|error| format!("{error}\n"))));
            ask(to, Request::Create { name: names::INCOMPLETE.into(), body }).await?;
        }
        self.topology.members.clear();
        self.topology.backup_open = false;
        self.topology
            .cells
            .values_mut()
            .for_each(|placement| (placement.successor, placement.predecessor) = (None, None));
        let v1::PendingObject { name, body } = whole_topology(&self.topology);
        ask(to, Request::Create { name, body }).await?;
        Ok(self.copied)
    }
}
