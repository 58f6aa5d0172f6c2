//! The coordinator: it decides the tree, who hosts each cell, and every epoch. Start at [`Coordinator`].
//!
//! It is never on a tick's path. Internal to pvw.

mod admin;
mod census;
mod changes;
mod consensus;
mod cuts;
mod node;
mod partitioner;
mod raft_log;
mod upkeep;
mod views;

pub use admin::{Answer, Call, CallError, CallId};
pub use node::{Coordinator, News};
