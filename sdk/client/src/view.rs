//! The client's copy of the world around it.

use pvw_feed::{Appearance, Claim, Departure, FeedReader, Malformed, Sighting, Sink};
use pvw_game::{Component, DVec3, EntityId, Quat};
use pvw_world::{GridPoint, PackedOrientation, Patch, Tick};
use rustc_hash::FxHashMap;
use slab::Slab;

/// A move of more metres than this in a tick is shown as a jump.
const GLIDE_METRES_MAX: f64 = 8.0;

/// A time to draw at, which may lie between two ticks.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub(crate) tick: u64,
    pub(crate) ticks_on: f64,
}

/// An entity in view.
#[derive(Debug)]
pub struct Entity {
    sighting: Sighting,
    /// Where it was being shown when its last move came, at which tick that was, and how many the glide takes.
    from: DVec3,
    moved: u64,
    glide_ticks: u64,
    /// The serial of the feed's claim that is believed, and how many feeds have one.
    serial: u64,
    claims: u32,
}

impl Entity {
    /// It stays the same wherever the entity goes.
    pub fn id(&self) -> EntityId {
        self.sighting.id
    }

    /// `player` for an avatar, or what the game spawned it as.
    pub fn kind(&self) -> &str {
        self.sighting.appearance.kind()
    }

    /// Its player's name, or empty.
    pub fn name(&self) -> &str {
        self.sighting.appearance.name()
    }

    /// The latest that the server has told, to within 1/64 m.
    pub fn position(&self) -> DVec3 {
        self.sighting.point.metres()
    }

    /// Where to draw it. It glides to each new position over the time until the next is due, so one that is updated
    /// once a second still moves evenly.
    pub fn position_at(&self, moment: Moment) -> DVec3 {
        let ticks = moment.tick.saturating_sub(self.moved) as f64 + moment.ticks_on;
        if ticks >= self.glide_ticks as f64 {
            self.position()
        } else {
            self.from.lerp(self.position(), ticks / self.glide_ticks as f64)
        }
    }

    /// The latest that the server has told, to within a third of a degree.
    pub fn orientation(&self) -> Quat {
        self.sighting.orientation.unpack()
    }

    /// One of its public components.
    pub fn get<C: Component>(&self) -> Option<C> {
        pvw_game::host::shown(&self.sighting.appearance)
    }

    fn glide_to(&mut self, tick: u64, point: GridPoint, staleness: u64) {
        if point != self.sighting.point {
            self.from = self.position_at(Moment { tick, ticks_on: 0.0 });
            self.glide_ticks = tick.saturating_sub(self.moved).clamp(1, staleness.max(1));
            (self.sighting.point, self.moved) = (point, tick);
            if self.from.distance_squared(self.position()) > (GLIDE_METRES_MAX * self.glide_ticks as f64).powi(2) {
                self.glide_ticks = 0;
            }
        }
    }
}

pub(crate) enum Change {
    Spawned(EntityId),
    Despawned(EntityId),
}

/// The entities that the client sees, its own avatar among them.
#[derive(Debug, Default)]
pub struct View {
    feeds: FeedReader,
    table: Table,
    centre: Patch,
}

#[derive(Debug, Default)]
struct Table {
    tick: u64,
    entities: Slab<Entity>,
    by_id: FxHashMap<EntityId, usize>,
    serials: u64,
    updates: u64,
    entered: Vec<EntityId>,
    /// Those that lost a claim. They go only if the frame ends without another.
    doubted: Vec<usize>,
}

impl View {
    /// The world's tick at the last frame.
    pub fn tick(&self) -> u64 {
        self.table.tick
    }

    /// In no particular order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = &Entity> {
        self.table.entities.iter().map(|(_, entity)| entity)
    }

    /// One entity, if it is in view.
    pub fn get(&self, id: EntityId) -> Option<&Entity> {
        self.table.entities.get(*self.table.by_id.get(&id)?)
    }

    pub(crate) fn recentre(&mut self, centre: Patch, fresh: bool) {
        self.centre = centre;
        if fresh {
            self.feeds.close(&mut self.table);
        }
    }

    /// The client's own avatar stays even while a jump has taken it outside the view.
    pub(crate) fn apply(
        &mut self,
        tick: Tick,
        batches: &[u8],
        own: Option<EntityId>,
    ) -> Result<impl Iterator<Item = Change>, Malformed> {
        let table = &mut self.table;
        table.tick = tick.0;
        self.feeds.read(batches, table)?;
        let is_gone = move |entity: &Entity| entity.claims == 0 && Some(entity.id()) != own;
        let mut changes: Vec<_> = table.entered.drain(..).map(Change::Spawned).collect();
        for index in table.doubted.drain(..) {
            if table.entities.get(index).is_some_and(is_gone) {
                let id = table.entities.remove(index).id();
                table.by_id.remove(&id);
                changes.push(Change::Despawned(id));
            }
        }
        Ok(changes.into_iter())
    }
}

/// For the simulator's and the benchmark's checks. Internal to pvw, and not kept compatible.
#[doc(hidden)]
impl View {
    pub fn centre(&self) -> Patch {
        self.centre
    }

    /// How many positions it has been sent.
    pub fn updates(&self) -> u64 {
        self.table.updates
    }

    /// How many feeds show the entity. More than one is a fault.
    pub fn copies_of(entity: &Entity) -> u32 {
        entity.claims
    }
}

impl Table {
    fn believed(&mut self, claim: Claim) -> Option<&mut Entity> {
        self.entities.get_mut(claim.index).filter(|entity| entity.serial == claim.serial)
    }
}

impl Sink for Table {
    fn enter(&mut self, sighting: Sighting) -> Claim {
        let index = *self.by_id.entry(sighting.id).or_insert_with(|| {
            self.entered.push(sighting.id);
            let (from, sighting) = (sighting.point.metres(), sighting.clone());
            self.entities.insert(Entity { sighting, from, moved: self.tick, glide_ticks: 0, serial: 0, claims: 0 })
        });
        (self.serials, self.updates) = (self.serials + 1, self.updates + 1);
        let entity = &mut self.entities[index];
        entity.glide_to(self.tick, sighting.point, entity.glide_ticks);
        (entity.sighting, entity.serial, entity.claims) = (sighting, self.serials, entity.claims + 1);
        Claim { index, serial: self.serials }
    }

    fn moved(&mut self, claim: Claim, point: GridPoint, staleness: u64) {
        let tick = self.tick;
        self.updates += 1;
        if let Some(entity) = self.believed(claim) {
            entity.glide_to(tick, point, staleness);
        }
    }

    fn turned(&mut self, claim: Claim, orientation: PackedOrientation, _: u64) {
        if let Some(entity) = self.believed(claim) {
            entity.sighting.orientation = orientation;
        }
    }

    fn changed(&mut self, claim: Claim, appearance: Appearance) {
        if let Some(entity) = self.believed(claim) {
            entity.sighting.appearance = appearance;
        }
    }

    fn leave(&mut self, claim: Claim, _: Departure) {
        self.entities[claim.index].claims -= 1;
        self.doubted.push(claim.index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seldom_updates_glide_evenly_and_jumps_do_not() {
        let mut table = Table::default();
        let (id, orientation, appearance) = Default::default();
        let claim = table.enter(Sighting { id, handoffs: 0, point: GridPoint([0; 3]), orientation, appearance });
        let mut shown = Vec::new();
        for (tick, metres, ticks_on) in
            [(20, 2, 0.0), (20, 2, 5.0), (40, 4, 0.0), (40, 4, 10.0), (40, 4, 50.0), (60, 900, 0.0)]
        {
            table.tick = tick;
            table.moved(claim, GridPoint([metres * 64, 0, 0]), 20);
            shown.push(table.entities[claim.index].position_at(Moment { tick, ticks_on }).x);
        }
        assert_eq!(shown, [0.0, 0.5, 2.0, 3.0, 4.0, 900.0]);
    }
}
