//! A handler of the game's that is in quarantine.

use crate::{EntityId, Tick};
use std::fmt;

/// The list is part of every topology, so it is kept short.
pub const QUARANTINE_MAX: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspect {
    /// Zero until the coordinator has listed it.
    pub number: u64,
    pub handler: String,
    /// Of the entity that it ran for.
    pub kind: String,
    /// `None` if it is kept from all of that kind.
    pub entity: Option<EntityId>,
    /// What that is called, if its id means nothing to an operator.
    pub name: String,
    pub cause: String,
    /// It did not return.
    pub stalls: bool,
    /// With an entity: when that first ran the handler without harm. Without: the handler still runs for those who did
    /// so before this.
    pub since: Option<Tick>,
}

impl Suspect {
    pub fn is_akin(&self, other: &Self) -> bool {
        (&self.handler, &self.kind) == (&other.handler, &other.kind)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.is_akin(other) && self.applies_to(other.entity, other.since)
    }

    /// `since` is when the entity first ran the handler without harm.
    pub fn applies_to(&self, entity: Option<EntityId>, since: Option<Tick>) -> bool {
        match self.entity {
            Some(_) => self.entity == entity,
            None => since.zip(self.since).is_none_or(|(since, spared_before)| since >= spared_before),
        }
    }
}

/// Users' text is quoted.
impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the handler `{}` for ", self.handler.escape_debug())?;
        match self.entity {
            None if let Some(Tick(tick)) = self.since => {
                write!(f, "every {} that had not used it before tick {tick}", self.kind.escape_debug())?
            }
            None => write!(f, "every {}", self.kind.escape_debug())?,
            Some(id) if self.name.is_empty() => write!(f, "{} {id}", self.kind.escape_debug())?,
            Some(_) => write!(f, "{} {:?}", self.kind.escape_debug(), self.name)?,
        }
        write!(f, ": {}", self.cause.escape_debug())
    }
}
