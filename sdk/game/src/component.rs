//! The typed state of entities.

use crate::host::{Stored, decode, encode};
use crate::{Data, Result};
use pvw_feed::{Appearance, ComponentRef};

const SHOWN_BYTES_MAX: usize = 4 << 10;
const SERVER_BYTES_MAX: usize = 64 << 10;

/// Who may see a component. Encoded, one that any client may see has at most 4 KiB, and others 64 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Every client and entity in sight of it.
    Public,
    /// Its owner, and the players in sight of it whose avatars share a [group](crate::Context::join_group) with it.
    Group,
    /// An avatar's own player, or the player whose avatar [owns](crate::Context::set_owner) the entity.
    Owner,
    /// Only the entity's own handlers.
    Server,
}

/// One piece of an entity's state. It is stored, and travels with the entity.
pub trait Component: Data {
    /// What it is stored and sent under. Keep it when you rename the type.
    const NAME: &'static str;
    /// Stored with each value. A value from a later version than this is never read.
    const VERSION: u32 = 1;
    /// Who may see it.
    const AUDIENCE: Audience = Audience::Server;
}

pub(crate) fn store<C: Component>(component: &C) -> Result<Stored> {
    let limit = if C::AUDIENCE == Audience::Server { SERVER_BYTES_MAX } else { SHOWN_BYTES_MAX };
    Ok(Stored {
        name: C::NAME.into(),
        version: C::VERSION,
        audience: C::AUDIENCE,
        value: encode(C::NAME, component, limit)?,
    })
}

pub(crate) fn load<C: Component>(found: ComponentRef<'_>) -> Result<C> {
    if found.version > C::VERSION {
        return Err(
            format!("{} has version {}, but this game knows only {}", C::NAME, found.version, C::VERSION).into()
        );
    }
    decode(C::NAME, found.value)
}

/// A public component, or one of the packed `private` ones, if the entity has it and it can be read.
pub fn shown<C: Component>(appearance: &Appearance, private: &[u8]) -> Option<C> {
    load(appearance.component(C::NAME).or_else(|| ComponentRef::find(private, C::NAME))?).ok()
}
