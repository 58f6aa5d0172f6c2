//! Ties a process to the store that it began with.
//!
//! A store has an empty object with a random name, its identity. A process looks for that before it writes, and again
//! before it believes a reply. So it does not write where the store used to be, and never confirms what it wrote there.
//!
//! A cell's writes look for the marker of its topology in place of that. The coordinator deletes old markers before
//! anyone deletes a seal, so a sim that was paused for any time meets either its seal or the lack of its marker.

use crate::{Backend, StoreError, names};
use bytes::Bytes;
use pvw_world::{Marker, Time};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A look at a remote store costs a round trip, so one that is this recent stands for the look before a write.
const REMOTE_TRUST: Duration = Duration::from_secs(2);

const GONE: &str = "the world's store is no longer in its place, as when a volume is unmounted; put it back";
const REPLACED: &str = "the store has been restored, repaired, imported into or replaced since this process \
    started; put the old one back, or restart this process";

const OUTDATED: &str = "this sim's topology is so old that its cells may have other owners; it waits for a newer one";

/// Gives the store an identity, unless it has one.
pub async fn claim(store: &impl Backend, nonce: u64) -> Result<(), StoreError> {
    store.identity(nonce).await.map(drop)
}

/// Gives the store a new identity, which shuts out every process that is bound to it.
pub async fn claim_anew(store: &impl Backend, nonce: u64) -> Result<Binding, StoreError> {
    store.delete(&[store.list(names::MARKERS).await?, store.list(names::IDENTITY).await?].concat()).await?;
    claim(store, nonce).await?;
    let binding = Binding::new(false);
    binding.verify(store).await.map(|()| binding)
}

#[derive(Debug, Default)]
struct State {
    /// `None` until the store has been seen with one.
    identity: Option<String>,
    /// When it was last seen, and with which marker.
    verified: Option<(Time, Option<Marker>)>,
}

#[derive(Debug)]
pub struct Binding {
    trust: Duration,
    state: Mutex<State>,
}

impl Binding {
    /// It binds to the first identity that it finds.
    pub fn new(is_remote: bool) -> Self {
        Self { trust: if is_remote { REMOTE_TRUST } else { Duration::ZERO }, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails unless the store has the identity that it had at first.
    pub async fn verify(&self, store: &impl Backend) -> Result<(), StoreError> {
        let known = self.state().identity.clone();
        if let Some(identity) = &known
            && store.has(identity).await?
        {
            return Ok(());
        }
        self.state().verified = None;
        match (store.list(names::IDENTITY).await?.into_iter().min(), known) {
            (Some(first), None) => {
                self.state().identity.get_or_insert(first);
                Ok(())
            }
            (Some(found), Some(known)) if found != known => Err(StoreError::Unavailable(REPLACED.into())),
            // Even if it is back by now, it was away during the request.
            _ => Err(StoreError::Unavailable(GONE.into())),
        }
    }

    /// The store, for one request that begins `now`.
    pub fn guard<'a, B>(&'a self, store: &'a B, now: Time, marker: Option<Marker>) -> Bound<'a, B> {
        Bound { binding: self, store, now, marker }
    }
}

pub struct Bound<'a, B> {
    binding: &'a Binding,
    store: &'a B,
    now: Time,
    marker: Option<Marker>,
}

impl<B: Backend> Bound<'_, B> {
    async fn verify(&self, marker: Option<Marker>) -> Result<(), StoreError> {
        if marker.is_none() || self.binding.state().identity.is_none() {
            self.binding.verify(self.store).await?;
        }
        let identity = self.binding.state().identity.clone().unwrap_or_default();
        if let Some(marker) = marker
            && !self.store.has(&names::marker(&identity, marker)).await?
        {
            self.binding.state().verified = None;
            return self.binding.verify(self.store).await.and(Err(StoreError::Unavailable(OUTDATED.into())));
        }
        self.binding.state().verified = Some((self.now, marker));
        Ok(())
    }

    async fn verify_unless_recent(&self, marker: Option<Marker>) -> Result<(), StoreError> {
        let counts = |(at, seen): (Time, _)| self.now - at < self.binding.trust && (marker.is_none() || seen == marker);
        let is_recent = self.binding.state().verified.is_some_and(counts);
        if is_recent { Ok(()) } else { self.verify(marker).await }
    }

    /// A store that has never had an identity can be read, so that a sim finds out that it was given the wrong one.
    async fn verify_read(&self, has_found: bool) -> Result<(), StoreError> {
        let outcome = if has_found { self.verify_unless_recent(None).await } else { self.verify(None).await };
        let is_unclaimed =
            outcome == Err(StoreError::Unavailable(GONE.into())) && self.binding.state().identity.is_none();
        if is_unclaimed { Ok(()) } else { outcome }
    }
}

impl<B: Backend> Backend for Bound<'_, B> {
    async fn create(&self, name: &str, object: Bytes) -> Result<bool, StoreError> {
        self.verify_unless_recent(self.marker).await?;
        let is_created = self.store.create(name, object).await?;
        self.confirm().await.map(|()| is_created)
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        let found = self.store.get(name).await?;
        self.verify_read(found.is_some()).await.map(|()| found)
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let names = self.store.list(folder).await?;
        self.verify_read(!names.is_empty()).await.map(|()| names)
    }

    async fn delete(&self, names: &[String]) -> Result<(), StoreError> {
        self.confirm().await?;
        self.store.delete(names).await
    }

    async fn delete_unfinished_before(&self, name: &str) -> Result<(), StoreError> {
        self.store.delete_unfinished_before(name).await
    }

    async fn confirm(&self) -> Result<(), StoreError> {
        self.verify(self.marker).await
    }

    async fn identity(&self, nonce: u64) -> Result<String, StoreError> {
        if self.binding.state().identity.is_none() {
            claim(self.store, nonce).await?;
        }
        self.verify(None).await.map(|()| self.binding.state().identity.clone().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryStore;
    use futures_util::FutureExt;

    fn now<T>(work: impl Future<Output = T>) -> T {
        work.now_or_never().unwrap()
    }

    #[test]
    fn nothing_is_written_to_or_believed_of_a_store_that_has_gone_or_is_another() {
        let ([own, empty, other], binding) = (<[MemoryStore; 3]>::default(), Binding::new(false));
        now(claim(&own, 1)).and(now(claim(&other, 2))).and(now(other.create("a/b", "theirs".into()))).unwrap();
        assert_eq!(now(binding.guard(&own, Time::ZERO, None).create("a/b", "ours".into())), Ok(true));
        for (store, reason) in [(&empty, GONE), (&other, REPLACED)] {
            let (before, bound) = (store.objects.borrow().clone(), binding.guard(store, Time::ZERO, None));
            let outcomes = [
                now(bound.create("a/c", Bytes::new())).err(),
                now(bound.get("a/b")).err(),
                now(bound.list("a")).err(),
                now(bound.delete(&["a/b".into()])).err(),
            ];
            assert_eq!(outcomes, [(); 4].map(|()| Some(StoreError::Unavailable(reason.into()))));
            assert_eq!(*store.objects.borrow(), before);
        }
        assert_eq!(now(binding.guard(&own, Time::ZERO, None).get("a/b")), Ok(Some("ours".into())));
    }

    #[test]
    fn a_write_that_trusted_a_recent_look_is_not_confirmed_if_the_store_has_gone() {
        let ([own, empty], binding) = (<[MemoryStore; 2]>::default(), Binding::new(true));
        now(claim(&own, 1)).and(now(binding.guard(&own, Time::ZERO, None).create("a", Bytes::new()))).unwrap();
        assert!(
            ["b", "c"]
                .iter()
                .all(|name| now(binding.guard(&empty, Time::ZERO, None).create(name, Bytes::new())).is_err())
        );
        assert_eq!(empty.objects.borrow().len(), 1);
    }
}
