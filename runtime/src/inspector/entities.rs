//! Entities, as the cells that own them tell of them.

use super::Shared;
use super::failure::{Failure, Reply};
use super::looks::{geometry_of, tree_of, with_boxes};
use axum::Json;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use pvw_admin::json::entity_json;
use pvw_coordinator::{Answer, Call};
use pvw_proto::v1;
use pvw_proto::v1::admin_server::Admin;
use pvw_proto::v1::get_entity_request::Which;
use pvw_world::{CellId, DVec3};
use serde::Deserialize;
use serde_json::json;
use tonic::Request;

/// A value that is longer than this is spread over several lines.
const ONE_LINE_BYTES_MAX: usize = 36;
/// Once either is reached, a list ends and says that it is not whole.
const LISTED_MAX: usize = 5000;
const CELLS_ASKED_MAX: usize = 16;
const SUGGESTED_MAX: u32 = 20;

#[derive(Deserialize)]
pub struct EntityParameters {
    id: Option<u64>,
    player: Option<String>,
    thing: Option<String>,
}

pub async fn one(inspector: Shared, query: Result<Query<EntityParameters>, QueryRejection>) -> Reply {
    let which = match query?.0 {
        EntityParameters { id: Some(id), player: None, thing: None } => Which::Id(id),
        EntityParameters { id: None, player: Some(name), thing: None } => Which::Player(name),
        EntityParameters { id: None, player: None, thing: Some(path) } => Which::Thing(path),
        _ => return Err(Failure(StatusCode::BAD_REQUEST, "give one of id, player and thing".into())),
    };
    let request = Request::new(v1::GetEntityRequest { which: Some(which), whole: false });
    let mut entity = inspector.api.get_entity(request).await?.into_inner().entity.as_ref().map(entity_json);
    // As text, since a browser would round numbers of over 53 bits.
    for component in entity.iter_mut().filter_map(|entity| entity["components"].as_array_mut()).flatten() {
        let value = component["value"].take();
        let line = Some(value.to_string()).filter(|line| line.len() <= ONE_LINE_BYTES_MAX);
        component["value"] = line.unwrap_or_else(|| format!("{value:#}")).into();
    }
    for table in entity.iter_mut().filter_map(|entity| entity["tables"].as_array_mut()).flatten() {
        table["rows"].as_array_mut().into_iter().flatten().for_each(|row| *row = row["value"].to_string().into());
    }
    Ok(Json(json!({"entity": entity})))
}

#[derive(Deserialize)]
pub struct Start {
    #[serde(default)]
    starting: String,
}

/// The first few whose paths go on from this start.
pub async fn things(inspector: Shared, query: Result<Query<Start>, QueryRejection>) -> Reply {
    let Query(Start { starting }) = query?;

    let request = v1::ListThingsRequest { kind: String::new(), after: starting.clone(), limit: SUGGESTED_MAX };
    let paths =
        inspector.api.list_things(Request::new(request)).await?.into_inner().things.into_iter().map(|thing| thing.path);
    Ok(Json(json!({"things": Vec::from_iter(paths.filter(|path| path.starts_with(&starting)))})))
}

#[derive(Deserialize)]
pub struct Region {
    x0: f64,
    z0: f64,
    x1: f64,
    z1: f64,
    #[serde(default)]
    space: String,
}

/// For where there are too many for an observer, whose view cannot be made smaller.
pub async fn within(inspector: Shared, query: Result<Query<Region>, QueryRejection>) -> Reply {
    let Query(Region { x0, z0, x1, z1, space }) = query?;

    let (tree, geometry) = (tree_of(&inspector, &space).await?, geometry_of(&inspector, &space).await?);
    let touched = with_boxes(&tree)
        .map(|(cell, bounds)| (cell, geometry.footprint(bounds)))
        .filter(|(cell, it)| cell.entities > 0 && it.min.x < x1 && x0 < it.max.x && it.min.z < z1 && z0 < it.max.z);
    let touched: Vec<_> = touched.map(|(cell, _)| CellId(cell.id)).collect();
    let [min, max] = [DVec3::new(x0, 0.0, z0), DVec3::new(x1, 0.0, z1)].map(|corner| Some(corner.into()));
    let mut found = Vec::new();
    for &cell in touched.iter().take(CELLS_ASKED_MAX) {
        let call = v1::AreaQuery { min, max, limit: LISTED_MAX.saturating_sub(found.len()) as u32 };
        if call.limit > 0
            && let Answer::AreaQuery(entities) = inspector.api.ask(Call::AreaQuery(cell, call)).await?
        {
            found.extend(entities.into_iter().map(|v1::InspectedEntity { id, kind, name, position, .. }| {
                let at = position.unwrap_or_default();
                json!([id.to_string(), kind, name, at.x, at.y, at.z])
            }));
        }
    }
    let is_whole = found.len() < LISTED_MAX && touched.len() <= CELLS_ASKED_MAX;
    Ok(Json(json!({"entities": found, "whole": is_whole})))
}
