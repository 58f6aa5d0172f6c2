//! Gathers one step's messages into one packet for each peer and lane.

use crate::Output;
use pvw_proto::{Lane, Message, v1};
use pvw_world::Address;
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Post(BTreeMap<(Lane, Address), Vec<v1::PeerMessage>>);

impl Post {
    pub fn send(&mut self, to: &Address, message: Message) {
        self.0.entry((message.lane(), to.clone())).or_default().push(v1::PeerMessage { message: Some(message) });
    }

    pub fn poll(&mut self, from: &Address, world: u64, topology: u64, time: Option<v1::WorldTime>) -> Option<Output> {
        let ((lane, to), messages) = self.0.pop_first()?;
        Some(Output::Send { to, lane, packet: v1::Packet { from: from.to_string(), world, topology, messages, time } })
    }
}
