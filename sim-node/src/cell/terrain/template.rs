//! The untouched ground of a space that has a template: each chunk is read from the template's owner when it is loaded.

use super::cache::ask_owners;
use crate::env::Env;
use pvw_proto::v1;
use pvw_role::Replica;
use pvw_world::{CellId, Patch, SpaceId, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

const ASK_EVERY: Duration = Duration::from_millis(200);
const AWAITED_MAX: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Template {
    space: SpaceId,
    /// Each with the number of its load.
    awaited: BTreeMap<Patch, (u64, Replica)>,
    unasked: Vec<Patch>,
    next_ask: Option<Time>,
}

impl Template {
    pub fn new(space: SpaceId) -> Self {
        Self { space, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.awaited.len() < AWAITED_MAX
    }

    pub fn borrow(&mut self, at: Patch, load: u64) {
        self.awaited.insert(at, (load, Replica::new(self.space, at)));
        self.unasked.push(at);
    }

    /// For the new ones, and again for those whose load is still under way.
    pub fn ask(&mut self, reader: CellId, is_loading: impl Fn(Patch, u64) -> bool, env: &mut Env<'_>) {
        if self.next_ask.take_if(|due| *due <= env.now).is_some() {
            self.awaited.retain(|&at, (load, _)| is_loading(at, *load));
            self.unasked = self.awaited.keys().copied().collect();
        }
        let stamps = Vec::from_iter(self.unasked.drain(..).filter_map(|at| Some(self.awaited.get(&at)?.1.stamp)));
        if !stamps.is_empty() {
            self.next_ask.get_or_insert(env.now + ASK_EVERY);
        }
        ask_owners(reader, self.space, stamps, env);
    }

    pub fn next_ask(&self) -> Option<Time> {
        self.next_ask
    }

    /// Gives the chunk, its load and its bytes, once it is whole.
    pub fn receive(&mut self, copy: &v1::ChunkCopy, topology: &Topology) -> Option<(Patch, u64, Vec<u8>)> {
        let at = copy.stamp?.chunk();
        self.awaited.get_mut(&at)?.1.receive(copy, topology)?;
        self.awaited.remove(&at).map(|(load, replica)| (at, load, replica.bytes))
    }
}
