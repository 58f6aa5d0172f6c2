//! Untouched land. A recipe that a release has had never changes: new land gets a new recipe.

use crate::GROUND_Y;
use crate::plants::{CROWN, tree};
use fastnoise_lite::{FastNoiseLite, FractalType};
use pvw_game::{Chunk, Ground, HEIGHTS, Result};
use serde::{Deserialize, Serialize};

const SEA_Y: i64 = 62;
/// Caves are sampled this far apart, and interpolated between.
const GRID: i64 = 4;
const CAVES_BOTTOM: i64 = -56;
/// The least that is left between a cave and the sea.
const SEA_BED: i64 = 6;
/// Each square of this side has at most one tree.
const GROVE: i64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Terrain {
    Hills,
    Flat,
    Empty,
}

impl Terrain {
    pub(crate) fn recipe(self) -> &'static str {
        match self {
            Self::Hills => "hills 1",
            Self::Flat => "flat 1",
            Self::Empty => "empty 1",
        }
    }
}

pub(crate) fn generate(Ground { recipe, seed, corner, .. }: Ground<'_>) -> Result<Chunk> {
    let top = GROUND_Y as i64;
    match recipe {
        "hills 1" => Ok(Hills::new(seed).chunk(corner)),
        "flat 1" => Ok(Chunk::flat(&[("stone", top - 4), ("dirt", top - 1), ("grass_block", top)])),
        "empty 1" => Ok(Chunk::default()),
        _ => Err(format!("this build has no generator for {recipe:?}; use a newer one").into()),
    }
}

struct Hills {
    seed: u64,
    continents: FastNoiseLite,
    hills: FastNoiseLite,
    /// A tunnel runs where both are near zero.
    tunnels: [FastNoiseLite; 2],
}

/// SplitMix64's finaliser. It is spelled out, since no library promises that its hashes will never change.
fn scramble(seed: u64, [x, z]: [i64; 2]) -> u64 {
    let mix = |value: u64| {
        let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^ value >> 31
    };
    mix(mix(seed ^ x as u64).wrapping_add(z as u64))
}

impl Hills {
    fn new(seed: u64) -> Self {
        let noise = |number, metres: f32, octaves| {
            let mut noise = FastNoiseLite::with_seed((scramble(seed, [number, 0]) >> 40) as i32);
            noise.set_frequency(Some(metres.recip()));
            noise.set_fractal_type(Some(FractalType::FBm));
            noise.set_fractal_octaves(Some(octaves));
            noise
        };
        Self {
            seed,
            continents: noise(1, 900.0, 2),
            hills: noise(2, 160.0, 4),
            tunnels: [3, 4].map(|n| noise(n, 90.0, 1)),
        }
    }

    /// The y above the ground's last block. Around the origin it is always dry, for players to start on.
    fn height(&self, x: i64, z: i64) -> i64 {
        let [continent, hill] = [&self.continents, &self.hills].map(|noise| noise.get_noise_2d(x as f64, z as f64));
        let natural = 68.0 + continent * 26.0 + hill * (12.0 + 36.0 * continent.max(0.0));
        (natural as i64).max(SEA_Y + 4 - (x * x + z * z).isqrt() / 16)
    }

    fn chunk(&self, [west, north]: [i64; 2]) -> Chunk {
        let heights: [[i64; 16]; 16] =
            std::array::from_fn(|z| std::array::from_fn(|x| self.height(west + x as i64, north + z as i64)));
        let highest = heights.as_flattened().iter().fold(SEA_Y, |highest, &height| highest.max(height));
        let caves = Caves::sample(&self.tunnels, [west, north], highest);
        let mut chunk = Chunk::from_fn(HEIGHTS.start..highest, |[x, y, z]| {
            let height = heights[z as usize][x as usize];
            let (depth, is_wet) = (height - 1 - y, height <= SEA_Y + 1);
            let is_sheltered = is_wet || (west + x).abs().max((north + z).abs()) < 16;
            match depth {
                ..0 if y < SEA_Y => "water",
                ..0 => "air",
                _ if y == HEIGHTS.start => "bedrock",
                _ if (depth >= SEA_BED || !is_sheltered) && caves.holds([x, y, z]) => "air",
                0..4 if is_wet => "sand",
                0 => "grass_block",
                1..4 => "dirt",
                _ => "stone",
            }
        });
        self.plant_trees(&mut chunk, [west, north]);
        chunk
    }

    /// Those of its neighbours too, whose crowns reach over.
    fn plant_trees(&self, chunk: &mut Chunk, [west, north]: [i64; 2]) {
        let groves = |first: i64| (first - CROWN).div_euclid(GROVE)..=(first + 15 + CROWN).div_euclid(GROVE);
        for grove in groves(north).flat_map(|z| groves(west).map(move |x| [x, z])) {
            let [chance, along_x, along_z, size, ..] = scramble(self.seed, grove).to_le_bytes().map(i64::from);
            let (x, z) = (grove[0] * GROVE + along_x % GROVE, grove[1] * GROVE + along_z % GROVE);
            let Some(y) =
                (chance < 48 && x.abs().max(z.abs()) > 8).then(|| self.height(x, z)).filter(|&y| y > SEA_Y + 1)
            else {
                continue;
            };
            if self.tunnels.iter().all(|noise| noise.get_noise_3d(x as f64, y as f64 * 1.5, z as f64).abs() < 0.2) {
                continue;
            }
            for (place @ [x, _, z], block) in tree([x, y, z], 4 + size % 3) {
                let is_free = matches!(chunk.block(place).name(), "air" | "oak_leaves");
                if is_free && (x >> 4, z >> 4) == (west >> 4, north >> 4) {
                    chunk.set_block(place, block);
                }
            }
        }
    }
}

/// Both tunnels' noise at the corners of a grid over one chunk, by y, z and x.
struct Caves(Vec<[[[f32; 2]; 5]; 5]>);

impl Caves {
    fn sample(tunnels: &[FastNoiseLite; 2], [west, north]: [i64; 2], top: i64) -> Self {
        let at = |x: usize, y: i64, z: usize| {
            let [x, z] = [west + x as i64 * GRID, north + z as i64 * GRID].map(|part| part as f64);
            tunnels.each_ref().map(|noise| noise.get_noise_3d(x, y as f64 * 1.5, z))
        };
        let layer = |y| std::array::from_fn(|z| std::array::from_fn(|x| at(x, y, z)));
        Self((CAVES_BOTTOM..top + GRID).step_by(GRID as usize).map(layer).collect())
    }

    fn holds(&self, [x, y, z]: [i64; 3]) -> bool {
        let Ok(y) = usize::try_from(y - CAVES_BOTTOM) else { return false };
        let [(x, along_x), (y, along_y), (z, along_z)] =
            [x as usize, y, z as usize].map(|at| (at / GRID as usize, (at % GRID as usize) as f32 / GRID as f32));
        let blend = |share: f32, [from, to]: [f32; 2]| from + (to - from) * share;
        (0..2).all(|tunnel| {
            let row = |y: usize, z: usize| blend(along_x, [self.0[y][z][x][tunnel], self.0[y][z][x + 1][tunnel]]);
            let layer = |y| blend(along_z, [row(y, z), row(y, z + 1)]);
            blend(along_y, [layer(y), layer(y + 1)]).abs() < 0.09
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    fn block_counts(seed: u64, [x, z]: [i64; 2]) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for corner in (0..36).map(|n| [x + n % 6 * 160, z + n / 6 * 160]) {
            let chunk = generate(Ground::new("hills 1", seed, corner)).unwrap();
            let caves = (-60..30)
                .flat_map(|y| (0..256).map(move |n| [n % 16, y, n / 16]))
                .filter(|&at| chunk.block(at).name() == "air");
            *counts.entry("caves".into()).or_default() += caves.count();
            chunk.block_counts().for_each(|(block, count)| *counts.entry(block.name().into()).or_default() += count);
        }
        counts
    }

    /// If this fails, stored worlds would change shape. Add a recipe, and leave this one as it was.
    #[test]
    fn the_first_hills_are_what_they_always_were_near_the_origin_and_30_000_km_out() {
        let of = |counts: BTreeMap<_, _>| ["stone", "caves", "water", "oak_log", "sand"].map(|name| counts[name]);
        assert_eq!(
            [of(block_counts(7, [-480, -480])), of(block_counts(7, [30_000_000, -30_000_000]))],
            [[1_133_879, 21_847, 17_752, 185, 13_216], [1_162_084, 21_155, 13_886, 109, 13_272]]
        );
    }

    #[test]
    fn every_seed_has_dry_ground_at_the_origin_and_an_unknown_recipe_makes_nothing() {
        for seed in 0..20 {
            let chunk = generate(Ground::new("hills 1", seed, [0, 0])).unwrap();
            assert_eq!(chunk.block([0, chunk.top(0, 0).unwrap(), 0]).name(), "grass_block", "seed {seed}");
        }
        assert!(generate(Ground::new("hills 2", 1, [0, 0])).is_err());
    }
}
