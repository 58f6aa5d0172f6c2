//! Adds up how far views were behind the truth.

use crate::statistics::rounded;
use crate::truth::Lag;
use pvw_feed::Tier;
use serde_json::{Value, json};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
struct Measure {
    sum: f64,
    max: f64,
    /// The loosest that applied.
    bound: f64,
}

impl Measure {
    fn note(&mut self, value: f64, bound: f64) {
        (self.sum, self.max, self.bound) = (self.sum + value, self.max.max(value), self.bound.max(bound));
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inconsistency {
    pub views: u64,
    pairs: u64,
    ticks: Measure,
    metres: Measure,
    pub pressure_max: u8,
}

impl Inconsistency {
    pub fn note(&mut self, lag: Lag, tier: Tier) {
        self.pairs += 1;
        self.ticks
            .note(lag.ticks as f64, if tier.staleness == u64::MAX { f64::INFINITY } else { tier.staleness as f64 });
        self.metres.note(lag.metres, tier.numerical.into());
    }

    /// `system` is the paper's figure: the sum over every player's view of every other. An infinite bound is null.
    pub fn to_json(self, players: usize, tick: Duration) -> Value {
        let show = |Measure { sum, max, bound }, unit: f64| {
            let (mean, system) = (sum / self.pairs as f64, sum / self.views as f64 * players as f64);
            let [mean, max, bound, system] = [mean, max, bound, system].map(|value| rounded(value * unit));
            json!({"mean": mean, "max": max, "bound": bound, "system": system})
        };
        json!({
            "staleness_ms": show(self.ticks, tick.as_secs_f64() * 1000.0),
            "numerical_error_m": show(self.metres, 1.0),
            "pressure_max": self.pressure_max,
        })
    }
}
