//! Reads a world straight from its store, to check it, copy it or add land to it. Internal to pvw.

mod copier;
mod importer;
mod land;
mod rehearsal;
mod stored;

pub use copier::Copier;
pub use importer::Importer;
pub use land::Column;
pub use rehearsal::{Finding, Rehearsal};
pub use stored::StoredWorld;
