//! Decodes the batches of one publisher.

use crate::batch::{AXES, CLOSE, EVENTS, Event, MOVES, SNAPSHOT, TURNS};
use crate::wire::{Cursor, Malformed};
use crate::{Appearance, Departure, Sighting};
use pvw_world::{GridPoint, PackedOrientation, Patch};
use std::collections::BTreeMap;

/// One feed's hold on one entity. An entity that changes patch may enter the new one before it leaves the old, so a
/// sink gives each entry a new serial, and heeds only the entity's latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub index: usize,
    pub serial: u64,
}

/// Whoever keeps the entities. `staleness` is the feed's bound, in ticks.
pub trait Sink {
    fn enter(&mut self, sighting: Sighting) -> Claim;
    fn moved(&mut self, claim: Claim, point: GridPoint, staleness: u64);
    fn turned(&mut self, claim: Claim, orientation: PackedOrientation, staleness: u64);
    fn changed(&mut self, claim: Claim, appearance: Appearance);
    fn leave(&mut self, claim: Claim, why: Departure);
}

#[derive(Debug, Default)]
struct Feed {
    staleness: u64,
    slots: Vec<(Claim, GridPoint)>,
}

#[derive(Debug, Default)]
pub struct FeedReader {
    feeds: BTreeMap<Patch, Feed>,
}

impl FeedReader {
    /// After an error the feeds are of no more use: [`close`](Self::close) them.
    pub fn read(&mut self, batches: &[u8], sink: &mut impl Sink) -> Result<(), Malformed> {
        let mut from = Cursor(batches);
        while !from.0.is_empty() {
            let (patch, flags) = (from.patch()?, from.byte()?);
            let feed = self.feeds.entry(patch).or_default();
            if flags & (SNAPSHOT | CLOSE) != 0 {
                feed.close(sink);
            }
            feed.read(GridPoint::corner_of(patch), flags, &mut from, sink)?;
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
        self.slots.drain(..).for_each(|(claim, _)| sink.leave(claim, Departure::Unlisted));
    }

    fn read(
        &mut self,
        corner: GridPoint,
        flags: u8,
        from: &mut Cursor<'_>,
        sink: &mut impl Sink,
    ) -> Result<(), Malformed> {
        if flags & SNAPSHOT != 0 {
            self.staleness = from.unsigned()?;
            for _ in 0..from.unsigned()? {
                let sighting = Sighting::read(corner, from)?;
                let base = sighting.point.offset_by(from.offset()?);
                self.slots.push((sink.enter(sighting), base));
            }
        }
        if flags & EVENTS != 0 {
            for _ in 0..from.unsigned()? {
                match Event::read(corner, self.slots.len(), from)? {
                    Event::Enter(sighting) => {
                        let base = sighting.point;
                        self.slots.push((sink.enter(sighting), base));
                    }
                    Event::Change(slot, appearance) => sink.changed(self.slots[slot].0, appearance),
                    Event::Leave(slot, why) => sink.leave(self.slots.swap_remove(slot).0, why),
                }
            }
        }
        if flags & MOVES != 0 {
            for (claim, base) in marked(&mut self.slots, from)? {
                for axis in (0..3).filter(|&axis| flags & AXES[axis] != 0) {
                    base.0[axis] = base.0[axis].wrapping_add(from.signed()?);
                }
                sink.moved(*claim, *base, self.staleness);
            }
        }
        if flags & TURNS != 0 {
            for (claim, _) in marked(&mut self.slots, from)? {
                sink.turned(*claim, PackedOrientation(u32::from_le_bytes(from.array()?)), self.staleness);
            }
        }
        Ok(())
    }
}

/// Reads a bitmap, and gives the slots whose bits are set.
fn marked<'s, 'b, T>(
    slots: &'s mut [T],
    from: &mut Cursor<'b>,
) -> Result<impl Iterator<Item = &'s mut T> + use<'s, 'b, T>, Malformed> {
    let bitmap = from.take(slots.len().div_ceil(8))?;
    Ok(slots.iter_mut().enumerate().filter(|(slot, _)| bitmap[slot / 8] >> (slot % 8) & 1 == 1).map(|(_, slot)| slot))
}
