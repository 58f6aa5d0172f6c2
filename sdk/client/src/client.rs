//! A session on a TCP socket.

use crate::{Error, Session};
use pvw_game::Game;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

const CONNECT_WAIT: Duration = Duration::from_secs(10);
const READ_BYTES: usize = 32 << 10;
/// One pump reads at most this many times, so that it returns however much is coming.
const READS_MAX: usize = 64;

/// A connection to a world. It dereferences to its [`Session`].
pub struct Client<G: Game> {
    session: Session<G>,
    socket: TcpStream,
    started: Instant,
}

impl<G: Game> Client<G> {
    /// Connects to a proxy at `host:port` and asks to join. [`Event::Joined`](crate::Event::Joined) follows.
    pub fn connect(address: &str, name: &str, options: &G::Join) -> Result<Self, Error> {
        let session = Session::new(name, options)?;
        let socket = open(address).map_err(|cause| Error::Connect { address: address.into(), cause })?;
        let mut client = Self { session, socket, started: Instant::now() };
        client.flush();
        Ok(client)
    }

    /// Sends what is queued, and takes in what has come. If nothing has, it waits for up to `wait`.
    pub fn pump(&mut self, wait: Duration) {
        self.pump_with(wait, &mut |_| {});
    }

    /// Calls `after_frame` with the state as each frame left it. Internal to pvw.
    #[doc(hidden)]
    pub fn pump_with(&mut self, wait: Duration, after_frame: &mut dyn FnMut(&mut Session<G>)) {
        self.session.advance(self.started.elapsed());
        self.flush();
        let outcome = if wait.is_zero() { Ok(()) } else { self.wait(wait) };
        if let Err(error) = outcome.and_then(|()| self.read(after_frame)) {
            self.session.end(&format!("the connection ended: {error}"));
        }
    }

    /// Sends what is queued, as far as the socket has room, and reads nothing.
    pub fn flush(&mut self) {
        // A failure shows in the next read, after any goodbye that explains it.
        if !self.session.outgoing().is_empty()
            && let Ok(bytes) = self.socket.write(self.session.outgoing())
        {
            self.session.sent(bytes);
        }
    }

    fn wait(&mut self, wait: Duration) -> io::Result<()> {
        self.socket.set_nonblocking(false)?;
        self.socket.set_read_timeout(Some(wait))?;
        // Whatever it finds, the read that follows finds too.
        let _ = self.socket.peek(&mut [0]);
        self.session.advance(self.started.elapsed());
        self.socket.set_nonblocking(true)
    }

    fn read(&mut self, after_frame: &mut dyn FnMut(&mut Session<G>)) -> io::Result<()> {
        let mut buffer = [0; READ_BYTES];
        for _ in 0..READS_MAX {
            if !self.session.wants_more() {
                break;
            }
            match self.socket.read(&mut buffer) {
                Ok(0) => return Err(io::Error::other("the server closed it")),
                Ok(bytes) => {
                    self.session.receive(&buffer[..bytes], &mut *after_frame);
                    if bytes < READ_BYTES {
                        break;
                    }
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn open(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for candidate in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_WAIT));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

impl<G: Game> Deref for Client<G> {
    type Target = Session<G>;

    fn deref(&self) -> &Session<G> {
        &self.session
    }
}

impl<G: Game> DerefMut for Client<G> {
    fn deref_mut(&mut self) -> &mut Session<G> {
        &mut self.session
    }
}
