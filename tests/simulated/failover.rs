use super::*;
use pvw_coordinator::CallError;
use pvw_simulator::check_store;
use pvw_world::Role;

/// Three voters, two proxies and six sims in three zones, with a player on each side of a border.
fn fleet() -> (World, [CellId; 2], [VisitorId; 2]) {
    let mut world =
        World::with(|setup| (setup.coordinators, setup.sims, setup.proxies, setup.undoes) = (3, 6, 2, true));
    let cells = world.split(ROOT, 0.0, 1.0);
    let players = [world.join(0, "ann", &Some(DVec3::X * -50.0)), world.join(1, "bob", &Some(DVec3::X * 50.0))];
    world.run_for(seconds(2));
    (world, cells, players)
}

/// Everyone walks and sends an input each tick. Returns the longest stop, after checking that each input counted once.
fn play(world: &mut World, players: &[VisitorId], ticks: u32, mut meanwhile: impl FnMut(&mut World, u32)) -> u64 {
    let starts: Vec<_> =
        players.iter().map(|&player| (world.x(player), world.act(player, Action::Nothing).unwrap().tally)).collect();
    for tick in 0..ticks {
        for (&player, (x, _)) in players.iter().zip(&starts) {
            world.move_to(player, x + f64::from(tick % 64) / 8.0);
            world.send(player, Action::Nothing);
            if tick == 4 {
                world.visitor(player).reset_stops();
            }
        }
        meanwhile(world, tick);
        world.run_for(TICK);
    }
    let longest = players.iter().map(|&player| world.visitor(player).longest_stop).max().unwrap();
    for (&player, (_, tally)) in players.iter().zip(starts) {
        assert!(
            world.outcomes(player).into_iter().map(|reply| reply.unwrap().tally).eq((tally + 1..).take(ticks as usize))
        );
        assert_eq!(world.visitor(player).ended, None);
    }
    longest
}

fn at_tick_10(mut strike: impl FnMut(&mut World)) -> impl FnMut(&mut World, u32) {
    move |world, tick| {
        if tick == 10 {
            strike(world);
        }
    }
}

#[test]
fn a_parent_in_another_zone_takes_over_its_dead_child_and_the_client_is_told() {
    let (mut world, [west, east], players) = fleet();
    let (parent, zone_of) =
        (world.sim_of(ROOT), |world: &World, cell| world.topology().members[&world.sim_of(cell)].zone.clone());
    assert!(zone_of(&world, west) != zone_of(&world, ROOT) && zone_of(&world, east) != zone_of(&world, ROOT));
    let mut was_told = false;
    let stop = play(&mut world, &players, 60, |world, tick| {
        at_tick_10(|world| world.kill_sim_of(west))(world, tick);
        was_told |= world.visitor(players[0]).events.iter().any(|event| matches!(event, Event::Undone));
    });
    assert!(was_told && stop <= 6, "{stop}");
    assert_eq!(world.sim_of(west), parent);
}

#[test]
fn a_dead_interior_cell_is_recovered_while_its_children_run_on() {
    let (mut world, cells, players) = fleet();
    assert_eq!(play(&mut world, &players, 60, at_tick_10(|world| world.kill_sim_of(ROOT))), 0);
    assert_eq!([ROOT, cells[0], cells[1]].map(|cell| world.topology().cells[&cell].epoch.0), [2, 1, 1]);
}

#[test]
fn any_sim_recovers_a_cell_that_dies_with_its_standby() {
    let (mut world, [west, _], players) = fleet();
    let both = [world.sim_of(west), world.sim_of(ROOT)];
    assert!(play(&mut world, &players, 60, at_tick_10(|world| both.iter().for_each(|sim| world.kill(sim)))) <= 8);
}

#[test]
fn a_paused_sim_is_replaced_and_harms_nothing_when_it_wakes() {
    let (mut world, [west, _], players) = fleet();
    let paused = world.sim_of(west);
    let stop = play(&mut world, &players, 200, at_tick_10(|world| world.pause(&paused, seconds(5))));
    assert!((30..=55).contains(&stop), "{stop}");
    assert!(world.sim_of(west) != paused && world.topology().members.contains_key(&paused));
    world.assert_sees_the_truth(players[0]);
}

#[test]
fn a_coin_ends_in_one_place_whenever_either_sim_dies() {
    for (victim, delay_ms) in (0..2).flat_map(|victim| (0..24).map(move |step| (victim, 3 * step))) {
        let mut world = World::with(|setup| setup.undoes = true);
        let cells = world.split(ROOT, 0.0, 1.0);
        let (ann, bob) = (world.enter("ann", -5.0), world.enter("bob", 5.0));
        let (ann_id, bob_id) = (world.id(ann), world.id(bob));
        world.send(ann, Action::Pay(bob_id));
        world.run_for(Duration::from_millis(delay_ms));
        world.kill_sim_of(cells[victim]);
        world.run_for(seconds(4));
        assert_eq!(
            (world.outcomes(ann).len(), world.coins(ann_id), world.coins(bob_id)),
            (1, 997, 1003),
            "{victim}, {delay_ms} ms"
        );
    }
}

#[test]
fn a_split_is_finished_or_never_begun_whenever_its_leader_dies_or_pauses() {
    for (pauses, delay_ms) in
        [false, true].into_iter().flat_map(|pauses| [0, 2, 5, 9, 14, 30, 80].map(|delay| (pauses, delay)))
    {
        let (mut world, [west, _], players) = fleet();
        let leader = world.leader().unwrap();
        let strike = |world: &mut World| {
            world.start_call(split(west, -49.0, 1.0));
            world.run_for(Duration::from_millis(delay_ms));
            if pauses { world.pause(&leader, seconds(4)) } else { world.kill(&leader) }
        };
        assert!(play(&mut world, &players, 140, at_tick_10(strike)) <= 2);
        world.call(merge(ROOT)).unwrap();
        assert_eq!(world.tree().iter().map(|cell| cell.entities).collect::<Vec<_>>(), [2]);
    }
}

#[test]
fn without_a_quorum_the_world_ticks_together_and_players_join() {
    let (mut world, _, [ann, _]) = fleet();
    world.names_of(Role::Coordinator)[1..].iter().for_each(|name| world.kill(name));
    world.run_for(seconds(120));
    assert!(world.tick_spread() < Duration::from_millis(25), "{:?}", world.tick_spread());
    let cyd = world.enter("cyd", -3.0);
    assert!(play(&mut world, &[ann, cyd], 60, |_, _| {}) <= 1);
    assert!(matches!(world.call(merge(ROOT)), Err(CallError::Unavailable(reason)) if reason.contains("quorum")));
}

#[test]
fn play_resumes_when_the_leaders_zone_goes_silent_and_no_healthy_sim_is_failed_over() {
    let (mut world, _, players) = fleet();
    let before = world.topology().clone();
    let zone = &before.members[&world.leader().unwrap()].zone;
    let silenced: Vec<_> =
        before.members.iter().filter(|(_, member)| member.zone == *zone).map(|(name, _)| name.clone()).collect();
    let stop =
        play(&mut world, &players, 240, at_tick_10(|world| silenced.iter().for_each(|name| world.cut_off(name))));
    assert!(stop <= 200, "{stop}");
    for (cell, placement) in &before.cells {
        let now = &world.topology().cells[cell];
        // A home may have been moved in good order, to spread them again.
        let has_failed_over = now.epoch > placement.epoch && !world.topology().members.contains_key(&placement.sim);
        assert_eq!(has_failed_over, silenced.contains(&placement.sim), "{cell}");
        assert!(has_failed_over || cell.is_home() || now.epoch == placement.epoch, "{cell}");
    }
}

#[test]
fn a_cluster_that_is_suspended_for_eight_hours_goes_on_as_if_it_had_not_been() {
    let (mut world, _, players) = fleet();
    let (version, tick) = (world.topology().version, world.visitor(players[0]).session.view().tick());
    world.names().iter().for_each(|name| world.pause(name, seconds(8 * 3600)));
    players.iter().for_each(|&player| world.visitor(player).is_running = false);
    world.run_for(seconds(8 * 3600));
    players.iter().for_each(|&player| world.visitor(player).is_running = true);
    play(&mut world, &players, 100, |_, _| {});
    assert_eq!(world.topology().version, version);
    assert!(world.visitor(players[0]).session.view().tick() - tick < 160);
}

#[test]
fn a_voter_with_a_blank_disk_takes_its_old_selfs_place_and_a_dead_one_can_be_removed() {
    let (mut world, ..) = fleet();
    let voters = |world: &mut World| {
        let Ok(Answer::Nodes(nodes)) = world.call(Call::Nodes) else { return 0 };
        nodes.nodes.iter().filter(|node| node.voter).count()
    };
    // All three in turn, so the group survives only if each really got its vote back.
    for name in world.names_of(Role::Coordinator) {
        world.kill(&name);
        world.disk(&name).objects.borrow_mut().clear();
        world.start(&name);
        world.run_for(seconds(6));
        assert_eq!(voters(&mut world), 3);
    }
    let remove = || Call::RemoveVoter(v1::RemoveVoterRequest { name: "coordinator-3".into() });
    assert!(matches!(world.call(remove()), Err(CallError::Refused(reason)) if reason.contains("stop it first")));
    world.kill("coordinator-3");
    world.run_for(seconds(4));
    world.call(remove()).unwrap();
    world.call(merge(ROOT)).unwrap();
    assert_eq!(voters(&mut world), 2);
}

#[test]
fn terminating_half_the_sims_a_proxy_and_the_leader_together_undoes_nothing_on_a_slow_store() {
    let (mut world, [west, _], players) = fleet();
    world.network.store_latency = Duration::from_millis(50)..Duration::from_millis(50);
    let ending = [world.sim_of(west), world.sim_of(ROOT), "sim-6".into(), "proxy-1".into(), world.leader().unwrap()];
    let stop = play(&mut world, &players, 200, |world, tick| {
        at_tick_10(|world| ending.iter().for_each(|name| world.terminate(name)))(world, tick);
        let is_upset = |event: &Event<_>| matches!(event, Event::Undone | Event::Interrupted);
        assert!(!players.iter().any(|&player| world.visitor(player).events.iter().any(is_upset)));
    });
    println!("the longest stop was {stop} ticks");
    assert!(stop <= 10 && ending.iter().all(|name| !world.is_running(name)), "{stop}");
}

#[test]
fn a_connection_that_is_cut_in_mid_write_resumes_as_the_same_avatar() {
    let (mut world, _, players @ [ann, _]) = fleet();
    play(&mut world, &players, 250, at_tick_10(|world| world.sever(ann)));
    world.assert_sees_the_truth(ann);
    assert_eq!((world.sockets_of(ann), world.entities().len()), (1, 2));
}

#[test]
fn clients_of_a_dead_proxy_resume_through_another() {
    let (mut world, _, players) = fleet();
    assert!(play(&mut world, &players, 80, at_tick_10(|world| world.kill("proxy-1"))) <= 20);
    assert_eq!(world.visitor(players[0]).proxy, "proxy-2");
}

#[test]
fn a_hot_proxy_sheds_clients_down_to_its_share_and_interrupts_none() {
    let mut world =
        World::with(|setup| (setup.proxies, setup.undoes, setup.settings.session.shed_above) = (2, true, 4));
    let crowd: Vec<_> = (0..20).map(|n| world.enter(&format!("player-{n}"), 0.0)).collect();
    world.run_for(seconds(10));
    assert!((9..=11).contains(&crowd.iter().filter(|&&player| world.visitor(player).proxy == "proxy-1").count()));
    assert!(
        !crowd.iter().any(|&player| world
            .visitor(player)
            .events
            .iter()
            .any(|event| matches!(event, Event::Interrupted)))
    );
}

#[test]
fn a_full_disk_stops_commits_and_says_so_while_the_world_moves_on() {
    let (mut world, _, players) = fleet();
    let stop = play(&mut world, &players, 200, |world, tick| {
        world.network.store_faults.is_full = (10..150).contains(&tick);
        if tick == 140 {
            assert!(
                world.visitor(players[0]).session.open_inputs() > 120
                    && world.tree()[1].fault.contains("for the store")
            );
        }
    });
    assert!(stop <= 1 && world.tree().iter().all(|cell| cell.fault.is_empty()), "{stop}");
    check_store(world.store()).unwrap();
}

#[test]
fn a_try_at_joining_that_gets_through_late_does_not_unseat_the_one_that_worked() {
    let (mut world, ..) = fleet();
    for sim in world.names_of(Role::Sim) {
        world.break_link("proxy-1", &sim, pvw_simulator::LinkFault::Cut, seconds(7));
    }
    let cyd = world.connect(0, "cyd", &Some(DVec3::ZERO));
    world.run_for(seconds(1));
    world.sever(cyd);
    world.run_until("she had joined elsewhere", |world| world.visitor(cyd).is_playing());
    play(&mut world, &[cyd], 200, |_, _| {});
}

#[test]
fn nobody_is_welcomed_until_the_login_is_stored() {
    let (mut world, [_, east], [_, bob]) = fleet();
    // His last cell gets no ack, so his home still names it, and it still forwards to his home.
    let (home, cell) = (world.sim_of(CellId::home_of_name("bob")), world.sim_of(east));
    assert_ne!(home, cell);
    let id = world.id(bob);
    world.visitor(bob).session.leave();
    while !world.owner(id).is_home() {
        world.run_for(Duration::from_micros(100));
    }
    world.break_link(&home, &cell, pvw_simulator::LinkFault::Cut, seconds(4));
    world.run_for(seconds(1));
    world.network.store_faults.is_full = true;
    let bob = world.connect(0, "bob", &None);
    world.run_for(seconds(2));
    assert_eq!(world.visitor(bob).session.id(), None);
    world.network.store_faults.is_full = false;
    world.run_until("he had joined", |world| world.visitor(bob).is_playing());
}

#[test]
fn a_cell_whose_journal_has_vanished_is_not_opened_empty() {
    let (mut world, [west, _], _) = fleet();
    world.kill_sim_of(west);
    world.store().objects.borrow_mut().retain(|name, _| !name.starts_with(&format!("cells/{}/", west.0)));
    world.run_for(seconds(2));
    assert!(world.tree().iter().any(|cell| !cell.running && cell.fault.contains("is missing")));
}

#[test]
fn cells_that_are_merged_during_a_backup_stay_open_until_it_ends() {
    let (mut world, _, players) = fleet();
    let hold = |backup, release| Call::HoldBackup(v1::HoldBackupRequest { backup, release });
    let tombstones =
        |world: &World| world.store().objects.borrow().keys().filter(|name| name.starts_with("retired/")).count();
    world.call(hold(0, false)).unwrap();
    world.start_call(merge(ROOT));
    assert!(play(&mut world, &players, 100, |_, _| {}) <= 1 && tombstones(&world) == 0);
    world.call(hold(1, true)).unwrap();
    world.call(hold(0, false)).unwrap();
    assert_eq!((tombstones(&world), world.tree().len()), (2, 1));
}
