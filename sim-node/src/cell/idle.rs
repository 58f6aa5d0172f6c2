//! Notices when a space is no longer used, so that its one cell can stop and the space can sleep.

use crate::entities::Population;
use crate::env::Env;
use crate::ledger::Ledger;
use pvw_proto::v1;
use pvw_role::settings::millis;
use pvw_world::{SpaceId, Time, WhenEmpty};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct IdleWatch {
    space: SpaceId,
    /// When it last had a player or an anchor, and when anyone last watched it or sent it something.
    occupied: Time,
    wanted: Time,
    /// `None` in `main`, and once it is asleep.
    next_look: Option<Time>,
    is_vacant: bool,
    is_falling_asleep: bool,
}

impl IdleWatch {
    pub fn new(now: Time, space: SpaceId) -> Self {
        let next_look = (space != SpaceId::MAIN).then_some(now);
        Self { space, occupied: now, wanted: now, next_look, is_vacant: false, is_falling_asleep: false }
    }

    pub fn note_wanted(&mut self, now: Time) {
        self.wanted = now;
    }

    /// Says whether nobody has been in it or wanted anything of it for `idle`.
    fn look(&mut self, now: Time, is_occupied: bool, idle: Duration) -> bool {
        self.next_look = Some(now + LOOK_EVERY);
        self.occupied = if is_occupied { now } else { self.occupied };
        self.is_vacant = now - self.occupied >= idle;
        self.is_vacant && now - self.wanted >= idle
    }

    /// If so, the cell must stop for good.
    pub fn falls_asleep(&mut self, population: &Population, ledger: &Ledger, env: &Env<'_>) -> bool {
        if self.next_look.is_none_or(|next| env.now < next) {
            return false;
        }
        let is_unused =
            self.look(env.now, population.entities.anchors().next().is_some(), millis(env.settings.spaces.idle_ms));
        let (topology, space) = (env.topology, env.topology.spaces.get(self.space).filter(|space| !space.is_ending));
        let may_sleep = space.is_some_and(|space| space.blueprint.when_empty == WhenEmpty::Sleep)
            && topology.tree.is_single_cell_space(ledger.id())
            && !topology.backup_open;
        // Nobody would wake it for what it still owes.
        let owes_nothing =
            ledger.owes_nothing() && population.migration.next_try().is_none() && !population.paging.has_parked();
        self.is_falling_asleep =
            is_unused && may_sleep && owes_nothing && topology.cells_in(self.space).nth(1).is_none();
        self.is_falling_asleep
    }

    pub fn is_falling_asleep(&self) -> bool {
        self.is_falling_asleep
    }

    /// For a cell that has stopped. It is true only once.
    pub fn has_just_fallen_asleep(&mut self) -> bool {
        self.is_falling_asleep && self.next_look.take().is_some()
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.next_look
    }

    pub fn report(&self, has_stopped: bool, report: &mut v1::CellReport) {
        report.vacant = self.is_vacant;
        if self.is_falling_asleep && has_stopped && report.stage() == v1::Stage::Running {
            report.set_stage(v1::Stage::Asleep);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_that_is_only_watched_is_vacant_and_stays_awake() {
        let (at, idle) = (|seconds| Time::ZERO + Duration::from_secs(seconds), Duration::from_secs(10));
        let mut watch = IdleWatch::new(at(0), SpaceId(20));
        assert!(!watch.look(at(20), true, idle) && !watch.is_vacant);
        watch.note_wanted(at(25));
        assert!(!watch.look(at(30), false, idle) && watch.is_vacant);
        assert!(watch.look(at(35), false, idle));
    }
}
