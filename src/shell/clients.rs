//! Clients' sockets. Tokio only accepts them; the proxy's threads then sweep them with non-blocking calls, which
//! costs far less than a task for each.

use super::driver::{Hosted, Inbox, Input};
use anyhow::Result;
use pvw_proxy::{ConnectionId, Crew, Proxy, Sockets};
use pvw_role::Core;
use pvw_world::Time;
use rayon::prelude::*;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// After an error such as running out of files, which only time can cure.
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(200);
/// Up to this size, copying a write's two parts together is cheaper than a vectored call.
const JOINED_BYTES_MAX: usize = 8 << 10;
/// Fewer jobs than this are done before other threads have woken.
const PARALLEL_JOBS_MIN: usize = 4;

pub struct HostedProxy {
    proxy: Proxy,
    streams: Streams,
}

struct Streams {
    by_connection: Vec<Option<TcpStream>>,
    /// `None` if there is only the proxy's own thread.
    pool: Option<rayon::ThreadPool>,
}

/// The sockets, as one thread has them.
struct Lent<'a> {
    by_connection: &'a [Option<TcpStream>],
    joined: Vec<u8>,
    closed: Vec<ConnectionId>,
}

fn outcome(result: io::Result<usize>) -> Option<usize> {
    match result {
        Ok(bytes) => (bytes > 0).then_some(bytes),
        Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted).then_some(0),
    }
}

impl Sockets for Lent<'_> {
    fn read(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize> {
        outcome(self.by_connection.get(connection.0)?.as_ref()?.read(buffer))
    }

    fn write(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize> {
        let mut stream = self.by_connection.get(connection.0)?.as_ref()?;
        if own.len() + shared.len() > JOINED_BYTES_MAX {
            return outcome(stream.write_vectored(&[IoSlice::new(own), IoSlice::new(shared)]));
        }
        self.joined.clear();
        self.joined.extend_from_slice(own);
        self.joined.extend_from_slice(shared);
        outcome(stream.write(&self.joined))
    }

    fn close(&mut self, connection: ConnectionId) {
        self.closed.push(connection);
    }
}

impl Crew for Streams {
    fn run<J: Send>(&mut self, jobs: Vec<J>, work: impl Fn(J, &mut dyn Sockets) + Sync) {
        let by_connection = &self.by_connection[..];
        let lend = || Lent { by_connection, joined: Vec::new(), closed: Vec::new() };
        let run = |mut lent, job| {
            work(job, &mut lent);
            lent
        };
        let closed: Vec<_> = match self.pool.as_ref().filter(|_| jobs.len() >= PARALLEL_JOBS_MIN) {
            Some(pool) => {
                pool.install(|| jobs.into_par_iter().fold(lend, run).flat_map_iter(|lent| lent.closed).collect())
            }
            None => jobs.into_iter().fold(lend(), run).closed,
        };
        closed.into_iter().for_each(|ConnectionId(index)| self.by_connection[index] = None);
    }
}

impl HostedProxy {
    /// With `threads` at 0, it has one for each core.
    pub fn new(proxy: Proxy, threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "sockets".into()).build()?;
        let pool = Some(pool).filter(|pool| pool.current_num_threads() > 1);
        Ok(Self { proxy, streams: Streams { by_connection: Vec::new(), pool } })
    }
}

impl Hosted for HostedProxy {
    type Own = TcpStream;

    fn core(&mut self) -> &mut dyn Core {
        &mut self.proxy
    }

    fn take(&mut self, now: Time, stream: TcpStream) {
        let (ConnectionId(index), streams) = (self.proxy.connect(now), &mut self.streams.by_connection);
        streams.resize_with(streams.len().max(index + 1), || None);
        streams[index] = Some(stream);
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

fn prepare(stream: tokio::net::TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    // The kernel would otherwise take megabytes for a slow client, and the proxy could neither notice nor drop them.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_notsent_lowat(64 << 10)?;
    stream.into_std()
}

pub async fn accept(listener: tokio::net::TcpListener, inbox: Inbox<TcpStream>) -> Result<()> {
    loop {
        match listener.accept().await.and_then(|(stream, _)| prepare(stream)) {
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
