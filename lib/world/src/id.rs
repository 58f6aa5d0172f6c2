//! One type for each kind of identity.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::Arc;

/// A node of the tree, or a home. Never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId(pub u64);

impl CellId {
    /// The last id that fits in an [`EntityId`].
    pub const MAX: Self = Self(u64::MAX >> SERIAL_BITS);
}

impl fmt::Display for CellId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cell {}", self.0)
    }
}

/// Rises whenever a cell changes sim, so that a deposed owner can be told apart. The first is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(pub u64);

impl Epoch {
    pub const FIRST: Self = Self(1);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "epoch {}", self.0)
    }
}

const SERIAL_BITS: u32 = 38;

/// Names an entity anywhere in the world, for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntityId(u64);

impl EntityId {
    /// The id as a plain number, for logs and databases.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// `None` once the cell has used up its serials.
    #[doc(hidden)]
    pub fn born_in(cell: CellId, serial: u64) -> Option<Self> {
        (cell <= CellId::MAX && serial >> SERIAL_BITS == 0).then_some(Self(cell.0 << SERIAL_BITS | serial))
    }

    #[doc(hidden)]
    pub fn birth_cell(self) -> CellId {
        CellId(self.0 >> SERIAL_BITS)
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One visit of one player.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub u64);

/// Where a process listens for the others: `host:port`, or any name in the simulator.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(Arc<str>);

impl Address {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entity_id_never_spills_into_another_cell() {
        let last = (1 << SERIAL_BITS) - 1;
        assert_eq!(EntityId::born_in(CellId::MAX, last).map(EntityId::birth_cell), Some(CellId::MAX));
        assert_eq!(EntityId::born_in(CellId(7), last + 1), None);
        assert_eq!(EntityId::born_in(CellId(CellId::MAX.0 + 1), 0), None);
    }
}
