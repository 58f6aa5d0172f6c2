//! Decodes the batches of one publisher.

use crate::batch::{ALL_MOVE, BOUNDED, CLOSE, EVENTS, RETIER, SNAPSHOT, SOME_MOVE, TILTS, read_next_patch};
use crate::batch::{CHANGE, CROSS, ENTER, FROM_NEIGHBOUR, SECRETS, UNSHOWN};
use crate::columns::{PoseColumns, TILT_COLUMNS, read_bitmap, read_columns};
use crate::wire::{Cursor, Malformed};
use crate::{ComponentList, Departure, EntitySnapshot, Placing, Readers, Restyle, Secrets, Tier};
use pvw_world::{GridPoint, PackedOrientation, Patch};
use std::collections::BTreeMap;
use std::sync::Arc;

const EMPTY_SLOT: Malformed = Malformed("a batch names an empty slot");

/// One feed's hold on one entity. An entity that changes patch may enter the new one before it leaves the old, so a
/// sink gives each entry a new serial, and heeds only the entity's latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub index: usize,
    pub serial: u64,
}

/// An entity has moved, turned or both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub claim: Claim,
    pub point: GridPoint,
    pub orientation: PackedOrientation,
}

/// Whoever keeps the entities. `tier` is the feed's.
///
/// An entity that enters or crosses has no bounded components until a change brings them.
pub trait Sink {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim;
    /// Enters one that it had when the frame began, and gives its exact components. `None` if it did not have it.
    fn cross(&mut self, _placing: Placing) -> Option<(Claim, ComponentList)> {
        None
    }
    /// All of a batch.
    fn moved(&mut self, moves: &[Move], tier: Tier);
    fn changed(&mut self, claim: Claim, restyle: Restyle, tier: Tier);
    fn leave(&mut self, claim: Claim, why: Departure);
}

/// What a slot's next move is coded against.
#[derive(Debug)]
struct Slot {
    base: Move,
    step: [i32; 3],
}

/// The same for its next change. It lies apart, since moves are most of the work.
#[derive(Debug, Default)]
struct Looks {
    exact: ComponentList,
    bounded: ComponentList,
    secrets: Option<Arc<Secrets>>,
}

#[derive(Debug)]
struct Feed {
    tier: Tier,
    slots: Vec<Slot>,
    looks: Vec<Looks>,
}

impl Feed {
    fn close(&mut self, sink: &mut impl Sink) {
        self.looks.clear();
        self.slots.drain(..).for_each(|slot| sink.leave(slot.base.claim, Departure::Unlisted));
    }

    fn push(&mut self, Placing { point, orientation, .. }: Placing, claim: Claim, looks: Looks) {
        self.slots.push(Slot { base: Move { claim, point, orientation }, step: [0; 3] });
        self.looks.push(looks);
    }
}

/// Reused from batch to batch.
#[derive(Debug, Default)]
struct Scratch {
    columns: PoseColumns,
    marked: Vec<u32>,
    moves: Vec<Move>,
}

#[derive(Debug, Default)]
pub struct FeedReader {
    readers: Readers,
    feeds: BTreeMap<Patch, Feed>,
    scratch: Scratch,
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
            let feed =
                self.feeds.entry(patch).or_insert(Feed { tier: Tier::ZERO, slots: Vec::new(), looks: Vec::new() });
            let (readers, corner, scratch) = (self.readers, GridPoint::corner_of(patch), &mut self.scratch);
            Batch { feed, readers, corner, from: &mut from, sink, scratch }.read()?;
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

fn rows([x, y, z]: [&Vec<i32>; 3]) -> impl Iterator<Item = [i32; 3]> {
    x.iter().zip(y).zip(z).map(|((&x, &y), &z)| [x, y, z])
}

/// Each row's move and turn.
fn pose_rows([x, y, z, yaw, pitch, roll]: &PoseColumns) -> impl Iterator<Item = ([i32; 3], [i32; 3])> {
    rows([x, y, z]).zip(rows([pitch, yaw, roll]))
}

impl Slot {
    #[inline]
    fn shift(&mut self, (by, turn): ([i32; 3], [i32; 3])) -> Move {
        self.base.point = self.base.point.offset_by([by[0].into(), by[1].into(), by[2].into()]);
        if turn != [0; 3] {
            self.base.orientation = self.base.orientation.turned_by(turn);
        }
        self.base
    }

    #[inline]
    fn advance(&mut self, ([x, y, z], turn): ([i32; 3], [i32; 3])) -> Move {
        self.step = [self.step[0].wrapping_add(x), self.step[1].wrapping_add(y), self.step[2].wrapping_add(z)];
        self.shift((self.step, turn))
    }
}

/// One batch being read.
struct Batch<'a, 'b, S> {
    feed: &'a mut Feed,
    readers: Readers,
    corner: GridPoint,
    from: &'a mut Cursor<'b>,
    sink: &'a mut S,
    scratch: &'a mut Scratch,
}

impl<S: Sink> Batch<'_, '_, S> {
    fn read(mut self) -> Result<(), Malformed> {
        let flags = self.from.byte()?;
        // What comes with a change of tier was held back under the last.
        let mut held_under = self.feed.tier;
        if flags & (SNAPSHOT | CLOSE) != 0 {
            self.feed.close(self.sink);
        }
        if flags & SNAPSHOT != 0 {
            self.feed.tier = self.from.tier()?;
            (0..self.from.unsigned()?).try_for_each(|_| self.read_entity())?;
            self.read_bases()?;
        }
        if flags & RETIER != 0 {
            self.feed.tier = self.from.tier()?;
            // The next may hold back more.
            held_under.numerical = held_under.numerical.max(self.feed.tier.numerical);
            self.shift_bases()?;
            self.sink.moved(&self.scratch.moves, held_under);
            self.read_bases()?;
        }
        if flags & EVENTS != 0 {
            (0..self.from.unsigned()?).try_for_each(|_| self.read_event())?;
        }
        if flags & (SOME_MOVE | ALL_MOVE) != 0 {
            self.read_moves(flags)?;
        }
        if flags & BOUNDED != 0 {
            (0..self.from.unsigned()?).try_for_each(|_| self.read_bounded(held_under))?;
        }
        Ok(())
    }

    fn read_poses(&mut self, count: usize, has_tilts: bool) -> Result<(), Malformed> {
        let (level, tilts) = self.scratch.columns.split_at_mut(TILT_COLUMNS);
        self.scratch.moves.clear();
        read_columns(count, self.from, level)?;
        if has_tilts { read_columns(count, self.from, tilts) } else { read_columns(count, &mut Cursor(&[0]), tilts) }
    }

    fn shift_bases(&mut self) -> Result<(), Malformed> {
        self.read_poses(self.feed.slots.len(), true)?;
        let Scratch { columns, moves, .. } = self.scratch;
        moves.extend(self.feed.slots.iter_mut().zip(pose_rows(columns)).map(|(slot, row)| slot.shift(row)));
        Ok(())
    }

    fn read_bases(&mut self) -> Result<(), Malformed> {
        self.shift_bases()?;
        read_columns(self.feed.slots.len(), self.from, &mut self.scratch.columns[..3])?;
        self.feed.slots.iter_mut().zip(pose_rows(&self.scratch.columns)).for_each(|(slot, (step, _))| slot.step = step);
        Ok(())
    }

    fn read_entity(&mut self) -> Result<(), Malformed> {
        let snapshot = EntitySnapshot::read(self.readers, self.corner, self.from)?;
        let (exact, secrets) = (snapshot.appearance.exact().clone(), snapshot.appearance.secrets.clone());
        self.feed.push(snapshot.placing(), self.sink.enter(snapshot), Looks { exact, secrets, ..Looks::default() });
        Ok(())
    }

    fn read_event(&mut self) -> Result<(), Malformed> {
        let head = self.from.small()?;
        let slot = (head >> 2) as usize;
        match (head & 3, self.readers) {
            (ENTER, _) => self.read_entity()?,
            (CROSS, Readers::Clients) => {
                let placing = Placing::read(self.corner, self.from)?;
                let (claim, exact) = self.sink.cross(placing).ok_or(Malformed("an unknown entity crosses"))?;
                self.feed.push(placing, claim, Looks { exact, ..Looks::default() });
                if slot > 0 {
                    self.read_exact(self.feed.slots.len() - 1)?;
                }
            }
            _ if slot >= self.feed.slots.len() => return Err(EMPTY_SLOT),
            (SECRETS, _) => {
                let secrets = &mut self.feed.looks[slot].secrets;
                *secrets = Secrets::read_change(secrets.as_deref(), self.from)?;
                self.sink.changed(self.feed.slots[slot].base.claim, Restyle::Secrets(secrets.clone()), Tier::ZERO);
            }
            (CHANGE, _) => self.read_exact(slot)?,
            (_, Readers::Clients) => self.leave(slot, Departure::Unlisted),
            (_, Readers::Servers) => Departure::read(self.corner, self.from).map(|why| self.leave(slot, why))?,
        }
        Ok(())
    }

    fn leave(&mut self, slot: usize, why: Departure) {
        self.feed.looks.swap_remove(slot);
        self.sink.leave(self.feed.slots.swap_remove(slot).base.claim, why);
    }

    fn read_exact(&mut self, slot: usize) -> Result<(), Malformed> {
        let exact = &mut self.feed.looks[slot].exact;
        *exact = exact.read_change(self.from)?;
        self.sink.changed(self.feed.slots[slot].base.claim, Restyle::Exact(exact.clone()), Tier::ZERO);
        Ok(())
    }

    fn read_bounded(&mut self, tier: Tier) -> Result<(), Malformed> {
        let head = self.from.small()?;
        let slot = (head >> 2) as usize;
        let base = slot.checked_sub((head & FROM_NEIGHBOUR != 0).into()).filter(|_| slot < self.feed.looks.len());
        let bounded = self.feed.looks[base.ok_or(EMPTY_SLOT)?].bounded.read_change(self.from)?;
        if head & UNSHOWN == 0 {
            self.sink.changed(self.feed.slots[slot].base.claim, Restyle::Bounded(bounded.clone()), tier);
        }
        self.feed.looks[slot].bounded = bounded;
        Ok(())
    }

    fn read_moves(&mut self, flags: u8) -> Result<(), Malformed> {
        if flags & ALL_MOVE != 0 {
            self.read_poses(self.feed.slots.len(), flags & TILTS != 0)?;
            let Scratch { columns, moves, .. } = self.scratch;
            moves.extend(self.feed.slots.iter_mut().zip(pose_rows(columns)).map(|(slot, row)| slot.advance(row)));
        } else {
            read_bitmap(self.feed.slots.len(), self.from, &mut self.scratch.marked)?;
            self.read_poses(self.scratch.marked.len(), flags & TILTS != 0)?;
            let (Scratch { columns, marked, moves }, slots) = (&mut *self.scratch, &mut self.feed.slots);
            moves.extend(marked.iter().zip(pose_rows(columns)).map(|(&slot, row)| slots[slot as usize].advance(row)));
        }
        self.sink.moved(&self.scratch.moves, self.feed.tier);
        Ok(())
    }
}
