//! What a world's random numbers come from.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Random bytes that the cluster's processes share, and no client is shown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Secret(pub [u8; 32]);

impl Secret {
    /// A number that reveals neither the secret nor the number for any other `purpose`. Another build may give another.
    #[inline]
    pub fn derive(&self, purpose: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(&self.0);
        purpose.hash(&mut hasher);
        hasher.finish()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}
