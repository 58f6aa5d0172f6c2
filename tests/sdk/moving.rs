use super::*;
use crate::workshop::Sign;
use pvw::client::Event;
use std::sync::mpsc::channel;

#[test]
fn a_player_moves_a_far_entity_for_as_long_as_it_is_theirs() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let (avatar, drone) = (world.id(ann), world.spawn(ann, "drone", at(900.0, 0.0)));
    world.does(ann, Job::Control(drone));
    let fly_to = |world: &mut World<Workshop<false>>, x| {
        world.client(ann).move_to(Pose::at(at(x, 0.0))).unwrap();
        world.run_for(A_MOMENT);
        [world.place(avatar).x, world.place(drone).x]
    };
    assert_eq!(fly_to(&mut world, 901.0), [-5.0, 901.0]);
    world.orders(ann, drone, Job::Disown);
    assert_eq!(fly_to(&mut world, 902.0), [-5.0, 901.0]);
    world.does(ann, Job::Control(avatar));
    assert_eq!(fly_to(&mut world, -6.0), [-6.0, 901.0]);
}

#[test]
fn movements_that_are_on_their_way_do_not_undo_a_teleport() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    world.set_latency(Duration::from_millis(200));
    world.client(ann).send(&Job::Teleport(at(700.0, 0.0))).unwrap();
    let mut here = at(-5.0, 0.0);
    for _ in 0..40 {
        here += DVec3::Z / 8.0;
        world.client(ann).move_to(Pose::at(here)).unwrap();
        world.run_for(Duration::from_millis(50));
        for event in world.events(ann) {
            if let Event::Teleported(pose) = event {
                here = pose.position;
            }
        }
    }
    world.run_for(A_MOMENT);
    let id = world.id(ann);
    assert!(here.x == 700.0 && here.z > 3.0 && world.place(id) == here, "{here}");
}

#[test]
fn a_shove_is_corrected_once_and_a_teleport_is_followed() {
    let mut world = World::new(Workshop::<true>, 2);
    let ann = world.enter("ann", at(-50.0, 0.0));
    world.set_latency(Duration::from_millis(200));
    world.client(ann).steer(Controls::new(Vec3::X)).unwrap();
    world.run_for(seconds(1));
    world.does(ann, Job::Drift(DVec3::Z));
    assert_eq!((world.client(ann).corrections(), world.client(ann).predicted().unwrap().position.z), (1, 1.0));
    world.does(ann, Job::Teleport(at(500.0, 9.0)));
    world.client(ann).steer(Controls::default()).unwrap();
    world.run_for(seconds(1));
    let (id, predicted) = (world.id(ann), world.client(ann).predicted().unwrap().position);
    assert!(predicted.x > 500.0 && predicted == world.place(id), "{predicted}");
    assert!(world.client(ann).move_to(Pose::default()).is_err());
}

#[test]
fn a_client_whose_clock_runs_fast_moves_no_faster() {
    let mut setup = pvw_simulator::Setup { is_any_game: true, ..Default::default() };
    setup.settings.partition.auto = false;
    let mut cluster = pvw_simulator::Cluster::new(setup, Workshop::<true>);
    let ann = cluster.join(0, "ann", &Ok(DVec3::ZERO));
    cluster.visitor(ann).session.steer(Controls::new(Vec3::X * 9.0)).unwrap();
    let started = cluster.now();
    for _ in 0..200 {
        cluster.run_for(Duration::from_millis(50));
        cluster.visitor(ann).clock_ahead += Duration::from_millis(100);
    }
    let (metres, allowed) =
        (cluster.visitor(ann).session.position().unwrap().x, (cluster.now() - started).as_secs_f64() * 10.0);
    assert!(allowed < metres && metres <= allowed + 10.5, "{metres} of {allowed}");
}

#[test]
fn a_player_does_not_lag_for_good_after_a_long_hitch() {
    let mut world = World::new(Workshop::<true>, 1);
    let ann = world.enter("ann", at(0.0, 0.0));
    world.client(ann).steer(Controls::new(Vec3::X)).unwrap();
    for (latency, time) in [(0, 1), (5, 3), (0, 8)] {
        world.set_latency(seconds(latency));
        world.run_for(seconds(time));
    }
    let (id, predicted) = (world.id(ann), world.client(ann).predicted().unwrap().position);
    assert!(predicted.x > 80.0 && predicted.distance(world.place(id)) <= 2.5, "{predicted}, {}", world.place(id));
}

#[test]
fn callbacks_hear_of_each_component_that_comes_changes_and_goes() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let post = world.spawn(ann, "post", at(-2.0, 0.0));
    world.orders(ann, post, Job::Sign(Some("a".into())));
    let (heard, calls) = channel();
    let [add, change, remove] = [(); 3].map(|()| heard.clone());
    world.client(ann).on_add(move |entity, Sign(text)| add.send(format!("+{text} on a {}", entity.kind())).unwrap());
    world.client(ann).on_change(move |_, Sign(old), Sign(new)| change.send(format!("{old}>{new}")).unwrap());
    world.client(ann).on_remove(move |_, Sign(text)| remove.send(format!("-{text}")).unwrap());
    let signs = [Some("b"), Some("b"), None, Some("c")].map(|text| Job::Sign(text.map(String::from)));
    for job in signs.into_iter().chain([Job::Teleport(at(9.0, 0.0)), Job::Teleport(at(900.0, 0.0))]) {
        world.orders(ann, post, job);
    }
    assert_eq!(Vec::from_iter(calls.try_iter()), ["+a on a post", "a>b", "-b", "+c on a post", "-c"]);
}
