//! This sim's part in one cell or home: reading it from the store, running it under one epoch, and yielding it.

use crate::env::Env;
use crate::running::{Recovered, Running};
use crate::stored::StoredCell;
use pvw_proto::{Message, v1};
use pvw_role::traces::TraceKey;
use pvw_role::{GridClock, earliest};
use pvw_store::{JournalError, Progress, Recovery, Reply, Request, StoreError, Ticket};
use pvw_world::{Address, CellId, Epoch, Marker, Placement, Time, Topology};
use std::time::Duration;

/// How often the old owner says that it has yielded, until the new one runs.
const REPEAT_YIELD_EVERY: Duration = Duration::from_millis(100);
const READ_AGAIN_AFTER: Duration = Duration::from_secs(2);

enum Phase {
    Reading(Box<Recovery<StoredCell>>),
    /// It takes in its entities a few at a time.
    Restoring(Box<dyn Running>, Box<StoredCell>),
    Running(Box<dyn Running>),
    /// Something has taken the name of its next record.
    Fenced,
    /// Stopped before it ran.
    Ended,
    /// Its journal is damaged, and is read again at this time.
    Failed(Time),
}

pub(crate) struct Ownership {
    id: CellId,
    /// Marks its store requests, and seeds its streams.
    nonce: u64,
    /// `None` while this sim is only its standby or its successor.
    epoch: Option<Epoch>,
    /// The takeover has begun, so the predecessor is no longer waited for.
    taking: bool,
    phase: Phase,
    /// Set once the cell has been granted to another sim.
    next_yield: Option<Time>,
    is_successor: bool,
    /// Its last owner stopped of its own accord.
    was_yielded: bool,
    /// That of the latest topology by which this sim has a part in the cell.
    pub marker: Option<Marker>,
    /// Why the last try to open it failed.
    fault: String,
    /// From its grant until it runs.
    trace: Option<Box<tracing::Span>>,
}

impl Ownership {
    pub fn new(id: CellId, nonce: u64) -> Self {
        let phase = Phase::Reading(Box::new(Recovery::new(id, nonce)));
        let (epoch, taking, next_yield, is_successor, was_yielded, marker, fault, trace) = Default::default();
        Self { id, nonce, epoch, taking, phase, next_yield, is_successor, was_yielded, marker, fault, trace }
    }

    pub fn cell(&self) -> Option<&dyn Running> {
        if let Phase::Running(cell) = &self.phase { Some(&**cell) } else { None }
    }

    pub fn issued(&self, ticket: Ticket) -> bool {
        ticket.owner == self.nonce
    }

    pub fn is_called_for(cell: CellId, me: &String, topology: &Topology) -> bool {
        let is_named = |placement: &Placement| placement.sim == *me || placement.successor.as_ref() == Some(me);
        topology.cells.get(&cell).is_some_and(is_named) || topology.standby_of(cell) == Some(me)
    }

    /// This sim has, or is about to have, the cell's state in its care.
    pub fn is_owner(&self) -> bool {
        self.epoch.is_some()
    }

    /// Whether this still has a purpose under a new placement.
    pub fn continues(&self, me: &String, topology: &Topology) -> bool {
        topology.cells.get(&self.id).is_some_and(|placement| match self.epoch {
            None => Self::is_called_for(self.id, me, topology),
            Some(epoch) if placement.sim == *me => epoch == placement.epoch,
            Some(epoch) => placement.predecessor.as_ref() == Some(me) && epoch.next() == placement.epoch,
        })
    }

    pub fn follow(&mut self, me: &String, env: &mut Env<'_>) {
        let Some(placement) = env.topology.cells.get(&self.id) else { return };
        self.marker = env.topology.marker;
        let mine = placement.sim == *me;
        if !mine && self.epoch.is_some() {
            self.next_yield = Some(env.now);
            return self.stop();
        }
        if mine && self.epoch.is_none() {
            self.trace = TraceKey::opening(env.topology, self.id, placement.epoch).step(env.topology.world, "open");
        }
        self.epoch = mine.then_some(placement.epoch);
        if let Phase::Reading(recovery) = &mut self.phase {
            recovery.has_journal = placement.has_journal;
        }
        let was_successor = std::mem::replace(&mut self.is_successor, placement.successor.as_ref() == Some(me));
        match &mut self.phase {
            Phase::Reading(_) if mine && placement.predecessor.is_none() => self.take(),
            Phase::Reading(recovery) if self.is_successor && !was_successor => {
                recovery.prepare();
                recovery.read_ahead();
            }
            Phase::Running(cell) => cell.follow(env),
            Phase::Failed(again) if mine && !self.taking => *again = env.now,
            _ => {}
        }
    }

    fn take(&mut self) {
        if let (Phase::Reading(recovery), Some(epoch), false) = (&mut self.phase, self.epoch, self.taking) {
            self.taking = true;
            recovery.take(epoch);
        }
    }

    /// The process is ending.
    pub fn stop_for_good(&mut self) {
        if let Phase::Running(cell) = &mut self.phase {
            cell.stop_for_good();
        }
        self.stop();
    }

    fn stop(&mut self) {
        match &mut self.phase {
            Phase::Running(cell) => cell.stop(),
            _ => self.phase = Phase::Ended,
        }
    }

    pub fn handle_message(&mut self, topology: u64, from: &Address, message: Message, env: &mut Env<'_>) {
        match (message, &mut self.phase) {
            (Message::Yielded(yielded), Phase::Reading(recovery))
                if self.epoch == Some(Epoch(yielded.epoch)) && !self.taking =>
            {
                (self.taking, self.was_yielded) = (true, true);
                recovery.inherit(Epoch(yielded.epoch), yielded.last, yielded.records);
            }
            (Message::Stored(_), Phase::Reading(recovery)) if self.is_successor => recovery.read_ahead(),
            (Message::Stored(_), Phase::Reading(recovery)) if self.epoch.is_none() => recovery.stand_by(),
            (_, Phase::Running(cell)) if cell.ledger().is_stopped() => {}
            (Message::JournalDamaged(_), Phase::Running(cell)) => cell.ledger_mut().verify_journal(),
            (message, Phase::Running(cell)) => cell.handle_message(topology, from, message, env),
            _ => {}
        }
    }

    pub fn handle_store(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, env: &mut Env<'_>) {
        let outcome = match &mut self.phase {
            Phase::Reading(recovery) => {
                let outcome = recovery.handle(env.now, ticket, result);
                env.outputs.news |= self.is_successor && recovery.progress() == Progress::Warm;
                outcome
            }
            Phase::Running(cell) => cell.handle_store(ticket, result, env),
            Phase::Restoring(..) | Phase::Ended | Phase::Fenced | Phase::Failed(_) => Ok(()),
        };
        let Err(error) = outcome else { return };
        env.outputs.news = true;
        self.phase = match error {
            // Its owner has it in memory, and can store it anew. Or the journal was only being deleted.
            _ if !self.taking => {
                env.send(self.id, Message::JournalDamaged(v1::JournalDamaged { cell: self.id.0 }));
                Phase::Failed(env.now + READ_AGAIN_AFTER)
            }
            JournalError::Fenced => {
                tracing::info!("{} stops here: {error}", self.id);
                Phase::Fenced
            }
            JournalError::Store(error) => {
                if std::mem::replace(&mut self.fault, error.to_string()) != self.fault {
                    tracing::error!("{} cannot run: {error}", self.id);
                }
                Phase::Failed(env.now + READ_AGAIN_AFTER)
            }
        };
    }

    /// The damaged object may have been put right.
    fn read_again(&mut self, env: &Env<'_>) {
        let Some(placement) = env.topology.cells.get(&self.id) else { return self.phase = Phase::Ended };
        self.nonce = self.nonce.wrapping_add(1).max(1);
        let mut recovery = Box::new(Recovery::new(self.id, self.nonce));
        recovery.has_journal = placement.has_journal;
        let takes = std::mem::take(&mut self.taking) || (self.epoch.is_some() && placement.predecessor.is_none());
        if !takes && self.is_successor {
            recovery.read_ahead();
        }
        self.phase = Phase::Reading(recovery);
        if takes {
            self.take();
        }
    }

    pub fn handle_reply(&mut self, number: u64, reply: Result<bytes::Bytes, String>, env: &mut Env<'_>) {
        if let Phase::Running(cell) = &mut self.phase {
            cell.handle_reply(number, reply, env);
        }
    }

    pub fn handle_timeout(&mut self, env: &mut Env<'_>) {
        match &mut self.phase {
            Phase::Running(cell) => cell.handle_timeout(env),
            Phase::Failed(again) if *again <= env.now => self.read_again(env),
            _ => {}
        }
    }

    pub fn step(&mut self, env: &mut Env<'_>) {
        self.phase = match (std::mem::replace(&mut self.phase, Phase::Ended), self.epoch) {
            (Phase::Reading(recovery), Some(epoch)) if recovery.progress() == Progress::Sealed => {
                let (has_read_ahead, (stored, journal)) = (recovery.has_read_ahead(), recovery.finish());
                let Self { id, nonce, was_yielded, .. } = *self;
                let (mut cell, rest) =
                    Recovered { id, epoch, nonce, stored, journal, follows_crash: !was_yielded }.open(env);
                self.trace = None;
                if has_read_ahead {
                    cell.ledger_mut().verify_journal();
                }
                Phase::Restoring(cell, rest.into())
            }
            (phase, _) => phase,
        };
        self.phase = match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Restoring(mut cell, mut rest) => match cell.restore(&mut rest, env) {
                true => Phase::Running(cell),
                false => Phase::Restoring(cell, rest),
            },
            phase => phase,
        };
        if let Phase::Running(cell) = &mut self.phase {
            cell.step(env);
        }
        if let Some(epoch) = self.epoch.filter(|_| self.yield_due().is_some_and(|due| due <= env.now)) {
            self.next_yield = Some(env.now + REPEAT_YIELD_EVERY);
            let (last, records) = self.cell().map(|cell| cell.ledger().tail()).unwrap_or_default();
            env.send(self.id, Message::Yielded(v1::Yielded { cell: self.id.0, epoch: epoch.next().0, last, records }));
        }
    }

    fn yield_due(&self) -> Option<Time> {
        self.next_yield.filter(|_| self.cell().is_none_or(Running::has_stopped))
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        match &mut self.phase {
            Phase::Reading(recovery) => recovery.poll_request(now),
            Phase::Running(cell) => cell.poll_request(now),
            Phase::Restoring(..) | Phase::Ended | Phase::Fenced | Phase::Failed(_) => None,
        }
    }

    pub fn poll_timeout(&self, clock: &GridClock) -> Option<Time> {
        let phase = match &self.phase {
            Phase::Reading(recovery) => recovery.poll_timeout(),
            Phase::Running(cell) => cell.poll_timeout(clock),
            Phase::Restoring(..) => Some(Time::ZERO),
            Phase::Failed(again) => Some(*again),
            Phase::Ended | Phase::Fenced => None,
        };
        earliest([phase, self.yield_due()])
    }

    pub fn charge(&mut self, cost: Duration) {
        if let Phase::Running(cell) = &mut self.phase {
            cell.load().charge(cost);
        }
    }

    pub fn report(&mut self, now: Time, tick: Duration, busy_share: f64) -> Option<v1::CellReport> {
        let stage = match &mut self.phase {
            Phase::Running(cell) if self.next_yield.is_none() => return Some(cell.report(now, tick, busy_share)),
            Phase::Reading(_) | Phase::Restoring(..) | Phase::Failed(_) if self.epoch.is_some() => v1::Stage::Opening,
            Phase::Fenced => v1::Stage::Fenced,
            _ if !self.is_successor => return None,
            Phase::Reading(recovery) if recovery.progress() == Progress::Warm => v1::Stage::Warm,
            Phase::Reading(_) | Phase::Failed(_) => v1::Stage::Warming,
            _ => return None,
        };
        let epoch = self.epoch.unwrap_or_default().0;
        let fault = self.fault.clone();
        Some(v1::CellReport { cell: self.id.0, epoch, stage: stage.into(), fault, ..Default::default() })
    }
}
