//! One seamless, editable, persistent virtual world, on as many machines as its crowd needs.
//!
//! A game implements [`Game`] and calls [`main`]. Its binary then has every role and command.

#![warn(missing_docs)]

mod cli;
mod commands;
mod config;
pub mod http;
mod shell;
pub mod testing;

pub use pvw_client as client;
pub use pvw_game::*;

/// What nearly every game needs: `use pvw::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Audience, Component, Context, Controls, DVec3, EntityId, Extent, Game, Land, Listeners, Message, Motion,
    };
    pub use crate::{
        Neighbour, NewEntity, NewSpace, Parting, Portal, Pose, Quat, Ray, Recipient, Result, Returned, Rules, Thing,
        Vec3,
    };
}

/// How far behind a client's view may be. Add a policy of your own with [`Program::policy`].
pub mod view {
    pub use pvw_feed::{InterestSet, Policy, Tolerance};
}

/// Where borders are laid. Add a partitioner of your own with [`Program::partitioner`].
pub mod partition {
    pub use pvw_partition::{Cut, Partitioner, Problem, Side, Spot, Tie};
    pub use pvw_world::Axis;
}

use clap::Parser;
use std::process::ExitCode;

/// Runs the command line for `game`.
pub fn main<G: Game>(game: G) -> ExitCode {
    Program::new(game).run()
}

/// The command line for a game, with more than the defaults.
#[must_use]
pub struct Program<G: Game> {
    game: G,
    policies: pvw_feed::Policies,
    partitioners: pvw_partition::Partitioners,
    bots: Option<Box<pvw_bench::BotMaker<G>>>,
}

impl Program<pvw_sandbox::Sandbox> {
    /// For the game that the `pvw` binary has, and that the benchmarks play.
    pub fn sandbox() -> Self {
        Self::new(Default::default())
    }
}

impl<G: Game> Program<G> {
    /// With the built-in policies and partitioners.
    pub fn new(game: G) -> Self {
        Self { game, policies: Default::default(), partitioners: Default::default(), bots: None }
    }

    /// Makes a policy known by its name to `view.policy`, `pvw admin policy` and `pvw bench --policy`.
    pub fn policy(mut self, policy: impl view::Policy) -> Self {
        self.policies.add(policy);
        self
    }

    /// Makes a partitioner known by its name to `partition.partitioner` and `pvw bench partition --with`.
    pub fn partitioner(mut self, partitioner: impl partition::Partitioner) -> Self {
        self.partitioners.add(partitioner);
        self
    }

    /// How to make each bot, from its number, for `dev --bots`, the inspector's crowds and `bench bots`.
    pub fn bots<B: client::Bot<G>>(self, make: impl Fn(usize) -> B + Send + Sync + 'static) -> Self {
        Self { bots: Some(Box::new(move |number| Box::new(make(number)))), ..self }
    }

    /// Does what the command line says.
    pub fn run(self) -> ExitCode {
        match commands::run(cli::Cli::parse(), self) {
            Ok(()) => ExitCode::SUCCESS,
            // Whoever was reading the output has had enough.
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|io: &std::io::Error| io.kind() == std::io::ErrorKind::BrokenPipe) =>
            {
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        }
    }
}

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/clients.md")]
#[doc = include_str!("../docs/games.md")]
#[doc = include_str!("../docs/partitioning.md")]
#[doc = include_str!("../docs/updates.md")]
#[doc = include_str!("../docs/spaces.md")]
#[doc = include_str!("../docs/watching.md")]
struct Manual;
