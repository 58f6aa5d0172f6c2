//! Traces each split, failover and move, from when it is committed until the cluster has carried it out.

use crate::membership::Membership;
use pvw_role::traces::TraceKey;
use pvw_world::{CellId, Epoch, Topology};
use std::collections::BTreeMap;
use tracing::Span;

#[derive(Debug)]
enum End {
    Settled { top: CellId, version: u64 },
    Runs(CellId, Epoch),
}

#[derive(Debug, Default)]
pub(crate) struct Traces {
    /// At most two for each cell.
    open: Vec<(End, Box<Span>)>,
    /// How many of each kind this coordinator has led.
    pub told: BTreeMap<&'static str, u64>,
}

impl Traces {
    pub fn begin(&mut self, before: &Topology, after: &Topology) {
        for (&cell, placement) in &after.cells {
            let split = after.tree.split_of(cell).filter(|split| !before.cells.contains_key(&split.children[0]));
            if let Some(split) = split {
                let span = TraceKey::Split { left: split.children[0].0 }.begin(after.world, "split");
                *self.told.entry("split").or_default() += 1;
                self.open.extend(span.map(|span| (End::Settled { top: cell, version: after.version }, span)));
            }
            if before.cells.get(&cell).is_some_and(|old| old.epoch != placement.epoch) {
                let name = if placement.predecessor.is_some() { "move" } else { "failover" };
                let span = TraceKey::opening(after, cell, placement.epoch).begin(after.world, name);
                *self.told.entry(name).or_default() += 1;
                self.open.extend(span.map(|span| (End::Runs(cell, placement.epoch), span)));
            }
        }
    }

    pub fn end_finished(&mut self, topology: &Topology, membership: &Membership) {
        self.open.retain(|(end, _)| match *end {
            End::Settled { top, version } => {
                topology.tree.split_of(top).is_some() && !membership.has_settled(topology, top, version)
            }
            End::Runs(cell, epoch) => {
                topology.cells.get(&cell).is_some_and(|it| it.epoch == epoch) && membership.of(topology, cell).is_none()
            }
        });
    }
}
