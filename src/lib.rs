//! One seamless, editable, persistent virtual world, on as many machines as its crowd needs.
//!
//! A game implements [`Game`] and calls [`main`]. Its binary then has every role and command.

#![warn(missing_docs)]

mod cli;
mod commands;
mod config;
mod shell;

pub use pvw_game::*;

use clap::Parser;
use std::process::ExitCode;

/// Runs the command line for `game`.
pub fn main<G: Game>(game: G) -> ExitCode {
    match commands::run(cli::Cli::parse(), game) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading the output has had enough.
        Err(error)
            if error.downcast_ref().is_some_and(|io: &std::io::Error| io.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Compiles the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../docs/games.md")]
struct Manual;
