//! Travellers between clusters.

use crate::host::{decode, encode};
use crate::{Refusal, Result};
use bytes::Bytes;
use pvw_feed::frame::LUGGAGE_BYTES_MAX;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What a traveller takes to another cluster: MessagePack with field names. The client carries it, and can read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Luggage(pub(crate) Bytes);

impl Luggage {
    /// Of at most 16 KiB.
    pub fn pack(value: &impl Serialize) -> Result<Self> {
        encode("the luggage", value, LUGGAGE_BYTES_MAX).map(Self)
    }

    /// `None` if it is empty.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        (!self.0.is_empty()).then(|| decode("the luggage", &self.0)).transpose()
    }
}

/// A player who comes with papers from another cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arrival {
    /// Its name in `federation.peers`.
    pub from: String,
    /// What the portal there names. `None` if the avatar was here already, and its player only logs in again.
    pub gate: Option<String>,
    /// It is handed over once.
    pub luggage: Luggage,
    /// The avatar is new.
    pub first_visit: bool,
    /// The other cluster would not have the traveller, for this reason. The luggage is what they left with.
    pub refusal: Option<Refusal>,
}

impl Arrival {
    #[doc(hidden)]
    pub fn new(from: String, gate: Option<String>, luggage: Bytes, first_visit: bool, refusal: Option<String>) -> Self {
        Self { from, gate, luggage: Luggage(luggage), first_visit, refusal: refusal.map(Into::into) }
    }
}
