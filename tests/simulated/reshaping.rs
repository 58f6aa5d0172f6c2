//! The partitioner's remedies. The simulator counts an entity as a microsecond of a tick.

use super::field::*;
use super::*;
use pvw::partition::{Axis, Cut, Partitioner, Problem};
use pvw_world::Vec3;

fn limited_to(entities: u32, sims: usize, adjust: impl FnOnce(&mut Setup)) -> (Cluster<Field>, VisitorId) {
    let mut world = field(|setup| {
        (setup.sims, setup.settings.partition.auto) = (sims, true);
        setup.settings.partition.max_cost_ms = f64::from(entities) / 1000.0;
        adjust(setup);
    });
    let ann = world.join(0, "ann", &DVec3::ZERO);
    (world, ann)
}

fn row(count: u32, from: f64, spacing: f64) -> impl Iterator<Item = DVec3> {
    (0..count).map(move |n| at(from + f64::from(n) * spacing, 0.0))
}

fn tree(world: &mut Cluster<Field>) -> v1::GetTreeResponse {
    let Ok(Answer::Tree(tree)) = world.call(Call::Tree) else { panic!("no tree") };
    tree
}

fn leaves(world: &mut Cluster<Field>) -> Vec<u64> {
    tree(world).cells.iter().filter(|cell| cell.leaf).map(|cell| cell.entities).collect()
}

fn has_said(world: &mut Cluster<Field>, words: &str) -> bool {
    let Ok(Answer::Changes(all)) = world.call(Call::Changes) else { panic!("no changes") };
    all.changes.iter().any(|change| change.reason.contains(words))
}

#[test]
fn a_leaf_is_split_into_as_many_as_it_needs_at_once_and_with_no_pool_says_how_many_it_wants() {
    for (sims, expected, wanted) in [(6, vec![30; 4], 4), (1, vec![120], 4)] {
        let (mut world, ann) = limited_to(50, sims, |_| {});
        place(&mut world, ann, "post", row(119, 5.0, 5.0));
        world.run_for(seconds(3));
        assert_eq!((leaves(&mut world), tree(&mut world).sims_wanted), (expected, wanted));
        assert!(world.entities().iter().all(|(_, entity)| entity.handoffs <= 2), "the avatar came from its home");
    }
}

#[test]
fn entities_that_were_spawned_in_turns_are_all_sampled() {
    let (mut world, ann) = limited_to(1500, 3, |setup| setup.measures = true);
    place(&mut world, ann, "post", (0..2047).map(|n| at(f64::from(n % 4) * 200.0, 0.0)));
    world.run_for(seconds(2));
    let counts = leaves(&mut world);
    assert!(counts.len() == 2 && counts.iter().all(|count| count.abs_diff(1024) <= 1), "{counts:?}");
}

#[test]
fn a_rising_leaf_is_split_before_it_is_overloaded() {
    let (mut world, ann) = limited_to(100, 3, |_| {});
    while world.topology().tree.is_leaf(ROOT) {
        let count = world.entities().len() as f64;
        spawn(&mut world, ann, "post", &Vec::from_iter(row(3, count, 1.0).map(|place| (place, Vec3::ZERO))));
        world.run_for(TICK * 4);
    }
    assert!(world.entities().len() < 100 && has_said(&mut world, "and that was rising"));
}

#[test]
fn a_single_step_in_the_load_is_no_trend() {
    for ticks in 0..20 {
        let (mut world, ann) = limited_to(100, 3, |_| {});
        world.run_for(seconds(3) + TICK * ticks);
        place(&mut world, ann, "post", row(90, 1.0, 1.0));
        world.run_for(seconds(2));
        assert_eq!(leaves(&mut world), [91], "{ticks} ticks on");
    }
}

#[test]
fn a_knot_is_not_split_and_its_viewers_bounds_are_loosened_until_it_is_over() {
    let (mut world, ann) = limited_to(20, 3, |setup| setup.settings.partition.merge_after_ms = 1000);
    let crowd: Vec<_> = (0..25).map(|n| world.connect(0, &format!("p{n}"), &at(f64::from(n) * 0.01, 0.0))).collect();
    world.run_for(seconds(4));
    let state = |world: &mut Cluster<Field>| {
        (leaves(world).len(), tree(world).cells[0].knot, world.visitor(ann).session.plan().unwrap().pressure)
    };
    assert_eq!((state(&mut world), tree(&mut world).sims_wanted), ((1, true, 2), 1));
    crowd.iter().for_each(|&player| world.visitor(player).session.leave());
    world.run_for(seconds(4));
    assert_eq!(state(&mut world), (1, false, 0));
}

#[test]
fn empty_land_between_towns_is_left_as_a_gap_which_closes_when_it_fills() {
    let (mut world, ann) = limited_to(50, 3, |_| {});
    place(&mut world, ann, "post", row(29, 1.0, 1.0).chain(row(30, 2000.0, 1.0)));
    world.run_for(seconds(2));
    let overlap = |world: &Cluster<Field>| world.topology().tree.split_of(ROOT).unwrap().planes.overlap();
    assert!(overlap(&world) < -900.0);
    place(&mut world, ann, "post", row(10, 1200.0, 1.0));
    world.run_for(seconds(2));
    assert!(
        overlap(&world) > 0.0
            && leaves(&mut world) == [30, 40]
            && has_said(&mut world, "10 entities had come into its gap")
    );
}

#[test]
fn a_lopsided_tree_is_rebuilt_and_a_deserted_leaf_is_taken_out() {
    let (mut world, ann) = limited_to(20, 9, |setup| setup.settings.partition.merge_after_ms = 20_000);
    let mut cell = ROOT;
    place(&mut world, ann, "post", row(8, 1.0, 1.0));
    for town in 1..7 {
        place(&mut world, ann, "post", row(9, f64::from(town) * 100.0, 1.0));
        let Ok(Answer::Split(children)) = world.call(split(cell, f64::from(town) * 100.0 - 45.0, 2.0)) else {
            panic!()
        };
        cell = CellId(children.right);
    }
    world.run_for(seconds(2));
    let (tree, depth) = (&world.topology().tree, |tree: &pvw_world::Tree, leaf| {
        std::iter::successors(tree.parent(leaf), |&it| tree.parent(it)).count()
    });
    assert_eq!(tree.leaves().map(|leaf| depth(tree, leaf)).max(), Some(3));
    // The newest leaves have been measured for less than a whole report, so a border may be an entity off.
    let counts = leaves(&mut world);
    assert!(counts.len() == 7 && counts.iter().all(|count| count.abs_diff(9) <= 1), "{counts:?}");
    assert!(has_said(&mut world, "its 7 leaves lay 6 levels deep"));

    let (mut world, ann) = limited_to(12, 4, |_| {});
    cut(&mut world, &[-100.0]);
    world.call(split(CellId(19), 50.0, 2.0)).unwrap();
    place(&mut world, ann, "post", row(8, 1.0, 1.0).chain(row(9, 100.0, 1.0)));
    world.run_for(seconds(6));
    assert_eq!(
        Vec::from_iter(self::tree(&mut world).cells.iter().map(|cell| (cell.id, cell.entities))),
        [(1, 0), (20, 9), (21, 9)]
    );
}

#[test]
fn with_no_sim_to_spare_the_borders_at_every_level_follow_the_load() {
    let (mut world, ann) = limited_to(30, 4, |_| {});
    cut(&mut world, &[-300.0, -200.0, -100.0]);
    place(&mut world, ann, "post", row(159, 5.0, 5.0));
    world.run_for(seconds(6));
    let counts = leaves(&mut world);
    assert!(counts.len() == 4 && counts.iter().all(|&count| count <= 48), "{counts:?}");
}

struct Meridian(Option<f64>);

impl Partitioner for Meridian {
    fn name(&self) -> &str {
        "meridian"
    }

    fn cut(&self, _: &Problem) -> Option<Cut> {
        Some(Cut::new(Axis::X, self.0.expect("this one panics"), 1.0))
    }
}

#[test]
fn a_partitioner_of_ones_own_is_used_by_its_name_and_cannot_break_the_tree() {
    for (at, expected) in [(Some(9.5), vec![10, 15]), (Some(f64::NAN), vec![25]), (None, vec![25])] {
        let (mut world, ann) = limited_to(20, 3, |setup| {
            setup.settings.partitioners.add(Meridian(at));
            setup.settings.partition.partitioner = "Meridian".into();
        });
        place(&mut world, ann, "post", row(24, 1.0, 1.0));
        world.run_for(seconds(2));
        assert_eq!(leaves(&mut world), expected);
    }
}
