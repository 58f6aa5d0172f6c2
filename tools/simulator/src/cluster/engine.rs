//! Runs whatever is next, and turns each core's outputs into what happens later.

use super::{Cluster, sims};
use crate::network::pick;
use crate::process::AnyCore;
use crate::visitor::{Pipes, VisitorId};
use prost::Message;
use pvw_game::Game;
use pvw_proto::v1;
use pvw_role::{Output, Volume};
use pvw_store::{Reply, Request, StoreError, Ticket};
use pvw_world::{Role, Time};
use std::hash::Hash;
use std::time::Duration;

/// A core that asks for its deadline to come at once is given this long, so that a spin shows as a slow test.
const STEP: Duration = Duration::from_micros(10);

pub(super) struct Happening {
    process: usize,
    life: u64,
    what: What,
}

enum What {
    Packet(v1::Packet),
    /// Takes effect even if the process that asked has died.
    Request(Volume, Ticket, Request),
    Reply(Ticket, Result<Reply, StoreError>),
}

impl<G: Game> Cluster<G> {
    /// False if nothing more happens until after `end`.
    pub(super) fn step(&mut self, end: Duration) -> bool {
        let (wake, index) =
            self.processes.iter().map(|process| process.wake).zip(0..).min().unwrap_or((Duration::MAX, 0));
        let next = self.agenda.first_key_value().map_or(Duration::MAX, |(&(time, _), _)| time);
        if wake.min(next) > end {
            return false;
        }
        self.now = self.now.max(wake.min(next));
        if wake < next {
            self.step_process(index, |core, now| core.as_core().handle_timeout(now));
        } else if let Some((_, happening)) = self.agenda.pop_first() {
            self.happen(happening);
        }
        true
    }

    fn schedule(&mut self, time: Duration, process: usize, life: u64, what: What) {
        self.scheduled += 1;
        self.agenda.insert((time, self.scheduled), Happening { process, life, what });
    }

    fn happen(&mut self, Happening { process, life, what }: Happening) {
        match what {
            What::Request(volume, ticket, request) => {
                let store = if volume == Volume::World { &self.store } else { &self.processes[process].disk };
                let (result, delay) = (store.execute(request), pick(&mut self.rng, &self.network.store_latency));
                self.schedule(self.now + delay, process, life, What::Reply(ticket, result));
            }
            _ if life != self.processes[process].life => {}
            What::Packet(packet) => self.step_process(process, |core, now| core.as_core().handle_packet(now, packet)),
            What::Reply(ticket, result) => {
                self.step_process(process, |core, now| core.as_core().handle_store(now, ticket, result))
            }
        }
    }

    /// Gives one core one input, carries out what it asks for, and checks the world.
    pub(super) fn step_process(&mut self, index: usize, input: impl FnOnce(&mut AnyCore, Time)) {
        let process = &mut self.processes[index];
        let Some(core) = &mut process.core else { return };
        let now = process.clock.read(self.now);
        input(core, now);
        let mut touched = Vec::new();
        match core {
            AnyCore::Proxy(proxy) => {
                let connections = self.connections.entry(index).or_default();
                let mut pipes = Pipes { connections, visitors: &mut self.visitors, touched };
                proxy.sweep(now, &mut pipes);
                touched = pipes.touched;
            }
            AnyCore::Coordinator(coordinator) => {
                self.answers.extend(std::iter::from_fn(|| coordinator.poll_answer()));
                self.news.extend(std::iter::from_fn(|| coordinator.poll_news()));
            }
            AnyCore::Sim(sim) => self.owners.note_epochs(sim),
        }
        let outputs: Vec<_> = std::iter::from_fn(|| core.as_core().poll_output()).collect();
        process.wake = process.clock.when(core.as_core().poll_timeout()).max(self.now + STEP);
        let is_sim = process.role == Role::Sim;

        outputs.into_iter().for_each(|output| self.carry_out(index, output));
        touched.into_iter().for_each(|visitor| self.read(visitor));
        if is_sim && !self.visitors.is_empty() {
            let outcome = self.owners.true_copies(sims(&self.processes)).map(|copies| (self.is_whole(), copies));
            let outcome = outcome.and_then(|(is_whole, copies)| self.owners.check(&copies, is_whole));
            self.check(outcome);
        }
    }

    /// Whether the state of every cell is in some sim's memory. Until a killed sim's cells are recovered, it is not.
    fn is_whole(&self) -> bool {
        self.processes.iter().all(|process| process.role != Role::Sim || process.life <= 1) || {
            let held: Vec<_> =
                sims(&self.processes).flat_map(|sim| sim.holdings()).map(|(cell, epoch, _)| (cell, epoch)).collect();
            let coordinator = self.processes.iter().find_map(|process| match &process.core {
                Some(AnyCore::Coordinator(coordinator)) => {
                    Some(coordinator.topology()).filter(|topology| topology.version > 0)
                }
                _ => None,
            });
            coordinator.is_some_and(|topology| {
                topology.cells.iter().all(|(&cell, placement)| held.contains(&(cell, placement.epoch)))
            })
        }
    }

    fn carry_out(&mut self, from: usize, output: Output) {
        match output {
            Output::Send { to, lane, packet } => {
                let to = self.index_of(to.as_str());
                (self.now, to, packet.encode_to_vec()).hash(&mut self.trace);
                for time in self.network.arrivals(self.now, (from, to, lane), &mut self.rng) {
                    self.schedule(time, to, self.processes[to].life, What::Packet(packet.clone()));
                }
            }
            Output::Store { volume, ticket, request } => {
                let delay = pick(&mut self.rng, &self.network.store_latency);
                self.schedule(
                    self.now + delay,
                    from,
                    self.processes[from].life,
                    What::Request(volume, ticket, request),
                );
            }
            Output::Fail(reason) => self.check(Err(format!("{} failed: {reason}", self.processes[from].name))),
        }
    }

    pub(super) fn read(&mut self, id: VisitorId) {
        let visitor = &mut self.visitors[id.0];
        visitor.arrived.hash(&mut self.trace);
        visitor.session.advance(self.now);
        let outcome = visitor.read(&self.owners).map_err(|fault| format!("for {id:?}, {fault}"));
        self.check(outcome);
    }
}
