//! The entities of one patch, and its open feeds.

use super::bounded::{BoundedFeeds, Changes};
use super::events::Events;
use super::feed::{Feed, Poses, Scratch};
use super::{Delay, Entry, Handle, Square};
use crate::appearance::Style;
use crate::batch::{BOUNDED, Batches, CLOSE, EVENTS, RETIER, SNAPSHOT};
use crate::interest::Terms;
use crate::wire::Put;
use crate::{Appearance, ComponentList, Departure, EntitySnapshot, Interest, Readers, Tier};
use pvw_world::{GridPoint, Patch, Tick};
use slab::Slab;

/// All feeds of a patch number its entities alike, so they share their events.
#[derive(Debug)]
pub(super) struct PatchTable {
    pub square: Square,
    readers: Readers,
    pub rows: Vec<Handle>,
    /// Empty unless it [is followed](Self::is_followed).
    pub poses: Poses,
    /// How many rows have secrets.
    pub secretive: usize,
    dyconits: dyconit::Table,
    feeds: Vec<Feed>,
    /// `None` until an entity here has a component with bounds.
    bounded: Option<Box<BoundedFeeds>>,
    gathering: Events,
    published: Events,
    /// Every row as of this tick, once a reader has needed that.
    snapshot: Vec<u8>,
}

fn new_dyconits(patch: Patch) -> dyconit::Table {
    // The same at a leaf and at a proxy, and different for neighbours, so that slow tiers take turns.
    dyconit::Table::new((i64::from(patch.x) * 7 + i64::from(patch.z) * 11).rem_euclid(1 << 20) as u64)
}

impl PatchTable {
    pub fn new(square: Square, readers: Readers) -> Self {
        let (rows, poses, feeds, snapshot) = Default::default();
        let (dyconits, [gathering, published]) =
            (new_dyconits(square.patch), [(); 2].map(|()| Events::new(square.patch, readers)));
        Self {
            square,
            readers,
            rows,
            poses,
            secretive: 0,
            dyconits,
            feeds,
            bounded: None,
            gathering,
            published,
            snapshot,
        }
    }

    /// A proxy also searches the points for each client's nearest. Any other table only lists its rows.
    pub fn is_followed(&self) -> bool {
        self.readers == Readers::Clients || !self.feeds.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        !self.is_followed() && !self.rows.is_empty() && self.published.is_empty()
    }

    fn events(&mut self) -> Option<&mut Events> {
        (!self.feeds.is_empty()).then_some(&mut self.gathering)
    }

    fn bounded_feeds(&mut self) -> &mut BoundedFeeds {
        self.bounded.get_or_insert_with(|| BoundedFeeds::new(self.readers, self.rows.len()).into())
    }

    /// `known` is a patch whose readers have it, and with which exact components.
    pub fn enter(&mut self, handle: Handle, entry: &Entry, known: Option<(Patch, &ComponentList)>) -> usize {
        let snapshot @ &EntitySnapshot { point, orientation, ref appearance, .. } = &entry.snapshot;
        if self.is_followed() {
            self.events().into_iter().for_each(|events| events.enter(snapshot, known));
            self.feeds.iter_mut().for_each(|feed| feed.push(point, orientation));
            self.poses.push(point, orientation);
            self.dyconits.push();
        }
        if self.bounded.is_some() || entry.bounded_version > 0 {
            self.bounded_feeds().push(appearance.bounded().clone());
        }
        self.secretive += usize::from(appearance.secrets.is_some());
        self.rows.push(handle);
        self.rows.len() - 1
    }

    /// Returns the entity that takes over the slot.
    pub fn leave(&mut self, slot: usize, snapshot: &EntitySnapshot, why: Departure) -> Option<Handle> {
        if self.is_followed() {
            self.events().into_iter().for_each(|events| events.leave(slot, why));
            self.feeds.iter_mut().for_each(|feed| feed.swap_remove(slot));
            self.poses.swap_remove(slot);
            self.dyconits.swap_remove(slot);
        }
        self.bounded.iter_mut().for_each(|bounded| bounded.swap_remove(slot));
        self.secretive -= usize::from(snapshot.appearance.secrets.is_some());
        self.rows.swap_remove(slot);
        self.rows.get(slot).copied()
    }

    /// A peer's tick may be ahead, and must not put off what is owed here.
    #[inline]
    pub fn owe(&mut self, slot: usize, metres: f32, delay: Delay, last_published: Tick) {
        match (delay, delay.since(last_published + 1)) {
            (Delay::Within(_, upstream), Some(since)) => {
                self.dyconits.update(slot, metres + upstream.numerical, since.0)
            }
            _ => self.dyconits.hurry(slot),
        }
    }

    /// Just before `tick` is published.
    pub fn restyle(&mut self, slot: usize, (before, now): (&Style, &Appearance), delay: Delay, tick: Tick) {
        self.events().into_iter().for_each(|events| events.change(slot, before, now));
        if before.bounded != *now.bounded() {
            self.bounded_feeds().change(slot, now.bounded().clone(), delay, tick);
        }
    }

    /// False if the table is empty and has nothing more to tell.
    pub fn publish(&mut self, tick: Tick, scratch: &mut Scratch) -> bool {
        if !self.feeds.is_empty() || !self.published.is_empty() {
            self.publish_feeds(tick, scratch);
        }
        self.bounded.iter_mut().for_each(|bounded| bounded.publish(tick));
        !self.published.is_empty() || !self.rows.is_empty()
    }

    fn publish_feeds(&mut self, tick: Tick, scratch: &mut Scratch) {
        self.feeds.extract_if(.., |feed| !feed.is_read).for_each(|unread| self.dyconits.unsubscribe(unread.tier));
        for feed in &mut self.feeds {
            feed.encode(self.dyconits.flush(feed.tier, tick.0), &self.poses, scratch);
        }
        if !self.is_followed() {
            (self.poses, self.dyconits) = (Poses::default(), new_dyconits(self.square.patch));
        }
        self.snapshot = Vec::new();
        std::mem::swap(&mut self.gathering, &mut self.published);
        self.gathering.clear();
    }

    fn feed_at(&self, tier: Tier) -> Option<usize> {
        self.feeds.iter().position(|feed| feed.tier == tier)
    }

    #[inline]
    pub fn was_sent(&self, slot: usize, tier: Tier) -> bool {
        self.feed_at(tier).is_some_and(|feed| self.feeds[feed].sent.get(slot) == Some(&true))
    }

    pub fn is_held_back(&self, slot: usize, terms: Terms) -> bool {
        self.bounded.as_ref().is_some_and(|bounded| bounded.is_held_back(slot, terms))
    }

    /// A reader who keeps these terms is sent the feed's batch and no more.
    pub fn is_steady(&self, terms: Terms) -> bool {
        let is_running = self.feed_at(terms.tier).is_some_and(|feed| self.feeds[feed].flags.is_some());
        is_running && self.bounded.as_ref().is_none_or(|bounded| bounded.running(terms).is_some())
    }

    /// Then its batch is shorter for a reader that has the patches around it.
    pub fn has_crossings(&self) -> bool {
        self.published.has_crossings()
    }

    /// For a reader that `had` this patch, among all in `before`, at the last tick.
    pub fn write(
        &mut self,
        (had, terms): (Option<Terms>, Terms),
        before: &Interest,
        entries: &Slab<Entry>,
        scratch: &mut Scratch,
        out: &mut Batches<'_>,
    ) {
        let running = had.and_then(|had| self.feed_at(had.tier)).filter(|&feed| self.feeds[feed].flags.is_some());
        match running.zip(had) {
            Some((feed, had)) => self.write_batch(feed, had, before, out),
            None if had.is_some() && self.rows.is_empty() => drop(out.start(self.square.patch, CLOSE)),
            None => {}
        }
        // Readers forget an empty feed, so whoever enters next must come in a snapshot.
        if self.rows.is_empty() {
            return;
        }
        let same = running.filter(|_| had.is_some_and(|had| had.tier == terms.tier));
        let index = same.or_else(|| self.feed_at(terms.tier)).unwrap_or_else(|| self.open_feed(terms.tier, entries));
        self.feeds[index].is_read = true;

        let Self { square, readers, rows, poses, feeds, bounded, snapshot, .. } = self;
        let changes = bounded.as_mut().and_then(|bounded| bounded.enter(running.and(had), terms));
        let with_changes = if changes.is_some() { BOUNDED } else { 0 };
        let out = match running.map(|from| feeds.get_disjoint_mut([from, index])) {
            Some(Err(_)) if changes.is_none() => return,
            Some(Err(_)) => out.start(square.patch, BOUNDED),
            Some(Ok([from, to])) => {
                let out = out.start(square.patch, RETIER | with_changes);
                from.write_retier(to, poses, scratch, out);
                out
            }
            None => {
                if snapshot.is_empty() {
                    let corner = GridPoint::corner_of(square.patch);
                    snapshot.unsigned(rows.len() as u64);
                    let all = || rows.iter().map(|row| &entries[row.0 as usize].snapshot);
                    all().for_each(|each| each.appearance.prefetch());
                    all().for_each(|each| each.appearance.prefetch_parts());
                    all().for_each(|each| each.write(*readers, corner, snapshot));
                }
                let out = out.start(square.patch, SNAPSHOT | with_changes);
                out.tier(terms.tier);
                out.raw(snapshot);
                out.raw(feeds[index].bases(poses, scratch));
                out
            }
        };
        changes.into_iter().for_each(|changes| changes.write(out));
    }

    fn open_feed(&mut self, tier: Tier, entries: &Slab<Entry>) -> usize {
        if !self.is_followed() {
            for Entry { snapshot, .. } in self.rows.iter().map(|row| &entries[row.0 as usize]) {
                self.poses.push(snapshot.point, snapshot.orientation);
                self.dyconits.push();
            }
        }
        self.feeds.push(Feed::new(tier, &self.poses));
        self.dyconits.subscribe(tier);
        self.feeds.len() - 1
    }

    fn write_batch(&self, feed: usize, had: Terms, before: &Interest, out: &mut Batches<'_>) {
        let (feed, events) = (&self.feeds[feed], Some(&self.published).filter(|events| !events.is_empty()));
        let changes: Option<&Changes> = self.bounded.as_ref().and_then(|bounded| bounded.changes(had));
        let flags = feed.flags.unwrap_or(0) | events.map_or(0, |_| EVENTS) | changes.map_or(0, |_| BOUNDED);
        if flags != 0 {
            let out = out.start(self.square.patch, flags);
            events.into_iter().for_each(|events| events.write(before, out));
            out.raw(&feed.poses);
            changes.into_iter().for_each(|changes| changes.write(out));
        }
    }
}
