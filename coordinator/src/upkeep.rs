//! The changes that take no judgement: admitting and dropping processes, and taking each move its next step.

use crate::census::Census;
use crate::changes::Draft;
use pvw_proto::v1;
use pvw_world::{CellId, Member, Placement, Time};
use std::time::Duration;

impl Draft {
    pub fn admit(&mut self, census: &Census) {
        for (name, presence) in &census.present {
            let member = &presence.member;
            if self.topology.members.get(name).is_some_and(|listed| listed.incarnation == member.incarnation) {
                continue;
            }
            self.topology.members.insert(name.clone(), member.clone());
            self.because(format!("{} {name} joined", member.role));
            self.release(name);
            // What its former self had, it recovers like any other sim would.
            for cell in self.cells_where(|placement| placement.sim == *name) {
                self.grant(cell, name.clone(), None);
            }
        }
    }

    pub fn found_world(&mut self, world: u64) {
        self.topology.world = world;
        for cell in std::iter::once(self.topology.tree.root()).chain(CellId::homes()) {
            self.place(cell, self.best_sim_for(cell).unwrap_or_default());
        }
        self.because("the world began".into());
    }

    pub fn drop_silent(&mut self, now: Time, census: &mut Census, timeout: Duration) {
        let is_silent = |name: &String, _: &mut Member| census.silence(now, name) > timeout;
        for (name, _) in self.topology.members.extract_if(.., is_silent).collect::<Vec<_>>() {
            census.present.remove(&name);
            self.release(&name);
            self.because(format!("{name} has been silent for {} ms", timeout.as_millis()));
        }
    }

    /// Nothing waits for this process any longer.
    fn release(&mut self, name: &String) {
        for placement in self.topology.cells.values_mut() {
            placement.successor.take_if(|sim| sim == name);
            placement.predecessor.take_if(|sim| sim == name);
        }
    }

    fn cells_where(&self, test: impl Fn(&Placement) -> bool) -> Vec<CellId> {
        self.topology.cells.iter().filter(|(_, placement)| test(placement)).map(|(&cell, _)| cell).collect()
    }

    pub fn advance_cells(&mut self, census: &Census) {
        for (cell, placement) in self.topology.cells.clone() {
            let stage = census.of(&self.topology, cell).map(v1::CellReport::stage);
            let is_draining = |sim: &String| self.topology.members.get(sim).map(|member| member.draining);
            match (placement.successor, is_draining(&placement.sim)) {
                _ if stage == Some(v1::Stage::Closed) && placement.heir.is_some() => {
                    self.topology.cells.remove(&cell);
                    self.because(format!("{cell} has retired"));
                }
                (successor, None) => {
                    if let Some(sim) = successor.or_else(|| self.best_sim_for(cell)) {
                        self.grant(cell, sim, None);
                    }
                }
                _ if stage.is_none() => {}
                _ if placement.predecessor.is_some() => {
                    self.topology.cells.entry(cell).and_modify(|placement| placement.predecessor = None);
                    self.because(format!("{cell} runs on {}", placement.sim));
                }
                (Some(successor), _) if is_draining(&successor) == Some(true) => {
                    self.topology.cells.entry(cell).and_modify(|placement| placement.successor = None);
                    self.because(format!("{successor} is draining, so {cell} will not go there"));
                }
                (Some(successor), _) if census.is_warm(&successor, cell) => {
                    self.grant(cell, successor, Some(placement.sim))
                }
                (None, Some(true)) => {
                    if let Some(sim) = self.best_sim_for(cell) {
                        self.start_move(cell, sim, &format!("{} is draining", placement.sim));
                    }
                }
                _ => {}
            }
        }
    }
}
