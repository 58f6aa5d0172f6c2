//! Checks that each hit of the fight is heard once by those who are near it, and by nobody else.
//!
//! A hit has no number. So for each listener and attacker, it counts those that must and that may have been heard.

use super::{Faults, SURE_TICKS};
use crate::truth::Truth;
use pvw_sandbox::fight::ATTACK_METRES;
use pvw_world::EntityId;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A hit is told and heard at two moments, between which both walk on.
const UNSURE_METRES: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    must: u64,
    may: u64,
    heard: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Hits {
    people: FxHashMap<EntityId, usize>,
    /// They are checked for all hits, and any other bot for its own.
    watchers: Vec<usize>,
    is_watcher: Vec<bool>,
    avatars: Vec<EntityId>,
    /// Each attacker, and the ticks of its input and of the reply.
    told: VecDeque<(usize, u64, u64)>,
    /// By listener and attacker.
    counts: FxHashMap<(usize, usize), Counts>,
}

impl Hits {
    pub fn new(people: usize) -> Self {
        Self { is_watcher: vec![false; people], avatars: vec![EntityId::default(); people], ..Self::default() }
    }

    pub fn note_avatar(&mut self, person: usize, avatar: EntityId) {
        self.people.insert(avatar, person);
        self.avatars[person] = avatar;
    }

    pub(super) fn note_watcher(&mut self, person: usize) {
        if !std::mem::replace(&mut self.is_watcher[person], true) {
            self.watchers.push(person);
        }
    }

    pub fn note_told(&mut self, attacker: usize, sent: u64, answered: u64) {
        self.told.push_back((attacker, sent, answered));
    }

    pub fn note_heard(&mut self, listener: usize, by: EntityId) {
        if (self.is_watcher[listener] || self.avatars[listener] == by)
            && let Some(&attacker) = self.people.get(&by)
        {
            self.counts.entry((listener, attacker)).or_default().heard += 1;
        }
    }

    /// Judges those that were answered by `tick`.
    pub(super) fn judge(&mut self, tick: u64, truths: &[Truth]) {
        while let Some((attacker, sent, answered)) = self.told.pop_front_if(|&mut (.., answered)| answered <= tick) {
            let (first, last) = (sent.saturating_sub(1), answered + SURE_TICKS / 2);
            let own = (!self.is_watcher[attacker]).then_some(attacker);
            for listener in self.watchers.iter().copied().chain(own) {
                let [from, to] = [&truths[attacker], &truths[listener]];
                let walked = from.walked(first, last) + to.walked(first, last) + UNSURE_METRES;
                let is_known = [from, to].iter().all(|truth| truth.covers(first, last) && truth.remembers(first));
                let apart = from.at(first).zip(to.at(first)).map(|(from, to)| from.metres().distance(to.metres()));
                let apart = apart.filter(|_| is_known);
                if apart.is_none_or(|apart| apart - walked <= ATTACK_METRES) {
                    let counts = self.counts.entry((listener, attacker)).or_default();
                    counts.may += 1;
                    counts.must += u64::from(apart.is_some_and(|apart| apart + walked <= ATTACK_METRES));
                }
            }
        }
    }

    /// One whose last attacks have had no reply may have been heard more often.
    pub(super) fn finish(&mut self, is_settled: impl Fn(usize) -> bool, faults: &mut Faults) {
        for ((_, attacker), Counts { must, may, heard }) in self.counts.drain() {
            faults.lost += must.saturating_sub(heard);
            faults.duplicated += heard.saturating_sub(may + u64::from(!is_settled(attacker)));
        }
    }
}
