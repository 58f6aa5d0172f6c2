use super::*;
use pvw_simulator::coins::{FORTUNE, Presence, component};

#[test]
fn a_handler_that_fails_or_panics_leaves_nothing_behind() {
    let mut world = World::new();
    let ann = world.enter("ann", 0.0);
    assert_eq!(world.act(ann, Action::Botch { panics: false }), Err("botched".into()));
    assert_eq!(world.act(ann, Action::Botch { panics: true }), Err("the game's handler panicked".into()));
    let id = world.id(ann);
    assert_eq!((world.act(ann, Action::Nothing).unwrap().tally, world.coins(id)), (1, FORTUNE));
}

#[test]
fn a_message_reaches_a_far_entity_waits_for_an_absent_one_and_comes_back_from_a_dead_one() {
    let mut world = World::new();
    world.split(ROOT, 0.0, 1.0);
    let (ann, bob) = (world.enter("ann", -900.0), world.enter("bob", 900.0));
    let (ann_id, bob_id) = (world.id(ann), world.id(bob));
    world.act(bob, Action::Summon { ticks: 10, is_mortal: true }).unwrap();
    let spark = world.entities().iter().find(|(_, entity)| entity.body.ticking).unwrap().1.body.id;
    world.run_for(seconds(2));

    world.act(ann, Action::Pay(bob_id)).unwrap();
    world.act(ann, Action::Pay(spark)).unwrap();
    world.leave(bob);
    world.act(ann, Action::Pay(bob_id)).unwrap();
    world.run_for(seconds(2));
    let bob = world.join(0, "bob", &None);
    let purse = world.visitor(bob).session.view().get(bob_id).unwrap().get::<pvw_simulator::coins::Purse>().unwrap();
    assert_eq!((world.coins(ann_id), purse.0, world.x(bob)), (FORTUNE - 6, FORTUNE + 6, 900.0));
}

#[test]
fn a_second_login_takes_the_first_ones_place() {
    let mut world = World::with(|setup| setup.proxies = 2);
    let first = world.enter("ann", 0.0);
    world.walk(first, 3.0);
    let second = world.join(1, "ann", &None);
    assert_eq!((world.id(first), world.x(second)), (world.id(second), 3.0));
    assert_eq!(world.visitor(first).ended.as_deref(), Some("you have logged in from somewhere else"));
}

#[test]
fn a_refused_join_says_why_and_leaves_no_avatar() {
    let mut world = World::new();
    let ann = world.connect(0, "ann", &Some(DVec3::NAN));
    world.run_until("she was turned away", |world| world.visitor(ann).ended.is_some());
    assert!(world.visitor(ann).ended.as_ref().unwrap().contains("must be finite"));
    assert!(world.entities().is_empty());
}

#[test]
fn the_game_can_tell_a_player_who_dropped_from_one_who_left() {
    let mut world = World::new();
    let [idle, leaver, dropper] = ["ann", "bob", "cyd"].map(|name| world.enter(name, 0.0));
    let presence = |world: &mut World, player| {
        let id = world.id(player);
        let (cell, avatar) = world.entities().into_iter().find(|(_, entity)| entity.body.id == id).unwrap();
        (cell.is_home(), component::<Presence>(avatar.body).unwrap_or_default().0)
    };
    world.leave(leaver);
    world.visitor(dropper).is_reading = false;
    world.sever(dropper);
    world.run_for(seconds(20));
    assert_eq!(presence(&mut world, dropper), (false, "away".into()));
    world.run_for(seconds(25));
    let expected = [(false, ""), (true, "Left"), (true, "Dropped")].map(|(is_home, word)| (is_home, word.to_owned()));
    assert_eq!([idle, leaver, dropper].map(|player| presence(&mut world, player)), expected);
}
