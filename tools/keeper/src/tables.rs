//! Reads the tables of a stored world, and checks that their rows, indexes and counts agree.

use crate::StoredWorld;
use prost::bytes::Bytes;
use pvw_game::host::rows::{RowKey, StoredRow, thing_of};
use pvw_proto::v1;
use pvw_proto::v1::envelope::Content;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_sim_node::StoredCell;
use pvw_sim_node::stored::tables::TableCursor;
use pvw_store::leaves::Leaf;
use pvw_store::{Backend, StoreError};
use pvw_world::{CellId, EntityId};
use std::collections::BTreeMap;

/// What is wrong with one home's tables, if anything is. `is_there` says whether an entity exists.
pub(crate) async fn fault_in(
    cell: &StoredCell,
    read: impl AsyncFn(&str) -> Result<Leaf, StoreError>,
    is_there: impl Fn(EntityId) -> bool,
) -> Result<Option<&'static str>, StoreError> {
    let leaves = Vec::from_iter(&cell.table_leaves);
    if leaves
        .array_windows()
        .any(|[((level, _), one), ((next_level, first), _)]| level == next_level && *first <= one.last)
    {
        return Ok(Some("leaves of one level overlap"));
    }
    let (mut cursor, mut unmatched, mut keys) = (TableCursor::new(cell, BTreeMap::new()), 0, 0i64);
    while let Some(changes) = cursor.next(&read).await? {
        for v1::RowChange { key, existed, value } in changes {
            let (Some(value), Some(thing), false) = (value, thing_of(&key), existed) else {
                return Ok(Some("a change is to a row that is not there"));
            };
            keys += 1;
            if cell.dropped_tables.contains_key(&thing) {
                continue;
            }
            // Each entry is added once as it is stored and once as its row calls for it, so they cancel out.
            unmatched ^= crate::paged::hash(&key, &value);
            match RowKey::parse(&key).map(|key| (key, StoredRow::read(&value))) {
                Some(_) if !is_there(thing) => return Ok(Some("some rows belong to no thing")),
                Some((key, Ok(row))) => {
                    row.entries(&key).for_each(|(key, value)| unmatched ^= crate::paged::hash(&key, &value))
                }
                _ => {}
            }
        }
    }
    let counts = cell
        .table_leaves
        .values()
        .map(|leaf| leaf.count)
        .chain(cell.table_rows.values().map(pvw_store::leaves::weight));
    Ok(match (unmatched, counts.fold(0, i64::saturating_add) == keys) {
        (0, true) => None,
        (0, false) => Some("the leaves' counts are wrong"),
        _ => Some("the indexes do not match the rows"),
    })
}

impl StoredWorld {
    /// Those of deals that count, and that their parties have yet to apply. By party.
    pub(crate) fn settlements(&self) -> BTreeMap<u64, Vec<&v1::Settlement>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (_, kind) in self.on_the_way() {
            if let Kind::Envelope(v1::Envelope { to, content: Some(Content::Settlement(settlement)), .. }) = kind {
                all.entry(*to).or_default().push(settlement);
            }
        }
        all
    }

    /// Shows each row of each table in order, as it is once the deals that count have been applied.
    pub async fn visit_table_rows<E: From<StoreError>>(
        &self,
        store: &impl Backend,
        mut visit: impl FnMut(RowKey, StoredRow) -> Result<(), E>,
    ) -> Result<(), E> {
        let settlements = self.settlements();
        for cell in CellId::homes().filter_map(|home| self.cells.get(&home)) {
            let due = cell.entities.values().filter_map(|entity| settlement_of(entity, &settlements));
            let newer = due.flat_map(|settlement| &settlement.rows).map(|change| (change.key.clone(), change.clone()));
            let mut cursor = TableCursor::new(cell, BTreeMap::<Bytes, _>::from_iter(newer));
            while let Some(changes) = cursor.next(async |name| Leaf::read(store, name).await).await? {
                let rows = changes
                    .iter()
                    .filter_map(|it| RowKey::parse(&it.key).zip(StoredRow::read(it.value.as_ref()?).ok()));
                let mut rows = rows.filter(|(key, _)| !cell.dropped_tables.contains_key(&key.thing()));
                rows.try_for_each(|(key, row)| visit(key, row))?;
            }
        }
        Ok(())
    }
}

/// The one that will end its lock.
pub(crate) fn settlement_of<'a>(
    entity: &v1::Entity,
    all: &BTreeMap<u64, Vec<&'a v1::Settlement>>,
) -> Option<&'a v1::Settlement> {
    let deal = entity.lock?;
    all.get(&entity.id)?.iter().find(|settlement| settlement.deal == deal).copied()
}
