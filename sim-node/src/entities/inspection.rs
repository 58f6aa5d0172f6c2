//! Tells operators and proxies of an entity. That changes nothing, and so waits for no record.
//!
//! Both ask again until they have an answer, so an entity that is changing cell gets none.

use super::{Entities, Entity, Host, Scope, paging};
use crate::env::Env;
use pvw_feed::ComponentRef;
use pvw_game::Audience;
use pvw_proto::v1::get_entity_request::Which;
use pvw_proto::{Message, v1};
use pvw_world::{Address, CellId, DVec3, EntityId};

/// A larger value is listed without its JSON, since that is made between two ticks.
pub(crate) const SHOWN_BYTES_MAX: usize = 16 << 10;
/// Any more are left out of an area's list.
const LISTED_MAX: u32 = 5000;

/// Answers an admin request that only reads.
pub fn respond(to: &Address, response: v1::AdminResponse, env: &mut Env<'_>) {
    env.post
        .send(to, Message::AdminResponse(v1::AdminResponse { result: Some(v1::AdminResult::default()), ..response }));
}

/// The coordinator that waits for the answer.
pub fn asker_of(from: &Address, query: &v1::EntityQuery) -> Address {
    if query.asker.is_empty() { from.clone() } else { query.asker.as_str().into() }
}

pub fn id_in(query: &v1::EntityQuery) -> Option<EntityId> {
    if let Which::Id(id) = query.request.as_ref()?.which.as_ref()? { Some(EntityId::from_bits(*id)) } else { None }
}

/// Answers from what is here.
pub fn show_entity<H: Host>(
    scope: &mut Scope<'_, '_, H>,
    (asker, number): (&Address, u64),
    id: Option<EntityId>,
    query: &v1::EntityQuery,
    tables: Vec<v1::InspectedTable>,
) {
    if id.is_some_and(|id| paging::page_in_by_id(scope, id).is_err()) {
        return;
    }
    let whole = query.request.as_ref().is_some_and(|request| request.whole);
    let entities = match id.and_then(|id| scope.entities.get(id)) {
        Some(entity) if !entity.is_in_transit() => {
            vec![v1::InspectedEntity { tables, ..describe(entity, scope.ledger.id(), whole, scope.env) }]
        }
        None if id.is_none_or(|id| scope.migration.sent_to(id).is_none()) => Vec::new(),
        _ => return,
    };
    respond(asker, v1::AdminResponse { id: number, entities, ..Default::default() }, scope.env);
}

fn listed<'a>(entities: &'a Entities, query: &v1::AreaQuery) -> impl Iterator<Item = &'a Entity> + use<'a> {
    let [min, max] = [query.min, query.max].map(|corner| DVec3::from(corner.unwrap_or_default()));
    let is_inside = move |at: DVec3| (min.x..max.x).contains(&at.x) && (min.z..max.z).contains(&at.z);
    entities
        .iter()
        .filter(move |it| is_inside(it.body.pose.position) && it.is_present())
        .take(query.limit.min(LISTED_MAX) as usize)
}

/// How many more would be listed, if there were more.
pub fn room_in_list(entities: &Entities, query: &v1::AreaQuery) -> usize {
    query.limit.min(LISTED_MAX) as usize - listed(entities, query).count()
}

pub fn list_area<H: Host>(scope: &mut Scope<'_, '_, H>, (asker, id): (&Address, u64), query: v1::AreaQuery) {
    let entities = listed(scope.entities, &query).map(|it| outline(it, scope.ledger.id())).collect();
    scope.env.meter.count(scope.entities.len());
    respond(asker, v1::AdminResponse { id, entities, ..Default::default() }, scope.env);
}

/// Tells a proxy where an entity is that one of its clients has pinned, from what is here.
pub fn locate<H: Host>(scope: &mut Scope<'_, '_, H>, request: &v1::LocateEntity) {
    let id = EntityId::from_bits(request.entity);
    if scope.host.space().is_some() && paging::page_in_by_id(scope, id).is_err() {
        return;
    }
    let position = match scope.entities.get(id) {
        Some(entity) if entity.local.shown.is_some() => Some(entity.body.pose.position.into()),
        Some(entity) if entity.is_offline() => None,
        None if scope.migration.sent_to(id).is_none() => None,
        _ => return,
    };
    let hidden = scope.entities.get(id).is_some_and(|entity| entity.body.audience() != Audience::Public);
    let space = scope.host.space().unwrap_or_default().0;
    let located = v1::EntityLocated { entity: request.entity, position, space, hidden };
    scope.env.post.send(&request.proxy.as_str().into(), Message::EntityLocated(located));
}

fn outline(entity: &Entity, cell: CellId) -> v1::InspectedEntity {
    let body = &entity.body;
    v1::InspectedEntity {
        id: body.id.to_bits(),
        kind: body.kind.to_string(),
        name: body.name().into(),
        cell: cell.0,
        position: (!entity.is_placeless() && !entity.is_offline()).then(|| body.pose.position.into()),
        ..Default::default()
    }
}

fn describe(entity: &Entity, cell: CellId, whole: bool, env: &Env<'_>) -> v1::InspectedEntity {
    let body = &entity.body;
    let component = |(audience, ComponentRef { name, version, value }): (Audience, ComponentRef<'_>)| {
        let json =
            (whole || value.len() <= SHOWN_BYTES_MAX).then(|| env.logic.component_as_json(body, name, env.guard));
        v1::InspectedComponent {
            name: name.into(),
            audience: format!("{audience:?}").to_lowercase(),
            version,
            size_bytes: value.len() as u64,
            json: json.flatten(),
        }
    };
    let (outline, components) = (outline(entity, cell), body.components.iter().map(component).collect());
    let position = outline.position.or((whole && entity.is_offline()).then(|| body.pose.position.into()));
    let space = env.topology.spaces.name_of(body.space).into();
    v1::InspectedEntity { position, space, components, groups: body.extras().groups.clone(), ..outline }
}
