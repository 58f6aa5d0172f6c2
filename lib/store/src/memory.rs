//! A store in memory, for the simulator. Its futures are always ready.

use crate::backend::NAMES_PER_REQUEST;
use crate::{Backend, Reply, Request, StoreError, execute};
use bytes::Bytes;
use futures_util::FutureExt;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    pub objects: RefCell<BTreeMap<String, Bytes>>,
    /// As many as S3 would have had.
    pub requests: Cell<u64>,
    /// Those of them that read an object.
    pub reads: Cell<u64>,
    /// Names that it was told to delete.
    pub deletes: Cell<u64>,
}

impl MemoryStore {
    pub fn execute(&self, request: Request) -> Result<Reply, StoreError> {
        execute(self, request).now_or_never().expect("memory never waits")
    }

    fn count(&self, names: usize) {
        self.requests.update(|count| count + names.div_ceil(NAMES_PER_REQUEST).max(1) as u64);
    }
}

impl Backend for MemoryStore {
    async fn create(&self, name: &str, object: Bytes) -> Result<bool, StoreError> {
        self.count(1);
        let mut objects = self.objects.borrow_mut();
        Ok(!objects.contains_key(name) && objects.insert(name.into(), object).is_none())
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        self.count(1);
        self.reads.update(|count| count + 1);
        Ok(self.objects.borrow().get(name).cloned())
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let (objects, prefix) = (self.objects.borrow(), format!("{folder}/"));
        let later = objects.range(prefix.clone()..).map(|(name, _)| name);
        let names: Vec<_> = later.take_while(|name| name.starts_with(&prefix)).cloned().collect();
        self.count(names.len());
        Ok(names)
    }

    async fn delete(&self, names: &[String]) -> Result<(), StoreError> {
        self.count(names.len());
        self.deletes.update(|count| count + names.len() as u64);
        names.iter().for_each(|name| drop(self.objects.borrow_mut().remove(name)));
        Ok(())
    }
}
