//! A whole world as its store has it, and what must hold of that.

use crate::Column;
use anyhow::{Context, Result};
use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::promise::Kind;
use pvw_sim_node::Durable;
use pvw_store::{Backend, Reply, Request, StoreError, ask, names, read_cell, read_topology};
use pvw_world::{CellId, Patch, PatchRect, SpaceId, Topology};
use std::collections::BTreeMap;

pub struct StoredWorld {
    pub topology: Topology,
    pub cells: BTreeMap<CellId, Durable>,
    /// Of the retired cells that are still owed something.
    testaments: BTreeMap<CellId, v1::Testament>,
}

pub(crate) async fn fetch(store: &impl Backend, name: &str) -> Result<prost::bytes::Bytes, StoreError> {
    match ask(store, Request::Get { name: name.into() }).await? {
        Reply::Found(body) => Ok(body),
        _ => Err(StoreError::damaged(name, "it is missing")),
    }
}

impl StoredWorld {
    /// Fails on any journal or checkpoint that is damaged. Nothing may be writing to the store.
    pub async fn read(store: &impl Backend) -> Result<Self> {
        Self::read_under(store, read_topology(store, None).await?.context("there is no world in this store")?).await
    }

    pub(crate) async fn read_under(store: &impl Backend, topology: Topology) -> Result<Self> {
        let (mut cells, mut testaments) = (BTreeMap::new(), BTreeMap::new());
        for cell in topology.stored_cells() {
            let durable: Durable = read_cell(store, &topology, cell, None).await?.unwrap_or_default();
            for &(to, _) in durable.promises.keys() {
                if topology.is_retired(to) && !testaments.contains_key(&to) {
                    let name = names::testament(to);
                    testaments.insert(
                        to,
                        v1::Testament::decode(fetch(store, &name).await?)
                            .map_err(|error| StoreError::damaged(&name, error))?,
                    );
                }
            }
            cells.insert(cell, durable);
        }
        Ok(Self { topology, cells, testaments })
    }

    fn applied(&self, sender: CellId, receiver: CellId) -> Option<u64> {
        match self.cells.get(&receiver) {
            Some(cell) => cell.applied(sender),
            None => self.testaments.get(&receiver)?.applied.get(&sender.0).copied(),
        }
    }

    /// The promises that have not taken effect yet, each with its sender.
    pub fn on_the_way(&self) -> impl Iterator<Item = (CellId, &Kind)> {
        self.cells.keys().flat_map(|&sender| self.sent_by(sender))
    }

    fn sent_by(&self, sender: CellId) -> impl Iterator<Item = (CellId, &Kind)> {
        let open = self.cells[&sender]
            .promises
            .iter()
            .filter(move |&(&(to, number), _)| self.applied(sender, to) < Some(number));
        open.filter_map(move |(_, promise)| Some((sender, promise.kind.as_ref()?)))
    }

    /// Those that homes hold, and those on their way there.
    pub fn dead_letters(&self) -> impl Iterator<Item = &v1::DeadLetter> {
        let sent = self
            .on_the_way()
            .filter_map(|(_, kind)| if let Kind::DeadLetter(letter) = kind { Some(letter) } else { None });
        self.cells.values().flat_map(|cell| cell.dead_letters.values()).chain(sent)
    }

    /// Each entity, with the cell that has it or is sending it.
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

    pub(crate) fn cells_in(&self, space: SpaceId) -> impl Iterator<Item = (CellId, &Durable)> {
        let all = self.cells.range(space.root()..).map(|(&id, cell)| (id, cell));
        all.filter(move |&(id, _)| self.topology.space_of(id) == Some(space))
    }

    pub fn spaces(&self) -> impl Iterator<Item = SpaceId> {
        self.topology.spaces.iter().map(|(id, _)| id)
    }

    pub(crate) fn grants(&self, space: SpaceId) -> impl Iterator<Item = (CellId, &v1::Grant)> {
        self.cells_in(space)
            .flat_map(|(id, _)| self.sent_by(id))
            .filter_map(|(sender, kind)| if let Kind::Grant(grant) = kind { Some((sender, grant)) } else { None })
    }

    /// How many have been edited, as far as their shelves can be read.
    pub async fn count_chunks(&self, store: &impl Backend) -> usize {
        let mut count = 0;
        for (space, region) in self.all_regions() {
            count += self.entries(store, space, region).await.map_or(0, |entries| entries.len());
        }
        count
    }

    /// One line for each thing that does not have exactly one owner, and for each object that is damaged.
    pub async fn faults(&self, store: &impl Backend) -> Result<Vec<String>> {
        let mut faults = [self.entity_faults(), self.stream_faults()].concat();
        faults.extend(self.spaces().flat_map(|space| self.land_faults(space)));
        let mut note = |outcome: Result<(), StoreError>| match outcome {
            Err(error @ StoreError::Unavailable(_)) => Err(error),
            outcome => {
                let _: () = faults.extend(outcome.err().map(|error| error.to_string()));
                Ok(())
            }
        };
        for (space, region) in self.all_regions() {
            let entries = self.entries(store, space, region).await;
            for entry in entries.iter().flat_map(BTreeMap::values).filter(|entry| entry.object.is_some()) {
                note(Column::read(store, Some(entry)).await.map(drop))?;
            }
            note(entries.map(drop))?;
        }
        for (id, _) in self.cells.values().flat_map(|cell| &cell.blobs).filter(|(_, blob)| blob.pending.is_none()) {
            note(fetch(store, &names::blob(&id.to_string())).await.map(drop))?;
        }
        Ok(faults)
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
        let players =
            self.cells.values().flat_map(Durable::players).filter(|(_, player)| !owners.contains_key(&player.entity));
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
            let shelved = cell.regions.values().flat_map(|region| &region.shelves).flat_map(|shelf| &shelf.rects);
            let corners: Vec<_> =
                shelved.map(|&rect| PatchRect::from(rect)).flat_map(|rect| [rect.min, rect.max]).collect();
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

    /// A receiver has applied all that its sender has a receipt for, and nothing that the sender has not promised.
    fn stream_faults(&self) -> Vec<String> {
        let streams = self.cells.iter().flat_map(|(&to, cell)| {
            let senders = cell.header.applied.keys().map(|&from| CellId(from)).chain(cell.dormant.keys().copied());
            senders.filter_map(move |from| Some((from, to, cell.applied(from)?)))
        });
        let is_torn = |&(from, to, applied): &(CellId, CellId, u64)| {
            self.cells.get(&from).is_some_and(|sender| {
                let promised = sender.promised(to).unwrap_or_default();
                let open = sender.promises.range((to, 0)..=(to, u64::MAX)).count() as u64;
                !(promised.saturating_sub(open)..=promised).contains(&applied)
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
