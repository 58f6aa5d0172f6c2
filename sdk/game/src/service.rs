//! Calls from a handler to the world outside.

use crate::{Data, Message, Result};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// What a handler [asks](crate::Context::call) of a [service](crate::Rules::service).
pub trait Request: Message {
    /// What the service answers, in at most 60 KiB. A refusal, such as a declined card, is one kind of answer.
    type Reply: Data;
    /// It is tried again after each error, and after a crash, for this long.
    const TIMEOUT: Duration = Duration::from_secs(10);
}

/// The same for every try of one call, and for no other call. A service that acts once for each key acts exactly once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Key(pub(crate) String);

impl Key {
    /// At most 40 characters: digits, letters and `-`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How a call ended. Each call has exactly one.
#[non_exhaustive]
pub struct Answer<R: Request> {
    /// What was asked.
    pub request: R,
    /// What it was asked under.
    pub key: Key,
    /// An error is a timeout: the service may or may not have acted. [Call again](crate::Context::call_again) to learn.
    pub reply: Result<R::Reply>,
}
