//! Keeps certificates and keys as their sources have them now. When a change is unusable, the last good one stands.

use crate::shell::telemetry::metrics::METRICS;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

const FILES_READ_EVERY: Duration = Duration::from_secs(1);
const URL_READ_EVERY: Duration = Duration::from_secs(30);
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(2);
const FETCH_WAIT: Duration = Duration::from_secs(5);
const FETCHED_BYTES_MAX: usize = 1 << 20;

pub struct Fresh<T>(watch::Receiver<Arc<T>>);

impl<T> Clone for Fresh<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub fn read_file(path: &PathBuf) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

async fn fetch(client: &reqwest::Client, url: &str) -> Result<Vec<u8>> {
    let (mut response, mut body) = (client.get(url).timeout(FETCH_WAIT).send().await?.error_for_status()?, Vec::new());
    while let Some(piece) = response.chunk().await? {
        body.extend_from_slice(&piece);
        ensure!(body.len() <= FETCHED_BYTES_MAX, "it is over the limit of {FETCHED_BYTES_MAX} bytes");
    }
    Ok(body)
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

    /// It has the default until the first answer, so that a service that is down stops no process from starting.
    pub fn of_url(setting: &'static str, url: &str, parse: fn(&[Vec<u8>]) -> Result<T>) -> Result<Self>
    where
        T: Default,
    {
        let (client, url) = (crate::http::client_builder().build()?, Arc::<str>::from(url));
        let (sender, receiver) = watch::channel(Arc::default());
        let read = move || {
            let (client, url) = (client.clone(), url.clone());
            async move { Ok(vec![fetch(&client, &url).await?]) }
        };
        tokio::spawn(follow(setting, sender, Vec::new(), URL_READ_EVERY, read, parse));
        Ok(Self(receiver))
    }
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
