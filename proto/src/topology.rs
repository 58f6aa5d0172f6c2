//! A topology as it is sent and stored.

use crate::v1;
use crate::v1::blueprint::{Geometry as GeometryMessage, WhenEmpty as WhenEmptyMessage};
use pvw_world::{
    Blueprint, CellId, Epoch, Geometry, IdBlock, Marker, Member, Place, Placement, Secret, Space, SpaceChange,
};
use pvw_world::{SpaceChanges, SpaceId, SpaceSegment, Spaces, Split, Topology, Tree, WhenEmpty};
use std::collections::BTreeMap;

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
        first_marked_epoch: placement.first_marked_epoch.0,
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
        first_marked_epoch: Epoch(message.first_marked_epoch),
    }
}

impl From<SpaceChanges> for v1::SpaceList {
    fn from(SpaceChanges { after, revision, horizon, changes }: SpaceChanges) -> Self {
        let write = |(revision, id, space): SpaceChange| v1::SpaceRecord {
            id: id.0,
            blueprint: space.as_ref().map(|space| space.blueprint.clone().into()),
            asleep: space.as_ref().and_then(|space| Some(write_placement(id.root(), space.asleep.as_ref()?))),
            is_ending: space.is_some_and(|space| space.is_ending),
            revision,
        };
        Self { after, revision, horizon, records: changes.into_iter().map(write).collect() }
    }
}

impl v1::SpaceList {
    /// `None` if it does not join up with what is `known`, or has a space that cannot be.
    pub fn onto(self, known: &Spaces) -> Option<Spaces> {
        let read = |v1::SpaceRecord { id, blueprint, asleep, is_ending, revision }| {
            let space =
                blueprint.map(|it| Space { blueprint: it.into(), asleep: asleep.map(read_placement), is_ending });
            space.iter().try_for_each(|space| space.blueprint.geometry.check()).ok()?;
            Some((revision, SpaceId(id), space.map(Into::into)))
        };
        let Self { after, revision, horizon, records } = self;
        known.with(SpaceChanges {
            after,
            revision,
            horizon,
            changes: records.into_iter().map(read).collect::<Option<_>>()?,
        })
    }

    fn of_format_1(records: Vec<v1::SpaceRecord>) -> Self {
        let records = Vec::from_iter((1..).zip(records).map(|(revision, it)| v1::SpaceRecord { revision, ..it }));
        Self { revision: records.len() as u64, records, ..Self::default() }
    }
}

fn write_branch((cell, Split { planes, children: [left, right] }): (CellId, Split)) -> v1::Branch {
    v1::Branch { cell: cell.0, planes: Some(planes.into()), left: left.0, right: right.0 }
}

fn read_branch(branch: &v1::Branch) -> Option<(CellId, Split)> {
    let children = [branch.left, branch.right].map(CellId);
    Some((CellId(branch.cell), Split { planes: branch.planes?.to_planes()?, children }))
}

/// Those that are new or differ, and the keys that have gone.
fn difference<'a, K: Ord, V: PartialEq>(
    before: &'a BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> (impl Iterator<Item = (&'a K, &'a V)>, impl Iterator<Item = &'a K>) {
    (
        now.iter().filter(|(key, value)| before.get(key) != Some(value)),
        before.keys().filter(|key| !now.contains_key(key)),
    )
}

/// Makes a space's root cell part of the tree, unless it is.
fn plant(tree: &mut Tree, spaces: &Spaces, cell: CellId) {
    if let Some(space) = spaces.get(SpaceId(cell.0)).filter(|_| !tree.contains(cell)) {
        tree.plant(SpaceId(cell.0), space.blueprint.geometry);
    }
}

impl v1::Topology {
    /// For whoever has the list of spaces at this revision. With zero, it needs nothing else.
    pub fn new(topology: &Topology, spaces: u64) -> Self {
        Self {
            branches: topology.tree.splits().map(write_branch).collect(),
            placements: topology.cells.iter().map(|(&cell, placement)| write_placement(cell, placement)).collect(),
            members: topology.members.iter().map(|(name, member)| v1::Member::new(name, member)).collect(),
            ..Self::without_cells(topology, spaces)
        }
    }

    /// For whoever has the version `before`.
    pub fn since(before: &Topology, topology: &Topology) -> Self {
        let (placements, removed_cells) = difference(&before.cells, &topology.cells);
        let (members, removed_members) = difference(&before.members, &topology.members);
        let keeps_branches = before.tree.splits().eq(topology.tree.splits());
        Self {
            base: Some(v1::TopologyBase {
                version: before.version,
                removed_cells: removed_cells.map(|cell| cell.0).collect(),
                removed_members: removed_members.cloned().collect(),
                keeps_branches,
            }),
            branches: topology.tree.splits().take_while(|_| !keeps_branches).map(write_branch).collect(),
            placements: placements.map(|(&cell, placement)| write_placement(cell, placement)).collect(),
            members: members.map(|(name, member)| v1::Member::new(name, member)).collect(),
            ..Self::without_cells(topology, before.spaces.revision())
        }
    }

    fn without_cells(topology: &Topology, spaces: u64) -> Self {
        let segment = |&SpaceSegment { version, revision }| v1::SpaceSegment { version, revision };
        let block = |(first, block): (&CellId, &IdBlock)| v1::IdBlock {
            first: first.0,
            end: block.end.0,
            owner: block.owner.0,
        };
        Self {
            world: topology.world,
            version: topology.version,
            space_list: Some(topology.spaces.changes_since(spaces).into()),
            space_segments: topology.space_segments.iter().map(segment).collect(),
            peers: topology.peers.iter().cloned().collect(),
            next_cell: topology.next_cell.0,
            reason: topology.reason.clone(),
            cluster: topology.cluster.clone(),
            game: topology.game.clone(),
            group: topology.group,
            first_marked_cell: topology.first_marked_cell.0,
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
            marker: topology.marker.map(|Marker { version, nonce }| v1::Marker { version, nonce }),
            floor: topology.floor,
            id_blocks: topology.id_blocks.iter().map(block).collect(),
            ..Self::default()
        }
    }

    /// Turns `known` into this version. `None`, with nothing changed, if the two do not join up or it describes no tree.
    pub fn apply_to(self, known: &mut Topology) -> Option<()> {
        self.base.as_ref().is_none_or(|base| base.version == known.version).then_some(())?;
        let spaces = self.space_list.unwrap_or_else(|| v1::SpaceList::of_format_1(self.spaces)).onto(&known.spaces)?;
        let member = |member: &v1::Member| Some((member.name.clone(), member.to_member()?));
        let mut members: BTreeMap<String, Member> = self.members.iter().map(member).collect::<Option<_>>()?;
        let mut cells =
            BTreeMap::from_iter(self.placements.into_iter().map(|it| (CellId(it.cell), read_placement(it))));
        let tree = match &self.base {
            Some(base) if base.keeps_branches => {
                let mut tree = std::mem::take(&mut known.tree);
                base.removed_cells.iter().for_each(|&cell| tree.uproot(SpaceId(cell)));
                cells.keys().for_each(|&cell| plant(&mut tree, &spaces, cell));
                tree
            }
            base => {
                let kept = base
                    .iter()
                    .flat_map(|base| known.cells.keys().filter(|cell| !base.removed_cells.contains(&cell.0)));
                let mut tree = Tree::default();
                kept.chain(cells.keys()).for_each(|&cell| plant(&mut tree, &spaces, cell));
                tree.with_splits(self.branches.iter().map(read_branch).collect::<Option<Vec<_>>>()?).ok()?
            }
        };
        if let Some(base) = self.base {
            base.removed_cells.iter().for_each(|&cell| _ = known.cells.remove(&CellId(cell)));
            base.removed_members.iter().for_each(|name| _ = known.members.remove(name));
            known.cells.extend(cells);
            known.members.extend(members);
            (cells, members) = (std::mem::take(&mut known.cells), std::mem::take(&mut known.members));
        }
        let segment = |v1::SpaceSegment { version, revision }| SpaceSegment { version, revision };
        let block = |it: v1::IdBlock| (CellId(it.first), IdBlock { end: CellId(it.end), owner: CellId(it.owner) });
        *known = Topology {
            world: self.world,
            version: self.version,
            tree,
            spaces,
            space_segments: self.space_segments.into_iter().map(segment).collect(),
            peers: self.peers.into_iter().collect(),
            cells,
            members,
            next_cell: CellId(self.next_cell),
            reason: self.reason,
            cluster: self.cluster,
            game: self.game,
            group: self.group,
            first_marked_cell: CellId(self.first_marked_cell),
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
            marker: self.marker.map(|v1::Marker { version, nonce }| Marker { version, nonce }),
            floor: self.floor,
            id_blocks: self.id_blocks.into_iter().map(block).collect(),
        };
        Some(())
    }
}
