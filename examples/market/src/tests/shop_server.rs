//! A shop on a real socket, which charges once for each idempotency key.

use crate::shop::Charge;
use axum::http::HeaderMap;
use axum::{Json, Router, routing::post};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// The charges by key, and how many requests came.
type Books = Arc<Mutex<(BTreeMap<String, Charge>, u64)>>;

pub struct Shop {
    pub url: String,
    books: Books,
    _runtime: tokio::runtime::Runtime,
}

impl Shop {
    pub fn open() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, books) = (format!("http://{}/charge", listener.local_addr().unwrap()), Books::default());
        let shared = books.clone();
        let charge = move |headers: HeaderMap, Json(charge): Json<Charge>| {
            let (charges, requests) = &mut *shared.lock().unwrap();
            charges.entry(headers["idempotency-key"].to_str().unwrap().into()).or_insert(charge);
            *requests += 1;
            async { r#"{"paid": true}"# }
        };
        runtime.spawn(async { axum::serve(listener, Router::new().route("/charge", post(charge))).await });
        Self { url, books, _runtime: runtime }
    }

    /// The gems that each player was charged for, and how many requests came.
    pub fn books(&self) -> (BTreeMap<String, u64>, u64) {
        let ((charges, requests), mut gems) = (&*self.books.lock().unwrap(), BTreeMap::new());
        charges.values().for_each(|charge| *gems.entry(charge.player.clone()).or_default() += charge.gems);
        (gems, *requests)
    }
}
