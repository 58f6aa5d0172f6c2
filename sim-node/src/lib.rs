//! The sim: a process that hosts cells. Start at [`SimNode`]. Internal to pvw.

mod broadcast;
mod cell;
mod env;
mod node;
mod tenure;

pub use cell::{Durable, Holding};
pub use node::SimNode;
