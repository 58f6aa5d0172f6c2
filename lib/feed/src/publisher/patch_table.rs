//! The entities of one patch, and its open feeds.

use super::feed::{Feed, Scratch};
use super::{Delay, Entry, Handle};
use crate::batch::{Batches, CLOSE, EVENTS, Event, SNAPSHOT};
use crate::columns::Columns;
use crate::wire::Put;
use crate::{Appearance, Departure, EntitySnapshot, Interest, Readers, Tier};
use pvw_world::{GridPoint, Patch, PatchRect, Tick};
use slab::Slab;

/// One tick's events, for all tiers.
#[derive(Debug, Default)]
struct Events {
    count: u64,
    full: Vec<u8>,
    /// For clients that take every patch in `crossed_from`, and so know how those who come from there look.
    brief: Vec<u8>,
    crossed_from: Vec<Patch>,
}

/// All feeds of a patch number its entities alike, so they share their events.
#[derive(Debug)]
pub(super) struct PatchTable {
    pub patch: Patch,
    readers: Readers,
    pub rows: Vec<Handle>,
    /// The low 32 bits of each row's position. They are stale unless it [is followed](Self::is_followed).
    pub points: Columns,
    /// How many rows have secrets.
    pub secretive: usize,
    dyconits: dyconit::Table,
    feeds: Vec<Feed>,
    gathering: Events,
    published: Events,
    /// Every row as of this tick, once a reader has needed that.
    snapshot: Vec<u8>,
}

impl PatchTable {
    pub fn new(patch: Patch, readers: Readers) -> Self {
        // The same at a leaf and at a proxy, and different for neighbours, so that slow tiers take turns.
        let phase = (i64::from(patch.x) * 7 + i64::from(patch.z) * 11).rem_euclid(1 << 20) as u64;
        let (dyconits, (rows, points, feeds, gathering, published)) = (dyconit::Table::new(phase), Default::default());
        Self { patch, readers, rows, points, secretive: 0, dyconits, feeds, gathering, published, snapshot: Vec::new() }
    }

    /// A proxy also searches the points for each client's nearest.
    pub fn is_followed(&self) -> bool {
        self.readers == Readers::Clients || !self.feeds.is_empty()
    }

    fn record(&mut self, event: Event, known_in: Option<Patch>) {
        if self.feeds.is_empty() {
            return;
        }
        let (Events { count, full, brief, crossed_from }, corner) =
            (&mut self.gathering, GridPoint::corner_of(self.patch));
        *count += 1;
        event.write(self.readers, corner, full);
        // Only a step counts, so that the list stays short, and one jump does not cost everyone the brief form.
        match (event, known_in.filter(|&from| PatchRect::around(self.patch, 1).contains(from))) {
            _ if self.readers == Readers::Servers => {}
            (Event::Enter(snapshot), Some(from)) => {
                crossed_from.extend((!crossed_from.contains(&from)).then_some(from));
                Event::Cross(snapshot.placing()).write(self.readers, corner, brief);
            }
            (event, _) => event.write(self.readers, corner, brief),
        }
    }

    /// `known_in` is a patch whose readers know how it looks.
    pub fn enter(&mut self, handle: Handle, snapshot: &EntitySnapshot, known_in: Option<Patch>) -> usize {
        self.record(Event::Enter(snapshot.clone()), known_in);
        let point = snapshot.point.0.map(|quanta| quanta as i32);
        self.feeds.iter_mut().for_each(|feed| feed.push(point));
        self.points.iter_mut().zip(point).for_each(|(axis, at)| axis.push(at));
        self.secretive += usize::from(snapshot.appearance.secrets.is_some());
        self.rows.push(handle);
        self.dyconits.push()
    }

    /// Returns the entity that takes over the slot.
    pub fn leave(&mut self, slot: usize, snapshot: &EntitySnapshot, why: Departure) -> Option<Handle> {
        self.record(Event::Leave(slot, why), None);
        self.feeds.iter_mut().for_each(|feed| feed.swap_remove(slot));
        self.points.iter_mut().for_each(|axis| _ = axis.swap_remove(slot));
        self.secretive -= usize::from(snapshot.appearance.secrets.is_some());
        self.dyconits.swap_remove(slot);
        self.rows.swap_remove(slot);
        self.rows.get(slot).copied()
    }

    #[inline]
    pub fn set_point(&mut self, slot: usize, point: GridPoint) {
        self.points.iter_mut().zip(point.0).for_each(|(axis, quanta)| axis[slot] = quanta as i32);
    }

    pub fn turned(&mut self, slot: usize) {
        self.feeds.iter_mut().for_each(|feed| feed.turned(slot));
    }

    /// A peer's tick may be ahead, and must not put off what is owed here.
    #[inline]
    pub fn owe(&mut self, slot: usize, metres: f32, delay: Delay, last_published: Tick) {
        match delay {
            Delay::Within(tick, upstream) => {
                let since = tick.0.saturating_sub(upstream.staleness).min(last_published.0.saturating_add(1));
                self.dyconits.update(slot, metres + upstream.numerical, since);
            }
            Delay::Unknown => self.dyconits.hurry(slot),
        }
    }

    /// An event flushes its own entity's pose, and no other.
    pub fn changed(&mut self, slot: usize, appearance: Appearance) {
        self.record(Event::Change(slot, appearance), None);
        self.dyconits.hurry(slot);
    }

    /// False if the table is empty and has nothing more to tell.
    pub fn publish(&mut self, tick: Tick, entries: &Slab<Entry>, scratch: &mut Scratch) -> bool {
        self.feeds.extract_if(.., |feed| !feed.is_read).for_each(|unread| self.dyconits.unsubscribe(unread.tier));
        let orientation = |slot: usize| entries[self.rows[slot].0 as usize].snapshot.orientation;
        for feed in &mut self.feeds {
            feed.encode(self.dyconits.flush(feed.tier, tick.0), &self.points, orientation, scratch);
        }
        self.snapshot = Vec::new();
        std::mem::swap(&mut self.gathering, &mut self.published);
        let Events { count, full, brief, crossed_from } = &mut self.gathering;
        *count = 0;
        [full, brief].into_iter().for_each(Vec::clear);
        crossed_from.clear();
        self.published.count > 0 || !self.rows.is_empty()
    }

    fn feed_at(&self, tier: Tier) -> Option<usize> {
        self.feeds.iter().position(|feed| feed.tier == tier)
    }

    #[inline]
    pub fn was_sent(&self, slot: usize, tier: Tier) -> bool {
        self.feed_at(tier).is_some_and(|feed| self.feeds[feed].sent.get(slot) == Some(&true))
    }

    /// For a reader that `had` this patch, among all in `before`, at the last tick.
    pub fn write(
        &mut self,
        had: Option<Tier>,
        tier: Tier,
        before: &Interest,
        entries: &Slab<Entry>,
        scratch: &mut Scratch,
        out: &mut Batches<'_>,
    ) {
        let running = had.and_then(|had| self.feed_at(had)).filter(|&feed| self.feeds[feed].flags.is_some());
        match running {
            Some(feed) => self.write_batch(feed, before, out),
            None if had.is_some() && self.rows.is_empty() => drop(out.start(self.patch, CLOSE)),
            None => {}
        }
        // Readers forget an empty feed, so whoever enters next must come in a snapshot.
        if self.rows.is_empty() {
            return;
        }
        if !self.is_followed() {
            (0..self.rows.len())
                .for_each(|slot| self.set_point(slot, entries[self.rows[slot].0 as usize].snapshot.point));
        }
        let index = running.filter(|_| had == Some(tier)).or_else(|| self.feed_at(tier)).unwrap_or_else(|| {
            self.feeds.push(Feed::new(tier, &self.points));
            self.dyconits.subscribe(tier);
            self.feeds.len() - 1
        });
        self.feeds[index].is_read = true;
        if running != Some(index) {
            self.write_entrance(running, index, entries, scratch, out);
        }
    }

    fn write_batch(&self, feed: usize, before: &Interest, out: &mut Batches<'_>) {
        let (feed, Events { count, full, brief, crossed_from }) = (&self.feeds[feed], &self.published);
        let flags = feed.flags.unwrap_or(0) | if *count > 0 { EVENTS } else { 0 };
        if flags == 0 {
            return;
        }
        let out = out.start(self.patch, flags);
        if *count > 0 {
            let knows_all = !crossed_from.is_empty() && crossed_from.iter().all(|&from| before.tier_of(from).is_some());
            out.unsigned(*count);
            out.raw(if knows_all { brief } else { full });
        }
        out.raw(&feed.poses);
    }

    fn write_entrance(
        &mut self,
        from: Option<usize>,
        to: usize,
        entries: &Slab<Entry>,
        scratch: &mut Scratch,
        out: &mut Batches<'_>,
    ) {
        let snapshot = |slot: usize| &entries[self.rows[slot].0 as usize].snapshot;
        if let Some([from, to]) = from.and_then(|from| self.feeds.get_disjoint_mut([from, to]).ok()) {
            let out = out.start(self.patch, from.retier_flags());
            return from.write_retier(to, &self.points, |slot| snapshot(slot).orientation, scratch, out);
        }
        if self.snapshot.is_empty() {
            let corner = GridPoint::corner_of(self.patch);
            self.snapshot.unsigned(self.rows.len() as u64);
            (0..self.rows.len()).for_each(|slot| snapshot(slot).write(self.readers, corner, &mut self.snapshot));
        }
        let (feed, out) = (&mut self.feeds[to], out.start(self.patch, SNAPSHOT));
        out.tier(feed.tier);
        out.raw(&self.snapshot);
        out.raw(feed.bases(&self.points, scratch));
    }
}
