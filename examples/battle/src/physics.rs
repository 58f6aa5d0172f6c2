//! Rapier moves the asteroids. Ships, and asteroids that another machine moves, are obstacles to them.

use crate::{ARENA_METRES, Battle};
use pvw::{DVec3, Engine, EntityId, Extent, Neighbour, Pose, Scene, Vec3};
use rapier3d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, RigidBodyHandle, Vector};
use std::collections::BTreeMap;

pub const ASTEROID: &str = "asteroid";

pub struct Physics {
    world: PhysicsWorld,
    bodies: BTreeMap<EntityId, RigidBodyHandle>,
}

fn vector(of: Vec3) -> Vector {
    of.to_array().into()
}

impl Physics {
    pub fn new() -> Self {
        Self { world: PhysicsWorld { gravity: Vector::ZERO, ..PhysicsWorld::new() }, bodies: BTreeMap::new() }
    }
}

impl Engine<Battle> for Physics {
    fn arrived(&mut self, scene: &Scene<Battle>, entity: Neighbour) {
        let Extent::Ball(radius) = entity.extent() else { return };
        let is_moved_here = entity.kind() == ASTEROID && scene.owns(entity.id());
        let body =
            if is_moved_here { RigidBodyBuilder::dynamic() } else { RigidBodyBuilder::kinematic_position_based() };
        let body = body.translation(vector(entity.position().as_vec3())).lock_rotations();
        let (handle, _) = self.world.insert(body, ColliderBuilder::ball(radius).restitution(0.9));
        self.bodies.insert(entity.id(), handle);
    }

    fn left(&mut self, id: EntityId) {
        if let Some(handle) = self.bodies.remove(&id) {
            self.world.remove_body(handle);
        }
    }

    fn tick(&mut self, scene: &mut Scene<Battle>) {
        // The entities are the truth, since handlers change them too.
        for (pose, handle) in self.bodies.iter().filter_map(|(&id, &handle)| Some((scene.pose(id)?, handle))) {
            let (body, place) = (&mut self.world.bodies[handle], vector(pose.position.as_vec3()));
            if body.is_dynamic() {
                let inward = (pose.position.clamp_length_max(ARENA_METRES) - pose.position).as_vec3() * 0.01;
                body.set_translation(place, true);
                body.set_linvel(vector(pose.velocity + inward), true);
            } else if (place - body.translation()).length() > 8.0 {
                body.set_translation(place, false);
            } else {
                body.set_next_kinematic_translation(place);
            }
        }
        self.world.integration_parameters.dt = scene.tick_length().as_secs_f32();
        self.world.step();
        for (&id, body) in self
            .bodies
            .iter()
            .map(|(id, &handle)| (id, &self.world.bodies[handle]))
            .filter(|(_, body)| body.is_dynamic())
        {
            let position = DVec3::from(body.translation().to_array().map(f64::from));
            let pose = Pose { velocity: body.linvel().to_array().into(), ..Pose::at(position) };
            // A pose that is not usable leaves the asteroid where it was.
            let _ = scene.change(id, |asteroid| asteroid.set_pose(pose));
        }
    }
}
