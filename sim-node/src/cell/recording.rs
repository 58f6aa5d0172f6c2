//! The journal rule: a promise leaves a cell only after the record that holds its cause is stored.

use super::Cell;
use super::durable::Key;
use super::retiring::Closing;
use crate::env::Env;
use pvw_game::Refusal;
use pvw_proto::{Message, v1};
use pvw_role::earliest;
use pvw_role::settings::millis;
use pvw_store::{Entries, Journal, JournalError, Reply, StoreError, Ticket};
use pvw_world::{Address, CellId, EntityId, SessionId, Tick, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// How long poses, and changes that nobody waits for, may go unstored.
const LAZY_RECORD_AFTER: Duration = Duration::from_secs(1);
/// A store that takes longer than this over a record counts as unhealthy.
const HEALTHY_WRITE: Duration = Duration::from_secs(1);
/// How often a standby is told to read on, while there is anything new.
const STANDBY_READS_EVERY: Duration = Duration::from_secs(2);
/// So long after a tick: time enough to be another turn, by which what the tick published has left.
const AFTER_TICK: Duration = Duration::from_micros(1);
/// About what one takes in a record.
const POSE_BYTES: usize = 44;
/// More are dropped, and their proxies ask again.
const FAREWELLS_MAX: usize = 4096;

/// What may be promised once the record in flight is stored.
#[derive(Debug)]
struct Flight {
    started: Time,
    number: u64,
    next_serial: u64,
    promised: Vec<(CellId, u64)>,
    applied: Vec<(CellId, u64)>,
    inputs: Vec<(EntityId, u64)>,
    farewells: Farewells,
    obsolete: Vec<String>,
}

/// Sessions to be told that they are over, with the proxy and how.
type Farewells = BTreeMap<SessionId, (Address, v1::answer::Kind)>;

#[derive(Debug)]
pub(super) struct Recorder {
    pub journal: Journal,
    /// The first serial that was unused in the last stored record.
    pub stored_serial: u64,
    /// How many records this tenure has drafted, and how many of those are stored.
    drafted: u64,
    stored: u64,
    changed: BTreeSet<Key>,
    poses_changed: bool,
    /// Someone waits for the next record.
    urgent: bool,
    farewells: Farewells,
    /// Chunks' and shelves' objects that the next record no longer names.
    pub obsolete: Vec<String>,
    /// The cell is stopping with no successor, and waits for its journal to be verified.
    pub is_last_copy: bool,
    /// The latest backup whose cut has been marked, and the records that end such cuts and wait their turn.
    marked: u64,
    is_in_backup: bool,
    cuts: VecDeque<(Entries, Flight, u64)>,
    standby_told: Option<Time>,
    flight: Option<Flight>,
    last_started: Option<Time>,
    poses_stored: Option<Time>,
    due: Option<Time>,
    /// The cell's tick at the last step.
    tick: Tick,
}

impl Recorder {
    pub fn new(journal: Journal, stored_serial: u64) -> Self {
        Self {
            marked: journal.backup(),
            is_in_backup: false,
            journal,
            farewells: Farewells::new(),
            obsolete: Vec::new(),
            is_last_copy: false,
            cuts: VecDeque::new(),
            standby_told: None,
            stored_serial,
            drafted: 0,
            stored: 0,
            changed: BTreeSet::new(),
            poses_changed: false,
            urgent: false,
            flight: None,
            last_started: None,
            poses_stored: None,
            due: None,
            tick: Tick::default(),
        }
    }

    pub fn touch(&mut self, key: Key) {
        self.changed.insert(key);
    }

    #[inline]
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
        let is_in_doubt = self.is_last_copy && (self.journal.is_verifying() || self.journal.is_damaged());
        !self.has_changes() && self.cuts.is_empty() && !self.journal.is_writing() && !is_in_doubt
    }

    pub fn is_healthy(&self, now: Time) -> bool {
        self.flight.as_ref().is_none_or(|flight| now - flight.started < HEALTHY_WRITE)
    }

    /// For operators.
    pub fn complaint(&self, now: Time) -> Option<String> {
        let seconds = self.flight.as_ref().map(|flight| (now - flight.started).as_secs()).filter(|&it| it >= 2)?;
        let why = self.journal.failure().map(|why| format!(": {why}")).unwrap_or_default();
        Some(format!("commits have waited {seconds} s for the store{why}"))
    }

    /// Ending a session is a promise, so that a deposed owner cannot end one.
    pub fn bid_farewell(&mut self, session: SessionId, proxy: Address, reason: &Refusal) {
        let how = if reason.is_redirect() { v1::answer::Kind::Redirected } else { v1::answer::Kind::Ended };
        self.end_with(session, proxy, how(reason.to_string()));
    }

    pub fn end_with(&mut self, session: SessionId, proxy: Address, answer: v1::answer::Kind) {
        if self.farewells.len() < FAREWELLS_MAX {
            self.farewells.entry(session).or_insert((proxy, answer));
        }
        self.next_record();
    }

    /// Has a record written soon, and gives its number.
    pub fn next_record(&mut self) -> u64 {
        self.touch(Key::Header);
        self.hurry();
        self.drafted + 1
    }

    pub fn has_stored(&self, record: u64) -> bool {
        record <= self.stored
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.due, self.journal.poll_timeout()])
    }
}

impl Cell {
    pub(super) fn record_if_due(&mut self, env: &mut Env<'_>) {
        // A successor counts on no record following the last that it was told of.
        let Recorder { journal, cuts, is_last_copy, .. } = &self.recorder;
        if journal.needs_rewrite() && !journal.is_writing() && cuts.is_empty() && (!self.stopped || *is_last_copy) {
            self.touch_all();
            let (entries, flight) = self.draft_record(env);
            self.recorder.journal.rewrite(entries);
            (self.recorder.flight, self.recorder.last_started) = (Some(flight), Some(env.now));
        }
        let recorder = &mut self.recorder;
        recorder.urgent &= recorder.has_changes();
        let waited_for = recorder.urgent || self.stopped;
        let pause = if waited_for { millis(env.settings.journal.interval_ms) } else { LAZY_RECORD_AFTER };
        let due = recorder.last_started.map_or(env.now, |last| last + pause);
        // Drafting a large record takes milliseconds, which clients would wait for.
        let has_ticked = std::mem::replace(&mut recorder.tick, self.tick) != self.tick;
        let due = if has_ticked && !self.stopped { due.max(env.now + AFTER_TICK) } else { due };
        let is_free = !recorder.journal.is_writing();
        recorder.due = (is_free && recorder.has_changes() && recorder.cuts.is_empty()).then_some(due);
        let (entries, flight, backup) = match recorder.cuts.pop_front_if(|_| is_free) {
            Some(cut) => cut,
            None if recorder.due.take_if(|due| *due <= env.now).is_some() => {
                let (entries, flight) = self.draft_record(env);
                (entries, flight, 0)
            }
            None => return,
        };
        self.recorder.journal.append(entries, backup);
        self.recorder.flight = Some(Flight { started: env.now, ..flight });
        self.recorder.last_started = Some(env.now);
    }

    /// Fixes what a new backup will hold of this cell, before the cell acts on anything that knows of the backup.
    pub(super) fn mark_cut(&mut self, env: &Env<'_>) {
        // The backup may have met damage, and the next should not.
        if std::mem::replace(&mut self.recorder.is_in_backup, env.topology.backup_open) && !env.topology.backup_open {
            self.verify_journal();
            self.audit_chunks();
        }
        self.recorder.journal.set_pinned(env.topology.backup_open);
        if env.topology.backup_open && env.topology.backup > self.recorder.marked {
            let (entries, flight) = self.draft_record(env);
            self.recorder.marked = env.topology.backup;
            self.recorder.cuts.push_back((entries, flight, env.topology.backup));
        }
    }

    fn draft_record(&mut self, env: &Env<'_>) -> (Entries, Flight) {
        let now = env.now;
        self.recorder.drafted += 1;
        let flight = Flight {
            started: now,
            number: self.recorder.drafted,
            next_serial: self.mint.next_serial.get(),
            promised: self.outbox.promised().collect(),
            applied: self.inbox.iter().map(|(&sender, inflow)| (sender, inflow.applied)).collect(),
            inputs: Vec::new(),
            farewells: std::mem::take(&mut self.recorder.farewells),
            obsolete: std::mem::take(&mut self.recorder.obsolete),
        };
        let numbers = |positions: &[(CellId, u64)]| positions.iter().map(|&(cell, number)| (cell.0, number)).collect();
        let header = v1::CellHeader {
            epoch: self.epoch.0,
            tick: self.tick.max(env.tick()).0,
            numbered: self.outbox.numbered,
            next_serial: self.mint.next_serial.get(),
            closed: self.closing != Closing::Open,
            applied: numbers(&flight.applied),
            promised: numbers(&flight.promised),
            ground: self.land.ground.clone(),
            wishes: self.wishes.all(),
            wished: self.wishes.last,
            dead_letters: self.dead_letters.taken(),
            territory: self.land.territory.iter().map(|&rect| rect.into()).collect(),
        };
        let mut entries = Entries::default();
        entries.set(&Key::Header.to_bytes(), &header);
        let inputs = self.record_changes(&mut entries);
        if self.stopped || self.recorder.poses_stored.is_none_or(|last| now - last >= LAZY_RECORD_AFTER) {
            (self.recorder.poses_changed, self.recorder.poses_stored) = (false, Some(now));
            let moved = self.entities.take_moved();
            entries.reserve(moved.count_ones(..) * POSE_BYTES);
            for entity in moved.ones().filter_map(|index| self.entities.at(index)) {
                entries.set(&Key::of_pose(entity.id()), &entity.pose_record());
            }
        }
        self.recorder.urgent = false;
        (entries, Flight { inputs, ..flight })
    }

    /// Has the next record hold the whole cell. Each kind of [`Key`] must be here.
    fn touch_all(&mut self) {
        let Self { home, land, outbox, .. } = &*self;
        let keys = (self.entities.iter().map(|entity| Key::Entity(entity.id())))
            .chain(outbox.numbers().map(|(to, number)| Key::Promise(to, number)))
            .chain(outbox.dormant.keys().copied().map(Key::Dormant))
            .chain(home.players.keys().cloned().map(Key::Player))
            .chain(home.bans.keys().cloned().map(Key::Ban))
            .chain(home.passports.keys().cloned().map(Key::Passport))
            .chain(home.whereabouts.keys().copied().map(Key::Whereabouts))
            .chain(land.index.keys().copied().map(Key::Chunk))
            .chain(land.regions.keys().copied().map(Key::Region))
            .chain(land.waiting.keys().copied().map(Key::Order))
            .chain(self.calls.numbers().map(Key::Call))
            .chain(self.petitions.heard.keys().cloned().map(Key::Heard))
            .chain(self.blobs.index.keys().copied().map(Key::Blob))
            .chain(self.dead_letters.after(0).map(|(id, _)| Key::DeadLetter(id)));
        let keys = Vec::from_iter(keys);
        self.recorder.changed.extend(keys);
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
                    inputs.extend(entity.and_then(|entity| Some((id, entity.avatar.as_ref()?.finished_input()))));
                }
                Key::Promise(to, number) => entries.set_or_remove(&name, self.outbox.get(to, number)),
                Key::Dormant(cell) => entries.set_or_remove(&name, self.outbox.dormant.get(&cell)),
                Key::Player(player) => entries.set_or_remove(&name, self.home.players.get(&player)),
                Key::Ban(player) => entries.set_or_remove(&name, self.home.bans.get(&player)),
                Key::Passport(player) => entries.set_or_remove(&name, self.home.passports.get(&player)),
                Key::Whereabouts(id) => entries.set_or_remove(&name, self.home.whereabouts.get(&id)),
                Key::Chunk(at) => entries.set_or_remove(&name, self.land.index.get(&at)),
                Key::Region(at) => entries.set_or_remove(&name, self.land.regions.get(&at)),
                Key::Order(number) => entries.set_or_remove(&name, self.land.waiting.get(&number)),
                Key::Call(number) => entries.set_or_remove(&name, self.calls.get(number)),
                Key::Heard(key) => entries.set_or_remove(&name, self.petitions.heard.get(&key)),
                Key::Blob(id) => entries.set_or_remove(&name, self.blobs.index.get(&id)),
                Key::DeadLetter(id) => entries.set_or_remove(&name, self.dead_letters.get(id)),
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
        (self.recorder.stored, self.recorder.stored_serial) = (flight.number, flight.next_serial);
        flight.promised.into_iter().for_each(|(to, number)| self.outbox.stored(to, number));
        flight.applied.into_iter().for_each(|(sender, number)| self.confirm(sender, number, env));
        flight.inputs.into_iter().for_each(|(avatar, number)| self.commit_inputs(avatar, number, env));
        for (session, (proxy, how)) in flight.farewells {
            env.answer(&proxy, session, how);
        }
        self.recorder.journal.delete(flight.obsolete);
        let standby = env.topology.standby_of(self.id).and_then(|sim| env.topology.members.get(sim));
        if let Some(standby) =
            standby.filter(|_| self.recorder.standby_told.is_none_or(|last| env.now - last >= STANDBY_READS_EVERY))
        {
            self.recorder.standby_told = Some(env.now);
            env.post.send(&standby.address, Message::Stored(v1::Stored { cell: self.id.0 }));
        }
        Ok(())
    }
}
