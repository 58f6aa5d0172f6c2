//! Tables of keyed rows, which a thing owns.

mod key;
mod scan;
pub(crate) mod staged;

pub use key::{Compound, SortKey};
pub use scan::Scan;

use crate::host::TableInfo;
use crate::host::rows::{RowKey, StoredRow};
use crate::versions::Format;
use crate::{Data, Old, Result};
use staged::Rows;
use std::any::Any;
use std::borrow::Borrow;
use std::marker::PhantomData;

const ROW_BYTES_MAX: usize = 8 << 10;

/// One row of a table. Any [thing](crate::Thing) can have a table of each kind that is [declared](crate::Rules::table).
pub trait Row: Data {
    /// The table's name, in the store and in SQL: up to 64 small letters, digits and `_`.
    const NAME: &'static str;
    /// Raise it with every change to the fields, or to what an index sorts by. Stored rows are then migrated and
    /// indexed anew.
    const VERSION: u32 = 1;
    /// Fields that have been renamed, as `(old, new)`.
    const RENAMED: &'static [(&'static str, &'static str)] = &[];
    /// Gives the name of the player whose data a row is. `pvw admin player export` and `erase` then cover the row.
    const PLAYER: Option<fn(&Self) -> &str> = None;

    /// What tells the rows apart, and orders them.
    type Key: SortKey;

    /// A migration must leave it as it is.
    fn key(&self) -> Self::Key;

    /// Reads a row of an earlier version, as for a [component](crate::Component::migrate).
    fn migrate(old: Old<'_>) -> Result<Self> {
        old.read()
    }
}

/// Another order of a table's rows. Rows that sort alike follow their keys. [Declare](crate::Rules::index) each.
///
/// It holds a copy of every row, so that a page of results is one read of the store.
#[derive(Debug)]
pub struct Index<R, K> {
    pub(crate) name: &'static str,
    pub(crate) sort_key: fn(&R) -> K,
}

impl<R: Row, K: SortKey> Index<R, K> {
    /// The name is of the same form as a table's.
    pub const fn new(name: &'static str, sort_key: fn(&R) -> K) -> Self {
        Self { name, sort_key }
    }
}

/// Writes what an index sorts a row by. It is given the table's own type of row.
pub(crate) type WriteSortKey = Box<dyn Fn(&dyn Any, &mut Vec<u8>) + Send + Sync>;

/// What a game has declared of one table.
pub(crate) struct TableRule {
    pub info: TableInfo,
    pub indexes: Vec<(&'static str, WriteSortKey)>,
    /// Gives a stored row in the present version, with its places in the present indexes.
    pub upgrade: fn(&Self, &StoredRow) -> Result<StoredRow>,
    pub to_json: fn(&StoredRow) -> Result<String>,
}

fn format<R: Row>() -> Format<R> {
    Format { name: R::NAME, version: R::VERSION, renamed: R::RENAMED, migrate: R::migrate }
}

pub(crate) fn load<R: Row>(stored: &StoredRow) -> Result<R> {
    format::<R>().read(stored.version, &stored.value)
}

impl TableRule {
    /// What a later version has added to `old` is kept.
    pub fn store<R: Row>(&self, row: &R, old: Option<&StoredRow>) -> Result<StoredRow> {
        let (mut version, mut value) = (R::VERSION, format::<R>().write(row, ROW_BYTES_MAX)?);
        if let Some(newer) = old.filter(|old| old.version > R::VERSION) {
            (version, value) = (newer.version, format::<R>().keep_unknown(&newer.value, &value)?);
        }
        let mut stored = StoredRow { version, value, places: Vec::new() };
        for (index, write) in &self.indexes {
            stored.add_place(index, &key::checked(index, |out| write(row, out))?);
        }
        if let Some(player) = R::PLAYER.map(|player_of| player_of(row)).filter(|player| !player.is_empty()) {
            stored.set_player(&key::encode("the row's player", player)?);
        }
        Ok(stored)
    }
}

/// Marks a [`Table`] that can be changed.
#[derive(Debug)]
pub enum Writable {}

/// Marks the [`Table`] that a [query](crate::Query) is given.
#[derive(Debug)]
pub enum ReadOnly {}

/// One table of one thing. What a handler writes counts together with all else that it does, or not at all.
///
/// A read fails if its rows are not in memory. Pass that error on with `?`: the handler runs again once they are.
pub struct Table<'a, R, Access = Writable> {
    rows: Rows<'a>,
    types: PhantomData<fn() -> (R, Access)>,
}

impl<'a, R: Row, Access> Table<'a, R, Access> {
    pub(crate) fn new(rows: Rows<'a>) -> Self {
        Self { rows, types: PhantomData }
    }

    fn row_key(&self, key: &(impl SortKey + ?Sized)) -> Result<RowKey> {
        self.rows.rule(R::NAME)?;
        Ok(RowKey::new(self.rows.thing(), R::NAME, &key::encode("the key", key)?))
    }

    /// The row with this key.
    pub fn get<Q: SortKey + ?Sized>(&self, key: &Q) -> Result<Option<R>>
    where
        R::Key: Borrow<Q>,
    {
        self.rows.get(&self.row_key(key)?)?.as_ref().map(load).transpose()
    }

    /// How many rows it has.
    pub fn count(&self) -> Result<u64> {
        self.by_key().count()
    }

    /// Its rows in the order of their keys.
    pub fn by_key(&self) -> Scan<'_, R, R::Key> {
        Scan::by_key(&self.rows)
    }

    /// Its rows in the order of an index.
    pub fn by<K: SortKey + 'static>(&self, index: Index<R, K>) -> Scan<'_, R, K> {
        Scan::by_index(&self.rows, index)
    }
}

impl<R: Row> Table<'_, R> {
    /// Adds a row of at most 8 KiB, or replaces the one that has its key.
    pub fn put(&mut self, row: &R) -> Result {
        let key = self.row_key(&row.key())?;
        let old = self.rows.get_to_replace(&key)?;
        let new = self.rows.rule(R::NAME)?.store(row, old.as_ref())?;
        self.rows.replace(&key, old.as_ref(), Some(&new))
    }

    /// Removes the row with this key, and gives it.
    pub fn remove<Q: SortKey + ?Sized>(&mut self, key: &Q) -> Result<Option<R>>
    where
        R::Key: Borrow<Q>,
    {
        let key = self.row_key(key)?;
        let Some(old) = self.rows.get(&key)? else { return Ok(None) };
        let row = load(&old)?;
        self.rows.replace(&key, Some(&old), None).map(|()| Some(row))
    }
}
