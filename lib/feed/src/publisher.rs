//! A table of entities that serves feeds of itself.

mod bounded;
mod events;
mod feed;
mod nearest;
mod patch_table;
mod repeats;
mod squares;
mod tables;

use crate::appearance::Style;

use crate::interest::Terms;
use crate::{Appearance, Departure, EntitySnapshot, Interest, Readers, Restyle, Secrets, Tier, Ties, Visibility};
use patch_table::PatchTable;
use pvw_world::{EntityId, GridPoint, PackedOrientation, Patch, PatchRect, QUANTUM, Tick, prefetch, prefetch_entry};

use rustc_hash::FxHashMap;
use slab::Slab;
use squares::Square;
use std::sync::Arc;
use tables::{RowMove, Tables};

const WARMED_AT_ONCE: usize = 16;

/// An entity's place in a [`Publisher`], valid until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(u32);

/// How much of its bounds a change has used up before it comes here.
#[derive(Clone, Copy, Debug)]
pub enum Delay {
    /// It happened at this tick, or as much before as a feed of this tier holds back.
    Within(Tick, Tier),
    /// So it goes on at once.
    Unknown,
}

impl Delay {
    /// It happens in the tick that is published next.
    pub const NONE: Self = Self::Within(Tick(u64::MAX), Tier::ZERO);

    /// The earliest that it can have happened, and no later than `next`.
    #[inline]
    fn since(self, next: Tick) -> Option<Tick> {
        let Self::Within(tick, upstream) = self else { return None };
        Some(Tick(tick.0.saturating_sub(upstream.staleness)).min(next))
    }
}

#[derive(Debug)]
struct Entry {
    snapshot: EntitySnapshot,
    /// Its table and slot, once a tick has placed it.
    place: Option<(u32, u32)>,
    /// It must enter anew, even if it is back in the same patch.
    has_leapt: bool,
    /// Rises with each change to its bounded components. Zero if it has never had any.
    bounded_version: u32,
}

/// How an entity looked at the last tick, and the most that any change since has been delayed.
#[derive(Debug)]
struct Restyled {
    before: Style,
    delay: Delay,
}

/// Each tick: change entities, [`publish`](Self::publish), then [`write`](Self::write) for every reader.
///
/// A feed is opened by the first reader that asks for it, and closed after a tick in which none does.
#[derive(Debug, Default)]
pub struct Publisher {
    readers: Readers,
    is_layered: bool,
    tick: Tick,
    entries: Slab<Entry>,
    /// New, or in another patch now. They move when the tick is published, so none enters two patches in one tick.
    unplaced: Vec<Handle>,
    /// By handle.
    restyled: FxHashMap<u32, Restyled>,
    tables: Tables,
    /// For clients only: what is gathering, and what the last tick published.
    secret_news: [Vec<(EntityId, Arc<Ties>)>; 2],
}

/// Moves are coded in 32 bits, so one between two such bands of height is a leave and an enter.
#[inline]
fn band(point: GridPoint) -> i64 {
    point.0[1].wrapping_add(1 << 29) >> 30
}

impl Publisher {
    /// Its readers are sent every entity, with its secrets.
    pub fn for_servers() -> Self {
        Self { readers: Readers::Servers, tables: Tables::new(Readers::Servers), ..Self::default() }
    }

    pub fn for_clients(is_layered: bool) -> Self {
        Self { is_layered, ..Self::default() }
    }

    /// The layer whose feeds have the entity. `None` if it is hidden.
    #[inline]
    pub fn layer_of(&self, appearance: &Appearance) -> Option<u16> {
        self.layer_with(appearance.secrets.as_deref())
    }

    #[inline]
    fn layer_with(&self, secrets: Option<&Secrets>) -> Option<u16> {
        match secrets {
            Some(secrets) if self.readers == Readers::Clients => {
                (secrets.ties.visibility == Visibility::All).then(|| self.layer_for(secrets.ties.layer))
            }
            _ => Some(0),
        }
    }

    /// Whether it is in that layer, hidden or not.
    pub fn is_in_layer(&self, appearance: &Appearance, layer: u16) -> bool {
        self.layer_for(appearance.layer()) == layer
    }

    /// Layers count only in a layered space.
    #[inline]
    pub fn layer_for(&self, layer: u16) -> u16 {
        if self.is_layered { layer } else { 0 }
    }

    pub fn insert(&mut self, snapshot: EntitySnapshot) -> Handle {
        let bounded_version = (!snapshot.appearance.bounded().is_empty()).into();
        let handle =
            Handle(self.entries.insert(Entry { snapshot, place: None, has_leapt: false, bounded_version }) as u32);
        self.unplaced.push(handle);
        handle
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> &EntitySnapshot {
        &self.entries[handle.0 as usize].snapshot
    }

    /// `None` if the handle is no longer that entity's.
    #[inline]
    pub fn find(&self, handle: Handle, id: EntityId) -> Option<&EntitySnapshot> {
        self.entries.get(handle.0 as usize).map(|entry| &entry.snapshot).filter(|snapshot| snapshot.id == id)
    }

    /// Starts to fetch the entry of `next`, without waiting for it. `known` is any that is in the cache.
    #[inline]
    pub fn prefetch(&self, known: Handle, next: Handle) {
        if let Some(entry) = self.entries.get(known.0 as usize) {
            prefetch_entry((known.0 as usize, entry), next.0 as usize);
        }
    }

    /// Brings their entries into the cache. So short a loop waits for many misses at once.
    pub fn warm(&self, handles: impl Iterator<Item = Handle>) {
        let touch = |entry: &Entry| entry.snapshot.point.0[0] as u32 ^ entry.place.map_or(0, |(_, slot)| slot);
        let entries = handles.filter_map(|handle| self.entries.get(handle.0 as usize));
        std::hint::black_box(entries.fold(0, |sum, entry| sum ^ touch(entry)));
    }

    #[inline(always)]
    pub fn set_point(&mut self, handle: Handle, point: GridPoint, delay: Delay) {
        let entry = &mut self.entries[handle.0 as usize];
        let old = std::mem::replace(&mut entry.snapshot.point, point);
        // A feed with a numerical bound may now be hiding that much, even of an entity that seems not to have moved.
        let may_hide = matches!(delay, Delay::Within(_, tier) if tier.numerical > 0.0 && tier.numerical.is_finite());
        // Not with `!=`, which would take both points through memory.
        let [x, y, z] = point.offset_from(old);
        let Some((table, slot)) = entry.place.filter(|_| x | y | z != 0 || may_hide) else { return };
        if self.tables.is_followed(table) {
            let [x, y, z] = [x, y, z].map(|quanta| quanta as f32);
            let metres = (x * x + y * y + z * z).sqrt() * QUANTUM as f32;
            self.tables.move_row(RowMove { table, slot, point, metres, delay }, self.tick);
        }
        if !point.shares_patch_with(old) || band(point) != band(old) {
            entry.has_leapt |= band(point) != band(old);
            self.unplaced.push(handle);
        }
    }

    #[inline]
    pub fn set_orientation(&mut self, handle: Handle, orientation: PackedOrientation, delay: Delay) {
        let entry = &mut self.entries[handle.0 as usize];
        let old = std::mem::replace(&mut entry.snapshot.orientation, orientation);
        if let Some((table, slot)) =
            entry.place.filter(|&(table, _)| old != orientation && self.tables.is_followed(table))
        {
            let table = &mut self.tables[table];
            table.poses.orientations[slot as usize] = orientation;
            table.owe(slot as usize, 0.0, delay, self.tick);
        }
    }

    pub fn restyle(&mut self, handle: Handle, restyle: Restyle, delay: Delay) {
        let appearance = &mut self.entries[handle.0 as usize].snapshot.appearance;
        let before = appearance.style();
        if appearance.restyle(restyle) {
            self.note_restyle(handle, before, false, delay);
        }
    }

    pub fn set_appearance(&mut self, handle: Handle, now: Appearance, delay: Delay) {
        let appearance = &mut self.entries[handle.0 as usize].snapshot.appearance;
        let has_new_label = !now.has_label_of(appearance);
        let before = std::mem::replace(appearance, now).style();
        self.note_restyle(handle, before, has_new_label, delay);
    }

    /// All of one tick's changes to an entity go out as one.
    fn note_restyle(&mut self, handle: Handle, before: Style, has_new_label: bool, delay: Delay) {
        let has_changed_layer =
            self.layer_of(&self.get(handle).appearance) != self.layer_with(before.secrets.as_deref());
        let entry = &mut self.entries[handle.0 as usize];
        let now = &entry.snapshot.appearance;
        if before.bounded != *now.bounded() {
            entry.bounded_version = entry.bounded_version.checked_add(1).unwrap_or(1);
        }
        let Some((table, _)) = entry.place else { return };
        if before.secrets.is_some() != now.secrets.is_some() {
            let secretive = &mut self.tables[table].secretive;
            *secretive = *secretive + usize::from(now.secrets.is_some()) - usize::from(before.secrets.is_some());
        }
        entry.has_leapt |= has_new_label;
        if has_changed_layer || entry.has_leapt {
            self.unplaced.push(handle);
        }
        if self.readers == Readers::Clients && before.secrets != now.secrets {
            let both = before.secrets.iter().chain(&now.secrets);
            self.secret_news[0].extend(both.map(|secrets| (entry.snapshot.id, secrets.ties.clone())));
        }
        let restyled = self.restyled.entry(handle.0).or_insert(Restyled { before, delay });
        if delay.since(Tick(u64::MAX)) < restyled.delay.since(Tick(u64::MAX)) {
            restyled.delay = delay;
        }
    }

    fn note_secrets(&mut self, handle: Handle) {
        let EntitySnapshot { id, appearance, .. } = &self.entries[handle.0 as usize].snapshot;
        if self.readers == Readers::Clients {
            self.secret_news[0].extend(appearance.secrets.as_ref().map(|secrets| (*id, secrets.ties.clone())));
        }
    }

    pub fn remove(&mut self, handle: Handle, why: Departure) -> EntitySnapshot {
        self.tables.apply_moves(self.tick);
        self.take_restyled(handle);
        self.unplace(handle, why);
        self.note_secrets(handle);
        self.entries.remove(handle.0 as usize).snapshot
    }

    fn unplace(&mut self, handle: Handle, why: Departure) {
        let entry = &mut self.entries[handle.0 as usize];
        let Some((table, slot)) = entry.place.take() else { return };
        if let Some(shifted) = self.tables.leave((table, slot), &entry.snapshot, why) {
            self.entries[shifted.0 as usize].place = Some((table, slot));
        }
    }

    /// Of what leaving their tables touches. Each pass waits for all its misses at once.
    fn warm_places(&self, handles: &[Handle]) {
        self.warm(handles.iter().copied());
        let places = handles.iter().filter_map(|handle| self.entries.get(handle.0 as usize)?.place);
        let tables = places.map(|(table, _)| &self.tables[table]);
        tables.clone().for_each(prefetch);
        self.warm(tables.filter_map(|table| table.rows.last().copied()));
    }

    fn place(&mut self, handle: Handle) {
        let Some(Entry { snapshot, place, .. }) = self.entries.get(handle.0 as usize) else { return };
        let point = snapshot.point;
        let square = Square { layer: self.layer_of(&snapshot.appearance), patch: point.patch() };
        let from = place.map(|(table, _)| self.tables[table].square);
        let has_leapt = std::mem::take(&mut self.entries[handle.0 as usize].has_leapt);
        if !has_leapt && from == Some(square) {
            return;
        }
        let restyled = self.take_restyled(handle);
        self.unplace(handle, Departure::Moved(point));
        let table = self.tables.find_or_add(square);
        let entry = &mut self.entries[handle.0 as usize];
        let before = restyled.as_ref().map_or(entry.snapshot.appearance.exact(), |it| &it.before.exact);
        let known = from.filter(|from| self.readers == Readers::Clients && from.layer == square.layer && !has_leapt);
        let slot = self.tables[table].enter(handle, entry, known.map(|from| (from.patch, before)));
        entry.place = Some((table, slot as u32));
        self.note_secrets(handle);
    }

    /// For one that is leaving its feed. A mirror shows it at its new place until a feed has it there, and so must know
    /// first if it has hidden.
    fn take_restyled(&mut self, handle: Handle) -> Option<Restyled> {
        let restyled = self.restyled.remove(&handle.0)?;
        if self.readers == Readers::Servers {
            self.publish_restyle(handle, &restyled);
        }
        Some(restyled)
    }

    fn publish_restyle(&mut self, handle: Handle, Restyled { before, delay }: &Restyled) {
        if let Entry { snapshot, place: Some((table, slot)), .. } = &self.entries[handle.0 as usize] {
            self.tables[*table].restyle(*slot as usize, (before, &snapshot.appearance), *delay, self.tick);
        }
    }

    /// Encodes, once, the batch that each open feed owes at `tick`.
    pub fn publish(&mut self, tick: Tick) {
        self.tables.apply_moves(self.tick);
        self.tick = tick;

        let mut unplaced = std::mem::take(&mut self.unplaced);
        for some in unplaced.chunks(WARMED_AT_ONCE) {
            self.warm_places(some);
            some.iter().for_each(|&handle| self.place(handle));
        }
        unplaced.clear();
        self.unplaced = unplaced;

        let changes = Vec::from_iter(self.restyled.drain());
        for some in changes.chunks(WARMED_AT_ONCE) {
            self.warm(some.iter().map(|&(handle, _)| Handle(handle)));
            some.iter().for_each(|&(handle, _)| self.get(Handle(handle)).appearance.prefetch());
            some.iter().for_each(|(handle, restyled)| self.publish_restyle(Handle(*handle), restyled));
        }

        self.secret_news.swap(0, 1);
        self.secret_news[0].clear();
        self.tables.publish(tick);
    }

    /// Appends this tick's bytes for a reader that takes `now`, and was given `before` at the last tick. Both are of one
    /// layer.
    pub fn write(&mut self, before: &Interest, now: &Interest, out: &mut Vec<u8>) {
        self.tables.apply_moves(self.tick);
        self.tables.write(before, now, &self.entries, out);
    }

    #[inline]
    fn row(&self, handle: Handle) -> Option<(&PatchTable, usize)> {
        self.entries[handle.0 as usize].place.map(|(table, slot)| (&self.tables[table], slot as usize))
    }

    /// Whether readers at `tier` were sent the entity's pose with the last tick.
    #[inline]
    pub fn was_sent(&self, handle: Handle, tier: Tier) -> bool {
        self.row(handle).is_some_and(|(table, slot)| table.was_sent(slot, tier))
    }

    /// Differs after each change to the entity's bounded components, and is zero if it has never had any.
    #[inline]
    pub fn bounded_version(&self, handle: Handle) -> u32 {
        self.entries[handle.0 as usize].bounded_version
    }

    /// Whether a view around `centre`, which has the entity at `tier`, is owed a change to those.
    pub fn is_held_back(&self, handle: Handle, tier: Tier, centre: Patch) -> bool {
        let terms = |table: &PatchTable| Terms::new(tier, Some(centre), table.square.patch);
        self.row(handle).is_some_and(|(table, slot)| table.is_held_back(slot, terms(table)))
    }

    /// The entities with secrets that came, went, changed patch or changed them at the last tick, each with the ties that
    /// it has or had.
    pub fn secret_news(&self) -> &[(EntityId, Arc<Ties>)] {
        &self.secret_news[1]
    }

    /// For servers: the patches that held an entity when the last tick was published.
    pub fn occupied(&self) -> &[Patch] {
        self.tables.occupied()
    }

    /// For servers: the entities that were in `rect` when the last tick was published, and those that are new since.
    pub fn within(&self, rect: PatchRect) -> impl Iterator<Item = &EntitySnapshot> {
        let unplaced = self.unplaced.iter().filter_map(|handle| self.entries.get(handle.0 as usize));
        let new = unplaced.filter(|entry| entry.place.is_none()).map(|entry| &entry.snapshot);
        self.tables.within(Some(0), rect).flat_map(|table| &table.rows).map(|&handle| self.get(handle)).chain(new)
    }

    pub fn all(&self) -> impl Iterator<Item = &EntitySnapshot> {
        self.entries.iter().map(|(_, entry)| &entry.snapshot)
    }

    /// The entities with secrets that are in `rect` and not in `except`: those of one layer, and all that are hidden.
    pub fn secretive(
        &self,
        layer: u16,
        rect: PatchRect,
        except: Option<PatchRect>,
    ) -> impl Iterator<Item = &EntitySnapshot> {
        let counts = move |table: &&PatchTable| {
            table.secretive > 0 && except.is_none_or(|old| !old.contains(table.square.patch))
        };
        let tables = self.tables.within(Some(layer), rect).chain(self.tables.within(None, rect)).filter(counts);
        let all = tables.flat_map(|table| &table.rows).map(|&handle| self.get(handle));
        all.filter(|snapshot| snapshot.appearance.secrets.is_some())
    }

    /// The entities in `rect` that the feeds of one layer do not have.
    pub fn outside_layer(&self, layer: u16, rect: PatchRect) -> impl Iterator<Item = &EntitySnapshot> {
        self.tables.outside_layer(layer, rect).flat_map(|table| &table.rows).map(|&handle| self.get(handle))
    }
}
