//! Packs runs of mostly small numbers, one run for each axis.

use crate::wire::{Cursor, Malformed, Put};

/// The same number of values for x, y and z.
pub(crate) type Columns = [Vec<i32>; 3];

const ZEROS: u8 = 0;
const TWO_BITS: u8 = 1;
const FOUR_BITS: u8 = 2;
const WHOLE: u8 = 3;

/// The lowest value of a field is kept to say that the true one follows.
const fn escape(bits: usize) -> i32 {
    -(1 << (bits - 1))
}

#[inline]
fn fits<const BITS: usize>(value: i32) -> bool {
    (value > escape(BITS)) & (value < -escape(BITS))
}

fn shortest_width(values: &[i32]) -> u8 {
    let (mut any, mut over_two, mut over_four) = (0, 0_u32, 0_u32);
    for &value in values {
        any |= value;
        over_two += u32::from(!fits::<2>(value));
        over_four += u32::from(!fits::<4>(value));
    }
    let count = values.len() as u32;
    let sizes = [(count.div_ceil(4) + over_two, TWO_BITS), (count.div_ceil(2) + over_four, FOUR_BITS), (count, WHOLE)];
    sizes.into_iter().min().filter(|_| any != 0).map_or(ZEROS, |(_, width)| width)
}

fn pack<const BITS: usize, const PER_BYTE: usize>(values: &[i32], out: &mut Vec<u8>) {
    let field = |value: i32| (if fits::<BITS>(value) { value } else { escape(BITS) }) as u8 & ((1 << BITS) - 1);
    let byte = |group: &[i32]| group.iter().rev().fold(0, |byte, &value| byte << BITS | field(value));
    let (groups, rest) = values.as_chunks::<PER_BYTE>();
    out.extend(groups.iter().map(|group| byte(group)));
    out.extend((!rest.is_empty()).then(|| byte(rest)));
    values.iter().filter(|&&value| !fits::<BITS>(value)).for_each(|&value| out.signed(value.into()));
}

fn unpack<const BITS: usize, const PER_BYTE: usize>(
    values: &mut [i32],
    from: &mut Cursor<'_>,
) -> Result<(), Malformed> {
    let bytes = from.take(values.len().div_ceil(PER_BYTE))?;
    for (group, &byte) in values.chunks_mut(PER_BYTE).zip(bytes) {
        for (nth, value) in group.iter_mut().enumerate() {
            *value = ((byte << (8 - BITS - nth * BITS)) as i8 >> (8 - BITS)).into();
        }
    }
    values.iter_mut().filter(|value| **value == escape(BITS)).try_for_each(|value| read_whole(value, from))
}

fn read_whole(value: &mut i32, from: &mut Cursor<'_>) -> Result<(), Malformed> {
    from.signed().map(|whole| *value = whole as i32)
}

pub(crate) fn write_columns(columns: &Columns, out: &mut Vec<u8>) {
    let widths = columns.each_ref().map(|values| shortest_width(values));
    out.push(widths[0] | widths[1] << 2 | widths[2] << 4);
    for (values, width) in columns.iter().zip(widths) {
        match width {
            ZEROS => {}
            TWO_BITS => pack::<2, 4>(values, out),
            FOUR_BITS => pack::<4, 2>(values, out),
            _ => values.iter().for_each(|&value| out.signed(value.into())),
        }
    }
}

pub(crate) fn read_columns(count: usize, from: &mut Cursor<'_>, columns: &mut Columns) -> Result<(), Malformed> {
    let widths = from.byte()?;
    for (axis, values) in columns.iter_mut().enumerate() {
        values.clear();
        values.resize(count, 0);
        match widths >> (2 * axis) & 3 {
            ZEROS => {}
            TWO_BITS => unpack::<2, 4>(values, from)?,
            FOUR_BITS => unpack::<4, 2>(values, from)?,
            _ => values.iter_mut().try_for_each(|value| read_whole(value, from))?,
        }
    }
    Ok(())
}

/// `to - from`, wrapping.
pub(crate) fn difference(to: &Columns, from: &Columns) -> Columns {
    [0, 1, 2].map(|axis| to[axis].iter().zip(&from[axis]).map(|(to, from)| to.wrapping_sub(*from)).collect())
}

pub(crate) fn write_bitmap(bits: &[bool], out: &mut Vec<u8>) {
    // The product gathers the lowest bit of each byte in its top byte.
    let gather =
        |bits: [bool; 8]| (u64::from_le_bytes(bits.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let (groups, rest) = bits.as_chunks();
    out.extend(groups.iter().copied().map(gather));
    out.extend((!rest.is_empty()).then(|| rest.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))));
}

/// Gives the numbers of the bits that are set.
pub(crate) fn read_bitmap(count: usize, from: &mut Cursor<'_>, set: &mut Vec<usize>) -> Result<(), Malformed> {
    set.clear();
    for (nth, mut byte) in from.take(count.div_ceil(8))?.iter().copied().enumerate() {
        while byte != 0 {
            set.push(nth * 8 + byte.trailing_zeros() as usize);
            byte &= byte - 1;
        }
    }
    if set.last().is_some_and(|&last| last >= count) { Err(Malformed("a bitmap names an empty slot")) } else { Ok(()) }
}
