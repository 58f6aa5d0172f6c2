//! Agrees on each topology, and on who votes, through Raft, with the log on this process's own disk.
//!
//! An entry is what one topology changes in the last, and a snapshot has the whole.

use crate::raft_log::{RaftLog, entry_from_raft, message_from_raft, message_to_raft, snapshot_from_raft};
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::{Time, Topology};
use raft::eraftpb::{ConfChange, ConfChangeType};
use raft::{ProgressState, RawNode, SnapshotStatus, StateRole};
use std::sync::Arc;
use std::time::Duration;

pub(crate) const TICKET_OWNER: u64 = 0;
/// The log is replaced by a snapshot once it takes this many files, and one more for each so many spaces.
const WRITES_MAX: usize = 64;
const SPACES_PER_WRITE: usize = 64;
const TICK: Duration = Duration::from_millis(100);
const HEARTBEAT_TICKS: usize = 2;
/// Each voter picks its own wait from its seed, since raft-rs would pick one that no seed replays.
const ELECTION_TICKS: std::ops::Range<usize> = 10..20;

#[derive(Debug)]
enum Step {
    List,
    Load(usize),
    /// Its messages wait for it.
    Write {
        ready: u64,
        replaces: usize,
        messages: Vec<v1::RaftMessage>,
    },
    Delete,
    /// Of a log that is damaged.
    Discard,
}

pub(crate) struct Consensus {
    /// Random at first, so that a blank disk is never taken for the voter that it was.
    pub id: u64,
    blank_id: u64,
    election_ticks: usize,
    /// `None` while the log is being read into `loading`.
    node: Option<Box<RawNode<RaftLog>>>,
    loading: RaftLog,
    /// The log's files, oldest first.
    files: Vec<String>,
    requests: StoreRequests<Step>,
    next_tick: Time,
    pub committed: Arc<Topology>,
    pub outgoing: Vec<v1::RaftMessage>,
}

fn conf_change(change: &v1::VoterChange) -> ConfChange {
    let voter = change.voter.clone().unwrap_or_default();
    let change_type = match (change.remove, voter.learner) {
        (true, _) => ConfChangeType::RemoveNode,
        (false, true) => ConfChangeType::AddLearnerNode,
        (false, false) => ConfChangeType::AddNode,
    };
    ConfChange { change_type, node_id: voter.id, ..ConfChange::default() }
}

/// raft-rs counts a snapshot as applied only once it is on disk.
fn finish_ready(node: &mut RawNode<RaftLog>, ready: u64) {
    node.on_persist_ready(ready);
    node.advance_apply();
}

impl Consensus {
    pub fn new(rng: &mut fastrand::Rng) -> Self {
        let mut requests = StoreRequests::new(TICKET_OWNER);
        requests.start(Step::List, Request::List { folder: names::RAFT_LOG.into() });
        let (loading, files, committed, outgoing, next_tick) = Default::default();
        let id = rng.u64(1..);
        Self {
            id,
            blank_id: id,
            election_ticks: rng.usize(ELECTION_TICKS),
            node: None,
            loading,
            files,
            requests,
            next_tick,
            committed,
            outgoing,
        }
    }

    /// `None` until the log is read, and zero while this process is in no group.
    pub fn group(&self) -> Option<u64> {
        self.node.as_ref().map(|node| node.store().applied.group)
    }

    pub fn voters(&self) -> &[v1::Voter] {
        self.node.as_ref().map_or(&[], |node| &node.store().applied.voters)
    }

    pub fn leader(&self) -> Option<u64> {
        self.node.as_ref().map(|node| node.raft.leader_id).filter(|&id| id != raft::INVALID_ID)
    }

    /// The term, if it leads in it.
    pub fn leading(&self) -> Option<u64> {
        self.node.as_ref().filter(|node| node.raft.state == StateRole::Leader).map(|node| node.raft.term)
    }

    /// It leads, and every proposal so far has been applied.
    pub fn can_propose(&self) -> bool {
        let is_free = |node: &RawNode<RaftLog>| {
            node.raft.raft_log.last_index() == node.store().applied.index && node.raft.lead_transferee.is_none()
        };
        self.leading().is_some() && self.node.as_deref().is_some_and(is_free)
    }

    pub fn has_caught_up(&self, id: u64) -> bool {
        self.node
            .as_ref()
            .is_some_and(|node| node.raft.prs().get(id).is_some_and(|peer| peer.matched >= node.store().applied.index))
    }

    fn with_node(&mut self, call: impl FnOnce(&mut RawNode<RaftLog>) -> raft::Result<()>) {
        if let Some(Err(error)) = self.node.as_deref_mut().map(call) {
            tracing::debug!("Raft declined: {error}");
        }
        self.advance();
    }

    pub fn propose(&mut self, topology: v1::Topology) {
        self.with_node(|node| node.propose(Vec::new(), topology.encode_to_vec()));
    }

    pub fn propose_change(&mut self, change: &v1::VoterChange) {
        self.with_node(|node| node.propose_conf_change(change.encode_to_vec(), conf_change(change)));
    }

    /// Asks the voter that is furthest on to lead. False if there is no other.
    pub fn resign(&mut self) -> bool {
        let matched = |id: &u64| {
            self.node.as_ref().and_then(|node| node.raft.prs().get(*id)).map(|peer| (peer.recent_active, peer.matched))
        };
        let successor = self
            .voters()
            .iter()
            .filter(|voter| !voter.learner && voter.id != self.id)
            .map(|voter| voter.id)
            .max_by_key(matched);
        successor
            .inspect(|&successor| {
                self.with_node(|node| {
                    node.transfer_leader(successor);
                    Ok(())
                })
            })
            .is_some()
    }

    /// Starts a new group, with this process as its one voter.
    pub fn found_group(&mut self, name: &str, group: u64) -> Result<(), StoreError> {
        let voters = vec![v1::Voter { id: self.id, name: name.into(), learner: false }];
        let snapshot = Some(v1::RaftSnapshot { term: 1, index: 1, group, voters, ..Default::default() });
        self.loading.write(v1::RaftWrite { term: 1, commit: 1, snapshot, ..Default::default() });
        self.start().map(|()| self.advance())
    }

    pub fn receive(&mut self, message: v1::RaftMessage) {
        if message.to == self.id
            && self.group().is_some_and(|group| group == 0 || message.group == 0 || group == message.group)
        {
            self.with_node(|node| {
                message_to_raft(message, node.raft.raft_log.last_index()).map_or(Ok(()), |message| node.step(message))
            });
        }
    }

    /// A group of one has nothing to time.
    fn next_tick(&self) -> Option<Time> {
        (self.voters().len() > 1 || (self.voters().len() == 1 && self.leading().is_none())).then_some(self.next_tick)
    }

    pub fn tick(&mut self, now: Time) {
        if self.next_tick().is_some_and(|due| due <= now) {
            self.next_tick = now + TICK;
            self.with_node(|node| {
                node.tick();
                // A snapshot may have been lost like any packet. This has it sent again if it is still needed.
                let sent =
                    node.raft.prs().iter().filter(|(_, peer)| peer.state == ProgressState::Snapshot).map(|(&id, _)| id);
                sent.collect::<Vec<_>>().into_iter().for_each(|id| node.report_snapshot(id, SnapshotStatus::Failure));
                Ok(())
            });
        }
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.requests.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        pvw_role::earliest([self.requests.poll_timeout(), self.next_tick()])
    }

    pub fn handle(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) -> Result<(), StoreError> {
        let Some((step, outcome)) = self.requests.handle(now, ticket, result) else { return Ok(()) };
        let is_loading = matches!(step, Step::Load(_));
        match self.take(step, outcome) {
            // It joins as a new voter would, and the other voters or the store fill its log again.
            Err(StoreError::Damaged { name, cause }) if is_loading => {
                tracing::warn!(
                    "starting with an empty Raft log, since {name} in the coordinator's directory is damaged: {cause}"
                );
                (self.id, self.loading, self.committed) = (self.blank_id, RaftLog::default(), Arc::default());
                self.requests.start(Step::Discard, Request::Delete { names: std::mem::take(&mut self.files) });
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn take(&mut self, step: Step, outcome: Result<Reply, StoreError>) -> Result<(), StoreError> {
        match (step, outcome?) {
            (Step::Discard, _) => self.start()?,
            (Step::List, Reply::Listed(files)) => {
                self.files = files.into_iter().filter(|name| names::number_of(name).is_some()).collect();
                self.load(0)?;
            }
            (Step::Load(index), Reply::Found(body)) => {
                let write =
                    v1::RaftWrite::decode(body).map_err(|error| StoreError::damaged(&self.files[index], error))?;
                self.id = write.id;
                self.loading.write(write);
                self.load(index + 1)?;
            }
            (Step::Write { ready, replaces, messages }, Reply::Created) => {
                self.node.iter_mut().for_each(|node| finish_ready(node, ready));
                self.outgoing.extend(messages);
                if replaces > 0 {
                    self.requests
                        .start(Step::Delete, Request::Delete { names: self.files.drain(..replaces).collect() });
                }
            }
            (Step::Delete, _) => {}
            _ => return Err(StoreError::damaged(names::RAFT_LOG, "another process is changing it")),
        }
        self.advance();
        Ok(())
    }

    fn load(&mut self, index: usize) -> Result<(), StoreError> {
        let Some(name) = self.files.get(index) else { return self.start() };
        self.requests.start(Step::Load(index), Request::Get { name: name.clone() });
        Ok(())
    }

    fn start(&mut self) -> Result<(), StoreError> {
        let mut log = std::mem::take(&mut self.loading);
        if !log.is_whole() {
            return Err(StoreError::damaged(names::RAFT_LOG, "a part of it is missing"));
        }
        self.adopt(std::mem::take(&mut log.applied.topology), &mut log);
        let config = raft::Config {
            id: self.id,
            applied: log.applied.index,
            heartbeat_tick: HEARTBEAT_TICKS,
            election_tick: ELECTION_TICKS.start,
            min_election_tick: self.election_ticks,
            max_election_tick: self.election_ticks + 1,
            pre_vote: true,
            check_quorum: true,
            max_size_per_msg: 1 << 20,
            ..Default::default()
        };
        let is_alone = matches!(&log.applied.voters[..], [only] if only.id == self.id);
        let start = || {
            let mut node = RawNode::new(&config, log, &slog::Logger::root(slog::Discard, slog::o!()))?;
            if is_alone { node.campaign() } else { Ok(()) }.map(|()| Box::new(node))
        };
        self.node = Some(start().map_err(|error| StoreError::damaged(names::RAFT_LOG, error))?);
        Ok(())
    }

    /// Unless it is no later topology.
    fn adopt(&mut self, data: bytes::Bytes, log: &mut RaftLog) {
        if let Some(later) = v1::Topology::decode(data).ok().filter(|it| it.version > self.committed.version) {
            later.apply_to(Arc::make_mut(&mut self.committed));
        }
        log.set_topology(self.committed.clone());
    }

    fn apply(&mut self, node: &mut RawNode<RaftLog>, entry: v1::RaftEntry) {
        let change = entry.change.filter(|change| node.apply_conf_change(&conf_change(change)).is_ok());
        let applied = &mut node.mut_store().applied;
        (applied.index, applied.term) = (entry.index, entry.term);
        if let Some(v1::VoterChange { voter: Some(voter), remove }) = change {
            applied.voters.retain(|other| other.id != voter.id);
            applied.voters.extend((!remove).then_some(voter));
        } else {
            self.adopt(entry.data, node.mut_store());
        }
    }

    /// Does what Raft asks, with one write in flight at a time.
    fn advance(&mut self) {
        let Some(mut node) = self.node.take() else { return };
        while node.has_ready() && !self.requests.tags().any(|step| matches!(step, Step::Write { .. })) {
            let mut ready = node.ready();
            let (state, snapshot) =
                (ready.hs().unwrap_or(&node.store().hard_state), snapshot_from_raft(ready.snapshot()));
            let entries = ready.entries().iter().map(entry_from_raft).collect();
            let write = v1::RaftWrite {
                term: state.term,
                vote: state.vote,
                commit: state.commit,
                snapshot,
                entries,
                id: self.id,
            };
            node.mut_store().write(write.clone());
            write.snapshot.iter().for_each(|snapshot| self.adopt(snapshot.topology.clone(), node.mut_store()));
            ready.take_committed_entries().iter().for_each(|entry| self.apply(&mut node, entry_from_raft(entry)));

            let ours = |message| message_from_raft(node.store().applied.group, message);
            self.outgoing.extend(ready.take_messages().into_iter().map(ours));
            let messages: Vec<_> = ready.take_persisted_messages().into_iter().map(ours).collect();
            let (number, must_sync) = (ready.number(), ready.must_sync());
            node.advance_append_async(ready);
            if must_sync {
                self.persist(node.mut_store(), write, number, messages);
            } else {
                finish_ready(&mut node, number);
                self.outgoing.extend(messages);
            }
        }
        self.node = Some(node);
    }

    fn persist(&mut self, log: &mut RaftLog, mut write: v1::RaftWrite, ready: u64, messages: Vec<v1::RaftMessage>) {
        let is_whole = self.files.is_empty()
            || self.files.len() >= WRITES_MAX + self.committed.spaces.count() / SPACES_PER_WRITE
            || write.snapshot.is_some();
        if is_whole {
            write.entries = log.entries.iter().filter(|entry| entry.index > log.applied.index).cloned().collect();
            write.snapshot = Some(log.whole());
            log.write(write.clone());
        }
        let (replaces, last) =
            (if is_whole { self.files.len() } else { 0 }, self.files.last().and_then(|name| names::number_of(name)));
        let name = names::numbered(names::RAFT_LOG, last.unwrap_or_default() + 1);
        self.files.push(name.clone());
        self.requests.start(
            Step::Write { ready, replaces, messages },
            Request::Create { name, body: write.encode_to_vec().into() },
        );
    }
}
