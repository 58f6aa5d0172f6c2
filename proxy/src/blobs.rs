//! Fetches the blobs that clients ask for from their homes, and keeps the latest used.

use bytes::Bytes;
use pvw_feed::frame::BLOB_BYTES_MAX;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{CellId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// One that has been asked for counts as the largest. Others wait until there is room.
const BYTES_MAX: usize = 128 << 20;
/// What each counts for beside its content.
const OVERHEAD_BYTES: usize = 4 << 10;
const ASK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
enum State {
    Asked(Option<Time>),
    Here(Bytes),
    Missing,
}

#[derive(Debug, Default)]
pub(crate) struct Blobs {
    /// Each with when it was last wanted.
    known: BTreeMap<[u8; 32], (State, Time)>,
    /// The first few that there was no room to ask for.
    waiting: Vec<[u8; 32]>,
}

impl State {
    fn bytes(&self) -> usize {
        match self {
            Self::Asked(_) => BLOB_BYTES_MAX,
            Self::Here(content) => content.len() + OVERHEAD_BYTES,
            Self::Missing => OVERHEAD_BYTES,
        }
    }
}

impl Blobs {
    /// `None` until it is known whether there is one.
    pub fn want(&mut self, now: Time, id: [u8; 32]) -> Option<Option<&[u8]>> {
        let Some((state, wanted)) = self.known.get_mut(&id) else {
            self.waiting.extend((self.waiting.len() < BYTES_MAX / BLOB_BYTES_MAX).then_some(id));
            return None;
        };
        *wanted = now;
        match state {
            State::Asked(_) => None,
            State::Here(content) => Some(Some(content)),
            State::Missing => Some(None),
        }
    }

    pub fn receive(&mut self, v1::BlobCopy { id, content }: v1::BlobCopy) {
        if let Some((state @ State::Asked(_), _)) = self.known.get_mut(&id[..]) {
            *state = content.map_or(State::Missing, |content| State::Here(Bytes::copy_from_slice(&content)));
        }
    }

    pub fn finish_tick(&mut self, now: Time, uplink: &mut Uplink) {
        // That there is none is told once and forgotten, since it may be on its way to its home.
        self.known.retain(|_, (state, wanted)| {
            matches!(state, State::Here(_)) || matches!(state, State::Asked(_)) && *wanted == now
        });
        for id in std::mem::take(&mut self.waiting) {
            if self.make_room(now) {
                self.known.insert(id, (State::Asked(None), now));
            }
        }
        for (id, (state, _)) in &mut self.known {
            if let (State::Asked(asked), Some(host)) = (state, uplink.topology.host_of(CellId::home_of_blob(id)))
                && asked.is_none_or(|last| now - last >= ASK_EVERY)
            {
                *asked = Some(now);
                uplink.post.send(host, Message::WantBlob(v1::WantBlob { id: Bytes::copy_from_slice(id) }));
            }
        }
    }

    fn make_room(&mut self, now: Time) -> bool {
        let mut excess = self
            .known
            .values()
            .map(|(state, _)| state.bytes())
            .sum::<usize>()
            .saturating_sub(BYTES_MAX - BLOB_BYTES_MAX);
        let unused = self.known.iter().filter(|(_, (_, wanted))| excess > 0 && *wanted < now);
        let mut unused: Vec<_> = unused.map(|(&id, (_, wanted))| (std::cmp::Reverse(*wanted), id)).collect();
        unused.sort_unstable();
        while let Some((_, id)) = unused.pop_if(|_| excess > 0) {
            excess = excess.saturating_sub(self.known.remove(&id).map_or(0, |(state, _)| state.bytes()));
        }
        excess == 0
    }
}
