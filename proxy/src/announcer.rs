//! Tells every sim whom this proxy wants events for.

use pvw_proto::v1::listener::Kind;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{Address, Role, Tick, Time};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// Changes that are not urgent gather for this long, and one that has had no answer is then sent again.
const SEND_EVERY: Duration = Duration::from_millis(200);
/// A sim that is further behind is sent the whole list.
const CHANGES_MAX: usize = 1 << 16;

/// How far one sim has been told.
#[derive(Debug, Default)]
struct Progress {
    acked: u64,
    sent: u64,
    sent_at: Option<Time>,
}

#[derive(Debug, Default)]
pub(crate) struct Announcer {
    /// How many clients each stands for, and the tick from which it is owed events.
    listeners: FxHashMap<Kind, (usize, Tick)>,
    /// Those that came or went, each in one version, after so many that are no longer kept.
    changes: VecDeque<Kind>,
    forgotten: u64,
    /// The last version that should not wait.
    urgent: u64,
    sims: BTreeMap<Address, Progress>,
    /// The version of the topology that `sims` agrees with.
    followed: u64,
}

impl Announcer {
    /// With no listener yet it is 1, since a sim that knows nothing has 0.
    fn version(&self) -> u64 {
        1 + self.forgotten + self.changes.len() as u64
    }

    pub fn add(&mut self, listener: Kind, since: Tick, is_urgent: bool) {
        let (count, _) = self.listeners.entry(listener.clone()).or_insert((0, since));
        *count += 1;
        if *count == 1 {
            self.changes.push_back(listener);
            self.urgent = if is_urgent { self.version() } else { self.urgent };
        }
    }

    pub fn remove(&mut self, listener: Kind) {
        let Some((count, _)) = self.listeners.get_mut(&listener) else { return };
        *count -= 1;
        if *count == 0 {
            self.listeners.remove(&listener);
            self.changes.push_back(listener);
        }
    }

    pub fn take_ack(&mut self, sim: &Address, ack: v1::ListeningAck, own_incarnation: u64) {
        let acked = if ack.proxy == own_incarnation { ack.through.min(self.version()) } else { 0 };
        self.sims.entry(sim.clone()).or_default().acked = acked;
    }

    /// What brings a sim that has this version up to date.
    fn since(&self, version: u64, incarnation: u64) -> v1::Listening {
        let (after, changed) = match version.checked_sub(1 + self.forgotten) {
            Some(known) => (version, FxHashSet::from_iter(self.changes.range(known as usize..))),
            None => (0, self.listeners.keys().collect()),
        };
        let state =
            |kind: &Kind| v1::Listener { kind: Some(kind.clone()), since: self.listeners.get(kind).map(|it| it.1.0) };
        v1::Listening { incarnation, after, through: self.version(), changes: changed.into_iter().map(state).collect() }
    }

    pub fn send(&mut self, now: Time, uplink: &mut Uplink) {
        if std::mem::replace(&mut self.followed, uplink.topology.version) != uplink.topology.version {
            let (listed, mut last) = (uplink.topology.members_in(Role::Sim), std::mem::take(&mut self.sims));
            self.sims =
                listed.map(|(_, sim)| (sim.address.clone(), last.remove(&sim.address).unwrap_or_default())).collect();
        }
        let (version, mut sims) = (self.version(), std::mem::take(&mut self.sims));
        for (sim, progress) in sims.iter_mut().filter(|(_, progress)| progress.acked < version) {
            if progress.sent < self.urgent || progress.sent_at.is_none_or(|last| now - last >= SEND_EVERY) {
                (progress.sent, progress.sent_at) = (version, Some(now));
                uplink.post.send(sim, Message::Listening(self.since(progress.acked, uplink.member.incarnation)));
            }
        }
        let known_to_all = sims.values().map(|progress| progress.acked).min().unwrap_or(version);
        let spare = (known_to_all.saturating_sub(1 + self.forgotten) as usize)
            .max(self.changes.len().saturating_sub(CHANGES_MAX));
        self.changes.drain(..spare);
        (self.forgotten, self.sims) = (self.forgotten + spare as u64, sims);
    }
}
