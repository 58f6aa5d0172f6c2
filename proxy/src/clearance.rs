//! What one client may know of an entity that has secrets.

use crate::session::Camera;
use pvw_feed::{ComponentList, EntitySnapshot, Ties, Visibility};
use pvw_world::EntityId;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Clearance<'a> {
    /// An observer's.
    Public,
    /// It sees every entity, and no private component.
    Inspector,
    Player {
        avatar: EntityId,
        groups: &'a [String],
    },
    /// A player's, while the mirror lacks her avatar. She is told no secret, and keeps those that she has.
    Unknown,
}

impl<'a> Clearance<'a> {
    pub fn of_player(avatar: &'a EntitySnapshot) -> Self {
        let groups = avatar.appearance.secrets.as_ref().map_or(&[][..], |secrets| &secrets.ties.groups);
        Self::Player { avatar: avatar.id, groups }
    }

    pub fn of_observer(camera: Camera) -> Self {
        if camera.is_inspector { Self::Inspector } else { Self::Public }
    }

    /// Whether it is in the group's audience, and in the owner's.
    fn audiences(self, ties: &Ties) -> [bool; 2] {
        let Self::Player { avatar, groups } = self else { return [false; 2] };
        let is_owner = ties.owner == avatar;
        [is_owner || ties.groups.iter().any(|group| groups.contains(group)), is_owner]
    }

    /// A player always sees her own avatar.
    pub fn sees(self, entity: &EntitySnapshot) -> bool {
        let Some(secrets) = &entity.appearance.secrets else { return true };
        match (self, secrets.ties.visibility) {
            (Self::Inspector, _) | (_, Visibility::All) => true,
            (Self::Player { avatar, .. }, _) if avatar == entity.id => true,
            (_, Visibility::Group) => self.audiences(&secrets.ties)[0],
            (_, Visibility::Owner) => self.audiences(&secrets.ties)[1],
            (_, Visibility::Nobody) => false,
        }
    }

    /// The components for the entity's groups, and those for its owner.
    pub fn private_lists(self, entity: &EntitySnapshot) -> [ComponentList; 2] {
        let Some(secrets) = entity.appearance.secrets.as_ref().filter(|_| self.sees(entity)) else {
            return Default::default();
        };
        let audiences = self.audiences(&secrets.ties);
        [0, 1].map(|nth| if audiences[nth] { secrets.private[nth].clone() } else { ComponentList::EMPTY })
    }
}
