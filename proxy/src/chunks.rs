//! Keeps a current copy of each chunk that any client has asked for.

use bytes::Bytes;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{CellId, Patch, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

/// Each watch also says which copy the proxy has, so this is how long a lost one stays lost.
const WATCH_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
struct Watched {
    stamp: v1::ChunkStamp,
    /// With a number that no other copy on this proxy has had.
    copy: Option<(u64, Bytes)>,
    is_wanted: bool,
    /// When it was last asked for, and under which version of the topology.
    asked: Option<(Time, u64)>,
}

#[derive(Debug, Default)]
pub(crate) struct Chunks {
    watched: BTreeMap<Patch, Watched>,
    editions: u64,
}

impl Chunks {
    /// Keeps the chunk for another tick, and gives it if it has come.
    pub fn want(&mut self, at: Patch) -> Option<(u64, &[u8])> {
        let watched = self.watched.entry(at).or_default();
        watched.is_wanted = true;
        watched.copy.as_ref().map(|(edition, blocks)| (*edition, &blocks[..]))
    }

    /// A copy counts if it continues the one held, or comes from whoever should own the land now.
    pub fn receive(&mut self, v1::ChunkCopy { stamp, blocks }: v1::ChunkCopy, topology: &Topology) {
        let stamp = stamp.unwrap_or_default();
        let at = Patch::new(stamp.x.into(), stamp.z.into());
        let Some(watched) = self.watched.get_mut(&at) else { return };
        let is_newer = if (stamp.cell, stamp.epoch) == (watched.stamp.cell, watched.stamp.epoch) {
            stamp.version > watched.stamp.version
        } else {
            let owner = topology.tree.land_owner(at);
            owner == CellId(stamp.cell)
                && topology.cells.get(&owner).is_some_and(|placement| placement.epoch.0 <= stamp.epoch)
        };
        if is_newer {
            watched.stamp = stamp;
            if watched.copy.as_ref().is_none_or(|(_, held)| *held != blocks) {
                self.editions += 1;
                watched.copy = Some((self.editions, Bytes::copy_from_slice(&blocks)));
            }
        }
    }

    pub fn finish_tick(&mut self, now: Time, uplink: &mut Uplink) {
        let (topology, mut by_owner) = (&uplink.topology, BTreeMap::<CellId, Vec<v1::ChunkStamp>>::new());
        self.watched.retain(|&at, watched| {
            if watched.is_wanted
                && watched.asked.is_none_or(|(last, version)| now - last >= WATCH_EVERY || version != topology.version)
            {
                watched.asked = Some((now, topology.version));
                by_owner.entry(topology.tree.land_owner(at)).or_default().push(v1::ChunkStamp {
                    x: at.x,
                    z: at.z,
                    ..watched.stamp
                });
            }
            std::mem::take(&mut watched.is_wanted)
        });
        for (owner, chunks) in by_owner {
            if let Some(host) = topology.host_of(owner) {
                uplink.post.send(host, Message::WatchChunks(v1::WatchChunks { cell: owner.0, chunks }));
            }
        }
    }
}
