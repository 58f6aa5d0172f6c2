//! Runs whichever command was given.

mod admin;
mod admin_output;
mod bench;
mod client;
mod dev;
mod dry_run;
mod game_admin;
mod keeping;
mod new;
mod play;
mod porting;
mod shelf;
mod simulated;
mod typescript;
mod watching;

pub use admin_output::{cell_json, entity_json, hotspot_json, node_json};

use crate::Program;
use crate::cli::{Bench, Cli, Command};
use crate::config;
use crate::shell::{Running, Shell};
use anyhow::{Result, bail};
use pvw_game::Game;
use pvw_role::Settings;
use pvw_sandbox::Sandbox;
use serde_json::Value;
use std::io::Write;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

const NO_BOTS: &str = "this game has no bots; give it some with Program::bots";

pub fn run<G: Game>(Cli { command, mut common }: Cli, program: Program<G>) -> Result<()> {
    let Program { mut game, policies, partitioners, bots } = program;
    let libraries =
        ["h2", "hyper_util", "tower", "tonic", "reqwest", "object_store"].map(|library| (library, LevelFilter::WARN));
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    // A game may have set up its own logging.
    let _ = tracing_subscriber::registry()
        .with(log)
        .with(Targets::new().with_default(common.log).with_targets(libraries))
        .try_init();
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files, so fewer clients will fit: {error}");
    }
    let (settings, game_settings) =
        config::load::<G>(&mut common, Settings { policies, partitioners, ..Settings::default() })?;
    game.configure(game_settings);
    let shell =
        Shell::new(settings, G::NAME, pvw_game::host::host(game).map_err(anyhow::Error::msg)?, common.tethered)?;

    let (is_sandbox, bots) = (G::NAME == Sandbox::NAME, bots.as_deref());
    match command {
        Command::New { name } => new::run(&name, common.json),
        Command::Schema { typescript } => match shell.logic.schema().map_err(anyhow::Error::msg)? {
            schema if typescript => print(typescript::declare(schema)?),
            schema => print(format_args!("{schema:#}")),
        },
        Command::Dev(args) => match bots {
            Some(make) => dev::run(&shell, &args, &common, Some(&dev::OwnBots(make))),
            None if is_sandbox => dev::run(&shell, &args, &common, Some(&dev::Strollers)),
            None if args.bots == 0 => dev::run(&shell, &args, &common, None),
            None => bail!(NO_BOTS),
        },
        Command::Admin(args) => shell.network.block_on(admin::run(args, common.json, &shell.stop)),
        Command::Client(args) if is_sandbox => client::run(&args, &shell.stop),
        Command::Client(args) => play::run::<G>(&args, &shell.stop),
        Command::Bench(args) if is_sandbox || matches!(args, Bench::Bots { .. } | Bench::Floor { .. }) => {
            bench::run(args, bots, &common, &shell.settings, &shell.stop)
        }
        Command::Bench(_) => bail!("that workload plays the sandbox, and this game is {}; use `bench bots`", G::NAME),
        Command::DryRun(place) => until_stopped(&shell, dry_run::run(&place, &*shell.logic, common.json)),
        Command::Check(place) => until_stopped(&shell, keeping::check(&place, common.json)),
        Command::Import(args) => shell.network.block_on(porting::import(&args, &shell, common.json)),
        Command::Export(args) => shell.network.block_on(porting::export(&args, &shell, common.json)),
        Command::Backup(args) => shell.network.block_on(keeping::backup(&args, common.json, &shell.stop)),
        Command::Restore(args) => until_stopped(&shell, keeping::restore(&args, common.json)),
        Command::Coordinator(args) => run_role(&shell, shell.start_coordinator(&args)?),
        Command::Sim(args) => run_role(&shell, shell.start_sim(&args)?),
        Command::Proxy(args) => run_role(&shell, shell.start_proxy(&args)?),
        Command::Shadow(args) => run_role(&shell, shell.start_shadow(&args)?),
    }
}

fn until_stopped(shell: &Shell, work: impl Future<Output = Result<()>>) -> Result<()> {
    shell.network.block_on(async {
        tokio::select! {
            outcome = work => outcome,
            () = shell.stop.raised() => bail!("stopped before it was done"),
        }
    })
}

/// Prints the role's addresses, and runs it until it is stopped or fails.
fn run_role(shell: &Shell, (running, card): (Running, Value)) -> Result<()> {
    print(card)?;
    shell.network.block_on(shell.stop.raised());
    running.ask_to_stop(shell.stop.is_gentle());
    running.join()
}

/// Unlike `println!`, it does not panic when stdout is closed.
fn print(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
