//! Packs runs of mostly small numbers, one run for each axis.

use crate::wire::{Cursor, Malformed, Put};

/// The same number of values for x, y and z.
pub(crate) type Columns = [Vec<i32>; 3];
/// The same, and then turns about y, x and z. Where all of a column's values are zero, it may be empty.
pub(crate) type PoseColumns = [Vec<i32>; 6];
/// Where the turns about x and z begin. Most avatars have none, and one header has room for only the others.
pub(crate) const TILT_COLUMNS: usize = 4;

const ZEROS: u8 = 0;
const TWO_BITS: u8 = 1;
const FOUR_BITS: u8 = 2;
const EIGHT_BITS: u8 = 3;
/// So many values are handled at once, in loops that vectorise.
const LANES: usize = 32;

/// The lowest value of a field is kept to say that the true one follows.
const fn escape(bits: usize) -> i32 {
    -(1 << (bits - 1))
}

#[inline]
fn fits<const BITS: usize>(value: i32) -> bool {
    (value > escape(BITS)) & (value < -escape(BITS))
}

fn shortest_width(values: &[i32]) -> u8 {
    if values.iter().fold(0, |any, value| any | value) == 0 {
        return ZEROS;
    }
    let count = values.len() as u32;
    let (mut two, mut four) = (count.div_ceil(4), count.div_ceil(2));
    for &value in values {
        two += u32::from(!fits::<2>(value));
        four += u32::from(!fits::<4>(value));
    }
    (two, TWO_BITS).min((four, FOUR_BITS)).min((count, EIGHT_BITS)).1
}

fn pack<const BITS: usize, const PER_BYTE: usize>(values: &[i32], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + values.len().div_ceil(PER_BYTE), 0);
    for (nth, group) in values.chunks(LANES).enumerate() {
        let (mut fields, mut has_escapes) = ([0; LANES], false);
        for (field, &value) in fields.iter_mut().zip(group) {
            *field = (if fits::<BITS>(value) { value } else { escape(BITS) } & ((1 << BITS) - 1)) as u8;
            has_escapes |= !fits::<BITS>(value);
        }
        let bytes = &mut out[start + nth * LANES / PER_BYTE..][..group.len().div_ceil(PER_BYTE)];
        for (byte, fields) in bytes.iter_mut().zip(fields.as_chunks::<PER_BYTE>().0) {
            *byte = (0..PER_BYTE).fold(0, |byte, nth| byte | fields[nth] << (nth * BITS));
        }
        if has_escapes {
            group.iter().filter(|&&value| !fits::<BITS>(value)).for_each(|&value| out.signed(value.into()));
        }
    }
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
    let mut escapes = values.iter_mut().filter(|value| **value == escape(BITS));
    escapes.try_for_each(|value| from.signed().map(|whole| *value = whole as i32))
}

/// Up to four.
pub(crate) fn write_columns(columns: &[Vec<i32>], out: &mut Vec<u8>) {
    let head = out.len();
    out.push(0);
    for (axis, values) in columns.iter().enumerate() {
        let width = shortest_width(values);
        out[head] |= width << (2 * axis);
        match width {
            ZEROS => {}
            TWO_BITS => pack::<2, 4>(values, out),
            FOUR_BITS => pack::<4, 2>(values, out),
            _ => pack::<8, 1>(values, out),
        }
    }
}

pub(crate) fn read_columns(count: usize, from: &mut Cursor<'_>, columns: &mut [Vec<i32>]) -> Result<(), Malformed> {
    let widths = from.byte()?;
    for (axis, values) in columns.iter_mut().enumerate() {
        values.clear();
        values.resize(count, 0);
        match widths >> (2 * axis) & 3 {
            ZEROS => {}
            TWO_BITS => unpack::<2, 4>(values, from)?,
            FOUR_BITS => unpack::<4, 2>(values, from)?,
            _ => unpack::<8, 1>(values, from)?,
        }
    }
    Ok(())
}

pub(crate) fn write_bitmap(bits: &[bool], out: &mut Vec<u8>) {
    // The product gathers the lowest bit of each byte in its top byte.
    let gather =
        |bits: [bool; 8]| (u64::from_le_bytes(bits.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let (groups, rest) = bits.as_chunks();
    out.extend(groups.iter().copied().map(gather));
    out.extend((!rest.is_empty()).then(|| rest.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))));
}

pub(crate) fn list_set_bits(bitmap: &[u8], set: &mut Vec<u32>) {
    set.clear();
    for (first, bytes) in (0..).step_by(64).zip(bitmap.chunks(8)) {
        let mut word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        set.extend((0..word.count_ones()).map(|_| {
            let bit = word.trailing_zeros();
            word &= word - 1;
            first + bit
        }));
    }
}

/// Gives the numbers of the bits that are set.
pub(crate) fn read_bitmap(count: usize, from: &mut Cursor<'_>, set: &mut Vec<u32>) -> Result<(), Malformed> {
    list_set_bits(from.take(count.div_ceil(8))?, set);
    let is_beyond = set.last().is_some_and(|&last| last as usize >= count);
    if is_beyond { Err(Malformed("a bitmap names an empty slot")) } else { Ok(()) }
}
