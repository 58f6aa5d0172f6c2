//! Lets clients of Minecraft: Java Edition play the sandbox, as a second front end of a proxy. Start at [`Gateway`].
//!
//! It does no I/O. Internal to pvw.

mod acting;
mod atlas;
mod body;
mod connection;
mod figures;
pub mod framing;
mod ids;
mod land;
mod light;
mod login;
mod onlooker;
mod pack;
mod picture;
mod player;

use atlas::Atlas;
use connection::Connection;
use picture::Gallery;
use pvw_proxy::{Batches, FrontEnd, Interpreter, ViewId};
use pvw_world::Tick;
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
    gallery: RwLock<Gallery>,
    atlas: Atlas,
}

impl Shared {
    fn gallery(&self) -> RwLockReadGuard<'_, Gallery> {
        self.gallery.read().unwrap_or_else(PoisonError::into_inner)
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
        let mut gallery = self.0.gallery.write().unwrap_or_else(PoisonError::into_inner);
        gallery.paint(tick, views, batches);
        gallery.players = players;
        self.0.atlas.start_tick();
    }
}
