//! MessagePack with field names, so that any language can read it and fields can be added.

use crate::Result;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Deep enough for any honest value, and too shallow for a client to overflow the stack.
const NESTING_MAX: usize = 64;

pub fn encode(what: &str, value: &impl Serialize, limit: usize) -> Result<Bytes> {
    let bytes = rmp_serde::to_vec_named(value).map_err(|error| format!("{what} cannot be encoded: {error}"))?;
    check_size(what, bytes, limit)
}

pub(crate) fn check_size(what: &str, bytes: Vec<u8>, limit: usize) -> Result<Bytes> {
    if bytes.len() > limit {
        return Err(format!("{what} takes {} bytes, and the limit is {limit}", bytes.len()).into());
    }
    Ok(bytes.into())
}

#[inline]
pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(NESTING_MAX);
    T::deserialize(&mut decoder).map_err(|error| format!("{what} cannot be decoded: {error}").into())
}

/// No options at all stand for nil, or else for an empty map, so a client need not know which the game takes.
pub(crate) fn decode_join<T: DeserializeOwned>(options: &[u8]) -> Result<T> {
    match options {
        [] => decode("the join", &[0xc0]).or_else(|_| decode("the join", &[0x80])),
        options => decode("the join", options),
    }
}
