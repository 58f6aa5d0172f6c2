//! State that marks its own changes for the next record, so that no caller can forget to.

use crate::stored::Key;
use prost::Message;
use pvw_proto::v1;
use pvw_store::Entries;
use pvw_world::EntityId;
use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, RangeBounds};

/// A record that is being put together.
pub(crate) struct Draft {
    /// Every record has all of it.
    pub header: v1::CellHeader,
    pub entries: Entries,
    /// For each avatar in the record, the last input that it has finished.
    pub inputs: Vec<(EntityId, u64)>,
    /// It must hold everything and not only the changes, as when a damaged journal is written anew.
    pub is_whole: bool,
    /// It is time to store the poses of those that have only moved.
    pub takes_poses: bool,
}

impl Draft {
    pub fn new(header: v1::CellHeader, is_whole: bool, takes_poses: bool) -> Self {
        Self { header, entries: Entries::default(), inputs: Vec::new(), is_whole, takes_poses }
    }
}

/// Something that is kept in the journal.
pub(crate) trait Table {
    fn has_changes(&self) -> bool;
    /// Puts its changes in the record, and forgets them.
    fn write(&mut self, draft: &mut Draft);
}

/// Makes a type a [`Table`] that consists of these fields.
macro_rules! tables {
    ($type:ty: $($field:ident),+) => {
        impl $crate::ledger::Table for $type {
            fn has_changes(&self) -> bool {
                $(self.$field.has_changes())||+
            }

            fn write(&mut self, draft: &mut $crate::ledger::Draft) {
                $(self.$field.write(draft);)+
            }
        }
    };
}
pub(crate) use tables;

impl<A: Table, B: Table> Table for (&mut A, &mut B) {
    fn has_changes(&self) -> bool {
        self.0.has_changes() || self.1.has_changes()
    }

    fn write(&mut self, draft: &mut Draft) {
        self.0.write(draft);
        self.1.write(draft);
    }
}

/// A map that is read like any other. Each way of changing it marks the row.
#[derive(Debug)]
pub(crate) struct Journaled<K, V> {
    rows: BTreeMap<K, V>,
    changed: BTreeSet<K>,
    key: fn(K) -> Key,
}

impl<K, V> Deref for Journaled<K, V> {
    type Target = BTreeMap<K, V>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<K: Ord + Clone, V> Journaled<K, V> {
    /// `stored` is what the journal has already.
    pub fn new(key: fn(K) -> Key, stored: BTreeMap<K, V>) -> Self {
        Self { rows: stored, changed: BTreeSet::new(), key }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.changed.insert(key.clone());
        self.rows.insert(key, value)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.rows.get_mut(key).inspect(|_| _ = self.changed.insert(key.clone()))
    }

    pub fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        self.changed.insert(key.clone());
        self.rows.entry(key).or_insert_with(new)
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (key, value) = self.rows.remove_entry(key)?;
        self.changed.insert(key);
        Some(value)
    }

    pub fn remove_where(&mut self, range: impl RangeBounds<K>, mut goes: impl FnMut(&K, &V) -> bool) -> Vec<(K, V)> {
        let removed = Vec::from_iter(self.rows.extract_if(range, |key, value| goes(key, value)));
        self.changed.extend(removed.iter().map(|(key, _)| key.clone()));
        removed
    }
}

impl<V> Journaled<u64, V> {
    /// Adds a row after the last, and gives its key.
    pub fn push(&mut self, value: V) -> u64 {
        let key = self.rows.last_key_value().map_or(0, |(&last, _)| last.saturating_add(1));
        self.insert(key, value);
        key
    }
}

impl<K: Ord + Clone, V: Message> Table for Journaled<K, V> {
    fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    fn write(&mut self, draft: &mut Draft) {
        if draft.is_whole {
            self.changed.extend(self.rows.keys().cloned());
        }
        for key in std::mem::take(&mut self.changed) {
            let value = self.rows.get(&key);
            draft.entries.set_or_remove(&(self.key)(key).to_bytes(), value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::changed_keys;

    #[test]
    fn every_way_of_changing_a_row_marks_it_and_no_way_of_reading_does() {
        let rows = (0..6).map(|number| (number, v1::ServiceCall::default())).collect();
        let mut calls = Journaled::new(Key::Call, rows);
        assert_eq!(
            (calls.get(&0).is_some(), calls.get_mut(&9).is_some(), calls.remove(&9).is_some()),
            (true, false, false)
        );
        assert!(!calls.has_changes());

        calls.get_mut(&1);
        calls.get_or_insert_with(2, Default::default);
        calls.remove(&3);
        calls.remove_where(.., |&number, _| number == 4);
        calls.push(Default::default());
        assert_eq!(changed_keys(&mut calls), [1, 2, 3, 4, 6].map(Key::Call));
        assert!(!calls.has_changes());
    }
}
