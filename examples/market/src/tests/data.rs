use super::*;
use auctions::{Earnings, Listing, Search, Stock, house};
use guilds::{Member, Roster};
use leaderboard::{PlaceOf, Points, Score, TopTen, board};
use pvw::client::Watch;
use pvw::testing::Player;

fn answer<Q: Query>(world: &mut World<Market>, player: Player, watch: &Watch<Q>) -> Result<Vec<Q::Row>> {
    world.run_for(A_MOMENT);
    world.client(player).rows(watch).expect("the answer has come")
}

#[test]
fn a_listing_is_found_bought_once_and_paid_for() {
    on_one_and_many(Market::default, |world| {
        let [ann, bob, cyd] = ["ann", "bob", "cyd"].map(|name| world.join(name, &()));
        let search =
            world.client(bob).watch_query("", &Search { item: "fish".into(), at_most: 8, after: None }).unwrap();
        let (top, place) =
            (world.client(cyd).watch_query("", &TopTen), world.client(ann).watch_query("", &PlaceOf("ann".into())));
        let found =
            |world: &mut _| Vec::from_iter(answer(world, bob, &search).unwrap().iter().map(|it| (it.id, it.price)));
        assert_eq!(found(world), []);

        for (item, price) in [("fish", 8), ("wool", 1), ("fish", 9), ("fish", 3)] {
            world.send(ann, &Input::List { item: item.into(), price }).unwrap();
        }
        assert_eq!(found(world), [(4, 3), (1, 8)]);
        [bob, cyd].into_iter().for_each(|buyer| _ = world.client(buyer).send(&Input::BuyListing(4)).unwrap());
        assert_eq!(found(world), [(1, 8)]);
        let outcomes = [bob, cyd].map(|buyer| world.told(buyer).remove(0));
        assert!(
            outcomes.contains(&Event::Bought("fish".into()))
                && outcomes.contains(&Event::Failed("it has been sold".into()))
        );

        world.send(ann, &Input::Collect).unwrap();
        assert_eq!(answer(world, cyd, &top.unwrap()), Ok(vec![Score { player: "ann".into(), points: 3 }]));
        assert_eq!((answer(world, ann, &place.unwrap()), bag(world, "ann").coins), (Ok(vec![1]), FIRST_COINS + 3));
    });
}

#[test]
fn a_search_is_paged() {
    let mut world = World::new(Market::default(), 1);
    let goods = (0..50).map(|number| ("shop".into(), "fish".into(), 100 - number / 2));
    world.command::<(), _>(house(), &Stock(goods.collect())).unwrap();
    let (ann, mut all) = (world.join("ann", &()), Vec::<Listing>::new());
    for expected in [20, 20, 10] {
        let search = Search { item: "fish".into(), at_most: 100, after: all.last().cloned() };
        let watch = world.client(ann).watch_query("", &search).unwrap();
        let page = answer(&mut world, ann, &watch).unwrap();
        assert_eq!(page.len(), expected);
        all.extend(page);
        world.client(ann).forget_query(watch);
    }
    assert!(all.is_sorted_by(|one, next| (one.price, one.id) < (next.price, next.id)));
}

#[test]
fn only_members_see_a_roster_and_one_who_moves_is_in_just_one() {
    on_one_and_many(Market::default, |world| {
        let [ann, bob] = ["ann", "bob"].map(|name| world.join(name, &()));
        let roster = world.client(bob).watch_query("red", &Roster { from: String::new() }).unwrap();
        let names =
            |world: &mut _| answer(world, bob, &roster).map(|all| Vec::from_iter(all.into_iter().map(|it| it.player)));
        world.send(ann, &Input::JoinGuild("red".into())).unwrap();
        assert_eq!(names(world), Err("you are no member".into()));
        world.send(bob, &Input::JoinGuild("red".into())).unwrap();
        assert_eq!(names(world).unwrap(), ["ann", "bob"]);
        world.send(bob, &Input::JoinGuild("blue".into())).unwrap();
        assert_eq!(names(world), Err("you are no member".into()));
        assert_eq!(["red", "blue"].map(|name| world.rows::<Member>(guild(name)).len()), [1, 1]);
    });
}

#[test]
fn with_crashes_each_listing_is_sold_once_and_coins_are_conserved() {
    const LISTINGS: u64 = 1000;
    let (mut world, mut random) = (World::new(Market::default(), 4), pvw::Random::new(1));
    let goods = (1..=LISTINGS).map(|id| ("shop".to_owned(), format!("{}", id % 100), 1 + id % 5));
    for some in Vec::from_iter(goods).chunks(500) {
        world.command::<(), _>(house(), &Stock(some.into())).unwrap();
    }
    let buyers = Vec::from_iter((0..20).map(|number| world.join(&format!("buyer-{number}"), &())));
    for round in 0.. {
        let left = world.rows::<Listing>(house());
        if left.is_empty() {
            break;
        }
        // Two often want the same one.
        for &buyer in buyers.iter().cycle().take(200) {
            let wanted = random.pick(&left[..left.len().min(300)]).unwrap().id;
            let _ = world.client(buyer).send(&Input::BuyListing(wanted));
        }
        world.run_for(Duration::from_millis(random.below(400)));
        if round % 4 == 3 {
            world.crash_all(Duration::ZERO)
        } else {
            world.crash()
        }
        world.run_for(Duration::from_secs(3));
        assert!(round < 100, "{} listings are left", left.len());
    }
    world.run_for(Duration::from_secs(10));
    let bags: Vec<Bag> = world.entities().filter_map(|entity| entity.get()).collect();
    let bought = |item: u64| bags.iter().filter_map(|bag| bag.items.get(&item.to_string())).sum::<u64>();
    assert!((0..100).all(|item| bought(item) == LISTINGS / 100));
    assert_eq!(world.rows::<Earnings>(house()), [Earnings { seller: "shop".into(), coins: 3 * LISTINGS }]);
    assert_eq!(bags.iter().map(|bag| bag.coins).sum::<u64>() + 3 * LISTINGS, 20 * FIRST_COINS);
}

#[test]
fn a_change_outside_the_top_ten_sends_nothing_and_one_inside_sends_its_own_row() {
    let mut world = World::new(Market::default(), 1);
    let points =
        |all: std::ops::Range<u64>| Points(all.map(|number| (format!("player-{number}"), 1000 - number)).collect());
    world.deliver(board(), "first", &points(0..200)).unwrap();
    let ann = world.join("ann", &());
    let top = world.client(ann).watch_query("", &TopTen).unwrap();
    world.run_for(Duration::from_secs(10));
    // Beyond the empty frames, which are all of one size.
    let mut bytes_for = |key: &str, points: Points| {
        let before = world.client(ann).traffic();
        world.deliver(board(), key, &points).unwrap();
        world.run_for(A_MOMENT);
        let after = world.client(ann).traffic();
        (after.1 - before.1) - (after.0 - before.0) * 4
    };
    assert_eq!(bytes_for("outside", points(200..400)), 0);
    assert!((30..50).contains(&bytes_for("inside", Points(vec![("player-399".into(), 395)]))));
    assert_eq!(answer(&mut world, ann, &top).unwrap()[4], Score { player: "player-399".into(), points: 996 });
}
