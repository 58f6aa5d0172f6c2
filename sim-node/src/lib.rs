//! The sim: a process that hosts cells. Start at [`SimNode`]. Internal to pvw.

mod broadcast;
mod cell;
mod env;
mod metrics;
mod node;
mod tenure;

pub use cell::{Durable, Holding, read_parcel};
pub use env::OutsideCall;
pub use node::SimNode;
