//! Makes a home's tables whole again. Unless the backup has every damaged leaf, they are built anew from the rows that
//! are left, in memory.

use super::objects::Objects;
use super::trees::age_of;
use super::{Backup, Findings, Loss, Salvaged};
use crate::tables::fault_in;
use anyhow::Result;
use prost::bytes::Bytes;
use pvw_game::host::rows::{RowKey, StoredRow, thing_of};
use pvw_proto::v1;
use pvw_sim_node::StoredCell;
use pvw_sim_node::stored::tables::TableCursor;
use pvw_store::leaves::{self, Leaf};
use pvw_store::{Backend, StoreError, list, names, side_by_side, try_side_by_side, unless_damaged};
use pvw_world::{CellId, EntityId};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

const LEAF_BYTES: usize = 64 << 10;
/// Deep enough that no compaction has to move them on at once.
const LEVEL: u32 = 4;

/// The latest that is known of each row, `None` being its removal.
type Rows = BTreeMap<Bytes, Option<Bytes>>;

fn lay_under(rows: &mut Rows, changes: impl Iterator<Item = v1::RowChange>) {
    for v1::RowChange { key, value, .. } in changes.filter(|change| RowKey::parse(&change.key).is_some()) {
        rows.entry(Bytes::copy_from_slice(&key)).or_insert(value.as_deref().map(Bytes::copy_from_slice));
    }
}

pub(super) struct TableMender<'a, B, F> {
    pub store: &'a B,
    pub backup: Option<&'a Backup<'a, B>>,
    pub objects: &'a mut Objects,
    pub findings: &'a mut Findings,
    /// Whether an entity exists.
    pub is_there: F,
}

impl<B: Backend, F: Fn(EntityId) -> bool> TableMender<'_, B, F> {
    async fn read(&self, name: &str) -> Result<Leaf, StoreError> {
        match self.objects.replacement(name) {
            Some(body) => Leaf::decode(name, body),
            None => Leaf::read(self.store, name).await,
        }
    }

    pub async fn mend(&mut self, id: CellId, cell: &mut StoredCell, salvaged: &Salvaged) -> Result<()> {
        let store = self.store;
        let check = async |leaf: &v1::TableLeaf| unless_damaged(Leaf::read(store, &leaf.object).await).map(Result::err);
        let mut lost = BTreeMap::new();
        for (((_, first), leaf), error) in
            cell.table_leaves.iter().zip(try_side_by_side(cell.table_leaves.values(), check).await?)
        {
            if let Some(error) = error
                && self.objects.take_from(self.backup, &error, self.findings).await?.is_none()
            {
                lost.insert(leaf.object.clone(), first.clone()..=leaf.last.clone());
            }
        }
        let named = BTreeSet::from_iter(cell.table_leaves.values().map(|leaf| leaf.object.clone()));
        // A lost record has left leaves that nothing names.
        let mut unnamed =
            if salvaged.all.contains(&id) { list(store, &names::tables_of(id)).await? } else { Vec::new() };
        unnamed.retain(|name| !named.contains(name) && !cell.litter.contains_key(name));
        let older = salvaged.rows_from_backup.get(&id).map_or(&[][..], Vec::as_slice);
        let mut ranges = Vec::from_iter(lost.values().cloned());
        if salvaged.with_gaps.contains(&id) && named.is_empty() && unnamed.is_empty() {
            // Its leaves may have gone with its journal.
            let leaves = self.backup.and_then(|it| it.world.cells.get(&id)).into_iter().flat_map(|it| &it.table_leaves);
            let (firsts, lasts) = (leaves.clone().map(|((_, first), _)| first), leaves.map(|(_, leaf)| &leaf.last));
            ranges.extend(firsts.min().zip(lasts.max()).map(|(first, last)| first.clone()..=last.clone()));
        }
        if ranges.is_empty()
            && older.is_empty()
            && unnamed.is_empty()
            && fault_in(cell, async |name| self.read(name).await, &self.is_there).await?.is_none()
        {
            return Ok(());
        }
        let left = Vec::from_iter(named.into_iter().filter(|name| !lost.contains_key(name)).chain(unnamed));
        let mut rows = self.gather(cell, &left).await;
        lay_under(&mut rows, older.iter().cloned());
        self.add_from_backup(id, &ranges, &mut rows).await?;
        let keys = older.iter().filter(|it| RowKey::parse(&it.key).is_some()).map(|it| it.key.clone()..=it.key.clone());
        self.name_losses(id, cell, ranges.into_iter().chain(keys));
        self.rebuild(id, cell, rows);
        let is_named = BTreeSet::from_iter(cell.table_leaves.values().map(|leaf| &leaf.object));
        self.objects.obsolete.extend(left.into_iter().filter(|name| !is_named.contains(name)));
        Ok(())
    }

    async fn gather(&self, cell: &StoredCell, names: &[String]) -> Rows {
        let mut rows = Rows::new();
        lay_under(&mut rows, cell.table_rows.iter().map(|(key, it)| v1::RowChange { key: key.clone(), ..it.clone() }));
        let read = async |name: &String| self.read(name).await.ok().map(|leaf| (Reverse(age_of(name)), leaf));
        let mut all = Vec::from_iter(side_by_side(names, read).await.into_iter().flatten());
        all.sort_by(|(one_age, one), (other_age, other)| (one.level, one_age).cmp(&(other.level, other_age)));
        all.into_iter().for_each(|(_, leaf)| lay_under(&mut rows, leaf.changes()));
        rows
    }

    async fn add_from_backup(&self, id: CellId, lost: &[RangeInclusive<Bytes>], rows: &mut Rows) -> Result<()> {
        let older = self.backup.filter(|_| !lost.is_empty()).and_then(|it| Some((it.store, it.world.cells.get(&id)?)));
        let Some((store, older)) = older else { return Ok(()) };
        let mut cursor = TableCursor::new(older, BTreeMap::new());
        // What the backup lacks too is lost.
        while let Some(changes) = cursor
            .next(async |name| unless_damaged(Leaf::read(store, name).await).map(Result::unwrap_or_default))
            .await?
        {
            lay_under(rows, changes.into_iter().filter(|change| lost.iter().any(|range| range.contains(&change.key))));
        }
        Ok(())
    }

    fn name_losses(&mut self, id: CellId, cell: &StoredCell, lost: impl Iterator<Item = RangeInclusive<Bytes>>) {
        let describe = |key: &Bytes| {
            let thing = thing_of(key).unwrap_or_default();
            cell.entities.get(&thing).map_or_else(|| format!("entity {thing}"), |it| format!("{}/{}", it.kind, it.name))
        };
        let describe_range = |range: RangeInclusive<Bytes>| match [range.start(), range.end()].map(describe) {
            [first, last] if first == last => first,
            [first, last] => format!("the things from {first} to {last}, by id"),
        };
        let what = format!("some rows in the tables of {id}: each may be missing, or be back as it was before");
        self.findings
            .losses
            .push(Loss { what, concerns: BTreeSet::from_iter(lost.map(describe_range)).into_iter().collect() });
    }

    fn rebuild(&mut self, id: CellId, cell: &mut StoredCell, rows: Rows) {
        let whole = rows.into_iter().filter_map(|(key, value)| RowKey::parse(&key).zip(StoredRow::read(&value?).ok()));
        let kept = whole.filter(|(key, _)| (self.is_there)(key.thing()));
        let entries = BTreeMap::from_iter(kept.flat_map(|(key, row)| Vec::from_iter(row.entries(&key))));
        let changes = Vec::from_iter(entries.into_iter().map(|(key, value)| v1::RowChange {
            key,
            existed: false,
            value: Some(value),
        }));
        (cell.table_rows, cell.table_leaves, cell.dropped_tables) = Default::default();
        for (number, leaf) in leaves::cut(LEVEL, &changes, LEAF_BYTES).into_iter().enumerate() {
            let body = leaf.encode();
            let name = names::table_leaves(id, &format!("repair{number}x{:08x}", crc32fast::hash(&body)));
            cell.table_leaves.extend(leaf.reference(name.clone()));
            self.objects.replace(name, body.into());
        }
    }
}
