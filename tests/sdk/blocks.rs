use super::*;

fn to_block(place: [i64; 3], job: Job) -> Job {
    Job::Send(Whom::Block(place), job.into())
}

fn log_of_block(world: &mut World<Workshop<false>>, ann: Player, place: [i64; 3]) -> String {
    let id = world.id(ann);
    world.does(ann, to_block(place, Job::Report(id)));
    world.log(id).pop().unwrap()
}

#[test]
fn a_block_has_components_and_timers_until_it_is_replaced_and_returns_what_it_refuses() {
    let mut world = world(2);
    let (ann, place) = (world.enter("ann", at(-5.0, 0.0)), [3, 0, 0]);
    world.does(
        ann,
        to_block(place, Job::All(vec![*noted("a"), Job::After(3000, noted("rang")), Job::Build(place, "sign".into())])),
    );
    world.reshape(1);
    world.crash_all(seconds(1));
    world.run_for(seconds(6));
    assert_eq!((log_of_block(&mut world, ann, place), world.block(ann, place)), ("2 notes".into(), "sign".into()));

    world.does(
        ann,
        to_block(place, Job::All(vec![Job::Build(place, "lost".into()), Job::Deal(vec![Whom::World], vec![])])),
    );
    assert_eq!(
        world.log(Recipient::player("ann")).pop().unwrap(),
        "returned: a block cannot propose a deal; it can send a message"
    );
    world.does(ann, Job::All(vec![to_block(place, Job::After(2000, noted("late"))), Job::Cancel]));
    world.does(ann, Job::Build(place, "stone".into()));
    world.run_for(seconds(3));
    assert_eq!((log_of_block(&mut world, ann, place), world.block(ann, place)), ("0 notes".into(), "stone".into()));
}

#[test]
fn a_blocks_timer_waits_until_a_player_or_an_anchor_of_any_cell_is_near() {
    let mut world = world(2);
    let (ann, place) = (world.enter("ann", at(-500.0, 0.0)), [3, 0, 0]);
    world.does(ann, to_block(place, Job::After(100, noted("rang"))));
    world.run_for(seconds(20));
    assert_eq!(log_of_block(&mut world, ann, place), "0 notes");
    let running_handler = world.spawn(ann, "beacon", at(-12.0, 0.0));
    world.orders(ann, running_handler, Job::Anchor);
    world.run_for(seconds(1));
    assert_eq!(log_of_block(&mut world, ann, place), "1 notes");
}

#[test]
fn data_past_a_chunks_limit_is_refused_at_once_and_all_before_it_survives_being_indexed_and_a_restart() {
    let mut world = world(2);
    let (ann, place) = (world.enter("ann", at(-500.0, 0.0)), |y| [3, y, 0]);
    (0..22).for_each(|y| _ = world.send(ann, &to_block(place(y), *noted(&"x".repeat(50_000)))).unwrap());
    assert_eq!(
        world.log(Recipient::player("ann")),
        ["returned: the components of one chunk's blocks take at most 1048576 bytes together"; 2]
    );
    world.run_for(seconds(20));
    world.crash_all(seconds(1));
    world.reshape(3);
    assert_eq!([0, 19, 20].map(|y| log_of_block(&mut world, ann, place(y))), ["1 notes", "1 notes", "0 notes"]);
}

#[test]
fn blocks_keep_pace_while_entities_have_more_deferred_work_than_there_is_time_for() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    for x in 0..10 {
        let machine = world.spawn(ann, "machine", at(100.0, 0.0));
        world.orders(ann, machine, Job::All(vec![Job::Defer(Job::Churn.into()); 60]));
        world.does(ann, Job::All((0..100).map(|y| to_block([x, y, 0], Job::Pulse)).collect()));
    }
    let [pulsed, churned] = ["pulsed", "churned"].map(|name| {
        let [before, after] = [(); 2].map(|()| world.metric(name).unwrap());
        after - before
    });
    assert!(pulsed >= 15_000.0 && (2000.0..5000.0).contains(&churned), "{pulsed} and {churned} a second");
}

#[test]
fn a_quarantined_block_holds_up_no_players_inputs() {
    let mut world = world(1);
    let (ann, place) = (world.enter("ann", at(0.0, 0.0)), [3, 0, 0]);
    (0..4).for_each(|_| _ = world.send(ann, &to_block(place, Job::Panic)).unwrap());
    assert_eq!(
        world.log(Recipient::player("ann"))[2..],
        ["returned: the game's handler panicked", "returned: the game's handler is quarantined"]
    );
}
