//! A whole world as its store has it, and what must hold of that.

use crate::Column;
use crate::paged::Census;
use anyhow::{Context, Result, ensure};

use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_sim_node::StoredCell;
use pvw_sim_node::stored::decode;
use pvw_store::{
    Backend, Image, Reply, Request, StoreError, ask, fetch, list, names, read_cell, read_topology, try_side_by_side,
    unless_damaged,
};
use pvw_world::{CellId, Patch, PatchRect, SpaceId, Topology};
use std::collections::{BTreeMap, BTreeSet};

/// What its journals hold. That leaves out what is paged out, and the entities of sleeping spaces.
pub struct StoredWorld {
    pub topology: Topology,
    pub cells: BTreeMap<CellId, StoredCell>,
    /// Of the retired cells that are still owed something.
    pub(crate) tombstones: BTreeMap<CellId, v1::Tombstone>,
    /// The sleeping cells whose entities were dropped after reading.
    pub(crate) left_out: Vec<CellId>,
    /// The cut that it is of. `None` if nothing is writing to the store.
    pub(crate) backup: Option<u64>,
}

/// `None` if the cell has not marked that cut yet.
pub(crate) async fn read_at_cut<I: Image>(
    store: &impl Backend,
    topology: &Topology,
    cell: CellId,
    backup: Option<u64>,
) -> Result<Option<I>, StoreError> {
    // One that sleeps marks no cut. Unless it has woken and marked one since, it is as it was read.
    let asleep = match backup.is_some() && topology.is_asleep(cell) {
        true => read_cell(store, topology, cell, None).await?,
        false => None,
    };
    Ok(read_cell(store, topology, cell, backup).await?.or(asleep))
}

pub(crate) async fn read_tombstone(store: &impl Backend, cell: CellId) -> Result<v1::Tombstone, StoreError> {
    let name = names::tombstone(cell);
    decode(&name, fetch(store, &name).await?)
}

pub struct Checked {
    /// How many have been edited, as far as their region indexes can be read.
    pub chunks: usize,
    pub entities: usize,
    pub players: usize,
    pub faults: Vec<String>,
}

/// Those whose bytes are no longer in the journal.
pub(crate) fn blob_objects(cell: &StoredCell) -> impl Iterator<Item = String> {
    cell.blobs
        .iter()
        .filter(|(_, blob)| blob.pending.is_none())
        .map(|(id, blob)| names::blob(&id.to_string(), blob.generation))
}

impl StoredWorld {
    /// Fails on any journal or checkpoint that is damaged. Nothing may be writing to the store.
    pub async fn read(store: &impl Backend) -> Result<Self> {
        Self::read_under(store, read_topology(store, None).await?.context("there is no world in this store")?).await
    }

    pub(crate) async fn read_under(store: &impl Backend, topology: Topology) -> Result<Self> {
        Self::read_cells(store, topology, None, async || false).await
    }

    /// Of a running world, while this backup is held. `pause` waits a little for a cell to mark its cut, or says to give up.
    pub async fn read_cut(
        store: &impl Backend,
        topology: Topology,
        backup: u64,
        pause: impl AsyncFn() -> bool,
    ) -> Result<Self> {
        Self::read_cells(store, topology, Some(backup), pause).await
    }

    async fn read_cells(
        store: &impl Backend,
        topology: Topology,
        backup: Option<u64>,
        pause: impl AsyncFn() -> bool,
    ) -> Result<Self> {
        let read = async |id| {
            let mut cell: StoredCell = loop {
                match read_at_cut(store, &topology, id, backup).await? {
                    Some(cell) => break cell,
                    None => {
                        ensure!(pause().await, "{id} has not marked its cut; `pvw admin tree` shows whether it runs")
                    }
                }
            };
            let leaves_out = topology.is_asleep(id) && cell.outbox.is_empty() && !cell.entities.is_empty();
            if leaves_out {
                (cell.entities, cell.poses, cell.bases) = Default::default();
            }
            anyhow::Ok(((id, cell), leaves_out.then_some(id)))
        };
        let (cells, left_out): (_, Vec<_>) = try_side_by_side(topology.stored_cells(), read).await?.into_iter().unzip();
        let mut world = Self {
            topology,
            cells,
            tombstones: BTreeMap::new(),
            left_out: left_out.into_iter().flatten().collect(),
            backup,
        };
        for cell in world.retired_receivers() {
            world.tombstones.insert(cell, read_tombstone(store, cell).await?);
        }
        Ok(world)
    }

    /// The retired cells that some outbox entry is still addressed to.
    pub(crate) fn retired_receivers(&self) -> BTreeSet<CellId> {
        let receivers = self.cells.values().flat_map(|cell| cell.outbox.keys()).map(|&(to, _)| to);
        receivers.filter(|&to| self.topology.is_retired(to)).collect()
    }

    pub(crate) fn applied(&self, sender: CellId, receiver: CellId) -> Option<u64> {
        let applied = match self.cells.get(&receiver) {
            Some(cell) => cell.applied(sender),
            None => self.tombstones.get(&receiver)?.applied.get(&sender.0).copied(),
        };
        Some(
            applied?.max(
                self.cells.get(&sender).and_then(|it| it.header.opened.get(&receiver.0).copied()).unwrap_or_default(),
            ),
        )
    }

    /// A sender forgets its stream to a cell that sleeps.
    pub(crate) fn may_have_forgotten(&self, sender: CellId, receiver: CellId) -> bool {
        self.topology.can_sleep(receiver) && self.cells.get(&sender).is_some_and(|it| it.enqueued(receiver).is_none())
    }

    /// The outbox entries that have not taken effect yet, each with its sender, and the envelopes that wait for a page.
    pub fn on_the_way(&self) -> impl Iterator<Item = (CellId, &Kind)> {
        self.cells.keys().flat_map(|&sender| self.sent_by(sender))
    }

    fn sent_by(&self, sender: CellId) -> impl Iterator<Item = (CellId, &Kind)> {
        let open = self.cells[&sender]
            .outbox
            .iter()
            .filter(move |&(&(to, number), _)| self.applied(sender, to) < Some(number));
        open.map(|(_, entry)| entry)
            .chain(self.cells[&sender].awaiting_rows.values())
            .chain(self.cells[&sender].parked.values())
            .filter_map(move |outbox_entry| Some((sender, outbox_entry.kind.as_ref()?)))
    }

    /// Those that homes hold, and those on their way there.
    pub fn dead_letters(&self) -> impl Iterator<Item = &v1::DeadLetter> {
        let sent = self
            .on_the_way()
            .filter_map(|(_, kind)| if let Kind::DeadLetter(envelope) = kind { Some(envelope) } else { None });
        self.cells.values().flat_map(|cell| cell.dead_letters.values()).chain(sent)
    }

    /// Each entity in a journal, with the cell that has it or is sending it.
    pub fn entities(&self) -> impl Iterator<Item = (CellId, &v1::Entity)> {
        let resident = self.cells.iter().flat_map(|(&id, cell)| cell.entities.values().map(move |entity| (id, entity)));
        let sent = self.on_the_way().filter_map(|(sender, kind)| match kind {
            Kind::Handoff(handoff) => {
                Some((sender, self.cells[&sender].entities.get(&pvw_world::EntityId::from_bits(handoff.id))?))
            }
            _ => None,
        });
        resident.filter(|(_, entity)| entity.leaving_for.is_none()).chain(sent)
    }

    pub(crate) fn cells_in(&self, space: SpaceId) -> impl Iterator<Item = (CellId, &StoredCell)> {
        let asleep = self.topology.is_asleep(space.root()).then_some(space.root());
        let awake = self.topology.cells_in(space).take(if asleep.is_some() { 0 } else { usize::MAX });
        asleep.into_iter().chain(awake).filter_map(|id| Some((id, self.cells.get(&id)?)))
    }

    pub fn spaces(&self) -> impl Iterator<Item = SpaceId> {
        self.topology.spaces.iter().map(|(id, _)| id)
    }

    pub(crate) fn grants(&self, space: SpaceId) -> impl Iterator<Item = (CellId, &v1::Grant)> {
        self.cells_in(space)
            .flat_map(|(id, _)| self.sent_by(id))
            .filter_map(|(sender, kind)| if let Kind::Grant(grant) = kind { Some((sender, grant)) } else { None })
    }

    /// One line for each thing that does not have exactly one owner, and for each object that is damaged.
    pub async fn faults(&self, store: &impl Backend) -> Result<Vec<String>> {
        Ok(self.check(store, &BTreeSet::new()).await?.faults)
    }

    /// It reads every object that the world depends on, but for the chunks and blobs that are `trusted`.
    pub async fn check(&self, store: &impl Backend, trusted: &BTreeSet<String>) -> Result<Checked> {
        let Census { ids, players, faults: paged_faults, mut damage } = self.census(store).await?;
        let (entities, mut chunks, mut entries) = (ids.len(), 0, Vec::new());
        let read_region = async |(space, at)| {
            let objects = |all: crate::land::Entries| {
                (all.len(), Vec::from_iter(all.into_values().filter_map(|entry| entry.object)))
            };
            unless_damaged(self.entries(store, space, at).await.map(objects))
        };
        for read in try_side_by_side(self.all_regions(), read_region).await? {
            let (count, objects) = read.map_err(|error| damage.push(error)).unwrap_or_default();
            chunks += count;
            entries.extend(objects.into_iter().filter(|it| !trusted.contains(it)));
        }
        let blobs = self.cells.values().flat_map(blob_objects).filter(|name| !trusted.contains(name));
        let others = Vec::from_iter(blobs.chain(list(store, names::TOMBSTONES).await?));
        let read_chunk = async |name: String| unless_damaged(Column::read_object(store, &name).await).map(Result::err);
        damage.extend(try_side_by_side(entries, read_chunk).await?.into_iter().flatten());
        let read_other = async |name: String| unless_damaged(fetch(store, &name).await).map(Result::err);
        damage.extend(try_side_by_side(others, read_other).await?.into_iter().flatten());
        let mut faults = self.ownership_faults();
        faults.extend(paged_faults);
        faults.extend(damage.iter().map(StoreError::to_string));
        if let Reply::Found(lines) = ask(store, Request::Get { name: names::INCOMPLETE.into() }).await? {
            faults.extend(
                String::from_utf8_lossy(&lines).lines().map(|line| format!("when this backup was made, {line}")),
            );
        }
        Ok(Checked { chunks, entities, players, faults })
    }

    pub(crate) fn ownership_faults(&self) -> Vec<String> {
        let land = self.spaces().flat_map(|space| self.land_faults(space));
        self.entity_faults().into_iter().chain(self.stream_faults()).chain(land).collect()
    }

    fn entity_faults(&self) -> Vec<String> {
        let (mut owners, mut faults) = (BTreeMap::new(), Vec::new());
        for (cell, entity) in self.entities() {
            faults.extend(
                owners
                    .insert(entity.id, cell)
                    .map(|other| format!("entity {} is in both {other} and {cell}", entity.id)),
            );
        }
        let players = self
            .cells
            .values()
            .flat_map(|cell| &cell.players)
            .filter(|(_, player)| !owners.contains_key(&player.entity));
        faults.extend(players.map(|(name, _)| format!("no cell has the avatar of {name:?}")));
        faults
    }

    fn land_faults(&self, space: SpaceId) -> Vec<String> {
        let territory = |id: CellId| self.cells[&id].territory(id, &self.topology);
        let owned = self.cells_in(space).flat_map(|(id, _)| territory(id).into_iter().map(move |rect| (id, rect)));
        let ranges: Vec<(CellId, PatchRect)> =
            owned.chain(self.grants(space).filter_map(|(sender, grant)| Some((sender, grant.rect?.into())))).collect();
        let mut faults = Vec::new();
        for (index, (one, rect)) in ranges.iter().enumerate() {
            let shared =
                ranges[..index].iter().filter_map(|(other, theirs)| Some((other, rect.intersection(*theirs)?.min)));
            faults.extend(
                shared.map(|(other, at)| format!("chunk {}, {} belongs to both {one} and {other}", at.x, at.z)),
            );
        }
        let area: u128 = ranges.iter().map(|(_, rect)| u128::from(rect.area())).sum();
        if area < PatchRect::EVERYWHERE.area().into() && self.topology.spaces.is_open(space) {
            faults.push(format!("some land belongs to no cell in the space {:?}", self.topology.spaces.name_of(space)));
        }
        for (id, cell) in self.cells_in(space) {
            let is_own = |at: &&Patch| territory(id).iter().any(|rect| rect.contains(**at));
            let indexed =
                cell.regions.values().flat_map(|region| &region.indexes).flat_map(|region_index| &region_index.rects);
            let corners: Vec<_> =
                indexed.map(|&rect| PatchRect::from(rect)).flat_map(|rect| [rect.min, rect.max]).collect();
            faults.extend(
                cell.chunks
                    .keys()
                    .chain(&corners)
                    .find(|at| !is_own(at))
                    .map(|at| format!("{id} has chunk {}, {} but not its land", at.x, at.z)),
            );
        }
        faults
    }

    /// A receiver has applied all that its sender has an ack for, and nothing that the sender has not sent.
    fn stream_faults(&self) -> Vec<String> {
        let streams = self.cells.iter().flat_map(|(&to, cell)| {
            let senders = cell
                .header
                .applied
                .keys()
                .map(|&from| CellId(from))
                .filter(move |&from| !self.may_have_forgotten(from, to));
            senders.filter_map(move |from| Some((from, to, self.applied(from, to)?)))
        });
        let is_torn = |&(from, to, applied): &(CellId, CellId, u64)| {
            self.cells.get(&from).is_some_and(|sender| {
                let enqueued = sender.enqueued(to).unwrap_or_default();
                let open = sender.outbox.range((to, 0)..=(to, u64::MAX)).count() as u64;
                !(enqueued.saturating_sub(open)..=enqueued).contains(&applied)
            })
        };
        streams
            .filter(is_torn)
            .map(|(from, to, _)| {
                format!("{from} and {to} disagree on what was delivered, so records of one are missing")
            })
            .collect()
    }
}
