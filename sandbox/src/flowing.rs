//! Sand that falls, and water that spreads. Each block looks only at those beside it, so the order does not matter.

use crate::blocks::{Side, is_on, is_vacant, number};
use crate::protocol::messages;
use crate::{Context, Sandbox};
use pvw_game::{Block, HEIGHTS, Result, Rules};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const FLOW_TAKES: Duration = Duration::from_millis(250);
/// A source has level 0, and each block sideways one more. What comes from above has 8, and spreads as a source does.
const THINNEST: u8 = 7;
const FROM_ABOVE: u8 = 8;

#[derive(Serialize, Deserialize)]
struct Flow;

messages!(Flow = "flow");

pub(crate) fn declare(rules: &mut Rules<Sandbox>) {
    rules.message(|_, block, Flow| {
        let place = block.block_position();
        next_state(block, block.land().block(place)?)?.map_or(Ok(()), |next| block.set_block(place, &next))
    });
}

pub(crate) fn fall(block: &mut Context<'_>, it: Block<'_>) -> Result {
    let (place, below) = (block.block_position(), Side::Down.of(block.block_position()));
    if below[1] < HEIGHTS.start || !is_vacant(block.land().block(below)?) {
        return Ok(());
    }
    block.set_block(below, it.as_str()).and(block.set_block(place, "air"))
}

pub(crate) fn consider(block: &mut Context<'_>, it: Block<'_>) -> Result {
    match block.time_left::<Flow>().is_none() && next_state(block, it)?.is_some() {
        true => block.after(FLOW_TAKES, &Flow),
        false => Ok(()),
    }
}

fn is_source(block: Block<'_>) -> bool {
    block.name() == "water" && number(block, "level") == 0
}

/// `None` if it stays as it is.
fn next_state(block: &Context<'_>, it: Block<'_>) -> Result<Option<String>> {
    if !is_vacant(it) || is_source(it) {
        return Ok(None);
    }
    let beside = |side: Side| block.land().block(side.of(block.block_position()));
    let mut level = (beside(Side::Up)?.name() == "water").then_some(FROM_ABOVE);
    for side in Side::LEVEL.into_iter().take(if level.is_some() { 0 } else { 4 }) {
        let other = Some(beside(side)?).filter(|&other| other.name() == "water" && !is_on(other, "falling"));
        let spread = other.map(|other| number(other, "level") % FROM_ABOVE + 1).filter(|&spread| spread <= THINNEST);
        level = level.into_iter().chain(spread).min();
    }
    for side in Side::ALL.into_iter().filter(|_| level.is_some()) {
        if beside(side)?.name() == "lava" {
            return Ok(Some("cobblestone".into()));
        }
    }
    let next = match level {
        None if it.name() == "air" => return Ok(None),
        None => "air".into(),
        Some(level) if is_vacant(beside(Side::Down)?) && !is_source(beside(Side::Down)?) => {
            format!("water[falling=true,level={level}]")
        }
        Some(level) => format!("water[level={level}]"),
    };
    Ok((next != it.as_str()).then_some(next))
}
