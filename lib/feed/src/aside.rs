//! What one client alone is told of the entities in a frame.
//!
//! Each aside is about a seat: a small number, under which both ends remember what was last said of one entity.

use crate::wire::{Cursor, Malformed, Put};
use crate::{ComponentList, EntitySnapshot, Part, Placing, Readers};
use pvw_world::{EntityId, GridPoint, PackedOrientation, Patch};

const TAKE: u32 = 0;
const EXACT: u32 = 1;
const STEP: u32 = 2;
const STEP_AND_TURN: u32 = 3;
const PIN: u32 = 4;
const RELEASE: u32 = 5;
const CHANGE: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aside<'a> {
    /// Gives the seat to an entity. A seat that is new has the next number.
    Take(EntityId),
    /// Sooner than its feed would say.
    Exact(GridPoint, PackedOrientation),
    /// The same, from where the seat last had it.
    Step { from: Placing, to: Placing },
    /// Takes the seat too. The entity stays, with or without a feed, until the seat is released.
    Pin(&'a EntitySnapshot),
    /// Ends the seat's pin, and takes its private components away.
    Release,
    /// `from` is what the seat last had of that part.
    Change { part: Part, from: &'a ComponentList, to: &'a ComponentList },
}

impl Aside<'_> {
    /// `centre` is the view's.
    pub fn write(self, seat: u32, centre: Patch, out: &mut Vec<u8>) {
        let mut head = |kind: u32| out.unsigned(u64::from(seat) << 3 | u64::from(kind));
        match self {
            Self::Take(id) => {
                head(TAKE);
                out.unsigned(id.to_bits());
            }
            Self::Exact(point, orientation) => {
                head(EXACT);
                out.offset(point.offset_from(GridPoint::corner_of(centre)));
                out.unsigned(orientation.0.into());
            }
            Self::Step { from, to } => {
                let has_turned = from.orientation != to.orientation;
                head(if has_turned { STEP_AND_TURN } else { STEP });
                out.offset(to.point.offset_from(from.point));
                if has_turned {
                    out.offset(to.orientation.turn_from(from.orientation).map(i64::from));
                }
            }
            Self::Pin(snapshot) => {
                head(PIN);
                snapshot.write(Readers::Clients, GridPoint::corner_of(centre), out);
            }
            Self::Release => head(RELEASE),
            Self::Change { part, from, to } => {
                head(CHANGE);
                out.push(part as u8);
                to.write_change(from, out);
            }
        }
    }
}

/// What follows from an aside.
#[derive(Clone, Debug, PartialEq)]
pub enum SeatNews {
    Placed(Placing),
    /// One entity may be pinned in several seats.
    Pinned(EntitySnapshot),
    Unpinned(EntityId),
    Changed(EntityId, Part, ComponentList),
}

#[derive(Clone, Debug, Default)]
struct Seat {
    id: EntityId,
    point: GridPoint,
    orientation: PackedOrientation,
    parts: [ComponentList; 4],
    is_pinned: bool,
}

impl Seat {
    fn release(&mut self, each: &mut impl FnMut(SeatNews)) {
        let Self { id, parts, is_pinned, .. } = std::mem::take(self);
        for part in [Part::Group, Part::Owner].into_iter().filter(|&part| !parts[part as usize].is_empty()) {
            each(SeatNews::Changed(id, part, ComponentList::EMPTY));
        }
        if is_pinned {
            each(SeatNews::Unpinned(id));
        }
    }

    fn place(&mut self, point: GridPoint, orientation: PackedOrientation) -> SeatNews {
        (self.point, self.orientation) = (point, orientation);
        SeatNews::Placed(Placing { id: self.id, point, orientation })
    }
}

/// A client's memory of each seat.
#[derive(Clone, Debug, Default)]
pub struct Seats(Vec<Seat>);

impl Seats {
    /// For a fresh view.
    pub fn clear(&mut self, mut each: impl FnMut(SeatNews)) {
        self.0.drain(..).for_each(|mut seat| seat.release(&mut each));
    }

    pub fn read(&mut self, centre: Patch, asides: &[u8], mut each: impl FnMut(SeatNews)) -> Result<(), Malformed> {
        let (corner, from) = (GridPoint::corner_of(centre), &mut Cursor(asides));
        while !from.0.is_empty() {
            let head = from.small()?;
            let (number, kind) = ((head >> 3) as usize, head & 7);
            if number == self.0.len() {
                self.0.push(Seat::default());
            }
            let seat = self.0.get_mut(number).ok_or(Malformed("an aside skips a seat"))?;
            if matches!(kind, TAKE | PIN | RELEASE) {
                seat.release(&mut each);
            }
            match kind {
                TAKE => seat.id = from.entity()?,
                EXACT => each(seat.place(corner.offset_by(from.offset()?), PackedOrientation(from.small()?))),
                STEP => each(seat.place(seat.point.offset_by(from.offset()?), seat.orientation)),
                STEP_AND_TURN => {
                    let (point, turn) = (seat.point.offset_by(from.offset()?), from.offset()?.map(|by| by as i32));
                    each(seat.place(point, seat.orientation.turned_by(turn)));
                }
                PIN => {
                    let it = EntitySnapshot::read(Readers::Clients, corner, from)?;
                    (seat.id, seat.point, seat.orientation, seat.is_pinned) = (it.id, it.point, it.orientation, true);
                    seat.parts[Part::Exact as usize] = it.appearance.exact().clone();
                    each(SeatNews::Pinned(it));
                }
                RELEASE => {}
                CHANGE => {
                    let part =
                        *Part::ALL.get(usize::from(from.byte()?)).ok_or(Malformed("a part is of no known kind"))?;
                    let list = &mut seat.parts[part as usize];
                    *list = list.read_change(from)?;
                    each(SeatNews::Changed(seat.id, part, list.clone()));
                }
                _ => return Err(Malformed("an aside is of no known kind")),
            }
        }
        Ok(())
    }
}
