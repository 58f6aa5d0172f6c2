//! Decides when a record is written, and keeps what must wait until it is stored.

use super::Draft;
use crate::env::Env;
use crate::stored::Key;
use pvw_proto::{Message, v1};
use pvw_role::earliest;
use pvw_role::settings::millis;
use pvw_store::{Entries, Journal, JournalError, Reply, StoreError, Ticket};
use pvw_world::{Address, CellId, EntityId, SessionId, Tick, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// How long poses, and changes that nobody waits for, may go unstored.
const LAZY_RECORD_AFTER: Duration = Duration::from_secs(1);
/// A store that takes longer than this over a record counts as unhealthy.
const HEALTHY_WRITE: Duration = Duration::from_secs(1);
/// How often a standby is told to read on, while there is anything new.
const STANDBY_READS_EVERY: Duration = Duration::from_secs(2);
/// So long after a tick: time enough to be another turn, by which what the tick published has left.
const AFTER_TICK: Duration = Duration::from_micros(1);
/// More are dropped, and their proxies ask again.
const SESSION_ENDS_MAX: usize = 4096;

/// What clients may be told, now that a record is stored.
#[derive(Debug)]
pub(crate) struct Committed {
    /// For each avatar, the last input that counts.
    pub inputs: Vec<(EntityId, u64)>,
    /// Each with its proxy, and how it ends.
    pub session_ends: BTreeMap<SessionId, (Address, v1::answer::Kind)>,
}

/// What waits for one record to be stored.
#[derive(Debug)]
struct Waiting {
    number: u64,
    header: v1::CellHeader,
    committed: Committed,
    /// Those that it has outbox entries for.
    receivers: Vec<CellId>,
}

#[derive(Debug)]
pub(super) struct Record(Entries, Waiting);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Running,
    Stopped,
    /// It has no successor, and waits for its journal to be verified.
    StoppedForGood,
}

#[derive(Debug)]
pub(super) struct Recorder {
    pub journal: Journal,
    mode: Mode,
    /// How many records this owner has drafted, and how many of those are stored.
    drafted: u64,
    stored: u64,
    /// Of the tables, as of the last step.
    has_changes: bool,
    /// A record is written even if no table has changed.
    is_required: bool,
    /// Someone waits for the next record.
    is_urgent: bool,
    session_ends: BTreeMap<SessionId, (Address, v1::answer::Kind)>,
    /// Those that the last stored record has outbox entries for.
    stored_receivers: Vec<CellId>,
    /// The latest backup whose cut has been drafted, and the cuts that wait their turn.
    last_cut: u64,
    cuts: VecDeque<(Record, u64)>,
    is_in_backup: bool,
    /// The record that the store has been given, and when.
    in_flight: Option<(Time, Waiting)>,
    last_started: Option<Time>,
    poses_stored: Option<Time>,
    standby_told: Option<Time>,
    due: Option<Time>,
    /// The cell's tick at the last step.
    tick: Tick,
}

impl Recorder {
    pub fn new(journal: Journal, stored_receivers: Vec<CellId>) -> Self {
        Self {
            last_cut: journal.backup(),
            journal,
            mode: Mode::Running,
            drafted: 0,
            stored: 0,
            has_changes: false,
            is_required: false,
            is_urgent: false,
            session_ends: BTreeMap::new(),
            stored_receivers,
            cuts: VecDeque::new(),
            is_in_backup: false,
            in_flight: None,
            last_started: None,
            poses_stored: None,
            standby_told: None,
            due: None,
            tick: Tick::default(),
        }
    }

    pub fn hurry(&mut self) {
        self.is_urgent = true;
    }

    pub fn require_record(&mut self) {
        self.is_required = true;
    }

    pub fn next_record(&mut self) -> u64 {
        (self.is_required, self.is_urgent) = (true, true);
        self.drafted + 1
    }

    pub fn has_stored(&self, record: u64) -> bool {
        record <= self.stored
    }

    pub fn end_session(&mut self, session: SessionId, proxy: Address, answer: v1::answer::Kind) {
        if self.session_ends.len() < SESSION_ENDS_MAX {
            self.session_ends.entry(session).or_insert((proxy, answer));
        }
        self.next_record();
    }

    /// The number of the next record, which need not come soon.
    pub fn upcoming(&self) -> u64 {
        self.drafted + 1
    }

    pub fn stored(&self) -> u64 {
        self.stored
    }

    /// Those that a recovery could find outbox entries for.
    pub fn receivers(&self) -> impl Iterator<Item = CellId> {
        let unstored =
            self.in_flight.iter().map(|(_, waiting)| waiting).chain(self.cuts.iter().map(|(record, _)| &record.1));
        unstored.flat_map(|waiting| &waiting.receivers).chain(&self.stored_receivers).copied()
    }

    /// Nothing is deleted meanwhile.
    pub fn is_in_backup(&self) -> bool {
        self.is_in_backup
    }

    /// Folds a journal that has gone quiet, and has a record name the checkpoint.
    pub fn tidy(&mut self, now: Time) {
        if self.next_fold().is_some_and(|due| due <= now) {
            self.journal.fold();
        }
        self.is_required |= self.mode == Mode::Running && self.journal.has_unnamed_checkpoint();
    }

    pub fn next_fold(&self) -> Option<Time> {
        self.journal.next_fold().filter(|_| self.mode == Mode::Running)
    }

    pub fn note_changes(&mut self, has_changes: bool) {
        self.has_changes = has_changes;
    }

    fn has_news(&self) -> bool {
        self.has_changes || self.is_required
    }

    /// The store has everything.
    pub fn is_clean(&self) -> bool {
        let is_in_doubt = self.is_last_copy() && (self.journal.is_verifying() || self.journal.is_damaged());
        !self.has_news() && self.cuts.is_empty() && !self.journal.is_writing() && !is_in_doubt
    }

    pub fn is_healthy(&self, now: Time) -> bool {
        self.in_flight.as_ref().is_none_or(|&(started, _)| now - started < HEALTHY_WRITE)
    }

    /// For operators.
    pub fn complaint(&self, now: Time) -> Option<String> {
        let seconds = self.in_flight.as_ref().map(|&(started, _)| (now - started).as_secs()).filter(|&it| it >= 2)?;
        let why = self.journal.failure().map(|why| format!(": {why}")).unwrap_or_default();
        Some(format!("commits have waited {seconds} s for the store{why}"))
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.mode != Mode::Running
    }

    pub fn is_last_copy(&self) -> bool {
        self.mode == Mode::StoppedForGood
    }

    /// Its last record says that it has stopped, so that the next owner need skip no ids.
    pub fn stop(&mut self) {
        // Only once, since a successor counts on no record following the last that it was told of.
        if self.mode == Mode::Running {
            (self.mode, self.is_required) = (Mode::Stopped, true);
        }
        self.hurry();
    }

    pub fn stop_for_good(&mut self, must_record: bool) {
        if self.mode == Mode::Running {
            self.mode = Mode::StoppedForGood;
            self.is_required |= must_record || self.journal.has_unnamed_checkpoint();
            self.journal.verify();
        }
        self.hurry();
    }

    /// The journal is damaged, and the next record must hold everything.
    pub fn needs_rewrite(&self) -> bool {
        // A successor counts on no record following the last that it was told of.
        self.journal.needs_rewrite() && !self.journal.is_writing() && self.cuts.is_empty() && self.mode != Mode::Stopped
    }

    /// Whether to draft a record now. If not, it notes when to.
    pub fn is_due(&mut self, tick: Tick, env: &Env<'_>) -> bool {
        self.is_urgent &= self.has_news();
        let is_waited_for = self.is_urgent || self.is_stopped();
        let pause = if is_waited_for { millis(env.settings.journal.interval_ms) } else { LAZY_RECORD_AFTER };
        let due = self.last_started.map_or(env.now, |last| last + pause);
        // Drafting a large record takes milliseconds, which clients would wait for.
        let has_ticked = std::mem::replace(&mut self.tick, tick) != tick;
        let due = if has_ticked && !self.is_stopped() { due.max(env.now + AFTER_TICK) } else { due };
        self.due = (self.has_news() && !self.journal.is_writing() && self.cuts.is_empty()).then_some(due);
        self.due.take_if(|due| *due <= env.now).is_some()
    }

    /// Whether the record that is being drafted is one that stores poses.
    pub fn takes_poses(&mut self, now: Time) -> bool {
        let is_time = self.is_stopped() || self.poses_stored.is_none_or(|last| now - last >= LAZY_RECORD_AFTER);
        self.poses_stored = if is_time { Some(now) } else { self.poses_stored };
        is_time
    }

    pub fn finish(&mut self, Draft { header, mut entries, inputs, .. }: Draft, receivers: Vec<CellId>) -> Record {
        entries.set(&Key::Header.to_bytes(), &header);
        (self.drafted, self.is_required, self.is_urgent) = (self.drafted + 1, false, false);
        let committed = Committed { inputs, session_ends: std::mem::take(&mut self.session_ends) };
        Record(entries, Waiting { number: self.drafted, header, committed, receivers })
    }

    pub fn append(&mut self, Record(entries, waiting): Record, now: Time) {
        self.journal.append(entries, 0);
        self.start(waiting, now);
    }

    pub fn rewrite(&mut self, Record(entries, waiting): Record, now: Time) {
        self.journal.rewrite(entries);
        self.start(waiting, now);
    }

    fn start(&mut self, waiting: Waiting, now: Time) {
        (self.in_flight, self.last_started) = (Some((now, waiting)), Some(now));
    }

    /// Says whether a backup has just ended. That may have met damage, and the next should not.
    pub fn follow_backup(&mut self, is_open: bool) -> bool {
        let has_ended = std::mem::replace(&mut self.is_in_backup, is_open) && !is_open;
        if has_ended {
            self.journal.verify();
        }
        self.journal.set_pinned(is_open);
        has_ended
    }

    pub fn lacks_cut(&self, backup: u64) -> bool {
        backup > self.last_cut
    }

    pub fn queue_cut(&mut self, record: Record, backup: u64) {
        self.last_cut = backup;
        self.cuts.push_back((record, backup));
    }

    pub fn append_next_cut(&mut self, now: Time) {
        if let Some((Record(entries, waiting), backup)) = self.cuts.pop_front_if(|_| !self.journal.is_writing()) {
            self.journal.append(entries, backup);
            self.start(waiting, now);
        }
    }

    /// Gives the header of a record that is now stored, and what has waited for it.
    pub fn handle(
        &mut self,
        cell: CellId,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        env: &mut Env<'_>,
    ) -> Result<Option<(v1::CellHeader, Committed)>, JournalError> {
        let is_stored = self.journal.handle(env.now, ticket, result)?;
        let Some((_, Waiting { number, header, committed, receivers })) = self.in_flight.take_if(|_| is_stored) else {
            return Ok(None);
        };
        self.stored = number;
        self.stored_receivers = receivers;
        let standby = env.topology.standby_of(cell).and_then(|sim| env.topology.members.get(sim));
        if let Some(standby) =
            standby.filter(|_| self.standby_told.is_none_or(|last| env.now - last >= STANDBY_READS_EVERY))
        {
            self.standby_told = Some(env.now);
            env.post.send(&standby.address, Message::Stored(v1::Stored { cell: cell.0 }));
        }
        Ok(Some((header, committed)))
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.due, self.journal.poll_timeout()])
    }
}
