//! Entities that are attached to others: each follows its parent, in place and from cell to cell.

use super::{Entities, Entity, Host, Scope, effects, handlers, handoff};
use pvw_game::host::{Call, STACK_MAX};
use pvw_game::{Component, Mount, Neighbour};
use pvw_world::{CellId, DVec3, EntityId, Pose, Quat, Tick};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A parent that is neither here nor a ghost for this long is taken to be gone.
const UNSEEN_MAX: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct Riding {
    mount: Mount,
    /// How the parent was turned when this one last followed it.
    turned: Option<Quat>,
    /// It is where its parent was at this tick, or later. An older ghost would pull it back.
    as_of: Tick,
    /// Where its parent seemed to be at the last tick.
    last_seen: Option<DVec3>,
    unseen_since: Option<Tick>,
    is_orphaned: bool,
}

/// An index of the [`Mount`] components here.
#[derive(Debug, Default)]
pub(crate) struct Mounts {
    riding: BTreeMap<EntityId, Riding>,
    /// By parent.
    riders: BTreeSet<(EntityId, EntityId)>,
}

impl Mounts {
    fn insert(&mut self, id: EntityId, mount: Mount, turned: Option<Quat>, as_of: Tick) {
        self.riders.insert((mount.parent, id));
        self.riding
            .insert(id, Riding { mount, turned, as_of, last_seen: None, unseen_since: None, is_orphaned: false });
    }

    pub(super) fn remove(&mut self, id: EntityId) {
        self.riding.remove(&id).into_iter().for_each(|riding| _ = self.riders.remove(&(riding.mount.parent, id)));
    }

    /// It falls off at its next chance.
    fn orphan(&mut self, id: EntityId) {
        self.riding.entry(id).and_modify(|riding| riding.is_orphaned = true);
    }

    pub(super) fn parent_of(&self, id: EntityId) -> Option<EntityId> {
        Some(self.riding.get(&id)?.mount.parent)
    }

    pub(super) fn riders_of(&self, parent: EntityId) -> impl Iterator<Item = EntityId> {
        self.riders
            .range((parent, EntityId::default())..=(parent, EntityId::from_bits(u64::MAX)))
            .map(|&(_, rider)| rider)
    }

    pub(super) fn carries_a_locked_rider(&self, entities: &Entities, id: EntityId) -> bool {
        let mut stack = Vec::from_iter(self.riders_of(id));
        while let Some(rider) = stack.pop() {
            if entities.get(rider).is_some_and(|rider| rider.lock().is_some()) {
                return true;
            }
            // In a ring of attachments, the way leads back to the first.
            stack.extend(self.riders_of(rider).filter(|&next| next != id));
        }
        false
    }
}

/// After the entity's components have changed.
pub(super) fn note<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize) {
    let Some(entity) = scope.entities.at(index) else { return };
    let (id, mount) = (entity.id(), entity.body.get::<Mount>().filter(|_| !entity.is_placeless()));
    if !entity.local.is_mounted && mount.is_none() {
        return;
    }
    scope.entities.local_mut(index).into_iter().for_each(|local| local.is_mounted = mount.is_some());
    if scope.mounts.riding.get(&id).map(|riding| riding.mount) != mount {
        scope.mounts.remove(id);
        if let Some(mount) = mount {
            let turned = pose_of(scope, mount.parent).map(|pose| pose.orientation);
            scope.mounts.insert(id, mount, turned, scope.ledger.tick() + 1);
        }
    }
}

/// A new parent that is out of range carries nothing, whether or not it happens to be in this cell.
pub(super) fn check_reach<H: Host>(scope: &mut Scope<'_, '_, H>, id: EntityId) {
    let poses = pose_of(scope, id).zip(scope.mounts.parent_of(id).and_then(|parent| pose_of(scope, parent)));
    if poses.is_some_and(|(own, parent)| own.position.distance(parent.position) > scope.env.logic.info().range) {
        scope.mounts.orphan(id);
    }
}

pub(super) fn orphan_riders<H: Host>(scope: &mut Scope<'_, '_, H>, parent: EntityId) {
    for rider in Vec::from_iter(scope.mounts.riders_of(parent)) {
        scope.mounts.orphan(rider);
        scope.entities.index_of(rider).into_iter().for_each(|index| handoff::check_place(scope, index));
    }
}

/// With the tick that it is from, if it is a ghost.
fn seen<'a, H: Host>(scope: &'a Scope<'_, '_, H>, id: EntityId) -> Option<(Neighbour<'a>, Tick)> {
    scope
        .host
        .snapshot(scope.entities, scope.ledger.tick(), id)
        .map(|(snapshot, tick)| (Neighbour::new(snapshot, 0), tick))
}

fn pose_of<H: Host>(scope: &Scope<'_, '_, H>, id: EntityId) -> Option<Pose> {
    match scope.entities.get(id).filter(|entity| !entity.is_in_transit()) {
        Some(entity) => (!entity.is_offline() && !entity.is_placeless()).then_some(entity.body.pose),
        None => seen(scope, id).map(|(ghost, _)| ghost.pose()),
    }
}

/// The cell that has or is getting its parent, if that is known.
pub(super) fn cell_of_parent<H: Host>(scope: &Scope<'_, '_, H>, rider: &Entity) -> Option<CellId> {
    let parent = rider.local.is_mounted.then(|| scope.mounts.parent_of(rider.id()))??;
    match scope.entities.get(parent) {
        Some(parent) if parent.is_offline() || parent.is_placeless() => None,
        // A ring would never leave a home, where nothing falls off.
        Some(parent) => height_of(scope, rider.id()).map(|_| parent.destination().unwrap_or(scope.ledger.id())),
        None => scope.host.ghost_owner(parent),
    }
}

/// How many lie below it. `None` if that is too many, as in a ring.
fn height_of<H: Host>(scope: &Scope<'_, '_, H>, id: EntityId) -> Option<usize> {
    let below = |&id: &EntityId| match scope.mounts.parent_of(id) {
        None if scope.entities.is_elsewhere(id) => Some(seen(scope, id)?.0.mount()?.parent),
        parent => parent,
    };
    Some(std::iter::successors(below(&id), below).take(STACK_MAX).count()).filter(|&height| height < STACK_MAX)
}

/// From the bottom of each stack up.
pub fn carry_riders<H: Host>(scope: &mut Scope<'_, '_, H>) {
    let mut riders = Vec::from_iter(scope.mounts.riding.keys().map(|&id| (height_of(scope, id), id)));
    riders.sort_unstable();
    for (height, id) in riders {
        match height {
            // Looked at again, since one fall is enough to break a ring.
            None if height_of(scope, id).is_none() => fall_off(scope, id),
            _ => carry(scope, id),
        }
    }
}

fn carry<H: Host>(scope: &mut Scope<'_, '_, H>, id: EntityId) {
    let rider = scope.entities.find(id).filter(|(_, rider)| !rider.is_in_transit());
    let Some(((index, rider), parent)) = rider.zip(scope.mounts.parent_of(id)) else { return };
    let (own, tick, follows_ghost) =
        (rider.body.pose.orientation, scope.ledger.tick(), scope.entities.is_elsewhere(parent));
    let (seen_at, parent) = (seen(scope, parent).map_or(tick, |(_, at)| at.min(tick)), pose_of(scope, parent));
    // Its parent may be paged out, and is then on its way.
    if parent.is_none() && scope.host.is_incomplete_around(rider.body.pose.position) {
        return;
    }
    let Some(riding) = scope.mounts.riding.get_mut(&id) else { return };
    let Some(parent) = parent.filter(|_| !riding.is_orphaned) else {
        if riding.is_orphaned || tick - *riding.unseen_since.get_or_insert(tick) > scope.env.ticks_in(UNSEEN_MAX) {
            fall_off(scope, id);
        }
        return;
    };
    riding.unseen_since = None;
    // A ghost that stands still may be one that is only held, and of any age.
    let has_moved = riding.last_seen.replace(parent.position).is_some_and(|last| last != parent.position);
    if follows_ghost && (seen_at < riding.as_of || !has_moved) {
        return handoff::check_place(scope, index);
    }
    riding.as_of = seen_at;
    let turn = riding.turned.replace(parent.orientation).filter(|&before| before != parent.orientation);
    let pose = Pose {
        position: parent.position + (parent.orientation * riding.mount.offset).as_dvec3(),
        orientation: turn.map_or(own, |before| (parent.orientation * before.inverse() * own).normalize()),
        velocity: parent.velocity,
    };
    if pose.check().is_ok() {
        effects::set_pose(scope, index, pose, false);
    }
    handoff::check_place(scope, index);
}

fn fall_off<H: Host>(scope: &mut Scope<'_, '_, H>, id: EntityId) {
    let rider = scope.entities.find(id).filter(|(_, rider)| rider.is_free());
    let Some(((index, rider), parent)) = rider.zip(scope.mounts.parent_of(id)) else { return };
    let mounted = rider.body.components.clone();
    unmount(scope, index);
    if !handlers::notify(scope, index, Call::Detached(parent)) {
        // It falls at a later tick, when its handler has its land.
        effects::set_components(scope, index, mounted);
        scope.mounts.orphan(id);
    }
}

/// The entity is free.
pub(super) fn unmount<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize) {
    if let Some(rider) = scope.entities.at(index).filter(|entity| entity.local.is_mounted) {
        let components = rider.body.components.without(Mount::NAME);
        effects::set_components(scope, index, components);
    }
}
