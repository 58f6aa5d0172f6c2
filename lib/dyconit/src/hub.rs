//! Dyconits by name, which hold their updates and know their subscribers.

use crate::{Bounds, Table};
use std::collections::{BTreeMap, BTreeSet};

/// All that a [`Hub`] knows of the game.
pub trait Policy {
    /// What is sent.
    type Update: Clone;
    /// Names a dyconit: a chunk, a player, the whole world.
    type Dyconit: Ord + Clone;
    /// Names a piece of state that updates overwrite, such as one player's position.
    type Key: Ord + Clone;
    /// What a subscriber's bounds depend on, such as where they are.
    type Viewer;

    /// The dyconit that an update belongs to.
    fn dyconit(&self, update: &Self::Update) -> Self::Dyconit;

    /// An update replaces any unsent one that has its key. One with no key is an event, and is never merged away.
    fn key(&self, update: &Self::Update) -> Option<Self::Key>;

    /// How much it adds to the numerical error.
    fn weight(&self, update: &Self::Update) -> f32;

    /// The dyconits that a viewer takes. If one is named twice, the tightest bounds hold.
    fn bounds(&self, viewer: &Self::Viewer) -> impl Iterator<Item = (Self::Dyconit, Bounds)>;
}

/// Updates of one dyconit that several subscribers need alike, so they can be encoded once.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Batch<S, U> {
    /// In order.
    pub subscribers: Vec<S>,
    /// Oldest first.
    pub updates: Vec<U>,
}

/// Subscribers with equal bounds, by the number of the first update that they lack. It differs only for newcomers.
type Queue<S> = BTreeMap<u64, BTreeSet<S>>;

struct Dyconit<S, P: Policy> {
    /// Of one row, with a subscriber for each queue.
    table: Table,
    queues: Vec<(Bounds, Queue<S>)>,
    /// By number.
    unsent: BTreeMap<u64, (Option<P::Key>, P::Update)>,
}

/// Routes updates to subscribers of type `S`, as late as their bounds allow.
pub struct Hub<S, P: Policy> {
    /// After changing it, [`subscribe`](Self::subscribe) everyone again.
    pub policy: P,
    dyconits: BTreeMap<P::Dyconit, Dyconit<S, P>>,
    subscriptions: BTreeMap<S, BTreeMap<P::Dyconit, Bounds>>,
    /// Where the unsent update with each key is.
    latest: BTreeMap<P::Key, (P::Dyconit, u64)>,
    /// The dyconits that have unsent updates.
    owing: BTreeSet<P::Dyconit>,
    /// What cannot wait for its bounds, and goes out with the next flush.
    ready: Vec<Batch<S, P::Update>>,
    published: u64,
    made: u64,
}

impl<S: Ord + Clone, P: Policy> Hub<S, P> {
    /// With no subscribers.
    pub fn new(policy: P) -> Self {
        let (dyconits, subscriptions, latest, owing, ready) = Default::default();
        Self { policy, dyconits, subscriptions, latest, owing, ready, published: 0, made: 0 }
    }

    /// Gives a subscriber the bounds that the policy has for `viewer`, less its `latency`, in place of any it had.
    /// Round the latency, since only equal bounds share a queue.
    ///
    /// Where its bounds change or end, it gets what it was owed at the next flush. Returns the dyconits that are new
    /// to it: send it their present state, after that flush.
    pub fn subscribe(&mut self, subscriber: S, viewer: &P::Viewer, latency: u64) -> Vec<P::Dyconit> {
        let mut wanted = BTreeMap::<_, Bounds>::new();
        for (name, bounds) in self.policy.bounds(viewer) {
            let bounds = bounds.allowing_for(latency);
            wanted.entry(name).and_modify(|all| *all = all.tightest(bounds)).or_insert(bounds);
        }
        let before = self.subscriptions.remove(&subscriber).unwrap_or_default();
        for (name, &bounds) in wanted.iter().filter(|&(name, bounds)| before.get(name) != Some(bounds)) {
            self.join(&subscriber, name, bounds);
        }
        for (name, &bounds) in before.iter().filter(|&(name, bounds)| wanted.get(name) != Some(bounds)) {
            let updates = self.leave(&subscriber, name, bounds);
            if !updates.is_empty() {
                self.ready.push(Batch { subscribers: vec![subscriber.clone()], updates });
            }
        }
        let new = wanted.keys().filter(|name| !before.contains_key(name)).cloned().collect();
        self.subscriptions.insert(subscriber, wanted);
        new
    }

    /// It is sent nothing more.
    pub fn unsubscribe(&mut self, subscriber: &S) {
        for (name, bounds) in self.subscriptions.remove(subscriber).unwrap_or_default() {
            self.leave(subscriber, &name, bounds);
        }
        self.ready.retain_mut(|batch| {
            batch.subscribers.retain(|each| each != subscriber);
            !batch.subscribers.is_empty()
        });
    }

    /// Queues an update for those who take its dyconit.
    pub fn publish(&mut self, now: u64, update: P::Update) {
        let (name, key) = (self.policy.dyconit(&update), self.policy.key(&update));
        if let Some((holder, number)) = key.as_ref().and_then(|key| self.latest.remove(key)) {
            if holder != name {
                // Sent later, the old update would undo the new one.
                self.send(&holder, |_, _| true);
            } else if let Some(dyconit) = self.dyconits.get_mut(&name) {
                dyconit.unsent.remove(&number);
            }
        }
        let Some(dyconit) = self.dyconits.get_mut(&name) else { return };
        dyconit.table.update(0, self.policy.weight(&update), now);
        self.latest.extend(key.clone().map(|key| (key, (name.clone(), self.published))));
        dyconit.unsent.insert(self.published, (key, update));
        self.owing.insert(name);
        self.published += 1;
    }

    /// What must be sent now. Send the batches in order.
    pub fn flush(&mut self, now: u64) -> impl Iterator<Item = Batch<S, P::Update>> + use<S, P> {
        for name in self.owing.clone() {
            self.send(&name, |table, bounds| !table.flush(bounds, now).is_empty());
        }
        std::mem::take(&mut self.ready).into_iter()
    }

    /// How many dyconits there are, and how many updates they hold.
    pub fn size(&self) -> (usize, usize) {
        (self.dyconits.len(), self.dyconits.values().map(|dyconit| dyconit.unsent.len()).sum())
    }

    fn join(&mut self, subscriber: &S, name: &P::Dyconit, bounds: Bounds) {
        let Dyconit { table, queues, .. } = self.dyconits.entry(name.clone()).or_insert_with(|| {
            // A large odd step spreads the phases, whatever the unit of time.
            let mut table = Table::new(self.made.wrapping_mul(0x9e37_79b9) % (1 << 32));
            self.made += 1;
            table.push();
            Dyconit { table, queues: Vec::new(), unsent: BTreeMap::new() }
        });
        let index = queues.iter().position(|(each, _)| *each == bounds).unwrap_or_else(|| {
            table.subscribe(bounds);
            queues.push((bounds, Queue::new()));
            queues.len() - 1
        });
        queues[index].1.entry(self.published).or_default().insert(subscriber.clone());
    }

    /// Returns what it was owed.
    fn leave(&mut self, subscriber: &S, name: &P::Dyconit, bounds: Bounds) -> Vec<P::Update> {
        let Some(Dyconit { table, queues, unsent }) = self.dyconits.get_mut(name) else { return Vec::new() };
        let mut owed = Vec::new();
        for (_, queue) in queues.iter_mut().filter(|(each, _)| *each == bounds) {
            queue.retain(|&first, subscribers| {
                if subscribers.remove(subscriber) {
                    owed = updates_from(unsent, first);
                }
                !subscribers.is_empty()
            });
        }
        queues.extract_if(.., |(_, queue)| queue.is_empty()).for_each(|(bounds, _)| table.unsubscribe(bounds));
        self.forget_sent(name);
        owed
    }

    fn send(&mut self, name: &P::Dyconit, mut is_due: impl FnMut(&mut Table, Bounds) -> bool) {
        let Some(Dyconit { table, queues, unsent }) = self.dyconits.get_mut(name) else { return };
        for (_, queue) in queues.iter_mut().filter(|(bounds, _)| is_due(table, *bounds)) {
            let mut everyone = BTreeSet::new();
            for (first, mut subscribers) in std::mem::take(queue) {
                let updates = updates_from(unsent, first);
                if !updates.is_empty() {
                    self.ready.push(Batch { subscribers: subscribers.iter().cloned().collect(), updates });
                }
                everyone.append(&mut subscribers);
            }
            queue.insert(self.published, everyone);
        }
        self.forget_sent(name);
    }

    fn forget_sent(&mut self, name: &P::Dyconit) {
        let Some(Dyconit { queues, unsent, .. }) = self.dyconits.get_mut(name) else { return };
        let needed = queues.iter().filter_map(|(_, queue)| queue.keys().next().copied()).min();
        let kept = unsent.split_off(&needed.unwrap_or(u64::MAX));
        for (number, (key, _)) in std::mem::replace(unsent, kept) {
            if let Some(key) = key.filter(|key| self.latest.get(key).is_some_and(|(_, latest)| *latest == number)) {
                self.latest.remove(&key);
            }
        }
        if unsent.is_empty() {
            self.owing.remove(name);
        }
        if needed.is_none() {
            self.dyconits.remove(name);
        }
    }
}

fn updates_from<K, U: Clone>(unsent: &BTreeMap<u64, (K, U)>, first: u64) -> Vec<U> {
    unsent.range(first..).map(|(_, (_, update))| update.clone()).collect()
}
