//! A topology as it is sent and stored.

use crate::v1;
use crate::v1::blueprint::{Geometry as GeometryMessage, WhenEmpty as WhenEmptyMessage};
use pvw_world::{
    Blueprint, CellId, Epoch, Geometry, Place, Placement, Secret, Space, SpaceId, Spaces, Split, Topology, Tree,
    WhenEmpty,
};

impl From<Place> for v1::Place {
    fn from(Place { space, position }: Place) -> Self {
        Self { space, position: Some(position.into()) }
    }
}

impl From<v1::Place> for Place {
    fn from(v1::Place { space, position }: v1::Place) -> Self {
        Self { space, position: position.unwrap_or_default().into() }
    }
}

impl From<Blueprint> for v1::Blueprint {
    fn from(Blueprint { name, geometry, template, recipe, when_empty, exit }: Blueprint) -> Self {
        let geometry = match geometry {
            Geometry::Sphere(radius) => Some(GeometryMessage::SphereRadius(radius)),
            Geometry::Layered => Some(GeometryMessage::Layered(true)),
            _ => None,
        };
        let when_empty = match when_empty {
            WhenEmpty::Stay => WhenEmptyMessage::Stay,
            WhenEmpty::Delete => WhenEmptyMessage::Delete,
            _ => WhenEmptyMessage::Unspecified,
        };
        Self { name, geometry, template, recipe, when_empty: when_empty.into(), exit: exit.map(Into::into) }
    }
}

impl From<v1::Blueprint> for Blueprint {
    fn from(message: v1::Blueprint) -> Self {
        let geometry = match message.geometry {
            Some(GeometryMessage::SphereRadius(radius)) => Geometry::Sphere(radius),
            Some(GeometryMessage::Layered(true)) => Geometry::Layered,
            _ => Geometry::Flat,
        };
        let when_empty = match message.when_empty() {
            WhenEmptyMessage::Stay => WhenEmpty::Stay,
            WhenEmptyMessage::Delete => WhenEmpty::Delete,
            WhenEmptyMessage::Unspecified => WhenEmpty::Sleep,
        };
        let v1::Blueprint { name, template, recipe, exit, .. } = message;
        Self { name, geometry, template, recipe, when_empty, exit: exit.map(Into::into) }
    }
}

fn write_placement(cell: CellId, placement: &Placement) -> v1::Placement {
    v1::Placement {
        cell: cell.0,
        sim: placement.sim.clone(),
        epoch: placement.epoch.0,
        successor: placement.successor.clone(),
        predecessor: placement.predecessor.clone(),
        successor_cell: placement.successor_cell.map(|it| it.0),
        has_journal: placement.has_journal,
        shadows: placement.shadows.clone(),
        is_knot: placement.is_knot,
        space: placement.space.0,
        space_requests_done: placement.space_requests_done,
    }
}

fn read_placement(message: v1::Placement) -> Placement {
    let v1::Placement { sim, successor, predecessor, has_journal, shadows, is_knot, space_requests_done, .. } = message;
    let (epoch, successor_cell, space) =
        (Epoch(message.epoch), message.successor_cell.map(CellId), SpaceId(message.space));
    Placement {
        sim,
        epoch,
        successor,
        predecessor,
        successor_cell,
        has_journal,
        shadows,
        is_knot,
        space,
        space_requests_done,
    }
}

fn write_space((id, space): (SpaceId, &Space)) -> v1::SpaceRecord {
    v1::SpaceRecord {
        id: id.0,
        blueprint: Some(space.blueprint.clone().into()),
        asleep: space.asleep.as_ref().map(|placement| write_placement(id.root(), placement)),
        is_ending: space.is_ending,
    }
}

/// With the roots of those that are awake.
fn read_spaces(records: Vec<v1::SpaceRecord>) -> Option<(Spaces, Tree)> {
    let (mut spaces, mut tree) = (Spaces::default(), Tree::default());
    for v1::SpaceRecord { id, blueprint, asleep, is_ending } in records {
        let (id, blueprint) = (SpaceId(id), Blueprint::from(blueprint?));
        blueprint.geometry.check().ok()?;
        if asleep.is_none() {
            tree.plant(id, blueprint.geometry);
        }
        spaces.insert(id, Space { blueprint, asleep: asleep.map(read_placement), is_ending });
    }
    Some((spaces, tree))
}

impl From<&Topology> for v1::Topology {
    fn from(topology: &Topology) -> Self {
        let branch = |(cell, Split { planes, children: [left, right] }): (CellId, Split)| v1::Branch {
            cell: cell.0,
            planes: Some(planes.into()),
            left: left.0,
            right: right.0,
        };
        Self {
            world: topology.world,
            version: topology.version,
            spaces: topology.spaces.iter().skip(1).map(write_space).collect(),
            peers: topology.peers.iter().cloned().collect(),
            branches: topology.tree.splits().map(branch).collect(),
            placements: topology.cells.iter().map(|(&cell, placement)| write_placement(cell, placement)).collect(),
            members: topology.members.iter().map(|(name, member)| v1::Member::new(name, member)).collect(),
            next_cell: topology.next_cell.0,
            reason: topology.reason.clone(),
            cluster: topology.cluster.clone(),
            group: topology.group,
            backup: topology.backup,
            backup_open: topology.backup_open,
            policy: topology.policy.clone(),
            quarantine: topology.quarantine.iter().cloned().map(Into::into).collect(),
            suspects: topology.suspects,
            fan_out: topology.fan_out,
            format: topology.format,
            maintenance: topology.maintenance.clone(),
            maintenance_group: topology.maintenance_group.clone(),
            secret: topology.secret.iter().flat_map(|secret| secret.0).collect(),
            blocked_sends: topology.blocked_sends.iter().cloned().map(Into::into).collect(),
        }
    }
}

impl v1::Topology {
    /// `None` if it does not describe a tree.
    pub fn into_topology(self) -> Option<Topology> {
        let split = |branch: &v1::Branch| {
            let children = [branch.left, branch.right].map(CellId);
            Some((CellId(branch.cell), Split { planes: branch.planes?.to_planes()?, children }))
        };
        let member = |member: &v1::Member| Some((member.name.clone(), member.to_member()?));
        let splits = self.branches.iter().map(split).collect::<Option<Vec<_>>>()?;
        let (spaces, roots) = read_spaces(self.spaces)?;
        Some(Topology {
            world: self.world,
            version: self.version,
            tree: roots.with_splits(splits).ok()?,
            spaces: spaces.into(),
            peers: self.peers.into_iter().collect(),
            cells: self.placements.into_iter().map(|it| (CellId(it.cell), read_placement(it))).collect(),
            members: self.members.iter().map(member).collect::<Option<_>>()?,
            next_cell: CellId(self.next_cell),
            reason: self.reason,
            cluster: self.cluster,
            group: self.group,
            backup: self.backup,
            backup_open: self.backup_open,
            policy: self.policy,
            quarantine: self.quarantine.into_iter().map(Into::into).collect(),
            suspects: self.suspects,
            fan_out: self.fan_out,
            format: self.format,
            maintenance: self.maintenance,
            maintenance_group: self.maintenance_group,
            secret: self.secret[..].try_into().ok().map(Secret),
            blocked_sends: self.blocked_sends.into_iter().map(Into::into).collect(),
        })
    }
}
