use super::*;

const PING: &[u8] = &[1, 0x85];

fn knock(world: &mut World, names: std::ops::Range<u32>) -> Vec<VisitorId> {
    names.map(|n| world.connect(0, &format!("p{n}"), &None)).collect()
}

fn places(world: &mut World, player: VisitorId) -> Vec<u64> {
    let place = |event: &Event<Coins>| if let Event::Queued(place) = event { Some(*place) } else { None };
    world.visitor(player).events.iter().filter_map(place).collect()
}

fn playing(world: &mut Cluster<Coins>, players: &[VisitorId]) -> usize {
    players.iter().filter(|&&player| world.visitor(player).is_playing()).count()
}

#[test]
fn a_full_proxy_tells_each_its_place_lets_them_in_in_order_and_refuses_beyond_its_queue() {
    let mut world =
        World::with(|setup| (setup.settings.session.clients_max, setup.settings.session.queue_max) = (2, 2));
    let players = knock(&mut world, 0..5);
    // Longer than any wait for a welcome.
    world.run_for(seconds(90));
    assert_eq!((playing(&mut world, &players), playing(&mut world, &players[..2])), (2, 2));
    assert!(world.visitor(players[4]).ended.as_ref().unwrap().contains("full, at 2 players, and so is its queue"));

    for (leaver, next) in [(0, 2), (1, 3)] {
        world.leave(players[leaver]);
        world.run_for(seconds(2));
        assert!(world.visitor(players[next]).is_playing() && playing(&mut world, &players) == 2);
    }
    assert_eq!([2, 3].map(|nth| places(&mut world, players[nth])), [vec![1], vec![2, 1]]);
}

#[test]
fn one_who_gives_up_waiting_loses_its_place() {
    let mut world = World::with(|setup| setup.settings.session.clients_max = 1);
    let players = knock(&mut world, 0..3);
    world.run_for(seconds(2));
    world.visitor(players[1]).session.leave();
    world.run_for(seconds(2));
    assert_eq!(places(&mut world, players[2]), [2, 1]);
}

#[test]
fn joins_are_paced_and_one_who_resumes_goes_before_them() {
    let mut world = World::with(|setup| (setup.proxies, setup.settings.session.joins_per_tick) = (2, 1));
    let ann = world.join(1, "ann", &None);
    let crowd = knock(&mut world, 0..100);
    world.kill("proxy-2");
    world.run_for(seconds(2));
    assert!(world.visitor(ann).events.iter().any(|event| matches!(event, Event::Resumed)));
    assert!((30..=40).contains(&playing(&mut world, &crowd)));
    world.run_until("all were in", |world| playing(world, &crowd) == 100);
}

#[test]
fn one_who_resumes_is_told_that_events_may_be_missing() {
    let mut world = World::with(|setup| setup.proxies = 2);
    let ann = world.join(1, "ann", &None);
    world.visitor(ann).events.clear();
    world.kill("proxy-2");
    world.run_for(seconds(2));
    assert!(matches!(world.visitor(ann).events[..], [Event::Interrupted, Event::Resumed, Event::MissedEvents]));
}

#[test]
fn one_who_resumes_gets_into_a_proxy_that_is_full() {
    let mut world = World::with(|setup| (setup.proxies, setup.settings.session.clients_max) = (2, 10));
    let ann = world.join(1, "ann", &None);
    let crowd = knock(&mut world, 0..12);
    world.run_for(seconds(2));
    world.kill("proxy-2");
    assert_eq!((world.act(ann, Action::Nothing).unwrap().tally, playing(&mut world, &crowd)), (1, 10));
}

#[test]
fn the_seats_of_those_who_drop_are_kept_for_them_for_a_while() {
    let mut world = World::with(|setup| setup.settings.session.clients_max = 10);
    let (seated, waiting) = (knock(&mut world, 0..10), knock(&mut world, 10..20));
    world.run_for(seconds(2));
    for &player in &seated {
        let visitor = world.visitor(player);
        visitor.session.lose(1, "a fault");
        visitor.is_running = false;
    }
    world.run_for(seconds(1));
    seated[1..].iter().for_each(|&player| world.visitor(player).is_running = true);
    world.run_for(seconds(3));
    let has_resumed =
        |&&player: &&VisitorId| world.visitor(player).events.iter().any(|event| matches!(event, Event::Resumed));
    assert_eq!((seated.iter().filter(has_resumed).count(), playing(&mut world, &waiting)), (9, 0));
    world.run_for(seconds(8));
    assert_eq!(playing(&mut world, &waiting), 1);
}

#[test]
fn a_client_that_sends_too_much_is_slowed_and_loses_nothing() {
    let mut world = World::with(|setup| setup.settings.session.messages_per_s = 100);
    let (ann, bob) = (world.enter("ann", 0.0), world.enter("bob", 0.0));
    let (mut sent, mut waiting) = (0, 0);
    for _ in 0..80 {
        sent += u64::from(world.visitor(ann).session.send(&Action::Nothing).is_ok());
        (0..9).for_each(|_| world.visitor(ann).session.forge(PING));
        waiting = waiting.max(world.visitor(ann).session.open_inputs());
        world.run_for(TICK);
    }
    assert!(waiting > 10, "{waiting}");
    assert_eq!(world.act(bob, Action::Nothing).unwrap().tally, 1);
    assert_eq!(world.outcomes(ann).pop().unwrap().unwrap().tally, sent);
}

#[test]
fn an_observer_resumes_in_maintenance_after_a_long_visit_and_after_its_home_has_failed_over() {
    let mut world = World::with(|setup| (setup.proxies, setup.undoes) = (3, true));
    let eye = world.observe(0, DVec3::ZERO);
    world.run_until("it was in", |world| world.visitor(eye).is_playing());
    let closed = v1::SetMaintenanceRequest { message: "closed".into(), ..Default::default() };
    world.call(Call::SetMaintenance(closed)).unwrap();
    let lose_proxy = |world: &mut World| {
        let proxy = world.visitor(eye).proxy.clone();
        world.visitor(eye).events.clear();
        world.kill(&proxy);
        world.run_for(seconds(10));
        let visitor = world.visitor(eye);
        assert!(visitor.events.iter().any(|event| matches!(event, Event::Resumed)), "{:?}", visitor.ended);
    };
    world.run_for(seconds(70));
    lose_proxy(&mut world);

    // Sooner than the next renewal would be due.
    let home = CellId::home_of_name("observer");
    let epoch = world.topology().cells[&home].epoch;
    world.run_for(seconds(2));
    world.kill_sim_of(home);
    world.run_until("the home had moved", |world| world.topology().cells[&home].epoch > epoch);
    world.run_for(seconds(3));
    lose_proxy(&mut world);
}

#[test]
fn a_new_name_with_an_invisible_character_is_refused_and_a_stored_one_gets_in() {
    use pvw_store::{Reply, Request};
    let (mut world, twin) = (World::with(|setup| setup.undoes = true), "ann\u{200b}");
    let refused = world.connect(0, twin, &None);
    world.run_until("she was refused", |world| world.visitor(refused).ended.is_some());
    assert!(world.visitor(refused).ended.as_ref().unwrap().contains("U+200B"));

    // An earlier release would have stored her. Here a name of the same length and home is changed in the store.
    let is_alike = |name: &String| CellId::home_of_name(name) == CellId::home_of_name(twin);
    let plain = (100..1000).map(|number| format!("ann{number}")).find(is_alike).unwrap();
    let ann = world.enter(&plain, 0.0);
    let id = world.id(ann);
    world.leave(ann);
    world.run_for(seconds(2));
    world.names().iter().for_each(|name| world.kill(name));
    world.run_for(seconds(1));
    let records = Vec::from_iter(world.store().objects.borrow().keys().filter(|it| it.starts_with("cells")).cloned());
    for name in records {
        let Ok(Reply::Found(body)) = world.store().execute(Request::Get { name: name.clone() }) else { panic!() };
        let mut body = body.to_vec();
        while let Some(at) = body.windows(plain.len()).position(|bytes| bytes == plain.as_bytes()) {
            body[at..at + plain.len()].copy_from_slice(twin.as_bytes());
        }
        world.store().objects.borrow_mut().remove(&name);
        world.store().execute(Request::Create { name, body: body.into() }).unwrap();
    }
    world.forget_history();
    world.names().iter().for_each(|name| world.start(name));
    world.run_until("it was up", Cluster::is_up);
    let ann = world.enter(twin, 0.0);
    assert_eq!(world.id(ann), id);
}
