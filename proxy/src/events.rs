//! Takes each sim's events once and in order.

use bytes::Bytes;
use pvw_proto::v1;
use pvw_world::{Address, Topology};
use std::collections::BTreeMap;

/// For each sim: its incarnation, and the number of its next event.
#[derive(Debug, Default)]
pub(crate) struct EventStreams(BTreeMap<Address, v1::EventsHeard>);

impl EventStreams {
    /// Returns the events that are new, and what to tell the sim.
    pub fn receive(&mut self, sim: &Address, mut batch: v1::Events) -> (Vec<Bytes>, v1::EventsHeard) {
        let heard = self.0.entry(sim.clone()).or_default();
        if heard.incarnation != batch.incarnation {
            *heard = v1::EventsHeard { incarnation: batch.incarnation, next: 0 };
        }
        heard.next = heard.next.max(batch.floor);
        let known = heard.next.checked_sub(batch.first).map_or(usize::MAX, |known| known as usize);
        let new = batch.events.split_off(known.min(batch.events.len()));
        heard.next = heard.next.saturating_add(new.len() as u64);
        (new, *heard)
    }

    pub fn forget_departed(&mut self, topology: &Topology) {
        self.0.retain(|sim, _| topology.members.values().any(|member| member.address == *sim));
    }
}
