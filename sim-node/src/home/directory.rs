//! Where each entity is that has left the cell that it was born in.
//!
//! A row is paged out only once it has had every update up to its last. So any later update is newer, and a row in
//! memory is right without a look at the pages.

use crate::entities::paging::{self, MOVES_PER_STEP, STEP_EVERY};
use crate::env::Env;
use crate::ledger::{Journaled, PagedMap, Unread, tables};
use crate::stored::Key;
use crate::stored::paged::Row;
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, EntityId, Time};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::ops::Bound;

/// A row is so much smaller than an entity that this many count as one.
const ROWS_PER_ENTITY: usize = 8;
const LOOKS_PER_STEP: usize = 1024;

#[derive(Debug)]
pub(super) struct Directory {
    locations: Journaled<EntityId, v1::Location>,
    /// Those that have changed since the last pass looked.
    used: FxHashSet<EntityId>,
    /// When the last pass ended, the last row that the present one has looked at, and when it goes on.
    passed: Time,
    cursor: Option<EntityId>,
    next_pass: Option<Time>,
}

tables!(Directory: locations);

fn is_complete(at: &v1::Location) -> bool {
    at.updates >= at.handoffs
}

fn paged_row(id: EntityId, paged: &mut PagedMap, now: Time) -> Result<Option<v1::Location>, Unread> {
    paged.get(&Row::Location(id).key(), now)?.map(|value| Message::decode(value).or(Err(Unread::Damaged))).transpose()
}

impl Directory {
    pub fn restore(locations: BTreeMap<EntityId, v1::Location>, now: Time) -> Self {
        Self {
            locations: Journaled::new(Key::Location, locations),
            used: FxHashSet::default(),
            passed: now,
            cursor: None,
            next_pass: None,
        }
    }

    /// Updates come in any order. A row goes once its entity is gone and all have come.
    pub fn note(&mut self, update: v1::LocationUpdate) {
        let id = EntityId::from_bits(update.id);
        let at = self.locations.get_or_insert_with(id, Default::default);
        match update.owner {
            Some(owner) if update.handoffs > at.handoffs => (at.owner, at.updates) = (owner, at.updates + 1),
            Some(_) => at.updates += 1,
            None => at.gone = true,
        }
        at.handoffs = at.handoffs.max(update.handoffs);
        if at.gone && is_complete(at) {
            self.remove(id);
        } else {
            self.used.insert(id);
        }
    }

    fn remove(&mut self, id: EntityId) {
        self.locations.remove(&id);
        self.used.remove(&id);
    }

    /// If it is in memory.
    pub fn get(&self, id: EntityId) -> Option<&v1::Location> {
        self.locations.get(&id)
    }

    /// For an avatar that is paged out at home, whose row says no more than that. False while updates are to come.
    pub fn take_settled(&mut self, id: EntityId, handoffs: u64) -> bool {
        let is_settled = self.get(id).map_or(handoffs == 0, |at| at.handoffs == handoffs && is_complete(at));
        if is_settled {
            self.remove(id);
        }
        is_settled
    }

    /// The reverse.
    pub fn put_back(&mut self, id: EntityId, handoffs: u64, home: CellId) {
        if handoffs > 0 {
            self.locations.insert(id, v1::Location { handoffs, owner: home.0, updates: handoffs, gone: false });
        }
    }

    /// The last that is known, with the entity's count of handoffs there. `None` if it is gone.
    pub fn owner_of(&self, id: EntityId, paged: &mut PagedMap, env: &Env<'_>) -> Result<Option<(CellId, u64)>, Unread> {
        let birth = env.topology.birth_cell(id);
        Ok(match self.get(id).copied().map_or_else(|| paged_row(id, paged, env.now), |at| Ok(Some(at)))? {
            Some(at) => (!at.gone).then_some((CellId(at.owner), at.handoffs)),
            None => env.topology.placement(birth).map(|_| (birth, 0)),
        })
    }

    /// Goes on with the pass that pages out the rows that have not changed since the last, but for those that `stay`.
    pub fn advance(&mut self, stays: impl Fn(EntityId) -> bool, paged: &mut PagedMap, env: &Env<'_>) {
        if self.cursor.is_none() {
            self.next_pass =
                paging::pause_for(self.locations.len().div_ceil(ROWS_PER_ENTITY), env).map(|pause| self.passed + pause);
        }
        if self.next_pass.is_none_or(|due| env.now < due) {
            return;
        }
        let later = (self.cursor.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let (rows, mut moves) =
            (Vec::from_iter(self.locations.range(later).take(LOOKS_PER_STEP).map(|(&id, &at)| (id, at))), 0);
        self.next_pass = Some(env.now + STEP_EVERY);
        if rows.is_empty() {
            (self.cursor, self.passed) = (None, env.now);
        }
        for (id, at) in rows {
            if !self.used.contains(&id) && !stays(id) {
                if moves == MOVES_PER_STEP
                    || !paged.has_room()
                    || self.page_out(id, at, paged, env.now) == Err(Unread::Loading)
                {
                    self.cursor.get_or_insert_default();
                    return;
                }
                moves += 1;
            }
            self.used.remove(&id);
            self.cursor = Some(id);
        }
    }

    fn page_out(&mut self, id: EntityId, mut at: v1::Location, paged: &mut PagedMap, now: Time) -> Result<(), Unread> {
        if !is_complete(&at) {
            at.updates = at.updates.saturating_add(paged_row(id, paged, now)?.map_or(0, |earlier| earlier.updates));
        }
        if is_complete(&at) {
            let key = Row::Location(id).key();
            if at.gone {
                paged.remove(key)
            } else {
                paged.put(key, at.encode_to_vec().into())
            }
            self.remove(id);
        }
        Ok(())
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.next_pass
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rig;
    use std::time::Duration;

    /// After each update, and with `pages` after two passes too: the owner, and whether the home keeps anything.
    fn owners(updates: [(u64, Option<u64>); 4], pages: bool) -> [(Option<u64>, bool); 4] {
        let (mut rig, id) = (Rig::paging(), EntityId::from_bits(7));
        let (mut directory, mut ledger) = (Directory::restore(BTreeMap::new(), Time::ZERO), rig.ledger(CellId(2)));
        updates.map(|(handoffs, owner)| {
            directory.note(v1::LocationUpdate { id: 7, handoffs, owner });
            for _ in 0..if pages { 4 } else { 0 } {
                rig.wait(Duration::from_secs(1));
                directory.advance(|_| false, &mut ledger.paged, &rig.env());
            }
            let owner = directory.owner_of(id, &mut ledger.paged, &rig.env()).unwrap().map(|(cell, _)| cell.0);
            (owner, directory.get(id).is_some() || paged_row(id, &mut ledger.paged, Time::ZERO) != Ok(None))
        })
    }

    #[test]
    fn a_late_update_neither_moves_an_entity_back_nor_brings_it_back() {
        for pages in [false, true] {
            let seen = owners([(3, Some(30)), (1, Some(10)), (3, None), (2, Some(20))], pages);
            assert_eq!(seen, [(Some(30), true), (Some(30), true), (None, true), (None, false)]);
        }
    }

    #[test]
    fn a_row_that_was_paged_out_goes_once_its_entity_is_gone() {
        let seen = owners([(1, Some(10)), (3, Some(30)), (2, Some(20)), (3, None)], true);
        assert_eq!(seen, [(Some(10), true), (Some(30), true), (Some(30), true), (None, false)]);
    }
}
