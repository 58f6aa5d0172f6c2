//! Takes each sim's events once and in order.

use pvw_proto::v1;
use pvw_world::{Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

/// Copies of a sim's packets may come after it has gone, and after its successor's.
const DEPARTED_REMEMBERED_FOR: Duration = Duration::from_secs(300);

/// For each incarnation of a sim: the number of its next event, and when it was last known to run.
#[derive(Debug, Default)]
pub(crate) struct EventStreams(BTreeMap<u64, (u64, Time)>);

pub(crate) struct Received {
    /// The events that are new.
    pub events: Vec<v1::Event>,
    /// The sim has given up on some that came before them.
    pub follows_gap: bool,
    /// What to tell the sim.
    pub heard: v1::EventsAck,
}

impl EventStreams {
    pub fn receive(&mut self, now: Time, mut batch: v1::Events) -> Received {
        // A stream that is new to this proxy starts at its floor. What came before was for other proxies' clients.
        let (next, seen) = self.0.entry(batch.incarnation).or_insert((batch.floor, now));
        let follows_gap = batch.floor > *next;
        (*next, *seen) = (batch.floor.max(*next), now);
        let known = next.checked_sub(batch.first).map_or(usize::MAX, |known| known as usize);
        let events = batch.events.split_off(known.min(batch.events.len()));
        *next = next.saturating_add(events.len() as u64);
        Received { events, follows_gap, heard: v1::EventsAck { incarnation: batch.incarnation, next: *next } }
    }

    pub fn forget_departed(&mut self, now: Time, topology: &Topology) {
        for member in topology.members.values() {
            self.0.entry(member.incarnation).and_modify(|(_, seen)| *seen = now);
        }
        self.0.retain(|_, (_, seen)| now - *seen < DEPARTED_REMEMBERED_FOR);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_copy_from_a_sim_that_has_gone_is_not_news() {
        let batch = |incarnation| v1::Events { incarnation, floor: 0, first: 0, events: vec![v1::Event::default()] };
        let (mut streams, now) = (EventStreams::default(), Time::ZERO + Duration::from_secs(1000));
        let news = [1, 2, 1, 2].map(|incarnation| {
            streams.forget_departed(now, &Topology::default());
            streams.receive(now, batch(incarnation)).events.len()
        });
        assert_eq!(news, [1, 1, 0, 0]);
    }

    #[test]
    fn only_a_floor_that_passes_over_unheard_events_is_a_gap() {
        let batch = |(floor, first)| v1::Events { incarnation: 1, floor, first, events: vec![v1::Event::default()] };
        let mut streams = EventStreams::default();
        let gaps =
            [(5, 5), (6, 6), (6, 8), (9, 9), (9, 9)].map(|at| streams.receive(Time::ZERO, batch(at)).follows_gap);
        assert_eq!(gaps, [false, false, false, true, false]);
    }
}
