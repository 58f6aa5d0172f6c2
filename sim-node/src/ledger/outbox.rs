//! The entries that a cell has for other cells and has no ack for: one numbered stream to each receiver.

use super::{Draft, Table};
use crate::stored::Key;
use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_world::{CellId, Epoch, Tick, Time, Topology};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

const RESEND_AFTER: Duration = Duration::from_millis(250);
/// For the ack of entries that are known to have arrived.
const STORING_WAIT: Duration = Duration::from_millis(1500);
const RESEND_DOUBLINGS_MAX: u32 = 3;
/// A receiver counts as healthy for this long after saying so.
const HEALTH_LASTS: Duration = Duration::from_millis(500);
pub(crate) const PROBE_EVERY: Duration = Duration::from_millis(40);
/// At either limit the cell takes no inputs and runs no tick handlers until acks have come.
const ENTRIES_MAX: usize = 65_536;
const BYTES_MAX: usize = 64 << 20;
/// A batch ends at the first entry that takes it past this.
const BATCH_BYTES: usize = 512 << 10;

/// The outbox only names a handoff's entity, so that it is not stored twice. This has the entity.
pub(crate) trait HandoffSource {
    /// A handoff, and all behind it, waits until the entity has been let go at the end of a tick.
    fn is_ready(&self, handoff: &v1::Handoff) -> bool;
    /// The handoff as it is sent.
    fn fill(&self, handoff: &v1::Handoff) -> v1::Handoff;
}

/// Nobody waits for a location update, so at both ends it rides on a later record. A split would otherwise have every
/// home write in every tick.
pub(super) fn is_awaited(kind: &Kind) -> bool {
    !matches!(kind, Kind::LocationUpdate(_))
}

fn handoff_in(entry: &v1::OutboxEntry) -> Option<&v1::Handoff> {
    if let Some(Kind::Handoff(handoff)) = &entry.kind { Some(handoff) } else { None }
}

/// The positions are counts of entries from the front of the queue: `sent <= released <= stored`.
#[derive(Debug, Default)]
struct Stream {
    /// The number of the last entry that has an ack.
    acked: u64,
    /// If the receiver can sleep: the number before the first. It may still remember an earlier stream.
    opened: u64,
    queue: VecDeque<v1::OutboxEntry>,
    stored: usize,
    released: usize,
    sent: usize,
    resend_at: Option<Time>,
    resends: u32,
    receiver: Epoch,
    healthy_until: Time,
    probe_after: Time,
}

impl Stream {
    fn last(&self) -> u64 {
        self.acked + self.queue.len() as u64
    }

    fn release(&mut self, handoffs: &impl HandoffSource, is_urgent: bool) {
        let ready = self.queue.range(self.released..self.stored);
        // Location updates gather until the last have their ack, or a large world would send its homes a packet for each.
        if self.released == 0 || is_urgent || ready.clone().any(|entry| entry.kind.as_ref().is_none_or(is_awaited)) {
            self.released += ready.take_while(|entry| handoff_in(entry).is_none_or(|it| handoffs.is_ready(it))).count();
        }
    }

    /// The number of the first, and the entries that are due: from the oldest again if no ack has come in time.
    fn take_due(&mut self, now: Time, handoffs: &impl HandoffSource) -> (u64, Vec<v1::OutboxEntry>) {
        if self.resend_at.take_if(|at| *at <= now).is_some() {
            (self.sent, self.resends) = (0, self.resends.saturating_add(1));
        }
        if self.sent < self.released || (self.released > 0 && self.resend_at.is_none()) {
            let due = now + RESEND_AFTER * (1 << self.resends.min(RESEND_DOUBLINGS_MAX));
            self.resend_at = Some(self.resend_at.map_or(due, |set| set.min(due)));
        }
        let (first, mut entries, mut bytes) = (self.acked + 1 + self.sent as u64, Vec::new(), 0);
        for entry in self.queue.range(self.sent..self.released) {
            let filled = handoff_in(entry).map(|it| v1::OutboxEntry { kind: Some(Kind::Handoff(handoffs.fill(it))) });
            let entry = filled.unwrap_or_else(|| entry.clone());
            bytes += entry.encoded_len();
            entries.push(entry);
            if bytes > BATCH_BYTES {
                break;
            }
        }
        self.sent += entries.len();
        (first, entries)
    }
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    streams: BTreeMap<CellId, Stream>,
    /// The highest number that any entry has had.
    numbered: u64,
    entries: usize,
    bytes: usize,
    /// By receiver and number.
    changed: BTreeSet<(CellId, u64)>,
}

impl Outbox {
    pub fn restore(header: &v1::CellHeader, entries: BTreeMap<(CellId, u64), v1::OutboxEntry>) -> Self {
        let stream = |(&to, &last): (&u64, &u64)| {
            (
                CellId(to),
                Stream {
                    acked: last,
                    opened: header.opened.get(&to).copied().unwrap_or_default(),
                    ..Stream::default()
                },
            )
        };
        let streams = header.enqueued.iter().map(stream).collect();
        let mut outbox = Self { streams, numbered: header.numbered, ..Self::default() };
        for ((to, _), entry) in entries {
            (outbox.entries, outbox.bytes) = (outbox.entries + 1, outbox.bytes + entry.encoded_len());
            let stream = outbox.streams.entry(to).or_default();
            stream.queue.push_back(entry);
            (stream.acked, stream.stored) = (stream.acked.saturating_sub(1), stream.stored + 1);
        }
        outbox
    }

    /// Unless there is a stream to `to`. It is numbered on from the tick, and above all earlier ones: the receiver may
    /// have had one, whose last number would then pass for an ack.
    pub fn open(&mut self, to: CellId, tick: Tick, can_sleep: impl FnOnce() -> bool) {
        let acked = tick.0.max(self.numbered);
        self.streams.entry(to).or_insert_with(|| Stream {
            acked,
            opened: if can_sleep() { acked } else { 0 },
            ..Stream::default()
        });
    }

    /// The stream must be open. Gives the entry's number.
    pub fn push(&mut self, to: CellId, entry: v1::OutboxEntry) -> u64 {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes + entry.encoded_len());
        let stream = self.streams.get_mut(&to).expect("the stream is open");
        stream.queue.push_back(entry);
        self.numbered = self.numbered.max(stream.last());
        self.changed.insert((to, stream.last()));
        stream.last()
    }

    /// Takes the oldest entry, if its number is no later than `through`.
    pub fn pop(&mut self, to: CellId, through: u64) -> Option<v1::OutboxEntry> {
        let stream = self.streams.get_mut(&to).filter(|stream| stream.acked < through)?;
        let entry = stream.queue.pop_front()?;
        stream.acked += 1;
        for position in [&mut stream.stored, &mut stream.released, &mut stream.sent] {
            *position = position.saturating_sub(1);
        }
        (stream.resend_at, stream.resends) = (None, 0);
        (self.entries, self.bytes) = (self.entries - 1, self.bytes - entry.encoded_len());
        self.changed.insert((to, stream.acked));
        Some(entry)
    }

    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.entries < ENTRIES_MAX && self.bytes < BYTES_MAX
    }

    pub fn has_entries_for(&self, to: CellId) -> bool {
        self.streams.get(&to).is_some_and(|stream| !stream.queue.is_empty())
    }

    /// Those that it has entries for.
    pub fn receivers(&self) -> impl Iterator<Item = CellId> {
        self.streams.iter().filter(|(_, stream)| !stream.queue.is_empty()).map(|(&to, _)| to)
    }

    /// Those that have been sent all that there is for them, and owe an ack.
    pub fn debtors(&self) -> Vec<CellId> {
        self.streams.iter().filter(|(_, it)| it.sent > 0 && it.sent == it.queue.len()).map(|(&to, _)| to).collect()
    }

    pub fn unreleased_handoffs(&self) -> impl Iterator<Item = &v1::Handoff> {
        self.streams.values().flat_map(|it| it.queue.range(it.released..it.stored)).filter_map(handoff_in)
    }

    pub fn is_healthy(&self, to: CellId, now: Time) -> bool {
        self.streams.get(&to).is_some_and(|stream| now < stream.healthy_until && stream.resends == 0)
    }

    /// Whether it is time to ask the receiver how it is again.
    pub fn take_probe(&mut self, to: CellId, now: Time) -> bool {
        let due = self.streams.get_mut(&to).filter(|stream| stream.probe_after <= now);
        due.map(|stream| stream.probe_after = now + PROBE_EVERY).is_some()
    }

    pub fn note_stored(&mut self, to: CellId, through: u64) {
        if let Some(stream) = self.streams.get_mut(&to) {
            stream.stored = through.saturating_sub(stream.acked) as usize;
        }
    }

    pub fn note_ack(&mut self, now: Time, ack: &v1::Ack) {
        let Some(stream) = self.streams.get_mut(&CellId(ack.from)) else { return };
        stream.healthy_until = if ack.healthy { now + HEALTH_LASTS } else { now };
        if stream.released > 0 && ack.applied >= stream.acked + stream.released as u64 {
            (stream.sent, stream.resend_at, stream.resends) = (stream.released, Some(now + STORING_WAIT), 0);
        }
    }

    /// One batch for each receiver that has stored entries due. With `is_urgent`, none is held back for company.
    pub fn take_due(&mut self, now: Time, handoffs: &impl HandoffSource, is_urgent: bool) -> Vec<v1::OutboxBatch> {
        let batch = |(to, stream): (&CellId, &mut Stream)| {
            stream.release(handoffs, is_urgent);
            let (first, entries) = stream.take_due(now, handoffs);
            let floor = stream.acked + 1;
            (!entries.is_empty()).then_some(v1::OutboxBatch {
                to: to.0,
                floor,
                first,
                entries,
                opened: stream.opened,
                ..Default::default()
            })
        };
        self.streams.iter_mut().filter(|(_, stream)| stream.stored > 0).filter_map(batch).collect()
    }

    /// Starts again with each receiver that has a new owner, and forgets those that are gone or asleep, and owed nothing.
    pub fn follow(&mut self, topology: &Topology) {
        self.streams.retain(|to, stream| {
            let receiver = topology.placement(*to).map_or(Epoch::default(), |placement| placement.epoch);
            let known = std::mem::replace(&mut stream.receiver, receiver);
            if known != receiver && known != Epoch::default() {
                (stream.sent, stream.resend_at, stream.resends, stream.healthy_until) = (0, None, 0, Time::ZERO);
            }
            !stream.queue.is_empty() || topology.cells.contains_key(to)
        });
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.streams.values().filter_map(|stream| stream.resend_at).min()
    }
}

impl Table for Outbox {
    fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    fn write(&mut self, draft: &mut Draft) {
        draft.header.numbered = self.numbered;
        draft.header.enqueued = self.streams.iter().map(|(to, stream)| (to.0, stream.last())).collect();
        draft.header.opened =
            self.streams.iter().filter(|(_, it)| it.opened > 0).map(|(to, it)| (to.0, it.opened)).collect();
        for (&to, stream) in self.streams.iter().filter(|_| draft.is_whole) {
            self.changed.extend((stream.acked..stream.last()).map(|before| (to, before + 1)));
        }
        for (to, number) in std::mem::take(&mut self.changed) {
            let entry = self.streams.get(&to).and_then(|it| it.queue.get(number.checked_sub(it.acked + 1)? as usize));
            draft.entries.set_or_remove(&Key::Outbox(to, number).to_bytes(), entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_entry_for_a_retired_cell_is_beyond_its_tombstone() {
        let (mut outbox, gone) = (Outbox::default(), CellId(20));
        outbox.open(gone, Tick(100), || false);
        let applied = (0..500).map(|_| outbox.push(gone, v1::OutboxEntry::default())).max().unwrap();
        while outbox.pop(gone, applied).is_some() {}
        outbox.follow(&Topology { next_cell: CellId(21), ..Topology::default() });
        assert!(outbox.streams.is_empty());

        outbox.open(gone, Tick(110), || false);
        outbox.push(gone, v1::OutboxEntry::default());
        outbox.note_stored(gone, applied);
        assert_eq!((outbox.pop(gone, applied), outbox.streams[&gone].stored), (None, 0));
    }
}
