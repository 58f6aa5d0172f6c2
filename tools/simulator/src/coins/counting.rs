//! Finds every coin, in a running world or a stored one.

use super::travel::Exported;
use super::{Gift, Payment, Purse, component};
use pvw_game::host::decode;
use pvw_game::{Component, Message};
use pvw_keeper::{Column, StoredWorld};
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_sim_node::{Holding, dead_parcel};
use pvw_store::{MemoryStore, StoreError};

fn coins_in(name: &str, value: &[u8]) -> u64 {
    if [Purse::NAME, Payment::NAME, Gift::NAME].contains(&name) {
        decode("coins", value).unwrap_or_default()
    } else {
        0
    }
}

fn coins_in_letter(letter: &v1::Letter) -> u64 {
    match &letter.content {
        Some(Content::Message(parcel) | Content::Returned(v1::Returned { parcel: Some(parcel), .. })) => {
            coins_in(&parcel.name, &parcel.value)
        }
        _ => 0,
    }
}

/// In its purse, its timers and its mail.
pub fn coins_of(entity: &Holding<'_>) -> u64 {
    let lent = entity.body.extras().timers.iter().map(|timer| coins_in(&timer.parcel.name, &timer.parcel.value));
    lent.chain(entity.mail.iter().map(coins_in_letter)).sum::<u64>()
        + component::<Purse>(entity.body).unwrap_or_default().0
}

/// In every purse, timer and mailbox, and on their way. A settlement on its way stands for its entity.
pub fn stored_coins(world: &StoredWorld) -> u64 {
    let sent = || {
        world
            .on_the_way()
            .filter_map(|(_, kind)| if let v1::promise::Kind::Letter(letter) = kind { Some(letter) } else { None })
    };
    let settled = |id: u64| {
        sent().find_map(|letter| match &letter.content {
            Some(Content::Settlement(settlement)) if letter.to == id => settlement.entity.as_ref(),
            _ => None,
        })
    };
    let held = world.entities().map(|(_, entity)| {
        let state = settled(entity.id).unwrap_or(entity);
        let lent =
            state.timers.iter().flat_map(|timer| &timer.parcel).map(|parcel| coins_in(&parcel.name, &parcel.value));
        let own = state.components.iter().map(|component| coins_in(&component.name, &component.value));
        own.chain(lent).chain(entity.mail.iter().map(coins_in_letter)).sum::<u64>()
    });
    held.chain(sent().map(coins_in_letter)).sum::<u64>() + dead_coins(world)
}

/// In dead letters.
pub fn dead_coins(world: &StoredWorld) -> u64 {
    world.dead_letters().filter_map(dead_parcel).map(|parcel| coins_in(&parcel.name, &parcel.value)).sum()
}

/// In blocks, and on their way to them.
pub async fn buried_coins(world: &StoredWorld, store: &MemoryStore) -> Result<u64, StoreError> {
    let in_letter =
        |letter: &v1::BlockLetter| letter.parcel.iter().map(|it| coins_in(&it.name, &it.value)).sum::<u64>();
    let sent = world
        .on_the_way()
        .filter_map(|(_, kind)| if let v1::promise::Kind::Land(order) = kind { Some(order) } else { None });
    let orders = world.cells.values().flat_map(|cell| cell.orders.values()).chain(sent);
    let mut coins = orders
        .map(|order| if let Some(v1::land_order::Kind::Letter(letter)) = &order.kind { in_letter(letter) } else { 0 })
        .sum();
    for (space, region) in world.all_regions() {
        for entry in world.entries(store, space, region).await?.values() {
            let data = Column::read(store, Some(entry)).await?.data.into_values().flat_map(|data| data.components);
            coins += data.map(|it| coins_in(&it.name, &it.value)).chain(entry.mail.iter().map(in_letter)).sum::<u64>();
        }
    }
    Ok(coins)
}

/// Those that have gone to other clusters, less those that have come.
pub fn exported_coins(world: &StoredWorld) -> i64 {
    let books = world.entities().flat_map(|(_, entity)| &entity.components).filter(|it| it.name == Exported::NAME);
    books.map(|it| decode::<i64>("coins", &it.value).unwrap_or_default()).sum()
}
