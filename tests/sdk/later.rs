use super::*;

#[test]
fn a_timer_travels_survives_a_crash_and_fires_once_on_time() {
    let mut world = world(4);
    let ann = world.enter("ann", at(-5.0, -5.0));
    let egg = world.spawn(ann, "egg", at(-5.0, -5.0));
    let due = world.now() + seconds(10);
    world.orders(ann, egg, Job::All(vec![Job::After(10_000, noted("hatched")), Job::Teleport(at(50.0, 50.0))]));
    (0..4).for_each(|_| {
        world.crash();
        world.run_for(seconds(1));
    });
    world.reshape(1);
    world.run_until("it had hatched", |world| !world.log(egg).is_empty());
    assert!(world.now().abs_diff(due) < Duration::from_millis(200), "{:?} for {due:?}", world.now());
    world.crash_all(seconds(1));
    world.run_for(seconds(12));
    assert_eq!(world.log(egg), ["hatched"]);
}

#[test]
fn downtime_does_not_count_and_an_absent_players_timers_wait_for_them() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    let timers = [(3000, "second"), (2000, "first")].map(|(ms, text)| Job::After(ms, noted(text)));
    world.does(ann, Job::All(vec![Job::After(1, noted("cancelled")), Job::Cancel, Job::All(timers.into())]));
    world.does(ann, Job::Send(Whom::Thing("clock".into()), Job::After(200_000, noted("rang")).into()));
    world.leave(ann);
    world.run_for(seconds(130));
    world.crash_all(seconds(3600));
    world.run_for(seconds(65));
    let clock = Whom::Thing("clock".into());
    assert_eq!([world.log(Recipient::player("ann")), world.log(clock.clone())].concat(), [""; 0]);
    world.run_for(seconds(66));
    world.enter("ann", at(0.0, 0.0));
    world.run_for(A_MOMENT);
    assert_eq!([world.log(Recipient::player("ann")), world.log(clock)].concat(), ["first", "second", "rang"]);
}

#[test]
fn a_lag_machine_gets_only_its_own_places_share_of_the_time() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    let machines = [(); 8].map(|()| world.spawn(ann, "machine", at(100.0, 0.0)));
    machines
        .into_iter()
        .for_each(|machine| world.orders(ann, machine, Job::All(vec![Job::Defer(Job::Churn.into()); 60])));
    world.send(ann, &Job::All(vec![Job::Defer(noted("done")); 40])).unwrap();
    world.run_for(Duration::from_millis(100));
    assert_eq!(world.log(Recipient::player("ann")).len(), 40);
    let [before, after] = [(); 2].map(|()| world.metric("churned").unwrap());
    assert!((3000.0..=5000.0).contains(&(after - before)), "{before}, then {after}");
}
