//! A sim's or a proxy's part in the cluster: reporting to the coordinator, and keeping the time and the topology.

use crate::{GridClock, Meter, Output, Post};
use pvw_proto::{Message, v1};
use pvw_world::{Address, Member, Role, Time, Topology};
use std::time::Duration;

pub const REPORT_EVERY: Duration = Duration::from_millis(500);
/// How often it reports until it has been admitted, and asks again for a topology that it lacks.
const ASK_EVERY: Duration = Duration::from_millis(50);
const COMPLAIN_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    /// Where the other processes reach this one.
    pub address: Address,
    /// Different at each start. All of a core's randomness comes from it.
    pub seed: u64,
}

#[derive(Debug)]
pub struct Uplink {
    pub name: String,
    pub member: Member,
    pub topology: Topology,
    /// `None` until the coordinator has answered.
    pub clock: Option<GridClock>,
    pub post: Post,
    coordinators: Vec<Address>,
    newest_heard_of: u64,
    next_report: Time,
    next_request: Time,
    /// When to say that the coordinator is silent, unless that has been said.
    complain_at: Option<Time>,
}

impl Uplink {
    pub fn new(now: Time, role: Role, identity: Identity, coordinators: Vec<Address>) -> Self {
        let incarnation = fastrand::Rng::with_seed(identity.seed).u64(..);
        Self {
            name: identity.name,
            member: Member { role, address: identity.address, incarnation, draining: false },
            topology: Topology::default(),
            clock: None,
            post: Post::default(),
            coordinators,
            newest_heard_of: 0,
            next_report: now,
            next_request: now,
            complain_at: Some(now + COMPLAIN_AFTER),
        }
    }

    /// The topology names this very process, and not a former one of its name.
    pub fn is_admitted(&self) -> bool {
        let listed = self.topology.members.get(&self.name);
        self.clock.is_some() && listed.is_some_and(|listed| listed.incarnation == self.member.incarnation)
    }

    /// Deals with what concerns the uplink, and returns the sender and the other messages.
    pub fn receive(&mut self, now: Time, packet: v1::Packet) -> (Address, Vec<Message>) {
        let (from, mut rest) = (Address::from(packet.from.as_str()), Vec::new());
        if packet.world != 0 && self.topology.world != 0 && packet.world != self.topology.world {
            tracing::warn!("ignoring {from}, which belongs to another world");
            return (from, rest);
        }
        for message in packet.envelopes.into_iter().filter_map(|envelope| envelope.message) {
            match message {
                Message::Beat(v1::Beat { echo_ns, time: Some(time) }) => {
                    let clock = self.clock.get_or_insert_with(|| GridClock::new(now, time));
                    clock.follow(Time::from_nanos(echo_ns), now, time);
                    if self.complain_at.replace(now + COMPLAIN_AFTER).is_none() {
                        tracing::info!("the coordinator answers");
                    }
                }
                Message::Topology(newer) if newer.version > self.topology.version => {
                    if let Some(topology) = newer.into_topology() {
                        self.topology = topology;
                    }
                }
                Message::WantTopology(want) if want.newer_than < self.topology.version => {
                    self.post.send(&from, Message::Topology((&self.topology).into()));
                }
                Message::WantReport(_) => self.report_soon(),
                Message::Beat(_) | Message::Topology(_) | Message::WantTopology(_) => {}
                message => rest.push(message),
            }
        }
        self.newest_heard_of = self.newest_heard_of.max(packet.topology).max(self.topology.version);
        if packet.topology > self.topology.version && self.next_request <= now {
            self.next_request = now + ASK_EVERY;
            self.post.send(&from, Message::WantTopology(v1::WantTopology { newer_than: self.topology.version }));
        }
        (from, rest)
    }

    pub fn next_report(&self) -> Time {
        self.next_report
    }

    /// The coordinator is waiting for something that has just happened.
    pub fn report_soon(&mut self) {
        self.next_report = Time::ZERO;
    }

    /// Sends what the role has put in `report`, with all that every role reports.
    pub fn report(&mut self, now: Time, meter: &dyn Meter, report: v1::Report) {
        let (cpu, process) = meter.process();
        let report = v1::Report {
            member: Some(v1::Member::new(&self.name, &self.member)),
            clock_ns: now.as_nanos(),
            time: self.clock.as_ref().map(|clock| clock.read(now)),
            process,
            process_cpu_us: cpu.as_micros() as u64,
            topology: self.topology.version,
            ..report
        };
        for coordinator in &self.coordinators {
            self.post.send(coordinator, Message::Report(report.clone()));
        }
        if self.complain_at.take_if(|at| *at <= now).is_some() {
            let addresses: Vec<_> = self.coordinators.iter().map(Address::as_str).collect();
            tracing::warn!("no answer from a coordinator at {}; still trying", addresses.join(", "));
        }
        self.next_report =
            now + if self.is_admitted() || self.complain_at.is_none() { REPORT_EVERY } else { ASK_EVERY };
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.post.poll(&self.member.address, self.topology.world, self.newest_heard_of)
    }
}
