//! The parts of a batch that its writer and its reader must agree on. `docs/protocol.md` has the whole format.

use crate::wire::{Cursor, Malformed, Put};
use crate::{Appearance, Readers};
use pvw_world::{CellId, EntityId, GridPoint, PackedOrientation, Patch};

pub(crate) const SNAPSHOT: u8 = 1;
pub(crate) const CLOSE: u8 = 2;
pub(crate) const RETIER: u8 = 4;
pub(crate) const EVENTS: u8 = 8;
pub(crate) const SOME_MOVE: u8 = 16;
pub(crate) const ALL_MOVE: u8 = 32;
pub(crate) const TILTS: u8 = 64;
pub(crate) const BOUNDED: u8 = 128;

/// The kinds of event. Clients are sent no secrets, and servers no crossings.
pub(crate) const ENTER: u32 = 0;
pub(crate) const CROSS: u32 = 1;
pub(crate) const SECRETS: u32 = 1;
pub(crate) const CHANGE: u32 = 2;
pub(crate) const LEAVE: u32 = 3;

/// In the head of a change to bounded components: it only sets the base, and it builds on that of the slot before.
pub(crate) const UNSHOWN: u32 = 1;
pub(crate) const FROM_NEIGHBOUR: u32 = 2;

/// Starts batches. Each names its patch by the way from the one before, which along a row takes one byte.
pub(crate) struct Batches<'a> {
    out: &'a mut Vec<u8>,
    last: Patch,
    /// Where the flags of the last batch are.
    last_flags: usize,
}

impl<'a> Batches<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, last: Patch::default(), last_flags: 0 }
    }

    #[inline]
    pub fn start(&mut self, patch: Patch, flags: u8) -> &mut Vec<u8> {
        let last = std::mem::replace(&mut self.last, patch);
        if patch.z == last.z && patch.x > last.x {
            self.out.unsigned((patch.x - last.x) as u64);
        } else {
            self.out.push(0);
            self.out.patch(Patch { x: patch.x - last.x, z: patch.z - last.z });
        }
        self.last_flags = self.out.len();
        self.out.push(flags);
        self.out
    }

    pub fn len(&self) -> usize {
        self.out.len()
    }

    /// From its flags on, the one batch that has been written since the length was `mark`. Empty if there is none.
    pub fn one_since(&self, mark: usize) -> &[u8] {
        if self.out.len() == mark { &[] } else { &self.out[self.last_flags..] }
    }

    /// Writes what [`one_since`](Self::one_since) gave.
    #[inline]
    pub fn repeat(&mut self, patch: Patch, batch: &[u8]) {
        if let [flags, body @ ..] = batch {
            self.start(patch, *flags).raw(body);
        }
    }
}

pub(crate) fn read_next_patch(last: Patch, from: &mut Cursor<'_>) -> Result<Patch, Malformed> {
    let (x, z) = match from.small()? {
        0 => (from.signed()?, from.signed()?),
        along => (along.into(), 0),
    };
    Ok(Patch::new(x.saturating_add(last.x.into()), z.saturating_add(last.z.into())))
}

/// One entity as a feed shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct EntitySnapshot {
    pub id: EntityId,
    /// How often it has changed cell. Where two feeds show one entity, the higher count is the newer.
    pub handoffs: u64,
    pub point: GridPoint,
    pub orientation: PackedOrientation,
    pub appearance: Appearance,
}

impl EntitySnapshot {
    pub(crate) fn write(&self, readers: Readers, corner: GridPoint, out: &mut Vec<u8>) {
        self.placing().write(corner, out);
        self.appearance.write(readers, out);
        if readers == Readers::Servers {
            out.unsigned(self.handoffs);
        }
    }

    pub(crate) fn read(readers: Readers, corner: GridPoint, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let (Placing { id, point, orientation }, appearance) =
            (Placing::read(corner, from)?, Appearance::read(readers, from)?);
        let handoffs = if readers == Readers::Servers { from.unsigned()? } else { 0 };
        Ok(Self { id, handoffs, point, orientation, appearance })
    }

    pub fn placing(&self) -> Placing {
        Placing { id: self.id, point: self.point, orientation: self.orientation }
    }
}

/// Where an entity is that the reader already has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placing {
    pub id: EntityId,
    pub point: GridPoint,
    pub orientation: PackedOrientation,
}

impl Placing {
    pub(crate) fn write(&self, corner: GridPoint, out: &mut Vec<u8>) {
        out.unsigned(self.id.to_bits());
        out.offset(self.point.offset_from(corner));
        out.unsigned(self.orientation.0.into());
    }

    pub(crate) fn read(corner: GridPoint, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            id: from.entity()?,
            point: corner.offset_by(from.offset()?),
            orientation: PackedOrientation(from.small()?),
        })
    }
}

/// Why an entity is no longer in a feed. Clients are not told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Departure {
    Despawned,
    /// To this place, in another patch.
    Moved(GridPoint),
    HandedOff(CellId),
    /// The feed was closed or replaced, so the cause is unknown.
    Unlisted,
}

impl Departure {
    pub(crate) fn write(self, corner: GridPoint, out: &mut Vec<u8>) {
        match self {
            Self::Unlisted => out.push(0),
            Self::Despawned => out.push(1),
            Self::Moved(to) => {
                out.push(2);
                out.offset(to.offset_from(corner));
            }
            Self::HandedOff(to) => {
                out.push(3);
                out.unsigned(to.0);
            }
        }
    }

    pub(crate) fn read(corner: GridPoint, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(match from.byte()? {
            0 => Self::Unlisted,
            1 => Self::Despawned,
            2 => Self::Moved(corner.offset_by(from.offset()?)),
            3 => Self::HandedOff(CellId(from.unsigned()?)),
            _ => return Err(Malformed("a departure is of no known kind")),
        })
    }
}
