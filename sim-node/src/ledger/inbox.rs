//! How far each sender's stream has been applied, so that a repeat is dropped.

use super::{Draft, Table};
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_world::CellId;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub applied: u64,
    /// The last entry that a stored record holds.
    pub stored: u64,
}

impl Position {
    fn at(number: u64) -> Self {
        Self { applied: number, stored: number }
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    senders: BTreeMap<CellId, Position>,
    has_changes: bool,
}

impl Inbox {
    pub fn restore(header: &v1::CellHeader) -> Self {
        let senders = header.applied.iter().map(|(&sender, &applied)| (CellId(sender), Position::at(applied)));
        Self { senders: senders.collect(), has_changes: false }
    }

    pub fn position(&self, sender: CellId) -> Option<Position> {
        self.senders.get(&sender).copied()
    }

    pub fn applied(&self) -> impl Iterator<Item = (u64, u64)> {
        self.senders.iter().map(|(sender, position)| (sender.0, position.applied))
    }

    /// Gives the entries that come next in their stream, and counts them as applied.
    pub fn receive(&mut self, batch: v1::OutboxBatch) -> Vec<Kind> {
        let mut fresh = Vec::new();
        for (number, entry) in (batch.first..u64::MAX).zip(batch.entries) {
            let position =
                self.senders.entry(CellId(batch.from)).or_insert(Position::at(batch.floor.saturating_sub(1)));
            position.applied = position.applied.max(batch.opened);
            if number.checked_sub(1) == Some(position.applied) {
                (position.applied, self.has_changes) = (number, true);
                fresh.extend(entry.kind);
            }
        }
        fresh
    }

    /// Says whether that is news.
    pub fn note_stored(&mut self, sender: CellId, number: u64) -> bool {
        self.senders.get_mut(&sender).filter(|it| it.stored < number).map(|it| it.stored = number).is_some()
    }

    pub fn keep_only(&mut self, stays: impl Fn(CellId) -> bool) {
        self.senders.retain(|&sender, _| stays(sender));
    }
}

impl Table for Inbox {
    fn has_changes(&self) -> bool {
        self.has_changes
    }

    fn write(&mut self, draft: &mut Draft) {
        (draft.header.applied, self.has_changes) = (self.applied().collect(), false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_are_repeated_or_come_after_a_gap_are_dropped() {
        let mut inbox = Inbox::default();
        let mut receive = |numbers: std::ops::Range<u8>| {
            let entries =
                numbers.clone().map(|it| v1::OutboxEntry { kind: Some(Kind::Blob(vec![it].into())) }).collect();
            let fresh = inbox.receive(v1::OutboxBatch {
                from: 2,
                to: 1,
                floor: 5,
                first: numbers.start.into(),
                entries,
                ..Default::default()
            });
            Vec::from_iter(fresh.into_iter().map(|kind| if let Kind::Blob(bytes) = kind { bytes[0] } else { 0 }))
        };
        assert_eq!([5..7, 5..7, 9..10, 6..10].map(&mut receive), [vec![5, 6], vec![], vec![], vec![7, 8, 9]]);
    }
}
