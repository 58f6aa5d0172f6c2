//! Keeps strangers from using the inspector, and other sites from doing so through an operator's browser.

use super::failure::Failure;
use crate::security::callers::identify;
use crate::security::claims::Permission;
use crate::security::tokens::TokenVerifier;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::net::IpAddr;
use std::sync::Arc;

/// The names under which the inspector may be opened.
#[derive(Clone)]
pub struct Hosts(Arc<[String]>);

/// Without the port, which forwarding changes.
fn host_of(authority: &str) -> Option<String> {
    let parsed: Authority = authority.trim().parse().ok().filter(|_| !authority.contains('@'))?;
    Some(parsed.host().trim_end_matches('.').to_ascii_lowercase())
}

impl Hosts {
    pub fn parse(setting: &str) -> Self {
        Self(setting.split(',').filter_map(host_of).collect())
    }

    /// Another site can make its own name lead here, but it cannot be served under this machine's address.
    fn check_host<'a>(&self, headers: &'a HeaderMap) -> Result<&'a str, String> {
        let header = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let host = host_of(header).ok_or("the request needs a Host header that names this server")?;
        if self.0.contains(&host) || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
            Ok(header)
        } else {
            Err(format!("the inspector is not served as {host}; add that name to the setting inspector.hosts"))
        }
    }
}

/// A program that is no browser sends neither header, and could as well use the gRPC API.
fn check_origin(headers: &HeaderMap, host: &str) -> Result<(), String> {
    let is_own = |origin: &HeaderValue| {
        let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        parts.is_some_and(|(scheme, rest)| matches!(scheme, "http" | "https") && rest.eq_ignore_ascii_case(host))
    };
    let is_same_site = |site: &HeaderValue| site == "same-origin" || site == "none";
    if headers.get_all(ORIGIN).iter().all(is_own) && headers.get_all("sec-fetch-site").iter().all(is_same_site) {
        Ok(())
    } else {
        Err("the request comes from another origin; only the inspector's own pages may use its API".into())
    }
}

/// Any site may link to the pages, which do nothing by being opened.
pub async fn admit(State(hosts): State<Hosts>, request: Request, next: Next) -> Result<Response, Failure> {
    let (headers, is_api) = (request.headers(), request.uri().path().starts_with("/api/"));
    let decision = hosts.check_host(headers).and_then(|host| if is_api { check_origin(headers, host) } else { Ok(()) });
    decision.map_err(|reason| Failure(StatusCode::FORBIDDEN, reason))?;
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    // In a frame, another site could lure a click onto a button.
    headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if is_api {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    Ok(response)
}

/// A browser asks its user for the token, as a password, and then shows it with every request.
pub async fn ask_for_token(
    State(verifier): State<Option<TokenVerifier>>,
    mut request: Request,
    next: Next,
) -> Response {
    let permission = if request.method().is_safe() { Permission::Read } else { Permission::Change };
    match identify(verifier.as_ref(), &mut request, permission) {
        Ok(()) => next.run(request).await,
        Err(status) => ([(WWW_AUTHENTICATE, "Basic realm=\"pvw: the password is a token\"")], Failure::from(status))
            .into_response(),
    }
}
