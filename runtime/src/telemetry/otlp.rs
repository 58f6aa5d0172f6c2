//! Sends spans to an OTLP receiver, each under the trace that its [key](pvw_role::traces::TraceKey) names.

use anyhow::{Context as _, Result};
use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SdkTracerProvider, Span, SpanData, SpanProcessor};
use pvw_role::settings::Telemetry;
use std::time::Duration;
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

#[derive(Debug)]
struct TraceBinder {
    batches: BatchSpanProcessor,
    sample: f64,
}

impl SpanProcessor for TraceBinder {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    /// Every process comes to the same ids, and so to the same choice of which traces to keep.
    fn on_end(&self, mut span: SpanData) {
        let field = |name| span.attributes.iter().find(|it| it.key.as_str() == name).map(|it| it.value.to_string());
        let [world, key, is_root] = ["world", "story", "is_root"].map(|name| field(name).unwrap_or_default());
        let hash = pvw_game::BlobId::of(format!("{world} {key}").as_bytes()).0;
        let [high, low, root, lot] = std::array::from_fn(|nth| u64::from_be_bytes(hash.as_chunks().0[nth]));
        if (lot >> 11) as f64 / (1u64 << 53) as f64 >= self.sample {
            return;
        }
        let (trace, root) = (TraceId::from(u128::from(high) << 64 | u128::from(low)), SpanId::from(root));
        let (own, parent) =
            if is_root == "true" { (root, SpanId::INVALID) } else { (span.span_context.span_id(), root) };
        span.span_context = SpanContext::new(trace, own, TraceFlags::SAMPLED, false, Default::default());
        span.parent_span_id = parent;
        span.attributes.retain(|it| it.key.as_str() != "is_root");
        self.batches.on_end(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.batches.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.batches.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.batches.set_resource(resource);
    }
}

pub struct Exporter(SdkTracerProvider);

impl Exporter {
    /// It is given the role and the name of the process.
    pub fn start(Telemetry { otlp, sample, .. }: &Telemetry, (role, name): (&str, &str)) -> Result<Self> {
        let endpoint = if otlp.contains("://") { otlp.clone() } else { format!("http://{otlp}") };
        let exporter = SpanExporter::builder().with_tonic().with_endpoint(endpoint).build();
        let exporter =
            exporter.context("cannot use telemetry.otlp; give the HOST:PORT of a receiver of OTLP over gRPC")?;
        let instance = KeyValue::new("service.instance.id", name.to_owned());
        let resource = Resource::builder().with_service_name(format!("pvw-{role}")).with_attribute(instance).build();
        let binder = TraceBinder { batches: BatchSpanProcessor::builder(exporter).build(), sample: *sample };
        Ok(Self(SdkTracerProvider::builder().with_span_processor(binder).with_resource(resource).build()))
    }

    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("pvw"));
        let layer = layer.with_location(false).with_target(false).with_tracked_inactivity(false);
        layer.with_filter(Targets::new().with_target(pvw_role::traces::TARGET, Level::TRACE))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        drop(self.0.shutdown_with_timeout(Duration::from_secs(1)));
    }
}
