//! The fixed grid of squares that state is subscribed by.

use crate::geometry::{Aabb, GridPoint};
use glam::DVec3;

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
    pub fn new(x: i64, z: i64) -> Self {
        let index = |value: i64| value.clamp(-INDEX_MAX, INDEX_MAX) as i32;
        Self { x: index(x), z: index(z) }
    }

    pub fn of(position: DVec3) -> Self {
        GridPoint::nearest(position).patch()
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
    pub fn around(centre: Patch, radius: u32) -> Self {
        Self { min: centre, max: centre }.grown(radius)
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

    pub fn contains(self, patch: Patch) -> bool {
        self.intersects(Self { min: patch, max: patch })
    }

    pub fn intersects(self, other: Self) -> bool {
        self.min.x <= other.max.x && other.min.x <= self.max.x && self.min.z <= other.max.z && other.min.z <= self.max.z
    }
}
