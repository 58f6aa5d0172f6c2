//! Which plots a report has, and what goes into each.

use super::charts::{self, Mark, Row};
use crate::monitor::PHASES;
use crate::results::{Results, Series, field};
use crate::statistics::{short, summary};
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeMap;

/// The limits of response time that the Meterstick paper draws.
const NOTICEABLE: Mark = (60.0, "60 ms: noticeable");
const UNPLAYABLE: Mark = (118.0, "118 ms: unplayable");

pub(super) struct Plot {
    /// Of its file.
    pub name: String,
    pub svg: String,
}

pub(super) struct Section {
    pub title: &'static str,
    pub caption: &'static str,
    pub plots: Vec<Plot>,
}

fn numbers(column: &Value) -> impl Iterator<Item = f64> {
    column.as_array().into_iter().flatten().filter_map(Value::as_f64)
}

fn tick_length(run: &Value) -> Option<f64> {
    field(run, "samples.tick_length_ms").as_f64()
}

/// The slowest cell's time for each tick, by the seconds since the first.
fn ticks_of(run: &Value) -> Vec<(f64, f64)> {
    let mut slowest = BTreeMap::<u64, f64>::new();
    for cell in field(run, "samples.cells").as_array().into_iter().flatten() {
        for (tick, ms) in numbers(&cell["tick"]).zip(numbers(&cell["ms"])) {
            slowest.entry(tick as u64).and_modify(|longest| *longest = longest.max(ms)).or_insert(ms);
        }
    }
    let (first, length) = (slowest.keys().next().copied().unwrap_or(0), tick_length(run).unwrap_or(0.0));
    slowest.into_iter().map(|(tick, ms)| ((tick - first) as f64 * length / 1000.0, ms)).collect()
}

fn cores_of(run: &Value) -> Vec<(f64, f64)> {
    numbers(field(run, "samples.usage.seconds")).zip(numbers(field(run, "samples.usage.cpu_cores"))).collect()
}

/// One plot for each case, with a line for each run.
fn over_time(
    results: &Results,
    (name, unit): (&str, &str),
    line: fn(&Value) -> Vec<(f64, f64)>,
    limit: fn(&Value) -> Option<f64>,
) -> Result<Vec<Plot>> {
    let mut plots = Vec::new();
    for (nth, Series { case, runs }) in (1..).zip(&results.cases) {
        let lines: Vec<_> = runs.iter().map(line).filter(|line| !line.is_empty()).collect();
        if !lines.is_empty() {
            let svg = charts::lines(case, unit, &lines, runs.iter().find_map(limit))?;
            plots.push(Plot { name: format!("{name}-{nth}"), svg });
        }
    }
    Ok(plots)
}

fn label(series: &Series) -> String {
    series.case.clone()
}

fn label_with_policy(Series { case, runs }: &Series) -> String {
    let policy = runs.iter().find_map(|run| run["policy"].as_str()).filter(|_| !case.contains("policy="));
    policy.map_or(case.clone(), |policy| format!("{case} policy={policy}"))
}

/// One plot with a row for each case that has any values, or none.
fn by_case(
    results: &Results,
    label: fn(&Series) -> String,
    name: &str,
    values: impl Fn(&Series) -> Option<(Vec<f64>, String)>,
    draw: impl Fn(&[Row]) -> Result<String>,
) -> Result<Vec<Plot>> {
    let row = |series: &Series| values(series).map(|(values, note)| Row { label: label(series), values, note });
    let rows: Vec<_> = results.cases.iter().filter_map(row).collect();
    Ok(if rows.is_empty() { Vec::new() } else { vec![Plot { name: name.into(), svg: draw(&rows)? }] })
}

fn bars(results: &Results, label: fn(&Series) -> String, figure: &str, axis: &str) -> Result<Vec<Plot>> {
    let values = |series: &Series| {
        let spread = series.spread(figure)?;
        Some(([vec![spread.median], series.values(figure)].concat(), short(spread.median)))
    };
    by_case(results, label, figure, values, |rows| charts::bars(rows, axis))
}

/// Of the samples of all of a case's runs together.
fn ranges(results: &Results, name: &str, axis: &str, marks: &[Mark]) -> Result<Vec<Plot>> {
    let values = |series: &Series| {
        let all: Vec<_> = series.runs.iter().flat_map(|run| numbers(&run["samples"][name]["ms"])).collect();
        let (least, summary) = (all.iter().copied().reduce(f64::min)?, summary(all));
        let [median, p99, most] = ["p50", "p99", "max"].map(|part| summary[part].as_f64().unwrap_or(least));
        Some((vec![least, median, p99, most], format!("p99 {}, longest {}", short(p99), short(most))))
    };
    by_case(results, label, name, values, |rows| charts::ranges(rows, axis, marks))
}

fn phases(series: &Series) -> Option<(Vec<f64>, String)> {
    let mean = |phase| Some(series.spread(&format!("phase_ms.{phase}.mean"))?.median);
    let means = PHASES.into_iter().map(mean).collect::<Option<Vec<_>>>()?;
    let total = short(means.iter().sum());
    Some((means, total))
}

pub(super) fn draw_all(results: &Results) -> Result<Vec<Section>> {
    let section = |title, caption, plots| Section { title, caption, plots };
    Ok(vec![
        section(
            "Instability",
            "The instability ratio is 0 if no tick overruns, and near 1 if long and short ticks alternate. \
             A bar is the median, and a dot one run.",
            bars(results, label, "isr", "instability ratio")?,
        ),
        section(
            "Response times",
            "From a chat line to its echo, over all runs. A line goes from the shortest to the longest, and its \
             bar from the median to the 99th percentile.",
            ranges(results, "responses", "response time in ms", &[NOTICEABLE, UNPLAYABLE])?,
        ),
        section(
            "Gaps between frames",
            "The longest that any bot waited for each frame, drawn in the same way.",
            ranges(results, "frame_gaps", "gap in ms", &[])?,
        ),
        section(
            "Ticks over time",
            "How long the slowest cell took over each tick. Each run has its colour, and the dashed line is the \
             length of a tick.",
            over_time(results, ("ticks", "ms"), ticks_of, tick_length)?,
        ),
        section(
            "Phases",
            "What the mean tick was spent on.",
            by_case(results, label, "phases", phases, |rows| charts::stacks(rows, "ms of a tick", &PHASES))?,
        ),
        section(
            "Bandwidth and error by policy",
            "What a client was sent, and how far its copies of the other bots were behind.",
            [
                bars(results, label_with_policy, "bytes_per_client_s", "bytes a second for each client")?,
                bars(results, label_with_policy, "numerical_error_m.mean", "mean numerical error in m")?,
                bars(results, label_with_policy, "staleness_ms.mean", "mean staleness in ms")?,
                bars(results, label_with_policy, "players_held", "most players held")?,
            ]
            .into_iter()
            .flatten()
            .collect(),
        ),
        section(
            "CPU over time",
            "All of the server's processes together.",
            over_time(results, ("cpu", "cores"), cores_of, |_| None)?,
        ),
    ])
}
