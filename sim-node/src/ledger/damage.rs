//! What a running cell has found damaged in the store. Each such object is read again until it is whole.

use pvw_store::StoreError;
use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Further objects are not listed, and are read again only when they are needed.
const OBJECTS_MAX: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Damage {
    /// What to tell an operator, by object.
    objects: BTreeMap<String, String>,
}

impl Damage {
    /// Says whether it is listed.
    pub fn note(&mut self, object: &str, error: &StoreError) -> bool {
        if self.objects.len() < OBJECTS_MAX && self.objects.insert(object.into(), error.to_string()).is_none() {
            tracing::error!("{error}");
        }
        self.has(object)
    }

    pub fn clear(&mut self, object: &str) {
        self.objects.remove(object);
    }

    pub fn has(&self, object: &str) -> bool {
        self.objects.contains_key(object)
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    pub fn complaint(&self) -> Option<String> {
        let (first, others) = (self.objects.values().next()?, self.objects.len() - 1);
        Some(if others == 0 { first.clone() } else { format!("{first}; so are {others} more") })
    }
}
