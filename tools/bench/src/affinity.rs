//! Keeps processes to some of the machine's cores.

use anyhow::Result;

/// Processes that `start` starts, and theirs in turn, run on the last `count` of the cores that this one may use.
#[cfg(target_os = "linux")]
pub(crate) fn on_cores<T>(count: usize, start: impl FnOnce() -> T) -> Result<T> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let (allowed, mut chosen) = (sched_getaffinity(None)?, CpuSet::new());
    let all = allowed.count() as usize;
    anyhow::ensure!(count <= all, "--cores is {count}, but there are only {all} to use here");
    (0..CpuSet::MAX_CPU).rev().filter(|&core| allowed.is_set(core)).take(count).for_each(|core| chosen.set(core));
    sched_setaffinity(None, &chosen)?;
    let started = start();
    sched_setaffinity(None, &allowed)?;
    Ok(started)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn on_cores<T>(_: usize, _: impl FnOnce() -> T) -> Result<T> {
    anyhow::bail!("--cores works only on Linux; leave it out")
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_child_has_only_its_cores_and_its_parent_keeps_all() {
        let count = || String::from_utf8(std::process::Command::new("nproc").output().unwrap().stdout).unwrap();
        let before = count();
        assert_eq!((on_cores(1, count).unwrap().trim(), count()), ("1", before));
    }
}
