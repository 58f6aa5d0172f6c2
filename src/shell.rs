//! The I/O around the cores: threads, gRPC links, the store, and clients' sockets.

mod accepting;
mod admin_api;
mod bad_link;
mod clients;
pub mod desk;
mod directories;
mod discovery;
mod driver;
#[cfg(feature = "etcd")]
mod etcd;
mod greeting;
mod inspector;
mod links;
mod meter;
mod pages;
mod roles;
mod shadows;
mod signals;
mod sims;
mod websocket;

pub use bad_link::BadLink;
pub use directories::{
    claim_directory, locate_store, make_directory, open_shelf, open_store, store_in, try_claim_directory,
};
pub use driver::Running;
pub use roles::{Shell, listen};
pub use signals::Stop;
