use super::*;
use pvw::Geometry;
use pvw::client::Event;

fn sees(world: &mut World<Workshop<false>>, player: Player, other: EntityId) -> bool {
    world.client(player).view().get(other).is_some()
}

#[test]
fn players_at_one_position_in_two_spaces_share_no_view_no_event_and_no_neighbour() {
    let mut world = world(2);
    world.create_space(NewSpace::new("attic")).unwrap();
    let players = ["ann", "bob", "cyd"].map(|name| world.enter(name, at(1.0, 1.0)));
    let [ann, bob, cyd] = players;
    let ids = players.map(|player| world.id(player));
    [ann, bob].into_iter().for_each(|player| world.go(player, "attic", at(1.0, 1.0)));
    assert_eq!(ids.map(|id| sees(&mut world, ann, id)), [true, true, false]);
    assert_eq!(ids.map(|id| sees(&mut world, cyd, id)), [false, false, true]);

    let to_area = Job::Tell(None, Some((at(1.0, 1.0), 5.0)), "area".into());
    world.does(ann, Job::All(vec![to_area, Job::Tell(None, None, "all".into()), Job::Blast(3.0)]));
    world.orders(ann, ids[2], *noted("by message"));
    assert_eq!(players.map(|player| world.told(player).join(" ")), ["area all", "area all", "all"]);
    assert_eq!([world.log(ids[1]), world.log(ids[2])], [["blasted"], ["by message"]]);
    assert!(!world.events(ann).iter().any(|event| matches!(event, Event::Interrupted)));
}

#[test]
fn a_copy_shows_its_template_and_keeps_its_own_edits_to_itself() {
    let mut world = world(2);
    world.create_space(NewSpace::new("plan")).unwrap();
    let ann = world.enter("ann", DVec3::ZERO);
    world.go(ann, "plan", DVec3::ZERO);
    world.does(ann, Job::Build([1, 1, 1], "wall".into()));
    ["one", "two"].into_iter().for_each(|name| world.create_space(NewSpace::new(name).template("plan")).unwrap());
    world.go(ann, "one", DVec3::ZERO);
    world.does(ann, Job::Build([2, 1, 1], "door".into()));
    world.run_until("the template sleeps", |world| world.is_asleep("plan"));
    world.crash_all(seconds(1));
    world.run_for(seconds(3));

    for (space, expected) in
        [("one", ["wall", "door"]), ("two", ["wall", "air"]), ("plan", ["wall", "air"]), ("main", ["air", "air"])]
    {
        world.go(ann, space, DVec3::ZERO);
        assert_eq!([1, 2].map(|x| world.block(ann, [x, 1, 1])), expected, "{space}");
    }
    assert!(world.delete_space("plan").unwrap_err().to_string().contains("is the template of \"one\""));
}

#[test]
fn an_empty_space_sleeps_with_all_that_it_has_and_a_message_or_a_login_wakes_it() {
    let mut world = world(2);
    world.create_space(NewSpace::new("attic")).unwrap();
    let [ann, bob] = ["ann", "bob"].map(|name| world.enter(name, DVec3::ZERO));
    world.go(ann, "attic", at(3.0, 0.0));
    let rock = world.spawn(ann, "rock", at(5.0, 0.0));
    world.does(ann, Job::Build([1, 1, 1], "wall".into()));
    world.leave(ann);
    world.run_until("it sleeps", |world| world.is_asleep("attic"));
    world.run_for(A_MOMENT);
    assert!(world.entity(rock).is_none());

    world.orders(bob, rock, *noted("knock"));
    world.run_until("the message has come", |world| world.log(rock) == ["knock"]);
    world.run_until("it sleeps again", |world| world.is_asleep("attic"));
    let ann = world.enter("ann", at(3.0, 0.0));
    world.run_until("she sees the rock", |world| sees(world, ann, rock));
    assert_eq!((world.block(ann, [1, 1, 1]).as_str(), world.client(ann).space()), ("wall", "attic"));
}

#[test]
fn deleting_a_space_sends_players_to_its_exit_also_those_who_are_away() {
    let mut world = world(2);
    world.create_space(NewSpace::new("hall")).unwrap();
    world.create_space(NewSpace::new("cave").exit("hall", at(7.0, 7.0))).unwrap();
    world.split_space("cave", 3);
    let [ann, bob] = ["ann", "bob"].map(|name| world.enter(name, at(-40.0, 2.0)));
    [ann, bob].into_iter().for_each(|player| world.go(player, "cave", DVec3::ZERO));
    let [rock, heirloom] = ["rock", "heirloom"].map(|kind| world.spawn(ann, kind, at(300.0, 9.0)));
    world.does(ann, Job::Build([1, 1, 1], "wall".into()));
    world.leave(bob);

    world.delete_space("cave").unwrap();
    world.run_for(A_MOMENT);
    assert_eq!((world.client(ann).position(), world.client(ann).space()), (Some(at(7.0, 7.0)), "hall"));
    assert!(world.entity(rock).is_none() && world.entity(heirloom).unwrap().space() == "main");
    world.create_space(NewSpace::new("cave")).unwrap();
    let bob = world.enter("bob", DVec3::ZERO);
    assert_eq!(world.client(bob).space(), "hall");
    world.go(bob, "cave", DVec3::ZERO);
    assert_eq!(world.block(bob, [1, 1, 1]), "air");

    // With no exit, it is where she last was in `main`.
    world.delete_space("hall").unwrap();
    world.run_for(A_MOMENT);
    assert_eq!((world.client(ann).position(), world.client(ann).space()), (Some(at(-40.0, 2.0)), "main"));
    assert_eq!(world.spaces(), ["main", "cave"]);
}

#[test]
fn a_handler_makes_a_space_and_enters_it_and_that_goes_once_it_is_empty() {
    let mut world = world(2);
    let ann = world.enter("ann", DVec3::ZERO);
    assert!(world.send(ann, &Job::All(vec![Job::Create("never".into()), Job::Refuse])).is_err());
    assert!(world.send(ann, &Job::Create("a b".into())).unwrap_err().to_string().contains("letters, digits"));
    world.does(ann, Job::All(vec![Job::Create("den".into()), Job::Travel("den".into(), DVec3::ZERO)]));
    assert_eq!((world.spaces().join(" ").as_str(), world.client(ann).space()), ("main den", "den"));
    world.run_for(seconds(40));
    world.go(ann, "main", DVec3::ZERO);
    world.run_until("it is gone", |world| world.spaces() == ["main"]);
}

#[test]
fn layers_split_a_crowd_at_one_spot_and_handlers_see_only_their_own() {
    let mut world = world(2);
    world.create_space(NewSpace::new("town").geometry(Geometry::Layered)).unwrap();
    world.split_space("town", 2);
    let players = ["ann", "bob", "cyd"].map(|name| world.enter(name, DVec3::ZERO));
    let ids = players.map(|player| world.id(player));
    for (player, layer) in players.into_iter().zip([1, 1, 0]) {
        world.go(player, "town", at(1.0, 1.0));
        world.does(player, Job::Layer(layer));
    }
    let together = ids.map(|id| world.entity(id).unwrap().is_with(&world.entity(ids[0]).unwrap()));
    assert_eq!(together, [true, true, false]);
    world.does(players[0], Job::Blast(3.0));
    assert_eq!(ids.map(|id| world.log(id).len()), [0, 1, 0]);
}

#[test]
fn a_deletion_ends_though_a_handler_asks_for_the_space_again_and_what_is_rescued_keeps_its_load() {
    let mut world = world(2);
    world.create_space(NewSpace::new("cave")).unwrap();
    let ann = world.enter("ann", DVec3::ZERO);
    world.go(ann, "cave", DVec3::ZERO);
    let [load, heirloom, _] = ["rock", "heirloom", "phoenix"].map(|kind| world.spawn(ann, kind, at(3.0, 0.0)));
    world.orders(ann, load, Job::Attach(heirloom, Vec3::Y));
    world.delete_space("cave").unwrap();
    world.run_for(A_MOMENT);
    assert_eq!((world.entity(load).unwrap().space(), world.place(load)), ("main", at(3.0, 0.0) + DVec3::Y));
}
