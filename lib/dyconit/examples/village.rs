//! 200 villagers walk in circles for ten seconds. How many updates does each of the paper's policies send?

use dyconit::{Bounds, Hub, Policy};

const VILLAGERS: usize = 200;
const TICK_MS: u64 = 50;
const STEP_METRES: f32 = 0.15;
const FRIENDS: usize = 5;

#[derive(Clone)]
struct Moved {
    villager: usize,
    #[allow(dead_code, reason = "a real server would send it")]
    to: [f32; 2],
}

/// A dyconit for each villager. Everyone follows a few friends exactly, and the rest within `others`.
struct InterestSet {
    others: Bounds,
}

impl Policy for InterestSet {
    type Update = Moved;
    type Dyconit = usize;
    type Key = usize;
    type Viewer = usize;

    fn dyconit(&self, update: &Moved) -> usize {
        update.villager
    }

    fn key(&self, update: &Moved) -> Option<usize> {
        Some(update.villager)
    }

    fn weight(&self, _: &Moved) -> f32 {
        STEP_METRES
    }

    fn bounds(&self, viewer: &usize) -> impl Iterator<Item = (usize, Bounds)> {
        let bounds = |nth| if nth <= FRIENDS { Bounds::ZERO } else { self.others };
        (1..VILLAGERS).map(move |nth| ((viewer + nth) % VILLAGERS, bounds(nth)))
    }
}

fn updates_sent(others: Bounds) -> usize {
    let mut hub = Hub::new(InterestSet { others });
    for villager in 0..VILLAGERS {
        hub.subscribe(villager, &villager, 0);
    }
    let tick = |tick: u64| {
        for villager in 0..VILLAGERS {
            let radius = 5.0 + villager as f32;
            let (sin, cos) = (tick as f32 * STEP_METRES / radius).sin_cos();
            hub.publish(tick * TICK_MS, Moved { villager, to: [radius * cos, radius * sin] });
        }
        // A server would encode each batch once here, and write it to each of its subscribers.
        hub.flush(tick * TICK_MS).map(|batch| batch.subscribers.len() * batch.updates.len()).sum::<usize>()
    };
    (0..200).map(tick).sum()
}

fn percent_saved(others: Bounds) -> usize {
    100 - 100 * updates_sent(others) / updates_sent(Bounds::ZERO)
}

fn main() {
    println!("zero sends {} updates", updates_sent(Bounds::ZERO));
    println!("isn saves {} %", percent_saved(Bounds::numerical(0.16)));
    println!("is saves {} %", percent_saved(Bounds::staleness(1000)));
}

#[test]
fn the_savings_are_the_papers() {
    assert_eq!([Bounds::numerical(0.16), Bounds::staleness(1000)].map(percent_saved), [49, 93]);
}
