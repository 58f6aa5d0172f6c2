//! What each process last reported. It is not stored: a new leader knows it all again within a heartbeat.

use pvw_proto::v1;
use pvw_world::{Address, CellId, Member, Role, Time, Topology};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// A name is taken over from another address only once its holder has been silent this long.
const NAME_HELD_FOR: Duration = Duration::from_millis(1500);
/// After its own start, a coordinator gives processes this long to start too before it takes a refusal for a death.
const START_GRACE: Duration = Duration::from_secs(1);
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const REPLACED_REMEMBERED: usize = 256;

#[derive(Debug)]
pub(crate) struct Presence {
    pub member: Member,
    pub heard: Time,
    pub clients: u64,
    /// The cells that a proxy reads, and how many entities a shadow has copies of.
    pub reading: Vec<u64>,
    pub mirrored: u64,
    pub metrics: Vec<v1::Metric>,
    /// The leader takes these. The sim repeats them until they are listed.
    pub accused: Vec<v1::Suspect>,
    /// The leader takes these too: sleeping cells that it has something for.
    pub wanted: Vec<u64>,
    /// The other clusters that a proxy can reach.
    pub peers: Vec<String>,
    inspector_access: Option<v1::InspectorAccess>,
    clock_ns: u64,
    cells: BTreeMap<CellId, v1::CellReport>,
}

#[derive(Debug, Default)]
pub(crate) struct Membership {
    pub present: BTreeMap<String, Presence>,
    /// Silence counts from here at the earliest.
    listening_since: Time,
    /// Incarnations whose late reports must not unseat a successor that is reporting.
    replaced: VecDeque<u64>,
    /// Addresses at which nothing listened when last tried, and when that was.
    refused: BTreeMap<Address, Time>,
    started: Time,
    /// Since when a second process has been claiming each name.
    contested: BTreeMap<String, Time>,
}

/// One that cannot be read counts as empty.
pub(crate) fn survey_in(report: Option<&v1::CellReport>) -> v1::Survey {
    report.and_then(|report| prost::Message::decode(report.survey.clone()).ok()).unwrap_or_default()
}

impl Membership {
    pub fn new(now: Time) -> Self {
        Self { listening_since: now, started: now, ..Self::default() }
    }

    pub fn note_refusal(&mut self, now: Time, address: &Address) {
        self.refused.insert(address.clone(), now);
    }

    pub fn is_refused(&self, address: &Address) -> bool {
        self.refused.contains_key(address)
    }

    /// Its port is closed, which a process that is only slow or paused never causes.
    pub fn has_died(&self, now: Time, member: &Member) -> bool {
        self.is_refused(&member.address) && now - self.started > START_GRACE
    }

    pub fn forget_old(&mut self, now: Time) {
        self.present.retain(|_, presence| now - presence.heard < REMEMBERED_FOR);
        self.refused.retain(|_, at| now - *at < REMEMBERED_FOR);
        self.contested.retain(|_, since| now - *since < NAME_HELD_FOR * 4);
    }

    pub fn mean_clients(&self, topology: &Topology) -> u64 {
        let open = topology.members_in(Role::Proxy).filter(|(_, proxy)| !proxy.draining);
        let counts: Vec<_> = open.filter_map(|(name, _)| self.present.get(name)).map(|proxy| proxy.clients).collect();
        counts.iter().fold(0, |sum: u64, count| sum.saturating_add(*count)) / counts.len().max(1) as u64
    }

    pub fn inspector_accesses(&self, topology: &Topology) -> Vec<v1::InspectorAccess> {
        let open = topology.members_in(Role::Proxy).filter(|(_, proxy)| !proxy.draining);
        let mut proxies: Vec<_> = open.filter_map(|(name, _)| self.present.get(name)).collect();
        proxies.sort_by_key(|proxy| proxy.clients);
        proxies.into_iter().filter_map(|proxy| proxy.inspector_access.clone()).collect()
    }

    /// Counters are summed, and of each gauge the latest is taken.
    pub fn metrics(&self, topology: &Topology) -> Vec<v1::Metric> {
        let mut all = BTreeMap::<&str, v1::Metric>::new();
        for metric in
            topology.members_in(Role::Sim).filter_map(|(name, _)| self.present.get(name)).flat_map(|sim| &sim.metrics)
        {
            let merge = |sum: &mut v1::Metric| match metric.set_at {
                None => sum.value += metric.value,
                later if later > sum.set_at => sum.clone_from(metric),
                _ => {}
            };
            all.entry(&metric.name).and_modify(merge).or_insert_with(|| metric.clone());
        }
        all.into_values().collect()
    }

    /// Why the cell cannot run, or cannot commit.
    pub fn fault_of(&self, topology: &Topology, cell: CellId) -> String {
        topology
            .cells
            .get(&cell)
            .and_then(|placement| self.report_by(&placement.sim, cell))
            .map(|report| report.fault.clone())
            .unwrap_or_default()
    }

    /// The coordinator itself was not listening until now.
    pub fn start_listening(&mut self, now: Time) {
        self.listening_since = now;
    }

    pub fn strike_off(&mut self, name: &str) {
        if let Some(gone) = self.present.remove(name) {
            self.replaced.truncate(REPLACED_REMEMBERED - 1);
            self.replaced.push_front(gone.member.incarnation);
        }
    }

    /// False if the report is not heeded.
    pub fn note(&mut self, now: Time, name: &str, member: Member, report: &v1::Report) -> bool {
        if let Some(known) = self.present.get(name) {
            if known.member.incarnation == member.incarnation {
                if report.clock_ns < known.clock_ns {
                    return false;
                }
            } else if self.replaced.contains(&member.incarnation) && now - known.heard < NAME_HELD_FOR {
                return false;
            } else if known.member.address != member.address
                && now - known.heard < NAME_HELD_FOR
                && !self.is_refused(&known.member.address)
            {
                let since = self.contested.entry(name.into()).or_insert(now);
                if now - *since > NAME_HELD_FOR * 2 {
                    tracing::warn!(
                        "{} calls itself {name:?}, as {} does; give it another --name",
                        member.address,
                        known.member.address
                    );
                    *since = now;
                }
                return false;
            } else {
                self.strike_off(name);
            }
        }
        self.refused.remove(&member.address);
        let cells = report.cells.iter().map(|cell| (CellId(cell.cell), cell.clone())).collect();
        self.present.insert(
            name.into(),
            Presence {
                member,
                heard: now,
                clients: report.clients,
                reading: report.reading.clone(),
                mirrored: report.mirrored,
                metrics: report.metrics.clone(),
                accused: report.accused.clone(),
                wanted: report.wanted.clone(),
                peers: report.peers.clone(),
                inspector_access: report.inspector_access.clone(),
                clock_ns: report.clock_ns,
                cells,
            },
        );
        true
    }

    pub fn silence(&self, now: Time, name: &str) -> Duration {
        now - self.present.get(name).map_or(self.listening_since, |presence| presence.heard.max(self.listening_since))
    }

    fn report_by(&self, sim: &str, cell: CellId) -> Option<&v1::CellReport> {
        self.present.get(sim)?.cells.get(&cell)
    }

    /// What the cell's present owner says of it, once it runs there.
    pub fn of(&self, topology: &Topology, cell: CellId) -> Option<&v1::CellReport> {
        let placement = topology.cells.get(&cell)?;
        let runs = |report: &&v1::CellReport| {
            matches!(report.stage(), v1::Stage::Running | v1::Stage::Closed | v1::Stage::Asleep)
        };
        self.report_by(&placement.sim, cell).filter(|report| report.epoch == placement.epoch.0).filter(runs)
    }

    /// Its owner can store nothing more under this epoch, though the coordinator has granted no other.
    pub fn is_fenced(&self, placement: &pvw_world::Placement, cell: CellId) -> bool {
        let report = self.report_by(&placement.sim, cell);
        report.is_some_and(|report| report.stage() == v1::Stage::Fenced && report.epoch == placement.epoch.0)
    }

    /// The addresses of some sims that are reporting.
    pub fn live_sims(&self, now: Time) -> Vec<String> {
        let live = self.present.values().filter(|it| it.member.role == Role::Sim && now - it.heard < NAME_HELD_FOR);
        live.take(pvw_role::SIMS_OFFERED).map(|it| it.member.address.to_string()).collect()
    }

    pub fn is_warm(&self, sim: &str, cell: CellId) -> bool {
        self.report_by(sim, cell).is_some_and(|report| report.stage() == v1::Stage::Warm)
    }

    /// Whether all at and below `top` run, and have carried out the changes up to `version`.
    pub fn has_settled(&self, topology: &Topology, top: CellId, version: u64) -> bool {
        let cells = topology.tree.subtree(top);
        let is_merging =
            topology.cells.values().any(|placement| placement.successor_cell.is_some_and(|it| cells.contains(&it)));
        !is_merging && cells.iter().all(|&cell| self.of(topology, cell).is_some_and(|report| report.settled >= version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_heeded(membership: &mut Membership, ms: u64, seed: u64) -> bool {
        let member = pvw_role::Identity { seed, ..Default::default() }.member(Role::Sim);
        membership.note(Time::ZERO + Duration::from_millis(ms), "sim", member, &v1::Report::default())
    }

    #[test]
    fn a_late_report_of_a_process_that_has_ended_does_not_unseat_its_successor() {
        let mut membership = Membership::default();
        assert!(is_heeded(&mut membership, 0, 1));
        membership.strike_off("sim");
        assert_eq!([(50, 2), (100, 1)].map(|(ms, life)| is_heeded(&mut membership, ms, life)), [true, false]);
    }

    #[test]
    fn a_process_that_was_unseated_by_a_dead_one_gets_its_name_back() {
        let (mut membership, reports) = (Membership::default(), [(0, 2), (50, 1), (500, 2), (2000, 2)]);
        assert_eq!(reports.map(|(ms, life)| is_heeded(&mut membership, ms, life)), [true, true, false, true]);
    }
}
