//! Notices when a space is no longer used, and stops its one cell so that it can sleep.

use super::Cell;
use crate::env::Env;
use pvw_role::settings::millis;
use pvw_world::{SpaceId, Time, WhenEmpty};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Vacancy {
    /// When it last had a player or an anchor, and when anyone last watched it or sent it something.
    occupied: Time,
    pub wanted: Time,
    /// `None` in `main`.
    pub next_look: Option<Time>,
    pub is_vacant: bool,
    pub is_falling_asleep: bool,
}

impl Vacancy {
    pub fn new(now: Time, space: SpaceId) -> Self {
        let next_look = (space != SpaceId::MAIN).then_some(now);
        Self { occupied: now, wanted: now, next_look, is_vacant: false, is_falling_asleep: false }
    }
}

impl Cell {
    pub(super) fn sleep_if_unused(&mut self, env: &Env<'_>) {
        let (vacancy, idle, topology) = (&mut self.vacancy, millis(env.settings.spaces.idle_ms), env.topology);
        if vacancy.next_look.is_none_or(|next| env.now < next) {
            return;
        }
        vacancy.next_look = Some(env.now + LOOK_EVERY);
        if self.entities.anchors().next().is_some() {
            vacancy.occupied = env.now;
        }
        vacancy.is_vacant = env.now - vacancy.occupied >= idle;
        let space = topology.spaces.get(self.space).filter(|space| !space.is_ending);
        let may_sleep = space.is_some_and(|space| space.blueprint.when_empty == WhenEmpty::Sleep)
            && topology.tree.is_lodger(self.id)
            && !topology.backup_open;
        // Nobody would wake it for what it still owes.
        let owes_nothing = self.outbox.is_empty()
            && self.wishes.is_empty()
            && self.travellers.is_empty()
            && self.handoffs.next_try().is_none();
        let is_unused = vacancy.is_vacant && env.now - vacancy.wanted >= idle;
        if is_unused && may_sleep && owes_nothing && topology.cells_in(self.space).nth(1).is_none() {
            vacancy.is_falling_asleep = true;
            self.stop_for_good();
        }
    }
}
