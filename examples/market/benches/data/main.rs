//! What tables, watched queries, SQL and commands for many cost, on real processes: `cargo bench -p market`.
//! Name some scenes after `--` to run only those.

mod accounts;
mod auctions;
mod server;
mod top_ten;

use anyhow::Result;
use serde_json::Value;
use std::process::ExitCode;

type Scene = fn() -> Result<Value>;

const SCENES: [(&str, Scene); 5] = [
    ("auctions", auctions::sizes),
    ("purchases", auctions::purchases),
    ("top_ten", top_ten::measure),
    ("richest", accounts::richest),
    ("gift", accounts::gift),
];

fn main() -> Result<ExitCode> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    // The processes that it starts are this same program.
    if !arguments.iter().any(|argument| argument == "--bench") {
        let outcome = market::run();
        accounts::report_usage()?;
        return Ok(outcome);
    }
    for (name, scene) in SCENES {
        if arguments.len() == 1 || arguments.iter().any(|argument| argument == name) {
            println!("{name}: {:#}", scene()?);
        }
    }
    Ok(ExitCode::SUCCESS)
}
