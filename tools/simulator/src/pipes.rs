//! The connections between simulated clients and one proxy.

use crate::{Visitor, VisitorId};
use pvw_game::Game;
use pvw_proxy::{ConnectionId, SocketPool, Sockets};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

#[derive(Debug)]
pub(crate) struct Pipe {
    pub visitor: VisitorId,
    pub link: u64,
    /// Set once it is severed: how much more gets through to the client.
    pub bytes_left: Option<usize>,
}

pub(crate) struct Pipes<'a, G: Game> {
    pub now: Duration,
    pub connections: &'a mut BTreeMap<ConnectionId, Pipe>,
    pub visitors: &'a mut [Visitor<G>],
    /// Those that have been written to.
    pub touched: Vec<VisitorId>,
    /// In a run that measures: the time spent in here, which stands for socket calls.
    pub spent: Option<Duration>,
}

impl<G: Game> Pipes<'_, G> {
    fn timed<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let started = self.spent.map(|_| Instant::now());
        let outcome = call(self);
        self.spent = self.spent.zip(started).map(|(spent, started)| spent + started.elapsed());
        outcome
    }

    fn pull(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize> {
        let &Pipe { visitor, link, bytes_left: None } = self.connections.get(&connection)? else { return Some(0) };
        let Visitor { session, lag, .. } = &mut self.visitors[visitor.0];
        if let Some(lag) = lag {
            return Some(lag.pull(self.now, link, buffer)).filter(|&bytes| bytes > 0 || session.uses(link));
        }
        let bytes = session.outgoing(link).len().min(buffer.len());
        buffer[..bytes].copy_from_slice(&session.outgoing(link)[..bytes]);
        session.sent(link, bytes);
        session.uses(link).then_some(bytes)
    }

    fn push(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize> {
        let pipe = self.connections.get_mut(&connection)?;
        let visitor = &mut self.visitors[pipe.visitor.0];
        if self.spent.is_some() {
            // Copies for thousands of clients would push the proxy's own data out of the cache.
            [own, shared].into_iter().for_each(|bytes| visitor.session.receive(pipe.link, bytes, |_| {}));
            return Some(own.len() + shared.len());
        }
        let mut bytes = [own, shared].concat();
        let taken = if visitor.is_reading { bytes.len().min(visitor.bytes_per_write) } else { return Some(0) };
        bytes.truncate(taken.min(pipe.bytes_left.as_mut().map_or(usize::MAX, std::mem::take)));
        if !bytes.is_empty() {
            visitor.wiretap.iter_mut().for_each(|tap| tap.extend(&bytes));
            visitor.arrived.push((pipe.link, bytes));
            self.touched.push(pipe.visitor);
        }
        Some(taken)
    }
}

impl<G: Game> Sockets for Pipes<'_, G> {
    fn read(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize> {
        self.timed(|pipes| pipes.pull(connection, buffer))
    }

    fn write(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize> {
        self.timed(|pipes| pipes.push(connection, own, shared))
    }

    fn close(&mut self, connection: ConnectionId) {
        if let Some(Pipe { visitor, link, bytes_left: None }) = self.connections.remove(&connection) {
            self.visitors[visitor.0].closed.push(link);
        }
    }
}

impl<G: Game> SocketPool for Pipes<'_, G> {
    fn threads(&self) -> usize {
        2
    }

    fn run<J: Send>(&mut self, _: usize, jobs: Vec<J>, work: impl Fn(J, &mut dyn Sockets) + Sync) {
        jobs.into_iter().for_each(|job| work(job, self));
    }
}
