//! What a sim needs of a cell or a home that it runs.

use crate::cell::Cell;
use crate::entities::Entities;
use crate::env::Env;
use crate::home::Home;
use crate::ledger::Ledger;
use crate::load::Load;
use crate::stored::StoredCell;
use bytes::Bytes;
use pvw_proto::{Message, v1};
use pvw_role::GridClock;
use pvw_store::{Journal, JournalError, Reply, Request, StoreError, Ticket};
use pvw_world::{Address, CellId, Epoch, Time};
use std::time::Duration;

/// What a recovery has found, and how the last owner ended.
pub(crate) struct Recovered {
    pub id: CellId,
    pub epoch: Epoch,
    /// Seeds the streams that it subscribes to.
    pub nonce: u64,
    pub stored: StoredCell,
    pub journal: Journal,
    /// The last owner did not yield, and may have shown clients more than it stored.
    pub follows_crash: bool,
}

impl Recovered {
    /// Gives what is left to [`restore`](Running::restore).
    pub fn open(self, env: &mut Env<'_>) -> (Box<dyn Running>, StoredCell) {
        if self.id.is_home() {
            let (home, rest) = Home::open(self, env);
            (Box::new(home), rest)
        } else {
            let (cell, rest) = Cell::open(self, env);
            (Box::new(cell), rest)
        }
    }
}

/// [`Running::step`] follows each call that takes an [`Env`].
pub(crate) trait Running: Send {
    fn ledger(&self) -> &Ledger;
    fn ledger_mut(&mut self) -> &mut Ledger;
    fn entities(&self) -> &Entities;
    fn load(&mut self) -> &mut Load;

    /// Takes in some of the stored entities. Nothing below is called until this has said that it has them all.
    fn restore(&mut self, stored: &mut StoredCell, env: &mut Env<'_>) -> bool;
    /// Acts on a new topology.
    fn follow(&mut self, env: &mut Env<'_>);
    /// `topology` is the version that the sender had. It is not called once the ledger has stopped.
    fn handle_message(&mut self, topology: u64, from: &Address, message: Message, env: &mut Env<'_>);
    fn handle_store(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        env: &mut Env<'_>,
    ) -> Result<(), JournalError>;
    /// The outcome of a task that it gave the runtime.
    fn handle_reply(&mut self, number: u64, reply: Result<Bytes, String>, env: &mut Env<'_>);
    fn handle_timeout(&mut self, env: &mut Env<'_>);
    /// Does whatever has become possible, and commits.
    fn step(&mut self, env: &mut Env<'_>);

    /// It no longer acts, and only stores what it has for its successor.
    fn stop(&mut self);
    /// Nobody takes over its memory, so it first makes sure that all that it has stored can be read.
    fn stop_for_good(&mut self);
    /// It is stopped, and the store has all of it.
    fn has_stopped(&self) -> bool;

    fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)>;
    fn poll_timeout(&self, clock: &GridClock) -> Option<Time>;
    fn report(&mut self, now: Time, tick: Duration, busy_share: f64) -> v1::CellReport;
}
