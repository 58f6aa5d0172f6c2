//! Applies what a handler has staged: to its own entity, and to everything else.

use super::codec::{write_party, write_payload};
use super::{Entities, Entity, Host, LEAP, Scope, deals, lifecycle, mail, mounts, sessions};
use bytes::Bytes;
use pvw_game::host::{Changes, Components, Effects, Extras, Outgoing};
use pvw_game::{BlobId, Listeners};
use pvw_proto::v1;
use pvw_proto::v1::envelope::Content;
use pvw_proto::v1::land_request::Kind as LandKind;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_proto::v1::space_request::Kind as SpaceKind;
use pvw_world::{BlockPos, CellId, EntityId, Pose, SpaceId};

/// What a handler's effects follow from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    pub cause: Option<v1::Cause>,
    /// The avatar whose input they are part of.
    pub input_of: Option<usize>,
}

pub fn apply<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, effects: Effects) {
    apply_from(scope, Origin::default(), index, effects);
}

/// As a handler would.
pub fn set_components<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, components: Components) {
    let changes = Changes { components: Some(components), ..Changes::default() };
    apply(scope, index, Effects { pose: None, changes: Some(changes.into()) });
}

/// Gives the handler's reply.
pub(super) fn apply_from<H: Host>(
    scope: &mut Scope<'_, '_, H>,
    origin: Origin,
    index: usize,
    Effects { pose, changes }: Effects,
) -> Bytes {
    let Some(changes) = changes else {
        pose.into_iter().for_each(|pose| steer(scope, index, pose));
        return Bytes::new();
    };
    let Changes { components, extras, ticking, teleports, despawn, outgoing, reply, .. } = *changes;
    let Some((id, space)) = scope.entities.at(index).map(|it| (it.id(), it.body.space)) else { return reply };
    if let Some(entity) = update(scope.entities, index, (components, extras, ticking), !outgoing.is_empty()) {
        scope.host.on_changed(entity);
        let parent = scope.mounts.parent_of(id);
        lifecycle::reindex(scope, index);
        if scope.mounts.parent_of(id) != parent {
            mounts::check_reach(scope, id);
        }
    }
    match pose {
        Some(pose) if teleports => teleport(scope, index, pose),
        Some(pose) => steer(scope, index, pose),
        None => {}
    }
    if despawn {
        lifecycle::despawn(scope, id);
    }
    outgoing.into_iter().for_each(|one| send_out(scope, (id, space), one, origin));
    reply
}

/// Gives the entity if that has changed it. A handler that sets what is there already costs no record.
fn update(
    entities: &mut Entities,
    index: usize,
    (components, extras, ticking): (Option<Components>, Option<Extras>, Option<bool>),
    has_sent: bool,
) -> Option<&Entity> {
    let Entity { body, rare, .. } = entities.at(index)?;
    let components = components.filter(|new| *new != body.components);
    let extras = extras.map(Extras::boxed).filter(|new| *new != body.extras);
    let ticking = ticking.filter(|&new| new != body.ticking);
    let is_restyled = components.is_some() || extras.is_some();
    let is_first_act = (is_restyled || has_sent) && rare.as_ref().is_some_and(|rare| rare.is_untouched);
    let entity = (is_restyled || is_first_act || ticking.is_some()).then(|| entities.edit(index))??;
    components.into_iter().for_each(|new| entity.body.components = new);
    extras.into_iter().for_each(|new| entity.body.extras = new);
    entity.body.ticking = ticking.unwrap_or(entity.body.ticking);
    if is_first_act {
        entity.rare().is_untouched = false;
    }
    Some(entity)
}

/// `from` is zero for a block.
pub fn send_out<H: Host>(
    scope: &mut Scope<'_, '_, H>,
    (from, space): (EntityId, SpaceId),
    one: Outgoing,
    Origin { cause, input_of }: Origin,
) {
    match one {
        Outgoing::Spawn(body) => _ = lifecycle::add(scope, Entity::new(body)),
        Outgoing::Message(to, payload) => {
            let (v1::Party { id: to, path }, content) =
                (write_party(to), Some(Content::Message(write_payload(payload))));
            scope.host.on_message(scope.entities, from, EntityId::from_bits(to));
            let (from, from_block) = (from.to_bits(), from == EntityId::default());
            mail::post(scope, v1::Envelope { to, path, from, from_block, content, cause, ..Default::default() })
        }
        Outgoing::Deal { id, parties, payload, deadline } => {
            let participant = |party| v1::Participant { party: Some(write_party(party)), ..Default::default() };
            let (payload, participants) =
                (Some(write_payload(payload)), parties.into_iter().map(participant).collect());
            deals::advance(scope, v1::Deal { id: id.to_bits(), payload, deadline: deadline.0, participants, cause });
        }
        Outgoing::Call { key, payload, ticks } => {
            let call = v1::ServiceCall {
                key,
                caller: from.to_bits(),
                request: Some(write_payload(payload)),
                ticks,
                deadline: 0,
            };
            scope.ledger.send(CellId::home_of_entity(from), Kind::Call(call), scope.env);
        }
        Outgoing::Blob(bytes) => {
            scope.ledger.send(CellId::home_of_blob(&BlobId::of(&bytes).0), Kind::Blob(bytes), scope.env)
        }
        Outgoing::Event(listeners, body) => scope.env.outputs.events.push(event(space, listeners, body)),
        Outgoing::Edit(BlockPos { chunk, index }, block) => {
            let is_at_once = scope.host.owns_land(space, chunk) && scope.env.topology.spaces.is_open(space);
            let waiter =
                input_of.filter(|_| !is_at_once).and_then(|avatar| sessions::hold_input(scope.entities, avatar));
            scope.request_land(space, chunk, LandKind::Edit(v1::Edit { index, block, waiter }));
        }
        Outgoing::BlockMessage(BlockPos { chunk, index }, payload) => {
            let waiter = input_of.and_then(|avatar| sessions::hold_input(scope.entities, avatar));
            let envelope =
                v1::BlockEnvelope { index, from: from.to_bits(), payload: Some(write_payload(payload)), waiter, cause };
            scope.request_land(space, chunk, LandKind::Envelope(envelope));
        }
        Outgoing::CreateSpace(blueprint) => scope.ledger.request_space(SpaceKind::Create((*blueprint).into())),
        Outgoing::DeleteSpace(name) => scope.ledger.request_space(SpaceKind::Delete(name)),
        Outgoing::TurnedBack(reason) => {
            if let Some(avatar) = scope.entities.get(from).and_then(Entity::online_avatar) {
                scope.env.answer(&avatar.proxy, avatar.session, v1::answer::Kind::TurnedBack(reason));
            }
        }
        Outgoing::Metric(name, metric) => scope.env.outputs.metrics.push((name, metric)),
    }
}

fn event(SpaceId(space): SpaceId, listeners: Listeners, body: Bytes) -> v1::Event {
    use v1::event::Listeners as To;
    let (listeners, metres) = match listeners {
        Listeners::Player(avatar) => (Some(To::Avatar(avatar.to_bits())), 0.0),
        Listeners::Near(centre, metres) => (Some(To::Near(centre.into())), metres),
        Listeners::Channel(name) => (Some(To::Channel(name)), 0.0),
        _ => (None, 0.0),
    };
    v1::Event { body, listeners, metres, space }
}

/// Moves it as far as it may move itself: one that is carried can only turn.
#[inline]
pub fn steer<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, pose: Pose) {
    let rider = scope.entities.at(index).filter(|entity| entity.local.is_mounted);
    set_pose(
        scope,
        index,
        rider.map_or(pose, |rider| Pose { orientation: pose.orientation, ..rider.body.pose }),
        false,
    );
}

#[inline]
pub(super) fn set_pose<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, pose: Pose, is_teleport: bool) {
    let Some((entity, before)) = scope.entities.set_pose(index, pose) else { return };
    if let Some(shown) = entity.local.shown {
        let tick = (!is_teleport).then_some(scope.ledger.tick());
        scope.host.on_moved(shown, &pose, before.orientation != pose.orientation, tick);
    }
    scope.migration.note_move(entity);
}

fn teleport<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, pose: Pose) {
    set_pose(scope, index, pose, true);
    let is_shown = scope.entities.at(index).is_some_and(|entity| entity.local.shown.is_some());
    let Some(entity) = is_shown.then(|| scope.entities.edit(index)).flatten() else { return };
    entity.local.movement = entity.local.movement.saturating_add(LEAP);
    entity.avatar.iter_mut().for_each(|avatar| avatar.live.wanted = None);
    sessions::tell_of_teleport(entity, scope.env);
}
