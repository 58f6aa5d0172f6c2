//! Makes sure of a directory or a store before anything depends on it.

use anyhow::{Context, Result, bail};
use pvw_store::ObjectBackend;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const PROBE_WAIT: Duration = Duration::from_secs(15);

pub fn make_directory(path: &Path) -> Result<()> {
    let probe = std::fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
    probe
        .map(drop)
        .with_context(|| format!("cannot write to {}; choose a directory that you may write to", path.display()))
}

/// The directory is this process's for as long as the file is open.
pub fn claim_directory(path: &Path) -> Result<File> {
    try_claim_directory(path)?.with_context(|| {
        format!("{} is in use by another pvw; stop that one, or choose another directory with --data", path.display())
    })
}

/// `None` if another process has it.
pub fn try_claim_directory(path: &Path) -> Result<Option<File>> {
    make_directory(path)?;
    let lock = path.join("pvw.lock");
    let file = File::create(&lock).with_context(|| format!("cannot write to {}", lock.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        outcome => outcome.map(|()| Some(file)).with_context(|| format!("cannot lock {}", lock.display())),
    }
}

/// Where `pvw dev` keeps its world.
pub fn store_in(data: &Path) -> String {
    data.join("store").to_string_lossy().into()
}

/// `location` is `s3://BUCKET/PREFIX`, or a directory that exists.
pub fn locate_store(location: &str) -> Result<ObjectBackend> {
    let store = if location.starts_with("s3://") {
        ObjectBackend::s3(location)
    } else {
        ObjectBackend::directory(location.as_ref(), false)
    };
    store.with_context(|| format!("cannot open the store {location}"))
}

/// Where backups go. A directory is made if need be.
pub fn open_shelf(location: &str) -> Result<ObjectBackend> {
    if location.starts_with("s3://") {
        return locate_store(location);
    } else if location.contains("://") {
        bail!("{location} is no store; give a directory, or s3://BUCKET/PREFIX");
    }
    make_directory(location.as_ref())?;
    Ok(ObjectBackend::directory(location.as_ref(), true)?)
}

/// A store to run a world on: it can be written, and never overwrites.
pub async fn open_store(location: &str) -> Result<ObjectBackend> {
    let store = open_shelf(location).and_then(|_| locate_store(location))?;
    let probe = tokio::time::timeout(PROBE_WAIT, pvw_store::honours_create(&store, fastrand::u64(..))).await;
    if !probe
        .context("it does not answer")
        .and_then(|outcome| Ok(outcome?))
        .with_context(|| format!("cannot use the store {location}"))?
    {
        bail!(
            "the store {location} overwrites an object that it is told only to create, so two sims could own one cell; use one that honours If-None-Match"
        );
    }
    pvw_store::finish_import(&store).await?;
    Ok(store)
}
