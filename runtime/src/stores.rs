//! Opens stores, ties a running process to its own, and tells a tool whether a world is running on one.

use super::make_directory;
use super::meter::now;
use anyhow::{Context, Result, bail, ensure};
use pvw_store::{Backend, Binding, Caller, ObjectBackend, Reply, Request, StoreError, ask, list, names};
use pvw_world::Marker;
use std::sync::Arc;
use std::time::Duration;

const PROBE_WAIT: Duration = Duration::from_secs(15);
/// How often a running process looks for a tool's ping, and how long the tool waits for one to.
const LOOK_FOR_PING_EVERY: Duration = Duration::from_secs(1);
const PING_LOOKS: u32 = 25;
const PING_LOOK_EVERY: Duration = Duration::from_millis(100);

#[cfg(feature = "s3")]
fn open_s3(location: &str, caller: Caller) -> Result<ObjectBackend> {
    Ok(ObjectBackend::s3(location, caller)?)
}

#[cfg(not(feature = "s3"))]
fn open_s3(_: &str, _: Caller) -> Result<ObjectBackend> {
    Err(crate::needs_feature("S3", "s3"))
}

fn locate(location: &str, caller: Caller) -> Result<ObjectBackend> {
    let store = if location.starts_with("s3://") {
        open_s3(location, caller)
    } else {
        ObjectBackend::directory(location.as_ref(), false).map_err(Into::into)
    };
    store.with_context(|| format!("cannot open the store {location}"))
}

/// For a tool. `location` is `s3://BUCKET/PREFIX`, or a directory that exists.
pub fn open_existing(location: &str) -> Result<ObjectBackend> {
    ensure!(
        location.starts_with("s3://") || std::path::Path::new(location).is_dir(),
        "there is no directory {location}"
    );
    locate(location, Caller::Tool)
}

/// Where backups go. A directory is made if need be.
pub fn open_backup_folder(location: &str) -> Result<ObjectBackend> {
    if location.starts_with("s3://") {
        return locate(location, Caller::Tool);
    } else if location.contains("://") {
        bail!("{location} is no store; give a directory, or s3://BUCKET/PREFIX");
    }
    make_directory(location.as_ref())?;
    Ok(ObjectBackend::directory(location.as_ref(), true)?)
}

/// A store to write a world to: it can be written, and never overwrites.
pub async fn open_store(location: &str) -> Result<ObjectBackend> {
    let store = open_backup_folder(location).and_then(|_| locate(location, Caller::Tool))?;
    let probe = tokio::time::timeout(PROBE_WAIT, pvw_store::honours_create(&store, fastrand::u64(..))).await;
    let honours_create = probe.context("it does not answer").and_then(|outcome| Ok(outcome?));
    if !honours_create.with_context(|| format!("cannot use the store {location}"))? {
        bail!(
            "the store {location} overwrites an object that it is told only to create, so two sims could own one cell; use one that honours If-None-Match"
        );
    }
    pvw_store::finish_import(&store).await?;
    Ok(store)
}

/// Whether a coordinator or a sim is running on the store. It takes 2.5 s to tell that none is.
pub async fn is_in_use(store: &ObjectBackend) -> Result<bool> {
    if list(store, names::IDENTITY).await?.is_empty() {
        return Ok(false);
    }
    ask(store, Request::Create { name: names::PING.into(), body: Default::default() }).await?;
    for _ in 0..PING_LOOKS {
        tokio::time::sleep(PING_LOOK_EVERY).await;
        if store.get(names::PING).await?.is_none() {
            return Ok(true);
        }
    }
    ask(store, Request::Delete { names: vec![names::PING.into()] }).await?;
    Ok(false)
}

/// A store as a running process uses it: only while it is the one that the process began with.
#[derive(Clone)]
pub struct BoundStore(ObjectBackend, Arc<Binding>, Option<Marker>);

impl BoundStore {
    /// With `claims`, it gives an identity to a new store. A world of format 1 gets one from its first leader.
    pub async fn open(location: &str, claims: bool) -> Result<Self> {
        let store = locate(location, Caller::Core)?;
        let (patient, binding) = (locate(location, Caller::Tool)?, Binding::new(store.is_remote()));
        if claims && list(&patient, names::TOPOLOGIES).await?.is_empty() {
            pvw_store::claim(&patient, fastrand::u64(..)).await?;
        }
        if claims && !list(&patient, names::IDENTITY).await?.is_empty() {
            binding.verify(&patient).await?;
        }
        Ok(Self(store, binding.into(), None))
    }

    pub fn fenced_by(self, marker: Marker) -> Self {
        Self(self.0, self.1, Some(marker))
    }

    pub fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    pub async fn execute(&self, request: Request) -> Result<Reply, StoreError> {
        pvw_store::execute(&self.1.guard(&self.0, now(), self.2), request).await
    }

    /// Shows tools that the world is running. Errors are left to the cores, whose own requests meet them too.
    pub async fn answer_pings(self) {
        // It ends with its role, as when `pvw dev` kills a sim.
        while Arc::strong_count(&self.1) > 1 {
            if let Ok(Some(_)) = self.0.get(names::PING).await {
                let _ = self.execute(Request::Delete { names: vec![names::PING.into()] }).await;
            }
            tokio::time::sleep(LOOK_FOR_PING_EVERY).await;
        }
    }
}
