//! The bounding interval hierarchy that says which cell should own what.

use crate::geometry::{Aabb, Axis};
use crate::id::CellId;
use crate::patch::{PATCH_METRES, Patch, PatchRect};
use crate::{Geometry, SpaceId};
use glam::DVec3;
use std::collections::BTreeMap;

/// Where a cell is cut. The children overlap if `right_min < left_max`, and leave a gap if it is greater.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Planes {
    pub axis: Axis,
    pub left_max: f64,
    pub right_min: f64,
}

impl Planes {
    /// A negative `overlap` leaves a gap of that width.
    pub fn centred(axis: Axis, at: f64, overlap: f64) -> Self {
        Self { axis, left_max: at + overlap / 2.0, right_min: at - overlap / 2.0 }
    }

    pub fn middle(&self) -> f64 {
        self.left_max.midpoint(self.right_min)
    }

    pub fn overlap(&self) -> f64 {
        self.left_max - self.right_min
    }

    /// Parts land at the seam: the line of the chunk grid that is nearest the middle. On y the left side takes all.
    fn cut_land(&self, land: PatchRect) -> [Option<PatchRect>; 2] {
        let seam = Patch::new((self.middle() / PATCH_METRES).round() as i64, 0).x;
        let [mut left, mut right] = [PatchRect::EVERYWHERE; 2];
        match self.axis {
            Axis::X => (left.max.x, right.min.x) = (seam - 1, seam),
            Axis::Z => (left.max.z, right.min.z) = (seam - 1, seam),
            Axis::Y => return [Some(land), None],
        }
        [left, right].map(|side| side.intersection(land))
    }

    pub fn cut(&self, bounds: Aabb) -> [Aabb; 2] {
        let axis = self.axis as usize;
        let [mut left, mut right] = [bounds; 2];
        left.max[axis] = left.max[axis].min(self.left_max);
        right.min[axis] = right.min[axis].max(self.right_min);
        [left, right]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split {
    pub planes: Planes,
    /// Left, then right.
    pub children: [CellId; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum TreeError {
    #[error("{0} is not in the tree; `pvw admin tree` lists the cells")]
    Unknown(CellId),
    #[error("{0} is already split; name one of the leaves below it")]
    NotALeaf(CellId),
    #[error("{0} is a leaf, so it has no children or border; name its parent")]
    Leaf(CellId),
    #[error("{0} is in the tree twice")]
    Repeated(CellId),
    #[error("{cell} covers {axis} from {min} to {max}, so it cannot be cut at {at}; choose a place in between")]
    Outside { cell: CellId, axis: Axis, at: f64, min: f64, max: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Node {
    parent: Option<CellId>,
    bounds: Aabb,
    split: Option<Split>,
    space: SpaceId,
    geometry: Geometry,
}

/// The cells of every space that is awake. Each root is unbounded, so every point has an owner.
///
/// Planes, boxes and the points that are located are all on their space's [chart](Geometry::chart).
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    nodes: BTreeMap<CellId, Node>,
}

impl Default for Tree {
    fn default() -> Self {
        let mut tree = Self { nodes: BTreeMap::new() };
        tree.plant(SpaceId::MAIN, Geometry::Flat);
        tree
    }
}

impl Tree {
    /// Adds a space, as one cell.
    pub fn plant(&mut self, space: SpaceId, geometry: Geometry) {
        self.nodes.insert(space.root(), Node { parent: None, bounds: Aabb::EVERYWHERE, split: None, space, geometry });
    }

    /// Takes out a space that is one cell.
    pub fn uproot(&mut self, space: SpaceId) {
        if self.is_single_cell_space(space.root()) {
            self.nodes.remove(&space.root());
        }
    }

    /// The reverse of [`splits`](Self::splits), for a tree that has only its roots.
    pub fn with_splits(mut self, splits: impl IntoIterator<Item = (CellId, Split)>) -> Result<Self, TreeError> {
        splits.into_iter().try_for_each(|(cell, split)| self.attach(cell, split))?;
        Ok(self)
    }

    /// Every interior cell, parents first.
    pub fn splits(&self) -> impl Iterator<Item = (CellId, Split)> {
        self.cells().filter_map(|cell| Some((cell, self.split_of(cell)?)))
    }

    /// The oldest first.
    pub fn spaces(&self) -> impl Iterator<Item = SpaceId> {
        self.nodes.values().filter(|node| node.parent.is_none()).map(|node| node.space)
    }

    /// Space by space, each as a [`subtree`](Self::subtree).
    pub fn cells(&self) -> impl Iterator<Item = CellId> {
        self.spaces().flat_map(|space| self.subtree(space.root()))
    }

    pub fn geometry(&self, cell: CellId) -> Geometry {
        self.nodes.get(&cell).map_or(Geometry::Flat, |node| node.geometry)
    }

    /// It is all of a space other than `main`. Any number of those share a sim.
    pub fn is_single_cell_space(&self, cell: CellId) -> bool {
        let is_whole = |node: &Node| node.parent.is_none() && node.split.is_none() && node.space != SpaceId::MAIN;
        self.nodes.get(&cell).is_some_and(is_whole)
    }

    pub fn contains(&self, cell: CellId) -> bool {
        self.nodes.contains_key(&cell)
    }

    pub fn parent(&self, cell: CellId) -> Option<CellId> {
        self.nodes.get(&cell)?.parent
    }

    pub fn sibling(&self, cell: CellId) -> Option<CellId> {
        self.split_of(self.parent(cell)?)?.children.into_iter().find(|&child| child != cell)
    }

    pub fn bounds(&self, cell: CellId) -> Option<Aabb> {
        self.nodes.get(&cell).map(|node| node.bounds)
    }

    pub fn split_of(&self, cell: CellId) -> Option<Split> {
        self.nodes.get(&cell)?.split
    }

    pub fn is_leaf(&self, cell: CellId) -> bool {
        self.nodes.get(&cell).is_some_and(|node| node.split.is_none())
    }

    pub fn leaves(&self) -> impl Iterator<Item = CellId> {
        self.nodes.iter().filter(|(_, node)| node.split.is_none()).map(|(&cell, _)| cell)
    }

    /// `top` and all below it: each cell, then its left side, then its right.
    pub fn subtree(&self, top: CellId) -> Vec<CellId> {
        let mut found = Vec::new();
        let mut waiting = Vec::from_iter(self.contains(top).then_some(top));
        while let Some(cell) = waiting.pop() {
            found.push(cell);
            waiting.extend(self.split_of(cell).into_iter().flat_map(|split| split.children.into_iter().rev()));
        }
        found
    }

    pub fn locate(&self, space: SpaceId, point: DVec3) -> CellId {
        self.locate_box(space, &Aabb::point(point))
    }

    /// The cell that encloses `extent` while neither of its children does. In an overlap, the nearer side wins.
    pub fn locate_box(&self, space: SpaceId, extent: &Aabb) -> CellId {
        let mut cell = space.root();
        while let Some(Split { planes, children: [left, right] }) = self.split_of(cell) {
            let (low, high) = (planes.axis.of(extent.min), planes.axis.of(extent.max));
            cell = match (high < planes.left_max, low >= planes.right_min) {
                (true, true) if low.midpoint(high) < planes.middle() => left,
                (_, true) => right,
                (true, false) => left,
                (false, false) => break,
            };
        }
        cell
    }

    /// The leaves that should own the land in `rect`, each with its part.
    pub fn land_owners(&self, space: SpaceId, rect: PatchRect) -> Vec<(CellId, PatchRect)> {
        let (mut owners, mut waiting) = (Vec::new(), vec![(space.root(), rect)]);
        while let Some((cell, land)) = waiting.pop() {
            match self.split_of(cell) {
                // Land is flat, so a sphere's cuts say nothing of it.
                Some(Split { children: [left, _], .. }) if matches!(self.geometry(cell), Geometry::Sphere(_)) => {
                    waiting.push((left, land))
                }
                Some(Split { planes, children }) => {
                    waiting.extend(
                        children
                            .into_iter()
                            .zip(planes.cut_land(land))
                            .filter_map(|(child, part)| Some((child, part?))),
                    );
                }
                None => owners.push((cell, land)),
            }
        }
        owners
    }

    pub fn land_owner(&self, space: SpaceId, chunk: Patch) -> CellId {
        self.land_owners(space, PatchRect::around(chunk, 0)).first().map_or(space.root(), |&(owner, _)| owner)
    }

    /// Who should own what `holder` has now. A leaf keeps all that it encloses, so the overlap is the hysteresis.
    pub fn next_owner(&self, holder: CellId, space: SpaceId, extent: &Aabb) -> CellId {
        match self.nodes.get(&holder) {
            Some(node) if node.space == space && node.split.is_none() && node.bounds.encloses(extent) => holder,
            _ => self.locate_box(space, extent),
        }
    }

    pub fn split(&mut self, cell: CellId, split: Split) -> Result<(), TreeError> {
        self.check_planes(cell, split.planes)?;
        self.attach(cell, split)
    }

    /// Makes `cell` a leaf, and returns the cells that were below it.
    pub fn merge(&mut self, cell: CellId) -> Result<Vec<CellId>, TreeError> {
        self.interior(cell)?;
        let removed = self.subtree(cell).split_off(1);
        self.nodes.retain(|id, _| !removed.contains(id));
        self.set_split(cell, None);
        Ok(removed)
    }

    /// Lays out all below `top` anew, from splits that have parents first. Returns the cells that are left out.
    pub fn reshape(&mut self, top: CellId, splits: &[(CellId, Split)]) -> Result<Vec<CellId>, TreeError> {
        let mut next = self.clone();
        let mut removed = next.merge(top)?;
        splits.iter().try_for_each(|&(cell, split)| next.attach(cell, split))?;
        removed.retain(|&cell| !next.contains(cell));
        *self = next;
        Ok(removed)
    }

    /// Cells further down keep their planes, even if that leaves them an empty box.
    pub fn move_border(&mut self, cell: CellId, planes: Planes) -> Result<(), TreeError> {
        let children = self.interior(cell)?.children;
        self.check_planes(cell, planes)?;
        self.set_split(cell, Some(Split { planes, children }));
        self.subtree(cell).into_iter().for_each(|below| self.bound_children(below));
        Ok(())
    }

    fn node(&self, cell: CellId) -> Result<&Node, TreeError> {
        self.nodes.get(&cell).ok_or(TreeError::Unknown(cell))
    }

    /// The split of a cell that must have one.
    pub fn interior(&self, cell: CellId) -> Result<Split, TreeError> {
        self.node(cell)?.split.ok_or(TreeError::Leaf(cell))
    }

    fn check_planes(&self, cell: CellId, planes: Planes) -> Result<(), TreeError> {
        let bounds = self.node(cell)?.bounds;
        let (axis, at) = (planes.axis, planes.middle());
        let (min, max) = (axis.of(bounds.min), axis.of(bounds.max));
        if min < at && at < max { Ok(()) } else { Err(TreeError::Outside { cell, axis, at, min, max }) }
    }

    fn attach(&mut self, cell: CellId, split: Split) -> Result<(), TreeError> {
        if self.node(cell)?.split.is_some() {
            return Err(TreeError::NotALeaf(cell));
        }
        let [left, right] = split.children;
        if let Some(child) = split.children.into_iter().find(|&child| self.contains(child) || left == right) {
            return Err(TreeError::Repeated(child));
        }
        self.set_split(cell, Some(split));
        self.bound_children(cell);
        Ok(())
    }

    fn set_split(&mut self, cell: CellId, split: Option<Split>) {
        self.nodes.entry(cell).and_modify(|node| node.split = split);
    }

    fn bound_children(&mut self, cell: CellId) {
        let Some(&above @ Node { bounds, split: Some(split), .. }) = self.nodes.get(&cell) else { return };
        for (child, bounds) in split.children.into_iter().zip(split.planes.cut(bounds)) {
            self.nodes.entry(child).or_insert(Node { parent: Some(cell), bounds, split: None, ..above }).bounds =
                bounds;
        }
    }
}

#[cfg(test)]
mod tests;
