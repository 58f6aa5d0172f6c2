//! The space that entities take up, and what meets it.

use crate::{Audience, Component, DVec3, Pose, Result, Vec3};
use serde::{Deserialize, Serialize};

/// The space that an entity takes up around its position. It turns with the entity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Extent {
    /// No ray hits it.
    #[default]
    Point,
    /// With this radius, in metres.
    Ball(f32),
    /// Reaching this far from its middle along each axis, in metres.
    Box(Vec3),
}

impl Component for Extent {
    const NAME: &'static str = "pvw.extent";
    const AUDIENCE: Audience = Audience::Public;
}

/// A straight line of some length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ray {
    /// Where it starts.
    pub origin: DVec3,
    /// Of any length. A ray with none hits nothing.
    pub direction: DVec3,
    /// In metres.
    pub length: f64,
}

impl Ray {
    /// It stops at `to`.
    pub fn between(origin: DVec3, to: DVec3) -> Self {
        Self { origin, direction: to - origin, length: origin.distance(to) }
    }

    /// The point so many metres along it.
    pub fn at(&self, metres: f64) -> DVec3 {
        self.origin + self.direction.normalize_or_zero() * metres
    }
}

fn local(pose: &Pose, offset: DVec3) -> DVec3 {
    pose.orientation.as_dquat().inverse() * offset
}

impl Extent {
    /// Of the smallest ball that holds it.
    pub fn radius(self) -> f64 {
        match self {
            Self::Point => 0.0,
            Self::Ball(radius) => radius.into(),
            Self::Box(half) => half.length().into(),
        }
    }

    pub(crate) fn check(self) -> Result<Self> {
        let is_negative = matches!(self, Self::Box(half) if half.min_element() < 0.0);
        match (0.0..=1e6).contains(&self.radius()) && !is_negative {
            true => Ok(self),
            false => Err(format!("the extent {self:?} must be from 0 to 1,000,000 m").into()),
        }
    }

    /// How far along the ray it is first met, when at `pose`. Zero if the ray starts inside it.
    pub fn hit(self, pose: &Pose, ray: &Ray) -> Option<f64> {
        let (from, along) = (local(pose, ray.origin - pose.position), local(pose, ray.direction.try_normalize()?));
        let (enters, leaves) = match self {
            _ if !from.is_finite() => return None,
            Self::Point => return None,
            Self::Ball(_) => {
                let nearest = -from.dot(along);
                let half_chord = (self.radius().powi(2) - (from + along * nearest).length_squared()).sqrt();
                (nearest - half_chord, nearest + half_chord)
            }
            Self::Box(half) => {
                let [low, high] = [-half, half].map(|side| (side.as_dvec3() - from) / along);
                (low.min(high).max_element(), low.max(high).min_element())
            }
        };
        (enters <= leaves && leaves >= 0.0 && enters <= ray.length).then_some(enters.max(0.0))
    }

    /// Whether the two share a point.
    pub fn overlaps(self, pose: &Pose, other: Self, other_pose: &Pose) -> bool {
        let between = other_pose.position - pose.position;
        match (self, other) {
            (Self::Box(half), Self::Box(other_half)) => {
                let axes = |pose: &Pose| DVec3::AXES.map(|axis| pose.orientation.as_dquat() * axis);
                let (ours, theirs) = (axes(pose), axes(other_pose));
                let reach = |axes: [DVec3; 3], half: Vec3, along: DVec3| {
                    DVec3::from_array(axes.map(|axis| axis.dot(along).abs())).dot(half.as_dvec3())
                };
                let across = ours.into_iter().flat_map(|one| theirs.map(|other| one.cross(other)));
                let mut tests =
                    ours.into_iter().chain(theirs).chain(across.filter(|axis| axis.length_squared() > 1e-9));
                tests.all(|along| {
                    between.dot(along).abs() <= reach(ours, half, along) + reach(theirs, other_half, along)
                })
            }
            (Self::Box(half), _) => {
                (local(pose, between).abs() - half.as_dvec3()).max(DVec3::ZERO).length() <= other.radius()
            }
            (_, Self::Box(_)) => other.overlaps(other_pose, self, pose),
            _ => between.length() <= self.radius() + other.radius(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Quat;

    const CUBE: Extent = Extent::Box(Vec3::ONE);

    fn turned(x: f64) -> Pose {
        Pose { orientation: Quat::from_rotation_y(45f32.to_radians()), ..Pose::at(DVec3::X * x) }
    }

    #[test]
    fn a_ray_meets_the_near_side_within_its_length() {
        let hit = |extent: Extent, pose, z: f64, length| {
            let ray = Ray { origin: DVec3::Z * z, direction: DVec3::X * 3.0, length };
            extent.hit(&pose, &ray).map(|metres| (metres * 100.0).round())
        };
        let ahead = Pose::at(DVec3::X * 10.0);
        assert_eq!([0.0, 0.6, 1.1].map(|z| hit(Extent::Ball(1.0), ahead, z, 20.0)), [Some(900.0), Some(920.0), None]);
        assert_eq!([0.0, 1.1].map(|z| hit(CUBE, ahead, z, 20.0)), [Some(900.0), None]);
        assert_eq!([0.0, 1.1].map(|z| hit(CUBE, turned(10.0), z, 20.0)), [Some(859.0), Some(969.0)]);
        assert_eq!([hit(CUBE, ahead, 0.0, 8.9), hit(CUBE, turned(-10.0), 0.0, 20.0)], [None, None]);
        assert_eq!([hit(CUBE, turned(0.0), 0.0, 1.0), hit(Extent::Point, ahead, 0.0, 20.0)], [Some(0.0), None]);
        assert_eq!(hit(CUBE, ahead, f64::NAN, 20.0), None);
    }

    #[test]
    fn overlap_follows_the_turn_of_a_box() {
        let here = Pose::default();
        assert_eq!([2.3, 2.5].map(|x| CUBE.overlaps(&here, CUBE, &turned(x))), [true, false]);
        assert_eq!([1.9, 2.0].map(|x| Extent::Ball(0.5).overlaps(&here, CUBE, &turned(x))), [true, false]);
        assert_eq!([0.4, 0.6].map(|x| Extent::Ball(0.5).overlaps(&here, Extent::Point, &turned(x))), [true, false]);
    }
}
