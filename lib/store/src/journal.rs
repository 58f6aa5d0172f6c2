//! Writes one cell's records under one epoch, and folds the old ones into checkpoints.

use crate::backend::NAMES_PER_REQUEST;
use crate::execute::{PART_BYTES, READS_AT_ONCE};
use crate::merge::Merge;
use crate::names::{self, RecordId};
use crate::{Entries, Reply, Request, StoreError, StoreRequests, Ticket};
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Time};
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

/// Records are folded into the checkpoint at either limit, which bounds what a recovery has to read.
const TAIL_RECORDS_MAX: usize = 128;
const TAIL_BYTES_MAX: u64 = 16 << 20;
/// A journal that has gone quiet is folded too, so that it is quick to open and leaves few objects: soon if it has so
/// many records, and otherwise only once it is likely to stay quiet.
const QUIET_RECORDS: usize = 16;
const QUIET_SOON: Duration = Duration::from_secs(10);
const QUIET_FOR_GOOD: Duration = Duration::from_secs(90);
/// Enough to bridge a successor's last reading and its takeover, when the store is slow enough for that to matter.
const RECENT_RECORDS_MAX: usize = 48;
const RECENT_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum JournalError {
    #[error("a later owner has sealed its journal")]
    Fenced,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What of a cell is in the store.
#[derive(Debug, Default)]
pub(crate) struct History {
    pub last: Option<RecordId>,
    pub checkpoint: Vec<v1::Segment>,
    /// The records that the checkpoint does not cover, with their sizes.
    pub tail: Vec<(RecordId, u64)>,
    /// The latest backup whose cut has been marked.
    pub backup: u64,
}

impl History {
    pub fn checkpointed(&self) -> Option<RecordId> {
        self.checkpoint.last()?.through.map(RecordId::from)
    }

    pub fn adopt(&mut self, checkpoint: Vec<v1::Segment>) {
        self.checkpoint = checkpoint;
        let covered = self.checkpointed();
        self.tail.retain(|&(id, _)| Some(id) > covered);
    }

    pub fn push(&mut self, id: RecordId, size: u64) {
        self.last = Some(id);
        self.tail.push((id, size));
    }

    fn tail_bytes(&self) -> u64 {
        self.tail.iter().map(|(_, size)| size).sum()
    }

    /// Much of what a recovery would read has been removed since, as when entities were paged out.
    fn is_bloated(&self) -> bool {
        let sum = |of: fn(&v1::Segment) -> u64| self.checkpoint.iter().map(of).fold(0, u64::saturating_add);
        sum(|segment| segment.removals) > sum(|segment| segment.entries) / 8
    }

    /// The objects that hold the segments from `first_segment` on, and the tail.
    fn names(&self, cell: CellId, first_segment: usize) -> Vec<String> {
        let records = self.tail.iter().map(|(id, _)| id.name(cell));
        names::parts(cell, &self.checkpoint[first_segment..]).chain(records).collect()
    }
}

#[derive(Debug)]
enum Step {
    /// `frees` is what the checkpoint that this record names has made needless.
    Append {
        size: u64,
        frees: Vec<String>,
        /// The damage that it makes good.
        heals: Option<StoreError>,
    },
    Merge {
        kept: usize,
        segment: v1::Segment,
        inputs: Vec<String>,
    },
    Delete,
    Verify,
    /// Of the epoch before, whose owner yielded.
    Seal,
}

#[derive(Debug)]
pub struct Journal {
    cell: CellId,
    next: RecordId,
    history: History,
    /// Covered by a checkpoint that no record names yet.
    covered: Vec<String>,
    /// A backup is reading, so nothing is merged or deleted.
    is_pinned: bool,
    garbage: Vec<String>,
    /// Those in the store. One can go once a checkpoint covers it, and nobody can confirm a write under its epoch.
    seals: Vec<RecordId>,
    dead: Range<Epoch>,
    /// When the last record was stored.
    written: Option<Time>,
    /// The latest records, for a successor.
    recent: VecDeque<v1::RecordCopy>,
    /// What is left to read of a check of the stored history.
    unverified: Vec<String>,
    /// Something that the stored history needs is lost, so only the owner's memory has the whole cell.
    damage: Option<StoreError>,
    requests: StoreRequests<Step>,
}

impl Journal {
    pub(crate) fn new<T>(
        cell: CellId,
        epoch: Epoch,
        history: History,
        (garbage, seals): (Vec<String>, Vec<RecordId>),
        after: &StoreRequests<T>,
    ) -> Self {
        let next = RecordId { epoch, number: 0 };
        let (covered, recent, unverified, damage) = Default::default();
        Self {
            cell,
            next,
            history,
            covered,
            is_pinned: true,
            garbage,
            seals,
            dead: Range::default(),
            written: None,
            recent,
            unverified,
            damage,
            requests: after.successor(),
        }
    }

    /// No record is written until this seal is stored.
    pub(crate) fn seal_first(&mut self, seal: RecordId) {
        self.seals.push(seal);
        self.requests.start(Step::Seal, seal_request(self.cell, seal));
    }

    /// A record is in flight, and there is only ever one, or the epoch before is still being sealed.
    pub fn is_writing(&self) -> bool {
        self.requests.tags().any(|step| matches!(step, Step::Append { .. } | Step::Seal))
    }

    pub fn is_blank(&self) -> bool {
        self.history.last.is_none()
    }

    /// The latest backup whose cut is on record.
    pub fn backup(&self) -> u64 {
        self.history.backup
    }

    /// A journal starts pinned.
    pub fn set_pinned(&mut self, is_pinned: bool) {
        self.is_pinned = is_pinned;
        self.delete(Vec::new());
    }

    /// No owner of these epochs can confirm a write any longer, so their seals are not needed.
    pub fn collect_seals(&mut self, epochs: Range<Epoch>) {
        self.dead = epochs.start..self.dead.end.max(epochs.end);
        // A late record in a seal's place is passed over only if it lies behind the stored checkpoint.
        let covered = self.history.checkpointed().filter(|_| self.covered.is_empty() && !self.is_writing());
        let needless = self.seals.extract_if(.., |seal| self.dead.contains(&seal.epoch) && Some(*seal) < covered);
        let names = needless.map(|seal| seal.name(self.cell)).collect();
        self.delete(names);
    }

    /// What lets a successor that has read ahead take over without reading again.
    pub fn tail(&self) -> (Option<v1::RecordId>, Vec<v1::RecordCopy>) {
        (self.history.last.map(Into::into), self.recent.iter().cloned().collect())
    }

    /// The record ends the cut of any backup up to `backup` that has not had one.
    pub fn append(&mut self, entries: Entries, backup: u64) {
        self.write(entries, backup, None);
    }

    /// Reads back all that a recovery would need, so that damage is found while the cell is still in memory.
    pub fn verify(&mut self) {
        if !self.is_verifying() && self.damage.is_none() {
            self.unverified = self.history.names(self.cell, 0);
            self.verify_next();
        }
    }

    fn verify_next(&mut self) {
        let names = self.unverified.split_off(self.unverified.len().saturating_sub(READS_AT_ONCE));
        if !names.is_empty() {
            self.requests.start(Step::Verify, Request::Verify { names });
        }
    }

    pub fn is_verifying(&self) -> bool {
        self.requests.tags().any(|step| matches!(step, Step::Verify))
    }

    fn is_merging(&self) -> bool {
        self.requests.tags().any(|step| matches!(step, Step::Merge { .. }))
    }

    pub fn is_damaged(&self) -> bool {
        self.damage.is_some()
    }

    /// Until the next record, a recovery needs other objects than [`verify`](Self::verify) reads.
    pub fn has_unnamed_checkpoint(&self) -> bool {
        !self.covered.is_empty()
    }

    /// Whether to [`rewrite`](Self::rewrite) it now. A backup that is reading would take that record for its cut.
    pub fn needs_rewrite(&self) -> bool {
        self.damage.is_some() && !self.is_pinned && !self.is_merging()
    }

    /// Appends a record that has the whole cell, and so needs nothing before it.
    pub fn rewrite(&mut self, all: Entries) {
        self.covered.extend(self.history.names(self.cell, 0));
        self.history.adopt(empty_checkpoint(self.next.epoch, self.history.last));
        let damage = self.damage.take();
        self.write(all, 0, damage);
    }

    /// Why the store is unavailable, if it is.
    pub fn failure(&self) -> Option<&str> {
        self.requests.failure()
    }

    fn write(&mut self, entries: Entries, backup: u64, heals: Option<StoreError>) {
        assert!(!self.is_writing(), "{} would have two records in flight", self.cell);
        let size = entries.size() as u64;
        self.history.backup = self.history.backup.max(backup);
        let record = v1::Record {
            seal: false,
            previous: self.history.last.map(Into::into),
            checkpoint: self.history.checkpoint.clone(),
            entries: entries.into_bytes(),
            backup: self.history.backup,
        };
        let body = bytes::Bytes::from(record.encode_to_vec());
        self.recent.push_back(v1::RecordCopy { id: Some(self.next.into()), body: body.clone() });
        while self.recent.len() > RECENT_RECORDS_MAX
            || self.recent.iter().map(|copy| copy.body.len()).sum::<usize>() > RECENT_BYTES_MAX
        {
            self.recent.pop_front();
        }
        let request = Request::Create { name: self.next.name(self.cell), body };
        self.requests.start(Step::Append { size, frees: std::mem::take(&mut self.covered), heals }, request);
    }

    /// True if the record in flight is now stored.
    pub fn handle(
        &mut self,
        now: Time,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
    ) -> Result<bool, JournalError> {
        let Some((step, outcome)) = self.requests.handle(now, ticket, result) else { return Ok(false) };
        match (step, outcome) {
            (Step::Append { size, frees, heals }, Ok(Reply::Created)) => {
                if let Some(StoreError::Damaged { name, cause }) = heals {
                    tracing::warn!("{} has been stored anew from memory, since {name} was damaged: {cause}", self.cell);
                }
                self.history.push(self.next, size);
                self.next = self.next.next();
                self.written = Some(now);
                self.delete(frees);
                self.collect_seals(self.dead.clone());
                if self.history.tail.len() >= TAIL_RECORDS_MAX || self.history.tail_bytes() >= TAIL_BYTES_MAX {
                    self.merge(false);
                }
                return Ok(true);
            }
            (Step::Merge { kept, segment: v1::Segment { epoch, through, .. }, inputs }, Ok(Reply::Merged(merged))) => {
                self.history
                    .adopt([&self.history.checkpoint[..kept], &[v1::Segment { epoch, through, ..merged }]].concat());
                self.covered.extend(inputs);
            }
            (Step::Seal, Ok(Reply::Created)) => {}
            (Step::Append { .. } | Step::Seal, _) => return Err(JournalError::Fenced),
            (Step::Delete, _) => self.delete(Vec::new()),
            // If a later owner has collected it, the rewrite meets that owner's seal.
            (Step::Merge { .. }, outcome) => self.damage = outcome.err().or(self.damage.take()),
            (Step::Verify, Err(StoreError::Damaged { name, cause }))
                if self.history.names(self.cell, 0).contains(&name) =>
            {
                self.damage = Some(StoreError::Damaged { name, cause });
            }
            (Step::Verify, _) => self.verify_next(),
        }
        Ok(false)
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.requests.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.requests.poll_timeout()
    }

    /// A set for the cell's other requests, whose tickets have the same owner and other numbers.
    pub fn side_requests<T>(&self) -> StoreRequests<T> {
        self.requests.sibling()
    }

    /// For objects that no stored record needs any more.
    fn delete(&mut self, names: Vec<String>) {
        self.garbage.extend(names);
        let is_deleting = self.requests.tags().any(|step| matches!(step, Step::Delete));
        if !self.is_pinned && !self.garbage.is_empty() && !is_deleting {
            let names = self.garbage.drain(..self.garbage.len().min(NAMES_PER_REQUEST)).collect();
            self.requests.start(Step::Delete, Request::Delete { names });
        }
    }

    fn can_merge(&self) -> bool {
        !self.is_merging() && !self.is_pinned && self.damage.is_none()
    }

    /// When to call [`fold`](Self::fold), unless another record comes first.
    pub fn next_fold(&self) -> Option<Time> {
        let records = self.history.tail.len();
        let pause = if records >= QUIET_RECORDS || self.history.is_bloated() { QUIET_SOON } else { QUIET_FOR_GOOD };
        let frees_a_seal = self.seals.iter().any(|&seal| Some(seal) > self.history.checkpointed());
        let is_worth = records > 1 || (records == 1 && (self.history.is_bloated() || frees_a_seal));
        Some(self.written? + pause).filter(|_| is_worth && self.can_merge() && !self.is_writing())
    }

    pub fn fold(&mut self) {
        self.merge(self.history.checkpoint.iter().map(|segment| segment.size).sum::<u64>() < PART_BYTES as u64);
    }

    /// Takes in the newest segments only while they are about as small as what has gathered, so a checkpoint costs
    /// what changed and not what exists.
    fn merge(&mut self, takes_all: bool) {
        if !self.can_merge() {
            return;
        }
        let (History { checkpoint, tail, last, .. }, mut size) = (&self.history, self.history.tail_bytes());
        let mut kept = if takes_all || self.history.is_bloated() { 0 } else { checkpoint.len() };
        while kept > 0 && checkpoint[kept - 1].size / 2 <= size {
            kept -= 1;
            size = size.saturating_add(checkpoint[kept].size);
        }
        let segment = v1::Segment { epoch: self.next.epoch.0, through: last.map(Into::into), ..Default::default() };
        let inputs = self.history.names(self.cell, kept);
        let parts = |segment| names::parts(self.cell, std::slice::from_ref(segment)).collect();
        let request = Request::Merge(Merge {
            segments: checkpoint[kept..].iter().map(parts).collect(),
            records: tail.iter().map(|(id, _)| id.name(self.cell)).collect(),
            into: names::segment(self.cell, &segment),
            keeps_removals: kept > 0,
        });
        self.requests.start(Step::Merge { kept, segment, inputs }, request);
    }
}

/// Has a recovery skip all up to `through`.
pub(crate) fn empty_checkpoint(epoch: Epoch, through: Option<RecordId>) -> Vec<v1::Segment> {
    Vec::from_iter(through.map(|id| v1::Segment { epoch: epoch.0, through: Some(id.into()), ..Default::default() }))
}

pub(crate) fn seal_body() -> bytes::Bytes {
    v1::Record { seal: true, ..Default::default() }.encode_to_vec().into()
}

pub(crate) fn seal_request(cell: CellId, at: RecordId) -> Request {
    Request::Create { name: at.name(cell), body: seal_body() }
}
