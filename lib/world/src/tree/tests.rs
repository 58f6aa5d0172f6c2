use super::*;
use proptest::prelude::*;
use proptest::sample::Index;

const MAIN: SpaceId = SpaceId::MAIN;
const ROOT: CellId = CellId(1);
const WEST: CellId = CellId(2);
const EAST: CellId = CellId(3);

fn cut_at_zero(overlap: f64) -> Tree {
    let split = Split { planes: Planes::centred(Axis::X, 0.0, overlap), children: [WEST, EAST] };
    Tree::default().with_splits([(ROOT, split)]).unwrap()
}

fn span(from: f64, to: f64) -> Aabb {
    Aabb { min: DVec3::X * from, max: DVec3::X * to }
}

#[test]
fn a_leaf_keeps_what_is_in_the_overlap() {
    let tree = cut_at_zero(4.0);
    assert_eq!(tree.locate(MAIN, DVec3::X), EAST);
    assert_eq!(tree.next_owner(WEST, MAIN, &span(1.0, 1.0)), WEST);
    assert_eq!(tree.next_owner(WEST, MAIN, &span(2.0, 2.0)), EAST);
}

#[test]
fn the_parent_owns_gaps_and_what_fits_neither_child() {
    assert_eq!(cut_at_zero(-4.0).locate(MAIN, DVec3::X), ROOT);
    assert_eq!(cut_at_zero(4.0).locate_box(MAIN, &span(-3.0, 3.0)), ROOT);
    assert_eq!(cut_at_zero(4.0).locate_box(MAIN, &span(-3.0, 1.9)), WEST);
}

#[test]
fn a_cut_must_lie_inside_its_cell() {
    for at in [5.0, f64::NAN, f64::NEG_INFINITY] {
        let split = Split { planes: Planes::centred(Axis::X, at, 1.0), children: [CellId(4), CellId(5)] };
        assert!(matches!(cut_at_zero(4.0).split(WEST, split), Err(TreeError::Outside { .. })), "{at}");
    }
}

/// Whole numbers, so that points often lie exactly on planes.
fn coordinate() -> impl Strategy<Value = f64> {
    prop_oneof![9 => (-12..12).prop_map(f64::from), 1 => -1e9..1e9]
}

fn planes() -> impl Strategy<Value = Planes> {
    (0..3usize, coordinate(), -3..4)
        .prop_map(|(axis, at, half)| Planes::centred(Axis::ALL[axis], at, f64::from(half * 2)))
}

fn extent() -> impl Strategy<Value = Aabb> {
    (prop::array::uniform3(coordinate()), prop_oneof![Just(0.0), 0.0..6.0])
        .prop_map(|(min, size)| Aabb { min: min.into(), max: DVec3::from(min) + size })
}

/// The cells that may hold `extent`, judged by their boxes alone.
fn possible_owners(tree: &Tree, extent: &Aabb) -> Vec<CellId> {
    let encloses = |cell| tree.bounds(cell).unwrap().encloses(extent);
    let hands_down = |cell| tree.split_of(cell).is_some_and(|split| split.children.into_iter().any(encloses));
    tree.subtree(ROOT).into_iter().filter(|&cell| encloses(cell) && !hands_down(cell)).collect()
}

proptest! {
    #[test]
    fn everything_has_one_owner_after_any_changes(
        changes in prop::collection::vec((0..6, any::<Index>(), planes()), 0..60),
        extents in prop::collection::vec(extent(), 20),
    ) {
        let mut tree = Tree::default();
        let mut owners = vec![ROOT; extents.len()];
        for (step, (kind, pick, planes)) in (1..).zip(changes) {
            let before = tree.clone();
            let cell = *pick.get(&tree.subtree(ROOT));
            let outcome = match kind {
                0 => tree.merge(cell).map(drop),
                1 | 2 => tree.move_border(cell, planes),
                _ => tree.split(cell, Split { planes, children: [CellId(2 * step), CellId(2 * step + 1)] }),
            };
            prop_assert!(outcome.is_ok() || tree == before, "a refused change left a trace");
            prop_assert_eq!(&Tree::default().with_splits(tree.splits()).unwrap(), &tree);

            let land = tree.land_owners(MAIN, PatchRect::EVERYWHERE);
            prop_assert_eq!(land.iter().map(|(_, rect)| rect.area()).sum::<u64>(), PatchRect::EVERYWHERE.area());
            prop_assert!(land.iter().all(|(one, rect)| land.iter().all(|(other, theirs)| one == other || !rect.intersects(*theirs))));

            for (extent, owner) in extents.iter().zip(&mut owners) {
                let possible = possible_owners(&tree, extent);
                prop_assert!(possible.contains(&tree.locate_box(MAIN, extent)));
                if tree.splits().all(|(_, split)| split.planes.overlap() <= 0.0) {
                    prop_assert_eq!(possible.len(), 1);
                }
                *owner = tree.next_owner(*owner, MAIN, extent);
                prop_assert!(possible.contains(owner));
                prop_assert_eq!(tree.next_owner(*owner, MAIN, extent), *owner, "it would be passed on for ever");
            }
        }
    }
}
