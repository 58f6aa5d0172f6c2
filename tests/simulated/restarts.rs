use pvw_world::Topology;

use super::*;

#[test]
fn a_drain_moves_every_cell_and_undoes_nothing() {
    let mut world = World::new();
    let ann = world.enter("ann", 0.0);
    let call = world.start_call(drain("sim-1"));
    for tick in 1..=60 {
        world.move_to(ann, f64::from(tick));
        world.run_for(TICK);
    }
    world.answer(call).unwrap().unwrap();
    assert!(world.topology().cells.values().all(|placement| placement.sim != "sim-1"));
    assert_eq!(world.topology().cells[&ROOT].epoch.0, 2);
    world.kill("sim-1");
    assert_eq!(world.act(ann, Action::Nothing).unwrap().tally, 1);
    assert!(world.visitor(ann).longest_stop <= 3);
    assert_eq!(world.x(ann), 60.0);
}

#[test]
fn the_coordinator_comes_back_from_its_snapshot_while_the_world_goes_on() {
    let mut world = World::new();
    let ann = world.enter("ann", 0.0);
    world.split(ROOT, 1.0, 1.0);
    for at in 2..150 {
        world.call(Call::MoveBorder(v1::MoveBorderRequest { cell: ROOT.0, at: at.into(), overlap: None })).unwrap();
    }
    assert!(world.disk("coordinator-1").objects.borrow().len() <= 65);
    let before = world.topology().clone();

    world.kill("coordinator-1");
    world.walk(ann, 160.0);
    world.enter("bob", 0.0);
    // Only its own log can tell it now.
    world.store().objects.borrow_mut().remove(&pvw_store::names::numbered("topology", before.version));
    world.start("coordinator-1");
    world.run_until("it was back", Cluster::is_up);
    let holders = |topology: &Topology| -> Vec<_> {
        topology.cells.iter().map(|(cell, placement)| (*cell, placement.sim.clone(), placement.epoch)).collect()
    };
    assert_eq!((&world.topology().tree, holders(world.topology())), (&before.tree, holders(&before)));
    assert_eq!(world.tree().iter().map(|cell| cell.entities).collect::<Vec<_>>(), [0, 1, 1]);
}

#[test]
fn a_stopped_world_restarts_from_the_store_alone_at_a_later_tick() {
    let mut world = World::new();
    world.split(ROOT, 0.0, 1.0);
    world.run_for(seconds(100));
    let ann = world.enter("ann", -5.0);
    world.walk(ann, 25.0);
    world.act(ann, Action::Nothing).unwrap();
    let (id, tick) = (world.id(ann), world.visitor(ann).session.view().tick());

    // The leaves that knew the latest ticks are gone by the time it stops.
    world.leave(ann);
    world.call(merge(ROOT)).unwrap();
    world.names().iter().for_each(|name| world.kill(name));
    world.disk("coordinator-1").objects.borrow_mut().clear();
    world.names().iter().for_each(|name| world.start(name));
    world.run_until("it was back", Cluster::is_up);
    let ann = world.join(0, "ann", &None);
    assert_eq!((world.id(ann), world.x(ann), world.act(ann, Action::Nothing).unwrap().tally), (id, 25.0, 2));
    assert!(world.visitor(ann).session.view().tick() > tick);
}
