use super::*;
use pvw::client::{Bot, Event};
use pvw::testing::World;

#[test]
fn pairs_circle_eight_leaves_over_the_date_line_and_both_poles_and_never_lose_sight() {
    let mut world = World::new(Planet, 8);
    world.run_until("the planet is there", |world| world.spaces().len() == 2);
    world.split_space(PLANET, 8);
    let mut bots = [0, 1, 2, 3].map(bot::Walker::new);
    let players = [0, 1, 2, 3].map(|number| world.join(&number.to_string(), &bots[number].options()));
    let ids = players.map(|player| world.id(player));
    world.run_for(Duration::from_millis(500));
    players.into_iter().for_each(|player| drop(world.events(player)));

    let (mut nearest, mut ticks_apart, mut answers) = ([f64::INFINITY; 3], 0, 0);
    for _ in 0..1300 {
        for (number, player) in players.into_iter().enumerate() {
            let (client, partner) = (world.client(player), number ^ 1);
            bots[number].act(client).unwrap();
            client.send(&()).unwrap();
            let (own, seen) =
                (client.position().unwrap(), client.view().get(ids[partner]).expect("its partner is in view"));
            assert!(own.distance(seen.position()) < 5.0, "{own} is far from {}", seen.position());
            for (least, place) in nearest.iter_mut().zip([DVec3::NEG_X, DVec3::Y, DVec3::NEG_Y]) {
                *least = least.min(own.distance(place * RADIUS));
            }
            for event in world.events(player) {
                if let Event::Committed { reply, .. } = event {
                    assert!(reply.contains(&partner.to_string()), "the handler of {number} at {own} saw {reply:?}");
                    answers += 1;
                }
            }
        }
        ticks_apart += u32::from(!world.entity(ids[2]).unwrap().is_with(&world.entity(ids[3]).unwrap()));
        world.run_for(Planet::TICK);
    }
    assert!(nearest.iter().all(|&metres| metres < 1.0), "the date line and the poles were missed by {nearest:?}");
    assert!(answers > 5000 && ticks_apart > 100, "{answers} answers, and {ticks_apart} ticks on two machines");
}
