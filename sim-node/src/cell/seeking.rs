//! Tells a proxy where an entity is that one of its clients has pinned.

use super::Cell;
use crate::env::Env;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, EntityId};

impl Cell {
    /// The proxy asks again until it sees the entity, so while that is changing cell it gets no answer.
    pub(super) fn seek(&self, seek: v1::Seek, env: &mut Env<'_>) {
        let id = EntityId::from_bits(seek.entity);
        let (entity, is_its_home) = (self.entities.get(id), CellId::home_of_entity(id) == self.id);
        let position = match (entity, is_its_home.then(|| self.last_known_owner(id, env)).flatten()) {
            (Some(entity), _) if entity.shown.is_some() => Some(entity.body.pose.position.into()),
            (Some(entity), _) if entity.is_offline() => None,
            (None, Some((owner, _))) if owner != self.id => {
                return env.send(owner, Message::Seek(v1::Seek { cell: owner.0, ..seek }));
            }
            (None, _) if !self.handoffs.recently_sent.contains_key(&id) => None,
            _ => return,
        };
        env.post.send(
            &seek.proxy.as_str().into(),
            Message::Sought(v1::Sought { entity: seek.entity, position, space: self.space.0 }),
        );
    }
}
