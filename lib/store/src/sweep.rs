//! Deletes what no cell owns any longer: old markers, all of each retired cell, and old segments of the list of spaces.

use crate::archive::segments_of;
use crate::execute::get;
use crate::names::RecordId;
use crate::{Backend, StoreError, names, unless_damaged};
use futures_util::future::{try_join, try_join_all};
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Topology};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Enough to keep up with 100 instances a second on a store of 50 ms.
const CELLS_LISTED_AT_ONCE: usize = 32;
const CELLS_DELETED_AT_ONCE: usize = 256;

/// Every cell must follow this topology, and need the tombstone of none that had retired by then. It may run any
/// number of times, and however late, since it deletes only what is older than that.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub topology: Arc<Topology>,
    /// A process may have died since the last sweep. Looking for what it was writing takes a walk over the whole store.
    pub follows_crash: bool,
}

impl Sweep {
    pub(crate) async fn run(&self, store: &impl Backend) -> Result<(), StoreError> {
        // First, since the seals below are all that stops a sim which still has one of these.
        let newest = self.topology.marker.map(|marker| marker.version);
        let markers = store.list(names::MARKERS).await?.into_iter();
        let (old, current): (Vec<_>, Vec<_>) = markers.partition(|name| names::version_of(name) < newest);
        delete(store, old).await?;
        // Whoever began a write before the oldest marker that is left can no longer confirm it.
        if let Some(marker) = current.iter().min_by_key(|name| names::version_of(name)).filter(|_| self.follows_crash) {
            store.delete_unfinished_before(marker).await?;
        }

        let tombstones = store.list(names::TOMBSTONES).await?;
        let cells = tombstones.iter().filter_map(|name| names::number_of(name)).map(CellId);
        for some in Vec::from_iter(cells.filter(|&cell| self.topology.is_retired(cell))).chunks(CELLS_DELETED_AT_ONCE) {
            let mut garbage = Vec::new();
            for few in some.chunks(CELLS_LISTED_AT_ONCE) {
                let mut listings = Vec::new();
                for &cell in few {
                    listings.push(self.garbage_of(store, cell));
                }
                garbage.extend(try_join_all(listings).await?.concat());
            }
            delete(store, garbage).await?;
            delete(store, some.iter().map(|&cell| names::tombstone(cell)).collect()).await?;
        }
        delete(store, needless_segments(store).await?).await
    }

    /// All that a retired cell has, but for the seals against sims of format 1. Each is the last of its epoch.
    async fn garbage_of(&self, store: &impl Backend, cell: CellId) -> Result<Vec<String>, StoreError> {
        let (mut journal, pages) = try_join(store.list(&names::cell(cell)), store.list(&names::pages_of(cell))).await?;
        let unmarked = journal
            .iter()
            .filter_map(|name| RecordId::parse(name))
            .filter(|id| id.epoch < self.topology.first_marked_epoch(cell));
        let seals = BTreeMap::from_iter(unmarked.map(|id| (id.epoch, id)));
        journal.retain(|name| RecordId::parse(name).is_none_or(|id| seals.get(&id.epoch) != Some(&id)));
        Ok([journal, pages].concat())
    }
}

async fn delete(store: &impl Backend, names: Vec<String>) -> Result<(), StoreError> {
    if names.is_empty() { Ok(()) } else { store.delete(&names).await }
}

/// A topology names only its own segment and those of the one before, so the oldest says what all of them need.
async fn needless_segments(store: &impl Backend) -> Result<Vec<String>, StoreError> {
    let mut segments = store.list(names::SPACES).await?;
    if segments.is_empty() {
        return Ok(segments);
    }
    let versions = store.list(names::TOPOLOGIES).await?.into_iter().filter(|name| names::number_of(name).is_some());
    let body = unless_damaged(get(store, &versions.min().unwrap_or_default()).await)?.unwrap_or_default();
    let oldest = body.and_then(|body| v1::Topology::decode(body).ok()).unwrap_or_default();
    let needed = segments_of(&oldest);
    segments.retain(|name| names::version_of(name).is_some_and(|it| it < oldest.version) && !needed.contains(name));
    Ok(segments)
}
