//! `pvw bench`: runs one workload, and prints its result; or does one of the things around that.

mod experiment;
mod stand;

use super::print;
use crate::cli::{Bench, Common, Run, Target};
use crate::shell::{Guard, Stop, check_exposure, make_directory};
use anyhow::{Context, Result, anyhow, ensure};
use experiment::Changes;
use pvw_bench::{BotMaker, Child, Meterstick, Results, SPIKE_LASTS, Siege, Site, Trials, Troupe, Workload};
use pvw_game::Game;
use pvw_role::Settings;
use serde_json::{Value, json};
use stand::Stand;
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

const DEFAULT_SECONDS: u32 = 20;
const METERSTICK_LASTS: Duration = Duration::from_secs(60);
const TIME_PER_KM: Duration = Duration::from_secs(10);
const CREATIVE: &str = "sandbox.creative=true";
const FLAT: &str = "sandbox.terrain=flat";
const FIXED_TREE: &str = "partition.auto=false";

pub fn run<G: Game>(
    bench: Bench,
    bots: Option<&BotMaker<G>>,
    common: &Common,
    settings: &Settings,
    stop: &Stop,
) -> Result<()> {
    match &bench {
        Bench::Run { file, out, seconds, iterations, list } => {
            let changes =
                Changes { out: out.as_deref(), seconds: *seconds, iterations: *iterations, only_lists: *list };
            experiment::run::<G>(file, changes, common, settings, stop)
        }
        Bench::Compare { first, second } => {
            let comparison = pvw_bench::compare(&Results::read(first)?, &Results::read(second)?)?;
            if common.json { print(json!(comparison)) } else { print(comparison.to_string().trim_end()) }
        }
        Bench::Worker { addr, listen } => {
            let listener = TcpListener::bind(listen).map_err(|cause| {
                anyhow!("cannot listen on {listen}: {cause}; stop what is using it, or change --listen")
            })?;
            check_exposure(listener.local_addr()?, Guard::None, settings)?;
            print(json!({"address": listener.local_addr()?}))?;
            pvw_bench::serve_bots(&listener, addr, &settings.policies, &stop.flag)
        }
        workload => measure(workload, bots, common, settings, stop),
    }
}

fn measure<G: Game>(
    bench: &Bench,
    bots: Option<&BotMaker<G>>,
    common: &Common,
    settings: &Settings,
    stop: &Stop,
) -> Result<()> {
    let Run { seconds, seed, out } = bench.run().context("that is no workload")?;
    out.as_deref().map(make_directory).transpose()?;
    let limit = seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let window = limit.unwrap_or(Duration::from_secs(DEFAULT_SECONDS.into()));
    let settings = &mut settings.clone();
    settings.world.seed = seed.unwrap_or(settings.world.seed.max(1));
    let (stand, settings) = (Stand::new(common, settings), &*settings);
    let siege = match *bench {
        Bench::Crowd { idle, abusers, .. } => Siege { idle: idle.into(), abusers: abusers.into() },
        _ => Siege::default(),
    };
    let drive = |workload: Workload, target| {
        let needs: &[_] = if workload.trials.reshapes > 0 { &[CREATIVE, FLAT, FIXED_TREE] } else { &[CREATIVE, FLAT] };
        let cluster = stand.cluster(target, needs, None)?;
        siege.during(&cluster, || workload.seeded(stand.seed).run(&cluster, stand.policy(target)?, &stop.flag))
    };
    let own = |sims| Target { sims, cores: None, addr: None, admin: None, workers: Vec::new(), policy: None };
    let mut result = match bench {
        Bench::Floor { players, bytes, serve: true, .. } => {
            return pvw_bench::serve_floor(*players as usize, *bytes as usize, window, &stop.flag);
        }
        Bench::Floor { players, bytes, .. } => {
            let flags =
                [format!("--players={players}"), format!("--bytes={bytes}"), format!("--seconds={}", window.as_secs())];
            let arguments = ["bench", "floor", "--serve", "--tethered"].map(String::from).into_iter().chain(flags);
            pvw_bench::measure_floor(
                Child::spawn(arguments.map(Into::into).collect())?,
                *players as usize,
                *bytes as usize,
                window,
                &stop.flag,
            )?
        }
        Bench::Crowd { players, minecraft: Some(address), .. } => {
            pvw_bench::measure_minecraft(address, *players as usize, stand.seed, window, &stop.flag)?
        }
        Bench::Crowd { players, simulated: Some(proxies), target, .. } => {
            let mut settings = settings.clone();
            target.policy.iter().for_each(|policy| settings.view.policy.clone_from(policy));
            pvw_bench::simulated::simulate_crowd(*players as usize, (*proxies).into(), settings, window, &stop.flag)?
        }
        Bench::Crowd { players, reshapes, stalls, probes, reconnect, target, .. } => {
            let trials =
                Trials { reshapes: *reshapes, stalls: *stalls as usize, reconnects: *reconnect, probes: *probes };
            drive(Workload::crowd(*players as usize, window, trials), target)?
        }
        Bench::Bots { players, target, .. } => {
            let bots = bots.context(super::NO_BOTS)?;
            ensure!(target.workers.is_empty(), "a game's own bots run in one process; leave out --workers");
            let cluster = stand.cluster(target, &[], None)?;
            Troupe::new(&cluster.proxy, *players as usize, bots).measure(&cluster, window, &stop.flag)?
        }
        Bench::Simulated(workload) => {
            let start = |sims| stand.cluster(&own(sims), &[CREATIVE, FLAT, FIXED_TREE], None);
            super::simulated::run(workload, (limit, window), settings, &start, stop)?
        }
        Bench::Logins { players, .. } => {
            pvw_bench::measure_logins(&stand.cluster(&own(4), &[], None)?, *players as usize, window, &stop.flag)?
        }
        &Bench::Journey { km, from, .. } => {
            let (way, window) =
                ([from, km.into()].map(|km| f64::from(km) * 1000.0), limit.unwrap_or(TIME_PER_KM * km.into()));
            pvw_bench::measure_journey(&stand.cluster(&own(1), &[CREATIVE], None)?, way, window, &stop.flag)?
        }
        Bench::Fixed { players, target, .. } => drive(Workload::fixed(*players as usize, window), target)?,
        Bench::Increasing { players, step, target, .. } => {
            drive(Workload::increasing(*players as usize, *step as usize, limit), target)?
        }
        Bench::Spike { players, extra, target, .. } => {
            drive(Workload::spike(*players as usize, *extra as usize, limit.unwrap_or(SPIKE_LASTS)), target)?
        }
        Bench::Replay { file, speed, copies, target, .. } => {
            ensure!((0.001..=1e6).contains(speed), "--speed is {speed}, but must be from 0.001 to 1000000");
            let trace = super::simulated::read_trace(file)?;
            drive(Workload::replay(&trace, *speed, (*copies).into(), limit)?, target)?
        }
        other => {
            let (environment, scene) = other.meterstick().context("that is no workload")?;
            let (world, target) = (scene.world.as_deref(), &scene.target);
            let site = world.map(|world| Site::in_world(world, &stop.flag)).transpose()?.unwrap_or_default();
            let window = limit.unwrap_or(METERSTICK_LASTS);
            let workload = Meterstick { environment, scale: scene.scale, site, window, seed: stand.seed };
            workload.check()?;
            let needs: &[_] = if environment.builds() { &[CREATIVE, FLAT] } else { &[CREATIVE] };
            let mut result = workload.run(&stand.cluster(target, needs, world)?, stand.policy(target)?, &stop.flag)?;
            result["world"] = world.map(Path::to_string_lossy).into();
            result
        }
    };
    let samples = result.as_object_mut().and_then(|fields| fields.shift_remove("samples"));
    (result["seed"], result["settings"]) = (stand.seed.into(), stand.settings_used());
    result["arguments"] = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    pvw_bench::provenance().as_object().into_iter().flatten().for_each(|(name, value)| result[name] = value.clone());
    let text = as_text(&result);
    if let Some(folder) = out {
        samples.into_iter().for_each(|samples| result["samples"] = samples);
        pvw_bench::write_whole(&folder.join("result.json"), format!("{result}\n").as_bytes())?;
        pvw_bench::write_reports(&Results::of_one(result.clone()), folder)?;
    }
    if common.json { print(result) } else { print(text) }
}

fn as_text(result: &Value) -> String {
    fn plain(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Object(parts) if parts.values().all(Value::is_object) => {
                parts.iter().map(|(part, value)| format!("\n  {part:<25}{}", plain(value))).collect()
            }
            Value::Object(parts) => {
                parts.iter().map(|(part, value)| format!("{part} {}", plain(value))).collect::<Vec<_>>().join(", ")
            }
            Value::Array(words) if words.iter().all(Value::is_string) => {
                Vec::from_iter(words.iter().map(plain)).join(" ")
            }
            Value::Array(rows) => rows.iter().map(|row| format!("\n  {}", plain(row))).collect(),
            other => other.to_string(),
        }
    }
    let line = |(name, value): (&String, &Value)| format!("{name:<25}{}", plain(value));
    result.as_object().into_iter().flatten().map(line).collect::<Vec<_>>().join("\n")
}
