use super::*;
use pvw_feed::frame::{PIECE_BYTES_MAX, ToClient};

/// `slow` stands among 200 wandering sheep.
fn among_sheep(policy: &str) -> (World, VisitorId, VisitorId) {
    let mut world = World::with(|setup| setup.settings.view.policy = policy.into());
    let (slow, other) = (world.enter("slow", 0.0), world.enter("other", 0.0));
    (0..200).for_each(|_| _ = world.send(other, Action::Summon { ticks: 900, is_mortal: false }));
    world.outcomes(other);
    (world, slow, other)
}

#[test]
fn a_client_that_stops_reading_for_30_s_is_current_within_2_s_and_misses_no_event() {
    let (mut world, slow, other) = among_sheep("zero");
    let (frames, bytes) = world.visitor(slow).session.traffic();
    world.visitor(slow).is_reading = false;
    for second in 0..30 {
        world.move_to(slow, 0.0);
        world.send(other, Action::Shout(second));
        world.run_for(seconds(1));
    }
    world.visitor(slow).is_reading = true;
    world.run_for(TICK * 4);
    let ticks = [slow, other].map(|player| world.visitor(player).session.view().tick());
    let (later_frames, later_bytes) = world.visitor(slow).session.traffic();
    assert_eq!(ticks[0], ticks[1]);
    assert!(later_frames - frames <= 5 && later_bytes - bytes < 64 << 10, "{later_frames} frames, {later_bytes} bytes");
    let shout = |event| if let Event::Game(word) = event { Some(word) } else { None };
    assert!(world.visitor(slow).events.drain(..).filter_map(shout).eq(0..30));
    world.run_for(seconds(15));
    world.assert_sees_the_truth(slow);
}

#[test]
fn a_narrow_link_gets_looser_tiers_for_as_long_as_it_is_narrow_and_nobody_else_does() {
    let (mut world, slow, other) = among_sheep("graded");
    world.visitor(slow).bytes_per_write = 100;
    world.run_for(seconds(5));
    world.visitor(slow).bytes_per_write = usize::MAX;
    let mut pressures = |after| {
        world.run_for(after);
        [slow, other].map(|player| world.visitor(player).session.plan().unwrap().pressure)
    };
    assert_eq!([pressures(seconds(1)), pressures(seconds(20))], [[3, 0], [0, 0]]);
}

#[test]
fn a_client_that_never_reads_is_dropped_after_a_minute() {
    let (mut world, slow, _) = among_sheep("zero");
    let id = world.id(slow);
    world.visitor(slow).is_reading = false;
    for second in 0..75 {
        assert!(second > 58 || !world.owner(id).is_home());
        world.move_to(slow, 0.0);
        world.run_for(seconds(1));
    }
    assert_eq!((world.owner(id).is_home(), world.sockets_of(slow)), (true, 0));
}

#[test]
fn joining_beside_10000_entities_passes_no_limit_and_the_view_is_whole_when_it_says_so() {
    let mut world = World::with(|setup| setup.undoes = true);
    let host = world.enter("host", 0.0);
    (0..10).for_each(|_| _ = world.act(host, Action::Scatter(1000, 100.0)).unwrap());
    let guest = world.connect(0, "guest", &Some(DVec3::X * 50.0));
    (world.visitor(guest).wiretap, world.visitor(guest).bytes_per_write) = (Some(Vec::new()), 20_000);
    let is_ready = |event: &Event<Coins>| matches!(event, Event::Ready);
    world.run_until("its view was whole", |world| world.visitor(guest).events.iter().any(is_ready));
    assert_eq!(world.visitor(guest).session.view().entities().len(), 10_002);

    let bytes = world.visitor(guest).wiretap.take().unwrap();
    let mut rest = &bytes[..];
    let size = || Some(rest.len()).and_then(|before| ToClient::read(&mut rest).unwrap().map(|_| before - rest.len()));
    let largest = std::iter::from_fn(size).max().unwrap();
    assert!(bytes.len() > 2 * PIECE_BYTES_MAX && largest <= PIECE_BYTES_MAX + 16, "{largest} of {}", bytes.len());
}

#[test]
fn a_link_too_narrow_for_any_tier_stays_within_seconds_of_the_present() {
    let (mut world, slow, other) = among_sheep("zero");
    world.visitor(slow).bytes_per_write = 150;
    for _ in 0..30 {
        world.run_for(seconds(1));
        let ticks = [slow, other].map(|player| world.visitor(player).session.view().tick());
        assert!(ticks[1] - ticks[0] < 200, "{ticks:?}");
    }
    assert!(world.visitor(slow).session.fresh_views() > 2);
}
