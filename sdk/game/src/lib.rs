//! The API that a pvw game is written against.
//!
//! A game implements [`Game`] as if for one server. Each handler is given one entity, through a [`Context`]: it may
//! change that entity, read those near it, and affect any other by a message. It never names a cell.

#![warn(missing_docs)]

mod component;
mod context;
#[doc(hidden)]
pub mod host;
mod neighbour;
mod refusal;

pub use component::{Audience, Component};
pub use context::{Context, NewEntity};
pub use neighbour::Neighbour;
pub use pvw_world::{BadPose, Chunk, DVec3, EntityId, Pose, Quat, Vec3};
pub use refusal::{Refusal, Result};

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// Anything that serde can write and read back.
pub trait Data: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Data for T {}

/// Why a session is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parting {
    /// The client said so, or broke the protocol.
    Left,
    /// The connection was lost, and the client did not resume in time.
    Dropped,
    /// The player logged in from somewhere else.
    Replaced,
}

/// The rules of a world. Handlers keep no state in `self`: any of many processes may run the next one.
///
/// What a handler writes and sends is staged, and dropped if it returns an error or panics.
#[allow(unused_variables)]
pub trait Game: Send + Sync + Sized + 'static {
    /// Also the section that its settings are in.
    const NAME: &'static str;
    /// How far [`Context::nearby`] can see, in metres.
    const RANGE: f64 = 16.0;

    /// Read from the command line, the environment and the config file.
    type Settings: Data + Default;
    /// What a client says when it joins.
    type Join: Data;
    /// What a client asks its avatar to do.
    type Input: Data;
    /// What it gets back once that is stored.
    type Reply: Data;
    /// What entities send each other.
    type Message: Data;
    /// What every client is told.
    type Event: Data;

    /// Called once, before any handler.
    fn configure(&mut self, settings: Self::Settings) {}

    /// A player enters. One who has been here before is where they left, with what they had.
    fn join(&self, avatar: &mut Context<'_, Self>, options: Self::Join, first_visit: bool) -> Result;

    /// The player's session is over. The avatar is put away until they return.
    fn leave(&self, avatar: &mut Context<'_, Self>, why: Parting) -> Result {
        Ok(())
    }

    /// Nothing has been heard from the player for five seconds, or they are back. The avatar stays meanwhile.
    fn connection(&self, avatar: &mut Context<'_, Self>, is_connected: bool) -> Result {
        Ok(())
    }

    /// The untouched land of the 16 x 16 m column at `[x, z]`, counted in chunks. It must always be the same.
    fn ground(&self, chunk: [i32; 2]) -> Chunk {
        Chunk::default()
    }

    /// Decides how far to follow the newest pose that the client wants, `elapsed` (at most a second) after the last.
    fn movement(&self, pose: &mut Pose, wanted: Pose, elapsed: Duration) {
        *pose = wanted;
    }

    /// Runs once for each input, in the order sent.
    fn input(&self, avatar: &mut Context<'_, Self>, input: Self::Input) -> Result<Self::Reply>;

    /// Runs once for each message, wherever the entity has gone. An absent player's messages wait for their return.
    fn message(&self, entity: &mut Context<'_, Self>, from: EntityId, message: Self::Message) -> Result {
        Ok(())
    }

    /// A message that this entity sent has come back, because `to` is gone or its mail is full.
    fn returned(&self, entity: &mut Context<'_, Self>, to: EntityId, message: Self::Message) -> Result {
        Ok(())
    }

    /// Runs every tick for each entity that is [ticking](Context::set_ticking). While the entity is changing
    /// machines, which normally takes a tick or two, it is skipped.
    fn tick(&self, entity: &mut Context<'_, Self>) -> Result {
        Ok(())
    }
}
