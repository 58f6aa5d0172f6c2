//! Where a bot wants to be.

use pvw_sandbox::GROUND_Y;
use pvw_world::DVec3;
use std::time::Duration;

/// As the bots of the Dyconits paper.
const STEP_METRES: f64 = 0.15;
/// Between two rows of a trace that are further apart than either, the person has teleported.
const WALKED_METRES_MAX: f64 = 100.0;
const WALKED_SECONDS_MAX: f64 = 5.0;

#[derive(Debug)]
pub(crate) enum Path {
    /// Toward random waypoints in a square.
    Wander { corner: DVec3, side: f64, position: DVec3, goal: DVec3, rng: fastrand::Rng, stay: (Duration, Duration) },
    /// Times are those of the trace, in which `speed` seconds pass for each of ours.
    Track { rows: Vec<(f64, DVec3)>, speed: f64 },
}

impl Path {
    pub fn wander(corner_xz: f64, side: f64, seed: u64) -> Self {
        let (corner, mut rng) = (DVec3::new(corner_xz, GROUND_Y, corner_xz), fastrand::Rng::with_seed(seed));
        let position = waypoint(corner, side, &mut rng);
        Self::Wander { corner, side, position, goal: position, rng, stay: (Duration::ZERO, Duration::MAX) }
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
            Self::Wander { corner, side, position, goal, rng, .. } => {
                while position.distance(*goal) < STEP_METRES {
                    *goal = waypoint(*corner, *side, rng);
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
fn waypoint(corner: DVec3, side: f64, rng: &mut fastrand::Rng) -> DVec3 {
    corner + DVec3::new(rng.f64(), 0.0, rng.f64()) * (side - pvw_world::QUANTUM)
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
