//! Items that lie in the world. They join up and are picked up by deals, so two can never get the same one.

use crate::inventory::{self, Inventory, STACK_MAX, Stack};
use crate::physics::{self, TRINKET};
use crate::players::{self, PLAYER};
use crate::protocol::messages;
use crate::{Context, REACH_METRES, Sandbox};
use pvw_game::{DVec3, EntityId, NewEntity, Pose, Result, Rules, Vec3};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub(crate) const ITEM: &str = "item";
const LASTS: Duration = Duration::from_secs(300);
/// How near a player or another stack must be, and how often an item looks.
const ATTRACTION_METRES: f64 = 1.5;
const LOOK_EVERY_TICKS: u64 = 10;
const THROW_METRES: f32 = 2.0;

#[derive(Serialize, Deserialize)]
struct Look;

#[derive(Serialize, Deserialize)]
struct Expire;

/// A player proposes it to an item.
#[derive(Serialize, Deserialize)]
struct Grab;

/// The same from the item. It is not returned, since the item is often gone by then.
#[derive(Serialize, Deserialize)]
struct Approach;

/// The proposer goes onto the other stack.
#[derive(Serialize, Deserialize)]
struct Merge;

messages!(Look = "item.look", Expire = "expire", Grab = "grab", Approach = "item.approach", Merge = "merge");

pub(crate) fn declare(rules: &mut Rules<Sandbox>) {
    rules.component::<Stack>().message(|_, item, Look| look(item)).message(|_, item, Expire| item.despawn());
    rules.deal(|_, parties, Grab| pick_up(parties)).returned(players::report::<Grab>);
    rules.deal(|_, parties, Approach| pick_up(parties));
    rules.deal(|_, parties, Merge| merge(parties));
}

fn spawn_at(maker: &mut Context<'_>, at: DVec3, item: &str, count: u32) -> Result {
    (0..count).step_by(STACK_MAX as usize).try_for_each(|done| {
        let stack = Stack::new(item, STACK_MAX.min(count - done));
        maker.spawn(NewEntity::new(ITEM, Pose::at(at)).with(&stack).ticking().after(LASTS, &Expire)).map(drop)
    })
}

/// Where the entity or the block is.
pub(crate) fn scatter(maker: &mut Context<'_>, item: &str, count: u32) -> Result {
    spawn_at(maker, maker.pose().position, item, count)
}

/// The same for items that did not exist before. `counter` says where they came from.
pub(crate) fn make(maker: &mut Context<'_>, counter: &'static str, item: &str, count: u32) -> Result {
    scatter(maker, item, count).and_then(|()| maker.count(counter, count.into()))
}

pub(crate) fn lay_down(player: &mut Context<'_>, stack: Stack) -> Result {
    inventory::spend(player, &stack)?;
    let Pose { position, orientation, .. } = player.pose();
    let ahead = ((orientation * Vec3::NEG_Z).with_y(0.0).normalize_or(Vec3::NEG_Z) * THROW_METRES).as_dvec3();
    let (place, _) = TRINKET.sweep(player.land(), position + DVec3::Y, ahead).unwrap_or((position + ahead, [false; 3]));
    spawn_at(player, place, &stack.item, stack.count)
}

pub(crate) fn grab(player: &mut Context<'_>, item: EntityId) -> Result {
    player.neighbour(item).filter(|other| other.kind() == ITEM).ok_or("there is no such item nearby")?;
    player.deal([item], &Grab)
}

pub(crate) fn tick(item: &mut Context<'_>) -> Result {
    // Not in a tick in which it moves, so that looking never holds it up at a border.
    if item.pose().velocity == Vec3::ZERO
        && physics::is_turn(item, LOOK_EVERY_TICKS)
        && item.time_left::<Look>().is_none()
    {
        item.defer(&Look)?;
    }
    physics::drift(item, TRINKET)
}

fn look(item: &mut Context<'_>) -> Result {
    let (own, near) = (item.need::<Stack>()?, item.nearby(ATTRACTION_METRES));
    let fits = |stack: Stack| stack.item == own.item && stack.count + own.count <= STACK_MAX;
    let player = near.iter().find(|other| other.kind() == PLAYER);
    match (player, near.iter().find(|other| other.id() < item.id() && other.get().is_some_and(fits))) {
        (Some(player), _) => item.deal([player.id()], &Approach),
        (None, Some(other)) => item.deal([other.id()], &Merge),
        (None, None) => Ok(()),
    }
}

fn pick_up(parties: &mut [Context<'_>]) -> Result {
    parties.sort_by_key(|party| party.kind() == PLAYER);
    let [item, player] = parties else { return Err("it takes an item and a player".into()) };
    if player.is_away() || player.pose().position.distance(item.pose().position) > REACH_METRES {
        return Err("that item is out of reach".into());
    }
    let stack = item.need::<Stack>()?;
    match player.update(|items: &mut Inventory| items.add(&stack))? {
        0 => Err(format!("there is no room for {}", stack.item).into()),
        taken if taken == stack.count => item.despawn(),
        taken => item.set(&Stack { count: stack.count - taken, ..stack }),
    }
}

fn merge(parties: &mut [Context<'_>]) -> Result {
    let [from, to] = parties else { return Err("it takes two items".into()) };
    let (moved, kept) = (from.need::<Stack>()?, to.need::<Stack>()?);
    if moved.item != kept.item || moved.count + kept.count > STACK_MAX {
        return Err("they do not make one stack".into());
    }
    to.set(&Stack { count: moved.count + kept.count, ..kept })?;
    to.cancel::<Expire>();
    to.after(LASTS, &Expire)?;
    from.despawn()
}
