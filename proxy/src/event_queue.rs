//! Holds the game's events back from a client whose link has no room for them, so that its frames go first.
//!
//! Bytes that are queued for a socket cannot be overtaken. So only a window of events is queued at a time, and the
//! window follows the link as TCP's does: it grows while writes leave nothing over, and halves when they do.

use pvw_feed::frame::ToClient;
use pvw_world::Time;
use std::collections::VecDeque;
use std::time::Duration;

/// However narrow the link, events keep this much of what is queued.
const WINDOW_BYTES_MIN: usize = 2 << 10;
/// A window grows beyond this only while events wait. It is half a second at 1 Mbit/s.
const WINDOW_BYTES_IDLE: usize = 64 << 10;
const WINDOW_BYTES_MAX: usize = 1 << 20;
/// Shared events are dropped once more than this wait and the oldest is overdue. So neither a burst on a fast link
/// nor ordinary chat during a stall loses any.
const SHARED_BYTES_MAX: usize = 256 << 10;
const OVERDUE_AFTER: Duration = Duration::from_secs(2);
/// Beyond this the oldest are dropped at any age, and the client's own only when no shared ones are left.
const HELD_BYTES_MAX: usize = 4 << 20;
/// What a held event counts for beside its body, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addressed {
    /// To this client's avatar alone.
    Own,
    Shared,
}

#[derive(Debug)]
pub(crate) struct EventQueue {
    window: usize,
    /// The bytes of events that are queued for the socket.
    unwritten: usize,
    /// `None` for a client that keeps up.
    held: Option<Box<Held>>,
}

#[derive(Debug, Default)]
struct Held {
    own: Line,
    shared: Line,
    /// Numbers the events of both lines, so that they leave in the order in which they came.
    serial: u64,
    /// Some were dropped, and the client has not been told yet.
    has_gap: bool,
}

#[derive(Debug, Default)]
struct Line {
    events: VecDeque<HeldEvent>,
    bytes: usize,
}

#[derive(Debug)]
struct HeldEvent {
    serial: u64,
    since: Time,
    body: Box<[u8]>,
}

impl Default for EventQueue {
    fn default() -> Self {
        Self { window: WINDOW_BYTES_IDLE, unwritten: 0, held: None }
    }
}

impl EventQueue {
    pub fn unwritten(&self) -> usize {
        self.unwritten
    }

    /// `out` is what is queued for the socket.
    pub fn push(&mut self, now: Time, body: &[u8], addressed: Addressed, out: &mut Vec<u8>) {
        if self.held.is_none() && self.unwritten < self.window {
            self.unwritten += write(ToClient::Event(body), out);
        } else {
            self.hold(now, body, addressed);
        }
    }

    pub fn hold(&mut self, now: Time, body: &[u8], addressed: Addressed) {
        self.held.get_or_insert_default().push(now, body, addressed);
    }

    /// Events were lost before they came here.
    pub fn note_gap(&mut self) {
        self.held.get_or_insert_default().has_gap = true;
    }

    /// Before each write: queues as many as the window has room for.
    #[inline]
    pub fn release(&mut self, now: Time, out: &mut Vec<u8>) {
        let Some(held) = &mut self.held else { return };
        held.drop_overdue(now);
        while self.unwritten < self.window {
            if std::mem::take(&mut held.has_gap) {
                self.unwritten += write(ToClient::MissedEvents, out);
            }
            let Some(event) = held.pop() else { return self.held = None };
            self.unwritten += write(ToClient::Event(&event.body), out);
        }
    }

    /// Before a goodbye: queues one more window of them, and drops the rest.
    pub fn finish(&mut self, now: Time, out: &mut Vec<u8>) {
        self.window = self.unwritten + WINDOW_BYTES_IDLE;
        self.release(now, out);
        if self.held.take().is_some_and(|held| held.has_gap || held.bytes() > 0) {
            ToClient::MissedEvents.write(out);
        }
    }

    /// A write has taken all that was queued.
    #[inline]
    pub fn note_all_written(&mut self) {
        let limit = if self.held.is_some() { WINDOW_BYTES_MAX } else { WINDOW_BYTES_IDLE.max(self.unwritten) };
        (self.window, self.unwritten) = ((self.window + self.window / 8).min(limit), 0);
    }

    /// A write has left bytes over, of which `unwritten` are events.
    pub fn note_leftover(&mut self, unwritten: usize) {
        if std::mem::replace(&mut self.unwritten, unwritten) > 0 {
            self.window = (self.window / 2).max(WINDOW_BYTES_MIN);
        }
    }
}

/// Returns its size.
fn write(message: ToClient<'_>, out: &mut Vec<u8>) -> usize {
    let before = out.len();
    message.write(out);
    out.len() - before
}

impl Held {
    fn bytes(&self) -> usize {
        self.own.bytes + self.shared.bytes
    }

    fn push(&mut self, now: Time, body: &[u8], addressed: Addressed) {
        self.serial += 1;
        let line = if addressed == Addressed::Own { &mut self.own } else { &mut self.shared };
        line.bytes += body.len() + OVERHEAD_BYTES;
        line.events.push_back(HeldEvent { serial: self.serial, since: now, body: body.into() });
        while self.bytes() > HELD_BYTES_MAX && self.shared.pop().or_else(|| self.own.pop()).is_some() {
            self.has_gap = true;
        }
    }

    fn pop(&mut self) -> Option<HeldEvent> {
        let first = |line: &Line| line.events.front().map_or(u64::MAX, |event| event.serial);
        if first(&self.own) < first(&self.shared) { self.own.pop() } else { self.shared.pop() }
    }

    /// Down to half the limit, so that a flood makes a few long gaps and not one in every tick.
    fn drop_overdue(&mut self, now: Time) {
        let is_overdue = self.shared.events.front().is_some_and(|event| now - event.since > OVERDUE_AFTER);
        if is_overdue && self.shared.bytes > SHARED_BYTES_MAX {
            while self.shared.bytes > SHARED_BYTES_MAX / 2 && self.shared.pop().is_some() {}
            self.has_gap = true;
        }
    }
}

impl Line {
    fn pop(&mut self) -> Option<HeldEvent> {
        self.events.pop_front().inspect(|event| self.bytes -= event.body.len() + OVERHEAD_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(50);

    fn body(number: u32) -> Vec<u8> {
        [&number.to_le_bytes()[..], &[0; 996]].concat()
    }

    /// Each event's number, and `None` for each notice of a gap, as a link that takes everything brings them.
    fn drain(queue: &mut EventQueue, mut now: Time, mut out: Vec<u8>) -> Vec<Option<u32>> {
        while queue.held.is_some() {
            queue.note_all_written();
            now = now + TICK;
            queue.release(now, &mut out);
        }
        let mut rest = &out[..];
        let number = |message| match message {
            ToClient::Event(body) => Some(u32::from_le_bytes(*body.first_chunk().unwrap())),
            _ => None,
        };
        std::iter::from_fn(|| ToClient::read(&mut rest).unwrap()).map(number).collect()
    }

    #[test]
    fn a_burst_of_3_mb_reaches_a_fast_client_whole_and_in_order() {
        let (mut queue, mut out) = (EventQueue::default(), Vec::new());
        for number in 0..3000 {
            let addressed = if number % 7 == 0 { Addressed::Own } else { Addressed::Shared };
            queue.push(Time::ZERO, &body(number), addressed, &mut out);
        }
        assert!(drain(&mut queue, Time::ZERO, out).into_iter().eq((0..3000).map(Some)));
    }

    #[test]
    fn a_stalled_client_takes_bounded_memory_keeps_its_own_events_and_is_told_of_the_rest() {
        let (mut queue, mut out, mut now) = (EventQueue::default(), Vec::new(), Time::ZERO);
        for number in 0..20_000 {
            let addressed = if number % 1000 == 0 { Addressed::Own } else { Addressed::Shared };
            queue.push(now, &body(number), addressed, &mut out);
            if number % 16 == 0 {
                now = now + TICK;
                queue.release(now, &mut out);
                queue.note_leftover(out.len());
            }
            assert!(out.len() + queue.held.as_ref().map_or(0, |held| held.bytes()) < 1 << 20);
        }
        let heard = drain(&mut queue, now, out);
        assert!(heard.contains(&None) && heard.iter().flatten().is_sorted());
        assert!((0..20).all(|own| heard.contains(&Some(own * 1000))));
    }

    #[test]
    fn a_clients_own_events_are_bounded_too() {
        let (mut queue, mut out) = (EventQueue::default(), Vec::new());
        (0..9000).for_each(|number| queue.push(Time::ZERO, &body(number), Addressed::Own, &mut out));
        let heard = drain(&mut queue, Time::ZERO, out);
        assert!(heard.len() < 4200 && heard.contains(&None) && heard.last() == Some(&Some(8999)));
    }
}
