//! The HTTP client, for login services, Kubernetes, and a game's own services.

pub use reqwest;

pub fn client_builder() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "the other provider doubles the time of a clean build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}
