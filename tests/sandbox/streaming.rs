use super::*;
use pvw::client::Event as Heard;

fn chunks_heard(world: &mut World<Sandbox>, player: Player) -> [Vec<[i64; 2]>; 2] {
    let mut heard = [Vec::new(), Vec::new()];
    for event in world.events(player) {
        match event {
            Heard::Chunk(corner) => heard[0].push(corner.map(|part| part / 16)),
            Heard::Unloaded(corner) => heard[1].push(corner.map(|part| part / 16)),
            _ => {}
        }
    }
    heard
}

#[test]
fn land_comes_nearest_first_then_as_edits_and_goes_when_out_of_view() {
    let mut world = World::new(Sandbox::new(Terrain::Hills, true), 4);
    let ann = world.enter("ann", ground(8.0, 8.0));
    let received = |world: &mut World<Sandbox>| world.client(ann).traffic().1;
    world.client(ann).stream_land(1e9);
    world.run_for(seconds(6));
    let [came, _] = chunks_heard(&mut world, ann);
    let distance = |[x, z]: &[i64; 2]| x * x + z * z;
    assert!(came.len() == 17 * 17 && came[..9].contains(&[0, 0]), "{came:?}");
    assert!(came.iter().zip(&came[40..]).all(|(earlier, later)| distance(earlier) <= distance(later)), "{came:?}");

    let before = received(&mut world);
    world.set(ann, [-100, 100, 100], "gold_block");
    world.run_for(Duration::from_millis(200));
    assert!(received(&mut world) - before < 500 && world.block(ann, [-100, 100, 100]) == "gold_block");

    world.walk(ann, ground(24.0, 8.0), 40);
    let [came, gone] = chunks_heard(&mut world, ann);
    assert!(
        gone.len() == 17 && gone.iter().all(|[x, _]| *x == -8) && came.iter().filter(|[x, _]| *x == 9).count() == 17
    );
}

#[test]
fn new_chunks_keep_to_a_clients_budget() {
    let mut setup = pvw_simulator::Setup { is_any_game: true, ..Default::default() };
    setup.settings.view.land_kib_per_s = 20;
    let mut cluster = pvw_simulator::Cluster::new(setup, Sandbox::new(Terrain::Hills, true));
    let ann = cluster.join(0, "ann", &Join::at(DVec3::Y * 300.0));
    let before = cluster.visitor(ann).session.traffic().1;
    cluster.visitor(ann).session.stream_land(128.0);
    cluster.run_for(seconds(4));
    let kib = (cluster.visitor(ann).session.traffic().1 - before) >> 10;
    assert!((60..=85).contains(&kib), "{kib}");
}

#[test]
fn a_world_keeps_the_land_that_it_began_with_whatever_a_later_build_would_make() {
    let mut world = flat(2, true);
    let ann = world.enter("ann", ground(0.0, 0.0));
    world.upgrade(Sandbox::new(Terrain::Empty, true));
    world.reshape(3);
    world.walk(ann, ground(5000.0, -5000.0), 60);
    assert_eq!(world.block(ann, [5000, 63, -5000]), "grass_block");
}

#[test]
fn a_chunk_with_its_own_long_name_for_every_block_reaches_a_client_and_survives_a_restart() {
    let mut world = flat(1, true);
    let (ann, name) =
        (world.enter("ann", ground(0.0, 0.0)), |[x, y, z]: Place| format!("b{x}_{y}_{z}_{}", "n".repeat(240)));
    let all = || places([0, 70, 0], [15, 77, 15]);
    for pos in all() {
        world.run_until("there was room", |world| {
            world.client(ann).send(&Input::SetBlock { pos, block: name(pos) }).is_ok()
        });
    }
    world.run_until("all were stored", |world| world.client(ann).open_inputs() == 0);
    assert!(
        world
            .send(ann, &Input::SetBlock { pos: [0, 0, 0], block: "n".repeat(256) })
            .unwrap_err()
            .to_string()
            .contains("255 bytes")
    );
    world.crash_all(seconds(1));
    world.run_for(seconds(5));
    assert!(all().all(|pos| world.block(ann, pos) == name(pos)));
}
