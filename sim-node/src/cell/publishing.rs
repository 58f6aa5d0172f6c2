//! Feeds out to proxies and neighbours, and ghosts in from neighbours.

use super::Cell;
use crate::env::Env;
use pvw_feed::{Interest, Publisher, Readers, Subscribers, Tier};
use pvw_proto::{Message, v1};
use pvw_world::{CellId, DVec3, Geometry, GridPoint, PATCH_METRES, Patch, PatchRect, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const REFERRAL_LASTS: Duration = Duration::from_millis(500);
/// The bounds, in ticks and metres, of the ghosts that are one patch out of range. They are exact before any is in range.
const MARGIN: (u64, f32) = (20, 2.0);
/// What a cell's viewers are told of its pressure, at least, while it is a knot.
const KNOT_PRESSURE: u8 = 2;

#[derive(Debug)]
pub(super) struct Audience {
    pub publisher: Publisher,
    pub subscribers: Subscribers,
    referrals: BTreeMap<u64, (v1::Strays, Time)>,
    /// The patches that the ghosts' interest was last laid around.
    watched_from: Vec<Patch>,
}

impl Audience {
    pub fn new() -> Self {
        let (subscribers, referrals, watched_from) = Default::default();
        Self { publisher: Publisher::new(Readers::Servers), subscribers, referrals, watched_from }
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
        let Audience { publisher, subscribers, referrals, .. } = &mut self.audience;
        publisher.publish(self.tick);
        subscribers.forget_lapsed(env.now);
        subscribers.grant(|_| true);
        referrals.retain(|_, (_, at)| env.now - *at < REFERRAL_LASTS);
        let is_knot = env.topology.cells.get(&self.id).is_some_and(|placement| placement.is_knot);
        let common = v1::Publication {
            cell: self.id.0,
            epoch: self.epoch.0,
            tick: self.tick.0,
            recovered: self.follows_crash,
            pressure: self.load.gauge.level().max(if is_knot { KNOT_PRESSURE } else { 0 }).into(),
            in_transit: self.handoffs.in_transit.iter().map(|id| id.to_bits()).collect(),
            extent: rows_around(publisher.occupied(), 1).reduce(PatchRect::union).map(Into::into),
            referrals: referrals.values().map(|&(strays, _)| strays).collect(),
            ..Default::default()
        };
        let is_quiet = self.entities.is_empty() && referrals.is_empty();
        subscribers.serve(publisher, &common, is_quiet, |to, tick| env.post.send(to, Message::Publication(tick)));
        self.announce_strays(env);
    }

    /// Those who watch a place far outside this cell's box do not subscribe here. The cell that covers it tells them to.
    fn announce_strays(&self, env: &mut Env<'_>) {
        let Some(reach) = env.topology.reach_of(self.id) else { return };
        let mut by_host = BTreeMap::<CellId, PatchRect>::new();
        for &patch in self.audience.publisher.occupied().iter().filter(|&&patch| !reach.contains(patch)) {
            let middle = GridPoint::corner_of(patch).metres() + DVec3::new(0.5, 0.0, 0.5) * PATCH_METRES;
            let rect = PatchRect::around(patch, 1);
            // A patch does not say where on a sphere it is, but everyone reads the root.
            let is_round = matches!(self.geometry, Geometry::Sphere(_));
            let host = if is_round { self.space.root() } else { env.topology.tree.locate(self.space, middle) };
            by_host.entry(host).and_modify(|all| *all = all.union(rect)).or_insert(rect);
        }
        for (host, rect) in by_host {
            env.send(host, Message::Strays(v1::Strays { owner: self.id.0, host: host.0, reach: Some(rect.into()) }));
        }
    }

    /// Keeps ghosts of all that is in range of an entity here, or will be once it has changed patch.
    pub(super) fn watch_neighbours(&mut self, env: &mut Env<'_>) {
        let (mut places, Audience { publisher, watched_from, .. }) = (self.scout(env), &mut self.audience);
        let places = if places.is_empty() {
            publisher.occupied()
        } else {
            places.extend(publisher.occupied());
            places.sort_unstable();
            places.dedup();
            &places
        };
        if places != *watched_from {
            places.clone_into(watched_from);
            let (radius, loose) = (Patch::radius_for(env.logic.nature().range), Tier::new(MARGIN.0, MARGIN.1));
            let rects = rows_around(watched_from, radius).flat_map(|rect| [(rect, Tier::ZERO), (rect.grown(1), loose)]);
            self.ghosts.set_interest(Interest::of(rects));
        }
        self.handoffs.in_transit.iter().for_each(|&id| self.ghosts.hold(id));
        self.ghosts.maintain(env.now, self.tick, env.topology, |host, subscribe| {
            env.post.send(host, Message::Subscribe(subscribe))
        });
        self.scouting.note_asked(self.ghosts.mark());
        self.ghosts.publisher().publish(self.tick);
    }
}
