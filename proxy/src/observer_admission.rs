//! Asks an observer's home whether it may watch, and keeps its session known there.
//!
//! The home keeps observers' sessions in memory alone. A session that is not renewed lapses, and cannot be resumed.

use pvw_proto::v1::observer::Claim;
use pvw_world::{CellId, Epoch, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

const ASK_EVERY: Duration = Duration::from_millis(240);
/// A renewal has no answer, and a home that has just moved drops what comes before it runs. So it gets several.
const RENEWALS_AFTER_MOVE: u8 = 3;
const RENEW_AFTER_MOVE_EVERY: Duration = Duration::from_secs(1);

/// One observer's.
#[derive(Debug)]
pub(crate) struct ObserverAdmission {
    claim: Claim,
    is_admitted: bool,
    due: Time,
    quick_renewals: u8,
    /// Until it is admitted. It is checked again if the home knows of no session to resume.
    token: Box<str>,
}

impl ObserverAdmission {
    pub fn new(is_resuming: bool, token: String) -> Self {
        let claim = if is_resuming { Claim::Resume } else { Claim::Join };
        Self { claim, is_admitted: false, due: Time::ZERO, quick_renewals: 0, token: token.into() }
    }

    pub fn claims_to_resume(&self) -> bool {
        self.claim == Claim::Resume
    }

    /// What to send to the home now.
    #[inline]
    pub fn poll(&mut self, now: Time, renew_every: Duration) -> Option<Claim> {
        if now < self.due {
            return None;
        } else if !self.is_admitted {
            self.due = now + ASK_EVERY;
            return Some(self.claim);
        }
        self.quick_renewals = self.quick_renewals.saturating_sub(1);
        self.due = now + if self.quick_renewals > 0 { RENEW_AFTER_MOVE_EVERY } else { renew_every };
        Some(Claim::Unspecified)
    }

    pub fn admit(&mut self, now: Time, renew_every: Duration) {
        if !self.is_admitted {
            (self.is_admitted, self.due, self.token) = (true, now + renew_every, Box::default());
        }
    }

    pub fn note_home_moved(&mut self) {
        (self.due, self.quick_renewals) = (Time::ZERO, RENEWALS_AFTER_MOVE);
    }

    pub fn into_token(self) -> String {
        self.token.into()
    }
}

/// Notices when a home starts anew, and so has forgotten its observers.
#[derive(Debug, Default)]
pub(crate) struct HomeEpochs {
    version: u64,
    epochs: BTreeMap<CellId, Epoch>,
}

impl HomeEpochs {
    /// The homes that have moved since the last call.
    pub fn follow(&mut self, topology: &Topology) -> Vec<CellId> {
        if std::mem::replace(&mut self.version, topology.version) == topology.version {
            return Vec::new();
        }
        let has_moved = |home: &CellId| {
            topology.cells.get(home).is_some_and(|placed| self.epochs.insert(*home, placed.epoch) != Some(placed.epoch))
        };
        CellId::homes().filter(has_moved).collect()
    }
}
