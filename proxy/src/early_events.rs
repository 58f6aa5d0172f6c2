//! Keeps the events for a newcomer until her welcome, such as those of her `join` and of the mail that waited for her.
//!
//! A proxy learns a newcomer's avatar only with the welcome. So while anyone joins, it keeps those for all avatars.

use pvw_proto::v1;
use pvw_proto::v1::event::Listeners;
use pvw_world::{EntityId, Time};
use std::collections::VecDeque;

/// Beyond this the oldest are dropped.
const BYTES_MAX: usize = 1 << 20;
/// What an event counts for beside its body, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 64;

#[derive(Debug)]
struct Kept {
    at: Time,
    avatar: u64,
    body: Box<[u8]>,
}

#[derive(Debug, Default)]
pub(crate) struct EarlyEvents {
    kept: VecDeque<Kept>,
    bytes: usize,
    /// When the newest one came that was dropped for want of room.
    dropped: Option<Time>,
}

impl EarlyEvents {
    /// `oldest_join` is when the client began who has waited longest for its welcome.
    pub fn keep(&mut self, now: Time, events: &[v1::Event], oldest_join: Option<Time>) {
        let Some(oldest_join) = oldest_join else { return *self = Self::default() };
        for event in events {
            if let Some(Listeners::Avatar(avatar)) = event.listeners {
                self.bytes += event.body.len() + OVERHEAD_BYTES;
                self.kept.push_back(Kept { at: now, avatar, body: event.body[..].into() });
            }
        }
        while let Some(old) = self.kept.pop_front_if(|it| it.at < oldest_join || self.bytes > BYTES_MAX) {
            self.bytes -= old.body.len() + OVERHEAD_BYTES;
            self.dropped = Some(old.at);
        }
    }

    pub fn has_dropped_since(&self, since: Time) -> bool {
        self.dropped.is_some_and(|at| at >= since)
    }

    pub fn of(&self, avatar: EntityId, since: Time) -> impl Iterator<Item = &[u8]> {
        self.kept.iter().filter(move |it| it.avatar == avatar.to_bits() && it.at >= since).map(|it| &*it.body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn they_are_bounded_and_only_one_who_was_joining_when_some_were_dropped_has_a_gap() {
        let event =
            v1::Event { listeners: Some(Listeners::Avatar(7)), body: vec![0; 60_000].into(), ..Default::default() };
        let ([first, second], mut early) =
            ([1, 2].map(|s| Time::ZERO + Duration::from_secs(s)), EarlyEvents::default());
        early.keep(first, &vec![event.clone(); 20], Some(first));
        early.keep(second, &[event], Some(first));
        let count = |avatar, since| early.of(EntityId::from_bits(avatar), since).count();
        assert_eq!([count(7, first), count(7, second), count(8, first)], [17, 1, 0]);
        assert_eq!([first, second].map(|since| early.has_dropped_since(since)), [true, false]);
    }
}
