//! What the inspector's buttons do. Each answers once the cluster has carried it out.

use super::Shared;
use super::failure::{Body, Reply};
use crate::security::callers::Caller;
use axum::{Extension, Json};
use pvw_proto::v1;
use pvw_proto::v1::admin_server::Admin;
use serde::Deserialize;
use serde_json::json;
use tonic::Request;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Axis {
    X,
    Y,
    Z,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    cell: u64,
    axis: Option<Axis>,
    at: Option<f64>,
    overlap: Option<f64>,
}

#[derive(Deserialize)]
pub struct Cell {
    cell: u64,
}

#[derive(Deserialize)]
pub struct Sim {
    pub sim: String,
}

#[derive(Deserialize)]
pub struct Policy {
    policy: String,
}

fn by<T>(Extension(caller): Extension<Caller>, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.extensions_mut().insert(caller);
    request
}

pub async fn split(inspector: Shared, caller: Extension<Caller>, body: Body<Split>) -> Reply {
    let Json(Split { cell, axis, at, overlap }) = body?;
    let axis = match axis {
        Some(Axis::X) => v1::Axis::X,
        Some(Axis::Y) => v1::Axis::Y,
        Some(Axis::Z) => v1::Axis::Z,
        None if at.is_some() => return Err(tonic::Status::failed_precondition("a place needs an axis").into()),
        None => v1::Axis::Unspecified,
    };
    let request = by(caller, v1::SplitRequest { cell, axis: axis.into(), at, overlap });
    let v1::SplitResponse { left, right } = inspector.api.split(request).await?.into_inner();
    Ok(Json(json!({"cell": cell, "left": left, "right": right})))
}

pub async fn merge(inspector: Shared, caller: Extension<Caller>, body: Body<Cell>) -> Reply {
    let Json(Cell { cell }) = body?;
    let merged = inspector.api.merge(by(caller, v1::MergeRequest { cell })).await?.into_inner();
    Ok(Json(json!({"cell": merged.cell})))
}

pub async fn drain(inspector: Shared, caller: Extension<Caller>, body: Body<Sim>) -> Reply {
    let Json(Sim { sim }) = body?;
    inspector.api.drain(by(caller, v1::DrainRequest { sim: sim.clone() })).await?;
    Ok(Json(json!({"sim": sim})))
}

pub async fn policy(inspector: Shared, caller: Extension<Caller>, body: Body<Policy>) -> Reply {
    let Json(Policy { policy }) = body?;
    inspector.api.set_policy(by(caller, v1::SetPolicyRequest { policy: policy.clone() })).await?;
    Ok(Json(json!({"policy": policy})))
}
