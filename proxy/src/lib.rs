//! The proxy: it holds clients' connections, and hides the cluster from them. Start at [`Proxy`].
//!
//! It runs no game logic and owns no entity. Internal to pvw.

mod admission;
mod application;
mod blobs;
mod chunks;
mod client;
mod clients;
mod early_events;
mod errands;
mod event_queue;
mod events;
mod federation;
mod focus;
mod front_end;
mod load;
mod node;
mod outflow;
mod pace;
mod pins;
mod private;
mod sceneries;
mod schedule;
mod screening;
mod session;
mod shedding;
mod sockets;
mod summaries;
mod terrain;
mod uploads;
mod viewer;
mod views;
mod vouching;
mod windows;

pub use federation::Federation;
pub use front_end::{Batches, FrontEnd, Interpreter, ViewId};
pub use node::Proxy;
pub use sockets::{ConnectionId, Crew, Sockets};
pub use vouching::{CheckTicket, Credentials, Occasion, TokenCheck, Verdict};
