//! Where each thing is in a store. Numbers are padded, so that names sort as the numbers do.

use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Patch};

pub const TOPOLOGIES: &str = "topology";
pub const CELLS: &str = "cells";
pub const RAFT_LOG: &str = "raft";

/// The `number`th object in `folder`.
pub fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:020}")
}

/// The reverse of [`numbered`].
pub fn number_of(name: &str) -> Option<u64> {
    name.rsplit_once('/')?.1.parse().ok()
}

pub const TESTAMENTS: &str = "retired";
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

pub fn shelf(region: Patch, mark: &str) -> String {
    format!("shelves/{}.{}-{mark}", region.x, region.z)
}

pub const BLOBS: &str = "blobs";

/// `id` is in hex.
pub fn blob(id: &str) -> String {
    format!("{BLOBS}/{id}")
}

pub fn testament(cell: CellId) -> String {
    format!("{TESTAMENTS}/{}", cell.0)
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

pub(crate) fn part(segment: &str, index: u64) -> String {
    format!("{segment}-{index}")
}

pub(crate) fn parts(of: CellId, segments: &[v1::Segment]) -> impl Iterator<Item = String> {
    segments.iter().flat_map(move |each| (0..each.parts).map(move |index| part(&segment(of, each), index)))
}
