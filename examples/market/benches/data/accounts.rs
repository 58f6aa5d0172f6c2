//! SQL over a million accounts beside a hundred thousand, and a gift to each of a hundred thousand through crashes.

use crate::server::Server;
use anyhow::{Context, Result, ensure};
use market::Bag;
use pvw::Component;
use pvw_bench::statistics::{compare_sizes, rounded};
use pvw_bench::{Outages, World};
use pvw_proto::v1;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Has a process print what it has used, as its last line.
const REPORTS_USAGE: &str = "MARKET_REPORTS_USAGE";
const RUNS: usize = 3;
const RICHEST: &str = "SELECT entities.name, value ->> 'coins' AS coins FROM components JOIN entities ON id = entity
    WHERE components.name = 'bag' ORDER BY coins DESC LIMIT 10";

pub fn market(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap_or_default());
    command.arg("--log=warn").args(arguments).stdin(Stdio::null());
    command
}

pub fn report_usage() -> Result<()> {
    if std::env::var_os(REPORTS_USAGE).is_some() {
        // Only Linux has it.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak_kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
        let cpu_s = cpu_time::ProcessTime::try_now()?.as_duration().as_secs_f64();
        println!(
            "{}",
            json!({"cpu_s": rounded(cpu_s), "memory_mb": peak_kib.map(|kib| rounded(kib * 1.024 / 1000.0))})
        );
    }
    Ok(())
}

fn coins_of(account: u32) -> u64 {
    fastrand::Rng::with_seed(account.into()).u64(..1 << 40)
}

/// Each has a bag of about 1 KB.
fn stored(accounts: u32) -> Result<TempDir> {
    let bag = |account| {
        let bag = Bag {
            coins: coins_of(account),
            items: (0..100).map(|item| (format!("item-{item:03}"), 1)).collect(),
            gems: 0,
        };
        let value = pvw::host::encode("a bag", &bag, usize::MAX).unwrap_or_default();
        v1::Component { name: Bag::NAME.into(), version: Bag::VERSION, audience: v1::Audience::Owner.into(), value }
    };
    pvw_workloads::store_accounts(accounts, &bag)
}

pub fn richest() -> Result<Value> {
    compare_sizes([100_000, 1_000_000], |accounts| {
        let (data, mut truth) = (stored(accounts)?, Vec::from_iter(0..accounts));
        truth.sort_by_key(|&account| Reverse(coins_of(account)));
        let truth = Value::from_iter(
            truth[..10].iter().map(|&it| json!({"name": pvw_workloads::account_name(it), "coins": coins_of(it)})),
        );
        let run = || {
            let output =
                market(&["query", RICHEST, "--json", "--data"]).arg(data.path()).env(REPORTS_USAGE, "").output()?;
            let lines =
                serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<Vec<Value>, _>>()?;
            ensure!(
                lines.first() == Some(&truth),
                "the answer is {lines:?}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            lines.into_iter().nth(1).context("it did not say what it used")
        };
        let mut runs = (0..RUNS).map(|_| run()).collect::<Result<Vec<_>>>()?;
        runs.sort_by(|one, other| {
            one["cpu_s"].as_f64().unwrap_or(0.0).total_cmp(&other["cpu_s"].as_f64().unwrap_or(0.0))
        });
        Ok(runs.swap_remove(RUNS / 2))
    })
}

/// Two of four sims are killed on the way, and the command itself once.
pub fn gift() -> Result<Value> {
    const ACCOUNTS: u32 = 100_000;
    let data = stored(ACCOUNTS)?;
    let (server, started) = (Server::start(4, World::Stored(data.path()))?, Instant::now());
    let give = || {
        market(&[
            "admin",
            "run",
            "grant",
            r#"{"coins": 7}"#,
            "--to=player/*",
            "--per-second=5000",
            "--json",
            "--addr",
            &server.cluster.admin,
        ])
    };
    let mut first = give().spawn()?;
    for _ in 0..2 {
        std::thread::sleep(Duration::from_secs(3));
        Outages::of(&server.cluster)?.kill_host_of("player/")?;
    }
    std::thread::sleep(Duration::from_secs(3));
    ensure!(first.try_wait()?.is_none(), "it had ended before it could be killed");
    first.kill().and_then(|()| first.wait())?;
    let output = give().output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (second, seconds) = (serde_json::from_slice::<Value>(&output.stdout)?, started.elapsed().as_secs_f64());
    let all = server.query("SELECT value ->> 'coins' AS coins FROM components JOIN entities ON id = entity WHERE components.name = 'bag' ORDER BY entities.name")?;
    let once = (0..ACCOUNTS).filter(|&account| all[account as usize]["coins"] == coins_of(account) + 7).count();
    ensure!(once == ACCOUNTS as usize, "only {once} have it once");
    Ok(
        json!({"have_it_once": once, "before_the_kill": second["repeated"], "after_the_kill": second["done"], "seconds": rounded(seconds)}),
    )
}
