//! `pvw bench run`: runs each case of an experiment as a `pvw bench` of its own, and skips those that have a result.

use super::{clusters, print};
use crate::args::{Bench, Cli, Command, Common};
use crate::config;
use crate::game::Configuration;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use pvw_bench::{Case, Experiment, Results, Series};
use pvw_role::Settings;
use pvw_runtime::Child;
use pvw_runtime::{Stop, try_claim_directory};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const OUT_BY_DEFAULT: &str = "pvw-results";

/// What the command line may change of an experiment.
pub struct Changes<'a> {
    pub out: Option<&'a Path>,
    pub seconds: Option<u32>,
    pub iterations: Option<u64>,
    pub only_lists: bool,
}

/// What follows `pvw bench`, but for the seed. Fails if that would be refused.
fn arguments_of(
    case: &Case,
    game: Configuration,
    seconds: Option<u32>,
    common: &Common,
    settings: &Settings,
) -> Result<Vec<String>> {
    let mut arguments = case.arguments.clone();
    if let Some(seconds) = seconds {
        arguments.retain(|argument| !argument.starts_with("--seconds="));
        arguments.push(format!("--seconds={seconds}"));
    }
    // First, so that the file's settings win.
    arguments.splice(1..1, common.set.iter().map(|change| format!("--set={change}")));
    let line = ["pvw", "bench"].into_iter().chain(arguments.iter().map(String::as_str));
    let Cli { command, mut common } = Cli::try_parse_from(line).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        let cause = cause.map(|line| line.trim().trim_start_matches("error: ")).filter(|line| !line.is_empty());
        anyhow!("{}; the options are the flags of `pvw bench WORKLOAD`", Vec::from_iter(cause).join(" "))
    })?;
    let Command::Bench(bench) = command else { bail!("that is no workload") };
    ensure!(bench.run().is_some(), "that is no workload");
    let (settings, _) = config::load(&mut common, game, settings.clone())?;
    if let Some(target) = bench.target() {
        clusters::check(target, &common, &settings)?;
    }
    let file = match &bench {
        Bench::Replay { file, .. } => Some(file),
        other => other.scene().and_then(|scene| scene.world.as_ref()),
    };
    file.into_iter()
        .try_for_each(|file| file.metadata().map(drop).with_context(|| format!("cannot read {}", file.display())))?;
    Ok(arguments)
}

pub fn run(
    file: &Path,
    changes: Changes<'_>,
    game: Configuration,
    common: &Common,
    settings: &Settings,
    stop: &Stop,
) -> Result<()> {
    let Experiment { name, iterations, seed, cases } = Experiment::read(file)?;
    let iterations = changes.iterations.unwrap_or(iterations);
    let checked = |case: &Case| {
        arguments_of(case, game, changes.seconds, common, settings)
            .with_context(|| format!("{}: {}", file.display(), case.label))
    };
    let lines = cases.iter().map(checked).collect::<Result<Vec<_>>>()?;
    if changes.only_lists {
        let rows = cases.iter().zip(&lines).map(|(case, line)| json!({"case": case.label, "arguments": line}));
        let text = lines.iter().map(|line| format!("\npvw bench {}", line.join(" ")));
        return match common.json {
            true => {
                print(json!({"name": name, "iterations": iterations, "seed": seed, "cases": Value::from_iter(rows)}))
            }
            false => print(format!("{name}: each {iterations} times, from seed {seed}{}", String::from_iter(text))),
        };
    }
    let by_default = || Path::new(OUT_BY_DEFAULT).join(file.file_stem().unwrap_or_default());
    let out = changes.out.map_or_else(by_default, PathBuf::from);
    let _lock = try_claim_directory(&out)?
        .with_context(|| format!("{} is in use by another pvw; choose another with --out", out.display()))?;

    let series = cases.iter().map(|case| Series { case: case.label.clone(), runs: Vec::new() }).collect();
    let (mut results, total) = (Results { name, cases: series }, cases.len() as u64 * iterations);
    let (mut ran, mut failed) = (0, Vec::new());
    // Every case takes its turn before any is repeated, so that a noisy hour falls on all alike.
    let turns = (seed..seed + iterations).flat_map(|seed| (0..cases.len()).map(move |index| (seed, index)));
    for (nth, (seed, index)) in (1..).zip(turns) {
        let (case, line) = (&cases[index], &lines[index]);
        let folder = out.join("runs").join(case.folder(line, seed));
        if let Ok(kept) = pvw_bench::read_json(&folder.join("result.json")) {
            results.cases[index].runs.push(kept);
        } else if !stop.is_raised() {
            eprintln!("run {nth} of {total}: {}, seed {seed}", case.label);
            match run_one(line, seed, &folder, common, stop) {
                Ok(result) => {
                    results.cases[index].runs.push(result);
                    ran += 1;
                }
                Err(error) => failed.push(format!("{}, seed {seed}: {error:#}", case.label)),
            }
        }
    }

    let all = || results.cases.iter().flat_map(|series| &series.runs);
    let (done, own) = (all().count() as u64, pvw_bench::provenance());
    if all().any(|run| run["program"] != own["program"]) {
        tracing::warn!("some kept runs are of another build; to measure only this one, choose another --out");
    }
    if done > 0 {
        pvw_bench::write_reports(&results, &out)?;
    }
    let state = format!("{done} of {total} runs are in {}; the same command runs the rest", out.display());
    ensure!(done == total || !stop.is_raised(), "stopped: {state}");
    ensure!(failed.is_empty(), "some runs failed. {}. {state}", failed.join("; "));
    let page = out.join("report.html");
    match common.json {
        true => print(
            json!({"name": results.name, "runs": total, "resumed": total - ran, "report": page.to_string_lossy(), "cases": results.summary()}),
        ),
        false => print(format!("{results}\nThe report is {}", page.display())),
    }
}

fn run_one(line: &[String], seed: u64, folder: &Path, common: &Common, stop: &Stop) -> Result<Value> {
    let given = ["bench".into()].into_iter().chain(line.iter().map(Into::into));
    let own = [format!("--seed={seed}").into(), "--json".into(), "--out".into(), folder.into()];
    let quiet = Common { set: Vec::new(), ..common.clone() }.for_child();
    Child::spawn(given.chain(own).chain(quiet).collect())?.read_json_unless(&stop.flag)
}
