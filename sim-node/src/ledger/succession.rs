//! Works out when the earlier owners of a cell can no longer commit, so that what guards against them can go.

use super::Draft;
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Topology};

#[derive(Debug)]
pub(super) struct Succession {
    epoch: Epoch,
    /// A version of the topology in which this owner is the only one.
    alone_in: Option<u64>,
    /// The same of an earlier owner, with its epoch. A space may sleep again before the floor has come that far.
    earlier: Option<(Epoch, u64)>,
}

impl Succession {
    pub fn restore(epoch: Epoch, header: &v1::CellHeader) -> Self {
        Self {
            epoch,
            alone_in: None,
            earlier: (header.sealed_by > 0).then_some((Epoch(header.sealed_below), header.sealed_by)),
        }
    }

    /// Gives the epoch before which no owner can commit, if there is news of that.
    pub fn follow(&mut self, cell: CellId, topology: &Topology) -> Option<Epoch> {
        if topology.cells.get(&cell).is_some_and(|placement| placement.predecessor.is_none()) {
            self.alone_in.get_or_insert(topology.version);
        }
        let earlier = self.earlier.take_if(|(_, version)| *version <= topology.floor).map(|(epoch, _)| epoch);
        self.alone_in.filter(|&version| version <= topology.floor).map(|_| self.epoch).or(earlier)
    }

    /// What the topology's floor must reach. The first owner follows nobody.
    pub fn floor_needed(&self) -> u64 {
        self.alone_in.filter(|_| self.epoch > Epoch::FIRST).unwrap_or_default()
    }

    pub fn write(&self, draft: &mut Draft) {
        let (Epoch(below), by) =
            self.earlier.or(self.alone_in.map(|version| (self.epoch, version))).unwrap_or_default();
        (draft.header.sealed_below, draft.header.sealed_by) = (below, by);
    }
}
