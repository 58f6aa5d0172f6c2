//! A round planet. Players and handlers have ordinary positions and distances, and only the machines know that it is
//! round. Run it with `cargo run -p planet -- dev --bots 20`.

mod bot;
#[cfg(test)]
mod tests;

use pvw::prelude::*;
use pvw::{Geometry, WhenEmpty};
use std::time::Duration;

const PLANET: &str = "planet";
const RADIUS: f64 = 100.0;
/// In metres a second.
const SPEED_MAX: f64 = 30.0;

struct Planet;

impl Game for Planet {
    const NAME: &'static str = "planet";
    const WATCHABLE: bool = true;
    type Settings = ();
    /// The direction from the planet's centre to where a newcomer lands.
    type Join = Option<DVec3>;
    /// Asks who is near.
    type Input = ();
    type Reply = Vec<String>;
    type Event = ();

    fn declare(rules: &mut Rules<Self>) {
        rules.world(|_, world| {
            world.create_space(NewSpace::new(PLANET).geometry(Geometry::Sphere(RADIUS)).when_empty(WhenEmpty::Stay))
        });
    }

    fn join(&self, player: &mut Context<Self>, direction: Option<DVec3>, _first_visit: bool) -> Result {
        let landing = direction.unwrap_or_default().normalize_or(DVec3::X) * RADIUS;
        if player.space() == PLANET { Ok(()) } else { player.travel(PLANET, Pose::at(landing)) }
    }

    /// Keeps each on the ground.
    fn movement(&self, _: Neighbour, _: Land, pose: &mut Pose, wanted: Pose, elapsed: Duration) {
        let stepped = pose.position.move_towards(wanted.position, SPEED_MAX * elapsed.as_secs_f64());
        *pose = Pose { position: stepped.normalize_or(DVec3::X) * RADIUS, ..wanted };
    }

    fn input(&self, player: &mut Context<Self>, _: ()) -> Result<Vec<String>> {
        Ok(player.nearby(Self::RANGE).iter().map(|other| other.name().into()).collect())
    }
}

fn main() -> std::process::ExitCode {
    pvw::Program::new(Planet).bots(bot::Walker::new).run()
}
