//! The entities of one patch, and its open feeds.

use super::{Entry, Handle};
use crate::batch::{AXES, CLOSE, EVENTS, Event, MOVES, SNAPSHOT, TURNS};
use crate::wire::Put;
use crate::{Appearance, Departure, Sighting, Tier};
use dyconit::Dyconit;
use pvw_world::{GridPoint, Patch, Tick};
use slab::Slab;

/// What a feed's readers were last told of one entity.
#[derive(Clone, Copy, Debug)]
struct Told {
    point: GridPoint,
    turned_since: bool,
}

#[derive(Debug)]
struct Feed {
    tier: Tier,
    told: Vec<Told>,
    /// This tick's bytes. `None` in the tick that opened the feed, when every reader needs a snapshot.
    batch: Option<Vec<u8>>,
    /// Empty until a reader needs it in this tick.
    snapshot: Vec<u8>,
    read: bool,
}

/// All feeds of a patch number its entities alike, so they share their events.
#[derive(Debug)]
pub(super) struct PatchTable {
    pub patch: Patch,
    pub rows: Vec<Handle>,
    dyconit: Dyconit,
    feeds: Vec<Feed>,
    events: Vec<u8>,
    event_count: u64,
    /// Scratch space: the slots that are due, and how far each has moved.
    due: Vec<(usize, [i64; 3])>,
}

impl PatchTable {
    pub fn new(patch: Patch) -> Self {
        // The same at a leaf and at a proxy, and different for neighbours, so that slow tiers take turns.
        let phase = (i64::from(patch.x) * 7 + i64::from(patch.z) * 11).rem_euclid(1 << 20) as u64;
        let (rows, feeds, events, due) = Default::default();
        Self { patch, rows, dyconit: Dyconit::new(phase), feeds, events, event_count: 0, due }
    }

    fn record(&mut self, event: impl FnOnce() -> Event) {
        if !self.feeds.is_empty() {
            event().write(GridPoint::corner_of(self.patch), &mut self.events);
            self.event_count += 1;
        }
    }

    pub fn enter(&mut self, handle: Handle, sighting: &Sighting) -> usize {
        self.record(|| Event::Enter(sighting.clone()));
        self.feeds.iter_mut().for_each(|feed| feed.told.push(Told { point: sighting.point, turned_since: false }));
        self.rows.push(handle);
        self.dyconit.push()
    }

    /// Returns the entity that takes over the slot.
    pub fn leave(&mut self, slot: usize, why: Departure) -> Option<Handle> {
        self.record(|| Event::Leave(slot, why));
        for feed in &mut self.feeds {
            feed.told.swap_remove(slot);
        }
        self.dyconit.swap_remove(slot);
        self.rows.swap_remove(slot);
        self.rows.get(slot).copied()
    }

    pub fn moved(&mut self, slot: usize, metres: f32, since: Tick) {
        self.dyconit.update(slot, metres, since.0);
    }

    pub fn turned(&mut self, slot: usize, since: Tick) {
        self.feeds.iter_mut().for_each(|feed| feed.told[slot].turned_since = true);
        self.moved(slot, 0.0, since);
    }

    /// An event flushes its own entity's pose, and no other.
    pub fn changed(&mut self, slot: usize, appearance: Appearance) {
        self.record(|| Event::Change(slot, appearance));
        self.moved(slot, f32::INFINITY, Tick(0));
    }

    /// False if the table is empty and has nothing more to tell.
    pub fn publish(&mut self, tick: Tick, entries: &Slab<Entry>) -> bool {
        for unread in self.feeds.extract_if(.., |feed| !feed.read) {
            self.dyconit.unsubscribe(unread.tier);
        }
        for index in 0..self.feeds.len() {
            self.encode(index, tick, entries);
        }
        self.events.clear();
        std::mem::take(&mut self.event_count) > 0 || !self.rows.is_empty()
    }

    fn encode(&mut self, feed: usize, tick: Tick, entries: &Slab<Entry>) {
        let Feed { tier, told, batch, snapshot, read } = &mut self.feeds[feed];
        let sighting = |slot: usize| &entries[self.rows[slot].0].sighting;
        let out = batch.get_or_insert_default();
        *read = false;
        snapshot.clear();
        out.clear();

        let mut flags = if self.event_count > 0 { EVENTS } else { 0 };
        self.due.clear();
        self.dyconit.flush(*tier, tick.0, |slot| {
            let point = sighting(slot).point;
            let step = point.offset_from(std::mem::replace(&mut told[slot].point, point));
            flags |= (0..3).filter(|&axis| step[axis] != 0).fold(MOVES, |flags, axis| flags | AXES[axis]);
            flags |= if told[slot].turned_since { TURNS } else { 0 };
            self.due.push((slot, step));
        });
        if flags == 0 {
            return;
        }
        out.patch(self.patch);
        out.push(flags);
        if flags & EVENTS != 0 {
            out.unsigned(self.event_count);
            out.raw(&self.events);
        }
        if flags & MOVES != 0 {
            write_bitmap(self.rows.len(), self.due.iter().map(|&(slot, _)| slot), out);
            for (_, step) in &self.due {
                (0..3).filter(|&axis| flags & AXES[axis] != 0).for_each(|axis| out.signed(step[axis]));
            }
        }
        if flags & TURNS != 0 {
            self.due.retain(|&(slot, _)| std::mem::take(&mut told[slot].turned_since));
            write_bitmap(self.rows.len(), self.due.iter().map(|&(slot, _)| slot), out);
            self.due.iter().for_each(|&(slot, _)| out.raw(&sighting(slot).orientation.0.to_le_bytes()));
        }
    }

    pub fn write(&mut self, had: Option<Tier>, tier: Tier, entries: &Slab<Entry>, out: &mut Vec<u8>) {
        let open = self.feeds.iter().position(|feed| feed.tier == tier);
        if self.rows.is_empty() && (had != Some(tier) || open.is_none()) {
            if had.is_some() {
                out.patch(self.patch);
                out.push(CLOSE);
            }
            return;
        }
        let sightings = self.rows.iter().map(|handle| &entries[handle.0].sighting);
        let index = open.unwrap_or_else(|| {
            let told = sightings.clone().map(|sighting| Told { point: sighting.point, turned_since: false }).collect();
            self.feeds.push(Feed { tier, told, batch: None, snapshot: Vec::new(), read: false });
            self.dyconit.subscribe(tier);
            self.feeds.len() - 1
        });
        let feed = &mut self.feeds[index];
        // Readers forget an empty feed, so whoever enters next must come in a snapshot.
        feed.read = !self.rows.is_empty();
        if let Some(batch) = feed.batch.as_ref().filter(|_| had == Some(tier)) {
            return out.raw(batch);
        }
        if feed.snapshot.is_empty() {
            feed.snapshot.patch(self.patch);
            feed.snapshot.push(SNAPSHOT);
            feed.snapshot.unsigned(tier.staleness);
            feed.snapshot.unsigned(self.rows.len() as u64);
            // The true pose, so that changing tier never steps back; then what the next batch is coded against.
            for (sighting, told) in sightings.zip(&feed.told) {
                sighting.write(GridPoint::corner_of(self.patch), &mut feed.snapshot);
                feed.snapshot.offset(told.point.offset_from(sighting.point));
            }
        }
        out.raw(&feed.snapshot);
    }
}

fn write_bitmap(slots: usize, set: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + slots.div_ceil(8), 0);
    set.for_each(|slot| out[start + slot / 8] |= 1 << (slot % 8));
}
