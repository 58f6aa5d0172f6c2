//! Bounded inconsistency for game servers, after *Dyconits* (Donkervliet, Cuijpers and Iosup, ICDCS 2021).
//!
//! A [`Dyconit`] covers some items of state. Told which of them change and by how much, it says when each must be
//! sent, so that no subscriber's copy is further off than its [`Bounds`]. It holds no state itself, so updates to
//! one item merge: send the item as it is when it falls due. Subscribers with equal bounds share one queue.
//!
//! ```
//! use dyconit::{Bounds, Dyconit};
//!
//! let (near, far) = (Bounds::ZERO, Bounds::staleness(20));
//! let mut players = Dyconit::new(0);
//! players.subscribe(near);
//! players.subscribe(far);
//! let ann = players.push();
//!
//! players.update(ann, 0.15, 1);
//! let mut sent = Vec::new();
//! for now in 1..=20 {
//!     for bounds in [near, far] {
//!         players.flush(bounds, now, |item| sent.push((now, bounds, item)));
//!     }
//! }
//! assert_eq!(sent, [(1, near, ann), (20, far, ann)]);
//! ```

#![warn(missing_docs)]

/// How far a subscriber's copy of one item may be from the truth.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bounds {
    /// An update is sent once it is this old, in the caller's unit of time.
    pub staleness: u64,
    /// An item is sent once its unsent updates weigh more than this.
    pub numerical: f32,
}

impl Bounds {
    /// Every update is sent at once.
    pub const ZERO: Self = Self::new(0, 0.0);

    /// Both bounds. `u64::MAX` and `f32::INFINITY` switch one off; NaN counts as zero.
    pub const fn new(staleness: u64, numerical: f32) -> Self {
        Self { staleness, numerical: numerical.max(0.0) }
    }

    /// A bound on age alone.
    pub const fn staleness(staleness: u64) -> Self {
        Self::new(staleness, f32::INFINITY)
    }

    /// Bounds that satisfy both `self` and `other`.
    pub fn tightest(self, other: Self) -> Self {
        Self::new(self.staleness.min(other.staleness), self.numerical.min(other.numerical))
    }
}

/// What a queue owes for one item.
#[derive(Clone, Copy, Debug)]
struct Debt {
    weight: f32,
    /// When the oldest unsent update happened.
    since: u64,
}

#[derive(Debug)]
struct Queue {
    bounds: Bounds,
    subscribers: usize,
    debts: Vec<Option<Debt>>,
    /// Nothing is due before this, so most flushes look at no item.
    due: u64,
    /// The flush period in which this queue was last emptied.
    period: Option<u64>,
}

/// A unit of consistency: items, numbered like the elements of a `Vec`, and the queues that subscribers share.
#[derive(Debug)]
pub struct Dyconit {
    phase: u64,
    items: usize,
    queues: Vec<Queue>,
}

impl Dyconit {
    /// A queue with a staleness bound is emptied whenever `now + phase` reaches a multiple of that bound, which
    /// batches its items. Give dyconits different phases to spread their batches over time.
    pub fn new(phase: u64) -> Self {
        Self { phase, items: 0, queues: Vec::new() }
    }

    /// Adds an item that every subscriber is taken to know, and returns its number.
    pub fn push(&mut self) -> usize {
        self.queues.iter_mut().for_each(|queue| queue.debts.push(None));
        self.items += 1;
        self.items - 1
    }

    /// Removes an item, and gives its number to the last one.
    ///
    /// # Panics
    /// If there is no such item.
    pub fn swap_remove(&mut self, item: usize) {
        assert!(item < self.items, "no item {item} among {}", self.items);
        self.items -= 1;
        for queue in &mut self.queues {
            queue.debts.swap_remove(item);
        }
    }

    /// Adds a subscriber, who must be given the current state of every item.
    pub fn subscribe(&mut self, bounds: Bounds) {
        match self.queues.iter_mut().find(|queue| queue.bounds == bounds) {
            Some(queue) => queue.subscribers += 1,
            None => {
                let debts = vec![None; self.items];
                self.queues.push(Queue { bounds, subscribers: 1, debts, due: u64::MAX, period: None });
            }
        }
    }

    /// Removes a subscriber. A queue goes with its last one.
    pub fn unsubscribe(&mut self, bounds: Bounds) {
        self.queues.retain_mut(|queue| {
            queue.subscribers -= usize::from(queue.bounds == bounds);
            queue.subscribers > 0
        });
    }

    /// Notes that `item` changed by `weight` at `time`. A relay passes the time at which the change may first have
    /// happened upstream, and so spends only the slack that is left.
    ///
    /// # Panics
    /// If there is no such item.
    pub fn update(&mut self, item: usize, weight: f32, time: u64) {
        assert!(item < self.items, "no item {item} among {}", self.items);
        for queue in &mut self.queues {
            let debt = queue.debts[item].get_or_insert(Debt { weight: 0.0, since: time });
            debt.weight += weight;
            debt.since = debt.since.min(time);
            queue.due = queue.due.min(debt.due(queue.bounds));
        }
    }

    /// Calls `send`, in order of number, with each item that the subscribers with these bounds must get now.
    pub fn flush(&mut self, bounds: Bounds, now: u64, mut send: impl FnMut(usize)) {
        let Some(queue) = self.queues.iter_mut().find(|queue| queue.bounds == bounds) else { return };
        let period = now.wrapping_add(self.phase).checked_div(bounds.staleness).unwrap_or(now);
        let period_ended = queue.period.replace(period).is_some_and(|last| last != period);
        if now < queue.due && !(period_ended && queue.due < u64::MAX) {
            return;
        }
        queue.due = u64::MAX;
        for (item, slot) in queue.debts.iter_mut().enumerate() {
            let Some(due) = slot.map(|debt| debt.due(bounds)) else { continue };
            if period_ended || due <= now {
                *slot = None;
                send(item);
            } else {
                queue.due = queue.due.min(due);
            }
        }
    }
}

impl Debt {
    fn due(self, bounds: Bounds) -> u64 {
        if self.weight <= bounds.numerical { self.since.saturating_add(bounds.staleness) } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn sends(dyconit: &mut Dyconit, bounds: Bounds, now: u64) -> Vec<usize> {
        let mut items = Vec::new();
        dyconit.flush(bounds, now, |item| items.push(item));
        items
    }

    fn with_items(items: usize, phase: u64, bounds: Bounds) -> Dyconit {
        let mut dyconit = Dyconit::new(phase);
        dyconit.subscribe(bounds);
        for _ in 0..items {
            dyconit.push();
        }
        dyconit
    }

    #[test]
    fn a_busy_item_is_sent_once_a_period_at_the_dyconits_phase() {
        let bounds = Bounds::staleness(20);
        let mut dyconit = with_items(1, 7, bounds);
        let sent = (1..60).filter(|&now| {
            dyconit.update(0, 1.0, now);
            !sends(&mut dyconit, bounds, now).is_empty()
        });
        assert_eq!(sent.collect::<Vec<_>>(), [13, 33, 53]);
    }

    #[test]
    fn weights_count_for_each_item_alone() {
        let bounds = Bounds::new(u64::MAX, 0.16);
        let mut dyconit = with_items(2, 0, bounds);
        dyconit.update(0, 0.15, 1);
        dyconit.update(1, 0.15, 1);
        assert_eq!(sends(&mut dyconit, bounds, 1), []);
        dyconit.update(1, 0.15, 2);
        assert_eq!(sends(&mut dyconit, bounds, 2), [1]);
    }

    #[test]
    fn a_queue_lasts_as_long_as_any_of_its_subscribers() {
        let mut dyconit = with_items(1, 0, Bounds::ZERO);
        dyconit.subscribe(Bounds::ZERO);
        for expected in [vec![0], vec![]] {
            dyconit.unsubscribe(Bounds::ZERO);
            dyconit.update(0, 1.0, 1);
            assert_eq!(sends(&mut dyconit, Bounds::ZERO, 1), expected);
        }
    }

    proptest! {
        #[test]
        fn no_unsent_update_is_beyond_its_bounds(
            staleness in 0..8u64,
            numerical in 0..6u8,
            phase in any::<u64>(),
            steps in prop::collection::vec((0..4usize, 0..3u8, 0..4u64, 0..3u64, 0..12u8), 0..200),
        ) {
            let bounds = Bounds::new(staleness, numerical.into());
            let mut dyconit = with_items(4, phase, bounds);
            let mut unsent = vec![Vec::<(u8, u64)>::new(); 4];
            let mut now = 10;
            for (item, weight, age, wait, replace) in steps {
                now += wait;
                if replace == 0 {
                    dyconit.swap_remove(item);
                    dyconit.push();
                    unsent.swap_remove(item);
                    unsent.push(Vec::new());
                }
                dyconit.update(item, weight.into(), now - age);
                unsent[item].push((weight, now - age));
                for item in sends(&mut dyconit, bounds, now) {
                    prop_assert!(!std::mem::take(&mut unsent[item]).is_empty(), "sent an unchanged item");
                }
                for updates in &unsent {
                    prop_assert!(updates.iter().map(|update| update.0).sum::<u8>() <= numerical);
                    prop_assert!(updates.iter().all(|update| now - update.1 < staleness));
                }
            }
        }
    }
}
