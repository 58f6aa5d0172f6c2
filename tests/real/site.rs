//! Builders who keep edits in flight, and remember which were committed.

use super::*;
use pvw_client::{Client, Event};
use pvw_sandbox::{Input, Join, Sandbox};
use pvw_world::{DVec3, Pose};
use std::collections::BTreeMap;

pub type Blocks = BTreeMap<[i64; 3], String>;

/// Walks across x = 0, and keeps edits to both sides of it in flight.
pub struct Builder {
    client: Client<Sandbox>,
    height: i64,
    edits: u64,
    open: BTreeMap<u64, ([i64; 3], String)>,
    committed: Blocks,
    interruptions: u32,
}

pub struct Site(Vec<Builder>);

impl Site {
    /// Each round builds in rows of its own.
    pub fn open(proxy: &str, round: i64) -> Self {
        let builder = |n: i64| {
            let client = Client::connect(proxy, &format!("builder-{n}"), &Join::at(DVec3::Y * 64.0)).unwrap();
            Builder {
                client,
                height: 70 + round * 4 + n,
                edits: 0,
                open: BTreeMap::new(),
                committed: Blocks::new(),
                interruptions: 0,
            }
        };
        let mut site = Self((0..4).map(builder).collect());
        site.build(1);
        site
    }

    pub fn step(&mut self) {
        for builder in &mut self.0 {
            builder.client.pump(Duration::from_millis(2));
            while let Some(event) = builder.client.poll_event() {
                match event {
                    Event::Committed { number, .. } => builder.committed.extend(builder.open.remove(&number)),
                    Event::Interrupted => builder.interruptions += 1,
                    Event::Refused { reason, .. } | Event::Disconnected { reason, .. } => panic!("{reason}"),
                    _ => {}
                }
            }
            let x = (builder.client.view().tick() as f64 / 10.0 + builder.height as f64).sin() * 8.0;
            if builder.client.move_to(Pose::at(DVec3::new(x, 64.0, 0.0))).is_ok()
                && builder.open.len() < 4
                && builder.edits < 64 * 100
            {
                let (pos, block) = (
                    [(builder.edits * 37 % 64) as i64 - 32, builder.height, (builder.edits / 64) as i64],
                    format!("edit_{}", builder.edits),
                );
                builder
                    .open
                    .insert(builder.client.send(&Input::SetBlock { pos, block: block.clone() }).unwrap(), (pos, block));
                builder.edits += 1;
            }
        }
    }

    pub fn build_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            assert!(Instant::now() < deadline, "it never came about that {what}");
            self.step();
        }
    }

    /// Until everyone has had so many more edits committed.
    pub fn build(&mut self, edits: usize) {
        let goals: Vec<_> = self.0.iter().map(|builder| builder.committed.len() + edits).collect();
        self.build_until("everyone built on", |site| {
            site.0.iter().zip(&goals).all(|(builder, &goal)| builder.committed.len() >= goal)
        });
    }

    /// None has had to resume after losing its connection.
    pub fn is_uninterrupted(&self) -> bool {
        self.0.iter().all(|builder| builder.interruptions == 0)
    }

    pub fn committed(&self) -> Blocks {
        self.0.iter().flat_map(|builder| builder.committed.clone()).collect()
    }
}

pub fn assert_has(proxy: &str, blocks: &Blocks) {
    let mut reader = Client::<Sandbox>::connect(proxy, "reader", &Join::default()).unwrap();
    wait_until("every chunk came", || {
        reader.pump(Duration::ZERO);
        blocks.keys().filter(|&&pos| !matches!(reader.block(pos), Ok(Some(_)))).count() == 0
    });
    for (&pos, block) in blocks {
        assert_eq!(reader.block(pos).unwrap().map(|it| it.as_str()), Some(block.as_str()), "at {pos:?}");
    }
}

pub const BUILDABLE: &str = "--set sandbox.creative=true --set partition.auto=false";
