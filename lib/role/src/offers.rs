//! Sends the topology to a process that has fallen behind.

use crate::Post;
use pvw_proto::{Message, v1};
use pvw_world::{Address, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

/// A process asks again long before so many spaces have arrived, so they are not sent each time.
const LARGE_ABOVE: u64 = 1000;
const LARGE_EVERY: Duration = Duration::from_secs(3);

/// When each process was last sent a large one.
#[derive(Debug, Default)]
pub struct Offers(BTreeMap<Address, Time>);

impl Offers {
    pub fn offer(&mut self, now: Time, topology: &Topology, to: &Address, want: v1::WantTopology, post: &mut Post) {
        if want.newer_than >= topology.version {
            return;
        }
        self.0.retain(|_, sent| now - *sent < LARGE_EVERY);
        let is_large = topology.spaces.count_since(want.spaces) > LARGE_ABOVE;
        if !is_large || !self.0.contains_key(to) {
            self.0.extend(is_large.then(|| (to.clone(), now)));
            post.send(to, Message::Topology(v1::Topology::new(topology, want.spaces)));
        }
    }
}
