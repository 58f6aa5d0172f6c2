//! Exactly-once delivery between two cells: senders number and resend, and receivers drop repeats and send acks.

use super::inbox::{Inbox, Position};
use super::outbox::{HandoffSource, Outbox};
use super::{Journaled, tables};
use crate::env::Env;
use crate::stored::{Key, StoredCell};
use pvw_proto::v1::outbox_entry::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, Tick, Topology};
use std::collections::BTreeMap;
use std::mem::take;

#[derive(Debug)]
pub(super) struct Streams {
    cell: CellId,
    outbox: Outbox,
    inbox: Inbox,
    /// How far the streams to and from sleeping cells had come, so that those cost nothing in each step and record.
    dormant: Journaled<CellId, v1::Dormant>,
}

tables!(Streams: outbox, inbox, dormant);

impl Streams {
    pub fn restore(cell: CellId, stored: &mut StoredCell) -> Self {
        Self {
            cell,
            outbox: Outbox::restore(&stored.header, take(&mut stored.outbox)),
            inbox: Inbox::restore(&stored.header),
            dormant: Journaled::new(Key::Dormant, take(&mut stored.dormant)),
        }
    }

    #[inline]
    pub fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    pub fn outbox_mut(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn open(&mut self, to: CellId, tick: Tick) {
        self.outbox.open(to, self.dormant.get(&to).and_then(|dormant| dormant.enqueued), tick);
    }

    pub fn push(&mut self, to: CellId, kind: Kind, tick: Tick) {
        self.open(to, tick);
        self.outbox.push(to, v1::OutboxEntry { kind: Some(kind) });
    }

    pub fn flush(&mut self, handoffs: &impl HandoffSource, is_urgent: bool, env: &mut Env<'_>) {
        for batch in self.outbox.take_due(self.cell, env.now, handoffs, is_urgent) {
            env.send(CellId(batch.to), Message::OutboxBatch(batch));
        }
    }

    pub fn is_receptive(&mut self, to: CellId, env: &mut Env<'_>) -> bool {
        self.open(to, env.tick());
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
            env.send(to, Message::OutboxBatch(v1::OutboxBatch { from: self.cell.0, to: to.0, ..Default::default() }));
        }
    }

    fn applied(&self, sender: CellId) -> Option<u64> {
        self.inbox.position(sender).map(|it| it.applied).or_else(|| self.dormant.get(&sender)?.applied)
    }

    /// The sender has acks for entries that were never applied here.
    pub fn has_gap_before(&self, batch: &v1::OutboxBatch) -> bool {
        self.applied(CellId(batch.from)).is_some_and(|applied| applied < batch.floor.saturating_sub(1))
    }

    pub fn owes_ack(&self, sender: CellId) -> bool {
        self.inbox.position(sender).is_some_and(|it| it.stored < it.applied)
    }

    /// Gives the entries that are new.
    pub fn receive(&mut self, batch: v1::OutboxBatch, is_healthy: bool, env: &mut Env<'_>) -> Vec<Kind> {
        let sender = CellId(batch.from);
        if let Some(applied) = self.applied(sender) {
            self.inbox.resume(sender, applied);
        }
        let fresh = self.inbox.receive(batch);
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
        let dormant = self.dormant.iter().filter_map(|(sender, it)| Some((sender.0, it.applied?)));
        dormant.chain(self.inbox.applied()).collect()
    }

    pub fn follow(&mut self, topology: &Topology) {
        self.inbox.remove_where(|sender, _| topology.is_retired(sender));
        self.outbox.follow(topology);
    }

    /// Moves the settled streams of sleeping cells out of the header, and forgets those of cells that are gone.
    pub fn set_sleepers_aside(&mut self, topology: &Topology) {
        for (to, last) in self.outbox.close_where(|to| topology.is_asleep(to)) {
            self.dormant.get_or_insert_with(to, Default::default).enqueued = Some(last);
        }
        for (from, position) in self.inbox.remove_where(|from, it| it.stored == it.applied && topology.is_asleep(from))
        {
            self.dormant.get_or_insert_with(from, Default::default).applied = Some(position.applied);
        }
        self.dormant.remove_where(.., |&cell, _| topology.is_retired(cell));
    }
}
