//! A coordinator's HTTP port: the inspector's page, and the API behind it.

mod actions;
mod bodies;
mod dev;
mod entities;
mod failure;
mod guard;
mod history;
mod looks;
mod relay;

use super::accepting::serve_each;
use super::admin_api::AdminApi;
use super::hooks::{HostedGame, Pages};
use super::pages;
use super::security::Fresh;
use super::security::tls::{ClusterTls, Port, secure};
use super::security::tokens::TokenVerifier;
use axum::Router;
use axum::routing::{get, post};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pvw_role::Settings;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// Further connections wait to be accepted. A browser opens about six.
const CONNECTIONS_MAX: usize = 256;
const HEAD_BYTES_MAX: usize = 64 << 10;
/// For a request's head, and again for its body.
const REQUEST_WAIT: Duration = Duration::from_secs(30);

pub struct Inspector {
    api: AdminApi,
    game: &'static str,
    pages: Pages,
    /// The coordinator's.
    name: String,
    settings: Settings,
    history: history::History,
    /// A permit for each map that may be open.
    relays: Arc<Semaphore>,
    dev: Option<dev::Dev>,
    tls: Option<Fresh<ClusterTls>>,
}

type Shared = axum::extract::State<Arc<Inspector>>;

impl Inspector {
    /// `dev_control` is where `pvw dev` listens, if that started the coordinator. Call it inside a runtime.
    pub fn start(
        api: AdminApi,
        game: &HostedGame,
        name: &str,
        settings: &Settings,
        dev_control: Option<SocketAddr>,
        tls: Option<Fresh<ClusterTls>>,
    ) -> Self {
        Self {
            game: game.name,
            pages: game.pages,
            name: name.into(),
            settings: settings.clone(),
            history: history::History::record(api.loads(), settings.world.tick_ms.into()),
            relays: Semaphore::new(relay::RELAYS_MAX).into(),
            dev: dev_control.map(|dev_control| dev::Dev::follow(dev_control, api.clone())),
            api,
            tls,
        }
    }

    fn routes(self, verifier: Option<TokenVerifier>) -> Router {
        let (is_dev, pages, hosts) =
            (self.dev.is_some(), self.pages, guard::Hosts::parse(&self.settings.inspector.hosts));
        let api = Router::new()
            .route("/api/state", get(looks::state))
            .route("/api/changes", get(looks::changes))
            .route("/api/load", get(looks::load))
            .route("/api/hotspots", get(looks::hotspots))
            .route("/api/entity", get(entities::one))
            .route("/api/things", get(entities::things))
            .route("/api/entities", get(entities::within))
            .route("/api/observe", get(relay::observe))
            .route("/api/split", post(actions::split))
            .route("/api/merge", post(actions::merge))
            .route("/api/drain", post(actions::drain))
            .route("/api/policy", post(actions::policy));
        let api = if is_dev { api.merge(dev::routes()) } else { api };
        api.with_state(Arc::new(self))
            .merge(pages::routes(pages))
            .merge(pages::inspector_routes(pages))
            .layer(axum::middleware::map_request(bodies::receive))
            .layer(axum::middleware::from_fn_with_state(verifier, guard::ask_for_token))
            .layer(axum::middleware::from_fn_with_state(hosts, guard::admit))
            // After the guard, since a prober may call the host anything.
            .route("/healthz", get(async || "ok\n"))
    }

    pub async fn serve(self, listener: TcpListener, verifier: Option<TokenVerifier>) -> anyhow::Result<()> {
        // Nobody can listen in on loopback, and no browser knows the cluster's authority.
        let tls = if listener.local_addr()?.ip().is_loopback() { None } else { self.tls.clone() };
        let (service, mut http) =
            (TowerToHyperService::new(self.routes(verifier)), hyper::server::conn::http1::Builder::new());
        http.timer(TokioTimer::new()).header_read_timeout(REQUEST_WAIT).max_buf_size(HEAD_BYTES_MAX);
        let visit = move |stream| {
            let (http, service, tls) = (http.clone(), service.clone(), tls.as_ref().map(Fresh::get));
            async move {
                let stream = secure(stream, tls, Port::Pages).await?;
                Ok(http.serve_connection(TokioIo::new(stream), service).with_upgrades().await?)
            }
        };
        serve_each(listener, CONNECTIONS_MAX, visit).await;
        Ok(())
    }
}
