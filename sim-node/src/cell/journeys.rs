//! Entities on their way to another space, and those whose space is being deleted.
//!
//! A journey is an ordinary handoff, which the receiver completes. Until it begins, the traveller is where it was.

use super::Cell;
use super::entity::Entity;
use super::outbox::PROBE_EVERY;
use super::records::write_parcel;
use super::steering::LEAP;
use crate::env::Env;
use pvw_feed::Departure;
use pvw_game::host::{Call, Extras, Journey, TurnedBack, own_parcel};
use pvw_proto::v1::letter::Content;
use pvw_world::{CellId, EntityId, MAIN, Place, Pose, SpaceId, Spaces, Time};
use std::time::Duration;

/// For a space that some other cell has just asked for, and for one that does not answer.
const MISSING_WAIT: Duration = Duration::from_secs(2);
const SILENT_WAIT: Duration = Duration::from_secs(15);
/// More wait for the next tick.
const EVICTIONS_AT_ONCE_MAX: usize = 1024;

impl Entity {
    pub fn journey(&self) -> Option<&Journey> {
        self.body.extras.as_ref()?.journey.as_deref()
    }

    pub fn change_extras(&mut self, change: impl FnOnce(&mut Extras)) {
        let mut extras = self.body.extras.take().unwrap_or_default();
        change(&mut extras);
        self.body.extras = extras.boxed();
    }

    /// Where it goes if its space has gone.
    pub fn way_out(&self, spaces: &Spaces) -> (SpaceId, Pose) {
        let open = |place: &Place| Some((spaces.open(&place.space).ok()?, place.position));
        let found = self.body.extras().ways_out.iter().find_map(open);
        let (space, position) = found.unwrap_or((SpaceId::MAIN, self.body.pose.position));
        (space, Pose { orientation: self.body.pose.orientation, ..Pose::at(position) })
    }

    /// Puts it in another space. It must not be shown anywhere.
    pub fn relocate(&mut self, space: SpaceId, pose: Pose, spaces: &Spaces) {
        let in_main = match self.body.space {
            SpaceId::MAIN => Some(Place { space: MAIN.into(), position: self.body.pose.position }),
            _ => self.body.extras().ways_out.last().cloned(),
        };
        let exit = spaces.get(space).and_then(|space| space.blueprint.exit.clone());
        let needs_any = space != SpaceId::MAIN && *self.body.kind == *pvw_game::host::PLAYER;
        let ways_out = exit.into_iter().chain(in_main).filter(|_| needs_any).collect();
        self.change_extras(|extras| (extras.journey, extras.ways_out) = (None, ways_out));
        (self.body.space, self.body.pose) = (space, pose);
    }
}

impl Cell {
    pub(super) fn note_journey(&mut self, index: usize, env: &Env<'_>) {
        let needs_care = |it: &&Entity| it.journey().is_some() || !env.topology.spaces.is_open(it.body.space);
        self.travellers.extend(self.entities.at(index).filter(needs_care).map(Entity::id));
    }

    /// Finds those whose space a new topology has closed.
    pub(super) fn note_closures(&mut self, env: &Env<'_>) {
        let suspects: Vec<_> = match env.topology.spaces.is_open(self.space) {
            true => self.things.of_spaces().filter_map(|id| self.entities.index_of(id)).collect(),
            false => self.entities.indices(),
        };
        suspects.into_iter().for_each(|index| self.note_journey(index, env));
    }

    /// The cell that its journey leads to, if it can set out.
    pub(super) fn end_of_journey(&self, entity: &Entity, env: &Env<'_>) -> Option<CellId> {
        // A deal's settlement would bring the journey back.
        let (journey, topology) = (entity.journey().filter(|_| entity.lock().is_none())?, env.topology);
        if let Some(cluster) = &journey.cluster {
            return topology.peers.contains(cluster).then(|| CellId::home_of_entity(entity.id()));
        }
        let space = topology.spaces.open(&journey.space).ok()?;
        let charted = topology.tree.geometry(space.root()).chart(journey.pose.position, || entity.layer());
        Some(topology.tree.locate(space, charted))
    }

    /// A deal's settlement would undo what the journey does to that one.
    pub(super) fn carries_a_party(&self, id: EntityId) -> bool {
        let mut stack = Vec::from_iter(self.mounts.riders_of(id));
        while let Some(rider) = stack.pop() {
            if self.entities.get(rider).is_some_and(|rider| rider.lock().is_some()) {
                return true;
            }
            // In a ring of attachments, the way leads back to the first.
            stack.extend(self.mounts.riders_of(rider).filter(|&next| next != id));
        }
        false
    }

    /// Has a rider come out beside the one at the bottom of its stack.
    pub(super) fn share_journey(&mut self, bottom: EntityId, rider: EntityId) {
        let Some((from, journey)) =
            self.entities.get(bottom).and_then(|it| Some((it.body.pose, it.journey()?.clone())))
        else {
            return;
        };
        if let Some(rider) = self.entities.get_mut(rider) {
            let (own, turn) = (rider.body.pose, journey.pose.orientation * from.orientation.inverse());
            let position = journey.pose.position + turn.as_dquat() * (own.position - from.position);
            let pose = Pose { position, orientation: (turn * own.orientation).normalize(), ..journey.pose };
            rider.change_extras(|extras| extras.journey = Some(Journey { pose, ..journey }.into()));
        }
    }

    /// For one that has just come. Returns whether it was bound for this space.
    pub(super) fn complete_journey(&self, entity: &mut Entity, env: &Env<'_>) -> bool {
        let spaces = &env.topology.spaces;
        let is_over =
            |it: &&Journey| !self.id.is_home() && it.cluster.is_none() && it.space == spaces.name_of(self.space);
        let Some(pose) = entity.journey().filter(is_over).map(|journey| journey.pose) else { return false };
        entity.relocate(self.space, pose, spaces);
        entity.movement = entity.movement.saturating_add(LEAP);
        true
    }

    /// A home has no tick on which to.
    pub(super) fn next_look_at_travellers(&self) -> Option<Time> {
        (!self.travellers.is_empty()).then_some(self.handoffs.tried + PROBE_EVERY)
    }

    pub(super) fn attend_travellers(&mut self, env: &mut Env<'_>) {
        let mut evictions = 0;
        for id in std::mem::take(&mut self.travellers) {
            let Some((index, entity)) = self.entities.index_of(id).zip(self.entities.get(id)) else { continue };
            // A rider goes along with its parent, or falls off it first.
            let rides = self.mounts.parent_of(id).is_some_and(|parent| self.entities.get(parent).is_some());
            let is_stranded = entity.journey().is_none() && !rides && !env.topology.spaces.is_open(entity.body.space);
            if !entity.is_resident() || entity.is_offline() {
                continue;
            } else if entity.is_free() && is_stranded && evictions < EVICTIONS_AT_ONCE_MAX && self.has_room() {
                evictions += 1;
                self.evict(index, id, env);
            } else if entity.is_free() {
                self.pursue_journey(index, env);
            }
            if let Some(index) = self.entities.index_of(id) {
                self.note_journey(index, env);
                self.check_place(index, env);
            }
        }
    }

    fn pursue_journey(&mut self, index: usize, env: &mut Env<'_>) {
        let Some((entity, journey)) = self.entities.at(index).and_then(|it| Some((it, it.journey()?.clone()))) else {
            return;
        };
        let (id, has_waited) = (entity.id(), |time| env.tick() - journey.began > env.ticks_in(time));
        let reason = match (self.end_of_journey(entity, env), &journey.cluster) {
            _ if entity.is_placeless() => "a thing has no place".into(),
            (Some(home), Some(cluster)) if home == self.id => match self.depart(index, cluster, &journey.space, env) {
                Ok(()) => return,
                Err(reason) => reason.to_string(),
            },
            // It was spawned for a space that has gone since.
            (Some(cell), None) if cell == self.id => {
                self.forget(id, Departure::Despawned).into_iter().for_each(|entity| self.take_in(entity, false, env));
                return;
            }
            (None, Some(cluster)) => format!("the cluster {cluster:?} cannot be reached"),
            (Some(_), _) if has_waited(SILENT_WAIT) => format!("the space {:?} does not answer", journey.space),
            (None, None) if has_waited(if self.wishes.is_empty() { MISSING_WAIT } else { SILENT_WAIT }) => {
                format!("there is no space {:?}", journey.space)
            }
            _ => return,
        };
        self.turn_back(index, reason, env);
    }

    fn turn_back(&mut self, index: usize, reason: String, env: &mut Env<'_>) {
        let Some(entity) = self.entities.at_mut(index) else { return };
        let (id, has_a_place) = (entity.id(), env.topology.spaces.is_open(entity.body.space) || entity.is_placeless());
        entity.change_extras(|extras| extras.journey = None);
        self.touch(id);
        if has_a_place {
            let content = Content::Message(write_parcel(own_parcel(&TurnedBack(reason))));
            self.post_letter(EntityId::default(), id, content, env);
        } else {
            self.send_to_exit(index, env);
        }
    }

    fn evict(&mut self, index: usize, id: EntityId, env: &mut Env<'_>) {
        if !self.notify(index, Call::Evicted, env) {
            return;
        }
        match self.entities.get(id).filter(|entity| entity.journey().is_none() || entity.is_placeless()) {
            Some(entity) if entity.avatar.is_some() => self.send_to_exit(index, env),
            Some(_) => self.despawn(id, env),
            None => {}
        }
    }

    fn send_to_exit(&mut self, index: usize, env: &mut Env<'_>) {
        self.unmount(index, env);
        let (spaces, began) = (&env.topology.spaces, env.tick());
        let Some(entity) = self.entities.at_mut(index) else { return };
        let (id, (space, pose)) = (entity.id(), entity.way_out(spaces));
        let journey = Journey { cluster: None, space: spaces.name_of(space).into(), pose, began };
        entity.change_extras(|extras| extras.journey = Some(journey.into()));
        self.touch(id);
    }
}
