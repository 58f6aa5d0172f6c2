//! The components with bounds of one patch, and a feed of them for each tier and distance that anyone takes.

use super::Delay;
use crate::batch::{FROM_NEIGHBOUR, UNSHOWN};
use crate::interest::Terms;
use crate::wire::Put;
use crate::{ComponentList, Readers};
use pvw_world::Tick;

/// Changes to some slots.
#[derive(Debug, Default)]
pub(super) struct Changes {
    count: u64,
    bytes: Vec<u8>,
}

impl Changes {
    /// `neighbour` is what the reader has in the slot before. An entity mostly has the same components as that.
    fn push(&mut self, slot: usize, flags: u32, [neighbour, from, to]: [&ComponentList; 3]) {
        let is_like_neighbour = from.is_empty() && !neighbour.is_empty() && !to.is_empty();
        self.count += 1;
        self.bytes.unsigned((slot as u64) << 2 | u64::from(flags | if is_like_neighbour { FROM_NEIGHBOUR } else { 0 }));
        to.write_change(if is_like_neighbour { neighbour } else { from }, &mut self.bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.unsigned(self.count);
        out.raw(&self.bytes);
    }
}

/// What one slot's unsent changes weigh, and when they must be sent.
#[derive(Clone, Copy, Debug)]
struct Debt {
    weight: f32,
    due: Tick,
}

impl Debt {
    const AT_ONCE: Self = Self { weight: 0.0, due: Tick(0) };
}

#[derive(Debug)]
struct Feed {
    terms: Terms,
    told: Vec<ComponentList>,
    debts: Vec<Option<Debt>>,
    /// This tick's. `None` in the tick that opened the feed, when nobody can have the last.
    changes: Option<Changes>,
    /// For those who come to it in this tick, by the feed that they come from.
    entrances: Vec<(Option<usize>, Changes)>,
    is_read: bool,
}

fn before(lists: &[ComponentList], slot: usize) -> &ComponentList {
    slot.checked_sub(1).map_or(const { &ComponentList::EMPTY }, |last| &lists[last])
}

#[derive(Debug)]
pub(super) struct BoundedFeeds {
    readers: Readers,
    truth: Vec<ComponentList>,
    feeds: Vec<Feed>,
}

impl BoundedFeeds {
    pub fn new(readers: Readers, slots: usize) -> Self {
        Self { readers, truth: vec![ComponentList::EMPTY; slots], feeds: Vec::new() }
    }

    pub fn push(&mut self, list: ComponentList) {
        for feed in &mut self.feeds {
            feed.told.push(ComponentList::EMPTY);
            feed.debts.push((!list.within(feed.terms.distance).is_empty()).then_some(Debt::AT_ONCE));
        }
        self.truth.push(list);
    }

    pub fn swap_remove(&mut self, slot: usize) {
        for feed in &mut self.feeds {
            feed.told.swap_remove(slot);
            feed.debts.swap_remove(slot);
        }
        self.truth.swap_remove(slot);
    }

    pub fn change(&mut self, slot: usize, list: ComponentList, delay: Delay, tick: Tick) {
        for bounds in list.changed_bounds(&self.truth[slot]) {
            // A proxy cannot know the weight of what a cell has held back.
            let may_wait = self.readers == Readers::Clients || bounds.weight == 0.0;
            let since = delay.since(tick).filter(|_| may_wait);
            for Feed { terms, debts, .. } in self.feeds.iter_mut().filter(|feed| feed.terms.distance <= bounds.reach) {
                let staleness = bounds.staleness.min(terms.tier.staleness);
                let due = Tick(since.map_or(0, |since| since.0.saturating_add(staleness)));
                let debt = debts[slot].get_or_insert(Debt { weight: 0.0, due });
                *debt = Debt { weight: debt.weight + bounds.weight, due: debt.due.min(due) };
            }
        }
        self.truth[slot] = list;
    }

    pub fn publish(&mut self, tick: Tick) {
        self.feeds.retain_mut(|feed| std::mem::take(&mut feed.is_read));
        for Feed { terms, told, debts, changes, entrances, .. } in &mut self.feeds {
            let changes = changes.get_or_insert_default();
            changes.count = 0;
            changes.bytes.clear();
            entrances.clear();
            for (slot, debt) in debts.iter_mut().enumerate() {
                // It is sent even if it is back at what was told, since a reader may have been shown what came between.
                if debt.take_if(|debt| debt.due <= tick || debt.weight > terms.tier.numerical).is_some() {
                    let now = self.truth[slot].within(terms.distance);
                    changes.push(slot, 0, [before(told, slot), &told[slot], &now]);
                    told[slot] = now;
                }
            }
        }
    }

    /// One that was open at the last tick.
    pub fn running(&self, terms: Terms) -> Option<usize> {
        self.feeds.iter().position(|feed| feed.terms == terms && feed.changes.is_some())
    }

    pub fn is_held_back(&self, slot: usize, terms: Terms) -> bool {
        self.feeds.iter().any(|feed| feed.terms == terms && feed.debts[slot].is_some())
    }

    /// This tick's, for a reader that had these terms at the last.
    pub fn changes(&self, had: Terms) -> Option<&Changes> {
        self.feeds[self.running(had)?].changes.as_ref().filter(|changes| !changes.is_empty())
    }

    /// Keeps a feed open for a reader, and gives what brings it there from the terms that it `had`, or from nothing.
    pub fn enter(&mut self, had: Option<Terms>, terms: Terms) -> Option<&Changes> {
        let from = had.and_then(|had| self.running(had));
        let to = self.feeds.iter().position(|feed| feed.terms == terms).unwrap_or_else(|| {
            let (told, debts) = (self.within(terms.distance), vec![None; self.truth.len()]);
            self.feeds.push(Feed { terms, told, debts, changes: None, entrances: Vec::new(), is_read: true });
            self.feeds.len() - 1
        });
        self.feeds[to].is_read = true;
        if from == Some(to) {
            return None;
        }
        if self.feeds[to].entrances.iter().all(|(known, _)| *known != from) {
            let entrance = self.entrance(from.map(|from| &self.feeds[from]), &self.feeds[to]);
            self.feeds[to].entrances.push((from, entrance));
        }
        let (_, entrance) = self.feeds[to].entrances.iter().find(|(known, _)| *known == from)?;
        (!entrance.is_empty()).then_some(entrance)
    }

    fn within(&self, distance: u32) -> Vec<ComponentList> {
        self.truth.iter().map(|list| list.within(distance)).collect()
    }

    /// Shows the truth, so that nothing steps back, and then sets the bases that the feed's next changes build on.
    fn entrance(&self, from: Option<&Feed>, to: &Feed) -> Changes {
        let (truth, mut changes) = (self.within(to.terms.distance), Changes::default());
        for (slot, now) in truth.iter().enumerate() {
            let had = from.map_or(const { &ComponentList::EMPTY }, |from| &from.told[slot]);
            if had != now || from.is_some_and(|from| from.debts[slot].is_some()) {
                changes.push(slot, 0, [before(&truth, slot), had, now]);
            }
        }
        for (slot, (now, told)) in truth.iter().zip(&to.told).enumerate().filter(|(_, (now, told))| now != told) {
            changes.push(slot, UNSHOWN, [before(&to.told, slot), now, told]);
        }
        changes
    }
}
