//! One client's chunks, and the edits to them.

use crate::chunk_cache::{ChunkCache, EncodedChunk};
use crate::{ids, send};
use basalt_mc_protocol::packets::play::world::*;
use basalt_types::Position;
use pvw_world::{Block, BlockPos, Chunk, Patch};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// So that clients take turns at the atlas.
const TRANSLATED_PER_TICK_MAX: usize = 4;
/// A proxy sends no more than its views' width, so this only bounds one tick's bytes.
const SENT_PER_TICK_MAX: usize = 32;

/// By index.
type Edits = BTreeMap<u32, String>;

#[derive(Default)]
struct Plot {
    /// What the client has. The proxy starts a chunk over before its edits outgrow it.
    shown: Option<(Arc<EncodedChunk>, Edits)>,
    /// Bytes that it has not been sent: a whole chunk's if `starts_over`, and else edits.
    unsent: Vec<u8>,
    starts_over: bool,
    more_follow: bool,
}

#[derive(Default)]
pub struct Land {
    plots: FxHashMap<Patch, Plot>,
    waiting: VecDeque<Patch>,
}

pub fn show_block(place: BlockPos, block: Block<'_>, out: &mut Vec<u8>) {
    let [x, y, z] = place.position().map(|it| it as i32);
    send!(out, ClientboundPlayBlockChange { location: Position::new(x, y, z), r#type: ids::block_state(block).into() });
}

impl Land {
    pub fn has(&self, at: Patch) -> bool {
        self.plots.get(&at).is_some_and(|plot| plot.shown.is_some())
    }

    pub fn block(&self, BlockPos { chunk, index }: BlockPos) -> Option<Block<'_>> {
        let (encoded_chunk, edits) = self.plots.get(&chunk)?.shown.as_ref()?;
        Some(Block::new(edits.get(&index).map_or_else(|| encoded_chunk.chunk.get(index), String::as_str)))
    }

    pub fn take_piece(&mut self, at: Patch, starts_over: bool, more_follow: bool, piece: &[u8], out: &mut Vec<u8>) {
        let plot = self.plots.entry(at).or_default();
        if starts_over {
            plot.unsent.clear();
            self.waiting.extend((!std::mem::replace(&mut plot.starts_over, true)).then_some(at));
        }
        plot.unsent.extend_from_slice(piece);
        plot.more_follow = more_follow;
        if let Some((_, edits)) = plot.shown.as_mut().filter(|_| !plot.starts_over && !more_follow) {
            for (index, block) in Chunk::edits(&std::mem::take(&mut plot.unsent)) {
                show_block(BlockPos { chunk: at, index }, Block::new(block), out);
                edits.insert(index, block.into());
            }
        }
    }

    pub fn unload(&mut self, at: Patch, out: &mut Vec<u8>) {
        let Some(plot) = self.plots.remove(&at) else { return };
        if plot.starts_over {
            self.waiting.retain(|&other| other != at);
        }
        plot.shown.into_iter().for_each(|_| send!(out, ClientboundPlayUnloadChunk { chunk_x: at.x, chunk_z: at.z }));
    }

    pub fn send_waiting(&mut self, chunk_cache: &ChunkCache, out: &mut Vec<u8>) {
        let mut translated = 0;
        for _ in 0..SENT_PER_TICK_MAX {
            let next = self.waiting.front().and_then(|&at| Some((at, self.plots.get_mut(&at)?)));
            let Some((at, plot)) = next.filter(|(_, plot)| !plot.more_follow && translated < TRANSLATED_PER_TICK_MAX)
            else {
                return;
            };
            let key = (at, std::mem::take(&mut plot.unsent));
            let Some((encoded_chunk, is_new)) = chunk_cache.encoded_chunk(&key) else { return plot.unsent = key.1 };
            out.extend_from_slice(&encoded_chunk.packet);
            (plot.shown, plot.starts_over) = (Some((encoded_chunk, BTreeMap::new())), false);
            translated += usize::from(is_new);
            self.waiting.pop_front();
        }
    }
}
