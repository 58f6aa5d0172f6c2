//! Feeds out to proxies and neighbours, and ghosts in from neighbours. Handlers see others only through these.

mod prefetch;

pub(super) use prefetch::patches_ahead;

use super::resting::Resting;
use crate::entities::{Entities, Entity};
use crate::env::Env;
use crate::ledger::Ledger;
use prefetch::Prefetch;
use pvw_feed::{
    Appearance, Delay, Departure, EntitySnapshot, Handle, Interest, Mirror, Placing, Publisher, Subscribers, Tier,
};
use pvw_game::{Component, Extent, Neighbour};
use pvw_proto::{Message, v1};
use pvw_world::{
    Address, CellId, DVec3, EntityId, Geometry, GridPoint, PATCH_METRES, PackedOrientation, Patch, PatchRect, Pose,
    SpaceId, Tick, Time,
};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const REFERRAL_LASTS: Duration = Duration::from_millis(500);
/// The bounds, in ticks and metres, of the ghosts that are one patch out of range. They are exact before any is in range.
const MARGIN: (u64, f32) = (20, 2.0);
/// What a cell's viewers are told of its pressure, at least, while it is a knot.
const KNOT_PRESSURE: u8 = 2;

pub(super) struct Replication {
    space: SpaceId,
    geometry: Geometry,
    follows_crash: bool,
    publisher: Publisher,
    subscribers: Subscribers,
    /// By their owner: other cells' entities inside this one's box, and when that was last said.
    referrals: BTreeMap<u64, (v1::Referral, Time)>,
    ghosts: Mirror,
    /// The patches that the ghosts' interest was last laid around.
    watched_from: Vec<Patch>,
    prefetch: Prefetch,
}

/// One rectangle for each run of patches that lie side by side.
pub(super) fn rows_around(sorted: &[Patch], radius: u32) -> impl Iterator<Item = PatchRect> {
    let runs = sorted.chunk_by(|one, next| one.z == next.z && one.x + 1 == next.x);
    runs.map(move |run| PatchRect::around(run[0], radius).union(PatchRect::around(run[run.len() - 1], radius)))
}

impl Replication {
    pub fn new(cell: CellId, (space, geometry): (SpaceId, Geometry), nonce: u64, follows_crash: bool) -> Self {
        Self {
            space,
            geometry,
            follows_crash,
            publisher: Publisher::for_servers(),
            subscribers: Subscribers::default(),
            referrals: BTreeMap::new(),
            ghosts: Mirror::of_ghosts(cell, space, nonce),
            watched_from: Vec::new(),
            prefetch: Prefetch::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.subscribers.is_empty() && self.ghosts.is_idle()
    }

    // ---- The cell's own entities ----

    pub fn show(&mut self, snapshot: EntitySnapshot) -> Handle {
        self.publisher.insert(snapshot)
    }

    pub fn hide(&mut self, shown: Handle, why: Departure) {
        self.publisher.remove(shown, why);
    }

    /// So that it does not blink before its new cell's feed has it.
    pub fn turn_into_ghost(&mut self, shown: Handle, owner: CellId, now: Time, tick: Tick) {
        self.ghosts.adopt(now, tick, self.publisher.remove(shown, Departure::HandedOff(owner)));
    }

    /// `after` is given how it has looked.
    pub fn restyle(&mut self, shown: Handle, after: impl FnOnce(Appearance) -> Appearance) {
        self.publisher.set_appearance(shown, after(self.publisher.get(shown).appearance.clone()), Delay::NONE);
    }

    /// With no tick, it is shown to all at once, whatever their bounds.
    #[inline(always)]
    pub fn move_to(&mut self, shown: Handle, pose: &Pose, has_turned: bool, tick: Option<Tick>) {
        let delay = tick.map_or(Delay::Unknown, |tick| Delay::Within(tick, Tier::ZERO));
        self.publisher.set_point(shown, GridPoint::nearest(pose.position), delay);
        if has_turned {
            self.publisher.set_orientation(shown, PackedOrientation::pack(pose.orientation), delay);
        }
    }

    /// The patches that have any, in order.
    pub fn occupied(&self) -> &[Patch] {
        self.publisher.occupied()
    }

    /// As others see it.
    #[inline]
    pub fn shown(&self, shown: Handle) -> Neighbour<'_> {
        Neighbour::new(self.publisher.get(shown), 0)
    }

    #[inline(always)]
    pub fn prefetch(&self, known: Handle, next: Handle) {
        self.publisher.prefetch(known, next);
    }

    // ---- Feeds ----

    /// Says whether it asks for anything new.
    pub fn subscribe(&mut self, now: Time, from: &Address, subscribe: &v1::Subscribe) -> bool {
        self.subscribers.subscribe(now, from, subscribe)
    }

    /// All that is served or asked for, each with whether it is for a neighbour's ghosts.
    pub fn interests(&self) -> impl Iterator<Item = (&Interest, bool)> {
        self.subscribers.interests()
    }

    pub fn refer(&mut self, now: Time, referral: v1::Referral) {
        self.referrals.insert(referral.owner, (referral, now));
    }

    pub fn publish(
        &mut self,
        (is_empty, resting): (bool, &Resting),
        in_transit: &BTreeSet<EntityId>,
        ledger: &Ledger,
        pressure: u8,
        env: &mut Env<'_>,
    ) {
        self.publisher.publish(ledger.tick());
        self.subscribers.forget_lapsed(env.now);
        self.subscribers.grant(|interest| !resting.is_fetching(interest, env.now));
        self.referrals.retain(|_, (_, at)| env.now - *at < REFERRAL_LASTS);
        let is_knot = env.topology.cells.get(&ledger.id()).is_some_and(|placement| placement.is_knot);
        let common = v1::Publication {
            cell: ledger.id().0,
            epoch: ledger.epoch().0,
            tick: ledger.tick().0,
            recovered: self.follows_crash,
            pressure: pressure.max(if is_knot { KNOT_PRESSURE } else { 0 }).into(),
            in_transit: in_transit.iter().map(|id| id.to_bits()).collect(),
            extent: rows_around(self.publisher.occupied(), 1).reduce(PatchRect::union).map(Into::into),
            referrals: self.referrals.values().map(|&(referral, _)| referral).collect(),
            ..Default::default()
        };
        let is_quiet = is_empty && self.referrals.is_empty();
        self.subscribers
            .serve(&mut self.publisher, &common, is_quiet, |to, tick| env.post.send(to, Message::Publication(tick)));
        self.ask_for_referrals(ledger.id(), env);
    }

    /// Those who watch a place far outside this cell's box do not subscribe here. The cell that covers it tells them to.
    fn ask_for_referrals(&self, own: CellId, env: &mut Env<'_>) {
        let Some(reach) = env.topology.reach_of(own) else { return };
        let mut by_host = BTreeMap::<CellId, PatchRect>::new();
        for &patch in self.publisher.occupied().iter().filter(|&&patch| !reach.contains(patch)) {
            let middle = GridPoint::corner_of(patch).metres() + DVec3::new(0.5, 0.0, 0.5) * PATCH_METRES;
            let rect = PatchRect::around(patch, 1);
            // A patch does not say where on a sphere it is, but everyone reads the root.
            let is_round = matches!(self.geometry, Geometry::Sphere(_));
            let host = if is_round { self.space.root() } else { env.topology.tree.locate(self.space, middle) };
            by_host.entry(host).and_modify(|all| *all = all.union(rect)).or_insert(rect);
        }
        for (host, rect) in by_host {
            env.send(host, Message::Referral(v1::Referral { owner: own.0, host: host.0, reach: Some(rect.into()) }));
        }
    }

    // ---- Ghosts ----

    pub fn receive(&mut self, now: Time, topology: u64, publication: &v1::Publication) {
        self.ghosts.receive(now, topology, publication);
    }

    /// Keeps ghosts of all that is in range of an entity here, or will be once it has changed patch or is `ahead`.
    pub fn watch_neighbours(
        &mut self,
        mut ahead: Vec<Patch>,
        resting: &mut Resting,
        in_transit: &BTreeSet<EntityId>,
        tick: Tick,
        env: &mut Env<'_>,
    ) {
        ahead.extend(self.prefetch.hinted(env.now));
        let places = if ahead.is_empty() && !resting.has_passive() {
            self.publisher.occupied()
        } else {
            ahead.extend(self.publisher.occupied().iter().filter(|&&at| !resting.is_passive(at)));
            ahead.sort_unstable();
            ahead.dedup();
            &ahead
        };
        if places != self.watched_from {
            places.clone_into(&mut self.watched_from);
            let (radius, loose) = (Patch::radius_for(env.logic.info().range), Tier::new(MARGIN.0, MARGIN.1));
            let rects = rows_around(places, radius).flat_map(|rect| [(rect, Tier::ZERO), (rect.grown(1), loose)]);
            self.ghosts.set_interest(Interest::of(rects));
        }
        in_transit.iter().for_each(|&id| self.ghosts.hold(id));
        self.ghosts.maintain(env.now, tick, env.topology, |host, subscribe| {
            env.post.send(host, Message::Subscribe(subscribe))
        });
        self.prefetch.note_asked(self.ghosts.mark());
        resting.note_asked(self.ghosts.mark());
        self.ghosts.publisher().publish(tick);
    }

    /// Says whether there are any new places to watch.
    pub fn expect_arrivals(&mut self, now: Time, hint: &v1::PrefetchHint) -> bool {
        self.prefetch.take_hint(now, hint, self.publisher.occupied())
    }

    /// For a fast entity that has just come, and may be about to fly through what this cell cannot see yet.
    pub fn prefetch_for(&mut self, entity: &Entity, env: &Env<'_>) {
        let way = entity.patches_ahead(1, env.clock.tick_length());
        self.prefetch.hold(entity.id(), env.tick(), way, self.publisher.occupied());
    }

    pub fn is_prefetching_for(&self, id: EntityId) -> bool {
        self.prefetch.is_holding(id)
    }

    pub fn has_unasked_prefetches(&self) -> bool {
        self.prefetch.has_unasked()
    }

    pub fn release_prefetched(&mut self, resting: &mut Resting, tick: Tick, now: Time) {
        let is_answered = |mark| self.ghosts.is_whole(mark, PatchRect::EVERYWHERE);
        self.prefetch.release(tick, is_answered);
        resting.release_warm(now, is_answered);
    }

    /// It has had an entity of its own there, and kept ghosts for that.
    pub fn has_ghosts_around(&self, patch: Patch) -> bool {
        self.watched_from.binary_search(&patch).is_ok()
    }

    pub fn ghost_owner(&self, id: EntityId) -> Option<CellId> {
        self.ghosts.get(id).map(|ghost| ghost.cell)
    }

    pub fn ghost_position(&self, id: EntityId) -> Option<DVec3> {
        self.ghosts.get(id).map(|ghost| ghost.snapshot.point.metres())
    }

    // ---- Both ----

    /// Of an entity that is shown here, or of its ghost, with the tick that the ghost is from.
    pub fn snapshot(&self, entities: &Entities, tick: Tick, id: EntityId) -> Option<(&EntitySnapshot, Tick)> {
        match entities.get(id).and_then(|entity| entity.local.shown) {
            Some(shown) => Some((self.publisher.get(shown), Tick(u64::MAX))),
            None => {
                let ghost = self.ghosts.get(id)?;
                Some((ghost.snapshot, self.ghosts.tick_of(ghost.cell).unwrap_or(Tick(tick.0.saturating_sub(1)))))
            }
        }
    }

    pub fn visit<'a>(
        &'a self,
        entities: &Entities,
        tick: Tick,
        centre: DVec3,
        metres: f64,
        each: &mut dyn FnMut(Neighbour<'a>),
    ) {
        // Entities are filed by where they were a tick ago, so look one patch further.
        let rect = PatchRect::around(Patch::of(centre), Patch::radius_for(metres) + 1);
        // Distance first, since each of the other tests is a call or a lookup by id.
        let is_near = |it: &&EntitySnapshot| it.point.metres().distance_squared(centre) <= metres * metres;
        self.publisher.within(rect).filter(is_near).for_each(|own| each(Neighbour::new(own, 0)));
        let ghosts =
            self.ghosts.entities().within(rect).filter(is_near).filter(|ghost| entities.is_elsewhere(ghost.id));
        for (ghost, shown_at) in ghosts.filter_map(|ghost| self.snapshot(entities, tick, ghost.id)) {
            each(Neighbour::new(ghost, tick - shown_at));
        }
    }

    /// Each with whether it is this cell's own. Those come last.
    pub fn present(&self) -> impl Iterator<Item = (EntityId, bool)> {
        self.ghosts
            .entities()
            .all()
            .map(|ghost| (ghost.id, false))
            .chain(self.publisher.all().map(|own| (own.id, true)))
    }

    /// Those that a ray can hit, each with the tick that its place is from.
    pub fn solids(&self, entities: &Entities, tick: Tick) -> impl Iterator<Item = (EntityId, Tick, Placing)> {
        let ghosts = self.ghosts.entities().all().filter(|ghost| entities.is_elsewhere(ghost.id));
        let solid = self.publisher.all().chain(ghosts).filter(|each| each.appearance.component(Extent::NAME).is_some());
        solid
            .filter_map(move |each| self.snapshot(entities, tick, each.id))
            .map(move |(it, at)| (it.id, at.min(tick), it.placing()))
    }
}
