//! One term of leading: takes each change from a draft through Raft and the store to the cluster.

use crate::admin::AdminQueue;
use crate::changes::Draft;
use crate::collector::Collector;
use crate::consensus::Consensus;
use crate::homes::HomeBalance;
use crate::membership::Membership;
use crate::partitioner::Partitioner;
use crate::peers::{FRESH_FOR, Peers};
use crate::shadowing::Shadowing;
use pvw_proto::{Message, v1};
use pvw_role::settings::millis;
use pvw_role::{Post, Settings};
use pvw_store::Archive;
use pvw_world::{Address, Role, Secret, Tick, Time, Topology};
use std::sync::Arc;
use std::time::Duration;

/// A new world waits this long after its first sim, so that its homes spread over those that start together.
pub(crate) const FOUNDING_WAIT: Duration = Duration::from_millis(150);

/// Each draft looks at every cell and member, and a large fleet's reports would call for one every millisecond. So after one that
/// changes nothing, the next waits this long for each beyond the first few.
const REST_FOR_EACH: Duration = Duration::from_micros(500);
const WITHOUT_REST: usize = 64;

/// What a leader uses of its coordinator during one step.
pub(crate) struct LeaderContext<'a> {
    pub now: Time,
    pub address: &'a Address,
    pub settings: &'a Settings,
    pub tick: Tick,
    pub secret: Secret,
    pub takes_over: bool,
    /// The world is still in format 1.
    pub is_migrating: bool,
    pub consensus: &'a mut Consensus,
    pub peers: &'a Peers,
    pub membership: &'a mut Membership,
    pub post: &'a mut Post,
    pub rng: &'a mut fastrand::Rng,
}

#[derive(Debug)]
pub(crate) struct Leader {
    pub term: u64,
    pub archive: Archive,
    pub admin_queue: AdminQueue,
    partitioner: Partitioner,
    homes: HomeBalance,
    collector: Collector,
    shadowing: Shadowing,
    pub next_draft: Time,
    /// The version that the cluster has been sent.
    published: Option<Arc<Topology>>,
    has_proposed: bool,
    found_at: Option<Time>,
    /// Since when it has been asking whether the store's last cluster still runs.
    probing_since: Option<Time>,
    next_probe: Time,
}

impl Leader {
    pub fn new(term: u64) -> Self {
        let (admin_queue, partitioner, homes, collector, shadowing) = Default::default();
        Self {
            term,
            archive: Archive::new(term),
            admin_queue,
            partitioner,
            homes,
            collector,
            shadowing,
            next_draft: Time::ZERO,
            published: None,
            has_proposed: false,
            found_at: None,
            probing_since: None,
            next_probe: Time::ZERO,
        }
    }

    /// The latest that is both committed and stored, and so in effect.
    pub fn topology(&self) -> Option<&Topology> {
        self.published.as_deref().filter(|published| published.version > 0)
    }

    /// Starts the next stage of the change under way, or else drafts the next change. An error is fatal.
    pub fn step(&mut self, context: &mut LeaderContext<'_>) -> Result<(), String> {
        if let Some(stored) =
            self.archive.latest.as_ref().filter(|_| context.consensus.can_propose() && !self.archive.is_busy())
        {
            check_store(stored, context)?;
            if let Some((_, error)) =
                self.archive.damaged.as_ref().filter(|(version, _)| *version > context.consensus.committed.version)
            {
                return Err(error.to_string());
            }
            let (order, version) =
                (stored.version.cmp(&context.consensus.committed.version), context.consensus.committed.version);
            if order.is_eq() {
                self.publish(context);
            }
            match order {
                std::cmp::Ordering::Greater => self.adopt(context),
                _ if !self.collector.start(context.now, version, &mut self.archive, context.rng) => {}
                std::cmp::Ordering::Less => self.store(context),
                std::cmp::Ordering::Equal => self.draft(context),
            }
        }
        let Some(topology) = self.archive.latest.as_ref() else { return Ok(()) };
        if self.admin_queue.answer_finished(context.now, topology, context.membership, context.consensus.voters()) {
            topology
                .members_in(Role::Sim)
                .for_each(|(_, sim)| context.post.send(&sim.address, Message::WantReport(v1::WantReport {})));
        }
        Ok(())
    }

    /// The store is ahead of the log, which has been lost. Its own coordinators are asked first whether they still run.
    fn adopt(&mut self, context: &mut LeaderContext<'_>) {
        let Some(stored) = &self.archive.latest else { return };
        let former = stored.members_in(Role::Coordinator).map(|(_, member)| &member.address);
        let former: Vec<_> = former
            .filter(|&address| {
                address != context.address && !context.peers.is_at(address) && !context.membership.is_refused(address)
            })
            .collect();
        if former.is_empty() || context.now - *self.probing_since.get_or_insert(context.now) > FRESH_FOR {
            return context.consensus.propose(v1::Topology::new(stored, 0));
        } else if context.now < self.next_probe {
            return;
        }
        self.next_probe = context.now + FRESH_FOR / 8;
        let hello =
            v1::Hello { group: context.consensus.group().unwrap_or_default(), probe: true, ..Default::default() };
        former.into_iter().for_each(|address| context.post.send(address, Message::Hello(hello.clone())));
    }

    fn store(&mut self, context: &LeaderContext<'_>) {
        if let Some((version, _)) = &self.archive.damaged {
            tracing::warn!(
                "version {version} of the topology is damaged in the store, so it is stored anew from the Raft log"
            );
        }
        self.archive.store(context.consensus.committed.clone());
    }

    /// Whoever lacks what the changes go on from asks for it.
    fn publish(&mut self, context: &mut LeaderContext<'_>) {
        let topology = &context.consensus.committed;
        let message = match self.published.as_ref() {
            _ if context.is_migrating => return,
            Some(before) if before.version == topology.version => return,
            Some(before) => v1::Topology::since(before, topology),
            None => v1::Topology::new(topology, topology.spaces.revision()),
        };
        self.published = Some(topology.clone());
        let members = topology.members.values().filter(|member| member.role != Role::Coordinator);
        members.for_each(|member| context.post.send(&member.address, Message::Topology(message.clone())));
    }

    fn draft(&mut self, context: &mut LeaderContext<'_>) {
        let LeaderContext { now, settings, consensus, peers, membership, .. } = context;
        if *now < self.next_draft && !self.admin_queue.has_queued() {
            return;
        }
        if let Some(change) =
            self.admin_queue.next_removal(*now, consensus, peers).or_else(|| peers.next_change(*now, consensus))
        {
            return consensus.propose_change(&change);
        }
        let (current, has_sim) =
            (&consensus.committed, membership.present.values().any(|presence| presence.member.takes_cells()));
        if current.version == 0 && (!has_sim || *now < *self.found_at.get_or_insert(*now + FOUNDING_WAIT)) {
            return;
        }
        let mut draft = Draft::after(current);
        if let Some(presence) = membership.present.values().next() {
            draft.topology.game.clone_from(&presence.member.build.game);
        }
        // All spaces are stored anew, which makes good any segment that is damaged.
        if !self.has_proposed || Some(current.group) != consensus.group() {
            draft.topology.space_segments.clear();
        }
        draft.claim_store(&settings.cluster.name, consensus.group().unwrap_or_default());
        let accused = membership.present.values_mut().flat_map(|presence| std::mem::take(&mut presence.accused));
        accused.for_each(|suspect| draft.quarantine(suspect.into(), context.tick));
        draft.admit(*now, membership);
        if current.version == 0 {
            draft.found_world(context.rng.u64(1..));
        }
        draft.bring_up_to_date(context.secret);
        draft.drop_dead(*now, membership, millis(settings.failover.timeout_ms));
        draft.note_journals(membership);
        draft.advance_cells(membership);
        draft.grant_ids(membership);
        draft.tend_spaces(membership);
        draft.note_peers(membership);
        draft.note_blocked_sends(membership);
        if let Some(top) = self.admin_queue.draft(*now, membership, &mut draft) {
            self.partitioner.note_reshaped(&draft.topology, top);
        }
        if draft.is_empty() {
            self.partitioner.step(*now, current, membership, settings, &mut draft);
        }
        if draft.is_empty() {
            self.homes.step(*now, membership, &settings.partition, &mut draft);
        }
        self.collector.step(*now, current, membership, &mut self.archive, &mut draft);
        self.shadowing.step(*now, membership, &settings.shadow, &mut draft);
        match draft.finish() {
            Some(next) => {
                self.has_proposed = true;
                consensus.propose(v1::Topology::since(&consensus.committed, &next));
            }
            None => {
                self.next_draft = *now
                    + REST_FOR_EACH * (current.cells.len() + current.members.len()).saturating_sub(WITHOUT_REST) as u32
            }
        }
    }
}

fn check_store(stored: &Topology, context: &LeaderContext<'_>) -> Result<(), String> {
    let (committed, name) = (&context.consensus.committed, &context.settings.cluster.name);
    if stored.world != committed.world && (stored.version > 0 && committed.version > 0 || committed.version > 1) {
        return Err(
            "the coordinator's directory and the store belong to different worlds; check --data and --store".into()
        );
    }
    let is_anothers = Some(stored.group) != context.consensus.group() && stored.version >= committed.version;
    let owner = match &context.peers.stranger {
        _ if stored.version == 0 || context.takes_over => return Ok(()),
        _ if stored.cluster != *name => {
            format!("the cluster named {:?}, and cluster.name here is {name:?}", stored.cluster)
        }
        Some((address, group)) if is_anothers && *group == stored.group => {
            format!("a cluster that is running at {address}")
        }
        _ if is_anothers && committed.version > 0 && stored.group != committed.group => {
            "a cluster that has taken it over from this one".into()
        }
        _ => return Ok(()),
    };
    Err(format!("the store belongs to {owner}; use another store, or stop that cluster and pass --take-over"))
}
