//! What the rules know of each kind of block. One that they do not know is solid, opaque and still.

use pvw_game::Block;
use serde::{Deserialize, Serialize};

pub(crate) type Place = [i64; 3];

const FLIMSY_ENDINGS: [&str; 9] =
    ["_sapling", "torch", "rail", "_tulip", "_mushroom", "_carpet", "_sign", "_button", "_pressure_plate"];

/// Whether it stops bodies and water.
pub fn is_solid(block: Block<'_>) -> bool {
    match block.name() {
        "stone" | "dirt" | "grass_block" => true,
        "air" | "water" | "lava" | "fire" | "snow" | "wheat" | "carrots" | "potatoes" | "sugar_cane" | "vine" => false,
        "grass" | "short_grass" | "tall_grass" | "fern" | "large_fern" | "dead_bush" | "dandelion" | "poppy" => false,
        "seagrass" | "tall_seagrass" | "kelp" | "kelp_plant" | "ladder" | "cobweb" | "glow_lichen" => false,
        "redstone_wire" | "repeater" | "inverter" | "lever" => false,
        name => !FLIMSY_ENDINGS.iter().any(|ending| name.ends_with(ending)),
    }
}

pub(crate) fn is_opaque(block: Block<'_>) -> bool {
    is_solid(block) && !block.name().contains("glass") && !block.name().ends_with("_leaves")
}

/// Whether another block may simply take its place.
pub(crate) fn is_vacant(block: Block<'_>) -> bool {
    matches!(block.name(), "air" | "water")
}

pub(crate) fn withstands_blasts(block: Block<'_>) -> bool {
    is_vacant(block) || matches!(block.name(), "bedrock" | "obsidian")
}

/// The item that it leaves when it is dug.
pub(crate) fn drop_of(block: Block<'_>) -> Option<&str> {
    match block.name() {
        "air" | "water" | "lava" | "fire" | "piston_head" => None,
        "grass_block" | "farmland" => Some("dirt"),
        name => Some(name),
    }
}

pub(crate) fn is_on(block: Block<'_>, key: &str) -> bool {
    block.state(key) == Some("true")
}

pub(crate) fn number(block: Block<'_>, key: &str) -> u8 {
    block.state(key).and_then(|value| value.parse().ok()).unwrap_or(0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Side {
    North,
    South,
    West,
    East,
    Down,
    Up,
}

impl Side {
    pub const ALL: [Self; 6] = [Self::North, Self::South, Self::West, Self::East, Self::Down, Self::Up];
    pub const LEVEL: [Self; 4] = [Self::North, Self::South, Self::West, Self::East];

    pub fn name(self) -> &'static str {
        ["north", "south", "west", "east", "down", "up"][self as usize]
    }

    pub fn facing(block: Block<'_>) -> Self {
        let named = block.state("facing");
        Self::ALL.into_iter().find(|side| named == Some(side.name())).unwrap_or(Self::North)
    }

    pub fn opposite(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    pub fn of(self, mut place: Place) -> Place {
        place[[2, 0, 1][self as usize / 2]] += [-1, 1][self as usize % 2];
        place
    }
}
