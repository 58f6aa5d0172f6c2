//! Objects that no record names: those that are being written, and those that were replaced.
//!
//! Each is on record before it is written, and until it is deleted. So the next owner deletes what a crash has left.

use super::{Draft, Table};
use crate::stored::Key;
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::Time;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A request ends at the first entry that takes it past so many objects.
const DELETED_AT_ONCE: usize = 1000;

#[derive(Debug)]
pub(super) struct Litter {
    all: BTreeMap<String, v1::Litter>,
    changed: BTreeSet<String>,
    /// Nobody waits for a deletion to be on record, so that alone causes none.
    has_news: bool,
    /// Those that are to be written, and those to be deleted, each once a record is stored.
    planned: BTreeMap<String, u64>,
    doomed: VecDeque<(u64, String)>,
    /// An earlier owner that is only paused may still write these.
    inherited: Vec<String>,
    pub requests: StoreRequests<Vec<String>>,
}

impl Litter {
    pub fn restore(all: BTreeMap<String, v1::Litter>, requests: StoreRequests<Vec<String>>) -> Self {
        let (changed, planned, doomed) = Default::default();
        Self { inherited: all.keys().cloned().collect(), all, changed, has_news: false, planned, doomed, requests }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    fn note(&mut self, name: &str, parts: Option<u64>) {
        match parts {
            Some(parts) => self.all.insert(name.into(), v1::Litter { parts }),
            None => self.all.remove(name),
        };
        self.changed.insert(name.into());
    }

    /// `record` is the next, here and below.
    pub fn plan(&mut self, name: &str, parts: u64, record: u64) {
        self.note(name, Some(parts));
        self.planned.insert(name.into(), record);
        self.has_news = true;
    }

    pub fn may_write(&self, name: &str, stored: u64) -> bool {
        self.planned.get(name).is_some_and(|&record| record <= stored)
    }

    /// The next record names it.
    pub fn keep(&mut self, name: &str) {
        self.planned.remove(name);
        self.note(name, None);
    }

    /// No record will name it.
    pub fn abandon(&mut self, name: String) {
        self.planned.remove(&name);
        self.doomed.push_front((0, name));
    }

    pub fn discard(&mut self, name: String, record: u64) {
        self.note(&name, Some(0));
        self.doomed.push_back((record, name));
        self.has_news = true;
    }

    /// No earlier owner can write any longer, or the cell is about to go.
    pub fn doom_inherited(&mut self) {
        std::mem::take(&mut self.inherited).into_iter().for_each(|name| self.doomed.push_front((0, name)));
    }

    pub fn delete_due(&mut self, stored: u64) {
        let (mut entries, mut names) = (Vec::new(), Vec::new());
        while self.requests.is_empty()
            && let Some((_, name)) =
                self.doomed.pop_front_if(|(record, _)| *record <= stored && names.len() < DELETED_AT_ONCE)
        {
            match self.all.get(&name).map_or(0, |litter| litter.parts.min(u16::MAX.into())) {
                0 => names.push(name.clone()),
                parts => names.extend((0..parts).map(|part| names::part(&name, part))),
            }
            entries.push(name);
        }
        if !entries.is_empty() {
            self.requests.start(entries, Request::Delete { names });
        }
    }

    pub fn handle(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) {
        self.requests
            .handle(now, ticket, result)
            .into_iter()
            .flat_map(|(entries, _)| entries)
            .for_each(|name| self.note(&name, None));
    }
}

impl Table for Litter {
    fn has_changes(&self) -> bool {
        self.has_news
    }

    fn write(&mut self, draft: &mut Draft) {
        self.has_news = false;
        self.changed.extend(self.all.keys().take_while(|_| draft.is_whole).cloned());
        for name in std::mem::take(&mut self.changed) {
            let value = self.all.get(&name);
            draft.entries.set_or_remove(&Key::Litter(name).to_bytes(), value);
        }
    }
}
