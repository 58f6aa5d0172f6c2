//! Writes one cell's records under one epoch, and folds the old ones into checkpoints.

use crate::names::{self, RecordId};
use crate::{Entries, Errands, Reply, Request, StoreError, Ticket};
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Time};

/// Records are folded into the checkpoint at either limit, which bounds what a recovery has to read.
const TAIL_RECORDS_MAX: usize = 128;
const TAIL_BYTES_MAX: u64 = 16 << 20;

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
    },
    Merge {
        kept: usize,
        segment: v1::Segment,
        inputs: Vec<String>,
    },
    Delete,
}

#[derive(Debug)]
pub struct Journal {
    cell: CellId,
    next: RecordId,
    history: History,
    /// Covered by a checkpoint that no record names yet.
    covered: Vec<String>,
    errands: Errands<Step>,
}

impl Journal {
    pub(crate) fn new<T>(
        cell: CellId,
        epoch: Epoch,
        history: History,
        garbage: Vec<String>,
        after: &Errands<T>,
    ) -> Self {
        let next = RecordId { epoch, number: 0 };
        let mut journal = Self { cell, next, history, covered: Vec::new(), errands: after.successor() };
        journal.delete(garbage);
        journal
    }

    /// A record is in flight. There is only ever one.
    pub fn is_writing(&self) -> bool {
        self.errands.tags().any(|step| matches!(step, Step::Append { .. }))
    }

    pub fn append(&mut self, entries: Entries) {
        assert!(!self.is_writing(), "{} would have two records in flight", self.cell);
        let size = entries.size() as u64;
        let record = v1::Record {
            seal: false,
            previous: self.history.last.map(Into::into),
            checkpoint: self.history.checkpoint.clone(),
            entries: entries.into_bytes(),
        };
        let request = Request::Create { name: self.next.name(self.cell), body: record.encode_to_vec().into() };
        self.errands.start(Step::Append { size, frees: std::mem::take(&mut self.covered) }, request);
    }

    /// True if the record in flight is now stored.
    pub fn handle(
        &mut self,
        now: Time,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
    ) -> Result<bool, JournalError> {
        let Some((step, outcome)) = self.errands.handle(now, ticket, result) else { return Ok(false) };
        match (step, outcome?) {
            (Step::Append { size, frees }, Reply::Created) => {
                self.history.push(self.next, size);
                self.next = self.next.next();
                self.delete(frees);
                self.merge_if_due();
                return Ok(true);
            }
            (Step::Merge { kept, segment, inputs }, Reply::Merged { parts, size }) => {
                self.history
                    .adopt([&self.history.checkpoint[..kept], &[v1::Segment { parts, size, ..segment }]].concat());
                self.covered.extend(inputs);
            }
            (Step::Append { .. }, _) => return Err(JournalError::Fenced),
            // Only a later owner collects a merge's inputs, and the next record will meet its seal.
            (Step::Merge { .. } | Step::Delete, _) => {}
        }
        Ok(false)
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.errands.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.errands.poll_timeout()
    }

    /// Deletes all but the seals, for a cell that has been merged away for good.
    pub fn into_deletion(self) -> Option<(Ticket, Request)> {
        let mut last = self.errands.successor();
        last.start((), Request::Delete { names: [self.history.names(self.cell, 0), self.covered].concat() });
        last.poll_request(Time::ZERO)
    }

    /// A set for the cell's other errands, whose tickets have the same owner and other numbers.
    pub fn side_errands<T>(&self) -> Errands<T> {
        self.errands.sibling()
    }

    fn delete(&mut self, names: Vec<String>) {
        if !names.is_empty() {
            self.errands.start(Step::Delete, Request::Delete { names });
        }
    }

    /// Takes in the newest segments only while they are about as small as what has gathered, so a checkpoint costs
    /// what changed and not what exists.
    fn merge_if_due(&mut self) {
        let History { checkpoint, tail, last } = &self.history;
        let mut size: u64 = tail.iter().map(|(_, size)| size).sum();
        let merging = self.errands.tags().any(|step| matches!(step, Step::Merge { .. }));
        if merging || (tail.len() < TAIL_RECORDS_MAX && size < TAIL_BYTES_MAX) {
            return;
        }
        let mut kept = checkpoint.len();
        while kept > 0 && checkpoint[kept - 1].size / 2 <= size {
            kept -= 1;
            size = size.saturating_add(checkpoint[kept].size);
        }
        let segment = v1::Segment { epoch: self.next.epoch.0, through: last.map(Into::into), parts: 0, size: 0 };
        let inputs = self.history.names(self.cell, kept);
        let request = Request::Merge {
            inputs: inputs.clone(),
            segment: names::segment(self.cell, &segment),
            keep_removals: kept > 0,
        };
        self.errands.start(Step::Merge { kept, segment, inputs }, request);
    }
}
