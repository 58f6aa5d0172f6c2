//! What clients are shown. All whose views have the same centre, layer and plan share one frame.

use pvw_feed::frame::ToClient;
use pvw_feed::{Interest, Mark, Mirror, Plan, Policy, Tier};
use pvw_world::{Patch, PatchRect, Tick, Time};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A view that a silent cell keeps from being whole is shown anyway after this long.
const WHOLE_WAIT: Duration = Duration::from_secs(1);
/// The mirror lets go of what no view needs only this often, since that takes a pass over all of them.
const SHRINK_EVERY: Duration = Duration::from_secs(1);
/// Once a tick's fresh views have come to its allowance, the rest wait for the next, so that a rush delays nobody.
/// The allowance grows by a step after a tick that used it with time to spare, and halves after one that was nearly full.
const FRESH_BYTES_STEP: usize = 256 << 10;
const FRESH_BYTES_MAX: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Sight {
    pub centre: Patch,
    pub layer: u16,
    /// The plan's number, which no other plan on this proxy has had.
    pub plan: u32,
}

/// A sight that some view has, or is about to have.
#[derive(Debug)]
struct Anchor {
    plan: Arc<Plan>,
    view: Interest,
    /// When the mirror was asked for it, until all of it has come.
    awaited: Option<(Time, Option<Mark>)>,
    is_used: bool,
    /// The highest of the proxy and of any cell in view.
    pressure: u8,
    /// This tick's frames, by the sight that their readers had at the last tick.
    frames: Vec<(Option<Sight>, Range<usize>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Views {
    /// The policy in force, at each pressure that is allowed.
    plans: Vec<(u32, Arc<Plan>)>,
    plans_made: u32,
    anchors: FxHashMap<Sight, Anchor>,
    /// What new anchors need, and the mirror has not been asked for.
    new_needs: Vec<(PatchRect, Tier)>,
    /// Since when the mirror has taken more than is needed.
    surplus_since: Option<Time>,
    frame_bytes: Vec<u8>,
    fresh_bytes: usize,
    fresh_allowance: usize,
    batches: Vec<u8>,
}

impl Views {
    pub fn policy(&self) -> Option<&str> {
        self.plans.first().map(|(_, plan)| plan.policy.as_str())
    }

    /// Each view changes to it once the mirror has what that needs.
    pub fn set_policy(&mut self, policy: &dyn Policy, pressure_max: u8, radius: u32, tick: Duration) {
        self.plans.clear();
        for plan in (0..=pressure_max).map(|pressure| Plan::new(policy, pressure, radius, tick)) {
            let alike = self.plans.iter().find(|(_, other)| other.acts_like(&plan)).cloned();
            self.plans_made = self.plans_made.wrapping_add(1);
            self.plans.push(alike.unwrap_or_else(|| (self.plans_made, Arc::new(plan))));
        }
    }

    pub fn copy_plans(&mut self, other: &Self) {
        self.plans.clone_from(&other.plans);
    }

    pub fn start_tick(&mut self, now: Time, mirror: &Mirror, own_pressure: u8, had_time_to_spare: bool) {
        let allowance = match had_time_to_spare {
            true => self.fresh_allowance.min(self.fresh_bytes.max(FRESH_BYTES_STEP)) + FRESH_BYTES_STEP,
            false => self.fresh_allowance / 2,
        };
        self.fresh_allowance = allowance.clamp(FRESH_BYTES_STEP, FRESH_BYTES_MAX);
        self.frame_bytes.clear();
        self.fresh_bytes = 0;
        for (sight, anchor) in &mut self.anchors {
            let rect = PatchRect::around(sight.centre, anchor.plan.radius());
            let is_whole = |mark| mirror.is_whole(mark, rect.grown(1));
            anchor.awaited.take_if(|(since, mark)| mark.is_some_and(is_whole) || now - *since > WHOLE_WAIT);
            anchor.pressure = own_pressure.max(mirror.pressure_in(rect));
            anchor.frames.clear();
        }
    }

    /// Keeps the anchor for another tick, and says whether the mirror has all around it.
    fn hold(&mut self, now: Time, sight: Sight, plan: &Arc<Plan>, pressure: u8) -> bool {
        let anchor = self.anchors.entry(sight).or_insert_with(|| {
            self.new_needs.extend(plan.needs(sight.centre));
            let (view, plan) =
                (Interest::of(plan.view(sight.centre)).seen_from(sight.centre, sight.layer), plan.clone());
            Anchor { plan, view, awaited: Some((now, None)), is_used: true, pressure, frames: Vec::new() }
        });
        anchor.is_used = true;
        anchor.awaited.is_none()
    }

    /// The sight for a viewer who is in `patch`. The mirror takes a margin of one patch, so a view follows a walk at
    /// once. After a jump or a change of plan it stays as it was until the new bounds can be kept.
    pub fn aim(
        &mut self,
        now: Time,
        sight: Option<Sight>,
        (patch, layer): (Patch, u16),
        link_pressure: u8,
    ) -> Option<Sight> {
        let mut anchor = sight.and_then(|sight| self.anchors.get_mut(&sight));
        anchor.iter_mut().for_each(|anchor| anchor.is_used = true);
        let pressure = anchor.as_ref().map_or(0, |anchor| anchor.pressure);
        let (number, plan) = self.plans.get(usize::from(pressure.max(link_pressure))).or(self.plans.last())?;
        let wanted = Sight { centre: patch, layer, plan: *number };
        if sight == Some(wanted) {
            return sight;
        }
        let ready_plan = anchor.filter(|anchor| anchor.awaited.is_none()).map(|anchor| anchor.plan.clone());
        if self.hold(now, wanted, &plan.clone(), pressure) {
            return Some(wanted);
        }
        let Some((last, plan)) = sight.zip(ready_plan).filter(|(last, _)| last.centre.distance(patch) == 1) else {
            return sight;
        };
        let stepped = Sight { centre: patch, ..last };
        self.hold(now, stepped, &plan, pressure);
        Some(stepped)
    }

    pub fn plan(&self, sight: Sight) -> Option<&Arc<Plan>> {
        self.anchors.get(&sight).map(|anchor| &anchor.plan)
    }

    /// Where in [`frames`](Self::frames) its frame is; `None` if a fresh view must wait. Both sights must have been
    /// through [`aim`](Self::aim) in this tick.
    pub fn frame(
        &mut self,
        tick: Tick,
        before: Option<Sight>,
        sight: Sight,
        mirror: &mut Mirror,
    ) -> Option<Range<usize>> {
        let anchor =
            self.anchors.get(&sight).filter(|_| before.is_some() || self.fresh_bytes < self.fresh_allowance)?;
        let range = match anchor.frames.iter().find(|(from, _)| *from == before) {
            Some((_, range)) => range.clone(),
            None => {
                let (nothing, start) = (Interest::default(), self.frame_bytes.len());
                let had = before.and_then(|before| self.anchors.get(&before)).map_or(&nothing, |anchor| &anchor.view);
                self.batches.clear();
                mirror.publisher().write(had, &anchor.view, &mut self.batches);
                ToClient::write_frame(tick, &self.batches, &mut self.frame_bytes);
                self.anchors.get_mut(&sight)?.frames.push((before, start..self.frame_bytes.len()));
                start..self.frame_bytes.len()
            }
        };
        self.fresh_bytes += if before.is_none() { range.len() } else { 0 };
        Some(range)
    }

    /// As [`Batches`](crate::Batches), for a sight that has been through [`aim`](Self::aim) in this tick.
    pub fn write_batches(&self, sight: Sight, is_fresh: bool, mirror: &mut Mirror, out: &mut Vec<u8>) {
        if let Some(Anchor { view, .. }) = self.anchors.get(&sight) {
            let nothing = Interest::default();
            mirror.publisher().write(if is_fresh { &nothing } else { view }, view, out);
        }
    }

    pub fn frames(&self) -> &[u8] {
        &self.frame_bytes
    }

    /// Tells the mirror what the views need now, and `pinned`, which `has_changed` or not.
    pub fn finish_tick(
        &mut self,
        now: Time,
        mirror: &mut Mirror,
        pinned: impl Iterator<Item = Patch>,
        has_changed: bool,
    ) {
        let before = self.anchors.len();
        self.anchors.retain(|_, anchor| std::mem::take(&mut anchor.is_used));
        if has_changed || self.anchors.len() < before {
            self.surplus_since.get_or_insert(now);
        }
        let pinned = pinned.map(|patch| (PatchRect::around(patch, 1), Tier::ZERO));
        if self.surplus_since.take_if(|since| now - *since >= SHRINK_EVERY || self.anchors.is_empty()).is_some() {
            let viewed = self.anchors.iter().flat_map(|(sight, anchor)| anchor.plan.needs(sight.centre));
            mirror.set_interest(Interest::of(viewed.chain(pinned)));
        } else if has_changed || !self.new_needs.is_empty() {
            mirror.set_interest(mirror.interest().with(self.new_needs.iter().copied().chain(pinned)));
        }
        self.new_needs.clear();
    }

    /// The mirror has now asked for all that [`finish_tick`](Self::finish_tick) told it.
    pub fn note_asked(&mut self, mark: Mark) {
        for (_, asked) in self.anchors.values_mut().filter_map(|anchor| anchor.awaited.as_mut()) {
            asked.get_or_insert(mark);
        }
    }
}
