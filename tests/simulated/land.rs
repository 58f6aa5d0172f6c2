use super::*;
use pvw_simulator::check_store;

fn build(from: [i64; 3], count: u32, block: &str) -> Action {
    Action::Build { from, count, block: block.into() }
}

impl World {
    fn block(&mut self, player: VisitorId, at: [i64; 3]) -> String {
        self.run_until("the chunk came", |world| world.visitor(player).session.block(at).unwrap().is_some());
        self.visitor(player).session.block(at).unwrap().unwrap().to_string()
    }

    fn objects(&self, folder: &str) -> Vec<(String, usize)> {
        let objects = self.store().objects.borrow();
        objects
            .iter()
            .filter(|(name, _)| name.starts_with(folder))
            .map(|(name, object)| (name.clone(), object.len()))
            .collect()
    }
}

#[test]
fn an_edit_across_a_seam_is_there_for_its_maker_once_it_is_committed() {
    let mut world = World::new();
    world.split(ROOT, 0.0, 1.0);
    let ann = world.enter("ann", -3.0);
    assert_eq!([-1, 0].map(|x| world.block(ann, [x, 5, 0])), ["air"; 2]);
    for block in ["stone", "dirt", "sand"] {
        world.act(ann, build([-4, 5, 0], 8, block)).unwrap();
        assert_eq!([-4, -1, 0, 3, 4].map(|x| world.block(ann, [x, 5, 0])), [block, block, block, block, "air"]);
    }
    assert!(world.act(ann, build([0, 320, 0], 1, "stone")).unwrap_err().contains("y runs from -64 to 319"));
}

#[test]
fn land_changes_hands_loaded_or_not_and_its_objects_stay_where_they_are() {
    let mut world = World::new();
    let ann = world.enter("ann", 0.0);
    // Over 600 chunks in one row, so a range takes several grants, and each has enough edits to be an object.
    for (x, y) in (-5..5).flat_map(|x| (0..4).map(move |y| (x * 1000, y))) {
        world.act(ann, build([x, y, 0], 1000, &format!("layer_{y}"))).unwrap();
    }
    world.run_for(seconds(10));
    let stored = world.objects("chunks");
    assert!(stored.len() > 600 && world.block(ann, [5, 3, 0]) == "layer_3");

    world.split(ROOT, 0.0, 1.0);
    world.call(Call::MoveBorder(v1::MoveBorderRequest { cell: ROOT.0, at: -4500.0, overlap: None })).unwrap();
    let bob = world.enter("bob", -4900.0);
    assert_eq!(world.block(bob, [-4900, 2, 0]), "layer_2");
    world.call(merge(ROOT)).unwrap();
    assert_eq!((world.block(ann, [-40, 0, 0]), world.objects("chunks")), ("layer_0".into(), stored));
    assert_eq!(check_store(world.store()).unwrap().cells[&ROOT].header.territory.len(), 1);
}

#[test]
fn a_million_edits_of_the_same_blocks_leave_the_store_and_a_restart_small() {
    let mut world = World::with(|setup| setup.undoes = true);
    let ann = world.enter("ann", 0.0);
    let mut peaks = [(0, 0); 2];
    for round in 0..1000 {
        world.act(ann, build([-500, 0, 0], 1000, ["stone", "dirt"][round % 2])).unwrap();
        let objects = world.objects("");
        peaks[round / 500] = peaks[round / 500].max((objects.iter().map(|(_, size)| size).sum(), objects.len()));
    }
    assert!(peaks[1].0 < peaks[0].0 * 11 / 10 && peaks[1].1 < 250, "{peaks:?}");

    let requests = world.store_requests;
    world.kill("sim-1");
    world.run_until("it was recovered", |world| world.topology().cells[&ROOT].sim != "sim-1" && world.is_up());
    assert!(world.store_requests - requests < 250);
    assert_eq!(world.block(ann, [7, 0, 0]), "dirt");
}

/// With `--nocapture` it prints the figures of `docs/performance.md`.
#[test]
fn on_a_store_like_s3_nobody_stops_at_a_border_and_an_idle_cell_costs_nothing() {
    let mut world = World::new();
    world.split(ROOT, 0.0, 1.0);
    let crowd: Vec<_> = (0..20).map(|n| world.enter(&format!("player-{n}"), -30.0)).collect();
    // A request takes 100 ms, and one in a hundred 500 ms.
    world.network.store_latency = Duration::from_millis(50)..Duration::from_millis(50);
    (world.network.store_faults.slow_per_mille, world.network.store_faults.slow) = (5, Duration::from_millis(450));
    let (mut sent, mut latencies) = (std::collections::VecDeque::new(), Vec::new());
    for (phase, middle) in [("in one cell", -30.0), ("across a border", 0.0)] {
        let requests = world.store_requests;
        for tick in 0..1200 {
            for (n, &player) in (0..).zip(&crowd) {
                world.move_to(
                    player,
                    middle + (f64::from(tick) / 30.0 + f64::from(n)).sin() * 10.0 + f64::from(tick % 2) / 8.0,
                );
                (tick == 5).then(|| world.visitor(player).reset_stops());
            }
            world.send(crowd[0], Action::Nothing);
            sent.push_back(world.now());
            world.run_for(TICK);
            let (now, open) = (world.now(), world.visitor(crowd[0]).session.open_inputs());
            latencies.extend(sent.drain(..sent.len() - open).map(|at| now - at));
        }
        latencies.sort();
        let stop = crowd.iter().map(|&player| world.visitor(player).longest_stop).max().unwrap();
        let [median, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
        println!(
            "{phase}: commits in {median:?}, p99 {p99:?}; {} requests an hour; longest stop {stop}",
            (world.store_requests - requests) * 60
        );
        assert!(stop <= 2, "{stop}");
        latencies.clear();
    }
    // Its journal is merged once it has gone quiet.
    world.run_for(seconds(200));
    let requests = world.store_requests;
    world.run_for(seconds(600));
    assert_eq!(world.store_requests, requests, "twenty players stand still in it");
}

#[test]
fn quiet_chunks_leave_the_journal_and_are_found_on_either_side_of_later_cuts() {
    let mut world = World::new();
    let ann = world.enter("ann", 0.0);
    let indexed =
        |world: &World| check_store(world.store()).unwrap().cells.values().map(|cell| cell.chunks.len()).sum::<usize>();
    for (round, block) in ["stone", "dirt", "sand"].into_iter().enumerate() {
        world.act(ann, build([0, round as i64, 0], 500, block)).unwrap();
        world.run_for(seconds(12));
        assert_eq!(indexed(&world), 0);
        match round {
            0 => drop(world.split(ROOT, 100.0, 1.0)),
            1 => drop(world.call(merge(ROOT)).unwrap()),
            _ => {}
        }
    }
    assert_eq!(world.objects("shelves").len(), 1, "the one that both children needed has gone");
    assert_eq!([[5, 0, 0], [120, 1, 0], [120, 2, 0]].map(|at| world.block(ann, at)), ["stone", "dirt", "sand"]);
}
