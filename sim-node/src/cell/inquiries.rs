//! Shows entities to an operator. That changes nothing, and so waits for no record.

use super::Cell;
use super::entity::Entity;
use crate::env::Env;
use pvw_feed::ComponentRef;
use pvw_game::Audience;
use pvw_proto::v1::get_entity_request::Which;
use pvw_proto::v1::petition::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{Address, CellId, DVec3, EntityId};

/// A larger component is listed without its value, since it is turned into JSON between two ticks.
pub(super) const SHOWN_BYTES_MAX: usize = 16 << 10;
/// Any more are left out of a roll call.
const LISTED_MAX: u32 = 5000;

fn tell(asker: &Address, number: u64, entities: Vec<v1::InspectedEntity>, env: &mut Env<'_>) {
    let verdict = Some(v1::Verdict::default());
    env.post.send(asker, Message::Ruling(v1::Ruling { id: number, verdict, entities, ..Default::default() }));
}

impl Cell {
    /// The coordinator asks again until it has an answer, so an entity that is changing cell gets none.
    pub(super) fn answer_inquiry(&self, from: &Address, number: u64, inquiry: v1::Inquiry, env: &mut Env<'_>) {
        let is_passed_on = !inquiry.asker.is_empty();
        let asker = if is_passed_on { inquiry.asker.as_str().into() } else { from.clone() };
        let whole = inquiry.request.as_ref().is_some_and(|request| request.whole);
        let id = inquiry.request.and_then(|request| match request.which? {
            Which::Id(id) => Some(id),
            Which::Player(name) => Some(self.home.players.get(&name)?.entity),
        });
        let mut found = None;
        if let Some(id) = id.map(EntityId::from_bits) {
            let is_its_home = CellId::home_of_entity(id) == self.id && !is_passed_on;
            match (self.entities.get(id), is_its_home.then(|| self.last_known_owner(id, env)).flatten()) {
                (Some(entity), _) if !entity.is_in_transit() => found = Some(self.describe(entity, whole, env)),
                (None, Some((owner, _))) if owner != self.id => {
                    let request = Some(v1::GetEntityRequest { which: Some(Which::Id(id.to_bits())), whole });
                    let kind = Some(Kind::Inquiry(v1::Inquiry { request, asker: asker.to_string() }));
                    return env.send(owner, Message::Petition(v1::Petition { id: number, cell: owner.0, kind }));
                }
                (None, _) if !self.handoffs.recently_sent.contains_key(&id) => {}
                _ => return,
            }
        }
        tell(&asker, number, Vec::from_iter(found), env);
    }

    pub(super) fn answer_roll_call(&self, from: &Address, number: u64, call: v1::RollCall, env: &mut Env<'_>) {
        let [min, max] = [call.min, call.max].map(|corner| DVec3::from(corner.unwrap_or_default()));
        let is_inside = |at: DVec3| (min.x..max.x).contains(&at.x) && (min.z..max.z).contains(&at.z);
        let inside = self.entities.iter().filter(|it| is_inside(it.body.pose.position) && it.is_present());
        env.meter.count(self.entities.len());
        tell(from, number, inside.take(call.limit.min(LISTED_MAX) as usize).map(|it| self.outline(it)).collect(), env);
    }

    fn outline(&self, entity: &Entity) -> v1::InspectedEntity {
        let body = &entity.body;
        v1::InspectedEntity {
            id: body.id.to_bits(),
            kind: body.kind.to_string(),
            name: body.name().into(),
            cell: self.id.0,
            position: (!entity.is_placeless() && !entity.is_offline()).then(|| body.pose.position.into()),
            ..Default::default()
        }
    }

    fn describe(&self, entity: &Entity, whole: bool, env: &Env<'_>) -> v1::InspectedEntity {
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
        let (outline, components) = (self.outline(entity), body.components.iter().map(component).collect());
        let position = outline.position.or((whole && entity.is_offline()).then(|| body.pose.position.into()));
        let space = env.topology.spaces.name_of(body.space).into();
        v1::InspectedEntity { position, space, components, groups: body.extras().groups.clone(), ..outline }
    }
}
