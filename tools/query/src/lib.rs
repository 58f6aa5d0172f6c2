//! Answers SQL about a snapshot of a world, which it first loads into SQLite. Internal to pvw.
//!
//! A [`Loader`] takes the snapshot's parts, and becomes a [`Database`]. [`print`] writes an answer.

mod database;
mod loader;
mod output;
#[cfg(test)]
mod tests;
mod values;

pub use database::{Answer, Database};
pub use loader::Loader;
pub use output::{Format, print};
pub use rusqlite::types::Value;
