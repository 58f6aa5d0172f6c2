use super::*;
use pvw_world::Tick;

#[test]
fn clocks_with_their_own_origins_and_100_ppm_of_drift_tick_together_for_a_day() {
    let mut world = World::with(|setup| (setup.sims, setup.drift_ppm) = (2, 100));
    for _ in 0..24 * 360 {
        world.run_for(Duration::from_millis(10_007));
        world.news.clear();
        assert!(
            world.tick_spread() < Duration::from_millis(2),
            "{:?} apart after {:?}",
            world.tick_spread(),
            world.now()
        );
    }
}

/// Every counter has 64 bits and starts at the tick, so these are the places where a narrower one would wrap.
#[test]
fn an_entity_that_idles_while_the_counters_pass_a_power_of_two_moves_on_afterwards() {
    for limit in [1 << 16, 1 << 31, 1 << 32, 1 << 53, 1 << 63] {
        let mut world = World::with(|setup| setup.first_tick = Tick(limit - 30));
        let [_, east] = world.split(ROOT, 0.0, 1.0);
        let (ann, bob) = (world.enter("ann", -2.0), world.enter("bob", 2.0));
        let ann_id = world.id(ann);
        let numbers: Vec<_> = (0..100).map(|_| world.send(bob, Action::Pay(ann_id))).collect();
        assert!(numbers.contains(&limit) && world.visitor(bob).session.view().tick() < limit);
        world.run_for(seconds(3));

        world.walk(ann, 12.0);
        world.assert_sees_the_truth(bob);
        assert_eq!((world.owner(ann_id), world.coins(ann_id), world.outcomes(bob).len()), (east, 1300, 100), "{limit}");
    }
}
