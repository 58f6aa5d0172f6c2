use super::*;

#[test]
fn players_walk_and_chat_on_one_connection_while_the_operator_reshapes_the_world() {
    let dev = Dev::start("--processes --set partition.auto=false --set sandbox.creative=true");
    let watch = Process::start(&mut pvw(&format!("admin watch --json --addr {}", dev.address("admin"))));
    assert_eq!(watch.line()["cells"].as_array().unwrap().len(), 1);
    let ((mut ann, joined), (mut bob, _)) = (dev.join("ann"), dev.join("bob \"<b>\""));
    assert_eq!(
        bob.event("spawn"),
        json!({"event": "spawn", "id": joined["id"], "kind": "player", "name": "ann", "pos": [0.0, 64.0, 0.0]})
    );

    let children = dev.admin("split 1 --axis x --at -10");
    // Homes may still be spreading over the sims, which makes versions too.
    let split =
        std::iter::repeat_with(|| watch.line()).find(|tree| tree["cells"].as_array().unwrap().len() > 1).unwrap();
    assert!(split["reason"].as_str().unwrap().starts_with("split cell 1 at x = -10.00"), "{split}");
    assert_eq!((dev.cells("entities"), dev.cells("parent")), (json!([0, 0, 2]), json!([null, 1, 1])));
    assert_eq!(dev.admin("locate -20 64 0")["id"], children["left"]);
    assert_eq!(ann.ask(json!({"op": "goto", "pos": [-20, 70, 5]}), "arrived")["pos"], json!([-20.0, 70.0, 5.0]));
    wait_until("she was handed over", || dev.cells("entities") == json!([0, 1, 1]));

    let sim = dev.cells("sim")[1].as_str().unwrap().to_owned();
    dev.admin(&format!("drain {sim}"));
    assert_eq!((dev.cells("epoch")[1].clone(), dev.cells("entities")), (json!(2), json!([0, 1, 1])));
    assert!(
        dev.admin("nodes")["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .any(|node| node["name"] == sim && node["draining"] == true)
    );
    dev.admin("merge 1");
    ann.chat("hi\n<there>");
    assert_eq!(
        bob.line(),
        json!({"event": "chat", "from": "ann", "text": "hi\n<there>"}),
        "and nothing blinked before it"
    );
    assert_eq!(bob.ask(json!({"op": "entities"}), "entities")["entities"].as_array().unwrap().len(), 2);

    assert!(ann.finish());
    assert_eq!(bob.event("despawn")["id"], joined["id"]);
}

#[test]
fn a_world_keeps_its_players_places_through_a_restart() {
    let data = tempfile::tempdir().unwrap();
    let ready_file = data.path().join("ready.json");
    let dev = Dev::open(data.path(), &format!("--sims 2 --ready-file {}", ready_file.display()));
    assert_eq!(serde_json::from_slice::<Value>(&std::fs::read(ready_file).unwrap()).unwrap(), dev.ready);
    let (mut ann, first) = dev.join("ann");
    assert_eq!(ann.ask(json!({"op": "goto", "pos": [3, 99, -4]}), "arrived")["pos"], json!([3.0, 64.0, -4.0]));
    drop(dev);
    assert_eq!(ann.event("disconnected")["reason"], "the server is shutting down");

    let (_, second) = Dev::open(data.path(), "--sims 2").join("ann");
    assert_eq!(second, json!({"event": "joined", "id": first["id"], "pos": [3.0, 64.0, -4.0]}));
}

#[test]
fn bots_walk() {
    let dev = Dev::start("--sims 1 --bots 5");
    wait_until("the bots were in", || dev.cells("entities") == json!([5]));
    let (mut ann, _) = dev.join("ann");
    let first = ann.ask(json!({"op": "entities"}), "entities");
    wait_until("they moved", || ann.ask(json!({"op": "entities"}), "entities") != first);
}

#[test]
fn a_fleet_runs_from_the_single_role_commands() {
    let data = tempfile::tempdir().unwrap();
    let role = |arguments: String| {
        let mut command = pvw(&arguments);
        command.current_dir(data.path());
        command
    };
    let any = "127.0.0.1:0";
    let coordinator = Process::start(&mut role(format!(
        "coordinator --data raft --store world --listen {any} --admin {any} --http {any}"
    )));
    let at = format!("--coordinator {}", coordinator.line()["address"].as_str().unwrap());
    let (_sim, proxy) = (
        Process::start(&mut role(format!("sim --store world {at}"))),
        Process::start(&mut role(format!("proxy --clients {any} {at}"))),
    );
    join(proxy.line()["proxy"].as_str().unwrap(), "ann").0.chat("hello");

    assert!(
        failure_of(&mut role(format!("sim --store elsewhere {at}"))).contains("does not hold the coordinator's world")
    );
}

#[test]
#[ignore = "needs grpcurl; .ci/run installs it"]
fn grpcurl_lists_the_admin_service_and_reads_the_tree_with_no_proto_files() {
    let dev = Dev::start("--sims 1");
    let grpcurl = |what: &str| {
        let output = Command::new("grpcurl").args(["-plaintext", dev.address("admin"), what]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(grpcurl("list").lines().any(|service| service == "pvw.v1.Admin"));
    assert!(grpcurl("grpc.health.v1.Health/Check").contains("\"SERVING\""));
    let tree: Value = serde_json::from_str(&grpcurl("pvw.v1.Admin/GetTree")).unwrap();
    assert_eq!((&tree["cells"][0]["sim"], &tree["cells"][0]["leaf"]), (&json!("sim-1"), &json!(true)));
}

#[test]
fn a_client_passes_over_a_proxy_that_hangs() {
    let (dev, hung) = (Dev::start("--sims 1"), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = format!("{},{}", hung.local_addr().unwrap(), dev.address("proxy"));
    let mut client =
        pvw_client::Client::<pvw_sandbox::Sandbox>::connect(&addresses, "ann", &Default::default()).unwrap();
    while client.id().is_none() {
        client.pump(Duration::from_millis(50));
        assert!(!matches!(client.poll_event(), Some(pvw_client::Event::Disconnected { .. })));
    }
}

#[test]
fn an_operator_switches_the_policy_under_a_player() {
    let dev = Dev::start("--sims 1");
    let (mut ann, _) = dev.join("ann");
    for (command, policy, switched) in [("", "graded", false), ("is", "is", true), ("--reset", "graded", false)] {
        let answer = dev.admin(&format!("policy {command}"));
        assert_eq!((&answer["policy"], &answer["switched"]), (&json!(policy), &json!(switched)));
        ann.chat("still here");
    }
    assert!(failure_of(&mut pvw(&format!("admin --addr {} policy all", dev.address("admin")))).contains("use one of"));
}

#[test]
fn a_bad_link_delays_every_round_trip_by_at_least_its_latency() {
    let dev = Dev::start("--sims 1 --latency 400 --jitter 100");
    let (mut ann, _) = dev.join("ann");
    let started = Instant::now();
    ["one", "two", "three"].into_iter().for_each(|text| ann.chat(text));
    assert!(started.elapsed() >= Duration::from_millis(1200));
}

#[test]
fn a_script_lands_in_the_hills_builds_from_its_inventory_and_is_told_when_a_wall_blocks_it() {
    let dev = Dev::start("--set sandbox.terrain=hills --set sandbox.mobs=false --set world.seed=7");
    let (mut ann, _) = dev.join("ann");
    let y = ann.ask(json!({"op": "goto", "pos": [0.5, 0, 0.5]}), "arrived")["pos"][1].as_f64().unwrap() as i64;
    assert_eq!(ann.ask(json!({"op": "get_block", "pos": [0, y - 1, 0]}), "block")["block"], "grass_block");
    for (up, block) in ["chest", "stone", "stone"].into_iter().enumerate() {
        ann.ask(json!({"op": "set_block", "pos": [1, y + up as i64, 0], "block": block}), "committed");
    }
    let put = json!({"put": {"pos": [1, y, 0], "stack": {"item": "stone", "count": 12}}});
    assert_eq!(ann.ask(json!({"op": "input", "input": put}), "told")["value"]["chest"]["items"], json!({"stone": 12}));
    assert!(ann.ask(json!({"op": "goto", "pos": [5, 0, 0.5]}), "blocked")["pos"][0].as_f64() < Some(0.75));
    assert_eq!(ann.ask(json!({"op": "inventory"}), "inventory")["items"]["stone"], 50);
}
