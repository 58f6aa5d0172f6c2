//! A summary's bytes, which `docs/protocol.md` specifies, and how one is made to fit.

use super::{Cluster, Outlook, Relief, SIDE_MAX, SIDE_MIN, Sight, Summary, TALLIES_MAX, square_of};
use crate::wire::{Cursor, Malformed, Put};
use pvw_world::{DVec3, GridPoint, Patch, Vec3};
use std::sync::Arc;

/// A centre and a spread are in this many steps to a square's side, and a heading in this many to a metre a second.
const STEPS_PER_SIDE: f64 = 256.0;
const STEPS_PER_SPEED: f32 = 4.0;
/// No cluster, and no square of land, takes less.
pub(super) const CLUSTER_BYTES_MIN: usize = 8;
const RELIEF_BYTES_MIN: usize = 3;

/// Names each square by the way from the one before, which along a row takes one byte.
struct Squares {
    side: i64,
    last: [i64; 2],
}

impl Squares {
    fn start(side: i64, count: usize, out: &mut Vec<u8>) -> Self {
        out.push(side.ilog2() as u8);
        out.unsigned(count as u64);
        Self { side, last: [0; 2] }
    }

    fn write(&mut self, corner: [i64; 2], out: &mut Vec<u8>) {
        let last = std::mem::replace(&mut self.last, corner);
        match [0, 1].map(|axis| (corner[axis] - last[axis]) / self.side) {
            [along, 0] if along > 0 => out.unsigned(along as u64),
            way => {
                out.push(0);
                way.into_iter().for_each(|squares| out.signed(squares));
            }
        }
    }

    fn open(from: &mut Cursor<'_>) -> Result<(Self, u64), Malformed> {
        let side = 1i64.checked_shl(from.byte()?.into()).filter(|side| (SIDE_MIN..=SIDE_MAX).contains(side));
        Ok((
            Self { side: side.ok_or(Malformed("a summary's squares have no such size"))?, last: [0; 2] },
            from.unsigned()?,
        ))
    }

    fn read(&mut self, from: &mut Cursor<'_>) -> Result<[i64; 2], Malformed> {
        let way = match from.small()? {
            0 => [from.signed()?, from.signed()?],
            along => [along.into(), 0],
        };
        let next = |axis: usize| way[axis].saturating_mul(self.side).saturating_add(self.last[axis]);
        self.last = [0, 1].map(|axis| next(axis).clamp(-2 * SIDE_MAX, 2 * SIDE_MAX));
        Ok(self.last)
    }
}

impl Summary {
    fn write_clusters(&self, clusters: &[&Cluster]) -> Vec<u8> {
        let mut out = vec![self.tally_names.len() as u8];
        self.tally_names.iter().for_each(|name| out.bytes(name.as_bytes()));
        let (mut squares, mut height) = (Squares::start(self.side, clusters.len(), &mut out), 0);
        let steps = |metres: f64| (metres * STEPS_PER_SIDE / self.side as f64) as u8;
        for Cluster { corner, count, centre, spread, heading, tallies } in clusters {
            squares.write(*corner, &mut out);
            out.unsigned(*count);
            out.extend([centre.x - corner[0] as f64, centre.z - corner[1] as f64, f64::from(*spread)].map(steps));
            let last = std::mem::replace(&mut height, centre.y.round() as i64);
            out.signed(height.wrapping_sub(last));
            [heading.x, heading.z]
                .into_iter()
                .for_each(|it| out.signed(((it * STEPS_PER_SPEED).round() as i32).into()));
            (0..self.tally_names.len()).for_each(|index| out.unsigned(tallies.get(index).map_or(0, |&sum| sum)));
        }
        out
    }

    fn write_landmarks(landmarks: &[&Sight]) -> Vec<u8> {
        let mut out = Vec::new();
        out.unsigned(landmarks.len() as u64);
        for Sight { id, kind, name, position, rank } in landmarks {
            [id.to_bits(), u64::from(*rank)].into_iter().for_each(|number| out.unsigned(number));
            [kind, name].into_iter().for_each(|text| out.bytes(text.as_bytes()));
            out.offset(GridPoint::nearest(*position).0);
        }
        out
    }

    fn write_relief(&self, relief: &[&Relief]) -> Vec<u8> {
        let (mut out, mut blocks) = (Vec::new(), Vec::<&str>::new());
        let (mut squares, mut height) = (Squares::start(self.land_side, relief.len(), &mut out), 0);
        for Relief { corner, top, block } in relief {
            squares.write(*corner, &mut out);
            out.signed(top.wrapping_sub(std::mem::replace(&mut height, *top)));
            let known = blocks.iter().position(|known| **known == **block);
            out.unsigned(known.unwrap_or(blocks.len()) as u64);
            if known.is_none() {
                blocks.push(block);
                out.bytes(block.as_bytes());
            }
        }
        out
    }

    /// What `outlook` asks for, from a viewer in `patch`. Whichever part is largest is made coarser until all fit.
    #[doc(hidden)]
    pub fn into_bytes(mut self, outlook: &Outlook, patch: Patch) -> Vec<u8> {
        (self.side, self.land_side) = (self.side.max(outlook.side()), self.land_side.max(outlook.side()));
        self.landmarks.retain(|sight| outlook.takes(patch, square_of(sight.position, SIDE_MIN), SIDE_MIN));
        let budget = outlook.bytes();
        loop {
            self.tidy();
            let clusters: Vec<_> =
                self.clusters.iter().filter(|it| outlook.takes(patch, it.corner, self.side)).collect();
            let relief: Vec<_> =
                self.relief.iter().filter(|it| outlook.takes(patch, it.corner, self.land_side)).collect();
            let mut sizes = [clusters.len() * CLUSTER_BYTES_MIN, 0, relief.len() * RELIEF_BYTES_MIN];
            let mut bytes = None;
            if sizes.iter().sum::<usize>() <= budget {
                let landmarks = Self::write_landmarks(&Vec::from_iter(&self.landmarks));
                let parts = [self.write_clusters(&clusters), landmarks, self.write_relief(&relief)];
                (sizes, bytes) = (parts.each_ref().map(Vec::len), Some(parts.concat()));
            }
            let can_shrink = [self.side < SIDE_MAX, !self.landmarks.is_empty(), self.land_side < SIDE_MAX];
            match (bytes, (0..3).filter(|&part| can_shrink[part]).max_by_key(|&part| sizes[part])) {
                (Some(bytes), _) if bytes.len() <= budget => return bytes,
                (bytes, None) => return bytes.unwrap_or_default(),
                (_, Some(0)) => self.side *= 2,
                (_, Some(1)) => self.landmarks.truncate(self.landmarks.len() * 3 / 4),
                (_, Some(_)) => self.land_side *= 2,
            }
        }
    }

    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let (from, mut summary) = (&mut Cursor(bytes), Self::default());
        let tallies = usize::from(from.byte()?);
        if tallies > TALLIES_MAX || bytes.len() > super::BYTES_MAX {
            return Err(Malformed("a summary is too large"));
        }
        summary.tally_names = (0..tallies).map(|_| from.text().map(String::from)).collect::<Result<_, _>>()?;

        let ((mut squares, count), mut height) = (Squares::open(from)?, 0i64);
        summary.side = squares.side;
        for _ in 0..count {
            let (corner, count) = (squares.read(from)?, from.unsigned()?);
            let [x, z, spread] =
                from.array()?.map(|steps| (f64::from(steps) + 0.5) * squares.side as f64 / STEPS_PER_SIDE);
            height = height.wrapping_add(from.signed()?);
            let [along_x, along_z] = [from.signed()?, from.signed()?].map(|steps| steps as f32 / STEPS_PER_SPEED);
            summary.clusters.push(Cluster {
                corner,
                count,
                centre: DVec3::new(corner[0] as f64 + x, height as f64, corner[1] as f64 + z),
                spread: spread as f32,
                heading: Vec3::new(along_x, 0.0, along_z),
                tallies: (0..tallies).map(|_| from.unsigned()).collect::<Result<_, _>>()?,
            });
        }

        for _ in 0..from.unsigned()? {
            let (id, rank, kind, name) = (from.entity()?, from.small()?, from.text()?, from.text()?);
            summary.landmarks.push(Sight::new(id, kind, name, GridPoint(from.offset()?).metres(), rank));
        }

        let ((mut squares, count), mut top, mut blocks) = (Squares::open(from)?, 0i64, Vec::<Arc<str>>::new());
        summary.land_side = squares.side;
        for _ in 0..count {
            let corner = squares.read(from)?;
            top = top.wrapping_add(from.signed()?);
            let number = from.small()? as usize;
            if number == blocks.len() {
                blocks.push(from.text()?.into());
            }
            let block = blocks.get(number).ok_or(Malformed("a summary skips a block's number"))?.clone();
            summary.relief.push(Relief { corner, top, block });
        }
        Ok(summary)
    }
}
