//! The land that a cell owns, and what the journal holds of it.
//!
//! The tree says who should own a range. A cell does own it once a grant has brought it, with the entries of its edited
//! chunks. A request goes to whoever should own the land, and waits there until the land has come.

use crate::env::Env;
use crate::ledger::{Draft, Journaled, Ledger, Table, tables};
use crate::stored::land::split_region;
use crate::stored::{Key, StoredCell};
use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_world::{CellId, Patch, PatchRect, SpaceId, Time, Tree};
use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

/// The pace at which land changes hands.
const GRANT_BYTES: usize = 256 << 10;
const REGIONS_PER_GRANT: usize = 2048;
const GRANT_EVERY: Duration = Duration::from_millis(10);
/// At this many, the cell takes no inputs and runs no tick handlers until its land has come.
const WAITING_MAX: usize = 65_536;

/// The part that is in the header of each record.
#[derive(Debug, Default)]
struct Bounds {
    /// They do not overlap.
    rects: Vec<PatchRect>,
    ground: Option<v1::Ground>,
    /// Rises with each change.
    revision: u64,
    written: u64,
}

impl Bounds {
    fn edit(&mut self) -> &mut Self {
        self.revision += 1;
        self
    }
}

impl Table for Bounds {
    fn has_changes(&self) -> bool {
        self.written < self.revision
    }

    fn write(&mut self, draft: &mut Draft) {
        draft.header.territory = self.rects.iter().map(|&rect| rect.into()).collect();
        (draft.header.ground, self.written) = (self.ground.clone(), self.revision);
    }
}

#[derive(Debug)]
pub(super) struct Territory {
    cell: CellId,
    space: SpaceId,
    bounds: Bounds,
    /// The chunks that are in use, or have work waiting. All others that were ever edited are in region indexes.
    pub entries: Journaled<Patch, v1::ChunkEntry>,
    pub regions: Journaled<Patch, v1::RegionEntry>,
    /// For land that is on its way here.
    waiting: Journaled<u64, v1::LandRequest>,
    /// Set while some of it may belong to another cell.
    next_grant: Option<Time>,
}

tables!(Territory: bounds, entries, regions, waiting);

pub(super) fn within<T>(all: &BTreeMap<Patch, T>, rect: PatchRect) -> impl Iterator<Item = (Patch, &T)> {
    all.range(rect.min..=rect.max).map(|(&at, value)| (at, value)).filter(move |&(at, _)| rect.contains(at))
}

impl Territory {
    pub fn restore(cell: CellId, space: SpaceId, rects: Vec<PatchRect>, stored: &mut StoredCell) -> Self {
        Self {
            cell,
            space,
            bounds: Bounds { rects, ground: stored.header.ground.take(), ..Bounds::default() },
            entries: Journaled::new(Key::Chunk, take(&mut stored.chunks)),
            regions: Journaled::new(Key::Region, take(&mut stored.regions)),
            waiting: Journaled::new(Key::LandRequest, take(&mut stored.land_requests)),
            next_grant: None,
        }
    }

    /// A new space's root fixes what its land is made from.
    pub fn fix_ground(&mut self, ledger: &mut Ledger, env: &Env<'_>) {
        let chosen = env.topology.spaces.get(self.space).and_then(|space| space.blueprint.recipe.as_ref());
        let recipe = chosen.unwrap_or(&env.logic.info().recipe);
        match &self.bounds.ground {
            None if !self.bounds.rects.is_empty() => {
                let seed = env.topology.land_seed(env.settings.world.seed);
                self.bounds.edit().ground = Some(v1::Ground { recipe: recipe.clone(), seed });
                ledger.hurry();
            }
            Some(kept) if kept.recipe != *recipe => {
                tracing::info!(
                    "{} keeps the land that this world began with, {:?}, and not {recipe:?}",
                    self.cell,
                    kept.recipe
                )
            }
            _ => {}
        }
    }

    pub fn rects(&self) -> &[PatchRect] {
        &self.bounds.rects
    }

    pub fn revision(&self) -> u64 {
        self.bounds.revision
    }

    pub fn ground(&self) -> v1::Ground {
        self.bounds.ground.clone().unwrap_or_default()
    }

    pub fn owns(&self, chunk: Patch) -> bool {
        self.rects().iter().any(|rect| rect.contains(chunk))
    }

    pub fn indexes_of(&self, region: Patch) -> &[v1::RegionIndexRef] {
        self.regions.get(&region).map_or(&[], |region| &region.indexes)
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.waiting.len() < WAITING_MAX
    }

    pub fn wait_for_land(&mut self, request: v1::LandRequest) {
        self.waiting.push(request);
    }

    /// The tree or the territory has changed. Gives the requests that need wait no longer.
    pub fn follow_tree(&mut self, env: &Env<'_>) -> Vec<v1::LandRequest> {
        let (tree, is_closed) = (&env.topology.tree, !env.topology.spaces.is_open(self.space));
        self.next_grant = self.misplaced(tree).first().map(|_| self.next_grant.unwrap_or(env.now));
        let is_owned = |at| self.bounds.rects.iter().any(|rect| rect.contains(at));
        let can_go_on = |at| is_closed || is_owned(at) || tree.land_owner(self.space, at) != self.cell;
        self.waiting
            .remove_where(.., |_, request| can_go_on(request.chunk()))
            .into_iter()
            .map(|(_, request)| request)
            .collect()
    }

    fn misplaced(&self, tree: &Tree) -> Vec<(CellId, PatchRect)> {
        let owners = self.rects().iter().flat_map(|&rect| tree.land_owners(self.space, rect));
        owners.filter(|&(owner, _)| owner != self.cell).collect()
    }

    /// Grants some of what belongs to another cell, if it is time to, and gives that.
    pub fn hand_over(&mut self, ledger: &mut Ledger, env: &mut Env<'_>) -> Option<PatchRect> {
        self.next_grant.filter(|&due| due <= env.now)?;
        let (tree, is_able) = (&env.topology.tree, ledger.is_healthy(env.now) && ledger.has_room_in_outbox());
        let found = self.misplaced(tree).into_iter().find(|&(to, _)| is_able && ledger.is_receptive(to, env));
        let ceded = found.map(|(to, rect)| (to, self.portion_of(rect)));
        ceded.into_iter().for_each(|(to, rect)| ledger.send(to, Kind::Grant(self.cede(rect)), env));
        self.next_grant = self.misplaced(tree).first().map(|_| env.now + GRANT_EVERY);
        ceded.map(|(_, rect)| rect)
    }

    /// The first rows of `rect`, or the start of its first, that one grant can carry.
    fn portion_of(&self, mut rect: PatchRect) -> PatchRect {
        if let Some((last, _)) = within(&self.regions, rect.regions()).nth(REGIONS_PER_GRANT) {
            rect.max.z = rect.max.z.min(PatchRect::of_region(last).max.z);
        }
        let mut bytes = 0;
        let is_full = |(_, entry): &(Patch, &v1::ChunkEntry)| {
            let before = bytes;
            bytes += entry.encoded_len() + 64;
            before > GRANT_BYTES
        };
        match within(&self.entries, rect).find(is_full) {
            Some((beyond, _)) if beyond.z > rect.min.z => rect.max.z = beyond.z - 1,
            Some((beyond, _)) => rect.max = Patch { x: beyond.x - 1, ..beyond },
            None => {}
        }
        rect
    }

    fn cede(&mut self, rect: PatchRect) -> v1::Grant {
        self.bounds.edit().rects = self.rects().iter().flat_map(|own| own.without(rect)).collect();
        let chunks = self.entries.remove_where(rect.min..=rect.max, |&at, _| rect.contains(at));
        let mut regions = Vec::new();
        for (at, mut rest) in
            Vec::from_iter(within(&self.regions, rect.regions()).map(|(at, region)| (at, region.clone())))
        {
            let part = split_region(&mut rest, rect);
            if !part.indexes.is_empty() {
                regions.push(part);
                if rest.indexes.is_empty() {
                    self.regions.remove(&at)
                } else {
                    self.regions.insert(at, rest)
                };
            }
        }
        let chunks = chunks.into_iter().map(|(_, entry)| entry).collect();
        v1::Grant { rect: Some(rect.into()), ground: self.bounds.ground.clone(), chunks, regions }
    }

    /// Gives the land that has come.
    pub fn annex(&mut self, grant: v1::Grant) -> Option<PatchRect> {
        let rect = PatchRect::EVERYWHERE.intersection(grant.rect?.into())?;
        let (Bounds { rects, ground, .. }, mut joined) = (self.bounds.edit(), rect);
        // What lies side by side is joined up, so that the list stays short however often land moves.
        while let Some(index) = rects.iter().position(|own| own.union(joined).area() == own.area() + joined.area()) {
            joined = joined.union(rects.swap_remove(index));
        }
        rects.push(joined);
        *ground = grant.ground;
        for mut region in grant.regions {
            region.indexes.extend_from_slice(self.indexes_of(region.region()));
            self.regions.insert(region.region(), region);
        }
        grant.chunks.into_iter().for_each(|entry| _ = self.entries.insert(entry.chunk(), entry));
        Some(rect)
    }

    /// For a space that is deleted, once its regions have gone. Gives the entries that were left.
    pub fn clear(&mut self) -> Vec<(Patch, v1::ChunkEntry)> {
        self.bounds.edit().rects.clear();
        self.entries.remove_where(.., |_, _| true)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.next_grant
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::land::blank_entry;
    use crate::testing::changed_keys;

    #[test]
    fn land_that_is_ceded_and_comes_back_is_whole_and_each_move_is_in_the_next_record() {
        let ([west, east], whole) = ([-3, 3].map(|x| Patch { x, z: 0 }), PatchRect::around(Patch::default(), 5));
        let mut stored =
            StoredCell { chunks: [west, east].map(|at| (at, blank_entry(at))).into(), ..Default::default() };
        let mut territory = Territory::restore(CellId(1), SpaceId::MAIN, vec![whole], &mut stored);

        let grant = territory.cede(PatchRect { min: Patch { x: 0, z: -5 }, ..whole });
        assert_eq!(
            (territory.owns(west), territory.owns(east), &grant.chunks[..]),
            (true, false, &[blank_entry(east)][..])
        );
        assert_eq!(changed_keys(&mut territory), [Key::Chunk(east)]);

        territory.annex(grant);
        assert_eq!((territory.rects(), territory.entries.len()), (&[whole][..], 2));
        assert_eq!(changed_keys(&mut territory), [Key::Chunk(east)]);
    }
}
