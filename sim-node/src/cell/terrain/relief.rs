//! Samples the land around a cell's players and watched chunks, for its summary.

use super::Terrain;
use crate::entities::Entities;
use pvw_feed::summary::Relief;
use pvw_proto::v1;
use pvw_world::{Patch, PatchRect, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// One chunk is sampled in each square of so many on a side.
const STRIDE: i32 = 2;
/// Land is taken in whole tracts of so many chunks on a side, up to so many tracts from one that is in use.
const TRACT: i32 = 16;
const TRACTS_AROUND: u32 = 2;
const TRACTS_MAX: usize = 256;
/// Each may have to be generated, and then decoded on the tick.
const SAMPLES_PER_TICK: usize = 4;
const LOADING_MAX: usize = 16;

#[derive(Debug, Default)]
pub(in crate::cell) struct ReliefSampler {
    /// Each with the chunk's state at the time. `None` where there is only air.
    samples: BTreeMap<Patch, (v1::ChunkStamp, Option<Relief>)>,
    /// Nearest first.
    due: VecDeque<Patch>,
}

fn tract_of(at: Patch) -> Patch {
    Patch { x: at.x.div_euclid(TRACT), z: at.z.div_euclid(TRACT) }
}

impl ReliefSampler {
    pub fn relief(&self) -> (i64, Vec<Relief>) {
        (i64::from(STRIDE) << 4, self.samples.values().filter_map(|(_, relief)| relief.clone()).collect())
    }

    pub fn plan(&mut self, terrain: &Terrain, entities: &Entities) {
        let cache = &terrain.store.cache;
        // Only proxies count as watchers, or each cell's samples would be the next one's seeds.
        let watched = cache.iter().filter(|(_, it)| it.is_watched_by_a_proxy()).map(|(at, _)| at);
        let anchors = entities.anchors().map(|entity| Patch::of(entity.body.pose.position));
        let used = BTreeSet::from_iter(watched.chain(anchors).map(tract_of));
        let (mut tracts, mut known) = (Vec::new(), BTreeSet::new());
        for radius in 0..=TRACTS_AROUND {
            let ring = used.iter().flat_map(|&tract| PatchRect::around(tract, radius).patches());
            let room = TRACTS_MAX - tracts.len();
            tracts.extend(ring.filter(|&tract| known.insert(tract)).take(room));
        }
        self.samples.retain(|&at, _| known.contains(&tract_of(at)));
        let steps = || (0..TRACT).step_by(STRIDE as usize);
        let places = |it: Patch| {
            steps().flat_map(move |z| steps().map(move |x| Patch { x: it.x * TRACT + x, z: it.z * TRACT + z }))
        };
        let is_current = |&at: &Patch| {
            let now = cache.get(at).filter(|it| !it.replica.bytes.is_empty()).map(|it| it.replica.stamp);
            self.samples.get(&at).is_some_and(|(then, _)| now.is_none_or(|now| now == *then))
        };
        self.due = tracts.into_iter().flat_map(places).filter(|at| !is_current(at)).collect();
    }

    pub fn sample(&mut self, terrain: &mut Terrain, now: Time) {
        let (cache, mut index, mut sampled) = (&mut terrain.store.cache, 0, 0);
        while let Some(&at) = self.due.get(index).filter(|_| index < LOADING_MAX && sampled < SAMPLES_PER_TICK) {
            cache.need(at, now);
            let Some((resident, blocks)) = cache.get(at).and_then(|it| Some((it, it.blocks()?))) else {
                index += 1;
                continue;
            };
            let corner = [at.x, at.z].map(|index| i64::from(index) << 4);
            let relief = blocks.top(8, 8).map(|top| Relief::new(corner, top, blocks.block([8, top, 8]).name()));
            self.samples.insert(at, (resident.replica.stamp, relief));
            self.due.remove(index);
            sampled += 1;
        }
    }
}
