//! The fixed grid of squares that state is subscribed by.

use crate::geometry::{Aabb, GridPoint};
use glam::DVec3;
use std::collections::BTreeMap;

pub const PATCH_METRES: f64 = 16.0;
/// Well beyond the world's edge, and far enough from `i32::MAX` that no sum of two indices overflows.
const INDEX_MAX: i64 = 1 << 28;

/// One square of the grid, at every height. Patches sort by row, then along it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Patch {
    pub z: i32,
    pub x: i32,
}

impl Patch {
    #[inline]
    pub fn new(x: i64, z: i64) -> Self {
        let index = |value: i64| value.clamp(-INDEX_MAX, INDEX_MAX) as i32;
        Self { x: index(x), z: index(z) }
    }

    pub fn of(position: DVec3) -> Self {
        GridPoint::nearest(position).patch()
    }

    /// The square of 32 x 32 patches that it is in, counted in such squares.
    pub fn region(self) -> Self {
        Self { x: self.x >> 5, z: self.z >> 5 }
    }

    /// The square of 4 x 4 patches that it is in, counted in such squares.
    #[inline]
    pub fn tile(self) -> Self {
        Self { x: self.x >> 2, z: self.z >> 2 }
    }

    /// In king's moves.
    pub fn distance(self, other: Self) -> u32 {
        self.x.abs_diff(other.x).max(self.z.abs_diff(other.z))
    }

    /// How many patches on each side of one's own hold everything within `metres`.
    pub fn radius_for(metres: f64) -> u32 {
        (metres / PATCH_METRES).ceil() as u32
    }
}

/// A rectangle of patches, both corners included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PatchRect {
    pub min: Patch,
    pub max: Patch,
}

impl PatchRect {
    pub const EVERYWHERE: Self = Self {
        min: Patch { x: -INDEX_MAX as i32, z: -INDEX_MAX as i32 },
        max: Patch { x: INDEX_MAX as i32, z: INDEX_MAX as i32 },
    };

    pub fn around(centre: Patch, radius: u32) -> Self {
        Self { min: centre, max: centre }.grown(radius)
    }

    /// The patches of a [region](Patch::region).
    pub fn of_region(region: Patch) -> Self {
        let corner = |by| Patch::new(i64::from(region.x) * 32 + by, i64::from(region.z) * 32 + by);
        Self { min: corner(0), max: corner(31) }
    }

    /// The patches of a [tile](Patch::tile).
    pub fn of_tile(tile: Patch) -> Self {
        let corner = |by| Patch::new(i64::from(tile.x) * 4 + by, i64::from(tile.z) * 4 + by);
        Self { min: corner(0), max: corner(3) }
    }

    /// The tiles that it touches.
    pub fn tiles(self) -> Self {
        Self { min: self.min.tile(), max: self.max.tile() }
    }

    /// Row by row.
    pub fn patches(self) -> impl Iterator<Item = Patch> {
        (self.min.z..=self.max.z).flat_map(move |z| (self.min.x..=self.max.x).map(move |x| Patch { x, z }))
    }

    /// The entries that lie in it, at a cost that follows their rows and not its area.
    pub fn among<T>(self, all: &BTreeMap<Patch, T>) -> impl Iterator<Item = &T> {
        let mut next = self.min;
        std::iter::from_fn(move || {
            loop {
                let (&at, value) = all.range(next..).next().filter(|(at, _)| **at <= self.max)?;
                next = match at.x {
                    x if x < self.min.x => Patch { x: self.min.x, ..at },
                    x if x < self.max.x => Patch { x: x + 1, ..at },
                    _ => Patch { x: self.min.x, z: at.z + 1 },
                };
                if self.contains(at) {
                    return Some(value);
                }
            }
        })
    }

    /// The regions that it touches.
    pub fn regions(self) -> Self {
        Self { min: self.min.region(), max: self.max.region() }
    }

    pub fn covering(bounds: &Aabb) -> Self {
        Self { min: Patch::of(bounds.min), max: Patch::of(bounds.max) }
    }

    pub fn grown(self, patches: u32) -> Self {
        let shift = |patch: Patch, by: i64| Patch::new(i64::from(patch.x) + by, i64::from(patch.z) + by);
        Self { min: shift(self.min, -i64::from(patches)), max: shift(self.max, i64::from(patches)) }
    }

    /// The smallest rectangle that holds both.
    pub fn union(self, other: Self) -> Self {
        Self {
            min: Patch { x: self.min.x.min(other.min.x), z: self.min.z.min(other.min.z) },
            max: Patch { x: self.max.x.max(other.max.x), z: self.max.z.max(other.max.z) },
        }
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let min = Patch { x: self.min.x.max(other.min.x), z: self.min.z.max(other.min.z) };
        let max = Patch { x: self.max.x.min(other.max.x), z: self.max.z.min(other.max.z) };
        (min.x <= max.x && min.z <= max.z).then_some(Self { min, max })
    }

    /// What is left of it, in up to four pieces.
    pub fn without(self, other: Self) -> Vec<Self> {
        let Some(cut) = self.intersection(other) else { return vec![self] };
        let (Self { min, max }, at) = (self, |x, z| Patch { x, z });
        let pieces = [
            Self { min, max: at(max.x, cut.min.z - 1) },
            Self { min: at(min.x, cut.max.z + 1), max },
            Self { min: at(min.x, cut.min.z), max: at(cut.min.x - 1, cut.max.z) },
            Self { min: at(cut.max.x + 1, cut.min.z), max: at(max.x, cut.max.z) },
        ];
        pieces.into_iter().filter_map(|piece| piece.intersection(self)).collect()
    }

    /// In patches.
    pub fn area(self) -> u64 {
        (u64::from(self.max.x.abs_diff(self.min.x)) + 1) * (u64::from(self.max.z.abs_diff(self.min.z)) + 1)
    }

    pub fn contains(self, patch: Patch) -> bool {
        self.intersects(Self { min: patch, max: patch })
    }

    pub fn intersects(self, other: Self) -> bool {
        self.min.x <= other.max.x && other.min.x <= self.max.x && self.min.z <= other.max.z && other.min.z <= self.max.z
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_rectangle_finds_just_the_entries_in_it(
            places in prop::collection::vec((-6..6i64, -6..6i64), 0..40),
            (x, z, radius) in (-6..6i64, -6..6i64, prop_oneof![0..4u32, Just(u32::MAX)]),
        ) {
            let all = BTreeMap::from_iter(places.into_iter().map(|(x, z)| (Patch::new(x, z), Patch::new(x, z))));
            let rect = PatchRect::around(Patch::new(x, z), radius);
            prop_assert!(rect.among(&all).eq(all.values().filter(|at| rect.contains(**at))));
        }
    }
}
