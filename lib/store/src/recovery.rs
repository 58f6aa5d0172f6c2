//! The one way to a cell's state: read it from the store, and seal out whoever had it before.

use crate::entries::decode_record;
use crate::journal::{History, seal_body, seal_request};
use crate::names::{self, RecordId};
use crate::replay::Replay;
use crate::{Image, Journal, JournalError, Reply, Request, StoreError, StoreRequests, Ticket};
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Objects that are fetched at once. It hides the store's latency, and bounds the work of one step.
const WINDOW: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Working,
    /// It has read all that it found, and waits to be told more.
    Warm,
    /// Every earlier epoch is sealed and read: call [`Recovery::finish`].
    Sealed,
}

#[derive(Debug)]
enum Step {
    List,
    /// Looks for the newest record, which names the checkpoint to start from.
    Newest(RecordId),
    Fetch(String),
    Seal(RecordId),
}

/// Reads a cell in passes: list, fetch what is new, and, when taking over, seal and list again.
#[derive(Debug)]
pub struct Recovery<I> {
    cell: CellId,
    taking: Option<Epoch>,
    progress: Progress,
    /// The listing may be from before the latest reason to look.
    stale: bool,
    has_read_ahead: bool,
    /// This pass began with nothing read.
    whole_pass: bool,
    replay: Replay<I>,
    history: History,
    listing: Vec<String>,
    seals: BTreeSet<RecordId>,
    /// Objects to apply, in order, and the first `asked` of them that have been requested.
    plan: VecDeque<String>,
    asked: usize,
    fetched: BTreeMap<String, v1::Record>,
    /// The last pass that found a hole, and the object before which it was.
    hole: Option<(Vec<String>, String)>,
    /// A damaged object that is taken for a seal, until the records after it show whether it was one.
    doubt: Option<(RecordId, StoreError)>,
    /// Set if the old owner yielded, and its epoch is to be sealed here by the journal.
    unsealed: Option<RecordId>,
    /// It reads no further than this backup's cut.
    until_backup: u64,
    /// The cell is known to have stored a record.
    pub has_journal: bool,
    requests: StoreRequests<Step>,
}

impl<I: Image> Recovery<I> {
    /// `owner` goes on its tickets. It starts by [`read_ahead`](Self::read_ahead) or [`take`](Self::take).
    pub fn new(cell: CellId, owner: u64) -> Self {
        Self {
            cell,
            taking: None,
            progress: Progress::Warm,
            stale: false,
            has_read_ahead: false,
            whole_pass: true,
            replay: Replay::default(),
            history: History::default(),
            listing: Vec::new(),
            seals: BTreeSet::new(),
            plan: VecDeque::new(),
            asked: 0,
            fetched: BTreeMap::new(),
            hole: None,
            doubt: None,
            unsealed: None,
            until_backup: u64::MAX,
            has_journal: false,
            requests: StoreRequests::new(owner),
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Whether it holds what it read at an earlier time, and the store may have lost since.
    pub fn has_read_ahead(&self) -> bool {
        self.has_read_ahead
    }

    /// Why the store is unavailable, if it is.
    pub fn failure(&self) -> Option<&str> {
        self.requests.failure()
    }

    /// Fetches what is new, and leaves the present owner alone.
    pub fn read_ahead(&mut self) {
        self.stale = true;
        if self.progress != Progress::Working {
            self.list();
        }
    }

    /// For a standby, which may never need what it reads.
    pub fn stand_by(&mut self) {
        self.replay.is_lazy = true;
        self.read_ahead();
    }

    /// The image will soon be needed. What cannot be decoded is read again, and then named.
    pub fn prepare(&mut self) {
        self.replay.is_lazy = false;
        if self.replay.catch_up().is_err() {
            self.whole_pass = false;
            self.start_again(String::new());
        }
    }

    /// Takes the cell over under `epoch`.
    pub fn take(&mut self, epoch: Epoch) {
        self.prepare();
        self.taking = Some(epoch);
        if epoch == Epoch::FIRST {
            self.progress = Progress::Sealed;
        } else {
            self.read_ahead();
        }
    }

    /// Takes the cell over from the owner of the epoch before, which has stopped for good at the record `last`. If
    /// its `records` join up with what has been read, the cell can run at once, and only its first record waits.
    pub fn inherit(&mut self, epoch: Epoch, last: Option<v1::RecordId>, records: Vec<v1::RecordCopy>) {
        self.prepare();
        let last = last.map(RecordId::from);
        if self.history.last.is_some() && (self.progress == Progress::Warm || !self.whole_pass) {
            (self.plan, self.asked, self.fetched, self.requests) =
                (VecDeque::new(), 0, BTreeMap::new(), self.requests.successor());
            self.progress = Progress::Warm;
            for (id, body) in records.into_iter().filter_map(|copy| Some((RecordId::from(copy.id?), copy.body))) {
                let name = id.name(self.cell);
                let follows = decode_record(&name, body)
                    .ok()
                    .filter(|record| record.previous.map(RecordId::from) == self.history.last);
                if follows.is_some_and(|record| self.apply_record(id, &name, record).is_err()) {
                    self.start_again(name);
                    break;
                }
            }
        }
        if last.is_none() || self.history.last != last || self.progress != Progress::Warm {
            return self.take(epoch);
        }
        let before = Epoch(epoch.0.saturating_sub(1));
        self.unsealed =
            Some(last.filter(|id| id.epoch == before).map_or(RecordId { epoch: before, number: 0 }, RecordId::next));
        (self.taking, self.progress) = (Some(epoch), Progress::Sealed);
    }

    /// Has it read only what belongs in a backup.
    pub fn stop_at_backup(&mut self, backup: u64) {
        self.until_backup = backup;
    }

    pub fn has_reached_backup(&self) -> bool {
        self.history.backup >= self.until_backup
    }

    /// A seal follows its epoch's last record, so one that is further on shows that record to be missing.
    pub(crate) fn check_no_hole_before_seal(&self) -> Result<(), StoreError> {
        let is_apart = |seal: &&RecordId| {
            seal.number > 0 && Some(RecordId { number: seal.number - 1, ..**seal }) > self.history.last
        };
        let seal = self.seals.iter().find(is_apart).filter(|_| !self.has_reached_backup());
        seal.map_or(Ok(()), |seal| Err(StoreError::damaged(&seal.name(self.cell), "the record before it is missing")))
    }

    /// All that has been read.
    pub fn into_image(self) -> I {
        self.replay.into_image()
    }

    pub(crate) fn into_history(self) -> History {
        self.history
    }

    fn apply_record(&mut self, id: RecordId, name: &str, record: v1::Record) -> Result<(), StoreError> {
        self.history.push(id, record.entries.len() as u64);
        self.history.backup = record.backup;
        if record.checkpoint.last().and_then(|newest| newest.through).map(RecordId::from) > self.history.checkpointed()
        {
            self.history.adopt(record.checkpoint);
        }
        self.replay.push(name, record.entries)
    }

    /// The state, and the journal that continues it.
    pub fn finish(self) -> (I, Journal) {
        let (Progress::Sealed, Some(epoch)) = (self.progress, self.taking) else {
            panic!("{} would be opened before it is sealed", self.cell);
        };
        let named: BTreeSet<_> = names::parts(self.cell, &self.history.checkpoint).collect();
        let highest = self.highest_records();
        let is_garbage = |name: &&String| match RecordId::parse(name) {
            // The highest of each epoch is its seal, which the journal collects.
            Some(id) => Some(id) <= self.history.checkpointed() && highest.get(&id.epoch) != Some(&id),
            None => !named.contains(*name),
        };
        let garbage = self.listing.iter().filter(is_garbage).cloned().collect();
        let is_seal = |id: &RecordId| self.seals.contains(id) || Some(*id) <= self.history.checkpointed();
        let seals = highest.values().copied().filter(is_seal).collect();
        let mut journal = Journal::new(self.cell, epoch, self.history, (garbage, seals), &self.requests);
        self.unsealed.into_iter().for_each(|seal| journal.seal_first(seal));
        (self.replay.into_image(), journal)
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.requests.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.requests.poll_timeout()
    }

    pub fn handle(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) -> Result<(), JournalError> {
        let Some((step, outcome)) = self.requests.handle(now, ticket, result) else { return Ok(()) };
        let outcome = match (&step, outcome) {
            (Step::Fetch(name), Err(error @ StoreError::Damaged { .. })) if let Some(id) = self.may_be_seal(name) => {
                self.doubt = self.doubt.take().filter(|(other, _)| *other > id).or(Some((id, error)));
                Ok(Reply::Found(seal_body()))
            }
            (_, outcome) => outcome,
        };
        match (step, outcome?) {
            (Step::List, Reply::Listed(listing)) => self.start_pass(listing)?,
            (Step::Newest(id), Reply::Found(body)) => {
                let record = decode_record(&id.name(self.cell), body)?;
                if record.seal {
                    self.find_newest(Some(id));
                } else {
                    self.history.adopt(record.checkpoint);
                    self.history.last = self.history.checkpointed();
                    self.plan = names::parts(self.cell, &self.history.checkpoint).collect();
                    self.plan_records();
                }
            }
            (Step::Fetch(name), Reply::Found(body)) => {
                self.fetched.insert(name.clone(), decode_record(&name, body)?);
                self.apply_fetched()?;
            }
            (Step::Seal(id), reply) => {
                self.seals.extend((reply == Reply::Created).then_some(id));
                self.stale = true;
            }
            (Step::Newest(id), _) => self.start_again(id.name(self.cell)),
            (Step::Fetch(name), _) => self.start_again(name),
            (Step::List, _) => self.stale = true,
        }
        if self.plan.is_empty()
            && let Some((id, error)) = self.doubt.take()
            && Some(id) > self.history.last
            && !self.has_reached_backup()
        {
            return Err(error.into());
        }
        self.advance();
        Ok(())
    }

    /// A seal is the last of its epoch, and holds nothing. So its loss costs nothing once a later epoch has a record.
    fn may_be_seal(&self, name: &str) -> Option<RecordId> {
        let (id, highest) = (RecordId::parse(name)?, self.highest_records());
        (highest.get(&id.epoch) == Some(&id) && highest.last_key_value()?.1.epoch > id.epoch).then_some(id)
    }

    fn list(&mut self) {
        (self.progress, self.stale) = (Progress::Working, false);
        self.requests.start(Step::List, Request::List { folder: names::cell(self.cell) });
    }

    fn records(&self) -> impl DoubleEndedIterator<Item = RecordId> {
        self.listing.iter().filter_map(|name| RecordId::parse(name))
    }

    fn highest_records(&self) -> BTreeMap<Epoch, RecordId> {
        self.records().map(|id| (id.epoch, id)).collect()
    }

    fn start_pass(&mut self, listing: Vec<String>) -> Result<(), JournalError> {
        self.listing = listing;
        if self.taking.is_some_and(|epoch| self.records().any(|id| id.epoch >= epoch)) {
            return Err(JournalError::Fenced);
        }
        if self.has_journal && self.records().next().is_none() {
            return Err(StoreError::damaged(&names::cell(self.cell), "its whole journal is missing").into());
        }
        // A hole is normal while the owner collects its journal. One that stays while nothing changes is damage.
        if let Some((_, name)) = self.hole.take().filter(|(listing, _)| *listing == self.listing) {
            return Err(StoreError::damaged(&name, "it, or the record before it, is missing").into());
        }
        self.whole_pass = self.history.last.is_none();
        if self.whole_pass {
            self.find_newest(None)
        } else {
            self.plan_records()
        }
        Ok(())
    }

    fn find_newest(&mut self, before: Option<RecordId>) {
        let newest = self.records().rfind(|id| before.is_none_or(|before| *id < before) && !self.seals.contains(id));
        match newest {
            Some(id) => self.requests.start(Step::Newest(id), Request::Get { name: id.name(self.cell) }),
            None => self.plan_records(),
        }
    }

    fn plan_records(&mut self) {
        let unread = self.records().filter(|id| Some(*id) > self.history.last && !self.seals.contains(id));
        let names: Vec<_> = unread.map(|id| id.name(self.cell)).collect();
        self.plan.extend(names);
    }

    fn apply_fetched(&mut self) -> Result<(), StoreError> {
        while let Some((name, record)) = self.plan.front().and_then(|name| self.fetched.remove_entry(name)) {
            self.plan.pop_front();
            self.asked -= 1;
            match RecordId::parse(&name) {
                _ if self.has_reached_backup() => {}
                None => self.replay.push(&name, record.entries)?,
                Some(id) if record.seal => drop(self.seals.insert(id)),
                Some(_) if record.previous.map(RecordId::from) != self.history.last => match self.doubt.take() {
                    Some((id, error)) if record.previous.map(RecordId::from) == Some(id) => return Err(error),
                    _ => self.start_again(name),
                },
                Some(id) => self.apply_record(id, &name, record)?,
            }
        }
        Ok(())
    }

    fn start_again(&mut self, at: String) {
        // A reader that was ahead may only have been overtaken by a checkpoint, so only a whole pass counts.
        let hole = self.whole_pass.then(|| (std::mem::take(&mut self.listing), at));
        let is_lazy = self.replay.is_lazy;
        *self = Self {
            taking: self.taking,
            until_backup: self.until_backup,
            has_journal: self.has_journal,
            hole,
            requests: self.requests.successor(),
            ..Self::new(self.cell, 0)
        };
        self.replay.is_lazy = is_lazy;
        self.list();
    }

    fn advance(&mut self) {
        for name in self.plan.range(self.asked..self.plan.len().min(WINDOW)) {
            self.requests.start(Step::Fetch(name.clone()), Request::Get { name: name.clone() });
            self.asked += 1;
        }
        if !self.requests.is_empty() {
            return;
        }
        match self.taking {
            _ if self.stale => self.list(),
            Some(epoch) => self.seal_before(epoch),
            None => (self.progress, self.has_read_ahead) = (Progress::Warm, true),
        }
    }

    /// Whoever wrote the last record had sealed all epochs before its own. An epoch with no record may still have a
    /// paused owner, so it is sealed too.
    fn seal_before(&mut self, taking: Epoch) {
        let (highest, last) = (self.highest_records(), self.history.last);
        for epoch in (last.map_or(Epoch::FIRST, |id| id.epoch).0..taking.0).map(Epoch) {
            let end = last.filter(|id| id.epoch == epoch).map_or(RecordId { epoch, number: 0 }, RecordId::next);
            match highest.get(&epoch) {
                Some(&seal) if seal > end => return self.start_again(seal.name(self.cell)),
                Some(&seal) if seal == end => {}
                _ => self.requests.start(Step::Seal(end), seal_request(self.cell, end)),
            }
        }
        if self.requests.is_empty() {
            self.progress = Progress::Sealed;
        }
    }
}
