//! The promises that a cell has made and has no receipt for: one numbered stream to each receiver.

use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Time, Topology};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const RESEND_AFTER: Duration = Duration::from_millis(250);
/// For the receipt of promises that are known to have arrived.
const STORING_WAIT: Duration = Duration::from_millis(1500);
const RESEND_DOUBLINGS_MAX: u32 = 3;
/// A receiver counts as healthy for this long after saying so.
const HEALTH_LASTS: Duration = Duration::from_millis(500);
pub(super) const PROBE_EVERY: Duration = Duration::from_millis(40);
/// At either limit the cell takes no inputs and runs no tick handlers until receipts have come.
const PROMISES_MAX: usize = 65_536;
const BYTES_MAX: usize = 64 << 20;

/// The positions are counts of promises from the front of the queue: `sent <= released <= stored`.
#[derive(Debug, Default)]
pub(super) struct Stream {
    /// The number of the last promise that has a receipt.
    pub received: u64,
    pub queue: VecDeque<v1::Promise>,
    pub stored: usize,
    pub released: usize,
    pub sent: usize,
    resend_at: Option<Time>,
    resends: u32,
    receiver: Epoch,
    healthy_until: Time,
    probe_after: Time,
}

impl Stream {
    pub fn is_healthy(&self, now: Time) -> bool {
        now < self.healthy_until && self.resends == 0
    }

    /// Whether to ask the receiver how it is.
    pub fn probe(&mut self, now: Time) -> bool {
        let due = self.probe_after <= now;
        if due {
            self.probe_after = now + PROBE_EVERY;
        }
        due
    }

    /// The promises that are due to be sent, from the oldest again if no receipt has come in time.
    pub fn unsent(&mut self, now: Time) -> std::ops::Range<usize> {
        if self.resend_at.take_if(|at| *at <= now).is_some() {
            (self.sent, self.resends) = (0, self.resends.saturating_add(1));
        }
        if self.sent < self.released || (self.released > 0 && self.resend_at.is_none()) {
            let due = now + RESEND_AFTER * (1 << self.resends.min(RESEND_DOUBLINGS_MAX));
            self.resend_at = Some(self.resend_at.map_or(due, |set| set.min(due)));
        }
        self.sent..self.released
    }
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    pub streams: BTreeMap<CellId, Stream>,
    /// How far the streams to and from sleeping cells had come, so that those cost nothing in each step and record.
    pub dormant: BTreeMap<CellId, v1::Dormant>,
    /// The highest number that any promise has had.
    pub numbered: u64,
    promises: usize,
    bytes: usize,
}

impl Outbox {
    pub fn restore(header: &v1::CellHeader, promises: BTreeMap<(CellId, u64), v1::Promise>) -> Self {
        let mut outbox = Self::default();
        for (&to, &last) in &header.promised {
            outbox.streams.insert(CellId(to), Stream { received: last, ..Stream::default() });
        }
        for ((to, _), promise) in promises {
            outbox.push(to, 0, promise);
            let stream = outbox.stream(to, 0);
            stream.received = stream.received.saturating_sub(1);
            stream.stored += 1;
        }
        Self { numbered: header.numbered, ..outbox }
    }

    /// A new stream is numbered on from `origin`, and above all earlier ones: a retired receiver may have had one, and
    /// its testament would then pass for a receipt.
    pub fn stream(&mut self, to: CellId, origin: u64) -> &mut Stream {
        self.streams.entry(to).or_insert_with(|| {
            let resumed = self.dormant.get(&to).and_then(|dormant| dormant.promised);
            Stream { received: resumed.unwrap_or(origin.max(self.numbered)), ..Stream::default() }
        })
    }

    pub fn push(&mut self, to: CellId, origin: u64, promise: v1::Promise) -> u64 {
        (self.promises, self.bytes) = (self.promises + 1, self.bytes + promise.encoded_len());
        let stream = self.stream(to, origin);
        stream.queue.push_back(promise);
        let number = stream.received + stream.queue.len() as u64;
        self.numbered = self.numbered.max(number);
        number
    }

    pub fn get(&self, to: CellId, number: u64) -> Option<&v1::Promise> {
        let stream = self.streams.get(&to)?;
        stream.queue.get(number.checked_sub(stream.received + 1)? as usize)
    }

    /// Of every promise, with its receiver.
    pub fn numbers(&self) -> impl Iterator<Item = (CellId, u64)> {
        self.streams.iter().flat_map(|(&to, it)| (1..=it.queue.len() as u64).map(move |nth| (to, it.received + nth)))
    }

    pub fn is_empty(&self) -> bool {
        self.promises == 0
    }

    pub fn has_room(&self) -> bool {
        self.promises < PROMISES_MAX && self.bytes < BYTES_MAX
    }

    /// The last number in each stream.
    pub fn promised(&self) -> impl Iterator<Item = (CellId, u64)> {
        self.streams.iter().map(|(&to, stream)| (to, stream.received + stream.queue.len() as u64))
    }

    pub fn stored(&mut self, to: CellId, through: u64) {
        if let Some(stream) = self.streams.get_mut(&to) {
            stream.stored = through.saturating_sub(stream.received) as usize;
        }
    }

    pub fn note_receipt(&mut self, now: Time, receipt: &v1::Receipt) {
        let Some(stream) = self.streams.get_mut(&CellId(receipt.from)) else { return };
        stream.healthy_until = if receipt.healthy { now + HEALTH_LASTS } else { now };
        if stream.released > 0 && receipt.applied >= stream.received + stream.released as u64 {
            (stream.sent, stream.resend_at, stream.resends) = (stream.released, Some(now + STORING_WAIT), 0);
        }
    }

    /// Takes the oldest promise, with its number, if that is no later than `through`.
    pub fn pop(&mut self, to: CellId, through: u64) -> Option<(u64, v1::Promise)> {
        let stream = self.streams.get_mut(&to).filter(|stream| stream.received < through)?;
        let promise = stream.queue.pop_front()?;
        stream.received += 1;
        for position in [&mut stream.stored, &mut stream.released, &mut stream.sent] {
            *position = position.saturating_sub(1);
        }
        (stream.resend_at, stream.resends) = (None, 0);
        (self.promises, self.bytes) = (self.promises - 1, self.bytes - promise.encoded_len());
        Some((stream.received, promise))
    }

    /// Starts again with each receiver that has a new owner, and forgets those that are gone and owed nothing.
    pub fn follow(&mut self, topology: &Topology) {
        self.streams.retain(|to, stream| {
            let receiver = topology.placement(*to).map_or(Epoch::default(), |placement| placement.epoch);
            let known = std::mem::replace(&mut stream.receiver, receiver);
            if known != receiver && known != Epoch::default() {
                (stream.sent, stream.resend_at, stream.resends, stream.healthy_until) = (0, None, 0, Time::ZERO);
            }
            !(stream.queue.is_empty() && topology.is_retired(*to))
        });
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.streams.values().filter_map(|stream| stream.resend_at).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_promise_to_a_retired_cell_is_beyond_its_testament() {
        let (mut outbox, gone) = (Outbox::default(), CellId(20));
        let applied = (0..500).map(|_| outbox.push(gone, 100, v1::Promise::default())).max().unwrap();
        while outbox.pop(gone, applied).is_some() {}
        outbox.follow(&Topology { next_cell: CellId(21), ..Topology::default() });
        assert!(outbox.streams.is_empty());

        outbox.push(gone, 110, v1::Promise::default());
        outbox.stored(gone, applied);
        assert_eq!((outbox.pop(gone, applied), outbox.streams[&gone].stored), (None, 0));
    }
}
