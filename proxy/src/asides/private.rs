//! Tells each client the components that it may see and others may not. No other code puts one in a client's bytes.

use super::Shot;
use super::seat::{Seat, Writer};
use crate::clearance::Clearance;
use crate::client::Scene;
use pvw_feed::{ComponentList, Mirror, Part};
use pvw_world::{EntityId, PatchRect};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// One tick's news, by whom it concerns, so that a client looks at no other.
#[derive(Default)]
pub(crate) struct Disclosures<'a> {
    by_owner: FxHashMap<EntityId, Vec<EntityId>>,
    by_group: FxHashMap<&'a str, Vec<EntityId>>,
}

impl<'a> Disclosures<'a> {
    pub fn of(mirror: &'a Mirror) -> Self {
        let mut index = Self::default();
        for (id, ties) in mirror.entities().secret_news() {
            index.by_owner.entry(ties.owner).or_default().push(*id);
            ties.groups.iter().for_each(|group| index.by_group.entry(group).or_default().push(*id));
        }
        index
    }
}

/// What one client has been trusted with.
#[derive(Debug, Default)]
pub(super) struct PrivateLists {
    /// The groups that all it has was judged by. `None` if it may have missed some news.
    groups: Option<Vec<String>>,
    pins: Vec<EntityId>,
    seats: BTreeMap<EntityId, (Seat, [ComponentList; 2])>,
}

impl PrivateLists {
    /// Returns the hidden entities that it has come across.
    pub fn write(&mut self, shot: &Shot<'_>, scene: &Scene<'_>, out: &mut Writer<'_>) -> Vec<EntityId> {
        let Clearance::Player { avatar, groups } = shot.clearance else {
            self.groups = None;
            return Vec::new();
        };
        let (all, mut doubted) = (scene.mirror.entities(), self.doubted((avatar, groups), shot, scene));
        doubted.retain(|&id| {
            let entity = scene.mirror.get(id).map(|seen| seen.snapshot).filter(|entity| {
                let is_in_view =
                    shot.rect().contains(entity.point.patch()) && all.is_in_layer(&entity.appearance, shot.layer);
                is_in_view || id == avatar || shot.pins.contains(&id)
            });
            // The client keeps these where they were, while the mirror catches up with a jump.
            if entity.is_some() || !(shot.pins.contains(&id) && scene.pins.is_expected(id)) {
                self.update(id, entity.map(|entity| shot.clearance.private_lists(entity)).unwrap_or_default(), out);
            }
            entity.is_some_and(|entity| all.layer_of(&entity.appearance).is_none() && shot.clearance.sees(entity))
        });
        doubted
    }

    /// All of which the client may now see more or less.
    fn doubted(
        &mut self,
        (avatar, groups): (EntityId, &[String]),
        shot: &Shot<'_>,
        scene: &Scene<'_>,
    ) -> Vec<EntityId> {
        let last_centre =
            shot.last_centre.filter(|_| self.groups.as_ref().is_some_and(|known| known.iter().eq(groups)));
        // News of a pin may be lost with a jump.
        let mut doubted = shot.pins.to_vec();
        if last_centre != Some(shot.centre) || !self.pins.iter().eq(shot.pins) {
            let last_view = last_centre.map(|centre| PatchRect::around(centre, shot.plan.radius()));
            let come = scene.mirror.entities().secretive(shot.layer, shot.rect(), last_view).map(|entity| entity.id);
            doubted.extend(come.chain(self.seats.keys().copied()).chain([avatar]));
            (self.groups, self.pins) = (Some(groups.into()), shot.pins.into());
        }
        let Disclosures { by_owner, by_group } = &scene.disclosures;
        if !by_owner.is_empty() {
            let news = groups.iter().filter_map(|group| by_group.get(group.as_str())).chain(by_owner.get(&avatar));
            doubted.extend(news.flatten());
        }
        doubted.sort_unstable();
        doubted.dedup();
        doubted
    }

    fn update(&mut self, id: EntityId, lists: [ComponentList; 2], out: &mut Writer<'_>) {
        if lists.iter().all(ComponentList::is_empty) {
            return self.seats.remove(&id).into_iter().for_each(|(mut seat, _)| seat.release(out));
        }
        let (seat, had) = self.seats.entry(id).or_insert_with(|| (Seat::new(id), Default::default()));
        for ((part, had), now) in [Part::Group, Part::Owner].into_iter().zip(had).zip(&lists) {
            seat.update(part, had, now, out);
        }
    }
}
