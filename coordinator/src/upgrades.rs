//! Keeps builds that cannot work together out of one cluster, and moves the world on to a newer format when asked.

use crate::changes::Draft;
use crate::membership::Membership;
use pvw_proto::v1;
use pvw_role::REPORT_EVERY;
use pvw_world::{Build, Member, Time, Topology};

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
