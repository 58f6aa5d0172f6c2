//! Bots, the workloads that they play, and what is measured meanwhile. Internal to pvw.
//!
//! Bots are real clients on real sockets, outside the server's processes.

pub mod access;
mod affinity;
mod audit;
mod bot;
mod child;
mod cluster;
mod compare;
mod constructs;
mod experiment;
mod floor;
mod inconsistency;
mod land;
mod meterstick;
mod minecraft;
mod monitor;
mod path;
mod progress;
mod provenance;
mod report;
mod results;
mod run;
mod siege;
pub mod simulated;
mod site;
mod statistics;
mod swarm;
mod trace;
mod troupe;
mod truth;
mod usage;
mod worker;
mod workload;

pub use access::connect_admin;
pub use child::Child;
pub use cluster::{Cluster, Setup};
pub use compare::compare;
pub use experiment::{Case, Experiment};
pub use floor::{measure_floor, serve_floor};
pub use land::{measure_journey, measure_logins};
pub use meterstick::{Environment, Meterstick};
pub use minecraft::measure_minecraft;
pub use progress::bar as progress_bar;
pub use provenance::provenance;
pub use report::write_reports;
pub use results::{Results, Series, read_json, write_whole};
pub use run::stroll;
pub use siege::Siege;
pub use site::Site;
pub use trace::Trace;
pub use troupe::{BotMaker, Troupe};
pub use worker::serve_bots;
pub use workload::{SPIKE_LASTS, Trials, Workload};
