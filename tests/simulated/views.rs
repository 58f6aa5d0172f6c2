use super::*;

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
