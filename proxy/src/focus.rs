//! One client's interest set: the entities that it sees exactly, whatever tier their patch is at.

use crate::client::Scene;
use crate::clients::Scratch;
use crate::pins::Pins;
use crate::viewer::Shot;
use pvw_feed::{Appearance, Aside, Handle, NEAREST_EVERY_TICKS, Placing, Publisher, Sighting, Tier};
use pvw_world::{EntityId, PatchRect, Tick};

#[derive(Debug)]
struct Near {
    id: EntityId,
    handle: Handle,
    /// What the client has of it.
    told: Option<Placing>,
}

#[derive(Debug)]
struct Pin {
    id: EntityId,
    is_wanted: bool,
    /// What the client has of it, if it has it pinned.
    told: Option<(Option<Placing>, Appearance)>,
    is_new: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Focus {
    nearest: Vec<Near>,
    chosen: Tick,
    pins: Vec<Pin>,
}

/// Unless the shared frame has it already.
fn add_exact(handle: Handle, told: &mut Option<Placing>, shot: &Shot<'_>, all: &Publisher, out: &mut Vec<u8>) {
    let placing = all.get(handle).placing();
    let is_shared = |tier| tier == Tier::ZERO || all.was_sent(handle, tier);
    if told.replace(placing) != Some(placing)
        && !shot.plan.tier(shot.centre, placing.point.patch()).is_some_and(is_shared)
    {
        Aside::Exact(placing).write(shot.centre, out);
    }
}

impl Focus {
    pub fn add_nearest(&mut self, shot: &Shot<'_>, must_choose: bool, scene: &Scene<'_>, scratch: &mut Scratch) {
        let all = scene.mirror.entities();
        self.nearest.retain(|near| shot.plan.nearest > 0 && all.find(near.handle, near.id).is_some());
        let is_due = must_choose || scene.tick - self.chosen >= NEAREST_EVERY_TICKS;
        if let Some(avatar) = shot.avatar.filter(|_| is_due && shot.plan.nearest > 0) {
            let rect = PatchRect::around(shot.centre, shot.plan.nearest_radius);
            all.nearest(avatar, rect, shot.plan.nearest, &mut scratch.nearest);
            self.nearest.retain(|near| scratch.nearest.iter().any(|&(_, handle)| handle == near.handle));
            for &(_, handle) in &scratch.nearest {
                if self.nearest.iter().all(|near| near.handle != handle) {
                    self.nearest.push(Near { id: all.get(handle).id, handle, told: None });
                }
            }
            self.chosen = scene.tick;
        }
        self.nearest.iter_mut().for_each(|near| add_exact(near.handle, &mut near.told, shot, all, &mut scratch.asides));
    }

    /// While the avatar is out of sight, its last pins stand.
    pub fn choose_pins(&mut self, avatar: Option<&Sighting>, all: &mut Pins) {
        if let Some(avatar) = avatar {
            let wanted = avatar.appearance.secrets.as_ref().map_or(&[][..], |secrets| &secrets.pins);
            self.pins.iter_mut().for_each(|pin| pin.is_wanted = wanted.contains(&pin.id));
            for &id in wanted {
                if self.pins.iter().all(|pin| pin.id != id) {
                    self.pins.push(Pin { id, is_wanted: true, told: None, is_new: false });
                }
            }
        }
        self.pins.retain(|pin| pin.is_wanted || pin.told.is_some());
        self.pins.iter().filter(|pin| pin.is_wanted).for_each(|pin| all.want(pin.id));
    }

    pub fn add_pinned(&mut self, shot: &Shot<'_>, scene: &Scene<'_>, out: &mut Vec<u8>) {
        for pin in &mut self.pins {
            pin.told.take_if(|_| shot.last_centre.is_none());
            pin.is_new = pin.told.is_none();
            match (scene.mirror.get(pin.id).filter(|_| pin.is_wanted), &mut pin.told) {
                (Some(seen), Some((told, looks))) if looks.looks_like(&seen.sighting.appearance) => {
                    add_exact(seen.handle, told, shot, scene.mirror.entities(), out);
                }
                (Some(seen), told) => {
                    *told = Some((Some(seen.sighting.placing()), seen.sighting.appearance.clone()));
                    Aside::Pinned(seen.sighting.clone()).write(shot.centre, out);
                }
                (None, _) if pin.is_wanted && scene.pins.is_expected(pin.id) => {}
                (None, told) => told.take().into_iter().for_each(|_| Aside::Unpinned(pin.id).write(shot.centre, out)),
            }
        }
    }

    /// Those that the client has pinned, each with whether that began in this tick.
    pub fn pinned(&self) -> impl Iterator<Item = (EntityId, bool)> {
        self.pins.iter().filter(|pin| pin.told.is_some()).map(|pin| (pin.id, pin.is_new))
    }
}
