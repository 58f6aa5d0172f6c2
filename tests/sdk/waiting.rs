//! Whatever needs land that is not there yet waits for it.

use super::*;
use pvw::testing::on_one_and_many;

const FAR: [i64; 3] = [5000, 0, 5000];

#[test]
fn a_timer_far_from_any_player_that_reads_land_fires_each_second() {
    on_one_and_many(
        || Workshop::<false>,
        |world| {
            let ann = world.enter("ann", at(0.0, 0.0));
            let spawner = world.spawn(ann, "spawner", at(5000.0, 5000.0));
            world.orders(ann, spawner, Job::After(1000, Job::Patrol(FAR).into()));
            world.run_for(seconds(30));
            assert!((29..=31).contains(&world.log(spawner).len()), "{:?}", world.log(spawner));
        },
    );
}

#[test]
fn inputs_messages_deferred_work_and_a_parting_wait_for_land_and_keep_their_order() {
    on_one_and_many(
        || Workshop::<false>,
        |world| {
            let ann = world.enter("ann", at(-5.0, 0.0));
            let mill = world.spawn(ann, "mill", at(50.0, 0.0));
            world.client(ann).send(&Job::Survey(FAR)).unwrap();
            world.does(ann, *noted("next"));
            assert_eq!(world.log(Recipient::player("ann")), ["air", "next"]);

            let send = |job: Job| Job::Send(Whom::Id(mill), job.into());
            world.does(ann, Job::All(vec![send(Job::Survey([-7000, 0, 0])), send(*noted("next"))]));
            world.orders(ann, mill, Job::Defer(Job::Survey([0, 0, -7000]).into()));
            assert_eq!(world.log(mill), ["air", "next", "air"]);

            world.does(ann, Job::Sign(Some("surveyor".into())));
            world.leave(ann);
            assert_eq!(world.log(Recipient::player("ann")), ["air", "next", "air"]);
        },
    );
}

#[test]
fn a_thing_is_told_that_it_can_never_read_land() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    world.does(ann, Job::Send(Whom::World, Job::Survey(FAR).into()));
    assert!(matches!(&world.log(Recipient::player("ann"))[..], [one] if one.contains("cannot read land")));
}

#[test]
fn a_player_is_told_what_her_join_and_the_mail_that_waited_for_her_say() {
    let mut world = world(2);
    let [ann, guest] = ["ann", "guest"].map(|name| world.enter(name, at(-5.0, 0.0)));
    world.run_for(A_MOMENT);
    assert_eq!(world.told(guest), ["welcome"]);
    let id = world.client(guest).id().unwrap();
    world.leave(guest);
    world.does(ann, Job::Send(Whom::Id(id), Job::Tell(Some(id), None, "mail".into()).into()));
    let guest = world.enter("guest", at(5.0, 0.0));
    world.run_for(A_MOMENT);
    assert_eq!((world.told(guest), world.told(ann).len()), (vec!["welcome".into(), "mail".into()], 0));
}

#[test]
fn a_handler_that_reads_a_random_place_waits_for_that_place() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    world.does(ann, Job::Explore);
    world.does(ann, Job::After(50, Job::Explore.into()));
    world.run_for(seconds(1));
    assert_eq!(world.log(Recipient::player("ann")).len(), 2);
}
