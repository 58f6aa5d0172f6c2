//! Flies from place to place, and shoots at the nearest ship where it sees it.

use crate::{ARENA_METRES, Battle, Hull, Input};
use pvw::Random;
use pvw::client::{Bot, Error, Session};
use pvw::prelude::*;

pub struct Ace {
    random: Random,
    goal: DVec3,
}

impl Ace {
    pub fn new(number: usize) -> Self {
        Self { random: Random::new(number as u64), goal: DVec3::ZERO }
    }
}

impl Bot<Battle> for Ace {
    fn options(&self) -> Option<DVec3> {
        None
    }

    fn act(&mut self, client: &mut Session<Battle>) -> Result<(), Error> {
        let Some(here) = client.predicted().map(|pose| pose.position) else { return Ok(()) };
        if here.distance(self.goal) < 10.0 {
            self.goal = [(); 3].map(|()| self.random.within(-ARENA_METRES..ARENA_METRES)).into();
        }
        let foes = client.view().with::<Hull>().filter(|(ship, _)| Some(ship.id()) != client.controlled());
        let rays = foes.map(|(ship, _)| Ray::between(here, client.drawn(ship).position));
        let nearest = rays.min_by(|a, b| a.length.total_cmp(&b.length)).filter(|ray| ray.length < Battle::RANGE);
        if let Some(ray) = nearest.filter(|_| self.random.chance(0.05)) {
            client.send_aimed(&Input::Fire(ray), ray)?;
        }
        client.steer(Controls::new((self.goal - here).as_vec3()))
    }
}
