//! Watches who comes into this cell's portals, here or as a ghost, and tells them. The rest is up to their own cell.

use super::Cell;
use super::records::write_parcel;
use crate::env::Env;
use pvw_game::host::{Pass, Surroundings, own_parcel};
use pvw_game::{Layer, Neighbour, Portal};
use pvw_proto::v1::letter::Content;
use pvw_world::{DVec3, EntityId, Geometry, Pose};
use std::collections::BTreeMap;

/// Whatever comes from further off in one tick has jumped.
const APPROACH_METRES: f64 = 12.0;

/// By portal and entity: where that was at the last tick, along the portal's axes.
pub(super) type Approaches = BTreeMap<(EntityId, EntityId), DVec3>;

impl Cell {
    pub(super) fn watch_portals(&mut self, env: &Env<'_>) {
        let (last, mut approaches, mut passes) = (std::mem::take(&mut self.approaches), Approaches::new(), Vec::new());
        for entity in self.entities.portals().filter(|entity| entity.shown.is_some()) {
            let Some(portal) = entity.body.get::<Portal>() else { continue };
            let (id, Pose { position, orientation, .. }) = (entity.id(), entity.body.pose);
            let reach = (f64::from(portal.half.length()) + APPROACH_METRES).min(env.logic.nature().range);
            let can_pass = |other: &Neighbour<'_>| {
                let is_apart =
                    self.geometry == Geometry::Layered && other.get().unwrap_or(Layer(0)).0 != entity.layer();
                !is_apart && other.mount().is_none() && other.get::<Portal>().is_none()
            };
            self.surroundings(env, self.tick).visit(position, reach, &mut |other| {
                let offset = orientation.as_dquat().inverse() * (other.position() - position);
                let before = last.get(&(id, other.id()));
                if offset.length() <= reach
                    && approaches.insert((id, other.id()), offset).is_none()
                    && before.is_some_and(|&before| portal.is_entered(before, offset))
                    && can_pass(&other)
                {
                    let (portal, space, tick) = (portal.clone(), self.space.0, self.tick.0);
                    passes.push((id, other.id(), own_parcel(&Pass { portal, space, position, orientation, tick })));
                }
            });
        }
        self.approaches = approaches;
        for (portal, traveller, parcel) in passes {
            self.post_letter(portal, traveller, Content::Message(write_parcel(parcel)), env);
        }
    }
}
