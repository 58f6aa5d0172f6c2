//! The I/O around the cores: threads, gRPC links, the store, and clients' sockets.

mod admin_api;
mod clients;
mod directories;
mod driver;
mod links;
mod meter;
mod roles;
mod signals;

pub use directories::{claim_directory, make_directory};
pub use driver::Running;
pub use roles::{Shell, listen};
pub use signals::Stop;
