//! Which connection each message between processes takes.

use crate::Message;

/// Each lane between two processes has a connection of its own, so that none can hold up another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Control,
    /// What players wait for: inputs, answers and feeds.
    Play,
    /// Outbox entries between cells, which may be large.
    Bulk,
}

impl Message {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Report(_) | Self::Heartbeat(_) | Self::Topology(_) | Self::WantTopology(_) | Self::WantReport(_) => {
                Lane::Control
            }
            Self::Hello(_) | Self::Raft(_) | Self::Forwarded(_) | Self::Stored(_) | Self::Rejection(_) => Lane::Control,
            Self::Observers(_)
            | Self::OutboxBatch(_)
            | Self::Yielded(_)
            | Self::AdminRequest(_)
            | Self::Query(_)
            | Self::Blob(_)
            | Self::Summary(_) => Lane::Bulk,
            _ => Lane::Play,
        }
    }
}
