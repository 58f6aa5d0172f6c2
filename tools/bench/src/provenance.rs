//! What a result must keep to be repeated: the program, and the machine that it ran on.

use serde_json::{Value, json};
use std::process::Command;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// Asked of the checkout when the program runs, since asking when it is built would rebuild it after every commit.
fn commit() -> Option<String> {
    let describe = ["-C", env!("CARGO_MANIFEST_DIR"), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"];
    let output = Command::new("git").args(describe).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

pub fn provenance() -> Value {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram())).ok();
    let program = std::env::current_exe().and_then(std::fs::read).ok();
    json!({
        "commit": commit(),
        "program": {
            "version": env!("CARGO_PKG_VERSION"),
            "crc32": program.map(|bytes| format!("{:08x}", crc32fast::hash(&bytes))),
            "release": env!("PROFILE") == "release",
        },
        "hardware": {
            "cpu": system.as_ref().and_then(|system| Some(system.cpus().first()?.brand().trim())),
            "cores": std::thread::available_parallelism().ok(),
            "memory_mb": system.as_ref().map(|system| system.total_memory() / 1_000_000),
            "os": System::long_os_version().ok(),
            "kernel": System::kernel_version().ok(),
            "arch": std::env::consts::ARCH,
        },
    })
}
