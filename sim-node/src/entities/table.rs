//! The entities that a cell or a home has. Handing one out to be changed marks it for the next record.

use super::entity::{Entity, Live, Local, Status, Volatile};
use super::records::Bases;
use crate::ledger::{Draft, HandoffSource, Table};
use crate::stored::Key;
use fixedbitset::FixedBitSet;
use pvw_feed::Appearance;
use pvw_game::host::Body;
use pvw_game::{Anchor, Component, Landmark, Portal};
use pvw_proto::v1;
use pvw_world::{CellId, EntityId, Pose, Tick};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Entities of further kinds each have their own copies.
const KINDS_SHARED_MAX: usize = 1024;
/// About what one takes in a record.
const POSE_BYTES: usize = 44;

/// An entity keeps its index for as long as it is here, so handlers may add and remove others during a tick.
#[derive(Debug, Default)]
pub(crate) struct Entities {
    slab: Slab<Entity>,
    by_id: FxHashMap<EntityId, usize>,
    /// Avatars, and those that tick. No other costs a tick anything.
    active: FixedBitSet,
    active_count: usize,
    /// Avatars, and others that keep the land awake.
    anchors: FixedBitSet,
    landmarks: FixedBitSet,
    portals: FixedBitSet,
    fast: FixedBitSet,
    /// Each with how the first of it looked, as most of a kind do.
    kinds: FxHashMap<Arc<str>, Appearance>,
    changed: BTreeSet<EntityId>,
    pub(super) bases: Bases,
    /// Those whose pose has changed since it was stored.
    moved: FixedBitSet,
    has_any_moved: bool,
    /// Those that have been changed or sent anything since paging last looked.
    used: FixedBitSet,
    /// How many envelopes have been taken out of each mailbox and not put back. Any at all are a change.
    mail_taken: BTreeMap<EntityId, usize>,
}

pub(crate) struct Savepoint {
    body: Body,
    was_changed: bool,
}

impl Entities {
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    /// Every index is below this.
    pub fn capacity(&self) -> usize {
        self.slab.capacity()
    }

    pub fn is_empty(&self) -> bool {
        self.slab.is_empty()
    }

    #[inline]
    pub fn index_of(&self, id: EntityId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    #[inline]
    pub fn at(&self, index: usize) -> Option<&Entity> {
        self.slab.get(index)
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<&Entity> {
        self.at(self.index_of(id)?)
    }

    /// With its index.
    pub fn find(&self, id: EntityId) -> Option<(usize, &Entity)> {
        self.index_of(id).and_then(|index| Some((index, self.at(index)?)))
    }

    /// It is another cell's, if it is anywhere.
    pub fn is_elsewhere(&self, id: EntityId) -> bool {
        self.get(id).is_none_or(Entity::is_in_transit)
    }

    /// The entity of a handoff that has no ack. It is `None` if the entity has already come back.
    pub fn leaving(&self, handoff: &v1::Handoff) -> Option<&Entity> {
        let entity = self.get(EntityId::from_bits(handoff.id))?;
        (entity.destination().is_some() && entity.handoffs + 1 == handoff.handoffs).then_some(entity)
    }

    // ---- Changes that are stored ----

    /// The next record will hold it.
    pub fn edit(&mut self, index: usize) -> Option<&mut Entity> {
        self.note_use(index);
        self.slab.get_mut(index).inspect(|entity| _ = self.changed.insert(entity.id()))
    }

    pub fn edit_by_id(&mut self, id: EntityId) -> Option<&mut Entity> {
        self.edit(self.index_of(id)?)
    }

    /// For changes to a body that may be taken back within the step, and then cost no record.
    pub fn savepoint(&self, index: usize) -> Option<Savepoint> {
        let entity = self.at(index)?;
        Some(Savepoint { body: entity.body.clone(), was_changed: self.changed.contains(&entity.id()) })
    }

    /// Nothing but the body may have been changed since.
    pub fn roll_back(&mut self, Savepoint { body, was_changed }: Savepoint) {
        let id = body.id;
        if let Some(entity) = self.edit_by_id(id) {
            entity.body = body;
        }
        if !was_changed {
            self.changed.remove(&id);
        }
    }

    pub fn insert(&mut self, entity: Entity) -> usize {
        self.changed.insert(entity.id());
        self.insert_stored(entity)
    }

    /// For one that has come from the journal.
    pub(super) fn insert_stored(&mut self, entity: Entity) -> usize {
        let (id, index) = (entity.id(), self.slab.insert(entity));
        assert!(self.by_id.insert(id, index).is_none(), "entity {id} would be in one cell twice");
        self.sets().for_each(|set| set.grow((index + 1).next_multiple_of(1024)));
        self.reindex(index);
        self.note_use(index);
        index
    }

    pub fn remove(&mut self, id: EntityId) -> Option<Entity> {
        let index = self.by_id.remove(&id)?;
        self.active_count -= usize::from(self.active.contains(index));
        self.sets().for_each(|set| set.remove(index));
        self.changed.insert(id);
        Some(self.slab.remove(index))
    }

    /// A pose is stored within a second. Gives the entity and whether it has turned, unless the pose was the same.
    #[inline(always)]
    pub(super) fn set_pose(&mut self, index: usize, pose: Pose) -> Option<(&Entity, bool)> {
        let entity = self.slab.get_mut(index).filter(|entity| entity.body.pose != pose)?;
        let (has_turned, keeps_speed) =
            (entity.body.pose.orientation != pose.orientation, entity.body.pose.velocity == pose.velocity);
        entity.body.pose = pose;
        if !keeps_speed && entity.note_speed() {
            self.fast.set(index, entity.local.is_fast);
        }
        self.moved.insert(index);
        self.has_any_moved = true;
        Some((entity, has_turned))
    }

    /// Empties a mailbox. If all of it is [put back](Self::put_back_mail), the entity has not changed.
    pub(super) fn take_mail(&mut self, id: EntityId) -> Vec<v1::Envelope> {
        let rare = self.index_of(id).and_then(|index| self.slab[index].rare.as_deref_mut());
        let mail = rare.map(|rare| std::mem::take(&mut rare.mail)).unwrap_or_default();
        if !mail.is_empty() {
            *self.mail_taken.entry(id).or_default() += mail.len();
        }
        mail
    }

    pub(super) fn put_back_mail(&mut self, id: EntityId, envelope: v1::Envelope) {
        let Some(index) = self.index_of(id) else { return };
        self.slab[index].rare().mail.push(envelope);
        match self.mail_taken.entry(id) {
            Entry::Occupied(taken) if *taken.get() == 1 => _ = taken.remove(),
            Entry::Occupied(mut taken) => *taken.get_mut() -= 1,
            Entry::Vacant(_) => _ = self.changed.insert(id),
        }
    }

    // ---- Changes that are not ----

    /// Lets go of one whose handoff is stored. That is stored alike before and after. Gives its receiver.
    pub(super) fn mark_sent(&mut self, index: usize) -> Option<CellId> {
        let entity = self.slab.get_mut(index)?;
        let Status::Leaving(to) = entity.status else { return None };
        entity.status = Status::InTransit(to);
        Some(to)
    }

    #[inline]
    pub fn local_mut(&mut self, index: usize) -> Option<&mut Local> {
        Some(&mut self.slab.get_mut(index)?.local)
    }

    #[inline]
    pub fn live_mut(&mut self, index: usize) -> Option<&mut Live> {
        Some(&mut self.slab.get_mut(index)?.avatar.as_deref_mut()?.live)
    }

    pub fn volatile_mut(&mut self, index: usize) -> Option<&mut Volatile> {
        Some(&mut self.slab.get_mut(index)?.rare().volatile)
    }

    pub fn note_use(&mut self, index: usize) {
        if index < self.used.len() {
            self.used.insert(index);
        }
    }

    /// Whether it has been used since the last call.
    pub(super) fn take_use(&mut self, index: usize) -> bool {
        let is_used = self.used.contains(index);
        if is_used {
            self.used.remove(index);
        }
        is_used || self.moved.contains(index)
    }

    /// Gives back the memory of those that have gone, once that is most of it.
    pub(super) fn shrink(&mut self) {
        if self.slab.len() < self.slab.capacity() / 4 {
            self.slab.shrink_to_fit();
            self.by_id.shrink_to_fit();
        }
    }

    /// Has it share what it can with others of its kind.
    pub fn share(&mut self, kind: &mut Arc<str>, looks: &mut Appearance) {
        match self.kinds.get_key_value(kind) {
            Some((shared, first)) => {
                kind.clone_from(shared);
                if first == looks {
                    looks.clone_from(first);
                }
            }
            None if self.kinds.len() < KINDS_SHARED_MAX => drop(self.kinds.insert(kind.clone(), looks.clone())),
            None => {}
        }
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut FixedBitSet> {
        [
            &mut self.active,
            &mut self.anchors,
            &mut self.landmarks,
            &mut self.portals,
            &mut self.fast,
            &mut self.moved,
            &mut self.used,
        ]
        .into_iter()
    }

    /// After its components have changed.
    pub(super) fn reindex(&mut self, index: usize) {
        let Some(entity) = self.slab.get_mut(index) else { return };
        entity.note_speed();
        entity.note_size();
        if !entity.body.ticking {
            entity.local.ticked = Tick::default();
        }
        let (is_avatar, has) = (entity.avatar.is_some(), |name| entity.body.components.get(name).is_some());
        self.fast.set(index, entity.local.is_fast);
        self.landmarks.set(index, has(Landmark::NAME));
        self.portals.set(index, has(Portal::NAME));
        let is_active = is_avatar || entity.body.ticking;
        self.active_count = self.active_count + usize::from(is_active) - usize::from(self.active.contains(index));
        self.active.set(index, is_active);
        self.anchors.set(index, is_avatar || has(Anchor::NAME));
    }

    pub fn anchors(&self) -> impl Iterator<Item = &Entity> {
        self.anchors.ones().filter_map(|index| self.at(index))
    }

    pub fn landmarks(&self) -> impl Iterator<Item = &Entity> {
        self.landmarks.ones().filter_map(|index| self.at(index))
    }

    pub fn portals(&self) -> impl Iterator<Item = &Entity> {
        self.portals.ones().filter_map(|index| self.at(index))
    }

    pub fn fast(&self) -> impl Iterator<Item = &Entity> {
        self.fast.ones().filter_map(|index| self.at(index))
    }

    pub fn active(&self) -> Vec<usize> {
        let mut all = Vec::with_capacity(self.active.count_ones(..));
        all.extend(self.active.ones());
        all
    }

    /// How many are neither avatars nor tick.
    pub fn inactive(&self) -> usize {
        self.len() - self.active_count
    }

    /// Those that see and act by themselves.
    pub fn actors(&self) -> impl Iterator<Item = &Entity> {
        self.active.union(&self.anchors).filter_map(|index| self.at(index))
    }

    pub fn indices(&self) -> Vec<usize> {
        self.slab.iter().map(|(index, _)| index).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entity> {
        self.slab.iter().map(|(_, entity)| entity)
    }
}

impl Table for Entities {
    fn has_changes(&self) -> bool {
        self.has_any_moved || !self.changed.is_empty() || !self.mail_taken.is_empty()
    }

    fn write(&mut self, draft: &mut Draft) {
        let mut changed = std::mem::take(&mut self.changed);
        changed.extend(std::mem::take(&mut self.mail_taken).into_keys());
        if draft.is_whole {
            changed.extend(self.iter().map(Entity::id));
        }
        for (id, entity) in changed.into_iter().map(|id| (id, self.by_id.get(&id).map(|&index| &self.slab[index]))) {
            self.bases.write(id, entity, draft.is_whole, &mut draft.entries);
            draft.entries.set_or_remove(&Key::of_pose(id), entity.map(Entity::pose_record).as_ref());
            draft.inputs.extend(entity.and_then(|entity| Some((id, entity.avatar.as_ref()?.finished_input()))));
        }
        if draft.takes_poses {
            self.bases.sweep();
        }
        if draft.takes_poses && std::mem::take(&mut self.has_any_moved) {
            draft.entries.reserve(self.moved.count_ones(..) * POSE_BYTES);
            for entity in self.moved.ones().filter_map(|index| self.slab.get(index)) {
                draft.entries.set(&Key::of_pose(entity.id()), &entity.pose_record());
            }
            self.used.union_with(&self.moved);
            self.moved.clear();
        }
    }
}

impl HandoffSource for Entities {
    fn is_ready(&self, handoff: &v1::Handoff) -> bool {
        self.leaving(handoff).is_none_or(Entity::is_in_transit)
    }

    fn fill(&self, handoff: &v1::Handoff) -> v1::Handoff {
        let entity = self.leaving(handoff);
        let record = entity.map(|it| v1::Entity { handoffs: handoff.handoffs, leaving_for: None, ..it.record() });
        let ticked = entity.map_or(0, |entity| entity.local.ticked.0);
        v1::Handoff { entity: record, pose: entity.map(Entity::pose_record), ticked, ..*handoff }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{changed_keys, rock};
    use pvw_world::DVec3;

    fn with_mail(envelopes: usize) -> (Entities, EntityId) {
        let (mut entities, mut entity) = (Entities::default(), rock(1));
        entity.rare().mail = vec![v1::Envelope::default(); envelopes];
        let id = entity.id();
        entities.insert_stored(entity);
        (entities, id)
    }

    #[test]
    fn walking_stores_only_the_pose_and_any_other_change_the_entity() {
        let (mut entities, id) = with_mail(0);
        entities.local_mut(0).unwrap().movement = 5;
        assert!(!entities.has_changes());
        entities.set_pose(0, Pose::at(DVec3::X));
        assert_eq!(changed_keys(&mut entities), [Key::Pose(id)]);
        entities.edit(0);
        assert_eq!(changed_keys(&mut entities), [Key::Entity(id), Key::Pose(id)]);
        assert!(!entities.has_changes());
    }

    #[test]
    fn a_change_that_is_rolled_back_costs_no_record_and_hides_no_earlier_one() {
        for was_changed in [false, true] {
            let (mut entities, id) = with_mail(0);
            if was_changed {
                entities.edit(0);
            }
            let savepoint = entities.savepoint(0).unwrap();
            entities.edit(0).unwrap().body.kind = "gold".into();
            entities.roll_back(savepoint);
            assert_eq!(
                (&entities.get(id).unwrap().body.kind, entities.has_changes()),
                (&rock(1).body.kind, was_changed)
            );
        }
    }

    #[test]
    fn mail_that_is_tried_again_is_a_change_only_if_some_of_it_was_handled() {
        for (put_back, is_change) in [(3, false), (2, true), (0, true)] {
            let (mut entities, id) = with_mail(3);
            entities.take_mail(id).into_iter().take(put_back).for_each(|envelope| entities.put_back_mail(id, envelope));
            assert_eq!(changed_keys(&mut entities).contains(&Key::Entity(id)), is_change, "{put_back} put back");
        }
    }
}
