//! What the stored forms of land mean, for sims and for the tools that read a stopped world.

use pvw_proto::v1;

use pvw_world::{Patch, PatchRect};
use std::collections::BTreeMap;

/// The components of one chunk's blocks together.
pub const BLOCK_DATA_BYTES_MAX: usize = 1 << 20;

pub fn blank_entry(Patch { x, z }: Patch) -> v1::ChunkEntry {
    v1::ChunkEntry { x, z, ..Default::default() }
}

pub fn is_on(region_index: &v1::RegionIndexRef, at: Patch) -> bool {
    region_index.rects.iter().any(|&rect| PatchRect::from(rect).contains(at))
}

/// Makes a partial entry whole. `below` is its region index's, which never has work waiting.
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
    region.indexes.retain_mut(|region_index| {
        let rects = || region_index.rects.iter().copied().map(PatchRect::from);
        if !region_index.shared {
            region_index.patches = rects().map(PatchRect::area).sum();
        }
        let inside: Vec<_> = rects().filter_map(|own| own.intersection(rect)).map(Into::into).collect();
        region_index.rects = rects().flat_map(|own| own.without(rect)).map(Into::into).collect();
        region_index.shared |= !inside.is_empty() && !region_index.rects.is_empty();
        taken.extend((!inside.is_empty()).then(|| v1::RegionIndexRef { rects: inside, ..region_index.clone() }));
        !region_index.rects.is_empty()
    });
    v1::RegionEntry { indexes: taken, ..*region }
}

/// A region whose one index counts for all of it that lies in `territory`.
pub fn indexed_region(region: Patch, object: String, territory: &[PatchRect]) -> v1::RegionEntry {
    let rects = territory.iter().filter_map(|own| own.intersection(PatchRect::of_region(region))).map(Into::into);
    v1::RegionEntry {
        x: region.x,
        z: region.z,
        indexes: vec![v1::RegionIndexRef { object, rects: rects.collect(), ..Default::default() }],
    }
}

/// The objects that go when a region is indexed anew.
pub fn unshared_indexes(region: v1::RegionEntry) -> impl Iterator<Item = String> {
    region.indexes.into_iter().filter(|region_index| !region_index.shared).map(|region_index| region_index.object)
}

/// What tells a shared index's home that this part of it is not needed. Format 1 did not count the parts.
pub fn release_of(index: &v1::RegionIndexRef) -> Option<v1::IndexRelease> {
    let patches = index.rects.iter().map(|&rect| PatchRect::from(rect).area()).sum();
    (index.shared && index.patches > 0).then(|| v1::IndexRelease {
        object: index.object.clone(),
        patches,
        of: index.patches,
    })
}
