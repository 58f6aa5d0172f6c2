//! The events for one proxy: numbered, and sent again until it has them.

use pvw_proto::v1;
use pvw_world::Time;
use std::collections::VecDeque;
use std::time::Duration;

/// Beyond this the oldest events are dropped, and a proxy that was cut off for that long misses them.
const BACKLOG_BYTES_MAX: usize = 16 << 20;
const MESSAGE_BYTES: usize = 1 << 20;
const RESEND_AFTER: Duration = Duration::from_millis(200);

/// With some beside its body, so that empty ones are bounded too.
pub(super) fn size_of(event: &v1::Event) -> usize {
    event.body.len() + 128
}

#[derive(Debug)]
pub(super) struct Stream {
    /// The number of the first in the backlog, and of the first that has not been sent.
    first: u64,
    sent: u64,
    backlog: VecDeque<v1::Event>,
    bytes: usize,
    resend_at: Time,
}

impl Stream {
    pub fn new(first: u64) -> Self {
        Self { first, sent: first, backlog: VecDeque::new(), bytes: 0, resend_at: Time::ZERO }
    }

    pub fn push(&mut self, event: v1::Event) {
        self.bytes += size_of(&event);
        self.backlog.push_back(event);
        self.note_heard(0);
    }

    /// The proxy has all before `next`.
    pub fn note_heard(&mut self, next: u64) {
        while let Some(event) = self.backlog.pop_front_if(|_| self.first < next || self.bytes > BACKLOG_BYTES_MAX) {
            (self.first, self.bytes) = (self.first + 1, self.bytes - size_of(&event));
        }
    }

    /// It lacks the sim's incarnation.
    pub fn take_due(&mut self, now: Time) -> Option<v1::Events> {
        self.backlog.front()?;
        if self.resend_at <= now || self.sent <= self.first {
            (self.sent, self.resend_at) = (self.first, now + RESEND_AFTER);
        }
        let mut bytes = 0;
        let fits = |event: &&v1::Event| {
            bytes += size_of(event);
            bytes <= MESSAGE_BYTES
        };
        let events = Vec::from_iter(self.backlog.range((self.sent - self.first) as usize..).take_while(fits).cloned());
        let first = self.sent;
        self.sent += events.len() as u64;
        (!events.is_empty()).then_some(v1::Events { incarnation: 0, floor: self.first, first, events })
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.backlog.front().map(|_| self.resend_at)
    }
}
