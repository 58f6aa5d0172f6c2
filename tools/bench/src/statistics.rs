//! Summaries of samples.

use serde_json::{Value, json};

pub fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

/// One object with the fields of all.
pub fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    let fields = |part| if let Value::Object(fields) = part { fields } else { Default::default() };
    Value::Object(parts.into_iter().flat_map(fields).collect())
}

/// Percentiles are by nearest rank. With no samples, every field is null.
pub fn summary(mut samples: Vec<f64>) -> Value {
    samples.sort_by(f64::total_cmp);
    let rank = |share: f64| {
        samples.get(((samples.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied().map(rounded)
    };
    let mean = rounded(samples.iter().sum::<f64>() / samples.len() as f64);
    json!({"mean": mean, "p50": rank(0.5), "p99": rank(0.99), "max": rank(1.0)})
}

/// How a figure varied over the runs that have it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    pub runs: usize,
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let (&min, &max, runs) = (values.first()?, values.last()?, values.len());
        Some(Self { median: values[(runs - 1) / 2].midpoint(values[runs / 2]), min, max, runs })
    }
}

impl std::fmt::Display for Spread {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [median, min, max] = [self.median, self.min, self.max].map(short);
        if min == max { write!(out, "{median}") } else { write!(out, "{median} ({min} to {max})") }
    }
}

/// To three digits, but with all of its whole part.
pub fn short(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

/// Meterstick's instability ratio: 0 if no tick overruns `budget`, and near 1 if long and short ticks alternate.
pub fn instability(durations: &[f64], budget: f64, expected_ticks: u64) -> f64 {
    let jumps = durations.array_windows().map(|[a, b]| (a.max(budget) - b.max(budget)).abs());
    jumps.fold(0.0, |sum, jump| sum + jump) / (expected_ticks as f64 * 2.0 * budget)
}

/// The figures at a small size and at a large one, and the ratio of each.
pub fn compare_sizes(sizes: [u32; 2], mut measure: impl FnMut(u32) -> anyhow::Result<Value>) -> anyhow::Result<Value> {
    let (young, old) = (measure(sizes[0])?, measure(sizes[1])?);
    let ratio =
        |(name, figure): (&String, &Value)| Some((name.clone(), rounded(old[name].as_f64()? / figure.as_f64()?)));
    let ratios = Value::from_iter(young.as_object().into_iter().flatten().filter_map(ratio));
    Ok(json!({"sizes": sizes, "young": young, "old": old, "ratios": ratios}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_tick_in_25_that_is_ten_times_too_long_gives_0_26() {
        let durations: Vec<_> = (0..2500).map(|tick| if tick % 25 == 12 { 500.0 } else { 20.0 }).collect();
        assert_eq!(rounded(instability(&durations, 50.0, 100 * (24 + 10))), 0.265);
    }

    #[test]
    fn one_long_tick_in_every_so_many_gives_what_the_papers_model_says() {
        for (factor, every) in [2, 10, 20].into_iter().flat_map(|factor| [2, 5, 25, 100].map(|every| (factor, every))) {
            let length = |tick| if tick % every == 1 { 50.0 * factor as f64 } else { 50.0 };
            let durations: Vec<_> = (0..=every * 1000).map(length).collect();
            let measured = instability(&durations, 50.0, 1000 * (factor + every - 1));
            assert!((measured - (factor - 1) as f64 / (factor + every - 1) as f64).abs() < 1e-9, "{factor} in {every}");
        }
    }

    #[test]
    fn ticks_that_are_all_in_time_or_all_equally_late_give_zero() {
        assert_eq!([[1.0, 49.0, 3.0], [200.0; 3]].map(|durations| instability(&durations, 50.0, 12)), [0.0; 2]);
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        assert_eq!(
            summary((1..=200).map(f64::from).collect()),
            json!({"mean": 100.5, "p50": 100.0, "p99": 198.0, "max": 200.0})
        );
        assert_eq!(summary(Vec::new())["mean"], Value::Null);
    }
}
