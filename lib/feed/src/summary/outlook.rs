//! What one viewer asks of a summary.

use super::coding::CLUSTER_BYTES_MIN;
use super::{BYTES_MAX, SIDE_MAX, SIDE_MIN, Summary};
use crate::wire::{Cursor, Malformed, Put};
use pvw_world::{DVec3, Patch, PatchRect, Vec3};
use std::f64::consts::{PI, TAU};

/// Room for the coarsest summary, with all its tallies.
const BYTES_MIN: usize = 2048;
/// Angles are this coarse, so that viewers who face about the same way share one cut.
const STEPS_PER_TURN: f64 = 64.0;

/// Which summary a client is sent, at most once a second. The default is of the whole space, as fine as fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub struct Outlook {
    /// Its least patch and its greatest.
    region: Option<[Patch; 2]>,
    /// Zero for no limit, in both.
    metres: u32,
    bytes: u32,
    /// The direction, and how far to each side of it.
    cone: Option<[u8; 2]>,
}

impl Outlook {
    /// Only the squares that touch this stretch of ground. A smaller region may be had in more detail.
    pub fn within(self, min: DVec3, max: DVec3) -> Self {
        Self { region: Some([min.min(max), min.max(max)].map(Patch::of)), ..self }
    }

    /// Squares that are no smaller than this. They start at 16 m, and double.
    pub fn detail(self, metres: u32) -> Self {
        Self { metres, ..self }
    }

    /// At most this many bytes each time, from 2,048 to 60,000.
    pub fn budget(self, bytes: u32) -> Self {
        Self { bytes, ..self }
    }

    /// Only what lies in this direction from the viewer, along the ground, in a field of view of so many degrees.
    pub fn facing(self, direction: Vec3, degrees: f32) -> Self {
        let turns = f64::from(direction.z.atan2(direction.x)).rem_euclid(TAU) / TAU;
        // Half a step wider, for what the direction loses by rounding.
        let half = (f64::from(degrees) / 720.0 * STEPS_PER_TURN + 0.5).ceil();
        Self { cone: Some([(turns * STEPS_PER_TURN).round() as u8, half as u8]), ..self }
    }
}

/// For proxies. Internal to pvw, and not kept compatible.
#[doc(hidden)]
impl Outlook {
    pub fn rect(&self) -> PatchRect {
        self.region.map_or(PatchRect::EVERYWHERE, |[min, max]| PatchRect { min, max })
    }

    /// Whether the cut depends on where the viewer is.
    pub fn is_directed(&self) -> bool {
        self.cone.is_some()
    }

    /// Whether it differs from the other in nothing but the way it faces.
    pub fn is_turned(&self, other: &Self) -> bool {
        Self { cone: other.cone, ..*self } == *other && self.is_directed() == other.is_directed()
    }

    pub(super) fn side(&self) -> i64 {
        (u64::from(self.metres).next_power_of_two() as i64).clamp(SIDE_MIN, SIDE_MAX)
    }

    pub(super) fn bytes(&self) -> usize {
        if self.bytes == 0 { BYTES_MAX } else { (self.bytes as usize).clamp(BYTES_MIN, BYTES_MAX) }
    }

    pub(super) fn takes(&self, viewer: Patch, [x, z]: [i64; 2], side: i64) -> bool {
        let patch = |by: i64| Patch::new((x + by).div_euclid(SIDE_MIN), (z + by).div_euclid(SIDE_MIN));
        let is_ahead = |[direction, half]: [f64; 2]| {
            let apart = |corner: i64, own: i32| (corner + side / 2 - i64::from(own) * SIDE_MIN - SIDE_MIN / 2) as f64;
            let (x, z) = (apart(x, viewer.x), apart(z, viewer.z));
            // The circle around the square, grown by where in its patch the viewer may be.
            let sine = (side + SIDE_MIN) as f64 * std::f64::consts::FRAC_1_SQRT_2 / x.hypot(z);
            sine >= 1.0 || ((z.atan2(x) - direction + PI).rem_euclid(TAU) - PI).abs() <= half + sine.asin()
        };
        self.rect().intersects(PatchRect { min: patch(0), max: patch(side - 1) })
            && self.cone.is_none_or(|cone| is_ahead(cone.map(|steps| f64::from(steps) / STEPS_PER_TURN * TAU)))
    }

    pub fn is_too_coarse(&self, summary: &Summary) -> bool {
        summary.side > self.side()
    }

    /// Whether it might still fit if all of these were one step finer.
    pub fn has_room_beyond<'a>(&self, viewer: Patch, all: impl Iterator<Item = &'a Summary>) -> bool {
        let taken = |it: &Summary| it.clusters.iter().filter(|each| self.takes(viewer, each.corner, it.side)).count();
        all.map(taken).sum::<usize>() * 4 * CLUSTER_BYTES_MIN <= self.bytes()
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        [self.metres, self.bytes].into_iter().for_each(|number| out.unsigned(number.into()));
        out.push(u8::from(self.region.is_some()) | u8::from(self.cone.is_some()) << 1);
        self.region.into_iter().flatten().for_each(|patch| out.patch(patch));
        out.extend(self.cone.into_iter().flatten());
    }

    pub(crate) fn read(from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let (metres, bytes, flags) = (from.small()?, from.small()?, from.byte()?);
        let region = if flags & 1 != 0 { Some([from.patch()?, from.patch()?]) } else { None };
        Ok(Self { region, metres, bytes, cone: (flags & 2 != 0).then(|| from.array()).transpose()? })
    }
}
