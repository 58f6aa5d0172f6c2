//! Where a bot wants to be.

use anyhow::{Result, ensure};
use pvw_sandbox::GROUND_Y;
use pvw_world::{DVec3, Pose};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// As the bots of the Dyconits paper.
const STEP_METRES: f64 = 0.15;
/// Between two rows of a trace that are further apart than either, the person has teleported.
const WALKED_METRES_MAX: f64 = 100.0;
const WALKED_SECONDS_MAX: f64 = 5.0;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Path {
    /// Toward random waypoints in a square.
    Wander { corner: DVec3, side: f64, position: DVec3, goal: DVec3, seed: u64, stay: (Duration, Duration) },
    /// Times are those of the trace, in which `speed` seconds pass for each of ours.
    Track { rows: Vec<(f64, DVec3)>, speed: f64 },
}

impl Path {
    pub fn wander(corner_xz: f64, side: f64, seed: u64) -> Self {
        Self::wander_from(DVec3::new(corner_xz, GROUND_Y, corner_xz), side, seed)
    }

    pub fn wander_from(corner: DVec3, side: f64, mut seed: u64) -> Self {
        let position = waypoint(corner, side, &mut seed);
        Self::Wander { corner, side, position, goal: position, seed, stay: (Duration::ZERO, Duration::MAX) }
    }

    pub fn stand(at: DVec3) -> Self {
        Self::Track { rows: vec![(0.0, at), (f64::MAX, at)], speed: 1.0 }
    }

    /// Another walk in the same square. A track stays as it is.
    pub fn reseeded(self, with: u64) -> Self {
        let Self::Wander { corner, side, seed, stay, .. } = self else { return self };
        Self::wander_from(corner, side, seed ^ fastrand::Rng::with_seed(with).u64(..)).during(stay)
    }

    /// For one that has come from another machine.
    pub fn check(&self) -> Result<()> {
        let places = match self {
            &Self::Wander { corner, side, position, goal, .. } => {
                ensure!(side >= 1.0, "a square to walk in is at least 1 m wide");
                vec![corner, corner + DVec3::new(side, 0.0, side), position, goal]
            }
            Self::Track { rows, speed } => {
                let is_in_order = !rows.is_empty() && rows.is_sorted_by_key(|row| row.0);
                ensure!(is_in_order && *speed > 0.0, "a track has rows in the order of their times, and a speed");
                rows.iter().map(|row| row.1).collect()
            }
        };
        Ok(places.into_iter().try_for_each(|place| Pose::at(place).check())?)
    }

    /// A track keeps its own times.
    pub fn during(mut self, times: (Duration, Duration)) -> Self {
        if let Self::Wander { stay, .. } = &mut self {
            *stay = times;
        }
        self
    }

    /// When it joins, and when it leaves.
    pub fn stay(&self) -> (Duration, Duration) {
        let (rows, speed) = match self {
            Self::Wander { stay, .. } => return *stay,
            Self::Track { rows, speed } => (rows, speed),
        };
        let time = |row: Option<&(f64, DVec3)>| {
            Duration::try_from_secs_f64(row.map_or(0.0, |row| row.0) / speed).unwrap_or(Duration::MAX)
        };
        (time(rows.first()), time(rows.last()))
    }

    /// Call it once a tick.
    pub fn next(&mut self, elapsed: Duration) -> DVec3 {
        match self {
            Self::Wander { corner, side, position, goal, seed, .. } => {
                while position.distance(*goal) < STEP_METRES {
                    *goal = waypoint(*corner, *side, seed);
                }
                *position = position.move_towards(*goal, STEP_METRES);
                *position
            }
            Self::Track { rows, speed } => {
                let time = elapsed.as_secs_f64() * *speed;
                let next = rows.partition_point(|row| row.0 <= time);
                let (from_time, from) = rows[next.saturating_sub(1)];
                let is_walked = |(to_time, to): &&(f64, DVec3)| {
                    next > 0 && to_time - from_time <= WALKED_SECONDS_MAX && from.distance(*to) <= WALKED_METRES_MAX
                };
                rows.get(next)
                    .filter(is_walked)
                    .map_or(from, |(to_time, to)| from.lerp(*to, (time - from_time) / (to_time - from_time)))
            }
        }
    }

    /// The server has put the bot here, and not where it asked.
    pub fn start_from(&mut self, start: DVec3) {
        if let Self::Wander { position, .. } = self {
            *position = start;
        }
    }
}

/// A hair inside the square, so that rounding never takes it into the next patch.
fn waypoint(corner: DVec3, side: f64, seed: &mut u64) -> DVec3 {
    let mut rng = fastrand::Rng::with_seed(*seed);
    let share = DVec3::new(rng.f64(), 0.0, rng.f64());
    *seed = rng.get_seed();
    corner + share * (side - pvw_world::QUANTUM)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_track_is_walked_between_near_rows_and_jumped_between_far_ones() {
        let rows = [(2.0, 0.0), (4.0, 10.0), (6.0, 500.0), (20.0, 510.0)].map(|(time, x)| (time, DVec3::X * x));
        let mut track = Path::Track { rows: rows.into(), speed: 2.0 };
        assert_eq!(track.stay(), (Duration::from_secs(1), Duration::from_secs(10)));
        assert_eq!(
            [0, 1500, 2500, 3000, 9000, 99_000].map(|ms| track.next(Duration::from_millis(ms)).x),
            [0.0, 5.0, 10.0, 500.0, 500.0, 510.0]
        );
    }
}
