//! Reads a world straight from its store, to check it or to copy it. Internal to pvw.

mod copier;
mod rehearsal;
mod stored;

pub use copier::Copier;
pub use rehearsal::{Finding, Rehearsal};
pub use stored::StoredWorld;
