//! Makes a damaged world whole again, at the least loss. A plan is made in memory first, and says what would be lost.

mod entities;
mod land;
mod objects;
mod paged;
mod streams;
mod tables;
mod trees;

use crate::StoredWorld;
use crate::stopped::{Listing, newest_readable_topology};
use crate::stored::read_tombstone;
use anyhow::{Context, Result, ensure};
use objects::Objects;
use paged::{Losses, PagedEntities};
use prost::Message;
use pvw_proto::v1;
use pvw_sim_node::StoredCell;
use pvw_store::{Backend, RawImage, Reply, Request, Salvage, StoreError};
use pvw_store::{
    ask, commit_import, finish_import, list, names, read_cell, replacing_record, try_side_by_side, unless_damaged,
};
use pvw_world::{CellId, EntityId, Topology};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use tables::TableMender;
use trees::Mender;

/// What a repair has found, and what it would cost.
#[derive(Debug, Default)]
pub struct Findings {
    /// Each object that is damaged or missing, and each thing that does not have one owner.
    pub damage: Vec<String>,
    /// What is made good from the backup, or from objects that nothing names any longer.
    pub recovered: Vec<String>,
    pub losses: Vec<Loss>,
}

#[derive(Debug)]
pub struct Loss {
    pub what: String,
    /// The players, things, entities and chunks that it may concern.
    pub concerns: Vec<String>,
}

impl Findings {
    fn lose(&mut self, what: String) {
        self.losses.push(Loss { what, concerns: Vec::new() });
    }
}

/// A backup of the same world, to take from.
struct Backup<'a, B> {
    store: &'a B,
    world: StoredWorld,
}

/// The cells whose journals are damaged.
#[derive(Debug, Default)]
struct Salvaged {
    all: BTreeSet<CellId>,
    /// Those that have lost more than some changes: a part of a checkpoint, or the whole journal.
    with_gaps: BTreeSet<CellId>,
    from_backup: BTreeSet<EntityId>,
    /// Rows of tables that the backup's journal has where this one has a gap.
    rows_from_backup: BTreeMap<CellId, Vec<v1::RowChange>>,
}

#[derive(Debug, Default)]
pub struct Repair {
    pub findings: Findings,
    listing: Listing,
    objects: Objects,
    /// The records of the cells that change.
    records: Vec<v1::PendingObject>,
}

impl Repair {
    /// Changes nothing. Nothing may be writing to the store.
    pub async fn plan<B: Backend>(store: &B, backup: Option<&B>) -> Result<Self> {
        let mut repair = Self::default();
        let backup = match backup {
            Some(store) => {
                Some(Backup { store, world: StoredWorld::read(store).await.context("the backup cannot be read")? })
            }
            None => None,
        };
        repair.read_notes(store).await?;
        repair.listing = Listing::of(store).await?;
        let topology = repair.read_topology(store).await?;
        let is_same = backup.as_ref().is_none_or(|backup| backup.world.topology.world == topology.world);
        ensure!(is_same, "that is a backup of another world, or of this one from before it was restored");

        let (mut world, salvaged) = repair.read_cells(store, topology, backup.as_ref()).await?;
        repair.read_tombstones(store, &mut world, backup.as_ref()).await?;
        let (mut faults, is_whole) = (world.ownership_faults(), world.faults(store).await?.is_empty());
        if salvaged.all.is_empty() && !is_whole {
            faults.extend(world.census(store).await?.faults);
        }
        let is_torn = !(salvaged.all.is_empty() && is_whole && repair.objects.forgotten.is_empty());
        repair.findings.damage.extend(faults);
        if !is_torn {
            return Ok(repair);
        }
        let before: BTreeMap<_, _> = world.cells.iter().map(|(&id, cell)| (id, cell.to_image())).collect();
        repair.mend(store, &mut world, backup.as_ref(), &salvaged).await?;
        let left = world.ownership_faults();
        ensure!(left.is_empty(), "this cannot be repaired, so restore a backup: {}", left.join("; "));
        for (&id, cell) in &world.cells {
            let image = cell.to_image();
            if salvaged.all.contains(&id) || image != before[&id] {
                repair.records.push(replacing_record(store, &world.topology, id, &image).await?);
            }
        }
        Ok(repair)
    }

    async fn mend<B: Backend>(
        &mut self,
        store: &B,
        world: &mut StoredWorld,
        backup: Option<&Backup<'_, B>>,
        salvaged: &Salvaged,
    ) -> Result<()> {
        let Self { findings, objects, .. } = self;
        let mut losses = Losses { from_backup: salvaged.from_backup.clone(), ..Losses::default() };
        for (&id, cell) in &mut world.cells {
            let lost =
                Mender { store, backup, objects, findings }.mend(id, cell, salvaged.with_gaps.contains(&id)).await?;
            losses.ranges.extend((!lost.is_empty()).then_some((id, lost)));
        }
        let paged = PagedEntities::reconcile(store, objects, world, &losses).await?;
        paged.recover(world, backup, &losses, findings).await?;
        let unowned = land::reassign(world, salvaged);
        entities::reconcile(world, salvaged, &paged, findings);
        streams::reconcile(world, &objects.forgotten, findings);
        let in_journals = BTreeSet::from_iter(world.cells.values().flat_map(|cell| cell.entities.keys().copied()));
        let mut tables =
            TableMender { store, backup, objects, findings, is_there: |id| in_journals.contains(&id) || paged.has(id) };
        for (&id, cell) in world.cells.iter_mut().filter(|(id, _)| id.is_home()) {
            tables.mend(id, cell, salvaged).await?;
        }

        objects.make_good(store, world, backup, unowned, findings).await?;
        // An object that was to be deleted may be named again now, so none is.
        for cell in world.cells.values_mut() {
            (cell.litter, cell.released) = Default::default();
            cell.regions.values_mut().flat_map(|region| &mut region.indexes).for_each(|index| index.patches = 0);
        }
        Ok(())
    }

    pub fn is_needed(&self) -> bool {
        !self.findings.damage.is_empty()
    }

    /// The objects that it moves into the folder `damaged`.
    pub fn set_aside(&self) -> impl Iterator<Item = &String> {
        self.objects.set_aside.iter()
    }

    /// What an import that did not finish, and a backup that is not whole, have left.
    async fn read_notes(&mut self, store: &impl Backend) -> Result<()> {
        if let Err(error) = unless_damaged(finish_import(store).await)? {
            self.objects.note(&error, &mut self.findings);
            self.findings.lose("whatever the last import or repair had not written yet".into());
        }
        match unless_damaged(ask(store, Request::Get { name: names::INCOMPLETE.into() }).await)? {
            Ok(Reply::Found(lines)) => {
                self.objects
                    .note(&StoreError::damaged(names::INCOMPLETE, "this backup is not whole"), &mut self.findings);
                let concerns = String::from_utf8_lossy(&lines).lines().map(String::from).collect();
                self.findings
                    .losses
                    .push(Loss { what: "what could not be read when this backup was made".into(), concerns });
            }
            outcome => outcome.err().iter().for_each(|error| self.objects.note(error, &mut self.findings)),
        }
        Ok(())
    }

    /// The newest that can be read.
    async fn read_topology(&mut self, store: &impl Backend) -> Result<Topology> {
        let (topology, damage) = newest_readable_topology(store).await?;
        damage.iter().for_each(|error| self.objects.note(error, &mut self.findings));
        let topology =
            topology.context("this store has no topology that can be read; if it held a world, restore a backup")?;
        if damage.is_empty() {
            return Ok(topology);
        }
        let journals: BTreeSet<_> =
            list(store, names::CELLS).await?.iter().filter_map(|it| names::cell_of(it)).collect();
        let retired: BTreeSet<_> =
            list(store, names::TOMBSTONES).await?.iter().filter_map(|it| names::number_of(it)).collect();
        let had_journal = |cell| topology.placement(cell).is_some_and(|placement| placement.has_journal);
        let has_gone = |cell: CellId| (retired.contains(&cell.0) || had_journal(cell)) && !journals.contains(&cell);
        ensure!(
            journals.iter().all(|&cell| cell < topology.next_cell) && !topology.stored_cells().any(has_gone),
            "the newest topology is damaged, and the one before it has other cells; start a coordinator with its \
             --data, which stores it anew, or restore a backup"
        );
        self.findings.lose(format!(
            "what the coordinator decided after version {} of the topology, unless it still has its --data",
            topology.version
        ));
        Ok(topology)
    }

    async fn read_cells<B: Backend>(
        &mut self,
        store: &B,
        topology: Topology,
        backup: Option<&Backup<'_, B>>,
    ) -> Result<(StoredWorld, Salvaged)> {
        let read =
            async |id| unless_damaged(read_cell::<StoredCell>(store, &topology, id, None).await).map(|it| (id, it));
        let (mut cells, mut salvaged) = (BTreeMap::new(), Salvaged::default());
        for (id, outcome) in try_side_by_side(topology.stored_cells(), read).await? {
            let cell = match outcome {
                Ok(cell) => cell.unwrap_or_default(),
                Err(first) => {
                    let mut salvage = Salvage::of(store, id, None).await?;
                    salvage.damage.extend(salvage.damage.is_empty().then_some(first));
                    salvaged.all.insert(id);
                    salvaged.with_gaps.extend((!salvage.gaps.is_empty()).then_some(id));
                    let older = match backup.filter(|backup| backup.world.cells.contains_key(&id)) {
                        Some(Backup { store, world }) => read_cell(*store, &world.topology, id, None).await?,
                        None => None,
                    };
                    self.rebuild_cell(id, salvage, older.as_ref(), &mut salvaged)?
                }
            };
            cells.insert(id, cell);
        }
        Ok((StoredWorld { topology, cells, tombstones: BTreeMap::new(), left_out: Vec::new(), backup: None }, salvaged))
    }

    fn rebuild_cell(
        &mut self,
        id: CellId,
        salvage: Salvage,
        older: Option<&StoredCell>,
        salvaged: &mut Salvaged,
    ) -> Result<StoredCell> {
        let Salvage { mut image, damage, doubtful, gaps } = salvage;
        damage.iter().for_each(|error| self.objects.note(error, &mut self.findings));
        let is_lost = |(key, _): &(prost::bytes::Bytes, _)| {
            !image.contains_key(key) && StoredCell::can_go_back(key) && gaps.iter().any(|gap| gap.contains(key))
        };
        let from_backup: RawImage = older.map(StoredCell::to_image).into_iter().flatten().filter(is_lost).collect();
        salvaged.from_backup.extend(from_backup.keys().filter_map(|key| StoredCell::entity_under(key)));
        let rows =
            older.into_iter().flat_map(|older| older.table_rows_under(|key| gaps.iter().any(|gap| gap.contains(key))));
        salvaged.rows_from_backup.insert(id, rows.collect());
        image.extend(from_backup.clone());
        let stray = StoredCell::drop_stray_changes(&mut image);
        let cell = StoredCell::from_image(&image).map_err(|cause| StoreError::damaged(&id.to_string(), cause))?;
        let described = |keys: &mut dyn Iterator<Item = &prost::bytes::Bytes>| {
            keys.filter_map(|key| cell.describe(key)).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        let what = format!(
            "the changes in those objects of {id}: what it has not stored since may be as it was before them, and what they brought may be gone"
        );
        self.findings.losses.push(Loss { what, concerns: described(&mut doubtful.iter()) });
        if !stray.is_empty() {
            let what = format!("the later changes to these entities of {id} too, since those build on what is lost");
            self.findings.losses.push(Loss { what, concerns: described(&mut stray.iter()) });
        }
        if !from_backup.is_empty() {
            let what =
                format!("the changes since the backup to what {id} had only there, which is taken from the backup");
            self.findings.losses.push(Loss { what, concerns: described(&mut from_backup.keys()) });
        } else if !gaps.is_empty() {
            self.findings.lose(format!("all that {id} had stored only there, which no backup has"));
        }
        Ok(cell)
    }

    async fn read_tombstones<B: Backend>(
        &mut self,
        store: &B,
        world: &mut StoredWorld,
        backup: Option<&Backup<'_, B>>,
    ) -> Result<()> {
        let stored = list(store, names::TOMBSTONES).await?;
        let mut cells = world.retired_receivers();
        cells.extend(stored.iter().filter_map(|name| names::number_of(name)).map(CellId));
        let read = async |cell| unless_damaged(read_tombstone(store, cell).await).map(|it| (cell, it));
        for (cell, outcome) in try_side_by_side(cells, read).await? {
            let tombstone = match outcome {
                Ok(tombstone) => tombstone,
                Err(error) => match self.objects.take_from(backup, &error, &mut self.findings).await? {
                    Some(body) => v1::Tombstone::decode(body)?,
                    None => self.objects.forget_tombstone(cell),
                },
            };
            world.tombstones.insert(cell, tombstone);
        }
        Ok(())
    }

    /// Fails if the world has run since the plan was begun.
    pub async fn ensure_current(&self, store: &impl Backend) -> Result<()> {
        self.listing.ensure_current(store).await
    }

    /// If it is cut short, the world is as damaged as it was or else repaired, and it can be run again.
    pub async fn carry_out(self, store: &impl Backend) -> Result<()> {
        let obsolete = self.objects.write(store).await?;
        commit_import(store, &v1::PendingImport { objects: self.records, obsolete }).await?;
        finish_import(store).await.context("the repair counts, and is finished when the world is next opened")
    }
}
