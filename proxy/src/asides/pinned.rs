//! The entities that a client has with or without a feed: its pins, and the hidden ones that it may see.
//!
//! Each is checked against the client's clearance in every tick.

use super::Shot;
use super::seat::{Seat, Writer};
use crate::clearance::Clearance;
use crate::client::Scene;
use pvw_feed::{Appearance, ComponentList, Part, Publisher, Seen};
use pvw_world::EntityId;
use std::collections::BTreeMap;

#[derive(Debug)]
struct Pin {
    seat: Seat,
    /// For its kind and name. `None` until the client has it.
    label: Option<Appearance>,
    exact: ComponentList,
    bounded: ComponentList,
}

impl Pin {
    fn new(id: EntityId) -> Self {
        Self { seat: Seat::new(id), label: None, exact: ComponentList::EMPTY, bounded: ComponentList::EMPTY }
    }

    /// It shows the components that reach `distance`.
    fn write(&mut self, seen: Seen<'_>, distance: u32, shot: &Shot<'_>, all: &Publisher, out: &mut Writer<'_>) {
        let looks = &seen.snapshot.appearance;
        if self.label.as_ref().is_none_or(|label| !label.has_label_of(looks)) {
            self.seat.pin(seen.snapshot, out);
            (self.label, self.exact, self.bounded) = (Some(looks.clone()), looks.exact().clone(), ComponentList::EMPTY);
        }
        self.seat.place((seen.handle, all.layer_of(looks) == Some(shot.layer)), shot, all, out);
        self.seat.update(Part::Exact, &mut self.exact, looks.exact(), out);
        self.seat.update(Part::Bounded, &mut self.bounded, &looks.bounded().within(distance), out);
    }

    /// Says whether it stays.
    fn follow(&mut self, shot: &Shot<'_>, scene: &Scene<'_>, out: &mut Writer<'_>) -> bool {
        let (all, is_asked_for) = (scene.mirror.entities(), shot.pins.contains(&self.seat.id));
        let Some(seen) = scene.mirror.get(self.seat.id) else {
            return is_asked_for && scene.pins.is_expected(self.seat.id);
        };
        if !shot.clearance.sees(seen.snapshot) {
            return matches!(shot.clearance, Clearance::Unknown);
        }
        let (looks, patch) = (&seen.snapshot.appearance, seen.snapshot.point.patch());
        let (is_in_feeds, is_in_view) = (all.layer_of(looks) == Some(shot.layer), shot.rect().contains(patch));
        let is_in_sight =
            is_in_view && (all.is_in_layer(looks, shot.layer) || matches!(shot.clearance, Clearance::Inspector));
        let stays = is_asked_for || (!is_in_feeds && (is_in_sight || shot.avatar == Some(seen.handle)));
        // A feed that takes over has said nothing of what changed under the pin.
        if stays || (is_in_feeds && is_in_view && self.label.is_some()) {
            self.write(seen, if is_asked_for { 0 } else { shot.centre.distance(patch) }, shot, all, out);
        }
        stays
    }
}

#[derive(Debug, Default)]
pub(super) struct Pinned(BTreeMap<EntityId, Pin>);

impl Pinned {
    #[inline]
    pub fn contains(&self, id: EntityId) -> bool {
        self.0.get(&id).is_some_and(|pin| pin.label.is_some())
    }

    /// `hidden` are those that the client may have come to see.
    pub fn write(&mut self, shot: &Shot<'_>, mut hidden: Vec<EntityId>, scene: &Scene<'_>, out: &mut Writer<'_>) {
        let all = scene.mirror.entities();
        let avatar = shot.avatar.map(|avatar| all.get(avatar));
        hidden.extend(avatar.filter(|it| all.layer_of(&it.appearance).is_none()).map(|it| it.id));
        if matches!(shot.clearance, Clearance::Inspector) {
            hidden.extend(all.outside_layer(shot.layer, shot.rect()).map(|entity| entity.id));
        }
        for &id in hidden.iter().chain(shot.pins) {
            self.0.entry(id).or_insert_with(|| Pin::new(id));
        }
        self.0.retain(|_, pin| {
            let stays = pin.follow(shot, scene, out);
            if !stays {
                pin.seat.release(out);
            }
            stays
        });
    }
}
