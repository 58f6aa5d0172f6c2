//! The parts of a batch that its writer and its reader must agree on. `docs/protocol.md` has the whole format.

use crate::Appearance;
use crate::wire::{Cursor, Malformed, Put};
use bytes::Bytes;
use pvw_world::{CellId, EntityId, GridPoint, PackedOrientation};

pub(crate) const SNAPSHOT: u8 = 1;
pub(crate) const CLOSE: u8 = 2;
pub(crate) const EVENTS: u8 = 4;
pub(crate) const MOVES: u8 = 8;
/// Set for each axis on which anything moved. Most crowds save a third, since y stays.
pub(crate) const AXES: [u8; 3] = [16, 32, 64];
pub(crate) const TURNS: u8 = 128;

/// One entity as a feed shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub id: EntityId,
    /// How often it has changed cell. Where two feeds show one entity, the higher count is the newer.
    pub handoffs: u64,
    pub point: GridPoint,
    pub orientation: PackedOrientation,
    pub appearance: Appearance,
}

impl Sighting {
    pub(crate) fn write(&self, corner: GridPoint, out: &mut Vec<u8>) {
        out.unsigned(self.id.to_bits());
        out.unsigned(self.handoffs);
        out.offset(self.point.offset_from(corner));
        out.unsigned(self.orientation.0.into());
        out.bytes(&self.appearance.0);
    }

    pub(crate) fn read(corner: GridPoint, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            id: EntityId::from_bits(from.unsigned()?),
            handoffs: from.unsigned()?,
            point: corner.offset_by(from.offset()?),
            orientation: PackedOrientation(from.small()?),
            appearance: read_appearance(from)?,
        })
    }
}

/// Copies, because a slice would keep the whole message alive for as long as the entity is in view.
fn read_appearance(from: &mut Cursor<'_>) -> Result<Appearance, Malformed> {
    from.bytes().map(|bytes| Appearance(Bytes::copy_from_slice(bytes)))
}

/// Why an entity is no longer in a feed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Departure {
    Despawned,
    /// To this place, in another patch.
    Moved(GridPoint),
    HandedOff(CellId),
    /// The feed was closed or replaced, so the cause is unknown.
    Unlisted,
}

/// A change to which entities a patch has, or to how one looks. Every tier gets these at once.
#[derive(Debug)]
pub(crate) enum Event {
    /// Takes the next slot.
    Enter(Sighting),
    Change(usize, Appearance),
    /// The last slot's entity takes this one's place.
    Leave(usize, Departure),
}

impl Event {
    pub fn write(&self, corner: GridPoint, out: &mut Vec<u8>) {
        let (slot, kind) = match *self {
            Self::Enter(_) => (0, 0),
            Self::Change(slot, _) => (slot, 1),
            Self::Leave(slot, Departure::Despawned) => (slot, 2),
            Self::Leave(slot, Departure::Moved(_)) => (slot, 3),
            Self::Leave(slot, Departure::HandedOff(_)) => (slot, 4),
            Self::Leave(slot, Departure::Unlisted) => (slot, 5),
        };
        out.unsigned((slot as u64) << 3 | kind);
        match self {
            Self::Enter(sighting) => sighting.write(corner, out),
            Self::Change(_, appearance) => out.bytes(&appearance.0),
            Self::Leave(_, Departure::Moved(to)) => out.offset(to.offset_from(corner)),
            Self::Leave(_, Departure::HandedOff(to)) => out.unsigned(to.0),
            Self::Leave(..) => {}
        }
    }

    pub fn read(corner: GridPoint, slots: usize, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let head = from.small()?;
        let slot = (head >> 3) as usize;
        Ok(match head & 7 {
            0 => Self::Enter(Sighting::read(corner, from)?),
            _ if slot >= slots => return Err(Malformed("an event names an empty slot")),
            1 => Self::Change(slot, read_appearance(from)?),
            2 => Self::Leave(slot, Departure::Despawned),
            3 => Self::Leave(slot, Departure::Moved(corner.offset_by(from.offset()?))),
            4 => Self::Leave(slot, Departure::HandedOff(CellId(from.unsigned()?))),
            5 => Self::Leave(slot, Departure::Unlisted),
            _ => return Err(Malformed("an event is of no known kind")),
        })
    }
}
