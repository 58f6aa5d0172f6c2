//! What a partitioner is shown, and what it answers.

use pvw_world::{Aabb, Axis, DVec3, Planes, Vec3};

/// One of a cell's two children. The left has the lower coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// A sampled entity, which stands for several, or a patch of land with deferred work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Spot {
    pub position: DVec3,
    /// As measured, in metres a second.
    pub velocity: Vec3,
    /// Its part of the measured cost, where 1 is all that a leaf may take.
    pub load: f64,
    /// Zero for land.
    pub entities: f64,
    /// Which child has it now, if the cell has any.
    pub side: Option<Side>,
}

/// Messages between the entities at two places.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tie {
    pub ends: [DVec3; 2],
    pub per_second: f64,
}

/// A border between two children.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cut {
    pub axis: Axis,
    pub at: f64,
    /// How wide a band both children cover. An entity changes sim only beyond it. A negative overlap is a gap.
    pub overlap: f64,
}

impl Cut {
    /// `at` and `overlap` are in metres.
    pub fn new(axis: Axis, at: f64, overlap: f64) -> Self {
        Self { axis, at, overlap }
    }

    /// Where a spot would be. One in the overlap stays where it is.
    #[inline]
    pub fn side_of(&self, spot: &Spot) -> Side {
        let beyond = self.axis.of(spot.position) - self.at;
        let by_place = if beyond < 0.0 { Side::Left } else { Side::Right };
        spot.side.filter(|_| beyond.abs() < self.overlap / 2.0).unwrap_or(by_place)
    }
}

impl From<Planes> for Cut {
    fn from(planes: Planes) -> Self {
        Self::new(planes.axis, planes.middle(), planes.overlap())
    }
}

impl From<Cut> for Planes {
    fn from(Cut { axis, at, overlap }: Cut) -> Self {
        Self::centred(axis, at, overlap)
    }
}

/// One cell that is to be cut in two, or whose border is to be moved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// At most 2,048.
    pub spots: Vec<Spot>,
    pub ties: Vec<Tie>,
    /// The cell's box, which may be infinite.
    pub min: DVec3,
    pub max: DVec3,
    /// The share of the load that the left should get. It is a half unless the two sides have unequal numbers of leaves.
    pub left_share: f64,
    /// The border that there is now, if any.
    pub present: Option<Cut>,
    /// How far the game's handlers see, in metres.
    pub range: f64,
}

impl Problem {
    /// For halving the load of an unbounded cell.
    pub fn new(spots: Vec<Spot>) -> Self {
        let Aabb { min, max } = Aabb::EVERYWHERE;
        Self { spots, ties: Vec::new(), min, max, left_share: 0.5, present: None, range: 0.0 }
    }

    /// Of all its spots.
    pub fn load(&self) -> f64 {
        self.spots.iter().map(|spot| spot.load).sum()
    }

    /// Each spot's place on the axis and its load, in order.
    pub(crate) fn along(&self, axis: Axis) -> Vec<(f64, f64)> {
        let mut along: Vec<_> = self.spots.iter().map(|spot| (axis.of(spot.position), spot.load)).collect();
        along.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        along
    }

    /// The place that has this share of the load below it. It is halfway between two spots, so nobody is on it.
    pub fn quantile(&self, axis: Axis, share: f64) -> Option<f64> {
        let (along, mut left) = (self.along(axis), self.load() * share * (1.0 - 1e-6));
        let index = along.iter().position(|(_, load)| {
            left -= load;
            left <= 0.0
        })?;
        Some(along[index].0.midpoint(along.get(index + 1).unwrap_or(&along[index]).0))
    }

    /// Of the middle 80 % of the load.
    pub fn width(&self, axis: Axis) -> f64 {
        self.quantile(axis, 0.9).zip(self.quantile(axis, 0.1)).map_or(0.0, |(high, low)| high - low)
    }

    /// The share of the load that a cut leaves on the left.
    pub fn left_of(&self, cut: &Cut) -> f64 {
        let left = self.spots.iter().filter(|spot| cut.side_of(spot) == Side::Left);
        left.map(|spot| spot.load).sum::<f64>() / self.load().max(f64::MIN_POSITIVE)
    }

    /// By how much the fuller side has more than its share: 0.1 for a tenth more.
    pub fn imbalance(&self, cut: &Cut) -> f64 {
        let left = self.left_of(cut);
        (left / self.left_share).max((1.0 - left) / (1.0 - self.left_share)) - 1.0
    }
}
