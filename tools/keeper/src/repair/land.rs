//! Gives all land to the cells that the tree says should have it.

use super::Salvaged;
use crate::StoredWorld;
use pvw_proto::v1;
use pvw_sim_node::stored::land::split_region;
use pvw_world::{CellId, PatchRect, SpaceId};
use std::collections::BTreeMap;

/// Land whose edits may be in no index any longer.
pub(super) type Unindexed = Vec<(SpaceId, PatchRect)>;

fn without(rects: Vec<PatchRect>, others: &[PatchRect]) -> Vec<PatchRect> {
    others.iter().fold(rects, |rest, &other| rest.into_iter().flat_map(|rect| rect.without(other)).collect())
}

/// What a cell or a grant has of a space.
struct Holding {
    rects: Vec<PatchRect>,
    chunks: Vec<v1::ChunkEntry>,
    regions: Vec<v1::RegionEntry>,
    /// It may lack entries.
    has_gaps: bool,
}

/// Takes the land from all who have any. Those whose journals are whole come first.
fn take_holdings(world: &mut StoredWorld, space: SpaceId, salvaged: &Salvaged) -> Vec<Holding> {
    let of_grant = |(from, grant): (CellId, &v1::Grant)| {
        let rects = Vec::from_iter(grant.rect.map(PatchRect::from));
        (from, Holding { rects, chunks: grant.chunks.clone(), regions: grant.regions.clone(), has_gaps: false })
    };
    let mut holdings = Vec::from_iter(world.grants(space).map(of_grant));
    for (&id, cell) in world.cells.iter_mut().filter(|(id, _)| world.topology.space_of(**id) == Some(space)) {
        let (rects, has_gaps) = (cell.territory(id, &world.topology), salvaged.with_gaps.contains(&id));
        let chunks = std::mem::take(&mut cell.chunks).into_values().collect();
        let regions = std::mem::take(&mut cell.regions).into_values().collect();
        cell.header.territory.clear();
        holdings.push((id, Holding { rects, chunks, regions, has_gaps }));
    }
    holdings.sort_by_key(|(id, _)| salvaged.all.contains(id));
    holdings.into_iter().map(|(_, holding)| holding).collect()
}

pub(super) fn reassign(world: &mut StoredWorld, salvaged: &Salvaged) -> Unindexed {
    let mut unindexed = Unindexed::new();
    for space in Vec::from_iter(world.spaces().filter(|&space| world.topology.spaces.is_open(space))) {
        if world.cells_in(space).all(|(id, cell)| cell.header.epoch == 0 && !salvaged.all.contains(&id)) {
            continue;
        }
        let ground = world.cells_in(space).find_map(|(_, cell)| cell.header.ground.clone());
        let ground = ground.or_else(|| world.grants(space).find_map(|(_, grant)| grant.ground.clone()));
        let (owners, mut taken) = (world.topology.tree.land_owners(space, PatchRect::EVERYWHERE), Vec::new());
        let mut shares = BTreeMap::<CellId, (Vec<v1::ChunkEntry>, Vec<v1::RegionEntry>)>::new();
        for Holding { rects, mut chunks, mut regions, has_gaps } in take_holdings(world, space, salvaged) {
            let rects = without(rects, &taken);
            for (owner, part) in
                rects.iter().flat_map(|rect| owners.iter().filter_map(|(id, it)| Some((id, it.intersection(*rect)?))))
            {
                let share = shares.entry(*owner).or_default();
                share.0.extend(chunks.extract_if(.., |entry| part.contains(entry.chunk())));
                share.1.extend(regions.iter_mut().map(|region| split_region(region, part)));
            }
            unindexed.extend(rects.iter().filter(|_| has_gaps).map(|&rect| (space, rect)));
            taken.extend(rects);
        }
        unindexed.extend(without(vec![PatchRect::EVERYWHERE], &taken).into_iter().map(|rect| (space, rect)));
        for (owner, rect) in owners {
            let (Some(cell), (chunks, regions)) =
                (world.cells.get_mut(&owner), shares.remove(&owner).unwrap_or_default())
            else {
                continue;
            };
            cell.header.territory.push(rect.into());
            cell.header.ground = ground.clone();
            cell.chunks.extend(chunks.into_iter().map(|entry| (entry.chunk(), entry)));
            for part in regions.into_iter().filter(|part| !part.indexes.is_empty()) {
                cell.regions
                    .entry(part.region())
                    .or_insert(v1::RegionEntry { indexes: vec![], ..part })
                    .indexes
                    .extend(part.indexes);
            }
        }
        // A root that has never stored anything would otherwise claim all the land.
        let cells = world.cells.iter_mut().filter(|(id, _)| world.topology.space_of(**id) == Some(space));
        cells.for_each(|(_, cell)| cell.header.epoch = cell.header.epoch.max(1));
    }
    unindexed
}
