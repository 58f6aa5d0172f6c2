//! Moves entities to the cells that should own them.
//!
//! An entity's handoff is recorded, while it keeps ticking here. At the end of the first tick after the record is stored
//! it is sent as it is then, with [what it has done](super::outgoing) meanwhile. The receiver runs it from the next tick.

use super::entity::Status;
use super::{Entities, Entity, Host, Scope, journeys, lifecycle, mail, mounts, outgoing, sessions};
use crate::env::Env;
use crate::ledger::PROBE_EVERY;
use pvw_feed::Departure;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_proto::{Message, v1};
use pvw_role::traces::TraceKey;
use pvw_world::{Aabb, CellId, EntityId, Geometry, Patch, PatchRect, Split, Tick, Time, Tree};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A leaf keeps a newcomer this long wherever it goes, which caps the handoffs of one that darts to and fro.
const STAY_MIN: Duration = Duration::from_secs(1);
/// The pace of a split or a merge. Either takes about half a millisecond of a tick.
const STARTS_PER_TICK: usize = 256;
const BYTES_PER_TICK_MAX: usize = 1 << 20;
/// A larger cell starts one for each so many of its entities, or it could not shed them as fast as a crowd comes.
const ENTITIES_PER_START: usize = 32;
const IN_FLIGHT_TICKS_MAX: usize = 8;
/// Commands for an entity follow it for this long, by when its proxy knows the way.
const FORWARD_FOR: Duration = Duration::from_secs(5);
/// A cell keeps a fast entity that will be in its box for this many seconds more. One goes to a cell that can keep it
/// for so many.
const KEPT_SECONDS: f64 = 0.5;
const FLIGHT_SECONDS: f64 = 10.0;
/// Of places that one cell prefetches.
pub(crate) const HINTED_MAX: usize = 1024;
/// How far ahead of a fast entity that is done.
pub(crate) const TICKS_AHEAD: u32 = 8;

/// The entities that are to leave, are leaving, or have just left.
#[derive(Debug, Default)]
pub(crate) struct Migration {
    /// All that stays here without a look at the tree: a leaf's box, unless positions must be charted first.
    kept: Option<Aabb>,
    /// The splits of its space, when its entities were last checked against them.
    splits: Vec<Option<Split>>,
    /// Residents that may belong elsewhere.
    misplaced: BTreeSet<EntityId>,
    /// Those that have a journey, or whose space is closed.
    pub(super) travellers: BTreeSet<EntityId>,
    /// Not yet sent.
    leaving: BTreeSet<EntityId>,
    /// The neighbours that entities are going to, which lend the ids for what those spawn meanwhile.
    lenders: BTreeSet<CellId>,
    in_transit: BTreeSet<EntityId>,
    recently_sent: BTreeMap<EntityId, (CellId, Time)>,
    /// What the latest topology took from this cell and has not gone yet.
    owed: Vec<EntityId>,
    /// The version of the topology whose changes are all carried out.
    settled: u64,
    tried: Time,
    /// Of those that have no ack yet.
    traces: BTreeMap<EntityId, Box<tracing::Span>>,
}

impl Migration {
    #[inline]
    pub(super) fn note_move(&mut self, entity: &Entity) {
        if entity.roams() || !self.kept.is_some_and(|kept| kept.contains(entity.body.pose.position)) {
            self.misplaced.insert(entity.id());
        }
    }

    pub(super) fn note_added(&mut self, entity: &Entity) {
        self.in_transit.extend(entity.is_in_transit().then_some(entity.id()));
    }

    pub(super) fn note_removed(&mut self, entity: &Entity) {
        self.leaving.remove(&entity.id());
        self.in_transit.remove(&entity.id());
        self.misplaced.remove(&entity.id());
        self.traces.remove(&entity.id());
    }

    /// Those that have been sent, and have no ack.
    pub fn in_transit(&self) -> &BTreeSet<EntityId> {
        &self.in_transit
    }

    pub(super) fn is_bound_elsewhere(&self, id: EntityId) -> bool {
        self.misplaced.contains(&id) || self.travellers.contains(&id)
    }

    /// How many are to leave, or have no ack yet.
    pub fn backlog(&self) -> usize {
        self.misplaced.len() + self.travellers.len() + self.leaving.len() + self.in_transit.len()
    }

    /// Where it went, if it has left in the last few seconds.
    pub fn sent_to(&self, id: EntityId) -> Option<CellId> {
        self.recently_sent.get(&id).map(|&(cell, _)| cell)
    }

    /// When to look again at those who are to leave. A cell does so at every tick.
    pub fn next_try(&self) -> Option<Time> {
        (!self.misplaced.is_empty() || !self.travellers.is_empty()).then_some(self.tried + PROBE_EVERY)
    }

    pub fn settled(&self) -> u64 {
        self.settled
    }

    /// Says whether all that this version of the topology took from the cell has just now gone.
    pub fn settle(&mut self, entities: &Entities, version: u64) -> bool {
        let has_gone =
            |id: &mut EntityId| !self.misplaced.contains(id) && entities.get(*id).is_none_or(Entity::is_resident);
        while self.owed.pop_if(has_gone).is_some() {}
        self.owed.is_empty() && std::mem::replace(&mut self.settled, version) < version
    }
}

fn rightful_owner<H: Host>(scope: &Scope<'_, '_, H>, entity: &Entity) -> CellId {
    let (own, space, topology) = (scope.ledger.id(), entity.body.space, scope.env.topology);
    let (tree, own_space) = (&topology.tree, scope.host.space());
    match mounts::cell_of_parent(scope, entity) {
        _ if entity.is_placeless() => own,
        _ if entity.is_offline() => CellId::home_of_entity(entity.id()),
        _ if let Some(cell) = journeys::destination(entity, topology) => cell,
        // It waits to be evicted, or for the space that its player has asked to begin in.
        _ if !topology.spaces.is_open(space) || (own_space.is_none() && entity.journey().is_some()) => own,
        Some(cell) if cell == own || (tree.contains(cell) && topology.space_of(cell) == Some(space)) => cell,
        _ if entity.local.is_fast
            && space == own_space.unwrap_or_default()
            && let Some(cell) = owner_of_fast(own, entity, tree) =>
        {
            cell
        }
        _ => tree.next_owner(own, space, &entity.bounds(tree.geometry(space.root()))),
    }
}

/// `None` where a straight way is not straight on the chart.
fn owner_of_fast(own: CellId, entity: &Entity, tree: &Tree) -> Option<CellId> {
    let (space, velocity) = (entity.body.space, entity.body.pose.velocity.as_dvec3());
    let bounds = entity.bounds(Some(tree.geometry(space.root())).filter(|it| !matches!(it, Geometry::Sphere(_)))?);
    let next = tree.locate_box(space, &bounds.swept(velocity * FLIGHT_SECONDS));
    let is_kept = tree.bounds(own).is_some_and(|own| own.encloses(&bounds.swept(velocity * KEPT_SECONDS)));
    // It comes down only to a leaf, and not level by level.
    Some(if is_kept && (tree.is_leaf(own) || !tree.is_leaf(next)) { own } else { next })
}

pub(super) fn check_place<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize) {
    if let Some(entity) =
        scope.entities.at(index).filter(|it| it.is_resident() && rightful_owner(scope, it) != scope.ledger.id())
    {
        scope.migration.misplaced.insert(entity.id());
    }
}

/// Notes what a new topology takes from a cell of the tree. All within `kept` stays.
pub fn follow_tree<H: Host>(scope: &mut Scope<'_, '_, H>, kept: Option<Aabb>) {
    let (tree, migration) = (&scope.env.topology.tree, &mut *scope.migration);
    let cells = scope.host.space().filter(|_| kept.is_none()).into_iter().flat_map(|space| tree.subtree(space.root()));
    let splits = Vec::from_iter(cells.map(|cell| tree.split_of(cell)));
    if (migration.kept, &migration.splits) != (kept, &splits) {
        (migration.kept, migration.splits) = (kept, splits);
        scope.entities.indices().into_iter().for_each(|index| check_place(scope, index));
    }
    let Migration { misplaced, leaving, in_transit, owed, .. } = &mut *scope.migration;
    *owed = misplaced.iter().chain(&*leaving).chain(&*in_transit).copied().collect();
}

/// Starts a handoff for each entity that belongs elsewhere, and tells each receiver the places to prefetch.
pub fn start<H: Host>(scope: &mut Scope<'_, '_, H>) {
    let (own, now, topology) = (scope.ledger.id(), scope.env.now, scope.env.topology);
    scope.migration.tried = now;
    let (is_healthy, is_leaf) = (scope.ledger.is_healthy(now), topology.tree.is_leaf(own));
    let (mut starts, mut bytes, pace) = (0, 0, STARTS_PER_TICK.max(scope.entities.len() / ENTITIES_PER_START));
    let mut neighbours = if !scope.migration.leaving.is_empty() {
        std::mem::take(&mut scope.migration.lenders)
    } else {
        BTreeSet::new()
    };
    let (mut misplaced, mut places) = (std::mem::take(&mut scope.migration.misplaced), BTreeSet::new());
    misplaced.retain(|&id| {
        let in_flight = scope.migration.leaving.len() + scope.migration.in_transit.len();
        if !is_healthy || starts >= pace || bytes >= BYTES_PER_TICK_MAX || in_flight >= pace * IN_FLIGHT_TICKS_MAX {
            return true;
        }
        let Some(entity) = scope.entities.get(id).filter(|entity| entity.is_resident()) else { return false };
        let (to, size, journey) = (rightful_owner(scope, entity), entity.size(), entity.journey());
        let place = Patch::of(journey.map_or(entity.body.pose, |journey| journey.pose).position);
        let may_stay =
            is_leaf && !to.is_home() && !entity.local.is_mounted && !entity.local.is_fast && journey.is_none();
        let is_newcomer = may_stay && now < entity.local.newcomer_until;
        // A deal's settlement would undo what the journey does to a rider.
        let is_held = journey.is_some() && scope.mounts.carries_a_locked_rider(scope.entities, id);
        if to == own && !topology.spaces.is_open(entity.body.space) {
            scope.migration.travellers.insert(id);
        }
        neighbours.extend((to != own && is_neighbour(scope, entity, to)).then_some(to));
        if to == own || is_newcomer || is_held || !scope.ledger.is_receptive(to, scope.env) {
            return to != own;
        }
        (starts, bytes) = (starts + 1, bytes + size);
        places.extend((!to.is_home()).then_some((to, place)));
        start_stack(scope, id, to);
        false
    });
    scope.migration.misplaced = misplaced;
    neighbours.retain(|to| topology.cells.contains_key(to));
    neighbours.iter().for_each(|&to| scope.ledger.ask_for_ids(to, scope.env));
    scope.migration.lenders = neighbours;
    let flying =
        scope.entities.fast().filter(|it| !scope.migration.leaving.is_empty() && it.local.runs_on && it.is_present());
    for (to, entity) in flying.filter_map(|entity| Some((entity.destination()?, entity))).take(HINTED_MAX) {
        places.extend(entity.patches_ahead(TICKS_AHEAD, scope.env.clock.tick_length()).map(|at| (to, at)));
    }
    send_prefetch_hints(places, scope.env);
}

/// Whether the entity goes on in `to` from where it is here.
fn is_neighbour<H: Host>(scope: &Scope<'_, '_, H>, entity: &Entity, to: CellId) -> bool {
    let is_same_space = !to.is_home() && scope.env.topology.space_of(to) == scope.host.space();
    is_same_space && entity.local.shown.is_some() && entity.journey().is_none()
}

fn send_prefetch_hints(places: BTreeSet<(CellId, Patch)>, env: &mut Env<'_>) {
    for some in Vec::from_iter(places).chunk_by(|one, next| one.0 == next.0) {
        let places = some.iter().take(HINTED_MAX).map(|&(_, at)| PatchRect::around(at, 0).into()).collect();
        env.send(some[0].0, Message::PrefetchHint(v1::PrefetchHint { cell: some[0].0.0, places }));
    }
}

/// One record holds an entity and all its riders, so they leave together.
fn start_stack<H: Host>(scope: &mut Scope<'_, '_, H>, bottom: EntityId, to: CellId) {
    let mut stack = vec![bottom];
    let is_journey =
        scope.entities.get(bottom).is_some_and(|it| journeys::destination(it, scope.env.topology).is_some());
    while let Some(id) = stack.pop() {
        if is_journey && id != bottom {
            journeys::share(scope.entities, bottom, id);
        }
        start_one(scope, id, to);
        let goes_along = |id: &EntityId| scope.entities.get(*id).is_some_and(|it| it.is_resident() && !it.is_offline());
        stack.extend(scope.mounts.riders_of(id).filter(|id| !to.is_home() && goes_along(id)));
    }
}

fn start_one<H: Host>(scope: &mut Scope<'_, '_, H>, id: EntityId, to: CellId) {
    let runs_on = scope.entities.get(id).is_some_and(|entity| is_neighbour(scope, entity, to));
    let Some(entity) = scope.entities.edit_by_id(id) else { return };
    (entity.status, entity.local.runs_on) = (Status::Leaving(to), runs_on);
    let handoff = v1::Handoff { id: id.to_bits(), handoffs: entity.handoffs + 1, ..Default::default() };
    let trace =
        TraceKey::Handoff { entity: handoff.id, number: handoff.handoffs }.begin(scope.env.topology.world, "handoff");
    scope.migration.leaving.insert(id);
    scope.migration.traces.extend(trace.map(|span| (id, span)));
    scope.ledger.send(to, Kind::Handoff(handoff), scope.env);
}

/// Lets go of the entities whose handoffs are stored.
pub fn release<H: Host>(scope: &mut Scope<'_, '_, H>) {
    scope.migration.recently_sent.retain(|_, (_, at)| scope.env.now - *at < FORWARD_FOR);
    if !scope.migration.leaving.is_empty() {
        let stored = scope.ledger.unsent_handoffs().filter_map(|handoff| scope.entities.leaving(handoff));
        Vec::from_iter(stored.map(Entity::id)).into_iter().for_each(|id| release_one(scope, id));
    }
}

fn release_one<H: Host>(scope: &mut Scope<'_, '_, H>, id: EntityId) {
    let Some((index, entity)) = scope.entities.find(id) else { return };
    let (number, ticks_on) = (entity.handoffs + 1, entity.local.runs_on && entity.body.ticking);
    let Some(to) = scope.entities.mark_sent(index) else { return };
    let _traced = TraceKey::Handoff { entity: id.to_bits(), number }.step(scope.env.topology.world, "send");
    scope.migration.leaving.remove(&id);
    scope.migration.in_transit.insert(id);
    scope.migration.recently_sent.insert(id, (to, scope.env.now));
    if let Some(local) = scope.entities.local_mut(index).filter(|local| ticks_on && local.ticked == Tick(0)) {
        local.ticked = scope.ledger.tick();
    }
    if let Some(shown) = scope.entities.local_mut(index).and_then(|local| local.shown.take()) {
        scope.host.on_sent(shown, to, scope.ledger.tick(), scope.env);
    }
    sessions::redirect(scope.entities, index, to, scope.env);
}

/// The store of `to` holds this cell's entries up to `through`, so the handoffs among them are done.
pub(super) fn confirm_through<H: Host>(scope: &mut Scope<'_, '_, H>, to: CellId, through: u64) {
    while let Some(entry) = scope.ledger.take_sent(to, through) {
        let Some(Kind::Handoff(handoff)) = entry.kind else { continue };
        if scope.entities.leaving(&handoff).is_some() {
            lifecycle::remove(scope, EntityId::from_bits(handoff.id), Departure::HandedOff(to));
        }
        // Only now, so that the home never sends a message ahead of its entity. Until now messages followed the
        // handoff; from now on they go to the home, behind this update.
        lifecycle::tell_home(
            scope,
            v1::LocationUpdate { id: handoff.id, handoffs: handoff.handoffs, owner: Some(to.0) },
        );
    }
}

/// Every entry that a merged cell had not applied goes to the cell that it was merged into.
pub(super) fn resend_to_successor<H: Host>(scope: &mut Scope<'_, '_, H>, gone: CellId, tombstone: &v1::Tombstone) {
    let successor = scope.ledger.receiver_for(CellId(tombstone.successor_cell), scope.env);
    confirm_through(scope, gone, tombstone.applied.get(&scope.ledger.id().0).copied().unwrap_or_default());
    while let Some(entry) = scope.ledger.take_sent(gone, u64::MAX) {
        let Some(kind) = entry.kind else { continue };
        if let Kind::Handoff(handoff) = &kind
            && let Some(entity) = scope.entities.edit_by_id(EntityId::from_bits(handoff.id))
        {
            entity.status =
                if entity.is_in_transit() { Status::InTransit(successor) } else { Status::Leaving(successor) };
        }
        scope.ledger.send(successor, kind, scope.env);
    }
}

pub(super) fn arrive<H: Host>(scope: &mut Scope<'_, '_, H>, from: CellId, handoff: v1::Handoff) {
    let Some(record) = handoff.entity else { return };
    let mut entity = lifecycle::from_record(record, handoff.pose.as_ref(), scope.env);
    entity.local.ticked = Tick(handoff.ticked);
    let joining =
        entity.avatar.as_ref().filter(|_| from.is_home()).map(|it| TraceKey::join(entity.body.name(), it.session));
    let keys = [Some(TraceKey::Handoff { entity: handoff.id, number: handoff.handoffs }), joining];
    let _traced = keys.map(|key| key?.step(scope.env.topology.world, "arrive"));
    // It may be back before the ack for its leaving.
    lifecycle::remove(scope, entity.id(), Departure::Unlisted);
    scope.migration.recently_sent.remove(&entity.id());
    take_in(scope, entity, !from.is_home());
}

pub(super) fn take_in<H: Host>(scope: &mut Scope<'_, '_, H>, mut entity: Entity, is_from_neighbour: bool) {
    let spaces = &scope.env.topology.spaces;
    let has_travelled = scope.host.space().is_some_and(|space| journeys::complete(&mut entity, space, spaces));
    entity.local.newcomer_until =
        if is_from_neighbour && !has_travelled { scope.env.now + STAY_MIN } else { Time::ZERO };
    if has_travelled || !is_from_neighbour {
        entity.local.ticked = Tick(0);
    }
    let (id, index) = (entity.id(), lifecycle::add(scope, entity));
    if let Some(entity) = scope.entities.at(index) {
        scope.host.on_arrived(entity, scope.env);
        sessions::announce(entity, scope.ledger.id(), scope.env);
        if has_travelled {
            sessions::tell_of_teleport(entity, scope.env);
        }
    }
    outgoing::send_kept(scope, id);
    mail::retry(scope, id);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::rock;
    use pvw_world::DVec3;

    #[test]
    fn a_topology_is_settled_once_all_that_it_took_has_gone() {
        let (mut entities, mut outside) = (Entities::default(), rock(1));
        outside.body.pose.position.x = 5.0;
        let (id, kept) = (outside.id(), Some(Aabb { min: DVec3::NEG_ONE, max: DVec3::ONE }));
        let mut migration = Migration { kept, owed: vec![id], ..Migration::default() };
        [&outside, &rock(2)].into_iter().for_each(|entity| migration.note_move(entity));
        entities.insert(outside);
        assert_eq!(Vec::from_iter(&migration.misplaced), [&id]);
        assert!(!migration.settle(&entities, 7));

        migration.note_removed(&entities.remove(id).unwrap());
        assert_eq!([migration.settle(&entities, 7), migration.settle(&entities, 7)], [true, false]);
        assert_eq!(migration.settled(), 7);
    }
}
