//! Blocks that work by themselves, of which farms are built: oscillators, drills and spawners.

use crate::blocks::{Side, is_on, is_solid, number, withstands_blasts};
use crate::building::Dig;
use crate::protocol::messages;
use crate::{Context, Sandbox, circuits, mobs, paths};
use pvw_game::{Block, HEIGHTS, Recipient, Result, Rules};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// For each of an oscillator's `delay`.
const BEAT_TICKS: u64 = 2;
const SPAWN_SECONDS: std::ops::Range<f64> = 1.0..3.0;
/// A spawner waits while it has so many mobs this near.
const PEN_METRES: f64 = 5.0;
const PENNED_MAX: usize = 6;

#[derive(Serialize, Deserialize)]
struct Beat;

#[derive(Serialize, Deserialize)]
struct Hatch;

messages!(Beat = "beat", Hatch = "hatch");

pub(crate) fn declare(rules: &mut Rules<Sandbox>) {
    rules.message(|_, oscillator, Beat| {
        let (place, it) = (oscillator.block_position(), oscillator.land().block(oscillator.block_position())?);
        match it.name() {
            "oscillator" => oscillator.set_block(place, &it.with("powered", !is_on(it, "powered"))),
            _ => Ok(()),
        }
    });
    rules.message(|_, spawner, Hatch| hatch(spawner));
}

/// Each turn is followed by an update, which sets the next. It goes by the world's ticks, so all that have the same delay turn together.
pub(crate) fn keep_beating(oscillator: &mut Context<'_>, it: Block<'_>) -> Result {
    if oscillator.time_left::<Beat>().is_some() {
        return Ok(());
    }
    let period = BEAT_TICKS * u64::from(number(it, "delay").max(1));
    oscillator.after(oscillator.tick_length() * (period - oscillator.tick() % period) as u32, &Beat)
}

/// It digs once each time that its power comes on.
pub(crate) fn drill(drill: &mut Context<'_>, it: Block<'_>) -> Result {
    let (place, is_powered) = (drill.block_position(), circuits::power_at(drill)? > 0);
    if is_powered == is_on(it, "powered") {
        return Ok(());
    }
    let ahead = Side::facing(it).of(place);
    let target = drill.land().block(ahead)?;
    if is_powered && is_solid(target) && !withstands_blasts(target) {
        drill.send(Recipient::block(ahead), &Dig)?;
    }
    drill.set_block(place, &it.with("powered", is_powered))
}

pub(crate) fn keep_spawning(spawner: &mut Context<'_>) -> Result {
    if spawner.time_left::<Hatch>().is_some() {
        return Ok(());
    }
    let wait = Duration::from_secs_f64(spawner.random().within(SPAWN_SECONDS));
    spawner.after(wait, &Hatch)
}

fn hatch(spawner: &mut Context<'_>) -> Result {
    let here @ [x, y, z] = spawner.block_position();
    if spawner.land().block(here)?.name() != "spawner" {
        return Ok(());
    }
    let [east, down, south] = [(); 3].map(|()| spawner.random().below(3) as i64);
    let place = [x + east - 1, y - down, z + south - 1];
    let penned = spawner.nearby(PEN_METRES).iter().filter(|other| mobs::KINDS.contains(&other.kind())).count();
    if penned < PENNED_MAX && HEIGHTS.contains(&place[1]) && paths::fits(spawner.land(), place) {
        mobs::summon(spawner, mobs::ZOMBIE, mobs::feet(place))?;
    }
    keep_spawning(spawner)
}
