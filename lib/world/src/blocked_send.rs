//! Sends that fail, because too many like them are dead letters.

use crate::EntityId;

/// The list is part of every topology, so it is kept short.
pub const BLOCKED_SENDS_MAX: usize = 1024;

/// The broadest sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockedSend {
    /// A path, or an id in decimal. `None` for every addressee.
    pub to: Option<String>,
    /// `None` for every sender, and zero for backends and blocks.
    pub sender: Option<EntityId>,
    pub message: String,
}

impl BlockedSend {
    /// Fails if any of `all` covers this send. `to` is asked only if that matters.
    #[inline]
    pub fn check(all: &[Self], message: &str, sender: EntityId, to: impl Fn() -> String) -> Result<(), String> {
        let covers = |it: &Self| {
            it.sender.is_none_or(|blocked| blocked == sender)
                && it.message == message
                && it.to.as_ref().is_none_or(|blocked| *blocked == to())
        };
        match all.iter().any(covers) {
            true => {
                Err(format!("too many messages {message:?} like this one are dead letters, and wait for an operator"))
            }
            false => Ok(()),
        }
    }
}
