//! The proxy: it holds clients' connections, and hides the cluster from them. Start at [`Proxy`].
//!
//! It runs no game logic and owns no entity. Internal to pvw.

mod admission;
mod chunks;
mod client;
mod clients;
mod events;
mod focus;
mod load;
mod node;
mod outflow;
mod pins;
mod private;
mod schedule;
mod session;
mod shedding;
mod uploads;
mod viewer;
mod views;

pub use node::Proxy;

/// A client's connection. The number is used again once the proxy has closed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(pub usize);

/// The clients' sockets, lent to the proxy for one job. No call waits.
pub trait Sockets {
    /// How many bytes were read, or `None` if the connection has ended.
    fn read(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize>;

    /// Writes the client's own bytes and then those that it shares with others, as far as there is room.
    /// Returns how many that was, or `None` if the connection has ended.
    fn write(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize>;

    fn close(&mut self, connection: ConnectionId);
}

/// Whoever has the sockets and the threads.
pub trait Crew {
    /// Does `work` on every job, in any order or at once. No two jobs use the same connection.
    fn run<J: Send>(&mut self, jobs: Vec<J>, work: impl Fn(J, &mut dyn Sockets) + Sync);
}
