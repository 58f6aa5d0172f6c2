use super::*;
use pvw_client::Outlook;

/// A walker on the first proxy, and an observer on each of six more. One shadow serves at most two.
fn stadium(adjust: impl FnOnce(&mut Setup)) -> (World, VisitorId, Vec<VisitorId>) {
    let mut world = World::with(|setup| {
        (setup.proxies, setup.shadows, setup.settings.shadow.above, setup.settings.shadow.fan_out) = (7, 7, 4, 2);
        adjust(setup);
    });
    let ann = world.enter("ann", 0.0);
    let observers: Vec<_> = (1..7).map(|proxy| world.observe(proxy, DVec3::ZERO)).collect();
    world.run_until("they all had a view", |world| observers.iter().all(|&id| world.visitor(id).is_playing()));
    (world, ann, observers)
}

fn shadows_of(world: &World, cell: CellId) -> Vec<String> {
    world.topology().cells[&cell].shadows.clone()
}

/// Each shadow's streams, and the entities that it holds.
fn loads(world: &mut World) -> Vec<(u64, u64)> {
    let Ok(Answer::Nodes(all)) = world.call(Call::Nodes) else { panic!("no nodes") };
    all.nodes.iter().filter(|node| node.role() == v1::Role::Shadow).map(|node| (node.clients, node.entities)).collect()
}

/// Walks for so many ticks. Returns the most in a row in which some observer did not see her move.
fn longest_stop(world: &mut World, ann: VisitorId, observers: &[VisitorId], ticks: u32) -> u32 {
    let (id, mut last, mut longest) = (world.id(ann), vec![(DVec3::NAN, 0); observers.len()], 0);
    for tick in 0..ticks {
        world.move_to(ann, f64::from(tick % 20) / 4.0);
        world.run_for(TICK);
        for (&observer, (place, still)) in observers.iter().zip(&mut last) {
            let seen = world.visitor(observer).session.view().get(id).unwrap().position();
            *still = if std::mem::replace(place, seen) == seen { *still + 1 } else { 0 };
            longest = longest.max(*still);
        }
    }
    longest
}

#[test]
fn a_cell_that_many_read_gets_a_relay_tree_with_no_gap_and_gives_it_back() {
    let (mut world, ann, observers) = stadium(|_| {});
    assert!(shadows_of(&world, ROOT).is_empty());
    longest_stop(&mut world, ann, &observers, 3);
    assert_eq!(longest_stop(&mut world, ann, &observers, 100), 0);
    assert_eq!(loads(&mut world), [(2, 1), (2, 1), (2, 1), (2, 1), (2, 1), (1, 1), (0, 0)]);

    observers[1..].iter().for_each(|&observer| world.visitor(observer).session.leave());
    assert_eq!(longest_stop(&mut world, ann, &observers[..1], 200), 0);
    assert_eq!((shadows_of(&world, ROOT), loads(&mut world)), (vec![], vec![(0, 0); 7]));
}

#[test]
fn readers_outlive_any_shadow_that_is_killed_paused_or_drained() {
    let (mut world, ann, observers) = stadium(|_| {});
    type Fault = fn(&mut World, &str);
    let faults: [(Fault, u32); 3] = [
        (|world, name| world.kill(name), 1),
        (|world, name| world.pause(name, seconds(3)), 10),
        (|world, name| world.terminate(name), 0),
    ];
    for ((fault, ticks_max), place) in faults.into_iter().flat_map(|fault| [(fault, 0), (fault, 3)]) {
        longest_stop(&mut world, ann, &observers, 60);
        let name = shadows_of(&world, ROOT)[place].clone();
        fault(&mut world, &name);
        let stop = longest_stop(&mut world, ann, &observers, 100);
        assert!(stop <= ticks_max, "{stop} ticks, after shadow {place} failed");
        assert!(observers.iter().all(|&observer| world.visitor(observer).despawns.is_empty()));
        assert_eq!(world.is_running(&name), ticks_max == 10);
        world.start(&name);
    }
}

#[test]
fn a_shadow_holds_only_the_part_that_is_watched_or_only_the_summary_and_passes_on_land() {
    let mut world = World::with(|setup| (setup.proxies, setup.shadows, setup.settings.shadow.above) = (2, 1, 0));
    let ann = world.enter("ann", 0.0);
    (0..3).for_each(|_| _ = world.act(ann, Action::Summon { ticks: 0, is_mortal: false }).unwrap());
    world.move_to(ann, 5000.0);
    world.run_for(seconds(5));
    assert_eq!((loads(&mut world), world.entities().len()), (vec![(1, 1)], 4));

    assert_eq!(world.visitor(ann).session.block([5000, 9, 0]).unwrap().map(|it| it.to_string()), None);
    world.run_for(seconds(1));
    world.act(ann, Action::Build { from: [5000, 9, 0], count: 1, block: "gold".into() }).unwrap();
    world.run_for(TICK);
    assert_eq!(world.visitor(ann).session.block([5000, 9, 0]).unwrap().map(|it| it.as_str()), Some("gold"));

    let observer = world.observe(1, DVec3::X * -9000.0);
    world.leave(ann);
    world.visitor(observer).session.watch_summary(Some(Outlook::default())).unwrap();
    world.run_for(seconds(5));
    assert_eq!((loads(&mut world), world.visitor(observer).session.summary().unwrap().entities()), (vec![(2, 0)], 3));
}

#[test]
fn feeds_land_and_summaries_go_round_a_shadow_that_cannot_reach_its_reader_or_its_cell() {
    for other in ["proxy-1", "sim-1"] {
        let mut world = World::with(|setup| (setup.shadows, setup.settings.shadow.above) = (1, 0));
        let ann = world.enter("ann", 0.0);
        world.run_for(seconds(2));
        world.break_link("shadow-1", other, pvw_simulator::LinkFault::Cut, seconds(3600));
        world.run_for(seconds(8));
        let session = &mut world.visitor(ann).session;
        session.stream_land(16.0);
        session.watch_summary(Some(Outlook::default())).unwrap();
        world.walk(ann, 20.0);
        let session = &mut world.visitor(ann).session;
        assert!(session.summary().is_some() && session.land().block([0, 0, 0]).is_ok(), "cut from {other}");
        assert_eq!((world.x(ann), shadows_of(&world, ROOT).len()), (20.0, 1));
    }
}

#[test]
fn a_shadow_is_promoted_when_its_cells_sim_dies_and_hands_the_cell_on() {
    let (mut world, ann, observers) = stadium(|setup| setup.undoes = true);
    world.run_for(seconds(3));
    assert_eq!(world.tree()[0].standby.as_deref(), Some("shadow-1-reserve"));
    world.act(ann, Action::Nothing).unwrap();
    world.kill_sim_of(ROOT);
    world.run_until("the shadow had the cell", |world| world.topology().cells[&ROOT].sim == "shadow-1-reserve");
    assert!(longest_stop(&mut world, ann, &observers, 60) <= 4);
    assert!(world.sim_of(ROOT).starts_with("sim-"));
    assert_eq!(world.act(ann, Action::Nothing).map(|reply| reply.tally), Ok(2));
}
