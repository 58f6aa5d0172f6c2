//! The cells near a mirror's interest, so that a small change to that need not look at every cell of a large world.

use pvw_world::{CellId, PatchRect, SpaceId, Topology};

/// In patches.
const MARGIN: u32 = 16;

#[derive(Debug, Default)]
pub(super) struct NearbyCells {
    /// The version of the topology and the area that they were chosen by.
    chosen_by: Option<(u64, PatchRect)>,
    cells: Vec<(CellId, PatchRect)>,
}

impl NearbyCells {
    /// At least all whose reach meets `rect`, each with that.
    pub fn around(&mut self, rect: PatchRect, space: SpaceId, topology: &Topology) -> &[(CellId, PatchRect)] {
        if self.chosen_by.is_none_or(|(version, area)| version != topology.version || area.union(rect) != area) {
            let (area, with_reach) = (rect.grown(MARGIN), |cell| Some((cell, topology.reach_of(cell)?)));
            self.cells = topology.cells_in(space).filter_map(with_reach).filter(|it| it.1.intersects(area)).collect();
            self.chosen_by = Some((topology.version, area));
        }
        &self.cells
    }
}
