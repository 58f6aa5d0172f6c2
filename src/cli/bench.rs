//! The command line of `pvw bench`. The comments here are its help.

use clap::{Args, Subcommand};
use std::path::PathBuf;

pub(super) fn players() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=100_000)
}

/// What every workload takes.
#[derive(Debug, Args)]
pub struct Run {
    /// How long to measure [default: 20, or the whole trace or timeline]
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u32).range(2..))]
    pub seconds: Option<u32>,
    /// Also write the result to DIR/result.json
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// The cluster that a workload drives.
#[derive(Debug, Args)]
pub struct Target {
    /// How many sims the benchmark's own cluster has
    #[arg(long, value_name = "N", default_value_t = 4, conflicts_with = "addr", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub sims: u16,
    /// Drive the running cluster behind this proxy instead. It needs sandbox.creative=true
    #[arg(long, value_name = "PROXY", requires = "admin")]
    pub addr: Option<String>,
    /// That cluster's admin address
    #[arg(long, value_name = "ADMIN", requires = "addr")]
    pub admin: Option<String>,
    /// The policy to run: graded, zero, aoi, is, isn or zero-is. With --addr, the one to hold the cluster to
    #[arg(long, value_name = "P")]
    pub policy: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Bench {
    /// Play a movement trace: a CSV file of time,id,x,y,z in seconds, and metres above the ground
    Replay {
        file: PathBuf,
        /// How many times faster than it was recorded
        #[arg(long, value_name = "X", default_value_t = 1.0)]
        speed: f64,
        /// How many copies to lay side by side
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
        copies: u16,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        run: Run,
    },
    /// Players walk in 128 x 128 m, everyone in view of everyone
    Crowd {
        #[arg(long, value_name = "N", value_parser = players())]
        players: u32,
        /// Split the root and merge it again this many times, which hands every player over twice each time
        #[arg(long, value_name = "N", default_value_t = 0)]
        reshapes: u32,
        /// Have this many stop reading, and measure the others once those sockets are full
        #[arg(long, value_name = "N", default_value_t = 0)]
        stalls: u32,
        /// How many chat lines to time each second. Each goes to every player
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=20))]
        probes: u32,
        /// Have all hang up at once, and time their return
        #[arg(long)]
        reconnect: bool,
        /// Simulate a cluster with this many proxies in one thread, and time each of its processes
        #[arg(long, value_name = "PROXIES", value_parser = clap::value_parser!(u8).range(1..=64))]
        #[arg(conflicts_with_all = ["addr", "sims", "reshapes", "stalls", "probes", "reconnect"])]
        simulated: Option<u8>,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        run: Run,
    },
    /// From the Dyconits paper: players walk in 32 x 32 m, and 25 join every 5 s until all are in
    Fixed {
        #[arg(long, value_name = "N", default_value_t = 200, value_parser = players())]
        players: u32,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        run: Run,
    },
    /// The same, with more joining every 5 s until the crowd is no longer held
    Increasing {
        /// The most to try
        #[arg(long, value_name = "N", default_value_t = 3600, value_parser = players())]
        players: u32,
        /// How many join each time
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = players())]
        step: u32,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        run: Run,
    },
    /// The same for six minutes, with more players during the fourth. --seconds stretches that timeline
    Spike {
        #[arg(long, value_name = "N", default_value_t = 300, value_parser = players())]
        players: u32,
        /// How many more come for the spike
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = players())]
        extra: u32,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        run: Run,
    },
    /// The game's own bots
    Bots {
        #[arg(long, value_name = "N", value_parser = players())]
        players: u32,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        run: Run,
    },
    #[command(flatten)]
    Simulated(super::Simulated),
    /// Players log in at once to a fresh world of hills, and are sent its land
    Logins {
        #[arg(long, value_name = "N", value_parser = players())]
        players: u32,
        #[command(flatten)]
        run: Run,
    },
    /// One player flies over new land and edits it, while the sim's memory is watched
    Journey {
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
        km: u16,
        /// How far east of the origin it starts
        #[arg(long, value_name = "KM", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=900_000))]
        from: u32,
        #[command(flatten)]
        run: Run,
    },
    /// A bare server that only reads and writes as many sockets
    Floor {
        #[arg(long, value_name = "N", value_parser = players())]
        players: u32,
        /// What each client is sent each tick
        #[arg(long, value_name = "B", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
        bytes: u32,
        /// Be that server
        #[arg(long, hide = true)]
        serve: bool,
        #[command(flatten)]
        run: Run,
    },
}
