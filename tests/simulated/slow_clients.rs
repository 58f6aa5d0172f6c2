use super::*;
use crate::workshop::{Job, Workshop};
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

/// A world of a game whose events are any text, with a player who tells them and two who listen.
fn with_crier(adjust: impl FnOnce(&mut Setup)) -> (Cluster<Workshop<false>>, [VisitorId; 3]) {
    let mut setup = Setup { is_any_game: true, ..Setup::default() };
    (setup.settings.partition.auto, setup.settings.session.broadcast_kib_per_s) = (false, 1_000_000);
    adjust(&mut setup);
    let last_proxy = setup.proxies - 1;
    let mut world = Cluster::new(setup, Workshop);
    let players = [(0, "crier"), (0, "fast"), (last_proxy, "slow")];
    let players = players.map(|(proxy, name)| world.join(proxy, name, &Ok(DVec3::ZERO)));
    (world, players)
}

/// Drains a player's events: the texts, and how many notices of missed ones there were.
fn told(world: &mut Cluster<Workshop<false>>, player: VisitorId) -> (Vec<String>, usize) {
    let (mut texts, mut notices) = (Vec::new(), 0);
    for event in world.visitor(player).events.drain(..) {
        match event {
            Event::Game(text) => texts.push(text.trim().to_owned()),
            Event::MissedEvents => notices += 1,
            Event::Interrupted | Event::Disconnected { .. } => panic!("it lost its connection"),
            _ => {}
        }
    }
    (texts, notices)
}

#[test]
fn a_client_on_1_mbit_in_a_flood_gets_every_frame_and_its_own_events_and_is_told_of_the_rest() {
    let (mut world, [crier, fast, slow]) = with_crier(|_| {});
    let (slow_id, frames) = (world.visitor(slow).session.id(), world.visitor(slow).session.traffic().0);
    world.visitor(slow).bytes_per_write = 125_000 / 20;
    for tick in 0..700 {
        let session = &mut world.visitor(crier).session;
        for _ in 0..4 {
            session.send(&Job::Tell(None, None, format!("{:4100}", "all"))).unwrap();
        }
        if tick % 10 == 0 {
            session.send(&Job::Tell(slow_id, None, tick.to_string())).unwrap();
        }
        world.run_for(TICK);
        let ticks = [slow, fast].map(|player| world.visitor(player).session.view().tick());
        assert!(ticks[1] - ticks[0] <= 10, "{ticks:?}");
    }
    world.run_for(seconds(10));
    assert!(world.visitor(slow).session.traffic().0 - frames >= 895);
    assert_eq!(told(&mut world, fast), (vec!["all".to_owned(); 2800], 0));
    let (texts, notices) = told(&mut world, slow);
    let own = Vec::from_iter(texts.iter().filter_map(|text| text.parse::<u32>().ok()));
    assert_eq!(own, Vec::from_iter((0..700).step_by(10)));
    // The link could carry 1,060 of them while the flood lasted.
    assert!(notices > 0 && (700..1400).contains(&texts.len()), "{notices} notices, {} events", texts.len());
}

#[test]
fn the_clients_of_a_proxy_that_a_sim_has_given_up_events_for_are_told() {
    let (mut world, [crier, fast, cut_off]) =
        with_crier(|setup| (setup.proxies, setup.undoes, setup.settings.failover.timeout_ms) = (2, true, 600_000));
    let tell = |world: &mut Cluster<_>, text: String| {
        world.visitor(crier).session.send(&Job::Tell(None, None, text)).unwrap();
        world.run_for(TICK);
    };
    tell(&mut world, "before".into());
    world.run_for(seconds(1));
    let sim = world.topology().cells[&ROOT].sim.clone();
    world.break_link(&sim, "proxy-2", pvw_simulator::LinkFault::Cut, seconds(600));
    // More than the 16 MiB that a sim keeps for a proxy.
    (0..1100).for_each(|_| tell(&mut world, " ".repeat(16_000)));
    world.network.heal();
    tell(&mut world, "after".into());
    world.run_for(seconds(10));
    let [(all, no_notices), (some, notices)] = [fast, cut_off].map(|player| told(&mut world, player));
    assert_eq!((all.len(), no_notices), (1102, 0));
    assert!(notices > 0 && some.len() < 1102 && some[0] == "before" && some.ends_with(&["after".into()]));
}
