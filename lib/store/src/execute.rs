//! Carries out what cores ask of a store. All checksumming and merging happens here, off the tick.

use crate::merge::Merge;
use crate::{Backend, object};
use bytes::Bytes;

/// A checkpoint is cut into parts of about this size, so that reading one back never holds up a tick.
pub(crate) const PART_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Request {
    /// Never overwrites.
    Create {
        name: String,
        body: Bytes,
    },
    Get {
        name: String,
    },
    List {
        folder: String,
    },
    Delete {
        names: Vec<String>,
    },
    /// Writes the latest entry of each key as the parts of a checkpoint segment.
    Merge(Merge),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Created,
    /// The name is taken. From [`Errands`](crate::Errands) it also means: by different bytes.
    Taken,
    Found(Bytes),
    Missing,
    /// In order of name.
    Listed(Vec<String>),
    Deleted,
    Merged {
        parts: u64,
        size: u64,
    },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The outcome is unknown, and trying again may work.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    #[error("the stored object {name} is damaged: {cause}; bring back a backup with `pvw restore`")]
    Damaged { name: String, cause: String },
    #[error("the stored object {name} has format {found}, but this pvw reads up to {known}; use a newer pvw")]
    NewerFormat { name: String, found: u32, known: u32 },
}

impl StoreError {
    pub fn damaged(name: &str, cause: impl ToString) -> Self {
        Self::Damaged { name: name.into(), cause: cause.to_string() }
    }
}

pub async fn execute(store: &impl Backend, request: Request) -> Result<Reply, StoreError> {
    Ok(match request {
        Request::Create { name, body } => {
            if store.create(&name, object::wrap(&name, &body)).await? {
                Reply::Created
            } else {
                Reply::Taken
            }
        }
        Request::Get { name } => get(store, &name).await?.map_or(Reply::Missing, Reply::Found),
        Request::List { folder } => {
            let mut names = store.list(&folder).await?;
            names.sort_unstable();
            Reply::Listed(names)
        }
        Request::Delete { names } => {
            for name in names {
                store.delete(&name).await?;
            }
            Reply::Deleted
        }
        Request::Merge(merge) => merge.run(store).await?,
    })
}

/// Whether the store refuses to create an object that exists. All fencing rests on that.
pub async fn honours_create(store: &impl Backend, nonce: u64) -> Result<bool, StoreError> {
    let name = format!("probes/{nonce:x}");
    let refuses = store.create(&name, "first".into()).await? && !store.create(&name, "second".into()).await?;
    // Some servers drop the connection after a refusal.
    if store.delete(&name).await.is_err() {
        store.delete(&name).await?;
    }
    Ok(refuses)
}

pub(crate) async fn get(store: &impl Backend, name: &str) -> Result<Option<Bytes>, StoreError> {
    store.get(name).await?.map(|stored| object::unwrap(name, stored)).transpose()
}
