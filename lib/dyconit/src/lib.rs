#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod bounds;
mod hub;
mod table;
#[cfg(test)]
mod tests;

pub use bounds::Bounds;
pub use hub::{Batch, Hub, Policy};
pub use table::Table;
