//! A chunk as it is stored and sent: its sections, and then any number of edits. `docs/protocol.md` has the format.

use super::Chunk;
use super::section::{BLOCKS, Section};
use crate::block::{AIR, BLOCK_BYTES_MAX, BlockPos};
use std::collections::BTreeMap;

fn put_number(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// None has more than 28 bits.
fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let digits = bytes.split_off(..=bytes.iter().take(4).position(|&byte| byte < 0x80)?)?;
    Some(digits.iter().rev().fold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f)))
}

fn put_block(block: &str, out: &mut Vec<u8>) {
    let block = &block[..block.floor_char_boundary(BLOCK_BYTES_MAX)];
    out.push(block.len() as u8);
    out.extend_from_slice(block.as_bytes());
}

fn take_block<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::from(*bytes.split_off_first()?);
    str::from_utf8(bytes.split_off(..length)?).ok()
}

impl Section {
    fn write(&self, out: &mut Vec<u8>) {
        let (mut palette, mut renumbered) = (Vec::new(), vec![None; self.palette.len().max(1)]);
        let (mut known, mut runs) = (BTreeMap::new(), Vec::<(usize, usize)>::new());
        for index in 0..if self.palette.len() > 1 { BLOCKS } else { 1 } {
            let number = *renumbered[self.number(index)].get_or_insert_with(|| {
                let block = self.get(index);
                *known.entry(block).or_insert_with(|| {
                    palette.push(block);
                    palette.len() - 1
                })
            });
            match runs.last_mut() {
                Some((last, more)) if *last == number => *more += 1,
                _ => runs.push((number, 0)),
            }
        }
        palette.pop_if(|only| runs.len() == 1 && *only == AIR);
        put_number(palette.len(), out);
        palette.iter().for_each(|block| put_block(block, out));
        if palette.len() > 1 {
            runs.into_iter().for_each(|(number, more)| put_number(more * palette.len() + number, out));
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let count = take_number(bytes).filter(|&count| count <= BLOCKS)?;
        let palette = (0..count).map(|_| take_block(bytes).map(Box::from)).collect::<Option<_>>()?;
        let (mut section, mut start) = (Self::of(palette, count), 0);
        while count > 1 && start < BLOCKS {
            let run = take_number(bytes)?;
            let end = Some(start + run / count + 1).filter(|&end| end <= BLOCKS)?;
            if run % count > 0 {
                (start..end).for_each(|index| section.put(index, run % count));
            }
            start = end;
        }
        Some(section)
    }
}

#[doc(hidden)]
impl Chunk {
    /// Equal chunks give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.sections.iter().for_each(|section| section.write(&mut out));
        out
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut chunk = Self::default();
        for section in chunk.sections.iter_mut() {
            *section = Section::read(&mut bytes)?;
        }
        chunk.apply_edits(bytes).map(|()| chunk)
    }

    /// `bytes` is a chunk's.
    pub fn append_edit(bytes: &mut Vec<u8>, index: u32, block: &str) {
        if index < BlockPos::INDICES {
            put_number(index as usize, bytes);
            put_block(block, bytes);
        }
    }

    /// Each one's index and block, as far as they can be read.
    pub fn edits(mut bytes: &[u8]) -> impl Iterator<Item = (u32, &str)> {
        std::iter::from_fn(move || Some((take_number(&mut bytes)? as u32, take_block(&mut bytes)?)))
    }

    /// Each section from the bottom: its blocks, which are none for air, and for each place which of those it has.
    pub fn palettes(&self) -> impl Iterator<Item = (&[Box<str>], Vec<u16>)> {
        self.sections
            .iter()
            .map(|section| (&section.palette[..], (0..4096).map(|index| section.number(index) as u16).collect()))
    }

    pub fn apply_edits(&mut self, mut bytes: &[u8]) -> Option<()> {
        while !bytes.is_empty() {
            self.set(take_number(&mut bytes)? as u32, take_block(&mut bytes)?);
        }
        Some(())
    }
}
