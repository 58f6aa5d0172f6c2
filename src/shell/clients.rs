//! Clients' sockets. Tokio only accepts them; the proxy's threads then sweep them with non-blocking calls, which
//! costs far less than a task for each.

use super::driver::Hosted;
use super::websocket::WebSocket;
use anyhow::Result;
use pvw_proxy::{ConnectionId, Crew, Proxy, Sockets};
use pvw_role::Core;
use pvw_world::Time;
use rustix::net::{RecvFlags, SendFlags};
use std::io::{self, ErrorKind, IoSlice, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use tungstenite::protocol::frame::coding::CloseCode;

/// Up to this size, copying a write's two parts together is cheaper than a vectored call.
const JOINED_BYTES_MAX: usize = 8 << 10;
/// Linux heeds its limit on unsent bytes only when it starts a new segment, and this makes each write start one.
#[cfg(target_os = "linux")]
pub const SEND_FLAGS: SendFlags = SendFlags::EOR;
#[cfg(not(target_os = "linux"))]
pub const SEND_FLAGS: SendFlags = SendFlags::empty();

pub struct Stream {
    tcp: TcpStream,
    /// Only one thread has a connection at a time, so nobody waits for the lock.
    web: Option<Box<Mutex<WebSocket>>>,
}

impl Stream {
    pub fn new(tcp: TcpStream, web: Option<WebSocket>) -> Self {
        Self { tcp, web: web.map(|web| Box::new(web.into())) }
    }
}

pub struct HostedProxy {
    proxy: Proxy,
    streams: Streams,
}

struct Streams {
    by_connection: Vec<Option<Stream>>,
    /// The threads beside the proxy's own.
    pool: Option<rayon::ThreadPool>,
}

/// The sockets, as one thread has them.
struct Lent<'a> {
    by_connection: &'a [Option<Stream>],
    joined: Vec<u8>,
    closed: &'a mut Vec<ConnectionId>,
}

#[inline]
fn outcome(result: io::Result<usize>) -> Option<usize> {
    match result {
        Ok(bytes) => (bytes > 0).then_some(bytes),
        Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted).then_some(0),
    }
}

impl Sockets for Lent<'_> {
    // Inlined, and through rustix, so that no return has to be predicted between one system call and the next.
    #[inline(always)]
    fn read(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize> {
        let Stream { tcp: stream, web } = self.by_connection.get(connection.0)?.as_ref()?;
        if let Some(web) = web {
            return web.lock().ok()?.read(stream, buffer);
        }
        outcome(rustix::net::recv(stream, buffer, RecvFlags::empty()).map(|(bytes, _)| bytes).map_err(Into::into))
    }

    #[inline(always)]
    fn write(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize> {
        let Stream { tcp, web } = self.by_connection.get(connection.0)?.as_ref()?;
        let mut stream = tcp;
        if let Some(web) = web {
            return web.lock().ok()?.write(stream, own, shared);
        }
        if own.len() + shared.len() > JOINED_BYTES_MAX {
            return outcome(stream.write_vectored(&[IoSlice::new(own), IoSlice::new(shared)]));
        }
        self.joined.clear();
        self.joined.extend_from_slice(own);
        self.joined.extend_from_slice(shared);
        outcome(rustix::net::send(stream, &self.joined, SEND_FLAGS).map_err(Into::into))
    }

    fn flush(&mut self, connection: ConnectionId) -> bool {
        let Some(Some(Stream { tcp, web: Some(web) })) = self.by_connection.get(connection.0) else { return true };
        web.lock().ok().is_none_or(|mut web| web.flush(tcp))
    }

    fn close(&mut self, connection: ConnectionId) {
        if let Some(Some(Stream { tcp, web: Some(web) })) = self.by_connection.get(connection.0) {
            web.lock().into_iter().for_each(|mut web| web.close(tcp, CloseCode::Normal, ""));
        }
        self.closed.push(connection);
    }
}

impl Crew for Streams {
    fn hands(&self) -> usize {
        1 + self.pool.as_ref().map_or(0, rayon::ThreadPool::current_num_threads)
    }

    fn run<J: Send>(&mut self, jobs: Vec<J>, work: impl Fn(J, &mut dyn Sockets) + Sync) {
        let (by_connection, mut closed) = (&self.by_connection[..], vec![Vec::new(); jobs.len()]);
        let run = |(job, closed)| work(job, &mut Lent { by_connection, joined: Vec::new(), closed });
        let mut jobs = jobs.into_iter().zip(&mut closed);
        match self.pool.as_ref().filter(|_| jobs.len() > 1) {
            Some(pool) => pool.in_place_scope(|scope| {
                let own = jobs.next_back();
                jobs.for_each(|job| scope.spawn(|_| run(job)));
                own.into_iter().for_each(run);
            }),
            None => jobs.for_each(run),
        }
        closed.into_iter().flatten().for_each(|ConnectionId(index)| self.by_connection[index] = None);
    }
}

impl HostedProxy {
    /// With `threads` at 0, it has one for each core.
    pub fn new(proxy: Proxy, threads: usize) -> Result<Self> {
        let helpers = if threads == 0 { std::thread::available_parallelism()?.get() } else { threads } - 1;
        let pool = || rayon::ThreadPoolBuilder::new().num_threads(helpers).thread_name(|_| "sockets".into()).build();
        Ok(Self { proxy, streams: Streams { by_connection: Vec::new(), pool: (helpers > 0).then(pool).transpose()? } })
    }
}

impl Hosted for HostedProxy {
    type Own = Stream;

    fn core(&mut self) -> &mut dyn Core {
        &mut self.proxy
    }

    fn take(&mut self, now: Time, stream: Stream) {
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
