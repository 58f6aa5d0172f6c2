//! Keeps builds that cannot work together out of one cluster, and moves the world on to a newer format when asked.

use crate::changes::Draft;
use crate::membership::Membership;
use crate::peers::FRESH_FOR;
use pvw_proto::{Message, v1};
use pvw_role::{Post, REPORT_EVERY};
use pvw_world::{Address, Build, Member, Time, Topology};

pub(crate) fn is_listed(topology: &Topology, name: &str, member: &Member) -> bool {
    topology.members.get(name).is_some_and(|listed| listed.incarnation == member.incarnation)
}

/// Why a newcomer of this build cannot be beside `other`, if it cannot.
pub(crate) fn clash(newcomer: &Build, name: &str, other: &Build) -> Option<String> {
    Some(format!("this process runs {newcomer}, and {name:?} runs {other}: {}", newcomer.clash_with(other)?))
}

pub(crate) fn format_fault(newcomer: &Build, topology: &Topology) -> Option<String> {
    (newcomer.format < topology.format).then(|| {
        format!(
            "the world is stored in format {}, and this build knows only up to {}; use a newer one, or restore a backup \
             from before the upgrade was finalized",
            topology.format, newcomer.format
        )
    })
}

/// Only those that still report count, so that a stopped world can start again as any build.
pub(crate) fn why_unfit(
    now: Time,
    name: &str,
    newcomer: &Build,
    topology: &Topology,
    membership: &Membership,
) -> Option<String> {
    let mut running =
        membership.present.iter().filter(|(other, it)| *other != name && now - it.heard <= REPORT_EVERY * 2);
    format_fault(newcomer, topology)
        .or_else(|| running.find_map(|(other, it)| clash(newcomer, other, &it.member.build)))
}

/// No build writes format 1 any longer, so a newer one takes such a world only once all its processes have ended.
pub(crate) fn needs_migration(own: &Build, topology: &Topology) -> bool {
    topology.format == 1 && own.format > 1
}

/// Only the release has a topology of format 1 to give.
pub(crate) fn survivor_fault(own: &Build, from: &Address, topology: &v1::Topology) -> Option<String> {
    (topology.format == 1 && own.format > 1).then(|| {
        format!("a process of pvw 0.1.0 still runs this world at {from}, so nothing was changed; stop all of them, and then start this build")
    })
}

/// Asks the processes that a topology of format 1 lists whether they still run.
#[derive(Debug, Default)]
pub(crate) struct Survivors {
    asking_since: Option<Time>,
    next_ask: Option<Time>,
}

impl Survivors {
    /// While this is true, nothing may be written.
    pub fn are_possible(
        &mut self,
        now: Time,
        old: Option<&Topology>,
        own: &Address,
        membership: &Membership,
        post: &mut Post,
    ) -> bool {
        let listed = old.into_iter().flat_map(|old| old.members.values()).map(|member| &member.address);
        let mut listed = listed.filter(|&address| address != own && !membership.is_refused(address)).peekable();
        if listed.peek().is_none() || now - *self.asking_since.get_or_insert(now) > FRESH_FOR {
            self.next_ask = None;
        } else if self.next_ask.is_none_or(|due| due <= now) {
            self.next_ask = Some(now + FRESH_FOR / 8);
            listed.for_each(|address| post.send(address, Message::WantTopology(v1::WantTopology::default())));
        }
        self.next_ask.is_some()
    }

    /// `Some` while it is asking.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.next_ask
    }
}

impl Draft {
    /// The newest that every process can read.
    pub fn common_format(&self) -> u32 {
        self.topology.members.values().map(|member| member.build.format).min().unwrap_or(self.topology.format)
    }

    pub fn finalize_upgrade(&mut self) -> Result<v1::FinalizeUpgradeResponse, String> {
        let (from, to, members) = (self.topology.format, self.common_format(), &self.topology.members);
        if members.values().any(|member| member.build.format > to) {
            let older = members.iter().filter(|(_, member)| member.build.format == to).map(|(name, _)| name.as_str());
            return Err(format!(
                "these know only format {to}, so upgrade them first: {}",
                Vec::from_iter(older).join(", ")
            ));
        }
        if to > from {
            self.topology.format = to;
            self.because(format!("the world is stored in format {to} from now on"));
        }
        Ok(v1::FinalizeUpgradeResponse { previous_format: from, format: self.topology.format })
    }
}
