//! Reads every stored value of a world as a build of its game would, and changes nothing.

use crate::{Column, StoredWorld};
use pvw_feed::ComponentRef;
use pvw_game::host::Logic;
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_sim_node::{dead_parcel, read_parcel};
use pvw_store::{Backend, StoreError};
use pvw_world::{BlockPos, Patch};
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

#[derive(Clone, Copy)]
enum Holder {
    Entity(u64),
    Block(Patch, u32),
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Entity(id) => write!(f, "entity {id}"),
            Self::Block(chunk, index) => write!(f, "the block at {:?}", BlockPos { chunk, index }.position()),
        }
    }
}

pub struct Rehearsal<'a> {
    logic: &'a dyn Logic,
    /// By `component` or `message`, name and stored version.
    pub findings: BTreeMap<(&'static str, String, u32), Finding>,
}

impl<'a> Rehearsal<'a> {
    pub async fn of(world: &StoredWorld, store: &impl Backend, logic: &'a dyn Logic) -> Result<Self, StoreError> {
        let mut rehearsal = Self { logic, findings: BTreeMap::new() };
        world.entities().for_each(|(_, entity)| rehearsal.entity(entity));
        for (_, promise) in world.on_the_way() {
            match promise {
                Kind::Letter(letter) => rehearsal.letter(letter),
                Kind::Call(call) => rehearsal.parcel(Holder::Entity(call.caller), &call.request),
                Kind::Land(order) => rehearsal.order(order),
                _ => {}
            }
        }
        world
            .cells
            .values()
            .flat_map(|cell| cell.calls.values())
            .for_each(|call| rehearsal.parcel(Holder::Entity(call.caller), &call.request));
        world.cells.values().flat_map(|cell| cell.orders.values()).for_each(|order| rehearsal.order(order));
        for letter in world.dead_letters() {
            rehearsal.parcel(Holder::Entity(letter.from), &dead_parcel(letter).cloned());
        }
        for (space, region) in world.all_regions() {
            for entry in world.entries(store, space, region).await?.values() {
                rehearsal.chunk(entry, Column::read(store, Some(entry)).await?);
            }
        }
        Ok(rehearsal)
    }

    fn order(&mut self, order: &v1::LandOrder) {
        if let Some(v1::land_order::Kind::Letter(letter)) = &order.kind {
            self.parcel(Holder::Block(order.chunk(), letter.index), &letter.parcel);
        }
    }

    fn chunk(&mut self, entry: &v1::ChunkEntry, column: Column) {
        let block = |index: &u32| Holder::Block(entry.chunk(), *index);
        column.data.iter().for_each(|(index, data)| self.components(block(index), &data.components));
        for (index, all) in &entry.timers {
            all.timers.iter().for_each(|timer| self.parcel(block(index), &timer.parcel));
        }
        entry.mail.iter().for_each(|letter| self.parcel(block(&letter.index), &letter.parcel));
    }

    fn note(&mut self, key: (&'static str, String, u32), holder: Holder, outcome: Option<pvw_game::Result<u32>>) {
        let finding = self.findings.entry(key).or_default();
        finding.count += 1;
        match outcome {
            Some(Ok(version)) => finding.read_as = Some(version),
            Some(Err(cause)) if finding.failed == 0 => {
                (finding.failed, finding.first_failure) = (1, format!("{holder}: {cause}"))
            }
            Some(Err(_)) => finding.failed += 1,
            None => {}
        }
    }

    fn components(&mut self, holder: Holder, all: &[v1::Component]) {
        for v1::Component { name, version, value, .. } in all {
            let outcome = self.logic.try_component(ComponentRef { name, version: *version, value });
            self.note(("component", name.clone(), *version), holder, outcome);
        }
    }

    fn entity(&mut self, entity: &v1::Entity) {
        self.components(Holder::Entity(entity.id), &entity.components);
        entity.timers.iter().for_each(|timer| self.parcel(Holder::Entity(entity.id), &timer.parcel));
        entity.mail.iter().for_each(|letter| self.letter(letter));
    }

    fn letter(&mut self, letter: &v1::Letter) {
        match &letter.content {
            Some(Content::Message(parcel)) => self.parcel(Holder::Entity(letter.to), &Some(parcel.clone())),
            Some(
                Content::Returned(v1::Returned { parcel, .. })
                | Content::Deal(v1::Deal { parcel, .. })
                | Content::Order(v1::Order { parcel, .. })
                | Content::Answered(v1::ServiceAnswer { request: parcel, .. }),
            ) => self.parcel(Holder::Entity(letter.to), parcel),
            Some(Content::Settlement(settlement)) => settlement.entity.iter().for_each(|entity| self.entity(entity)),
            Some(Content::Evict(_) | Content::Kick(_) | Content::Edited(_) | Content::Charge(_)) | None => {}
        }
    }

    fn parcel(&mut self, holder: Holder, record: &Option<v1::Parcel>) {
        let parcel = read_parcel(record);
        let outcome = self.logic.try_parcel(&parcel);
        self.note(("message", parcel.name, parcel.version), holder, outcome);
    }
}
