//! The tables of a home's things.
//!
//! All their rows are in one log-structured merge tree, whose changes commit with the home's records. A handler that
//! needs a leaf which is not in memory is undone, and runs again once that has been read.
//!
//! | module | job |
//! |---|---|
//! | `levels` | the tree: looking up, and changing |
//! | `compactor` | moving changes down its levels, off the tick |
//! | `reader` | what one run of a handler sees, and its limits |
//! | `waiting` | envelopes whose handlers must run again |
//! | `upkeep` | migrating and indexing rows anew, and deleting those of things that are gone |

mod compactor;
mod levels;
mod reader;

pub(crate) mod upkeep;
pub(crate) mod waiting;

pub(crate) use reader::{Missed, Reader};

use crate::env::Env;
use crate::ledger::{Ledger, tables};
use crate::stored::StoredCell;
use compactor::Compactor;
use levels::Levels;
use pvw_game::host::rows::RowChanges;
use pvw_proto::v1;
use pvw_role::earliest;
use pvw_store::{Reply, Request, StoreError, Ticket};
use pvw_world::{EntityId, Time};
use std::time::Duration;
use upkeep::Upkeep;
use waiting::WaitingEnvelopes;

/// Indexing can take long, or wait for a mended build. At twice this a home takes no more mail for any of its things.
const AWAITING_INDEXES_MAX: usize = 2048;

/// While more leaves are on their way, handlers wait so long for them. They then share a record.
const GATHERED_FOR: Duration = Duration::from_millis(40);

pub(crate) struct Tables {
    pub levels: Levels,
    compactor: Compactor,
    pub waiting: WaitingEnvelopes,
    pub upkeep: Upkeep,
    /// Since when a leaf has come, or been replaced.
    news_since: Option<Time>,
}

tables!(Tables: levels, waiting, upkeep);

impl Tables {
    pub fn restore(stored: &mut StoredCell, ledger: &mut Ledger, env: &Env<'_>) -> Self {
        Self {
            // Before the rows are taken out.
            upkeep: Upkeep::restore(stored, env),
            levels: Levels::restore(stored, ledger.new_store_requests(), env.settings.paging.table_kib as usize * 1024),
            compactor: Compactor::new(ledger.new_store_requests()),
            waiting: WaitingEnvelopes::restore(std::mem::take(&mut stored.awaiting_rows)),
            news_since: None,
        }
    }

    pub fn apply(&mut self, changes: RowChanges) {
        changes.into_iter().for_each(|(key, change)| self.levels.change(key, change));
    }

    /// For an envelope that would have to wait.
    pub fn turns_away(&self, envelope: &v1::Envelope) -> bool {
        self.waiting.len() >= AWAITING_INDEXES_MAX && self.upkeep.is_reindexing(EntityId::from_bits(envelope.to))
    }

    /// Whether what was missing may be there now.
    pub fn take_news(&mut self, now: Time) -> bool {
        let is_reading = self.levels.cache().is_reading();
        self.news_since.take_if(|since| !is_reading || *since + GATHERED_FOR <= now).is_some()
    }

    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.compactor.requests.awaits(ticket) || self.levels.cache().requests.awaits(ticket)
    }

    pub fn handle_store(&mut self, ticket: Ticket, result: Result<Reply, StoreError>, ledger: &mut Ledger, now: Time) {
        self.news_since.get_or_insert(now);
        if self.compactor.requests.awaits(ticket) {
            self.compactor.handle(ticket, result, &mut self.levels, ledger, now);
        // A later owner may have deleted the leaf, which the next record would show.
        } else if self.levels.cache().handle(now, ticket, result, &mut ledger.damage) && !ledger.is_stopped() {
            ledger.next_record();
        }
    }

    /// Call it at the end of each step of a home that runs.
    pub fn tidy(&mut self, ledger: &mut Ledger, env: &Env<'_>) {
        self.levels.cache().forget_unused(env.now);
        self.upkeep.purge_when_due(&mut self.compactor, env);
        self.compactor.advance(&self.levels, ledger, env.now);
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.levels.cache().requests.poll_request(now).or_else(|| self.compactor.requests.poll_request(now))
    }

    /// For the store's requests, which go on after a stop.
    pub fn next_request(&self) -> Option<Time> {
        earliest([self.levels.cache().requests.poll_timeout(), self.compactor.requests.poll_timeout()])
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let sweep = self.levels.cache().next_sweep();
        earliest([
            sweep,
            self.news_since.map(|since| since + GATHERED_FOR),
            self.compactor.poll_timeout(),
            self.waiting.poll_timeout(),
            self.upkeep.poll_timeout(),
        ])
    }
}
