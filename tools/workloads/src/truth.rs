//! Where each bot has been, as it was told of itself.

use pvw_world::GridPoint;
use std::collections::VecDeque;

pub(crate) const HISTORY_TICKS: u64 = 128;

/// How far a copy of someone was behind, in the two measures of the Dyconits paper.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Lag {
    /// Since the copy was last right.
    pub ticks: u64,
    /// The length of the path since then.
    pub metres: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Truth {
    /// At each of the last ticks, the latest first, with how far it had come by then.
    positions: VecDeque<(GridPoint, f64)>,
    /// The first of those, where it is cheaper to reach.
    latest: Option<(GridPoint, f64)>,
    /// Where it asked to be, when that was in another patch. A jump there and back may be over before it is told.
    trips: VecDeque<(u64, GridPoint)>,
    /// The ticks of its first and latest frames, with none missed between.
    pub span: Option<(u64, u64)>,
    pub has_left: bool,
    unplaced_frames: u64,
}

impl Truth {
    pub fn note(&mut self, tick: u64, point: GridPoint) {
        let (first, before) = self.span.unwrap_or((tick, tick));
        // Until this frame it was where the last one left it.
        let was = self.latest.unwrap_or((point, 0.0));
        self.positions.truncate(HISTORY_TICKS.saturating_sub(tick.saturating_sub(before).max(1)) as usize);
        (1..tick.saturating_sub(before).min(HISTORY_TICKS)).for_each(|_| self.positions.push_front(was));
        self.positions.push_front(*self.latest.insert((point, was.1 + was.0.metres().distance(point.metres()))));
        self.span = Some((first, tick));
        self.unplaced_frames = 0;
    }

    /// A frame has not said where it is. Gives how many in a row have not.
    pub fn note_unplaced(&mut self) -> u64 {
        self.unplaced_frames += 1;
        self.unplaced_frames
    }

    /// It has missed frames, so nothing is known of the time since its last.
    pub fn start_again(&mut self) {
        self.positions.clear();
        (self.span, self.latest) = (None, None);
    }

    pub fn note_trip(&mut self, tick: u64, to: GridPoint) {
        self.trips.pop_front_if(|&mut (asked, _)| asked + HISTORY_TICKS < tick);
        self.trips.push_back((tick, to));
    }

    pub fn covers(&self, first: u64, last: u64) -> bool {
        self.span.is_some_and(|span| span.0 <= first && last <= span.1)
    }

    pub fn remembers(&self, tick: u64) -> bool {
        self.span.is_some_and(|(_, latest)| latest < tick + HISTORY_TICKS)
    }

    /// The length of its path between two ticks.
    pub fn walked(&self, first: u64, last: u64) -> f64 {
        let by = |tick| self.positions.get(self.index(tick)).map_or(0.0, |&(_, walked)| walked);
        by(last) - by(first)
    }

    fn index(&self, tick: u64) -> usize {
        let latest = self.span.map_or(0, |(_, latest)| latest);
        latest.saturating_sub(tick).min(self.positions.len().saturating_sub(1) as u64) as usize
    }

    /// The nearest in time that is known.
    pub fn at(&self, tick: u64) -> Option<GridPoint> {
        self.positions.get(self.index(tick)).map(|&(point, _)| point)
    }

    /// Everywhere that it was, or asked to jump to, from `first` to `last`.
    pub fn locations(&self, first: u64, last: u64) -> impl Iterator<Item = GridPoint> {
        let trips = self.trips.iter().filter(move |(asked, _)| (first..last).contains(asked)).map(|&(_, to)| to);
        (first..=last).filter_map(|tick| self.at(tick)).chain(trips)
    }

    /// The same as [`lag`](Self::lag), and far cheaper, for a copy that has not changed since it lagged by `before`.
    pub fn lag_a_tick_later(&self, tick: u64, shown: GridPoint, before: Lag) -> Lag {
        let index = self.index(tick);
        match (self.positions.get(index), self.positions.get(index + 1)) {
            (Some(&(now, _)), _) if now == shown => Lag::default(),
            (Some((_, walked)), Some((_, then))) => {
                Lag { ticks: before.ticks + 1, metres: before.metres + walked - then }
            }
            _ => self.lag(tick, shown),
        }
    }

    /// If `shown` is not in what is remembered, the lag is at least what this returns.
    pub fn lag(&self, tick: u64, shown: GridPoint) -> Lag {
        let mut earlier = self.positions.range(self.index(tick).min(self.positions.len())..);
        let Some(&(now, walked)) = earlier.next().filter(|(now, _)| *now != shown) else { return Lag::default() };
        let mut lag = Lag { ticks: 1, metres: 0.0 };
        for &(was, walked_then) in earlier {
            lag.metres = walked - walked_then;
            if was == shown {
                return lag;
            }
            lag.ticks += 1;
        }
        Lag { metres: lag.metres.max(now.metres().distance(shown.metres())), ..lag }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lag_is_the_time_and_the_path_since_the_copy_was_right() {
        let mut truth = Truth::default();
        [(10, 0), (11, 64), (13, 32), (14, 0), (15, 128)]
            .into_iter()
            .for_each(|(tick, x)| truth.note(tick, GridPoint([x, 0, 0])));
        let lags = [(15, 128), (14, 64), (13, 0), (11, 640)].map(|(tick, x)| truth.lag(tick, GridPoint([x, 0, 0])));
        assert_eq!(lags.map(|lag| (lag.ticks, lag.metres)), [(0, 0.0), (2, 1.0), (3, 1.5), (2, 9.0)]);
        let stale = GridPoint([64, 0, 0]);
        assert!(
            (12..=15)
                .all(|tick| truth.lag_a_tick_later(tick, stale, truth.lag(tick - 1, stale)) == truth.lag(tick, stale))
        );
    }
}
