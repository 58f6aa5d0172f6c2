//! The journal rule: a promise leaves a cell only after the record that holds its cause is stored.

use super::Cell;
use super::durable::Key;
use super::retiring::Closing;
use crate::env::Env;
use pvw_proto::v1;
use pvw_role::earliest;
use pvw_role::settings::millis;
use pvw_store::{Entries, Journal, JournalError, Reply, StoreError, Ticket};
use pvw_world::{CellId, EntityId, Time};
use std::collections::BTreeSet;
use std::time::Duration;

/// How long poses, and changes that nobody waits for, may go unstored.
const LAZY_RECORD_AFTER: Duration = Duration::from_secs(1);
/// A store that takes longer than this over a record counts as unhealthy.
const HEALTHY_WRITE: Duration = Duration::from_secs(1);

/// What may be promised once the record in flight is stored.
#[derive(Debug)]
struct Flight {
    started: Time,
    next_serial: u64,
    promised: Vec<(CellId, u64)>,
    applied: Vec<(CellId, u64)>,
    inputs: Vec<(EntityId, u64)>,
}

#[derive(Debug)]
pub(super) struct Recorder {
    pub journal: Journal,
    /// The first serial that was unused in the last stored record.
    pub stored_serial: u64,
    changed: BTreeSet<Key>,
    poses_changed: bool,
    /// Someone waits for the next record.
    urgent: bool,
    flight: Option<Flight>,
    last_started: Option<Time>,
    poses_stored: Option<Time>,
    due: Option<Time>,
}

impl Recorder {
    pub fn new(journal: Journal, stored_serial: u64) -> Self {
        Self {
            journal,
            stored_serial,
            changed: BTreeSet::new(),
            poses_changed: false,
            urgent: false,
            flight: None,
            last_started: None,
            poses_stored: None,
            due: None,
        }
    }

    pub fn touch(&mut self, key: Key) {
        self.changed.insert(key);
    }

    pub fn touch_poses(&mut self) {
        self.poses_changed = true;
    }

    pub fn hurry(&mut self) {
        self.urgent = true;
    }

    fn has_changes(&self) -> bool {
        self.poses_changed || !self.changed.is_empty()
    }

    pub fn is_clean(&self) -> bool {
        !self.has_changes() && self.flight.is_none()
    }

    pub fn is_healthy(&self, now: Time) -> bool {
        self.flight.as_ref().is_none_or(|flight| now - flight.started < HEALTHY_WRITE)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.due, self.journal.poll_timeout()])
    }
}

impl Cell {
    pub(super) fn record_if_due(&mut self, env: &mut Env<'_>) {
        let recorder = &mut self.recorder;
        recorder.urgent &= recorder.has_changes();
        let waited_for = recorder.urgent || self.stopped;
        let pause = if waited_for { millis(env.settings.journal.interval_ms) } else { LAZY_RECORD_AFTER };
        let due = recorder.last_started.map_or(env.now, |last| last + pause);
        recorder.due = (recorder.has_changes() && recorder.flight.is_none()).then_some(due);
        if recorder.due.take_if(|due| *due <= env.now).is_some() {
            self.record(env.now);
        }
    }

    fn record(&mut self, now: Time) {
        let flight = Flight {
            started: now,
            next_serial: self.next_serial,
            promised: self.outbox.promised().collect(),
            applied: self.inbox.iter().map(|(&sender, inflow)| (sender, inflow.applied)).collect(),
            inputs: Vec::new(),
        };
        let numbers = |positions: &[(CellId, u64)]| positions.iter().map(|&(cell, number)| (cell.0, number)).collect();
        let header = v1::CellHeader {
            epoch: self.epoch.0,
            tick: self.tick.0,
            next_serial: self.next_serial,
            closed: self.closing != Closing::Open,
            applied: numbers(&flight.applied),
            promised: numbers(&flight.promised),
        };
        let mut entries = Entries::default();
        entries.set(&Key::Header.to_bytes(), &header);
        let inputs = self.record_changes(&mut entries);
        if self.stopped || self.recorder.poses_stored.is_none_or(|last| now - last >= LAZY_RECORD_AFTER) {
            (self.recorder.poses_changed, self.recorder.poses_stored) = (false, Some(now));
            for entity in self.entities.iter_mut().filter(|entity| entity.pose_unstored) {
                entity.pose_unstored = false;
                entries.set(&Key::Pose(entity.body.id).to_bytes(), &entity.pose_record());
            }
        }
        self.recorder.journal.append(entries);
        self.recorder.flight = Some(Flight { inputs, ..flight });
        (self.recorder.urgent, self.recorder.last_started) = (false, Some(now));
    }

    /// Returns the last input of each avatar among them.
    fn record_changes(&mut self, entries: &mut Entries) -> Vec<(EntityId, u64)> {
        let mut inputs = Vec::new();
        for key in std::mem::take(&mut self.recorder.changed) {
            let name = key.to_bytes();
            match key {
                Key::Entity(id) => {
                    let entity = self.entities.get(id);
                    entries.set_or_remove(&name, entity.map(|entity| entity.record()).as_ref());
                    entries
                        .set_or_remove(&Key::Pose(id).to_bytes(), entity.map(|entity| entity.pose_record()).as_ref());
                    inputs.extend(entity.and_then(|entity| Some((id, entity.avatar.as_ref()?.last_input))));
                }
                Key::Promise(to, number) => entries.set_or_remove(&name, self.outbox.get(to, number)),
                Key::Player(player) => entries.set_or_remove(&name, self.home.players.get(&player)),
                Key::Whereabouts(id) => entries.set_or_remove(&name, self.home.whereabouts.get(&id)),
                Key::Header | Key::Pose(_) => {}
            }
        }
        inputs
    }

    pub(super) fn handle_record(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        env: &mut Env<'_>,
    ) -> Result<(), JournalError> {
        let stored = self.recorder.journal.handle(env.now, ticket, result)?;
        let Some(flight) = self.recorder.flight.take_if(|_| stored) else { return Ok(()) };
        self.recorder.stored_serial = flight.next_serial;
        flight.promised.into_iter().for_each(|(to, number)| self.outbox.stored(to, number));
        flight.applied.into_iter().for_each(|(sender, number)| self.confirm(sender, number, env));
        flight.inputs.into_iter().for_each(|(avatar, number)| self.commit_inputs(avatar, number, env));
        Ok(())
    }
}
