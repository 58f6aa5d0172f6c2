//! Applies records to an image, or keeps them undecoded for as long as nobody needs the image.
//!
//! A busy cell's checkpoints overtake its standby every few seconds, which then starts again. So most of what a standby
//! reads is never needed.

use crate::entries::replay;
use crate::{Image, StoreError};
use bytes::Bytes;

/// About what a takeover can decode in a tick.
const DEFERRED_BYTES_MAX: usize = 2 << 20;

#[derive(Debug, Default)]
pub(crate) struct Replay<I> {
    image: I,
    /// Each with the name of its object.
    deferred: Vec<(String, Bytes)>,
    /// Of all that it has been given.
    bytes: usize,
    pub is_lazy: bool,
}

impl<I: Image> Replay<I> {
    pub fn push(&mut self, name: &str, entries: Bytes) -> Result<(), StoreError> {
        self.bytes = self.bytes.saturating_add(name.len() + entries.len());
        self.deferred.push((name.into(), entries));
        if self.is_lazy && self.bytes <= DEFERRED_BYTES_MAX { Ok(()) } else { self.catch_up() }
    }

    pub fn catch_up(&mut self) -> Result<(), StoreError> {
        self.deferred.drain(..).try_for_each(|(name, entries)| replay(&name, entries, &mut self.image))
    }

    pub fn into_image(self) -> I {
        assert!(self.deferred.is_empty(), "an image would lack its latest records");
        self.image
    }
}
