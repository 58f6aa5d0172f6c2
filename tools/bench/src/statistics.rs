//! Summaries of samples.

use serde_json::{Value, json};

pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

/// One object with the fields of all.
pub(crate) fn joined(parts: impl IntoIterator<Item = Value>) -> Value {
    let fields = |part| if let Value::Object(fields) = part { fields } else { Default::default() };
    Value::Object(parts.into_iter().flat_map(fields).collect())
}

/// Percentiles are by nearest rank. With no samples, every field is null.
pub(crate) fn summary(mut samples: Vec<f64>) -> Value {
    samples.sort_by(f64::total_cmp);
    let rank = |share: f64| {
        samples.get(((samples.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied().map(rounded)
    };
    let mean = rounded(samples.iter().sum::<f64>() / samples.len() as f64);
    json!({"mean": mean, "p50": rank(0.5), "p99": rank(0.99), "max": rank(1.0)})
}

/// Meterstick's instability ratio: 0 if no tick overruns `budget`, and near 1 if long and short ticks alternate.
pub(crate) fn instability(durations: &[f64], budget: f64, expected_ticks: u64) -> f64 {
    let jumps = durations.array_windows().map(|[a, b]| (a.max(budget) - b.max(budget)).abs());
    jumps.fold(0.0, |sum, jump| sum + jump) / (expected_ticks as f64 * 2.0 * budget)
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
    fn percentiles_are_by_nearest_rank() {
        assert_eq!(
            summary((1..=200).map(f64::from).collect()),
            json!({"mean": 100.5, "p50": 100.0, "p99": 198.0, "max": 200.0})
        );
        assert_eq!(summary(Vec::new())["mean"], Value::Null);
    }
}
