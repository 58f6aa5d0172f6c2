//! A table of entities that serves feeds of itself.

mod feed;
mod nearest;
mod patch_table;

use crate::batch::{Batches, CLOSE};
use crate::{Appearance, Departure, EntitySnapshot, Interest, Readers, Secrets, Tier};
use patch_table::PatchTable;
use pvw_world::{EntityId, GridPoint, PackedOrientation, Patch, PatchRect, QUANTUM, Tick};
use slab::Slab;
use std::collections::BTreeMap;
use std::sync::Arc;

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

/// An entity with secrets has come, gone, changed patch or changed them.
#[derive(Debug)]
pub struct SecretNews {
    pub id: EntityId,
    pub secrets: Arc<Secrets>,
    /// Set if it has only come from this patch.
    pub from: Option<Patch>,
}

#[derive(Debug)]
struct Entry {
    snapshot: EntitySnapshot,
    /// Its table and slot, once a tick has placed it.
    place: Option<(u32, u32)>,
    /// It must enter anew, even if it is back in the same patch.
    has_leapt: bool,
    /// The round in which its looks last changed.
    restyled: u32,
}

/// Each tick: change entities, [`publish`](Self::publish), then [`write`](Self::write) for every reader.
///
/// A feed is opened by the first reader that asks for it, and closed after a tick in which none does.
#[derive(Debug, Default)]
pub struct Publisher {
    readers: Readers,
    tick: Tick,
    round: u32,
    entries: Slab<Entry>,
    /// New, or in another patch now. They move when the tick is published, so none enters two patches in one tick.
    unplaced: Vec<Handle>,
    tables: Slab<PatchTable>,
    /// By table. One that nobody reads or searches is not told of moves, which saves most of what a move costs.
    is_followed: Vec<bool>,
    patches: BTreeMap<Patch, u32>,
    occupied: Vec<Patch>,
    /// For clients only: what is gathering, and what the last tick published.
    secret_news: [Vec<SecretNews>; 2],
    scratch: feed::Scratch,
}

/// Moves are coded in 32 bits, so one between two such bands of height is a leave and an enter.
fn band(point: GridPoint) -> i64 {
    point.0[1].wrapping_add(1 << 29) >> 30
}

impl Publisher {
    pub fn new(readers: Readers) -> Self {
        Self { readers, ..Self::default() }
    }

    pub fn insert(&mut self, snapshot: EntitySnapshot) -> Handle {
        let entry = Entry { snapshot, place: None, has_leapt: false, restyled: self.round };
        let handle = Handle(self.entries.insert(entry) as u32);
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
        let Some((table, slot)) = entry.place.filter(|_| old != point || may_hide) else { return };
        if self.is_followed[table as usize] {
            let [x, y, z] = point.offset_from(old).map(|quanta| quanta as f32);
            let table = &mut self.tables[table as usize];
            table.set_point(slot as usize, point);
            table.owe(slot as usize, (x * x + y * y + z * z).sqrt() * QUANTUM as f32, delay, self.tick);
        }
        if point.patch() != old.patch() || band(point) != band(old) {
            entry.has_leapt |= band(point) != band(old);
            self.unplaced.push(handle);
        }
    }

    pub fn set_orientation(&mut self, handle: Handle, orientation: PackedOrientation, delay: Delay) {
        let entry = &mut self.entries[handle.0 as usize];
        let old = std::mem::replace(&mut entry.snapshot.orientation, orientation);
        if let Some((table, slot)) =
            entry.place.filter(|&(table, _)| old != orientation && self.is_followed[table as usize])
        {
            self.tables[table as usize].turned(slot as usize);
            self.tables[table as usize].owe(slot as usize, 0.0, delay, self.tick);
        }
    }

    pub fn set_appearance(&mut self, handle: Handle, appearance: Appearance) {
        let entry = &mut self.entries[handle.0 as usize];
        let old = std::mem::replace(&mut entry.snapshot.appearance, appearance.clone());
        let (id, has_new_secrets) = (entry.snapshot.id, old.secrets != appearance.secrets);
        let Some((table, slot)) = entry.place else { return };
        let table = &mut self.tables[table as usize];
        table.secretive =
            table.secretive + usize::from(appearance.secrets.is_some()) - usize::from(old.secrets.is_some());
        if !old.looks_like(&appearance) || (has_new_secrets && self.readers == Readers::Servers) {
            entry.restyled = self.round;
            table.changed(slot as usize, appearance.clone());
        }
        if has_new_secrets {
            [old, appearance].into_iter().for_each(|either| self.note_secrets(id, either.secrets, None));
        }
    }

    fn note_secrets(&mut self, id: EntityId, secrets: Option<Arc<Secrets>>, from: Option<Patch>) {
        if self.readers == Readers::Clients {
            self.secret_news[0].extend(secrets.map(|secrets| SecretNews { id, secrets, from }));
        }
    }

    pub fn remove(&mut self, handle: Handle, why: Departure) -> EntitySnapshot {
        self.unplace(handle, why);
        let snapshot = self.entries.remove(handle.0 as usize).snapshot;
        self.note_secrets(snapshot.id, snapshot.appearance.secrets.clone(), None);
        snapshot
    }

    fn unplace(&mut self, handle: Handle, why: Departure) {
        let entry = &mut self.entries[handle.0 as usize];
        if let Some((table, slot)) = entry.place.take()
            && let Some(shifted) = self.tables[table as usize].leave(slot as usize, &entry.snapshot, why)
        {
            self.entries[shifted.0 as usize].place = Some((table, slot));
        }
    }

    fn place(&mut self, handle: Handle) {
        let Some(entry) = self.entries.get_mut(handle.0 as usize) else { return };
        let (point, patch) = (entry.snapshot.point, entry.snapshot.point.patch());
        let from = entry.place.map(|(table, _)| self.tables[table as usize].patch);
        if !std::mem::take(&mut entry.has_leapt) && from == Some(patch) {
            return;
        }
        self.unplace(handle, Departure::Moved(point));
        let new_table = || self.tables.insert(PatchTable::new(patch, self.readers)) as u32;
        let table = *self.patches.entry(patch).or_insert_with(new_table);
        let entry = &mut self.entries[handle.0 as usize];
        let known_in = from.filter(|_| entry.restyled != self.round);
        entry.place = Some((table, self.tables[table as usize].enter(handle, &entry.snapshot, known_in) as u32));
        let (id, secrets) = (entry.snapshot.id, entry.snapshot.appearance.secrets.clone());
        self.note_secrets(id, secrets, from);
    }

    /// Encodes, once, the batch that each open feed owes at `tick`.
    pub fn publish(&mut self, tick: Tick) {
        self.tick = tick;
        let mut unplaced = std::mem::take(&mut self.unplaced);
        unplaced.drain(..).for_each(|handle| self.place(handle));
        (self.unplaced, self.round) = (unplaced, self.round.wrapping_add(1));
        self.secret_news.swap(0, 1);
        self.secret_news[0].clear();
        self.is_followed.resize(self.tables.capacity(), false);
        self.occupied.clear();
        self.patches.retain(|&patch, &mut index| {
            let table = &mut self.tables[index as usize];
            let needed = table.publish(tick, &self.entries, &mut self.scratch);
            self.is_followed[index as usize] = table.is_followed();
            self.occupied.extend((!table.rows.is_empty()).then_some(patch));
            if !needed {
                self.tables.remove(index as usize);
            }
            needed
        });
    }

    /// Appends this tick's bytes for a reader that takes `now`, and was given `before` at the last tick.
    pub fn write(&mut self, before: &Interest, now: &Interest, out: &mut Vec<u8>) {
        let (unchanged, out) = (std::ptr::eq(before, now) || before == now, &mut Batches::new(out));
        for (patch, table, tier) in now.among(&self.patches) {
            let had = if unchanged { Some(tier) } else { before.tier_of(patch) };
            self.tables[table as usize].write(had, tier, before, &self.entries, &mut self.scratch, out);
            self.is_followed[table as usize] = self.tables[table as usize].is_followed();
        }
        if !unchanged {
            for (patch, ..) in before.among(&self.patches).filter(|&(patch, ..)| now.tier_of(patch).is_none()) {
                out.start(patch, CLOSE);
            }
        }
    }

    /// Whether readers at `tier` were sent the entity's pose with the last tick.
    #[inline]
    pub fn was_sent(&self, handle: Handle, tier: Tier) -> bool {
        let place = self.entries[handle.0 as usize].place;
        place.is_some_and(|(table, slot)| self.tables[table as usize].was_sent(slot as usize, tier))
    }

    /// As of the last tick.
    pub fn secret_news(&self) -> &[SecretNews] {
        &self.secret_news[1]
    }

    /// The patches that held an entity when the last tick was published.
    pub fn occupied(&self) -> &[Patch] {
        &self.occupied
    }

    fn tables_in(&self, rect: PatchRect) -> impl Iterator<Item = &PatchTable> {
        let row = move |z| self.patches.range(Patch { z, x: rect.min.x }..=Patch { z, x: rect.max.x });
        (rect.min.z..=rect.max.z).flat_map(row).map(|(_, &table)| &self.tables[table as usize])
    }

    /// The entities that were in `rect` when the last tick was published, and those that are new since.
    pub fn within(&self, rect: PatchRect) -> impl Iterator<Item = &EntitySnapshot> {
        let unplaced = self.unplaced.iter().filter_map(|handle| self.entries.get(handle.0 as usize));
        let new = unplaced.filter(|entry| entry.place.is_none()).map(|entry| &entry.snapshot);
        self.tables_in(rect).flat_map(|table| &table.rows).map(|&handle| self.get(handle)).chain(new)
    }

    pub fn all(&self) -> impl Iterator<Item = &EntitySnapshot> {
        self.entries.iter().map(|(_, entry)| &entry.snapshot)
    }

    /// The entities with secrets that are in `rect` and not in `except`.
    pub fn secretive(&self, rect: PatchRect, except: Option<PatchRect>) -> impl Iterator<Item = &EntitySnapshot> {
        let counts =
            move |table: &&PatchTable| table.secretive > 0 && except.is_none_or(|old| !old.contains(table.patch));
        let all = self.tables_in(rect).filter(counts).flat_map(|table| &table.rows).map(|&handle| self.get(handle));
        all.filter(|snapshot| snapshot.appearance.secrets.is_some())
    }
}
