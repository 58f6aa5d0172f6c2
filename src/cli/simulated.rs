//! The workloads of `pvw bench` that run in the simulator. The comments here are their help.

use super::Run;
use clap::Subcommand;

#[derive(Debug, Subcommand)]
pub enum Simulated {
    /// Simulated: wandering entities spread evenly, with one leaf on each sim
    Scale {
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
        entities: u32,
        #[arg(long, value_name = "M", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
        sims: u16,
        /// Run real processes on a real store, which also gives their memory
        #[arg(long)]
        processes: bool,
        #[command(flatten)]
        run: Run,
    },
}

impl Simulated {
    pub fn run(&self) -> &Run {
        let Self::Scale { run, .. } = self;
        run
    }
}
