//! What a bot does in the fight, beside walking.

use crate::audit::Audit;
use pvw_client::{Event, Session};
use pvw_sandbox::fight::REST_EVERY;
use pvw_sandbox::{Input, Reply, Sandbox};
use pvw_world::Quat;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const TURN_DEGREES_MAX: f32 = 5.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fight {
    /// Health and mana declare a staleness and a reach.
    pub is_bounded: bool,
}

pub(crate) struct Fighter {
    person: usize,
    /// `None` once it has enlisted.
    to_enlist: Option<Fight>,
    rng: fastrand::Rng,
    yaw: f32,
    ticks: u64,
    /// The numbers of its attacks that have had no reply, each with the tick at which it was sent.
    attacks: VecDeque<(u64, u64)>,
}

impl Fighter {
    pub fn new(person: usize, fight: Fight) -> Self {
        let rng = fastrand::Rng::with_seed(person as u64);
        Self { person, to_enlist: Some(fight), rng, yaw: 0.0, ticks: person as u64, attacks: VecDeque::new() }
    }

    /// Call it once a tick. It returns which way the bot faces.
    pub fn act(&mut self, session: &mut Session<Sandbox>, may_attack: bool) -> Quat {
        self.ticks += 1;
        if let Some(Fight { is_bounded }) = self.to_enlist {
            self.to_enlist.take_if(|_| session.send(&Input::Enlist { bounded: is_bounded }).is_ok());
        } else if may_attack
            && self.ticks.is_multiple_of(REST_EVERY.div_duration_f64(session.tick_length()).round() as u64)
        {
            let tick = session.view().tick();
            self.attacks.extend(session.send(&Input::Attack).map(|number| (number, tick)));
        }
        self.yaw += (self.rng.f32() * 2.0 - 1.0) * TURN_DEGREES_MAX.to_radians();
        Quat::from_rotation_y(self.yaw)
    }

    pub fn hear(&mut self, event: &Event<Sandbox>, session: &Session<Sandbox>, audit: &mut Audit) {
        match *event {
            Event::Joined => session.id().into_iter().for_each(|id| audit.hits.note_avatar(self.person, id)),
            Event::Committed { number, ref reply, .. } => {
                if let Some((_, sent)) = self.attacks.pop_front_if(|attack| attack.0 == number)
                    && *reply == Reply::Hit
                {
                    audit.hits.note_told(self.person, sent, session.view().tick());
                }
            }
            Event::Refused { number, .. } => drop(self.attacks.pop_front_if(|attack| attack.0 == number)),
            Event::Game(pvw_sandbox::Event::Hit { by, .. }) => audit.hits.note_heard(self.person, by),
            _ => {}
        }
    }
}
