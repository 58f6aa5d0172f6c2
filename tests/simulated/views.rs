use super::*;
use pvw_feed::Policy;
use std::collections::BTreeSet;

/// For a walker at each distance: how stale it ever was to a watcher on another proxy, and how often it moved.
fn staleness_and_updates(policy: Policy) -> Vec<(u64, usize)> {
    let mut world = World::with(|setup| (setup.proxies, setup.settings.view.policy) = (2, policy));
    let watcher = world.join(1, "watcher", &Some(DVec3::X * 8.0));
    // Near, then loose at the proxy only, then loose already at the leaf.
    let walkers = [20.0, 36.0, 100.0].map(|x| (world.enter(&format!("walker at {x}"), x), x));
    let mut seen = walkers.map(|_| (0, BTreeSet::new()));
    for tick in 0..140 {
        for (&(walker, start), (stalest, positions)) in walkers.iter().zip(&mut seen) {
            world.move_to(walker, start + f64::from(tick) / 16.0);
            let id = world.id(walker);
            if let (40.., Some(shown)) =
                (tick, world.visitor(watcher).session.view().get(id).map(|shown| shown.position().x))
            {
                *stalest = (*stalest).max(((world.x(walker) - shown) * 16.0) as u64);
                positions.insert(shown.to_bits());
            }
        }
        world.run_for(TICK);
    }
    seen.into_iter().map(|(stalest, positions)| (stalest, positions.len())).collect()
}

#[test]
fn aoi_is_exact_nearby_and_spends_its_second_only_once_beyond() {
    assert_eq!(staleness_and_updates(Policy::Zero), [(0, 100); 3]);
    let aoi = staleness_and_updates(Policy::Aoi);
    assert_eq!(aoi[0], (0, 100));
    assert!(aoi[1..].iter().all(|&(stalest, updates)| stalest == 19 && updates <= 6), "{aoi:?}");
}

#[test]
fn small_steps_reach_a_watcher_alike_at_the_origin_and_30000_km_out() {
    let path = |origin: f64| {
        let mut world = World::new();
        world.split(ROOT, origin + 1.0, 0.5);
        let (ann, bob) = (world.enter("ann", origin), world.enter("bob", origin));
        let id = world.id(ann);
        let step = |n: u32| {
            world.move_to(ann, origin + f64::from(n) * 0.021);
            world.run_for(TICK);
            world.visitor(bob).session.view().get(id).unwrap().position().x - origin
        };
        (0..100).map(step).collect::<Vec<_>>()
    };
    let near = path(0.0);
    assert_eq!(near, path(3e7));
    assert!(near[99] > 2.0);
}

#[test]
fn a_client_that_stops_reading_gets_a_fresh_view_in_place_of_its_backlog() {
    let mut world = World::with(|setup| setup.settings.view.policy = Policy::Zero);
    let (slow, other) = (world.enter("slow", 0.0), world.enter("other", 0.0));
    world.visitor(slow).is_reading = false;
    for _ in 0..200 {
        world.send(other, Action::Summon { ticks: 900, is_mortal: false });
    }
    for _ in 0..48 {
        world.move_to(slow, 0.0);
        world.run_for(seconds(1));
    }
    let (frames, bytes) = world.visitor(slow).session.traffic();
    world.visitor(slow).is_reading = true;
    world.assert_sees_the_truth(slow);
    let (later_frames, later_bytes) = world.visitor(slow).session.traffic();
    assert!(later_frames - frames < 400 && later_bytes - bytes < 320_000, "{later_frames} frames, {later_bytes} bytes");
}
