//! The coordinator: it decides the tree, who hosts each cell, and every epoch. Start at [`Coordinator`].
//!
//! It is never on a tick's path. Internal to pvw.

mod admin;
mod changes;
mod collector;
mod consensus;
mod forwarder;
mod home_requests;
mod homes;
mod leader;
mod membership;
mod node;
mod partitioner;
mod peers;
mod quarantine;
mod raft_log;
mod shadowing;
mod spaces;
mod traces;
mod upgrades;
mod upkeep;
mod views;

pub use admin::{Answer, BACKUP_UNDER_WAY, Call, CallError, CallId};
pub use node::{Bootstrap, Coordinator, News};
pub use views::locate_by_topology;
