//! Decodes the batches of one publisher.

use crate::batch::{ALL_MOVE, CLOSE, EVENTS, Event, RETIER, SNAPSHOT, SOME_MOVE, TURNS, read_next_patch};
use crate::columns::{Columns, read_bitmap, read_columns};
use crate::wire::{Cursor, Malformed};
use crate::{Appearance, Departure, EntitySnapshot, Placing, Readers, Tier};
use pvw_world::{GridPoint, PackedOrientation, Patch};
use std::collections::BTreeMap;

/// One feed's hold on one entity. An entity that changes patch may enter the new one before it leaves the old, so a
/// sink gives each entry a new serial, and heeds only the entity's latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub index: usize,
    pub serial: u64,
}

/// Whoever keeps the entities. `tier` is the feed's.
pub trait Sink {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim;
    /// Enters one that it had when the frame began. `None` if it did not.
    fn cross(&mut self, _placing: Placing) -> Option<Claim> {
        None
    }
    fn moved(&mut self, claim: Claim, point: GridPoint, tier: Tier);
    /// The same for all of a batch.
    fn moved_all(&mut self, moves: &[(Claim, GridPoint)], tier: Tier) {
        moves.iter().for_each(|&(claim, point)| self.moved(claim, point, tier));
    }
    fn turned(&mut self, claim: Claim, orientation: PackedOrientation, tier: Tier);
    fn changed(&mut self, claim: Claim, appearance: Appearance);
    fn leave(&mut self, claim: Claim, why: Departure);
}

#[derive(Debug)]
struct Slot {
    claim: Claim,
    base: GridPoint,
    step: [i32; 3],
}

impl Slot {
    #[inline]
    fn advance(&mut self, [x, y, z]: [i32; 3]) -> (Claim, GridPoint) {
        let [x, y, z] = [self.step[0].wrapping_add(x), self.step[1].wrapping_add(y), self.step[2].wrapping_add(z)];
        (self.step, self.base) = ([x, y, z], self.base.offset_by([x.into(), y.into(), z.into()]));
        (self.claim, self.base)
    }
}

#[derive(Debug)]
struct Feed {
    tier: Tier,
    slots: Vec<Slot>,
}

#[derive(Debug, Default)]
pub struct FeedReader {
    readers: Readers,
    feeds: BTreeMap<Patch, Feed>,
    columns: Columns,
    marked: Vec<u32>,
    moves: Vec<(Claim, GridPoint)>,
}

impl FeedReader {
    pub fn new(readers: Readers) -> Self {
        Self { readers, ..Self::default() }
    }

    /// After an error the feeds are of no more use: [`close`](Self::close) them.
    pub fn read(&mut self, batches: &[u8], sink: &mut impl Sink) -> Result<(), Malformed> {
        let (mut from, mut patch) = (Cursor(batches), Patch::default());
        while !from.0.is_empty() {
            patch = read_next_patch(patch, &mut from)?;
            let feed = self.feeds.entry(patch).or_insert(Feed { tier: Tier::ZERO, slots: Vec::new() });
            let (readers, corner, columns) = (self.readers, GridPoint::corner_of(patch), &mut self.columns);
            Batch {
                feed,
                readers,
                corner,
                from: &mut from,
                sink,
                columns,
                marked: &mut self.marked,
                moves: &mut self.moves,
            }
            .read()?;
            if feed.slots.is_empty() {
                self.feeds.remove(&patch);
            }
        }
        Ok(())
    }

    pub fn close(&mut self, sink: &mut impl Sink) {
        std::mem::take(&mut self.feeds).values_mut().for_each(|feed| feed.close(sink));
    }
}

impl Feed {
    fn close(&mut self, sink: &mut impl Sink) {
        self.slots.drain(..).for_each(|slot| sink.leave(slot.claim, Departure::Unlisted));
    }

    fn push(&mut self, base: GridPoint, claim: Claim) {
        self.slots.push(Slot { claim, base, step: [0; 3] });
    }
}

fn rows([x, y, z]: &Columns) -> impl Iterator<Item = [i32; 3]> {
    x.iter().zip(y).zip(z).map(|((&x, &y), &z)| [x, y, z])
}

/// One batch being read.
struct Batch<'a, 'b, S> {
    feed: &'a mut Feed,
    readers: Readers,
    corner: GridPoint,
    from: &'a mut Cursor<'b>,
    sink: &'a mut S,
    columns: &'a mut Columns,
    marked: &'a mut Vec<u32>,
    moves: &'a mut Vec<(Claim, GridPoint)>,
}

impl<S: Sink> Batch<'_, '_, S> {
    fn read(mut self) -> Result<(), Malformed> {
        let flags = self.from.byte()?;
        if flags & (SNAPSHOT | CLOSE) != 0 {
            self.feed.close(self.sink);
        }
        if flags & SNAPSHOT != 0 {
            self.feed.tier = self.from.tier()?;
            for _ in 0..self.from.unsigned()? {
                let snapshot = EntitySnapshot::read(self.readers, self.corner, self.from)?;
                self.feed.push(snapshot.point, self.sink.enter(snapshot));
            }
            self.read_bases()?;
        }
        if flags & RETIER != 0 {
            self.read_retier()?;
        }
        if flags & EVENTS != 0 {
            (0..self.from.unsigned()?).try_for_each(|_| self.read_event())?;
        }
        if flags & (SOME_MOVE | ALL_MOVE) != 0 {
            self.read_moves(flags & ALL_MOVE != 0)?;
        }
        if flags & TURNS != 0 {
            read_bitmap(self.feed.slots.len(), self.from, self.marked)?;
            for &slot in self.marked.iter() {
                let orientation = PackedOrientation(u32::from_le_bytes(self.from.array()?));
                self.sink.turned(self.feed.slots[slot as usize].claim, orientation, self.feed.tier);
            }
        }
        Ok(())
    }

    fn for_every_slot(&mut self, mut apply: impl FnMut(&mut Slot, [i32; 3], &mut S)) -> Result<(), Malformed> {
        read_columns(self.feed.slots.len(), self.from, self.columns)?;
        self.feed.slots.iter_mut().zip(rows(self.columns)).for_each(|(slot, row)| apply(slot, row, self.sink));
        Ok(())
    }

    fn read_bases(&mut self) -> Result<(), Malformed> {
        self.for_every_slot(|slot, offset, _| slot.base = slot.base.offset_by(offset.map(i64::from)))?;
        self.for_every_slot(|slot, step, _| slot.step = step)
    }

    fn read_retier(&mut self) -> Result<(), Malformed> {
        let next = self.from.tier()?;
        let last = std::mem::replace(&mut self.feed.tier, next);
        // What comes now was held back under the last tier, and the next may hold back more.
        let both = Tier::new(last.staleness, last.numerical.max(next.numerical));
        self.for_every_slot(|slot, offset, sink| {
            slot.base = slot.base.offset_by(offset.map(i64::from));
            sink.moved(slot.claim, slot.base, both);
        })?;
        self.read_bases()
    }

    fn read_event(&mut self) -> Result<(), Malformed> {
        match Event::read(self.readers, self.corner, self.feed.slots.len(), self.from)? {
            Event::Enter(snapshot) => self.feed.push(snapshot.point, self.sink.enter(snapshot)),
            Event::Cross(placing) => {
                self.feed.push(placing.point, self.sink.cross(placing).ok_or(Malformed("an unknown entity crosses"))?)
            }
            Event::Change(slot, appearance) => self.sink.changed(self.feed.slots[slot].claim, appearance),
            Event::Leave(slot, why) => self.sink.leave(self.feed.slots.swap_remove(slot).claim, why),
        }
        Ok(())
    }

    fn read_moves(&mut self, all: bool) -> Result<(), Malformed> {
        let slots = &mut self.feed.slots;
        self.moves.clear();
        if all {
            read_columns(slots.len(), self.from, self.columns)?;
            self.moves.extend(slots.iter_mut().zip(rows(self.columns)).map(|(slot, row)| slot.advance(row)));
        } else {
            read_bitmap(slots.len(), self.from, self.marked)?;
            read_columns(self.marked.len(), self.from, self.columns)?;
            let marked = self.marked.iter().zip(rows(self.columns));
            self.moves.extend(marked.map(|(&slot, row)| slots[slot as usize].advance(row)));
        }
        self.sink.moved_all(self.moves, self.feed.tier);
        Ok(())
    }
}
