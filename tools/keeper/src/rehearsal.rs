//! Reads every stored value of a world as a build of its game would, and changes nothing.

use crate::StoredWorld;
use pvw_feed::ComponentRef;
use pvw_game::host::Logic;
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_sim_node::read_parcel;
use std::collections::BTreeMap;

/// What became of all values of one name and version.
#[derive(Debug, Default)]
pub struct Finding {
    pub count: u64,
    /// The version that they are read as. `None` if none was, as when the game does not declare the name.
    pub read_as: Option<u32>,
    pub failed: u64,
    pub first_failure: String,
}

pub struct Rehearsal<'a> {
    logic: &'a dyn Logic,
    /// By `component` or `message`, name and stored version.
    pub findings: BTreeMap<(&'static str, String, u32), Finding>,
}

impl<'a> Rehearsal<'a> {
    pub fn of(world: &StoredWorld, logic: &'a dyn Logic) -> Self {
        let mut rehearsal = Self { logic, findings: BTreeMap::new() };
        world.entities().for_each(|(_, entity)| rehearsal.entity(entity));
        for (_, promise) in world.on_the_way() {
            match promise {
                Kind::Letter(letter) => rehearsal.letter(letter),
                Kind::Call(call) => rehearsal.parcel(call.caller, &call.request),
                _ => {}
            }
        }
        world
            .cells
            .values()
            .flat_map(|cell| cell.calls.values())
            .for_each(|call| rehearsal.parcel(call.caller, &call.request));
        rehearsal
    }

    fn note(&mut self, key: (&'static str, String, u32), entity: u64, outcome: Option<pvw_game::Result<u32>>) {
        let finding = self.findings.entry(key).or_default();
        finding.count += 1;
        match outcome {
            Some(Ok(version)) => finding.read_as = Some(version),
            Some(Err(cause)) if finding.failed == 0 => {
                (finding.failed, finding.first_failure) = (1, format!("entity {entity}: {cause}"))
            }
            Some(Err(_)) => finding.failed += 1,
            None => {}
        }
    }

    fn entity(&mut self, entity: &v1::Entity) {
        for v1::Component { name, version, value, .. } in &entity.components {
            let outcome = self.logic.try_component(ComponentRef { name, version: *version, value });
            self.note(("component", name.clone(), *version), entity.id, outcome);
        }
        entity.timers.iter().for_each(|timer| self.parcel(entity.id, &timer.parcel));
        entity.mail.iter().for_each(|letter| self.letter(letter));
    }

    fn letter(&mut self, letter: &v1::Letter) {
        match &letter.content {
            Some(Content::Message(parcel)) => self.parcel(letter.to, &Some(parcel.clone())),
            Some(
                Content::Returned(v1::Returned { parcel, .. })
                | Content::Deal(v1::Deal { parcel, .. })
                | Content::Order(v1::Order { parcel, .. })
                | Content::Answered(v1::ServiceAnswer { request: parcel, .. }),
            ) => self.parcel(letter.to, parcel),
            Some(Content::Settlement(settlement)) => settlement.entity.iter().for_each(|entity| self.entity(entity)),
            Some(Content::Evict(_) | Content::Edited(_)) | None => {}
        }
    }

    fn parcel(&mut self, entity: u64, record: &Option<v1::Parcel>) {
        let parcel = read_parcel(record);
        let outcome = self.logic.try_parcel(&parcel);
        self.note(("message", parcel.name, parcel.version), entity, outcome);
    }
}
