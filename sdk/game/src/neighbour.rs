//! Another entity, as a handler sees it.

use crate::component::Hidden;
use crate::{Audience, Component, DVec3, EntityId, Extent, Mount, Pose, Quat};
use pvw_feed::EntitySnapshot;

/// What is public of an entity nearby, on this machine or another.
#[derive(Clone, Copy, Debug)]
pub struct Neighbour<'a> {
    snapshot: &'a EntitySnapshot,
    age: u64,
}

/// Where a ray met an entity.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Hit<'a> {
    /// What it met, as that is now.
    pub entity: Neighbour<'a>,
    /// How far along the ray, in metres.
    pub distance: f64,
}

impl<'a> Neighbour<'a> {
    #[doc(hidden)]
    #[inline]
    pub fn new(snapshot: &'a EntitySnapshot, age: u64) -> Self {
        Self { snapshot, age }
    }

    /// Send it messages by this.
    #[inline]
    pub fn id(&self) -> EntityId {
        self.snapshot.id
    }

    /// `player` for an avatar, or what it was spawned as.
    #[inline]
    pub fn kind(&self) -> &'a str {
        self.snapshot.appearance.kind()
    }

    /// Its player's name, or empty.
    pub fn name(&self) -> &'a str {
        self.snapshot.appearance.name()
    }

    /// To within 1/64 m.
    #[inline]
    pub fn position(&self) -> DVec3 {
        self.snapshot.point.metres()
    }

    /// To within a third of a degree.
    pub fn orientation(&self) -> Quat {
        self.snapshot.orientation.unpack()
    }

    /// Its position and orientation. Its velocity is not public, and is zero here.
    pub fn pose(&self) -> Pose {
        Pose { orientation: self.orientation(), ..Pose::at(self.position()) }
    }

    /// The space that it takes up.
    pub fn extent(&self) -> Extent {
        self.get().unwrap_or_default()
    }

    /// What it is attached to.
    pub fn mount(&self) -> Option<Mount> {
        self.get()
    }

    /// Which clients may [see it at all](crate::Context::set_audience). A wolf can pass over what is not public.
    pub fn audience(&self) -> Audience {
        Hidden::audience(self.snapshot.appearance.component(Hidden::NAME))
    }

    /// One of its public components.
    pub fn get<C: Component>(&self) -> Option<C> {
        crate::component::shown(&self.snapshot.appearance)
    }

    /// How many ticks old this is: zero on the same machine, and normally at most two across a border.
    pub fn age(&self) -> u64 {
        self.age
    }
}
