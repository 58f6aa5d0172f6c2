//! Keeps a current copy of the public components of some things.

use crate::Uplink;
use bytes::Bytes;
use pvw_feed::ComponentList;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, Time};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// Each watch also says which copy is held, so this is how long a lost one stays lost.
const WATCH_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
struct Watched {
    /// Its home's epoch and version.
    stamp: (u64, u64),
    /// With a number that no other copy here has had.
    copy: Option<(u64, Bytes)>,
    /// The copy before, and what turns that into this one, once it has been asked for.
    last: Option<(u64, Bytes, OnceCell<Vec<u8>>)>,
    is_wanted: bool,
    asked: Option<Time>,
}

#[derive(Debug, Default)]
pub struct ThingCopies {
    watched: BTreeMap<String, Watched>,
    editions: u64,
}

impl ThingCopies {
    /// Keeps it through the next [`renew`](Self::renew).
    pub fn want(&mut self, path: &str) {
        match self.watched.get_mut(path) {
            Some(watched) => watched.is_wanted = true,
            None => drop(self.watched.insert(path.into(), Watched { is_wanted: true, ..Watched::default() })),
        }
    }

    /// Its edition and its packed components, if they have come.
    pub fn get(&self, path: &str) -> Option<(u64, &[u8])> {
        self.watched.get(path)?.copy.as_ref().map(|(edition, components)| (*edition, &components[..]))
    }

    /// From that edition to the current one, if it is the one before and that is the shorter to send.
    pub fn change(&self, path: &str, edition: u64) -> Option<&[u8]> {
        let Watched { copy: Some((_, now)), last: Some((last, before, change)), .. } = self.watched.get(path)? else {
            return None;
        };
        let write = || {
            let mut change = Vec::new();
            ComponentList::from(&now[..]).write_change(&before[..].into(), &mut change);
            change
        };
        (*last == edition).then(|| &change.get_or_init(write)[..]).filter(|change| change.len() < now.len())
    }

    pub fn receive(&mut self, v1::ThingCopy { path, epoch, version, components }: v1::ThingCopy) {
        let Some(watched) = self.watched.get_mut(&path).filter(|watched| watched.stamp < (epoch, version)) else {
            return;
        };
        watched.stamp = (epoch, version);
        if watched.copy.as_ref().is_none_or(|(_, held)| *held != components) {
            self.editions += 1;
            let last = watched.copy.replace((self.editions, Bytes::copy_from_slice(&components)));
            watched.last = last.map(|(edition, components)| (edition, components, OnceCell::new()));
        }
    }

    pub fn renew(&mut self, now: Time, uplink: &mut Uplink) {
        self.watched.retain(|path, Watched { stamp: (epoch, version), is_wanted, asked, .. }| {
            if *is_wanted
                && asked.is_none_or(|last| now - last >= WATCH_EVERY)
                && let Some(host) = uplink.topology.host_of(CellId::home_of_path(path))
            {
                *asked = Some(now);
                uplink.post.send(
                    host,
                    Message::WatchThing(v1::WatchThing { path: path.clone(), epoch: *epoch, version: *version }),
                );
            }
            std::mem::take(is_wanted)
        });
    }
}
