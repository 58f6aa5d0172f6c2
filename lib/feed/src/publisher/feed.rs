//! One patch at one tier: what its readers were last told, and how to tell them more.

use crate::Tier;
use crate::batch::{ALL_MOVE, RETIER, SOME_MOVE, TURNS};
use crate::columns::{Columns, difference, write_bitmap, write_columns};
use crate::wire::Put;
use pvw_world::PackedOrientation;

/// Reused from feed to feed, so that a tick allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    residuals: Columns,
    turns: Vec<bool>,
}

#[derive(Debug)]
pub(super) struct Feed {
    pub tier: Tier,
    /// Each slot's last position, and the move that took it there. A move is coded as its change from the last.
    told: Columns,
    steps: Columns,
    owes_turn: Vec<bool>,
    /// The slots in this tick's batch; empty if there are none.
    pub sent: Vec<bool>,
    /// This tick's moves and turns. `None` in the tick that opened the feed, when nobody can have the last.
    pub flags: Option<u8>,
    pub poses: Vec<u8>,
    /// What brings a reader here in this tick: from nothing, or from another tier. Each is made on first need.
    pub entrances: Vec<(Option<Tier>, u8, Vec<u8>)>,
    pub is_read: bool,
}

impl Feed {
    pub fn new(tier: Tier, points: &Columns) -> Self {
        let (slots, (sent, poses, entrances)) = (points[0].len(), Default::default());
        let (told, steps, owes_turn) = (points.clone(), [(); 3].map(|()| vec![0; slots]), vec![false; slots]);
        Self { tier, told, steps, owes_turn, sent, flags: None, poses, entrances, is_read: false }
    }

    pub fn push(&mut self, point: [i32; 3]) {
        self.told.iter_mut().zip(point).for_each(|(axis, at)| axis.push(at));
        self.steps.iter_mut().for_each(|axis| axis.push(0));
        self.owes_turn.push(false);
    }

    pub fn swap_remove(&mut self, slot: usize) {
        self.told.iter_mut().chain(&mut self.steps).for_each(|axis| _ = axis.swap_remove(slot));
        self.owes_turn.swap_remove(slot);
    }

    pub fn turned(&mut self, slot: usize) {
        self.owes_turn[slot] = true;
    }

    pub fn encode(
        &mut self,
        due: &[bool],
        points: &Columns,
        orientation: impl Fn(usize) -> PackedOrientation,
        Scratch { residuals, turns }: &mut Scratch,
    ) {
        (self.is_read, self.flags) = (false, Some(0));
        self.entrances.clear();
        self.poses.clear();
        due.clone_into(&mut self.sent);
        if due.is_empty() {
            return;
        }
        let count = due.iter().map(|&due| u32::from(due)).sum::<u32>() as usize;
        for (axis, residuals) in residuals.iter_mut().enumerate() {
            advance(due, count, &points[axis], &mut self.told[axis], &mut self.steps[axis], residuals);
        }
        let moves = if count == due.len() { ALL_MOVE } else { SOME_MOVE };
        if moves == SOME_MOVE {
            write_bitmap(due, &mut self.poses);
        }
        write_columns(residuals, &mut self.poses);

        turns.clear();
        turns
            .extend(self.owes_turn.iter_mut().zip(due).map(|(owes, &due)| std::mem::replace(owes, *owes & !due) & due));
        self.flags = Some(moves | write_turns(turns, orientation, &mut self.poses));
    }

    /// Follows the true poses in a snapshot or a change of tier: what the next batch is coded against.
    pub fn write_bases(&self, points: &Columns, out: &mut Vec<u8>) {
        write_columns(&difference(&self.told, points), out);
        write_columns(&self.steps, out);
    }

    /// Brings this feed's readers to the true poses, so that a change of tier never steps back, and on to `next`.
    pub fn write_retier(
        &self,
        next: &Self,
        points: &Columns,
        orientation: impl Fn(usize) -> PackedOrientation,
        out: &mut Vec<u8>,
    ) -> u8 {
        out.tier(next.tier);
        write_columns(&difference(points, &self.told), out);
        next.write_bases(points, out);
        RETIER | write_turns(&self.owes_turn, orientation, out)
    }
}

/// Tells the `count` slots that are due, on one axis. Both loops are free of branches, and the first vectorises.
fn advance(due: &[bool], count: usize, points: &[i32], told: &mut [i32], steps: &mut [i32], residuals: &mut Vec<i32>) {
    residuals.resize(due.len(), 0);
    let mut any = 0;
    for ((((&due, point), told), step), residual) in due.iter().zip(points).zip(told).zip(steps).zip(&mut *residuals) {
        let mask = -i32::from(due);
        let moved = point.wrapping_sub(*told) & mask;
        *residual = moved.wrapping_sub(*step) & mask;
        (*told, *step) = (told.wrapping_add(moved), step.wrapping_add(*residual));
        any |= *residual;
    }
    if any != 0 && count < due.len() {
        let mut kept = 0;
        for (slot, &due) in due.iter().enumerate() {
            residuals[kept] = residuals[slot];
            kept += usize::from(due);
        }
    }
    residuals.truncate(count);
}

/// Returns the flag, if there were any.
fn write_turns(turns: &[bool], orientation: impl Fn(usize) -> PackedOrientation, out: &mut Vec<u8>) -> u8 {
    if !turns.iter().fold(false, |any, &turn| any | turn) {
        return 0;
    }
    write_bitmap(turns, out);
    (0..turns.len()).filter(|&slot| turns[slot]).for_each(|slot| out.raw(&orientation(slot).0.to_le_bytes()));
    TURNS
}
