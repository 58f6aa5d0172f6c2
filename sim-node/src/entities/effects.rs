//! Applies what a handler has staged: to its own entity, and to everything else.

use super::{Entities, Entity, Host, LEAP, Scope, lifecycle, mounts, outgoing, sessions};
use bytes::Bytes;
use pvw_game::host::{Changes, Components, Effects, Extras};
use pvw_proto::v1;
use pvw_world::Pose;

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
    let Changes { components, extras, ticking, teleports, despawn, outgoing: sent, rows, reply, .. } = *changes;
    let Some((id, space)) = scope.entities.at(index).map(|it| (it.id(), it.body.space)) else { return reply };
    scope.host.tables_mut().into_iter().zip([rows]).for_each(|(tables, rows)| tables.apply(rows));
    if let Some(entity) = update(scope.entities, index, (components, extras, ticking), !sent.is_empty()) {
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
    if scope.entities.at(index).is_some_and(Entity::is_resident) {
        despawn.then(|| lifecycle::despawn(scope, id));
        sent.into_iter().for_each(|one| outgoing::send(scope, (id, space), one, origin));
    } else {
        despawn.then(|| outgoing::keep_despawn(scope, index));
        outgoing::keep(scope, index, sent, origin.cause);
    }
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
    components.into_iter().for_each(|new| entity.body.components.replace(new));
    extras.into_iter().for_each(|new| entity.body.extras = new);
    entity.body.ticking = ticking.unwrap_or(entity.body.ticking);
    if is_first_act {
        entity.rare().is_untouched = false;
    }
    Some(entity)
}

/// Moves it as far as it may move itself: one that is carried can only turn.
#[inline(always)]
pub fn steer<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, mut pose: Pose) {
    if let Some(rider) = scope.entities.at(index).filter(|entity| entity.local.is_mounted) {
        (pose.position, pose.velocity) = (rider.body.pose.position, rider.body.pose.velocity);
    }
    set_pose(scope, index, pose, false);
}

#[inline(always)]
pub(super) fn set_pose<H: Host>(scope: &mut Scope<'_, '_, H>, index: usize, pose: Pose, is_teleport: bool) {
    let Some((entity, has_turned)) = scope.entities.set_pose(index, pose) else { return };
    if let Some(shown) = entity.local.shown {
        let tick = (!is_teleport).then_some(scope.ledger.tick());
        scope.host.on_moved(shown, &pose, has_turned, tick);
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
