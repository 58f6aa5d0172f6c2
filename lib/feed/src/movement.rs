//! Where a player wants to be: from the client to the proxy, and on to the cell.

use crate::wire::{Cursor, Malformed, Put};
use pvw_world::{DVec3, EntityId, PackedOrientation, Pose, SessionId};

/// The newest wins, so any one may be lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Movement {
    pub number: u64,
    pub position: DVec3,
    pub orientation: PackedOrientation,
}

impl Movement {
    /// Not yet checked.
    pub fn pose(&self) -> Pose {
        Pose { orientation: self.orientation.unpack(), ..Pose::at(self.position) }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.unsigned(self.number);
        out.position(self.position);
        out.unsigned(self.orientation.0.into());
    }

    pub(crate) fn read(from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self { number: from.unsigned()?, position: from.position()?, orientation: PackedOrientation(from.small()?) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoutedMovement {
    pub entity: EntityId,
    pub session: SessionId,
    pub movement: Movement,
}

impl RoutedMovement {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.raw(&self.entity.to_bits().to_le_bytes());
        out.raw(&self.session.0.to_le_bytes());
        self.movement.write(out);
    }

    /// Stops at the first that does not decode.
    pub fn read_all(packed: &[u8]) -> impl Iterator<Item = Self> {
        let mut from = Cursor(packed);
        std::iter::from_fn(move || {
            Some(Self {
                entity: EntityId::from_bits(u64::from_le_bytes(from.array().ok()?)),
                session: SessionId(u64::from_le_bytes(from.array().ok()?)),
                movement: Movement::read(&mut from).ok()?,
            })
        })
    }
}
