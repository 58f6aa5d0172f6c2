//! Fast entities: where they belong, and the ghosts and the land that lie ahead of them.

use super::Cell;
use super::entity::Entity;
use crate::env::Env;
use pvw_feed::Mark;
use pvw_world::{CellId, EntityId, Geometry, Patch, PatchRect, Tick};
use std::collections::BTreeMap;

/// A cell keeps one that will be in its box for this many seconds more. It goes to a cell that can keep it for so many.
const KEPT_SECONDS: f64 = 0.5;
const FLIGHT_SECONDS: f64 = 10.0;
const TICKS_AHEAD: u32 = 8;
/// For more than so many, only what is around them is kept in sight.
const SCOUTED_MAX: usize = 1024;
const WAIT_TICKS_MAX: u64 = 10;

/// Those that have just come, and would fly through what this cell cannot see yet. Each waits for the requests that were
/// made for it, or until a tick.
#[derive(Debug, Default)]
pub(super) struct Scouting(BTreeMap<EntityId, (Option<Mark>, Tick)>);

impl Scouting {
    pub fn is_waiting(&self, id: EntityId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn has_unasked(&self) -> bool {
        self.0.values().any(|(mark, _)| mark.is_none())
    }

    pub fn note_arrival(&mut self, id: EntityId, tick: Tick) {
        self.0.insert(id, (None, tick + WAIT_TICKS_MAX));
    }

    pub fn note_asked(&mut self, latest: Mark) {
        self.0.values_mut().for_each(|(mark, _)| _ = mark.get_or_insert(latest));
    }
}

impl Cell {
    /// `None` where a straight way is not straight on the chart.
    pub(super) fn owner_of_fast(&self, entity: &Entity, env: &Env<'_>) -> Option<CellId> {
        let (space, geometry) = (entity.body.space, self.geometry);
        if space != self.space || matches!(geometry, Geometry::Sphere(_)) {
            return None;
        }
        let (tree, velocity) = (&env.topology.tree, entity.body.pose.velocity.as_dvec3());
        let next = tree.locate_box(space, &entity.bounds(geometry).swept(velocity * FLIGHT_SECONDS));
        let is_kept = tree
            .bounds(self.id)
            .is_some_and(|own| own.encloses(&entity.bounds(geometry).swept(velocity * KEPT_SECONDS)));
        // It comes down only to a leaf, and not level by level.
        Some(if is_kept && (tree.is_leaf(self.id) || !tree.is_leaf(next)) { self.id } else { next })
    }

    /// The patches that fast entities are about to pass. The land there is fetched, if any is in use here.
    pub(super) fn scout(&mut self, env: &Env<'_>) -> Vec<Patch> {
        let (mut ahead, seconds) = (Vec::new(), env.clock.tick_length().as_secs_f64());
        for entity in self.entities.fast().filter(|entity| entity.is_present()).take(SCOUTED_MAX) {
            let (from, step) = (entity.body.pose.position, entity.body.pose.velocity.as_dvec3() * seconds / 2.0);
            ahead.extend((0..=2 * TICKS_AHEAD).map(|steps| Patch::of(from + step * f64::from(steps))));
        }
        if !self.chunks.residents.is_empty() {
            ahead.iter().for_each(|&at| self.chunks.need(at, env.now));
        }
        ahead
    }

    pub(super) fn release_scouted(&mut self) {
        let is_whole = |mark| self.ghosts.is_whole(mark, PatchRect::EVERYWHERE);
        self.scouting.0.retain(|_, &mut (mark, until)| self.tick < until && !mark.is_some_and(is_whole));
    }
}
