//! Agrees on each topology through Raft, with the log on this process's own disk.
//!
//! An entry is a whole topology. They are small and change seldom, and so applying one cannot go wrong.

use crate::raft_log::{RaftLog, from_raft};
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Errands, Reply, Request, StoreError, Ticket, names};
use pvw_world::{Time, Topology};
use raft::{RawNode, StateRole};

pub(crate) const TICKET_OWNER: u64 = 0;
const VOTER: u64 = 1;
/// The log is replaced by a snapshot once it takes this many files.
const WRITES_MAX: usize = 64;

#[derive(Debug)]
enum Step {
    List,
    Load(usize),
    Write { ready: u64, replaces: usize },
    Delete,
}

pub(crate) struct Consensus {
    /// `None` while the log is being read into `loading`.
    node: Option<Box<RawNode<RaftLog>>>,
    loading: RaftLog,
    /// The log's files, oldest first.
    files: Vec<String>,
    errands: Errands<Step>,
    applied: v1::RaftEntry,
    pub committed: Topology,
}

impl Consensus {
    pub fn new() -> Self {
        let mut errands = Errands::new(TICKET_OWNER);
        errands.start(Step::List, Request::List { folder: names::RAFT_LOG.into() });
        let (loading, files, applied, committed) = Default::default();
        Self { node: None, loading, files, errands, applied, committed }
    }

    /// It leads, and `committed` is the outcome of every proposal so far.
    pub fn can_propose(&self) -> bool {
        let is_current = |node: &RawNode<RaftLog>| node.raft.raft_log.last_index() == self.applied.index;
        self.node.as_deref().is_some_and(|node| node.raft.state == StateRole::Leader && is_current(node))
    }

    pub fn propose(&mut self, topology: &Topology) {
        let data = v1::Topology::from(topology).encode_to_vec();
        if let Some(Err(error)) = self.node.as_mut().map(|node| node.propose(Vec::new(), data)) {
            tracing::warn!("a change to the topology was dropped: {error}");
        }
        self.advance();
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.errands.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.errands.poll_timeout()
    }

    pub fn handle(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) -> Result<(), StoreError> {
        let Some((step, outcome)) = self.errands.handle(now, ticket, result) else { return Ok(()) };
        match (step, outcome?) {
            (Step::List, Reply::Listed(files)) => {
                self.files = files;
                self.load(0)?;
            }
            (Step::Load(index), Reply::Found(body)) => {
                self.loading
                    .apply(Message::decode(body).map_err(|error| StoreError::damaged(&self.files[index], error))?);
                self.load(index + 1)?;
            }
            (Step::Write { ready, replaces }, Reply::Created) => {
                self.node.iter_mut().for_each(|node| node.on_persist_ready(ready));
                if replaces > 0 {
                    self.errands.start(Step::Delete, Request::Delete { names: self.files.drain(..replaces).collect() });
                }
            }
            (Step::Delete, _) => {}
            _ => return Err(StoreError::damaged(names::RAFT_LOG, "another process is changing it")),
        }
        self.advance();
        Ok(())
    }

    fn load(&mut self, index: usize) -> Result<(), StoreError> {
        if let Some(name) = self.files.get(index) {
            self.errands.start(Step::Load(index), Request::Get { name: name.clone() });
            return Ok(());
        }
        let mut log = std::mem::take(&mut self.loading);
        if !log.is_whole() {
            return Err(StoreError::damaged(names::RAFT_LOG, "a part of it is missing"));
        }
        log.conf_state.voters = vec![VOTER];
        self.apply(log.snapshot.clone());
        let config = raft::Config { id: VOTER, applied: self.applied.index, ..Default::default() };
        let start = || {
            let mut node = RawNode::new(&config, log, &slog::Logger::root(slog::Discard, slog::o!()))?;
            node.campaign().map(|()| Box::new(node))
        };
        self.node = Some(start().map_err(|error| StoreError::damaged(names::RAFT_LOG, error))?);
        Ok(())
    }

    fn apply(&mut self, entry: v1::RaftEntry) {
        let topology = v1::Topology::decode(entry.data.clone()).ok().and_then(v1::Topology::into_topology);
        if let Some(topology) = topology.filter(|topology| topology.version > self.committed.version) {
            (self.committed, self.applied.data) = (topology, entry.data);
        }
        (self.applied.index, self.applied.term) = (entry.index, entry.term);
    }

    /// Does what Raft asks, with one write in flight at a time.
    fn advance(&mut self) {
        let Some(mut node) = self.node.take() else { return };
        while node.has_ready() && !self.errands.tags().any(|step| matches!(step, Step::Write { .. })) {
            let mut ready = node.ready();
            ready.take_committed_entries().iter().for_each(|entry| self.apply(from_raft(entry)));
            let state = ready.hs().unwrap_or(&node.store().hard_state);
            let entries = ready.entries().iter().map(from_raft).collect();
            let mut write =
                v1::RaftWrite { term: state.term, vote: state.vote, commit: state.commit, snapshot: None, entries };
            node.mut_store().apply(write.clone());
            let (number, must_sync) = (ready.number(), ready.must_sync());
            node.advance_append_async(ready);
            node.advance_apply();
            if !must_sync {
                node.on_persist_ready(number);
                continue;
            }
            let replaces = if self.files.len() >= WRITES_MAX { self.files.len() } else { 0 };
            if replaces > 0 {
                write.entries =
                    node.store().entries.iter().filter(|entry| entry.index > self.applied.index).cloned().collect();
                write.snapshot = Some(self.applied.clone());
                node.mut_store().apply(write.clone());
            }
            let last = self.files.last().and_then(|name| names::number_of(name)).unwrap_or_default();
            let name = names::numbered(names::RAFT_LOG, last + 1);
            self.files.push(name.clone());
            self.errands.start(
                Step::Write { ready: number, replaces },
                Request::Create { name, body: write.encode_to_vec().into() },
            );
        }
        self.node = Some(node);
    }
}
