//! Spans that several processes add to one trace.
//!
//! No trace id is sent between them. Each derives it from a key that they all know already.

use pvw_world::{CellId, Epoch, SessionId, Topology};
use tracing::Span;

pub const TARGET: &str = "pvw::story";

#[derive(Clone, Copy, Debug)]
pub enum TraceKey<'a> {
    Join {
        player: &'a str,
        visit: u16,
    },
    Handoff {
        entity: u64,
        number: u64,
    },
    Split {
        left: u64,
    },
    /// A failover or a move.
    Takeover {
        cell: u64,
        epoch: u64,
    },
}

impl<'a> TraceKey<'a> {
    /// With only a little of the session, since that is the player's ticket.
    pub fn join(player: &'a str, session: SessionId) -> Self {
        Self::Join { player, visit: session.0 as u16 }
    }

    /// Why a cell is opened for this epoch.
    pub fn opening(topology: &Topology, cell: CellId, epoch: Epoch) -> Self {
        match topology.tree.parent(cell).and_then(|parent| topology.tree.split_of(parent)) {
            Some(split) if epoch == Epoch::FIRST => Self::Split { left: split.children[0].0 },
            _ => Self::Takeover { cell: cell.0, epoch: epoch.0 },
        }
    }

    /// The trace's root, which lasts until it is dropped. `None` if nothing is traced.
    pub fn begin(self, world: u64, name: &str) -> Option<Box<Span>> {
        self.span(world, name, true)
    }

    pub fn step(self, world: u64, name: &str) -> Option<Box<Span>> {
        self.span(world, name, false)
    }

    fn span(self, world: u64, name: &str, is_root: bool) -> Option<Box<Span>> {
        let span = tracing::trace_span!(
            target: TARGET, parent: None, "story", otel.name = name, story = ?self, world = %world, is_root
        );
        (!span.is_disabled()).then(|| span.into())
    }
}
