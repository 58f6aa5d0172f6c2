//! Land: columns of named blocks, one on each patch.

use crate::geometry::COORDINATE_MAX;
use crate::patch::Patch;
use std::collections::BTreeMap;
use std::ops::Range;

/// The y of every block.
pub const HEIGHTS: Range<i64> = -64..320;
pub const AIR: &str = "air";
pub const BLOCK_NAME_BYTES_MAX: usize = 64;
const LAYER: u32 = 16 * 16;
const BLOCKS: u32 = (HEIGHTS.end - HEIGHTS.start) as u32 * LAYER;

/// A block's place: its chunk, and its index there, which counts along x, then z, then y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockPos {
    pub chunk: Patch,
    pub index: u32,
}

impl BlockPos {
    pub fn new([x, y, z]: [i64; 3]) -> Result<Self, String> {
        if !HEIGHTS.contains(&y) || x.unsigned_abs().max(z.unsigned_abs()) > COORDINATE_MAX as u64 {
            let (low, high) = (HEIGHTS.start, HEIGHTS.end - 1);
            return Err(format!(
                "there is no block at [{x}, {y}, {z}]; y runs from {low} to {high}, and x and z to ±{COORDINATE_MAX}"
            ));
        }
        let index = (y - HEIGHTS.start) as u32 * LAYER + ((z & 15) << 4 | x & 15) as u32;
        Ok(Self { chunk: Patch::new(x >> 4, z >> 4), index })
    }
}

/// Runs of equal blocks, by the index at which each starts. Flat ground takes a few bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk(BTreeMap<u32, String>);

impl Default for Chunk {
    fn default() -> Self {
        Self([(0, AIR.into())].into())
    }
}

impl Chunk {
    /// Each layer is a block, and the y below which it lies. They go upwards, and air is above the last.
    pub fn flat(layers: &[(&str, i64)]) -> Self {
        let mut chunk = Self::default();
        for &(block, top) in layers.iter().rev() {
            chunk.fill(0..(top.clamp(HEIGHTS.start, HEIGHTS.end) - HEIGHTS.start) as u32 * LAYER, block);
        }
        chunk
    }

    pub fn get(&self, index: u32) -> &str {
        self.0.range(..=index).next_back().map_or(AIR, |(_, block)| block)
    }

    pub fn set(&mut self, index: u32, block: &str) {
        self.fill(index..index.saturating_add(1).min(BLOCKS), block);
    }

    fn fill(&mut self, range: Range<u32>, block: &str) {
        if range.is_empty() {
            return;
        }
        let after = self.get(range.end).to_owned();
        self.0.extract_if(range.start..=range.end, |_, _| true).for_each(drop);
        if range.start == 0 || self.get(range.start) != block {
            self.0.insert(range.start, block.into());
        }
        if range.end < BLOCKS && after != block {
            self.0.insert(range.end, after);
        }
    }

    /// Each run: where it starts, in three little-endian bytes, the length of its block's name, and the name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let run = |(start, block): (&u32, &String)| {
            let name = &block[..block.floor_char_boundary(BLOCK_NAME_BYTES_MAX)];
            [&start.to_le_bytes()[..3], &[name.len() as u8], name.as_bytes()].concat()
        };
        self.0.iter().flat_map(run).collect()
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut chunk = Self::default();
        while let [a, b, c, length, rest @ ..] = bytes {
            let (name, rest) = rest.split_at_checked((*length).into())?;
            chunk.0.insert(u32::from_le_bytes([*a, *b, *c, 0]), str::from_utf8(name).ok()?.into());
            bytes = rest;
        }
        bytes.is_empty().then_some(chunk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn flat_ground_has_its_top_where_it_was_asked_for() {
        let ground = Chunk::flat(&[("stone", 63), ("grass", 64)]);
        let at = |y| ground.get(BlockPos::new([-1, y, 5]).unwrap().index);
        assert_eq!([-64, 62, 63, 64, 319].map(at), ["stone", "stone", "grass", "air", "air"]);
        assert!(BlockPos::new([0, 320, 0]).is_err() && BlockPos::new([i64::MIN, 0, 0]).is_err());
    }

    proptest! {
        #[test]
        fn it_holds_what_was_set_in_as_few_runs_as_can_be(edits in prop::collection::vec((0..12u32, 0..3usize), 0..60)) {
            let (mut chunk, mut plain) = (Chunk::default(), [AIR; 13]);
            for (index, block) in edits {
                plain[index as usize] = [AIR, "stone", "dirt"][block];
                chunk.set(index, plain[index as usize]);
            }
            prop_assert!((0..).zip(plain).all(|(index, block)| chunk.get(index) == block));
            prop_assert_eq!(chunk.0.len(), plain.chunk_by(|a, b| a == b).count());
            prop_assert_eq!(Chunk::from_bytes(&chunk.to_bytes()), Some(chunk));
        }
    }
}
