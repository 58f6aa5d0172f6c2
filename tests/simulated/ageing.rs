//! Homes spread out again, and history leaves nothing behind in the store.

use super::*;
use futures_util::FutureExt;
use pvw_simulator::check_store;
use pvw_simulator::coins::{FORTUNE, Trip};
use pvw_store::{MemoryStore, Request, whole_topology};
use pvw_world::{Blueprint, Epoch, Placement, Role, Secret, Space, SpaceId};
use std::collections::BTreeMap;

fn homes_by_sim(world: &Cluster<Coins>) -> Vec<usize> {
    let count = |sim: &String| CellId::homes().filter(|&home| world.topology().cells[&home].sim == *sim).count();
    world.names_of(Role::Sim).iter().map(count).collect()
}

/// Once all is quiet, by folder.
fn objects(world: &mut World) -> BTreeMap<String, usize> {
    world.run_for(seconds(300));
    check_store(world.store()).unwrap();
    let mut counts = BTreeMap::new();
    for name in world.store().objects.borrow().keys() {
        let depth = if name.starts_with("cells") { 3 } else { 1 };
        *counts.entry(Vec::from_iter(name.split('/').take(depth)).join("/")).or_default() += 1;
    }
    counts
}

fn with_sleeping_spaces(count: u64) -> World {
    let (store, mut topology) = (MemoryStore::default(), pvw_keeper::new_world(1, Secret::default(), "pvw"));
    for space in (topology.next_cell.0..).map(SpaceId).take(count as usize) {
        let blueprint = Blueprint { name: format!("house-{}", space.0), ..Blueprint::default() };
        let asleep = Some(Placement { space, epoch: Epoch::FIRST, ..Placement::default() });
        topology.spaces.insert(space, Space { blueprint, asleep, ..Space::default() });
        topology.next_cell = space.root().next();
    }
    let v1::PendingObject { name, body } = whole_topology(&topology);
    store.execute(Request::Create { name, body }).unwrap();
    World(Cluster::on_store(Setup { sims: 1, ..Setup::default() }, COINS, store))
}

#[test]
fn homes_spread_out_again_after_a_failover_and_each_has_a_standby() {
    let mut world = World::with(|setup| (setup.sims, setup.undoes) = (4, true));
    let ann = world.enter("ann", 0.0);
    let others = &world.names_of(Role::Sim)[1..];
    others.iter().for_each(|sim| world.kill(sim));
    world.run_until("one sim had them all", |world| homes_by_sim(world)[0] == 16 && world.is_up());
    others.iter().for_each(|sim| world.start(sim));
    world.run_until("they had spread", |world| homes_by_sim(world).iter().all(|count| (3..=5).contains(count)));
    world.run_for(seconds(10));
    let settled = world.topology().cells.clone();
    assert!(CellId::homes().all(|home| world.topology().standby_of(home).is_some_and(|it| *it != settled[&home].sim)));
    world.run_for(seconds(60));
    assert_eq!((world.act(ann, Action::Nothing).unwrap().tally, &world.topology().cells), (1, &settled));
}

#[test]
fn splits_merges_kills_and_instances_leave_no_objects_behind() {
    let mut world = World::with(|setup| setup.undoes = true);
    let ann = world.enter("ann", -5.0);
    let mut after_rounds = |rounds: usize| {
        for round in 0..rounds {
            world.split(ROOT, 0.0, 1.0);
            for y in 0..5 {
                let block = ["stone", "dirt"][round % 2].into();
                world.act(ann, Action::Build { from: [-16, y, 0], count: 32, block }).unwrap();
            }
            world.act(ann, Action::Trip(Trip::Create("globe".into()))).unwrap();
            world.run_for(Duration::from_millis(700 * round as u64));
            world.start(&format!("sim-{}", 1 + round % 3));
            world.run_until("it was up", Cluster::is_up);
            world.call(merge(ROOT)).unwrap();
            world.run_until("the instance had gone", |world| world.topology().spaces.count() == 1);
        }
        objects(&mut world)
    };
    let early = after_rounds(3);
    assert_eq!((after_rounds(12), early.get("retired")), (early.clone(), None));
}

#[test]
fn a_sim_that_wakes_after_the_seals_against_it_are_deleted_commits_nothing() {
    let mut world = World::with(|setup| setup.undoes = true);
    let (ann, bob, sleeper) = (world.enter("ann", 0.0), world.enter("bob", 1.0), world.sim_of(ROOT));
    let (payee, old_epoch) = (world.id(bob), format!("cells/1/journal/{:010}-", world.topology().cells[&ROOT].epoch.0));
    world.act(ann, Action::Summon { ticks: 1_000_000, is_mortal: false }).unwrap();
    // When it wakes, it has this input to commit, and does not hear that it was replaced.
    world.pause(&sleeper, seconds(400));
    world.send(ann, Action::Pay(payee));
    world.run_for(seconds(20));
    world.break_link("coordinator-1", &sleeper, pvw_simulator::LinkFault::Cut, seconds(390));
    (0..300).for_each(|_| _ = world.act(bob, Action::Nothing).unwrap());
    world.run_for(seconds(200));
    let has_old_records =
        |world: &World| world.store().objects.borrow().keys().any(|name| name.starts_with(&old_epoch));
    assert!(!has_old_records(&world));

    world.run_for(seconds(300));
    world.kill_sim_of(ROOT);
    assert_eq!(world.act(bob, Action::Nothing).unwrap().tally, 301);
    assert!(world.coins(payee) >= FORTUNE + 3);
    check_store(world.store()).unwrap();
}

#[test]
fn a_change_among_20000_spaces_sends_and_stores_little() {
    let mut world = with_sleeping_spaces(20_000);
    let ann = world.enter("ann", 0.0);
    let stored = |world: &World| world.store().objects.borrow().values().map(|it| it.len()).sum::<usize>();
    world.take_accounts();
    let before = stored(&world);
    world.act(ann, Action::Trip(Trip::Create("shed".into()))).unwrap();
    for space in ["shed", "house-19000"] {
        world.act(ann, Action::Trip(Trip::Go(space.into(), DVec3::ZERO))).unwrap();
        world.run_until("she was there", |world| world.visitor(ann).session.space() == space);
    }
    let sent: u64 = world.take_accounts().iter().map(|it| it.sent_bytes).sum();
    assert!(sent < 100_000 && stored(&world) < before + 50_000 && before > 400_000, "{sent} {before}");

    world.names().iter().for_each(|name| world.start(name));
    world.run_until("it was up", Cluster::is_up);
    let listed = pvw_store::read_topology(world.store(), None).now_or_never().unwrap().unwrap().unwrap();
    assert_eq!((listed.spaces.count(), world.topology().spaces.count()), (20_002, 20_002));
}
