//! The numbers that handlers use up: ids for entities, deals and calls, and draws of random seeds.
//!
//! A handler can only read its cell, so the counters are in `Cell`s.

use pvw_game::Result;
use pvw_proto::v1;
use pvw_world::{CellId, EntityId, Epoch, Tick};
use std::cell::Cell;

/// Ids that an owner may hand out beyond its last stored record. A recovery skips them, so none is used twice.
const UNSTORED_MAX: u64 = 1 << 20;
const PER_TICK_MAX: u32 = 16_384;
const LENT_AT_ONCE: u64 = 4096;

#[derive(Debug)]
pub(crate) struct IdAllocator {
    cell: CellId,
    next_serial: Cell<u64>,
    /// The first serial that was unused in the last stored record.
    stored_serial: u64,
    issued: Cell<(Tick, u32)>,
    draws: Cell<u64>,
}

impl IdAllocator {
    pub(super) fn restore(cell: CellId, epoch: Epoch, header: &v1::CellHeader) -> Self {
        let owners_since = epoch.0.saturating_sub(header.epoch.max(Epoch::FIRST.0));
        let first = header.next_serial.saturating_add(owners_since.saturating_mul(UNSTORED_MAX));
        Self { cell, next_serial: first.into(), stored_serial: first, issued: Cell::default(), draws: Cell::default() }
    }

    pub(super) fn note_stored(&mut self, next_serial: u64) {
        self.stored_serial = next_serial;
    }

    /// What to [`rewind`](Self::rewind) to if the next handler fails.
    #[inline]
    pub fn mark(&self) -> u64 {
        self.next_serial.get()
    }

    pub fn rewind(&mut self, mark: u64) {
        self.next_serial.set(mark);
    }

    fn issued_in(&self, tick: Tick) -> u32 {
        let (last, count) = self.issued.get();
        if last == tick { count } else { 0 }
    }

    fn is_far_ahead_of_store(&self) -> bool {
        self.mark() - self.stored_serial >= UNSTORED_MAX
    }

    /// There is none now, and will be after this tick or the next record.
    pub fn is_short(&self, tick: Tick) -> bool {
        self.issued_in(tick) >= PER_TICK_MAX || self.is_far_ahead_of_store()
    }

    pub fn fresh(&self, tick: Tick) -> Result<EntityId> {
        let issued = self.issued_in(tick);
        if issued >= PER_TICK_MAX {
            return Err(
                format!("at most {PER_TICK_MAX} spawns, deals and calls are made in one place in a tick").into()
            );
        }
        let id = EntityId::born_in(self.cell, self.mark()).filter(|_| !self.is_far_ahead_of_store());
        let id = id.ok_or("too many entities were spawned here since the store last answered")?;
        self.next_serial.update(|serial| serial + 1);
        self.issued.set((tick, issued + 1));
        Ok(id)
    }

    /// Serials for another cell to give out. `None` until a record has caught up, so that loans never use up its own.
    pub(super) fn lend(&mut self) -> Option<std::ops::Range<u64>> {
        let lent = self.mark()..self.mark().saturating_add(LENT_AT_ONCE);
        (lent.end - self.stored_serial <= UNSTORED_MAX / 2)
            .then_some(lent)
            .inspect(|lent| self.next_serial.set(lent.end))
    }

    /// Different each time.
    pub fn next_draw(&self) -> u64 {
        self.draws.update(|count| count.wrapping_add(1));
        self.draws.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_owner_repeats_no_id_that_the_last_could_have_given_out() {
        let header = v1::CellHeader { epoch: 1, next_serial: 7, ..Default::default() };
        let old = IdAllocator::restore(CellId(1), Epoch(1), &header);
        let ticks = (0..).map(|count| Tick(count / u64::from(PER_TICK_MAX)));
        let last = ticks.map_while(|tick| old.fresh(tick).ok()).last().unwrap();
        assert!(old.is_short(Tick(1000)));
        assert!(IdAllocator::restore(CellId(1), Epoch(2), &header).fresh(Tick(0)).unwrap() > last);
    }
}
