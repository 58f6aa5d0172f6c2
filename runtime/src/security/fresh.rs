//! Keeps certificates and keys as their sources have them now. When a change is unusable, the last good one stands.

#[cfg(feature = "http")]
mod url;

#[cfg(feature = "http")]
pub use url::follow_url;

use crate::telemetry::metrics::METRICS;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

const FILES_READ_EVERY: Duration = Duration::from_secs(1);
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub struct Fresh<T>(watch::Receiver<Arc<T>>);

impl<T> Clone for Fresh<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub fn read_file(path: &PathBuf) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Call these inside a runtime.
impl<T: Send + Sync + 'static> Fresh<T> {
    pub fn get(&self) -> Arc<T> {
        self.0.borrow().clone()
    }

    pub fn of_files(
        setting: &'static str,
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let read = move || paths.iter().map(read_file).collect::<Result<Vec<_>>>();
        let first = read().and_then(|texts| Ok((parse(&texts)?, texts)));
        let (value, texts) = first.with_context(|| format!("cannot use {setting}"))?;
        let (sender, receiver) = watch::channel(value.into());
        let read = Arc::new(read);
        let read = move || {
            let read = read.clone();
            async move { tokio::task::spawn_blocking(move || read()).await? }
        };
        tokio::spawn(follow(setting, sender, texts, FILES_READ_EVERY, read, parse));
        Ok(Self(receiver))
    }
}

#[cfg(not(feature = "http"))]
pub fn follow_url<T>(setting: &'static str, _: &str, _: fn(&[Vec<u8>]) -> Result<T>) -> Result<Fresh<T>> {
    Err(crate::needs_feature(&format!("the HTTP client that a URL in {setting} needs"), "http"))
}

async fn follow<T, Reading: Future<Output = Result<Vec<Vec<u8>>>>>(
    setting: &'static str,
    sender: watch::Sender<Arc<T>>,
    mut texts: Vec<Vec<u8>>,
    every: Duration,
    read: impl Fn() -> Reading,
    parse: impl Fn(&[Vec<u8>]) -> Result<T>,
) {
    let mut was_failing = false;
    while !sender.is_closed() {
        let outcome = read().await.and_then(|latest| {
            if latest != texts {
                sender.send_replace(parse(&latest)?.into());
                tracing::info!("{setting} has been read anew");
                texts = latest;
            }
            Ok(())
        });
        if let Err(error) = &outcome {
            METRICS.reload_failures.inc();
            if !was_failing {
                tracing::warn!("cannot read {setting} anew, so what it last was stands: {error:#}");
            }
        }
        was_failing = outcome.is_err();
        tokio::time::sleep(if was_failing { TRY_AGAIN_AFTER } else { every }).await;
    }
}
