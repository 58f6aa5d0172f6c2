//! Connects simulated clients to proxies, and runs their timers.

use super::Cluster;
use crate::process::AnyCore;
use crate::visitor::Pipe;
use crate::{Visitor, VisitorId};
use pvw_client::Session;
use pvw_game::Game;
use pvw_world::{GridPoint, Patch};
use std::collections::BTreeMap;
use std::hash::Hash;

impl<G: Game> Cluster<G> {
    /// Connects a client to a proxy, counted from 0, and asks to join. It resumes through any.
    pub fn connect(&mut self, proxy: usize, name: &str, options: &G::Join) -> VisitorId {
        let (id, address) = (VisitorId(self.visitors.len()), format!("proxy-{}", proxy + 1));
        self.visitors
            .push(Visitor::new(Session::new(name, options, self.rng.u64(..)).expect("the options encode"), self.now));
        self.dial(id, Some(address));
        id
    }

    /// Connects, and runs until the client has its view.
    pub fn join(&mut self, proxy: usize, name: &str, options: &G::Join) -> VisitorId {
        let id = self.connect(proxy, name, options);
        self.run_until(&format!("{name} joined"), |cluster| cluster.visitor(id).is_playing());
        id
    }

    pub fn visitor(&mut self, id: VisitorId) -> &mut Visitor<G> {
        &mut self.visitors[id.0]
    }

    /// The client's connections carry nothing more, and neither end is told. The next write is cut short.
    pub fn sever(&mut self, id: VisitorId) {
        for pipe in self.connections.values_mut().flat_map(BTreeMap::values_mut).filter(|pipe| pipe.visitor == id) {
            pipe.bytes_left.get_or_insert(self.rng.usize(..12));
        }
    }

    /// How many sockets the proxies hold for the client.
    pub fn sockets_of(&self, id: VisitorId) -> usize {
        self.connections.values().flat_map(BTreeMap::values).filter(|pipe| pipe.visitor == id).count()
    }

    pub(super) fn run_clients(&mut self) {
        for id in (0..self.visitors.len()).map(VisitorId) {
            if self.visitors[id.0].ended.is_none() && self.visitors[id.0].is_running {
                self.read(id);
                self.dial(id, None);
            }
        }
    }

    fn dial(&mut self, id: VisitorId, address: Option<String>) {
        let proxies: Vec<_> = (1..=self.setup.proxies).map(|n| format!("proxy-{n}")).collect();
        let visitor = &mut self.visitors[id.0];
        let Some(link) = visitor.session.poll_dial() else { return };
        visitor.proxy = address.unwrap_or_else(|| visitor.session.choose_address(&proxies, &visitor.proxy));
        let index = self.index_of(&self.visitors[id.0].proxy);
        let process = &mut self.processes[index];
        match &mut process.core {
            _ if process.is_cut_off || self.now < process.paused_until => {}
            Some(AnyCore::Proxy(proxy)) => {
                let connection = proxy.connect(process.steady.read(process.clock.read(self.now)));
                self.connections
                    .entry(index)
                    .or_default()
                    .insert(connection, Pipe { visitor: id, link, bytes_left: None });
                process.wake = process.wake.min(self.now);
            }
            _ => self.visitors[id.0].closed.push(link),
        }
    }

    pub(super) fn read(&mut self, id: VisitorId) {
        let visitor = &mut self.visitors[id.0];
        visitor.arrived.hash(&mut self.trace);
        let outcome = visitor.read(self.now, (!self.setup.undoes).then_some(&self.owners));
        self.check(outcome.map_err(|fault| format!("for {id:?}, {fault}")));
    }

    /// Fails unless the client sees exactly what is in its view, exactly where it is.
    pub fn compare_view(&self, id: VisitorId) -> Result<(), String> {
        let session = &self.visitors[id.0].session;
        let (view, radius) = (session.view(), session.rules().ok_or("it has not joined")?.radius);
        let placed = self.entities().into_iter().filter(|(cell, _)| !cell.is_home());
        let truth = placed.map(|(_, copy)| (copy.body.id, GridPoint::nearest(copy.body.pose.position)));
        let in_view = truth.filter(|(_, point)| point.patch().distance(view.centre()) <= radius);
        let expected: BTreeMap<_, _> = in_view.map(|(id, point)| (id, point.metres())).collect();
        let seen: BTreeMap<_, _> = view.entities().map(|entity| (entity.id(), entity.position())).collect();
        let is_centred = session.position().map(Patch::of) == Some(view.centre());
        if seen == expected && is_centred {
            Ok(())
        } else {
            Err(format!("{id:?} sees {seen:?}, but should see {expected:?}"))
        }
    }
}
