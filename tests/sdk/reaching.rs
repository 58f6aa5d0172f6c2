use super::*;
use crate::workshop::{ShowLog, Sign, Skin};
use pvw::BlobId;
use pvw::client::Event;

#[test]
fn an_event_reaches_one_player_an_area_or_everyone_in_order() {
    let mut world = world(2);
    let players = [("ann", -5.0), ("bob", 5.0), ("cyd", 900.0)].map(|(name, x)| world.enter(name, at(x, 0.0)));
    let to_cyd = Job::Tell(Some(world.id(players[2])), None, "cyd".into());
    let to_area = Job::Tell(None, Some((at(8.0, 0.0), 5.0)), "area".into());
    world.does(players[0], Job::All(vec![to_cyd.clone(), to_area, Job::Tell(None, None, "all".into()), to_cyd]));
    assert_eq!(players.map(|player| world.told(player).join(" ")), ["all", "area all", "cyd all cyd"]);
}

#[test]
fn a_message_that_is_refused_or_has_no_addressee_comes_back_and_makes_no_thing() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let rock = world.spawn(ann, "rock", at(500.0, 0.0));
    world.orders(ann, rock, Job::Despawn);
    for (whom, job) in [
        (Whom::Id(rock), Job::Cancel),
        (Whom::Thing("a".into()), Job::Refuse),
        (Whom::Player("bob".into()), Job::Cancel),
    ] {
        world.does(ann, Job::Send(whom, job.into()));
    }
    let reasons =
        ["it is gone", "no", "no player of that name has been here"].map(|reason| format!("returned: {reason}"));
    assert_eq!(world.log(Recipient::player("ann")), reasons);
    assert_eq!(
        Vec::from_iter(world.entities().map(|entity| entity.kind()).filter(|kind| *kind != "player")),
        ["world"]
    );
}

#[test]
fn the_world_begins_once_and_every_handler_and_client_can_read_it() {
    let mut world = world(2);
    let [ann, bob] = [("ann", -5.0), ("bob", 900.0)].map(|(name, x)| world.enter(name, at(x, 0.0)));
    world.client(bob).thing::<Sign>(&Thing::WORLD).unwrap();
    world.does(ann, Job::Send(Whom::World, Job::Sign(Some("noon".into())).into()));
    world.does(bob, Job::ReadWorld);
    world.crash_all(seconds(1));
    world.run_for(seconds(3));
    world.does(ann, Job::Send(Whom::World, Job::Sign(Some("dusk".into())).into()));
    world.does(bob, Job::ReadWorld);
    assert_eq!(world.log(Recipient::player("bob")), ["Some(\"noon\")", "Some(\"dusk\")"]);
    assert_eq!(world.client(bob).thing(&Thing::WORLD).unwrap(), Some(Sign("dusk".into())));
    assert_eq!(world.command(Thing::WORLD, &ShowLog), Ok(Log(vec!["begun".into()])));
}

#[test]
fn a_deal_changes_all_its_parties_or_none() {
    let mut world = world(4);
    let [ann, bob] = [("ann", -5.0), ("bob", 900.0)].map(|(name, x)| world.enter(name, at(x, 5.0)));
    let [rock, gone] = [(); 2].map(|()| world.spawn(ann, "rock", at(500.0, -500.0)));
    world.orders(ann, gone, Job::Despawn);
    world.leave(bob);
    let parties = vec![Whom::Thing("a".into()), Whom::Player("bob".into()), Whom::Id(rock)];
    let with = |extra: Whom| parties.iter().cloned().chain([extra]).collect::<Vec<_>>();
    let notes = |last: Job| vec![*noted("yes"), *noted("yes"), *noted("yes"), last];
    let id = world.id(bob);
    world.does(ann, Job::Deal(parties.clone(), notes(Job::Refuse)));
    world.does(ann, Job::Deal(parties.clone(), notes(Job::Panic)));
    world.does(ann, Job::Deal(with(Whom::Id(gone)), notes(Job::Cancel)));
    world.does(ann, Job::Deal(with(Whom::Id(id)), notes(Job::Cancel)));
    assert!(world.entity(parties[0].clone()).is_none());
    world.does(ann, Job::Deal(parties.clone(), notes(Job::All(vec![*noted("yes"), Job::Teleport(at(-9.0, -9.0))]))));

    let reasons = ["no", "the game's handler panicked", "it is gone", "it is named twice in the deal"];
    let expected: Vec<_> = reasons.iter().map(|reason| format!("called off: {reason}")).chain(["yes".into()]).collect();
    assert_eq!(world.log(Recipient::player("ann")), expected);
    assert_eq!(parties.into_iter().flat_map(|party| world.log(party)).collect::<Vec<_>>(), ["yes"; 3]);
    assert_eq!(world.place(rock), at(-9.0, -9.0));
}

#[test]
fn a_deal_that_cannot_be_had_in_time_frees_its_parties() {
    let mut cluster = pvw_simulator::Cluster::new(
        pvw_simulator::Setup { is_any_game: true, ..Default::default() },
        Workshop::<false>,
    );
    let ann = cluster.join(0, "ann", &Ok(DVec3::ZERO));
    cluster.network.store_latency = seconds(3)..seconds(3);
    let jobs = [Job::Deal(vec![Whom::Thing("a".into())], vec![*noted("yes")]), *noted("free")];
    cluster.visitor(ann).session.send(&jobs[0]).unwrap();
    cluster.run_for(seconds(7));
    cluster.network.store_latency = Duration::ZERO..Duration::ZERO;
    cluster.visitor(ann).session.send(&jobs[1]).unwrap();
    cluster.run_for(seconds(20));
    let logs =
        cluster.entities().into_iter().filter(|(_, entity)| entity.body.name() == "ann").map(|(_, ann)| ann.body.get());
    assert_eq!(
        Vec::from_iter(logs),
        [Some(Log(vec!["called off: it could not be had in time".into(), "free".into()]))]
    );
}

#[test]
fn a_call_gets_its_reply_or_a_timeout_wherever_the_caller_has_gone() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    world.send(ann, &Job::All(vec![Job::Call("fail".into()), Job::Call("hello".into())])).unwrap();
    world.leave(ann);
    world.run_for(seconds(3));
    world.enter("ann", at(900.0, 0.0));
    let timeout = "the service did not answer in time; the last try ended with: the line is down";
    assert_eq!(world.log(Recipient::player("ann")), ["hello", timeout]);
}

#[test]
fn a_client_fetches_blobs_by_their_hash_through_a_restart() {
    let mut world = world(2);
    let [ann, bob] = [("ann", -5.0), ("bob", 5.0)].map(|(name, x)| world.enter(name, at(x, 0.0)));
    let model: Vec<_> = (0..1_000_000u32).map(|n| (n % 251) as u8).collect();
    let stored = world.put_blob(&model).unwrap();
    world.does(ann, Job::Wear(vec![1, 2, 3]));
    let Skin(worn) = world.client(bob).view().with().next().unwrap().1;
    [stored, BlobId::of(b"nothing"), worn].into_iter().for_each(|id| world.client(bob).fetch(id).unwrap());
    world.run_for(Duration::from_millis(300));
    world.crash_all(seconds(1));
    world.run_for(seconds(8));
    let blobs = world
        .events(bob)
        .into_iter()
        .filter_map(|event| if let Event::Blob { content, .. } = event { Some(content) } else { None });
    assert!(blobs.eq([Some(model), None, Some(vec![1, 2, 3])]));
    assert!(world.put_blob(&vec![0; (4 << 20) + 1]).unwrap_err().to_string().contains("the limit is 4194304"));
}

#[test]
fn a_blob_that_is_asked_for_just_before_it_is_stored_is_found() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    world.client(ann).fetch(BlobId::of(b"hat")).unwrap();
    world.run_for(Duration::from_millis(300));
    world.does(ann, Job::Wear(b"hat".into()));
    world.run_for(A_MOMENT);
    assert!(
        world.events(ann).iter().any(|event| matches!(event, Event::Blob { content: Some(hat), .. } if hat == b"hat"))
    );
}
