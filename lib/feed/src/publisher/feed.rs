//! The poses of one patch at one tier: what its readers were last told, and how to tell them more.

use crate::Tier;
use crate::batch::{ALL_MOVE, SOME_MOVE, TILTS};
use crate::columns::{Columns, PoseColumns, TILT_COLUMNS, list_set_bits, write_bitmap, write_columns};
use crate::wire::Put;
use pvw_world::{GridPoint, PackedOrientation};

/// One for each slot.
#[derive(Clone, Debug, Default)]
pub(super) struct Poses {
    /// The low 32 bits of each position.
    pub points: Columns,
    pub orientations: Vec<PackedOrientation>,
}

impl Poses {
    pub fn push(&mut self, point: GridPoint, orientation: PackedOrientation) {
        self.points.iter_mut().zip(point.0).for_each(|(axis, quanta)| axis.push(quanta as i32));
        self.orientations.push(orientation);
    }

    pub fn swap_remove(&mut self, slot: usize) {
        self.points.iter_mut().for_each(|axis| _ = axis.swap_remove(slot));
        self.orientations.swap_remove(slot);
    }

    #[inline]
    pub fn set_point(&mut self, slot: usize, point: GridPoint) {
        self.points.iter_mut().zip(point.0).for_each(|(axis, quanta)| axis[slot] = quanta as i32);
    }

    /// Without stopping early, so that it vectorises.
    fn is_turned_from(&self, other: &Self) -> bool {
        self.orientations.iter().zip(&other.orientations).fold(0, |any, (own, other)| any | own.0 ^ other.0) != 0
    }

    /// Of every slot, wrapping.
    fn write_difference(&self, from: &Self, columns: &mut PoseColumns, out: &mut Vec<u8>) {
        columns.iter_mut().for_each(Vec::clear);
        for ((difference, to), from) in columns.iter_mut().zip(&self.points).zip(&from.points) {
            difference.extend(to.iter().zip(from).map(|(to, from)| to.wrapping_sub(*from)));
        }
        if self.is_turned_from(from) {
            set_turns(self.orientations.iter().zip(&from.orientations).map(|(to, from)| to.turn_from(*from)), columns);
        }
        columns.chunks(TILT_COLUMNS).for_each(|some| write_columns(some, out));
    }
}

#[inline]
fn set_turns(turns: impl ExactSizeIterator<Item = [i32; 3]>, [.., yaw, pitch, roll]: &mut PoseColumns) {
    [&mut *yaw, &mut *pitch, &mut *roll].into_iter().for_each(|column| column.resize(turns.len(), 0));
    for (((turn, yaw), pitch), roll) in turns.zip(yaw).zip(pitch).zip(roll) {
        [*pitch, *yaw, *roll] = turn;
    }
}

/// Reused from feed to feed, so that a tick allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    columns: PoseColumns,
    due_slots: Vec<u32>,
}

#[derive(Debug)]
pub(super) struct Feed {
    pub tier: Tier,
    /// Each slot's last pose, and the move that took it there. A move is coded as its change from the last.
    told: Poses,
    steps: Columns,
    /// The slots in this tick's batch; empty if there are none.
    pub sent: Vec<bool>,
    /// This tick's moves and turns. `None` in the tick that opened the feed, when nobody can have the last.
    pub flags: Option<u8>,
    pub poses: Vec<u8>,
    /// For readers who come to this tier in this tick, or leave it. Each is made on first need.
    bases: Vec<u8>,
    catch_up: Vec<u8>,
    pub is_read: bool,
}

impl Feed {
    pub fn new(tier: Tier, truth: &Poses) -> Self {
        let (sent, poses, bases, catch_up) = Default::default();
        let (told, steps) = (truth.clone(), [(); 3].map(|()| vec![0; truth.orientations.len()]));
        Self { tier, told, steps, sent, flags: None, poses, bases, catch_up, is_read: false }
    }

    pub fn push(&mut self, point: GridPoint, orientation: PackedOrientation) {
        self.told.push(point, orientation);
        self.steps.iter_mut().for_each(|axis| axis.push(0));
    }

    pub fn swap_remove(&mut self, slot: usize) {
        self.told.swap_remove(slot);
        self.steps.iter_mut().for_each(|axis| _ = axis.swap_remove(slot));
    }

    pub fn encode(&mut self, due: &[bool], truth: &Poses, Scratch { columns, due_slots }: &mut Scratch) {
        (self.is_read, self.flags) = (false, Some(0));
        [&mut self.poses, &mut self.bases, &mut self.catch_up].into_iter().for_each(Vec::clear);
        due.clone_into(&mut self.sent);
        if due.is_empty() {
            return;
        }
        let are_all_due = due.iter().fold(true, |all, &due| all & due);
        if !are_all_due {
            write_bitmap(due, &mut self.poses);
            list_set_bits(&self.poses, due_slots);
        }
        let slots = due_slots.iter().map(|&slot| slot as usize);
        columns.iter_mut().for_each(Vec::clear);
        for (axis, residuals) in columns[..3].iter_mut().enumerate() {
            let (points, told, steps) = (&truth.points[axis], &mut self.told.points[axis], &mut self.steps[axis]);
            if are_all_due {
                residuals.extend(
                    points.iter().zip(told).zip(steps).map(|((point, told), step)| advance(*point, told, step)),
                );
            } else {
                residuals.extend(slots.clone().map(|slot| advance(points[slot], &mut told[slot], &mut steps[slot])));
            }
        }
        if truth.is_turned_from(&self.told) {
            let (now, told) = (&truth.orientations, &mut self.told.orientations);
            let turn = |now: PackedOrientation, told: &mut _| now.turn_from(std::mem::replace(told, now));
            if are_all_due {
                set_turns(now.iter().zip(told).map(|(now, told)| turn(*now, told)), columns);
            } else {
                set_turns(slots.map(|slot| turn(now[slot], &mut told[slot])), columns);
            }
        }
        let (level, tilts) = columns.split_at(TILT_COLUMNS);
        write_columns(level, &mut self.poses);
        let has_tilts = tilts.iter().flatten().fold(0, |any, by| any | by) != 0;
        if has_tilts {
            write_columns(tilts, &mut self.poses);
        }
        self.flags = Some(if are_all_due { ALL_MOVE } else { SOME_MOVE } | if has_tilts { TILTS } else { 0 });
    }

    /// Follows the true poses in a snapshot or a change of tier: what the next batch is coded against.
    pub fn bases(&mut self, truth: &Poses, scratch: &mut Scratch) -> &[u8] {
        if self.bases.is_empty() {
            self.told.write_difference(truth, &mut scratch.columns, &mut self.bases);
            write_columns(&self.steps, &mut self.bases);
        }
        &self.bases
    }

    /// Brings this feed's readers to the true poses, so that a change of tier never steps back, and on to `next`.
    pub fn write_retier(&mut self, next: &mut Self, truth: &Poses, scratch: &mut Scratch, out: &mut Vec<u8>) {
        if self.catch_up.is_empty() {
            truth.write_difference(&self.told, &mut scratch.columns, &mut self.catch_up);
        }
        out.tier(next.tier);
        out.raw(&self.catch_up);
        out.raw(next.bases(truth, scratch));
    }
}

/// Tells one slot on one axis, and returns how its move differs from its last.
#[inline]
fn advance(point: i32, told: &mut i32, step: &mut i32) -> i32 {
    let moved = point.wrapping_sub(std::mem::replace(told, point));
    moved.wrapping_sub(std::mem::replace(step, moved))
}
