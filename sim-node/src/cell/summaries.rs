//! Sums up a cell and its children once a second, for as long as anyone watches.
//!
//! Every cell looks at its own entities in the same tick, and a parent merges as soon as its children's have come.

use super::CellScope;
use super::resting::tally_names;
use super::spatial::Spatial;
use super::terrain::ReliefSampler;
use crate::entities::Entities;
use crate::env::Env;
use crate::ledger::Ledger;
use crate::stored::paged::corner_of;
use pvw_feed::summary::{Cluster, LANDMARKS_MAX, Outlook, Sight, Summary};
use pvw_game::{Audience, Landmark};
use pvw_proto::v1;
use pvw_role::{SummaryCopies, SummaryWatchers, Topic};
use pvw_world::{Address, DVec3, EntityId, GridPoint, Patch, Tick, Vec3};
use rustc_hash::FxHashMap;
use std::time::Duration;

const PERIOD: Duration = Duration::from_secs(1);
/// One that has come further in a second has been teleported, and says nothing of where its crowd is heading.
const DRIFT_METRES_MAX: f64 = 100.0;

#[derive(Debug, Default)]
pub(super) struct Summaries {
    watchers: SummaryWatchers,
    copies: SummaryCopies,
    /// Of the cell's own entities and land, and when that was made.
    own: Option<(Tick, Summary)>,
    /// By index, where each entity was then.
    places: Vec<(EntityId, DVec3)>,
    /// The latest that was sent: with the children, and without.
    sent: [Option<v1::SummaryCopy>; 2],
    relief: ReliefSampler,
}

fn landmarks(entities: &Entities) -> Vec<Sight> {
    let shown = entities.landmarks().filter(|it| it.local.shown.is_some() && it.body.audience() == Audience::Public);
    let mut ranked: Vec<_> = shown.filter_map(|it| Some((it.body.get::<Landmark>()?.0, &it.body))).collect();
    ranked.sort_by_key(|&(rank, body)| (std::cmp::Reverse(rank), body.id));
    let best = ranked.into_iter().take(LANDMARKS_MAX);
    best.map(|(rank, body)| Sight::new(body.id, &body.kind, body.name(), body.pose.position, rank)).collect()
}

impl Summaries {
    pub fn is_idle(&self) -> bool {
        self.watchers.is_empty()
    }

    pub fn watch(&mut self, from: &Address, watch: v1::WatchSummary, env: &mut Env<'_>) {
        self.watchers.watch(env.now, from, watch, self.sent[usize::from(watch.own)].as_ref(), env.post);
    }

    pub fn receive(&mut self, copy: &v1::SummaryCopy, ledger: &Ledger, env: &mut Env<'_>) {
        if self.copies.receive(copy) {
            self.send(ledger, env);
        }
    }

    pub fn tick(&mut self, scope: &mut CellScope<'_, '_>) {
        self.watchers.forget_lapsed(scope.env.now);
        if self.is_idle() {
            return *self = Self::default();
        }
        let (tick, period, last) =
            (scope.ledger.tick(), scope.env.ticks_in(PERIOD), self.own.as_ref().map(|&(tick, _)| tick));
        let is_due = last.is_none_or(|last| last.0 / period < tick.0 / period);
        if is_due {
            self.relief.plan(&scope.host.terrain, scope.entities);
        }
        self.relief.sample(&mut scope.host.terrain, scope.env.now);
        if is_due {
            let seconds = (tick - last.unwrap_or_default()) as f64 * scope.env.clock.tick_length().as_secs_f64();
            let names = scope.env.logic.info().tallies.iter().map(|&name| name.into()).collect();
            let clusters = self.clusters(scope.entities, scope.host, seconds, scope.env);
            self.own = Some((tick, Summary::new(clusters, names, landmarks(scope.entities), self.relief.relief())));
        }
        self.send(scope.ledger, scope.env);
    }

    fn clusters(
        &mut self,
        entities: &Entities,
        Spatial { replication, resting, .. }: &Spatial,
        seconds: f64,
        env: &Env<'_>,
    ) -> Vec<Cluster> {
        let mut sums = FxHashMap::<Patch, (u64, (DVec3, f64, Vec3), Vec<u64>)>::default();
        let tallies = env.logic.info().tallies.len();
        self.places.resize(entities.capacity(), Default::default());
        env.meter.count(entities.len() / 16);
        for (index, place) in self.places.iter_mut().enumerate() {
            let public = entities.at(index).filter(|entity| entity.body.audience() == Audience::Public);
            let Some((shown, body)) = public.and_then(|it| Some((it.local.shown?, &it.body))) else {
                continue;
            };
            let (patch, position) = (Patch::of(body.pose.position), body.pose.position);
            let (id, before) = std::mem::replace(place, (body.id, position));
            let drift = Some(position - before).filter(|by| id == body.id && by.length() < DRIFT_METRES_MAX * seconds);
            let offset = position - GridPoint::corner_of(patch).metres();
            let (count, (offsets, squares, velocities), own) = sums.entry(patch).or_default();
            (*count, *offsets, *squares) =
                (*count + 1, *offsets + offset, *squares + offset.with_y(0.0).length_squared());
            *velocities += drift.map_or(body.pose.velocity, |by| (by / seconds).as_vec3());
            if tallies > 0 {
                own.resize(tallies, 0);
                env.logic.tally(body, replication.shown(shown), env.guard, own);
            }
        }
        // Those that are paged out of one tile count as one cluster, in the patch at their centre.
        let names = tally_names(env);
        for tile in resting.tiles().filter(|tile| tile.public > 0) {
            let (weight, sum) = (tile.public as f64, DVec3::from(tile.offsets.unwrap_or_default()));
            let patch = Patch::of(corner_of(tile) + sum / weight);
            let shift = GridPoint::corner_of(patch).metres() - corner_of(tile);
            let (count, (offsets, squares, _), own) = sums.entry(patch).or_default();
            (*count, *offsets) = (count.saturating_add(tile.public), *offsets + sum - shift * weight);
            *squares += tile.squares - 2.0 * shift.dot(sum) + weight * shift.length_squared();
            own.resize(tallies, 0);
            let kept = tile.tallies.iter().filter(|_| tile.tally_names == names);
            own.iter_mut().zip(kept).for_each(|(own, kept)| *own = own.saturating_add(*kept));
        }
        let cluster = |(patch, (count, sums, tallies)): (Patch, _)| {
            let mut cluster = Cluster::of_sums([patch.x, patch.z].map(|index| i64::from(index) << 4), count, sums);
            cluster.tallies = tallies;
            cluster
        };
        sums.into_iter().map(cluster).collect()
    }

    /// A part that is late is waited for half a period, and then its last summary stands in.
    fn send(&mut self, ledger: &Ledger, env: &mut Env<'_>) {
        let (Self { watchers, copies, own, sent, .. }, topology, id) = (self, env.topology, ledger.id());
        let (Some((tick, summary)), period) = (own, env.ticks_in(PERIOD)) else { return };
        for (own, sent) in [false, true].into_iter().zip(sent) {
            let is_wanted = watchers.wants(Topic { cell: id, own });
            sent.take_if(|_| !is_wanted);
            if !is_wanted || sent.as_ref().is_some_and(|sent| sent.tick == tick.0) {
                continue;
            }
            let children = topology.tree.split_of(id).filter(|_| !own).into_iter().flat_map(|it| it.children);
            let retiring = topology.cells.iter().filter(|(_, it)| it.successor_cell == Some(id)).map(|(&cell, _)| cell);
            let topics: Vec<_> = children.chain(retiring).map(|cell| Topic { cell, own: false }).collect();
            topics.iter().for_each(|&topic| copies.want(env.now, topic));
            let Some(parts) = topics.iter().map(|&topic| copies.get(topic)).collect::<Option<Vec<_>>>() else {
                continue;
            };
            if parts.iter().all(|part| part.copy.tick / period >= tick.0 / period)
                || ledger.tick() - *tick >= period / 2
            {
                let whole = Summary::merged(parts.iter().map(|part| part.summary()).chain([&*summary]));
                let summary = whole.into_bytes(&Outlook::default(), Patch::default()).into();
                let copy =
                    v1::SummaryCopy { cell: id.0, own, reader: 0, epoch: ledger.epoch().0, tick: tick.0, summary };
                watchers.send(sent.insert(copy), env.post);
            }
        }
        copies.renew(env.now, (id, ""), topology, env.post);
    }
}
