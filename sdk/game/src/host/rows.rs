//! How tables are laid out in a home's sorted map, and how a handler reads that.
//!
//! | key | value |
//! |---|---|
//! | `r`, the thing's id, the table, 0, 0, the row's key | the row, with its places in the indexes |
//! | `r`, the thing's id, the table, 0, an index, 0, what that sorts by, the row's key | a copy of the row |
//! | `p`, a player's name, the whole key of a row that is hers | nothing |

use crate::{EntityId, Refusal, Result, SortKey};
use bytes::{Buf, BufMut, Bytes};
use std::collections::BTreeMap;
use std::ops::Bound;

/// Of one `take`, and of one answer to a query.
pub const PAGE_ROWS_MAX: usize = pvw_feed::frame::QUERY_ROWS_MAX;
const ROWS: u8 = b'r';
const PLAYERS: u8 = b'p';
const THING_PREFIX_BYTES: usize = 9;

/// The lowest key above all that start so.
pub fn end_of_prefix(prefix: &[u8]) -> Vec<u8> {
    let mut end = prefix.to_vec();
    while end.pop_if(|last| *last == u8::MAX).is_some() {}
    end.last_mut().into_iter().for_each(|last| *last += 1);
    end
}

pub fn just_after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// From one key up to another, which is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub from: Bytes,
    pub to: Bytes,
}

impl KeyRange {
    pub const ALL: Self = Self { from: Bytes::new(), to: Bytes::from_static(&[u8::MAX]) };

    pub fn with_prefix(prefix: &[u8]) -> Self {
        Self { from: Bytes::copy_from_slice(prefix), to: end_of_prefix(prefix).into() }
    }

    pub fn only(key: &[u8]) -> Self {
        Self { from: Bytes::copy_from_slice(key), to: just_after(key).into() }
    }

    /// The rows and indexes of one thing.
    pub fn of_thing(thing: EntityId) -> Self {
        Self::with_prefix(&thing_prefix(thing))
    }

    /// Those of this thing and of all with higher ids.
    pub fn from_thing(thing: EntityId) -> Self {
        Self { from: thing_prefix(thing).into(), to: end_of_prefix(&[ROWS]).into() }
    }

    /// The keys that point at a player's rows. Each is this range's start, and then the row's own key.
    pub fn of_player(name: &str) -> Self {
        let mut prefix = vec![PLAYERS];
        name.write(&mut prefix);
        Self::with_prefix(&prefix)
    }

    pub fn raise(&mut self, from: &[u8]) {
        if *from > *self.from {
            self.from = Bytes::copy_from_slice(from);
        }
    }

    pub fn lower(&mut self, to: &[u8]) {
        if *to < *self.to {
            self.to = Bytes::copy_from_slice(to);
        }
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    /// For a sorted map, which would panic at an end before the start.
    pub fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (Bound::Included(&self.from), Bound::Excluded((&self.to).max(&self.from)))
    }
}

fn thing_prefix(thing: EntityId) -> Vec<u8> {
    [&[ROWS][..], &thing.to_bits().to_be_bytes()].concat()
}

/// With an empty name, that of the rows themselves.
pub fn index_prefix(thing: EntityId, table: &str, index: &str) -> Vec<u8> {
    [&thing_prefix(thing), table.as_bytes(), &[0], index.as_bytes(), &[0]].concat()
}

/// Whose row a key is for, or whose copy of one, or whose row it points at.
pub fn thing_of(key: &[u8]) -> Option<EntityId> {
    match key.split_first()? {
        (&ROWS, rest) => Some(EntityId::from_bits(u64::from_be_bytes(*rest.first_chunk()?))),
        (_, rest) => thing_of(&rest[rest.array_windows().position(|end| *end == [0, 1])? + 2..]),
    }
}

/// Where a row itself is.
#[derive(Clone, Debug)]
pub struct RowKey {
    bytes: Bytes,
    thing: EntityId,
    table_bytes: usize,
}

impl RowKey {
    pub fn new(thing: EntityId, table: &str, key: &[u8]) -> Self {
        Self { bytes: [&index_prefix(thing, table, ""), key].concat().into(), thing, table_bytes: table.len() }
    }

    /// `None` for the key of anything else.
    pub fn parse(key: &[u8]) -> Option<Self> {
        let rest = key.get(THING_PREFIX_BYTES..).filter(|_| key[0] == ROWS)?;
        let table_bytes = rest.iter().position(|&byte| byte == 0).filter(|end| rest.get(end + 1) == Some(&0))?;
        Some(Self { bytes: Bytes::copy_from_slice(key), thing: thing_of(key)?, table_bytes })
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn thing(&self) -> EntityId {
        self.thing
    }

    pub fn table(&self) -> &str {
        str::from_utf8(&self.bytes[THING_PREFIX_BYTES..][..self.table_bytes]).unwrap_or_default()
    }

    /// The key of the row's copy in an index, or of the pointer from its player.
    fn at(&self, place: &[u8]) -> Bytes {
        let (table, rest) = self.bytes.split_at(THING_PREFIX_BYTES + self.table_bytes + 1);
        match place.split_first() {
            Some((0, player)) => [&[PLAYERS], player, &self.bytes].concat().into(),
            _ => [table, place, &rest[1..]].concat().into(),
        }
    }
}

/// A row with its places, so that it can be taken out of its indexes by a build that has others, or with no game at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRow {
    pub version: u32,
    pub value: Bytes,
    /// Each is an index's name, a zero, and what it sorts by. The one with no name is for the row's player.
    pub places: Vec<Bytes>,
}

impl StoredRow {
    pub(crate) fn add_place(&mut self, index: &str, sort_key: &[u8]) {
        self.places.push([index.as_bytes(), &[0], sort_key].concat().into());
    }

    pub(crate) fn set_player(&mut self, name: &[u8]) {
        self.add_place("", name);
    }

    pub fn read(bytes: &Bytes) -> Result<Self> {
        let mut rest = bytes.clone();
        let mut read = || {
            let (version, mut places) = (rest.try_get_u32_le().ok()?, Vec::new());
            for _ in 0..rest.try_get_u8().ok()? {
                let length = Some(rest.try_get_u16_le().ok()?.into()).filter(|&length| length <= rest.len())?;
                places.push(rest.split_to(length));
            }
            Some(Self { version, value: rest.clone(), places })
        };
        read().ok_or_else(|| "a stored row is cut short".into())
    }

    fn write(&self, places: &[Bytes]) -> Bytes {
        let mut out = Vec::with_capacity(5 + self.value.len() + places.iter().map(|it| 2 + it.len()).sum::<usize>());
        out.put_u32_le(self.version);
        out.push(places.len() as u8);
        for place in places {
            out.put_u16_le(place.len() as u16);
            out.extend_from_slice(place);
        }
        out.extend_from_slice(&self.value);
        out.into()
    }

    /// All that is stored for it: itself first, then its copies and its player's pointer.
    pub fn entries(&self, key: &RowKey) -> impl Iterator<Item = (Bytes, Bytes)> {
        let copy = self.write(&[]);
        let entry =
            move |place: &Bytes| (key.at(place), if place.starts_with(&[0]) { Bytes::new() } else { copy.clone() });
        std::iter::once((key.bytes.clone(), self.write(&self.places))).chain(self.places.iter().map(entry))
    }

    /// Roughly, of all its entries.
    pub(crate) fn bytes_under(&self, key: &RowKey) -> usize {
        (1 + self.places.len()) * (key.bytes.len() + self.value.len())
            + 2 * self.places.iter().map(Bytes::len).sum::<usize>()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowChange {
    /// The key had a value before. Counts follow from that.
    pub existed: bool,
    pub value: Option<Bytes>,
}

pub type RowChanges = BTreeMap<Bytes, RowChange>;

/// Leaves out the entries that stay as they are.
pub fn replace_row(changes: &mut RowChanges, key: &RowKey, old: Option<&StoredRow>, new: Option<&StoredRow>) {
    let mut old = BTreeMap::from_iter(old.into_iter().flat_map(|row| row.entries(key)));
    let mut set = |key, existed, value| changes.entry(key).or_insert(RowChange { existed, value: None }).value = value;
    for (key, value) in new.into_iter().flat_map(|row| row.entries(key)) {
        match old.remove(&key) {
            Some(before) if before == value => {}
            before => set(key, before.is_some(), Some(value)),
        }
    }
    old.into_keys().for_each(|key| set(key, true, None));
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Get(Bytes),
    Scan { range: KeyRange, is_reversed: bool, limit: usize },
    Count(KeyRange),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    pub rows: Vec<(Bytes, Bytes)>,
    pub count: u64,
}

/// The tables that one run of a handler can read. It keeps that run to its limits, and notes what it has missed.
pub trait StoredRows {
    fn is_thing(&self, entity: EntityId) -> bool;
    fn look_up(&self, lookup: &Lookup) -> Result<Found>;
    /// The handler will run again later.
    fn wait_for_index(&self, table: &str) -> Refusal;
    /// It has missed something, so nothing that it does will count.
    fn must_run_again(&self) -> bool;
}
