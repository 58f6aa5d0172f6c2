//! Fetches the blobs that clients ask for from their homes, and keeps the latest used.

use bytes::Bytes;
use pvw_feed::frame::BLOB_BYTES_MAX;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{CellId, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// One that has been asked for counts as the largest. Others wait until there is room.
const BYTES_MAX: usize = 128 << 20;
const QUESTIONS_OPEN_MAX: usize = 16;
/// What each counts for beside its content.
const OVERHEAD_BYTES: usize = 4 << 10;
const ASK_EVERY: Duration = Duration::from_millis(500);
/// A client can see a blob's id before the blob has reached its home, so one denial is not enough.
const DENIALS_MAX: u8 = 5;
/// Each is then fetched anew, so that one which an operator has deleted is served no longer.
const KEPT_FOR: Duration = Duration::from_secs(50);

type Id = [u8; 32];

#[derive(Debug, Default)]
struct Search {
    wanted: Time,
    asked: Option<Time>,
    is_open: bool,
    denials: u8,
}

#[derive(Debug, Default)]
pub(crate) struct Blobs {
    /// Each with when it was last wanted.
    here: BTreeMap<Id, (Bytes, Time)>,
    /// Those that have come, and when each is to be forgotten.
    expiries: VecDeque<(Time, Id)>,
    bytes: usize,
    /// At most one for each client.
    entity_located: BTreeMap<Id, Search>,
}

impl Blobs {
    /// `None` until it is known whether there is one.
    pub fn want(&mut self, now: Time, id: Id) -> Option<Option<&[u8]>> {
        if let Some((content, wanted)) = self.here.get_mut(&id) {
            *wanted = now;
            return Some(Some(content));
        }
        let search = self.entity_located.entry(id).or_default();
        search.wanted = now;
        (search.denials >= DENIALS_MAX).then_some(None)
    }

    pub fn receive(&mut self, v1::BlobCopy { id, content }: v1::BlobCopy) {
        let Some((id, search)) = Id::try_from(&id[..]).ok().zip(self.entity_located.get_mut(&id[..])) else { return };
        match content {
            Some(content) => {
                self.bytes += content.len() + OVERHEAD_BYTES;
                self.here.insert(id, (Bytes::copy_from_slice(&content), search.wanted));
                self.expiries.push_back((search.wanted + KEPT_FOR, id));
                self.entity_located.remove(&id);
            }
            None => search.denials += u8::from(std::mem::take(&mut search.is_open)),
        }
    }

    pub fn finish_tick(&mut self, now: Time, uplink: &mut Uplink) {
        while let Some((_, id)) = self.expiries.pop_front_if(|(due, _)| *due <= now) {
            self.bytes -= self.here.remove(&id).map_or(0, |(content, _)| content.len() + OVERHEAD_BYTES);
        }
        self.entity_located.retain(|_, search| search.wanted == now && search.denials < DENIALS_MAX);
        let is_due = |search: &Search| search.asked.is_none_or(|last| now - last >= ASK_EVERY);
        let open = self.entity_located.values().filter(|search| search.is_open && !is_due(search)).count();
        let mut due: Vec<_> =
            self.entity_located.iter().filter(|(_, it)| is_due(it)).map(|(&id, it)| (it.asked, id)).collect();
        due.sort_unstable();
        for ((_, id), open) in due.into_iter().zip(open + 1..=QUESTIONS_OPEN_MAX) {
            if self.shrink_to(now, BYTES_MAX - open * BLOB_BYTES_MAX)
                && let Some(host) = uplink.topology.host_of(CellId::home_of_blob(&id))
            {
                self.entity_located.entry(id).and_modify(|search| (search.asked, search.is_open) = (Some(now), true));
                uplink.post.send(host, Message::WantBlob(v1::WantBlob { id: Bytes::copy_from_slice(&id) }));
            }
        }
    }

    /// False if too many are being sent.
    fn shrink_to(&mut self, now: Time, bytes: usize) -> bool {
        if self.bytes > bytes {
            let unused = self.here.iter().filter(|(_, (_, wanted))| *wanted < now);
            let mut unused: Vec<_> = unused.map(|(&id, (_, wanted))| (std::cmp::Reverse(*wanted), id)).collect();
            unused.sort_unstable();
            // Further than needed, so that the next few need no sorting.
            while let Some((_, id)) = unused.pop_if(|_| self.bytes + BLOB_BYTES_MAX > bytes) {
                self.bytes -= self.here.remove(&id).map_or(0, |(content, _)| content.len() + OVERHEAD_BYTES);
            }
        }
        self.bytes <= bytes
    }
}
