//! One patch at one tier: what its readers were last told, and how to tell them more.

use crate::Tier;
use crate::batch::{ALL_MOVE, RETIER, SOME_MOVE, TURNS};
use crate::columns::{Columns, list_set_bits, write_bitmap, write_columns, write_difference};
use crate::wire::Put;
use pvw_world::PackedOrientation;

/// Reused from feed to feed, so that a tick allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    residuals: Columns,
    turns: Vec<bool>,
    due_slots: Vec<u32>,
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
    /// For readers who come to this tier in this tick, or leave it. Each is made on first need.
    bases: Vec<u8>,
    catch_up: Vec<u8>,
    pub is_read: bool,
}

impl Feed {
    pub fn new(tier: Tier, points: &Columns) -> Self {
        let (slots, (sent, poses, bases, catch_up)) = (points[0].len(), Default::default());
        let (told, steps, owes_turn) = (points.clone(), [(); 3].map(|()| vec![0; slots]), vec![false; slots]);
        Self { tier, told, steps, owes_turn, sent, flags: None, poses, bases, catch_up, is_read: false }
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
        Scratch { residuals, turns, due_slots }: &mut Scratch,
    ) {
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
        for (axis, residuals) in residuals.iter_mut().enumerate() {
            let (points, told, steps) = (&points[axis], &mut self.told[axis], &mut self.steps[axis]);
            residuals.clear();
            if are_all_due {
                residuals.extend(
                    points.iter().zip(told).zip(steps).map(|((point, told), step)| advance(*point, told, step)),
                );
            } else {
                let slots = due_slots.iter().map(|&slot| slot as usize);
                residuals.extend(slots.map(|slot| advance(points[slot], &mut told[slot], &mut steps[slot])));
            }
        }
        let moves = if are_all_due { ALL_MOVE } else { SOME_MOVE };
        write_columns(residuals, &mut self.poses);

        turns.clear();
        turns
            .extend(self.owes_turn.iter_mut().zip(due).map(|(owes, &due)| std::mem::replace(owes, *owes & !due) & due));
        self.flags = Some(moves | write_turns(turns, orientation, &mut self.poses));
    }

    /// Follows the true poses in a snapshot or a change of tier: what the next batch is coded against.
    pub fn bases(&mut self, points: &Columns, scratch: &mut Scratch) -> &[u8] {
        if self.bases.is_empty() {
            write_difference(&self.told, points, &mut scratch.residuals, &mut self.bases);
            write_columns(&self.steps, &mut self.bases);
        }
        &self.bases
    }

    /// Brings this feed's readers to the true poses, so that a change of tier never steps back, and on to `next`.
    pub fn write_retier(
        &mut self,
        next: &mut Self,
        points: &Columns,
        orientation: impl Fn(usize) -> PackedOrientation,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) {
        if self.catch_up.is_empty() {
            write_difference(points, &self.told, &mut scratch.residuals, &mut self.catch_up);
        }
        out.tier(next.tier);
        out.raw(&self.catch_up);
        out.raw(next.bases(points, scratch));
        write_turns(&self.owes_turn, orientation, out);
    }

    /// Of the batch that [`write_retier`](Self::write_retier) writes.
    pub fn retier_flags(&self) -> u8 {
        RETIER | if any(&self.owes_turn) { TURNS } else { 0 }
    }
}

/// Without stopping early, so that it vectorises.
fn any(marks: &[bool]) -> bool {
    marks.iter().fold(false, |any, &mark| any | mark)
}

/// Tells one slot on one axis, and returns how its move differs from its last.
#[inline]
fn advance(point: i32, told: &mut i32, step: &mut i32) -> i32 {
    let moved = point.wrapping_sub(std::mem::replace(told, point));
    moved.wrapping_sub(std::mem::replace(step, moved))
}

/// Returns the flag, if there were any.
fn write_turns(turns: &[bool], orientation: impl Fn(usize) -> PackedOrientation, out: &mut Vec<u8>) -> u8 {
    if !any(turns) {
        return 0;
    }
    write_bitmap(turns, out);
    (0..turns.len()).filter(|&slot| turns[slot]).for_each(|slot| out.raw(&orientation(slot).0.to_le_bytes()));
    TURNS
}
