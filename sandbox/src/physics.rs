//! Gravity, and boxes that blocks stop. A body's position is the middle of its underside.

use crate::Context;
use crate::blocks::is_solid;
use pvw_game::{DVec3, HEIGHTS, Land, Pose, Result, Vec3};

/// In metres and seconds. A jump clears one block.
const GRAVITY: f32 = 28.0;
const JUMP: f32 = 9.0;
const SPEED_MAX: f32 = 60.0;
const SWIM: f32 = 3.0;
/// How much of its speed along the ground a body loses in a second: lying on it, and in the air.
const FRICTION: f32 = 10.0;
const DRAG: f32 = 0.4;
/// A box that only touches a block is not in it.
const SKIN: f64 = 1e-5;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub half_width: f64,
    pub height: f64,
}

pub(crate) const PERSON: Shape = Shape { half_width: 0.3, height: 1.8 };
pub(crate) const CRATE: Shape = Shape { half_width: 0.45, height: 0.9 };
pub(crate) const TRINKET: Shape = Shape { half_width: 0.125, height: 0.25 };

/// The world has a floor.
fn stops(land: Land<'_>, place: [i64; 3]) -> Result<bool> {
    Ok(place[1] < HEIGHTS.start || is_solid(land.block(place)?))
}

fn any_stops(land: Land<'_>, [low, high]: [[i64; 3]; 2]) -> Result<bool> {
    for y in low[1]..=high[1] {
        for z in low[2]..=high[2] {
            for x in low[0]..=high[0] {
                if stops(land, [x, y, z])? {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

impl Shape {
    /// From its position to its lowest corner, and to its highest.
    fn corners(self) -> [DVec3; 2] {
        [DVec3::new(-self.half_width, 0.0, -self.half_width), DVec3::new(self.half_width, self.height, self.half_width)]
    }

    fn blocks(self, at: DVec3) -> [[i64; 3]; 2] {
        let [low, high] = self.corners();
        [at + low + SKIN, at + high - SKIN].map(Land::position_of)
    }

    pub fn is_stuck(self, land: Land<'_>, at: DVec3) -> Result<bool> {
        any_stops(land, self.blocks(at))
    }

    /// Moves `at` along one axis, and says whether a block stopped it.
    fn slide(self, land: Land<'_>, at: &mut DVec3, axis: usize, metres: f64) -> Result<bool> {
        let (mut goal, is_rising) = (*at, metres > 0.0);
        goal[axis] += metres;
        let (mut blocks, side, step) = (self.blocks(*at), usize::from(is_rising), if is_rising { 1 } else { -1 });
        let (mut layer, last) = (blocks[side][axis], self.blocks(goal)[side][axis]);
        while layer != last {
            layer += step;
            blocks.iter_mut().for_each(|corner| corner[axis] = layer);
            if any_stops(land, blocks)? {
                at[axis] = (layer + i64::from(!is_rising)) as f64 - self.corners()[side][axis];
                return Ok(true);
            }
        }
        *at = goal;
        Ok(false)
    }

    /// Gives where it ends, and whether it was stopped along each axis.
    pub fn sweep(self, land: Land<'_>, mut at: DVec3, by: DVec3) -> Result<(DVec3, [bool; 3])> {
        let mut stopped = [false; 3];
        for axis in [1, 0, 2].into_iter().filter(|&axis| by[axis] != 0.0) {
            stopped[axis] = self.slide(land, &mut at, axis, by[axis])?;
        }
        Ok((at, stopped))
    }

    /// Goes along the ground, and jumps if it is told to or something is in its way.
    pub fn walk(self, land: Land<'_>, pose: Pose, by: DVec3, wants_up: bool) -> Result<Pose> {
        let (position, stopped) = self.sweep(land, pose.position, by.with_y(0.0))?;
        let rises = (wants_up || stopped.contains(&true))
            && pose.velocity.y <= 0.0
            && (is_swimming(land, position)? || self.sweep(land, position, DVec3::NEG_Y / 64.0)?.1[1]);
        Ok(Pose { position, velocity: if rises { pose.velocity.with_y(JUMP) } else { pose.velocity }, ..pose })
    }

    /// One tick of being left to itself. A body that a block has been put into steps onto it, if there is room.
    pub fn fall(self, land: Land<'_>, pose: Pose, seconds: f32) -> Result<Pose> {
        if self.is_stuck(land, pose.position)? {
            let above = |by: f64| pose.position.with_y((pose.position.y.floor() + by).max(HEIGHTS.start as f64));
            let free = [1.0, 2.0].map(above).into_iter().find(|&at| self.is_stuck(land, at) == Ok(false));
            return Ok(Pose { position: free.unwrap_or(pose.position), velocity: Vec3::ZERO, ..pose });
        }
        let mut velocity = (pose.velocity - Vec3::Y * GRAVITY * seconds).clamp_length_max(SPEED_MAX);
        if is_swimming(land, pose.position)? {
            velocity.y = velocity.y.max(-SWIM);
        }
        let (position, stopped) = self.sweep(land, pose.position, (velocity * seconds).as_dvec3())?;
        let loss = if stopped[1] && velocity.y < 0.0 { FRICTION } else { DRAG };
        for axis in 0..3 {
            let kept = if axis == 1 { velocity.y } else { velocity[axis] * (1.0 - loss * seconds).max(0.0) };
            velocity[axis] = if stopped[axis] || (axis != 1 && kept.abs() < 0.05) { 0.0 } else { kept };
        }
        Ok(Pose { position, velocity, ..pose })
    }
}

fn is_swimming(land: Land<'_>, at: DVec3) -> Result<bool> {
    Ok(land.block(Land::position_of(at))?.name() == "water")
}

/// A body waits where the land is not loaded.
pub(crate) fn drift(entity: &mut Context<'_>, shape: Shape) -> Result {
    let next = shape.fall(entity.land(), entity.pose(), entity.tick_length().as_secs_f32());
    next.map_or(Ok(()), |pose| entity.set_pose(pose))
}

/// True once in so many ticks, at another tick for each entity.
pub(crate) fn is_turn(entity: &Context<'_>, ticks: u64) -> bool {
    entity.tick().wrapping_add(entity.id().to_bits()).is_multiple_of(ticks)
}
