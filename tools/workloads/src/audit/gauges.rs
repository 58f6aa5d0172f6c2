//! Checks the fighters' components in the watchers' views.
//!
//! A fighter's true values at a tick are those in any view that is owed them at once. And since a timer changes each
//! one's mana every second, a copy that stands still for much longer is stale, whatever any other view has.

use crate::Fight;
use pvw_client::{Entity, View};
use pvw_feed::Tier;
use pvw_sandbox::fight::{GAUGES, Gear, REACH_METRES, REST_EVERY, STALENESS};
use pvw_world::Patch;
use std::hash::BuildHasher;
use std::time::Duration;

const HISTORY_TICKS: usize = 64;
/// Of the frames in which a fighter is seen.
const GEAR_CHECKED_EVERY: u64 = 64;

/// Hashes of health and mana. Zero for one that is missing.
pub(super) type Values = [u32; 2];

/// One fighter in one view.
pub(super) struct Sample {
    pub person: usize,
    pub tick: u64,
    pub tick_length: Duration,
    pub tier: Tier,
    /// In patches from the centre of the view.
    pub distance: u32,
    pub is_own: bool,
    pub values: Values,
}

/// What a watcher was last judged to have of someone's mana, and since when.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Unchanged {
    mana: u32,
    since: u64,
    seen: u64,
}

pub(super) struct Gauges {
    is_bounded: bool,
    /// By person, and then by tick.
    truths: Vec<[(u64, Values); HISTORY_TICKS]>,
}

impl Gauges {
    pub fn new(Fight { is_bounded }: Fight, people: usize) -> Self {
        Self { is_bounded, truths: vec![[(0, [0; 2]); HISTORY_TICKS]; people] }
    }

    pub fn values_of(&self, entity: &Entity) -> Values {
        let hash =
            |name| View::encoded(entity, name).map_or(0, |bytes| rustc_hash::FxBuildHasher.hash_one(bytes) as u32 | 1);
        GAUGES[usize::from(self.is_bounded)].map(hash)
    }

    pub fn has_wrong_gear(sample: &Sample, entity: &Entity) -> bool {
        let is_due = (sample.tick + sample.person as u64).is_multiple_of(GEAR_CHECKED_EVERY);
        is_due && sample.values != [0; 2] && entity.get() != Some(Gear::default())
    }

    /// In ticks. `None` if the view is not owed the values at all.
    fn bound(&self, sample: &Sample) -> Option<u64> {
        if !self.is_bounded || sample.is_own {
            return Some(0);
        }
        let declared = STALENESS.div_duration_f64(sample.tick_length) as u64;
        let is_owed = sample.distance <= Patch::radius_for(REACH_METRES) || sample.values != [0; 2];
        is_owed.then(|| declared.min(sample.tier.staleness))
    }

    pub fn note(&mut self, sample: &Sample) {
        let is_exact = self.bound(sample) == Some(0);
        let known = &mut self.truths[sample.person][sample.tick as usize % HISTORY_TICKS];
        if is_exact && (known.0 < sample.tick || sample.is_own) {
            *known = (sample.tick, sample.values);
        }
    }

    /// For how many ticks the copy has at least been wrong, and for how many it may be.
    pub fn judge(&self, sample: &Sample, unchanged: &mut Unchanged) -> Option<[u64; 2]> {
        let (bound, &Sample { person, tick, values, .. }) = (self.bound(sample)?, sample);
        let truth_at =
            |tick: u64| Some(self.truths[person][tick as usize % HISTORY_TICKS]).filter(|known| known.0 == tick);
        let history = || (1..=tick).rev().map_while(truth_at);
        let lag = |nth: usize| history().take_while(|(_, truth)| truth[nth] != values[nth]).count() as u64;

        if (unchanged.mana, unchanged.seen + 1) != (values[1], tick) || values[1] == 0 {
            *unchanged = Unchanged { mana: values[1], since: tick, seen: tick };
        }
        unchanged.seen = tick;
        let two_rests = 2 * REST_EVERY.div_duration_f64(sample.tick_length).ceil() as u64;
        Some([lag(0).max(lag(1)).max((tick - unchanged.since).saturating_sub(two_rests)), bound])
    }
}
