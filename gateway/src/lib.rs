//! Lets clients of Minecraft: Java Edition play the sandbox, as a second front end of a proxy. Start at [`Gateway`].
//!
//! It does no I/O. Internal to pvw.

mod acting;
mod body;
mod chunk_cache;
mod connection;
mod figures;
pub mod framing;
mod ids;
mod land;
mod light;
mod login;
mod pack;
mod player;
mod shared_view;
mod tracker;

use chunk_cache::ChunkCache;
use connection::Connection;
use pvw_proxy::{Batches, FrontEnd, Interpreter, ViewId};
use pvw_world::Tick;
use shared_view::SharedViews;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

pub const VERSION: &str = "1.21.4";
pub const PROTOCOL: i32 = 769;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For the list of servers.
    pub title: String,
    pub players_max: u32,
    pub is_creative: bool,
    /// With one, only players whom a Velocity proxy vouches for get in.
    pub velocity_secret: Option<Vec<u8>>,
}

/// What all connections of one proxy use.
#[derive(Default)]
struct Shared {
    options: Options,
    shared_views: RwLock<SharedViews>,
    chunk_cache: ChunkCache,
}

impl Shared {
    fn shared_views(&self) -> RwLockReadGuard<'_, SharedViews> {
        self.shared_views.read().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Gateway(Arc<Shared>);

impl Gateway {
    pub fn new(options: Options) -> Self {
        Self(Arc::new(Shared { options, ..Shared::default() }))
    }
}

impl FrontEnd for Gateway {
    fn interpreter(&self) -> Box<dyn Interpreter> {
        Box::new(Connection::new(self.0.clone()))
    }

    fn translate(&mut self, tick: Tick, players: usize, views: &[ViewId], batches: &mut Batches<'_>) {
        let mut shared_views = self.0.shared_views.write().unwrap_or_else(PoisonError::into_inner);
        shared_views.paint(tick, views, batches);
        shared_views.players = players;
        self.0.chunk_cache.start_tick();
    }
}
