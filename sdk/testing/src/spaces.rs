//! What a test can do with spaces, as an operator.

use super::World;
use pvw_coordinator::Call;
use pvw_game::{Game, NewSpace, Result};
use pvw_proto::v1;

impl<G: Game> World<G> {
    /// The names of those that can be entered, the oldest first.
    pub fn spaces(&self) -> Vec<String> {
        let open = self.cluster.topology().spaces.iter().filter(|(_, space)| !space.is_ending);
        open.map(|(_, space)| space.blueprint.name.clone()).collect()
    }

    /// Its entities are in the store alone, and so not among [`entities`](Self::entities).
    pub fn is_asleep(&self, space: &str) -> bool {
        let topology = self.cluster.topology();
        topology.spaces.named(space).is_some_and(|space| topology.is_asleep(space.root()))
    }

    /// Runs until it is there.
    pub fn create_space(&mut self, NewSpace(blueprint): NewSpace) -> Result {
        self.ask(Call::CreateSpace(v1::CreateSpaceRequest { blueprint: Some(blueprint.into()) })).map(drop)
    }

    /// Runs until it is gone.
    pub fn delete_space(&mut self, name: &str) -> Result {
        self.ask(Call::DeleteSpace(v1::DeleteSpaceRequest { name: name.into() })).map(drop)
    }

    /// Splits a space that is awake and in one cell. A sphere is halved by longitude and latitude in turn, and a
    /// layered space is first split between the layers 0 and 1.
    pub fn split_space(&mut self, name: &str, cells: usize) {
        let space = self.cluster.check(self.cluster.topology().spaces.open(name));
        self.divide(space, cells);
    }
}
