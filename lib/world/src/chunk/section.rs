//! A cube of 16 x 16 x 16 blocks: a palette, and as few bits for each block as that needs.

use crate::block::AIR;
use std::collections::BTreeMap;

pub(super) const BLOCKS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(super) struct Section {
    /// Empty if it is all air. It may name blocks that have gone.
    pub palette: Vec<Box<str>>,
    /// Zero or a power of two, so that no block lies across two words.
    bits: usize,
    words: Vec<u64>,
}

impl Section {
    /// All of the palette's first block, with room in the palette for `room`.
    pub fn of(palette: Vec<Box<str>>, room: usize) -> Self {
        let bits = if room > 1 { (room.next_power_of_two().ilog2() as usize).next_power_of_two() } else { 0 };
        Self { palette, bits, words: vec![0; BLOCKS * bits / 64] }
    }

    pub fn from_fn<'a>(mut block_at: impl FnMut(usize) -> &'a str) -> Self {
        let (mut palette, mut known, mut last) = (Vec::new(), BTreeMap::new(), None::<(&str, usize)>);
        let mut number_at = |index| {
            let block = block_at(index);
            let found = last.filter(|&(name, _)| std::ptr::eq(name, block)).map(|(_, number)| number);
            let number = found.unwrap_or_else(|| {
                *known.entry(block).or_insert_with(|| {
                    palette.push(Box::from(block));
                    palette.len() - 1
                })
            });
            last = Some((block, number));
            number
        };
        let numbers: Vec<_> = (0..BLOCKS).map(&mut number_at).collect();
        let room = palette.len();
        let mut section = Self::of(palette, room);
        numbers.into_iter().enumerate().for_each(|(index, number)| section.put(index, number));
        section
    }

    #[inline]
    pub fn number(&self, index: usize) -> usize {
        let bit = index * self.bits;
        self.words.get(bit / 64).map_or(0, |word| (word >> (bit % 64)) as usize & ((1 << self.bits) - 1))
    }

    #[inline]
    pub fn put(&mut self, index: usize, number: usize) {
        let bit = index * self.bits;
        if let Some(word) = self.words.get_mut(bit / 64) {
            *word = *word & !(((1 << self.bits) - 1) << (bit % 64)) | (number as u64) << (bit % 64);
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        self.palette.get(self.number(index)).map_or(AIR, |block| block)
    }

    pub fn is_all(&self, block: &str) -> bool {
        self.bits == 0 && self.get(0) == block
    }

    pub fn set(&mut self, index: usize, block: &str) {
        let number = self.palette.iter().position(|known| **known == *block).unwrap_or_else(|| {
            if self.palette.is_empty() || self.palette.len() >= (1 << self.bits).min(2 * BLOCKS) {
                self.make_room();
            }
            self.palette.push(block.into());
            self.palette.len() - 1
        });
        self.put(index, number);
    }

    /// Drops the names that have gone, and leaves room for as many again as remain.
    fn make_room(&mut self) {
        let tight = Self::from_fn(|index| self.get(index));
        *self = Self::of(tight.palette.clone(), 2 * tight.palette.len());
        (0..BLOCKS).for_each(|index| self.put(index, tight.number(index)));
    }
}
