//! The I/O around the cores: threads, gRPC links, the store, and clients' sockets.

mod accepting;
mod admin_api;
mod arrivals;
mod bad_link;
mod clients;
pub mod desk;
mod directories;
mod discovery;
mod driver;
mod envoys;
#[cfg(feature = "etcd")]
mod etcd;
mod greeting;
mod grpc;
mod inspector;
mod kubernetes;
mod links;
mod meter;
mod minecraft;
mod pages;
mod roles;
mod scaling;
pub mod security;
mod shadows;
mod signals;
mod sims;
mod stores;
mod survey;
mod telemetry;
mod websocket;
mod wire;

pub use bad_link::BadLink;
pub use directories::{claim_directory, make_directory, store_in, try_claim_directory};
pub use driver::Running;
pub use envoys::read_secret;
pub use roles::{Shell, listen, new_secret};
pub use security::{Guard, check_exposure};
pub use signals::Stop;
pub use stores::{is_in_use, open_existing, open_shelf, open_store};
pub use telemetry::Telemetry;
