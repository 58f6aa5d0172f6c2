use super::*;
use pvw_simulator::coins::{Diary, Orders, Watchers};

fn tapped(world: &mut World, proxy: usize, name: &str, x: f64) -> VisitorId {
    let player = world.connect(proxy, name, &Some(DVec3::X * x));
    world.visitor(player).wiretap = Some(Vec::new());
    world.run_until("it joined", |world| world.visitor(player).is_playing());
    player
}

/// The audiences whose copy of the word has been on the player's socket.
fn overheard(world: &mut World, player: VisitorId, word: &str) -> Vec<&'static str> {
    world.run_for(seconds(1));
    let bytes = String::from_utf8_lossy(world.visitor(player).wiretap.as_ref().unwrap());
    ["group", "owner", "server"].into_iter().filter(|audience| bytes.contains(&format!("{audience} {word}"))).collect()
}

fn orders(world: &mut World, player: VisitorId, of: EntityId) -> Option<String> {
    world.run_for(seconds(1));
    world.visitor(player).session.view().get(of).unwrap().get().map(|Orders(orders)| orders)
}

#[test]
fn each_component_reaches_its_audience_and_no_other_socket() {
    let mut world = World::with(|setup| setup.proxies = 2);
    world.split(ROOT, 20.0, 1.0);
    let [ann, ally, rival, stranger] = [(0, "ann", 0.0), (1, "ally", 90.0), (0, "rival", 1.0), (1, "stranger", 2.0)]
        .map(|(proxy, name, x)| tapped(&mut world, proxy, name, x));
    for (player, team) in [(ann, "the reds"), (ally, "the reds"), (rival, "the blues")] {
        world.act(player, Action::Enlist(Some(team.into()))).unwrap();
    }
    let id = world.id(ann);
    world.act(rival, Action::Follow(vec![id])).unwrap();
    world.act(ann, Action::Confide("plan".into())).unwrap();
    // Into another patch and cell, and then to one who gets it in a first view.
    world.walk(ann, 40.0);
    let latecomer = tapped(&mut world, 0, "latecomer", 40.0);

    assert_eq!(overheard(&mut world, ann, "plan"), ["group", "owner"]);
    assert_eq!(overheard(&mut world, ally, "plan"), ["group"]);
    assert_eq!(orders(&mut world, ally, id).unwrap(), "group plan");
    for outsider in [rival, stranger, latecomer] {
        assert_eq!(overheard(&mut world, outsider, "plan"), [""; 0]);
        assert!(!String::from_utf8_lossy(world.visitor(outsider).wiretap.as_ref().unwrap()).contains("the reds"));
    }
}

#[test]
fn what_a_group_sees_follows_who_is_in_it() {
    let mut world = World::new();
    let (ann, bob) = (tapped(&mut world, 0, "ann", 0.0), tapped(&mut world, 0, "bob", 50.0));
    let (id, red) = (world.id(ann), || Action::Enlist(Some("red".into())));
    world.act(ann, red()).and(world.act(ann, Action::Confide("first".into()))).unwrap();
    assert_eq!(orders(&mut world, bob, id), None);
    world.act(bob, red()).unwrap();
    assert_eq!(orders(&mut world, bob, id).unwrap(), "group first");

    for (leaver, word) in [(bob, "second"), (ann, "third")] {
        world.act(leaver, Action::Enlist(None)).and(world.act(ann, Action::Confide(word.into()))).unwrap();
        assert_eq!((orders(&mut world, bob, id), overheard(&mut world, bob, word)), (None, vec![]));
        world.act(leaver, red()).unwrap();
        assert_eq!(orders(&mut world, bob, id).unwrap(), format!("group {word}"));
    }
}

#[test]
fn a_thing_shows_its_owner_alone_what_is_in_it_whenever_it_is_in_view() {
    let mut world = World::new();
    let (ann, bob) = (tapped(&mut world, 0, "ann", 0.0), tapped(&mut world, 0, "bob", 400.0));
    let heir = world.id(bob);
    world.act(ann, Action::Bury(heir, "owner gold".into())).unwrap();
    assert_eq!(overheard(&mut world, bob, "gold"), [""; 0]);
    for x in [100.0, 400.0, 5.0] {
        world.move_to(bob, x);
        world.run_for(seconds(1));
        let chest = world.visitor(bob).session.view().entities().find(|entity| entity.kind() == "chest");
        assert_eq!(chest.and_then(|chest| chest.get()), (x < 400.0).then(|| Diary("owner gold".into())));
    }
    assert_eq!(overheard(&mut world, ann, "gold"), [""; 0]);
}

#[test]
fn a_pinned_ally_who_jumps_away_as_it_leaves_the_group_takes_its_orders_along() {
    let mut world = World::new();
    let (ann, bob) = (world.enter("ann", 0.0), world.enter("bob", 1.0));
    let id = world.id(ann);
    [ann, bob].into_iter().for_each(|player| _ = world.act(player, Action::Enlist(Some("red".into()))).unwrap());
    world.act(ann, Action::Confide("plan".into())).and(world.act(bob, Action::Follow(vec![id]))).unwrap();
    assert_eq!(orders(&mut world, bob, id).unwrap(), "group plan");
    world.act(ann, Action::Desert(DVec3::X * 9000.0)).unwrap();
    assert_eq!(orders(&mut world, bob, id), None);
}

fn is_on_socket(world: &mut World, player: VisitorId, text: &str) -> bool {
    world.run_for(seconds(1));
    String::from_utf8_lossy(world.visitor(player).wiretap.as_ref().unwrap()).contains(text)
}

#[test]
fn a_hidden_entity_reaches_its_audience_and_no_other_socket() {
    let mut world = World::with(|setup| setup.proxies = 2);
    world.split(ROOT, 20.0, 1.0);
    let (rogue, ally) = (tapped(&mut world, 0, "the rogue", 0.0), tapped(&mut world, 1, "ally", 90.0));
    [rogue, ally].into_iter().for_each(|player| _ = world.act(player, Action::Enlist(Some("red".into()))).unwrap());
    world.act(rogue, Action::Hide(Watchers::Team)).unwrap();
    world
        .act(ally, Action::SetTrap { is_shown: true })
        .and(world.act(rogue, Action::SetTrap { is_shown: false }))
        .unwrap();

    let (id, rival, observer) = (world.id(rogue), tapped(&mut world, 0, "rival", 1.0), world.observe(0, DVec3::ZERO));
    world.visitor(observer).wiretap = Some(Vec::new());
    world.act(rival, Action::Follow(vec![id])).unwrap();
    world.run_until("the observer was in", |world| world.visitor(observer).is_playing());
    world.visitor(observer).session.follow(Some(id)).unwrap();
    world.walk(rogue, 40.0);
    world.run_for(seconds(1));
    let all = [rogue, ally, rival, observer];
    assert_eq!(all.map(|player| world.compare_view(player)), [const { Ok(()) }; 4]);
    assert_eq!(all.map(|player| is_on_socket(&mut world, player, "the rogue")), [true, true, false, false]);
    assert_eq!(all.map(|player| is_on_socket(&mut world, player, "trap")), [false, true, false, false]);
    assert_eq!(world.x(observer), 0.0);

    for (watchers, seen) in [(Watchers::All, [true; 3]), (Watchers::Nobody, [true, false, false])] {
        world.act(rogue, Action::Hide(watchers)).unwrap();
        world.run_for(seconds(1));
        assert_eq!([rogue, ally, rival].map(|player| world.visitor(player).session.view().get(id).is_some()), seen);
    }
}

#[test]
fn a_whisper_reaches_its_player_once_on_whichever_proxy_she_is() {
    let mut world = World::with(|setup| setup.proxies = 3);
    let players = [(0, "ann"), (1, "bob"), (2, "cyd")].map(|(proxy, name)| tapped(&mut world, proxy, name, 0.0));
    let bob = world.id(players[1]);
    for word in [1, 2] {
        world.send(players[0], Action::Whisper(bob, word));
        world.run_for(seconds(1));
        world.sever(players[1]);
        world.run_for(seconds(5));
    }
    let word = |event| if let Event::Game(word) = event { Some(word) } else { None };
    let heard = players.map(|player| Vec::from_iter(world.visitor(player).events.drain(..).filter_map(word)));
    assert_eq!(heard, [vec![], vec![1, 2], vec![]]);
}
