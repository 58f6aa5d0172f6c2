use super::*;
use pvw::testing::{World, on_one_and_many};
use std::time::Duration;

#[test]
fn each_party_loots_a_dungeon_of_its_own_which_goes_once_they_have_left() {
    on_one_and_many(
        || Dungeon,
        |world| {
            let raiders = [0, 0, 1, 1].map(|party| world.add_bot(bot::Raider(party))).map(|bot| world.id(bot));
            let spaces = |world: &World<Dungeon>| raiders.map(|id| world.entity(id).map(|it| it.space().to_owned()));
            let own = ["crypt-0", "crypt-0", "crypt-1", "crypt-1"].map(|name| Some(name.to_owned()));
            world.run_until("each is in their party's", |world| spaces(world) == own);
            world.crash();
            let gold = |world: &World<Dungeon>| raiders.map(|id| world.get::<Gold>(id).unwrap_or_default().0);
            world.run_until("both chests are looted", |world| gold(world).iter().sum::<u32>() == 200);
            world.run_for(Duration::from_secs(10));
            let [ann, bob, cat, dan] = gold(world);
            assert_eq!([ann + bob, cat + dan], [100, 100]);

            world.stop_bots();
            ["crypt-0", "crypt-1"].into_iter().for_each(|name| world.delete_space(name).unwrap());
            world.run_until("all are in town", |world| spaces(world).iter().all(|it| it.as_deref() == Some("main")));
        },
    );
}

#[test]
fn the_gate_shows_the_crypt_and_the_model_shows_itself() {
    let mut world = World::new(Dungeon, 1);
    let ann = world.join("ann", &None);
    world.client(ann).stream_land(16.0);
    world.client(ann).open_windows(12.0, 2);
    world.run_until("the crypt's wall is in sight", |world| {
        let gate = world.client(ann).windows().iter().find(|window| window.space() == TEMPLATE);
        gate.is_some_and(|gate| gate.land().block([0, 2, -14]).is_ok_and(|block| block.name() == "stone"))
    });
    let id = world.id(ann);
    world.run_until("ann sees herself in the model in the model", |world| {
        let mut models = world.client(ann).windows().iter().filter(|window| window.scale() == 1.0 / 256.0);
        models.any(|inner| inner.view().is_some_and(|view| view.get(id).is_some()))
    });
}
