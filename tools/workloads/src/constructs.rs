//! What the Meterstick workloads build, as the blocks of one chunk each, from its lowest corner at the ground.

pub(crate) type Place = [i64; 3];
/// In the order in which they are set.
pub(crate) type Plot = Vec<(Place, &'static str)>;

const TNT_BLOCKS: usize = 16 * 16 * 14;
const OSCILLATORS: usize = 4096;
const OSCILLATORS_PER_PLOT: usize = 1024;
const FARM_PLOTS: usize = 4;

/// Layer by layer, from the lowest.
fn cuboid([west, low, north]: Place, [east, high, south]: Place) -> impl Iterator<Item = Place> {
    (low..=high).flat_map(move |y| (north..=south).flat_map(move |z| (west..=east).map(move |x| [x, y, z])))
}

pub(crate) fn scaled(count: usize, scale: f64) -> usize {
    ((count as f64 * scale).round() as usize).max(1)
}

/// As many copies of `plot` as make `blocks`, the last of them cut short.
fn repeated(plot: Plot, blocks: usize) -> Vec<Plot> {
    (0..blocks).step_by(plot.len()).map(|done| plot[..plot.len().min(blocks - done)].to_vec()).collect()
}

pub(crate) fn tnt(scale: f64) -> Vec<Plot> {
    repeated(cuboid([0; 3], [15, 13, 15]).map(|place| (place, "tnt")).collect(), scaled(TNT_BLOCKS, scale))
}

/// Oscillators that all turn in one tick, so that the next has every block among them to update. In this lattice each
/// block touches exactly one.
pub(crate) fn lag(scale: f64) -> Vec<Plot> {
    let lattice = cuboid([0, 1, 0], [15, 64, 15]).filter(|[x, y, z]| (x + 2 * y + 3 * z) % 7 == 0);
    repeated(
        lattice.take(OSCILLATORS_PER_PLOT).map(|place| (place, "oscillator")).collect(),
        scaled(OSCILLATORS, scale),
    )
}

pub(crate) fn farm(scale: f64) -> Vec<Plot> {
    let mut plot = Plot::new();
    let mut fill = |from, to, block| plot.extend(cuboid(from, to).map(|place| (place, block)));
    fill([0, 0, 0], [15, 0, 11], "stone");
    // Three pens, in which zombies fall from a spawner into lava.
    for west in [0, 5, 10] {
        for (from, to) in [([0, 0], [4, 0]), ([0, 4], [4, 4]), ([0, 1], [0, 3]), ([4, 1], [4, 3])] {
            fill([west + from[0], 1, from[1]], [west + to[0], 3, to[1]], "glass");
        }
        fill([west + 1, 1, 1], [west + 3, 1, 3], "lava");
        fill([west + 2, 5, 2], [west + 2, 5, 2], "spawner");
    }
    // Water meets lava under a row of drills.
    fill([0, 1, 7], [15, 1, 7], "glass");
    fill([0, 1, 8], [0, 1, 10], "glass");
    fill([15, 1, 8], [15, 1, 10], "glass");
    fill([1, 1, 10], [14, 1, 10], "lava");
    fill([1, 1, 8], [14, 1, 8], "water");
    fill([1, 2, 9], [14, 2, 9], "drill[facing=down]");
    fill([1, 3, 9], [14, 3, 9], "oscillator[delay=5]");
    // Pistons cut whatever a row of cane has grown. The lamps keep it growing by night.
    fill([1, 0, 13], [14, 0, 13], "dirt");
    fill([1, 0, 14], [14, 1, 14], "glowstone");
    fill([1, 1, 13], [14, 1, 13], "sugar_cane");
    fill([1, 2, 14], [14, 2, 14], "piston[facing=north]");
    fill([1, 2, 15], [14, 2, 15], "oscillator[delay=10]");
    vec![plot; scaled(FARM_PLOTS, scale)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_multiplies_the_blocks_and_none_is_set_twice_or_outside_its_chunk() {
        let blocks = |plots: Vec<Plot>| {
            let each = plots.iter().map(|plot| std::collections::BTreeSet::from_iter(plot.iter().map(|block| block.0)));
            each.flatten().filter(|[x, _, z]| (0..16).contains(x) && (0..16).contains(z)).count()
        };
        assert_eq!([0.01, 1.0, 1.5, 4.0].map(|scale| blocks(tnt(scale))), [36, 3584, 5376, 14_336]);
        assert_eq!([0.01, 1.0, 4.0].map(|scale| blocks(lag(scale))), [41, 4096, 16_384]);
        assert_eq!(blocks(farm(4.0)), 16 * farm(1.0)[0].len());
    }
}
