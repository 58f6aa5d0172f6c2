//! The cluster as the admin API shows it.

use crate::CallError;
use crate::census::{Census, survey_in};
use crate::consensus::Consensus;
use crate::partitioner::Loads;
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_world::{CellId, DVec3, Patch, Pose, Role, Time, Topology};
use std::collections::BTreeMap;

const SPACE: &str = "main";
const HOTSPOTS_BY_DEFAULT: u32 = 10;
const HOTSPOTS_MAX: u32 = 1000;

pub(crate) fn cell(topology: &Topology, census: &Census, id: CellId) -> Option<v1::Cell> {
    let (placement, report) = (topology.cells.get(&id)?, census.of(topology, id));
    Some(v1::Cell {
        id: id.0,
        space: if id.is_home() { "" } else { SPACE }.into(),
        parent: topology.tree.parent(id).or(placement.heir).map(|parent| parent.0),
        leaf: topology.tree.is_leaf(id),
        sim: placement.sim.clone(),
        epoch: placement.epoch.0,
        entities: report.map_or(0, |report| report.entities),
        cost_ms: report.map_or(0.0, |report| report.cost_ns as f64 / 1e6),
        planes: topology.tree.split_of(id).map(|split| split.planes.into()),
        running: report.is_some(),
        retiring: placement.heir.is_some(),
        standby: topology.standby_of(id).cloned(),
        fault: census.fault_of(topology, id),
        shadows: placement.shadows.clone(),
        knot: placement.is_knot,
    })
}

pub(crate) fn locate(
    topology: &Topology,
    census: &Census,
    request: v1::LocateRequest,
) -> Result<v1::LocateResponse, CallError> {
    let point = DVec3::from(request.point.unwrap_or_default());
    Pose::at(point).check().map_err(|fault| CallError::Refused(fault.to_string()))?;
    let cell = cell(topology, census, topology.tree.locate(point));
    let cell = cell.ok_or_else(|| CallError::Unavailable("the world is not up yet".into()))?;
    Ok(v1::LocateResponse { cell: Some(cell), from_shadow: false })
}

/// For a shadow, which has the topology and no reports.
pub fn locate_by_topology(topology: &Topology, request: v1::LocateRequest) -> Result<v1::LocateResponse, CallError> {
    locate(topology, &Census::default(), request).map(|found| v1::LocateResponse { from_shadow: true, ..found })
}

pub(crate) fn tree(topology: &Topology, census: &Census, settings: &Settings) -> v1::GetTreeResponse {
    let show = |id| cell(topology, census, id);
    let retiring = topology.cells.iter().filter(|(_, placement)| placement.heir.is_some()).map(|(&id, _)| id);
    v1::GetTreeResponse {
        version: topology.version,
        cells: topology.tree.subtree(topology.tree.root()).into_iter().chain(retiring).filter_map(show).collect(),
        homes: CellId::homes().filter_map(show).collect(),
        sims_wanted: Loads { topology, census, limits: &settings.partition }.sims_wanted(),
    }
}

pub(crate) fn nodes(now: Time, topology: &Topology, census: &Census, consensus: &Consensus) -> Vec<v1::Node> {
    let placed = topology.cells.keys().filter(|id| !id.is_home()).filter_map(|&id| cell(topology, census, id));
    let (cells, voters) = (Vec::from_iter(placed), consensus.voters().iter().filter(|voter| !voter.learner));
    let node = |(name, member): (&String, &pvw_world::Member)| {
        let hosted = cells.iter().filter(|cell| cell.sim == *name);
        let shadowed = cells.iter().filter(|cell| member.role == Role::Shadow && cell.shadows.contains(name));
        let (clients, mirrored) = census.present.get(name).map_or((0, 0), |it| (it.clients, it.mirrored));
        v1::Node {
            name: name.clone(),
            role: v1::Role::from(member.role).into(),
            address: member.address.to_string(),
            draining: member.draining,
            silent_ms: census.silence(now, name).as_millis() as u64,
            cells: hosted.clone().chain(shadowed).count() as u64,
            leaves: hosted.clone().filter(|cell| cell.leaf).count() as u64,
            entities: hosted.clone().fold(mirrored, |sum, cell| sum.saturating_add(cell.entities)),
            clients,
            reserve: member.is_reserve,
            build: Some(member.build.clone().into()),
            cost_ms: hosted.fold(0.0, |sum, cell| sum + cell.cost_ms),
            node: member.node.clone(),
            zone: member.zone.clone(),
            voter: voters.clone().any(|voter| voter.name == *name),
            leader: voters.clone().any(|voter| voter.name == *name && Some(voter.id) == consensus.leader()),
        }
    };
    // A voter that is gone still counts toward the quorum, so operators must see it.
    let absent = voters.clone().filter(|voter| !topology.members.contains_key(&voter.name)).map(|voter| v1::Node {
        name: voter.name.clone(),
        role: v1::Role::Coordinator.into(),
        silent_ms: census.silence(now, &voter.name).as_millis() as u64,
        voter: true,
        ..Default::default()
    });
    topology.members.iter().map(node).chain(absent).collect()
}

pub(crate) fn hotspots(topology: &Topology, census: &Census, count: u32) -> v1::ListHotspotsResponse {
    let mut places = BTreeMap::<(CellId, Patch), [f64; 3]>::new();
    for &cell in topology.cells.keys().filter(|cell| !cell.is_home()) {
        for spot in survey_in(census.of(topology, cell)).spots {
            let sums = places.entry((cell, Patch::of(spot.position.unwrap_or_default().into()))).or_default();
            sums[usize::from(spot.entities == 0.0)] += f64::from(spot.cost_ns) / 1e6;
            sums[2] += f64::from(spot.entities);
        }
    }
    let hotspot = |((cell, at), [entities_ms, deferred_ms, entities]): ((CellId, Patch), [f64; 3])| {
        let [x, z] = [at.x, at.z].map(|index| i64::from(index) * pvw_world::PATCH_METRES as i64);
        v1::Hotspot { cell: cell.0, x, z, entities_ms, deferred_ms, entities: entities.round() as u64 }
    };
    let mut hotspots: Vec<_> = places.into_iter().map(hotspot).collect();
    hotspots.sort_by(|a, b| (b.entities_ms + b.deferred_ms).total_cmp(&(a.entities_ms + a.deferred_ms)));
    hotspots.truncate(if count == 0 { HOTSPOTS_BY_DEFAULT } else { count.min(HOTSPOTS_MAX) } as usize);
    v1::ListHotspotsResponse { hotspots }
}

pub(crate) fn policy(topology: &Topology, Settings { view, policies, .. }: &Settings) -> v1::GetPolicyResponse {
    let switched = !topology.policy.is_empty();
    let name = if switched { &topology.policy } else { &view.policy };
    let policy = policies.get(name).map_or(name.as_str(), |policy| policy.name()).into();
    v1::GetPolicyResponse { policy, switched, known: policies.names().into_iter().map(String::from).collect() }
}

pub(crate) fn load(report: v1::Report) -> v1::WatchLoadResponse {
    let member = report.member.unwrap_or_default();
    let cells = report.cells.into_iter().filter(|cell| !CellId(cell.cell).is_home());
    v1::WatchLoadResponse {
        name: member.name,
        role: member.role,
        process: report.process,
        process_cpu_us: report.process_cpu_us,
        clock_us: report.clock_ns / 1000,
        memory_bytes: report.memory_bytes,
        proxy: report.proxy,
        cells: cells.map(|cell| v1::CellLoad { cell: cell.cell, ticks: cell.ticks, handoffs: cell.handoffs }).collect(),
    }
}
