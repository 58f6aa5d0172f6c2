//! Openings from one place to another: portals, which lead there, and embeddings, which only show it.

use crate::host::shown;
use crate::{Audience, Component, DVec3, Extent, Pose, Quat, Ray, Vec3};
use pvw_feed::Appearance;
use serde::{Deserialize, Serialize};

/// Makes its entity a box that sends whatever comes into it elsewhere. Clients nearby can see through it.
///
/// An entity that appears inside it must step out first, and none passes twice in ten ticks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Portal {
    /// How far the box reaches from its entity along each of that one's axes. Keep it well within
    /// [`Game::RANGE`](crate::Game::RANGE).
    pub half: Vec3,
    /// Another cluster, which only avatars go to.
    pub cluster: Option<String>,
    /// The space that it leads to, or the gate in the other cluster.
    pub space: String,
    /// Where the middle of the box comes out.
    pub position: DVec3,
    /// How the box is turned there.
    pub orientation: Quat,
    /// How many metres there one metre here is.
    pub scale: f32,
}

impl Component for Portal {
    const NAME: &'static str = "pvw.portal";
    const AUDIENCE: Audience = Audience::Public;
}

impl Portal {
    /// To a place in any space, its own too.
    pub fn new(half: Vec3, space: &str, position: DVec3) -> Self {
        Self { half, cluster: None, space: space.into(), position, orientation: Quat::IDENTITY, scale: 1.0 }
    }

    /// To a cluster in `federation.peers`, whose game is told the name of the gate.
    pub fn abroad(half: Vec3, cluster: &str, gate: &str) -> Self {
        Self { cluster: Some(cluster.into()), ..Self::new(half, gate, DVec3::ZERO) }
    }

    /// With this orientation at the far end.
    #[must_use]
    pub fn turned(self, orientation: Quat) -> Self {
        Self { orientation, ..self }
    }

    /// Offsets and velocities are multiplied by it. [`Game::passing`](crate::Game::passing) can resize the traveller.
    #[must_use]
    pub fn scaled(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// What `pose` is at the far end, if the portal's entity is at `own`.
    pub fn inward(&self, own: &Pose, pose: Pose) -> Pose {
        let turn = self.orientation * own.orientation.inverse();
        Pose {
            position: self.position + turn.as_dquat() * (pose.position - own.position) * f64::from(self.scale),
            orientation: (turn * pose.orientation).normalize(),
            velocity: turn * pose.velocity * self.scale,
        }
    }

    /// The reverse: where something at the far end appears.
    pub fn outward(&self, own: &Pose, pose: Pose) -> Pose {
        let back =
            Self { position: own.position, orientation: own.orientation, scale: self.scale.recip(), ..self.bare() };
        back.inward(&Pose { orientation: self.orientation, ..Pose::at(self.position) }, pose)
    }

    fn bare(&self) -> Self {
        Self::new(self.half, "", DVec3::ZERO)
    }
}

/// For cells, proxies and clients. Internal to pvw, and not kept compatible.
#[doc(hidden)]
impl Portal {
    /// An entity's portal, or else its embedding as the portal that would lead there, with `true`.
    pub fn shown_by(appearance: &Appearance) -> Option<(Self, bool)> {
        let embedded = || {
            let Embedding { half, cluster, space, centre, scale } = shown(appearance)?;
            Some((Self { cluster, scale: scale.recip(), ..Self::new(half, &space, centre) }, true))
        };
        shown(appearance).map(|portal| (portal, false)).or_else(embedded)
    }

    /// Both are along its own axes, from its middle.
    pub fn is_entered(&self, from: DVec3, to: DVec3) -> bool {
        // With a margin, for feet on the floor that it stands on.
        Extent::Box(self.half + pvw_world::QUANTUM as f32)
            .hit(&Pose::default(), &Ray::between(from, to))
            .is_some_and(|metres| metres > 0.0)
    }

    /// The point of its box that is nearest to `viewer`.
    pub fn nearest(&self, own: &Pose, viewer: DVec3) -> DVec3 {
        let (turn, half) = (own.orientation.as_dquat(), self.half.as_dvec3());
        own.position + turn * (turn.inverse() * (viewer - own.position)).min(half).max(-half)
    }
}

/// Shows a box of another space, or of its own, around its entity, which may move. Add a [`Portal`] to lead in.
///
/// A client sees the summary from afar, and everything from close up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Embedding {
    /// How far the box reaches from its entity along each of that one's axes.
    pub half: Vec3,
    /// Another cluster, of which only the summary of `main` can be had.
    pub cluster: Option<String>,
    /// The space that is shown.
    pub space: String,
    /// The point of it that is at the entity.
    pub centre: DVec3,
    /// How many metres here one metre there is.
    pub scale: f32,
}

impl Component for Embedding {
    const NAME: &'static str = "pvw.embedding";
    const AUDIENCE: Audience = Audience::Public;
}

impl Embedding {
    /// Of a space in this world.
    pub fn new(half: Vec3, space: &str, centre: DVec3, scale: f32) -> Self {
        Self { half, cluster: None, space: space.into(), centre, scale }
    }

    /// Of a cluster in `federation.peers` that has set `federation.shows_summary`.
    pub fn abroad(half: Vec3, cluster: &str, centre: DVec3, scale: f32) -> Self {
        Self { cluster: Some(cluster.into()), ..Self::new(half, pvw_world::MAIN, centre, scale) }
    }
}
