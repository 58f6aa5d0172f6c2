//! Where each entity that a ray can hit has lately been, for lag compensation.

use pvw_feed::Placing;
use pvw_world::{EntityId, Pose, Tick};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// An entity keeps its trail here as it turns from a ghost into the cell's own, and back.
#[derive(Debug, Default)]
pub(super) struct Trails(FxHashMap<EntityId, VecDeque<(Tick, Placing)>>);

impl Trails {
    /// Each is given with the tick that it is from. A trail goes back `kept` ticks.
    pub fn extend(&mut self, places: impl Iterator<Item = (EntityId, Tick, Placing)>, now: Tick, kept: u64) {
        for (id, tick, placing) in places {
            let trail = self.0.entry(id).or_default();
            if trail.back().is_none_or(|&(last, _)| last < tick) {
                trail.push_back((tick, placing));
            }
        }
        self.0.retain(|_, trail| {
            while trail.pop_front_if(|(tick, _)| now - *tick > kept + 1).is_some() {}
            !trail.is_empty()
        });
    }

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::rock;

    #[test]
    fn a_rewind_falls_between_two_ticks_and_goes_no_further_back_than_is_kept() {
        let (mut trails, mut rock) = (Trails::default(), rock(1));
        for tick in (1..=10).map(Tick) {
            rock.body.pose.position.x = tick.0 as f64;
            trails.extend([(rock.id(), tick, rock.snapshot(&Default::default()).placing())].into_iter(), tick, 4);
        }
        let x = |ticks| trails.pose_before(rock.id(), Tick(10), ticks).map(|pose| pose.position.x);
        assert_eq!([0.0, 1.5, 9.0].map(x), [None, Some(8.5), Some(5.0)]);
    }
}
