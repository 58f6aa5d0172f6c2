//! Raft's log in memory, and the conversions that let only our own prost types reach the disk and the network.

use prost::Message as _;
use pvw_proto::v1;
use pvw_world::Topology;
use raft::eraftpb::{ConfState, Entry, EntryType, HardState, Message, MessageType, Snapshot};
use raft::{Error, GetEntriesContext, RaftState, Storage, StorageError};
use std::cell::OnceCell;
use std::sync::Arc;

/// What voters say to each other. Proposals are not among them: only a leader makes any.
const KINDS: [MessageType; 10] = {
    use MessageType::*;
    [
        MsgAppend,
        MsgAppendResponse,
        MsgRequestVote,
        MsgRequestVoteResponse,
        MsgSnapshot,
        MsgHeartbeat,
        MsgHeartbeatResponse,
        MsgTimeoutNow,
        MsgRequestPreVote,
        MsgRequestPreVoteResponse,
    ]
};

#[derive(Clone, Debug, Default)]
pub(crate) struct RaftLog {
    pub hard_state: HardState,
    /// The index and term of the entry before the first.
    compacted: (u64, u64),
    pub entries: Vec<v1::RaftEntry>,
    /// The outcome of all that has been applied. Its topology is the next field, and is encoded only for a snapshot.
    pub applied: v1::RaftSnapshot,
    topology: (Arc<Topology>, OnceCell<bytes::Bytes>),
}

/// A change of voters rides in the entry's context, so the `ConfChange` that raft-rs puts in its data is never read.
pub(crate) fn entry_from_raft(entry: &Entry) -> v1::RaftEntry {
    let change = (entry.entry_type != EntryType::EntryNormal)
        .then(|| v1::VoterChange::decode(entry.context.clone()).unwrap_or_default());
    v1::RaftEntry {
        term: entry.term,
        index: entry.index,
        data: if change.is_none() { entry.data.clone() } else { Default::default() },
        change,
    }
}

fn entry_to_raft(entry: &v1::RaftEntry) -> Entry {
    let entry_type = if entry.change.is_some() { EntryType::EntryConfChange } else { EntryType::EntryNormal };
    let context = entry.change.as_ref().map(|change| change.encode_to_vec().into()).unwrap_or_default();
    Entry { entry_type, term: entry.term, index: entry.index, data: entry.data.clone(), context, ..Entry::default() }
}

fn conf_state(voters: &[v1::Voter]) -> ConfState {
    let ids = |learner| voters.iter().filter(|voter| voter.learner == learner).map(|voter| voter.id).collect();
    ConfState { voters: ids(false), learners: ids(true), ..ConfState::default() }
}

fn snapshot_to_raft(state: &v1::RaftSnapshot) -> Snapshot {
    let mut snapshot = Snapshot { data: state.encode_to_vec().into(), ..Snapshot::default() };
    let metadata = snapshot.mut_metadata();
    (metadata.index, metadata.term) = (state.index, state.term);
    metadata.set_conf_state(conf_state(&state.voters));
    snapshot
}

pub(crate) fn snapshot_from_raft(snapshot: &Snapshot) -> Option<v1::RaftSnapshot> {
    v1::RaftSnapshot::decode(snapshot.data.clone()).ok().filter(|_| !snapshot.is_empty())
}

pub(crate) fn message_from_raft(group: u64, message: Message) -> v1::RaftMessage {
    let Message { to, from, term, log_term, index, commit, commit_term, reject, reject_hint, .. } = message;
    let (kind, entries) = (message.msg_type as i32, message.entries.iter().map(entry_from_raft).collect());
    let (snapshot, context) = (message.snapshot.as_ref().and_then(snapshot_from_raft), message.context);
    v1::RaftMessage {
        group,
        kind,
        to,
        from,
        term,
        log_term,
        index,
        entries,
        commit,
        commit_term,
        snapshot,
        reject,
        reject_hint,
        context,
    }
}

/// `None` for what no voter would send, and raft-rs would panic on.
pub(crate) fn message_to_raft(message: v1::RaftMessage, last_index: u64) -> Option<Message> {
    let v1::RaftMessage { to, from, term, log_term, index, commit, commit_term, reject, reject_hint, context, .. } =
        message;
    let msg_type = KINDS.into_iter().find(|&kind| kind as i32 == message.kind)?;
    let is_in_order = (1..).zip(&message.entries).all(|(offset, entry)| index.checked_add(offset) == Some(entry.index));
    let (entries, snapshot) =
        (message.entries.iter().map(entry_to_raft).collect(), message.snapshot.as_ref().map(snapshot_to_raft).into());
    let message = Message {
        msg_type,
        to,
        from,
        term,
        log_term,
        index,
        entries,
        commit,
        commit_term,
        snapshot,
        reject,
        reject_hint,
        context,
        ..Message::default()
    };
    (is_in_order && term > 0 && (msg_type != MessageType::MsgHeartbeat || commit <= last_index)).then_some(message)
}

impl RaftLog {
    pub fn set_topology(&mut self, topology: Arc<Topology>) {
        self.topology = (topology, OnceCell::new());
    }

    pub fn whole(&self) -> v1::RaftSnapshot {
        let (topology, encoded) = &self.topology;
        let topology = encoded.get_or_init(|| v1::Topology::new(topology, 0).encode_to_vec().into()).clone();
        v1::RaftSnapshot { topology, ..self.applied.clone() }
    }

    pub fn write(&mut self, write: v1::RaftWrite) {
        (self.hard_state.term, self.hard_state.vote, self.hard_state.commit) = (write.term, write.vote, write.commit);
        if let Some(snapshot) = write.snapshot {
            (self.compacted, self.entries, self.applied) = ((snapshot.index, snapshot.term), Vec::new(), snapshot);
        }
        if let Some(first) = write.entries.first() {
            self.entries.retain(|entry| entry.index < first.index);
        }
        self.entries.extend(write.entries);
    }

    /// No entry is missing, and nothing is committed that is not there.
    pub fn is_whole(&self) -> bool {
        let follows = (self.compacted.0 + 1..).zip(&self.entries).all(|(index, entry)| entry.index == index);
        follows && (self.compacted.0..=self.last()).contains(&self.hard_state.commit)
    }

    fn last(&self) -> u64 {
        self.compacted.0 + self.entries.len() as u64
    }

    fn offset(&self, index: u64) -> raft::Result<usize> {
        match index.checked_sub(self.compacted.0 + 1) {
            None => Err(Error::Store(StorageError::Compacted)),
            Some(_) if index > self.last() + 1 => Err(Error::Store(StorageError::Unavailable)),
            Some(offset) => Ok(offset as usize),
        }
    }
}

impl Storage for RaftLog {
    fn initial_state(&self) -> raft::Result<RaftState> {
        Ok(RaftState::new(self.hard_state.clone(), conf_state(&self.applied.voters)))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<Entry>> {
        let mut entries = self.entries[self.offset(low)?..self.offset(high)?].iter().map(entry_to_raft).collect();
        raft::util::limit_size(&mut entries, max_size.into());
        Ok(entries)
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        if index == self.compacted.0 {
            return Ok(self.compacted.1);
        }
        self.entries.get(self.offset(index)?).map(|entry| entry.term).ok_or(Error::Store(StorageError::Unavailable))
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.compacted.0 + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last())
    }

    /// Of the present state, since a newcomer takes only a snapshot that lists it.
    fn snapshot(&self, _request_index: u64, _to: u64) -> raft::Result<Snapshot> {
        Ok(snapshot_to_raft(&self.whole()))
    }
}
