//! An experiment's file, and the cases that it stands for: every workload with every value of every option.

use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use toml::{Table, Value};

const FILE_BYTES_MAX: u64 = 1 << 20;
const CASES_MAX: usize = 1000;
const ITERATIONS_MAX: u64 = 1000;
/// They name files, which lie relative to the experiment's own.
const FILES: [&str; 2] = ["file", "world"];
/// They say where a case runs, and are no part of its label.
const PLACES: [&str; 3] = ["addr", "admin", "workers"];
/// Flags that the experiment keeps to itself.
const RESERVED: [&str; 7] = ["out", "json", "config", "log", "tethered", "serve", "help"];
const SETTING: &str = "set.";

#[derive(Debug, PartialEq)]
pub struct Experiment {
    pub name: String,
    pub iterations: u64,
    /// Of the first iteration. Each further one has the next.
    pub seed: u64,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    pub label: String,
    /// What follows `pvw bench`, from the workload on.
    pub arguments: Vec<String>,
}

/// Each option's values. A setting's key begins with `set.`.
type Options = BTreeMap<String, Vec<String>>;

impl Experiment {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            ensure!(file.metadata()?.len() <= FILE_BYTES_MAX, "it is over the limit of {FILE_BYTES_MAX} bytes");
            Ok(std::fs::read_to_string(file)?)
        };
        let text = read().with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
        Self::parse(&text, &std::path::absolute(file)?).with_context(|| file.display().to_string())
    }

    fn parse(text: &str, file: &Path) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let hint = "write TOML: key = value, with words in quotes, a point in decimals, and # before a remark";
        let mut top = lowered(text.parse().map_err(|error| anyhow!("{error}{hint}"))?)?;
        let name = match top.remove("name") {
            Some(name) => scalar("name", name)?,
            None => file.file_stem().unwrap_or_default().to_string_lossy().into(),
        };
        let mut number = |key: &str, max: u64| {
            let text = top.remove(key).map_or(Ok("1".into()), |value| scalar(key, value))?;
            let number = text.parse().ok().filter(|number| (1..=max).contains(number));
            number.with_context(|| format!("{key} is {text:?}, but must be a whole number from 1 to {max}"))
        };
        let (iterations, seed) = (number("iterations", ITERATIONS_MAX)?, number("seed", u32::MAX.into())?);
        let runs = match top.remove("run") {
            Some(Value::Array(runs)) => runs,
            run => vec![run.unwrap_or(Table::new().into())],
        };
        let (shared, mut cases) = (options(top)?, Vec::new());
        for (nth, run) in (1..).zip(runs) {
            let Value::Table(run) = run else { bail!("run is a table; begin each with a line [[run]]") };
            let more = lowered(run).and_then(options).and_then(|own| expand(&shared, own, file));
            cases.extend(more.with_context(|| format!("in run {nth}"))?);
            ensure!(cases.len() <= CASES_MAX, "an experiment has at most {CASES_MAX} cases");
        }
        ensure!(!cases.is_empty(), "there is nothing to run; add a [[run]] with a workload");
        let mut labels = BTreeSet::new();
        if let Some(twin) = cases.iter().find(|case| !labels.insert(&case.label)) {
            bail!("{:?} is there twice; to repeat a case, set iterations", twin.label);
        }
        Ok(Self { name, iterations, seed, cases })
    }
}

impl Case {
    /// The name of the folder for one run. It changes with anything that would change the run.
    pub fn folder(&self, arguments: &[String], seed: u64) -> String {
        let plain = self.label.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
        format!(
            "{}-seed-{seed}-{:08x}",
            String::from_iter(plain.take(80)),
            crc32fast::hash(arguments.join("\0").as_bytes())
        )
    }
}

fn lowered(table: Table) -> Result<Table> {
    let mut plain = Table::new();
    for (key, value) in table {
        ensure!(plain.insert(key.trim().to_lowercase(), value).is_none(), "{key:?} is there twice");
    }
    Ok(plain)
}

fn scalar(key: &str, value: Value) -> Result<String> {
    let text = match value {
        Value::String(text) => text.trim().into(),
        Value::Integer(_) | Value::Boolean(_) => value.to_string(),
        Value::Float(number) => number.to_string(),
        other => bail!("{key} cannot be of the type {}; give it a word or a number", other.type_str()),
    };
    ensure!(!text.is_empty() && !text.contains(char::is_control), "{key} is {text:?}; give it one line of text");
    Ok(text)
}

fn options(table: Table) -> Result<Options> {
    let (mut all, mut unread) = (Options::new(), Vec::from_iter(table));
    while let Some((key, value)) = unread.pop() {
        let values = match value {
            Value::Table(inner) if key == "set" || key.starts_with(SETTING) => {
                unread.extend(lowered(inner)?.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
                continue;
            }
            Value::Table(_) => bail!("there is no table {key:?}; there is [[run]], and a setting is set.SECTION.NAME"),
            Value::Array(values) => values,
            value => vec![value],
        };
        let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) && !key.is_empty();
        ensure!(is_word && !RESERVED.contains(&&*key), "an experiment has no option {key:?}");
        ensure!(key != "set", "write each setting as set.SECTION.NAME = VALUE");
        ensure!(!["name", "iterations", "seed"].contains(&&*key), "{key} belongs at the top, above the first [[run]]");
        ensure!(!values.is_empty(), "{key} is an empty list; give it a value, or leave it out");
        let values = values.into_iter().map(|value| scalar(&key, value)).collect::<Result<_>>()?;
        ensure!(all.insert(key.clone(), values).is_none(), "{key} is there twice");
    }
    Ok(all)
}

/// A label has the run's own options, and those of the shared ones that vary.
fn expand(shared: &Options, own: Options, file: &Path) -> Result<Vec<Case>> {
    let is_shown = |key: &str| own.contains_key(key) || shared.get(key).is_some_and(|values| values.len() > 1);
    let mut all: Options = shared.clone().into_iter().chain(own.clone()).collect();
    let workloads = all.remove("workload").context("there is no workload; name one, such as workload = \"tnt\"")?;
    let begin = |name: &String| Case { label: name.to_lowercase(), arguments: vec![name.to_lowercase()] };
    let mut cases: Vec<_> = workloads.iter().map(begin).collect();
    for (key, mut values) in all {
        if key == "workers" {
            values = vec![values.join(",")];
        }
        ensure!(cases.len().saturating_mul(values.len()) <= CASES_MAX, "an experiment has at most {CASES_MAX} cases");
        let with = |case: &Case, value: &str| {
            let (mut case, name) = (case.clone(), key.strip_prefix(SETTING).unwrap_or(&key));
            let (flag, path) = (key.replace('_', "-"), file.with_file_name("").join(value));
            case.arguments.extend(match (&*key, &*value.to_lowercase()) {
                _ if key.starts_with(SETTING) => Some(format!("--set={name}={value}")),
                ("file", _) => Some(path.display().to_string()),
                ("world", _) => Some(format!("--world={}", path.display())),
                (_, "true") => Some(format!("--{flag}")),
                (_, "false") => None,
                _ => Some(format!("--{flag}={value}")),
            });
            if is_shown(&key) && !PLACES.contains(&&*key) {
                let file_name = path.file_name().filter(|_| FILES.contains(&&*key));
                let shown = file_name.map_or(value.to_lowercase(), |name| name.to_string_lossy().into());
                case.label += &format!(" {name}={shown}");
            }
            case
        };
        cases = cases.iter().flat_map(|case| values.iter().map(|value| with(case, value))).collect();
    }
    Ok(cases)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "iterations = 3\nseconds = 60\n[[run]]\nworkload = [\"tnt\", \"lag\"]\nscale = [1, 2.5]\n\
                         [[run]]\nworkload = \"lag\"\nset.world.budgets = false\n";

    fn parse(text: &str) -> Result<Experiment> {
        Experiment::parse(text, Path::new("steady.toml"))
    }

    #[test]
    fn every_workload_runs_with_every_value() {
        let Experiment { name, iterations, seed, cases } = parse(CLEAN).unwrap();
        assert_eq!((&*name, iterations, seed), ("steady", 3, 1));
        assert_eq!(
            Vec::from_iter(cases.iter().map(|case| &case.label)),
            ["tnt scale=1", "tnt scale=2.5", "lag scale=1", "lag scale=2.5", "lag world.budgets=false"]
        );
        assert_eq!(cases[4].arguments, ["lag", "--seconds=60", "--set=world.budgets=false"]);
    }

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        for text in [
            format!("\u{feff}{}", CLEAN.replace('\n', " \r\n\r\n")),
            CLEAN.replace('\n', "\r"),
            CLEAN.to_uppercase().replace("FALSE", "false"),
            CLEAN.replace("60", "\"60\"").replace("[1,", "[1.0,").replace("set.world.", "[run.set.world]\n"),
        ] {
            assert_eq!(parse(&text).unwrap(), parse(CLEAN).unwrap(), "{text:?}");
        }
    }

    #[test]
    fn each_fault_is_named() {
        let many = format!("workload = 'tnt'\nscale = {0:?}\nsims = {0:?}", Vec::from_iter(1..50));
        for (text, expected) in [
            ("", "there is no workload"),
            ("run = []", "nothing to run"),
            ("workload = tnt", "line 1"),
            ("workload = 'tnt'\nscale = 2,5", "line 2"),
            ("workload = []", "workload is an empty list"),
            ("workload = ['tnt', 'TNT']", "\"tnt\" is there twice"),
            ("workload = 'tnt'\niterations = 0", "iterations is \"0\", but must be"),
            ("[[run]]\nworkload = 'tnt'\niterations = 2", "in run 1: iterations belongs at the top"),
            ("workload = 'tnt'\nout = 'x'", "no option \"out\""),
            ("workload = 'tnt'\nworld.budgets = false", "a setting is set.SECTION.NAME"),
            (&many, "at most 1000 cases"),
        ] {
            let message = format!("{:#}", parse(text).unwrap_err());
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
