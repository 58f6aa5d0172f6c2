//! A region in few bytes: crowds as clusters, landmarks, and coarse land.
//!
//! Clusters and land lie on grids of squares whose sides are powers of two, so any two summaries merge exactly.

mod coding;
mod outlook;

pub use outlook::Outlook;

use pvw_world::{DVec3, EntityId, GridPoint, PATCH_METRES, Vec3};
use std::sync::Arc;

/// So that one a second, with the frames around it, stays under 64 KB.
pub const BYTES_MAX: usize = 60_000;
pub const LANDMARKS_MAX: usize = 256;
pub const TALLIES_MAX: usize = 8;
const SIDE_MIN: i64 = PATCH_METRES as i64;
/// Four such squares hold the whole world.
const SIDE_MAX: i64 = 1 << 32;

/// All the entities in one square of the ground.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// The square's least x and z.
    pub corner: [i64; 2],
    pub count: u64,
    /// Their mean position.
    pub centre: DVec3,
    /// The root of their mean squared distance from that, along the ground.
    pub spread: f32,
    /// Their mean velocity along the ground, in metres a second.
    pub heading: Vec3,
    /// The game's own sums, in the order of [`Summary::tally_names`].
    pub tallies: Vec<u64>,
}

/// An entity that is shown from any distance. It is counted in its cluster too.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sight {
    pub id: EntityId,
    pub kind: String,
    pub name: String,
    pub position: DVec3,
    /// Where not all fit, the highest are kept.
    pub rank: u32,
}

/// The land in one square of the ground, by the highest place that was sampled.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Relief {
    /// The square's least x and z.
    pub corner: [i64; 2],
    /// The y of the top block, and its name.
    pub top: i64,
    pub block: Arc<str>,
}

/// What is in a region, in at most 60,000 bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    side: i64,
    /// By row, here and in `relief`.
    clusters: Vec<Cluster>,
    tally_names: Vec<String>,
    /// The highest rank first.
    landmarks: Vec<Sight>,
    land_side: i64,
    relief: Vec<Relief>,
}

fn corner_of([x, z]: [i64; 2], side: i64) -> [i64; 2] {
    [x & !(side - 1), z & !(side - 1)]
}

fn by_row([x, z]: [i64; 2]) -> [i64; 2] {
    [z, x]
}

fn square_of(position: DVec3, side: i64) -> [i64; 2] {
    let patch = GridPoint::nearest(position).patch();
    corner_of([patch.x, patch.z].map(|index| i64::from(index) * SIDE_MIN), side)
}

/// Adds `weight` entities, or takes them away.
fn blend(cluster: &mut Cluster, weight: f64, centre: DVec3, spread: f32, heading: Vec3) {
    let share = weight / (cluster.count as f64 + weight).max(1.0);
    let apart = (centre - cluster.centre).with_y(0.0).length_squared();
    let squared = f64::from(cluster.spread.powi(2)) * (1.0 - share) + f64::from(spread.powi(2)) * share;
    cluster.spread = (squared + share * (1.0 - share) * apart).max(0.0).sqrt() as f32;
    cluster.centre = cluster.centre.lerp(centre, share);
    cluster.heading = cluster.heading.lerp(heading, share as f32);
}

impl Default for Summary {
    fn default() -> Self {
        let (clusters, tally_names, landmarks, relief) = Default::default();
        Self { side: SIDE_MIN, clusters, tally_names, landmarks, land_side: SIDE_MIN, relief }
    }
}

impl Summary {
    /// How many entities there are in all its clusters.
    pub fn entities(&self) -> u64 {
        self.clusters.iter().fold(0, |sum, cluster| sum.saturating_add(cluster.count))
    }

    /// One for each square that has any entity.
    pub fn clusters(&self) -> &[Cluster] {
        &self.clusters
    }

    /// The side of a cluster's square.
    pub fn cluster_metres(&self) -> i64 {
        self.side
    }

    /// What the game sums for each cluster.
    pub fn tally_names(&self) -> &[String] {
        &self.tally_names
    }

    /// At most 256, the highest rank first.
    pub fn landmarks(&self) -> &[Sight] {
        &self.landmarks
    }

    /// The land within about 500 m of players and of loaded chunks.
    pub fn relief(&self) -> &[Relief] {
        &self.relief
    }

    /// The side of a square of the relief.
    pub fn relief_metres(&self) -> i64 {
        self.land_side
    }
}

/// For cells, proxies and the client. Internal to pvw, and not kept compatible.
#[doc(hidden)]
impl Summary {
    /// The clusters are of single patches.
    pub fn new(
        clusters: Vec<Cluster>,
        tally_names: Vec<String>,
        landmarks: Vec<Sight>,
        (land_side, relief): (i64, Vec<Relief>),
    ) -> Self {
        let mut summary = Self { side: SIDE_MIN, clusters, tally_names, landmarks, land_side, relief };
        summary.tidy();
        summary
    }

    /// Of what lies in all of them, at the detail of the coarsest.
    pub fn merged<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        for part in all {
            (whole.side, whole.land_side) = (whole.side.max(part.side), whole.land_side.max(part.land_side));
            if whole.tally_names.is_empty() {
                whole.tally_names.clone_from(&part.tally_names);
            }
            // During an upgrade, two sims may sum different things.
            let tallies =
                |it: &Cluster| if whole.tally_names == part.tally_names { it.tallies.clone() } else { vec![] };
            whole.clusters.extend(part.clusters.iter().map(|it| Cluster { tallies: tallies(it), ..*it }));
            whole.landmarks.extend_from_slice(&part.landmarks);
            whole.relief.extend_from_slice(&part.relief);
        }
        whole.tidy();
        whole
    }

    /// Puts everything on its grid and in order, and joins what shares a square.
    fn tidy(&mut self) {
        self.clusters.iter_mut().for_each(|cluster| cluster.corner = corner_of(cluster.corner, self.side));
        self.clusters.sort_by_key(|cluster| by_row(cluster.corner));
        self.clusters.dedup_by(|next, kept| {
            let is_same = next.corner == kept.corner;
            if is_same {
                blend(kept, next.count as f64, next.centre, next.spread, next.heading);
                kept.count = kept.count.saturating_add(next.count);
                kept.tallies.resize(kept.tallies.len().max(next.tallies.len()), 0);
                kept.tallies.iter_mut().zip(&next.tallies).for_each(|(sum, more)| *sum = sum.saturating_add(*more));
            }
            is_same
        });
        self.relief.iter_mut().for_each(|relief| relief.corner = corner_of(relief.corner, self.land_side));
        self.relief.sort_by_key(|relief| (by_row(relief.corner), std::cmp::Reverse(relief.top)));
        self.relief.dedup_by_key(|relief| relief.corner);
        self.landmarks.sort_by_key(|sight| (std::cmp::Reverse(sight.rank), sight.id));
        self.landmarks.dedup_by_key(|sight| sight.id);
        self.landmarks.truncate(LANDMARKS_MAX);
    }

    /// The clusters without the entities that a viewer has live: those at `live`, which are all that lie in `view`.
    /// Tallies stay those of the whole square.
    pub fn beyond(&self, [min, max]: [[i64; 2]; 2], live: impl Iterator<Item = DVec3>) -> Vec<Cluster> {
        let is_in_view = |corner: [i64; 2]| (0..2).all(|at| min[at] <= corner[at] && corner[at] + self.side <= max[at]);
        let mut far: Vec<_> = self.clusters.iter().filter(|cluster| !is_in_view(cluster.corner)).cloned().collect();
        for position in live {
            let square = by_row(square_of(position, self.side));
            if let Ok(index) = far.binary_search_by_key(&square, |cluster| by_row(cluster.corner)) {
                let (heading, cluster) = (far[index].heading, &mut far[index]);
                blend(cluster, -1.0, position, 0.0, heading);
                cluster.count = cluster.count.saturating_sub(1);
            }
        }
        far.retain(|cluster| cluster.count > 0);
        // What has moved since the summary was made can throw the rest of its cluster far off.
        for Cluster { corner: [x, z], centre, spread, .. } in &mut far {
            centre.x = centre.x.clamp(*x as f64, (*x + self.side) as f64);
            centre.z = centre.z.clamp(*z as f64, (*z + self.side) as f64);
            *spread = spread.min(self.side as f32);
        }
        far
    }
}

#[doc(hidden)]
impl Cluster {
    /// From sums over its entities: of their offsets from the corner, their squares along the ground, and velocities.
    pub fn of_sums(corner: [i64; 2], count: u64, (offsets, squares, velocities): (DVec3, f64, Vec3)) -> Self {
        let mean = offsets / count as f64;
        let spread = (squares / count as f64 - mean.with_y(0.0).length_squared()).max(0.0).sqrt() as f32;
        let centre = mean + DVec3::new(corner[0] as f64, 0.0, corner[1] as f64);
        Self { corner, count, centre, spread, heading: velocities.with_y(0.0) / count as f32, tallies: Vec::new() }
    }
}

#[doc(hidden)]
impl Sight {
    pub fn new(id: EntityId, kind: &str, name: &str, position: DVec3, rank: u32) -> Self {
        Self { id, kind: kind.into(), name: name.into(), position, rank }
    }
}

#[doc(hidden)]
impl Relief {
    pub fn new(corner: [i64; 2], top: i64, block: &str) -> Self {
        Self { corner, top, block: block.into() }
    }
}

#[cfg(test)]
mod tests;
