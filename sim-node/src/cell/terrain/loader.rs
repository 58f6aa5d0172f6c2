//! Loads a cell's own chunks: from their objects, from the space's template, or from the game's generator.

use super::chunk_store::ChunkStore;
use super::template::Template;
use crate::env::{Env, GroundTask};
use crate::ledger::Ledger;
use crate::stored::decode_reply;
use bytes::Bytes;
use pvw_proto::v1;
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket};
use pvw_world::{Patch, SpaceId, Time};
use std::collections::BTreeMap;

/// Objects that are read or written at once, and chunks that are generated at once.
const REQUESTS_MAX: usize = 16;
const GROUND_TASKS_MAX: usize = 4;
const LOADS_PER_STEP_MAX: usize = 256;

#[derive(Debug)]
pub(super) struct Load {
    at: Patch,
    object: String,
    number: u64,
}

/// Each method that can finish a load gives the chunk if it has.
#[derive(Debug)]
pub(super) struct Loader {
    pub requests: StoreRequests<Load>,
    /// Ground that is being made, by the number of its load, with the data that goes with it.
    generating: BTreeMap<u64, (Patch, BTreeMap<u32, v1::BlockData>)>,
    template: Option<Template>,
}

fn end_load(at: Patch, number: u64, store: &mut ChunkStore, ledger: &Ledger) -> bool {
    !ledger.is_stopped() && store.cache.end_load(at, number)
}

impl Loader {
    pub fn new(template: Option<SpaceId>, requests: StoreRequests<Load>) -> Self {
        Self { requests, generating: BTreeMap::new(), template: template.map(Template::new) }
    }

    /// Writes count too, so that a slow store does not fill the memory with chunks that wait to be saved.
    pub fn has_room(&self, writes: usize) -> bool {
        self.requests.tags().count() + writes < REQUESTS_MAX
            && self.generating.len() < GROUND_TASKS_MAX
            && self.template.as_ref().is_none_or(Template::has_room)
    }

    /// Of the chunks in the cache's queue. Those of other cells are asked of their owners.
    pub fn start_loads(&mut self, store: &mut ChunkStore, writes: usize, ledger: &mut Ledger, env: &mut Env<'_>) {
        let mut foreign = Vec::new();
        for _ in 0..LOADS_PER_STEP_MAX {
            if !store.cache.has_queued() || !self.has_room(writes) {
                break;
            }
            match store.cache.take_queued() {
                Some(at) if store.territory.owns(at) => self.start_load(at, store, ledger, env),
                other => foreign.extend(other),
            }
        }
        store.cache.ask_for_copies(foreign, env);
        if let Some(template) = &mut self.template {
            template.ask(ledger.id(), |at, load| store.cache.is_loading(at, load), env);
        }
    }

    fn start_load(&mut self, at: Patch, store: &mut ChunkStore, ledger: &mut Ledger, env: &mut Env<'_>) {
        let Some(entry) = store.whole_entry(env.now, at) else { return };
        let number = ledger.next_task_number();
        store.cache.begin_load(at, number);
        match (entry.object, &mut self.template) {
            (Some(name), _) => self.requests.start(Load { at, object: name.clone(), number }, Request::Get { name }),
            (None, Some(template)) => template.borrow(at, number),
            (None, None) => self.generate((at, number), None, store, ledger, env),
        }
    }

    fn generate(
        &mut self,
        (at, number): (Patch, u64),
        above: Option<v1::StoredChunk>,
        store: &ChunkStore,
        ledger: &Ledger,
        env: &mut Env<'_>,
    ) {
        let v1::Ground { recipe, seed } = store.territory.ground();
        let (blocks, data) = above.map(|above| (above.blocks, above.data)).unzip();
        self.generating.insert(number, (at, data.unwrap_or_default()));
        env.outputs
            .ground_tasks
            .push(GroundTask { ticket: (ledger.id(), number), work: env.logic.ground(recipe, seed, at, blocks) });
    }

    pub fn take_ground(
        &mut self,
        number: u64,
        blocks: Result<Bytes, String>,
        store: &mut ChunkStore,
        ledger: &Ledger,
        now: Time,
    ) -> Option<Patch> {
        let (at, data) = self.generating.remove(&number).filter(|&(at, _)| end_load(at, number, store, ledger))?;
        let complain = |reason: &String| {
            tracing::error!("the game cannot make the ground of chunk {}, {}: {reason:?}", at.x, at.z)
        };
        store.install(at, &blocks.inspect_err(complain).ok()?, data, now)
    }

    pub fn receive_template(
        &mut self,
        copy: &v1::ChunkCopy,
        store: &mut ChunkStore,
        ledger: &Ledger,
        env: &Env<'_>,
    ) -> Option<Patch> {
        let (at, number, blocks) = self.template.as_mut()?.receive(copy, env.topology)?;
        end_load(at, number, store, ledger).then(|| store.install(at, &blocks, BTreeMap::new(), env.now))?
    }

    /// A load that fails is tried again at the next sweep.
    pub fn handle(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        store: &mut ChunkStore,
        ledger: &mut Ledger,
        env: &mut Env<'_>,
    ) -> Option<Patch> {
        let (Load { at, object, number }, outcome) = self.requests.handle(env.now, ticket, result)?;
        let stored = store.cache.is_loading(at, number).then(|| decode_reply::<v1::StoredChunk>(&object, outcome))?;
        if stored.is_ok() {
            store.cache.damaged.remove(&at).into_iter().for_each(|object| ledger.damage.clear(&object));
        }
        match stored {
            Ok(stored) if stored.has_gaps => self.generate((at, number), Some(stored), store, ledger, env),
            _ if !end_load(at, number, store, ledger) => {}
            Ok(stored) => return store.install(at, &stored.blocks, stored.data, env.now),
            Err(error) => store.cache.damaged.extend(ledger.note_damage(&object, &error).then_some((at, object))),
        }
        None
    }

    pub fn next_ask(&self) -> Option<Time> {
        self.template.as_ref()?.next_ask()
    }
}
