//! Reads a range of a table's rows in some order.

use super::key::{Compound, END_OF_TEXT, SortKey};
use super::staged::Rows;
use super::{Index, Row, load};
use crate::Result;
use crate::host::rows::{KeyRange, PAGE_ROWS_MAX, StoredRow, end_of_prefix, index_prefix, just_after};
use std::borrow::Borrow;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

/// Writes what a row is sorted by.
type Sorter<R> = Box<dyn Fn(&R, &mut Vec<u8>)>;

/// Some of a table's rows, in the order of their keys or of an index. Narrow it, and end with [`take`](Self::take),
/// [`first`](Self::first), [`count`](Self::count) or [`rank`](Self::rank).
#[must_use]
pub struct Scan<'a, R, K> {
    rows: &'a Rows<'a>,
    /// Empty for the order of the keys.
    index: &'static str,
    sorter: Sorter<R>,
    /// The index's own prefix, and the parts that have been matched.
    prefix: Vec<u8>,
    range: KeyRange,
    after: Option<Vec<u8>>,
    skipped: usize,
    is_reversed: bool,
    /// The type of the parts that are left.
    key: PhantomData<fn() -> K>,
}

impl<'a, R: Row, K: SortKey> Scan<'a, R, K> {
    fn new(rows: &'a Rows<'a>, index: &'static str, sorter: Sorter<R>) -> Self {
        let prefix = index_prefix(rows.thing(), R::NAME, index);
        let range = KeyRange::with_prefix(&prefix);
        Self { rows, index, sorter, prefix, range, after: None, skipped: 0, is_reversed: false, key: PhantomData }
    }

    pub(super) fn by_key(rows: &'a Rows<'a>) -> Self {
        Self::new(rows, "", Box::new(|_, _| {}))
    }

    pub(super) fn by_index(rows: &'a Rows<'a>, Index { name, sort_key }: Index<R, K>) -> Self
    where
        K: 'static,
    {
        Self::new(rows, name, Box::new(move |row, out| sort_key(row).write(out)))
    }

    fn prefix_with(&self, part: &(impl SortKey + ?Sized)) -> Vec<u8> {
        let mut prefix = self.prefix.clone();
        part.write(&mut prefix);
        prefix
    }

    /// Where a row is, or would be.
    fn place_of(&self, row: &R) -> Vec<u8> {
        let mut place = index_prefix(self.rows.thing(), R::NAME, self.index);
        (self.sorter)(row, &mut place);
        row.key().write(&mut place);
        place
    }

    /// Only those whose first part is this. What follows concerns the other parts.
    pub fn matching<Q: SortKey + ?Sized>(self, first: &Q) -> Scan<'a, R, K::Rest>
    where
        K: Compound<First: Borrow<Q>>,
    {
        let prefix = self.prefix_with(first);
        let Self { rows, index, sorter, range, after, skipped, is_reversed, .. } = self;
        let range = range.intersection(KeyRange::with_prefix(&prefix));
        Scan { rows, index, sorter, prefix, range, after, skipped, is_reversed, key: PhantomData }
    }

    /// Only those in this range, such as `..=100`.
    pub fn range(mut self, range: impl RangeBounds<K>) -> Self {
        match range.start_bound() {
            Bound::Included(key) => self.range.raise(&self.prefix_with(key)),
            Bound::Excluded(key) => self.range.raise(&end_of_prefix(&self.prefix_with(key))),
            Bound::Unbounded => {}
        }
        match range.end_bound() {
            Bound::Included(key) => self.range.lower(&end_of_prefix(&self.prefix_with(key))),
            Bound::Excluded(key) => self.range.lower(&self.prefix_with(key)),
            Bound::Unbounded => {}
        }
        self
    }

    /// From the last to the first.
    pub fn rev(self) -> Self {
        Self { is_reversed: !self.is_reversed, ..self }
    }

    /// For paging: only those that come after the last row of the page before, which need not exist any longer.
    pub fn after<'r>(self, last: impl Into<Option<&'r R>>) -> Self {
        Self { after: last.into().map(|row| self.place_of(row)), ..self }
    }

    /// Has [`take`](Self::take) pass over so many first. They count as read, so [`after`](Self::after) is cheaper.
    pub fn skip(self, rows: usize) -> Self {
        Self { skipped: self.skipped.saturating_add(rows), ..self }
    }

    /// Fails unless the index can be read.
    fn open(&self) -> Result<KeyRange> {
        self.rows.check_index(R::NAME, self.index)?;
        let mut range = self.range.clone();
        match &self.after {
            Some(place) if self.is_reversed => range.lower(place),
            Some(place) => range.raise(&just_after(place)),
            None => {}
        }
        Ok(range)
    }

    /// The first so many, up to 1,000.
    pub fn take(self, rows: usize) -> Result<Vec<R>> {
        if rows > PAGE_ROWS_MAX {
            return Err(format!("a page has at most {PAGE_ROWS_MAX} rows, and {rows} were asked for").into());
        }
        let found = self.rows.scan(self.open()?, self.is_reversed, rows.saturating_add(self.skipped))?;
        found.iter().skip(self.skipped).map(|(_, value)| load(&StoredRow::read(value)?)).collect()
    }

    /// The first, if there is any.
    pub fn first(self) -> Result<Option<R>> {
        self.take(1).map(|mut rows| rows.pop())
    }

    /// How many there are. It takes no longer for a million than for ten.
    pub fn count(self) -> Result<u64> {
        self.rows.count(self.open()?)
    }

    /// How many come before this row, or would if it were there. So the first has the rank 0.
    pub fn rank(self, row: &R) -> Result<u64> {
        let (mut range, place) = (self.open()?, self.place_of(row));
        match self.is_reversed {
            true => range.raise(&just_after(&place)),
            false => range.lower(&place),
        }
        self.rows.count(range)
    }

    fn with_text_prefix(mut self, start: &str) -> Self {
        let prefix = self.prefix_with(start);
        self.range = self.range.intersection(KeyRange::with_prefix(&prefix[..prefix.len() - END_OF_TEXT.len()]));
        self
    }
}

impl<R: Row> Scan<'_, R, String> {
    /// Only those whose text starts so.
    pub fn starting_with(self, start: &str) -> Self {
        self.with_text_prefix(start)
    }
}

impl<R: Row, K: Compound<First = String>> Scan<'_, R, K> {
    /// Only those whose first part starts so.
    pub fn starting_with(self, start: &str) -> Self {
        self.with_text_prefix(start)
    }
}
