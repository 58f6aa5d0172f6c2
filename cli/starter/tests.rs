use super::*;
use pvw::testing::{World, on_one_and_many};

fn berries(world: &World<Berries>) -> u32 {
    world.entities().filter_map(|entity| entity.get::<Basket>()).map(|Basket(berries)| berries).sum()
}

#[test]
fn two_players_never_get_the_same_berry_even_through_a_crash() {
    on_one_and_many(
        || Berries,
        |world| {
            for player in [world.join("ann", &()), world.join("bob", &())] {
                world.client(player).send(&Input::Pick).unwrap();
            }
            world.run_for(Duration::from_millis(60));
            world.crash();
            world.run_for(Duration::from_secs(5));
            assert_eq!(berries(world), 1);
        },
    );
}

#[test]
fn bots_pick_berries_as_they_grow_back() {
    on_one_and_many(
        || Berries,
        |world| {
            world.add_bot(Picker);
            world.run_until("more were picked than there are bushes", |world| berries(world) > 25);
        },
    );
}
