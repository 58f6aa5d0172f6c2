//! More deferred work than a tick has time for.

use super::*;

/// Sends them as fast as they are taken, and runs until all are committed.
fn set_all(world: &mut World<Sandbox>, builder: Player, places: impl Iterator<Item = Place>, block: &str) {
    for pos in places {
        let input = Input::SetBlock { pos, block: block.into() };
        world.run_until("the input was taken", |world| world.client(builder).send(&input).is_ok());
    }
    world.run_until("all was built", |world| world.client(builder).open_inputs() == 0);
}

fn count(world: &mut World<Sandbox>, player: Player, places: impl Iterator<Item = Place>, block: &str) -> usize {
    places.filter(|&place| world.block(player, place) == block).count()
}

#[test]
fn a_lag_machine_does_not_slow_a_circuit_100_m_away() {
    let mut world = flat(1, true);
    let (ann, griefer) = (world.enter("ann", ground(0.0, 4.0)), world.enter("griefer", ground(100.0, 0.0)));
    set_all(&mut world, ann, places([1, 64, 0], [19, 64, 0]), "redstone_wire");
    for (x, block) in [(0, "lever"), (10, "repeater[facing=west]"), (20, "redstone_lamp")] {
        world.set(ann, [x, 64, 0], block);
    }
    let ticks_to_switch = |world: &mut World<Sandbox>| {
        let [_, _, on, off] = [true, false, true, false].map(|is_on| {
            world.client(ann).send(&Input::Use { pos: [0, 64, 0] }).unwrap();
            let [pulled, lit] = [0, 20].map(|x| {
                world.run_until("it switched", |world| world.block(ann, [x, 64, 0]).contains("=true") == is_on);
                world.client(ann).view().tick()
            });
            world.run_for(seconds(1));
            lit - pulled
        });
        // The first round has land to load.
        [on, off]
    };
    let alone = ticks_to_switch(&mut world);

    let machine = Vec::from_iter(places([112, 65, 0], [127, 120, 31]).filter(|[x, y, z]| (x + 2 * y + 3 * z) % 7 == 0));
    set_all(&mut world, griefer, machine.iter().copied(), "oscillator");
    let [before, after] = [(); 2].map(|()| world.metric("block_updates").unwrap());
    let unhindered = machine.len() as f64 * 7.0 * 10.0;
    assert!(
        (0.2..0.8).contains(&((after - before) / unhindered)),
        "the machine runs, and is held back: {before}, {after}"
    );
    // A chunk's edit may come just before a frame or just after it.
    let beside = ticks_to_switch(&mut world);
    assert!(
        beside.iter().zip(alone).all(|(beside, alone)| beside.abs_diff(alone) <= 1),
        "{beside:?}, and {alone:?} alone"
    );
}

fn trouble(world: &mut World<Sandbox>) {
    for round in 0..4 {
        if round % 2 == 0 {
            world.reshape(4 - round)
        } else {
            world.crash()
        }
        world.run_for(Duration::from_millis(200));
    }
}

#[test]
fn a_backlog_of_block_updates_survives_handoffs_and_crashes() {
    let mut world = flat(4, true);
    world.reshape(1);
    let ann = world.enter("ann", ground(12.0, 12.0));
    set_all(&mut world, ann, places([-8, 110, -8], [7, 113, 7]), "sand");
    assert_eq!(count(&mut world, ann, places([-8, 64, -8], [7, 67, 7]), "sand"), 0, "all is still falling");
    trouble(&mut world);
    world.run_until("all had landed", |world| count(world, ann, places([-8, 64, -8], [7, 67, 7]), "sand") == 1024);
    assert_eq!(count(&mut world, ann, places([-8, 68, -8], [7, 113, 7]), "sand"), 0);
}

#[test]
fn explosions_that_wait_their_turn_survive_handoffs_and_crashes() {
    let mut world = flat(4, true);
    world.reshape(1);
    let (ann, heap) = (world.enter("ann", ground(20.0, 20.0)), || places([-4, 64, -4], [3, 69, 3]));
    set_all(&mut world, ann, heap(), "tnt");
    world.send(ann, &Input::Use { pos: [0, 66, 0] }).unwrap();
    world.run_until("most of it was lit", |world| world.all("tnt").len() > 200);
    trouble(&mut world);
    world.run_for(seconds(10));
    assert_eq!((world.all("tnt"), count(&mut world, ann, heap(), "tnt")), (vec![], 0));
}
