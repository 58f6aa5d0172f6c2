//! The work on tables that no handler asks for, a little in each step: bringing rows to this build's versions and
//! indexes, deleting those of things that are gone, and merging the levels after an erasure.

use super::compactor::Compactor;
use super::{Reader, Tables};
use crate::entities::paging::{self, STEP_EVERY};
use crate::entities::{Entity, Host, Scope, handlers};
use crate::env::Env;
use crate::ledger::{Journaled, Unread, tables};
use crate::stored::{Key, StoredCell};
use bytes::Bytes;
use pvw_game::host::rows::{KeyRange, Lookup, RowChange, RowKey, StoredRow, just_after, thing_of};
use pvw_game::host::{Call, TableInfo, TableState};
use pvw_proto::v1;
use pvw_world::{EntityId, Tick, Time};
use std::collections::BTreeSet;
use std::time::Duration;

const DELETED_AT_ONCE: usize = 512;
/// Of things that are in order already.
const SWEPT_AT_ONCE: usize = 64;
/// Erasures gather for so long, since a purge writes all of a home's tables anew.
const PURGE_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(crate) struct Upkeep {
    declared: Vec<TableInfo>,
    catalog: Journaled<(), v1::TableCatalog>,
    /// Things that are gone, each with where to go on deleting its rows.
    dropped: Journaled<EntityId, Bytes>,
    /// Things in memory that have a table of another shape, and the one that had the last turn.
    outdated: BTreeSet<EntityId>,
    turn: EntityId,
    is_purging: bool,
    next_step: Time,
}

tables!(Upkeep: catalog, dropped);

impl Upkeep {
    pub(super) fn restore(stored: &mut StoredCell, env: &Env<'_>) -> Self {
        let (declared, known) = (env.logic.info().tables.clone(), stored.table_catalog.take());
        let schema = |TableInfo { name, shape, columns, .. }: &TableInfo| v1::TableSchema {
            name: (*name).into(),
            shape: shape.clone(),
            columns: columns.iter().map(|&column| column.into()).collect(),
        };
        let mut catalog = Journaled::new(|()| Key::TableCatalog, known.iter().map(|it| ((), it.clone())).collect());
        let (tables, known) = (Vec::from_iter(declared.iter().map(schema)), known.unwrap_or_default());
        if tables != known.tables {
            let has_rows = !(stored.table_rows.is_empty() && stored.table_leaves.is_empty());
            catalog.insert((), v1::TableCatalog { tables, sweep_from: has_rows.then_some(0), ..known });
        }
        let (dropped, (outdated, turn)) = (std::mem::take(&mut stored.dropped_tables), Default::default());
        let dropped = Journaled::new(Key::DroppedTables, dropped);
        Self { declared, catalog, dropped, outdated, turn, is_purging: false, next_step: env.now }
    }

    pub fn is_outdated(&self, state: &TableState) -> bool {
        self.declared.iter().any(|table| table.name == state.name && !state.is_current(table))
    }

    /// For any entity that has come or changed.
    pub fn note(&mut self, entity: &Entity) {
        if entity.body.extras().tables.iter().any(|state| self.is_outdated(state)) {
            self.outdated.insert(entity.id());
        } else if !self.outdated.is_empty() {
            self.outdated.remove(&entity.id());
        }
    }

    pub fn is_reindexing(&self, thing: EntityId) -> bool {
        self.outdated.contains(&thing)
    }

    /// Every row is stored as this build would store it.
    pub fn is_settled(&self) -> bool {
        self.outdated.is_empty() && self.sweep_from().is_none()
    }

    pub fn drop_tables(&mut self, thing: EntityId) {
        self.outdated.remove(&thing);
        self.dropped.insert(thing, Bytes::new());
    }

    fn sweep_from(&self) -> Option<EntityId> {
        self.catalog.get(&())?.sweep_from.map(EntityId::from_bits)
    }

    pub fn note_erasure(&mut self, env: &Env<'_>) {
        let catalog = self.catalog.get_or_insert_with((), Default::default);
        catalog.purge_at.get_or_insert(env.tick().0 + env.ticks_in(PURGE_AFTER));
        self.is_purging = false;
    }

    pub(super) fn purge_when_due(&mut self, compactor: &mut Compactor, env: &Env<'_>) {
        if self.purge_at().is_none_or(|due| env.tick().0 < due) {
            return;
        }
        if !std::mem::replace(&mut self.is_purging, true) {
            compactor.purge();
        } else if !compactor.is_purging() {
            self.catalog.get_mut(&()).into_iter().for_each(|catalog| catalog.purge_at = None);
            self.is_purging = false;
        }
    }

    /// When a purge that has not begun is due.
    pub fn next_purge(&self) -> Option<Tick> {
        self.purge_at().filter(|_| !self.is_purging).map(Tick)
    }

    fn purge_at(&self) -> Option<u64> {
        self.catalog.get(&())?.purge_at
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        (!(self.is_settled() && self.dropped.is_empty()) || self.is_purging).then_some(self.next_step)
    }
}

/// Call it once in each step of a home that runs.
pub(crate) fn advance<H: Host>(scope: &mut Scope<'_, '_, H>) {
    let now = scope.env.now;
    let Some(tables) = scope.host.tables_mut().filter(|it| it.upkeep.poll_timeout().is_some_and(|due| due <= now))
    else {
        return;
    };
    tables.upkeep.next_step = now + STEP_EVERY;
    if tables.levels.has_room() {
        // What cannot be read now is tried again in the next step.
        let _ = delete_some(tables, now);
        reindex_some(scope);
        let _ = sweep(scope);
    }
}

fn delete_some(tables: &mut Tables, now: Time) -> Result<(), Unread> {
    let Some((&thing, from)) = tables.upkeep.dropped.first_key_value() else { return Ok(()) };
    let mut range = KeyRange::of_thing(thing);
    range.raise(from);
    let rows = Reader::read(tables, &Lookup::Scan { range, is_reversed: false, limit: DELETED_AT_ONCE }, now)?.rows;
    match rows.get(DELETED_AT_ONCE - 1) {
        Some((last, _)) => tables.upkeep.dropped.insert(thing, just_after(last).into()),
        None => tables.upkeep.dropped.remove(&thing),
    };
    // A row's copies have their own turn. Only the pointer from its player lies outside the range.
    for (key, value) in rows {
        let entries = RowKey::parse(&key).zip(StoredRow::read(&value).ok());
        let pointers = entries.iter().flat_map(|(key, row)| row.entries(key)).filter(|(other, _)| other[0] != key[0]);
        for key in pointers.map(|(pointer, _)| pointer).chain([Bytes::copy_from_slice(&key)]) {
            tables.levels.change(key, RowChange { existed: true, value: None });
        }
    }
    Ok(())
}

fn reindex_some<H: Host>(scope: &mut Scope<'_, '_, H>) {
    let Some(Tables { upkeep, .. }) = scope.host.tables_mut() else { return };
    let Some(&thing) = upkeep.outdated.iter().find(|&&thing| thing > upkeep.turn).or(upkeep.outdated.first()) else {
        return;
    };
    upkeep.turn = thing;
    match scope.entities.find(thing) {
        Some((index, entity)) if entity.is_free() => _ = handlers::run(scope, index, Call::Reindex, None),
        Some(_) => {}
        None => _ = upkeep.outdated.remove(&thing),
    }
}

/// Pages in each thing that has rows, and goes on to the next once its tables are in order.
fn sweep<H: Host>(scope: &mut Scope<'_, '_, H>) -> Result<(), Unread> {
    for _ in 0..SWEPT_AT_ONCE {
        let Some((from, tables)) = scope.host.tables().and_then(|it| Some((it.upkeep.sweep_from()?, it))) else {
            break;
        };
        let first = Lookup::Scan { range: KeyRange::from_thing(from), is_reversed: false, limit: 1 };
        let next = Reader::read(tables, &first, scope.env.now)?.rows.first().and_then(|(key, _)| thing_of(key));
        next.map_or(Ok(()), |thing| paging::page_in_by_id(scope, thing))?;
        let Some(Tables { upkeep, .. }) = scope.host.tables_mut() else { break };
        if next.is_some_and(|thing| upkeep.is_reindexing(thing)) {
            break;
        }
        let after = next.and_then(|thing| thing.to_bits().checked_add(1));
        upkeep.catalog.get_mut(&()).into_iter().for_each(|catalog| catalog.sweep_from = after);
    }
    Ok(())
}
