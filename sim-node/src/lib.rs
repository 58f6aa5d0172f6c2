//! The sim: a process that hosts cells. Start at [`SimNode`]. Internal to pvw.

mod broadcast;
mod cell;
mod env;
mod failures;
mod metrics;
mod node;
pub mod stored_land;
mod tenure;

pub use cell::{Durable, Holding, dead_parcel, land_entries, read_parcel};
pub use env::{GroundChore, OutsideCall};
pub use node::SimNode;
