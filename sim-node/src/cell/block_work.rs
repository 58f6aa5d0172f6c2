//! When blocks' handlers run: a message as soon as its chunk is loaded, and updates and timers when there is time.

use super::Cell;
use super::blocks::Handled;
use super::chunks::LAND_DAMAGED;
use super::mail::has_room_with_chunk;
use super::records::read_parcel;
use super::returns::Undelivered;
use crate::env::Env;
use pvw_game::host::{Call, TIMERS_MAX, block_path};
use pvw_proto::v1;

use pvw_world::{BlockPos, EntityId, Patch, SpaceId, Tick};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;
use std::time::Duration;

/// For what could not be handled.
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct BlockWork {
    /// When to look at each chunk's entry again.
    booked: BTreeMap<Patch, Tick>,
    /// The blocks whose turn has come. The chunk after `turn` goes next.
    due: BTreeMap<Patch, VecDeque<u32>>,
    turn: Patch,
    /// Those with mail that may be ready, and those that may have timers.
    mailed: BTreeSet<Patch>,
    pub timed: BTreeSet<Patch>,
    /// When to try mail again that could not be handled.
    retries: BTreeMap<Patch, Tick>,
}

impl BlockWork {
    pub fn is_idle(&self) -> bool {
        self.booked.is_empty() && self.due.is_empty()
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    fn book(&mut self, at: Patch, tick: Tick) {
        self.booked.entry(at).and_modify(|booked| *booked = tick.min(*booked)).or_insert(tick);
    }
}

impl Cell {
    pub(super) fn schedule_update(&mut self, BlockPos { chunk, index }: BlockPos, tick: Tick) {
        self.schedule_updates(chunk, [index], tick);
    }

    pub(super) fn schedule_updates(&mut self, chunk: Patch, indices: impl IntoIterator<Item = u32>, tick: Tick) {
        let updates = &mut self.entry_mut(chunk).updates;
        indices.into_iter().for_each(|index| _ = updates.entry(index).or_insert(tick.0));
        self.block_work.book(chunk, tick);
    }

    pub(super) fn book_timer(&mut self, at: Patch, due: u64) {
        self.block_work.timed.insert(at);
        self.block_work.book(at, Tick(due));
    }

    /// For whatever its entry has waiting.
    pub(super) fn book_blocks(&mut self, at: Patch) {
        let Some(entry) = self.land.index.get(&at) else { return };
        let timers = entry.timers.values().filter(|_| self.awake.covers(at)).filter_map(|all| all.timers.first());
        let first = timers
            .map(|timer| timer.due)
            .chain(entry.updates.values().copied())
            .chain(entry.mail.first().map(|_| self.block_work.retries.get(&at).map_or(0, |tick| tick.0)))
            .min();
        self.block_work.timed.extend((!entry.timers.is_empty()).then_some(at));
        first.into_iter().for_each(|first| self.block_work.book(at, Tick(first)));
    }

    pub(super) fn gather_block_work(&mut self, env: &mut Env<'_>) {
        let BlockWork { booked, due, .. } = &mut self.block_work;
        let ready: Vec<_> = booked.extract_if(.., |at, tick| *tick <= self.tick && !due.contains_key(at)).collect();
        self.block_work.retries.retain(|_, tick| *tick > self.tick);
        for (at, _) in ready {
            let Some(entry) = self.land.index.get(&at) else { continue };
            let timers = entry.timers.iter().filter(|_| self.awake.covers(at));
            let timers = timers.filter_map(|(index, all)| Some((index, &all.timers.first()?.due)));
            let due: VecDeque<_> = entry
                .updates
                .iter()
                .chain(timers)
                .filter(|(_, due)| **due <= self.tick.0)
                .map(|(&index, _)| index)
                .collect();
            if !(due.is_empty() && entry.mail.is_empty()) && self.chunks.loaded(at).is_none() {
                self.chunks.need(at, env.now);
                self.block_work.book(at, self.tick + env.ticks_in(RETRY_AFTER));
                self.release_waiters_if_damaged(at, env);
                continue;
            }
            self.block_work
                .mailed
                .extend((!entry.mail.is_empty() && !self.block_work.retries.contains_key(&at)).then_some(at));
            if due.is_empty() { self.book_blocks(at) } else { drop(self.block_work.due.insert(at, due)) }
        }
    }

    /// Their players' next inputs would otherwise wait until the chunk is repaired.
    fn release_waiters_if_damaged(&mut self, at: Patch, env: &mut Env<'_>) {
        let has_waiter = |entry: &v1::ChunkEntry| entry.mail.iter().any(|letter| letter.waiter.is_some());
        if self.is_land_damaged(at) && self.land.index.get(&at).is_some_and(has_waiter) {
            let awaited: Vec<_> = self.entry_mut(at).mail.extract_if(.., |letter| letter.waiter.is_some()).collect();
            for letter in awaited {
                self.finish_block_letter(at, letter, Some(Undelivered::Unjudged(LAND_DAMAGED.into())), env);
            }
        }
    }

    /// One block of the next chunk in turn, which it returns. `None` if none is due.
    pub(super) fn run_next_block(&mut self, env: &mut Env<'_>) -> Option<Patch> {
        let BlockWork { due, turn, .. } = &mut self.block_work;
        let (&chunk, _) = due.range((Bound::Excluded(*turn), Bound::Unbounded)).chain(&*due).next()?;
        *turn = chunk;
        let index = due.get_mut(&chunk).and_then(VecDeque::pop_front).filter(|_| self.land.index.contains_key(&chunk));
        if let Some(at) = index.map(|index| BlockPos { chunk, index }) {
            self.update_block(at, env);
            (0..TIMERS_MAX).all(|_| self.fire_block(at, env));
        }
        if self.block_work.due.get(&chunk).is_none_or(VecDeque::is_empty) {
            self.block_work.due.remove(&chunk);
            self.book_blocks(chunk);
        }
        Some(chunk)
    }

    /// When to try again, if at all.
    fn next_try(&self, handled: Handled, env: &Env<'_>) -> Option<Tick> {
        match handled {
            Handled::Done | Handled::Refused(_) => None,
            Handled::TooEarly => Some(self.tick + 1),
            Handled::Panicked(_) | Handled::Unable(_) => Some(self.tick + env.ticks_in(RETRY_AFTER)),
        }
    }

    fn update_block(&mut self, at: BlockPos, env: &mut Env<'_>) {
        if self
            .land
            .index
            .get(&at.chunk)
            .and_then(|entry| entry.updates.get(&at.index))
            .is_some_and(|&due| due <= self.tick.0)
        {
            self.entry_mut(at.chunk).updates.remove(&at.index);
            let handled = self.run_block(at, Call::Update, None, env);
            self.next_try(handled, env).into_iter().for_each(|tick| self.schedule_update(at, tick));
        }
    }

    /// Runs its first timer, if that is due.
    fn fire_block(&mut self, at: BlockPos, env: &mut Env<'_>) -> bool {
        let is_due = |all: &&v1::BlockTimers| all.timers.first().is_some_and(|first| first.due <= self.tick.0);
        let Some(mut rest) = self.timers_of(at).filter(is_due).filter(|_| self.awake.covers(at.chunk)).cloned() else {
            return false;
        };
        let timer = rest.timers.remove(0);
        self.set_timers(at, rest.clone());
        let handled = self.run_block(at, Call::Message(None, &read_parcel(&timer.parcel)), None, env);
        let Some(Tick(due)) = self.next_try(handled, env) else { return true };
        rest.timers.insert(rest.timers.partition_point(|other| other.due < due), v1::Timer { due, ..timer });
        self.set_timers(at, rest);
        false
    }

    pub(super) fn take_block_letter(&mut self, chunk: Patch, letter: v1::BlockLetter, env: &mut Env<'_>) {
        let mail = self.land.index.get(&chunk).map_or(&[][..], |entry| &entry.mail);
        if letter.from != 0 && !has_room_with_chunk(mail, &letter) {
            return self.finish_block_letter(
                chunk,
                letter,
                Some(Undelivered::Unjudged("its chunk's mail is full".into())),
                env,
            );
        }
        self.entry_mut(chunk).mail.push(letter);
        self.chunks.need(chunk, env.now);
        self.block_work.mailed.insert(chunk);
        self.block_work.book(chunk, env.tick() + 1);
    }

    /// Handles the mail of one chunk, in order. Gives how much that was, or `None` if there is no more for now.
    pub(super) fn open_block_mail(&mut self, env: &mut Env<'_>) -> Option<usize> {
        let chunk = self.block_work.mailed.pop_first()?;
        if self.chunks.loaded(chunk).is_none() || self.land.index.get(&chunk).is_none_or(|entry| entry.mail.is_empty())
        {
            return Some(0);
        }
        let mail = std::mem::take(&mut self.entry_mut(chunk).mail);
        let (count, mut kept, mut is_early) = (mail.len(), Vec::new(), false);
        for letter in mail {
            let (at, from) = (
                BlockPos { chunk, index: letter.index },
                (letter.from != 0).then_some(EntityId::from_bits(letter.from)),
            );
            let handled = match is_early {
                true => Handled::TooEarly,
                false => self.run_block(at, Call::Message(from, &read_parcel(&letter.parcel)), letter.cause, env),
            };
            is_early = matches!(handled, Handled::TooEarly);
            match handled {
                Handled::Done => self.finish_block_letter(chunk, letter, None, env),
                Handled::Refused(reason) => {
                    self.finish_block_letter(chunk, letter, Some(Undelivered::Refused(reason)), env)
                }
                Handled::Panicked(reason) if from.is_some() => {
                    self.finish_block_letter(chunk, letter, Some(Undelivered::Unjudged(reason)), env)
                }
                // Its player's next input would wait for as long as the quarantine.
                Handled::Unable(reason) if letter.waiter.is_some() => {
                    self.finish_block_letter(chunk, letter, Some(Undelivered::Unjudged(reason)), env)
                }
                _ => kept.push(letter),
            }
        }
        // Its updates and timers are booked already, and there may be too many to look through for each letter.
        if !kept.is_empty() {
            let again = if is_early { self.tick } else { env.tick() + env.ticks_in(RETRY_AFTER) };
            self.block_work.retries.extend((!is_early).then_some((chunk, again)));
            self.block_work.book(chunk, again);
            self.entry_mut(chunk).mail.splice(..0, kept);
        }
        Some(count)
    }

    pub(super) fn finish_block_letter(
        &mut self,
        chunk: Patch,
        letter: v1::BlockLetter,
        why: Option<Undelivered>,
        env: &mut Env<'_>,
    ) {
        self.finish_block_letter_in(self.space, chunk, letter, why, env);
    }

    pub(super) fn finish_block_letter_in(
        &mut self,
        SpaceId(space): SpaceId,
        chunk: Patch,
        letter: v1::BlockLetter,
        why: Option<Undelivered>,
        env: &mut Env<'_>,
    ) {
        if let Some(why) = why {
            let to = v1::Party { id: 0, path: block_path(BlockPos { chunk, index: letter.index }.position()) };
            self.return_to(letter.from, v1::Returned { space, ..why.into_return(letter.parcel, to) }, env);
        }
        self.release_waiter(letter.waiter, env);
    }
}
