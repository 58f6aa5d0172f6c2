//! Moves changes down the levels, a slice at a time and off the tick.
//!
//! The slices of a level take turns by key, so each has gathered changes for as long as it can. A change is then
//! written about five times for each level.

use super::levels::{Levels, Needs};
use crate::ledger::{Ledger, REREAD_DAMAGED_AFTER};
use bytes::Bytes;
use pvw_game::host::rows::{KeyRange, just_after};
use pvw_proto::v1;
use pvw_store::leaves::{self, Compaction, Leaf, Place, Rewrite};
use pvw_store::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use pvw_world::Time;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Of one compaction: the leaves' worth that it moves, and the leaves below that it writes anew.
const MOVED_LEAVES_MAX: u64 = 16;
const REWRITTEN_LEAVES_MAX: usize = 96;
const NEIGHBOURS_MAX: usize = 16;

#[derive(Debug)]
pub(super) struct Plan {
    prefix: String,
    /// The changes that it takes out of the journal.
    settled: Vec<v1::RowChange>,
    replaced: Vec<Place>,
}

/// A range whose changes are all taken to the lowest level, however much room those above have.
#[derive(Debug)]
struct Descent {
    range: KeyRange,
    level: u32,
    turn: Bytes,
    is_purge: bool,
}

/// Some changes of one level, in order.
struct Slice {
    changes: Vec<v1::RowChange>,
    /// None for level 0.
    leaves: Vec<Place>,
}

#[derive(Debug)]
pub(super) struct Compactor {
    pub requests: StoreRequests<Plan>,
    /// Where the next slice of each level starts.
    turns: BTreeMap<u32, Bytes>,
    descent: Option<Descent>,
    /// After damage.
    rests_until: Option<Time>,
}

/// `None` until its leaves have been read.
fn slice(levels: &Levels, level: u32, range: &KeyRange, bytes: u64, now: Time) -> Option<Slice> {
    let (mut left, needs) = (bytes.clamp(1, MOVED_LEAVES_MAX * levels.leaf_bytes() as u64), Needs::new(now));
    let mut fits = |size: u64| {
        let had_room = left > 0;
        left = left.saturating_sub(size);
        had_room
    };
    if level == 0 {
        let changes = levels.pending_in(range).take_while(|change| fits(leaves::bytes_of(change) as u64));
        return Some(Slice { changes: changes.collect(), leaves: Vec::new() });
    }
    let own = levels.leaves_in(level, range).take(MOVED_LEAVES_MAX as usize).take_while(|(_, leaf)| fits(leaf.size));
    let (leaves, opened): (_, Vec<_>) = own.map(|(place, leaf)| (place.clone(), levels.open(leaf, &needs))).unzip();
    let opened = opened.into_iter().collect::<Result<Vec<_>, _>>().ok()?;
    Some(Slice { changes: opened.iter().flat_map(|leaf| leaf.changes()).collect(), leaves })
}

/// Gives each change to the leaf of `level` that it falls to, as far as one compaction goes, and leaves the rest.
fn share_out(levels: &Levels, level: u32, changes: &mut Vec<v1::RowChange>, replaced: &mut Vec<Place>) -> Vec<Rewrite> {
    let (mut rewrites, mut is_neighbour) = (Vec::<Rewrite>::new(), None);
    let mut rest = std::mem::take(changes).into_iter().peekable();
    for _ in 0..REWRITTEN_LEAVES_MAX {
        let Some(first) = rest.peek() else { break };
        let target = levels.leaf_before(level, &first.key).or_else(|| levels.leaves_in(level, &KeyRange::ALL).next());
        let later = |(_, leaf): (_, &v1::TableLeaf)| KeyRange { from: just_after(&leaf.last).into(), ..KeyRange::ALL };
        let next = target.and_then(|target| levels.leaves_in(level, &later(target)).next()).map(|(place, _)| place);
        let own = std::iter::from_fn(|| rest.next_if(|change| next.is_none_or(|(_, first)| change.key < first)));
        let joins = is_neighbour.is_some() && is_neighbour == target.map(|(place, _)| place);
        if !(joins && rewrites.last().is_some_and(|last| last.old.len() < NEIGHBOURS_MAX)) {
            rewrites.push(Rewrite { level, old: Vec::new(), changes: Vec::new() });
        }
        if let Some(rewrite) = rewrites.last_mut() {
            rewrite.old.extend(target.map(|(_, leaf)| leaf.object.clone()));
            rewrite.changes.extend(own);
        }
        replaced.extend(target.map(|(place, _)| place.clone()));
        is_neighbour = next;
    }
    changes.extend(rest);
    rewrites
}

impl Compactor {
    pub fn new(requests: StoreRequests<Plan>) -> Self {
        Self { requests, turns: BTreeMap::new(), descent: None, rests_until: None }
    }

    /// Merges all levels, so that no leaf has a row that has been removed by now.
    pub fn purge(&mut self) {
        self.descent = Some(Descent { range: KeyRange::ALL, level: 0, turn: Bytes::new(), is_purge: true });
    }

    pub fn is_purging(&self) -> bool {
        self.descent.as_ref().is_some_and(|descent| descent.is_purge) || !self.requests.is_empty()
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.rests_until
    }

    pub fn advance(&mut self, levels: &Levels, ledger: &mut Ledger, now: Time) {
        self.requests.release(|request| matches!(request, Request::Compact(it) if ledger.may_write(&it.prefix)));
        self.rests_until.take_if(|until| *until <= now);
        if !self.requests.is_empty() || self.rests_until.is_some() {
            return;
        }
        if let Some(range) = levels.cluttered.take().filter(|_| self.descent.is_none()) {
            self.descent = Some(Descent { turn: range.from.clone(), range, level: 0, is_purge: false });
        }
        // Writers wait for the pending changes to go, and nobody waits for a descent.
        let is_pressed = levels.overfull().is_some_and(|(level, excess)| excess > levels.capacity(level));
        if self.descent.is_some() && !is_pressed {
            self.descend(levels, ledger, now);
        }
        if let Some((level, excess)) = levels.overfull().filter(|_| self.requests.is_empty()) {
            let turn = self.turns.entry(level).or_default();
            let later = KeyRange { from: turn.clone(), ..KeyRange::ALL };
            let has_later = levels.leaves_in(level, &later).next().is_some()
                || (level == 0 && levels.pending_in(&later).next().is_some());
            let bytes = excess + levels.capacity(0) / 4;
            match slice(levels, level, &if has_later { later } else { KeyRange::ALL }, bytes, now) {
                Some(slice) => *turn = start(&mut self.requests, levels, level, slice, ledger),
                None => self.pass_damage(levels, level, now),
            }
        }
    }

    /// A slice that cannot be read loses its turn.
    fn pass_damage(&mut self, levels: &Levels, level: u32, now: Time) {
        let turn = self.turns.entry(level).or_default();
        let next =
            levels.leaves_in(level, &KeyRange { from: turn.clone(), ..KeyRange::ALL }).take(MOVED_LEAVES_MAX as usize);
        if levels.cache().has_damage() {
            *turn = next.last().map_or_else(Bytes::new, |(_, leaf)| just_after(&leaf.last).into());
            self.rests_until = Some(now + REREAD_DAMAGED_AFTER / 20);
        }
    }

    fn descend(&mut self, levels: &Levels, ledger: &mut Ledger, now: Time) {
        while let Some(Descent { range, level, turn, .. }) =
            self.descent.as_mut().filter(|it| it.level < levels.depth())
        {
            let rest = KeyRange { from: turn.clone(), to: range.to.clone() };
            match slice(levels, *level, &rest, u64::MAX, now) {
                Some(slice) if slice.changes.is_empty() => (*level, *turn) = (*level + 1, range.from.clone()),
                Some(slice) => return *turn = start(&mut self.requests, levels, *level, slice, ledger),
                None => return,
            }
        }
        self.descent = None;
    }

    pub fn handle(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        levels: &mut Levels,
        ledger: &mut Ledger,
        now: Time,
    ) {
        match self.requests.handle(now, ticket, result) {
            Some((plan, Ok(Reply::Compacted(written)))) if !ledger.is_stopped() => {
                install(plan, written, levels, ledger, now)
            }
            Some((plan, outcome)) => {
                ledger.abandon_object(plan.prefix);
                // Reading it names it to operators, until it is whole.
                if let Some(name) = outcome.as_ref().err().and_then(StoreError::damaged_object) {
                    let _ = levels.cache().get(name, now);
                }
                (levels.is_obstructed, self.rests_until) = (true, Some(now + REREAD_DAMAGED_AFTER / 20));
                self.descent.iter_mut().for_each(|it| (it.level, it.turn) = (0, it.range.from.clone()));
            }
            None => {}
        }
    }
}

/// Gives the key at which the level's next slice starts.
fn start(requests: &mut StoreRequests<Plan>, levels: &Levels, level: u32, slice: Slice, ledger: &mut Ledger) -> Bytes {
    let Slice { changes: mut rest, leaves: mut replaced } = slice;
    let mut rewrites = share_out(levels, level + 1, &mut rest, &mut replaced);
    let moved = || rewrites.iter().flat_map(|rewrite| &rewrite.changes);
    let turn = moved().next_back().map_or_else(Bytes::new, |last| just_after(&last.key).into());
    let settled = if level == 0 { moved().cloned().collect() } else { Vec::new() };
    if level > 0 && !rest.is_empty() {
        rewrites.push(Rewrite { level, old: Vec::new(), changes: rest });
    }
    let (prefix, leaf_bytes) = (names::table_leaves(ledger.id(), &ledger.next_object_mark()), levels.leaf_bytes());
    let old_bytes: u64 =
        replaced.iter().filter_map(|(level, first)| Some(levels.leaf_before(*level, first)?.1.size)).sum();
    let new_bytes: usize = rewrites.iter().flat_map(|rewrite| &rewrite.changes).map(leaves::bytes_of).sum();
    // A stored change can be a quarter smaller than what it counts as.
    let parts_max = (2 * old_bytes + new_bytes as u64) / leaf_bytes as u64 + rewrites.len() as u64;
    ledger.plan_objects(&prefix, parts_max);
    let compaction = Compaction { rewrites: rewrites.into(), prefix: prefix.clone(), leaf_bytes };
    requests.hold(Plan { prefix, settled, replaced }, Request::Compact(compaction));
    turn
}

/// The next record names the new leaves in place of the old.
fn install(plan: Plan, written: Vec<(String, Arc<Leaf>)>, levels: &mut Levels, ledger: &mut Ledger, now: Time) {
    let old = Vec::from_iter(plan.replaced.into_iter().filter_map(|place| Some((levels.remove_leaf(&place)?, place))));
    plan.settled.iter().for_each(|change| levels.settle(change));
    // A handler that has waited for the old leaves would otherwise start over.
    let in_use = Vec::from_iter(old.iter().filter(|(leaf, _)| levels.cache().has(&leaf.object)));
    let obsolete = Vec::from_iter(old.iter().map(|(leaf, _)| leaf.object.clone()));
    levels.cache().note_new_root(&obsolete);
    for (name, leaf) in written {
        let Some((place, reference)) = leaf.reference(name.clone()) else { continue };
        if in_use
            .iter()
            .any(|(old, (level, first))| *level == place.0 && *first <= reference.last && place.1 <= old.last)
        {
            levels.cache().insert(name, leaf, now);
        }
        levels.add_leaf(place, reference);
    }
    levels.is_obstructed = false;
    ledger.keep_object(&plan.prefix);
    ledger.delete_after_commit(obsolete);
    ledger.store_time();
}
