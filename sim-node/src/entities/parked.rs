//! Envelopes that wait in the journal for a page. Those for one addressee keep their order.

use super::mail::is_by_name;
use crate::ledger::{Journaled, tables};
use crate::stored::Key;
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

/// An id, or else a path.
type Addressee = (u64, String);

fn addressee_of(envelope: &v1::Envelope) -> Addressee {
    (envelope.to, if is_by_name(envelope) { envelope.path.clone() } else { String::new() })
}

fn envelope_in(entry: &v1::OutboxEntry) -> Option<&v1::Envelope> {
    if let Some(Kind::Envelope(envelope)) = &entry.kind { Some(envelope) } else { None }
}

#[derive(Debug)]
pub(super) struct Parked {
    /// Numbered as they came.
    all: Journaled<u64, v1::OutboxEntry>,
    queues: BTreeMap<Addressee, Vec<u64>>,
    /// The first number of each queue.
    heads: BTreeSet<u64>,
}

tables!(Parked: all);

impl Parked {
    pub fn restore(mut all: BTreeMap<u64, v1::OutboxEntry>) -> Self {
        all.retain(|_, entry| envelope_in(entry).is_some());
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for (&number, envelope) in all.keys().zip(all.values().filter_map(envelope_in)) {
            queues.entry(addressee_of(envelope)).or_default().push(number);
        }
        Self { all: Journaled::new(Key::Parked, all), heads: queues.values().map(|queue| queue[0]).collect(), queues }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn has_any_ahead_of(&self, envelope: &v1::Envelope) -> bool {
        !self.queues.is_empty() && self.queues.contains_key(&addressee_of(envelope))
    }

    pub fn push(&mut self, envelope: v1::Envelope) {
        let queue = self.queues.entry(addressee_of(&envelope)).or_default();
        queue.push(self.all.push(v1::OutboxEntry { kind: Some(Kind::Envelope(envelope)) }));
        self.heads.insert(queue[0]);
    }

    /// The first envelope of the next queue by age, with its number.
    pub fn head_after(&self, last: Option<u64>) -> Option<(u64, &v1::Envelope)> {
        let &head = self.heads.range((last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).next()?;
        Some((head, envelope_in(self.all.get(&head)?)?))
    }

    /// Each with its number.
    pub fn take_from_queue(&mut self, head: u64, goes: impl Fn(&v1::Envelope) -> bool) -> Vec<(u64, v1::Envelope)> {
        let addressee = self.all.get(&head).and_then(envelope_in).map(addressee_of).unwrap_or_default();
        let queue = self.queues.remove(&addressee).unwrap_or_default().into_iter();
        let (taken, left): (Vec<_>, Vec<_>) =
            queue.partition(|it| self.all.get(it).and_then(envelope_in).is_some_and(&goes));
        self.heads.remove(&head);
        if let Some(&head) = left.first() {
            self.heads.insert(head);
            self.queues.insert(addressee, left);
        }
        let take = |number| match self.all.remove(&number)?.kind? {
            Kind::Envelope(envelope) => Some((number, envelope)),
            _ => None,
        };
        taken.into_iter().filter_map(take).collect()
    }
}
