//! The numbers and strings that batches and frames are made of.

use crate::Tier;
use pvw_world::{DVec3, EntityId, Patch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

pub(crate) const CUT_SHORT: Malformed = Malformed("it ends too early");

pub(crate) trait Put {
    fn unsigned(&mut self, value: u64);
    fn raw(&mut self, bytes: &[u8]);

    fn signed(&mut self, value: i64) {
        self.unsigned(((value << 1) ^ (value >> 63)) as u64);
    }

    fn offset(&mut self, offset: [i64; 3]) {
        offset.into_iter().for_each(|part| self.signed(part));
    }

    fn patch(&mut self, patch: Patch) {
        self.signed(patch.x.into());
        self.signed(patch.z.into());
    }

    fn tier(&mut self, tier: Tier) {
        self.unsigned(tier.staleness);
        self.raw(&tier.numerical.to_le_bytes());
    }

    fn position(&mut self, position: DVec3) {
        position.to_array().into_iter().for_each(|part| self.raw(&part.to_le_bytes()));
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.unsigned(bytes.len() as u64);
        self.raw(bytes);
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// What is left to read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn byte(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(CUT_SHORT)
    }

    #[inline]
    pub fn unsigned(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed("a number has more than 64 bits"))
    }

    pub fn small(&mut self) -> Result<u32, Malformed> {
        self.unsigned()?.try_into().map_err(|_| Malformed("a number has more than 32 bits"))
    }

    #[inline]
    pub fn signed(&mut self) -> Result<i64, Malformed> {
        self.unsigned().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    pub fn offset(&mut self) -> Result<[i64; 3], Malformed> {
        Ok([self.signed()?, self.signed()?, self.signed()?])
    }

    pub fn patch(&mut self) -> Result<Patch, Malformed> {
        Ok(Patch::new(self.signed()?, self.signed()?))
    }

    pub fn entity(&mut self) -> Result<EntityId, Malformed> {
        self.unsigned().map(EntityId::from_bits)
    }

    pub fn tier(&mut self) -> Result<Tier, Malformed> {
        Ok(Tier::new(self.unsigned()?, f32::from_le_bytes(self.array()?)))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn position(&mut self) -> Result<DVec3, Malformed> {
        Ok(DVec3::from_array([self.array()?, self.array()?, self.array()?].map(f64::from_le_bytes)))
    }

    pub fn take(&mut self, bytes: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..bytes).ok_or(CUT_SHORT)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let bytes = self.small()?;
        self.take(bytes as usize)
    }

    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed("a text is not UTF-8"))
    }
}
