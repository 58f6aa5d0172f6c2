//! What a cell may use of its sim during one step.

use bytes::Bytes;
use pvw_game::host::Logic;
use pvw_proto::{Message, v1};
use pvw_role::{GridClock, Meter, Post, Settings};
use pvw_world::{Address, CellId, SessionId, Tick, Time, Topology};
use std::collections::BTreeMap;

pub(crate) struct Env<'a> {
    pub now: Time,
    pub clock: &'a mut GridClock,
    pub topology: &'a Topology,
    pub settings: &'a Settings,
    pub logic: &'a dyn Logic,
    pub meter: &'a dyn Meter,
    pub post: &'a mut Post,
    pub outlet: &'a mut Outlet,
}

/// What the cells of one step leave for the sim to send.
#[derive(Debug, Default)]
pub(crate) struct Outlet {
    pub answers: BTreeMap<Address, Vec<v1::Answer>>,
    pub events: Vec<Bytes>,
    /// Something has happened that the coordinator waits for.
    pub news: bool,
}

impl Env<'_> {
    pub fn tick(&self) -> Tick {
        self.clock.tick(self.now)
    }

    pub fn send(&mut self, to: CellId, message: Message) {
        if let Some(host) = self.topology.host_of(to) {
            self.post.send(host, message);
        }
    }

    pub fn answer(&mut self, proxy: &Address, session: SessionId, kind: v1::answer::Kind) {
        self.outlet.answers.entry(proxy.clone()).or_default().push(v1::Answer { session: session.0, kind: Some(kind) });
    }
}
