//! `pvw bench`: runs one workload, and prints its result.

use super::print;
use crate::cli::{Bench, Common, Run, Target};
use crate::shell::{Stop, make_directory};
use anyhow::{Context, Result, ensure};
use pvw_bench::{BotMaker, Child, Cluster, SPIKE_LASTS, Trials, Troupe, Workload};
use pvw_game::Game;
use pvw_role::Settings;
use serde_json::Value;
use std::time::Duration;

const DEFAULT_SECONDS: u32 = 20;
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
    let Run { seconds, out } = match &bench {
        Bench::Simulated(workload) => workload.run(),
        Bench::Replay { run, .. }
        | Bench::Crowd { run, .. }
        | Bench::Fixed { run, .. }
        | Bench::Increasing { run, .. }
        | Bench::Spike { run, .. }
        | Bench::Bots { run, .. }
        | Bench::Logins { run, .. }
        | Bench::Journey { run, .. }
        | Bench::Floor { run, .. } => run,
    };
    out.as_deref().map(make_directory).transpose()?;
    let limit = seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let window = limit.unwrap_or(Duration::from_secs(DEFAULT_SECONDS.into()));
    let drive = |workload, target| drive(workload, target, common, settings, stop);
    let own = |sims| Target { sims, addr: None, admin: None, policy: None };
    let result = match &bench {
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
            let cluster = cluster_of(target, &[], common, settings)?;
            Troupe::new(&cluster.proxy, *players as usize, bots).measure(&cluster, window, &stop.flag)?
        }
        Bench::Simulated(workload) => {
            let start = |sims| cluster_of(&own(sims), &[CREATIVE, FLAT, FIXED_TREE], common, settings);
            super::simulated::run(workload, (limit, window), settings, &start, stop)?
        }
        Bench::Logins { players, .. } => pvw_bench::measure_logins(
            &cluster_of(&own(4), &[], common, settings)?,
            *players as usize,
            window,
            &stop.flag,
        )?,
        &Bench::Journey { km, from, .. } => {
            let (way, window) =
                ([from, km.into()].map(|km| f64::from(km) * 1000.0), limit.unwrap_or(TIME_PER_KM * km.into()));
            pvw_bench::measure_journey(&cluster_of(&own(1), &[CREATIVE], common, settings)?, way, window, &stop.flag)?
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
    };
    if let Some(file) = out.as_ref().map(|folder| folder.join("result.json")) {
        std::fs::write(&file, format!("{result:#}\n")).with_context(|| format!("cannot write {}", file.display()))?;
    }
    if common.json { print(result) } else { print(as_text(&result)) }
}

fn drive(workload: Workload, target: &Target, common: &Common, settings: &Settings, stop: &Stop) -> Result<Value> {
    let own = target.addr.is_none().then_some(&settings.view.policy);
    let policy = target.policy.as_ref().or(own).map(|name| settings.policies.get(name).cloned());
    let policy = policy.transpose().map_err(anyhow::Error::msg)?;
    let needs: &[_] = if workload.trials.reshapes > 0 { &[CREATIVE, FLAT, FIXED_TREE] } else { &[CREATIVE, FLAT] };
    workload.run(&cluster_of(target, needs, common, settings)?, policy, &stop.flag)
}

/// `needs` are settings for a cluster of its own.
fn cluster_of(target: &Target, needs: &[&str], common: &Common, settings: &Settings) -> Result<Cluster> {
    Ok(match target.addr.clone().zip(target.admin.clone()) {
        Some((proxy, admin)) => {
            ensure!(
                common.set.is_empty() && common.config.is_none(),
                "settings cannot reach a running cluster; give them where it is started"
            );
            Cluster::at(proxy, admin)
        }
        None => {
            // The bots need a core, and a proxy's thread that competes for it only slows both.
            let threads = (std::thread::available_parallelism()?.get() - 1).clamp(1, 256);
            let threads = (settings.proxy.threads == 0).then(|| format!("proxy.threads={threads}"));
            let needs = needs.iter().map(|&need| need.into()).chain(threads);
            let chosen = target.policy.as_ref().map(|name| format!("view.policy={name}"));
            let set = needs.chain(common.set.clone()).chain(chosen).collect();
            let log = if common.log == tracing::Level::INFO { tracing::Level::WARN } else { common.log };
            Cluster::start(target.sims, Common { set, log, ..common.clone() }.for_child())?
        }
    })
}

fn as_text(result: &Value) -> String {
    fn plain(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Object(parts) => {
                parts.iter().map(|(part, value)| format!("{part} {}", plain(value))).collect::<Vec<_>>().join(", ")
            }
            Value::Array(rows) => rows.iter().map(|row| format!("\n  {}", plain(row))).collect(),
            other => other.to_string(),
        }
    }
    let line = |(name, value): (&String, &Value)| format!("{name:<25}{}", plain(value));
    result.as_object().into_iter().flatten().map(line).collect::<Vec<_>>().join("\n")
}
