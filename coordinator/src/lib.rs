//! The coordinator: it decides the tree, who hosts each cell, and every epoch. Start at [`Coordinator`].
//!
//! It is never on a tick's path. Internal to pvw.

mod admin;
mod census;
mod changes;
mod consensus;
mod leader;
mod node;
mod partitioner;
mod peers;
mod petitions;
mod quarantine;
mod raft_log;
mod relay;
mod shadowing;
mod spaces;
mod stories;
mod upgrades;
mod upkeep;
mod views;

pub use admin::{Answer, Call, CallError, CallId};
pub use node::{Charter, Coordinator, News};
pub use views::locate_by_topology;
