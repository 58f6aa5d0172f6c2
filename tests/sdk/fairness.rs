//! No player can spoil the world for the others, and no call succeeds that does nothing.

use super::*;

/// How many bytes of 400 lines of 3,000 get through, when one is sent each tick.
fn flood(world: &mut World<Workshop<false>>, from: Player, job: impl Fn(String) -> Job) -> (usize, Duration) {
    let started = world.now();
    let outcomes = Vec::from_iter((0..400).map(|n| world.send(from, &job(format!("{n:03000}")))));
    assert!(outcomes.iter().flat_map(|it| it.as_ref().err()).all(|reason| reason.to_string().contains("too much")));
    (outcomes.iter().flatten().count() * 3000, world.now() - started)
}

#[test]
fn what_one_player_causes_others_to_be_sent_is_limited_by_any_route() {
    let tell = |text| Job::Tell(None, None, text);
    let routes: [&dyn Fn(String) -> Job; 6] = [
        &tell,
        &|text| Job::Defer(tell(text).into()),
        &|text| Job::Sign(Some(text)),
        &|text| Job::Send(Whom::Thing("guild".into()), tell(text).into()),
        &|text| Job::Send(Whom::Block([0, 0, 0]), tell(text).into()),
        &|text| Job::Deal(vec![Whom::World], vec![Job::Cancel, tell(text)]),
    ];
    let mut world = world(2);
    let bob = world.enter("bob", at(5.0, 0.0));
    for (number, route) in routes.into_iter().enumerate() {
        let eve = world.enter(&format!("eve-{number}"), at(-5.0, 0.0));
        world.run_for(A_MOMENT);
        let started = world.now();
        // Faster than one for each outcome.
        (0..60).for_each(|n| _ = world.client(eve).send(&route(format!("{n:03000}"))));
        world.run_until("all had an outcome", |world| world.client(eve).open_inputs() == 0);
        let (bytes, _) = flood(&mut world, eve, route);
        let allowed = (world.now() - started).as_secs_f64() * 8192.0 + 65_536.0;
        assert!((bytes as f64) < allowed.min(600_000.0), "route {number}: {bytes} of {allowed}");
        world.does(eve, *noted("her other inputs work"));
        world.does(bob, tell("and so do the others'".into()));
    }
}

#[test]
fn what_a_player_is_told_herself_and_what_each_of_many_is_told_once_costs_little() {
    let mut world = world(1);
    let all = Vec::from_iter((0..20).map(|n| world.enter(&format!("player-{n}"), at(0.0, 0.0))));
    let ids = Vec::from_iter(all.iter().map(|&player| world.id(player)));
    assert_eq!(flood(&mut world, all[0], |text| Job::Tell(Some(ids[0]), None, text)).0, 1_200_000);
    let to_each =
        |text: String| Job::All(Vec::from_iter(ids.iter().map(|&id| Job::Tell(Some(id), None, text[..200].into()))));
    assert_eq!(flood(&mut world, all[0], to_each).0, 1_200_000);
}

#[test]
fn a_player_who_makes_a_things_handler_panic_has_it_quarantined_for_herself_alone() {
    let mut world = world(1);
    let [eve, bob] = ["eve", "bob"].map(|name| world.enter(name, at(0.0, 0.0)));
    (0..5).for_each(|_| world.does(eve, Job::Send(Whom::World, Job::Panic.into())));
    world.does(bob, Job::Send(Whom::World, noted("a bid")));
    assert_eq!((world.quarantine().len(), world.log(Thing::WORLD)), (1, vec!["begun".into(), "a bid".into()]));
}

#[test]
fn a_space_that_cannot_be_made_or_deleted_is_an_error() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    let copy = |name: &str, template: &str| Job::Copy(name.into(), template.into());
    let refusal = |world: &mut World<_>, job| world.send(ann, &job).unwrap_err().to_string();
    assert_eq!(refusal(&mut world, copy("attic", "cellar")), "there is no space \"cellar\" to be the template");
    world.does(ann, Job::All(vec![copy("cellar", "main"), copy("attic", "cellar")]));
    assert!(refusal(&mut world, Job::Delete("cellar".into())).contains("is the template of \"attic\""));
    assert!(refusal(&mut world, Job::Delete("main".into())).contains("cannot be deleted"));
    world.does(ann, Job::All(vec![Job::Delete("attic".into()), Job::Delete("cellar".into())]));
    world.run_until("both had gone", |world| world.spaces().len() == 1);
}
