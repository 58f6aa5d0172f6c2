//! The untouched ground of a space that has a template: each chunk is read from the template's owner when it is loaded.

use super::Cell;
use crate::env::Env;
use pvw_proto::{Message, v1};
use pvw_role::Replica;
use pvw_world::{CellId, Patch, SpaceId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const ASK_EVERY: Duration = Duration::from_millis(200);
const AWAITED_MAX: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Template {
    pub space: Option<SpaceId>,
    /// Each with the number of its load.
    awaited: BTreeMap<Patch, (u64, Replica)>,
    unasked: Vec<Patch>,
    pub next_ask: Option<Time>,
}

impl Template {
    pub fn new(space: Option<SpaceId>) -> Self {
        Self { space, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.awaited.len() < AWAITED_MAX
    }

    pub fn borrow(&mut self, space: SpaceId, at: Patch, load: u64) {
        self.awaited.insert(at, (load, Replica::new(space, at)));
        self.unasked.push(at);
    }
}

impl Cell {
    pub(super) fn ask_template(&mut self, env: &mut Env<'_>) {
        let Template { space: Some(space), awaited, unasked, next_ask } = &mut self.template else { return };
        if next_ask.take_if(|due| *due <= env.now).is_some() {
            awaited.retain(|at, (load, _)| self.chunks.residents.get(at).is_some_and(|it| it.load == Some(*load)));
            *unasked = awaited.keys().copied().collect();
        }
        let mut by_owner = BTreeMap::<CellId, Vec<v1::ChunkStamp>>::new();
        for (at, (_, replica)) in unasked.drain(..).filter_map(|at| Some((at, awaited.get(&at)?))) {
            next_ask.get_or_insert(env.now + ASK_EVERY);
            by_owner.entry(env.topology.tree.land_owner(*space, at)).or_default().push(replica.stamp);
        }
        for (owner, chunks) in by_owner {
            env.send(owner, Message::WatchChunks(v1::WatchChunks { cell: owner.0, chunks, reader: self.id.0 }));
        }
    }

    pub(super) fn receive_template(&mut self, copy: &v1::ChunkCopy, env: &Env<'_>) {
        let (at, awaited) = (copy.stamp.unwrap_or_default().chunk(), &mut self.template.awaited);
        if awaited.get_mut(&at).is_some_and(|(_, replica)| replica.receive(copy, env.topology).is_some())
            && let Some((load, replica)) = awaited.remove(&at)
            && self.end_load(at, load)
        {
            self.install_chunk(at, &replica.bytes, BTreeMap::new(), env);
        }
    }
}
