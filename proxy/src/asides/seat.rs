//! The proxy's memory of one seat.

use super::Shot;
use pvw_feed::{Aside, ComponentList, EntitySnapshot, Handle, Part, Placing, Publisher, Tier};
use pvw_world::{EntityId, Patch};

#[derive(Debug, Default)]
pub(super) struct SeatNumbers {
    next: u32,
    free: Vec<u32>,
}

pub(super) struct Writer<'a> {
    pub centre: Patch,
    pub numbers: &'a mut SeatNumbers,
    pub bytes: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn new_number(&mut self) -> u32 {
        self.numbers.free.pop().unwrap_or_else(|| {
            self.numbers.next += 1;
            self.numbers.next - 1
        })
    }
}

#[derive(Debug)]
pub(super) struct Seat {
    pub id: EntityId,
    /// It gets one when there is first something to say.
    number: Option<u32>,
    /// Where the client has the entity, and where this seat last had it, which the next step is added to.
    told: Option<Placing>,
    base: Option<Placing>,
}

impl Seat {
    pub fn new(id: EntityId) -> Self {
        Self { id, number: None, told: None, base: None }
    }

    fn say(&mut self, aside: Aside<'_>, out: &mut Writer<'_>) {
        let number = *self.number.get_or_insert_with(|| {
            let number = out.new_number();
            Aside::Take(self.id).write(number, out.centre, out.bytes);
            number
        });
        aside.write(number, out.centre, out.bytes);
    }

    pub fn pin(&mut self, entity: &EntitySnapshot, out: &mut Writer<'_>) {
        self.number.get_or_insert_with(|| out.new_number());
        (self.told, self.base) = (Some(entity.placing()), Some(entity.placing()));
        self.say(Aside::Pin(entity), out);
    }

    /// Unless the shared frame has its pose. `is_in_feeds` is false if that frame has no place for it at all.
    pub fn place(
        &mut self,
        (handle, is_in_feeds): (Handle, bool),
        shot: &Shot<'_>,
        all: &Publisher,
        out: &mut Writer<'_>,
    ) {
        let to = all.get(handle).placing();
        let is_shared = |tier| is_in_feeds && (tier == Tier::ZERO || all.was_sent(handle, tier));
        if self.told.replace(to) != Some(to) && !shot.plan.tier(shot.centre, to.point.patch()).is_some_and(is_shared) {
            let aside =
                self.base.replace(to).map_or(Aside::Exact(to.point, to.orientation), |from| Aside::Step { from, to });
            self.say(aside, out);
        }
    }

    /// `had` is what this seat last had of the part.
    pub fn change(&mut self, part: Part, had: &mut ComponentList, now: ComponentList, out: &mut Writer<'_>) {
        self.say(Aside::Change { part, from: had, to: &now }, out);
        *had = now;
    }

    pub fn update(&mut self, part: Part, had: &mut ComponentList, now: &ComponentList, out: &mut Writer<'_>) {
        if had != now {
            self.change(part, had, now.clone(), out);
        }
    }

    /// The client need not be told, unless the seat has a pin or private components.
    pub fn vacate(&mut self, out: &mut Writer<'_>) {
        out.numbers.free.extend(self.number.take());
    }

    pub fn release(&mut self, out: &mut Writer<'_>) {
        self.number.into_iter().for_each(|number| Aside::Release.write(number, out.centre, out.bytes));
        self.vacate(out);
    }
}
