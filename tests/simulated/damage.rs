//! Damage costs only what is damaged, is healed from any good copy, and is tried again.

use super::*;
use futures_util::FutureExt;
use pvw_keeper::{Copier, Findings, Repair};
use pvw_simulator::check_store;
use pvw_store::MemoryStore;

const FAR: [i64; 3] = [2000, 0, 0];

fn now<T>(work: impl Future<Output = T>) -> T {
    work.now_or_never().unwrap()
}

impl World {
    /// With a chunk that has an object, 2 km from ann.
    fn built() -> (Self, VisitorId) {
        let mut world = Self::with(|setup| setup.undoes = true);
        let ann = world.enter("ann", 0.0);
        (0..5).for_each(|y| world.lay(ann, [FAR[0], y, 0], "stone"));
        world.run_for(seconds(15));
        (world, ann)
    }

    fn lay(&mut self, player: VisitorId, from: [i64; 3], block: &str) {
        self.act(player, Action::Build { from, count: 16, block: block.into() }).unwrap();
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        self.store().objects.borrow().keys().filter(|name| name.starts_with(folder)).cloned().collect()
    }

    /// Doing it twice puts the object right.
    fn flip(&self, name: &str) {
        let mut bytes = self.store().objects.borrow()[name].to_vec();
        *bytes.last_mut().unwrap() ^= 1;
        self.store().objects.borrow_mut().insert(name.into(), bytes.into());
    }

    fn far_block(&mut self, player: VisitorId) -> Option<String> {
        self.run_for(TICK);
        self.visitor(player).session.block(FAR).ok().flatten().map(|block| block.to_string())
    }

    /// For a condition that itself lets time pass.
    fn look_until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        assert!((0..1200).any(|_| holds(self)), "it never came about that {what}");
    }

    fn back_up(&self) -> MemoryStore {
        let (mut copier, copy) = (now(Copier::of_stopped(self.store())).unwrap().unwrap(), MemoryStore::default());
        now(copier.advance(self.store(), &copy, &()))
            .and_then(|()| now(copier.finish(self.store(), &copy, &())))
            .unwrap();
        copy
    }

    fn hold_a_backup(&mut self) {
        let hold = |backup, release| Call::HoldBackup(v1::HoldBackupRequest { backup, release });
        self.call(hold(0, false)).and_then(|_| self.call(hold(1, true))).unwrap();
    }

    fn stop_the_last_sim(&mut self) {
        ["sim-2", "sim-3"].iter().for_each(|sim| self.kill(sim));
        self.run_until("it was alone", |world| world.topology().members.len() == 3 && world.is_up());
        self.terminate("sim-1");
        self.run_until("it had ended", |world| !world.is_running("sim-1"));
    }

    fn kill_all(&mut self) {
        self.names().iter().for_each(|name| self.kill(name));
        self.run_for(seconds(1));
    }

    fn start_all(&mut self) {
        self.names().iter().for_each(|name| self.start(name));
        self.run_until("it was up", Cluster::is_up);
    }

    fn repair(&mut self, backup: Option<&MemoryStore>) -> Findings {
        let mut repair = now(Repair::plan(self.store(), backup)).unwrap();
        let findings = std::mem::take(&mut repair.findings);
        now(repair.carry_out(self.store())).unwrap();
        findings
    }
}

#[test]
fn a_damaged_chunk_or_index_stops_nothing_else_and_loads_once_it_is_put_right() {
    for folder in ["chunks", "shelves"] {
        let (mut world, ann) = World::built();
        let name = world.names_in(folder).remove(0);
        world.flip(&name);
        assert!(check_store(world.store()).is_err_and(|fault| fault.contains(&name)));
        let bob = world.enter("bob", 2000.0);
        world.look_until("it was named", |world| {
            world.far_block(bob).is_none() && world.tree()[0].fault.contains(&name)
        });
        let before = world.coins(world.entities()[0].1.body.id) + world.coins(world.entities()[1].1.body.id);
        world.act(bob, Action::Stash(FAR)).unwrap();
        world.lay(ann, [0, 0, 0], "dirt");
        assert!(world.tree()[0].running);
        assert_eq!(world.entities().iter().map(|it| world.coins(it.1.body.id)).sum::<u64>(), before);

        world.flip(&name);
        world.look_until("it was loaded", |world| {
            world.far_block(bob).as_deref() == Some("stone") && world.tree()[0].fault.is_empty()
        });
    }
}

#[test]
fn a_chunk_that_is_in_memory_is_stored_anew_before_it_leaves() {
    let (mut world, _) = World::built();
    let bob = world.enter("bob", 2000.0);
    world.look_until("it was loaded", |world| world.far_block(bob).is_some());
    world.flip(&world.names_in("chunks")[0]);
    world.leave(bob);
    world.run_until("it was whole", |world| check_store(world.store()).is_ok());
    let bob = world.enter("bob", 2000.0);
    world.look_until("it was loaded", |world| world.far_block(bob).as_deref() == Some("stone"));
}

#[test]
fn and_one_that_stays_in_memory_after_a_backup_or_at_a_stop() {
    for stops in [false, true] {
        let (mut world, _) = World::built();
        let bob = world.enter("bob", 2000.0);
        world.look_until("it was loaded", |world| world.far_block(bob).is_some());
        world.flip(&world.names_in("chunks")[0]);
        if stops {
            world.stop_the_last_sim()
        } else {
            world.hold_a_backup()
        }
        world.run_for(seconds(2));
        check_store(world.store()).unwrap();
    }
}

#[test]
fn a_running_cell_heals_its_journal_at_a_checkpoint_a_backup_a_drain_or_a_stop() {
    let occasions: [fn(&mut World, VisitorId); 4] = [
        |world, ann| (0..140).for_each(|_| _ = world.act(ann, Action::Nothing).unwrap()),
        |world, _| world.hold_a_backup(),
        |world, _| drop(world.call(drain("sim-1")).unwrap()),
        |world, _| {
            world.stop_the_last_sim();
            world.start("sim-1");
        },
    ];
    for occasion in occasions {
        let (mut world, ann) = World::built();
        world.act(ann, Action::Lend(1_000_000)).unwrap();
        world.flip(&world.names_in("cells/1/")[1]);
        occasion(&mut world, ann);
        world.run_until("it was whole", |world| check_store(world.store()).is_ok());
        world.kill_all();
        world.start_all();
        let bob = world.enter("bob", 2000.0);
        world.look_until("it was loaded", |world| world.far_block(bob).as_deref() == Some("stone"));
        check_store(world.store()).unwrap();
    }
}

#[test]
fn a_cell_that_cannot_be_recovered_names_the_record_and_runs_once_that_is_put_right() {
    let (mut world, ann) = World::built();
    let name = world.names_in("cells/1/").pop().unwrap();
    world.flip(&name);
    world.kill("sim-1");
    world.run_for(seconds(3));
    let root = world.tree().remove(0);
    assert!(!root.running && root.fault.contains(&name) && root.fault.contains("pvw repair"), "{root:?}");
    world.flip(&name);
    world.lay(ann, [0, 0, 0], "dirt");
}

#[test]
fn the_newest_topology_and_the_raft_log_each_heal_from_the_other() {
    let (mut world, ann) = World::built();
    let name = world.names_in("topology").pop().unwrap();
    world.flip(&name);
    world.kill_all();
    world.start_all();
    assert!(matches!(world.store().execute(pvw_store::Request::Get { name }), Ok(pvw_store::Reply::Found(_))));

    world.kill_all();
    world.disk("coordinator-1").objects.borrow_mut().values_mut().take(1).for_each(|file| file.truncate(5));
    world.start_all();
    world.lay(ann, [0, 0, 0], "dirt");
}

#[test]
fn commits_wait_for_a_store_that_has_vanished_and_say_why() {
    let (mut world, ann) = World::built();
    world.network.store_faults.has_vanished = true;
    world.send(ann, Action::Nothing);
    world.run_for(seconds(5));
    assert!(world.visitor(ann).session.open_inputs() == 1 && world.tree()[0].fault.contains("no longer in its place"));
    world.network.store_faults.has_vanished = false;
    assert!(matches!(world.outcomes(ann)[..], [Ok(_)]));
}

#[test]
fn whatever_object_is_lost_a_repaired_world_runs_and_its_players_play() {
    let objects =
        |world: &World| ["cells/1/", "cells/18", "cells/19", "chunks", "shelves"].map(|it| world.names_in(it)).concat();
    let stopped = || {
        let (mut world, ann) = World::built();
        world.split(ROOT, 100.0, 1.0);
        world.act(ann, Action::Summon { ticks: 1, is_mortal: false }).unwrap();
        world.run_for(seconds(2));
        world.kill_all();
        world.visitor(ann).is_running = false;
        world
    };
    for (index, name) in objects(&stopped()).into_iter().enumerate() {
        let mut world = stopped();
        let backup = (index % 2 == 0 || !name.starts_with("cells")).then(|| world.back_up());
        world.flip(&name);
        let findings = world.repair(backup.as_ref());
        assert!(
            findings.damage[0].contains(&name) && world.names_in("damaged") == [format!("damaged/{name}")],
            "{findings:?}"
        );
        assert_eq!(findings.losses.is_empty(), !name.starts_with("cells"), "{findings:?}");
        assert!(world.repair(None).damage.is_empty());
        world.forget_history();
        world.start_all();
        let ann = world.enter("ann", 2000.0);
        world.lay(ann, [0, 0, 0], "dirt");
        world.look_until(&format!("it was loaded, after {findings:?}"), |world| {
            world.far_block(ann).as_deref() == Some("stone")
        });
        assert!(world.tree().iter().all(|cell| cell.fault.is_empty()), "{name}");
    }
}

#[test]
fn a_repair_says_what_a_lost_chunk_index_or_journal_costs_and_saves_the_rest() {
    for (folder, has_backup, block, loss) in [
        ("chunks", false, "air", "x 2000 to 2015, z 0 to 15"),
        ("shelves", false, "stone", "up to 64 in each"),
        ("cells/1/", false, "stone", "whole avatars"),
        ("cells/1/", true, "stone", "taken from the backup"),
    ] {
        let (mut world, ann) = World::built();
        world.kill_all();
        world.visitor(ann).is_running = false;
        let backup = has_backup.then(|| world.back_up());
        world.names_in(folder).iter().for_each(|name| drop(world.store().objects.borrow_mut().remove(name)));
        let findings = world.repair(backup.as_ref());
        assert!(findings.losses.iter().any(|it| it.what.contains(loss)), "{findings:?}");
        world.forget_history();
        world.start_all();
        let ann = world.enter("ann", 2000.0);
        world.look_until(&format!("{folder} gave {block}"), |world| world.far_block(ann).as_deref() == Some(block));
    }
}

#[test]
fn on_a_slow_store_each_object_is_deleted_once() {
    let (mut world, ann) = World::built();
    world.network.store_latency = seconds(1)..seconds(1);
    let mut seen = std::collections::BTreeSet::new();
    let deletes = world.store().deletes.get();
    while world.store().deletes.get() == deletes {
        world.act(ann, Action::Nothing).unwrap();
        seen.extend(world.names_in(""));
    }
    world.run_for(seconds(30));
    let gone = seen.iter().filter(|name| !world.store().objects.borrow().contains_key(*name)).count();
    assert_eq!(world.store().deletes.get() - deletes, gone as u64);
}

#[test]
fn a_lost_record_that_held_the_whole_cell_is_taken_from_the_backup() {
    let (mut world, ann) = World::built();
    let bob = world.enter("bob", 5.0);
    world.run_for(seconds(2));
    world.flip(&world.names_in("cells/1/")[1]);
    world.hold_a_backup();
    world.run_until("it was whole", |world| check_store(world.store()).is_ok());
    world.act(ann, Action::Nothing).unwrap();
    world.run_for(seconds(1));
    world.kill_all();
    [ann, bob].into_iter().for_each(|player| world.visitor(player).is_running = false);
    let backup = world.back_up();
    world.flip(&world.names_in("cells/1/")[0]);
    let findings = world.repair(Some(&backup));
    let is_bobs =
        |it: &pvw_keeper::Loss| it.what.contains("had only there, which is taken") && it.concerns == ["player/bob"];
    assert!(findings.losses.iter().any(is_bobs), "{findings:?}");
    world.forget_history();
    world.start_all();
    let ann = world.enter("ann", 2000.0);
    world.look_until("it was loaded", |world| world.far_block(ann).as_deref() == Some("stone"));
}

#[test]
fn a_backup_has_the_chunks_behind_a_damaged_index_and_a_world_under_a_damaged_topology() {
    let (mut world, _) = World::built();
    world.kill_all();
    [world.names_in("shelves").remove(0), world.names_in("topology").pop().unwrap()]
        .iter()
        .for_each(|it| world.flip(it));
    let backup = world.back_up();
    let has = |name: &String| backup.objects.borrow().contains_key(name);
    assert!(world.names_in("chunks").iter().all(has) && has(&"incomplete".into()));
    now(now(Repair::plan(&backup, None)).unwrap().carry_out(&backup)).unwrap();
    check_store(&backup).unwrap();
}

#[test]
fn a_copy_or_a_repair_of_a_world_that_turns_out_to_be_running_is_refused() {
    let (mut world, ann) = World::built();
    let (mut copier, copy) = (now(Copier::of_stopped(world.store())).unwrap().unwrap(), MemoryStore::default());
    now(copier.advance(world.store(), &copy, &())).unwrap();
    let repair = now(Repair::plan(world.store(), None)).unwrap();
    now(repair.ensure_current(world.store())).unwrap();

    world.lay(ann, [0, 9, 0], "stone");
    for error in [now(copier.finish(world.store(), &copy, &())).err(), now(repair.ensure_current(world.store())).err()]
    {
        assert!(error.unwrap().to_string().starts_with("the world is running"));
    }
}
