//! What one client alone is told of the entities in a frame.

use crate::wire::{Cursor, Malformed, Put};
use crate::{EntitySnapshot, Placing, Readers};
use pvw_world::{EntityId, GridPoint, Patch};

/// How many entities a client can be following exactly.
pub const SEATS: u8 = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Aside<'a> {
    /// Sooner than its feed would say. It takes the seat with this number, which is below [`SEATS`].
    Exact(u8, Placing),
    /// The entity in this seat has moved by so many quanta since the seat's last aside.
    Step(u8, [i64; 3]),
    /// It stays, with or without a feed, until it is unpinned.
    Pinned(EntitySnapshot),
    Unpinned(EntityId),
    /// All of its components that this client may see and others may not, in two packed lists.
    Private(EntityId, [&'a [u8]; 2]),
    ForgetPrivate,
}

impl<'a> Aside<'a> {
    /// `centre` is the view's.
    pub fn write(&self, centre: Patch, out: &mut Vec<u8>) {
        match self {
            Self::Step(seat, by) => {
                out.push(SEATS | seat);
                out.offset(*by);
            }
            Self::Exact(seat, placing) => {
                out.extend([0, *seat]);
                placing.write(GridPoint::corner_of(centre), out);
            }
            Self::Pinned(snapshot) => {
                out.push(1);
                snapshot.write(Readers::Clients, GridPoint::corner_of(centre), out);
            }
            Self::Unpinned(id) => {
                out.push(2);
                out.unsigned(id.to_bits());
            }
            Self::Private(id, lists) => {
                out.push(3);
                out.unsigned(id.to_bits());
                out.unsigned((lists[0].len() + lists[1].len()) as u64);
                lists.iter().for_each(|list| out.raw(list));
            }
            Self::ForgetPrivate => out.push(4),
        }
    }

    pub fn read_all(centre: Patch, bytes: &'a [u8], mut each: impl FnMut(Self)) -> Result<(), Malformed> {
        let (corner, from) = (GridPoint::corner_of(centre), &mut Cursor(bytes));
        while let Ok(kind) = from.byte() {
            each(match kind {
                0 => Self::Exact(from.byte()? % SEATS, Placing::read(corner, from)?),
                1 => Self::Pinned(EntitySnapshot::read(Readers::Clients, corner, from)?),
                2 => Self::Unpinned(from.entity()?),
                3 => Self::Private(from.entity()?, [from.bytes()?, &[]]),
                4 => Self::ForgetPrivate,
                SEATS.. => Self::Step(kind % SEATS, from.offset()?),
                _ => return Err(Malformed("an aside is of no known kind")),
            });
        }
        Ok(())
    }
}

/// A client's memory of who is in each seat, and where.
#[derive(Clone, Debug, Default)]
pub struct Seats(Vec<Option<Placing>>);

impl Seats {
    /// The place that an aside gives a seat's entity, if it gives one.
    pub fn follow(&mut self, aside: &Aside<'_>) -> Option<Placing> {
        let (seat, placing) = match *aside {
            Aside::Exact(seat, placing) => (usize::from(seat), placing),
            Aside::Step(seat, by) => {
                let last = (*self.0.get(usize::from(seat))?)?;
                (usize::from(seat), Placing { point: last.point.offset_by(by), ..last })
            }
            _ => return None,
        };
        self.0.resize(self.0.len().max(seat + 1), None);
        self.0[seat] = Some(placing);
        Some(placing)
    }
}
