//! The parts that a cell and a home both have, and how they are lent for one step.

use super::handoff::{self, Migration};
use super::mail::{self, MailQueue};
use super::mounts::Mounts;
use super::paging::Paging;
use super::timers::TimerQueue;
use super::{Entities, Host, lifecycle, outgoing, sessions};
use crate::env::Env;
use crate::ledger::{Ledger, StoreEvent};
use crate::stored::StoredCell;
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_store::{JournalError, Reply, StoreError, Ticket};
use pvw_world::{CellId, EntityId, Time};

/// An opening cell takes in so many entities in one step, so that its sim's heartbeats go on.
const RESTORED_AT_ONCE: usize = 4096;

#[derive(Debug)]
pub(crate) struct Population {
    pub entities: Entities,
    pub timers: TimerQueue,
    pub migration: Migration,
    pub paging: Paging,
    mounts: Mounts,
    mail: MailQueue,
}

/// All that a handler's effects can reach. Each part keeps its fields to itself.
pub(crate) struct Scope<'a, 'e, H> {
    pub ledger: &'a mut Ledger,
    pub entities: &'a mut Entities,
    pub timers: &'a mut TimerQueue,
    pub migration: &'a mut Migration,
    pub paging: &'a mut Paging,
    pub mounts: &'a mut Mounts,
    pub mail: &'a mut MailQueue,
    pub host: &'a mut H,
    pub env: &'a mut Env<'e>,
}

impl Population {
    /// With no entities yet.
    pub fn new(stored: &mut StoredCell, now: Time) -> Self {
        let (entities, timers, migration, mounts, mail) = Default::default();
        Self { entities, timers, migration, paging: Paging::restore(stored, now), mounts, mail }
    }

    /// The time must then be stored at a stop, so that none is delayed.
    pub fn has_timers(&self) -> bool {
        self.timers.has_timers() || self.paging.has_alarms()
    }

    #[inline]
    pub fn scope<'a, 'e, H>(
        &'a mut self,
        ledger: &'a mut Ledger,
        host: &'a mut H,
        env: &'a mut Env<'e>,
    ) -> Scope<'a, 'e, H> {
        let Self { entities, timers, migration, paging, mounts, mail } = self;
        Scope { ledger, entities, timers, migration, paging, mounts, mail, host, env }
    }

    pub fn report(&self, report: &mut v1::CellReport) {
        report.settled = self.migration.settled();
        report.paged_entities = self.paging.count();
        report.entities = (self.entities.len() - self.migration.in_transit().len()) as u64;
    }
}

impl<H: Host> Scope<'_, '_, H> {
    #[inline]
    pub fn has_room(&self) -> bool {
        self.ledger.has_room() && self.host.has_room() && self.paging.has_room()
    }

    /// Takes some entities out of `stored`, and says whether it has them all.
    pub fn restore(&mut self, stored: &mut StoredCell) -> bool {
        for (id, record) in std::iter::from_fn(|| stored.entities.pop_first()).take(RESTORED_AT_ONCE) {
            stored.bases.remove(&id).into_iter().for_each(|record| self.entities.bases.restore(id, record));
            lifecycle::restore(self, record, stored.poses.remove(&id).as_ref());
        }
        if stored.entities.is_empty() {
            // A repair may have called their handoffs off.
            let unfinished = self.entities.iter().filter(|entity| entity.is_despawned() || !entity.unsent().is_empty());
            Vec::<EntityId>::from_iter(unfinished.map(|entity| entity.id()))
                .into_iter()
                .for_each(|id| outgoing::send_kept(self, id));
        }
        stored.entities.is_empty()
    }

    /// Before anything else acts on a new topology. Says whether a backup has just ended.
    pub fn follow_topology(&mut self) -> bool {
        let has_backup_ended =
            self.ledger.follow_backup(&mut (&mut (&mut *self.entities, &mut *self.paging), &mut *self.host), self.env);
        self.ledger.follow(self.env);
        has_backup_ended
    }

    pub fn receive_batch(&mut self, mut batch: v1::OutboxBatch) {
        let sender = CellId(batch.from);
        let tables = self.host.tables().filter(|tables| !tables.levels.is_empty() || tables.waiting.len() > 0);
        if !self.ledger.paged.is_empty() || tables.is_some() {
            self.paging.cut_to_room(&mut batch, tables.map_or(0, |tables| tables.waiting.len()));
        }
        for kind in self.ledger.receive(batch, self.env) {
            match kind {
                Kind::Handoff(handoff) => handoff::arrive(self, sender, handoff),
                Kind::Envelope(envelope) => self.mail.push(envelope),
                Kind::Land(request) => self.route_land_request(request),
                kind => H::take_entry(self, kind),
            }
        }
    }

    pub fn receive_ack(&mut self, ack: &v1::Ack) {
        handoff::confirm_through(self, CellId(ack.from), ack.stored);
        self.ledger.note_ack(self.env.now, ack);
    }

    /// Gives an entry to a home, which may be this one.
    pub fn send_to_home(&mut self, home: CellId, kind: Kind) {
        if home == self.ledger.id() { H::take_entry(self, kind) } else { self.ledger.send(home, kind, self.env) }
    }

    /// For a reply that none of the host's own parts waits for.
    pub fn handle_store(&mut self, ticket: Ticket, result: Result<Reply, StoreError>) -> Result<(), JournalError> {
        match self.ledger.handle_store(ticket, result, self.env)? {
            Some(StoreEvent::Committed(committed)) => sessions::tell_committed(self.entities, committed, self.env),
            Some(StoreEvent::Tombstone(gone, tombstone)) => handoff::resend_to_successor(self, gone, &tombstone),
            None => {}
        }
        Ok(())
    }

    /// Handles all mail that is in hand, or puts it where it is stored.
    pub fn drain(&mut self) {
        if self.ledger.paged.take_news() {
            self.paging.note_page();
        }
        self.mail.delivered = mail::route_after(self, self.mail.delivered);
        H::drain(self);
    }

    /// Ends the step. It is the only way to a record, and drains first, so that a record never lacks an effect of what it
    /// holds. So the order of what comes before it does not bear on durability.
    pub fn commit(mut self) {
        if !self.ledger.is_stopped() {
            self.drain();
            self.ledger.flush(self.entities, self.env);
        }
        self.mail.delivered = 0;
        self.ledger.commit(&mut (&mut (self.entities, self.paging), self.host), self.env);
    }
}
