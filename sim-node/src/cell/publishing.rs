//! Feeds out to proxies and neighbours, and ghosts in from neighbours.

use super::Cell;
use crate::env::Env;
use pvw_feed::{Interest, Publisher, Readers, Tier};
use pvw_proto::{Message, v1};
use pvw_world::{Address, CellId, DVec3, GridPoint, PATCH_METRES, Patch, PatchRect, Tick, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// Mirrors renew once a second.
const SUBSCRIPTION_LASTS: Duration = Duration::from_secs(4);
const REFERRAL_LASTS: Duration = Duration::from_millis(500);
/// An empty cell tells its neighbours so only this often. Proxies hear every tick, because their frames wait for it.
const QUIET_TICKS: u64 = 10;

#[derive(Debug, Default)]
struct Subscription {
    stream: u64,
    revision: u64,
    wanted: Interest,
    /// What the last publication served, if that differs.
    given: Option<Interest>,
    last_sent: Option<Tick>,
    renewed: Time,
}

#[derive(Debug)]
pub(super) struct Audience {
    pub publisher: Publisher,
    /// By process, and by the cell there whose ghosts it is for.
    subscriptions: BTreeMap<(Address, u64), Subscription>,
    referrals: BTreeMap<u64, (v1::Strays, Time)>,
    /// The patches that the ghosts' interest was last laid around.
    watched_from: Vec<Patch>,
}

impl Audience {
    pub fn new() -> Self {
        let (subscriptions, referrals, watched_from) = Default::default();
        Self { publisher: Publisher::new(Readers::Servers), subscriptions, referrals, watched_from }
    }

    pub fn is_empty(&self) -> bool {
        self.subscriptions.is_empty()
    }

    pub fn subscribe(&mut self, now: Time, from: &Address, request: v1::Subscribe) {
        let key = (from.clone(), request.reader);
        if request.runs.is_empty() {
            self.subscriptions.remove(&key);
            return;
        }
        let subscription = self.subscriptions.entry(key).or_default();
        if subscription.stream != request.stream {
            *subscription = Subscription { stream: request.stream, ..Subscription::default() };
        }
        subscription.renewed = now;
        if request.revision > subscription.revision {
            subscription.revision = request.revision;
            let before = std::mem::replace(&mut subscription.wanted, Interest::from_message(&request.runs));
            subscription.given.get_or_insert(before);
        }
    }

    pub fn refer(&mut self, now: Time, strays: v1::Strays) {
        self.referrals.insert(strays.owner, (strays, now));
    }
}

/// One rectangle for each run of patches that lie side by side.
pub(super) fn rows_around(sorted: &[Patch], radius: u32) -> impl Iterator<Item = PatchRect> {
    let runs = sorted.chunk_by(|one, next| one.z == next.z && one.x + 1 == next.x);
    runs.map(move |run| PatchRect::around(run[0], radius).union(PatchRect::around(run[run.len() - 1], radius)))
}

impl Cell {
    pub(super) fn publish(&mut self, env: &mut Env<'_>) {
        let Audience { publisher, subscriptions, referrals, .. } = &mut self.audience;
        publisher.publish(self.tick);
        subscriptions.retain(|_, subscription| env.now - subscription.renewed < SUBSCRIPTION_LASTS);
        referrals.retain(|_, (_, at)| env.now - *at < REFERRAL_LASTS);
        let common = v1::Publication {
            cell: self.id.0,
            epoch: self.epoch.0,
            tick: self.tick.0,
            recovered: self.follows_crash,
            pressure: self.load.gauge.level().into(),
            in_transit: self.handoffs.in_transit.iter().map(|id| id.to_bits()).collect(),
            extent: rows_around(publisher.occupied(), 1).reduce(PatchRect::union).map(Into::into),
            referrals: referrals.values().map(|&(strays, _)| strays).collect(),
            ..Default::default()
        };
        let is_quiet = self.entities.is_empty() && referrals.is_empty();
        for ((address, reader), subscription) in subscriptions {
            let Subscription { stream, revision, last_sent: previous, .. } = *subscription;
            let (given, mut batches) = (subscription.given.take(), Vec::new());
            publisher.write(given.as_ref().unwrap_or(&subscription.wanted), &subscription.wanted, &mut batches);
            let has_heard_lately = *reader != 0 && previous.is_some_and(|last| self.tick - last < QUIET_TICKS);
            if is_quiet && batches.is_empty() && given.is_none() && has_heard_lately {
                continue;
            }
            subscription.last_sent = Some(self.tick);
            let (previous, batches) = (previous.map(|tick| tick.0), batches.into());
            let publication =
                v1::Publication { reader: *reader, stream, revision, previous, batches, ..common.clone() };
            env.post.send(address, Message::Publication(publication));
        }
        self.announce_strays(env);
    }

    /// Those who watch a place far outside this cell's box do not subscribe here. The cell that covers it tells them to.
    fn announce_strays(&self, env: &mut Env<'_>) {
        let Some(reach) = env.topology.reach_of(self.id) else { return };
        let mut by_host = BTreeMap::<CellId, PatchRect>::new();
        for &patch in self.audience.publisher.occupied().iter().filter(|&&patch| !reach.contains(patch)) {
            let middle = GridPoint::corner_of(patch).metres() + DVec3::new(0.5, 0.0, 0.5) * PATCH_METRES;
            let rect = PatchRect::around(patch, 1);
            by_host.entry(env.topology.tree.locate(middle)).and_modify(|all| *all = all.union(rect)).or_insert(rect);
        }
        for (host, rect) in by_host {
            env.send(host, Message::Strays(v1::Strays { owner: self.id.0, host: host.0, reach: Some(rect.into()) }));
        }
    }

    /// Keeps ghosts of all that is in range of an entity here, or will be once it has changed patch.
    pub(super) fn watch_neighbours(&mut self, env: &mut Env<'_>) {
        let Audience { publisher, watched_from, .. } = &mut self.audience;
        if publisher.occupied() != *watched_from {
            publisher.occupied().clone_into(watched_from);
            let radius = Patch::radius_for(env.logic.nature().range) + 1;
            let rects = rows_around(watched_from, radius).map(|rect| (rect, Tier::ZERO));
            self.ghosts.set_interest(Interest::of(rects));
        }
        self.handoffs.in_transit.iter().for_each(|&id| self.ghosts.hold(id));
        self.ghosts.maintain(env.now, self.tick, env.topology, |host, subscribe| {
            env.post.send(host, Message::Subscribe(subscribe))
        });
        self.ghosts.publisher().publish(self.tick);
    }
}
