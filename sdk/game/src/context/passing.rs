//! The messages that pvw itself sends to travellers, and their handlers.

// The macro that describes a message makes its type public, but the crate does not export these.
#![allow(missing_docs)]

use super::Context;
use crate::host::{Effects, Outgoing, PLAYER, Payload, wrap};
use crate::{DVec3, Game, Message, Portal, Pose, Quat, Result, Rules};
use pvw_feed::frame::BODY_BYTES_MAX;
use pvw_world::Tick;
use serde::{Deserialize, Serialize};

/// Without it, two portals that lead into each other would keep an entity for ever.
const REST_TICKS: u64 = 10;
/// One that has waited longer, as with a player who left, is of a step that is long past.
const PASS_LASTS_TICKS: u64 = 100;

/// From a portal, to one that has come into it.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub portal: Portal,
    /// Where and when that was.
    pub space: u64,
    pub position: DVec3,
    pub orientation: Quat,
    pub tick: u64,
}

impl Message for Pass {
    const NAME: &'static str = "pvw.pass";
}

#[derive(Serialize, Deserialize)]
pub struct TurnedBack(pub String);

impl Message for TurnedBack {
    const NAME: &'static str = "pvw.turned_back";
}

/// They are small, and so always fit.
pub fn own_payload(message: &impl Message) -> Payload {
    wrap(message, BODY_BYTES_MAX).unwrap_or_default()
}

fn pass<G: Game>(game: &G, entity: &mut Context<'_, G>, pass: Pass) -> Result {
    let (now, last) = (entity.setting.surroundings.tick(), entity.extras().passed);
    let is_stale = now - Tick(pass.tick) > PASS_LASTS_TICKS || entity.body.space.0 != pass.space;
    let is_resting = last != Tick::default() && Tick(pass.tick) - last < REST_TICKS;
    let (portal, own) = (&pass.portal, Pose { orientation: pass.orientation, ..Pose::at(pass.position) });
    let stays = portal.cluster.is_some() && entity.kind() != PLAYER;
    if is_stale || is_resting || stays || entity.is_travelling() || entity.mount().is_some() {
        return Ok(());
    }
    entity.staged_extras().passed = now;
    let sets_out = match &portal.cluster {
        Some(cluster) => entity.travel_abroad(cluster, &portal.space),
        None => entity.travel(&portal.space, portal.inward(&own, entity.pose())),
    };
    sets_out.and_then(|()| game.passing(entity, portal)).or_else(|reason| {
        *entity.effects = Effects::default();
        entity.stage(Outgoing::TurnedBack(reason.to_string()))
    })
}

fn turned_back<G: Game>(game: &G, entity: &mut Context<'_, G>, TurnedBack(reason): TurnedBack) -> Result {
    if game.turned_back(entity, &reason.as_str().into()).is_err() {
        *entity.effects = Effects::default();
    }
    entity.stage(Outgoing::TurnedBack(reason))
}

impl<G: Game> Rules<G> {
    pub(crate) fn with_travel(&mut self) -> &mut Self {
        self.component::<Portal>().component::<crate::Embedding>().component::<crate::Layer>();
        self.message(pass).message(turned_back)
    }
}
