//! How a sim runs a game without knowing its types. Internal to pvw, and not kept compatible.

#![allow(missing_docs)]

pub use crate::component::shown;
use crate::{Audience, Context, DVec3, EntityId, Game, Parting, Pose, Result};
use bytes::Bytes;
use pvw_feed::frame::BODY_BYTES_MAX;
use pvw_feed::{Appearance, ComponentRef, Secrets, Sighting};
use pvw_world::{Chunk, Patch, Tick};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// The kind of every avatar.
pub const PLAYER: &str = "player";
/// Deep enough for any honest value, and too shallow for a client to overflow the stack.
const NESTING_MAX: usize = 64;

/// MessagePack with field names, so that any language can read it and fields can be added.
pub fn encode(what: &str, value: &impl Serialize, limit: usize) -> Result<Bytes> {
    let bytes = rmp_serde::to_vec_named(value).map_err(|error| format!("{what} cannot be encoded: {error}"))?;
    if bytes.len() > limit {
        return Err(format!("{what} takes {} bytes, and the limit is {limit}", bytes.len()).into());
    }
    Ok(bytes.into())
}

pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(NESTING_MAX);
    T::deserialize(&mut decoder).map_err(|error| format!("{what} cannot be decoded: {error}").into())
}

/// An encoded component.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub name: String,
    pub version: u32,
    pub audience: Audience,
    pub value: Bytes,
}

impl Stored {
    pub fn as_ref(&self) -> ComponentRef<'_> {
        ComponentRef { name: &self.name, version: self.version, value: &self.value }
    }
}

/// Who sees what of an entity, and what its player follows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ties {
    /// `None` if it is its own.
    pub owner: Option<EntityId>,
    pub groups: Vec<String>,
    pub pins: Vec<EntityId>,
}

/// The part of an entity that a game sees.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    pub id: EntityId,
    pub kind: String,
    pub name: String,
    pub pose: Pose,
    pub components: Vec<Stored>,
    pub ties: Ties,
    pub ticking: bool,
}

impl Body {
    pub fn appearance(&self) -> Appearance {
        let meant_for =
            |audience| self.components.iter().filter(move |each| each.audience == audience).map(Stored::as_ref);
        let mut appearance = Appearance::new(&self.kind, &self.name, meant_for(Audience::Public));
        let [for_groups, for_owner] = [Audience::Group, Audience::Owner].map(|few| ComponentRef::pack(meant_for(few)));
        let Ties { owner, groups, pins } = self.ties.clone();
        if !(for_groups.is_empty() && for_owner.is_empty() && groups.is_empty() && pins.is_empty()) {
            appearance.secrets =
                Some(Secrets { owner: owner.unwrap_or(self.id), groups, pins, for_groups, for_owner }.into());
        }
        appearance
    }
}

/// All that a handler did.
#[derive(Debug, Default)]
pub struct Effects {
    pub pose: Option<Pose>,
    pub components: Option<Vec<Stored>>,
    pub ties: Option<Ties>,
    pub ticking: Option<bool>,
    pub despawn: bool,
    pub spawns: Vec<Body>,
    pub messages: Vec<(EntityId, Bytes)>,
    pub events: Vec<Bytes>,
    pub edits: Vec<([i64; 3], String)>,
    pub reply: Bytes,
}

pub trait Surroundings {
    fn tick(&self) -> Tick;
    fn tick_length(&self) -> Duration;
    /// The id of the `nth` entity that this handler spawns.
    fn fresh_id(&self, nth: u64) -> Option<EntityId>;
    /// Shows at least all entities within `metres`, some perhaps twice, each with its age in ticks.
    fn visit(&self, centre: DVec3, metres: f64, each: &mut dyn FnMut(&Sighting, u64));
}

#[derive(Clone, Copy, Debug)]
pub enum Call<'a> {
    Join { options: &'a [u8], first_visit: bool },
    Leave(Parting),
    Connection(bool),
    Input(&'a [u8]),
    Message(EntityId, &'a [u8]),
    Returned(EntityId, &'a [u8]),
    Tick,
}

pub trait Logic: Send + Sync {
    fn range(&self) -> f64;
    /// Air if the game panics.
    fn untouched(&self, chunk: Patch) -> Chunk;
    fn run(&self, call: Call<'_>, body: &Body, surroundings: &dyn Surroundings) -> Result<Effects>;
    /// Stays put if the game panics or makes a pose that is not usable.
    fn step(&self, pose: Pose, wanted: Pose, elapsed: Duration) -> Pose;
}

impl<G: Game> Logic for G {
    fn range(&self) -> f64 {
        G::RANGE
    }

    fn untouched(&self, chunk: Patch) -> Chunk {
        catch_unwind(AssertUnwindSafe(|| self.ground([chunk.x, chunk.z]))).unwrap_or_default()
    }

    fn run(&self, call: Call<'_>, body: &Body, surroundings: &dyn Surroundings) -> Result<Effects> {
        let mut context = Context::<G>::new(body, surroundings);
        let entity = &mut context;
        let handle = || match call {
            Call::Join { options, first_visit } => self.join(entity, decode("the join", options)?, first_visit),
            Call::Leave(why) => self.leave(entity, why),
            Call::Connection(is_connected) => self.connection(entity, is_connected),
            Call::Input(input) => {
                let reply = self.input(entity, decode("the input", input)?)?;
                encode("the reply", &reply, BODY_BYTES_MAX).map(|reply| entity.effects.reply = reply)
            }
            Call::Message(from, message) => self.message(entity, from, decode("the message", message)?),
            Call::Returned(to, message) => self.returned(entity, to, decode("the message", message)?),
            Call::Tick => self.tick(entity),
        };
        catch_unwind(AssertUnwindSafe(handle)).map_err(|_| "the game's handler panicked")??;
        Ok(context.effects)
    }

    fn step(&self, pose: Pose, wanted: Pose, elapsed: Duration) -> Pose {
        let mut next = pose;
        let finished = catch_unwind(AssertUnwindSafe(|| self.movement(&mut next, wanted, elapsed))).is_ok();
        if finished && next.check().is_ok() { next } else { pose }
    }
}
