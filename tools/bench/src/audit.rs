//! Compares what the watching bots saw of others with what each of those was told of itself in the same tick.

use pvw_client::{Session, View};
use pvw_feed::{Policy, ViewRules};
use pvw_sandbox::Sandbox;
use pvw_world::{GridPoint, Patch};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

/// Someone who has been in view this many ticks either side of a frame must be in it. The margin is for a join or a
/// jump to reach the other bots' records, and catches a blink of a single frame.
const SURE_TICKS: u64 = 10;
/// Someone who left this many ticks ago must be gone.
const LINGER_TICKS: u64 = 100;
/// Frames are judged this long after they came, by when every bot has read its own.
const JUDGE_AFTER_TICKS: u64 = 2 * SURE_TICKS;
const HISTORY_TICKS: u64 = 256;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Faults {
    pub disconnects: u64,
    pub lost: u64,
    pub duplicated: u64,
    pub bound_violations: u64,
}

/// One person's own position.
#[derive(Debug, Default)]
struct Truth {
    /// At each of the last ticks, the latest first.
    positions: VecDeque<GridPoint>,
    /// Where it asked to be, when that was in another patch. A jump there and back may be over before it is told.
    trips: VecDeque<(u64, GridPoint)>,
    /// The ticks of its first and latest frames.
    span: Option<(u64, u64)>,
    has_left: bool,
}

impl Truth {
    /// Its positions from `last` back to `first`.
    fn between(&self, first: u64, last: u64) -> impl Iterator<Item = GridPoint> {
        let latest = self.span.map_or(0, |(_, latest)| latest);
        let index = |tick: u64| latest.saturating_sub(tick).min(self.positions.len().saturating_sub(1) as u64) as usize;
        (index(last)..=index(first)).filter_map(|index| self.positions.get(index).copied())
    }
}

#[derive(Debug)]
struct Sight {
    watcher: usize,
    tick: u64,
    centre: Patch,
    rules: ViewRules,
    /// Each person, and whether that entity was in more than one feed.
    people: Vec<(usize, GridPoint, bool)>,
}

#[derive(Debug)]
pub(crate) struct Audit {
    pub faults: Faults,
    prefix: String,
    /// What the cluster is held to, if not what it says of itself.
    policy: Option<Policy>,
    truths: Vec<Truth>,
    sights: VecDeque<Sight>,
    latest: u64,
    /// Watchers and people already counted as lost or doubled, so that one fault is not counted in every frame.
    counted: FxHashSet<(usize, usize)>,
}

impl Audit {
    /// A person's name is `prefix` and their index.
    pub fn new(prefix: &str, people: usize, policy: Option<Policy>) -> Self {
        let (truths, prefix) = ((0..people).map(|_| Truth::default()).collect(), prefix.into());
        Self {
            faults: Faults::default(),
            prefix,
            policy,
            truths,
            sights: VecDeque::new(),
            latest: 0,
            counted: FxHashSet::default(),
        }
    }

    pub fn is_ours(&self, name: &str) -> bool {
        name.starts_with(&self.prefix)
    }

    pub fn note_own(&mut self, person: usize, tick: u64, point: GridPoint) {
        let truth = &mut self.truths[person];
        let (first, before) = truth.span.unwrap_or((tick, tick));
        // Until this frame it was where the last one left it.
        let was = truth.positions.front().copied().unwrap_or(point);
        (1..tick.saturating_sub(before).min(HISTORY_TICKS)).for_each(|_| truth.positions.push_front(was));
        truth.positions.push_front(point);
        truth.positions.truncate(HISTORY_TICKS as usize);
        truth.span = Some((first, tick));
        self.latest = self.latest.max(tick);
    }

    pub fn note_trip(&mut self, person: usize, tick: u64, to: GridPoint) {
        let trips = &mut self.truths[person].trips;
        trips.pop_front_if(|&mut (asked, _)| asked + HISTORY_TICKS < tick);
        trips.push_back((tick, to));
    }

    pub fn note_left(&mut self, person: usize) {
        self.truths[person].has_left = true;
    }

    pub fn note_view(&mut self, watcher: usize, session: &Session<Sandbox>) {
        let (view, Some(rules)) = (session.view(), session.rules()) else { return };
        let person_of =
            |name: &str| name.strip_prefix(&self.prefix)?.parse().ok().filter(|&person| person < self.truths.len());
        let seen = view.entities().filter_map(|entity| {
            Some((person_of(entity.name())?, GridPoint::nearest(entity.position()), View::copies_of(entity) > 1))
        });
        let rules = ViewRules { policy: self.policy.unwrap_or(rules.policy), ..rules };
        self.sights.push_back(Sight {
            watcher,
            tick: view.tick(),
            centre: view.centre(),
            rules,
            people: seen.collect(),
        });
    }

    /// Judges the frames that are old enough, or at the end all that are left.
    pub fn judge(&mut self, is_end: bool) {
        let mut shown = Vec::new();
        while let Some(sight) =
            self.sights.pop_front_if(|sight| is_end || sight.tick + JUDGE_AFTER_TICKS <= self.latest)
        {
            shown.clear();
            shown.resize(self.truths.len(), false);
            for &(person, point, is_doubled) in sight.people.iter().filter(|(person, ..)| *person != sight.watcher) {
                let is_doubled = std::mem::replace(&mut shown[person], true) || is_doubled;
                self.judge_shown(&sight, person, point, is_doubled);
            }
            for person in (0..shown.len()).filter(|&person| !shown[person] && person != sight.watcher) {
                self.judge_missing(&sight, person);
            }
        }
    }

    fn judge_shown(&mut self, sight: &Sight, person: usize, point: GridPoint, is_doubled: bool) {
        let truth = &self.truths[person];
        let Some((first, last)) = truth.span else { return };
        if is_doubled || (truth.has_left && last + LINGER_TICKS < sight.tick) {
            self.faults.duplicated += u64::from(self.counted.insert((sight.watcher, person)));
        } else if (first..=last).contains(&sight.tick) {
            let Some(now) = truth.between(sight.tick, sight.tick).next().filter(|&now| now != point) else { return };
            let staleness = sight.rules.tier(sight.centre, now.patch()).map_or(0, |tier| tier.staleness);
            let is_recent = truth.between(sight.tick.saturating_sub(staleness), sight.tick).any(|was| was == point);
            self.faults.bound_violations += u64::from(!is_recent);
        }
    }

    fn judge_missing(&mut self, sight: &Sight, person: usize) {
        let (truth, from, to) = (&self.truths[person], sight.tick.saturating_sub(SURE_TICKS), sight.tick + SURE_TICKS);
        let is_in_view = |point: GridPoint| sight.rules.tier(sight.centre, point.patch()).is_some();
        let trips = truth.trips.iter().filter(|(asked, _)| (from..sight.tick).contains(asked)).map(|&(_, to)| to);
        let is_present = truth.span.is_some_and(|(first, last)| first <= from && to <= last);
        if is_present && truth.between(from, to).chain(trips).all(is_in_view) {
            self.faults.lost += u64::from(self.counted.insert((sight.watcher, person)));
        }
    }
}
