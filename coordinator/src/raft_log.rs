//! Raft's log in memory, and its form on disk. Only our own prost types are ever parsed.

use pvw_proto::v1;
use raft::eraftpb::{ConfState, Entry, HardState, Snapshot};
use raft::{Error, GetEntriesContext, RaftState, Storage, StorageError};

#[derive(Debug, Default)]
pub(crate) struct RaftLog {
    pub hard_state: HardState,
    pub conf_state: ConfState,
    /// Stands for all entries up to its index.
    pub snapshot: v1::RaftEntry,
    pub entries: Vec<v1::RaftEntry>,
}

pub(crate) fn from_raft(entry: &Entry) -> v1::RaftEntry {
    v1::RaftEntry { term: entry.term, index: entry.index, data: entry.data.clone() }
}

fn to_raft(entry: &v1::RaftEntry) -> Entry {
    Entry { term: entry.term, index: entry.index, data: entry.data.clone(), ..Entry::default() }
}

impl RaftLog {
    pub fn apply(&mut self, write: v1::RaftWrite) {
        (self.hard_state.term, self.hard_state.vote, self.hard_state.commit) = (write.term, write.vote, write.commit);
        if let Some(snapshot) = write.snapshot {
            (self.snapshot, self.entries) = (snapshot, Vec::new());
        }
        if let Some(first) = write.entries.first() {
            self.entries.retain(|entry| entry.index < first.index);
        }
        self.entries.extend(write.entries);
    }

    /// No entry is missing, and nothing is committed that is not there.
    pub fn is_whole(&self) -> bool {
        let follows = (self.snapshot.index + 1..).zip(&self.entries).all(|(index, entry)| entry.index == index);
        follows && (self.snapshot.index..=self.last()).contains(&self.hard_state.commit)
    }

    fn last(&self) -> u64 {
        self.snapshot.index + self.entries.len() as u64
    }

    fn offset(&self, index: u64) -> raft::Result<usize> {
        match index.checked_sub(self.snapshot.index + 1) {
            None => Err(Error::Store(StorageError::Compacted)),
            Some(_) if index > self.last() + 1 => Err(Error::Store(StorageError::Unavailable)),
            Some(offset) => Ok(offset as usize),
        }
    }
}

impl Storage for RaftLog {
    fn initial_state(&self) -> raft::Result<RaftState> {
        Ok(RaftState::new(self.hard_state.clone(), self.conf_state.clone()))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<Entry>> {
        let mut entries = self.entries[self.offset(low)?..self.offset(high)?].iter().map(to_raft).collect();
        raft::util::limit_size(&mut entries, max_size.into());
        Ok(entries)
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        if index == self.snapshot.index {
            return Ok(self.snapshot.term);
        }
        self.entries.get(self.offset(index)?).map(|entry| entry.term).ok_or(Error::Store(StorageError::Unavailable))
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.snapshot.index + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last())
    }

    fn snapshot(&self, _request_index: u64, _to: u64) -> raft::Result<Snapshot> {
        let mut snapshot = Snapshot { data: self.snapshot.data.clone(), ..Snapshot::default() };
        let metadata = snapshot.mut_metadata();
        (metadata.index, metadata.term) = (self.snapshot.index, self.snapshot.term);
        metadata.set_conf_state(self.conf_state.clone());
        Ok(snapshot)
    }
}
