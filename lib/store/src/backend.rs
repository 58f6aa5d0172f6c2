//! Where objects really are: behind `object_store`, or in memory.

use crate::StoreError;
use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

#[allow(async_fn_in_trait, reason = "internal, and only used through concrete types")]
pub trait Backend {
    /// False if the name is taken.
    async fn create(&self, name: &str, object: Bytes) -> Result<bool, StoreError>;
    async fn get(&self, name: &str) -> Result<Option<Bytes>, StoreError>;
    /// Everything below a folder, in any order.
    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError>;
    async fn delete(&self, name: &str) -> Result<(), StoreError>;
}

#[derive(Clone, Debug)]
pub struct ObjectBackend {
    store: Arc<dyn ObjectStore>,
    /// The same, but a folder goes with its last object. A cell's are empty only once it has retired, so that is safe there.
    tidy: Arc<dyn ObjectStore>,
}

impl ObjectBackend {
    /// The directory must exist. With `tidies`, a folder goes with its last object, which is safe for one writer only.
    pub fn directory(path: &Path, tidies: bool) -> Result<Self, StoreError> {
        let open = |tidies| {
            LocalFileSystem::new_with_prefix(path).map(|it| it.with_fsync(true).with_automatic_cleanup(tidies))
        };
        Ok(Self { store: Arc::new(open(tidies)?), tidy: Arc::new(open(true)?) })
    }

    /// `s3://BUCKET/PREFIX`, with the endpoint, region and keys from the usual `AWS_*` variables.
    pub fn s3(url: &str) -> Result<Self, StoreError> {
        // It is no fault if the game has chosen a provider already.
        #[allow(deprecated, reason = "the other provider doubles the time of a clean build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let place = url.trim_start_matches("s3://");
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        // Errands do the retrying, since only they know what an unknown outcome means.
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let store = Arc::new(AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(once).build()?);
        Ok(Self { store: store.clone(), tidy: store }.below(prefix))
    }

    /// Those at the top, without looking into them.
    pub async fn folders(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.store.list_with_delimiter(None).await?.common_prefixes.into_iter().map(Into::into).collect())
    }

    pub fn below(&self, folder: &str) -> Self {
        let below = |store: &Arc<dyn ObjectStore>| Arc::new(PrefixStore::new(store.clone(), folder));
        Self { store: below(&self.store), tidy: below(&self.tidy) }
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl Backend for ObjectBackend {
    async fn create(&self, name: &str, object: Bytes) -> Result<bool, StoreError> {
        match self.store.put_opts(&name.into(), object.into(), PutMode::Create.into()).await {
            Err(Error::AlreadyExists { .. }) => Ok(false),
            outcome => Ok(outcome.map(|_| true)?),
        }
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        match self.store.get(&name.into()).await {
            Err(Error::NotFound { .. }) => Ok(None),
            outcome => Ok(Some(outcome?.bytes().await?)),
        }
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        Ok(self.store.list(Some(&folder.into())).map_ok(|object| object.location.into()).try_collect().await?)
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        let store = if name.starts_with(crate::names::CELLS) { &self.tidy } else { &self.store };
        match store.delete(&name.into()).await {
            Err(Error::NotFound { .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

/// A store for the simulator. Its futures are always ready.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    pub objects: RefCell<BTreeMap<String, Bytes>>,
}

impl MemoryStore {
    pub fn execute(&self, request: crate::Request) -> Result<crate::Reply, StoreError> {
        futures_util::FutureExt::now_or_never(crate::execute(self, request)).expect("memory never waits")
    }
}

impl Backend for MemoryStore {
    async fn create(&self, name: &str, object: Bytes) -> Result<bool, StoreError> {
        let mut objects = self.objects.borrow_mut();
        Ok(!objects.contains_key(name) && objects.insert(name.into(), object).is_none())
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        Ok(self.objects.borrow().get(name).cloned())
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let (objects, prefix) = (self.objects.borrow(), format!("{folder}/"));
        let names = objects.range(prefix.clone()..).map(|(name, _)| name);
        Ok(names.take_while(|name| name.starts_with(&prefix)).cloned().collect())
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.objects.borrow_mut().remove(name);
        Ok(())
    }
}
