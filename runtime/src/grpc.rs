//! Serves gRPC on a listener, over TLS if the cluster has certificates.

use super::accepting::serve_each;
use super::security::Fresh;
use super::security::tls::{ClusterTls, Port, secure};
use super::telemetry::metrics::{METRICS, Refusal};
use anyhow::Result;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpStream};
use tonic::service::Routes;

const WINDOW_BYTES: u32 = 2 << 20;
/// A connection on which a ping has had no answer for this long is given up.
pub const PING_EVERY: Duration = Duration::from_secs(10);
pub const PING_WAIT: Duration = Duration::from_secs(10);
/// Connections to one port. More wait to be accepted.
const LINKS_MAX: usize = 16_384;
const CALLERS_MAX: usize = 1024;
/// On one connection.
const CALLS_MAX: u32 = 256;
const COMPLAIN_EVERY: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, routes: Routes, tls: Option<Fresh<ClusterTls>>, port: Port) -> Result<()> {
    let mut http = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    http.timer(TokioTimer::new()).keep_alive_interval(PING_EVERY * 2).keep_alive_timeout(PING_WAIT);
    http.initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(2 * WINDOW_BYTES);
    http.max_concurrent_streams(CALLS_MAX);
    let service = TowerToHyperService::new(routes.prepare().into_axum_router());
    let next_complaint = Arc::new(Mutex::new(Instant::now()));
    let visit = move |stream: TcpStream| {
        let (http, service, tls) = (http.clone(), service.clone(), tls.as_ref().map(Fresh::get));
        let next_complaint = next_complaint.clone();
        async move {
            let from = stream.peer_addr()?;
            let stream = secure(stream, tls, port).await.inspect_err(|error| complain(from, error, &next_complaint))?;
            Ok(http.serve_connection(TokioIo::new(stream), service).await?)
        }
    };
    serve_each(listener, if port == Port::Peers { LINKS_MAX } else { CALLERS_MAX }, visit).await;
    Ok(())
}

fn complain(from: std::net::SocketAddr, error: &anyhow::Error, next: &Mutex<Instant>) {
    // A peer that only looks whether the port is open says nothing.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() != ErrorKind::InvalidData) {
        return;
    }
    METRICS.refuse(Refusal::Handshake);
    let mut next = next.lock().unwrap_or_else(PoisonError::into_inner);
    if *next <= Instant::now() {
        *next = Instant::now() + COMPLAIN_EVERY;
        tracing::warn!("refusing {from}, which does not speak TLS as tls.cluster requires: {error:#}");
    }
}
