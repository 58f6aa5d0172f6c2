use super::*;
use pvw::Embedding;
use pvw::client::Event;
use std::f32::consts::FRAC_PI_2;

type Shop = World<Workshop<false>>;

fn door(world: &mut Shop, player: Player, place: DVec3, portal: Portal) -> EntityId {
    let door = world.spawn(player, "door", place);
    world.orders(player, door, Job::Portal(portal));
    door
}

fn step_to(world: &mut Shop, player: Player, place: DVec3) {
    world.client(player).move_to(Pose::at(place)).unwrap();
    world.run_for(A_MOMENT);
}

fn reasons(world: &mut Shop, player: Player) -> Vec<String> {
    let reason = |event| if let Event::TurnedBack(reason) = event { Some(reason) } else { None };
    world.events(player).into_iter().filter_map(reason).collect()
}

#[test]
fn a_portal_turns_and_scales_whoever_steps_in_also_from_across_a_border() {
    for space in ["main", "attic"] {
        let mut world = world(2);
        world.create_space(NewSpace::new("attic")).unwrap();
        let ann = world.enter("ann", at(-6.0, 0.0));
        let portal = Portal::new(Vec3::splat(4.0), space, at(900.0, 0.0));
        door(&mut world, ann, at(2.0, 0.0), portal.turned(Quat::from_rotation_y(FRAC_PI_2)).scaled(2.0));
        world.events(ann);
        step_to(&mut world, ann, at(-1.0, 0.0));

        let id = world.id(ann);
        let pose = world.entity(id).unwrap().pose();
        assert!(pose.position.distance(at(900.0, 6.0)) < 1e-3, "{pose:?}");
        assert!((pose.orientation * Vec3::X).distance(Vec3::NEG_Z) < 1e-2, "{pose:?}");
        assert!(world.client(ann).position().unwrap().distance(pose.position) < 0.02);
        assert_eq!((world.log(id), world.client(ann).space()), (vec![format!("to {space}")], space));
        assert!(!world.events(ann).iter().any(|event| matches!(event, Event::Interrupted | Event::Joined)));
    }
}

#[test]
fn a_cart_takes_its_rider_through() {
    let mut world = world(2);
    world.create_space(NewSpace::new("attic")).unwrap();
    let ann = world.enter("ann", at(20.0, 0.0));
    let cart = world.spawn(ann, "cart", at(20.0, 0.0));
    door(&mut world, ann, at(26.0, 0.0), Portal::new(Vec3::ONE, "attic", at(-50.0, 0.0)));
    world.does(ann, Job::Attach(cart, Vec3::Y));
    world.orders(ann, cart, Job::Habit(Job::Drift(DVec3::X * 0.5).into()));
    world.run_for(seconds(2));
    let id = world.id(ann);
    assert_eq!((world.place(id) - world.place(cart), world.client(ann).space()), (DVec3::Y, "attic"));
    assert!(world.entity(cart).unwrap().space() == "attic" && world.log(id).is_empty());
}

#[test]
fn one_who_cannot_pass_stays_and_is_told_why() {
    let mut world = world(2);
    let ann = world.enter("ann", at(20.0, 0.0));
    door(&mut world, ann, at(25.0, 0.0), Portal::new(Vec3::ONE, "nowhere", DVec3::ZERO));
    door(&mut world, ann, at(30.0, 0.0), Portal::abroad(Vec3::ONE, "atlantis", "gate"));
    door(&mut world, ann, at(35.0, 0.0), Portal::new(Vec3::ONE, "main", DVec3::ZERO));
    for (x, reason) in [(25.0, "there is no space \"nowhere\""), (30.0, "the cluster \"atlantis\" cannot be reached")] {
        step_to(&mut world, ann, at(x, 0.0));
        world.run_for(seconds(3));
        assert_eq!((reasons(&mut world, ann), world.client(ann).position()), (vec![reason.into()], Some(at(x, 0.0))));
        assert_eq!(world.log(Recipient::player("ann")).last().unwrap(), reason);
    }
    world.does(ann, Job::Sign(Some("wide load".into())));
    step_to(&mut world, ann, at(35.0, 0.0));
    assert_eq!(
        (reasons(&mut world, ann), world.client(ann).position()),
        (vec!["no signs".into()], Some(at(35.0, 0.0)))
    );
}

#[test]
fn a_loop_of_portals_holds_nobody_and_the_view_down_it_ends() {
    let mut world = world(2);
    let ann = world.enter("ann", at(20.0, 0.0));
    for (here, there) in [(25.0, 30.0), (30.0, 25.0)] {
        door(&mut world, ann, at(here, 0.0), Portal::new(Vec3::ONE, "main", at(there, 0.0)));
    }
    world.client(ann).open_windows(100.0, u8::MAX);
    step_to(&mut world, ann, at(25.0, 0.0));
    world.run_for(seconds(3));
    assert_eq!((world.log(Recipient::player("ann")).len(), world.client(ann).position()), (1, Some(at(30.0, 0.0))));
    assert_eq!(Vec::from_iter(world.client(ann).windows().iter().map(|it| it.depth())), [1, 1, 2, 2, 2, 2, 3, 3]);
}

#[test]
fn a_ship_carries_its_inside_which_is_a_summary_from_afar_and_whole_from_close_up() {
    let mut world = world(2);
    world.create_space(NewSpace::new("hold")).unwrap();
    let [ann, bob] = ["ann", "bob"].map(|name| world.enter(name, at(20.0, 0.0)));
    let (ship, id) = (world.spawn(ann, "ship", at(60.0, 0.0)), world.id(bob));
    world.orders(ann, ship, Job::Embed(Embedding::new(Vec3::splat(4.0), "hold", at(500.0, 0.0), 0.25)));
    world.go(bob, "hold", at(508.0, 0.0));
    world.client(ann).open_windows(10.0, 1);
    world.run_until("she can count who is aboard", |world| {
        world.client(ann).windows().first().and_then(|it| it.summary()).is_some_and(|it| it.entities() == 1)
    });
    assert!(world.client(ann).windows()[0].view().is_none());

    world.orders(ann, ship, Job::Teleport(at(28.0, 0.0)));
    let seen = |world: &mut Shop| {
        let window = world.client(ann).windows().first()?;
        let place = Some(window.view()?.get(id)?.position()).filter(|&place| window.contains(place))?;
        Some(window.outward(Pose::at(place)).position)
    };
    world.run_until("she sees him in the ship", |world| seen(world) == Some(at(30.0, 0.0)));
    step_to(&mut world, bob, at(504.0, 0.0));
    world.run_until("she sees him move", |world| seen(world) == Some(at(29.0, 0.0)));
    world.delete_space("hold").unwrap();
    world.run_until("it shows nobody", |world| seen(world).is_none());
}
