use super::flow::Flow;
use super::*;
use pvw_world::{Axis, DVec3, Vec3};

/// So many in a box, from this x on.
fn crowd(count: u64, from: f64, [width, depth]: [f64; 2], velocity: Vec3) -> impl Iterator<Item = Spot> {
    let mut rng = fastrand::Rng::with_seed(count);
    let place = move |_| DVec3::new(from + rng.f64() * width, 64.0, rng.f64() * depth);
    (0..count).map(place).map(move |position| Spot { position, velocity, load: 0.01, entities: 1.0, side: None })
}

fn problem(spots: impl Iterator<Item = Spot>) -> Problem {
    Problem { range: 16.0, ..Problem::new(spots.collect()) }
}

#[test]
fn the_median_suits_a_corridor_and_an_island() {
    for (size, axis, overlap) in [([6.0, 14.0], Axis::Z, 0.5), ([2200.0, 1800.0], Axis::X, 16.0)] {
        let problem = problem(crowd(128, 0.0, size, Vec3::ZERO));
        let cut = Median.cut(&problem).unwrap();
        assert_eq!((cut.axis, (cut.overlap * 100.0).round() / 100.0), (axis, overlap));
        assert!(problem.imbalance(&cut).abs() < 1e-9);
    }
}

#[test]
fn a_marching_column_is_cut_along_its_way_and_not_across_it() {
    let column = problem(crowd(256, 0.0, [200.0, 60.0], Vec3::X * 4.0));
    assert_eq!([Median.cut(&column), Flow.cut(&column)].map(|cut| cut.unwrap().axis), [Axis::X, Axis::Z]);
}

#[test]
fn towns_of_unequal_size_are_kept_whole_and_far_ones_get_a_gap() {
    for (apart, has_gap) in [(100.0, false), (2000.0, true)] {
        let towns = problem(crowd(104, 0.0, [30.0; 2], Vec3::X).chain(crowd(96, apart, [30.0; 2], Vec3::Z)));
        let cut = Flow.cut(&towns).unwrap();
        assert!(Median.cut(&towns).unwrap().at < 30.0 && (40.0..apart).contains(&cut.at), "{cut:?}");
        assert_eq!(cut.overlap < 0.0, has_gap);
    }
}

#[test]
fn those_who_write_to_each_other_stay_together() {
    let mut square = problem(crowd(200, 0.0, [100.0, 100.0], Vec3::ZERO));
    for (way, axis) in [(DVec3::X, Axis::Z), (DVec3::Z, Axis::X)] {
        let tie = |spot: &Spot| Tie { ends: [spot.position, spot.position + way * 15.0], per_second: 2.0 };
        square.ties = square.spots.iter().map(tie).collect();
        assert_eq!(Flow.cut(&square).unwrap().axis, axis);
    }
}

#[test]
fn the_cut_follows_cost_and_not_numbers() {
    let machines = crowd(20, 900.0, [100.0; 2], Vec3::ZERO).map(|land| Spot { load: 0.1, entities: 0.0, ..land });
    let both = problem(crowd(200, 0.0, [400.0, 100.0], Vec3::Z).chain(machines));
    assert_eq!(Flow.cut(&both).map(|cut| (cut.axis, cut.at > 400.0)), Some((Axis::X, true)));
}

#[test]
fn all_on_one_point_cannot_be_cut() {
    assert_eq!(Flow.cut(&problem(crowd(50, 0.0, [0.0; 2], Vec3::ZERO))), None);
}
