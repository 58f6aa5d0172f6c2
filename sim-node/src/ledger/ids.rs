//! The numbers that handlers use up: ids for entities, deals and calls, and draws of random seeds.
//!
//! A handler can only read its cell, so the counters are in `Cell`s.

use pvw_game::Result;
use pvw_proto::v1;
use pvw_world::{CellId, EntityId, Epoch, Tick, Topology};
use std::cell::Cell;
use std::ops::Range;

/// Ids that an owner may hand out beyond its last stored record. A recovery skips them, so none is used twice.
const UNSTORED_MAX: u64 = 1 << 20;
const PER_TICK_MAX: u32 = 16_384;
const LENT_AT_ONCE: u64 = 4096;
/// With fewer left, the coordinator is asked for another block.
const LOW: u64 = 3 * UNSTORED_MAX;

#[derive(Debug)]
pub(crate) struct IdAllocator {
    /// Serials count on through these.
    blocks: Vec<Range<u64>>,
    next_serial: Cell<u64>,
    /// The first serial that was unused in the last stored record.
    stored_serial: u64,
    issued: Cell<(Tick, u32)>,
    draws: Cell<u64>,
}

impl IdAllocator {
    pub(super) fn restore(cell: CellId, epoch: Epoch, header: &v1::CellHeader) -> Self {
        // One that has stopped in good order has stored all that it used, so a space's sleep costs no ids.
        let owners_since =
            epoch.0.saturating_sub(header.epoch.max(Epoch::FIRST.0)).saturating_sub(header.stopped.into());
        let first = header.next_serial.saturating_add(owners_since.saturating_mul(UNSTORED_MAX));
        let (blocks, (issued, draws)) = (vec![cell.entity_ids(cell.next())], Default::default());
        Self { blocks, next_serial: first.into(), stored_serial: first, issued, draws }
    }

    pub(super) fn follow(&mut self, cell: CellId, topology: &Topology) {
        self.blocks = topology.entity_ids_of(cell).collect();
    }

    /// Beyond the cell's own.
    pub(super) fn blocks_needed(&self) -> u64 {
        self.blocks.len() as u64 - u64::from(self.from(self.mark().saturating_add(LOW)).is_some())
    }

    /// The id of a serial, and the rest of its block.
    fn from(&self, mut serial: u64) -> Option<Range<u64>> {
        for block in &self.blocks {
            match serial.checked_sub(block.end.saturating_sub(block.start)) {
                Some(beyond) => serial = beyond,
                None => return Some(block.start + serial..block.end),
            }
        }
        None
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

    /// There is none now, and will be after this tick, the next record or the next topology.
    pub fn is_short(&self, tick: Tick) -> bool {
        self.issued_in(tick) >= PER_TICK_MAX || self.is_far_ahead_of_store() || self.from(self.mark()).is_none()
    }

    pub fn fresh(&self, tick: Tick) -> Result<EntityId> {
        let issued = self.issued_in(tick);
        if issued >= PER_TICK_MAX {
            return Err(
                format!("at most {PER_TICK_MAX} spawns, deals and calls are made in one place in a tick").into()
            );
        } else if self.is_far_ahead_of_store() {
            return Err("too many entities were spawned here since the store last answered".into());
        }
        let ids = self
            .from(self.mark())
            .ok_or("this place has used up its ids, and waits for the coordinator to give it more")?;
        self.next_serial.update(|serial| serial + 1);
        self.issued.set((tick, issued + 1));
        Ok(EntityId::from_bits(ids.start))
    }

    /// Ids for another cell to give out. `None` until a record has caught up, so that loans never use up its own.
    pub(super) fn lend(&mut self) -> Option<Range<u64>> {
        let Range { start, end } = self.from(self.mark())?;
        let count = LENT_AT_ONCE.min(end - start);
        (self.mark() + count - self.stored_serial <= UNSTORED_MAX / 2).then(|| {
            self.next_serial.update(|serial| serial + count);
            start..start + count
        })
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
    use pvw_world::IdBlock;

    #[test]
    fn the_next_owner_repeats_no_id_that_the_last_could_have_given_out() {
        let header = v1::CellHeader { epoch: 1, next_serial: 7, ..Default::default() };
        let old = IdAllocator::restore(CellId(1), Epoch(1), &header);
        let ticks = (0..).map(|count| Tick(count / u64::from(PER_TICK_MAX)));
        let last = ticks.map_while(|tick| old.fresh(tick).ok()).last().unwrap();
        assert!(old.is_short(Tick(1000)));
        assert!(IdAllocator::restore(CellId(1), Epoch(2), &header).fresh(Tick(0)).unwrap() > last);
    }

    #[test]
    fn a_stop_in_good_order_costs_no_ids_but_an_owner_that_stored_nothing_does() {
        let header = v1::CellHeader { epoch: 4, next_serial: 7, stopped: true, ..Default::default() };
        assert_eq!(
            [5, 6].map(|epoch| IdAllocator::restore(CellId(1), Epoch(epoch), &header).mark()),
            [7, 7 + UNSTORED_MAX]
        );
    }

    #[test]
    fn a_late_cell_goes_on_in_the_block_that_it_is_given_and_its_ids_lead_back_to_it() {
        let (cell, first) = (CellId::FIRST_LATE, CellId(CellId::FIRST_LATE.0 + 9));
        let header = v1::CellHeader { epoch: 1, next_serial: (1 << 23) - 1, ..Default::default() };
        let (mut ids, mut topology) = (IdAllocator::restore(cell, Epoch(1), &header), Topology::default());
        let last = ids.fresh(Tick(0)).unwrap();
        assert!(ids.is_short(Tick(0)) && ids.fresh(Tick(0)).is_err() && ids.blocks_needed() == 1);

        topology.id_blocks.insert(first, IdBlock { end: first.next(), owner: cell });
        ids.follow(cell, &topology);
        let next = ids.fresh(Tick(0)).unwrap();
        assert_eq!((next > last, topology.birth_cell(next), ids.blocks_needed()), (true, cell, 1));
    }
}
