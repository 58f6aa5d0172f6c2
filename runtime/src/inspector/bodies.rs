//! Bounds the size of a request's body, and how long it may take to come.

use super::REQUEST_WAIT;
use super::failure::Failure;
use axum::extract::Request;
use axum::http::StatusCode;

const BODY_BYTES_MAX: usize = 4 << 10;

/// Before any handler runs, so that a body that never comes does not hold a connection's permit.
pub async fn receive(request: Request) -> Result<Request, Failure> {
    let (head, body) = request.into_parts();
    match tokio::time::timeout(REQUEST_WAIT, axum::body::to_bytes(body, BODY_BYTES_MAX)).await {
        Ok(Ok(bytes)) => Ok(Request::from_parts(head, bytes.into())),
        Ok(Err(error)) => {
            Err(Failure(StatusCode::PAYLOAD_TOO_LARGE, format!("a body has at most {BODY_BYTES_MAX} bytes: {error}")))
        }
        Err(_) => Err(Failure(StatusCode::REQUEST_TIMEOUT, format!("the body did not come in {REQUEST_WAIT:?}"))),
    }
}
