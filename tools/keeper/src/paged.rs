//! Reads what cells have paged out, a few leaves at a time.

use crate::StoredWorld;
use crate::stored::read_at_cut;
use crate::tables::fault_in;
use prost::bytes::Bytes;
use pvw_proto::v1;
use pvw_sim_node::StoredCell;
use pvw_sim_node::stored::paged::{Row, entity_in, pointers_to, visit_rows};
use pvw_store::leaves::Leaf;
use pvw_store::{Backend, StoreError, pages, try_side_by_side, unless_damaged};
use pvw_world::{CellId, EntityId};
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Of the cells of sleeping spaces.
const READ_AT_ONCE: usize = 64;

/// Puts it in the journal's part of a cell, with what went along with it.
pub(crate) fn put_in_journal(cell: &mut StoredCell, entity: v1::Entity, rest: v1::PagedEntity) {
    let id = EntityId::from_bits(entity.id);
    cell.poses.extend(rest.pose.map(|pose| (id, pose)));
    rest.player.into_iter().for_each(|player| _ = cell.players.entry(entity.name.clone()).or_insert(player));
    rest.passport.into_iter().for_each(|passport| _ = cell.passports.entry(entity.name.clone()).or_insert(passport));
    cell.entities.insert(id, entity);
}

/// What one pass over everything that is not in a [`StoredWorld`] has found.
#[derive(Debug, Default)]
pub(crate) struct Census {
    /// Of all entities, in order.
    pub ids: Vec<u64>,
    pub players: usize,
    pub faults: Vec<String>,
    pub damage: Vec<StoreError>,
}

pub(crate) fn hash(pointer: &[u8], target: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (pointer, target).hash(&mut hasher);
    hasher.finish()
}

impl StoredWorld {
    /// Shows the entities of the sleeping spaces that were left out.
    async fn visit_sleepers<E: From<StoreError>>(
        &self,
        store: &impl Backend,
        mut visit: impl FnMut(CellId, v1::Entity, v1::PagedEntity) -> Result<(), E>,
    ) -> Result<(), E> {
        for some in self.left_out.chunks(READ_AT_ONCE) {
            let read = async |&id| {
                read_at_cut::<StoredCell>(store, &self.topology, id, self.backup).await.map(Option::unwrap_or_default)
            };
            for (&cell, StoredCell { entities, mut poses, .. }) in some.iter().zip(try_side_by_side(some, read).await?)
            {
                for (id, entity) in entities.into_iter().filter(|(_, entity)| entity.leaving_for.is_none()) {
                    visit(cell, entity, v1::PagedEntity { pose: poses.remove(&id), ..Default::default() })?;
                }
            }
        }
        Ok(())
    }

    /// Shows each entity that is not among [`entities`](Self::entities), and gives what is wrong with any page that is damaged.
    pub async fn visit_others(
        &self,
        store: &impl Backend,
        mut visit: impl FnMut(CellId, v1::Entity, v1::PagedEntity),
    ) -> Result<Vec<StoreError>, StoreError> {
        self.try_visit_others(store, |cell, entity, rest| {
            visit(cell, entity, rest);
            Ok(())
        })
        .await
    }

    /// The same, and it ends soon after `visit` has failed.
    pub(crate) async fn try_visit_others<E: From<StoreError>>(
        &self,
        store: &impl Backend,
        mut visit: impl FnMut(CellId, v1::Entity, v1::PagedEntity) -> Result<(), E>,
    ) -> Result<Vec<StoreError>, E> {
        let (mut damage, failure) = (Vec::new(), RefCell::new(None));
        for (&id, cell) in &self.cells {
            let show = |key: &[u8], value: &[u8]| {
                if let Some((entity, rest)) = entity_in(key, value).filter(|_| failure.borrow().is_none()) {
                    failure.replace(visit(id, entity, rest).err());
                }
            };
            let read = async |name: &str| {
                let has_failed = failure.borrow().is_some();
                if has_failed { Ok(v1::Page::default()) } else { pages::read(store, name).await }
            };
            damage.extend(visit_rows(cell, read, show).await?);
            failure.take().map_or(Ok(()), Err)?;
        }
        self.visit_sleepers(store, visit).await.map(|()| damage)
    }

    /// For a small world: afterwards every entity is among [`entities`](Self::entities), and no cell has pages.
    pub async fn read_others(&mut self, store: &impl Backend) -> Result<(), StoreError> {
        let mut all = Vec::new();
        self.visit_others(store, |cell, entity, rest| all.push((cell, entity, rest)))
            .await?
            .into_iter()
            .try_for_each(Err)?;
        for (cell, entity, rest) in all {
            put_in_journal(self.cells.entry(cell).or_default(), entity, rest);
        }
        self.cells.values_mut().for_each(|cell| (cell.page_root, cell.pending) = Default::default());
        self.left_out.clear();
        Ok(())
    }

    /// It keeps only each entity's id in memory.
    pub(crate) async fn census(&self, store: &impl Backend) -> Result<Census, StoreError> {
        let mut census = Census::default();
        for (&id, cell) in &self.cells {
            // Each pointer is added once as it is stored and once as it should be, so they cancel out.
            let stale = cell.indexed.iter().map(|(&id, key)| hash(&Row::Id(id).key(), key));
            let (mut pointers, mut paged, mut placed) = (stale.fold(0, |all, one| all ^ one), 0, 0);
            let count = |key: &[u8], value: &[u8]| match (Row::parse(key), entity_in(key, value)) {
                (Some(Row::Id(_) | Row::Alarm(..)), _) => pointers ^= hash(key, value),
                (Some(Row::Location(_)), _) => {}
                (row, Some((entity, rest))) => {
                    pointers_to(&entity).for_each(|pointer| pointers ^= hash(&pointer.key(), key));
                    (paged, placed) = (paged + 1, placed + u64::from(matches!(row, Some(Row::Placed(..)))));
                    census.players += usize::from(rest.player.is_some());
                    census.ids.push(entity.id);
                }
                _ => {
                    census.faults.push(format!("{id} has a row that cannot be read: {:?}", Bytes::copy_from_slice(key)))
                }
            };
            let damage = visit_rows(cell, async |name| pages::read(store, name).await, count).await?;
            let in_tiles = cell.tiles.values().fold(0, |sum: u64, tile| sum.saturating_add(tile.entities));
            if damage.is_empty() && (pointers, paged, placed) != (0, cell.header.paged_entities, in_tiles) {
                census.faults.push(format!("what {id} has paged out is not what it has listed"));
            }
            census.damage.extend(damage);
            census.players += cell.players.len();
        }
        self.visit_sleepers(store, |_, entity, _| {
            census.ids.push(entity.id);
            Ok::<_, StoreError>(())
        })
        .await?;
        // Those that are in two journals have been named already.
        census.ids.extend(std::collections::BTreeSet::from_iter(self.entities().map(|(_, entity)| entity.id)));
        census.ids.sort_unstable();
        let twice = census.ids.array_windows().filter(|[one, next]| one == next);
        census.faults.extend(twice.map(|[id, _]| format!("entity {id} is stored twice")));
        for (id, cell) in self.cells.iter().filter(|(id, _)| id.is_home()) {
            let is_there = |thing: EntityId| census.ids.binary_search(&thing.to_bits()).is_ok();
            match unless_damaged(fault_in(cell, async |name| Leaf::read(store, name).await, is_there).await)? {
                Ok(fault) => census.faults.extend(fault.map(|fault| format!("in the tables of {id}, {fault}"))),
                Err(error) => census.damage.push(error),
            }
        }

        Ok(census)
    }
}
