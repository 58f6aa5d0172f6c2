//! Calls a studio's own HTTP service, from a [service](crate::Rules::service). It needs the cargo feature `http`.

use crate::{Key, Result};
use pvw_runtime::http::{client_builder, reqwest};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::LazyLock;
use std::time::Duration;

/// After this, the call is tried again if its own time allows.
const TRY_WAIT: Duration = Duration::from_secs(5);
const REPLY_BYTES_MAX: usize = 1 << 20;

static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
    LazyLock::new(|| client_builder().timeout(TRY_WAIT).build());

/// Posts `body` as JSON, with the key in the header `Idempotency-Key`, and reads a JSON reply of at most 1 MiB. Any
/// status but 2xx is an error, and so is tried again.
pub async fn post<T: DeserializeOwned>(url: &str, key: &Key, body: &(impl Serialize + Sync)) -> Result<T> {
    // A URL may hold a secret, and errors can reach players.
    let explain = |error: reqwest::Error| format!("{:#}", anyhow::Error::from(error.without_url()));
    let client = CLIENT.as_ref().map_err(|error| format!("there is no HTTP client: {error}"))?;
    let request = client.post(url).header("Idempotency-Key", key.as_str()).json(body);
    let (mut response, mut reply) =
        (request.send().await.and_then(|response| response.error_for_status()).map_err(explain)?, Vec::new());
    while let Some(piece) = response.chunk().await.map_err(explain)? {
        reply.extend_from_slice(&piece);
        if reply.len() > REPLY_BYTES_MAX {
            return Err(format!("the reply is over the limit of {REPLY_BYTES_MAX} bytes").into());
        }
    }
    serde_json::from_slice(&reply)
        .map_err(|error| format!("the reply is not the JSON that was expected: {error}").into())
}
