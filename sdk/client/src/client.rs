//! A session on TCP sockets.

use crate::builder::fresh_visit;
use crate::socket::Socket;
use crate::{Builder, Error, Session, Trust};
use pvw_game::Game;
use std::io::{self, ErrorKind};
use std::ops::{Deref, DerefMut};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const READ_BYTES: usize = 32 << 10;
/// One pump reads at most this many times, so that it returns however much is coming.
const READS_MAX: usize = 64;

thread_local! {
    /// Shared by a thread's clients, so that thousands of bots neither clear one each tick nor push each other's out of
    /// the cache.
    static BUFFER: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) };
}

struct Connection {
    link: u64,
    address: String,
    /// Opened on a thread of its own, so that no pump waits for it.
    opening: Option<JoinHandle<io::Result<Socket>>>,
    socket: Option<Socket>,
}

/// A visit to a world. It resumes by itself, through any proxy, when its connection is lost or it is asked to move.
/// It dereferences to its [`Session`].
pub struct Client<G: Game> {
    session: Session<G>,
    last_address: String,
    connect_wait: Duration,
    trust: Option<Trust>,
    connections: Vec<Connection>,
    started: Instant,
}

impl<G: Game> Client<G> {
    pub(crate) fn open(
        mut session: Session<G>,
        Builder { addresses, connect_wait, trust, .. }: Builder<G>,
    ) -> Result<Self, Error> {
        session.addresses.clone_from(&addresses);
        let none = Err(io::Error::other("no address was given"));
        let open = |one: &String| Ok((Socket::open(one, connect_wait, trust.as_ref())?, one.clone()));
        let opened = addresses.iter().fold(none, |opened, one| opened.or_else(|_| open(one)));
        let (socket, address) = opened.map_err(|cause| Error::Connect { address: addresses.join(","), cause })?;
        let first = Connection {
            link: session.poll_dial().unwrap_or_default(),
            address: address.clone(),
            opening: None,
            socket: Some(socket),
        };
        let mut client = Self {
            session,
            last_address: address,
            connect_wait,
            trust,
            connections: vec![first],
            started: Instant::now(),
        };
        client.flush();
        Ok(client)
    }

    /// Sends what is queued, and takes in what has come. If nothing has, it waits for up to `wait`.
    /// Call it at least once a second, or the proxy will take the connection for lost.
    pub fn pump(&mut self, wait: Duration) {
        self.pump_with(wait, &mut |_| {});
    }

    /// Calls `after_frame` with the state as each frame left it. Internal to pvw.
    #[doc(hidden)]
    pub fn pump_with(&mut self, wait: Duration, after_frame: &mut dyn FnMut(&mut Session<G>)) {
        self.session.advance(self.started.elapsed());
        self.keep_connected();
        self.flush();
        if !wait.is_zero() {
            self.wait(wait);
        }
        for connection in &mut self.connections {
            let Some(socket) = &mut connection.socket else { continue };
            let mut buffer = BUFFER.take();
            buffer.resize(READ_BYTES, 0);
            let outcome = read(socket, connection.link, &mut buffer, &mut self.session, after_frame);
            BUFFER.set(buffer);
            if let Err(error) = outcome {
                self.session.lose(connection.link, &format!("{}: {error}", connection.address));
            }
        }
    }

    /// Sends what is queued, as far as the socket has room, and reads nothing.
    pub fn flush(&mut self) {
        for Connection { link, socket, .. } in &mut self.connections {
            // A failure shows in the next read, after any goodbye that explains it.
            if let Some(socket) = socket
                && let Ok(bytes) = socket.write(self.session.outgoing(*link))
            {
                self.session.sent(*link, bytes);
            }
        }
    }

    /// Closes its sockets, as a network fault would. Internal to pvw.
    #[doc(hidden)]
    pub fn hang_up(&mut self) {
        self.connections.drain(..).for_each(|connection| self.session.lose(connection.link, "it hung up"));
    }

    fn keep_connected(&mut self) {
        self.connections.retain_mut(|connection| {
            match connection.opening.take_if(|thread| thread.is_finished()).and_then(|thread| thread.join().ok()) {
                Some(Ok(socket)) => connection.socket = Some(socket),
                Some(Err(error)) => self.session.lose(connection.link, &format!("{}: {error}", connection.address)),
                None => {}
            }
            self.session.uses(connection.link)
        });
        if self.session.take_redirect() {
            fresh_visit().into_iter().for_each(|visit| self.session.set_visit(visit));
        }
        if let Some(link) = self.session.poll_dial() {
            let address = self.session.choose_address(&self.session.addresses.clone(), &self.last_address);
            self.last_address.clone_from(&address);
            let (target, wait, trust) = (address.clone(), self.connect_wait, self.trust.clone());
            self.connections.push(Connection {
                link,
                address,
                opening: std::thread::Builder::new().spawn(move || Socket::open(&target, wait, trust.as_ref())).ok(),
                socket: None,
            });
        }
    }

    fn wait(&mut self, wait: Duration) {
        match &mut self.connections[..] {
            [Connection { socket: Some(socket), .. }] => socket.wait(wait),
            _ => std::thread::sleep(wait.min(Duration::from_millis(5))),
        }
        self.session.advance(self.started.elapsed());
    }
}

fn read<G: Game>(
    socket: &mut Socket,
    link: u64,
    buffer: &mut [u8],
    session: &mut Session<G>,
    after_frame: &mut dyn FnMut(&mut Session<G>),
) -> io::Result<()> {
    for _ in 0..READS_MAX {
        if !session.wants_more() {
            break;
        }
        match socket.read(buffer) {
            Ok(0) => return Err(io::Error::other("the server closed the connection")),
            Ok(bytes) => {
                session.receive(link, &buffer[..bytes], &mut *after_frame);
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
