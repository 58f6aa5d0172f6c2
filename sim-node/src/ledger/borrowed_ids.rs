//! Ids that other cells have lent this one.
//!
//! An id names the cell that its entity is born in, which is how a message finds it. What an entity spawns during its
//! handoff is born in the receiver, and so needs an id of that cell's.

use pvw_proto::v1;
use pvw_world::{CellId, EntityId, Topology};
use std::cell::Cell;
use std::collections::BTreeMap;

/// With fewer left, more are asked for.
const LOW: u64 = 1024;

/// By lender: the next id, and the first that is not lent.
#[derive(Debug, Default)]
pub(crate) struct BorrowedIds(BTreeMap<CellId, (Cell<u64>, u64)>);

impl BorrowedIds {
    pub fn is_low(&self, lender: CellId) -> bool {
        self.0.get(&lender).is_none_or(|(next, end)| end.saturating_sub(next.get()) < LOW)
    }

    /// A lender's ids only rise, so a packet that is repeated or late brings none.
    pub(super) fn take(&mut self, lender: CellId, lent: &v1::LentIds) {
        if self.0.get(&lender).is_none_or(|&(_, end)| end <= lent.first) {
            self.0.insert(lender, (lent.first.into(), lent.end));
        }
    }

    pub fn fresh(&self, lender: CellId) -> Option<EntityId> {
        let (next, _) = self.0.get(&lender).filter(|(next, end)| next.get() < *end)?;
        Some(EntityId::from_bits(next.replace(next.get() + 1)))
    }

    pub(super) fn follow(&mut self, topology: &Topology) {
        self.0.retain(|&lender, _| !topology.is_retired(lender));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_id_is_given_twice_however_packets_are_repeated() {
        let (mut ids, lender, mut given) = (BorrowedIds::default(), CellId(20), Vec::new());
        for first in [0, 0, 10, 0, 10] {
            ids.take(lender, &v1::LentIds { request: None, first, end: first + 2 });
            given.extend(std::iter::from_fn(|| ids.fresh(lender)));
        }
        assert_eq!(given, [0, 1, 10, 11].map(EntityId::from_bits));
    }
}
