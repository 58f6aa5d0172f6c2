//! A proxy starts without a quorum.

use super::*;

#[test]
fn a_proxy_that_restarts_with_no_quorum_or_no_coordinator_keeps_its_sessions_and_gets_events() {
    for dead in [2, 3] {
        let mut world = World::with(|setup| (setup.coordinators, setup.undoes) = (3, true));
        let ann = world.enter("ann", 0.0);
        (1..=dead).for_each(|n| world.kill(&format!("coordinator-{n}")));
        world.run_for(seconds(3));
        if dead == 2 {
            assert!(matches!(world.call(Call::Tree), Ok(Answer::Tree(tree)) if tree.quorum_lost));
        }
        world.start("proxy-1");
        world.run_for(seconds(40));
        let bob = world.enter("bob", 5.0);
        assert_eq!(world.act(ann, Action::Shout(7)).unwrap().tally, 1);
        world.run_until("he had heard it", |world| {
            world.visitor(bob).events.iter().any(|it| matches!(it, Event::Game(7)))
        });
    }
}
