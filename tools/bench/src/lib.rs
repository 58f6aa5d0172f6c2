//! Bots, the workloads that they play, and what is measured meanwhile. Internal to pvw.
//!
//! Bots are real clients on real sockets, outside the server's processes.

mod audit;
mod bot;
mod child;
mod cluster;
mod floor;
mod inconsistency;
mod land;
mod monitor;
mod path;
mod progress;
mod run;
pub mod simulated;
mod statistics;
mod swarm;
mod trace;
mod troupe;
mod truth;
mod workload;

pub use child::Child;
pub use cluster::{Cluster, connect_admin};
pub use floor::{measure_floor, serve_floor};
pub use land::{measure_journey, measure_logins};
pub use progress::bar as progress_bar;
pub use run::stroll;
pub use trace::Trace;
pub use troupe::{BotMaker, Troupe};
pub use workload::{SPIKE_LASTS, Trials, Workload};
