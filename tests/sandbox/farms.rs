//! The blocks that work by themselves.

use super::*;

fn farm(blocks: &[(Place, &str)]) -> (World<Sandbox>, Player) {
    let mut world = flat(1, true);
    let ann = world.enter("ann", ground(8.0, 8.0));
    blocks.iter().for_each(|&(place, block)| world.set(ann, place, block));
    (world, ann)
}

#[test]
fn water_that_meets_lava_turns_to_stone_and_a_drill_digs_it_once_for_each_pulse() {
    let (mut world, ann) = farm(&[
        ([2, 63, 0], "lava"),
        ([1, 63, 0], "air"),
        ([0, 63, 0], "water"),
        ([1, 64, 0], "drill[facing=down]"),
        ([1, 65, 0], "lever"),
    ]);
    for _ in 0..6 {
        world.run_for(seconds(1));
        assert_eq!(world.block(ann, [1, 63, 0]), "cobblestone");
        world.send(ann, &Input::Use { pos: [1, 65, 0] }).unwrap();
    }
    assert_eq!((world.metric("items_from_blocks"), world.total("cobblestone")), (Some(3.0), 3));
}

#[test]
fn cane_grows_three_high_and_again_once_a_piston_has_cut_it() {
    let (mut world, ann) = farm(&[([0, 64, 0], "sugar_cane"), ([1, 65, 0], "piston[facing=west]")]);
    let height = |world: &mut World<Sandbox>| (64..70).filter(|&y| world.block(ann, [0, y, 0]) == "sugar_cane").count();
    world.run_for(seconds(40));
    assert_eq!(height(&mut world), 3);
    world.set(ann, [2, 65, 0], "oscillator[delay=5]");
    world.run_until("it was cut", |world| height(world) == 1);
    assert_eq!(world.metric("items_from_plants"), Some(2.0));
    world.run_until("it was cut again", |world| world.total("sugar_cane") == 3);
}

#[test]
fn a_spawner_fills_its_pen_and_no_more_until_lava_empties_it() {
    let (mut world, ann) = farm(&[]);
    let pit = |world: &mut World<Sandbox>, top, block| {
        places([-1, 61, -1], [1, top, 1]).for_each(|place| world.set(ann, place, block))
    };
    pit(&mut world, 63, "air");
    world.set(ann, [0, 63, 0], "spawner");
    world.run_for(seconds(60));
    assert_eq!(world.all("zombie").len(), 6);
    pit(&mut world, 61, "lava");
    world.run_until("more than those had died", |world| world.total("arrow") > 12);
}
