//! Tombstones: a cell that is merged away stores how far it applied each stream, and its senders read that.
//!
//! A sender then resends to the successor cell every entry that the merged cell had not applied. The coordinator deletes
//! the tombstone, with all else of the cell, once no sender needs it.

use super::damage::{Damage, RETRY_AFTER};
use super::streams::Streams;
use crate::env::Env;
use crate::stored::decode_reply;
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::CellId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Open,
    /// It takes no more entries, and its last record is on the way.
    Closed,
    WritingTombstone,
    Done,
}

#[derive(Debug)]
pub(super) struct Retirement {
    cell: CellId,
    stage: Stage,
    /// By whose tombstone each reads, or for this cell writes.
    pub requests: StoreRequests<CellId>,
}

impl Retirement {
    pub fn new(cell: CellId, is_closed: bool, requests: StoreRequests<CellId>) -> Self {
        Self { cell, stage: if is_closed { Stage::Closed } else { Stage::Open }, requests }
    }

    pub fn is_closed(&self) -> bool {
        self.stage != Stage::Open
    }

    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    pub fn close(&mut self) {
        self.stage = Stage::Closed;
    }

    /// Once the last record is stored. It is written only once.
    pub fn write_tombstone(&mut self, successor: CellId, streams: &Streams) {
        if self.stage == Stage::Closed {
            self.stage = Stage::WritingTombstone;
            let body =
                v1::Tombstone { successor_cell: successor.0, applied: streams.all_applied() }.encode_to_vec().into();
            self.requests.start(self.cell, Request::Create { name: names::tombstone(self.cell), body });
        }
    }

    pub fn read_tombstone(&mut self, gone: CellId) {
        if self.requests.tags().all(|&of| of != gone) {
            self.requests.start(gone, Request::Get { name: names::tombstone(gone) });
        }
    }

    /// Gives another cell's tombstone, once that has been read.
    pub fn handle(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        damage: &mut Damage,
        env: &mut Env<'_>,
    ) -> Option<(CellId, v1::Tombstone)> {
        let (of, outcome) = self.requests.handle(env.now, ticket, result)?;
        if of == self.cell {
            // If an earlier owner wrote it, it did so from the same last record.
            (self.stage, env.outputs.news) = (Stage::Done, true);
            return None;
        }
        let name = names::tombstone(of);
        match decode_reply(&name, outcome) {
            Ok(tombstone) => {
                damage.clear(&name);
                Some((of, tombstone))
            }
            Err(error) => {
                damage.note(&name, &error);
                self.requests.start_at(env.now + RETRY_AFTER, of, Request::Get { name });
                None
            }
        }
    }
}
