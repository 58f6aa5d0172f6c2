//! The files of the play page, the inspector and the JavaScript client, which are part of the program.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use rust_embed::Embed;

/// No script but our own files runs, whatever a name or a chat line holds. A client may resume at any proxy.
const POLICY: &str = "default-src 'self'; connect-src 'self' ws: wss:; img-src 'self' data: blob:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Embed)]
#[folder = "tools/web/play"]
struct Play;

#[derive(Embed)]
#[folder = "tools/web/inspector"]
struct Inspector;

#[derive(Embed)]
#[folder = "tools/web/shared"]
struct Shared;

#[derive(Embed)]
#[folder = "sdk/js/src"]
struct Client;

fn file<Folder: Embed>(name: &str) -> Response {
    let Some(file) = Folder::get(name) else {
        return (StatusCode::NOT_FOUND, "there is no such file\n").into_response();
    };
    let kind = format!("{}; charset=utf-8", file.metadata.mimetype());
    let headers = [
        ("content-type", kind.as_str()),
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        // So that an upgrade never mixes old modules with new.
        ("cache-control", "no-cache"),
    ];
    (headers, file.data).into_response()
}

fn folder<Folder: Embed + 'static>() -> MethodRouter {
    get(async |Path(name): Path<String>| file::<Folder>(&name))
}

/// The play page, and what both pages import. The client's path is the one that it has in the source.
pub fn routes() -> Router {
    Router::new()
        .route("/play", get(async || Redirect::temporary("/play/")))
        .route("/play/", get(async || file::<Play>("index.html")))
        .route("/play/{*name}", folder::<Play>())
        .route("/shared/{*name}", folder::<Shared>())
        .route("/sdk/js/src/{*name}", folder::<Client>())
}

pub fn inspector_routes() -> Router {
    Router::new()
        .route("/", get(async || file::<Inspector>("index.html")))
        .route("/inspector/{*name}", folder::<Inspector>())
}
