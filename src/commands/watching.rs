//! What `pvw client` does alike for every game: observing, and summaries.

use crate::cli;
use anyhow::Result;
use pvw_client::{Client, Event, Outlook};
use pvw_game::{DVec3, Game};
use pvw_world::MAIN;
use serde_json::{Value, json};

const FIRST_CAMERA: DVec3 = DVec3::new(0.0, 64.0, 0.0);

pub fn connect<G: Game>(args: &cli::Client) -> Result<Client<G>> {
    let builder = pvw_bench::access::client(&args.addr, &args.name, args.observe);
    Ok(if args.observe {
        builder.observe_in(args.space.as_deref().unwrap_or(MAIN), FIRST_CAMERA)
    } else {
        builder.connect(&super::play::options(args)?)
    }?)
}

/// The line for an event of travel.
pub fn describe_travel<G: Game>(event: &Event<G>) -> Option<Value> {
    match event {
        Event::Entered(space) => Some(json!({"event": "entered", "space": space})),
        Event::TurnedBack(reason) => Some(json!({"event": "turned_back", "reason": reason})),
        Event::Redirected(address) => Some(json!({"event": "redirected", "address": address})),
        _ => None,
    }
}

/// `None` frees the camera.
pub fn follow<G: Game>(client: &mut Client<G>, id: Option<String>) -> Result<()> {
    let parse = |id: String| id.parse().map_err(|_| anyhow::anyhow!("{id:?} is no entity's id; `entities` lists them"));
    Ok(client.follow(id.map(parse).transpose()?.map(pvw_game::EntityId::from_bits))?)
}

pub fn ask_for_summary<G: Game>(client: &mut Client<G>) -> Result<()> {
    Ok(client.watch_summary(Some(Outlook::default()))?)
}

/// Describes the one that has come, and asks for no more.
pub fn take_summary<G: Game>(client: &mut Client<G>) -> Result<Value> {
    let (summary, bytes) = (client.summary().cloned().unwrap_or_default(), client.summary_bytes());
    client.watch_summary(None)?;
    let sight =
        |it: &pvw_client::Sight| json!({"id": it.id.to_string(), "kind": it.kind, "name": it.name, "pos": it.position});
    let landmarks = Value::from_iter(summary.landmarks().iter().map(sight));
    let (entities, clusters) = (summary.entities(), summary.clusters().len());
    Ok(json!({"event": "summary", "entities": entities, "bytes": bytes, "clusters": clusters, "landmarks": landmarks}))
}
