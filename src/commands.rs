//! Runs whichever command was given.

mod access;
mod admin;
mod admin_output;
mod backup;
mod bench;
mod client;
mod dead_letters;
mod dev;
mod dry_run;
mod game_admin;
mod keeping;
mod new;
mod on_call;
mod play;
mod porting;
mod repair;
mod settings;
mod shelf;
mod simulated;
mod spaces;
mod typescript;
mod watching;

pub use admin_output::{cell_json, entity_json, hotspot_json, node_json};
pub use spaces::space_json;

use crate::Program;
use crate::cli::{Bench, Cli, Command};
use crate::config;
use crate::shell::{Running, Shell, Telemetry};
use anyhow::{Result, bail};
use pvw_game::Game;
use pvw_role::Settings;
use pvw_sandbox::Sandbox;
use serde_json::Value;
use std::io::Write;
use std::net::SocketAddr;

const NO_BOTS: &str = "this game has no bots; give it some with Program::bots";

pub fn run<G: Game>(Cli { command, mut common }: Cli, program: Program<G>) -> Result<()> {
    let Program { game, policies, partitioners, bots } = program;
    let (settings, game_settings) =
        config::load::<G>(&mut common, Settings { policies, partitioners, ..Settings::default() })?;
    let mut values = serde_json::to_value(&settings)?;
    values[G::NAME] = serde_json::to_value(&game_settings)?;
    let shell = Shell::new(settings, game, game_settings, common.tethered)?;
    let _telemetry = start_telemetry(&shell, &command, common.log)?;
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files, so fewer clients will fit: {error}");
    }
    if matches!(
        command,
        Command::Dev(_) | Command::Admin(_) | Command::Client(_) | Command::Bench(_) | Command::Backup(_)
    ) {
        access::install(common.token.take(), &shell.settings)?;
    }
    let probes = command.membership().and_then(|(role, args)| Some(shell.serve_probes(role, args.probes.as_ref()?)));
    let probes = probes.transpose()?;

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
        Command::Client(args) if is_sandbox => client::run(args, &shell.stop),
        Command::Client(args) => play::run::<G>(&args, &shell.stop),
        Command::Bench(args) if is_sandbox || matches!(args, Bench::Bots { .. } | Bench::Floor { .. }) => {
            bench::run(args, bots, &common, &shell.settings, &shell.stop)
        }
        Command::Bench(_) => bail!("that workload plays the sandbox, and this game is {}; use `bench bots`", G::NAME),
        Command::DryRun(place) => until_stopped(&shell, dry_run::run(&place, &*shell.logic, common.json)),
        Command::Check(place) => until_stopped(&shell, keeping::check(&place, common.json)),
        Command::Import(args) => shell.network.block_on(porting::import(&args, &shell, common.json)),
        Command::Export(args) => shell.network.block_on(porting::export(&args, &shell, common.json)),
        Command::Backup(args) => shell.network.block_on(backup::run(&args, common.json, &shell.stop)),
        Command::Restore(args) => until_stopped(&shell, keeping::restore(&args, common.json)),
        Command::Repair(args) => until_stopped(&shell, repair::run(&args, common.json)),
        Command::Coordinator(args) => run_role(&shell, probes, shell.start_coordinator(&args)?),
        Command::Sim(args) => run_role(&shell, probes, shell.start_sim(&args)?),
        Command::Proxy(args) => run_role(&shell, probes, shell.start_proxy(&args)?),
        Command::Shadow(args) => run_role(&shell, probes, shell.start_shadow(&args)?),
        Command::Token(args) => access::print_token(args, &shell.settings, common.json),
        Command::Key { file } => access::print_key(&file, common.json),
        Command::Config => settings::run::<G>(&values, common.json),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn start_telemetry(shell: &Shell, command: &Command, level: tracing::Level) -> Result<Telemetry> {
    let _inside = shell.network.enter();
    let role = command.membership().map_or("dev".into(), |(role, _)| role.to_string());
    let name = command.membership().and_then(|(_, args)| args.name.clone());
    Telemetry::start(level, &shell.settings, (&role, &name.unwrap_or_else(|| format!("{role}-{}", std::process::id()))))
}

/// For whatever the game's binary is called.
fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let (program, mut script) = (std::env::current_exe()?, Vec::new());
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), name, &mut script);
    Ok(std::io::stdout().write_all(&script)?)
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
fn run_role(shell: &Shell, probes: Option<SocketAddr>, (running, mut card): (Running, Value)) -> Result<()> {
    probes.into_iter().for_each(|address| card["probes"] = address.to_string().into());
    print(card)?;
    shell.network.block_on(shell.stop.raised());
    running.ask_to_stop(shell.stop.is_gentle());
    running.join()
}

/// Unlike `println!`, it does not panic when stdout is closed.
fn print(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
