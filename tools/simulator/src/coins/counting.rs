//! Finds every coin, in a running world or a stored one.

use super::travel::Exported;
use super::vaults::{Deposit, Savings};
use super::{Gift, Payment, Purse, component};
use pvw_game::host::decode;
use pvw_game::host::rows::{RowKey, StoredRow};
use pvw_game::{Component, EntityId, Message};
use pvw_keeper::{Column, StoredWorld};
use pvw_proto::v1;
use pvw_proto::v1::envelope::Content;
use pvw_sim_node::{HeldEntity, dead_payload};
use pvw_store::{MemoryStore, StoreError};

fn coins_in(name: &str, value: &[u8]) -> u64 {
    if [Purse::NAME, Payment::NAME, Gift::NAME, Savings::NAME].contains(&name) {
        decode("coins", value).unwrap_or_default()
    } else {
        0
    }
}

fn coins_in_envelope(envelope: &v1::Envelope) -> u64 {
    match &envelope.content {
        Some(Content::Message(payload) | Content::Returned(v1::Returned { payload: Some(payload), .. })) => {
            coins_in(&payload.name, &payload.value)
        }
        _ => 0,
    }
}

fn coins_in_record(entity: &v1::Entity) -> u64 {
    let lent =
        entity.timers.iter().flat_map(|timer| &timer.payload).map(|payload| coins_in(&payload.name, &payload.value));
    let own = entity.components.iter().map(|component| coins_in(&component.name, &component.value));
    own.chain(lent).sum()
}

fn coins_in_effect(effect: &v1::Effect) -> u64 {
    match &effect.kind {
        Some(v1::effect::Kind::Envelope(envelope)) => coins_in_envelope(envelope),
        Some(v1::effect::Kind::Spawn(spawn)) => spawn.entity.as_ref().map_or(0, coins_in_record),
        Some(v1::effect::Kind::Land(v1::LandRequest {
            kind: Some(v1::land_request::Kind::Envelope(envelope)),
            ..
        })) => envelope.payload.iter().map(|it| coins_in(&it.name, &it.value)).sum(),
        _ => 0,
    }
}

/// In its purse, its timers, its mail, and what it has yet to send.
pub fn coins_of(entity: &HeldEntity<'_>) -> u64 {
    let lent = entity.body.extras().timers.iter().map(|timer| coins_in(&timer.payload.name, &timer.payload.value));
    lent.chain(entity.mail.iter().map(coins_in_envelope)).chain(entity.unsent.iter().map(coins_in_effect)).sum::<u64>()
        + component::<Purse>(entity.body).unwrap_or_default().0
}

/// In every purse, timer and mailbox, and on their way. A settlement on its way stands for its entity.
pub fn stored_coins(world: &StoredWorld) -> u64 {
    let sent = || {
        world.on_the_way().filter_map(|(_, kind)| {
            if let v1::outbox_entry::Kind::Envelope(envelope) = kind { Some(envelope) } else { None }
        })
    };
    let settled = |id: u64| {
        sent().find_map(|envelope| match &envelope.content {
            Some(Content::Settlement(settlement)) if envelope.to == id => settlement.entity.as_ref(),
            _ => None,
        })
    };
    let held = world.entities().map(|(_, entity)| {
        let waiting = entity.mail.iter().map(coins_in_envelope).chain(entity.unsent.iter().map(coins_in_effect));
        coins_in_record(settled(entity.id).unwrap_or(entity)) + waiting.sum::<u64>()
    });
    held.chain(sent().map(coins_in_envelope)).sum::<u64>() + dead_coins(world)
}

/// In dead letters.
pub fn dead_coins(world: &StoredWorld) -> u64 {
    world.dead_letters().filter_map(dead_payload).map(|payload| coins_in(&payload.name, &payload.value)).sum()
}

/// Each with its vault.
pub async fn deposits(world: &StoredWorld, store: &MemoryStore) -> Result<Vec<(EntityId, Deposit)>, StoreError> {
    let mut all = Vec::new();
    let note = |key: RowKey, row: StoredRow| {
        all.extend(decode("a deposit", &row.value).map(|deposit| (key.thing(), deposit)));
        Ok::<_, StoreError>(())
    };
    world.visit_table_rows(store, note).await.map(|()| all)
}

/// In vaults, in blocks, and on their way to blocks.
pub async fn buried_coins(world: &StoredWorld, store: &MemoryStore) -> Result<u64, StoreError> {
    let in_envelope =
        |envelope: &v1::BlockEnvelope| envelope.payload.iter().map(|it| coins_in(&it.name, &it.value)).sum::<u64>();
    let sent = world
        .on_the_way()
        .filter_map(|(_, kind)| if let v1::outbox_entry::Kind::Land(order) = kind { Some(order) } else { None });
    let land_requests = world.cells.values().flat_map(|cell| cell.land_requests.values()).chain(sent);
    let mut coins: u64 =
        land_requests
            .map(|order| {
                if let Some(v1::land_request::Kind::Envelope(envelope)) = &order.kind {
                    in_envelope(envelope)
                } else {
                    0
                }
            })
            .sum();
    for (space, region) in world.all_regions() {
        for entry in world.entries(store, space, region).await?.values() {
            let data = Column::read(store, Some(entry)).await?.data.into_values().flat_map(|data| data.components);
            coins +=
                data.map(|it| coins_in(&it.name, &it.value)).chain(entry.mail.iter().map(in_envelope)).sum::<u64>();
        }
    }
    Ok(coins + deposits(world, store).await?.iter().map(|(_, deposit)| deposit.coins).sum::<u64>())
}

/// Those that have gone to other clusters, less those that have come.
pub fn exported_coins(world: &StoredWorld) -> i64 {
    let books = world.entities().flat_map(|(_, entity)| &entity.components).filter(|it| it.name == Exported::NAME);
    books.map(|it| decode::<i64>("coins", &it.value).unwrap_or_default()).sum()
}
