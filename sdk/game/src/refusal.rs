//! How a handler says no.

use crate::BadPose;
use std::fmt;

/// What handlers return.
pub type Result<T = (), E = Refusal> = std::result::Result<T, E>;

/// Why something was not done. The client whose join or input it was gets the text.
#[derive(Clone, PartialEq, Eq)]
pub struct Refusal(Box<Reason>);

/// Behind one pointer, so that a handler's [`Result`] is returned in a register.
#[derive(Clone, PartialEq, Eq)]
struct Reason {
    text: String,
    is_redirect: bool,
}

/// A reason often repeats what a client sent, and is stored until the client has it.
const REASON_BYTES_MAX: usize = 1024;

impl Refusal {
    /// From [`Game::join`](crate::Game::join): has the client join the world behind this proxy, `host:port`, instead.
    pub fn redirect(address: &str) -> Self {
        Self::new(address.into(), true)
    }

    #[doc(hidden)]
    pub fn is_redirect(&self) -> bool {
        self.0.is_redirect
    }

    fn new(mut text: String, is_redirect: bool) -> Self {
        text.truncate(text.floor_char_boundary(REASON_BYTES_MAX));
        text.shrink_to_fit();
        Self(Reason { text, is_redirect }.into())
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::new(reason, false)
    }
}

impl From<&str> for Refusal {
    fn from(reason: &str) -> Self {
        reason.to_owned().into()
    }
}

impl From<BadPose> for Refusal {
    fn from(fault: BadPose) -> Self {
        fault.to_string().into()
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refusal").field("reason", &self.0.text).field("is_redirect", &self.0.is_redirect).finish()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl std::error::Error for Refusal {}
