//! Sends the spans of [stories](pvw_role::stories) to an OTLP receiver, each under the trace that its story names.

use anyhow::{Context as _, Result};
use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SdkTracerProvider, Span, SpanData, SpanProcessor};
use pvw_role::settings::Telemetry;
use std::time::Duration;

#[derive(Debug)]
struct Binder {
    batches: BatchSpanProcessor,
    sample: f64,
}

impl SpanProcessor for Binder {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    /// Every process comes to the same ids, and so to the same choice of which stories to keep.
    fn on_end(&self, mut span: SpanData) {
        let field = |name| span.attributes.iter().find(|it| it.key.as_str() == name).map(|it| it.value.to_string());
        let [world, story, is_root] = ["world", "story", "is_root"].map(|name| field(name).unwrap_or_default());
        let hash = pvw_game::BlobId::of(format!("{world} {story}").as_bytes()).0;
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

pub fn provider(
    Telemetry { otlp, sample, .. }: &Telemetry,
    (role, name): (&str, &str),
) -> Result<Option<SdkTracerProvider>> {
    if otlp.is_empty() {
        return Ok(None);
    }
    let endpoint = if otlp.contains("://") { otlp.clone() } else { format!("http://{otlp}") };
    let exporter = SpanExporter::builder().with_tonic().with_endpoint(endpoint).build();
    let exporter = exporter.context("cannot use telemetry.otlp; give the HOST:PORT of a receiver of OTLP over gRPC")?;
    let instance = KeyValue::new("service.instance.id", name.to_owned());
    let resource = Resource::builder().with_service_name(format!("pvw-{role}")).with_attribute(instance).build();
    let binder = Binder { batches: BatchSpanProcessor::builder(exporter).build(), sample: *sample };
    Ok(Some(SdkTracerProvider::builder().with_span_processor(binder).with_resource(resource).build()))
}
