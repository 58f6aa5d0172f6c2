//! Accepts on a proxy's port, and tells plain clients from browsers, which get pages or a WebSocket.

use super::accepting::serve_each;
use super::clients::Stream;
use super::driver::{Inbox, Input};
use super::pages;
use super::websocket::WebSocket;
use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pvw_feed::frame::ToClient;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

/// Connections that have said nothing yet, or speak HTTP. More wait to be accepted.
const GREETINGS_MAX: usize = 16_384;
/// For a connection's first bytes, and for each request's head.
const GREETING_WAIT: Duration = Duration::from_secs(10);
const HTTP_TIME_MAX: Duration = Duration::from_secs(60);
const HEAD_BYTES_MAX: usize = 16 << 10;
const PEEK_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// The play page is the sandbox's, so only that has one.
pub async fn accept(listener: TcpListener, inbox: Inbox<Stream>, has_play_page: bool) -> Result<()> {
    let site = site(inbox.clone(), has_play_page);
    serve_each(listener, GREETINGS_MAX, move |stream| greet(stream, inbox.clone(), site.clone())).await;
    Ok(())
}

fn site(inbox: Inbox<Stream>, has_play_page: bool) -> Router {
    let play = || {
        // The play page asks this, to learn whether it is in `pvw dev`.
        let not_dev = get(async || Json(()));
        pages::routes().route("/", get(async || Redirect::temporary("/play/"))).route("/api/dev", not_dev)
    };
    has_play_page
        .then(play)
        .unwrap_or_default()
        .fallback(async || (StatusCode::NOT_FOUND, "this is a pvw proxy; connect with a pvw client\n"))
        .layer(axum::middleware::from_fn_with_state(inbox, shake_hands))
}

/// No hello starts with two capitals: its second byte is 1, unless its first is above 127.
async fn speaks_http(stream: &TcpStream) -> std::io::Result<bool> {
    let mut first = [0; 2];
    while stream.peek(&mut first).await? == 1 && first[0].is_ascii_uppercase() {
        sleep(PEEK_AGAIN_AFTER).await;
    }
    Ok(first.iter().all(u8::is_ascii_uppercase))
}

async fn greet(stream: TcpStream, inbox: Inbox<Stream>, site: Router) -> Result<()> {
    let Ok(is_http) = timeout(GREETING_WAIT, speaks_http(&stream)).await else {
        let mut goodbye = Vec::new();
        ToClient::Goodbye("no hello came in time").write(&mut goodbye);
        return Ok(stream.try_write(&goodbye).map(drop)?);
    };
    if !is_http? {
        return hand_over(stream, None, &inbox).await;
    }
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(GREETING_WAIT).max_buf_size(HEAD_BYTES_MAX);
    let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(site)).with_upgrades();
    // Boxed, so that a plain client's task stays small.
    Ok(timeout(HTTP_TIME_MAX, Box::pin(connection)).await??)
}

async fn shake_hands(State(inbox): State<Inbox<Stream>>, mut request: Request, next: Next) -> Response {
    if !request.headers().get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return next.run(request).await;
    }
    match tungstenite::handshake::server::create_response_with_body(&request, Body::empty) {
        Ok(response) => {
            tokio::spawn(take_upgraded(hyper::upgrade::on(&mut request), inbox));
            response
        }
        Err(error) => (StatusCode::BAD_REQUEST, format!("{error}\n")).into_response(),
    }
}

async fn take_upgraded(upgrade: OnUpgrade, inbox: Inbox<Stream>) -> Result<()> {
    let parts = upgrade.await?.downcast::<TokioIo<TcpStream>>().ok().context("it was served as a TCP stream")?;
    hand_over(parts.io.into_inner(), Some(WebSocket::new(parts.read_buf.into())), &inbox).await
}

async fn hand_over(stream: TcpStream, web: Option<WebSocket>, inbox: &Inbox<Stream>) -> Result<()> {
    // The kernel would otherwise take megabytes for a slow client, and the proxy could neither notice nor drop them.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_notsent_lowat(8 << 10)?;
    inbox.deliver(Input::Own(Stream::new(stream.into_std()?, web))).await.context("the proxy has stopped")
}
