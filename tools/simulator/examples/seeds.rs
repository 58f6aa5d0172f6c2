//! Runs a range of seeds on every core: `cargo run --release -p pvw-simulator --example seeds -- FIRST [END]`.
//! With `travel` first, they are of two clusters with spaces and portals.
//!
//! An example and not a binary, so that `cargo install --git` finds only `pvw`.

use std::process::ExitCode;
use std::sync::Mutex;

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let travel = arguments.next_if_eq("travel").map(|_| "travel ");
    let run = |seed| {
        if travel.is_some() { _ = pvw_simulator::run_travel_seed(seed) } else { _ = pvw_simulator::run_seed(seed) }
    };
    let seeds = match arguments.map(|number| number.parse::<u64>()).collect::<Result<Vec<_>, _>>().as_deref() {
        Ok(&[seed]) => seed..seed.saturating_add(1),
        Ok(&[first, end]) => first..end,
        _ => {
            eprintln!("give one seed, or the first and the one after the last: seeds 0 500");
            return ExitCode::FAILURE;
        }
    };
    let (waiting, failed) = (Mutex::new(seeds.clone()), Mutex::new(Vec::new()));
    let next = || waiting.lock().ok()?.next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for seed in std::iter::from_fn(next).filter(|&seed| std::panic::catch_unwind(|| run(seed)).is_err()) {
                    failed.lock().into_iter().for_each(|mut failed| failed.push(seed));
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap_or_default();
    if let Some(seed) = failed.first() {
        println!(
            "failed: {failed:?}\nreplay one with: cargo run --release -p pvw-simulator --example seeds -- {}{seed}",
            travel.unwrap_or_default()
        );
    }
    println!("seeds: {} passed, {} failed", seeds.count() - failed.len(), failed.len());
    if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
