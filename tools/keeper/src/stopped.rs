//! What the tools need of a world that should be stopped, and may be damaged.

use anyhow::{Result, ensure};
use pvw_store::{Backend, StoreError, list, names, read_topology, unless_damaged};
use pvw_world::Topology;

/// The names of a world's topologies and records. A world that runs cannot change without changing these.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Listing([Vec<String>; 2]);

impl Listing {
    /// Before anything else is read.
    pub async fn of(store: &impl Backend) -> Result<Self> {
        Ok(Self([list(store, names::TOPOLOGIES).await?, list(store, names::CELLS).await?]))
    }

    /// Fails unless all that has been read since is of one moment.
    pub async fn ensure_current(&self, store: &impl Backend) -> Result<()> {
        ensure!(
            Self::of(store).await? == *self,
            "the world is running, or another import or repair has changed it while it was being read"
        );
        Ok(())
    }
}

/// The newest topology that can be read, and what is wrong with each later one, the newest first.
pub async fn newest_readable_topology(store: &impl Backend) -> Result<(Option<Topology>, Vec<StoreError>)> {
    let mut damage = Vec::new();
    for version in list(store, names::TOPOLOGIES).await?.iter().rev().filter_map(|name| names::number_of(name)) {
        match unless_damaged(read_topology(store, Some(version)).await)? {
            Ok(None) => {}
            Ok(topology) => return Ok((topology, damage)),
            Err(error) => damage.push(error),
        }
    }
    Ok((None, damage))
}
