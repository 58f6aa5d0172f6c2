//! A publisher's tables, one for each square that has or has just had an entity.

use super::feed::Scratch;
use super::patch_table::PatchTable;
use super::repeats::Repeats;
use super::squares::{Square, Squares};
use super::{Delay, Entry, Handle};
use crate::batch::{Batches, CLOSE};
use crate::{Departure, EntitySnapshot, Interest, Readers};
use pvw_world::{GridPoint, Patch, PatchRect, Tick};
use slab::Slab;
use std::ops::{Index, IndexMut};

const QUEUED_MOVES_MAX: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) struct RowMove {
    pub table: u32,
    pub slot: u32,
    pub point: GridPoint,
    pub metres: f32,
    pub delay: Delay,
}

impl RowMove {
    #[inline(always)]
    fn apply(self, tables: &mut Slab<PatchTable>, last_published: Tick) {
        let table = &mut tables[self.table as usize];
        table.poses.set_point(self.slot as usize, self.point);
        table.owe(self.slot as usize, self.metres, self.delay, last_published);
    }
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    readers: Readers,
    all: Slab<PatchTable>,
    /// By table. One that nobody reads or searches is not told of moves, which saves most of what a move costs.
    is_followed: Vec<bool>,
    /// By table. It is not followed and not empty, so a tick need not look at it.
    is_idle: Vec<bool>,
    squares: Squares,
    occupied: Vec<Patch>,
    scratch: Scratch,
    /// For clients only.
    repeats: Repeats,
    /// For servers only. A cell's moves come in no order, and between its handlers each would wait for its table.
    queued_moves: Vec<RowMove>,
}

impl Index<u32> for Tables {
    type Output = PatchTable;

    #[inline]
    fn index(&self, table: u32) -> &PatchTable {
        &self.all[table as usize]
    }
}

impl IndexMut<u32> for Tables {
    #[inline]
    fn index_mut(&mut self, table: u32) -> &mut PatchTable {
        &mut self.all[table as usize]
    }
}

impl Tables {
    pub fn new(readers: Readers) -> Self {
        Self { readers, ..Self::default() }
    }

    #[inline]
    pub fn is_followed(&self, table: u32) -> bool {
        self.is_followed[table as usize]
    }

    /// For a table that is followed.
    #[inline]
    pub fn move_row(&mut self, row: RowMove, last_published: Tick) {
        match self.readers {
            Readers::Clients => row.apply(&mut self.all, last_published),
            Readers::Servers => self.queued_moves.push(row),
        }
        if self.queued_moves.len() >= QUEUED_MOVES_MAX {
            self.apply_moves(last_published);
        }
    }

    /// Call it before a row leaves, and before anything is published or written.
    pub fn apply_moves(&mut self, last_published: Tick) {
        self.queued_moves.drain(..).for_each(|row| row.apply(&mut self.all, last_published));
    }

    /// A new one is found by its place only after the next [`publish`](Self::publish).
    pub fn find_or_add(&mut self, square: Square) -> u32 {
        self.squares.find_or_add(square, || self.all.insert(PatchTable::new(square, self.readers)) as u32)
    }

    /// Returns the entity that takes over the slot.
    pub fn leave(&mut self, (table, slot): (u32, u32), snapshot: &EntitySnapshot, why: Departure) -> Option<Handle> {
        let shifted = self[table].leave(slot as usize, snapshot, why);
        if let Some(is_idle) = self.is_idle.get_mut(table as usize).filter(|_| shifted.is_none()) {
            *is_idle = false;
        }
        shifted
    }

    pub fn publish(&mut self, tick: Tick) {
        self.repeats.clear();
        self.is_followed.resize(self.all.capacity(), false);
        self.is_idle.resize(self.all.capacity(), false);
        self.occupied.clear();
        self.squares.retain(|square, index| {
            if self.is_idle[index] && !self.is_followed[index] {
                self.occupied.push(square.patch);
                return true;
            }
            let table = &mut self.all[index];
            let needed = table.publish(tick, &mut self.scratch);
            self.is_followed[index] = table.is_followed();
            self.is_idle[index] = table.is_idle();
            self.occupied.extend((!table.rows.is_empty()).then_some(square.patch));
            if !needed {
                self.all.remove(index);
            }
            needed
        });
    }

    pub fn write(&mut self, before: &Interest, now: &Interest, entries: &Slab<Entry>, out: &mut Vec<u8>) {
        let (unchanged, out) = (std::ptr::eq(before, now) || before == now, &mut Batches::new(out));
        let (squares, layer, inner) = (&self.squares, Some(now.layer()), before.inner());
        let between = |first, last| squares.between(layer, first, last);
        now.among(between).for_each(|(patch, index, terms)| {
            let had = if unchanged { Some(terms) } else { before.terms_of(patch) };
            let may_repeat = had == Some(terms) && self.readers == Readers::Clients;
            let is_surrounded = || inner.is_some_and(|inner| inner.contains(patch));
            if may_repeat && let Some(batch) = self.repeats.get(index, terms, is_surrounded) {
                return out.repeat(patch, batch);
            }
            let (table, mark) = (&mut self.all[index], out.len());
            let may_keep = may_repeat && table.is_steady(terms) && (!table.has_crossings() || is_surrounded());
            table.write((had, terms), before, entries, &mut self.scratch, out);
            self.is_followed[index] = table.is_followed();
            if may_keep {
                self.repeats.keep(index, terms, out.one_since(mark), table.has_crossings());
            }
        });
        if !unchanged {
            for (patch, ..) in before.among(between).filter(|&(patch, ..)| now.tier_of(patch).is_none()) {
                out.start(patch, CLOSE);
            }
        }
    }

    pub fn occupied(&self) -> &[Patch] {
        &self.occupied
    }

    pub fn within(&self, layer: Option<u16>, rect: PatchRect) -> impl Iterator<Item = &PatchTable> {
        let row = move |z| self.squares.between(layer, Patch { z, ..rect.min }, Patch { z, ..rect.max });
        (rect.min.z..=rect.max.z).flat_map(row).map(|(_, table)| &self.all[table])
    }

    pub fn outside_layer(&self, layer: u16, rect: PatchRect) -> impl Iterator<Item = &PatchTable> {
        let others = self.squares.iter().filter(move |(it, _)| it.layer != Some(layer) && rect.contains(it.patch));
        others.map(|(_, table)| &self.all[table])
    }
}
