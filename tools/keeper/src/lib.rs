//! Reads a world straight from its store, to check, copy or repair it, or to add land to it. Internal to pvw.

mod copier;
mod dry_run;
mod importer;
mod land;
mod paged;
mod repair;
mod snapshot;
mod stopped;
mod stored;
mod tables;

pub use copier::{Copied, Copier, Earlier};
pub use dry_run::{DryRun, Finding};
pub use importer::{Importer, new_world};
pub use land::Column;
pub use repair::{Findings, Loss, Repair};
pub use snapshot::Migrator;
pub use stopped::newest_readable_topology;
pub use stored::{Checked, StoredWorld};
