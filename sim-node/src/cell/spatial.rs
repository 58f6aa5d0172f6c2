//! The parts of a cell that a handler can see or change, and that a home does not have.

use super::CellScope;
use super::leases::Leases;
use super::replication::Replication;
use super::resting::{self, Resting};
use super::survey::Survey;
use super::terrain::{Terrain, blocks};
use super::trails::Trails;
use crate::entities::handoff::Migration;
use crate::entities::{Around, Entities, Entity, Host, Miss, Vicinity, effects, paging};
use crate::env::Env;
use crate::ledger::{Ledger, Unread, tables};
use crate::stored::StoredCell;
use pvw_feed::{Departure, EntitySnapshot, Handle};
use pvw_game::Neighbour;
use pvw_game::host::{Body, HostedEngine, Looks};
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_world::{CellId, Chunk, DVec3, EntityId, Geometry, Patch, Pose, SpaceId, Tick, Time, prefetch};
use std::any::Any;
use std::time::Duration;

pub(super) struct Spatial {
    pub space: SpaceId,
    pub geometry: Geometry,
    pub terrain: Terrain,
    pub replication: Replication,
    pub resting: Resting,
    pub leases: Leases,
    pub survey: Survey,
    trails: Trails,
    looks: Looks,
    engine: Option<Box<dyn HostedEngine>>,
}

tables!(Spatial: terrain, resting);

impl Spatial {
    pub fn open(
        space: SpaceId,
        (nonce, follows_crash): (u64, bool),
        stored: &mut StoredCell,
        ledger: &mut Ledger,
        env: &Env<'_>,
    ) -> Self {
        let (info, geometry) =
            (env.logic.info(), env.topology.spaces.get(space).map(|it| it.blueprint.geometry).unwrap_or_default());
        Self {
            space,
            geometry,
            terrain: Terrain::open(space, stored, ledger, env),
            replication: Replication::new(ledger.id(), (space, geometry), nonce, follows_crash),
            resting: Resting::restore(stored, env),
            leases: Leases::default(),
            survey: Survey::new(info.range, geometry),
            trails: Trails::default(),
            looks: Looks::new(info, env.clock.tick_length()),
            engine: info.has_engine.then(|| env.logic.engine(ledger.id())),
        }
    }

    /// Nobody watches it, and no block has anything to do.
    pub fn is_idle(&self) -> bool {
        self.replication.is_idle() && self.leases.is_empty() && self.terrain.is_idle()
    }

    pub fn publish(
        &mut self,
        entities: &Entities,
        migration: &Migration,
        ledger: &Ledger,
        pressure: u8,
        env: &mut Env<'_>,
    ) {
        self.replication.publish((entities.is_empty(), &self.resting), migration.in_transit(), ledger, pressure, env);
        let kept = env.ticks_in(env.logic.info().rewind);
        if kept > 0 {
            self.trails.extend(self.replication.solids(entities, ledger.tick()), ledger.tick(), kept);
        }
    }

    /// Has the ghosts and the land fetched that its entities will need.
    pub fn watch_neighbours(&mut self, entities: &Entities, migration: &Migration, tick: Tick, env: &mut Env<'_>) {
        let ahead = super::replication::patches_ahead(entities, env.clock.tick_length());
        self.terrain.prefetch(&ahead, env.now);
        self.replication.watch_neighbours(ahead, &mut self.resting, migration.in_transit(), tick, env);
    }
}

pub(super) fn run_engine(scope: &mut CellScope<'_, '_>) {
    let has_room = scope.has_room();
    let Some(mut engine) = scope.host.engine.take_if(|_| has_room) else { return };
    let staged = engine.tick(scope.host.replication.present().collect(), &Around::new(scope, scope.ledger.tick()));
    scope.host.engine = Some(engine);
    for (id, effects) in staged {
        if let Some(index) = scope.entities.index_of(id) {
            effects::apply(scope, index, effects);
        }
    }
}

impl Vicinity for Spatial {
    #[inline]
    fn space(&self) -> Option<SpaceId> {
        Some(self.space)
    }

    #[inline]
    fn chunk(&self, at: Patch, now: Time, is_strict: bool) -> Result<&Chunk, Miss> {
        self.terrain.read(at, now, is_strict)
    }

    fn snapshot(&self, entities: &Entities, tick: Tick, id: EntityId) -> Option<(&EntitySnapshot, Tick)> {
        self.replication.snapshot(entities, tick, id)
    }

    fn visit<'a>(
        &'a self,
        entities: &Entities,
        tick: Tick,
        centre: DVec3,
        metres: f64,
        each: &mut dyn FnMut(Neighbour<'a>),
    ) {
        self.replication.visit(entities, tick, centre, metres, each);
    }

    #[inline]
    fn is_incomplete_around(&self, position: DVec3) -> bool {
        self.resting.is_incomplete_around(position)
    }

    fn ghost_owner(&self, id: EntityId) -> Option<CellId> {
        self.replication.ghost_owner(id)
    }

    fn pose_before(&self, id: EntityId, now: Tick, ticks: f64) -> Option<Pose> {
        self.trails.pose_before(id, now, ticks)
    }

    fn has_leases(&self) -> bool {
        !self.leases.is_empty()
    }

    fn is_leased(&self, body: &Body, component: Option<&str>) -> bool {
        !self.leases.is_empty() && !body.is_block() && self.leases.has(body, component)
    }

    fn engine(&self) -> Option<&dyn Any> {
        self.engine.as_ref()?.as_any()
    }
}

impl Host for Spatial {
    #[inline]
    fn has_room(&self) -> bool {
        self.terrain.has_room()
    }

    fn is_away(&self, entity: &Entity) -> bool {
        entity.is_offline() || entity.local.is_foreign
    }

    #[inline(always)]
    fn prefetch_parts(&self, known: &Entity, next: &Entity) {
        next.body.components.prefetch();
        // The guard reads this before each handler.
        next.body.extras.iter().for_each(|extras| prefetch(&extras.first_visit));
        known
            .local
            .shown
            .zip(next.local.shown)
            .into_iter()
            .for_each(|(known, next)| self.replication.prefetch(known, next));
    }

    fn pageable(&self, entities: &Entities, env: &Env<'_>) -> usize {
        resting::pageable(entities, env)
    }

    fn on_added(&mut self, entities: &mut Entities, entity: &mut Entity) {
        if !entity.is_in_transit() && !entity.local.is_foreign {
            let mut snapshot = entity.snapshot(&self.looks);
            entities.share(&mut entity.body.kind, &mut snapshot.appearance);
            entity.local.shown = Some(self.replication.show(snapshot));
        }
    }

    fn on_arrived(&mut self, entity: &Entity, env: &Env<'_>) {
        if entity.local.is_fast {
            self.replication.prefetch_for(entity, env);
        }
    }

    fn on_changed(&mut self, entity: &Entity) {
        entity
            .local
            .shown
            .into_iter()
            .for_each(|shown| self.replication.restyle(shown, |before| self.looks.after(&entity.body, before)));
    }

    fn on_removed(&mut self, entity: &Entity, why: Departure) {
        entity.local.shown.into_iter().for_each(|shown| self.replication.hide(shown, why));
    }

    #[inline(always)]
    fn on_moved(&mut self, shown: Handle, pose: &Pose, has_turned: bool, tick: Option<Tick>) {
        self.replication.move_to(shown, pose, has_turned, tick);
    }

    fn on_sent(&mut self, shown: Handle, to: CellId, tick: Tick, env: &Env<'_>) {
        // A cell that has retired meanwhile was a neighbour.
        if !to.is_home() && env.topology.space_of(to).is_none_or(|space| space == self.space) {
            self.survey.note_handoff();
            self.replication.turn_into_ghost(shown, to, env.now, tick);
        } else {
            self.replication.hide(shown, Departure::Despawned);
        }
    }

    fn on_message(&mut self, entities: &Entities, from: EntityId, to: EntityId) {
        let place =
            |id| entities.get(id).map(|it| it.body.pose.position).or_else(|| self.replication.ghost_position(id));
        if self.geometry == Geometry::Flat {
            self.survey.note_message(|| Some([place(from)?, place(to)?]));
        }
    }

    fn on_deferred_work(&mut self, at: Patch, took: Duration) {
        self.survey.note_deferred(at, took);
    }

    fn take_entry(scope: &mut CellScope<'_, '_>, kind: Kind) {
        match kind {
            Kind::Grant(grant) => blocks::receive_land(scope, grant),
            Kind::LocationUpdate(_)
            | Kind::Call(_)
            | Kind::Blob(_)
            | Kind::AdminResult(_)
            | Kind::DeadLetter(_)
            | Kind::Release(_)
            | Kind::Handoff(_)
            | Kind::Envelope(_)
            | Kind::Land(_) => tracing::error!("{} was given an entry that is no grant of land", scope.ledger.id()),
        }
    }

    fn page_out(scope: &mut CellScope<'_, '_>, index: usize) -> bool {
        resting::page_out(scope, index)
    }

    fn on_paged_in(scope: &mut CellScope<'_, '_>, index: usize, _: v1::PagedEntity) {
        resting::on_paged_in(scope, index);
    }

    /// A detour by the entity's home would let later mail overtake. But if the pages cannot tell, the home can.
    fn fetch_addressee(scope: &mut CellScope<'_, '_>, envelope: &v1::Envelope) -> Result<(), Unread> {
        let id = EntityId::from_bits(envelope.to);
        if envelope.to == 0 {
            return Ok(());
        }
        match paging::page_in_by_id(scope, id) {
            Err(Unread::Damaged) if envelope.tried.is_none() => Ok(()),
            outcome => outcome,
        }
    }

    fn owns_land(&self, space: SpaceId, at: Patch) -> bool {
        space == self.space && self.terrain.owns(at)
    }

    fn route_land_request(scope: &mut CellScope<'_, '_>, request: v1::LandRequest) {
        blocks::route(scope, request);
    }

    fn open_block_mail(scope: &mut CellScope<'_, '_>) -> Option<usize> {
        blocks::open_mail(scope)
    }

    fn has_block_work(&self) -> bool {
        self.terrain.has_due_blocks()
    }

    fn run_next_block(scope: &mut CellScope<'_, '_>) -> Option<Patch> {
        blocks::run_next(scope)
    }

    fn drain(scope: &mut CellScope<'_, '_>) {
        blocks::send_neighbour_updates(scope);
    }
}
