//! Where each thing is in a store. Numbers are padded, so that names sort as the numbers do.

use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Marker, Patch};

pub const TOPOLOGIES: &str = "topology";
pub const CELLS: &str = "cells";
pub const RAFT_LOG: &str = "raft";
pub const IDENTITY: &str = "identity";
pub const MARKERS: &str = "markers";
pub const SPACES: &str = "spaces";
pub const PAGES: &str = "pages";
pub const TABLES: &str = "tables";
/// A tool's question whether the world is running. Any process that is running deletes it.
pub const PING: &str = "ping";
/// What a backup could not copy, one line for each object.
pub const INCOMPLETE: &str = "incomplete";
/// Where a repair keeps the objects that it has set aside.
pub const DAMAGED: &str = "damaged";
pub const REGION_INDEXES: &str = "shelves";

/// The `number`th object in `folder`.
pub fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:020}")
}

/// The reverse of [`numbered`].
pub fn number_of(name: &str) -> Option<u64> {
    name.rsplit_once('/')?.1.parse().ok()
}

pub const TOMBSTONES: &str = "retired";
pub const CHUNKS: &str = "chunks";

/// An import that counts, and is not finished.
pub const PENDING_IMPORT: &str = "import";

/// Who made an object, and its number among theirs. It is unique, because only one sim ever has a cell under an epoch.
pub fn mark(cell: CellId, epoch: Epoch, number: u64) -> String {
    format!("{}-{}-{number}", cell.0, epoch.0)
}

pub fn chunk(at: Patch, mark: &str) -> String {
    let region = at.region();
    format!("{CHUNKS}/{}.{}/{}.{}-{mark}", region.x, region.z, at.x, at.z)
}

pub fn region_index(region: Patch, mark: &str) -> String {
    format!("{REGION_INDEXES}/{}.{}-{mark}", region.x, region.z)
}

/// The chunk or the region in the name of its object, and the numbers of the mark. An import's mark has none.
pub fn parse_land(name: &str) -> Option<(Patch, Vec<u64>)> {
    let (x, rest) = name.rsplit_once('/')?.1.split_once('.')?;
    let (z, mark) = rest.split_at(rest.get(1..)?.find('-')? + 1);
    let numbers = mark.split('-').skip(1).map_while(|number| number.parse().ok()).collect();
    Some((Patch { x: x.parse().ok()?, z: z.parse().ok()? }, numbers))
}

pub const BLOBS: &str = "blobs";

/// `id` is in hex.
pub fn blob(id: &str, generation: u64) -> String {
    if generation == 0 { format!("{BLOBS}/{id}") } else { format!("{BLOBS}/{id}-{generation}") }
}

/// It holds the store's identity, so one look shows both to be there.
pub(crate) fn marker(identity: &str, Marker { version, nonce }: Marker) -> String {
    format!("{MARKERS}/{version}-{nonce:x}-{}", identity.rsplit('/').next().unwrap_or_default())
}

/// A paused coordinator of an earlier Raft group may have other spaces under the same version.
pub(crate) fn space_segment(version: u64, group: u64) -> String {
    format!("{SPACES}/{version}-{group:x}")
}

/// Of a marker, or a segment of the list of spaces.
pub(crate) fn version_of(name: &str) -> Option<u64> {
    name.rsplit_once('/')?.1.split_once('-')?.0.parse().ok()
}

pub fn pages_of(cell: CellId) -> String {
    format!("{PAGES}/{}", cell.0)
}

/// What the names of the pages of one update start with.
pub fn pages(cell: CellId, mark: &str) -> String {
    format!("{}/{mark}", pages_of(cell))
}

pub fn tables_of(home: CellId) -> String {
    format!("{TABLES}/{}", home.0)
}

/// What the names of the leaves of one compaction start with.
pub fn table_leaves(home: CellId, mark: &str) -> String {
    format!("{}/{mark}", tables_of(home))
}

pub fn tombstone(cell: CellId) -> String {
    format!("{TOMBSTONES}/{}", cell.0)
}

/// The cell whose journal or checkpoint an object is in.
pub fn cell_of(name: &str) -> Option<CellId> {
    name.strip_prefix(CELLS)?.split('/').nth(1)?.parse().ok().map(CellId)
}

pub(crate) fn cell(cell: CellId) -> String {
    format!("{CELLS}/{}", cell.0)
}

/// A place in a cell's journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RecordId {
    pub epoch: Epoch,
    pub number: u64,
}

impl RecordId {
    pub fn name(self, of: CellId) -> String {
        format!("{}/journal/{:010}-{:020}", cell(of), self.epoch.0, self.number)
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (epoch, number) = name.split_once("/journal/")?.1.split_once('-')?;
        Some(Self { epoch: Epoch(epoch.parse().ok()?), number: number.parse().ok()? })
    }

    pub fn next(self) -> Self {
        Self { number: self.number.saturating_add(1), ..self }
    }
}

impl From<v1::RecordId> for RecordId {
    fn from(id: v1::RecordId) -> Self {
        Self { epoch: Epoch(id.epoch), number: id.number }
    }
}

impl From<RecordId> for v1::RecordId {
    fn from(id: RecordId) -> Self {
        Self { epoch: id.epoch.0, number: id.number }
    }
}

/// What the names of a segment's parts start with.
pub(crate) fn segment(of: CellId, segment: &v1::Segment) -> String {
    let through = segment.through.unwrap_or_default();
    format!("{}/checkpoint/{}-{}-{}", cell(of), segment.epoch, through.epoch, through.number)
}

pub fn part(segment: &str, index: u64) -> String {
    format!("{segment}-{index}")
}

/// The last record that a part covers, and its place among the parts that end there.
pub(crate) fn parse_part(name: &str) -> Option<(RecordId, (u64, u64))> {
    let numbers = name.split_once("/checkpoint/")?.1.split('-').map(|number| number.parse().ok());
    let [writer, epoch, number, index] = numbers.collect::<Option<Vec<u64>>>()?.try_into().ok()?;
    Some((RecordId { epoch: Epoch(epoch), number }, (writer, index)))
}

pub(crate) fn parts(of: CellId, segments: &[v1::Segment]) -> impl Iterator<Item = String> {
    segments.iter().flat_map(move |each| (0..each.parts).map(move |index| part(&segment(of, each), index)))
}
