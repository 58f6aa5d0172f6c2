//! Turns a run of judgements about some resource into a pressure that changes slowly.

use pvw_feed::PRESSURE_MAX;
use pvw_world::Time;
use std::time::Duration;

/// Just under the time between two reports.
const RISE_AFTER: Duration = Duration::from_millis(450);
const FALL_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Room {
    Short,
    #[default]
    Enough,
    /// So much that it would do with tighter bounds too.
    Ample,
}

impl Room {
    pub fn of(used: Duration, budget: Duration) -> Self {
        match used {
            _ if used > budget => Self::Short,
            _ if used > budget * 2 / 3 => Self::Enough,
            _ => Self::Ample,
        }
    }
}

#[derive(Debug, Default)]
pub struct Gauge {
    level: u8,
    room: Room,
    since: Time,
}

impl Gauge {
    pub fn level(&self) -> u8 {
        self.level
    }

    pub fn note(&mut self, now: Time, room: Room) {
        self.level = match room {
            _ if std::mem::replace(&mut self.room, room) != room => self.level,
            Room::Short if now - self.since >= RISE_AFTER => PRESSURE_MAX.min(self.level + 1),
            Room::Ample if now - self.since >= FALL_AFTER => self.level.saturating_sub(1),
            _ => return,
        };
        self.since = now;
    }
}
