//! Chases when it is it, and otherwise roams.

use crate::{FIELD, It, Tag};
use pvw::Random;
use pvw::client::{Bot, Error, Session};
use pvw::prelude::*;

pub struct Runner {
    random: Random,
    goal: DVec3,
}

impl Runner {
    pub fn new(number: usize) -> Self {
        Self { random: Random::new(number as u64), goal: DVec3::ZERO }
    }
}

impl Bot<Tag> for Runner {
    fn options(&self) {}

    fn act(&mut self, client: &mut Session<Tag>) -> Result<(), Error> {
        let (me, here) = (client.id(), client.predicted().unwrap_or_default().position);
        let it = client.view().with::<It>().next().map(|(player, It)| player.id());
        if it == me {
            let others = client.view().entities().filter(|other| Some(other.id()) != me).map(|other| other.position());
            self.goal = others.min_by(|a, b| a.distance(here).total_cmp(&b.distance(here))).unwrap_or(here);
        } else if here.distance(self.goal) < 1.0 {
            self.goal = FIELD.to_array().map(|half| self.random.within(-half..half)).into();
        }
        if it.is_none() && self.random.chance(0.01) {
            client.send(&())?;
        }
        client.steer(Controls::new((self.goal - here).as_vec3()))
    }
}
