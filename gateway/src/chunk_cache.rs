//! Chunks as packets. Each is translated once, and kept while any client has it.

use crate::framing::{put, put_number, write_with};
use crate::ids::{BlockKind, block_state, must_be_listed};
use crate::light;
use basalt_mc_protocol::packets::play::world::{
    ClientboundPlayMapChunk, ClientboundPlayMapChunkChunkblockentity as Listed,
};
use pvw_world::{Block, BlockPos, Chunk, Patch};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Each takes up to a millisecond. More wait for the next tick.
const TRANSLATED_PER_TICK_MAX: usize = 12;
const SECTION: usize = 4096;
/// A section with a longer palette has states in place of one.
const PALETTE_BITS_MAX: u32 = 8;
const STATE_BITS: u32 = 15;
/// A palette of one, which is the only biome, and no data.
const ONE_BIOME: [u8; 3] = [0, 0, 0];

pub struct EncodedChunk {
    pub chunk: Chunk,
    pub packet: Vec<u8>,
}

#[derive(Default)]
struct EncodedChunks {
    by_bytes: HashMap<(Patch, Vec<u8>), Weak<EncodedChunk>>,
    translated: usize,
    /// How many there were when those that nobody has were last let go.
    kept: usize,
}

#[derive(Default)]
pub struct ChunkCache(Mutex<EncodedChunks>);

impl ChunkCache {
    fn encoded_chunks(&self) -> MutexGuard<'_, EncodedChunks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start_tick(&self) {
        let encoded_chunks = &mut *self.encoded_chunks();
        encoded_chunks.translated = 0;
        if encoded_chunks.by_bytes.len() > 2 * encoded_chunks.kept {
            encoded_chunks.by_bytes.retain(|_, encoded_chunk| encoded_chunk.strong_count() > 0);
            encoded_chunks.kept = encoded_chunks.by_bytes.len();
        }
    }

    /// With whether it was translated for this call. `None` if it must wait.
    pub fn encoded_chunk(&self, key: &(Patch, Vec<u8>)) -> Option<(Arc<EncodedChunk>, bool)> {
        let mut encoded_chunks = self.encoded_chunks();
        if let Some(known) = encoded_chunks.by_bytes.get(key).and_then(Weak::upgrade) {
            return Some((known, false));
        } else if encoded_chunks.translated >= TRANSLATED_PER_TICK_MAX {
            return None;
        }
        encoded_chunks.translated += 1;
        drop(encoded_chunks);
        let chunk = Chunk::from_bytes(&key.1).unwrap_or_default();
        let encoded_chunk = Arc::new(EncodedChunk { packet: translate(key.0, &chunk), chunk });
        self.encoded_chunks().by_bytes.insert(key.clone(), Arc::downgrade(&encoded_chunk));
        Some((encoded_chunk, true))
    }
}

fn put_section(states: &[u16], numbers: &[u16], out: &mut Vec<u8>) {
    put(&(numbers.iter().filter(|&&number| states[usize::from(number)] != 0).count() as i16), out);
    let needed = states.len().next_power_of_two().ilog2();
    let bits = match needed {
        0 => 0,
        1..=PALETTE_BITS_MAX => needed.max(4),
        _ => STATE_BITS,
    };
    out.push(bits as u8);
    if (1..STATE_BITS).contains(&bits) {
        put_number(states.len(), out);
    }
    states.iter().filter(|_| bits < STATE_BITS).for_each(|&state| put_number(state.into(), out));
    let words = 64_u32.checked_div(bits).map_or([].chunks(1), |per_word| numbers.chunks(per_word as usize));
    put_number(words.len(), out);
    for word in words {
        let value = |&number: &u16| if bits == STATE_BITS { states[usize::from(number)] } else { number };
        put(&word.iter().rev().fold(0_u64, |word, number| word << bits | u64::from(value(number))), out);
    }
    out.extend(ONE_BIOME);
}

/// The mask of the sections that have light, that of those that have none, and the former's levels.
fn pack_light(levels: &[u8]) -> (Vec<i64>, Vec<i64>, Vec<Vec<u8>>) {
    // The first bit is for the section below the world.
    let (mut lit, mut dark, mut packed) = (0, 1, Vec::new());
    for (section, levels) in (1..).zip(levels.chunks(SECTION)) {
        if levels.iter().fold(0, |any, level| any | level) > 0 {
            lit |= 1 << section;
            packed.push(levels.as_chunks().0.iter().map(|[low, high]| low | high << 4).collect());
        } else {
            dark |= 1 << section;
        }
    }
    (vec![lit], vec![dark], packed)
}

fn translate(Patch { x, z }: Patch, chunk: &Chunk) -> Vec<u8> {
    let (mut blocks, mut opacity, mut glow, mut filled) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let mut block_entities = Vec::new();
    for (section, (palette, numbers)) in (1..).zip(chunk.palettes()) {
        let air = palette.is_empty().then_some(pvw_world::AIR);
        let palette = Vec::from_iter(palette.iter().map(|text| &**text).chain(air).map(Block::new));
        let states = Vec::from_iter(palette.iter().copied().map(block_state));
        let glow_of = |block: Block<'_>| match (block.name(), block.state("lit")) {
            (_, Some("false")) => 0,
            ("redstone_lamp", Some("true")) => 15,
            (name, _) => BlockKind::of(name).glow,
        };
        let lights = Vec::from_iter(palette.iter().map(|&it| [BlockKind::of(it.name()).opacity, glow_of(it)]));
        put_section(&states, &numbers, &mut blocks);
        let listed = Vec::from_iter(palette.iter().map(|block| must_be_listed(block.name())));
        if listed.contains(&true) {
            let indices = (opacity.len() as u32..).zip(&numbers).filter(|&(_, &number)| listed[usize::from(number)]);
            // A client goes by the block's state, and needs neither a type nor data.
            block_entities.extend(indices.map(|(index, _)| {
                let [x, y, z] = BlockPos { chunk: Patch::default(), index }.position();
                Listed { anon_0: (x << 4 | z) as u8, y: y as i16, ..Listed::default() }
            }));
        }
        opacity.extend(numbers.iter().map(|&number| lights[usize::from(number)][0]));
        glow.extend(numbers.iter().map(|&number| lights[usize::from(number)][1]));
        filled = if states == [0] { filled } else { section };
    }
    // A client takes all above the last section that it is sent to be in full daylight.
    [&mut opacity, &mut glow].into_iter().for_each(|all| all.resize((filled + 1) * SECTION, 0));
    let (sky_light_mask, empty_sky_light_mask, sky_light) = pack_light(&light::from_sky(&opacity));
    let (block_light_mask, empty_block_light_mask, block_light) = pack_light(&light::from_blocks(glow, &opacity));
    let packet = ClientboundPlayMapChunk {
        x,
        z,
        chunk_data: blocks,
        block_entities,
        sky_light_mask,
        block_light_mask,
        empty_sky_light_mask,
        empty_block_light_mask,
        sky_light,
        block_light,
        ..Default::default()
    };
    let mut out = Vec::new();
    write_with(ClientboundPlayMapChunk::PACKET_ID, &mut out, |body| put(&packet, body));
    out
}
