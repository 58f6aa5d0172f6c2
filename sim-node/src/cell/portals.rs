//! Watches who comes into this cell's portals, here or as a ghost, and tells them. The rest is up to their own cell.

use super::CellScope;
use crate::entities::codec::write_payload;
use crate::entities::mail;
use pvw_game::host::{Pass, own_payload};
use pvw_game::{Layer, Neighbour, Portal};
use pvw_proto::v1::envelope::Content;
use pvw_world::{DVec3, EntityId, Geometry, Pose};
use std::collections::BTreeMap;

/// Whatever comes from further off in one tick has jumped.
const APPROACH_METRES: f64 = 12.0;

/// By portal and entity: where that was at the last tick, along the portal's axes.
#[derive(Debug, Default)]
pub(super) struct PortalWatch(BTreeMap<(EntityId, EntityId), DVec3>);

impl PortalWatch {
    pub fn watch(&mut self, scope: &mut CellScope<'_, '_>) {
        let (last, tick, mut passes) = (std::mem::take(&mut self.0), scope.ledger.tick(), Vec::new());
        for entity in scope.entities.portals().filter(|entity| entity.local.shown.is_some()) {
            let Some(portal) = entity.body.get::<Portal>() else { continue };
            let (id, Pose { position, orientation, .. }) = (entity.id(), entity.body.pose);
            let reach = (f64::from(portal.half.length()) + APPROACH_METRES).min(scope.env.logic.info().range);
            let can_pass = |other: &Neighbour<'_>| {
                let is_apart =
                    scope.host.geometry == Geometry::Layered && other.get().unwrap_or(Layer(0)).0 != entity.layer();
                !is_apart && other.mount().is_none() && other.get::<Portal>().is_none()
            };
            scope.host.replication.visit(scope.entities, tick, position, reach, &mut |other| {
                let offset = orientation.as_dquat().inverse() * (other.position() - position);
                if offset.length() <= reach
                    && self.0.insert((id, other.id()), offset).is_none()
                    && last.get(&(id, other.id())).is_some_and(|&before| portal.is_entered(before, offset))
                    && can_pass(&other)
                {
                    let pass =
                        Pass { portal: portal.clone(), space: scope.host.space.0, position, orientation, tick: tick.0 };
                    passes.push((id, other.id(), own_payload(&pass)));
                }
            });
        }
        for (portal, traveller, payload) in passes {
            mail::send(scope, portal, traveller, Content::Message(write_payload(payload)));
        }
    }
}
