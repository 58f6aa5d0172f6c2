//! What entities have to do later: their timers, their deferred work, and another look at their mail.

use super::Cell;
use super::durable::Key;

use crate::env::Env;
use pvw_game::host::{Call, Fault, TIMERS_MAX, Timer};
use pvw_proto::v1::letter::Content;
use pvw_world::{EntityId, Patch, Tick};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// For what could not be handled, or waits for a deal.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The world's time is stored this often while any timer runs, so a crash delays none by more.
const NOTE_TIME_EVERY: Duration = Duration::from_secs(60);
/// More wait for the next tick.
const WAKES_PER_TICK_MAX: usize = 16_384;
/// What one piece of deferred work counts as, where time is simulated.
const DEFERRED_UNITS: usize = 50;
const BLOCK_UNITS: usize = 1;

#[derive(Debug, Default)]
pub(super) struct Agenda {
    /// One entry for each entity that has anything to do.
    by_tick: BTreeSet<(Tick, EntityId)>,
    by_id: BTreeMap<EntityId, Tick>,
    /// Those with deferred work that is due, by place. The patch after `turn` goes next.
    work: BTreeMap<Patch, VecDeque<EntityId>>,
    working: BTreeSet<EntityId>,
    turn: Patch,
    /// How much more time entities have had than blocks. They share time and not turns, since one blast leaves
    /// hundreds of updates.
    entities_lead_s: f64,
    ran: Tick,
    next_note: Tick,
}

impl Agenda {
    /// Unless it is to be woken sooner.
    pub fn book(&mut self, id: EntityId, tick: Tick) {
        if self.by_id.get(&id).is_none_or(|&booked| tick < booked) {
            self.cancel(id);
            self.by_id.insert(id, tick);
            self.by_tick.insert((tick, id));
        }
    }

    pub fn cancel(&mut self, id: EntityId) {
        self.by_id.remove(&id).into_iter().for_each(|tick| _ = self.by_tick.remove(&(tick, id)));
    }

    pub fn next_tick(&self) -> Option<Tick> {
        let booked = self.by_tick.first().map(|&(tick, _)| tick.min(self.next_note));
        (!self.work.is_empty()).then_some(self.ran).or(booked).map(|tick| tick.max(self.ran + 1))
    }

    fn next_worker(&mut self) -> Option<EntityId> {
        let later = self.work.range((std::ops::Bound::Excluded(self.turn), std::ops::Bound::Unbounded));
        self.turn = *later.chain(&self.work).next()?.0;
        let id = self.work.get_mut(&self.turn)?.pop_front()?;
        if self.work[&self.turn].is_empty() {
            self.work.remove(&self.turn);
        }
        self.working.take(&id)
    }
}

impl Cell {
    pub(super) fn book_timers(&mut self, index: usize) {
        let Some(entity) =
            self.entities.at(index).filter(|entity| entity.body.extras.is_some() && !self.is_away(entity))
        else {
            return;
        };
        let is_working = self.agenda.working.contains(&entity.id());
        if let Some(first) = entity.body.extras().timers.iter().find(|timer| !(timer.is_deferred && is_working)) {
            self.agenda.book(entity.id(), first.due);
        }
    }

    /// An absent player's mail is looked at only for the deals and commands in it.
    pub(super) fn book_mail(&mut self, index: usize, env: &Env<'_>) {
        let Some(entity) = self.entities.at(index) else { return };
        let can_run =
            |content: &Content| !self.is_away(entity) || matches!(content, Content::Deal(_) | Content::Order(_));
        if entity.mail().iter().rev().filter_map(|letter| letter.content.as_ref()).any(can_run) {
            let pause = if Self::mail_waits_for_land(entity, env) { 1 } else { env.ticks_in(RETRY_AFTER) };
            self.agenda.book(entity.id(), env.tick() + pause);
        }
    }

    pub(super) fn note_time_for_timers(&mut self) {
        if !self.agenda.by_id.is_empty() {
            self.recorder.touch(Key::Header);
        }
    }

    pub(super) fn run_agenda(&mut self, env: &mut Env<'_>) {
        self.agenda.ran = self.tick;
        if self.agenda.next_note <= self.tick {
            self.agenda.next_note = self.tick + env.ticks_in(NOTE_TIME_EVERY);
            self.note_time_for_timers();
        }
        let due = self.agenda.by_tick.iter().take_while(|&&(tick, _)| tick <= self.tick).take(WAKES_PER_TICK_MAX);
        for id in due.map(|&(_, id)| id).collect::<Vec<_>>() {
            if self.has_room() {
                self.agenda.cancel(id);
                self.wake(id, env);
            }
        }
    }

    fn wake(&mut self, id: EntityId, env: &mut Env<'_>) {
        if self.entities.get(id).is_none_or(|entity| !entity.is_resident()) {
            return;
        }
        // Timers go first, since a deal in the mail would lock them out. One may set another that is due at once.
        (0..TIMERS_MAX).all(|_| self.fire(id, false, env));
        self.open_mail(id, env);
        self.look_ahead(id, env);
        self.drop_if_untouched(id, env);
    }

    fn look_ahead(&mut self, id: EntityId, env: &Env<'_>) {
        let Some((index, entity)) = self.entities.index_of(id).zip(self.entities.get(id)) else { return };
        if self.due_timer(id, true).is_some() && self.agenda.working.insert(id) {
            self.agenda.work.entry(Patch::of(entity.body.pose.position)).or_default().push_back(id);
        }
        self.book_timers(index);
        self.book_mail(index, env);
    }

    fn due_timer(&self, id: EntityId, is_deferred: bool) -> Option<usize> {
        let entity = self.entities.get(id).filter(|entity| entity.is_free() && !self.is_away(entity))?;
        entity.body.extras().timers.iter().position(|timer| timer.due <= self.tick && timer.is_deferred == is_deferred)
    }

    /// Runs its first timer of this sort, if one is due. One that cannot be handled is kept.
    fn fire(&mut self, id: EntityId, is_deferred: bool, env: &mut Env<'_>) -> bool {
        let Some((place, index)) = self.due_timer(id, is_deferred).zip(self.entities.index_of(id)) else {
            return false;
        };
        let Some(extras) = self.entities.at_mut(index).and_then(|entity| entity.body.extras.as_mut()) else {
            return false;
        };
        let timer = extras.timers.remove(place);
        if let Err(fault) = self.run(index, Call::Message(Some(id), &timer.parcel), env) {
            self.note_failure(index, ["timer", &timer.parcel.name], &fault, env);
            if !matches!(fault, Fault::Refused(_)) {
                let pause = if matches!(fault, Fault::Early(_)) { 1 } else { env.ticks_in(RETRY_AFTER) };
                let later = Timer { due: self.tick + pause, ..timer };
                // It fits, since it was just taken out.
                let _ = self
                    .entities
                    .at_mut(index)
                    .map(|entity| entity.body.extras.get_or_insert_default().add_timer(later));
                return true;
            }
        }
        self.touch(id);
        true
    }

    pub(super) fn has_deferred_work(&self) -> bool {
        !self.agenda.work.is_empty() || self.block_work.has_due()
    }

    /// Each place takes a turn, and within it each entity and block, until the time is up. The tick has `spent` so much.
    pub(super) fn run_deferred(&mut self, spent: Duration, env: &mut Env<'_>) {
        let (mut last, world) = (env.meter.elapsed(), &env.settings.world);
        let (budget, room) = (Duration::from_secs_f64(world.deferred_ms / 1000.0), env.clock.tick_length() / 2);
        // A tick that is long already gives it less, and never nothing.
        let deadline = last + budget.min(room.saturating_sub(spent).max(budget / 10));
        while (last < deadline || !env.settings.world.budgets) && self.has_room() {
            let is_blocks_turn = self.agenda.entities_lead_s > 0.0 && self.block_work.has_due();
            let worker = if is_blocks_turn { None } else { self.agenda.next_worker() };
            let (at, units) = if let Some(id) = worker {
                self.fire(id, true, env);
                self.look_ahead(id, env);
                (self.agenda.turn, DEFERRED_UNITS)
            } else if let Some(chunk) = self.run_next_block(env) {
                (chunk, BLOCK_UNITS)
            } else {
                break;
            };
            // What the work sets off is part of it.
            self.route_letters(env);
            env.meter.count(units);
            let started = std::mem::replace(&mut last, env.meter.elapsed());
            let took = last.saturating_sub(started);
            self.load.survey.note_deferred(at, took);
            let lead = self.agenda.entities_lead_s + took.as_secs_f64() * if worker.is_some() { 1.0 } else { -1.0 };
            // So that neither has a whole tick to itself when the other comes back from a rest.
            let most = budget.as_secs_f64() / 2.0;
            self.agenda.entities_lead_s = lead.clamp(-most, most);
        }
    }
}
