use super::*;
use pvw::testing::{World, on_one_and_many};

fn who_is_it(world: &World<Tag>) -> Vec<String> {
    world.entities().filter(|entity| entity.get::<It>().is_some()).map(|entity| entity.name().into()).collect()
}

#[test]
fn it_passes_on_through_crashes_and_there_is_only_one() {
    on_one_and_many(
        || Tag,
        |world| {
            (0..6).for_each(|number| _ = world.add_bot(bot::Runner::new(number)));
            // She stands still, so the game would stop if she were it in a quiet corner.
            world.run_until("a bot is it", |world| who_is_it(world).len() == 1);
            let watcher = world.join("ann", &());

            for _ in 0..5 {
                world.run_for(Duration::from_secs(6));
                world.crash();
            }
            world.stop_bots();
            world.run_for(Duration::from_millis(3500));
            let tags = world.told(watcher).len();
            assert!(tags > 5, "{tags}");
            world.run_until("one is it", |world| who_is_it(world).len() == 1);
        },
    );
}

#[test]
fn the_first_to_come_is_it_until_they_leave() {
    on_one_and_many(
        || Tag,
        |world| {
            let [ann, bob] = ["ann", "bob"].map(|name| world.join(name, &()));
            world.run_for(Duration::from_millis(500));
            assert_eq!(who_is_it(world), ["ann"]);
            world.leave(ann);
            world.run_for(Duration::from_millis(500));
            world.send(bob, &()).unwrap();
            world.run_for(Duration::from_millis(500));
            assert_eq!(who_is_it(world), ["bob"]);
        },
    );
}

#[test]
fn walking_in_the_open_needs_no_correction_at_200_ms() {
    on_one_and_many(
        || Tag,
        |world| {
            let ann = world.join("ann", &());
            world.set_latency(Duration::from_millis(200));
            world.run_for(Duration::from_secs(2));
            let before = world.client(ann).corrections();
            for lap in 0..200u16 {
                let heading = Quat::from_rotation_y(f32::from(lap) / 6.0) * Vec3::X;
                let inward = -world.client(ann).predicted().unwrap().position.as_vec3() / 12.0;
                world.client(ann).steer(Controls::new(heading + inward)).unwrap();
                world.run_for(Duration::from_millis(150));
            }
            let (id, predicted) = (world.id(ann), world.client(ann).predicted().unwrap().position);
            assert!(predicted.distance(world.entity(id).unwrap().pose().position) > 0.3, "it is ahead of the server");
            assert_eq!(world.client(ann).corrections(), before);
        },
    );
}
