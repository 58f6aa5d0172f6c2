//! One thing's rows as a handler sees them: what is stored, under what the handler has written. It knows no row's type.

use super::TableRule;
use crate::host::rows::{
    Found, KeyRange, Lookup, RowChange, RowChanges, RowKey, StoredRow, StoredRows, index_prefix, just_after,
    replace_row,
};
use crate::host::{Body, Changes, Extras, Fault, Guard, TableState, subject_of};
use crate::{EntityId, Result};
use bytes::Bytes;
use std::collections::BTreeMap;

/// With the copies in indexes.
const WRITTEN_BYTES_MAX: usize = 1 << 20;
/// In one step. The largest rows, in the most indexes, are cut to fewer by the limit above.
const REINDEXED_ROWS_MAX: usize = 256;

pub(crate) type TableRules = BTreeMap<&'static str, TableRule>;

pub(crate) struct Rows<'a> {
    pub body: &'a Body,
    pub rules: &'a TableRules,
    /// `None` where no entity is a thing.
    pub stored: Option<&'a dyn StoredRows>,
    /// `None` for a query, which only reads.
    pub staging: Option<&'a mut Changes>,
}

impl<'a> Rows<'a> {
    pub fn thing(&self) -> EntityId {
        self.body.id
    }

    pub fn rule(&self, table: &str) -> Result<&'a TableRule> {
        self.rules
            .get(table)
            .ok_or_else(|| format!("the table {table:?} is not declared; add it with Rules::table").into())
    }

    fn stored(&self) -> Result<&'a dyn StoredRows> {
        let stored = self.stored.filter(|stored| stored.is_thing(self.thing()));
        stored.ok_or_else(|| format!("only a thing has tables, and this is a {}", self.body.kind).into())
    }

    fn extras(&self) -> &Extras {
        self.staging.as_ref().and_then(|changes| changes.extras.as_ref()).unwrap_or(self.body.extras())
    }

    fn written(&self) -> &RowChanges {
        static NONE: RowChanges = RowChanges::new();
        self.staging.as_ref().map_or(&NONE, |changes| &changes.rows)
    }

    fn written_in(&self, range: &KeyRange) -> impl Iterator<Item = (&Bytes, &RowChange)> {
        self.written().range::<[u8], _>(range.bounds())
    }

    /// An empty name stands for the order of the keys, which is always whole.
    pub fn check_index(&self, table: &str, index: &str) -> Result {
        let rule = self.rule(table)?;
        if index.is_empty() {
            Ok(())
        } else if rule.indexes.iter().all(|&(name, _)| name != index) {
            Err(format!("the index {index:?} of {table:?} is not declared; add it with Rules::index").into())
        } else if self.extras().tables.iter().any(|state| state.name == table && !state.is_current(&rule.info)) {
            Err(self.stored()?.wait_for_index(table))
        } else {
            Ok(())
        }
    }

    pub fn get(&self, key: &RowKey) -> Result<Option<StoredRow>> {
        let value = match self.written().get(key.bytes()) {
            Some(change) => change.value.clone(),
            None => self.stored()?.look_up(&Lookup::Get(key.bytes().clone()))?.rows.pop().map(|(_, value)| value),
        };
        value.as_ref().map(StoredRow::read).transpose()
    }

    /// A handler that must run again anyway goes on, so that all the rows that it replaces are read side by side.
    pub fn get_to_replace(&self, key: &RowKey) -> Result<Option<StoredRow>> {
        self.get(key).or_else(|error| if self.stored()?.must_run_again() { Ok(None) } else { Err(error) })
    }

    pub fn scan(&self, range: KeyRange, is_reversed: bool, limit: usize) -> Result<Vec<(Bytes, Bytes)>> {
        let written = Vec::from_iter(self.written_in(&range));
        let hidden = written.iter().filter(|(_, change)| change.existed).count();
        let lookup = Lookup::Scan { range: range.clone(), is_reversed, limit: limit.saturating_add(hidden) };
        let Found { mut rows, .. } = self.stored()?.look_up(&lookup)?;
        if !written.is_empty() {
            rows.retain(|(key, _)| !self.written().contains_key(key));
            rows.extend(written.into_iter().filter_map(|(key, change)| Some((key.clone(), change.value.clone()?))));
            rows.sort_by(|(one, _), (other, _)| if is_reversed { other.cmp(one) } else { one.cmp(other) });
            rows.truncate(limit);
        }
        Ok(rows)
    }

    pub fn count(&self, range: KeyRange) -> Result<u64> {
        let added = self.written_in(&range).map(|(_, it)| i64::from(it.value.is_some()) - i64::from(it.existed)).sum();
        Ok(self.stored()?.look_up(&Lookup::Count(range))?.count.saturating_add_signed(added))
    }

    fn set_state(&mut self, state: TableState) {
        let extras = self.body.extras();
        if let Some(changes) = &mut self.staging {
            let all = &mut changes.extras.get_or_insert_with(|| extras.clone()).tables;
            match all.iter_mut().find(|old| old.name == state.name) {
                Some(old) => *old = state,
                None => all.push(state),
            }
        }
    }

    pub fn replace(&mut self, key: &RowKey, old: Option<&StoredRow>, new: Option<&StoredRow>) -> Result {
        let info = &self.rule(key.table())?.info;
        let state = self.extras().tables.iter().find(|state| state.name == info.name);
        // The rows are now of two shapes, so neither build may trust the indexes until all have been gone through.
        if state.is_none_or(|state| state.shape != info.shape) {
            let reindex_from = state.map(|_| Bytes::new());
            self.set_state(TableState { name: info.name.into(), shape: info.shape.clone(), reindex_from });
        }
        let Some(changes) = &mut self.staging else { return Ok(()) };
        let bytes = changes.row_bytes + new.map_or(0, |row| row.bytes_under(key));
        if bytes > WRITTEN_BYTES_MAX {
            return Err(
                format!("one handler writes at most {WRITTEN_BYTES_MAX} bytes of rows, indexes included").into()
            );
        }
        changes.row_bytes = bytes;
        replace_row(&mut changes.rows, key, old, new);
        Ok(())
    }

    /// Brings some more rows of its first outdated table to this build's version and indexes. A row that cannot be
    /// read stays as it is.
    pub fn reindex(&mut self, guard: &Guard) -> Result<(), Fault> {
        let outdated = |state: &'a TableState| {
            self.rules.get(state.name.as_str()).filter(|rule| !state.is_current(&rule.info)).map(|rule| (state, rule))
        };
        let Some((state, rule)) = self.body.extras().tables.iter().find_map(outdated) else { return Ok(()) };
        let (name, shape) = (rule.info.name, rule.info.shape.clone());
        let mut range = KeyRange::with_prefix(&index_prefix(self.thing(), name, ""));
        state.reindex_from.iter().filter(|_| state.shape == shape).for_each(|from| range.raise(from));
        let rows = self.scan(range, false, REINDEXED_ROWS_MAX)?;
        let mut next = rows.get(REINDEXED_ROWS_MAX - 1).map(|(last, _)| just_after(last).into());
        for (key, value) in rows {
            if self.staging.as_ref().is_some_and(|changes| changes.row_bytes > WRITTEN_BYTES_MAX / 2) {
                next = Some(Bytes::copy_from_slice(&key));
                break;
            }
            let (Some(key), Ok(old)) = (RowKey::parse(&key), StoredRow::read(&value)) else { continue };
            if let Ok(new) = guard.run(["migrate", name], subject_of(self.body), || (rule.upgrade)(rule, &old))? {
                self.replace(&key, Some(&old), Some(&new))?;
            }
        }
        self.set_state(TableState { name: name.into(), shape, reindex_from: next });
        Ok(())
    }
}
