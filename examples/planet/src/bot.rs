//! Walks round the planet. Bots go in pairs, side by side, each pair on a great circle of its own.

use crate::{Planet, RADIUS};
use pvw::client::{Bot, Error, Session};
use pvw::prelude::*;

const METRES_A_TICK: f64 = 0.5;
const APART_METRES: f64 = 3.0;

pub struct Walker {
    /// Where its circle leads from the x axis, and how far it keeps beside that.
    heading: DVec3,
    beside: DVec3,
    first_tick: Option<u64>,
}

impl Walker {
    /// The first pair follows the equator, and the second goes over both poles.
    pub fn new(number: usize) -> Self {
        let tilt = [0.0, 90.0].get(number / 2).copied().unwrap_or((number / 2) as f64 * 37.0).to_radians();
        let heading = DVec3::new(0.0, tilt.sin(), tilt.cos());
        Self { heading, beside: heading.cross(DVec3::X) * APART_METRES * (number % 2) as f64, first_tick: None }
    }
}

impl Bot<Planet> for Walker {
    fn options(&self) -> Option<DVec3> {
        Some(DVec3::X * RADIUS + self.beside)
    }

    fn act(&mut self, client: &mut Session<Planet>) -> Result<(), Error> {
        let tick = client.view().tick();
        let angle = (tick - *self.first_tick.get_or_insert(tick)) as f64 * METRES_A_TICK / RADIUS;
        client.move_to(Pose::at((DVec3::X * angle.cos() + self.heading * angle.sin()) * RADIUS + self.beside))
    }
}
