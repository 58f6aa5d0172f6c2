//! Wires, and the parts that drive and read them. Power passes only between blocks that share a face.

use crate::blocks::{Side, is_on, number};
use crate::protocol::messages;
use crate::{Context, Sandbox};
use pvw_game::{Block, Result, Rules};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const FULL: u8 = 15;
/// For each of a gate's `delay`, which is from 1 to 4.
const DELAY: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Switch;

messages!(Switch = "switch");

pub(crate) fn declare(rules: &mut Rules<Sandbox>) {
    rules.message(|_, gate, Switch| {
        let (place, it) = (gate.block_position(), gate.land().block(gate.block_position())?);
        match is_gate(it) && must_switch(gate, it)? {
            true => gate.set_block(place, &it.with("powered", !is_on(it, "powered"))),
            false => Ok(()),
        }
    });
}

fn is_gate(block: Block<'_>) -> bool {
    matches!(block.name(), "repeater" | "inverter")
}

/// A gate faces its input, as Minecraft's does, so it drives the block that has it on the side that it faces.
fn power_from(other: Block<'_>, side: Side) -> u8 {
    match other.name() {
        "redstone_wire" => number(other, "power").min(FULL),
        "redstone_block" => FULL,
        "lever" | "oscillator" if is_on(other, "powered") => FULL,
        "repeater" | "inverter" if is_on(other, "powered") && Side::facing(other) == side => FULL,
        _ => 0,
    }
}

fn beside<'a>(block: &Context<'a>, side: Side) -> Result<Block<'a>> {
    block.land().block(side.of(block.block_position()))
}

/// The most that comes from any side. `loss` is taken off what comes from a wire.
fn strongest(block: &Context<'_>, loss: u8) -> Result<u8> {
    Side::ALL.into_iter().try_fold(0, |most, side| {
        let other = beside(block, side)?;
        Ok(power_from(other, side).saturating_sub(if other.name() == "redstone_wire" { loss } else { 0 }).max(most))
    })
}

pub(crate) fn power_at(block: &Context<'_>) -> Result<u8> {
    strongest(block, 0)
}

/// A repeater holds its state while another gate drives it from the side.
fn must_switch(gate: &Context<'_>, it: Block<'_>) -> Result<bool> {
    let back = Side::facing(it);
    for side in Side::ALL.into_iter().filter(|&side| it.name() == "repeater" && side != back && side != back.opposite())
    {
        if is_gate(beside(gate, side)?) && power_from(beside(gate, side)?, side) > 0 {
            return Ok(false);
        }
    }
    let is_driven = power_from(beside(gate, back)?, back) > 0;
    Ok((is_driven != (it.name() == "inverter")) != is_on(it, "powered"))
}

pub(crate) fn update(block: &mut Context<'_>, it: Block<'_>) -> Result {
    let next = match it.name() {
        "redstone_wire" => Some(strongest(block, 1)?)
            .filter(|&power| power != number(it, "power"))
            .map(|power| it.with("power", power)),
        "redstone_lamp" => {
            Some(power_at(block)? > 0).filter(|&lit| lit != is_on(it, "lit")).map(|lit| it.with("lit", lit))
        }
        _ if block.time_left::<Switch>().is_none() && must_switch(block, it)? => {
            return block.after(DELAY * u32::from(number(it, "delay").clamp(1, 4)), &Switch);
        }
        _ => None,
    };
    next.map_or(Ok(()), |next| block.set_block(block.block_position(), &next))
}
