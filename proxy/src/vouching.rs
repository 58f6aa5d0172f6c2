//! Has the shell check each hello's token, away from the ticks, before the client takes a place in line.

use crate::ConnectionId;
use pvw_world::SessionId;

#[derive(Clone, Debug)]
pub struct TokenCheck {
    pub ticket: CheckTicket,
    pub name: String,
    pub token: String,
    pub observes: bool,
    /// It claims to have been in the world, and so can never be admitted anew.
    pub resumes: bool,
}

/// With a serial number, since a connection's is used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckTicket(pub(crate) ConnectionId, pub(crate) u64);

#[derive(Clone, Debug)]
pub enum Verdict {
    /// With the player's groups, and a session that nobody can guess, in case the client has chosen none.
    Admit(Vec<String>, SessionId),
    Refuse(String),
    /// There are no keys to check it with yet, so it should try again.
    Unable,
}

#[derive(Debug, Default)]
pub(crate) struct Vouching {
    /// At most one for each connection.
    pub due: Vec<TokenCheck>,
    pub serial: u64,
}
