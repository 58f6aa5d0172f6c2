//! Light, from 0 to 15. It is worked out where it is needed and never stored, so it is right across every seam.

use crate::blocks::{Place, Side, is_on, is_opaque};
use pvw_game::{Block, Land, Result};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(crate) const FULL: u8 = 15;
const NIGHT: u8 = 4;
const TICKS_A_DAY: u64 = 24_000;

/// How bright the sky is at this tick. A world begins with its first morning.
pub fn daylight(tick: u64) -> u8 {
    if tick % TICKS_A_DAY < TICKS_A_DAY * 6 / 10 { FULL } else { NIGHT }
}

fn glow(block: Block<'_>) -> u8 {
    match block.name() {
        "glowstone" | "lantern" | "sea_lantern" | "jack_o_lantern" | "lava" | "fire" => FULL,
        "redstone_lamp" if is_on(block, "lit") => FULL,
        "torch" | "wall_torch" => 14,
        _ => 0,
    }
}

/// The brightest that reaches a place, from a block that glows or from a sky that has `sky`. It loses one for each
/// block of its way, goes round corners, and falls straight down from the sky without loss.
pub fn light_at(land: Land<'_>, place: Place, sky: u8) -> Result<u8> {
    let (mut brightest, mut roofs) = (0, BTreeMap::new());
    let (mut seen, mut frontier) = (BTreeSet::from([place]), VecDeque::from([(place, 0)]));
    while let Some((at @ [x, y, z], steps)) = frontier.pop_front_if(|(_, steps)| brightest + *steps < FULL) {
        let (block, column) = (land.block(at)?, land.chunk_at(x, z)?);
        let find_roof = || {
            column
                .top(x, z)
                .and_then(|top| (pvw_game::HEIGHTS.start..=top).rfind(|&y| is_opaque(column.block([x, y, z]))))
        };
        let sees_sky = *roofs.entry([x, z]).or_insert_with(find_roof) < Some(y);
        brightest = glow(block).max(if sees_sky { sky } else { 0 }).saturating_sub(steps).max(brightest);
        if !is_opaque(block) {
            frontier.extend(
                Side::ALL
                    .map(|side| side.of(at))
                    .into_iter()
                    .filter(|&next| seen.insert(next))
                    .map(|next| (next, steps + 1)),
            );
        }
    }
    Ok(brightest)
}
