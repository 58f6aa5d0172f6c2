//! Land: columns of named blocks, one on each patch.

mod coding;
mod section;

use crate::block::{AIR, Block, BlockPos, HEIGHTS};
use section::{BLOCKS, Section};
use std::ops::Range;

const SECTIONS: usize = BlockPos::INDICES as usize / BLOCKS;

/// A column of 16 x 16 blocks, from y = -64 to 319. It starts as air.
///
/// Its methods take the world's coordinates or its own alike, since only the last four bits of x and z count.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    sections: Box<[Section; SECTIONS]>,
}

fn index_of([x, y, z]: [i64; 3]) -> u32 {
    BlockPos::of([x & 15, y, z & 15]).map_or(u32::MAX, |at| at.index)
}

impl Chunk {
    /// In an imported chunk, where whatever was there before shows through.
    #[doc(hidden)]
    pub const GAP: &str = "";

    /// Asks for each block within `heights`, with x and z from 0 to 15. All else is air.
    pub fn from_fn<'a>(heights: Range<i64>, block_at: impl FnMut([i64; 3]) -> &'a str) -> Self {
        Self::within(heights, AIR, block_at)
    }

    #[doc(hidden)]
    pub fn within<'a>(heights: Range<i64>, rest: &'a str, mut block_at: impl FnMut([i64; 3]) -> &'a str) -> Self {
        let section = |number: usize| {
            let bottom = HEIGHTS.start + 16 * number as i64;
            if heights.end <= bottom || bottom + 16 <= heights.start {
                return Section::of(vec![rest.into()], 1);
            }
            Section::from_fn(|index| match [index & 15, index >> 8, index >> 4 & 15].map(|part| part as i64) {
                [x, y, z] if heights.contains(&(bottom + y)) => block_at([x, bottom + y, z]),
                _ => rest,
            })
        };
        Self { sections: std::array::from_fn(section).into() }
    }

    /// Each layer is a block, and the y below which it lies. They go upwards, and air is above the last.
    pub fn flat(layers: &[(&str, i64)]) -> Self {
        let at = |y: i64| layers.iter().find(|&&(_, top)| y < top).map_or(AIR, |&(block, _)| block);
        let section = |number: usize| match HEIGHTS.start + 16 * number as i64 {
            bottom if (1..16).all(|up| at(bottom + up) == at(bottom)) => Section::of(vec![at(bottom).into()], 1),
            bottom => Section::from_fn(|index| at(bottom + (index >> 8) as i64)),
        };
        Self { sections: std::array::from_fn(section).into() }
    }

    /// Air above and below the world.
    #[inline]
    pub fn block(&self, position: [i64; 3]) -> Block<'_> {
        Block::new(self.get(index_of(position)))
    }

    /// Does nothing above and below the world.
    pub fn set_block(&mut self, position: [i64; 3], block: &str) {
        self.set(index_of(position), block);
    }

    /// The y of the highest block there that is not air.
    pub fn top(&self, x: i64, z: i64) -> Option<i64> {
        let sections = self.sections.iter().rposition(|section| !section.is_all(AIR))? as i64 + 1;
        (HEIGHTS.start..HEIGHTS.start + 16 * sections).rfind(|&y| self.get(index_of([x, y, z])) != AIR)
    }

    #[doc(hidden)]
    #[inline]
    pub fn get(&self, index: u32) -> &str {
        self.sections.get(index as usize / BLOCKS).map_or(AIR, |section| section.get(index as usize % BLOCKS))
    }

    #[doc(hidden)]
    pub fn set(&mut self, index: u32, block: &str) {
        if self.get(index) != block
            && let Some(section) = self.sections.get_mut(index as usize / BLOCKS)
        {
            section.set(index as usize % BLOCKS, block);
        }
    }

    /// Each block that it has, perhaps more than once, with how many.
    #[doc(hidden)]
    pub fn block_counts(&self) -> impl Iterator<Item = (Block<'_>, usize)> {
        self.sections.iter().flat_map(|section| {
            let mut counts = vec![0; section.palette.len().max(1)];
            match &mut counts[..] {
                [only] => *only = BLOCKS,
                counts => (0..BLOCKS).for_each(|index| counts[section.number(index)] += 1),
            }
            let blocks = section.palette.iter().map(|block| &**block).chain([AIR]).map(Block::new);
            blocks.zip(counts).filter(|&(_, count)| count > 0)
        })
    }

    #[doc(hidden)]
    pub fn has_gaps(&self) -> bool {
        self.block_counts().any(|(block, _)| block.as_str() == Self::GAP)
    }

    #[doc(hidden)]
    pub fn fill_gaps(&mut self, below: &Self) {
        for (own, below) in self.sections.iter_mut().zip(below.sections.iter()) {
            if own.is_all(Self::GAP) {
                own.clone_from(below);
            } else if own.palette.iter().any(|block| **block == *Self::GAP) {
                let upper = |index| Some(own.get(index)).filter(|&block| block != Self::GAP);
                *own = Section::from_fn(|index| upper(index).unwrap_or_else(|| below.get(index)));
            }
        }
    }
}

impl PartialEq for Chunk {
    fn eq(&self, other: &Self) -> bool {
        self.to_bytes() == other.to_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    #[test]
    fn flat_ground_has_its_top_where_it_was_asked_for() {
        let ground = Chunk::flat(&[("stone", 63), ("grass", 64)]);
        let at = |y| ground.block([-1, y, 5]).as_str();
        assert_eq!([-64, 62, 63, 64, 319, 320].map(at), ["stone", "stone", "grass", "air", "air", "air"]);
        assert_eq!((ground.top(3, 3), Chunk::default().top(0, 0)), (Some(63), None));
    }

    #[test]
    fn ground_shows_through_gaps_and_not_through_air() {
        let mut build = Chunk::within(0..2, Chunk::GAP, |[x, ..]| ["brick", AIR, Chunk::GAP][x.min(2) as usize]);
        assert!(build.has_gaps());
        build.fill_gaps(&Chunk::flat(&[("stone", 40)]));
        assert_eq!([0, 1, 2].map(|x| build.block([x, 1, 0]).as_str()), ["brick", "air", "stone"]);
        assert_eq!((build.has_gaps(), build.top(0, 0)), (false, Some(39)));
    }

    #[test]
    fn a_section_holds_a_different_block_in_every_place_however_often_they_change() {
        let mut chunk = Chunk::default();
        (0..3 * 4096).for_each(|number| chunk.set(number % 4096, &format!("b{number}")));
        let read = Chunk::from_bytes(&chunk.to_bytes()).unwrap();
        assert!((0..4096).all(|index| read.get(index) == format!("b{}", index + 2 * 4096)));
    }

    proptest! {
        #[test]
        fn edits_appended_to_its_bytes_read_as_if_they_had_been_made(edits in prop::collection::vec((4000..4200u32, 0..20u8), 0..300)) {
            let (mut chunk, mut plain) = (Chunk::default(), BTreeMap::new());
            let mut bytes = chunk.to_bytes();
            for (index, block) in edits {
                let block = if block < 3 { AIR.into() } else { block.to_string() };
                chunk.set(index, &block);
                Chunk::append_edit(&mut bytes, index, &block);
                plain.insert(index, block);
            }
            for read in [&bytes, &chunk.to_bytes()].map(|bytes| Chunk::from_bytes(bytes).unwrap()) {
                prop_assert!((3990..4210).all(|index| read.get(index) == plain.get(&index).map_or(AIR, |block| block)));
                prop_assert!(read == chunk);
            }
        }

        #[test]
        fn damaged_bytes_are_refused_or_read_as_some_chunk(at in 0..200usize, byte: u8, cut in 0..40usize) {
            let mut bytes = Chunk::flat(&[("stone", 3), ("dirt", 20), ("sand", 21)]).to_bytes();
            let length = bytes.len();
            bytes[at % length] = byte;
            if let Some(chunk) = Chunk::from_bytes(&bytes[..length - cut]) {
                prop_assert_eq!(chunk.block_counts().map(|(_, count)| count).sum::<usize>(), BlockPos::INDICES as usize);
            }
        }
    }
}
