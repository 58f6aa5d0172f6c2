//! Reads a world straight from its store, to check, copy or repair it, or to add land to it. Internal to pvw.

mod copier;
mod importer;
mod land;
mod rehearsal;
mod repair;
mod stored;

pub use copier::{Copied, Copier, Earlier};
pub use importer::Importer;
pub use land::Column;
pub use rehearsal::{Finding, Rehearsal};
pub use repair::{Findings, Loss, Repair};
pub use stored::{Checked, StoredWorld};
