use super::*;
use proptest::prelude::*;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Update {
    number: usize,
    dyconit: u8,
    key: Option<u8>,
    weight: u8,
    time: u64,
}

struct AsTold;

impl Policy for AsTold {
    type Update = Update;
    type Dyconit = u8;
    type Key = u8;
    type Viewer = BTreeMap<u8, Bounds>;

    fn dyconit(&self, update: &Update) -> u8 {
        update.dyconit
    }
    fn key(&self, update: &Update) -> Option<u8> {
        update.key
    }
    fn weight(&self, update: &Update) -> f32 {
        update.weight.into()
    }
    fn bounds(&self, viewer: &Self::Viewer) -> impl Iterator<Item = (u8, Bounds)> {
        viewer.clone().into_iter()
    }
}

/// The paper's queue: one subscriber's unsent updates of one dyconit.
#[derive(Clone, Debug, Default)]
struct Naive(Vec<Update>);

impl Naive {
    fn must_send(&self, bounds: Bounds, now: u64) -> bool {
        self.0.iter().map(|update| f32::from(update.weight)).sum::<f32>() > bounds.numerical
            || self.0.iter().any(|update| bounds.staleness != u64::MAX && now - update.time >= bounds.staleness)
    }

    fn take_merged(&mut self) -> Vec<Update> {
        let all = std::mem::take(&mut self.0);
        let is_overwritten =
            |old: &Update| all.iter().any(|new| new.number > old.number && old.key.is_some() && new.key == old.key);
        all.iter().filter(|update| !is_overwritten(update)).copied().collect()
    }
}

#[derive(Clone, Debug)]
enum Step {
    Publish(u8, Option<u8>, u8),
    Subscribe(u8, BTreeMap<u8, Bounds>, u64),
    Unsubscribe(u8),
    Wait(u64),
}

fn bounds() -> impl Strategy<Value = Bounds> {
    let staleness = prop::sample::select(&[0, 2, 5, u64::MAX][..]);
    (staleness, prop::sample::select(&[0.0, 2.0, 5.0, f32::INFINITY][..])).prop_map(|(s, n)| Bounds::new(s, n))
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..3u8, prop::option::of(0..4u8), 0..3u8).prop_map(|(d, key, weight)| Step::Publish(d, key, weight)),
        2 => (0..4u8, prop::collection::btree_map(0..3u8, bounds(), 0..4), 0..2u64).prop_map(|(s, v, l)| Step::Subscribe(s, v, l)),
        1 => (0..4u8).prop_map(Step::Unsubscribe),
        4 => (0..3u64).prop_map(Step::Wait),
    ]
}

/// Times that lie either side of a move of the table's origin.
fn start() -> impl Strategy<Value = u64> {
    prop::sample::select(&[10, (1 << 29) - 30, 1 << 40, u64::MAX - 10_000][..])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_hub_sends_what_the_papers_queues_hold_and_never_later(mut now in start(), steps in prop::collection::vec(step(), 0..120)) {
        let mut hub = Hub::new(AsTold);
        let mut queues = BTreeMap::<(u8, u8), (Option<Bounds>, Naive)>::new();
        let mut newest = BTreeMap::new();
        for (number, step) in steps.into_iter().enumerate() {
            match step {
                Step::Publish(dyconit, key, weight) => {
                    let update = Update { number, dyconit, key, weight, time: now };
                    hub.publish(now, update);
                    for (_, (_, queue)) in queues.iter_mut().filter(|((_, d), (bounds, _))| *d == dyconit && bounds.is_some()) {
                        queue.0.push(update);
                    }
                }
                Step::Subscribe(subscriber, viewer, latency) => {
                    let mut new = Vec::new();
                    for dyconit in 0..3 {
                        let (bounds, _) = queues.entry((subscriber, dyconit)).or_default();
                        new.extend((bounds.is_none() && viewer.contains_key(&dyconit)).then_some(dyconit));
                        *bounds = viewer.get(&dyconit).map(|bounds| bounds.allowing_for(latency));
                    }
                    prop_assert_eq!(hub.subscribe(subscriber, &viewer, latency), new);
                }
                Step::Unsubscribe(subscriber) => {
                    hub.unsubscribe(&subscriber);
                    queues.retain(|(each, _), _| *each != subscriber);
                }
                Step::Wait(time) => now += time,
            }
            for batch in hub.flush(now) {
                for subscriber in batch.subscribers {
                    let (_, queue) = queues.get_mut(&(subscriber, batch.updates[0].dyconit)).unwrap();
                    prop_assert_eq!(&batch.updates, &queue.take_merged());
                    for update in batch.updates.iter().filter(|update| update.key.is_some()) {
                        prop_assert!(newest.insert((subscriber, update.key), update.number) < Some(update.number));
                    }
                }
            }
            for (bounds, queue) in queues.values() {
                prop_assert!(!queue.must_send(bounds.unwrap_or(Bounds::ZERO), now), "{queue:?} is beyond {bounds:?}");
            }
        }
        (0..4).for_each(|subscriber| hub.unsubscribe(&subscriber));
        prop_assert_eq!(hub.size(), (0, 0));
    }

    #[test]
    fn a_table_sends_exactly_when_the_papers_queues_do_or_at_its_period(
        mut now in start(),
        tiers in prop::collection::vec(bounds(), 1..4),
        phase in any::<u64>(),
        steps in prop::collection::vec((0..4usize, 0..3u8, 0..4u64, 0..3u64, 0..12u8), 0..200),
    ) {
        let mut table = Table::new(phase);
        let mut queues = Vec::<(Bounds, Vec<Naive>)>::new();
        for bounds in tiers {
            table.subscribe(bounds);
            if queues.iter().all(|(each, _)| *each != bounds) {
                queues.push((bounds, vec![Naive::default(); 4]));
            }
        }
        (0..4).for_each(|_| _ = table.push());
        for (row, weight, age, wait, replace) in steps {
            now += wait;
            if replace == 0 {
                table.swap_remove(row);
                table.push();
            }
            table.update(row, weight.into(), now - age);
            for (bounds, rows) in &mut queues {
                if replace == 0 {
                    rows.swap_remove(row);
                    rows.push(Naive::default());
                }
                rows[row].0.push(Update { number: 0, dyconit: 0, key: None, weight, time: now - age });
                let (due, has_period) = (table.flush(*bounds, now), bounds.numerical.is_infinite());
                for (row, queue) in rows.iter_mut().enumerate() {
                    let (is_sent, must_send) = (due.get(row) == Some(&true), queue.must_send(*bounds, now));
                    prop_assert!(is_sent == must_send || (is_sent && has_period && !queue.0.is_empty()), "{bounds:?}");
                    if is_sent {
                        queue.0.clear();
                    }
                }
            }
        }
    }
}

#[test]
fn a_busy_row_is_sent_once_a_period_at_the_tables_phase() {
    let (bounds, mut table) = (Bounds::staleness(20), Table::new(7));
    table.subscribe(bounds);
    table.push();
    let sent = (1..60).filter(|&now| {
        table.update(0, 1.0, now);
        table.flush(bounds, now) == [true]
    });
    assert_eq!(sent.collect::<Vec<_>>(), [13, 33, 53]);
}

#[test]
fn a_hurried_row_is_sent_whatever_the_bounds_while_anyone_takes_them() {
    let (bounds, mut table) = (Bounds::staleness(u64::MAX), Table::new(0));
    table.subscribe(bounds);
    table.subscribe(bounds);
    table.push();
    for expected in [&[true][..], &[]] {
        table.unsubscribe(bounds);
        table.hurry(0);
        assert_eq!(table.flush(bounds, 1 << 50), expected);
    }
}

#[test]
fn a_thousand_subscribers_with_equal_bounds_share_one_batch() {
    let mut hub = Hub::new(AsTold);
    (0..1000).for_each(|subscriber| drop(hub.subscribe(subscriber, &[(0, Bounds::numerical(2.5))].into(), 0)));
    let batches = (0..6).map(|number| {
        hub.publish(0, Update { number, dyconit: 0, key: Some(0), weight: 1, time: 0 });
        hub.flush(0).map(|batch| (batch.subscribers.len(), batch.updates.len())).collect::<Vec<_>>()
    });
    assert_eq!(batches.flatten().collect::<Vec<_>>(), [(1000, 1); 2]);
}
