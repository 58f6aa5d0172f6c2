//! A home's calls to the studio's services: each is tried until it has a reply or its time is up, and answered once.

use super::Cell;
use super::durable::Key;
use super::records::read_parcel;
use crate::env::{Env, OutsideCall};
use bytes::Bytes;
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_world::{EntityId, Tick};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// More wait their turn, and beyond the second limit time out at once.
const TRIES_AT_ONCE_MAX: usize = 64;
const CALLS_MAX: usize = 16_384;
/// The pause after a failed try doubles from this, five times.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug)]
struct Open {
    record: v1::ServiceCall,
    next_try: Tick,
    failures: u32,
    failure: String,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    open: BTreeMap<u64, Open>,
    deadlines: BTreeSet<(Tick, u64)>,
    /// Those that wait for their next try.
    due: BTreeSet<(Tick, u64)>,
    /// By the number of the try, which a reply from an earlier owner of the cell cannot have.
    trying: BTreeMap<u64, u64>,
    tries: u64,
}

impl Calls {
    pub fn new(records: BTreeMap<u64, v1::ServiceCall>) -> Self {
        let mut calls = Self::default();
        records.into_iter().for_each(|(number, record)| calls.add(number, record));
        calls
    }

    fn add(&mut self, number: u64, record: v1::ServiceCall) {
        self.deadlines.insert((Tick(record.deadline), number));
        self.due.insert((Tick::default(), number));
        self.open.insert(number, Open { record, next_try: Tick::default(), failures: 0, failure: String::new() });
    }

    pub fn get(&self, number: u64) -> Option<&v1::ServiceCall> {
        self.open.get(&number).map(|open| &open.record)
    }

    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.open.keys().copied()
    }

    pub fn next_tick(&self) -> Option<Tick> {
        let due = self.due.first().filter(|_| self.trying.len() < TRIES_AT_ONCE_MAX);
        due.into_iter().chain(self.deadlines.first()).map(|&(tick, _)| tick).min()
    }
}

impl Cell {
    pub(super) fn receive_call(&mut self, record: v1::ServiceCall, env: &Env<'_>) {
        let number = self.calls.open.last_key_value().map_or(0, |(&last, _)| last.saturating_add(1));
        self.calls.add(number, v1::ServiceCall { deadline: (env.tick() + record.ticks.max(1)).0, ..record });
        self.recorder.touch(Key::Call(number));
        if self.calls.open.len() > CALLS_MAX {
            self.finish_call(number, None, env);
        }
    }

    pub(super) fn make_calls(&mut self, env: &mut Env<'_>) {
        let tick = env.tick();
        while let Some(&(_, number)) = self.calls.deadlines.first().filter(|&&(deadline, _)| deadline <= tick) {
            self.finish_call(number, None, env);
        }
        self.route_letters(env);
        let Calls { open, due, trying, tries, .. } = &mut self.calls;
        while trying.len() < TRIES_AT_ONCE_MAX && due.first().is_some_and(|&(first, _)| first <= tick) {
            let Some((number, Open { record, .. })) =
                due.pop_first().and_then(|(_, number)| Some((number, open.get(&number)?)))
            else {
                continue;
            };
            *tries += 1;
            let attempt = self.epoch.0 << 40 | *tries;
            trying.insert(attempt, number);
            let ticks = (Tick(record.deadline) - tick).try_into().unwrap_or(u32::MAX);
            env.outlet.calls.push(OutsideCall {
                ticket: (self.id, attempt),
                work: env.logic.serve(record.key.clone(), read_parcel(&record.request)),
                timeout: env.clock.tick_length().saturating_mul(ticks),
            });
        }
    }

    pub(super) fn take_answer(&mut self, attempt: u64, reply: Result<Bytes, String>, env: &Env<'_>) {
        let Some(number) = self.calls.trying.remove(&attempt).filter(|_| !self.stopped) else { return };
        match (reply, self.calls.open.get_mut(&number)) {
            (Ok(reply), _) => self.finish_call(number, Some(reply), env),
            (Err(failure), Some(open)) => {
                open.next_try = env.tick() + env.ticks_in(PAUSE * (1 << open.failures.min(5)));
                self.calls.due.insert((open.next_try, number));
                (open.failures, open.failure) = (open.failures.saturating_add(1), failure);
            }
            (Err(_), None) => {}
        }
    }

    fn finish_call(&mut self, number: u64, reply: Option<Bytes>, env: &Env<'_>) {
        let Some(Open { record, next_try, failure, .. }) = self.calls.open.remove(&number) else { return };
        self.calls.deadlines.remove(&(Tick(record.deadline), number));
        self.calls.due.remove(&(next_try, number));
        self.calls.trying.retain(|_, &mut tried| tried != number);
        self.recorder.touch(Key::Call(number));
        let last = if failure.is_empty() { failure } else { format!("; the last try ended with: {failure}") };
        let failure = if reply.is_some() { String::new() } else { format!("the service did not answer in time{last}") };
        let answer = v1::ServiceAnswer { key: record.key, request: record.request, reply, failure };
        self.post_letter(EntityId::default(), EntityId::from_bits(record.caller), Content::Answered(answer), env);
    }
}
