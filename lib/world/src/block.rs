//! One block, and where it is.

use crate::geometry::COORDINATE_MAX;
use crate::patch::Patch;
use std::fmt;
use std::ops::Range;

/// The y of every block.
pub const HEIGHTS: Range<i64> = -64..320;
pub const AIR: &str = "air";
/// Of a block's name and state together.
pub const BLOCK_BYTES_MAX: usize = 255;
const LAYER: u32 = 16 * 16;

/// A name, and perhaps a state: `stone`, or `wheat[age=3]`, or `lever[facing=east,powered=true]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block<'a>(&'a str);

impl<'a> Block<'a> {
    /// From its name and state, as they are written.
    pub const fn new(text: &'a str) -> Self {
        Self(text)
    }

    /// Its name and state.
    #[inline]
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// Without its state.
    #[inline]
    pub fn name(self) -> &'a str {
        if self.0.ends_with(']') { self.0.split_once('[').map_or(self.0, |(name, _)| name) } else { self.0 }
    }

    /// Each key of its state, with its value.
    pub fn states(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0[self.name().len()..].trim_matches(['[', ']']).split(',').filter_map(|pair| pair.split_once('='))
    }

    /// One value of its state.
    pub fn state(self, key: &str) -> Option<&'a str> {
        self.states().find_map(|(each, value)| (each == key).then_some(value))
    }

    /// With one value added or replaced. The keys are in order, so equal states are equal text.
    pub fn with(self, key: &str, value: impl fmt::Display) -> String {
        let value = value.to_string();
        Self::compose(self.name(), self.states().filter(|&(each, _)| each != key).chain([(key, &*value)]))
    }

    #[doc(hidden)]
    pub fn compose<'s>(name: &str, states: impl IntoIterator<Item = (&'s str, &'s str)>) -> String {
        let mut states: Vec<_> = states.into_iter().collect();
        states.sort_unstable();
        let pairs: Vec<_> = states.into_iter().map(|(key, value)| [key, value].join("=")).collect();
        if pairs.is_empty() { name.into() } else { format!("{name}[{}]", pairs.join(",")) }
    }
}

impl fmt::Display for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// A block's place: its chunk, and its index there, which counts along x, then z, then y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockPos {
    pub chunk: Patch,
    pub index: u32,
}

impl BlockPos {
    pub const INDICES: u32 = (HEIGHTS.end - HEIGHTS.start) as u32 * LAYER;

    /// `None` outside the world.
    #[inline]
    pub fn of([x, y, z]: [i64; 3]) -> Option<Self> {
        let is_inside = HEIGHTS.contains(&y) && x.unsigned_abs().max(z.unsigned_abs()) <= COORDINATE_MAX as u64;
        is_inside.then(|| Self {
            chunk: Patch::new(x >> 4, z >> 4),
            index: (y - HEIGHTS.start) as u32 * LAYER + ((z & 15) << 4 | x & 15) as u32,
        })
    }

    pub fn new(position: [i64; 3]) -> Result<Self, String> {
        Self::of(position).ok_or_else(|| {
            let (low, high) = (HEIGHTS.start, HEIGHTS.end - 1);
            format!("there is no block at {position:?}; y runs from {low} to {high}, and x and z to ±{COORDINATE_MAX}")
        })
    }

    pub fn position(self) -> [i64; 3] {
        let (Patch { x, z }, index) = (self.chunk, i64::from(self.index));
        [i64::from(x) << 4 | index & 15, (index >> 8) + HEIGHTS.start, i64::from(z) << 4 | index >> 4 & 15]
    }

    /// Itself, and those that share a face with it.
    pub fn and_neighbours(self) -> impl Iterator<Item = Self> {
        let [x, y, z] = self.position();
        let others = [-1, 1].into_iter().flat_map(move |by| [[x + by, y, z], [x, y + by, z], [x, y, z + by]]);
        std::iter::once(self).chain(others.filter_map(Self::of))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_read_and_changed_by_its_key() {
        let lever = Block::new("lever[powered=false]");
        assert_eq!((lever.name(), lever.state("powered"), lever.state("facing")), ("lever", Some("false"), None));
        assert_eq!(Block::new(&lever.with("facing", "up")).with("powered", true), "lever[facing=up,powered=true]");
        assert_eq!((Block::new("stone").states().count(), Block::new("odd]").name()), (0, "odd]"));
    }

    #[test]
    fn a_place_is_found_again_on_either_side_of_zero_and_far_out() {
        for position in [[0, -64, 0], [-1, 319, -17], [30_000_015, 5, -30_000_001]] {
            assert_eq!(BlockPos::new(position).unwrap().position(), position);
        }
        assert!(BlockPos::new([0, 320, 0]).is_err() && BlockPos::new([i64::MIN, 0, 0]).is_err());
    }
}
