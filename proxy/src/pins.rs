//! Keeps the mirror on every entity that some client has pinned, wherever it goes.

use pvw_feed::Mirror;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{CellId, DVec3, EntityId, Patch, SpaceId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const SEEK_EVERY: Duration = Duration::from_millis(500);
/// For this long after a jump, clients keep an entity where it was, unless it is known to have gone.
const EXPECTED_FOR: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
struct Tracked {
    /// Where it was last known to be. `None` if it is not in the world.
    patch: Option<Patch>,
    /// It was found in another space.
    elsewhere: Option<SpaceId>,
    seen: Time,
    entity_located: Option<Time>,
    is_wanted: bool,
    /// Not every client may know where it is.
    is_hidden: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Pins {
    space: SpaceId,
    tracked: BTreeMap<EntityId, Tracked>,
    has_changed: bool,
}

impl Pins {
    pub fn new(space: SpaceId) -> Self {
        Self { space, ..Self::default() }
    }

    pub fn elsewhere(&self, id: EntityId) -> Option<SpaceId> {
        self.tracked.get(&id)?.elsewhere
    }

    /// For another tick.
    pub fn want(&mut self, id: EntityId) {
        self.tracked.entry(id).or_default().is_wanted = true;
    }

    pub fn is_hidden(&self, id: EntityId) -> bool {
        self.tracked.get(&id).is_some_and(|tracked| tracked.is_hidden)
    }

    pub fn is_expected(&self, id: EntityId) -> bool {
        self.patch_of(id).is_some()
    }

    pub fn patch_of(&self, id: EntityId) -> Option<Patch> {
        self.tracked.get(&id)?.patch
    }

    pub fn patches(&self) -> impl Iterator<Item = Patch> {
        self.tracked.values().filter_map(|tracked| tracked.patch)
    }

    pub fn receive(&mut self, now: Time, v1::EntityLocated { entity, position, space, hidden }: v1::EntityLocated) {
        if let Some(tracked) =
            self.tracked.get_mut(&EntityId::from_bits(entity)).filter(|each| each.entity_located.is_some())
        {
            tracked.is_hidden = hidden;
            tracked.elsewhere = position.and(Some(SpaceId(space))).filter(|&space| space != self.space);
            let position = position.filter(|_| tracked.elsewhere.is_none());
            (tracked.patch, tracked.seen) = (position.map(|position| Patch::of(DVec3::from(position))), now);
            self.has_changed |= position.is_some();
        }
    }

    /// Asks after those that the mirror lacks. Returns whether [`patches`](Self::patches) has changed.
    pub fn finish_tick(&mut self, now: Time, mirror: &Mirror, uplink: &mut Uplink) -> bool {
        self.tracked.retain(|&id, tracked| {
            let before = tracked.patch;
            if let Some(seen) = mirror.get(id) {
                (tracked.patch, tracked.seen, tracked.entity_located) = (Some(seen.snapshot.point.patch()), now, None);
                (tracked.elsewhere, tracked.is_hidden) =
                    (None, mirror.entities().layer_of(&seen.snapshot.appearance).is_none());
            } else if tracked.entity_located.is_none_or(|last| now - last >= SEEK_EVERY) {
                tracked.entity_located = Some(now);
                tracked.patch.take_if(|_| now - tracked.seen > EXPECTED_FOR);
                let (home, proxy) = (CellId::home_of_entity(id), uplink.member.address.to_string());
                if let Some(host) = uplink.topology.host_of(home) {
                    uplink.post.send(
                        host,
                        Message::LocateEntity(v1::LocateEntity { cell: home.0, entity: id.to_bits(), proxy }),
                    );
                }
            }
            self.has_changed |= before != tracked.patch || !tracked.is_wanted;
            std::mem::take(&mut tracked.is_wanted)
        });
        std::mem::take(&mut self.has_changed)
    }
}
