//! Decides, for each entity, whose feed to believe, and bridges the time in which no feed has it.

use super::Found;
use crate::{Claim, Delay, Departure, EntitySnapshot, Handle, Interest, Mark, Move, Publisher, Restyle, Sink, Tier};
use pvw_world::{CellId, EntityId, PatchRect, Tick, Time};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::BTreeMap;
use std::time::Duration;

/// An entity that no feed has is let go after this long, even if some cell is still silent.
const UNCLAIMED_MAX: Duration = Duration::from_secs(30);

#[derive(Debug)]
struct Row {
    id: EntityId,
    handoffs: u64,
    cell: CellId,
    /// Of the claim that is believed, or of the last one.
    serial: u64,
    /// `None` once it is removed. The row stays a while, so that a slower feed cannot bring it back.
    shown: Option<Handle>,
}

/// A row that no feed has.
#[derive(Debug)]
struct Unclaimed {
    began: Time,
    /// The requests that were made on hearing of it.
    mark: Option<Mark>,
    /// The newest tick known once those were answered, and no cell had it on its way. Cells' clocks differ, and it may
    /// have changed cell while a request was open, so no earlier tick says anything.
    since: Option<Tick>,
}

impl Unclaimed {
    fn new(began: Time) -> Self {
        Self { began, mark: None, since: None }
    }
}

/// How far a mirror has heard its cells.
pub(super) struct Progress {
    pub latest: Mark,
    /// All requests before this one are answered.
    pub unanswered: Mark,
    pub newest: Tick,
    /// The last tick that every cell has delivered.
    pub slowest: Tick,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    pub publisher: Publisher,
    rows: Slab<Row>,
    by_id: FxHashMap<EntityId, usize>,
    unclaimed: BTreeMap<usize, Unclaimed>,
    serials: u64,
    /// Reused from batch to batch.
    moving: Vec<Option<Handle>>,
}

impl Table {
    pub fn new(publisher: Publisher) -> Self {
        Self { publisher, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    pub fn find(&self, id: EntityId) -> Option<Found> {
        let row = &self.rows[*self.by_id.get(&id)?];
        Some(Found { handle: row.shown?, cell: row.cell, handoffs: row.handoffs })
    }

    pub fn feeding(&mut self, now: Time, cell: CellId, tick: Tick) -> Feeding<'_> {
        Feeding { table: self, now, cell, tick, left: Vec::new() }
    }

    pub fn adopt(&mut self, now: Time, tick: Tick, cell: CellId, snapshot: EntitySnapshot) {
        let claim = self.feeding(now, cell, tick).enter(snapshot);
        if self.rows[claim.index].serial == claim.serial {
            self.unclaimed.insert(claim.index, Unclaimed::new(now));
        }
    }

    pub fn hold(&mut self, id: EntityId) {
        if let Some(unclaimed) = self.by_id.get(&id).and_then(|index| self.unclaimed.get_mut(index)) {
            unclaimed.since = None;
        }
    }

    /// Any entity may have changed cell unseen.
    pub fn hold_all(&mut self) {
        self.unclaimed.values_mut().for_each(|unclaimed| *unclaimed = Unclaimed::new(unclaimed.began));
    }

    pub fn expire(&mut self, now: Time, interest: &Interest, progress: Progress) {
        self.unclaimed.retain(|&index, unclaimed| {
            let is_answered = *unclaimed.mark.get_or_insert(progress.latest) < progress.unanswered;
            unclaimed.since = is_answered.then(|| unclaimed.since.unwrap_or(progress.newest));
            let over = unclaimed.since.is_some_and(|since| progress.slowest - since >= 2)
                || now - unclaimed.began > UNCLAIMED_MAX;
            let unwanted = |handle: &mut Handle| interest.tier_of(self.publisher.get(*handle).point.patch()).is_none();
            if let Some(handle) = self.rows[index].shown.take_if(|handle| over || unwanted(handle)) {
                self.publisher.remove(handle, Departure::Unlisted);
            }
            if over {
                self.by_id.remove(&self.rows.remove(index).id);
            }
            !over
        });
    }

    #[inline]
    fn believed(&self, claim: Claim) -> Option<Handle> {
        self.rows.get(claim.index).filter(|row| row.serial == claim.serial)?.shown
    }
}

/// One publication being applied.
pub(super) struct Feeding<'a> {
    table: &'a mut Table,
    now: Time,
    cell: CellId,
    tick: Tick,
    left: Vec<(Claim, Departure)>,
}

impl Feeding<'_> {
    /// Deals with the entities that left and did not enter elsewhere. Returns where those that were handed off went.
    pub fn finish(self, interest: &Interest) -> Vec<(CellId, PatchRect)> {
        let mut leads = Vec::new();
        for (claim, why) in self.left {
            let Some(handle) = self.table.believed(claim) else { continue };
            if let Departure::Moved(to) = why {
                self.table.publisher.set_point(handle, to, Delay::Unknown);
            }
            let patch = self.table.publisher.get(handle).point.patch();
            if why == Departure::Despawned || interest.tier_of(patch).is_none() {
                self.table.rows[claim.index].shown = None;
                self.table.publisher.remove(handle, Departure::Unlisted);
            } else if let Departure::HandedOff(to) = why {
                leads.push((to, PatchRect::around(patch, 1)));
            }
            self.table.unclaimed.insert(claim.index, Unclaimed::new(self.now));
        }
        leads
    }
}

impl Sink for Feeding<'_> {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim {
        let Table { publisher, rows, by_id, unclaimed, serials, .. } = &mut *self.table;
        let (id, handoffs, cell) = (snapshot.id, snapshot.handoffs, self.cell);
        let index = *by_id.entry(id).or_insert_with(|| rows.insert(Row { id, handoffs, cell, serial: 0, shown: None }));
        *serials += 1;
        let row = &mut rows[index];
        if handoffs >= row.handoffs {
            (row.handoffs, row.cell, row.serial) = (handoffs, cell, *serials);
            unclaimed.remove(&index);
            match row.shown {
                None => row.shown = Some(publisher.insert(snapshot)),
                // The old feed may have used up any slack, so what differs goes on at once.
                Some(handle) => {
                    publisher.set_point(handle, snapshot.point, Delay::Unknown);
                    publisher.set_orientation(handle, snapshot.orientation, Delay::Unknown);
                    publisher.set_appearance(handle, snapshot.appearance, Delay::Unknown);
                }
            }
        }
        Claim { index, serial: *serials }
    }

    fn moved(&mut self, moves: &[Move], tier: Tier) {
        let (mut handles, delay) = (std::mem::take(&mut self.table.moving), Delay::Within(self.tick, tier));
        handles.extend(moves.iter().map(|each| self.table.believed(each.claim)));
        self.table.publisher.warm(handles.iter().copied().flatten());
        for (handle, each) in handles.drain(..).zip(moves) {
            if let Some(handle) = handle {
                self.table.publisher.set_point(handle, each.point, delay);
                self.table.publisher.set_orientation(handle, each.orientation, delay);
            }
        }
        self.table.moving = handles;
    }

    fn changed(&mut self, claim: Claim, restyle: Restyle, tier: Tier) {
        if let Some(handle) = self.table.believed(claim) {
            self.table.publisher.restyle(handle, restyle, Delay::Within(self.tick, tier));
        }
    }

    fn leave(&mut self, claim: Claim, why: Departure) {
        self.left.push((claim, why));
    }
}
