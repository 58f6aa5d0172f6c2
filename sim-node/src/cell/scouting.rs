//! Fast entities: where they belong, and the ghosts and the land that lie ahead of them and of any that is on its way here.

use super::Cell;
use super::entity::Entity;
use crate::env::Env;
use pvw_feed::Mark;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, EntityId, Geometry, GridPoint, Patch, PatchRect, Pose, Tick, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A cell keeps one that will be in its box for this many seconds more. It goes to a cell that can keep it for so many.
const KEPT_SECONDS: f64 = 0.5;
const FLIGHT_SECONDS: f64 = 10.0;
const TICKS_AHEAD: u32 = 8;
/// For more than so many, only what is around them is kept in sight.
const SCOUTED_MAX: usize = 1024;
const WAIT_TICKS_MAX: u64 = 10;
const HERALD_LASTS: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Scouting {
    /// Those that have just come, and would fly through what this cell cannot see yet. Each waits for the requests that
    /// were made for it, or until a tick.
    waiting: BTreeMap<EntityId, (Option<Mark>, Tick)>,
    /// Where others are expected, and until when.
    heralded: BTreeMap<Patch, Time>,
}

impl Scouting {
    pub fn is_waiting(&self, id: EntityId) -> bool {
        self.waiting.contains_key(&id)
    }

    pub fn has_unasked(&self) -> bool {
        self.waiting.values().any(|(mark, _)| mark.is_none())
    }

    pub fn note_arrival(&mut self, id: EntityId, tick: Tick) {
        self.waiting.insert(id, (None, tick + WAIT_TICKS_MAX));
    }

    pub fn note_asked(&mut self, latest: Mark) {
        self.waiting.values_mut().for_each(|(mark, _)| _ = mark.get_or_insert(latest));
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
        self.scouting.heralded.retain(|_, until| env.now < *until);
        ahead.extend(self.scouting.heralded.keys());
        ahead
    }

    /// Tells each cell where those are that it is about to get.
    pub(super) fn herald(leaving: BTreeSet<(CellId, Patch)>, env: &mut Env<'_>) {
        for some in Vec::from_iter(leaving).chunk_by(|one, next| one.0 == next.0) {
            let (to, places) =
                (some[0].0, some.iter().take(SCOUTED_MAX).map(|&(_, at)| PatchRect::around(at, 0).into()));
            env.send(to, Message::Herald(v1::Herald { cell: to.0, places: places.collect() }));
        }
    }

    /// At once, since the next tick would be too late. Next to its own entities, it has the ghosts anyway.
    pub(super) fn expect_arrivals(&mut self, herald: &v1::Herald, env: &mut Env<'_>) {
        let (occupied, heralded) = (self.audience.publisher.occupied(), &mut self.scouting.heralded);
        let is_covered = |at| PatchRect::around(at, 1).patches().any(|near| occupied.binary_search(&near).is_ok());
        let places = herald.places.iter().map(|&place| PatchRect::from(place).min);
        let (known, room) = (heralded.len(), SCOUTED_MAX.saturating_sub(heralded.len()));
        let is_inside = |at: &Patch| Pose::at(GridPoint::corner_of(*at).metres()).check().is_ok();
        heralded.extend(
            places.filter(|at| is_inside(at) && !is_covered(*at)).take(room).map(|at| (at, env.now + HERALD_LASTS)),
        );
        if heralded.len() > known && !self.id.is_home() {
            self.watch_neighbours(env);
        }
    }

    pub(super) fn release_scouted(&mut self) {
        let is_whole = |mark| self.ghosts.is_whole(mark, PatchRect::EVERYWHERE);
        self.scouting.waiting.retain(|_, &mut (mark, until)| self.tick < until && !mark.is_some_and(is_whole));
    }
}
