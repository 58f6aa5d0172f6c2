//! `pvw bench`: runs one workload, and prints its result.

use super::print;
use crate::cli::{Bench, Common, Run, Target};
use crate::shell::{Stop, make_directory};
use anyhow::{Context, Result, ensure};
use pvw_bench::{Child, Cluster, Workload};
use serde_json::Value;
use std::time::Duration;

const DEFAULT_SECONDS: u32 = 20;

pub fn run(bench: Bench, common: &Common, stop: &Stop) -> Result<()> {
    let (Bench::Replay { run: Run { seconds, out }, .. }
    | Bench::Crowd { run: Run { seconds, out }, .. }
    | Bench::Floor { run: Run { seconds, out }, .. }) = &bench;
    out.as_deref().map(make_directory).transpose()?;
    let limit = seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let window = limit.unwrap_or(Duration::from_secs(DEFAULT_SECONDS.into()));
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
        Bench::Crowd { players, reshapes, target, .. } => {
            drive(Workload::crowd(*players as usize, window, *reshapes), target, common, stop)?
        }
        Bench::Replay { file, speed, copies, target, .. } => {
            ensure!((0.001..=1e6).contains(speed), "--speed is {speed}, but must be from 0.001 to 1000000");
            let text = std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
            let trace = pvw_bench::Trace::parse(&text).with_context(|| file.display().to_string())?;
            drive(Workload::replay(&trace, *speed, (*copies).into(), limit)?, target, common, stop)?
        }
    };
    if let Some(file) = out.as_ref().map(|folder| folder.join("result.json")) {
        std::fs::write(&file, format!("{result:#}\n")).with_context(|| format!("cannot write {}", file.display()))?;
    }
    if common.json { print(result) } else { print(as_text(&result)) }
}

fn drive(workload: Workload, target: &Target, common: &Common, stop: &Stop) -> Result<Value> {
    let cluster = match target.addr.clone().zip(target.admin.clone()) {
        Some((proxy, admin)) => {
            ensure!(
                common.set.is_empty() && common.config.is_none(),
                "settings cannot reach a running cluster; give them where it is started"
            );
            Cluster::at(proxy, admin)
        }
        None => {
            let needs = ["sandbox.creative=true".into()]
                .into_iter()
                .chain(workload.reshapes().then(|| "partition.auto=false".into()));
            let policy = target.policy.map(|policy| format!("view.policy={}", policy.name()));
            let set = needs.chain(common.set.clone()).chain(policy).collect();
            let log = if common.log == tracing::Level::INFO { tracing::Level::WARN } else { common.log };
            Cluster::start(target.sims, Common { set, log, ..common.clone() }.for_child())?
        }
    };
    workload.run(&cluster, target.policy, &stop.flag)
}

fn as_text(result: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let line = |(name, value): (&String, &Value)| {
        let parts = value
            .as_object()
            .map(|parts| parts.iter().map(|(part, value)| format!("{part} {}", plain(value))).collect::<Vec<_>>());
        format!("{name:<22}{}", parts.map_or_else(|| plain(value), |parts| parts.join(", ")))
    };
    result.as_object().into_iter().flatten().map(line).collect::<Vec<_>>().join("\n")
}
