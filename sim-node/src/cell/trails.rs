//! Where each entity that a ray can hit has lately been, for lag compensation.

use super::Cell;
use crate::env::Env;
use pvw_feed::Placing;
use pvw_game::{Component, Extent};
use pvw_world::{EntityId, Pose, Tick};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// An entity keeps its trail here as it turns from a ghost into the cell's own, and back.
#[derive(Debug, Default)]
pub(super) struct Trails(FxHashMap<EntityId, VecDeque<(Tick, Placing)>>);

impl Trails {
    /// `None` if that is later than the trail's end. Before its start, the start.
    pub fn pose_before(&self, id: EntityId, now: Tick, ticks: f64) -> Option<Pose> {
        let trail = self.0.get(&id)?;
        let age = |&(tick, _): &(Tick, Placing)| (now - tick) as f64;
        let next = trail.partition_point(|sample| age(sample) > ticks);
        let (before, after) = (&trail[next.saturating_sub(1)], trail.get(next).filter(|_| ticks > 0.0)?);
        let share = if next == 0 { 0.0 } else { (age(before) - ticks) / (age(before) - age(after)) };
        let orientation = before.1.orientation.unpack().slerp(after.1.orientation.unpack(), share as f32);
        Some(Pose { orientation, ..Pose::at(before.1.point.metres().lerp(after.1.point.metres(), share)) })
    }
}

impl Cell {
    pub(super) fn extend_trails(&mut self, env: &Env<'_>) {
        let kept = env.ticks_in(env.logic.nature().rewind);
        if kept == 0 {
            return;
        }
        let mut trails = std::mem::take(&mut self.trails.0);
        let ghosts = self.ghosts.entities().all().filter(|ghost| self.is_ghost(ghost.id));
        let solid = self
            .audience
            .publisher
            .all()
            .chain(ghosts)
            .filter(|each| each.appearance.component(Extent::NAME).is_some());
        for (sighting, shown_at) in solid.filter_map(|each| self.sight(each.id)) {
            let (trail, tick) = (trails.entry(sighting.id).or_default(), shown_at.min(self.tick));
            if trail.back().is_none_or(|&(last, _)| last < tick) {
                trail.push_back((tick, sighting.placing()));
            }
        }
        trails.retain(|_, trail| {
            while trail.pop_front_if(|(tick, _)| self.tick - *tick > kept + 1).is_some() {}
            !trail.is_empty()
        });
        self.trails.0 = trails;
    }
}
