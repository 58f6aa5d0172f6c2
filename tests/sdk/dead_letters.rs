//! What can be neither delivered nor returned is kept.

use super::*;
use pvw::testing::on_one_and_many;

fn reasons(world: &mut World<Workshop<false>>) -> Vec<String> {
    let mut all = Vec::from_iter(world.dead_letters().iter().map(|letter| letter.reason().to_owned()));
    all.sort();
    all
}

#[test]
fn a_return_that_is_refused_is_kept_through_a_crash_and_a_retry_brings_it_back() {
    on_one_and_many(
        || Workshop::<false>,
        |world| {
            let ann = world.enter("ann", at(-5.0, 0.0));
            let mill = world.spawn(ann, "mill", at(50.0, 0.0));
            world.does(ann, Job::Sign(Some("full".into())));
            world.orders(ann, mill, Job::Refuse);
            world.crash_all(seconds(1));
            let [letter] = world.dead_letters().try_into().unwrap();
            assert_eq!(letter.reason(), "no; its sender did not take it back: there is no room");
            assert!(matches!(letter.message(), Some(Job::Refuse)));
            assert_eq!((letter.sender(), letter.to()), (Some(world.id(ann)), &*mill.to_string()));

            world.does(ann, Job::Sign(None));
            assert_eq!([world.retry(&letter), world.retry(&letter)], [true, false]);
            world.run_for(A_MOMENT);
            assert_eq!((world.log(Recipient::player("ann")), reasons(world)), (vec!["returned: no".into()], vec![]));
        },
    );
}

#[test]
fn so_is_what_a_dead_sender_a_block_or_a_backend_sent() {
    on_one_and_many(
        || Workshop::<false>,
        |world| {
            let ann = world.enter("ann", at(-5.0, 0.0));
            let [mayfly, mill] = [-50.0, 50.0].map(|x| world.spawn(ann, "mill", at(x, 0.0)));
            let refused = || Job::Send(Whom::Id(mill), Job::Refuse.into());
            world.orders(ann, mayfly, Job::All(vec![refused(), Job::Despawn]));
            world.does(ann, Job::Send(Whom::Block([0, 0, 0]), refused().into()));
            world.deliver(Recipient::player("ann"), "key", &Job::Refuse).unwrap();
            world.run_for(A_MOMENT);
            let expected =
                ["no; a backend sent it", "no; a block sent it", "no; its sender did not take it back: it is gone"];
            assert_eq!(reasons(world), expected);
        },
    );
}

#[test]
fn ordinary_play_leaves_none() {
    on_one_and_many(
        || Workshop::<false>,
        |world| {
            let ann = world.enter("ann", at(-5.0, 0.0));
            let [gone, mill] = [-50.0, 50.0].map(|x| world.spawn(ann, "mill", at(x, 0.0)));
            world.orders(ann, gone, Job::Despawn);
            world.does(ann, Job::Whisper(Whom::Id(gone), 1, "hello".into()));
            world.orders(
                ann,
                mill,
                Job::All(vec![Job::Whisper(Whom::Player("ann".into()), 1, "no".into()), Job::Despawn]),
            );
            assert_eq!(reasons(world), [""; 0]);
        },
    );
}

#[test]
fn whispers_to_an_absent_seller_crowd_out_nothing_and_at_the_limit_their_sender_is_refused() {
    on_one_and_many(
        || Workshop::<false>,
        |world| {
            let [ann, bob, eve] = ["ann", "bob", "eve"].map(|name| world.enter(name, at(-5.0, 0.0)));
            world.leave(ann);
            let whisper = |to: &str, count| Job::Whisper(Whom::Player(to.into()), count, "psst".into());
            world.does(eve, whisper("ann", 256 + 300));
            world.run_for(seconds(2));
            assert_eq!(reasons(world), ["its mail is full; the game has no handler for its return"; 300]);
            assert!(world.send(eve, &whisper("ann", 1)).unwrap_err().to_string().contains("dead letters"));

            world.does(eve, Job::All(vec![whisper("bob", 1), Job::Send(Whom::Player("ann".into()), noted("gold"))]));
            world.does(bob, whisper("ann", 1));
            assert_eq!(world.dead_letters().len(), 300);
            world.enter("ann", at(0.0, 0.0));
            world.dead_letters().iter().for_each(|letter| assert!(world.retry(letter)));
            world.run_for(seconds(2));
            world.does(eve, whisper("ann", 1));
            assert_eq!((world.log(Recipient::player("ann")), reasons(world)), (vec!["gold".into()], vec![]));
        },
    );
}
