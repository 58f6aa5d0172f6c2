//! Walks through the gate, loots the chest if it is still there, takes the stairs, and starts again.

use crate::{Dungeon, GATE, HOARD, STAIRS};
use pvw::client::{Bot, Error, Session};
use pvw::prelude::*;

/// With its party's number.
pub struct Raider(pub u32);

impl Bot<Dungeon> for Raider {
    fn options(&self) -> Option<u32> {
        Some(self.0)
    }

    fn act(&mut self, client: &mut Session<Dungeon>) -> Result<(), Error> {
        let here = client.position().unwrap_or_default();
        let has_chest = client.view().entities().any(|entity| entity.kind() == "chest");
        if has_chest && here.distance(HOARD) < 1.0 && client.open_inputs() == 0 {
            client.send(&())?;
        }
        let goal = match client.space() {
            "main" => GATE,
            _ if has_chest => HOARD,
            _ => STAIRS,
        };
        client.move_to(Pose::at(here.move_towards(goal, 0.4)))
    }
}
