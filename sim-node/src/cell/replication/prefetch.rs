//! The places whose ghosts a cell needs before an entity gets there: ahead of fast ones, and where handoffs will land.

use crate::entities::Entities;
use crate::entities::handoff::{HINTED_MAX, TICKS_AHEAD};
use pvw_feed::Mark;
use pvw_proto::v1;
use pvw_world::{EntityId, GridPoint, Patch, PatchRect, Pose, Tick, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// For more than so many, only what is around them is kept in sight.
const FAST_ENTITIES_MAX: usize = 1024;
const HOLD_TICKS_MAX: u64 = 10;
const HINT_LASTS: Duration = Duration::from_secs(1);

/// The patches that fast entities are about to pass.
pub fn patches_ahead(entities: &Entities, tick: Duration) -> Vec<Patch> {
    let fast = entities.fast().filter(|entity| entity.is_present()).take(FAST_ENTITIES_MAX);
    fast.flat_map(|entity| entity.patches_ahead(TICKS_AHEAD, tick)).collect()
}

/// Next to what is `occupied`, the cell has the ghosts anyway.
fn is_covered(at: Patch, occupied: &[Patch]) -> bool {
    PatchRect::around(at, 1).patches().any(|near| occupied.binary_search(&near).is_ok())
}

#[derive(Debug, Default)]
pub(super) struct Prefetch {
    /// Fast entities that have just come. Each waits for the subscriptions that were made for it, or until a tick.
    held: BTreeMap<EntityId, (Option<Mark>, Tick)>,
    /// Where others are expected, until when, and the subscriptions that were made for that.
    hinted: BTreeMap<Patch, (Time, Option<Mark>)>,
}

impl Prefetch {
    /// One whose `way` was hinted at waits only for what was asked then, which has normally come.
    pub fn hold(&mut self, id: EntityId, tick: Tick, way: impl Iterator<Item = Patch>, occupied: &[Patch]) {
        let mut marks = way.filter(|&at| !is_covered(at, occupied)).map(|at| self.hinted.get(&at)?.1);
        let latest = marks.try_fold(Mark::default(), |latest, mark| Some(latest.max(mark?)));
        self.held.insert(id, (latest, tick + HOLD_TICKS_MAX));
    }

    pub fn is_holding(&self, id: EntityId) -> bool {
        self.held.contains_key(&id)
    }

    pub fn has_unasked(&self) -> bool {
        self.held.values().any(|(mark, _)| mark.is_none())
    }

    pub fn note_asked(&mut self, latest: Mark) {
        self.held.values_mut().for_each(|(mark, _)| _ = mark.get_or_insert(latest));
        self.hinted.values_mut().for_each(|(_, mark)| _ = mark.get_or_insert(latest));
    }

    pub fn release(&mut self, tick: Tick, is_answered: impl Fn(Mark) -> bool) {
        self.held.retain(|_, &mut (mark, until)| tick < until && !mark.is_some_and(&is_answered));
    }

    /// Says whether any place is new.
    pub fn take_hint(&mut self, now: Time, hint: &v1::PrefetchHint, occupied: &[Patch]) -> bool {
        let is_inside = |at| Pose::at(GridPoint::corner_of(at).metres()).check().is_ok();
        let places = hint
            .places
            .iter()
            .map(|&place| PatchRect::from(place).min)
            .filter(|&at| is_inside(at) && !is_covered(at, occupied));
        let known = self.hinted.len();
        for at in places.take(HINTED_MAX.saturating_sub(known)) {
            self.hinted.entry(at).or_default().0 = now + HINT_LASTS;
        }
        self.hinted.len() > known
    }

    pub fn hinted(&mut self, now: Time) -> impl Iterator<Item = Patch> {
        self.hinted.retain(|_, (until, _)| now < *until);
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
