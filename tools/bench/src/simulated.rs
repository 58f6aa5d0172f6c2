//! Workloads for the simulator, which runs more processes than the machine has cores and accounts for each.

mod crowd;
mod scale;

pub use crowd::simulate_crowd;
pub use scale::Herd;
