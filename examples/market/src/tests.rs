mod data;
mod shop_server;
mod version_1;

use super::*;
use guilds::{Guild, guild};
use pvw::testing::{World, on_one_and_many};
use shop_server::Shop;
use std::time::Duration;

const A_MOMENT: Duration = Duration::from_millis(500);

fn bag(world: &World<Market>, name: &str) -> Bag {
    world.get(Recipient::player(name)).unwrap()
}

fn trades(world: &World<Market>) -> u64 {
    world.entities().filter_map(|entity| entity.get()).map(|trades::Purchases(count)| count).sum()
}

#[test]
fn ten_thousand_trades_across_moving_borders_with_crashes_conserve_everything() {
    for cells in [1, 4] {
        let shop = Shop::open();
        let mut world = World::new(Market(Settings { shop_url: shop.url.clone() }), cells);
        let players: Vec<_> = (0..20)
            .map(|number| {
                let mut trader = bot::Trader::new(number);
                trader.buys_gems = true;
                world.add_bot(trader)
            })
            .collect();
        world.lose_replies(30);
        for round in 0.. {
            world.move_a_border();
            world.run_for(Duration::from_millis(1130));
            if round % 4 == 0 {
                world.crash();
            } else if trades(&world) >= 10_000 {
                break;
            }
            assert!(round < 1000, "only {} trades were made", trades(&world));
        }
        world.stop_bots();
        world.run_for(Duration::from_secs(30));

        assert!(players.iter().all(|&player| !world.client(player).is_over()));
        let bags: Vec<Bag> = world.entities().filter_map(|entity| entity.get()).collect();
        let donated: u64 =
            world.entities().filter_map(|entity| entity.get::<Guild>()).map(|guild| guild.treasury).sum();
        let (listings, earnings) =
            (world.rows::<auctions::Listing>(auctions::house()), world.rows::<auctions::Earnings>(auctions::house()));
        let coins = bags.iter().map(|bag| bag.coins).chain(earnings.iter().map(|it| it.coins));
        assert_eq!(coins.sum::<u64>() + donated, 20 * FIRST_COINS);
        let listed = |item| listings.iter().filter(|listing| listing.item == item).count() as u64;
        assert_eq!(
            GOODS.map(|item| bags.iter().map(|bag| bag.items[item]).sum::<u64>() + listed(item)),
            [20 * FIRST_OF_EACH; 3]
        );
        let (charges, requests) = shop.books();
        println!(
            "{} trades; {requests} requests to the shop for {} charges",
            trades(&world),
            charges.values().sum::<u64>()
        );
        assert!(donated > 0 && requests > charges.values().sum::<u64>() && charges.len() == 20);
        charges.iter().for_each(|(name, &gems)| assert_eq!(bag(&world, name).gems, gems, "{name}"));
    }
}

#[test]
fn an_absent_seller_sells_and_a_trade_that_fails_changes_nothing() {
    on_one_and_many(Market::default, |world| {
        let [ann, bob] = ["ann", "bob"].map(|name| world.join(name, &()));
        world.send(bob, &Input::Offer { item: "fish".into(), price: 600 }).unwrap();
        world.leave(bob);
        for seller in ["bob", "bob", "nobody"] {
            world.send(ann, &Input::Buy { seller: seller.into(), item: "fish".into(), price: 600 }).unwrap();
            world.run_for(A_MOMENT);
        }
        let failures = ["there are not enough coins", "no player of that name has been here"]
            .map(|reason| Event::Failed(reason.into()));
        assert_eq!(world.told(ann), Vec::from_iter([Event::Bought("fish".into())].into_iter().chain(failures)));
        assert_eq!(
            ["ann", "bob"].map(|name| (bag(world, name).coins, bag(world, name).items["fish"])),
            [(400, 51), (1600, 49)]
        );
        assert_eq!(world.metric("trades"), Some(1.0));
    });
}

#[test]
fn a_guild_has_its_own_channel_and_anyone_can_watch_its_treasury() {
    on_one_and_many(Market::default, |world| {
        let [ann, bob, cyd] = ["ann", "bob", "cyd"].map(|name| world.join(name, &()));
        for (player, name) in [(ann, "red"), (bob, "red"), (cyd, "blue")] {
            world.send(player, &Input::JoinGuild(name.into())).unwrap();
        }
        assert_eq!(world.client(cyd).thing::<Guild>(&guild("red")).unwrap(), None);
        world.send(ann, &Input::Donate(7)).unwrap();
        world.send(ann, &Input::TellGuild("hi".into())).unwrap();
        world.run_for(A_MOMENT);
        assert_eq!([ann, bob, cyd].map(|player| world.told(player).len()), [1, 1, 0]);
        assert_eq!(world.client(cyd).thing(&guild("red")).unwrap(), Some(Guild { members: 2, treasury: 7 }));
    });
}

#[test]
fn a_gift_from_the_backend_arrives_once_however_often_it_is_sent() {
    on_one_and_many(Market::default, |world| {
        let ann = world.join("ann", &());
        world.leave(ann);
        assert_eq!(world.deliver(Recipient::player("ann"), "order-1", &shop::Gift(5)), Ok(true));
        world.crash_all(Duration::from_secs(1));
        assert_eq!(world.deliver(Recipient::player("ann"), "order-1", &shop::Gift(5)), Ok(false));
        world.join("ann", &());
        assert_eq!(world.command(Recipient::player("ann"), &shop::ShowBag).map(|bag: Bag| bag.gems), Ok(5));
    });
}

#[test]
fn a_world_and_a_client_of_version_1_work_with_version_2_and_back() {
    on_one_and_many(
        || version_1::Market,
        |world| {
            let [ann, bob] = ["ann", "bob"].map(|name| world.join(name, &()));
            world.send(bob, &version_1::Input::Offer { item: "fish".into(), price: 30 }).unwrap();
            world.leave(bob);
            let gold_on_screen = |world: &mut World<version_1::Market>| {
                world.run_for(A_MOMENT);
                world.client(ann).view().with::<version_1::Bag>().next().unwrap().1.gold
            };

            world.upgrade(Market::default());
            world.send(ann, &version_1::Input::Buy { seller: "bob".into(), item: "fish".into(), price: 30 }).unwrap();
            world.deliver(Recipient::player("ann"), "order-1", &shop::Gift(5)).unwrap();
            assert_eq!(gold_on_screen(world), 970);
            assert_eq!(world.get::<Bag>(Recipient::player("bob")).unwrap().coins, 1030);

            world.upgrade(version_1::Market);
            world.send(ann, &version_1::Input::Donate(20)).unwrap();
            assert_eq!(gold_on_screen(world), 950);
            let Bag { coins, gems, .. } = world.get(Recipient::player("ann")).unwrap();
            assert_eq!((coins, gems), (950, 5));
        },
    );
}
