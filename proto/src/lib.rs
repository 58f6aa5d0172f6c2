//! The code generated from `pvw/v1/*.proto`, and its conversions to the world's own types.
//!
//! The crate is internal to pvw. Of the services, `Admin` and `Engines` are public and kept compatible.

mod convert;
mod lanes;
mod packet;
mod topology;

pub use lanes::Lane;
pub use v1::peer_message::Message;

#[allow(clippy::large_enum_variant, reason = "generated")]
pub mod v1 {
    tonic::include_proto!("pvw.v1");
}

/// What gRPC reflection serves.
pub const PUBLIC_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/public.bin"));

/// Of `peer.proto`. Raise `own` with each change, and `oldest` with one that older processes would misread.
pub const PROTOCOL: pvw_world::Versions = pvw_world::Versions { own: 2, oldest: 2 };
