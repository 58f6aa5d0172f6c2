//! Encodes keys so that their bytes sort as their values do. No key's bytes begin another's of the same type.

use crate::{EntityId, Result};
use std::cmp::Reverse;

const KEY_BYTES_MAX: usize = 256;
/// A zero inside a text is followed by 255, so a text sorts before all that it is the start of.
pub(super) const END_OF_TEXT: [u8; 2] = [0, 1];

/// What rows can be keyed and sorted by: numbers, texts, ids, options and tuples of those, and [`Reverse`] of any for
/// a falling order. Encoded, a key has at most 256 bytes.
///
/// For a type of your own, such as an enum, pass one of those on: `(*self as u8).write(out)`.
pub trait SortKey {
    /// Appends bytes that sort as the value does.
    fn write(&self, out: &mut Vec<u8>);
}

/// A key of several parts, which a [scan](crate::Scan::matching) can narrow one by one.
pub trait Compound: SortKey {
    /// The part that it is sorted by first.
    type First: SortKey;
    /// The others.
    type Rest: SortKey;
}

pub(super) fn checked(what: &str, write: impl FnOnce(&mut Vec<u8>)) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    write(&mut out);
    match out.len() {
        ..=KEY_BYTES_MAX => Ok(out),
        bytes => Err(format!("{what} takes {bytes} bytes as a key, and the limit is {KEY_BYTES_MAX}").into()),
    }
}

pub(super) fn encode(what: &str, key: &(impl SortKey + ?Sized)) -> Result<Vec<u8>> {
    checked(what, |out| key.write(out))
}

/// Alike for every width, so that a later version of a row can have a wider one.
fn write_integer(value: i128, out: &mut Vec<u8>) {
    let magnitude = if value < 0 { !value } else { value };
    let bytes = 16 - magnitude.leading_zeros() as u8 / 8;
    out.push(if value < 0 { 0x7f - bytes } else { 0x80 + bytes });
    out.extend(&value.to_be_bytes()[usize::from(16 - bytes)..]);
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl SortKey for $type {
            fn write(&self, out: &mut Vec<u8>) {
                write_integer((*self).into(), out);
            }
        }
    )+};
}
integers!(bool, u8, u16, u32, u64, i8, i16, i32, i64);

impl SortKey for EntityId {
    fn write(&self, out: &mut Vec<u8>) {
        self.to_bits().write(out);
    }
}

impl SortKey for f64 {
    fn write(&self, out: &mut Vec<u8>) {
        // Adding zero makes both zeros alike.
        let bits = (self + 0.0).to_bits();
        out.extend(if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }.to_be_bytes());
    }
}

impl SortKey for f32 {
    fn write(&self, out: &mut Vec<u8>) {
        f64::from(*self).write(out);
    }
}

impl SortKey for str {
    fn write(&self, out: &mut Vec<u8>) {
        for byte in self.bytes() {
            out.push(byte);
            out.extend((byte == 0).then_some(u8::MAX));
        }
        out.extend(END_OF_TEXT);
    }
}

impl SortKey for String {
    fn write(&self, out: &mut Vec<u8>) {
        self.as_str().write(out);
    }
}

impl<K: SortKey> SortKey for Option<K> {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.is_some().into());
        self.iter().for_each(|key| key.write(out));
    }
}

impl<K: SortKey> SortKey for Reverse<K> {
    fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        self.0.write(out);
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

macro_rules! tuples {
    ($(($($part:ident $place:tt),+) => $rest:ty;)+) => {$(
        impl<$($part: SortKey),+> SortKey for ($($part,)+) {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$place.write(out);)+
            }
        }

        impl<$($part: SortKey),+> Compound for ($($part,)+) {
            type First = A;
            type Rest = $rest;
        }
    )+};
}
tuples! {
    (A 0, B 1) => B;
    (A 0, B 1, C 2) => (B, C);
    (A 0, B 1, C 2, D 3) => (B, C, D);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_rising<K: SortKey + std::fmt::Debug>(keys: &[K]) {
        for [one, next] in keys.array_windows() {
            let [low, high] = [one, next].map(|key| encode("it", key).unwrap());
            assert!(low < high && !high.starts_with(&low), "{one:?} and {next:?}");
        }
    }

    #[test]
    fn keys_sort_as_their_values_do() {
        assert_rising(&[i64::MIN, -65_537, -65_536, -257, -256, -2, -1, 0, 1, 255, 256, i64::MAX]);
        assert_rising(&[0, 1 << 63, u64::MAX]);
        assert_rising(&[f64::NEG_INFINITY, -1.5, -1e-9, 0.0, 1e-9, 2.0, f64::INFINITY]);
        assert_rising(&["", "\0", "\0\0", "\u{1}", "a", "a\0b", "ab", "é"].map(String::from));
        assert_rising(&["b", "ab", "a", ""].map(|text| Reverse(text.to_owned())));
        assert_rising(&[(None, 9), (Some(false), -1), (Some(false), 0), (Some(true), -9)]);
    }

    #[test]
    fn equal_numbers_are_one_key_whatever_their_type() {
        assert_eq!(encode("it", &300u16), encode("it", &300i64));
        assert_eq!(encode("it", &-0.0f32), encode("it", &0.0f64));
    }
}
