//! All clients, in shards that can be swept at the same time.

use crate::client::{Client, Intake, Scene};
use crate::uploads::Uploads;
use crate::{ConnectionId, Crew, Sockets};
use pvw_feed::Handle;
use pvw_world::{SessionId, Tick, Time};
use std::collections::BTreeSet;
use std::ops::Range;

/// Within a shard, all socket calls are made in one run and all other work in another. A call leaves the caches and
/// the branch predictors cold, and work between two calls pays for that every time.
const SHARD_CLIENTS: usize = 128;
/// One read of this much a tick is all that a client can send.
const READ_BYTES: usize = 16 << 10;

/// Reused from client to client, so that a tick allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    pub asides: Vec<u8>,
    pub nearest: Vec<(f32, Handle)>,
}

#[derive(Debug, Default)]
struct Shard {
    clients: Vec<Option<Client>>,
    received: Vec<u8>,
    /// The clients whose bytes are in `received`, and where.
    reads: Vec<(usize, Range<usize>)>,
    scratch: Scratch,
    uploads: Uploads,
    knocks: Vec<ConnectionId>,
    finished: Vec<(ConnectionId, Option<SessionId>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Clients {
    shards: Vec<Shard>,
    vacant: BTreeSet<usize>,
    len: usize,
}

impl Clients {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn insert(&mut self, now: Time) -> ConnectionId {
        let index = self.vacant.pop_first().unwrap_or(self.len);
        self.shards.resize_with(self.shards.len().max(index / SHARD_CLIENTS + 1), Shard::default);
        let (clients, place) = (&mut self.shards[index / SHARD_CLIENTS].clients, index % SHARD_CLIENTS);
        clients.resize_with(clients.len().max(place + 1), || None);
        clients[place] = Some(Client::new(now, ConnectionId(index)));
        self.len += 1;
        ConnectionId(index)
    }

    pub fn get_mut(&mut self, ConnectionId(index): ConnectionId) -> Option<&mut Client> {
        self.shards.get_mut(index / SHARD_CLIENTS)?.clients.get_mut(index % SHARD_CLIENTS)?.as_mut()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Client> {
        self.shards.iter_mut().flat_map(|shard| shard.clients.iter_mut().flatten())
    }

    fn sweep(
        &mut self,
        crew: &mut impl Crew,
        uploads: &mut Uploads,
        work: impl Fn(&mut Shard, &mut dyn Sockets) + Sync,
    ) {
        crew.run(self.shards.iter_mut().collect(), work);
        self.shards.iter_mut().for_each(|shard| uploads.take_from(&mut shard.uploads));
    }

    /// Reads every socket once. Returns the connections that have said hello.
    pub fn read(&mut self, now: Time, tick: Tick, crew: &mut impl Crew, uploads: &mut Uploads) -> Vec<ConnectionId> {
        self.sweep(crew, uploads, |shard, sockets| shard.read(now, tick, sockets));
        self.shards.iter_mut().flat_map(|shard| shard.knocks.drain(..)).collect()
    }

    /// Writes every socket once. Returns the connections that are over, each with any session that it had.
    pub fn write(
        &mut self,
        now: Time,
        scene: Option<&Scene<'_>>,
        crew: &mut impl Crew,
        uploads: &mut Uploads,
    ) -> Vec<(ConnectionId, Option<SessionId>)> {
        self.sweep(crew, uploads, |shard, sockets| shard.write(now, scene, sockets));
        let finished: Vec<_> = self.shards.iter_mut().flat_map(|shard| shard.finished.drain(..)).collect();
        self.vacant.extend(finished.iter().map(|(ConnectionId(index), _)| index));
        self.len -= finished.len();
        finished
    }
}

impl Shard {
    fn read(&mut self, now: Time, tick: Tick, sockets: &mut dyn Sockets) {
        self.received.resize(READ_BYTES * 3 / 2, 0);
        let mut filled = 0;
        for place in 0..self.clients.len() {
            let Some(client) = &mut self.clients[place] else { continue };
            let bytes = client.receive(now, sockets, &mut self.received[filled..][..READ_BYTES]);
            self.reads.extend((bytes > 0).then_some((place, filled..filled + bytes)));
            filled += bytes;
            if self.received.len() - filled < READ_BYTES {
                self.take_messages(now, tick);
                filled = 0;
            }
        }
        self.take_messages(now, tick);
    }

    fn take_messages(&mut self, now: Time, tick: Tick) {
        let mut intake = Intake { now, tick, uploads: &mut self.uploads, knocks: &mut self.knocks };
        for (place, bytes) in self.reads.drain(..) {
            self.clients[place].iter_mut().for_each(|client| client.take(&self.received[bytes.clone()], &mut intake));
        }
    }

    fn write(&mut self, now: Time, scene: Option<&Scene<'_>>, sockets: &mut dyn Sockets) {
        if let Some(scene) = scene {
            self.clients.iter_mut().flatten().for_each(|client| client.add_asides(scene, &mut self.scratch));
        }
        self.clients.iter_mut().flatten().for_each(|client| client.write(now, scene, sockets));
        for place in &mut self.clients {
            place.iter_mut().for_each(|client| client.pursue(now, &mut self.uploads));
            let finished = place.take_if(|client| client.is_finished(now));
            self.finished.extend(finished.map(|client| (client.id, client.session.map(|session| session.id))));
        }
    }
}
