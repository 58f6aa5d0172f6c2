//! What differs between a cell and a home, as entities meet it.

use super::mail::returns;
use super::{Entities, Entity, Scope};
use crate::env::Env;
use crate::ledger::{Table, Unread};
use crate::tables::Tables;
use pvw_feed::{Departure, EntitySnapshot, Handle};
use pvw_game::Neighbour;
use pvw_game::host::{Body, Miss};
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_world::{Address, CellId, Chunk, DVec3, EntityId, Patch, Pose, SessionId, SpaceId, Tick, Time};
use std::any::Any;
use std::time::Duration;

/// What lies around an entity. The defaults are a home's, where nothing does.
pub(crate) trait Vicinity {
    /// `None` where entities have no place and no tick.
    fn space(&self) -> Option<SpaceId> {
        None
    }

    /// A block's handler is strict: it reads no copy that is known to be behind.
    fn chunk(&self, _at: Patch, _now: Time, _is_strict: bool) -> Result<&Chunk, Miss> {
        Err(Miss::Land)
    }

    /// Of an entity that is shown here, or of its ghost, with the tick that the ghost is from.
    fn snapshot(&self, _: &Entities, _: Tick, _: EntityId) -> Option<(&EntitySnapshot, Tick)> {
        None
    }

    /// Shows at least all entities within `metres`.
    fn visit<'a>(&'a self, _: &Entities, _: Tick, _centre: DVec3, _metres: f64, _each: &mut dyn FnMut(Neighbour<'a>)) {}

    /// For a handler that has looked around this place: whether entities in its range are still being fetched.
    fn is_incomplete_around(&self, _: DVec3) -> bool {
        false
    }

    /// The cell that a ghost comes from.
    fn ghost_owner(&self, _: EntityId) -> Option<CellId> {
        None
    }

    fn pose_before(&self, _: EntityId, _now: Tick, _ticks: f64) -> Option<Pose> {
        None
    }

    fn has_leases(&self) -> bool {
        false
    }

    /// Whether a secondary engine has this component, or with `None` the pose.
    fn is_leased(&self, _: &Body, _component: Option<&str>) -> bool {
        false
    }

    fn engine(&self) -> Option<&dyn Any> {
        None
    }
}

/// The parts that only a cell has, or only a home.
pub(crate) trait Host: Vicinity + Table + Sized {
    /// Without room, no inputs are taken and no tick handlers run.
    fn has_room(&self) -> bool {
        true
    }

    /// Only a home has any.
    fn tables(&self) -> Option<&Tables> {
        None
    }

    fn tables_mut(&mut self) -> Option<&mut Tables> {
        None
    }

    /// Its timers and its mail wait, since it is not in the world.
    fn is_away(&self, entity: &Entity) -> bool;

    /// Starts to fetch what a tick of `next` will need beside the entity itself. `known` is any that is in the cache.
    fn prefetch_parts(&self, _known: &Entity, _next: &Entity) {}

    /// How many of its entities are of a sort that it could page out.
    fn pageable(&self, entities: &Entities, env: &Env<'_>) -> usize;

    // ---- What it is told ----

    /// Before the entity goes into the table.
    fn on_added(&mut self, entities: &mut Entities, entity: &mut Entity);
    /// It has come by a handoff or a journey.
    fn on_arrived(&mut self, entity: &Entity, env: &Env<'_>);
    /// A handler has changed more than its pose.
    fn on_changed(&mut self, entity: &Entity);
    fn on_removed(&mut self, entity: &Entity, why: Departure);
    /// `tick` is `None` for a teleport, which is shown to all at once.
    fn on_moved(&mut self, _shown: Handle, _pose: &Pose, _has_turned: bool, _tick: Option<Tick>) {}
    /// An entity that was shown here has been sent to another cell.
    fn on_sent(&mut self, _shown: Handle, _to: CellId, _tick: Tick, _: &Env<'_>) {}
    fn on_message(&mut self, _: &Entities, _from: EntityId, _to: EntityId) {}
    fn on_deferred_work(&mut self, _at: Patch, _took: Duration) {}

    // ---- What it is asked to do ----

    /// Carries out an outbox entry of a kind that only it takes.
    fn take_entry(scope: &mut Scope<'_, '_, Self>, kind: Kind);

    /// It is offered an idle entity that is at rest. Says whether it has paged it out.
    fn page_out(scope: &mut Scope<'_, '_, Self>, index: usize) -> bool;

    /// `rest` is what went along with the entity.
    fn on_paged_in(scope: &mut Scope<'_, '_, Self>, index: usize, rest: v1::PagedEntity);

    /// Reads all that is needed to route an envelope whose addressee is not in memory, and pages that in if it is here.
    fn fetch_addressee(scope: &mut Scope<'_, '_, Self>, envelope: &v1::Envelope) -> Result<(), Unread>;

    /// For an envelope whose addressee is not here, or is only named.
    fn route_absent(scope: &mut Scope<'_, '_, Self>, envelope: v1::Envelope) {
        scope.ledger.send(super::mail::home_of(&envelope), Kind::Envelope(envelope), scope.env);
    }

    /// Whether it carries out edits of this chunk itself.
    fn owns_land(&self, _: SpaceId, _: Patch) -> bool {
        false
    }

    /// For land in a space that is open.
    fn route_land_request(scope: &mut Scope<'_, '_, Self>, request: v1::LandRequest) {
        let owner = scope.env.topology.tree.land_owner(SpaceId(request.space), request.chunk());
        scope.ledger.send(owner, Kind::Land(request), scope.env);
    }

    /// Handles the mail of one chunk. Gives how much that was, or `None` if there is no more for now.
    fn open_block_mail(_: &mut Scope<'_, '_, Self>) -> Option<usize> {
        None
    }

    fn has_block_work(&self) -> bool {
        false
    }

    /// Runs one block's deferred work, and gives its chunk.
    fn run_next_block(_: &mut Scope<'_, '_, Self>) -> Option<Patch> {
        None
    }

    /// Puts whatever it has gathered during a step where it is stored.
    fn drain(_: &mut Scope<'_, '_, Self>) {}

    /// Sends a free avatar, whose home this is, to another cluster.
    fn depart(_: &mut Scope<'_, '_, Self>, _index: usize, _cluster: &str, _gate: &str) -> pvw_game::Result {
        Err("only a home can send a player to another cluster".into())
    }

    /// For a session that is over and asks after its avatar. True if it has been given papers, which it may have missed.
    fn repeat_papers(_: &mut Scope<'_, '_, Self>, _name: &str, _: SessionId, _proxy: &Address) -> bool {
        false
    }
}

impl<H: Host> Scope<'_, '_, H> {
    /// Brings an edit, or a block's message, to the owner of its chunk.
    pub fn request_land(&mut self, SpaceId(space): SpaceId, Patch { x, z }: Patch, kind: v1::land_request::Kind) {
        self.route_land_request(v1::LandRequest { space, x, z, kind: Some(kind) });
    }

    pub fn route_land_request(&mut self, request: v1::LandRequest) {
        match self.env.topology.spaces.is_open(SpaceId(request.space)) {
            true => H::route_land_request(self, request),
            false => returns::refuse_land_request(self, request),
        }
    }
}
