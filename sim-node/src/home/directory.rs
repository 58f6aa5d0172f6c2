//! Where each entity is that has left the cell that it was born in.

use crate::ledger::{Journaled, tables};
use crate::stored::Key;
use pvw_proto::v1;
use pvw_world::{CellId, EntityId, Topology};
use std::collections::BTreeMap;

#[derive(Debug)]
pub(super) struct Directory {
    locations: Journaled<EntityId, v1::Location>,
}

tables!(Directory: locations);

impl Directory {
    pub fn restore(locations: BTreeMap<EntityId, v1::Location>) -> Self {
        Self { locations: Journaled::new(Key::Location, locations) }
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
        if at.gone && at.updates >= at.handoffs {
            self.locations.remove(&id);
        }
    }

    pub fn get(&self, id: EntityId) -> Option<&v1::Location> {
        self.locations.get(&id)
    }

    /// The last that is known, with the entity's count of handoffs there. `None` if it is gone.
    pub fn owner_of(&self, id: EntityId, topology: &Topology) -> Option<(CellId, u64)> {
        match self.get(id) {
            Some(at) => (!at.gone).then_some((CellId(at.owner), at.handoffs)),
            None => topology.placement(id.birth_cell()).map(|_| (id.birth_cell(), 0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_update_neither_moves_an_entity_back_nor_brings_it_back() {
        let (mut directory, id) = (Directory::restore(BTreeMap::new()), EntityId::from_bits(7));
        let mut note = |(handoffs, owner)| {
            directory.note(v1::LocationUpdate { id: 7, handoffs, owner });
            (directory.owner_of(id, &Topology::default()).map(|(cell, _)| cell.0), directory.get(id).is_some())
        };
        let seen = [(3, Some(30)), (1, Some(10)), (3, None), (2, Some(20))].map(&mut note);
        assert_eq!(seen, [(Some(30), true), (Some(30), true), (None, true), (None, false)]);
    }
}
