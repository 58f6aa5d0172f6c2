//! Each scene lies across both seams, and must settle as it does on one cell, and as it does 30,000 km out.

use super::*;
use std::collections::BTreeMap;
use std::fmt::Debug;

struct Scene {
    world: World<Sandbox>,
    builder: Player,
    /// Of the scene's middle, along x and z.
    offset: i64,
}

impl Scene {
    fn place(&self, [x, y, z]: Place) -> Place {
        [x + self.offset, y, z - self.offset]
    }

    fn point(&self, x: f64, z: f64) -> DVec3 {
        ground(x + self.offset as f64, z - self.offset as f64)
    }

    fn set(&mut self, place: Place, block: &str) {
        self.world.set(self.builder, self.place(place), block);
    }

    fn operate(&mut self, place: Place) {
        self.world.send(self.builder, &Input::Use { pos: self.place(place) }).unwrap();
    }

    fn block(&mut self, place: Place) -> String {
        self.world.block(self.builder, self.place(place))
    }

    /// All that is not as flat ground has it.
    fn changes(&mut self) -> BTreeMap<Place, String> {
        let untouched = |y| {
            if y > 63 {
                "air"
            } else if y == 63 {
                "grass_block"
            } else if y >= 60 {
                "dirt"
            } else {
                "stone"
            }
        };
        let all = places([-20, 54, -20], [20, 70, 20]).map(|place| (place, self.block(place)));
        all.filter(|([_, y, _], block)| block != untouched(*y)).collect()
    }
}

fn everywhere<T: PartialEq + Debug>(play: impl Fn(&mut Scene) -> T) -> T {
    let [alone, divided, far] = [(1, 0), (4, 0), (1, 30_000_000)].map(|(cells, offset)| {
        let mut world = flat(cells, true);
        let builder = world.enter("builder", ground(offset as f64 - 10.5, 12.5 - offset as f64));
        let scene = &mut Scene { world, builder, offset };
        let outcome = play(scene);
        assert!(scene.world.dead_letters().is_empty());
        outcome
    });
    assert_eq!(divided, alone, "on four cells");
    assert_eq!(far, alone, "far out");
    alone
}

#[test]
fn a_chain_of_tnt_leaves_the_same_crater() {
    let (crater, exploded) = everywhere(|scene| {
        for (step, (y, block)) in (-3..=3).flat_map(|step| [(step, (63, "obsidian")), (step, (64, "tnt"))]) {
            scene.set([step * 2, y, step * 2 + 1], block);
        }
        scene.set([1, 64, -1], "obsidian");
        scene.operate([-6, 64, -5]);
        scene.world.run_for(seconds(15));
        assert!(scene.world.all("tnt").is_empty());
        (scene.changes(), scene.world.metric("blocks_exploded").unwrap())
    });
    let holes = crater.values().filter(|block| *block == "air").count();
    assert!(holes > 200 && crater[&[8, 63, 8]] == "air" && crater[&[1, 64, -1]] == "obsidian", "{crater:?}");
    assert_eq!((crater.len(), exploded as usize), (holes + 8, holes + 6), "each block goes once");
}

#[test]
fn water_finds_the_same_level_and_drains_when_its_source_goes() {
    let (flooded, drained) = everywhere(|scene| {
        places([-1, 64, -3], [-1, 64, 1]).for_each(|place| scene.set(place, "stone"));
        places([1, 62, 2], [2, 63, 2]).for_each(|place| scene.set(place, "air"));
        scene.set([-2, 67, 1], "water");
        scene.world.run_for(seconds(12));
        let flooded = scene.changes();
        scene.set([-2, 67, 1], "air");
        scene.world.run_for(seconds(15));
        (flooded, scene.changes())
    });
    assert_eq!(
        [[-3, 64, 1], [-4, 64, 1], [1, 62, 2]].map(|place| &flooded[&place]),
        ["water[level=8]", "water[level=1]", "water[level=8]"]
    );
    assert!(flooded.len() > 150 && drained.len() == 9, "{drained:?}");
}

#[test]
fn a_counter_of_three_bits_counts_the_same() {
    let counts = everywhere(|scene| {
        for x in [-9, -2, 5] {
            let wires = [
                [0, -2],
                [1, -2],
                [2, -2],
                [0, 0],
                [3, 0],
                [3, 2],
                [2, 2],
                [1, 2],
                [0, 2],
                [0, 1],
                [5, 0],
                [5, -1],
                [5, -2],
                [6, -2],
            ];
            wires.into_iter().for_each(|[east, z]| scene.set([x + east, 64, z], "redstone_wire"));
            // Two latches in a ring with an inverter, of which the clock holds one or the other.
            let latch = "repeater[delay=4,facing=west]";
            let gates =
                [(1, -1, "repeater[facing=north]"), (2, -1, "inverter[facing=north]"), (1, 0, latch), (2, 0, latch)];
            for (east, z, gate) in
                gates.into_iter().chain([(3, 1, "inverter[facing=north]"), (4, 0, "inverter[facing=west]")])
            {
                scene.set([x + east, 64, z], gate);
            }
            scene.set([x + 3, 65, 0], "redstone_lamp");
        }
        scene.set([-10, 64, -2], "lever");
        let mut read = || {
            for _ in 0..2 {
                scene.operate([-10, 64, -2]);
                scene.world.run_for(seconds(7));
            }
            [8, 1, -6]
                .into_iter()
                .fold(0, |count, x| count * 2 + i32::from(scene.block([x, 65, 0]).contains("lit=true")))
        };
        let first = read();
        Vec::from_iter((0..8).map(|_| (read() - first).rem_euclid(8)))
    });
    assert_eq!(counts, [1, 2, 3, 4, 5, 6, 7, 0]);
}

#[test]
fn a_piston_pushes_a_row_and_sand_falls_off_its_end() {
    let row = everywhere(|scene| {
        for (place, block) in [([-3, 65, 0], "piston[facing=east]"), ([-3, 66, 0], "lever"), ([0, 64, 0], "glass")] {
            scene.set(place, block);
        }
        ["gold_block", "oak_log[axis=x]", "sand"]
            .into_iter()
            .zip(-2..)
            .for_each(|(block, x)| scene.set([x, 65, 0], block));
        scene.operate([-3, 66, 0]);
        scene.world.run_for(seconds(2));
        let head = scene.block([-2, 65, 0]);
        scene.operate([-3, 66, 0]);
        scene.world.run_for(seconds(2));
        (head, [[-2, 65, 0], [-1, 65, 0], [0, 65, 0], [1, 65, 0], [1, 64, 0]].map(|place| scene.block(place)))
    });
    assert_eq!(
        row,
        ("piston_head[facing=east]".into(), ["air", "gold_block", "oak_log[axis=x]", "air", "sand"].map(String::from))
    );
}

#[test]
fn a_zombie_finds_the_same_way_round_a_wall_and_over_a_step() {
    let end = everywhere(|scene| {
        places([-1, 64, -2], [-1, 65, 18]).for_each(|place| scene.set(place, "stone"));
        places([-1, 64, -9], [-1, 64, -3]).for_each(|place| scene.set(place, "stone"));
        let (at, mut northmost) = (scene.point(6.5, 1.5), f64::INFINITY);
        scene.world.send(scene.builder, &Input::Summon { kind: "zombie".into(), at }).unwrap();
        let from_middle = |scene: &Scene| Some(scene.world.all("zombie").first()?.1 - scene.point(0.0, 0.0));
        for _ in 0..100 {
            scene.world.run_for(Duration::from_millis(200));
            northmost = from_middle(scene).map_or(northmost, |at| at.z.min(northmost));
        }
        (northmost.floor(), from_middle(scene).unwrap().distance(DVec3::new(-10.5, 0.0, 12.5)) <= 1.01)
    });
    assert_eq!(end, (-3.0, true));
}

#[test]
fn a_flood_goes_on_to_the_same_end_through_crashes_and_reshapes() {
    let flood = |is_troubled: bool| {
        let mut world = flat(4, true);
        let builder = world.enter("builder", ground(-10.5, 12.5));
        let mut scene = Scene { world, builder, offset: 0 };
        scene.set([-1, 66, 1], "water");
        for round in (0..6).filter(|_| is_troubled) {
            scene.world.run_for(Duration::from_millis(300));
            match round % 3 {
                0 => scene.world.crash_all(seconds(1)),
                1 => scene.world.reshape(round),
                _ => scene.world.crash(),
            }
        }
        scene.world.run_for(seconds(20));
        scene.changes()
    };
    assert_eq!(flood(true), flood(false));
}
