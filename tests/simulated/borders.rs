use super::*;
use pvw_simulator::LinkFault;
use pvw_simulator::coins::FORTUNE;

#[test]
fn a_player_stays_visible_in_a_cell_that_was_made_after_the_watcher_came() {
    let mut world = World::new();
    let (ann, bob) = (world.enter("ann", -10.0), world.enter("bob", -20.0));
    let [_, east] = world.split(ROOT, 0.0, 2.0);
    world.walk(ann, 30.0);
    let (ann_id, fresh) = (world.id(ann), world.enter("cyd", -20.0));

    assert_eq!(world.owner(ann_id), east);
    for player in [ann, bob, fresh] {
        world.assert_sees_the_truth(player);
        assert_eq!(world.visitor(player).despawns, []);
    }
}

#[test]
fn wobbling_across_a_border_makes_few_handoffs_and_keeps_every_component() {
    for (amplitude, expected) in [(0.9, 0..=0), (3.0, 2..=10), (60.0, 2..=10)] {
        let mut world = World::new();
        world.split(ROOT, 0.0, 2.0);
        let ann = world.enter("ann", -0.5);
        world.take_loads();
        for swing in 0..300 {
            world.move_to(ann, if swing % 2 == 0 { amplitude } else { -amplitude });
            world.run_for(seconds(1) / 30);
        }
        let handoffs: u64 = world.take_loads().iter().map(|load| load.handoffs).sum();
        assert!(expected.contains(&handoffs), "{handoffs} handoffs in 10 s at {amplitude} m");
        let id = world.id(ann);
        assert_eq!((world.act(ann, Action::Nothing).unwrap().tally, world.coins(id)), (1, FORTUNE));
    }
}

#[test]
fn an_input_every_tick_applies_once_in_order_through_handoffs_splits_merges_and_a_drain() {
    let mut world = World::new();
    let ann = world.enter("ann", 0.0);
    for tick in 0..400 {
        match tick % 100 {
            10 => drop(world.start_call(split(ROOT, 0.0, 1.0))),
            70 => drop(world.start_call(merge(ROOT))),
            40 if tick < 200 => drop(world.start_call(drain(if tick < 100 { "sim-2" } else { "sim-1" }))),
            _ => {}
        }
        world.move_to(ann, (f64::from(tick) / 8.0).sin() * 5.0);
        world.send(ann, Action::Nothing);
        world.run_for(TICK);
    }
    assert!(world.outcomes(ann).into_iter().map(|reply| reply.unwrap().tally).eq(1..=400));
    assert!(world.take_loads().iter().map(|load| load.handoffs).sum::<u64>() >= 12);
    assert_eq!(world.sim_of(ROOT), "sim-3");
}

fn longest_stop_through_reshapes(players: u32, store_latency: Duration) -> u64 {
    let mut world = World::new();
    let crowd: Vec<_> = (0..players).map(|n| world.connect(0, &format!("player-{n}"), &Some(DVec3::ZERO))).collect();
    world.run_until("all were in", |world| crowd.iter().all(|&player| world.visitor(player).is_playing()));
    world.network.store_latency = store_latency / 4..store_latency * 3 / 4;
    for tick in 0..250 {
        match tick % 120 {
            10 => drop(world.start_call(split(ROOT, 0.0, 1.0))),
            70 => drop(world.start_call(merge(ROOT))),
            _ => {}
        }
        for (n, &player) in (0..).zip(&crowd) {
            world.move_to(player, (f64::from(tick) / 40.0 + f64::from(n)).sin() * 20.0);
            if tick == 5 {
                world.visitor(player).reset_stops();
            }
        }
        world.run_for(TICK);
    }
    assert!(world.take_loads().iter().map(|load| load.handoffs).sum::<u64>() >= 3 * u64::from(players));
    crowd.iter().map(|&player| world.visitor(player).longest_stop).max().unwrap()
}

#[test]
fn splits_and_merges_stop_nobody_even_on_a_slow_store() {
    assert_eq!(longest_stop_through_reshapes(40, Duration::from_millis(4)), 0);
    assert!(longest_stop_through_reshapes(40, Duration::from_millis(100)) <= 1);
}

#[test]
fn no_tick_waits_for_a_slow_store_or_a_slow_neighbour() {
    let mut world = World::new();
    let [west, east] = world.split(ROOT, 0.0, 1.0);
    let (ann, _bob) = (world.enter("ann", -4.0), world.enter("bob", 4.0));
    let (west_sim, east_sim) = (world.sim_of(west), world.sim_of(east));
    world.network.store_latency = seconds(5) / 2..seconds(5) / 2;
    world.break_link(&east_sim, &west_sim, LinkFault::Slow(seconds(5)), seconds(10));
    world.break_link(&west_sim, &east_sim, LinkFault::Slow(seconds(5)), seconds(10));
    world.take_loads();

    world.send(ann, Action::Nothing);
    for tick in 0..90 {
        world.move_to(ann, f64::from(tick) * 0.5 - 4.0);
        world.run_for(TICK);
        if tick == 2 {
            world.visitor(ann).reset_stops();
        }
    }
    assert_eq!(world.visitor(ann).longest_stop, 0, "she walks on, 40 m past the border");
    assert!(matches!(world.visitor(ann).events.last(), Some(Event::Applied(_))), "but nothing is committed yet");
    let loads = world.take_loads();
    for cell in [west, east] {
        let ticks: Vec<_> = loads.iter().filter(|load| load.cell == cell.0).flat_map(|load| &load.ticks).collect();
        assert!(ticks.len() >= 80 && ticks.windows(2).all(|pair| pair[1].tick == pair[0].tick + 1), "{cell} skipped");
    }
    assert_eq!(world.outcomes(ann).len(), 1);
}

#[test]
fn the_parent_runs_whoever_is_in_a_gap() {
    let mut world = World::new();
    let ann = world.enter("ann", -10.0);
    let (id, [west, east]) = (world.id(ann), world.split(ROOT, 0.0, -8.0));
    for (x, owner) in [(-9.0, west), (0.0, ROOT), (10.0, east)] {
        world.walk(ann, x);
        world.run_for(seconds(1));
        assert_eq!(world.owner(id), owner);
    }
}

#[test]
fn a_neighbour_across_the_border_is_seen_as_a_fresh_ghost() {
    let mut world = World::new();
    world.split(ROOT, 0.0, 1.0);
    let (ann, bob, _far) = (world.enter("ann", -3.0), world.enter("bob", 3.0), world.enter("cyd", 20.0));
    world.walk(bob, 8.0);
    let [(id, position, age)] = world.act(ann, Action::Look).unwrap().neighbours[..] else {
        panic!("not one neighbour")
    };
    assert_eq!((id, position.x), (world.id(bob), 8.0));
    assert!((1..=2).contains(&age), "{age}");
}

#[test]
fn a_jump_far_away_is_seen_there_even_while_the_store_holds_up_its_handoff() {
    let mut world = World::with(|setup| setup.proxies = 2);
    let [west, _] = world.split(ROOT, 0.0, 1.0);
    let (ann, bob) = (world.enter("ann", -5000.0), world.join(1, "bob", &Some(DVec3::X * 5000.0)));
    world.network.store_latency = seconds(10)..seconds(10);
    world.move_to(ann, 5010.0);
    world.assert_sees_the_truth(bob);
    let (id, seen) = (world.id(ann), world.visitor(bob).session.view().entities().len());
    assert_eq!((world.owner(id), seen, world.x(ann)), (west, 2, 5010.0));
}
