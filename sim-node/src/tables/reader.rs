//! The rows that one run of a handler can read, its limits, and what it has missed.

use super::Tables;
use super::levels::{Levels, Needs};
use crate::entities::paging::PAGE_DAMAGED;
use crate::ledger::Unread;
use bytes::Bytes;
use pvw_game::host::rows::{Found, KeyRange, Lookup, StoredRows, just_after, thing_of};
use pvw_game::host::{Changes, Fault};
use pvw_game::{Refusal, Result};
use pvw_proto::v1;
use pvw_world::{EntityId, Time};
use std::cell::{Cell, RefCell};

const LOOKUPS_MAX: usize = 512;
const ROWS_READ_MAX: usize = 10_000;
const BYTES_READ_MAX: usize = 4 << 20;
/// A handler with more lookups than this may need more leaves than the cache would keep.
const FEW_LOOKUPS: usize = 4;

/// Why a run does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Miss {
    Index,
    Elsewhere(EntityId),
    Leaf,
    Damaged,
}

#[derive(Debug)]
pub(crate) enum Missed {
    Here(Fault),
    /// A deal needs rows of this party, which another home has.
    Elsewhere(EntityId),
}

pub(crate) struct Reader<'a> {
    levels: Option<&'a Levels>,
    /// Each with whether its rows are here.
    things: Vec<(EntityId, bool)>,
    /// What a deal has brought along.
    carried: &'a [v1::TableRead],
    needs: Needs,
    now: Time,
    /// Lookups, rows and bytes.
    spent: Cell<[usize; 3]>,
    miss: Cell<Option<Miss>>,
    /// What it has read here.
    log: RefCell<Vec<(Lookup, Found)>>,
}

/// The same for equal lookups alone.
fn name_of(lookup: &Lookup) -> Bytes {
    let of_range = |kind: u8, number: usize, KeyRange { from, to }: &KeyRange| {
        [&[kind][..], &(number as u64).to_le_bytes(), &(from.len() as u64).to_le_bytes(), from, to].concat()
    };
    Bytes::from(match lookup {
        Lookup::Get(key) => [&[0][..], key].concat(),
        Lookup::Count(range) => of_range(1, 0, range),
        Lookup::Scan { range, is_reversed, limit } => of_range(2 + u8::from(*is_reversed), *limit, range),
    })
}

impl<'a> Reader<'a> {
    /// For a thing whose home this is.
    pub fn of(tables: &'a Tables, thing: EntityId, now: Time) -> Self {
        Self::of_deal(Some(tables), vec![(thing, true)], &[], now)
    }

    pub fn of_deal(
        tables: Option<&'a Tables>,
        things: Vec<(EntityId, bool)>,
        carried: &'a [v1::TableRead],
        now: Time,
    ) -> Self {
        let (levels, (spent, miss, log)) = (tables.map(|tables| &tables.levels), Default::default());
        Self { levels, things, carried, needs: Needs::new(now), now, spent, miss, log }
    }

    /// For pvw's own work, which keeps to limits of its own.
    pub fn read(tables: &Tables, lookup: &Lookup, now: Time) -> Result<Found, Unread> {
        tables.levels.look_up(lookup, &Needs::new(now))
    }

    fn note(&self, miss: Miss) -> Refusal {
        self.miss.update(|known| known.max(Some(miss)));
        "its rows are not loaded yet".into()
    }

    fn spend(&self, more: [usize; 3]) -> Result {
        let spent = self.spent.get();
        self.spent.set([0, 1, 2].map(|place| spent[place].saturating_add(more[place])));
        match self.spent.get() {
            [lookups, ..] if lookups > LOOKUPS_MAX => {
                Err(format!("one handler gets, puts, removes, scans and counts at most {LOOKUPS_MAX} times").into())
            }
            [_, rows, bytes] if rows > ROWS_READ_MAX || bytes > BYTES_READ_MAX => {
                Err(format!("one handler reads at most {ROWS_READ_MAX} rows, of {BYTES_READ_MAX} bytes together")
                    .into())
            }
            _ => Ok(()),
        }
    }

    fn find(&self, lookup: &Lookup) -> Result<Found> {
        let (Lookup::Get(key)
        | Lookup::Scan { range: KeyRange { from: key, .. }, .. }
        | Lookup::Count(KeyRange { from: key, .. })) = lookup;
        let thing = thing_of(key).unwrap_or_default();
        if let Some(levels) = self.levels.filter(|_| self.things.contains(&(thing, true))) {
            let as_miss = |unread| self.note(if unread == Unread::Damaged { Miss::Damaged } else { Miss::Leaf });
            let found = levels.look_up(lookup, &self.needs).map_err(as_miss)?;
            self.log.borrow_mut().push((lookup.clone(), found.clone()));
            return Ok(found);
        }
        let name = name_of(lookup);
        let read =
            self.carried.iter().find(|read| read.lookup == name).ok_or_else(|| self.note(Miss::Elsewhere(thing)))?;
        let rows = read.rows.iter().map(|row| (row.key.clone(), row.value.clone().unwrap_or_default()));
        Ok(Found { rows: rows.collect(), count: read.count })
    }

    /// What keeps the run from counting, if anything does. `changes` is what it would do.
    pub fn missed<'c>(&self, mut changes: impl Iterator<Item = &'c Changes>) -> Option<Missed> {
        let damaged = || Fault::Unable(PAGE_DAMAGED.into());
        Some(Missed::Here(match self.miss.get() {
            Some(Miss::Damaged) => damaged(),
            Some(Miss::Elsewhere(thing)) => return Some(Missed::Elsewhere(thing)),
            Some(Miss::Index) => Fault::Unread(Vec::new()),
            Some(Miss::Leaf) => {
                if self.spent.get()[0] > FEW_LOOKUPS || self.needs.used.borrow().len() > FEW_LOOKUPS * FEW_LOOKUPS {
                    let (used, missing) = (self.needs.used.borrow(), self.needs.missing.borrow());
                    self.levels?.cache().pin(used.iter().chain(&*missing), self.now);
                }
                Fault::Unread(self.needs.missing.take())
            }
            None => match self.levels.filter(|levels| !levels.has_room() && changes.any(|it| !it.rows.is_empty()))? {
                levels if levels.is_obstructed => damaged(),
                _ => Fault::Unread(Vec::new()),
            },
        }))
    }

    /// The outcome of a handler of one thing, unless that has missed something.
    pub fn judge<T>(&self, outcome: Result<T, Fault>, changes: fn(&T) -> Option<&Changes>) -> Result<T, Fault> {
        match self.missed(outcome.iter().filter_map(changes)) {
            Some(Missed::Here(fault)) => Err(fault),
            _ => outcome,
        }
    }

    /// For a deal to take along.
    pub fn into_reads(self) -> Vec<v1::TableRead> {
        let read = |(lookup, Found { rows, count })| {
            let row = |(key, value)| v1::RowChange { key, existed: true, value: Some(value) };
            v1::TableRead { lookup: name_of(&lookup), rows: rows.into_iter().map(row).collect(), count }
        };
        let mut reads = Vec::from_iter(self.log.into_inner().into_iter().map(read));
        reads.retain(|new| self.carried.iter().all(|old| old.lookup != new.lookup));
        reads
    }

    /// A change to any other key leaves all that it has read as it is.
    pub fn into_ranges(self) -> Vec<KeyRange> {
        let range = |(lookup, Found { rows, .. })| match (lookup, rows.last()) {
            (Lookup::Get(key), _) => KeyRange::only(&key),
            (Lookup::Scan { mut range, is_reversed, limit }, Some((last, _))) if rows.len() >= limit => {
                if is_reversed {
                    range.raise(last)
                } else {
                    range.lower(&just_after(last))
                };
                range
            }
            (Lookup::Scan { range, .. } | Lookup::Count(range), _) => range,
        };
        self.log.into_inner().into_iter().map(range).collect()
    }
}

impl StoredRows for Reader<'_> {
    fn is_thing(&self, entity: EntityId) -> bool {
        self.things.iter().any(|&(thing, _)| thing == entity)
    }

    fn look_up(&self, lookup: &Lookup) -> Result<Found> {
        self.spend([1, 0, 0])?;
        if matches!(lookup, Lookup::Scan { limit, .. } if *limit > ROWS_READ_MAX) {
            self.spend([0, usize::MAX, 0])?;
        }
        let found = self.find(lookup)?;
        self.spend([0, found.rows.len(), found.rows.iter().map(|(_, value)| value.len()).sum()]).map(|()| found)
    }

    fn wait_for_index(&self, table: &str) -> Refusal {
        self.note(Miss::Index);
        format!("the table {table:?} is being indexed anew").into()
    }

    fn must_run_again(&self) -> bool {
        self.miss.get().is_some()
    }
}
