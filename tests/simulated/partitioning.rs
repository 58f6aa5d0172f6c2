use super::*;
use pvw_coordinator::CallError;

fn crowded_at(max_entities: u32, sims: usize) -> World {
    World::with(|setup| {
        (setup.sims, setup.settings.partition.auto, setup.settings.partition.max_entities) = (sims, true, max_entities);
    })
}

fn line_up(world: &mut World, xs: impl Iterator<Item = i32>) -> Vec<VisitorId> {
    xs.map(|x| world.enter(&format!("player at {x}"), x.into())).collect()
}

fn leaves(world: &mut World) -> Vec<(String, u64)> {
    world.tree().into_iter().filter(|cell| cell.leaf).map(|cell| (cell.sim, cell.entities)).collect()
}

#[test]
fn a_crowded_leaf_splits_onto_the_pool_and_merges_when_the_crowd_has_gone() {
    for (sims, expected) in [(3, ["sim-2", "sim-3"]), (2, ["sim-2", "sim-1"])] {
        let mut world = crowded_at(9, sims);
        let crowd = line_up(&mut world, 0..10);
        world.run_for(seconds(4));
        assert_eq!(leaves(&mut world), expected.map(|sim| (sim.into(), 5)));

        crowd[2..].iter().for_each(|&player| world.leave(player));
        world.run_for(seconds(8));
        assert_eq!(leaves(&mut world), [("sim-1".into(), 2)]);
        world.run_until("nothing was left of a child", |world| {
            world.store().objects.borrow().keys().all(|name| !name.contains("/18"))
        });
    }
}

#[test]
fn tick_cost_alone_splits_a_leaf() {
    let mut world =
        World::with(|setup| (setup.settings.partition.auto, setup.settings.partition.max_cost_ms) = (true, 0.0105));
    line_up(&mut world, 0..10);
    world.run_for(seconds(4));
    assert_eq!(leaves(&mut world).len(), 1, "ten entities count as 0.010 ms");
    line_up(&mut world, 10..11);
    world.run_for(seconds(4));
    assert_eq!(leaves(&mut world).len(), 2);
}

#[test]
fn a_border_is_moved_before_a_leaf_is_split() {
    let mut world = crowded_at(7, 5);
    line_up(&mut world, (0..7).map(|n| n * 10));
    world.split(ROOT, 5.0, 1.0);
    line_up(&mut world, (7..10).map(|n| n * 10));
    world.run_for(seconds(4));
    assert_eq!(leaves(&mut world).iter().map(|leaf| leaf.1).collect::<Vec<_>>(), [5, 5]);
}

#[test]
fn a_load_that_hovers_at_the_threshold_reshapes_once() {
    let mut world = crowded_at(8, 4);
    line_up(&mut world, 0..8);
    for _ in 0..12 {
        let ninth = world.enter("ninth", 4.5);
        world.run_for(seconds(3));
        world.leave(ninth);
        world.run_for(seconds(7));
    }
    assert_eq!((leaves(&mut world).len(), world.topology().next_cell), (2, CellId(20)));
}

#[test]
fn a_knot_or_an_empty_pool_leaves_the_tree_alone() {
    for (sims, spacing) in [(3, 0.0), (1, 5.0)] {
        let mut world = crowded_at(3, sims);
        (0..8).for_each(|n| _ = world.enter(&format!("player-{n}"), f64::from(n) * spacing));
        world.run_for(seconds(5));
        assert_eq!(leaves(&mut world), [("sim-1".into(), 8)]);
    }
}

#[test]
fn the_tree_has_the_new_counts_as_soon_as_a_change_returns() {
    let mut world = World::new();
    line_up(&mut world, -3..4);
    world.split(ROOT, 0.5, 0.5);
    assert_eq!(world.tree().iter().map(|cell| cell.entities).collect::<Vec<_>>(), [0, 4, 3]);
    world.call(Call::MoveBorder(v1::MoveBorderRequest { cell: ROOT.0, at: -2.5, overlap: None })).unwrap();
    assert_eq!(world.tree().iter().map(|cell| cell.entities).collect::<Vec<_>>(), [0, 1, 6]);
    world.call(merge(ROOT)).unwrap();
    assert_eq!(world.tree().iter().map(|cell| cell.entities).collect::<Vec<_>>(), [7]);
}

#[test]
fn impossible_changes_are_refused_with_their_cause() {
    let mut world = World::with(|setup| setup.sims = 1);
    let [west, east] = world.split(ROOT, 0.0, 1.0);
    world.split(east, 50.0, 1.0);
    let version = world.topology().version;
    for (call, cause) in [
        (split(ROOT, 0.0, 1.0), "already split"),
        (split(CellId(99), 0.0, 1.0), "not in the tree"),
        (split(west, 50.0, 1.0), "cannot be cut at 50"),
        (split(west, f64::NAN, 1.0), "must be a finite number"),
        (merge(west), "is a leaf"),
        (drain("sim-9"), "the sims are: sim-1"),
        (drain("sim-1"), "no other sim"),
    ] {
        let outcome = world.call(call);
        assert!(matches!(&outcome, Err(CallError::Refused(reason)) if reason.contains(cause)), "{outcome:?}");
    }
    assert_eq!(world.topology().version, version);
}
