//! Exactly-once delivery between two cells: senders number and resend, and receivers drop repeats and send acks.
//!
//! A cell falls asleep only when all that it has sent has its ack. So others forget their streams to and from it, and
//! keep nothing for any sleeping space.

use super::inbox::{Inbox, Position};
use super::outbox::{HandoffSource, Outbox};
use super::{Journaled, tables};
use crate::env::Env;
use crate::stored::{Key, StoredCell};
use pvw_proto::v1::outbox_entry::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, Epoch, Topology};
use std::collections::BTreeMap;
use std::mem::take;

#[derive(Debug)]
pub(super) struct Streams {
    cell: CellId,
    epoch: Epoch,
    outbox: Outbox,
    inbox: Inbox,
    /// What format 1 kept of sleeping cells. The first record removes it.
    dormant: Journaled<CellId, v1::Dormant>,
}

tables!(Streams: outbox, inbox, dormant);

impl Streams {
    pub fn restore(cell: CellId, epoch: Epoch, stored: &mut StoredCell) -> Self {
        let mut dormant = Journaled::new(Key::Dormant, take(&mut stored.dormant));
        dormant.remove_where(.., |_, _| true);
        let outbox = Outbox::restore(&stored.header, take(&mut stored.outbox));
        Self { cell, epoch, outbox, inbox: Inbox::restore(&stored.header), dormant }
    }

    #[inline]
    pub fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    pub fn outbox_mut(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    /// A cell that has retired may have left no tombstone, so nothing new goes there unless it must keep its place in
    /// line. It comes back here, and is routed anew.
    pub fn receiver_for(&self, to: CellId, topology: &Topology) -> CellId {
        if topology.is_retired(to) && !self.outbox.has_entries_for(to) { self.cell } else { to }
    }

    pub fn push(&mut self, to: CellId, kind: Kind, env: &Env<'_>) {
        let to = self.receiver_for(to, env.topology);
        self.outbox.open(to, env.tick(), || env.topology.can_sleep(to));
        self.outbox.push(to, v1::OutboxEntry { kind: Some(kind) });
    }

    pub fn flush(&mut self, handoffs: &impl HandoffSource, is_urgent: bool, env: &mut Env<'_>) {
        for batch in self.outbox.take_due(env.now, handoffs, is_urgent) {
            env.send(
                CellId(batch.to),
                Message::OutboxBatch(v1::OutboxBatch { from: self.cell.0, epoch: self.epoch.0, ..batch }),
            );
        }
    }

    pub fn is_receptive(&mut self, to: CellId, env: &mut Env<'_>) -> bool {
        self.outbox.open(to, env.tick(), || env.topology.can_sleep(to));
        let is_healthy = self.outbox.is_healthy(to, env.now);
        if !is_healthy {
            self.probe(to, env);
        }
        is_healthy
    }

    /// Hurries those that have all of their entries.
    pub fn ask_for_acks(&mut self, env: &mut Env<'_>) {
        self.outbox.debtors().into_iter().for_each(|to| self.probe(to, env));
    }

    fn probe(&mut self, to: CellId, env: &mut Env<'_>) {
        if self.outbox.take_probe(to, env.now) {
            let probe = v1::OutboxBatch { from: self.cell.0, to: to.0, epoch: self.epoch.0, ..Default::default() };
            env.send(to, Message::OutboxBatch(probe));
        }
    }

    /// Its sender had an ack for everything before it retired or fell asleep, and its stream is forgotten.
    pub fn is_late_copy(&self, batch: &v1::OutboxBatch, topology: &Topology) -> bool {
        let is_unknown = || self.inbox.position(CellId(batch.from)).is_none();
        topology.cells.get(&CellId(batch.from)).is_none_or(|sender| batch.epoch < sender.epoch.0 && is_unknown())
    }

    /// The sender has acks for entries that were never applied here.
    pub fn has_gap_before(&self, batch: &v1::OutboxBatch) -> bool {
        self.inbox
            .position(CellId(batch.from))
            .is_some_and(|it| it.applied.max(batch.opened) < batch.floor.saturating_sub(1))
    }

    pub fn owes_ack(&self, sender: CellId) -> bool {
        self.inbox.position(sender).is_some_and(|it| it.stored < it.applied)
    }

    /// Gives the entries that are new.
    pub fn receive(&mut self, batch: v1::OutboxBatch, is_healthy: bool, env: &mut Env<'_>) -> Vec<Kind> {
        let (sender, fresh) = (CellId(batch.from), self.inbox.receive(batch));
        self.send_ack(sender, is_healthy, env);
        fresh
    }

    /// A record with this header is stored.
    pub fn note_stored(&mut self, header: &v1::CellHeader, is_healthy: bool, env: &mut Env<'_>) {
        header.enqueued.iter().for_each(|(&to, &number)| self.outbox.note_stored(CellId(to), number));
        for (&sender, &number) in &header.applied {
            if self.inbox.note_stored(CellId(sender), number) {
                self.send_ack(CellId(sender), is_healthy, env);
            }
        }
    }

    fn send_ack(&self, sender: CellId, healthy: bool, env: &mut Env<'_>) {
        let Position { applied, stored } = self.inbox.position(sender).unwrap_or_default();
        env.send(sender, Message::Ack(v1::Ack { from: self.cell.0, to: sender.0, stored, healthy, applied }));
    }

    /// For each sender, the last entry applied.
    pub fn all_applied(&self) -> BTreeMap<u64, u64> {
        self.inbox.applied().collect()
    }

    pub fn follow(&mut self, topology: &Topology) {
        self.inbox.keep_only(|sender| topology.cells.contains_key(&sender));
        self.outbox.follow(topology);
    }
}
