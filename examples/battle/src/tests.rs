use super::*;
use pvw::client::Event as Heard;
use pvw::testing::{Player, World, on_one_and_many};

fn empty_space() -> Battle {
    Battle(Settings { asteroids: 0 })
}

fn board(world: &mut World<Battle>, name: &str, at: DVec3) -> (Player, EntityId) {
    let pilot = world.join(name, &Some(at));
    world.run_until("the pilot had the controls", |world| {
        world.client(pilot).predicted().is_some() && world.client(pilot).controlled() != world.client(pilot).id()
    });
    (pilot, world.client(pilot).controlled().unwrap())
}

fn thrust(world: &mut World<Battle>, pilot: Player, heading: Vec3) {
    world.client(pilot).steer(Controls::new(heading)).unwrap();
}

/// Of 30 shots at a ship that flies to and fro `metres` away: at where it is drawn, or else at where it really is.
/// Each is how far it went past the middle of the drawn ship, and whether it hit.
fn shots(world: &mut World<Battle>, metres: f64, aims_at_screen: bool) -> Vec<(f64, bool)> {
    let (ann, _) = board(world, "ann", DVec3::new(-5.0, 0.0, -5.0));
    let (bob, target) = board(world, "bob", DVec3::new(metres - 5.0, 0.0, -15.0));
    world.set_latency(Duration::from_millis(200));
    let mut shots = Vec::new();
    for shot in 0..30 {
        // A ship that is destroyed starts again elsewhere, so it is steered along a line through its first place.
        for _ in 0..60 + shot {
            let here = world.client(bob).predicted().unwrap_or_default().position;
            let goal = DVec3::new(metres - 5.0, 0.0, if world.now().as_secs() % 6 < 3 { 30.0 } else { -30.0 });
            thrust(world, bob, (goal - here).as_vec3());
            world.run_for(Duration::from_millis(if here.y.abs() > 2.0 { 100 } else { 11 }));
        }
        let truth = world.entity(target).unwrap().pose().position;
        let client = world.client(ann);
        let seen = client.drawn(client.view().get(target).unwrap()).position;
        // Toward the rim, so that being a little off is a miss.
        let aim = if aims_at_screen { seen + DVec3::Z * if shot % 2 == 0 { 1.0 } else { -1.0 } } else { truth };
        let ray = Ray { length: Battle::RANGE, ..Ray::between(client.predicted().unwrap().position, aim) };
        assert!(!aims_at_screen || client.cast(ray).is_some());
        client.send_aimed(&Input::Fire(ray), ray).unwrap();
        world.run_until("the shot had its outcome", |world| world.client(ann).open_inputs() == 0);
        let is_hit =
            |event: &Heard<_>| matches!(event, Heard::<Battle>::Committed { reply, .. } if *reply == Some(target));
        shots.push(((seen - ray.origin).reject_from(ray.direction).length(), world.events(ann).iter().any(is_hit)));
    }
    shots
}

#[test]
fn at_200_ms_a_shot_that_is_on_target_on_the_screen_hits() {
    for metres in [15.0, 60.0] {
        on_one_and_many(empty_space, |world| {
            assert!(shots(world, metres, true).iter().all(|&(_, hit)| hit), "at {metres} m")
        });
    }
}

#[test]
fn a_shot_at_where_the_ship_really_is_misses_if_it_is_drawn_elsewhere() {
    let mut shots = shots(&mut World::new(empty_space(), 1), 15.0, false);
    // The ship's radius is 1.5 m.
    shots.retain(|&(past, _)| past > 1.75);
    assert!(shots.len() >= 5 && shots.iter().all(|&(_, hit)| !hit), "{shots:?}");
}

#[test]
fn the_turret_and_the_pilot_go_with_the_ship_and_the_turret_goes_when_it_does() {
    on_one_and_many(empty_space, |world| {
        let (ann, ship) = board(world, "ann", DVec3::new(-20.0, 0.0, -20.0));
        world.set_latency(Duration::from_millis(200));
        thrust(world, ann, Vec3::new(1.0, 0.0, 1.0));
        world.run_for(Duration::from_secs(5));
        let place = world.entity(ship).unwrap().pose().position;
        let offsets: Vec<_> =
            world.entities().filter(|it| it.kind() != "world").map(|it| it.pose().position - place).collect();
        assert!(place.x > 20.0);
        assert_eq!(
            (offsets, world.client(ann).corrections()),
            (vec![DVec3::ZERO, DVec3::ZERO, TURRET_OFFSET.as_dvec3()], 0)
        );
        world.leave(ann);
        world.run_until("only the pilot and the world were left", |world| world.entities().count() == 2);
    });
}

#[test]
fn a_ship_shoves_an_asteroid() {
    on_one_and_many(
        || Battle(Settings { asteroids: 1 }),
        |world| {
            let rock = world.entities().find(|entity| entity.kind() == physics::ASTEROID).unwrap().id();
            let (ann, _) = board(world, "ann", DVec3::ZERO);
            world.run_until("it was faster than it drifts", |world| {
                let (rock, here) =
                    (world.entity(rock).unwrap().pose(), world.client(ann).predicted().unwrap().position);
                thrust(world, ann, (rock.position - here).as_vec3());
                rock.velocity.length() > 12.0
            });
        },
    );
}

#[test]
fn bots_score_and_no_asteroid_is_lost_in_crashes() {
    on_one_and_many(Battle::default, |world| {
        (0..6).for_each(|number| _ = world.add_bot(bot::Ace::new(number)));
        for _ in 0..4 {
            world.crash();
            world.run_for(Duration::from_secs(5));
        }
        assert!(world.get::<Scores>(Thing::WORLD).is_some_and(|Scores(kills)| !kills.is_empty()));
        assert_eq!(world.entities().filter(|entity| entity.kind() == physics::ASTEROID).count(), 40);
    });
}
