//! Large content that never changes.

use crate::Refusal;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fmt;

/// Names a skin, a model or the like by the SHA-256 of its bytes, written as 64 hex digits. Keep it in a component,
/// and clients can fetch the bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
pub struct BlobId(pub [u8; 32]);

impl BlobId {
    /// The id that these bytes have.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl std::str::FromStr for BlobId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| "a blob's id is 64 hex digits".into())
    }
}

/// Under its own name, so that the schema's tracer can be handed a sample that parses.
#[derive(Serialize, Deserialize)]
#[serde(rename = "BlobId")]
pub(crate) struct Written(pub String);

impl<'de> Deserialize<'de> for BlobId {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Written::deserialize(from)?.0.parse().map_err(serde::de::Error::custom)
    }
}

impl From<BlobId> for String {
    fn from(id: BlobId) -> Self {
        hex::encode(id.0)
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl fmt::Debug for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlobId({self})")
    }
}
