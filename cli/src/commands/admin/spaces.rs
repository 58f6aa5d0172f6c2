//! `pvw admin space`.

use crate::args::{self, SpaceCommand};
use anyhow::Result;
use pvw_admin::Admin;
use pvw_admin::json::{space_json, state_of};
use pvw_proto::v1;
use pvw_world::{Blueprint, DVec3, Geometry, Place, WhenEmpty};
use serde_json::{Value, json};

const PAGE: u32 = 1000;

fn describe(space: &v1::Space) -> String {
    let blueprint = Blueprint::from(space.blueprint.clone().unwrap_or_default());
    let traits = [
        (!space.asleep).then(|| format!("{} entities on {} leaves", space.entities, space.leaves)),
        if let Geometry::Sphere(radius) = blueprint.geometry { Some(format!("a sphere of {radius} m")) } else { None },
        (blueprint.geometry == Geometry::Layered).then(|| "layered".into()),
        blueprint.template.map(|template| format!("from the template {template}")),
        (blueprint.when_empty == WhenEmpty::Delete).then(|| "deleted when empty".into()),
    ];
    let traits = String::from_iter(traits.into_iter().flatten().map(|it| format!(", {it}")));
    format!("{} (cell {}): {}{traits}\n", blueprint.name, space.root, state_of(space))
}

pub async fn call(admin: &mut Admin, command: SpaceCommand) -> Result<(Value, String)> {
    match command {
        SpaceCommand::List => {
            let (mut spaces, mut after) = (Vec::new(), 0);
            let peers = loop {
                let page = admin
                    .list_spaces(v1::ListSpacesRequest { after, limit: PAGE, name: String::new() })
                    .await?
                    .into_inner();
                let is_last = page.spaces.len() < PAGE as usize;
                after = page.spaces.last().map_or(after, |last| last.root);
                spaces.extend(page.spaces);
                if is_last {
                    break page.peers;
                }
            };
            let reachable =
                (!peers.is_empty()).then(|| format!("other clusters that can be reached: {}", peers.join(", ")));
            let text = spaces.iter().map(describe).chain(reachable).collect();
            Ok((json!({"spaces": Value::from_iter(spaces.iter().map(space_json)), "peers": peers}), text))
        }
        SpaceCommand::Create { name, template, recipe, sphere, layered, when_empty, exit, exit_space } => {
            let geometry = sphere.map_or(if layered { Geometry::Layered } else { Geometry::Flat }, Geometry::Sphere);
            let when_empty = match when_empty {
                args::WhenEmpty::Sleep => WhenEmpty::Sleep,
                args::WhenEmpty::Stay => WhenEmpty::Stay,
                args::WhenEmpty::Delete => WhenEmpty::Delete,
            };
            let exit = exit.map(|at| Place { space: exit_space, position: DVec3::from_slice(&at) });
            let blueprint = Some(Blueprint { name: name.clone(), geometry, template, recipe, when_empty, exit }.into());
            let root = admin.create_space(v1::CreateSpaceRequest { blueprint }).await?.into_inner().root;
            Ok((json!({"name": name, "root": root}), format!("the space {name} runs, as cell {root}")))
        }
        SpaceCommand::Delete { name } => {
            admin.delete_space(v1::DeleteSpaceRequest { name: name.clone() }).await?;
            Ok((json!({"name": name}), format!("the space {name} is deleted")))
        }
    }
}
