//! One client's interest set: the entities that it sees exactly, whatever tier their patch is at.

use crate::client::Scene;
use crate::clients::Scratch;
use crate::pins::Pins;
use crate::viewer::Shot;
use pvw_feed::{Appearance, Aside, Handle, NEAREST_EVERY_TICKS, Placing, Publisher, SEATS, Tier};
use pvw_world::{EntityId, PatchRect, Tick};

/// One entity that the client follows.
#[derive(Debug)]
struct Seat {
    number: u8,
    id: EntityId,
    /// What the client has of it, and what it was last told in this seat, which the next step is added to.
    told: Option<Placing>,
    base: Option<Placing>,
}

#[derive(Debug)]
struct Pin {
    seat: Seat,
    is_wanted: bool,
    /// How the client has it look, if it has it pinned.
    looks: Option<Appearance>,
    /// The mirror has lacked it since the client was last told of it.
    was_missing: bool,
    is_new: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Focus {
    nearest: Vec<(Seat, Handle)>,
    chosen: Tick,
    pins: Vec<Pin>,
}

impl Seat {
    /// `None` if all are taken, as for a tick when an avatar replaces all its pins at once.
    fn new(id: EntityId, taken: u128) -> Option<Self> {
        let number = taken.trailing_ones() as u8;
        (number < SEATS).then_some(Self { number, id, told: None, base: None })
    }

    /// Unless the shared frame has it already.
    fn add_exact(&mut self, handle: Handle, shot: &Shot<'_>, all: &Publisher, out: &mut Vec<u8>) {
        let placing = all.get(handle).placing();
        let is_shared = |tier| tier == Tier::ZERO || all.was_sent(handle, tier);
        self.base.take_if(|_| shot.last_centre.is_none());
        if self.told.replace(placing) == Some(placing)
            || shot.plan.tier(shot.centre, placing.point.patch()).is_some_and(is_shared)
        {
            return;
        }
        match self.base.replace(placing).filter(|base| base.orientation == placing.orientation) {
            Some(base) => Aside::Step(self.number, placing.point.offset_from(base.point)).write(shot.centre, out),
            None => Aside::Exact(self.number, placing).write(shot.centre, out),
        }
    }
}

impl Focus {
    fn seats_taken(&self) -> u128 {
        let seats = self.nearest.iter().map(|(seat, _)| seat).chain(self.pins.iter().map(|pin| &pin.seat));
        seats.fold(0, |taken, seat| taken | 1 << seat.number)
    }

    pub fn nearest(&self) -> impl Iterator<Item = Handle> {
        self.nearest.iter().map(|&(_, handle)| handle)
    }

    pub fn add_nearest(&mut self, shot: &Shot<'_>, must_choose: bool, scene: &Scene<'_>, scratch: &mut Scratch) {
        let all = scene.mirror.entities();
        self.nearest.retain(|(seat, handle)| shot.plan.nearest > 0 && all.find(*handle, seat.id).is_some());
        let is_due = must_choose || scene.tick - self.chosen >= NEAREST_EVERY_TICKS;
        if let Some(subject) = shot.subject.filter(|_| is_due && shot.plan.nearest > 0) {
            let rect = PatchRect::around(shot.centre, shot.plan.nearest_radius);
            all.nearest(subject, rect, shot.plan.nearest, &mut scratch.nearest);
            self.nearest.retain(|(_, near)| scratch.nearest.iter().any(|(_, handle)| handle == near));
            for &(_, handle) in &scratch.nearest {
                if self.nearest().all(|near| near != handle) {
                    self.nearest.extend(Seat::new(all.get(handle).id, self.seats_taken()).map(|seat| (seat, handle)));
                }
            }
            self.chosen = scene.tick;
        }
        self.nearest.iter_mut().for_each(|(seat, handle)| seat.add_exact(*handle, shot, all, &mut scratch.asides));
    }

    /// While the avatar is out of sight, its last pins stand.
    pub fn choose_pins(&mut self, wanted: Option<&[EntityId]>, all: &mut Pins) {
        if let Some(wanted) = wanted {
            self.pins.iter_mut().for_each(|pin| pin.is_wanted = wanted.contains(&pin.seat.id));
            for &id in wanted {
                if self.pins.iter().all(|pin| pin.seat.id != id) {
                    let seat = Seat::new(id, self.seats_taken());
                    self.pins.extend(seat.map(|seat| Pin {
                        seat,
                        is_wanted: true,
                        looks: None,
                        was_missing: false,
                        is_new: false,
                    }));
                }
            }
        }
        self.pins.retain(|pin| pin.is_wanted || pin.looks.is_some());
        self.pins.iter().filter(|pin| pin.is_wanted).for_each(|pin| all.want(pin.seat.id));
    }

    pub fn add_pinned(&mut self, shot: &Shot<'_>, scene: &Scene<'_>, out: &mut Vec<u8>) {
        for Pin { seat, is_wanted, looks, was_missing, is_new } in &mut self.pins {
            looks.take_if(|_| shot.last_centre.is_none());
            let seen = scene.mirror.get(seat.id).filter(|_| *is_wanted);
            *is_new = std::mem::replace(was_missing, seen.is_none()) || looks.is_none();
            match seen {
                Some(seen) if looks.as_ref().is_some_and(|looks| looks.looks_like(&seen.snapshot.appearance)) => {
                    seat.add_exact(seen.handle, shot, scene.mirror.entities(), out);
                }
                Some(seen) => {
                    (seat.told, seat.base) = (Some(seen.snapshot.placing()), None);
                    *looks = Some(seen.snapshot.appearance.clone());
                    Aside::Pinned(seen.snapshot.clone()).write(shot.centre, out);
                }
                None if *is_wanted && scene.pins.is_expected(seat.id) => {}
                None => looks.take().into_iter().for_each(|_| Aside::Unpinned(seat.id).write(shot.centre, out)),
            }
        }
    }

    /// Those that the client has pinned, each with whether any news of it may have been missed.
    pub fn pinned(&self) -> impl Iterator<Item = (EntityId, bool)> {
        self.pins.iter().filter(|pin| pin.looks.is_some()).map(|pin| (pin.seat.id, pin.is_new))
    }
}
