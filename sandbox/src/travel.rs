//! Spaces, the portals and embeddings that an operator sets up, and what players carry to other clusters.

use crate::inventory::{self, Inventory, Stack};
use crate::players::{self, PLAYER};
use crate::protocol::messages;
use crate::{Context, Sandbox, Settings};
use pvw_game::{Arrival, DVec3, Embedding, EntityId, Luggage, NewEntity, Portal, Pose, Quat, Result, Rules, Vec3};
use serde::{Deserialize, Serialize};

const DOOR: Vec3 = Vec3::new(1.0, 1.5, 1.0);

fn one() -> f32 {
    1.0
}

/// `pvw admin run portal`: a door of 2 x 3 x 2 m, standing at `at`. It gives the portal's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPortal {
    pub at: DVec3,
    /// With a cluster, any name for the gate.
    pub space: String,
    #[serde(default)]
    pub cluster: Option<String>,
    /// Where the foot of the door comes out, how many degrees it is turned there, and how much larger it is.
    #[serde(default)]
    pub to: DVec3,
    #[serde(default)]
    pub turn: f32,
    #[serde(default = "one")]
    pub scale: f32,
}

/// `pvw admin run embed`: a cube of `size` metres around `at`, which shows the place around `centre`. It gives the id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Embed {
    pub at: DVec3,
    pub size: f32,
    pub space: String,
    #[serde(default)]
    pub cluster: Option<String>,
    pub centre: DVec3,
    pub scale: f32,
}

/// `pvw admin run dismantle`: takes away what either made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Dismantle(String);

#[derive(Serialize, Deserialize)]
struct Crumble;

messages!(OpenPortal = "portal", Embed = "embed", Dismantle = "dismantle", Crumble = "crumble");

fn check_scale(scale: f32) -> Result {
    if (1e-4..=1e4).contains(&scale) { Ok(()) } else { Err("a scale is from 0.0001 to 10000".into()) }
}

pub(crate) fn declare(rules: &mut Rules<Sandbox>) {
    rules.command(|_, maker, OpenPortal { at, space, cluster, to, turn, scale }| {
        check_scale(scale)?;
        let far_end = to + DVec3::Y * f64::from(DOOR.y * scale);
        let portal = cluster.map_or_else(|| Portal::new(DOOR, &space, far_end), |it| Portal::abroad(DOOR, &it, &space));
        let portal = portal.turned(Quat::from_rotation_y(turn.to_radians())).scaled(scale);
        let door = NewEntity::new("portal", Pose::at(at + DVec3::Y * f64::from(DOOR.y))).with(&portal);
        maker.spawn(door).map(|id| id.to_string())
    });
    rules.command(|_, maker, Embed { at, size, space, cluster, centre, scale }| {
        check_scale(scale)?;
        let mut embedding = Embedding::new(Vec3::splat(size.abs() / 2.0), &space, centre, scale);
        embedding.cluster = cluster;
        maker.spawn(NewEntity::new("embedding", Pose::at(at)).with(&embedding)).map(|id| id.to_string())
    });
    rules.command(|_, maker, Dismantle(id)| {
        maker.send(EntityId::from_bits(id.parse().map_err(|_| "give the id as text, in quotes")?), &Crumble)
    });
    rules.message(|_, entity, Crumble| match entity.has::<Portal>() || entity.has::<Embedding>() {
        true => entity.despawn(),
        false => Err("it is no portal and no embedding".into()),
    });
}

/// To its spawn point, unless a creative player names a place.
pub(crate) fn enter(settings: &Settings, player: &mut Context<'_>, space: &str, at: Option<DVec3>) -> Result {
    if !player.has_space(space) {
        return Err(format!("there is no space {space:?}").into());
    }
    let chosen = at.filter(|_| settings.creative);
    player.travel(space, Pose::at(chosen.unwrap_or(players::SPAWN)))?;
    if chosen.is_none() { players::seek_ground(settings, player) } else { Ok(()) }
}

/// Only players go through portals.
pub(crate) fn pass(entity: &Context<'_>) -> Result {
    if entity.kind() == PLAYER { Ok(()) } else { Err("only players go through".into()) }
}

/// They take all that they carry.
pub(crate) fn depart(player: &mut Context<'_>) -> Result<Luggage> {
    Luggage::pack(&player.update(|items: &mut Inventory| std::mem::take(items))?)
}

pub(crate) fn arrive(settings: &Settings, player: &mut Context<'_>, arrival: Arrival) -> Result {
    players::join(settings, player, crate::Join::default(), arrival.first_visit)?;
    if arrival.first_visit {
        player.set(&Inventory::default())?;
    }
    let Inventory(items) = arrival.luggage.read()?.unwrap_or_default();
    items.into_iter().try_for_each(|(item, count)| inventory::receive(player, Stack { item, count }))
}
