//! A source that is fetched over HTTP.

use super::{Fresh, follow};
use anyhow::{Result, ensure};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

const URL_READ_EVERY: Duration = Duration::from_secs(30);
const FETCH_WAIT: Duration = Duration::from_secs(5);
const FETCHED_BYTES_MAX: usize = 1 << 20;

async fn fetch(client: &reqwest::Client, url: &str) -> Result<Vec<u8>> {
    let (mut response, mut body) = (client.get(url).timeout(FETCH_WAIT).send().await?.error_for_status()?, Vec::new());
    while let Some(piece) = response.chunk().await? {
        body.extend_from_slice(&piece);
        ensure!(body.len() <= FETCHED_BYTES_MAX, "it is over the limit of {FETCHED_BYTES_MAX} bytes");
    }
    Ok(body)
}

/// It has the default until the first answer, so that a service that is down stops no process from starting.
pub fn follow_url<T: Default + Send + Sync + 'static>(
    setting: &'static str,
    url: &str,
    parse: fn(&[Vec<u8>]) -> Result<T>,
) -> Result<Fresh<T>> {
    let (client, url) = (crate::http::client_builder().build()?, Arc::<str>::from(url));
    let (sender, receiver) = watch::channel(Arc::default());
    let read = move || {
        let (client, url) = (client.clone(), url.clone());
        async move { Ok(vec![fetch(&client, &url).await?]) }
    };
    tokio::spawn(follow(setting, sender, Vec::new(), URL_READ_EVERY, read, parse));
    Ok(Fresh(receiver))
}
