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

impl EventStreams {
    /// Returns the events that are new, and what to tell the sim.
    pub fn receive(&mut self, now: Time, mut batch: v1::Events) -> (Vec<v1::Event>, v1::EventsHeard) {
        let (next, seen) = self.0.entry(batch.incarnation).or_default();
        (*next, *seen) = (batch.floor.max(*next), now);
        let known = next.checked_sub(batch.first).map_or(usize::MAX, |known| known as usize);
        let new = batch.events.split_off(known.min(batch.events.len()));
        *next = next.saturating_add(new.len() as u64);
        (new, v1::EventsHeard { incarnation: batch.incarnation, next: *next })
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
            streams.receive(now, batch(incarnation)).0.len()
        });
        assert_eq!(news, [1, 1, 0, 0]);
    }
}
