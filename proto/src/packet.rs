//! A packet's bytes. Prost's own methods are generic, so each crate that called them would compile every message again.

use crate::v1::Packet;
use bytes::Bytes;
use prost::{DecodeError, Message};

impl Packet {
    pub fn size(&self) -> usize {
        self.encoded_len()
    }

    pub fn to_bytes(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    pub fn from_bytes(bytes: Bytes) -> Result<Self, DecodeError> {
        Self::decode(bytes)
    }
}
