//! What a game adds to the summaries that far viewers get.

use crate::{Audience, Component, Game, Neighbour, Rules};
use pvw_feed::summary::TALLIES_MAX;
use serde::{Deserialize, Serialize};

/// Shows its entity in summaries, with its kind and name. Where not all fit, those of the highest rank are kept.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Landmark(pub u32);

impl Component for Landmark {
    const NAME: &'static str = "pvw.landmark";
    const AUDIENCE: Audience = Audience::Public;
}

impl<G: Game> Rules<G> {
    /// A number that summaries add up for each cluster, such as 1 for each entity of the red team. There are at most
    /// eight. `count` runs for every entity once a second while anyone is watching, and sees only what is public.
    pub fn tally(&mut self, name: &'static str, count: fn(&G, Neighbour<'_>) -> u64) -> &mut Self {
        let is_taken = self.tallies.iter().any(|(other, _)| *other == name);
        self.tallies.push((name, count));
        if self.tallies.len() == TALLIES_MAX + 1 {
            self.faults.push(format!("a game has at most {TALLIES_MAX} tallies"));
        }
        self.check_name("tallies", name, is_taken)
    }
}
