use super::*;
use pvw::view::{Policy, Tolerance};
use std::collections::BTreeSet;

const STEP: f64 = 0.125;

fn under(policy: &str) -> World {
    World::with(|setup| (setup.proxies, setup.settings.view.policy) = (2, policy.into()))
}

/// A watcher on the second proxy, and on the first a walker at each of these places.
struct Scene {
    world: World,
    watcher: VisitorId,
    walkers: Vec<VisitorId>,
}

impl Scene {
    fn new(mut world: World, places: &[f64]) -> Self {
        let watcher = world.join(1, "watcher", &Some(DVec3::X * 8.0));
        let walkers = places.iter().map(|&x| world.enter(&format!("walker at {x}"), x)).collect();
        Self { world, watcher, walkers }
    }

    /// Each walks to and fro within its patch. Returns, for each, the most steps that the watcher was behind, and
    /// how many of 100 it was shown.
    fn walk(&mut self) -> Vec<(u64, usize)> {
        let Self { world, watcher, walkers } = self;
        let starts: Vec<_> = walkers.iter().map(|&walker| (world.x(walker) / 16.0).floor() * 16.0).collect();
        // It looks well between two frames, wherever in a tick the scene began.
        let frames = world.visitor(*watcher).session.traffic().0;
        world.run_until("a frame came", |world| world.visitor(*watcher).session.traffic().0 > frames);
        world.run_for(TICK / 3);
        let mut seen = vec![(0, BTreeSet::new()); walkers.len()];
        for tick in 0..125 {
            for ((&walker, start), (behind, shown)) in walkers.iter().zip(&starts).zip(&mut seen) {
                world.visitor(walker).session.move_to(Pose::at(DVec3::X * (start + f64::from(tick) * STEP))).unwrap();
                let id = world.id(walker);
                let x = world.visitor(*watcher).session.view().get(id).map(|entity| entity.position().x);
                if let (25.., Some(x)) = (tick, x) {
                    *behind = (*behind).max(((world.x(walker) - x) / STEP) as u64);
                    shown.insert(x.to_bits());
                }
            }
            world.run_for(TICK);
        }
        seen.into_iter().map(|(behind, shown)| (behind, shown.len())).collect()
    }

    fn behind(&mut self) -> Vec<u64> {
        self.walk().into_iter().map(|(behind, _)| behind).collect()
    }

    fn plan(&mut self) -> (String, u8) {
        let plan = self.world.visitor(self.watcher).session.plan().unwrap();
        (plan.policy.clone(), plan.pressure)
    }
}

/// Five near the watcher, and then one in each of the next, third and seventh patches.
const PLACES: [f64; 8] = [1.0, 2.0, 3.0, 4.0, 5.0, 28.0, 52.0, 116.0];

#[test]
fn each_policy_keeps_its_bounds_and_uses_them() {
    for (policy, beyond_the_five) in [
        ("zero", [0, 0, 0]),
        ("zero-is", [0, 0, 0]),
        ("aoi", [0, 19, 19]),
        ("is", [19, 19, 19]),
        ("isn", [1, 1, 1]),
        ("graded", [1, 4, 8]),
    ] {
        let seen = Scene::new(under(policy), &PLACES).walk();
        assert_eq!(seen[..5], [(0, 100); 5], "{policy}");
        for (&(behind, shown), most) in seen[5..].iter().zip(beyond_the_five) {
            assert!(behind <= most && shown <= 100 / most.max(1) as usize + 1, "{policy}: {seen:?}");
        }
    }
}

#[test]
fn the_interest_set_reaches_as_far_as_the_view_when_few_are_near() {
    assert_eq!(Scene::new(under("is"), &[116.0]).walk(), [(0, 100)]);
}

fn switch(world: &mut World, policy: &str) -> Result<(), String> {
    world.call(Call::SetPolicy(v1::SetPolicyRequest { policy: policy.into() })).map(drop).map_err(|e| format!("{e:?}"))
}

#[test]
fn an_operator_switches_the_policy_live_and_it_outlasts_a_restart() {
    let mut scene = Scene::new(under("is"), &PLACES);
    assert_eq!(scene.behind()[7], 19);
    switch(&mut scene.world, "ZERO").unwrap();
    assert_eq!((scene.behind(), scene.plan().0), (vec![0; 8], "zero".into()));
    assert!(switch(&mut scene.world, "nought").unwrap_err().contains("use one of: graded, zero,"));
    assert!(scene.world.visitor(scene.watcher).despawns.is_empty());

    ["proxy-2", "coordinator-1"].into_iter().for_each(|name| scene.world.kill(name));
    ["proxy-2", "coordinator-1"].into_iter().for_each(|name| scene.world.start(name));
    scene.world.run_for(seconds(8));
    assert_eq!(scene.plan().0, "zero");
    switch(&mut scene.world, "").unwrap();
    assert_eq!((scene.behind()[7], scene.plan().0), (19, "is".into()));
}

/// The simulator charges a microsecond for each client, and for each entity that a cell touches.
fn with_room_for(microseconds: f64, policy: &str, pressure_max: u8) -> World {
    World::with(|setup| {
        let view = &mut setup.settings.view;
        (setup.proxies, view.policy, view.pressure_max) = (2, policy.into(), pressure_max);
        view.busy_share = microseconds / TICK.as_micros() as f64;
    })
}

#[test]
fn a_busy_proxy_loosens_graded_up_to_the_limit_and_tightens_it_afterwards() {
    let mut scene = Scene::new(with_room_for(30.0, "graded", 2), &[]);
    let crowd: Vec<_> = (0..40).map(|n| scene.world.join(1, &format!("p{n}"), &Some(DVec3::Z * 900.0))).collect();
    scene.world.run_for(seconds(5));
    assert_eq!(scene.plan().1, 2);
    crowd.into_iter().for_each(|player| scene.world.visitor(player).session.leave());
    scene.world.run_for(seconds(20));
    assert_eq!(scene.plan().1, 0);
}

#[test]
fn a_busy_cell_turns_zero_is_into_is_for_those_who_see_it() {
    let mut world = with_room_for(60.0, "zero-is", 3);
    world.split(ROOT, 500.0, 1.0);
    let mut scene = Scene::new(world, &PLACES);
    assert_eq!(scene.behind(), [0; 8]);
    let far = scene.world.join(1, "far", &Some(DVec3::X * 2000.0));
    let shepherd = scene.world.enter("shepherd", -400.0);
    (0..100).for_each(|_| _ = scene.world.send(shepherd, Action::Summon { ticks: 400, is_mortal: false }));
    scene.world.run_for(seconds(3));
    assert_eq!(scene.behind(), [0, 0, 0, 0, 0, 19, 19, 19]);
    assert_eq!(scene.world.visitor(far).session.plan().unwrap().pressure, 0);
}

#[test]
fn a_policy_of_the_games_own_is_kept_like_any_other() {
    struct Sluggish;
    impl Policy for Sluggish {
        fn name(&self) -> &str {
            "sluggish"
        }
        fn tolerance(&self, metres: f64, _: u8) -> Tolerance {
            Tolerance::new(TICK * if metres < 64.0 { 5 } else { 10 }, f32::INFINITY)
        }
    }
    let world = World::with(|setup| {
        setup.settings.policies.add(Sluggish);
        (setup.proxies, setup.settings.view.policy) = (2, "sluggish".into());
    });
    assert_eq!(Scene::new(world, &[1.0, 116.0]).behind(), [4, 9]);
}

#[test]
fn a_pinned_entity_is_exact_at_any_distance_until_it_is_unpinned() {
    let mut world = under("is");
    world.split(ROOT, 1000.0, 1.0);
    let mut scene = Scene::new(world, &[PLACES.as_slice(), &[5000.0]].concat());
    let party = [7, 8].map(|nth| scene.world.id(scene.walkers[nth]));
    scene.world.act(scene.watcher, Action::Follow(party.into())).unwrap();
    let seen = scene.walk();
    assert!(matches!(seen[6..], [(19, 5 | 6), (0, 100), (0, 100)]), "{seen:?}");

    let Scene { world, watcher, walkers } = &mut scene;
    world.visitor(walkers[8]).session.move_to(Pose::at(DVec3::X * -70_000.0)).unwrap();
    world.assert_sees_the_truth(*watcher);
    assert!(world.visitor(*watcher).despawns.is_empty());
    world.leave(walkers[8]);
    world.assert_sees_the_truth(*watcher);
    world.enter("walker at 5000", 9000.0);
    world.assert_sees_the_truth(*watcher);
    assert_eq!(world.visitor(*watcher).session.view().get(party[1]).unwrap().position().x, 9000.0);

    world.act(*watcher, Action::Follow(Vec::new())).unwrap();
    world.run_for(TICK * 2);
    assert!(world.visitor(*watcher).session.view().get(party[1]).is_none());
}
