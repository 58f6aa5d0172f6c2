//! The entities that a cell has.

use super::entity::Entity;
use fixedbitset::FixedBitSet;
use pvw_feed::Appearance;
use pvw_game::{Anchor, Component, Landmark, Portal};
use pvw_world::EntityId;
use rustc_hash::FxHashMap;
use slab::Slab;
use std::sync::Arc;

/// Entities of further kinds each have their own copies.
const KINDS_SHARED_MAX: usize = 1024;

/// An entity keeps its index for as long as it is here, so handlers may add and remove others during a tick.
#[derive(Debug, Default)]
pub(super) struct Entities {
    slab: Slab<Entity>,
    by_id: FxHashMap<EntityId, usize>,
    /// Avatars, and those that tick. No other costs a tick anything.
    lively: FixedBitSet,
    /// Avatars, and others that keep the land awake.
    anchors: FixedBitSet,
    landmarks: FixedBitSet,
    portals: FixedBitSet,
    fast: FixedBitSet,
    /// Those whose pose has changed since it was stored.
    moved: FixedBitSet,
    /// Each with how the first of it looked, as most of a kind do.
    kinds: FxHashMap<Arc<str>, Appearance>,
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

    pub fn index_of(&self, id: EntityId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    #[inline]
    pub fn at(&self, index: usize) -> Option<&Entity> {
        self.slab.get(index)
    }

    #[inline]
    pub fn at_mut(&mut self, index: usize) -> Option<&mut Entity> {
        self.slab.get_mut(index)
    }

    pub fn get(&self, id: EntityId) -> Option<&Entity> {
        self.at(self.index_of(id)?)
    }

    pub fn get_mut(&mut self, id: EntityId) -> Option<&mut Entity> {
        self.at_mut(self.index_of(id)?)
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
        [&mut self.lively, &mut self.anchors, &mut self.landmarks, &mut self.portals, &mut self.fast, &mut self.moved]
            .into_iter()
    }

    pub fn insert(&mut self, entity: Entity) -> usize {
        let (id, index) = (entity.id(), self.slab.insert(entity));
        assert!(self.by_id.insert(id, index).is_none(), "entity {id} would be in one cell twice");
        self.sets().for_each(|set| set.grow((index + 1).next_multiple_of(1024)));
        self.note_liveliness(index);
        index
    }

    pub fn remove(&mut self, id: EntityId) -> Option<Entity> {
        let index = self.by_id.remove(&id)?;
        self.sets().for_each(|set| set.remove(index));
        Some(self.slab.remove(index))
    }

    pub fn note_liveliness(&mut self, index: usize) {
        if let Some(entity) = self.slab.get_mut(index) {
            entity.note_speed();
            self.fast.set(index, entity.is_fast);
            self.landmarks.set(index, entity.body.components.get(Landmark::NAME).is_some());
            self.portals.set(index, entity.body.components.get(Portal::NAME).is_some());
            self.lively.set(index, entity.body.ticking || entity.avatar.is_some());
            self.anchors.set(index, entity.avatar.is_some() || entity.body.components.get(Anchor::NAME).is_some());
        }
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

    pub fn lively(&self) -> Vec<usize> {
        self.lively.ones().collect()
    }

    #[inline]
    pub fn note_moved(&mut self, index: usize) {
        self.moved.insert(index);
    }

    pub fn take_moved(&mut self) -> FixedBitSet {
        let none = FixedBitSet::with_capacity(self.moved.len());
        std::mem::replace(&mut self.moved, none)
    }

    pub fn indices(&self) -> Vec<usize> {
        self.slab.iter().map(|(index, _)| index).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entity> {
        self.slab.iter().map(|(_, entity)| entity)
    }
}
