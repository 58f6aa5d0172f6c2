//! The game's own counters and gauges, since this sim started.

use pvw_game::host::Metric;
use pvw_proto::v1;
use pvw_world::Tick;
use std::collections::BTreeMap;

/// Further names are not kept.
const METRICS_MAX: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Metrics(BTreeMap<&'static str, (f64, Option<Tick>)>);

impl Metrics {
    pub fn note(&mut self, tick: Tick, name: &'static str, metric: Metric) {
        if self.0.len() < METRICS_MAX || self.0.contains_key(name) {
            let entry = self.0.entry(name).or_default();
            *entry = match metric {
                Metric::Count(amount) => (entry.0 + amount as f64, None),
                Metric::Gauge(value) => (value, Some(tick)),
            };
        }
    }

    pub fn report(&self) -> Vec<v1::Metric> {
        let each = self.0.iter();
        each.map(|(&name, &(value, set))| v1::Metric { name: name.into(), value, set_at: set.map(|tick| tick.0) })
            .collect()
    }
}
