//! Makes sure of a directory before anything depends on it.

use anyhow::{Context, Result, bail};
use std::fs::{File, TryLockError};
use std::path::Path;

pub fn make_directory(path: &Path) -> Result<()> {
    let probe = std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
    probe
        .map(drop)
        .with_context(|| format!("cannot write to {}; choose a directory that you may write to", path.display()))
}

/// The directory is this process's for as long as the file is open.
pub fn claim_directory(path: &Path) -> Result<File> {
    make_directory(path)?;
    let lock = path.join("pvw.lock");
    let file = File::create(&lock).with_context(|| format!("cannot write to {}", lock.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("{} is in use by another pvw; stop that one, or choose another directory with --data", path.display())
        }
        outcome => outcome.map(|()| file).with_context(|| format!("cannot lock {}", lock.display())),
    }
}
