//! Carries packets between processes, as gRPC streams: one connection for each peer, lane and direction.

use super::driver::{Inbox, Input};
use super::grpc::{self, PING_EVERY, PING_WAIT};
use super::security::Fresh;
use super::security::tls::{ClusterTls, Port};
use super::telemetry::metrics::METRICS;
use anyhow::Result;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;

use pvw_proto::v1::peer_client::PeerClient;
use pvw_proto::v1::peer_server::{Peer, PeerServer};
use pvw_proto::{Lane, v1};
use pvw_world::Address;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::transport::Endpoint;
use tonic::{Request, Response, Status, Streaming};

const PIECE_BYTES: usize = 1 << 20;
const PACKET_BYTES_MAX: usize = 128 << 20;
/// What may wait on one link. Beyond either limit packets are dropped, which every protocol above repairs.
const QUEUE_PACKETS_MAX: usize = 256;
const QUEUE_BYTES_MAX: usize = 16 << 20;
const CONNECT_WAIT: Duration = Duration::from_secs(2);
const PORT_CLOSES_WITHIN: Duration = Duration::from_millis(10);
const REDIAL_AFTER: Duration = Duration::from_millis(100);
const CLOSE_UNUSED_AFTER: Duration = Duration::from_secs(60);

struct Link {
    queue: mpsc::Sender<(Bytes, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    dialled: Instant,
    used: Instant,
}

/// One core's outgoing links.
pub struct Links<X> {
    runtime: Handle,
    inbox: Inbox<X>,
    pub tls: Option<Fresh<ClusterTls>>,
    open: BTreeMap<(Lane, Address), Link>,
    next_cleaning: Instant,
}

impl<X: Send + 'static> Links<X> {
    pub fn new(runtime: Handle, inbox: Inbox<X>, tls: Option<Fresh<ClusterTls>>) -> Self {
        Self { runtime, inbox, tls, open: BTreeMap::new(), next_cleaning: Instant::now() }
    }

    /// Never waits.
    pub fn send(&mut self, to: Address, lane: Lane, packet: &v1::Packet) {
        let now = Instant::now();
        if self.next_cleaning <= now {
            self.next_cleaning = now + CLOSE_UNUSED_AFTER;
            self.open.retain(|_, link| now - link.used < CLOSE_UNUSED_AFTER);
        }
        let watcher = || (lane == Lane::Control).then(|| self.inbox.clone());
        let dial = || dial(&self.runtime, &to, self.tls.clone(), watcher());
        let link = self.open.entry((lane, to.clone())).or_insert_with(dial);
        if link.queue.is_closed() && now - link.dialled >= REDIAL_AFTER {
            *link = dial();
        }
        link.used = now;
        // A packet larger than the whole queue goes alone.
        let room = link.room.clone().try_acquire_many_owned(packet.size().min(QUEUE_BYTES_MAX) as u32);
        match (link.queue.try_reserve(), room) {
            (Ok(slot), Ok(room)) => slot.send((packet.to_bytes(), room)),
            _ => _ = METRICS.dropped_packets.inc(),
        }
    }
}

/// `watcher` is told if the link ends because nothing listens there any more.
fn dial<X: Send + 'static>(
    runtime: &Handle,
    to: &Address,
    tls: Option<Fresh<ClusterTls>>,
    watcher: Option<Inbox<X>>,
) -> Link {
    let (queue, packets) = mpsc::channel::<(Bytes, _)>(QUEUE_PACKETS_MAX);
    let pieces = ReceiverStream::new(packets).flat_map(|(packet, _room)| {
        let starts = (0..packet.len()).step_by(PIECE_BYTES);
        futures_util::stream::iter(starts.map(move |start| {
            let end = packet.len().min(start + PIECE_BYTES);
            v1::LinkRequest { piece: packet.slice(start..end), more: end < packet.len() }
        }))
    });
    let to = to.clone();
    runtime.spawn(async move {
        let stream = async {
            let endpoint = match tls {
                Some(tls) => Endpoint::from_shared(format!("https://{to}"))?.tls_config(tls.get().links.clone())?,
                None => Endpoint::from_shared(format!("http://{to}"))?,
            };
            let endpoint = endpoint.tcp_nodelay(true).connect_timeout(CONNECT_WAIT);
            let channel =
                endpoint.http2_keep_alive_interval(PING_EVERY).keep_alive_timeout(PING_WAIT).connect().await?;
            anyhow::Ok(PeerClient::new(channel).link(pieces).await?)
        };
        if let Err(error) = stream.await {
            tracing::debug!("the link to {to} ended: {error:#}");
            // A dying process may close this connection a moment before its port.
            tokio::time::sleep(PORT_CLOSES_WITHIN).await;
            if let Some(watcher) = watcher
                && let Ok(Err(error)) =
                    tokio::time::timeout(CONNECT_WAIT, tokio::net::TcpStream::connect(to.as_str())).await
                && error.kind() == std::io::ErrorKind::ConnectionRefused
            {
                watcher.deliver(Input::Refused(to)).await;
            }
        }
    });
    Link { queue, room: Arc::new(Semaphore::new(QUEUE_BYTES_MAX)), dialled: Instant::now(), used: Instant::now() }
}

struct Receiver<X>(Inbox<X>);

#[tonic::async_trait]
impl<X: Send + 'static> Peer for Receiver<X> {
    async fn link(&self, request: Request<Streaming<v1::LinkRequest>>) -> Result<Response<v1::LinkResponse>, Status> {
        let (mut pieces, mut gathered) = (request.into_inner(), BytesMut::new());
        while let Some(v1::LinkRequest { mut piece, more }) = pieces.message().await? {
            if more || !gathered.is_empty() {
                if gathered.len() + piece.len() > PACKET_BYTES_MAX {
                    return Err(Status::resource_exhausted(format!("a packet has at most {PACKET_BYTES_MAX} bytes")));
                }
                gathered.extend_from_slice(&piece);
                if more {
                    continue;
                }
                piece = std::mem::take(&mut gathered).freeze();
            }
            let packet = v1::Packet::from_bytes(piece).map_err(|error| Status::invalid_argument(error.to_string()))?;
            self.0.deliver(Input::Packet(packet)).await.ok_or_else(|| Status::unavailable("it has stopped"))?;
        }
        Ok(Response::new(v1::LinkResponse {}))
    }
}

pub async fn serve<X: Send + 'static>(
    listener: TcpListener,
    inbox: Inbox<X>,
    tls: Option<Fresh<ClusterTls>>,
) -> Result<()> {
    grpc::serve(listener, Routes::new(PeerServer::new(Receiver(inbox))), tls, Port::Peers).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc::sync_channel;

    #[test]
    fn a_peer_that_stops_reading_holds_up_neither_the_sender_nor_its_other_links() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let peer = || {
            let (listener, (inbox, inputs)) =
                (runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap(), sync_channel(1));
            let address = Address::from(listener.local_addr().unwrap().to_string().as_str());
            runtime.spawn(serve::<()>(listener, Inbox(inbox), None));
            (address, inputs)
        };
        let ((stalled, _unread), (healthy, inputs)) = (peer(), peer());
        let mut links = Links::<()>::new(runtime.handle().clone(), Inbox(sync_channel(1).0), None);
        for topology in 0..24 {
            let packet = v1::Packet { from: "x".repeat(3 * PIECE_BYTES), topology, ..Default::default() };
            links.send(stalled.clone(), Lane::Play, &packet);
            links.send(healthy.clone(), Lane::Play, &packet);
            assert!(
                matches!(inputs.recv_timeout(Duration::from_secs(60)), Ok(Input::Packet(received)) if received == packet)
            );
        }
        assert!(
            links.open[&(Lane::Play, stalled)].room.available_permits() < 4 * PIECE_BYTES,
            "its queue is full, and no longer"
        );
    }
}
