//! Who plays in `pvw dev`: the game's own bots, or strollers in the sandbox.

use super::stroller::{Lift, Stroller};
use crate::shell::desk::Crowd;
use anyhow::Result;
use pvw_bench::{BotMaker, Troupe};
use pvw_game::Game;
use pvw_sandbox::Sandbox;
use std::sync::atomic::AtomicBool;

/// A member of a crowd is called this, and then its number.
pub const CROWD_PREFIX: &str = "crowd-";

/// How bots get into the world.
#[derive(Clone)]
pub struct Entrance {
    pub proxy: String,
    pub lift: Lift,
}

/// Both ways to play return once `stop` is set, or all have been disconnected.
pub trait Bots: Sync {
    /// Those of `--bots`.
    fn play(&self, proxy: &str, count: usize, stop: &AtomicBool) -> Result<()>;

    /// Its members are numbered from `first`.
    fn play_crowd(&self, entrance: &Entrance, crowd: Crowd, first: usize, stop: &AtomicBool) -> Result<()>;

    /// Whether a crowd goes where it is dropped.
    fn are_placed(&self) -> bool;
}

pub struct OwnBots<'a, G>(pub &'a BotMaker<G>);

impl<G: Game> Bots for OwnBots<'_, G> {
    fn play(&self, proxy: &str, count: usize, stop: &AtomicBool) -> Result<()> {
        Troupe::new(proxy, count, self.0).play(stop)
    }

    fn play_crowd(&self, entrance: &Entrance, crowd: Crowd, first: usize, stop: &AtomicBool) -> Result<()> {
        Troupe::new(&entrance.proxy, crowd.count, self.0).named(CROWD_PREFIX, first).play(stop)
    }

    fn are_placed(&self) -> bool {
        false
    }
}

pub struct Strollers;

impl Bots for Strollers {
    fn play(&self, proxy: &str, count: usize, stop: &AtomicBool) -> Result<()> {
        pvw_bench::stroll(proxy, count, stop)
    }

    fn play_crowd(&self, entrance: &Entrance, crowd: Crowd, first: usize, stop: &AtomicBool) -> Result<()> {
        let lift = entrance.lift.clone();
        let make: &BotMaker<Sandbox> = &move |number| Box::new(Stroller::new(number, crowd, lift.clone()));
        Troupe::new(&entrance.proxy, crowd.count, make).named(CROWD_PREFIX, first).play(stop)
    }

    fn are_placed(&self) -> bool {
        true
    }
}
