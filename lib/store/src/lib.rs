//! Durable state: objects, journals, checkpoints and fencing.
//!
//! Cores use [`Journal`], [`Recovery`] and [`Errands`], which do no I/O. A shell carries their [`Request`]s out with
//! [`execute`]. Internal to pvw.

mod archive;
mod backend;
mod copy;
mod entries;
mod errands;
mod execute;
mod journal;
mod merge;
pub mod names;
mod object;
mod recovery;
#[cfg(test)]
mod tests;

pub use archive::Archive;
pub use backend::{Backend, MemoryStore, ObjectBackend};
pub use copy::{RawImage, ask, finish_import, next_record, read_cell, read_topology, write_cell};
pub use entries::{Entries, Image};
pub use errands::{Errands, Ticket};
pub use execute::{Reply, Request, StoreError, execute, honours_create};
pub use journal::{Journal, JournalError};
pub use object::FORMAT;
pub use recovery::{Progress, Recovery};
