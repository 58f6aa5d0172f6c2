//! The results of an experiment, or of a single run, as they are kept in files.

use crate::statistics::Spread;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;

const FILE_BYTES_MAX: u64 = 1 << 30;

/// The fields that tables and comparisons show, where a result has them.
pub(crate) const FIGURES: [&str; 23] = [
    "isr",
    "tick_ms.mean",
    "tick_ms.p99",
    "tick_ms.max",
    "response_ms.p50",
    "response_ms.p99",
    "response_ms.max",
    "frame_gap_ms.p99",
    "frame_gap_ms.max",
    "frames_per_s",
    "work",
    "all_exploded_s",
    "players_held",
    "cpu_ms_per_tick.total",
    "busiest_cpu_ms_per_tick",
    "usage.memory_mb.max",
    "bytes_per_client_s",
    "staleness_ms.mean",
    "numerical_error_m.mean",
    "disconnects",
    "lost",
    "duplicated",
    "bound_violations",
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Results {
    pub name: String,
    pub cases: Vec<Series>,
}

/// The runs of one case.
#[derive(Debug, Serialize, Deserialize)]
pub struct Series {
    pub case: String,
    pub runs: Vec<Value>,
}

/// Null if there is none. The parts of `path` are parted by dots.
pub(crate) fn field<'a>(result: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(result, |value, part| &value[part])
}

impl Series {
    pub(crate) fn values(&self, figure: &str) -> Vec<f64> {
        self.runs.iter().filter_map(|run| field(run, figure).as_f64()).collect()
    }

    pub(crate) fn spread(&self, figure: &str) -> Option<Spread> {
        Spread::of(self.values(figure))
    }
}

impl Results {
    pub fn of_one(result: Value) -> Self {
        let name = result["workload"].as_str().unwrap_or_default().to_owned();
        Self { cases: vec![Series { case: name.clone(), runs: vec![result] }], name }
    }

    /// For each case, the spread of each figure.
    pub fn summary(&self) -> Value {
        let of_case = |series: &Series| {
            let figures = FIGURES.into_iter().filter_map(|figure| Some((figure, json!(series.spread(figure)?))));
            json!({"case": series.case, "figures": Value::from_iter(figures)})
        };
        self.cases.iter().map(of_case).collect()
    }

    /// From a `report.json` or a `result.json`, or a folder that has one.
    pub fn read(path: &Path) -> Result<Self> {
        let inside = ["report.json", "result.json"].map(|name| path.join(name)).into_iter().find(|file| file.is_file());
        ensure!(inside.is_some() || !path.is_dir(), "{} has no report.json or result.json", path.display());
        let value = read_json(inside.as_deref().unwrap_or(path))?;
        if value["workload"].is_string() {
            return Ok(Self::of_one(value));
        }
        serde_json::from_value(value).with_context(|| format!("{} is not a result of pvw bench", path.display()))
    }
}

impl std::fmt::Display for Results {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for series in &self.cases {
            writeln!(out, "{}", series.case.escape_debug())?;
            for (figure, spread) in FIGURES.into_iter().filter_map(|figure| Some((figure, series.spread(figure)?))) {
                writeln!(out, "  {figure:26}{spread}")?;
            }
        }
        Ok(())
    }
}

pub fn read_json(file: &Path) -> Result<Value> {
    let read = || {
        ensure!(file.metadata()?.len() <= FILE_BYTES_MAX, "it is over the limit of {FILE_BYTES_MAX} bytes");
        Ok(serde_json::from_str(std::fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?)
    };
    read().with_context(|| format!("cannot read {} as JSON", file.display()))
}

/// The file is there whole, or as it was.
pub fn write_whole(file: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let folder = std::path::absolute(file)?.with_file_name("");
        let mut draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        draft.write_all(content)?;
        anyhow::Ok(draft.persist(file)?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", file.display()))
}
