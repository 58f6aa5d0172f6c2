//! Collects the garbage that no cell owns, and raises the floor so that cells can collect theirs.
//!
//! A round makes a new marker, waits until every cell goes by it, and has the store swept. Whoever still goes by an old
//! marker can then confirm nothing, however long it was paused, so the seals that fenced it are not needed.

use crate::changes::Draft;
use crate::membership::Membership;
use crate::upgrades::is_listed;
use pvw_store::{Archive, Sweep};
use pvw_world::{CellId, Marker, Role, Time, Topology};
use std::sync::Arc;
use std::time::Duration;

const ROUND_EVERY: Duration = Duration::from_secs(10);

/// From the third on, each has the version that brought the marker.
#[derive(Debug, Default)]
enum Stage {
    #[default]
    Due,
    Marking,
    Publishing(u64),
    /// With the cells that may not follow that topology yet, or may need a tombstone.
    Waiting(u64, Arc<Topology>, Vec<CellId>),
    /// With the version that the sweep goes by.
    Sweeping(u64, u64),
    /// Until the version with the new floor is stored.
    Finishing(u64),
    Idle,
}

#[derive(Debug, Default)]
pub(crate) struct Collector {
    stage: Stage,
    began: Time,
    /// How many cells had ever retired when the last sweep began, but for a constant.
    retired: u64,
    /// The last topology that it has looked at.
    seen: Arc<Topology>,
    /// No sim has gone since this round began, and none had before it since the one before. A new term cannot know.
    is_intact: bool,
    was_intact: bool,
}

fn has_lost_a_sim(before: &Topology, now: &Topology) -> bool {
    before.version != now.version && before.members_in(Role::Sim).any(|(name, sim)| !is_listed(now, name, sim))
}

fn retired_in(topology: &Topology) -> u64 {
    let awake = topology.tree.spaces().count();
    topology.next_cell.0.wrapping_sub((topology.cells.len() + topology.spaces.count() - awake) as u64)
}

impl Collector {
    /// A term begins with a round, since a repair or a restore leaves no marker. Says whether it has made its first.
    pub fn start(&mut self, now: Time, version: u64, archive: &mut Archive, rng: &mut fastrand::Rng) -> bool {
        if let Stage::Due = self.stage {
            (self.stage, self.began, self.was_intact) =
                (Stage::Marking, now, std::mem::replace(&mut self.is_intact, true));
            archive.mark(Marker { version, nonce: rng.u64(..) });
        }
        archive.marked.is_some()
    }

    /// `current` is stored, and `draft` follows it.
    pub fn step(
        &mut self,
        now: Time,
        current: &Arc<Topology>,
        membership: &Membership,
        archive: &mut Archive,
        draft: &mut Draft,
    ) {
        let wants_floor =
            |cell: &CellId| membership.of(current, *cell).is_some_and(|report| report.floor > current.floor);
        self.is_intact &= !has_lost_a_sim(&self.seen, current);
        self.seen = current.clone();
        self.stage = match std::mem::take(&mut self.stage) {
            Stage::Marking if archive.marked != current.marker => {
                draft.topology.marker = archive.marked;
                draft.because("garbage is being collected".into());
                Stage::Publishing(draft.topology.version)
            }
            Stage::Publishing(floor) if current.marker == archive.marked => {
                Stage::Waiting(floor, current.clone(), current.cells.keys().copied().collect())
            }
            // Raft has not taken the draft.
            Stage::Publishing(_) => Stage::Marking,
            Stage::Waiting(floor, topology, mut cells) => {
                let is_clear =
                    |cell| membership.of(current, cell).is_some_and(|report| report.clear >= topology.version);
                cells.retain(|&cell| current.cells.contains_key(&cell) && !is_clear(cell));
                if cells.is_empty() && !current.backup_open {
                    self.retired = retired_in(&topology);
                    archive.sweep(Sweep { topology: topology.clone(), follows_crash: !self.was_intact });
                    Stage::Sweeping(floor, topology.version)
                } else {
                    Stage::Waiting(floor, topology, cells)
                }
            }
            Stage::Sweeping(floor, version) if archive.swept == version => {
                // It takes a version of its own only if some cell waits for it.
                if current.cells.keys().any(wants_floor) {
                    draft.because("garbage has been collected".into());
                }
                draft.topology.floor = floor;
                Stage::Finishing(draft.topology.version - u64::from(draft.is_empty()))
            }
            Stage::Finishing(version) if current.version >= version => {
                archive.delete_old_versions();
                Stage::Idle
            }
            Stage::Idle
                if now - self.began >= ROUND_EVERY
                    && (retired_in(current) != self.retired
                        || !self.is_intact
                        || current.cells.keys().any(wants_floor)) =>
            {
                Stage::Due
            }
            stage => stage,
        };
    }
}
