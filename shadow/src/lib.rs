//! The shadow: it passes on cells' feeds, land and summaries, so that a cell's work does not grow with its audience.
//! It is also the door for secondary engines. Start at [`Shadow`].
//!
//! It holds only what its readers ask for, so it may serve all of a cell, a part, or just its summary. Internal to pvw.

mod engines;
mod land;
mod node;

pub use engines::{ENGINE_SILENCE_MAX, EngineId, EngineNews};
pub use node::Shadow;
