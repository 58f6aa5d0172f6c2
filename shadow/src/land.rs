//! Copies of the chunks that a shadow's readers watch, served onward as their owners would.

use pvw_proto::{Message, v1};
use pvw_role::{Replica, Uplink};
use pvw_world::{Address, Patch, SpaceId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const RENEW_EVERY: Duration = Duration::from_millis(500);
const WATCH_LASTS: Duration = Duration::from_secs(2);
/// Further chunks are not fetched until some have gone.
const CHUNKS_MAX: usize = 1 << 18;

#[derive(Debug)]
struct Watched {
    replica: Replica,
    /// Each with when it last asked, and what it has.
    watchers: BTreeMap<Address, (Time, v1::ChunkStamp)>,
}

#[derive(Debug, Default)]
pub(crate) struct Land {
    chunks: BTreeMap<(SpaceId, Patch), Watched>,
    /// When the watches are next renewed, and the version of the topology at the last time.
    renewal: (Time, u64),
}

fn place_of(stamp: &v1::ChunkStamp) -> (SpaceId, Patch) {
    (SpaceId(stamp.space), stamp.chunk())
}

impl Land {
    pub fn watch(&mut self, now: Time, from: &Address, watch: v1::WatchChunks, uplink: &mut Uplink) {
        let mut new = Vec::new();
        for mut has in watch.chunks {
            if self.chunks.len() < CHUNKS_MAX && !self.chunks.contains_key(&place_of(&has)) {
                let replica = Replica::new(SpaceId(has.space), has.chunk());
                new.push(replica.stamp);
                self.chunks.insert(place_of(&has), Watched { replica, watchers: BTreeMap::new() });
            }
            let Some(Watched { replica, watchers }) = self.chunks.get_mut(&place_of(&has)) else { continue };
            replica.piece_for(0, &mut has).into_iter().for_each(|copy| uplink.post.send(from, Message::Chunk(copy)));
            watchers.insert(from.clone(), (now, has));
        }
        uplink.watch_chunks(new);
    }

    pub fn receive(&mut self, copy: &v1::ChunkCopy, uplink: &mut Uplink) {
        let watched = self.chunks.get_mut(&place_of(&copy.stamp.unwrap_or_default()));
        let Some(Watched { replica, watchers }) = watched else { return };
        replica.receive(copy, &uplink.topology);
        for (to, (_, has)) in watchers {
            replica.piece_for(0, has).into_iter().for_each(|copy| uplink.post.send(to, Message::Chunk(copy)));
        }
    }

    pub fn renew(&mut self, now: Time, uplink: &mut Uplink) {
        if now >= self.renewal.0 || uplink.topology.version != self.renewal.1 {
            self.renewal = (now + RENEW_EVERY, uplink.topology.version);
            self.chunks.retain(|_, Watched { watchers, .. }| {
                watchers.retain(|_, (asked, _)| now - *asked < WATCH_LASTS);
                !watchers.is_empty()
            });
            uplink.watch_chunks(self.chunks.values().map(|watched| watched.replica.stamp));
        }
    }
}
