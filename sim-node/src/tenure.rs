//! One stay of a cell on this sim: reading it from the store, running it, and yielding it to another sim.

use crate::cell::{Cell, Durable};
use crate::env::Env;
use pvw_proto::{Message, v1};
use pvw_role::{GridClock, earliest};
use pvw_store::{JournalError, Progress, Recovery, Reply, Request, StoreError, Ticket};
use pvw_world::{Address, CellId, Epoch, Placement, Time};
use std::time::Duration;

/// How often the old owner says that it has yielded, until the new one runs.
const REPEAT_YIELD_EVERY: Duration = Duration::from_millis(100);

enum Phase {
    Reading(Box<Recovery<Durable>>),
    Running(Box<Cell>),
    /// Fenced, or the store is damaged.
    Ended,
}

pub(crate) struct Tenure {
    id: CellId,
    /// Marks its store requests, and seeds its streams.
    nonce: u64,
    /// `None` while this sim is only the successor.
    epoch: Option<Epoch>,
    /// The takeover has begun, so the predecessor is no longer waited for.
    taking: bool,
    phase: Phase,
    /// Set once the cell has been granted to another sim.
    next_yield: Option<Time>,
    failure: Option<String>,
}

impl Tenure {
    pub fn new(id: CellId, nonce: u64) -> Self {
        let phase = Phase::Reading(Box::new(Recovery::new(id, nonce)));
        Self { id, nonce, epoch: None, taking: false, phase, next_yield: None, failure: None }
    }

    pub fn cell(&self) -> Option<&Cell> {
        if let Phase::Running(cell) = &self.phase { Some(cell) } else { None }
    }

    pub fn issued(&self, ticket: Ticket) -> bool {
        ticket.owner == self.nonce
    }

    /// Whether this stay still has a purpose under a new placement.
    pub fn continues(&self, me: &String, placement: Option<&Placement>) -> bool {
        placement.is_some_and(|placement| match self.epoch {
            None => placement.sim == *me || placement.successor.as_ref() == Some(me),
            Some(epoch) if placement.sim == *me => epoch == placement.epoch,
            Some(epoch) => placement.predecessor.as_ref() == Some(me) && epoch.next() == placement.epoch,
        })
    }

    pub fn follow(&mut self, me: &String, env: &mut Env<'_>) {
        let Some(placement) = env.topology.cells.get(&self.id) else { return };
        let mine = placement.sim == *me;
        if !mine && self.epoch.is_some() {
            self.next_yield = Some(env.now);
            return self.stop();
        }
        self.epoch = mine.then_some(placement.epoch);
        match &mut self.phase {
            Phase::Reading(_) if mine && placement.predecessor.is_none() => self.take(),
            Phase::Reading(recovery) if !self.taking => recovery.read_ahead(),
            Phase::Running(cell) => cell.follow(env),
            Phase::Reading(_) | Phase::Ended => {}
        }
    }

    fn take(&mut self) {
        if let (Phase::Reading(recovery), Some(epoch), false) = (&mut self.phase, self.epoch, self.taking) {
            self.taking = true;
            recovery.take(epoch);
        }
    }

    pub fn stop(&mut self) {
        match &mut self.phase {
            Phase::Running(cell) => cell.stop(),
            _ => self.phase = Phase::Ended,
        }
    }

    pub fn handle_message(&mut self, topology: u64, from: &Address, message: Message, env: &mut Env<'_>) {
        match (message, &mut self.phase) {
            (Message::Yielded(yielded), _) if self.epoch == Some(Epoch(yielded.epoch)) => self.take(),
            (message, Phase::Running(cell)) => cell.handle_message(topology, from, message, env),
            _ => {}
        }
    }

    pub fn handle_store(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, env: &mut Env<'_>) {
        let outcome = match &mut self.phase {
            Phase::Reading(recovery) => {
                let outcome = recovery.handle(env.now, ticket, result);
                env.outlet.news |= recovery.progress() == Progress::Warm;
                outcome
            }
            Phase::Running(cell) => cell.handle_store(ticket, result, env),
            Phase::Ended => Ok(()),
        };
        let Err(error) = outcome else { return };
        self.phase = Phase::Ended;
        match error {
            JournalError::Fenced => tracing::info!("{} stops here: {error}", self.id),
            JournalError::Store(error) => self.failure = Some(format!("{} cannot run: {error}", self.id)),
        }
    }

    pub fn handle_timeout(&mut self, env: &mut Env<'_>) {
        if let Phase::Running(cell) = &mut self.phase {
            cell.handle_timeout(env);
        }
    }

    pub fn step(&mut self, env: &mut Env<'_>) {
        self.phase = match (std::mem::replace(&mut self.phase, Phase::Ended), self.epoch) {
            (Phase::Reading(recovery), Some(epoch)) if recovery.progress() == Progress::Sealed => {
                let (durable, journal) = recovery.finish();
                Phase::Running(Box::new(Cell::open(self.id, epoch, self.nonce, durable, journal, env)))
            }
            (phase, _) => phase,
        };
        if let Phase::Running(cell) = &mut self.phase {
            cell.step(env);
        }
        if let Some(epoch) = self.epoch.filter(|_| self.yield_due().is_some_and(|due| due <= env.now)) {
            self.next_yield = Some(env.now + REPEAT_YIELD_EVERY);
            env.send(self.id, Message::Yielded(v1::Yielded { cell: self.id.0, epoch: epoch.next().0 }));
        }
    }

    fn yield_due(&self) -> Option<Time> {
        self.next_yield.filter(|_| self.cell().is_none_or(Cell::has_stopped))
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        match &mut self.phase {
            Phase::Reading(recovery) => recovery.poll_request(now),
            Phase::Running(cell) => cell.poll_request(now),
            Phase::Ended => None,
        }
    }

    pub fn poll_timeout(&self, clock: &GridClock) -> Option<Time> {
        let phase = match &self.phase {
            Phase::Reading(recovery) => recovery.poll_timeout(),
            Phase::Running(cell) => cell.poll_timeout(clock),
            Phase::Ended => None,
        };
        earliest([phase, self.yield_due()])
    }

    pub fn charge(&mut self, cost: Duration) {
        if let Phase::Running(cell) = &mut self.phase {
            cell.load.charge(cost);
        }
    }

    pub fn take_failure(&mut self) -> Option<String> {
        self.failure.take()
    }

    pub fn report(&mut self, now: Time, tick: Duration) -> Option<v1::CellReport> {
        let stage = match &mut self.phase {
            Phase::Running(cell) if self.next_yield.is_none() => return Some(cell.report(now, tick)),
            Phase::Reading(_) if self.epoch.is_some() => v1::Stage::Opening,
            Phase::Reading(recovery) if recovery.progress() == Progress::Warm => v1::Stage::Warm,
            Phase::Reading(_) => v1::Stage::Warming,
            Phase::Running(_) | Phase::Ended => return None,
        };
        let epoch = self.epoch.unwrap_or_default().0;
        Some(v1::CellReport { cell: self.id.0, epoch, stage: stage.into(), ..Default::default() })
    }

    /// What clears the store of a cell that has been merged away.
    pub fn into_deletion(self) -> Option<(Ticket, Request)> {
        if let Phase::Running(cell) = self.phase { cell.into_deletion() } else { None }
    }
}
