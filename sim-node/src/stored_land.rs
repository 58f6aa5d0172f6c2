//! What the stored forms of land mean, for sims and for the tools that read a stopped world.

use bytes::Bytes;
use prost::Message;
use pvw_proto::v1;
use pvw_store::{Reply, StoreError};
use pvw_world::{Patch, PatchRect};
use std::collections::BTreeMap;

/// The components of one chunk's blocks together.
pub const BLOCK_DATA_BYTES_MAX: usize = 1 << 20;

pub fn decode<M: Message + Default>(name: &str, body: Bytes) -> Result<M, StoreError> {
    // From a slice, which copies: otherwise each value would keep its whole object in memory.
    M::decode(&body[..]).map_err(|error| StoreError::damaged(name, error))
}

/// For an object that must be there.
pub(crate) fn decode_reply<M: Message + Default>(
    name: &str,
    outcome: Result<Reply, StoreError>,
) -> Result<M, StoreError> {
    if let Reply::Found(body) = outcome? { decode(name, body) } else { Err(StoreError::missing(name)) }
}

pub fn blank_entry(Patch { x, z }: Patch) -> v1::ChunkEntry {
    v1::ChunkEntry { x, z, ..Default::default() }
}

pub fn is_on(shelf: &v1::Shelf, at: Patch) -> bool {
    shelf.rects.iter().any(|&rect| PatchRect::from(rect).contains(at))
}

/// Makes a partial entry whole. `below` is its shelf's, which never has work waiting.
pub fn lay_over(entry: &mut v1::ChunkEntry, mut below: v1::ChunkEntry) {
    if std::mem::take(&mut entry.partial) {
        below.edits.append(&mut entry.edits);
        below.data.append(&mut entry.data);
        (entry.object, entry.edits, entry.data) = (below.object, below.edits, below.data);
    }
}

/// Brings the data in a chunk's object up to date.
pub fn overlay_data(data: &mut BTreeMap<u32, v1::BlockData>, entry: &v1::ChunkEntry) {
    data.extend(entry.data.clone());
    data.retain(|_, block| !block.components.is_empty());
}

/// Takes the part of a region that lies in `rect`.
pub fn split_region(region: &mut v1::RegionEntry, rect: PatchRect) -> v1::RegionEntry {
    let mut taken = Vec::new();
    region.shelves.retain_mut(|shelf| {
        let rects = || shelf.rects.iter().copied().map(PatchRect::from);
        let inside: Vec<_> = rects().filter_map(|own| own.intersection(rect)).map(Into::into).collect();
        shelf.rects = rects().flat_map(|own| own.without(rect)).map(Into::into).collect();
        shelf.shared |= !inside.is_empty() && !shelf.rects.is_empty();
        taken.extend((!inside.is_empty()).then(|| v1::Shelf { rects: inside, ..shelf.clone() }));
        !shelf.rects.is_empty()
    });
    v1::RegionEntry { shelves: taken, ..*region }
}

/// A region whose one shelf counts for all of it that lies in `territory`.
pub fn shelved_region(region: Patch, object: String, territory: &[PatchRect]) -> v1::RegionEntry {
    let rects = territory.iter().filter_map(|own| own.intersection(PatchRect::of_region(region))).map(Into::into);
    v1::RegionEntry {
        x: region.x,
        z: region.z,
        shelves: vec![v1::Shelf { object, rects: rects.collect(), shared: false }],
    }
}

/// The objects that go when a region is shelved anew.
pub fn sole_shelves(region: v1::RegionEntry) -> impl Iterator<Item = String> {
    region.shelves.into_iter().filter(|shelf| !shelf.shared).map(|shelf| shelf.object)
}
