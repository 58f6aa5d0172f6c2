//! Routes the coordinator's inputs, and takes each change from a draft through Raft and the store to the cluster.

use crate::admin::{Answer, Call, CallError, CallId, Desk};
use crate::census::Census;
use crate::changes::Draft;
use crate::consensus::{self, Consensus};
use crate::partitioner::Partitioner;
use crate::views;
use pvw_proto::{Message, v1};
use pvw_role::settings::millis;
use pvw_role::{Core, GridClock, Identity, Meter, Output, Post, REPORT_EVERY, Settings, Volume, earliest};
use pvw_store::{Archive, Reply, StoreError, Ticket};
use pvw_world::{Address, DVec3, Member, Pose, Role, Tick, Time, Topology};
use std::collections::VecDeque;
use std::time::Duration;

/// A new world waits this long after its first sim, so that its homes spread over those that start together.
const FOUNDING_WAIT: Duration = Duration::from_millis(150);

/// For those who watch through the admin API.
#[derive(Clone, Debug)]
pub enum News {
    Tree(v1::WatchTreeResponse),
    Load(v1::WatchLoadResponse),
}

pub struct Coordinator {
    identity: Identity,
    settings: Settings,
    meter: Box<dyn Meter>,
    clock: GridClock,
    consensus: Consensus,
    archive: Archive,
    /// The latest that is both committed and stored, and so in effect.
    topology: Topology,
    census: Census,
    partitioner: Partitioner,
    desk: Desk,
    found_at: Option<Time>,
    next_round: Time,
    post: Post,
    outputs: VecDeque<Output>,
    news: VecDeque<News>,
}

impl Coordinator {
    /// The grid starts at `first_tick`, and jumps to that of any process that is further on.
    pub fn new(now: Time, identity: Identity, settings: Settings, first_tick: Tick, meter: Box<dyn Meter>) -> Self {
        let tick_ns = millis(settings.world.tick_ms).as_nanos() as u64;
        let mut census = Census::default();
        census.start_listening(now);
        Self {
            identity,
            settings,
            meter,
            clock: GridClock::new(now, v1::WorldTime { tick: first_tick.0, phase_ns: 0, tick_ns }),
            consensus: Consensus::new(),
            archive: Archive::new(consensus::TICKET_OWNER + 1),
            topology: Topology::default(),
            census,
            partitioner: Partitioner::default(),
            desk: Desk::default(),
            found_at: None,
            next_round: now,
            post: Post::default(),
            outputs: VecDeque::new(),
            news: VecDeque::new(),
        }
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    pub fn clock(&self) -> &GridClock {
        &self.clock
    }

    /// The answer comes from [`poll_answer`](Self::poll_answer).
    pub fn call(&mut self, now: Time, id: CallId, call: Call) {
        let (topology, census) = (&self.topology, &self.census);
        let answer = match call {
            Call::Nodes => {
                let (name, address) = (self.identity.name.clone(), self.identity.address.to_string());
                let this = v1::Node { name, address, role: v1::Role::Coordinator.into(), ..Default::default() };
                Ok(Answer::Nodes(v1::ListNodesResponse {
                    nodes: [vec![this], views::nodes(now, topology, census)].concat(),
                }))
            }
            _ if topology.version == 0 => Err(CallError::Unavailable("the world is not up yet; it needs a sim".into())),
            Call::Tree => Ok(Answer::Tree(views::tree(topology, census))),
            Call::Locate(request) => {
                let point = DVec3::from(request.point.unwrap_or_default());
                let cell = || views::cell(topology, census, topology.tree.locate(point));
                let checked = Pose::at(point).check().map_err(|fault| CallError::Refused(fault.to_string()));
                checked.map(|()| Answer::Locate(v1::LocateResponse { cell: cell() }))
            }
            change => {
                self.desk.queue(now, id, change);
                return self.step(now);
            }
        };
        self.desk.answers.push_back((id, answer));
    }

    pub fn poll_answer(&mut self) -> Option<(CallId, Result<Answer, CallError>)> {
        self.desk.answers.pop_front()
    }

    pub fn poll_news(&mut self) -> Option<News> {
        self.news.pop_front()
    }

    fn receive_report(&mut self, now: Time, from: &Address, report: v1::Report) {
        let Some((name, member)) = report.member.as_ref().and_then(|member| Some((&member.name, member.to_member()?)))
        else {
            return;
        };
        if member.role == Role::Sim {
            self.found_at.get_or_insert(now + FOUNDING_WAIT);
        }
        if !self.census.note(now, name, member, &report) {
            return;
        }
        report.time.into_iter().for_each(|time| self.clock.catch_up(now, time));
        self.post.send(from, Message::Beat(v1::Beat { echo_ns: report.clock_ns, time: Some(self.clock.read(now)) }));
        self.offer_topology(from, report.topology);
        self.news.push_back(News::Load(views::load(report)));
    }

    fn offer_topology(&mut self, to: &Address, they_have: u64) {
        if they_have < self.topology.version {
            self.post.send(to, Message::Topology((&self.topology).into()));
        }
    }

    /// Starts the next stage of the change under way, or else drafts the next change.
    fn step(&mut self, now: Time) {
        // If this process was the one that stalled, the others' silence means nothing.
        if now - self.next_round > REPORT_EVERY {
            self.census.start_listening(now);
        }
        if let Some(stored) =
            self.archive.latest.as_ref().filter(|_| self.consensus.can_propose() && !self.archive.is_busy())
        {
            let committed = &self.consensus.committed;
            if stored.world != committed.world && (stored.version > 0 && committed.version > 0 || committed.version > 1)
            {
                let reason =
                    "the coordinator's directory and the store belong to different worlds; check --data and --store";
                self.outputs.push_back(Output::Fail(reason.into()));
            } else if stored.version > committed.version {
                self.consensus.propose(stored);
            } else if stored.version < committed.version {
                self.archive.store(committed);
            } else {
                self.publish();
                self.draft(now);
            }
        }
        if self.desk.answer_finished(now, &self.topology, &self.census) {
            self.topology
                .members_in(Role::Sim)
                .for_each(|(_, sim)| self.post.send(&sim.address, Message::WantReport(v1::WantReport {})));
        }
        while let Some((ticket, request)) = self.consensus.poll_request(now) {
            self.outputs.push_back(Output::Store { volume: Volume::Local, ticket, request });
        }
        while let Some((ticket, request)) = self.archive.poll_request(now) {
            self.outputs.push_back(Output::Store { volume: Volume::World, ticket, request });
        }
    }

    fn publish(&mut self) {
        if self.topology.version == self.consensus.committed.version {
            return;
        }
        let before = std::mem::replace(&mut self.topology, self.consensus.committed.clone());
        if before.version > 0
            && (before.tree != self.topology.tree || before.members.len() > self.topology.members.len())
        {
            tracing::info!("{}", self.topology.reason);
        } else {
            tracing::debug!("{}", self.topology.reason);
        }
        let message = Message::Topology((&self.topology).into());
        self.topology.members.values().for_each(|member| self.post.send(&member.address, message.clone()));
        let tree = Some(views::tree(&self.topology, &self.census));
        self.news.push_back(News::Tree(v1::WatchTreeResponse { tree, reason: self.topology.reason.clone() }));
    }

    fn draft(&mut self, now: Time) {
        let is_new = self.topology.version == 0;
        if is_new && self.found_at.is_none_or(|at| now < at) {
            return;
        }
        let mut draft = Draft::after(&self.topology);
        draft.admit(&self.census);
        if is_new {
            draft.found_world(fastrand::Rng::with_seed(self.identity.seed).u64(1..));
        }
        draft.drop_silent(now, &mut self.census, millis(self.settings.failover.timeout_ms));
        draft.advance_cells(&self.census);
        if let Some(top) = self.desk.draft(&self.census, &mut draft) {
            self.partitioner.note_reshaped(&draft.topology, top);
        }
        if draft.is_empty() {
            self.partitioner.step(now, &self.topology, &self.census, &self.settings.partition, &mut draft);
        }
        if let Some(next) = draft.finish() {
            self.consensus.propose(&next);
        }
    }

    fn report_own_load(&mut self, now: Time) {
        let Identity { name, address, seed } = &self.identity;
        let member = Member { role: Role::Coordinator, address: address.clone(), incarnation: *seed, draining: false };
        let (cpu, process) = self.meter.process();
        self.news.push_back(News::Load(views::load(v1::Report {
            member: Some(v1::Member::new(name, &member)),
            clock_ns: now.as_nanos(),
            process,
            process_cpu_us: cpu.as_micros() as u64,
            ..Default::default()
        })));
    }
}

impl Core for Coordinator {
    fn handle_packet(&mut self, now: Time, packet: v1::Packet) {
        let from = Address::from(packet.from.as_str());
        if packet.world != 0 && packet.world != self.topology.world {
            if self.topology.world != 0 {
                tracing::warn!("ignoring {from}, which belongs to another world");
            }
            return;
        }
        for message in packet.envelopes.into_iter().filter_map(|envelope| envelope.message) {
            match message {
                Message::Report(report) => self.receive_report(now, &from, report),
                Message::WantTopology(want) => self.offer_topology(&from, want.newer_than),
                _ => {}
            }
        }
        self.step(now);
    }

    fn handle_store(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) {
        let outcome = if ticket.owner == consensus::TICKET_OWNER {
            self.consensus
                .handle(now, ticket, result)
                .map_err(|error| format!("in the coordinator's directory, {error}"))
        } else {
            self.archive.handle(now, ticket, result)
        };
        match outcome {
            Ok(()) => self.step(now),
            Err(reason) => self.outputs.push_back(Output::Fail(reason)),
        }
    }

    fn handle_timeout(&mut self, now: Time) {
        self.step(now);
        if self.next_round <= now {
            self.next_round = now + if self.topology.version == 0 { FOUNDING_WAIT / 3 } else { REPORT_EVERY };
            self.report_own_load(now);
        }
    }

    fn poll_output(&mut self) -> Option<Output> {
        self.post
            .poll(&self.identity.address, self.topology.world, self.topology.version)
            .or_else(|| self.outputs.pop_front())
    }

    fn poll_timeout(&self) -> Time {
        earliest([self.consensus.poll_timeout(), self.archive.poll_timeout()])
            .map_or(self.next_round, |due| due.min(self.next_round))
    }
}
