//! What a process tells of itself: logs, traces, metrics and probes.

pub mod metrics;
pub mod probes;
mod traces;

use super::security::callers::AUDIT;
use super::security::tokens;
use anyhow::Result;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use pvw_role::{Settings, stories};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

const LIBRARIES: [&str; 7] = ["h2", "hyper_util", "tower", "tonic", "reqwest", "object_store", "rustls"];

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// `process` is its role and its name. Call it inside a runtime.
    pub fn start(level: Level, settings: &Settings, process: (&str, &str)) -> Result<Self> {
        let audit = if tokens::are_required(&settings.auth) { level.max(Level::INFO) } else { level };
        let wanted = Targets::new()
            .with_default(level)
            .with_targets(LIBRARIES.map(|library| (library, LevelFilter::WARN)))
            .with_target(stories::TARGET, LevelFilter::OFF)
            .with_target(AUDIT, audit);
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let log = match settings.telemetry.json_logs {
            true => log.json().flatten_event(true).with_span_list(false).boxed(),
            false => log.with_target(false).boxed(),
        };
        let provider = traces::provider(&settings.telemetry, process)?;
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("pvw"));
            let layer = layer.with_location(false).with_target(false).with_tracked_inactivity(false);
            layer.with_filter(Targets::new().with_target(stories::TARGET, Level::TRACE))
        });
        // A game may have set up its own logging.
        let _ = tracing_subscriber::registry().with(log.with_filter(wanted)).with(traces).try_init();
        Ok(Self(provider))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.iter().for_each(|provider| drop(provider.shutdown_with_timeout(std::time::Duration::from_secs(1))));
    }
}
