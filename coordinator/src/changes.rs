//! The edits that make one topology from the last, and the choice of a sim for a cell.

use pvw_world::{CellId, Epoch, Member, Placement, Planes, Role, Split, Topology};

/// A topology in the making.
#[derive(Debug)]
pub(crate) struct Draft {
    pub topology: Topology,
    reasons: Vec<String>,
}

impl Draft {
    pub fn after(topology: &Topology) -> Self {
        Self { topology: Topology { version: topology.version + 1, ..topology.clone() }, reasons: Vec::new() }
    }

    pub fn because(&mut self, reason: String) {
        self.reasons.push(reason);
    }

    pub fn is_empty(&self) -> bool {
        self.reasons.is_empty()
    }

    /// `None` if nothing has changed.
    pub fn finish(self) -> Option<Topology> {
        (!self.is_empty()).then(|| Topology { reason: self.reasons.join("; "), ..self.topology })
    }

    /// The sims that take cells, best first: those with the fewest leaves, then those furthest from the sim of
    /// `guard`, which is to be the standby, then those with the fewest other cells of the kind.
    /// Each comes with its number of leaves, which is zero in the pool.
    fn candidates(&self, for_home: bool, guard: Option<CellId>) -> Vec<(usize, &String)> {
        let Topology { tree, cells, members, .. } = &self.topology;
        let standby = guard.and_then(|guard| members.get_key_value(&cells.get(&guard)?.sim));
        let weigh = |name: &String, sim: &Member| {
            let hosted =
                cells.iter().filter(|(_, placement)| placement.successor.as_ref().unwrap_or(&placement.sim) == name);
            let leaves = hosted.clone().filter(|(cell, _)| !for_home && tree.is_leaf(**cell)).count();
            let nearness =
                standby.map(|(other, standby)| (other == name, standby.node == sim.node, standby.zone == sim.zone));
            (leaves, nearness, hosted.filter(|(cell, _)| cell.is_home() == for_home).count())
        };
        let sims = self.topology.members_in(Role::Sim).filter(|(_, sim)| !sim.draining);
        let mut ranked: Vec<_> = sims.map(|(name, sim)| (weigh(name, sim), name)).collect();
        ranked.sort();
        ranked.into_iter().map(|((leaves, ..), name)| (leaves, name)).collect()
    }

    pub fn best_sim_for(&self, cell: CellId) -> Option<String> {
        self.candidates(cell.is_home(), self.topology.tree.parent(cell)).first().map(|&(_, name)| name.clone())
    }

    /// The sims that host no leaf, best first for a child of `parent`.
    pub fn pool(&self, parent: Option<CellId>) -> Vec<String> {
        self.candidates(false, parent)
            .into_iter()
            .filter(|&(leaves, _)| leaves == 0)
            .map(|(_, name)| name.clone())
            .collect()
    }

    pub fn place(&mut self, cell: CellId, sim: String) {
        self.topology.cells.insert(cell, Placement { sim, epoch: Epoch::FIRST, ..Placement::default() });
        self.topology.next_cell = self.topology.next_cell.max(CellId(cell.0 + 1));
    }

    /// The children go to pool sims. If there are too few, the parent's own sim has just become one.
    pub fn split(&mut self, cell: CellId, planes: Planes, why: &str) -> Result<[CellId; 2], String> {
        let children = [0, 1].map(|side| CellId(self.topology.next_cell.0 + side));
        if children[1] > CellId::MAX {
            return Err(format!("this world has used all {} cell ids", CellId::MAX.0));
        }
        if self.best_sim_for(cell).is_none() {
            return Err("no sim can take cells; start one".into());
        }
        let mut pool = self.pool(Some(cell)).into_iter();
        self.topology.tree.split(cell, Split { planes, children }).map_err(|error| error.to_string())?;
        let sims = children.map(|child| {
            let sim = pool.next().or_else(|| self.best_sim_for(child)).unwrap_or_default();
            self.place(child, sim.clone());
            format!("{child} on {sim}")
        });
        self.because(format!(
            "split {cell} at {} = {:.2} into {}: {why}",
            planes.axis,
            planes.middle(),
            sims.join(" and ")
        ));
        Ok(children)
    }

    pub fn merge(&mut self, cell: CellId, why: &str) -> Result<(), String> {
        let removed = self.topology.tree.merge(cell).map_err(|error| error.to_string())?;
        for (id, placement) in &mut self.topology.cells {
            if removed.contains(id) || placement.heir.is_some_and(|heir| removed.contains(&heir)) {
                placement.heir = Some(cell);
            }
        }
        self.because(format!("merged all below {cell} into it: {why}"));
        Ok(())
    }

    pub fn move_border(&mut self, cell: CellId, planes: Planes, why: &str) -> Result<(), String> {
        self.topology.tree.move_border(cell, planes).map_err(|error| error.to_string())?;
        self.because(format!("moved the border in {cell} to {} = {:.2}: {why}", planes.axis, planes.middle()));
        Ok(())
    }

    /// Has `sim` read the cell ahead, to take it over once it has.
    pub fn start_move(&mut self, cell: CellId, sim: String, why: &str) {
        self.because(format!("warming {cell} on {sim}: {why}"));
        self.topology.cells.entry(cell).and_modify(|placement| placement.successor = Some(sim));
    }

    /// Gives the cell a new epoch on `sim`, which waits for the last record of `predecessor` if there is one.
    pub fn grant(&mut self, cell: CellId, sim: String, predecessor: Option<String>) {
        let Some(placement) = self.topology.cells.get_mut(&cell) else { return };
        let epoch = placement.epoch.next();
        self.reasons.push(format!("{cell} goes to {sim} for {epoch}"));
        *placement = Placement { sim, epoch, successor: None, predecessor, ..*placement };
    }
}
