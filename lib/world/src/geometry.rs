//! Poses and boxes, in metres with y up, and their quantised forms.

use crate::patch::{PATCH_METRES, Patch};
use glam::{DVec3, Quat, Vec3};
use std::f32::consts::FRAC_1_SQRT_2;
use std::fmt;

/// How far from the origin an entity may be, on each axis: a million kilometres.
pub const COORDINATE_MAX: f64 = 1e9;
/// Positions are replicated in steps of this many metres.
pub const QUANTUM: f64 = 1.0 / 64.0;
const QUANTA_PER_PATCH: i64 = (PATCH_METRES / QUANTUM) as i64;

/// An entity's position, orientation and velocity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    /// Metres, with y up.
    pub position: DVec3,
    pub orientation: Quat,
    /// Metres a second.
    pub velocity: Vec3,
}

/// Why a pose cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BadPose {
    #[error("the position {0} must be finite, and within {COORDINATE_MAX} m of the origin on each axis")]
    Position(DVec3),
    #[error("the orientation {0} must be a unit quaternion")]
    Orientation(Quat),
    #[error("the velocity {0} must be finite")]
    Velocity(Vec3),
}

impl Pose {
    /// At rest and unturned.
    pub fn at(position: DVec3) -> Self {
        Self { position, ..Self::default() }
    }

    /// Refuses NaN, infinity, and places outside the world.
    #[inline]
    pub fn check(&self) -> Result<(), BadPose> {
        if !self.position.abs().cmple(DVec3::splat(COORDINATE_MAX)).all() {
            Err(BadPose::Position(self.position))
        } else if !(0.98..1.02).contains(&self.orientation.length_squared()) {
            Err(BadPose::Orientation(self.orientation))
        } else if !self.velocity.is_finite() {
            Err(BadPose::Velocity(self.velocity))
        } else {
            Ok(())
        }
    }
}

/// A position in whole quanta, so as exact far out as at the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GridPoint(pub [i64; 3]);

impl GridPoint {
    #[inline]
    pub fn nearest(position: DVec3) -> Self {
        // `round` is a library call on baseline x86-64, and `as` checks its range. Adding this instead rounds to the
        // nearest whole number, or the even one of two, and leaves that in the low bits.
        const SHIFT: f64 = (3u64 << 51) as f64;
        const LIMIT: DVec3 = DVec3::splat((1u64 << 50) as f64);
        let shifted = (position / QUANTUM).max(-LIMIT).min(LIMIT) + SHIFT;
        Self(shifted.to_array().map(|each| each.to_bits().wrapping_sub(SHIFT.to_bits()) as i64))
    }

    #[inline]
    pub fn metres(self) -> DVec3 {
        DVec3::from_array(self.0.map(|quanta| quanta as f64)) * QUANTUM
    }

    #[inline]
    pub fn patch(self) -> Patch {
        Patch::new(self.0[0].div_euclid(QUANTA_PER_PATCH), self.0[2].div_euclid(QUANTA_PER_PATCH))
    }

    #[inline]
    pub fn shares_patch_with(self, other: Self) -> bool {
        ((self.0[0] ^ other.0[0]) | (self.0[2] ^ other.0[2])) & -QUANTA_PER_PATCH == 0
    }

    /// The patch's lowest corner, at y = 0.
    #[inline]
    pub fn corner_of(patch: Patch) -> Self {
        Self([i64::from(patch.x) * QUANTA_PER_PATCH, 0, i64::from(patch.z) * QUANTA_PER_PATCH])
    }

    /// Wraps, because a peer chooses the numbers.
    #[inline]
    pub fn offset_from(self, base: Self) -> [i64; 3] {
        std::array::from_fn(|axis| self.0[axis].wrapping_sub(base.0[axis]))
    }

    #[inline]
    pub fn offset_by(self, offset: [i64; 3]) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis].wrapping_add(offset[axis])))
    }
}

/// A rotation in 32 bits: which component is largest, and the other three in ten bits each. Zero is no rotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PackedOrientation(pub u32);

impl PackedOrientation {
    const SCALE: f32 = 511.0 / FRAC_1_SQRT_2;

    pub fn pack(rotation: Quat) -> Self {
        let parts = [rotation.w, rotation.x, rotation.y, rotation.z];
        let largest = (1..4).fold(0, |best, i| if parts[i].abs() > parts[best].abs() { i } else { best });
        let scale = Self::SCALE.copysign(parts[largest]);
        let others = (0..4).filter(|&i| i != largest).map(|i| ((parts[i] * scale).round() as i32).clamp(-511, 511));
        Self(others.fold(largest as u32, |bits, part| bits << 10 | (part as u32 & 0x3ff)))
    }

    #[inline]
    pub fn unpack(self) -> Quat {
        let largest = (self.0 >> 30) as usize;
        let [a, b, c] = [2, 12, 22].map(|shift| ((self.0 << shift) as i32 >> 22) as f32 / Self::SCALE);
        let rest = (1.0 - (a * a + b * b + c * c)).max(0.0).sqrt();
        let [w, x, y, z] = [[rest, a, b, c], [a, rest, b, c], [a, b, rest, c], [a, b, c, rest]][largest];
        Quat::from_xyzw(x, y, z, w).normalize()
    }

    /// An angle for each of x, y and z, in which 2,048 is a whole turn. A steady turn about one axis steadily changes
    /// that one alone, even as another component becomes the largest.
    #[inline]
    fn angles(self) -> [i32; 3] {
        let [a, b, c] = [2, 12, 22].map(|shift| (self.0 << shift) as i32 >> 22);
        match self.0 >> 30 {
            0 => [a, b, c],
            1 => [1023 - a, b, c],
            2 => [b, 1023 - a, c],
            _ => [b, c, 1023 - a],
        }
    }

    /// How far each angle is from that of `base`, the shorter way round.
    #[inline]
    pub fn turn_from(self, base: Self) -> [i32; 3] {
        let ([x, y, z], from) = (self.angles(), base.angles());
        [x - from[0], y - from[1], z - from[2]].map(|by| by << 21 >> 21)
    }

    /// The reverse.
    #[inline]
    pub fn turned_by(self, turn: [i32; 3]) -> Self {
        let from = self.angles();
        let [x, y, z] = [0, 1, 2].map(|axis| from[axis].wrapping_add(turn[axis]) as u32 & 2047);
        let is_largest = |angle| (512..1536).contains(&angle);
        let (largest, others) = match () {
            () if is_largest(x) => (1, [!x, y, z]),
            () if is_largest(y) => (2, [!y, x, z]),
            () if is_largest(z) => (3, [!z, x, y]),
            () => (0, [x, y, z]),
        };
        Self(others.into_iter().fold(largest, |bits, part| bits << 10 | (part & 0x3ff)))
    }
}

/// One of the three directions of space. Y is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    pub fn of(self, point: DVec3) -> f64 {
        point[self as usize]
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["x", "y", "z"][*self as usize])
    }
}

/// A box along the axes. As a cell's bounds it includes `min` and excludes `max`, and may be infinite or empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aabb {
    pub min: DVec3,
    pub max: DVec3,
}

impl Aabb {
    pub const EVERYWHERE: Self = Self { min: DVec3::NEG_INFINITY, max: DVec3::INFINITY };

    pub fn point(point: DVec3) -> Self {
        Self { min: point, max: point }
    }

    #[inline]
    pub fn contains(&self, point: DVec3) -> bool {
        self.encloses(&Self::point(point))
    }

    /// All that it passes through on a straight way.
    pub fn swept(&self, by: DVec3) -> Self {
        Self { min: self.min.min(self.min + by), max: self.max.max(self.max + by) }
    }

    pub fn encloses(&self, inner: &Self) -> bool {
        self.min.cmple(inner.min).all() && inner.max.cmplt(self.max).all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn poses_that_are_not_numbers_are_refused() {
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 2e9] {
            assert!(matches!(Pose::at(DVec3::new(0.0, bad, 0.0)).check(), Err(BadPose::Position(_))), "{bad}");
        }
        let unturnable = Pose { orientation: Quat::from_xyzw(f32::NAN, 0.0, 0.0, 1.0), ..Pose::default() };
        assert!(matches!(unturnable.check(), Err(BadPose::Orientation(_))));
        assert_eq!(Pose::at(DVec3::splat(-COORDINATE_MAX)).check(), Ok(()));
    }

    #[test]
    fn patches_round_down_on_both_sides_of_the_origin() {
        let patch = |x, z| GridPoint::nearest(DVec3::new(x, 0.0, z)).patch();
        assert_eq!(patch(0.0, 15.98), Patch::new(0, 0));
        assert_eq!(patch(-0.02, 16.0), Patch::new(-1, 1));
    }

    #[test]
    fn no_rotation_packs_to_zero() {
        assert_eq!(PackedOrientation::pack(Quat::IDENTITY), PackedOrientation(0));
        assert_eq!(PackedOrientation(0).unpack(), Quat::IDENTITY);
    }

    #[test]
    fn a_steady_turn_about_the_vertical_is_a_small_change_of_one_angle_all_the_way_round() {
        let facing = |degrees: i32| PackedOrientation::pack(Quat::from_rotation_y((degrees as f32).to_radians()));
        for degrees in 0..720 {
            let turn = facing(degrees + 5).turn_from(facing(degrees));
            assert!(matches!(turn, [0, 20..36, 0]), "{turn:?} at {degrees}");
        }
    }

    proptest! {
        #[test]
        fn a_position_goes_to_the_nearest_point(x in -COORDINATE_MAX..COORDINATE_MAX, halves in -300..300) {
            let position = DVec3::new(x, f64::from(halves) * QUANTUM / 2.0, x % 1.0);
            let nearest = position.to_array().map(|metres| (metres / QUANTUM).round_ties_even() as i64);
            prop_assert_eq!(GridPoint::nearest(position).0, nearest);
        }

        #[test]
        fn a_turn_leads_exactly_from_any_orientation_to_any_other(from: u32, to: u32) {
            let [from, to] = [from, to].map(PackedOrientation);
            prop_assert_eq!(from.turned_by(to.turn_from(from)), to);
        }

        #[test]
        fn a_packed_rotation_is_within_a_third_of_a_degree(parts in prop::array::uniform4(-1.0f32..1.0)) {
            prop_assume!(Quat::from_array(parts).length() > 0.1);
            let rotation = Quat::from_array(parts).normalize();
            prop_assert!(PackedOrientation::pack(rotation).unpack().angle_between(rotation).to_degrees() < 0.34);
        }
    }
}
