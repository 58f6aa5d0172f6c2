//! The other coordinators: finding them, founding a group with them, and giving each that turns up its vote.

use crate::consensus::Consensus;
use pvw_proto::v1;
use pvw_world::{Address, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Hellos come twice a second.
pub(crate) const FRESH_FOR: Duration = Duration::from_millis(1200);
const VOTERS_MAX: usize = 9;

#[derive(Debug)]
struct Peer {
    id: u64,
    group: u64,
    address: Address,
    heard: Time,
}

#[derive(Debug, Default)]
pub(crate) struct Peers {
    pub discovered: Vec<Address>,
    by_name: BTreeMap<String, Peer>,
    /// A coordinator of another group that has answered, and that group.
    pub stranger: Option<(Address, u64)>,
}

impl Peers {
    pub fn note(&mut self, now: Time, from: &Address, hello: v1::Hello, own_group: u64) {
        if hello.group != 0 && own_group != 0 && hello.group != own_group {
            self.stranger = Some((from.clone(), hello.group));
        } else if !hello.probe && !self.fresh(now).any(|(name, holder)| *name == hello.name && holder.address != *from)
        {
            self.by_name
                .insert(hello.name, Peer { id: hello.id, group: hello.group, address: from.clone(), heard: now });
        }
    }

    pub fn address_of(&self, id: u64) -> Option<&Address> {
        self.by_name.values().find(|peer| peer.id == id).map(|peer| &peer.address)
    }

    pub fn is_at(&self, address: &Address) -> bool {
        self.by_name.values().any(|peer| peer.address == *address)
    }

    fn fresh(&self, now: Time) -> impl Iterator<Item = (&String, &Peer)> + Clone {
        self.by_name.iter().filter(move |(_, peer)| now - peer.heard < FRESH_FOR)
    }

    pub fn is_alive(&self, now: Time, name: &str) -> bool {
        self.fresh(now).any(|(other, _)| other == name)
    }

    pub fn addresses(&self, now: Time) -> BTreeSet<Address> {
        self.fresh(now).map(|(_, peer)| &peer.address).chain(&self.discovered).cloned().collect()
    }

    /// Once `voters` blank coordinators have met, and none has met a group, the first by name founds one.
    pub fn should_found(&self, now: Time, name: &str, voters: usize) -> bool {
        self.fresh(now).count() + 1 >= voters
            && self.fresh(now).all(|(other, peer)| peer.group == 0 && name < other.as_str())
    }

    /// A newcomer learns first. Once it has caught up, any former self of its name goes, and then it gets its vote.
    pub fn next_change(&self, now: Time, consensus: &Consensus) -> Option<v1::VoterChange> {
        let voters = consensus.voters();
        let change = |voter: v1::Voter, remove| Some(v1::VoterChange { voter: Some(voter), remove });
        for learner in voters.iter().filter(|voter| voter.learner) {
            let former = voters.iter().find(|other| other.name == learner.name && !other.learner);
            if self.by_name.get(&learner.name).is_some_and(|peer| peer.id != learner.id) {
                return change(learner.clone(), true);
            } else if consensus.has_caught_up(learner.id) && former.is_none_or(|former| former.id != consensus.id) {
                return change(
                    former.cloned().unwrap_or(v1::Voter { learner: false, ..learner.clone() }),
                    former.is_some(),
                );
            }
        }
        let is_new = |peer: &Peer| voters.len() < VOTERS_MAX && voters.iter().all(|voter| voter.id != peer.id);
        let (name, peer) = self.fresh(now).find(|(_, peer)| is_new(peer))?;
        change(v1::Voter { id: peer.id, name: name.clone(), learner: true }, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_passes_to_another_address_only_once_its_holder_is_silent() {
        let mut peers = Peers::default();
        let holders = [(0, "a", 1), (1000, "b", 2), (2000, "b", 2)].map(|(ms, address, id)| {
            let hello = v1::Hello { name: "c3".into(), id, ..Default::default() };
            peers.note(Time::ZERO + Duration::from_millis(ms), &address.into(), hello, 7);
            peers.by_name["c3"].id
        });
        assert_eq!(holders, [1, 1, 2]);
    }
}
