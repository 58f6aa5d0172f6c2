//! Makes each promise between two cells take effect once: senders number and resend, receivers drop repeats.

use super::Cell;
use super::durable::Key;
use super::outbox::Outbox;
use super::retiring::Closing;
use crate::env::Env;
use prost::Message as _;
use pvw_proto::v1::promise::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, Topology};

/// A message of promises ends at the first one that takes it past this.
const MESSAGE_BYTES: usize = 512 << 10;

/// How far one sender's stream has come.
#[derive(Debug)]
pub(super) struct Inflow {
    pub applied: u64,
    stored: u64,
}

impl Inflow {
    pub fn at(number: u64) -> Self {
        Self { applied: number, stored: number }
    }
}

/// Nobody waits for a notice, so at both ends it rides on a later record. A split would otherwise have every home
/// write in every tick.
fn is_awaited(promise: &v1::Promise) -> bool {
    !matches!(promise.kind, Some(Kind::Notice(_)))
}

impl Cell {
    pub(super) fn promise(&mut self, to: CellId, kind: Kind, env: &Env<'_>) {
        let promise = v1::Promise { kind: Some(kind) };
        if is_awaited(&promise) {
            self.recorder.hurry();
        }
        let number = self.outbox.push(to, env.tick().0, promise);
        self.recorder.touch(Key::Promise(to, number));
    }

    /// Sets the settled streams of sleeping cells aside, and forgets those of cells that are gone.
    pub(super) fn shelve_streams(&mut self, topology: &Topology) {
        let Self { outbox: Outbox { streams, dormant, .. }, inbox, recorder, .. } = self;
        for (to, stream) in streams.extract_if(.., |&to, stream| stream.queue.is_empty() && topology.is_asleep(to)) {
            dormant.entry(to).or_default().promised = Some(stream.received);
            recorder.touch(Key::Dormant(to));
        }
        for (from, inflow) in inbox.extract_if(.., |&from, it| it.stored == it.applied && topology.is_asleep(from)) {
            dormant.entry(from).or_default().applied = Some(inflow.applied);
            recorder.touch(Key::Dormant(from));
        }
        let gone = dormant.extract_if(.., |&cell, _| topology.is_retired(cell));
        gone.for_each(|(cell, _)| recorder.touch(Key::Dormant(cell)));
    }

    /// For each sender, the last promise applied.
    pub(super) fn all_applied(&self) -> impl Iterator<Item = (u64, u64)> {
        let dormant = self.outbox.dormant.iter().filter_map(|(sender, it)| Some((sender.0, it.applied?)));
        dormant.chain(self.inbox.iter().map(|(sender, inflow)| (sender.0, inflow.applied)))
    }

    pub(super) fn has_room(&self) -> bool {
        self.outbox.has_room() && self.land.has_room() && self.wishes.has_room()
    }

    pub(super) fn send_promises(&mut self, env: &mut Env<'_>) {
        let is_retiring = self.heir(env).is_some();
        for (&to, stream) in self.outbox.streams.iter_mut().filter(|(_, stream)| stream.stored > 0) {
            // A handoff, and all behind it, waits until the entity has been let go at the end of a tick.
            let is_free = |promise: &&v1::Promise| match &promise.kind {
                Some(Kind::Handoff(handoff)) => {
                    self.entities.leaving(handoff).is_none_or(|entity| entity.is_in_transit())
                }
                _ => true,
            };
            // Notices gather until the last have their receipt, or a large world would send its homes a packet for each.
            let ready = stream.queue.range(stream.released..stream.stored);
            if stream.released == 0 || is_retiring || ready.clone().any(is_awaited) {
                stream.released += ready.take_while(is_free).count();
            }

            let (unsent, mut promises, mut bytes) = (stream.unsent(env.now), Vec::new(), 0);
            let (floor, first) = (stream.received + 1, stream.received + 1 + unsent.start as u64);
            for promise in stream.queue.range(unsent) {
                let promise = self.entities.with_cargo(promise);
                bytes += promise.encoded_len();
                promises.push(promise);
                if bytes > MESSAGE_BYTES {
                    break;
                }
            }
            stream.sent += promises.len();
            if !promises.is_empty() {
                env.send(to, Message::Promises(v1::Promises { from: self.id.0, to: to.0, floor, first, promises }));
            }
        }
    }

    /// Whether `to` can take a handoff now. If that is not known, it is asked.
    pub(super) fn is_receptive(&mut self, to: CellId, env: &mut Env<'_>) -> bool {
        let healthy = self.outbox.stream(to, env.tick().0).is_healthy(env.now);
        if !healthy {
            self.probe(to, env);
        }
        healthy
    }

    pub(super) fn probe(&mut self, to: CellId, env: &mut Env<'_>) {
        if self.outbox.stream(to, env.tick().0).probe(env.now) {
            env.send(to, Message::Promises(v1::Promises { from: self.id.0, to: to.0, ..Default::default() }));
        }
    }

    pub(super) fn receive_promises(&mut self, batch: v1::Promises, env: &mut Env<'_>) {
        let sender = CellId(batch.from);
        // It had a receipt for everything before it went, so these are late copies.
        if env.topology.is_retired(sender) {
            return;
        }
        if let Some(applied) = self.outbox.dormant.get(&sender).and_then(|dormant| dormant.applied) {
            self.inbox.entry(sender).or_insert(Inflow::at(applied));
        }
        if self.inbox.get(&sender).is_some_and(|inflow| inflow.applied < batch.floor.saturating_sub(1)) {
            let cause =
                format!("it disagrees with {sender} on what was delivered, so records of one of them are missing");
            let journal = format!("{}/{}", pvw_store::names::CELLS, self.id.0);
            self.damage.note(&journal, &pvw_store::StoreError::damaged(&journal, cause));
        }
        let is_owed = self.inbox.get(&sender).is_some_and(|inflow| inflow.stored < inflow.applied);
        let mut is_urgent = batch.promises.is_empty() && is_owed;
        let promises = if self.closing == Closing::Open { batch.promises } else { Vec::new() };
        for (number, promise) in (batch.first..u64::MAX).zip(promises) {
            let inflow = self.inbox.entry(sender).or_insert(Inflow::at(batch.floor.saturating_sub(1)));
            if number.checked_sub(1) != Some(inflow.applied) {
                continue;
            }
            inflow.applied = number;
            self.recorder.touch(Key::Header);
            is_urgent |= is_awaited(&promise);
            match promise.kind {
                Some(Kind::Handoff(handoff)) => self.arrive(sender, handoff, env),
                Some(Kind::Letter(letter)) => self.letters.push_back(letter),
                Some(Kind::Notice(notice)) => self.note_whereabouts(notice),
                Some(Kind::Grant(grant)) => self.receive_land(grant, env),
                Some(Kind::Land(order)) => self.route_order(order, env),
                Some(Kind::Call(call)) => self.receive_call(call, env),
                Some(Kind::Blob(bytes)) => drop(self.keep_blob(bytes)),
                Some(Kind::Verdict(verdict)) => self.receive_verdict(verdict),
                Some(Kind::DeadLetter(letter)) => self.keep_dead_letter(letter),
                None => {}
            }
        }
        if is_urgent {
            self.recorder.hurry();
        }
        self.send_receipt(sender, env);
    }

    /// A stored record holds the sender's promises up to `number`.
    pub(super) fn confirm(&mut self, sender: CellId, number: u64, env: &mut Env<'_>) {
        if let Some(inflow) = self.inbox.get_mut(&sender).filter(|inflow| inflow.stored < number) {
            inflow.stored = number;
            self.send_receipt(sender, env);
        }
    }

    fn send_receipt(&self, sender: CellId, env: &mut Env<'_>) {
        let (stored, applied) = self.inbox.get(&sender).map_or((0, 0), |inflow| (inflow.stored, inflow.applied));
        let healthy = self.recorder.is_healthy(env.now) && self.heir(env).is_none() && !self.stopped;
        env.send(sender, Message::Receipt(v1::Receipt { from: self.id.0, to: sender.0, stored, healthy, applied }));
    }

    pub(super) fn receive_receipt(&mut self, receipt: v1::Receipt, env: &mut Env<'_>) {
        self.discharge(CellId(receipt.from), receipt.stored, env);
        self.outbox.note_receipt(env.now, &receipt);
    }

    /// The receiver's store holds the promises up to `through`.
    pub(super) fn discharge(&mut self, to: CellId, through: u64, env: &mut Env<'_>) {
        while let Some((number, promise)) = self.outbox.pop(to, through) {
            self.recorder.touch(Key::Promise(to, number));
            if let Some(Kind::Handoff(handoff)) = promise.kind {
                self.complete_handoff(to, &handoff, env);
            }
        }
    }
}
