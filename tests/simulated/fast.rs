use super::field::*;
use super::*;
use pvw_world::Vec3;

/// With `--nocapture` it prints each flight.
#[test]
fn an_arrow_at_500_metres_a_second_crosses_8_leaves_and_hits_once() {
    let mut world = field(|setup| setup.sims = 9);
    cut(&mut world, &[100.0, 200.0, 300.0, 400.0, 500.0, 600.0, 700.0]);
    let archer = world.join(0, "archer", &at(50.0, -50.0));
    // In every leaf, and on both sides of where it goes up and where it comes down.
    for (lane, x) in (0..).zip((60..790).step_by(19)) {
        let z = f64::from(lane) * 3.0;
        let posts = place(&mut world, archer, "post", [at(x.into(), z), at(f64::from(x) + 4.0, z)]);
        let arrow = spawn(&mut world, archer, "arrow", &[(at(50.0, z), Vec3::X * 500.0)])[0];
        let (mut handoffs, shot) = (0, world.now());
        world.run_until("the arrow had hit", |world| {
            body_of(world, arrow).map(|(_, count, _)| handoffs = count).is_none()
        });
        println!("to x = {x}: {handoffs} handoffs, {:?}", world.now() - shot);
        world.run_for(TICK * 4);
        let hits = posts.iter().map(|&post| body_of(&world, post).unwrap().2.get::<Hits>().unwrap().0);
        assert!(hits.eq([1, 0]) && handoffs <= 2, "at {x}, after {handoffs} handoffs");
    }
}

#[test]
fn a_fast_entity_stays_in_its_leaf_until_it_is_about_to_leave_it() {
    let mut world = field(|_| {});
    cut(&mut world, &[1000.0]);
    let pilot = world.join(0, "pilot", &DVec3::ZERO);
    let jet = spawn(&mut world, pilot, "jet", &[(DVec3::ZERO, Vec3::X * 100.0)])[0];
    let mut owners = Vec::new();
    for _ in 0..240 {
        world.run_for(TICK);
        let (cell, _, body) = body_of(&world, jet).unwrap();
        owners.push((cell, (body.pose.position.x / 50.0).floor() * 50.0));
    }
    owners.dedup_by_key(|(cell, _)| *cell);
    assert_eq!(owners, [(CellId(18), 0.0), (ROOT, 950.0), (CellId(19), 1000.0)]);
}
