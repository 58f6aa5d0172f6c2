//! Another entity, as a handler sees it.

use crate::{Component, DVec3, EntityId, Quat};
use pvw_feed::Sighting;

/// What is public of an entity nearby, on this machine or another.
#[derive(Clone, Debug)]
pub struct Neighbour {
    pub(crate) sighting: Sighting,
    pub(crate) age: u64,
}

impl Neighbour {
    /// Send it messages by this.
    pub fn id(&self) -> EntityId {
        self.sighting.id
    }

    /// `player` for an avatar, or what it was spawned as.
    pub fn kind(&self) -> &str {
        self.sighting.appearance.kind()
    }

    /// Its player's name, or empty.
    pub fn name(&self) -> &str {
        self.sighting.appearance.name()
    }

    /// To within 1/64 m.
    pub fn position(&self) -> DVec3 {
        self.sighting.point.metres()
    }

    /// To within a third of a degree.
    pub fn orientation(&self) -> Quat {
        self.sighting.orientation.unpack()
    }

    /// One of its public components.
    pub fn get<C: Component>(&self) -> Option<C> {
        crate::component::shown(&self.sighting.appearance, &[])
    }

    /// How many ticks old this is: zero on the same machine, and normally at most two across a border.
    pub fn age(&self) -> u64 {
        self.age
    }
}
