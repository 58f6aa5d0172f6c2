//! The places whose ghosts a cell needs before an entity gets there: ahead of fast ones, and where handoffs will land.

use crate::entities::Entities;
use crate::entities::handoff::HINTED_MAX;
use pvw_feed::Mark;
use pvw_proto::v1;
use pvw_world::{EntityId, GridPoint, Patch, PatchRect, Pose, Tick, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const TICKS_AHEAD: u32 = 8;
/// For more than so many, only what is around them is kept in sight.
const FAST_ENTITIES_MAX: usize = 1024;
const HOLD_TICKS_MAX: u64 = 10;
const HINT_LASTS: Duration = Duration::from_secs(1);

/// The patches that fast entities are about to pass.
pub fn patches_ahead(entities: &Entities, tick: Duration) -> Vec<Patch> {
    let mut ahead = Vec::new();
    for entity in entities.fast().filter(|entity| entity.is_present()).take(FAST_ENTITIES_MAX) {
        let (from, step) = (entity.body.pose.position, entity.body.pose.velocity.as_dvec3() * tick.as_secs_f64() / 2.0);
        ahead.extend((0..=2 * TICKS_AHEAD).map(|steps| Patch::of(from + step * f64::from(steps))));
    }
    ahead
}

#[derive(Debug, Default)]
pub(super) struct Prefetch {
    /// Fast entities that have just come. Each waits for the subscriptions that were made for it, or until a tick.
    held: BTreeMap<EntityId, (Option<Mark>, Tick)>,
    /// Where others are expected, and until when.
    hinted: BTreeMap<Patch, Time>,
}

impl Prefetch {
    pub fn hold(&mut self, id: EntityId, tick: Tick) {
        self.held.insert(id, (None, tick + HOLD_TICKS_MAX));
    }

    pub fn is_holding(&self, id: EntityId) -> bool {
        self.held.contains_key(&id)
    }

    pub fn has_unasked(&self) -> bool {
        self.held.values().any(|(mark, _)| mark.is_none())
    }

    pub fn note_asked(&mut self, latest: Mark) {
        self.held.values_mut().for_each(|(mark, _)| _ = mark.get_or_insert(latest));
    }

    pub fn release(&mut self, tick: Tick, is_answered: impl Fn(Mark) -> bool) {
        self.held.retain(|_, &mut (mark, until)| tick < until && !mark.is_some_and(&is_answered));
    }

    /// Says whether any place is new. Next to what is `occupied`, the cell has the ghosts anyway.
    pub fn take_hint(&mut self, now: Time, hint: &v1::PrefetchHint, occupied: &[Patch]) -> bool {
        let is_covered = |at| PatchRect::around(at, 1).patches().any(|near| occupied.binary_search(&near).is_ok());
        let is_inside = |at| Pose::at(GridPoint::corner_of(at).metres()).check().is_ok();
        let places =
            hint.places.iter().map(|&place| PatchRect::from(place).min).filter(|&at| is_inside(at) && !is_covered(at));
        let known = self.hinted.len();
        self.hinted.extend(places.take(HINTED_MAX.saturating_sub(known)).map(|at| (at, now + HINT_LASTS)));
        self.hinted.len() > known
    }

    pub fn hinted(&mut self, now: Time) -> impl Iterator<Item = Patch> {
        self.hinted.retain(|_, until| now < *until);
        self.hinted.keys().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_counts_for_a_second_and_only_away_from_the_cells_own_entities() {
        let [own, beside, far] = [0, 1, 9].map(|x| Patch { x, z: 0 });
        let hint = v1::PrefetchHint { cell: 1, places: [beside, far].map(|at| PatchRect::around(at, 0).into()).into() };
        let mut prefetch = Prefetch::default();
        assert_eq!([(); 2].map(|()| prefetch.take_hint(Time::ZERO, &hint, &[own])), [true, false]);
        assert_eq!(Vec::from_iter(prefetch.hinted(Time::ZERO)), [far]);
        assert_eq!(prefetch.hinted(Time::ZERO + HINT_LASTS).count(), 0);
    }
}
