//! The loops that run for every entity in every tick: `cargo bench -p pvw-feed`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use pvw_feed::*;
use pvw_world::{DVec3, EntityId, GridPoint, PackedOrientation, Patch, PatchRect, Tick};
use std::hint::black_box;
use std::time::{Duration, Instant};

const PLAYERS: u64 = 3000;
const SIDE_METRES: f64 = 128.0;
const CENTRE: Patch = Patch { x: 4, z: 4 };

/// Walkers who bounce off the sides of a square, and one reader of them.
struct Crowd {
    publisher: Publisher,
    walkers: Vec<(Handle, DVec3, DVec3)>,
    interest: Interest,
    tick: Tick,
    batches: Vec<u8>,
}

impl Crowd {
    fn new(policy: &str) -> Self {
        let (mut publisher, mut rng) = (Publisher::default(), fastrand::Rng::with_seed(1));
        let walker = |id| {
            let position = DVec3::new(rng.f64(), 0.0, rng.f64()) * SIDE_METRES;
            let (sin, cos) = (rng.f64() * std::f64::consts::TAU).sin_cos();
            let snapshot = EntitySnapshot {
                id: EntityId::from_bits(id),
                handoffs: 0,
                point: GridPoint::nearest(position),
                orientation: PackedOrientation(0),
                appearance: Appearance::new("player", &id.to_string(), Default::default()),
            };
            (publisher.insert(snapshot), position, DVec3::new(sin, 0.0, cos) * 0.15)
        };
        let walkers = (0..PLAYERS).map(walker).collect();
        let plan =
            Plan::new(&**Policies::default().get(policy).expect("it is built in"), 0, 8, Duration::from_millis(50));
        let (interest, mut batches) = (Interest::of(plan.view(CENTRE)), Vec::new());
        publisher.publish(Tick(0));
        publisher.write(&Interest::default(), &interest, &mut batches);
        Self { publisher, walkers, interest, tick: Tick(0), batches }
    }

    fn walk(&mut self) {
        self.tick = self.tick + 1;
        for (handle, position, step) in &mut self.walkers {
            if !(0.0..SIDE_METRES).contains(&position.x) || !(0.0..SIDE_METRES).contains(&position.z) {
                *step = -*step;
            }
            *position += *step;
            self.publisher.set_point(*handle, GridPoint::nearest(*position), Delay::Within(self.tick, Tier::ZERO));
        }
    }

    fn encode(&mut self) {
        self.batches.clear();
        self.publisher.publish(self.tick);
        self.publisher.write(&self.interest, &self.interest, &mut self.batches);
    }

    /// Times `part` alone, in each of so many ticks.
    fn time(&mut self, ticks: u64, mut part: impl FnMut(&mut Self), mut rest: impl FnMut(&mut Self)) -> Duration {
        let tick = |_| {
            rest(self);
            let started = Instant::now();
            part(self);
            started.elapsed()
        };
        (0..ticks).map(tick).sum()
    }
}

struct Discard;

impl Sink for Discard {
    fn enter(&mut self, _: EntitySnapshot) -> Claim {
        Claim { index: 0, serial: 0 }
    }
    fn cross(&mut self, _: Placing) -> Option<(Claim, ComponentList)> {
        Some((Claim { index: 0, serial: 0 }, ComponentList::EMPTY))
    }
    fn moved(&mut self, moves: &[Move], _: Tier) {
        black_box(moves);
    }
    fn changed(&mut self, _: Claim, _: Restyle, _: Tier) {}
    fn leave(&mut self, _: Claim, _: Departure) {}
}

fn hot_loops(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("3000 walkers");
    group.throughput(Throughput::Elements(PLAYERS));
    let mut crowd = Crowd::new("zero");
    let quantise = |&(_, position, _): &(Handle, DVec3, DVec3)| _ = black_box(GridPoint::nearest(position));
    group.bench_function("quantise", |bencher| bencher.iter(|| crowd.walkers.iter().for_each(quantise)));
    group.bench_function("move", |bencher| bencher.iter_custom(|ticks| crowd.time(ticks, Crowd::walk, Crowd::encode)));
    for policy in ["zero", "is", "graded"] {
        let mut crowd = Crowd::new(policy);
        group.bench_function(format!("encode {policy}"), |bencher| {
            bencher.iter_custom(|ticks| crowd.time(ticks, Crowd::encode, Crowd::walk))
        });
    }

    let (mut crowd, mut reader, mut found) = (Crowd::new("zero"), FeedReader::default(), Vec::new());
    let mut decode = |crowd: &mut Crowd| reader.read(&crowd.batches, &mut Discard).expect("it was just written");
    decode(&mut crowd);
    let step = |crowd: &mut Crowd| {
        crowd.walk();
        crowd.encode();
    };
    group.bench_function("decode zero", |bencher| bencher.iter_custom(|ticks| crowd.time(ticks, &mut decode, step)));
    let mut nearest = |&(handle, ..): &(Handle, DVec3, DVec3)| {
        crowd.publisher.nearest(handle, (PatchRect::around(CENTRE, 8), 0), 5, black_box(&mut found));
    };
    group.bench_function("nearest five", |bencher| bencher.iter(|| crowd.walkers.iter().for_each(&mut nearest)));
}

criterion_group!(benches, hot_loops);
criterion_main!(benches);
