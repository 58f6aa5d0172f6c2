//! Moves entities to the cells that should own them.
//!
//! An entity is frozen and its handoff recorded, while it keeps moving here. At the end of the first tick after the
//! record is stored it is sent, with its latest pose, and the receiver runs it from the very next tick.

use super::Cell;
use super::entities::Entities;
use super::entity::{Entity, Status};
use super::outbox::PROBE_EVERY;
use crate::env::Env;
use pvw_feed::Departure;
use pvw_proto::v1;
use pvw_proto::v1::promise::Kind;
use pvw_role::stories::Story;
use pvw_world::{Aabb, CellId, EntityId, Geometry, Patch, Time};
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

#[derive(Debug, Default)]
pub(super) struct Handoffs {
    /// All that stays here without a look at the tree: a leaf's box, unless positions must be charted first.
    kept: Option<Aabb>,
    /// Residents that may belong elsewhere.
    misplaced: BTreeSet<EntityId>,
    /// Frozen, and not yet sent.
    leaving: usize,
    pub in_transit: BTreeSet<EntityId>,
    pub recently_sent: BTreeMap<EntityId, (CellId, Time)>,
    /// What the latest topology took from this cell and has not gone yet.
    owed: Vec<EntityId>,
    /// The version of the topology whose changes are all carried out.
    pub settled: u64,
    pub tried: Time,
    /// Of those that have no receipt yet.
    traces: BTreeMap<EntityId, Box<tracing::Span>>,
}

impl Handoffs {
    #[inline]
    pub fn note_move(&mut self, entity: &Entity) {
        if entity.roams() || !self.kept.is_some_and(|kept| kept.contains(entity.body.pose.position)) {
            self.misplaced.insert(entity.id());
        }
    }

    pub fn next_try(&self) -> Option<Time> {
        (!self.misplaced.is_empty()).then_some(self.tried + PROBE_EVERY)
    }
}

impl Entities {
    /// The entity of a handoff that has no receipt. It is `None` if the entity has already come back.
    pub fn leaving(&self, handoff: &v1::Handoff) -> Option<&Entity> {
        let entity = self.get(EntityId::from_bits(handoff.id))?;
        (entity.destination().is_some() && entity.handoffs + 1 == handoff.handoffs).then_some(entity)
    }

    /// A promise as it is sent. The outbox only names a handoff's entity, so that it is not stored twice.
    pub fn with_cargo(&self, promise: &v1::Promise) -> v1::Promise {
        let Some(Kind::Handoff(handoff)) = &promise.kind else { return promise.clone() };
        let entity = self.leaving(handoff);
        let record =
            entity.map(|entity| v1::Entity { handoffs: handoff.handoffs, leaving_for: None, ..entity.record() });
        let handoff = v1::Handoff { entity: record, pose: entity.map(Entity::pose_record), ..*handoff };
        v1::Promise { kind: Some(Kind::Handoff(handoff)) }
    }
}

impl Cell {
    fn rightful_owner(&self, entity: &Entity, env: &Env<'_>) -> CellId {
        let (space, topology) = (entity.body.space, env.topology);
        match self.cell_of_parent(entity) {
            _ if entity.is_placeless() => self.id,
            _ if entity.is_offline() => CellId::home_of_entity(entity.id()),
            _ if let Some(cell) = self.end_of_journey(entity, env) => cell,
            // It waits to be evicted, or for the space that its player has asked to begin in.
            _ if !topology.spaces.is_open(space) || (self.id.is_home() && entity.journey().is_some()) => self.id,
            Some(cell)
                if cell == self.id || (topology.tree.contains(cell) && topology.space_of(cell) == Some(space)) =>
            {
                cell
            }
            _ if entity.is_fast
                && let Some(cell) = self.owner_of_fast(entity, env) =>
            {
                cell
            }
            _ => topology.tree.next_owner(self.id, space, &entity.bounds(topology.tree.geometry(space.root()))),
        }
    }

    /// Adds an entity to the cell.
    pub(super) fn install(&mut self, mut entity: Entity, env: &Env<'_>) -> usize {
        entity.is_foreign = !self.id.is_home() && entity.body.space != self.space;
        if entity.is_in_transit() {
            self.handoffs.in_transit.insert(entity.id());
        } else if !self.id.is_home() && !entity.is_foreign {
            let mut sighting = entity.sighting();
            self.entities.share(&mut entity.body.kind, &mut sighting.appearance);
            entity.shown = Some(self.audience.publisher.insert(sighting));
        }
        let index = self.entities.insert(entity);
        self.take_note(index, env);
        self.book_mail(index, env);
        index
    }

    fn revive(record: v1::Entity, pose: Option<&v1::Pose>, env: &Env<'_>) -> Entity {
        let mut entity = Entity::from_record(record, pose, env.now, env.tick());
        env.logic.upgrade(&mut entity.body, env.guard);
        entity
    }

    pub(super) fn restore(&mut self, record: v1::Entity, pose: Option<&v1::Pose>, env: &Env<'_>) {
        self.install(Self::revive(record, pose, env), env);
    }

    pub(super) fn check_place(&mut self, index: usize, env: &Env<'_>) {
        let Some(entity) = self.entities.at(index) else { return };
        if entity.is_resident() && self.rightful_owner(entity, env) != self.id {
            self.handoffs.misplaced.insert(entity.body.id);
        }
    }

    /// Notes what a new topology takes from this cell.
    pub(super) fn take_stock(&mut self, env: &Env<'_>) {
        if !self.id.is_home() {
            let tree = &env.topology.tree;
            let kept = tree
                .bounds(self.id)
                .filter(|_| tree.is_leaf(self.id) && (self.geometry == Geometry::Flat || tree.is_lodger(self.id)));
            if std::mem::replace(&mut self.handoffs.kept, kept) != kept || kept.is_none() {
                self.entities.indices().into_iter().for_each(|index| self.check_place(index, env));
            }
            let going = |entity: &&Entity| !entity.is_resident() || self.handoffs.misplaced.contains(&entity.body.id);
            self.handoffs.owed = self.entities.iter().filter(going).map(|entity| entity.body.id).collect();
        }
    }

    pub(super) fn note_settled(&mut self, env: &mut Env<'_>) {
        let Handoffs { owed, misplaced, settled, .. } = &mut self.handoffs;
        let has_gone =
            |id: &mut EntityId| !misplaced.contains(id) && self.entities.get(*id).is_none_or(Entity::is_resident);
        while owed.pop_if(has_gone).is_some() {}
        if owed.is_empty() && self.land.next_try.is_none() && *settled < env.topology.version {
            *settled = env.topology.version;
            env.outlet.news |= !self.id.is_home();
        }
    }

    pub(super) fn start_handoffs(&mut self, env: &mut Env<'_>) {
        self.handoffs.tried = env.now;
        let healthy = self.recorder.is_healthy(env.now);
        let is_leaf = env.topology.tree.is_leaf(self.id);
        let (mut starts, mut bytes, pace) = (0, 0, STARTS_PER_TICK.max(self.entities.len() / ENTITIES_PER_START));
        let (mut misplaced, mut leaving) = (std::mem::take(&mut self.handoffs.misplaced), BTreeSet::new());
        misplaced.retain(|&id| {
            let in_flight = self.handoffs.leaving + self.handoffs.in_transit.len();
            if !healthy || starts >= pace || bytes >= BYTES_PER_TICK_MAX || in_flight >= pace * IN_FLIGHT_TICKS_MAX {
                return true;
            }
            let Some(entity) = self.entities.get(id).filter(|entity| entity.is_resident()) else { return false };
            let (to, size) = (self.rightful_owner(entity, env), entity.size());
            let place = Patch::of(entity.journey().map_or(entity.body.pose, |journey| journey.pose).position);
            let may_stay =
                is_leaf && !to.is_home() && !entity.is_mounted && !entity.is_fast && entity.journey().is_none();
            let is_newcomer = may_stay && env.now < entity.newcomer_until;
            let is_held = entity.journey().is_some() && self.carries_a_party(id);
            if to == self.id && !env.topology.spaces.is_open(entity.body.space) {
                self.travellers.insert(id);
            }
            if to == self.id || is_newcomer || is_held || !self.is_receptive(to, env) {
                return to != self.id;
            }
            (starts, bytes) = (starts + 1, bytes + size);
            leaving.extend((!to.is_home()).then_some((to, place)));
            self.start_handoffs_of_stack(id, to, env);
            false
        });
        self.handoffs.misplaced = misplaced;
        Self::herald(leaving, env);
    }

    /// One record holds them all, so they leave together.
    fn start_handoffs_of_stack(&mut self, bottom: EntityId, to: CellId, env: &Env<'_>) {
        let mut stack = vec![bottom];
        let is_journey = self.entities.get(bottom).is_some_and(|entity| self.end_of_journey(entity, env).is_some());
        while let Some(id) = stack.pop() {
            if is_journey && id != bottom {
                self.share_journey(bottom, id);
            }
            self.start_handoff(id, to, env);
            let goes_along =
                |id: &EntityId| self.entities.get(*id).is_some_and(|rider| rider.is_resident() && !rider.is_offline());
            stack.extend(self.mounts.riders_of(id).filter(|id| !to.is_home() && goes_along(id)));
        }
    }

    fn start_handoff(&mut self, id: EntityId, to: CellId, env: &Env<'_>) {
        let Some(entity) = self.entities.get_mut(id) else { return };
        entity.status = Status::Leaving(to);
        let handoff = v1::Handoff { id: id.to_bits(), handoffs: entity.handoffs + 1, entity: None, pose: None };
        self.handoffs.leaving += 1;
        let story = Story::Handoff { entity: handoff.id, number: handoff.handoffs };
        self.handoffs.traces.extend(story.begin(env.topology.world, "handoff").map(|span| (id, span)));
        self.touch(id);
        self.promise(to, Kind::Handoff(handoff), env);
    }

    /// Lets go of the entities whose handoffs are stored.
    pub(super) fn release_handoffs(&mut self, env: &mut Env<'_>) {
        self.handoffs.recently_sent.retain(|_, (_, at)| env.now - *at < FORWARD_FOR);
        if self.handoffs.leaving == 0 {
            return;
        }
        let stored = self.outbox.streams.values().flat_map(|stream| stream.queue.range(stream.released..stream.stored));
        let entity_of = |promise: &v1::Promise| match &promise.kind {
            Some(Kind::Handoff(handoff)) => self.entities.leaving(handoff).map(|entity| entity.body.id),
            _ => None,
        };
        for id in stored.filter_map(entity_of).collect::<Vec<_>>() {
            self.release(id, env);
        }
    }

    fn release(&mut self, id: EntityId, env: &mut Env<'_>) {
        let Some(entity) = self.entities.get_mut(id) else { return };
        let Status::Leaving(to) = entity.status else { return };
        entity.status = Status::InTransit(to);
        let _traced =
            Story::Handoff { entity: id.to_bits(), number: entity.handoffs + 1 }.step(env.topology.world, "send");
        self.handoffs.leaving -= 1;
        self.handoffs.in_transit.insert(id);
        self.handoffs.recently_sent.insert(id, (to, env.now));
        // A cell that has retired meanwhile was a neighbour.
        let stays_in_space = !to.is_home() && env.topology.space_of(to).is_none_or(|space| space == self.space);
        match entity.shown.take() {
            Some(shown) if !stays_in_space => drop(self.audience.publisher.remove(shown, Departure::Despawned)),
            Some(shown) => {
                self.load.handoffs += 1;
                self.ghosts.adopt(env.now, self.tick, self.audience.publisher.remove(shown, Departure::HandedOff(to)));
            }
            None => {}
        }
        self.redirect_session(id, to, env);
    }

    pub(super) fn complete_handoff(&mut self, to: CellId, handoff: &v1::Handoff, env: &mut Env<'_>) {
        let id = EntityId::from_bits(handoff.id);
        if self.entities.leaving(handoff).is_some() {
            self.forget(id, Departure::HandedOff(to));
        }
        // Only now, so that the home never sends a letter ahead of its entity. Until now letters followed the
        // handoff; from now on they go to the home, behind this notice.
        self.tell_home(v1::Notice { id: handoff.id, handoffs: handoff.handoffs, owner: Some(to.0) }, env);
    }

    /// Takes an entity out of the cell.
    pub(super) fn forget(&mut self, id: EntityId, why: Departure) -> Option<Entity> {
        let mut entity = self.entities.remove(id)?;
        self.handoffs.leaving -= usize::from(matches!(entity.status, Status::Leaving(_)));
        self.handoffs.in_transit.remove(&id);
        self.handoffs.misplaced.remove(&id);
        self.handoffs.traces.remove(&id);
        self.agenda.cancel(id);
        self.mounts.remove(id);
        self.things.remove(&entity);
        if let Some(shown) = entity.shown.take() {
            self.audience.publisher.remove(shown, why);
        }
        self.touch(id);
        Some(entity)
    }

    pub(super) fn arrive(&mut self, from: CellId, handoff: v1::Handoff, env: &mut Env<'_>) {
        let Some(record) = handoff.entity else { return };
        let entity = Self::revive(record, handoff.pose.as_ref(), env);
        let (id, world) = (entity.body.id, env.topology.world);
        let joining =
            entity.avatar.as_ref().filter(|_| from.is_home()).map(|it| Story::join(entity.body.name(), it.session));
        let _traced = [Some(Story::Handoff { entity: handoff.id, number: handoff.handoffs }), joining]
            .map(|story| story?.step(world, "arrive"));

        // It may be back before the receipt for its leaving.
        self.forget(id, Departure::Unlisted);
        self.handoffs.recently_sent.remove(&id);
        self.home.evicting.remove(&id);
        self.take_in(entity, !from.is_home(), env);
    }

    pub(super) fn take_in(&mut self, mut entity: Entity, is_from_neighbour: bool, env: &mut Env<'_>) {
        let (id, has_travelled) = (entity.id(), self.complete_journey(&mut entity, env));
        entity.newcomer_until = if is_from_neighbour && !has_travelled { env.now + STAY_MIN } else { Time::ZERO };
        self.touch(id);
        let index = self.install(entity, env);
        if self.entities.at(index).is_some_and(|entity| entity.is_fast) && !self.id.is_home() {
            self.scouting.note_arrival(id, env.tick());
        }
        self.announce_avatar(index, env);
        if has_travelled {
            self.tell_of_teleport(index, env);
        }
        self.open_mail(id, env);
    }
}
