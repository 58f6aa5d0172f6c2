//! Finds a publisher's tables by their places.

use pvw_world::Patch;
use std::collections::BTreeMap;

/// What one table holds. Clients are sent one layer, and the hidden entities of all lie in `None`, which has no feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Square {
    pub layer: Option<u16>,
    pub patch: Patch,
}

/// A sorted list, since every view walks its rows in every tick, and it changes only as a tick is published.
#[derive(Debug, Default)]
pub(super) struct Squares {
    sorted: Vec<(Square, u32)>,
    /// Since the last call of [`retain`](Self::retain). Only [`find_or_add`](Self::find_or_add) sees these.
    added: BTreeMap<Square, u32>,
}

impl Squares {
    pub fn find_or_add(&mut self, square: Square, new_table: impl FnOnce() -> u32) -> u32 {
        match self.sorted.binary_search_by_key(&square, |&(each, _)| each) {
            Ok(index) => self.sorted[index].1,
            Err(_) => *self.added.entry(square).or_insert_with(new_table),
        }
    }

    /// Visits all in their order.
    pub fn retain(&mut self, mut keeps: impl FnMut(Square, usize) -> bool) {
        if !self.added.is_empty() {
            self.sorted.extend(std::mem::take(&mut self.added));
            // The stable sort merges two sorted runs in one pass.
            self.sorted.sort_by_key(|&(square, _)| square);
        }
        self.sorted.retain(|&(square, table)| keeps(square, table as usize));
    }

    /// The tables from one patch to another of the same row.
    #[inline]
    pub fn between(&self, layer: Option<u16>, first: Patch, last: Patch) -> impl Iterator<Item = (Patch, usize)> {
        let [first, last] = [first, last].map(|patch| Square { layer, patch });
        let rest = self.sorted[self.sorted.partition_point(|&(square, _)| square < first)..].iter();
        rest.take_while(move |(square, _)| *square <= last).map(|&(square, table)| (square.patch, table as usize))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Square, usize)> {
        self.sorted.iter().map(|&(square, table)| (square, table as usize))
    }
}
