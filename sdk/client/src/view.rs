//! The client's copy of the world around it.

use crate::Entity;
use pvw_feed::{
    Appearance, Aside, Claim, Departure, EntitySnapshot, FeedReader, Malformed, Placing, Seats, Sink, Tier,
};
use pvw_game::{Component, DVec3, EntityId};
use pvw_world::{GridPoint, PackedOrientation, Patch, Tick};
use rustc_hash::FxHashMap;
use slab::Slab;

pub(crate) enum Change {
    Spawned(EntityId),
    Changed(EntityId),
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
    changed: Vec<EntityId>,
    seats: Seats,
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

    /// Those that have a component which this client may see, each with it.
    pub fn with<C: Component>(&self) -> impl Iterator<Item = (&Entity, C)> {
        self.entities().filter_map(|entity| Some((entity, entity.get()?)))
    }

    /// One entity, if it is in view.
    pub fn get(&self, id: EntityId) -> Option<&Entity> {
        self.table.entities.get(*self.table.by_id.get(&id)?)
    }

    pub(crate) fn recentre(&mut self, centre: Patch, fresh: bool) {
        self.centre = centre;
        if fresh {
            self.feeds.close(&mut self.table);
            for (index, entity) in &mut self.table.entities {
                entity.is_pinned = false;
                self.table.doubted.push(index);
            }
            self.table.take(Aside::ForgetPrivate);
        }
    }

    /// The client's own avatar stays even while a jump has taken it outside the view.
    pub(crate) fn apply(
        &mut self,
        tick: Tick,
        batches: &[u8],
        asides: &[u8],
        own: Option<(EntityId, DVec3)>,
    ) -> Result<impl Iterator<Item = Change> + use<>, Malformed> {
        let table = &mut self.table;
        table.tick = tick.0;
        self.feeds.read(batches, table)?;
        Aside::read_all(self.centre, asides, |aside| table.take(aside))?;
        if let Some((index, position)) = own.and_then(|(id, position)| Some((*table.by_id.get(&id)?, position))) {
            table.updates += u64::from(table.entities[index].position() != position);
            table.entities[index].glide_to(tick.0, GridPoint::nearest(position), 0);
        }
        let own = own.map(|(id, _)| id);
        let is_gone = move |entity: &Entity| entity.claims == 0 && !entity.is_pinned && Some(entity.id()) != own;
        let mut changes: Vec<_> = table.entered.iter().copied().map(Change::Spawned).collect();
        table.entered.sort_unstable();
        table.changed.sort_unstable();
        table.changed.dedup();
        changes
            .extend(table.changed.drain(..).filter(|id| table.entered.binary_search(id).is_err()).map(Change::Changed));
        table.entered.clear();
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
    /// Takes in how it looks, and returns its index.
    fn learn(&mut self, snapshot: EntitySnapshot) -> usize {
        let index = *self.by_id.entry(snapshot.id).or_insert_with(|| {
            self.entered.push(snapshot.id);
            self.entities.insert(Entity::new(self.tick, snapshot.clone()))
        });
        self.restyle(index, snapshot.appearance);
        index
    }

    fn restyle(&mut self, index: usize, appearance: Appearance) {
        let EntitySnapshot { id, appearance: old, .. } = &mut self.entities[index].snapshot;
        if !old.looks_like(&appearance) {
            *old = appearance;
            self.changed.push(*id);
        }
    }

    fn place(&mut self, index: usize, placing: Placing, staleness: u64) -> &mut Entity {
        self.updates += 1;
        let entity = &mut self.entities[index];
        entity.glide_to(self.tick, placing.point, staleness);
        entity.turn_to(self.tick, placing.orientation);
        entity
    }

    fn claim(&mut self, index: usize, placing: Placing) -> Claim {
        self.serials += 1;
        let (serial, entity) = (self.serials, self.place(index, placing, self.entities[index].pace()));
        (entity.serial, entity.claims) = (serial, entity.claims + 1);
        Claim { index, serial }
    }

    fn take(&mut self, aside: Aside<'_>) {
        match aside {
            _ if let Some(placing) = self.seats.follow(&aside) => {
                self.by_id.get(&placing.id).copied().into_iter().for_each(|index| _ = self.place(index, placing, 0));
            }
            Aside::Pinned(snapshot) => {
                let (placing, index) = (snapshot.placing(), self.learn(snapshot));
                self.place(index, placing, 0).is_pinned = true;
            }
            Aside::Unpinned(id) if let Some(&index) = self.by_id.get(&id) => {
                self.entities[index].is_pinned = false;
                self.doubted.push(index);
            }
            Aside::Private(id, lists) if let Some(&index) = self.by_id.get(&id) => {
                self.entities[index].private = lists.concat().into();
                self.changed.push(id);
            }
            Aside::ForgetPrivate => {
                let all =
                    self.entities.iter_mut().map(|(_, entity)| (std::mem::take(&mut entity.private), entity.id()));
                self.changed.extend(all.filter(|(private, _)| !private.is_empty()).map(|(_, id)| id));
            }
            // Of an entity that the client does not have.
            Aside::Exact(..) | Aside::Step(..) | Aside::Unpinned(_) | Aside::Private(..) => {}
        }
    }

    fn believed(&mut self, claim: Claim) -> Option<&mut Entity> {
        self.entities.get_mut(claim.index).filter(|entity| entity.serial == claim.serial)
    }
}

impl Sink for Table {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim {
        let (placing, index) = (snapshot.placing(), self.learn(snapshot));
        self.claim(index, placing)
    }

    fn cross(&mut self, placing: Placing) -> Option<Claim> {
        Some(self.claim(*self.by_id.get(&placing.id)?, placing))
    }

    fn moved(&mut self, claim: Claim, point: GridPoint, tier: Tier) {
        let tick = self.tick;
        self.updates += 1;
        if let Some(entity) = self.believed(claim) {
            entity.glide_to(tick, point, tier.staleness);
        }
    }

    fn turned(&mut self, claim: Claim, orientation: PackedOrientation, _: Tier) {
        let tick = self.tick;
        if let Some(entity) = self.believed(claim) {
            entity.turn_to(tick, orientation);
        }
    }

    fn changed(&mut self, claim: Claim, appearance: Appearance) {
        if self.believed(claim).is_some() {
            self.restyle(claim.index, appearance);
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
    use crate::Moment;

    #[test]
    fn seldom_updates_glide_evenly_and_jumps_do_not() {
        let mut table = Table::default();
        let (id, orientation, appearance) = Default::default();
        let claim = table.enter(EntitySnapshot { id, handoffs: 0, point: GridPoint([0; 3]), orientation, appearance });
        let mut shown = Vec::new();
        for (tick, metres, ticks_on) in
            [(20, 2, 0.0), (20, 2, 5.0), (40, 4, 0.0), (40, 4, 10.0), (40, 4, 50.0), (60, 900, 0.0)]
        {
            table.tick = tick;
            table.moved(claim, GridPoint([metres * 64, 0, 0]), Tier::staleness(20));
            shown.push(table.entities[claim.index].position_at(Moment { tick, ticks_on }).x);
        }
        assert_eq!(shown, [0.0, 0.5, 2.0, 3.0, 4.0, 900.0]);
    }
}
