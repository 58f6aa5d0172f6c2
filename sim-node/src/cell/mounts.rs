//! Entities that are attached to others: each follows its parent, in place and from cell to cell.

use super::Cell;
use super::entity::Entity;
use crate::env::Env;
use pvw_game::host::{Call, Changes, Effects, STACK_MAX};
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

#[derive(Debug, Default)]
pub(super) struct Mounts {
    riding: BTreeMap<EntityId, Riding>,
    /// By parent.
    riders: BTreeSet<(EntityId, EntityId)>,
}

impl Mounts {
    pub fn remove(&mut self, id: EntityId) {
        self.riding.remove(&id).into_iter().for_each(|riding| _ = self.riders.remove(&(riding.mount.parent, id)));
    }

    pub fn parent_of(&self, id: EntityId) -> Option<EntityId> {
        Some(self.riding.get(&id)?.mount.parent)
    }

    pub fn riders_of(&self, parent: EntityId) -> impl Iterator<Item = EntityId> {
        self.riders
            .range((parent, EntityId::default())..=(parent, EntityId::from_bits(u64::MAX)))
            .map(|&(_, rider)| rider)
    }
}

impl Cell {
    pub(super) fn note_mount(&mut self, index: usize) {
        let Some(entity) = self.entities.at_mut(index) else { return };
        let (id, mount) = (entity.id(), entity.body.get::<Mount>().filter(|_| !entity.is_placeless()));
        if !std::mem::replace(&mut entity.is_mounted, mount.is_some()) && mount.is_none() {
            return;
        }
        if self.mounts.riding.get(&id).map(|riding| riding.mount) != mount {
            self.mounts.remove(id);
            if let Some(mount) = mount {
                let turned = self.pose_of(mount.parent).map(|pose| pose.orientation);
                self.mounts.riders.insert((mount.parent, id));
                self.mounts.riding.insert(
                    id,
                    Riding {
                        mount,
                        turned,
                        as_of: self.tick + 1,
                        last_seen: None,
                        unseen_since: None,
                        is_orphaned: false,
                    },
                );
            }
        }
    }

    /// A new parent that is out of range carries nothing, whether or not it happens to be in this cell.
    pub(super) fn check_reach(&mut self, id: EntityId, env: &Env<'_>) {
        let poses = self.pose_of(id).zip(self.mounts.parent_of(id).and_then(|parent| self.pose_of(parent)));
        if poses.is_some_and(|(own, parent)| own.position.distance(parent.position) > env.logic.nature().range) {
            self.mounts.riding.entry(id).and_modify(|riding| riding.is_orphaned = true);
        }
    }

    /// Its riders fall off at their next chance.
    pub(super) fn orphan_riders(&mut self, parent: EntityId, env: &Env<'_>) {
        for rider in self.mounts.riders_of(parent).collect::<Vec<_>>() {
            self.mounts.riding.entry(rider).and_modify(|riding| riding.is_orphaned = true);
            self.entities.index_of(rider).into_iter().for_each(|index| self.check_place(index, env));
        }
    }

    fn pose_of(&self, id: EntityId) -> Option<Pose> {
        match self.entities.get(id).filter(|entity| !entity.is_in_transit()) {
            Some(entity) => (!entity.is_offline() && !entity.is_placeless()).then_some(entity.body.pose),
            None => self.sight(id).map(|(ghost, _)| Neighbour::new(ghost, 0).pose()),
        }
    }

    /// The cell that has or is getting its parent, if that is known.
    pub(super) fn cell_of_parent(&self, rider: &Entity) -> Option<CellId> {
        let parent = rider.is_mounted.then(|| self.mounts.riding.get(&rider.id()))??.mount.parent;
        match self.entities.get(parent) {
            Some(parent) if parent.is_offline() || parent.is_placeless() => None,
            // A ring would never leave a home, where nothing falls off.
            Some(parent) => self.height_of(rider.id()).map(|_| parent.destination().unwrap_or(self.id)),
            None => self.ghosts.get(parent).map(|ghost| ghost.cell),
        }
    }

    /// How many lie below it. `None` if that is too many, as in a ring.
    fn height_of(&self, id: EntityId) -> Option<usize> {
        let below = |id: &EntityId| match self.mounts.riding.get(id) {
            Some(riding) => Some(riding.mount.parent),
            None if self.is_ghost(*id) => Some(Neighbour::new(self.sight(*id)?.0, 0).mount()?.parent),
            None => None,
        };
        Some(std::iter::successors(below(&id), below).take(STACK_MAX).count()).filter(|&height| height < STACK_MAX)
    }

    /// From the bottom of each stack up.
    pub(super) fn carry_riders(&mut self, env: &mut Env<'_>) {
        let mut riders: Vec<_> = self.mounts.riding.keys().map(|&id| (self.height_of(id), id)).collect();
        riders.sort_unstable();
        for (height, id) in riders {
            match height {
                // Looked at again, since one fall is enough to break a ring.
                None if self.height_of(id).is_none() => self.fall_off(id, env),
                _ => self.carry(id, env),
            }
        }
    }

    fn carry(&mut self, id: EntityId, env: &mut Env<'_>) {
        let Some((index, rider)) =
            self.entities.index_of(id).zip(self.entities.get(id).filter(|rider| !rider.is_in_transit()))
        else {
            return;
        };
        let (own, parent) = (
            rider.body.pose.orientation,
            self.mounts.riding.get(&id).and_then(|riding| self.pose_of(riding.mount.parent)),
        );
        let seen_at = self
            .mounts
            .parent_of(id)
            .and_then(|parent| self.sight(parent))
            .map_or(self.tick, |(_, at)| at.min(self.tick));
        let follows_ghost = self.mounts.parent_of(id).is_some_and(|parent| self.is_ghost(parent));
        let Some(riding) = self.mounts.riding.get_mut(&id) else { return };
        let Some(parent) = parent.filter(|_| !riding.is_orphaned) else {
            if riding.is_orphaned
                || self.tick - *riding.unseen_since.get_or_insert(self.tick) > env.ticks_in(UNSEEN_MAX)
            {
                self.fall_off(id, env);
            }
            return;
        };
        riding.unseen_since = None;
        // A ghost that stands still may be one that is only held, and of any age.
        let has_moved = riding.last_seen.replace(parent.position).is_some_and(|last| last != parent.position);
        if follows_ghost && (seen_at < riding.as_of || !has_moved) {
            return self.check_place(index, env);
        }
        riding.as_of = seen_at;
        let turn = riding.turned.replace(parent.orientation).filter(|&before| before != parent.orientation);
        let pose = Pose {
            position: parent.position + (parent.orientation * riding.mount.offset).as_dvec3(),
            orientation: turn.map_or(own, |before| (parent.orientation * before.inverse() * own).normalize()),
            velocity: parent.velocity,
        };
        if pose.check().is_ok() {
            self.set_pose(index, pose, false);
        }
        self.check_place(index, env);
    }

    fn fall_off(&mut self, id: EntityId, env: &mut Env<'_>) {
        let parent = self
            .mounts
            .riding
            .get(&id)
            .map(|riding| riding.mount.parent)
            .filter(|_| self.entities.get(id).is_some_and(Entity::is_free));
        if let Some((index, parent)) = self.entities.index_of(id).zip(parent) {
            let mounted = self.entities.at(index).map(|rider| rider.body.components.clone());
            self.unmount(index, env);
            if !self.notify(index, Call::Detached(parent), env) {
                // It falls at a later tick, when its handler has its land.
                let changes = Some(Changes { components: mounted, ..Changes::default() }.into());
                self.apply(index, Effects { pose: None, changes }, env);
                self.mounts.riding.entry(id).and_modify(|riding| riding.is_orphaned = true);
            }
        }
    }

    /// The entity is free.
    pub(super) fn unmount(&mut self, index: usize, env: &mut Env<'_>) {
        if let Some(rider) = self.entities.at(index).filter(|entity| entity.is_mounted) {
            let changes =
                Changes { components: Some(rider.body.components.without(Mount::NAME)), ..Changes::default() };
            self.apply(index, Effects { pose: None, changes: Some(changes.into()) }, env);
        }
    }
}
