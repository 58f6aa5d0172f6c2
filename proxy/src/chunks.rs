//! Keeps a current copy of each chunk that any client has asked for, and shares the bytes for land among clients.

use pvw_feed::{Interest, Tier};
use pvw_proto::v1;
use pvw_role::{Change, Replica, Uplink};
use pvw_world::{Patch, PatchRect, SpaceId, Time, Topology};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Each watch also says what the proxy has, so this is how long a lost piece stays lost.
const RENEW_EVERY: Duration = Duration::from_millis(500);
/// For all clients together, so that a crowd which arrives at once cannot overrun a tick.
const BYTES_PER_TICK: usize = 2 << 20;

#[derive(Debug)]
struct Watched {
    replica: Replica,
    /// No other copy on this proxy has had it.
    edition: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Chunks {
    space: SpaceId,
    watched: BTreeMap<Patch, Watched>,
    editions: u64,
    unasked: Vec<Patch>,
    /// Since the last tick.
    pub changed: BTreeSet<Patch>,
    /// In this tick: the views of the clients that have land, and how many of those wait for their share.
    pub views: BTreeSet<(Patch, u32)>,
    pub hungry: usize,
    /// What each client may be sent in this tick.
    pub share: usize,
    /// When the watches are next renewed, and the version of the topology at the last time.
    renewal: (Time, u64),
}

impl Chunks {
    pub fn new(space: SpaceId) -> Self {
        Self { space, ..Self::default() }
    }

    /// Keeps the chunk while it is in any view, and gives it if it has come.
    pub fn want(&mut self, at: Patch) -> Option<(u64, &[u8])> {
        let Watched { replica, edition } = self.watched.entry(at).or_insert_with(|| {
            self.unasked.push(at);
            Watched { replica: Replica::new(self.space, at), edition: 0 }
        });
        (*edition > 0).then_some((*edition, &replica.bytes))
    }

    pub fn receive(&mut self, copy: v1::ChunkCopy, topology: &Topology) {
        let at = copy.stamp.unwrap_or_default().chunk();
        let Some(watched) = self.watched.get_mut(&at) else { return };
        let Some(change) = watched.replica.receive(&copy, topology) else { return };
        if change == Change::Replaced {
            self.editions += 1;
            watched.edition = self.editions;
        }
        self.changed.insert(at);
    }

    /// `hungry` counts those in all spaces.
    pub fn finish_tick(&mut self, now: Time, uplink: &mut Uplink, kib_per_s: u32, hungry: usize) {
        let tick = uplink.clock.as_ref().map_or(0.0, |clock| clock.tick_length().as_secs_f64());
        let (topology, views, mut asks) =
            (&uplink.topology, std::mem::take(&mut self.views), std::mem::take(&mut self.unasked));
        self.share = ((f64::from(kib_per_s) * 1024.0 * tick).ceil() as usize).min(BYTES_PER_TICK / hungry.max(1));
        (self.hungry, self.changed) = Default::default();
        if now >= self.renewal.0 || topology.version != self.renewal.1 {
            self.renewal = (now + RENEW_EVERY, topology.version);
            let seen =
                Interest::of(views.into_iter().map(|(centre, radius)| (PatchRect::around(centre, radius), Tier::ZERO)));
            self.watched.retain(|&at, _| seen.tier_of(at).is_some());
            // The new ones keep their order, which is nearest first.
            let new: BTreeSet<_> = asks.iter().copied().collect();
            asks.extend(self.watched.keys().filter(|at| !new.contains(at)));
        }
        uplink.watch_chunks(asks.iter().filter_map(|at| self.watched.get(at)).map(|watched| watched.replica.stamp));
    }
}
