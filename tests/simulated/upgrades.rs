//! Builds that differ, in one cluster.

use super::*;
use pvw_world::{Build, Versions};

fn build(format: u32, own: u32, oldest: u32) -> Build {
    Build { format, game_version: Versions { own, oldest }, ..Build::default() }
}

/// Restarts each process in turn as that build, while a player plays.
fn roll(world: &mut World, to: Build, player: VisitorId) {
    world.build = to.clone();
    for name in world.names() {
        world.terminate(&name);
        world.run_until("it had ended", |world| !world.is_running(&name));
        world.start(&name);
        world.run_until("it was back", |world| {
            world.is_up() && world.topology().members.get(&name).is_some_and(|it| it.build == to)
        });
        world.act(player, Action::Nothing).unwrap();
    }
}

fn finalize(world: &mut World) -> Result<u32, String> {
    match world.call(Call::FinalizeUpgrade(Default::default())) {
        Ok(Answer::FinalizeUpgrade(done)) => Ok(done.format),
        other => Err(format!("{other:?}")),
    }
}

fn refusal(world: &mut World, name: &str, build: Build) -> String {
    let fitting = std::mem::replace(&mut world.build, build);
    world.start(name);
    world.run_until("it was refused", |world| !world.is_running(name));
    world.build = fitting;
    world.start(name);
    world.run_for(seconds(3));
    world.run_until("it was back", Cluster::is_up);
    let (refused, reason) = world.failures.pop().unwrap();
    assert_eq!((&*refused, world.failures.len()), (name, 0));
    reason
}

#[test]
fn an_upgrade_rolls_out_and_back_until_it_is_finalized_and_a_build_that_clashes_is_refused() {
    let mut world = World::with(|setup| (setup.coordinators, setup.proxies, setup.undoes) = (3, 2, true));
    let (ann, old, new) = (world.enter("ann", 0.0), build(0, 1, 0), build(1, 2, 1));
    for to in [&old, &new, &old] {
        roll(&mut world, to.clone(), ann);
        assert_eq!(world.topology().format, 0);
    }
    for name in ["sim-2", "proxy-2", "coordinator-3"] {
        let reason = refusal(&mut world, name, build(1, 3, 2));
        assert!(reason.contains("version 3 of the game runs beside none before version 2"), "{reason}");
    }
    assert!(refusal(&mut world, "sim-2", Build { game: "chess".into(), ..old.clone() }).contains("different games"));

    world.build = new.clone();
    world.start("sim-2");
    world.run_until("one was new", |world| world.topology().members.get("sim-2").is_some_and(|it| it.build == new));
    let too_soon = finalize(&mut world).unwrap_err();
    assert!(too_soon.contains("upgrade them first"), "{too_soon}");
    roll(&mut world, new, ann);
    assert_eq!(finalize(&mut world), Ok(1));
    for name in ["sim-2", "coordinator-3"] {
        assert!(
            refusal(&mut world, name, old.clone()).contains("stored in format 1, and this build knows only up to 0")
        );
    }
    let inputs = 4 * world.names().len() as u64 + 1;
    assert_eq!(world.act(ann, Action::Nothing).unwrap().tally, inputs);
}

/// A world with a player and her coins, whose processes all say that they are of format 1.
fn of_the_release() -> (World, EntityId) {
    let mut world = World::with(|setup| setup.undoes = true);
    let ann = world.enter("ann", 0.0);
    roll(&mut world, build(1, 0, 0), ann);
    assert_eq!(finalize(&mut world), Ok(1));
    let id = world.id(ann);
    world.leave(ann);
    world.run_for(seconds(200));
    world.build = build(2, 0, 0);
    (world, id)
}

#[test]
fn a_new_build_writes_nothing_while_a_process_of_the_release_runs() {
    let (mut world, _) = of_the_release();
    let before = (world.store().objects.clone(), world.disk("coordinator-1").objects.clone());
    world.start("coordinator-1");
    world.run_until("it was refused", |world| !world.is_running("coordinator-1"));
    assert!(world.failures.pop().unwrap().1.contains("a process of pvw 0.1.0 still runs this world"));
    assert!(before == (world.store().objects.clone(), world.disk("coordinator-1").objects.clone()));
}

#[test]
fn a_migration_that_is_killed_at_any_moment_is_finished_by_the_next_start() {
    let (mut world, id) = of_the_release();
    world.names().iter().for_each(|name| world.kill(name));
    let mut formats = Vec::new();
    for lasts_ms in (0..1500).step_by(10) {
        world.names().iter().for_each(|name| world.start(name));
        world.run_for(Duration::from_millis(lasts_ms));
        world.names().iter().for_each(|name| world.kill(name));
        world.run_for(TICK);
        formats.push(pvw_simulator::check_store(world.store()).unwrap().topology.format);
    }
    assert!(formats.is_sorted() && (formats[0], formats.pop()) == (1, Some(2)), "{formats:?}");
    world.names().iter().for_each(|name| world.start(name));
    let ann = world.enter("ann", 0.0);
    assert_eq!((world.id(ann), world.coins(id)), (id, pvw_simulator::coins::FORTUNE));
}

#[test]
fn the_seals_against_sims_of_the_release_are_never_deleted() {
    let (mut world, _) = of_the_release();
    let prefix = format!("cells/1/journal/{:010}-", world.topology().cells[&ROOT].epoch.0);
    world.names().iter().for_each(|name| world.kill(name));
    world.names().iter().for_each(|name| world.start(name));
    world.enter("ann", 0.0);
    world.run_for(seconds(300));
    assert_eq!(world.store().objects.borrow().keys().filter(|name| name.starts_with(&prefix)).count(), 1);
}
