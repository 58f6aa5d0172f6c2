//! A table of entities that serves feeds of itself.

mod patch_table;

use crate::batch::CLOSE;
use crate::wire::Put;
use crate::{Appearance, Departure, Interest, Sighting};
use patch_table::PatchTable;
use pvw_world::{GridPoint, PackedOrientation, Patch, PatchRect, Tick};
use slab::Slab;
use std::collections::BTreeMap;

/// An entity's place in a [`Publisher`], valid until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(usize);

#[derive(Debug)]
struct Entry {
    sighting: Sighting,
    /// Its table and slot, once a tick has placed it.
    place: Option<(usize, usize)>,
}

/// Each tick: change entities, [`publish`](Self::publish), then [`write`](Self::write) for every reader.
///
/// A feed is opened by the first reader that asks for it, and closed after a tick in which none does.
#[derive(Debug, Default)]
pub struct Publisher {
    tick: Tick,
    entries: Slab<Entry>,
    /// New, or in another patch now. They move when the tick is published, so none enters two patches in one tick.
    unplaced: Vec<Handle>,
    tables: Slab<PatchTable>,
    patches: BTreeMap<Patch, usize>,
}

impl Publisher {
    pub fn insert(&mut self, sighting: Sighting) -> Handle {
        let handle = Handle(self.entries.insert(Entry { sighting, place: None }));
        self.unplaced.push(handle);
        handle
    }

    pub fn get(&self, handle: Handle) -> &Sighting {
        &self.entries[handle.0].sighting
    }

    /// `since` is the earliest tick at which the change may really have happened.
    pub fn set_point(&mut self, handle: Handle, point: GridPoint, since: Tick) {
        let entry = &mut self.entries[handle.0];
        let old = std::mem::replace(&mut entry.sighting.point, point);
        let Some((table, slot)) = entry.place.filter(|_| old != point) else { return };
        let table = &mut self.tables[table];
        table.moved(slot, old.metres().distance(point.metres()) as f32, since.min(self.tick + 1));
        if point.patch() != table.patch {
            self.unplaced.push(handle);
        }
    }

    pub fn set_orientation(&mut self, handle: Handle, orientation: PackedOrientation, since: Tick) {
        let entry = &mut self.entries[handle.0];
        let old = std::mem::replace(&mut entry.sighting.orientation, orientation);
        if let Some((table, slot)) = entry.place.filter(|_| old != orientation) {
            self.tables[table].turned(slot, since.min(self.tick + 1));
        }
    }

    pub fn set_appearance(&mut self, handle: Handle, appearance: Appearance) {
        let entry = &mut self.entries[handle.0];
        if let Some((table, slot)) = entry.place.filter(|_| entry.sighting.appearance != appearance) {
            self.tables[table].changed(slot, appearance.clone());
        }
        entry.sighting.appearance = appearance;
    }

    pub fn remove(&mut self, handle: Handle, why: Departure) -> Sighting {
        self.unplace(handle, why);
        self.entries.remove(handle.0).sighting
    }

    fn unplace(&mut self, handle: Handle, why: Departure) {
        if let Some((table, slot)) = self.entries[handle.0].place.take()
            && let Some(shifted) = self.tables[table].leave(slot, why)
        {
            self.entries[shifted.0].place = Some((table, slot));
        }
    }

    /// Encodes, once, the batch that each open feed owes at `tick`.
    pub fn publish(&mut self, tick: Tick) {
        self.tick = tick;
        for handle in std::mem::take(&mut self.unplaced) {
            let Some(entry) = self.entries.get(handle.0) else { continue };
            let (point, patch) = (entry.sighting.point, entry.sighting.point.patch());
            if entry.place.is_some_and(|(table, _)| self.tables[table].patch == patch) {
                continue;
            }
            self.unplace(handle, Departure::Moved(point));
            let table = *self.patches.entry(patch).or_insert_with(|| self.tables.insert(PatchTable::new(patch)));
            let entry = &mut self.entries[handle.0];
            entry.place = Some((table, self.tables[table].enter(handle, &entry.sighting)));
        }
        self.patches.retain(|_, &mut table| {
            let needed = self.tables[table].publish(tick, &self.entries);
            if !needed {
                self.tables.remove(table);
            }
            needed
        });
    }

    /// Appends this tick's bytes for a reader that takes `now`, and was given `before` at the last tick.
    pub fn write(&mut self, before: &Interest, now: &Interest, out: &mut Vec<u8>) {
        let unchanged = before == now;
        for run in &now.runs {
            for (&patch, &table) in self.patches.range(run.first..=run.last()) {
                let had = if unchanged { Some(run.tier) } else { before.tier_of(patch) };
                self.tables[table].write(had, run.tier, &self.entries, out);
            }
        }
        for run in before.runs.iter().filter(|_| !unchanged) {
            for (&patch, _) in self.patches.range(run.first..=run.last()).filter(|(at, _)| now.tier_of(**at).is_none())
            {
                out.patch(patch);
                out.push(CLOSE);
            }
        }
    }

    /// The patches that held an entity when the last tick was published.
    pub fn occupied(&self) -> impl Iterator<Item = Patch> {
        self.patches.iter().filter(|&(_, &table)| !self.tables[table].rows.is_empty()).map(|(&patch, _)| patch)
    }

    /// The entities that were in `rect` when the last tick was published, and those that are new since.
    pub fn within(&self, rect: PatchRect) -> impl Iterator<Item = &Sighting> {
        let row = move |z| self.patches.range(Patch { z, x: rect.min.x }..=Patch { z, x: rect.max.x });
        let placed = (rect.min.z..=rect.max.z).flat_map(row).flat_map(|(_, &table)| &self.tables[table].rows);
        let new =
            self.unplaced.iter().filter_map(|handle| self.entries.get(handle.0)).filter(|entry| entry.place.is_none());
        placed.map(|&handle| self.get(handle)).chain(new.map(|entry| &entry.sighting))
    }
}
