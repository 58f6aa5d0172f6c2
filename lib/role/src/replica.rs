//! A copy of a chunk's bytes, kept current by what its owner sends.
//!
//! Within one edition the bytes only grow, by edits. So a holder is sent just what it lacks, and need not read them.

use pvw_proto::v1;
use pvw_world::{CellId, Patch, SpaceId, Topology};

/// Far above any chunk, even one whose every block has its own name.
const BYTES_MAX: u64 = 64 << 20;
const PIECE_BYTES_MAX: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Replaced,
    /// At this offset.
    Appended(usize),
}

#[derive(Debug, Default)]
pub struct Replica {
    /// How much has come, of which edition.
    pub stamp: v1::ChunkStamp,
    /// Empty until a whole chunk has come.
    pub bytes: Vec<u8>,
    /// Pieces that do not yet end on an edit, and whether they begin a new edition.
    incoming: Vec<u8>,
    starts_over: bool,
}

fn is_from_owner(stamp: &v1::ChunkStamp, topology: &Topology) -> bool {
    let owner = topology.tree.land_owner(SpaceId(stamp.space), stamp.chunk());
    owner == CellId(stamp.cell) && topology.cells.get(&owner).is_some_and(|placement| placement.epoch.0 <= stamp.epoch)
}

impl Replica {
    pub fn new(SpaceId(space): SpaceId, Patch { x, z }: Patch) -> Self {
        Self { stamp: v1::ChunkStamp { space, x, z, ..Default::default() }, ..Self::default() }
    }

    fn has_same_owner(&self, other: &v1::ChunkStamp) -> bool {
        (self.stamp.cell, self.stamp.epoch) == (other.cell, other.epoch)
    }

    /// Whether it shows all that the chunk's owner had when it made `stamp`.
    pub fn has_reached(&self, stamp: &v1::ChunkStamp, topology: &Topology) -> bool {
        self.incoming.is_empty()
            && match self.has_same_owner(stamp) {
                true => (self.stamp.edition, self.stamp.length) >= (stamp.edition, stamp.length),
                false => is_from_owner(&self.stamp, topology),
            }
    }

    /// What a watcher that `has` so much lacks. The rest of a huge one follows with its next change or renewal.
    pub fn piece_for(&self, reader: u64, has: &mut v1::ChunkStamp) -> Option<v1::ChunkCopy> {
        let stamp = Some(self.stamp).filter(|stamp| stamp != has && stamp.length == self.bytes.len() as u64)?;
        let is_same_edition = v1::ChunkStamp { length: stamp.length, ..*has } == stamp;
        let offset = if is_same_edition { has.length } else { 0 };
        let rest = self.bytes.get(offset as usize..).filter(|rest| !rest.is_empty() && !self.starts_over)?;
        let piece = rest[..rest.len().min(PIECE_BYTES_MAX)].to_vec();
        *has = v1::ChunkStamp { length: offset + piece.len() as u64, ..stamp };
        Some(v1::ChunkCopy { reader, stamp: Some(stamp), offset, piece: piece.into() })
    }

    /// A copy counts if it continues the one held, or comes from whoever should own the land now.
    pub fn receive(&mut self, copy: &v1::ChunkCopy, topology: &Topology) -> Option<Change> {
        let stamp = copy.stamp.filter(|stamp| stamp.length <= BYTES_MAX && stamp.space == self.stamp.space)?;
        if !self.has_same_owner(&stamp) || stamp.edition != self.stamp.edition {
            let is_newer = match self.has_same_owner(&stamp) {
                true => stamp.edition > self.stamp.edition,
                false => is_from_owner(&stamp, topology),
            };
            (is_newer && copy.offset == 0).then_some(())?;
            (self.stamp, self.starts_over) = (v1::ChunkStamp { length: 0, ..stamp }, true);
            self.incoming.clear();
        }
        let known = self.stamp.length.checked_sub(copy.offset)?;
        let new = copy.piece.get(known as usize..).filter(|new| !new.is_empty())?;
        self.incoming.extend_from_slice(new);
        self.stamp.length += new.len() as u64;
        let whole = (self.stamp.length >= stamp.length).then(|| std::mem::take(&mut self.incoming))?;
        if std::mem::take(&mut self.starts_over) {
            return (std::mem::replace(&mut self.bytes, whole) != self.bytes).then_some(Change::Replaced);
        }
        let offset = self.bytes.len();
        self.bytes.extend(whole);
        Some(Change::Appended(offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_count_once_and_in_order_and_show_only_when_whole() {
        let (mut topology, mut replica) = (Topology::default(), Replica::new(SpaceId::MAIN, Patch::default()));
        topology.cells.insert(CellId(1), Default::default());
        let mut take = |cell, edition, length, offset, piece: &'static str| {
            let stamp = Some(v1::ChunkStamp { cell, epoch: 1, edition, length, ..Default::default() });
            replica.receive(&v1::ChunkCopy { reader: 0, stamp, offset, piece: piece.into() }, &topology);
            String::from_utf8(replica.bytes.clone()).unwrap()
        };
        assert_eq!([take(1, 5, 4, 2, "cd"), take(1, 5, 4, 0, "ab"), take(1, 5, 4, 2, "cd")], ["", "", "abcd"]);
        assert_eq!(
            [take(1, 5, 6, 5, "f"), take(1, 5, 6, 3, "def"), take(1, 5, 5, 4, "e")],
            ["abcd", "abcdef", "abcdef"]
        );
        assert_eq!([take(1, 4, 1, 0, "x"), take(9, 9, 1, 0, "y"), take(1, 6, 1, 0, "z")], ["abcdef", "abcdef", "z"]);
    }
}
