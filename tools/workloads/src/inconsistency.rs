//! Adds up how far views were behind the truth.

use crate::truth::Lag;
use pvw_bench::statistics::rounded;
use pvw_feed::Tier;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Measure {
    sum: f64,
    max: f64,
    /// The loosest that applied.
    #[serde(deserialize_with = "infinite_if_null")]
    bound: f64,
}

fn infinite_if_null<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::INFINITY))
}

impl Measure {
    fn add(&mut self, Self { sum, max, bound }: Self) {
        (self.sum, self.max, self.bound) = (self.sum + sum, self.max.max(max), self.bound.max(bound));
    }

    fn note(&mut self, value: f64, bound: f64) {
        self.add(Self { sum: value, max: value, bound });
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inconsistency {
    pub views: u64,
    pairs: u64,
    ticks: Measure,
    metres: Measure,
    /// Of the fighters whose components were checked.
    fighters: u64,
    component_ticks: Measure,
    pub pressure_max: u8,
}

impl Inconsistency {
    pub fn add(&mut self, other: Self) {
        (self.views, self.pairs) = (self.views.saturating_add(other.views), self.pairs.saturating_add(other.pairs));
        self.ticks.add(other.ticks);
        self.metres.add(other.metres);
        self.fighters = self.fighters.saturating_add(other.fighters);
        self.component_ticks.add(other.component_ticks);
        self.pressure_max = self.pressure_max.max(other.pressure_max);
    }

    pub fn note(&mut self, lag: Lag, tier: Tier) {
        self.pairs += 1;
        self.ticks
            .note(lag.ticks as f64, if tier.staleness == u64::MAX { f64::INFINITY } else { tier.staleness as f64 });
        self.metres.note(lag.metres, tier.numerical.into());
    }

    pub fn note_components(&mut self, ticks: u64, bound: u64) {
        self.fighters += 1;
        self.component_ticks.note(ticks as f64, bound as f64);
    }

    /// `system` is the paper's figure: the sum over every player's view of every other. An infinite bound is null.
    pub fn to_json(self, players: usize, tick: Duration) -> Value {
        let show = |Measure { sum, max, bound }, unit: f64| {
            let (mean, system) = (sum / self.pairs as f64, sum / self.views as f64 * players as f64);
            let [mean, max, bound, system] = [mean, max, bound, system].map(|value| rounded(value * unit));
            json!({"mean": mean, "max": max, "bound": bound, "system": system})
        };
        let mut figures = json!({
            "staleness_ms": show(self.ticks, tick.as_secs_f64() * 1000.0),
            "numerical_error_m": show(self.metres, 1.0),
            "pressure_max": self.pressure_max,
        });
        if self.fighters > 0 {
            let Measure { sum, max, bound } = self.component_ticks;
            let [mean, max, bound] =
                [sum / self.fighters as f64, max, bound].map(|it| rounded(it * tick.as_secs_f64() * 1000.0));
            figures["component_staleness_ms"] = json!({"mean": mean, "max": max, "bound": bound});
        }
        figures
    }
}
