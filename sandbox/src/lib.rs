//! The reference game: players join, walk, build, chat and leave. It uses the public `Game` API and nothing else.

mod critters;

use pvw_game::{Audience, Chunk, Component, Context, DVec3, Game, Listeners, Neighbour, Pose, Result, Rules};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The top of flat ground.
pub const GROUND_Y: f64 = 64.0;
/// In metres a second, outside creative mode.
pub const SPEED_MAX: f64 = 10.0;
/// How far from a player a block may be edited: in metres, and in creative mode in chunks along the ground.
pub const REACH_METRES: f64 = 6.0;
pub const CREATIVE_REACH_CHUNKS: u64 = 8;
pub const CHAT_CHARS_MAX: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    settings: Settings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub terrain: Terrain,
    /// Players fly, go anywhere at once, and choose where they join.
    pub creative: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Terrain {
    #[default]
    Flat,
    Empty,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Join {
    /// Heeded in creative mode only.
    pub at: Option<DVec3>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Chat(String),
    Wave,
    /// Does nothing but get its reply.
    Ping,
    SetBlock {
        pos: [i64; 3],
        block: String,
    },
    /// In creative mode: up to 1,000 critters, which wander for ever over this much ground around the player.
    Release {
        count: u32,
        size: [f32; 2],
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Said,
    Built,
    Pong,
    Released,
    /// How often the player has waved in this visit.
    Waved(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Chat { from: String, text: String },
}

/// How often a player has waved in this visit. Clients play the gesture when it rises.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Waves(pub u64);

impl Component for Waves {
    const NAME: &'static str = "waves";
    const AUDIENCE: Audience = Audience::Public;
}

impl Settings {
    fn follow(&self, pose: &mut Pose, mut wanted: Pose, elapsed: Duration) {
        if !self.creative {
            if self.terrain == Terrain::Flat {
                wanted.position.y = GROUND_Y;
            }
            wanted.position = pose.position.move_towards(wanted.position, SPEED_MAX * elapsed.as_secs_f64());
        }
        *pose = wanted;
    }
}

impl Sandbox {
    fn can_reach(&self, from: DVec3, block: [i64; 3]) -> bool {
        if self.settings.creative {
            [0, 2]
                .into_iter()
                .all(|axis| (from[axis].floor() as i64 >> 4).abs_diff(block[axis] >> 4) <= CREATIVE_REACH_CHUNKS)
        } else {
            from.distance(DVec3::from_array(block.map(|part| part as f64 + 0.5))) <= REACH_METRES
        }
    }
}

impl Game for Sandbox {
    const NAME: &'static str = "sandbox";

    type Settings = Settings;
    type Join = Join;
    type Input = Input;
    type Reply = Reply;
    type Event = Event;

    fn declare(rules: &mut Rules<Self>) {
        rules.component::<Waves>().component::<critters::Wander>();
    }

    fn configure(&mut self, settings: Settings) {
        self.settings = settings;
    }

    fn join(&self, player: &mut Context<'_, Self>, join: Join, first_visit: bool) -> Result {
        player.remove::<Waves>();
        let chosen = join.at.filter(|_| self.settings.creative);
        match chosen.or(first_visit.then_some(DVec3::Y * GROUND_Y)) {
            Some(position) => player.set_pose(Pose::at(position)),
            None => Ok(()),
        }
    }

    fn ground(&self, _: [i32; 2]) -> Chunk {
        let top = GROUND_Y as i64;
        match self.settings.terrain {
            Terrain::Flat => Chunk::flat(&[("stone", top - 4), ("dirt", top - 1), ("grass_block", top)]),
            Terrain::Empty => Chunk::default(),
        }
    }

    fn movement(&self, _: Neighbour<'_>, pose: &mut Pose, wanted: Pose, elapsed: Duration) {
        self.settings.follow(pose, wanted, elapsed);
    }

    fn tick(&self, critter: &mut Context<'_, Self>) -> Result {
        critters::wander(critter)
    }

    fn input(&self, player: &mut Context<'_, Self>, input: Input) -> Result<Reply> {
        match input {
            Input::Chat(text) if text.chars().count() > CHAT_CHARS_MAX => {
                Err(format!("a chat line has at most {CHAT_CHARS_MAX} characters").into())
            }
            Input::Chat(text) => {
                player.tell(Listeners::Everyone, &Event::Chat { from: player.name().into(), text })?;
                Ok(Reply::Said)
            }
            Input::SetBlock { pos, .. } if !self.can_reach(player.pose().position, pos) => {
                Err("that block is out of reach".into())
            }
            Input::SetBlock { block, .. } if !block.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_')) => {
                Err("a block's name is in lower case letters, digits and _, with no prefix, such as stone".into())
            }
            Input::SetBlock { pos, block } => player.set_block(pos, &block).map(|()| Reply::Built),
            Input::Release { .. } if !self.settings.creative => {
                Err("only creative players can release critters".into())
            }
            Input::Release { count, size } => critters::release(player, count, size).map(|()| Reply::Released),
            Input::Ping => Ok(Reply::Pong),
            Input::Wave => {
                let waves = player.get::<Waves>()?.unwrap_or_default().0 + 1;
                player.set(&Waves(waves))?;
                Ok(Reply::Waved(waves))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_creative_players_fly_or_outrun_the_limit() {
        let reached = |terrain, creative| {
            let mut pose = Pose::at(DVec3::Y * GROUND_Y);
            let wanted = Pose::at(DVec3::new(40.0, GROUND_Y - 30.0, 0.0));
            Settings { terrain, creative }.follow(&mut pose, wanted, Duration::from_millis(500));
            pose.position.round().to_array()
        };
        assert_eq!(reached(Terrain::Flat, false), [5.0, 64.0, 0.0]);
        assert_eq!(reached(Terrain::Empty, false), [4.0, 61.0, 0.0]);
        assert_eq!(reached(Terrain::Flat, true), [40.0, 34.0, 0.0]);
    }
}
