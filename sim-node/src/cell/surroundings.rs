//! What a handler is shown of its cell.

use super::chunks::Miss;
use super::entity::Entity;
use super::{Cell, SERIALS_UNSTORED_MAX};
use crate::env::Env;
use pvw_feed::Sighting;
use pvw_game::host::{Body, Chunks, Guard, Surroundings};
use pvw_game::{Neighbour, Result};
use pvw_proto::v1;
use pvw_world::{BlockedSend, Chunk, DVec3, EntityId, Patch, PatchRect, Pose, Spaces, Tick};
use std::any::Any;
use std::time::Duration;

const IDS_PER_TICK_MAX: u32 = 16_384;

/// The numbers that handlers use up, while they can only read the cell.
#[derive(Debug)]
pub(super) struct Mint {
    pub next_serial: std::cell::Cell<u64>,
    issued: std::cell::Cell<(Tick, u32)>,
    seeds: std::cell::Cell<u64>,
    /// The last that a handler has asked for.
    pub seed: std::cell::Cell<Option<u64>>,
}

impl Mint {
    pub fn new(next_serial: u64) -> Self {
        Self {
            next_serial: next_serial.into(),
            issued: Default::default(),
            seeds: Default::default(),
            seed: None.into(),
        }
    }
}

pub(super) struct Around<'a> {
    cell: &'a Cell,
    env: &'a Env<'a>,
    tick: Tick,
    /// False where there are no neighbours to see.
    pub is_placed: bool,
    /// True for a block.
    pub is_strict: bool,
    pub cause: Option<v1::Cause>,
    /// From an earlier try of the same handler.
    pub seed: Option<u64>,
}

impl Cell {
    #[inline]
    pub(super) fn surroundings<'a>(&'a self, env: &'a Env<'_>, tick: Tick) -> Around<'a> {
        Around { cell: self, env, tick, is_placed: !self.id.is_home(), is_strict: false, cause: None, seed: None }
    }

    /// Of an entity that is shown here, or of its ghost, with how old that is.
    pub(super) fn sight(&self, id: EntityId) -> Option<(&Sighting, Tick)> {
        match self.entities.get(id).and_then(|entity| entity.shown) {
            Some(shown) => Some((self.audience.publisher.get(shown), Tick(u64::MAX))),
            None => {
                let ghost = self.ghosts.get(id)?;
                Some((ghost.sighting, self.ghosts.tick_of(ghost.cell).unwrap_or(Tick(self.tick.0.saturating_sub(1)))))
            }
        }
    }

    pub(super) fn is_ghost(&self, id: EntityId) -> bool {
        self.entities.get(id).is_none_or(Entity::is_in_transit)
    }
}

impl Chunks for Around<'_> {
    fn has_land(&self) -> bool {
        self.is_placed
    }

    fn chunk(&self, at: Patch) -> Option<&Chunk> {
        self.is_placed.then(|| self.cell.read_chunk(at, self.env.now, self.is_strict))?
    }
}

impl Surroundings for Around<'_> {
    fn tick(&self) -> Tick {
        self.tick
    }

    fn tick_length(&self) -> Duration {
        self.env.clock.tick_length()
    }

    fn guard(&self) -> &Guard {
        self.env.guard
    }

    fn world_id(&self) -> u64 {
        self.env.topology.world
    }

    fn spaces(&self) -> &Spaces {
        &self.env.topology.spaces
    }

    fn spaces_asked_for(&self) -> usize {
        self.cell.wishes.creations()
    }

    fn is_asked_for(&self, space: &str) -> Option<bool> {
        self.cell.wishes.last_creates(space)
    }

    fn blocked_sends(&self) -> &[BlockedSend] {
        &self.env.topology.blocked_sends
    }

    fn cause(&self) -> Option<(EntityId, Tick)> {
        self.cause.map(|cause| (EntityId::from_bits(cause.avatar), Tick(cause.since)))
    }

    fn seed(&self, entity: EntityId) -> u64 {
        let mint = &self.cell.mint;
        mint.seeds.update(|count| count.wrapping_add(1));
        let seed = self.seed.unwrap_or_else(|| self.env.random_seed((self.tick.0, mint.seeds.get(), entity)));
        mint.seed.set(Some(seed));
        seed
    }

    fn fresh_id(&self) -> Result<EntityId> {
        let Mint { next_serial, issued, .. } = &self.cell.mint;
        let (serial, count) = (next_serial.get(), if issued.get().0 == self.tick { issued.get().1 } else { 0 });
        if count >= IDS_PER_TICK_MAX || serial - self.cell.recorder.stored_serial >= SERIALS_UNSTORED_MAX {
            self.cell.chunks.miss.update(|miss| miss.or(Some(Miss::Ids)));
        }
        if count >= IDS_PER_TICK_MAX {
            return Err(
                format!("at most {IDS_PER_TICK_MAX} spawns, deals and calls are made in one place in a tick").into()
            );
        }
        let id = EntityId::born_in(self.cell.id, serial)
            .filter(|_| serial - self.cell.recorder.stored_serial < SERIALS_UNSTORED_MAX);
        let id = id.ok_or("too many entities were spawned here since the store last answered")?;
        next_serial.set(serial + 1);
        issued.set((self.tick, count + 1));
        Ok(id)
    }

    fn visit<'a>(&'a self, centre: DVec3, metres: f64, each: &mut dyn FnMut(Neighbour<'a>)) {
        if !self.is_placed {
            return;
        }
        // Entities are filed by where they were a tick ago, so look one patch further.
        let rect = PatchRect::around(Patch::of(centre), Patch::radius_for(metres) + 1);
        self.cell.audience.publisher.within(rect).for_each(|own| each(Neighbour::new(own, 0)));
        // Distance first, since each of the others is a lookup by id.
        let is_near = |ghost: &&Sighting| ghost.point.metres().distance_squared(centre) <= metres * metres;
        let ghosts = self.cell.ghosts.entities().within(rect).filter(is_near).filter(|it| self.cell.is_ghost(it.id));
        ghosts.filter_map(|ghost| self.find(ghost.id)).for_each(each);
    }

    fn find(&self, id: EntityId) -> Option<Neighbour<'_>> {
        let (sighting, shown_at) = self.cell.sight(id).filter(|_| self.is_placed)?;
        Some(Neighbour::new(sighting, self.tick - shown_at))
    }

    fn own(&self, id: EntityId) -> Option<(&Body, bool)> {
        self.cell.entities.get(id).filter(|entity| entity.is_present()).map(|entity| (&entity.body, entity.is_free()))
    }

    fn pose_before(&self, id: EntityId, ticks: f64) -> Option<Pose> {
        self.cell.trails.pose_before(id, self.tick, ticks)
    }

    fn world(&self) -> &[u8] {
        self.env.world
    }

    fn is_leased(&self, body: &Body, component: Option<&str>) -> bool {
        !self.cell.leases.is_empty() && self.is_placed && !body.is_block() && self.cell.leases.has(body, component)
    }

    fn engine(&self) -> Option<&dyn Any> {
        self.cell.engine.as_ref().filter(|_| self.is_placed)?.as_any()
    }
}
