//! Wheat, saplings and sugar cane, which grow on soil while a player is near and it is light.

use crate::blocks::{Place, Side, number};
use crate::protocol::messages;
use crate::{Context, Sandbox, building, daylight, light_at};
use pvw_game::{Block, HEIGHTS, Recipient, Result, Rules};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub(crate) const KINDS: [&str; 3] = ["wheat", "oak_sapling", "sugar_cane"];
pub(crate) const RIPE: u8 = 7;
/// How far a tree's leaves reach from its trunk.
pub(crate) const CROWN: i64 = 2;
const LIGHT_MIN: u8 = 9;
const CANE_BLOCKS_MAX: i64 = 3;
const STAGE_SECONDS: std::ops::Range<f64> = 4.0..12.0;

#[derive(Serialize, Deserialize)]
struct Grow;

/// Becomes this block, if it is still air.
#[derive(Serialize, Deserialize)]
struct Sprout(String);

messages!(Grow = "grow", Sprout = "sprout");

pub(crate) fn declare(rules: &mut Rules<Sandbox>) {
    rules.message(|_, plant, Grow| grow(plant));
    rules.message(|_, block, Sprout(part)| match block.land().block(block.block_position())?.name() {
        "air" => block.set_block(block.block_position(), &part),
        _ => Ok(()),
    });
}

/// The generator plants these too, so their shape is fixed.
pub(crate) fn tree([x, y, z]: Place, height: i64) -> impl Iterator<Item = (Place, &'static str)> {
    let layer = move |up: i64| {
        let radius = if up < height - 1 { CROWN } else { 1 };
        let square = (-radius..=radius).flat_map(move |east| (-radius..=radius).map(move |south| (east, south)));
        let round = square.filter(move |(east, south)| {
            east.abs() + south.abs() < 2 * radius && (up == height || (*east, *south) != (0, 0))
        });
        round.map(move |(east, south)| ([x + east, y + up, z + south], "oak_leaves"))
    };
    (height - 3..=height).flat_map(layer).chain((0..height).map(move |up| ([x, y + up, z], "oak_log")))
}

pub(crate) fn tend(plant: &mut Context<'_>, it: Block<'_>) -> Result {
    let soil = plant.land().block(Side::Down.of(plant.block_position()))?;
    let is_cane = it.name() == "sugar_cane";
    match soil.name() {
        "dirt" | "grass_block" | "farmland" => {}
        "sand" | "sugar_cane" if is_cane => {}
        _ => return building::replace(plant, "air"),
    }
    let [x, y, z] = plant.block_position();
    let is_grown = match it.name() {
        "wheat" => number(it, "age") >= RIPE,
        _ => is_cane && plant.land().block([x, y + 1 - CANE_BLOCKS_MAX, z])?.name() == "sugar_cane",
    };
    if is_grown || plant.time_left::<Grow>().is_some() {
        return Ok(());
    }
    let wait = Duration::from_secs_f64(plant.random().within(STAGE_SECONDS));
    plant.after(wait, &Grow)
}

fn grow(plant: &mut Context<'_>) -> Result {
    let (land, place) = (plant.land(), plant.block_position());
    let (it, age) = (land.block(place)?, number(land.block(place)?, "age"));
    match it.name() {
        name if KINDS.contains(&name) && light_at(land, place, daylight(plant.tick()))? < LIGHT_MIN => tend(plant, it),
        // One that has no room is tended again when the block above it goes.
        "sugar_cane" if HEIGHTS.contains(&(place[1] + 1)) && land.block(Side::Up.of(place))?.name() == "air" => {
            plant.send(Recipient::block(Side::Up.of(place)), &Sprout("sugar_cane".into()))
        }
        "wheat" | "oak_sapling" if age < RIPE => plant.set_block(place, &it.with("age", age + 1)),
        "oak_sapling" => {
            for (at, block) in tree(place, 4 + plant.random().below(3) as i64) {
                if at == place {
                    plant.set_block(at, block)?;
                } else if HEIGHTS.contains(&at[1]) {
                    plant.send(Recipient::block(at), &Sprout(block.into()))?;
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
