//! Entities on their way to another space, and those whose space is being deleted.
//!
//! A journey is an ordinary handoff, which the receiver completes. Until it begins, the traveller is where it was.

use super::codec::write_payload;
use super::{Entities, Entity, Host, LEAP, Scope, handlers, handoff, lifecycle, mail, mounts};
use pvw_feed::Departure;
use pvw_game::host::{Call, Journey, PLAYER, TurnedBack, own_payload};
use pvw_proto::v1::envelope::Content;
use pvw_world::{CellId, EntityId, MAIN, Place, Pose, SpaceId, Spaces, Topology};
use std::time::Duration;

/// For a space that some other cell has just asked for, and for one that does not answer.
const MISSING_WAIT: Duration = Duration::from_secs(2);
const SILENT_WAIT: Duration = Duration::from_secs(15);
/// More wait for the next tick.
const EVICTIONS_AT_ONCE_MAX: usize = 1024;

/// Where it goes if its space has gone.
pub fn way_out(entity: &Entity, spaces: &Spaces) -> (SpaceId, Pose) {
    let open = |place: &Place| Some((spaces.open(&place.space).ok()?, place.position));
    let found = entity.body.extras().ways_out.iter().find_map(open);
    let (space, position) = found.unwrap_or((SpaceId::MAIN, entity.body.pose.position));
    (space, Pose { orientation: entity.body.pose.orientation, ..Pose::at(position) })
}

/// Puts it in another space. It must not be shown anywhere.
pub fn relocate(entity: &mut Entity, (space, pose): (SpaceId, Pose), spaces: &Spaces) {
    let in_main = match entity.body.space {
        SpaceId::MAIN => Some(Place { space: MAIN.into(), position: entity.body.pose.position }),
        _ => entity.body.extras().ways_out.last().cloned(),
    };
    let exit = spaces.get(space).and_then(|space| space.blueprint.exit.clone());
    let needs_any = space != SpaceId::MAIN && *entity.body.kind == *PLAYER;
    let ways_out = exit.into_iter().chain(in_main).filter(|_| needs_any).collect();
    entity.change_extras(|extras| (extras.journey, extras.ways_out) = (None, ways_out));
    (entity.body.space, entity.body.pose) = (space, pose);
}

/// Has it looked after if it has a journey, or if its space is closed.
pub fn note<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize) {
    let needs_care = |it: &&Entity| it.journey().is_some() || !scope.env.topology.spaces.is_open(it.body.space);
    scope.migration.travellers.extend(scope.entities.at(index).filter(needs_care).map(Entity::id));
}

/// The cell that its journey leads to, if it can set out.
pub(super) fn destination(entity: &Entity, topology: &Topology) -> Option<CellId> {
    // A deal's settlement would bring the journey back.
    let journey = entity.journey().filter(|_| entity.lock().is_none())?;
    if let Some(cluster) = &journey.cluster {
        return topology.peers.contains(cluster).then(|| CellId::home_of_entity(entity.id()));
    }
    let space = topology.spaces.open(&journey.space).ok()?;
    let charted = topology.tree.geometry(space.root()).chart(journey.pose.position, || entity.layer());
    Some(topology.tree.locate(space, charted))
}

/// Has a rider come out beside the one at the bottom of its stack.
pub(super) fn share(entities: &mut Entities, bottom: EntityId, rider: EntityId) {
    let Some((from, journey)) = entities.get(bottom).and_then(|it| Some((it.body.pose, it.journey()?.clone()))) else {
        return;
    };
    if let Some(rider) = entities.edit_by_id(rider) {
        let (own, turn) = (rider.body.pose, journey.pose.orientation * from.orientation.inverse());
        let position = journey.pose.position + turn.as_dquat() * (own.position - from.position);
        let pose = Pose { position, orientation: (turn * own.orientation).normalize(), ..journey.pose };
        rider.change_extras(|extras| extras.journey = Some(Journey { pose, ..journey }.into()));
    }
}

/// For one that has just come to a cell of `space`. Returns whether it was bound for that.
pub(super) fn complete(entity: &mut Entity, space: SpaceId, spaces: &Spaces) -> bool {
    let is_over = |it: &&Journey| it.cluster.is_none() && it.space == spaces.name_of(space);
    let Some(pose) = entity.journey().filter(is_over).map(|journey| journey.pose) else { return false };
    relocate(entity, (space, pose), spaces);
    entity.local.movement = entity.local.movement.saturating_add(LEAP);
    true
}

/// Evicts those whose space is closed, and turns back those whose journey cannot be made.
pub fn attend<H: Host>(scope: &mut Scope<'_, '_, H>) {
    let mut evictions = 0;
    for id in std::mem::take(&mut scope.migration.travellers) {
        let Some((index, entity)) = scope.entities.find(id).filter(|(_, it)| it.is_resident() && !it.is_offline())
        else {
            continue;
        };
        // A rider goes along with its parent, or falls off it first.
        let rides = scope.mounts.parent_of(id).is_some_and(|parent| scope.entities.get(parent).is_some());
        let is_stranded = entity.journey().is_none() && !rides && !scope.env.topology.spaces.is_open(entity.body.space);
        if entity.is_free() && is_stranded && evictions < EVICTIONS_AT_ONCE_MAX && scope.has_room() {
            evictions += 1;
            evict(scope, index, id);
        } else if entity.is_free() {
            pursue(scope, index);
        }
        if let Some(index) = scope.entities.index_of(id) {
            note(scope, index);
            handoff::check_place(scope, index);
        }
    }
}

fn pursue<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize) {
    let Some((entity, journey)) = scope.entities.at(index).and_then(|it| Some((it, it.journey()?.clone()))) else {
        return;
    };
    let (id, own, waited) = (entity.id(), scope.ledger.id(), scope.env.tick() - journey.began);
    let patience = if scope.ledger.space_requests().is_empty() { MISSING_WAIT } else { SILENT_WAIT };
    let reason = match (destination(entity, scope.env.topology), &journey.cluster) {
        _ if entity.is_placeless() => "a thing has no place".into(),
        (Some(home), Some(cluster)) if home == own => match H::depart(scope, index, cluster, &journey.space) {
            Ok(()) => return,
            Err(reason) => reason.to_string(),
        },
        // It was spawned for a space that has gone since.
        (Some(cell), None) if cell == own => {
            return lifecycle::remove(scope, id, Departure::Despawned)
                .into_iter()
                .for_each(|it| handoff::take_in(scope, it, false));
        }
        (None, Some(cluster)) => format!("the cluster {cluster:?} cannot be reached"),
        (Some(_), _) if waited > scope.env.ticks_in(SILENT_WAIT) => {
            format!("the space {:?} does not answer", journey.space)
        }
        (None, None) if waited > scope.env.ticks_in(patience) => format!("there is no space {:?}", journey.space),
        _ => return,
    };
    turn_back(scope, index, reason);
}

fn turn_back<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, reason: String) {
    let Some(entity) = scope.entities.edit(index) else { return };
    entity.change_extras(|extras| extras.journey = None);
    if scope.env.topology.spaces.is_open(entity.body.space) || entity.is_placeless() {
        let (id, content) = (entity.id(), Content::Message(write_payload(own_payload(&TurnedBack(reason)))));
        mail::send(scope, EntityId::default(), id, content);
    } else {
        send_to_exit(scope, index);
    }
}

fn evict<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, id: EntityId) {
    if !handlers::notify(scope, index, Call::Evicted) {
        return;
    }
    match scope.entities.get(id).filter(|entity| entity.journey().is_none() || entity.is_placeless()) {
        Some(entity) if entity.avatar.is_some() => send_to_exit(scope, index),
        Some(_) => lifecycle::despawn(scope, id),
        None => {}
    }
}

fn send_to_exit<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize) {
    mounts::unmount(scope, index);
    let (spaces, began) = (&scope.env.topology.spaces, scope.env.tick());
    let Some(entity) = scope.entities.edit(index) else { return };
    let (space, pose) = way_out(entity, spaces);
    let journey = Journey { cluster: None, space: spaces.name_of(space).into(), pose, began };
    entity.change_extras(|extras| extras.journey = Some(journey.into()));
}
