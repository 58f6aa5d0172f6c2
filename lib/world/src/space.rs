//! The spaces of a world: coordinate systems that each have a tree of their own.

use crate::{CellId, DVec3, Geometry, Placement, Pose};

pub const MAIN: &str = "main";
const NAME_BYTES_MAX: usize = 64;
const RECIPE_BYTES_MAX: usize = 256;

/// Zero for `main`, and else the id of its root. So it is never reused, though a name may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u64);

impl SpaceId {
    pub const MAIN: Self = Self(0);

    pub fn root(self) -> CellId {
        CellId(self.0.max(1))
    }
}

/// What becomes of a space once no player and no anchor has been in it for `spaces.idle_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenEmpty {
    /// It stops, and is kept in the store until someone enters it, looks into it or sends it a message.
    #[default]
    Sleep,
    /// It goes on running.
    Stay,
    /// It is deleted.
    Delete,
}

/// A position in a space.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub space: String,
    pub position: DVec3,
}

/// All that is said of a space when it is made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blueprint {
    pub name: String,
    pub geometry: Geometry,
    /// The space whose blocks show wherever this one has no edits.
    pub template: Option<String>,
    /// For the game's generator. `None` leaves it to the game.
    pub recipe: Option<String>,
    pub when_empty: WhenEmpty,
    /// Where its players go if it is deleted.
    pub exit: Option<Place>,
}

/// Names are shown in logs and typed in commands, so they are plain.
pub fn check_space_name(name: &str) -> Result<(), String> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.:@".contains(letter);
    match (1..=NAME_BYTES_MAX).contains(&name.len()) && name.chars().all(is_plain) {
        true => Ok(()),
        false => Err(format!("a space's name has 1 to {NAME_BYTES_MAX} bytes of letters, digits and - _ . : @")),
    }
}

impl Blueprint {
    pub fn check(&self) -> Result<(), String> {
        let others = self.template.iter().chain(self.exit.iter().map(|exit| &exit.space));
        others.clone().chain([&self.name]).try_for_each(|name| check_space_name(name))?;
        self.exit.iter().try_for_each(|exit| Pose::at(exit.position).check()).map_err(|fault| fault.to_string())?;
        if others.into_iter().any(|other| *other == self.name) {
            return Err("a space cannot be its own template or its own exit".into());
        } else if self.template.is_some() && self.recipe.is_some() {
            return Err("a space takes its land from a template or from a recipe, and not both".into());
        } else if self.recipe.as_ref().is_some_and(|recipe| recipe.len() > RECIPE_BYTES_MAX) {
            return Err(format!("a recipe has at most {RECIPE_BYTES_MAX} bytes"));
        }
        self.geometry.check()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Space {
    pub blueprint: Blueprint,
    /// While it sleeps: where its one cell last ran. That is then neither in the tree nor among the cells.
    pub asleep: Option<Placement>,
    /// It is being emptied, and takes nobody in.
    pub is_ending: bool,
}
