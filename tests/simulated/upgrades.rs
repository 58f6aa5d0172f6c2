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
