//! The typed state of entities.

use crate::host::{Stored, decode, encode};
use crate::{Data, Result};
use pvw_feed::{Appearance, ComponentRef};

const PUBLIC_BYTES_MAX: usize = 4 << 10;
const SERVER_BYTES_MAX: usize = 64 << 10;

/// Who may see a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Every client and entity in sight of it. At most 4 KiB, encoded.
    Public,
    /// Only the entity's own handlers. At most 64 KiB, encoded.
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
    let public = C::AUDIENCE == Audience::Public;
    let value = encode(C::NAME, component, if public { PUBLIC_BYTES_MAX } else { SERVER_BYTES_MAX })?;
    Ok(Stored { name: C::NAME.into(), version: C::VERSION, public, value })
}

pub(crate) fn load<C: Component>(found: ComponentRef<'_>) -> Result<C> {
    if found.version > C::VERSION {
        return Err(
            format!("{} has version {}, but this game knows only {}", C::NAME, found.version, C::VERSION).into()
        );
    }
    decode(C::NAME, found.value)
}

/// A public component, if the entity has it and it can be read.
pub fn shown<C: Component>(appearance: &Appearance) -> Option<C> {
    load(appearance.component(C::NAME)?).ok()
}
