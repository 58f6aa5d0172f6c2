use super::field::*;
use super::*;
use pvw_client::{Outlook, Summary};
use pvw_simulator::LinkFault;
use pvw_world::Vec3;

fn observe(world: &mut Cluster<Field>, position: DVec3) -> VisitorId {
    let observer = world.observe(0, position);
    world.run_until("it had a view", |world| world.visitor(observer).is_playing());
    observer
}

fn summary(world: &mut Cluster<Field>, viewer: VisitorId, outlook: Outlook) -> Summary {
    world.visitor(viewer).session.watch_summary(Some(outlook)).unwrap();
    world.run_for(seconds(4));
    world.visitor(viewer).session.summary().unwrap().clone()
}

#[test]
fn the_view_and_the_summary_beyond_it_have_every_entity_once_whatever_the_detail() {
    let mut world = field(|setup| setup.sims = 5);
    world.call(split(ROOT, 0.0, -100.0)).unwrap();
    world.call(split(CellId(19), 300.0, 2.0)).unwrap();
    let ann = world.join(0, "ann", &at(200.0, 10.0));
    place(
        &mut world,
        ann,
        "post",
        (0..400).map(|n| at(f64::from(n % 20) * 37.0 - 200.0, f64::from(n / 20) * 29.0 - 250.0)),
    );
    let tower = place(&mut world, ann, "tower", [at(-5000.0, 9.0)])[0];
    assert!(world.entities().iter().any(|(cell, _)| *cell == ROOT), "some are in the gap");

    for metres in [16, 128, 4096] {
        let whole = summary(&mut world, ann, Outlook::default().detail(metres));
        let posts: u64 = whole.clusters().iter().map(|cluster| cluster.tallies[0]).sum();
        assert_eq!(
            (whole.entities(), whole.cluster_metres(), whole.tally_names(), posts),
            (402, metres.into(), &["posts".into()][..], 400)
        );
        assert!(whole.landmarks().iter().map(|it| (it.id, &it.kind[..], it.position)).eq([(
            tower,
            "tower",
            at(-5000.0, 9.0)
        )]));
        let session = &world.visitor(ann).session;
        let (live, far) =
            (session.view().entities().len() as u64, session.far_clusters().iter().map(|it| it.count).sum::<u64>());
        assert_eq!((live > 50, live + far), (true, 402));
    }
}

#[test]
fn a_small_region_is_had_in_more_detail_than_the_root_has_and_within_the_budget() {
    let mut world = field(|setup| (setup.sims, setup.measures) = (5, true));
    cut(&mut world, &[800.0, 1600.0, 2400.0]);
    let ann = world.join(0, "ann", &at(-900.0, 0.0));
    place(
        &mut world,
        ann,
        "post",
        (0..10_000).map(|n| at(f64::from(n % 200) * 16.0 + 8.0, f64::from(n / 200) * 16.0 + 8.0)),
    );
    let whole = summary(&mut world, ann, Outlook::default());
    assert_eq!((whole.entities(), whole.cluster_metres()), (10_001, 32));
    let part = summary(&mut world, ann, Outlook::default().within(at(640.0, 0.0), at(959.0, 159.0)));
    assert_eq!((part.entities(), part.cluster_metres()), (200, 16));
    let small = summary(&mut world, ann, Outlook::default().budget(3000));
    assert!(small.entities() == 10_001 && world.visitor(ann).session.summary_bytes() <= 3000);
    assert_eq!(summary(&mut world, ann, Outlook::default().facing(Vec3::NEG_X, 90.0)).entities(), 1);
}

#[test]
fn a_summary_has_a_crowds_heading_and_the_land_around_its_players() {
    let mut world = field(|_| {});
    let ann = world.join(0, "ann", &DVec3::ZERO);
    spawn(&mut world, ann, "walker", &[(at(5000.0, 0.0), Vec3::Z * 2.0), (at(5010.0, 0.0), Vec3::Z * 4.0)]);
    let whole = summary(&mut world, ann, Outlook::default().detail(256));
    assert!(whole.clusters().iter().map(|it| (it.count, it.heading)).eq([(1, Vec3::ZERO), (2, Vec3::Z * 3.0)]));
    world.run_for(seconds(8));
    let whole = world.visitor(ann).session.summary().unwrap();
    let land = |corner| whole.relief().iter().find(|it| it.corner == corner).map(|it| (it.top, &*it.block));
    assert_eq!([[-256, 0], [0, 0], [2048, 0]].map(land), [Some((-21, "sand")), Some((-11, "stone")), None]);
}

#[test]
fn an_observer_flies_and_follows_and_is_in_no_cell() {
    let mut world = field(|setup| setup.proxies = 2);
    cut(&mut world, &[2000.0]);
    let ann = world.join(1, "ann", &at(1900.0, 0.0));
    let (runner, observer) =
        (spawn(&mut world, ann, "runner", &[(at(1900.0, 0.0), Vec3::X * 40.0)])[0], observe(&mut world, DVec3::ZERO));
    let session = &mut world.visitor(observer).session;
    assert!(session.id().is_none() && session.view().entities().len() == 0 && session.send(&Vec::new()).is_err());
    session.follow(Some(runner)).unwrap();
    world.run_for(seconds(3));
    world.kill("proxy-1");
    world.run_for(seconds(5));
    let (truth, session) = (body_of(&world, runner).unwrap().2.pose.position, &mut world.visitor(observer).session);
    assert!(truth.x > 2200.0 && session.position().unwrap().distance(truth) <= 4.0, "{:?} {truth}", session.position());

    session.follow(None).and_then(|()| session.move_to(Pose::at(at(1890.0, 0.0)))).unwrap();
    world.run_for(seconds(1));
    world.compare_view(observer).unwrap();
    assert_eq!((world.entities().len(), world.visitor(observer).session.view().entities().len()), (2, 1));
}

#[test]
fn a_world_that_is_not_watchable_says_so() {
    let mut world = field(|setup| (setup.settings.session.observers, setup.settings.view.summaries) = (false, false));
    let (ann, observer) = (world.join(0, "ann", &DVec3::ZERO), world.observe(0, DVec3::ZERO));
    world.run_until("it was turned away", |world| world.visitor(observer).ended.is_some());
    assert!(world.visitor(observer).ended.as_ref().unwrap().contains("session.observers"));
    let refusal = world.visitor(ann).session.watch_summary(Some(Outlook::default())).unwrap_err();
    assert!(refusal.to_string().contains("view.summaries"));
}

#[test]
fn a_proxy_80_ms_from_the_sims_serves_every_tick_through_a_shadow_and_across_a_border() {
    let mut world = World::with(|setup| (setup.proxies, setup.shadows, setup.settings.shadow.above) = (2, 1, 0));
    world.break_links("proxy-2", LinkFault::Slow(Duration::from_millis(80)), seconds(3600));
    world.split(ROOT, 0.0, 1.0);
    let (ann, bob) = (world.enter("ann", -900.0), world.join(1, "bob", &Some(DVec3::X * -10.0)));
    world.visitor(bob).session.watch_summary(Some(Outlook::default())).unwrap();
    world.walk(bob, -8.0);
    let (frames, started) = (world.visitor(bob).session.traffic().0, world.now());
    world.walk(bob, 10.0);
    let ticks = (world.now() - started).div_duration_f64(TICK) as u64;
    assert!((world.visitor(bob).session.traffic().0 - frames).abs_diff(ticks) <= 1);
    assert_eq!(world.act(bob, Action::Nothing).map(|reply| reply.tally), Ok(1));
    [ann, bob].into_iter().for_each(|player| world.assert_sees_the_truth(player));
    assert!(world.visitor(bob).session.far_clusters().iter().map(|it| (it.count, it.corner)).eq([(1, [-912, 0])]));
}
