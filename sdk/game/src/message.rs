//! What entities send each other, and to whom.

use crate::host::{PLAYER, Parcel};
use crate::versions::Format;
use crate::{Data, EntityId, Old, Refusal, Result};
use pvw_feed::frame::NAME_BYTES_MAX;
use std::fmt;

/// A value that is sent to an entity, now or by a timer. [Declare](crate::Rules::message) each with its handler.
///
/// It may be stored on its way, so it has versions as a [`Component`](crate::Component) has. One that a sim cannot
/// read, because a newer one wrote it, waits with its addressee.
pub trait Message: Data {
    /// What it is stored and sent under, in 1 to 64 bytes. Keep it when you rename the type.
    const NAME: &'static str;
    /// Raise it with every change to the fields.
    const VERSION: u32 = 1;
    /// Fields that have been renamed, as `(old, new)`.
    const RENAMED: &'static [(&'static str, &'static str)] = &[];

    /// Reads a value of an earlier version.
    fn migrate(old: Old<'_>) -> Result<Self> {
        old.read()
    }
}

fn format<M: Message>() -> Format<M> {
    Format { name: M::NAME, version: M::VERSION, renamed: M::RENAMED, migrate: M::migrate }
}

/// Of at most `limit` bytes.
pub fn wrap<M: Message>(message: &M, limit: usize) -> Result<Parcel> {
    Ok(Parcel { name: M::NAME.into(), version: M::VERSION, value: format::<M>().write(message, limit)? })
}

/// Migrates it if need be.
pub fn unwrap<M: Message>(parcel: &Parcel) -> Result<M> {
    format::<M>().read(parcel.version, &parcel.value)
}

/// An entity with no place, such as a guild or a scoreboard. The first message to it brings it into being.
///
/// It has components, timers and messages like any other, and no ticks. Any client may watch its public components.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thing {
    kind: &'static str,
    name: String,
}

impl Thing {
    /// The one whose public components [every handler can read](crate::Context::world).
    pub const WORLD: Self = Self { kind: "world", name: String::new() };

    /// Both have at most 64 bytes. The kind has no `/`, and is not `player`.
    pub fn new(kind: &'static str, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }
}

/// Whom a message is for. An [`EntityId`] or a [`Thing`] converts into it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Recipient(pub(crate) Addressee);

/// What a [`Recipient`] holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Addressee {
    /// Of any entity.
    Id(EntityId),
    /// `kind/name`.
    Path(String),
}

impl Recipient {
    /// The avatar of the player with this name, here or away.
    pub fn player(name: &str) -> Self {
        Self(Addressee::Path(format!("{PLAYER}/{name}")))
    }
}

impl From<EntityId> for Recipient {
    fn from(id: EntityId) -> Self {
        Self(Addressee::Id(id))
    }
}

impl From<Thing> for Recipient {
    fn from(Thing { kind, name }: Thing) -> Self {
        // Under any other kind it could pass for a player, or for another thing. An empty one is refused on sending.
        let kind = if kind == PLAYER || kind.contains('/') { "" } else { kind };
        Self(Addressee::Path(format!("{kind}/{name}")))
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Addressee::Id(id) => write!(f, "entity {id}"),
            Addressee::Path(path) => f.write_str(path),
        }
    }
}

/// Its kind and its name.
pub fn split_path(path: &str) -> Result<(&str, &str)> {
    let is_usable =
        |(kind, name): &(&str, &str)| (1..=NAME_BYTES_MAX).contains(&kind.len()) && name.len() <= NAME_BYTES_MAX;
    path.split_once('/').filter(is_usable).ok_or_else(|| {
        format!("a name has at most {NAME_BYTES_MAX} bytes, and a thing's kind 1 to {NAME_BYTES_MAX}, with no / and not `{PLAYER}`").into()
    })
}

/// Fails on a name that nothing can have.
pub fn addressee(to: impl Into<Recipient>) -> Result<Addressee> {
    match to.into().0 {
        Addressee::Path(path) => split_path(&path).map(drop).map(|()| Addressee::Path(path)),
        id => Ok(id),
    }
}

/// A message or a deal that took no effect, and has come back to its sender.
#[derive(Debug)]
#[non_exhaustive]
pub struct Returned<M> {
    /// What was sent.
    pub message: M,
    /// Whom it was for. Of a deal: the party at which it failed.
    pub to: Recipient,
    /// The addressee is gone or its mail is full, the handler refused, or a deal took too long.
    pub reason: Refusal,
}
