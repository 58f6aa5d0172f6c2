use super::*;
use proptest::prelude::*;
use pvw_world::Patch;

fn summary_of(places: &[DVec3]) -> Summary {
    let alone =
        |&centre| Cluster { corner: square_of(centre, 16), count: 1, centre, tallies: vec![2], ..Default::default() };
    Summary::new(places.iter().map(alone).collect(), vec!["legs".into()], Vec::new(), (32, Vec::new()))
}

fn sent(summary: &Summary, outlook: Outlook) -> Summary {
    let bytes = summary.clone().into_bytes(&outlook, Patch::default());
    assert!(bytes.len() <= outlook.bytes());
    Summary::from_bytes(&bytes).unwrap()
}

fn places() -> impl Strategy<Value = Vec<DVec3>> {
    let place = |(x, z, scale): (f64, f64, i32)| DVec3::new(x, 0.0, z) * 10f64.powi(scale) + DVec3::Y * 64.0;
    prop::collection::vec((-1.0..1.0, -1.0..1.0, 1..9).prop_map(place), 0..600)
}

#[test]
fn a_cluster_has_the_centre_and_the_spread_of_its_members() {
    let pair = [DVec3::new(10.0, 60.0, 4.0), DVec3::new(50.0, 70.0, 4.0)].map(|place| summary_of(&[place]));
    let whole = sent(&Summary::merged(&pair), Outlook::default().detail(40));
    let [Cluster { corner: [0, 0], count: 2, centre, spread, tallies, .. }] = whole.clusters() else {
        panic!("{whole:?}")
    };
    assert!(centre.distance(DVec3::new(30.0, 65.0, 4.0)) < 0.25 && (spread - 20.0).abs() < 0.25 && *tallies == [4]);
    let rest = whole.beyond([[0, 0], [16, 16]], [DVec3::new(10.0, 60.0, 4.0)].into_iter());
    assert!(rest[0].count == 1 && rest[0].centre.distance(DVec3::new(50.0, 70.0, 4.0)) < 0.5, "{rest:?}");
}

#[test]
fn a_viewer_gets_only_its_region_and_its_direction() {
    let around =
        summary_of(&[[500.0, 0.0], [400.0, 300.0], [0.0, 500.0], [-500.0, 0.0]].map(|[x, z]| DVec3::new(x, 0.0, z)));
    let count = |outlook| sent(&around, outlook).entities();
    assert_eq!([20.0, 90.0, 200.0, 360.0].map(|wide| count(Outlook::default().facing(Vec3::X, wide))), [1, 2, 3, 4]);
    assert_eq!(count(Outlook::default().within(DVec3::new(450.0, 0.0, 600.0), DVec3::new(-9.0, 0.0, 9.0))), 2);
}

#[test]
fn the_lowest_landmarks_and_the_finest_land_give_way_first() {
    let landmarks =
        (0..300).map(|rank| Sight::new(EntityId::from_bits(rank.into()), "tower", "tall", DVec3::ZERO, rank));
    let relief =
        (0..10_000).map(|n| Relief::new([n % 100 * 32, n / 100 * 32], n % 7, ["sand", "grass"][n as usize % 2]));
    let whole = Summary::new(Vec::new(), Vec::new(), landmarks.collect(), (32, relief.collect()));
    assert_eq!(sent(&whole, Outlook::default()), whole);
    let small = sent(&whole, Outlook::default().budget(3000));
    assert!(small.landmarks()[0].rank == 299 && small.landmarks().len() < 256 && small.relief_metres() > 32);
    assert!(small.relief().iter().all(|relief| relief.top == 6));
}

proptest! {
    #[test]
    fn no_entity_is_lost_to_a_merge_a_budget_or_a_live_view(left in places(), right in places(), budget in 0..6000u32) {
        let parts = [&left, &right].map(|places| sent(&summary_of(places), Outlook::default().budget(budget * 2)));
        let whole = sent(&Summary::merged(&parts), Outlook::default().budget(budget));
        let all = left.iter().chain(&right).copied();
        let is_live = |place: &DVec3| square_of(*place, 16).iter().all(|at| (-48..80).contains(at));
        let far = whole.beyond([[-48; 2], [80; 2]], all.clone().filter(is_live));
        prop_assert_eq!(whole.entities(), all.clone().count() as u64);
        prop_assert_eq!(far.iter().map(|it| it.count).sum::<u64>(), all.filter(|it| !is_live(it)).count() as u64);
    }

    #[test]
    fn damaged_bytes_are_refused_or_read_as_some_summary(places in places(), at: usize, bytes: [u8; 9]) {
        let mut damaged = summary_of(&places).into_bytes(&Outlook::default(), Patch::default());
        let at = at % damaged.len();
        damaged.splice(at..=at, bytes);
        if let Ok(read) = Summary::from_bytes(&damaged) {
            prop_assert_eq!(sent(&read, Outlook::default()).entities(), read.entities());
        }
    }
}
