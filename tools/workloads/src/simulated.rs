//! Workloads for the simulator, which runs more processes than the machine has cores and accounts for each.

mod comparison;
mod crowd;
mod extras;
mod flash;
mod grid;
mod instances;
mod overview;
mod scale;
mod spectate;

pub use comparison::{Comparison, Scene};
pub use crowd::simulate_crowd;
pub use flash::flash_crowd;
pub use instances::Instances;
pub use overview::overview;
pub use scale::Herd;
pub use spectate::Spectators;

use pvw_bench::statistics::rounded;
use pvw_simulator::Account;
use pvw_world::Role;
use serde_json::{Value, json};

fn cpu_ms_per_tick(account: &Account, ticks: u32) -> f64 {
    rounded(account.cpu.as_secs_f64() * 1000.0 / f64::from(ticks))
}

/// The CPU time of the busiest process, and of the busiest of each role.
fn busiest(accounts: &[Account], ticks: u32) -> Value {
    let of = |role| accounts.iter().filter(|it| it.role == role).map(|it| cpu_ms_per_tick(it, ticks)).reduce(f64::max);
    let roles = Role::ALL.into_iter().filter_map(|role| Some((role.to_string(), of(role)?)));
    let most = roles.clone().map(|(_, ms)| ms).fold(0.0, f64::max);
    json!({"busiest_cpu_ms_per_tick": most, "busiest_by_role": Value::from_iter(roles)})
}
