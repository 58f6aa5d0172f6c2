//! Counts the parts of shared region indexes that cells have let go of, and deletes each index after its last.

use crate::ledger::{Journaled, Ledger, tables};
use crate::stored::Key;
use pvw_proto::v1;
use std::collections::BTreeMap;

#[derive(Debug)]
pub(super) struct Releases {
    /// By object, in patches.
    released: Journaled<String, u64>,
}

tables!(Releases: released);

impl Releases {
    pub fn restore(released: BTreeMap<String, u64>) -> Self {
        Self { released: Journaled::new(Key::Released, released) }
    }

    pub fn note(&mut self, v1::IndexRelease { object, patches, of }: v1::IndexRelease, ledger: &mut Ledger) {
        match self.released.remove(&object).unwrap_or_default().saturating_add(patches) {
            so_far if so_far < of => _ = self.released.insert(object, so_far),
            _ => ledger.delete_after_commit([object]),
        }
    }
}
