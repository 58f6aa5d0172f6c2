//! Spaces beside `main`: instances, planets and layered worlds.

use crate::{Audience, Component, DVec3, Geometry, WhenEmpty};
use pvw_world::{Blueprint, Place};
use serde::{Deserialize, Serialize};

/// A space to [create](crate::Context::create_space), which is also where any fault in it is reported.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewSpace(#[doc(hidden)] pub Blueprint);

impl NewSpace {
    /// Flat, with no entities, on untouched land from [`Game::recipe`](crate::Game::recipe). It sleeps when empty.
    /// The name has 1 to 64 bytes of letters, digits and `- _ . : @`.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Blueprint { name: name.into(), ..Blueprint::default() })
    }

    /// It shows the blocks of another space wherever it has no edits of its own. Nothing is copied, and it does not
    /// get the other's entities, or its blocks' components and timers.
    pub fn template(self, space: &str) -> Self {
        Self(Blueprint { template: Some(space.into()), ..self.0 })
    }

    /// What [`Game::ground`](crate::Game::ground) is given for its land.
    pub fn recipe(self, recipe: &str) -> Self {
        Self(Blueprint { recipe: Some(recipe.into()), ..self.0 })
    }

    /// How it is divided among machines.
    pub fn geometry(self, geometry: Geometry) -> Self {
        Self(Blueprint { geometry, ..self.0 })
    }

    /// What becomes of it without players.
    pub fn when_empty(self, when_empty: WhenEmpty) -> Self {
        Self(Blueprint { when_empty, ..self.0 })
    }

    /// Where its players go if it is deleted. Without this, each goes to where they last were in `main`.
    pub fn exit(self, space: &str, position: DVec3) -> Self {
        Self(Blueprint { exit: Some(Place { space: space.into(), position }), ..self.0 })
    }
}

/// The fourth coordinate in a [layered](Geometry::Layered) space. An entity without one is in layer 0.
///
/// Handlers and clients see only the entities in their own layer, and all layers share the land.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer(pub u16);

impl Component for Layer {
    const NAME: &'static str = "pvw.layer";
    const AUDIENCE: Audience = Audience::Public;
}
