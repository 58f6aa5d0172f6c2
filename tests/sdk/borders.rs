use super::*;

/// Ann chases Bob along a diagonal, and strikes at each stop. Returns what each of Bob and two posts felt.
fn chase(cells: usize, start: DVec3) -> [Vec<String>; 3] {
    let mut world = world(cells);
    let (ann, bob) = (world.enter("ann", start), world.enter("bob", start + at(3.0, 3.0)));
    let posts = [at(7.0, 9.5), at(12.0, 10.0)].map(|offset| world.spawn(ann, "post", start + offset));
    for stop in 0..16 {
        let (along, lead) = (f64::from(stop), [3.0, 0.6, 9.0, 2.0][stop as usize % 4]);
        for _ in 0..3 {
            world.client(ann).move_to(Pose::at(start + at(along, along))).unwrap();
            world.client(bob).move_to(Pose::at(start + at(along + lead, along + lead))).unwrap();
            world.run_for(Duration::from_millis(70));
        }
        world.send(ann, &Job::All(vec![Job::Shoot(at(1.0, 1.0)), Job::Blast(3.0), Job::Bump])).unwrap();
    }
    world.run_for(A_MOMENT);
    let mut logs = [world.id(bob), posts[0], posts[1]].map(|id| world.log(id));
    logs.iter_mut().for_each(|log| log.sort());
    logs
}

#[test]
fn a_chase_has_the_same_hits_on_one_cell_across_a_border_and_across_a_corner() {
    let alone = chase(1, at(-10.0, -10.0));
    let count = |word: &str| alone[0].iter().filter(|line| *line == word).count();
    assert_eq!((["shot", "blasted", "bumped"].map(count), alone[1].len(), alone[2].len()), ([12, 8, 4], 4, 5));
    assert_eq!(chase(2, at(-10.0, -10.0)), alone);
    assert_eq!(chase(4, at(-10.0, -10.0)), alone);
    assert_eq!(chase(4, at(-10.0, -7.0)), alone);
}

#[test]
fn a_stack_three_deep_is_driven_across_a_border_and_through_a_split() {
    let mut world = World::new(Workshop::<true>, 4);
    let ann = world.enter("ann", at(-30.0, 5.0));
    let ([cart, horse], rider) = (["cart", "horse"].map(|kind| world.spawn(ann, kind, at(-30.0, 5.0))), world.id(ann));
    world.orders(ann, horse, Job::Attach(cart, Vec3::X * 2.0));
    world.does(ann, Job::All(vec![Job::Attach(horse, Vec3::Y), Job::Control(cart)]));
    let controls = Controls::new(Vec3::X * 0.5).facing(Quat::from_rotation_y(90f32.to_radians()));
    world.client(ann).steer(controls).unwrap();

    let (mut together, mut apart, before) = (0, 0, world.client(ann).corrections());
    for round in 0..1200 {
        world.run_for(Duration::from_millis(10));
        match round {
            700 => world.reshape(1),
            900 => world.reshape(5),
            _ => {}
        }
        let stack = [cart, horse, rider].map(|id| world.entity(id).unwrap());
        *if stack.iter().all(|one| one.is_with(&stack[0])) { &mut together } else { &mut apart } += 1;
    }
    assert_eq!((together, apart, world.client(ann).corrections()), (1200, 0, before));
    let base = world.place(cart);
    assert!(base.x > 30.0, "{base}");
    assert!((world.place(rider) - base).distance(DVec3::new(0.0, 1.0, -2.0)) < 0.02);
    assert!(world.entity(rider).unwrap().pose().orientation.angle_between(controls.orientation) < 0.02);
    let client = world.client(ann);
    let [on_cart, on_rider] = [cart, rider].map(|id| client.drawn(client.view().get(id).unwrap()).position);
    assert!((on_rider - on_cart).distance(DVec3::new(0.0, 1.0, -2.0)) < 0.02);
}

#[test]
fn a_rider_joins_its_parent_across_a_border_and_falls_off_one_that_is_gone_far_or_carried_by_it() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let [left, right, far] = [-3.0, 3.0, 500.0].map(|x| world.spawn(ann, "crate", at(x, 0.0)));
    world.orders(ann, left, Job::Attach(right, Vec3::NEG_X * 6.0));
    assert!(world.entity(left).unwrap().is_with(&world.entity(right).unwrap()));

    world.orders(ann, right, Job::Attach(left, Vec3::X * 6.0));
    assert_eq!([world.log(left), world.log(right)].concat(), ["fell off"]);
    world.orders(ann, far, Job::Attach(left, Vec3::ZERO));
    world.does(ann, Job::Attach(left, Vec3::ZERO));
    world.orders(ann, left, Job::Despawn);
    world.run_for(seconds(3));
    assert_eq!(world.log(Recipient::player("ann")), ["fell off"]);
    assert_eq!(world.log(far), ["fell off"]);
}

#[test]
fn what_only_moves_in_its_tick_never_stops_at_a_border() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let [crosser, stayer] = [-5.0, -500.0].map(|x| world.spawn(ann, "arrow", at(x, 0.0)));
    let fly = Job::Habit(Job::Drift(DVec3::X).into());
    world.does(ann, Job::Deal([crosser, stayer].map(Whom::Id).into(), vec![Job::Cancel, fly.clone(), fly]));
    world.run_for(seconds(2));
    assert!(world.place(crosser).x > 20.0);
    assert!((world.place(crosser).x - world.place(stayer).x - 495.0).abs() <= 1.0);
}

#[test]
fn an_engine_is_shown_its_own_entities_and_the_ghosts_near_them_and_is_made_anew_after_a_crash() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let [_, near, _] = [-9.0, 5.0, 300.0].map(|x| world.spawn(ann, "rock", at(x, 0.0)));
    world.does(ann, Job::AskEngine);
    world.orders(ann, near, Job::Teleport(at(-3.0, 0.0)));
    world.run_for(seconds(1));
    world.does(ann, Job::AskEngine);
    world.crash_all(seconds(1));
    world.run_for(seconds(3));
    world.does(ann, Job::AskEngine);
    assert_eq!(world.log(Recipient::player("ann")), ["2 own, 1 ghosts", "3 own, 0 ghosts", "3 own, 0 ghosts"]);
}

#[test]
fn a_parent_that_is_out_of_range_carries_nothing_on_one_cell_either() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    let far = world.spawn(ann, "crate", at(500.0, 0.0));
    world.does(ann, Job::Attach(far, Vec3::ZERO));
    let id = world.id(ann);
    assert_eq!((world.log(id), world.place(id)), (vec!["fell off".into()], at(0.0, 0.0)));
}

#[test]
fn an_entity_that_deals_queue_for_still_ticks() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let [stall, till] = [-50.0, 50.0].map(|x| world.spawn(ann, "stall", at(x, 0.0)));
    let buyers = [(); 20].map(|()| world.spawn(ann, "buyer", at(-60.0, 0.0)));
    world.orders(ann, stall, Job::Habit(noted("tick")));
    let deal = Job::Deal([stall, till].map(Whom::Id).into(), vec![Job::Cancel, *noted("sold")]);
    world.does(ann, Job::All(buyers.map(|buyer| Job::Send(Whom::Id(buyer), deal.clone().into())).into()));
    world.run_for(seconds(3));
    let log = world.log(stall);
    assert_eq!(log.iter().filter(|line| *line == "sold").count(), 20);
    assert!(log.windows(8).all(|run| run != ["sold"; 8]), "{log:?}");
}
