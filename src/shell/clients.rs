//! Clients' sockets. Tokio only accepts them; the proxy's thread then sweeps them with non-blocking calls, which
//! costs far less than a task for each.

use super::driver::{Hosted, Inbox, Input};
use pvw_proxy::{ConnectionId, Proxy, Sockets};
use pvw_role::Core;
use pvw_world::Time;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// After an error such as running out of files, which only time can cure.
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(200);

pub struct HostedProxy {
    proxy: Proxy,
    streams: Streams,
}

/// By connection.
#[derive(Default)]
struct Streams(Vec<Option<TcpStream>>);

impl Streams {
    fn with(
        &mut self,
        connection: ConnectionId,
        call: impl FnOnce(&mut TcpStream) -> io::Result<usize>,
    ) -> Option<usize> {
        match call(self.0.get_mut(connection.0)?.as_mut()?) {
            Ok(bytes) => (bytes > 0).then_some(bytes),
            Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted).then_some(0),
        }
    }
}

impl Sockets for Streams {
    fn read(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize> {
        self.with(connection, |stream| stream.read(buffer))
    }

    fn write(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize> {
        self.with(connection, |stream| stream.write_vectored(&[IoSlice::new(own), IoSlice::new(shared)]))
    }

    fn close(&mut self, connection: ConnectionId) {
        self.0[connection.0] = None;
    }
}

impl HostedProxy {
    pub fn new(proxy: Proxy) -> Self {
        Self { proxy, streams: Streams::default() }
    }
}

impl Hosted for HostedProxy {
    type Own = TcpStream;

    fn core(&mut self) -> &mut dyn Core {
        &mut self.proxy
    }

    fn take(&mut self, now: Time, stream: TcpStream) {
        let ConnectionId(index) = self.proxy.connect(now);
        self.streams.0.resize_with(self.streams.0.len().max(index + 1), || None);
        self.streams.0[index] = Some(stream);
    }

    fn finish_turn(&mut self, now: Time) {
        self.proxy.sweep(now, &mut self.streams);
    }

    fn stop(&mut self, now: Time) {
        self.proxy.stop(now);
    }

    fn drain(&mut self, _: Time) {
        self.proxy.drain();
    }

    fn has_stopped(&self) -> bool {
        self.proxy.has_stopped()
    }
}

pub async fn accept(listener: tokio::net::TcpListener, inbox: Inbox<TcpStream>) -> anyhow::Result<()> {
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).and_then(|()| stream.into_std()))
        {
            Ok(stream) => {
                if inbox.deliver(Input::Own(stream)).await.is_none() {
                    return Ok(());
                }
            }
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(ACCEPT_AGAIN_AFTER).await;
            }
        }
    }
}
