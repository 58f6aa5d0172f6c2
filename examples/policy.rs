//! The `pvw` binary, with one more policy:
//! `cargo run --release --example policy -- bench fixed --policy two-rings`.

use pvw::view::{InterestSet, Policy, Tolerance};
use std::time::Duration;

/// The nearest three are exact. The rest of the nine nearest patches are within half a metre, and all else is updated
/// every two seconds, or less often under pressure.
struct TwoRings;

impl Policy for TwoRings {
    fn name(&self) -> &str {
        "two-rings"
    }

    fn tolerance(&self, metres: f64, pressure: u8) -> Tolerance {
        let age = Duration::from_secs(2 + u64::from(pressure));
        Tolerance::new(age, if metres < 16.0 { 0.5 } else { f32::INFINITY })
    }

    fn interest_set(&self, _: u8) -> InterestSet {
        InterestSet::new(3, 16.0)
    }
}

fn main() -> std::process::ExitCode {
    pvw::Program::sandbox().policy(TwoRings).run()
}
