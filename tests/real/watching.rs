use super::*;
use pvw_client::{Client, Event};
use pvw_sandbox::Sandbox;
use pvw_world::DVec3;

fn observer(dev: &Dev) -> Process {
    let observer = Process::start(pvw("client --name eye --observe --addr").arg(dev.address("proxy")));
    assert_eq!(observer.event("joined")["id"], Value::Null);
    observer
}

fn release(player: &mut Process, count: u32) {
    player.ask(json!({"op": "input", "input": {"release": {"count": count, "size": [40, 40]}}}), "committed");
}

#[test]
fn an_observer_flies_follows_and_counts_the_world_and_a_shadow_says_who_owns_a_place() {
    let dev = Dev::start("--shadows 1 --set shadow.above=0 --set sandbox.creative=true --set partition.auto=false");
    let ((mut ann, joined), mut eye) = (dev.join("ann"), observer(&dev));
    dev.admin("split 1 --axis x --at 500");
    ann.ask(json!({"op": "goto", "pos": [3000, 64, 0]}), "arrived");
    assert_eq!(eye.ask(json!({"op": "entities"}), "entities")["entities"], json!([]));
    assert!(eye.ask(json!({"op": "chat", "text": "hi"}), "error")["reason"].as_str().unwrap().contains("no avatar"));
    let summary = eye.ask(json!({"op": "summary"}), "summary");
    assert!(summary["entities"] == 1 && summary["bytes"].as_u64() < Some(64_000), "{summary}");

    assert_eq!(eye.ask(json!({"op": "follow", "id": joined["id"]}), "spawn")["name"], "ann");
    assert_eq!(eye.ask(json!({"op": "goto", "pos": [-700, 90, 0]}), "arrived")["pos"], json!([-700.0, 90.0, 0.0]));
    assert_eq!(eye.ask(json!({"op": "get_block", "pos": [-700, 0, 0]}), "block")["block"], "stone");

    let at_shadow = |command: &str| pvw(&format!("admin --addr {} {command}", dev.address("engines")));
    assert_eq!(json_of(&mut at_shadow("locate 600 0 0"))["id"], 19);
    assert!(failure_of(&mut at_shadow("tree")).contains("answers only locate"));
    assert!(dev.admin("history")["changes"].to_string().contains("cell 1 is served by shadow-1"));
}

/// With `--nocapture` it prints the longest that any observer saw nothing move.
#[cfg(unix)]
#[test]
fn killing_a_shadow_under_500_observers_disconnects_none_and_blinks_nothing() {
    let dev =
        Dev::start("--processes --sims 1 --proxies 2 --shadows 2 --set shadow.above=1 --set sandbox.creative=true");
    let (mut ann, _) = dev.join("ann");
    release(&mut ann, 10);
    let processes = dev.ready["processes"].as_array().unwrap();
    let proxies: Vec<_> = processes.iter().filter_map(|process| process["proxy"].as_str()).collect();
    let observe =
        |number: usize| Client::<Sandbox>::builder(proxies[number % 2], "eye").observe(DVec3::Y * 64.0).unwrap();
    let mut observers: Vec<_> = (0..500).map(observe).map(|client| (client, 0, 0)).collect();
    let mut watch_until = |what: &str, holds: &mut dyn FnMut(u64) -> bool| {
        let (mut longest, mut first) = (0, None);
        wait_until(what, || {
            for (client, updates, moved) in &mut observers {
                client.pump_with(Duration::ZERO, &mut |session| {
                    let view = session.view();
                    if std::mem::replace(updates, view.updates()) < view.updates() {
                        longest = longest.max(first.map_or(0, |_| view.tick() - *moved));
                        *moved = view.tick();
                    }
                });
                let is_fault =
                    |event| matches!(event, Event::Despawned(_) | Event::Interrupted | Event::Disconnected { .. });
                assert!(!std::iter::from_fn(|| client.poll_event()).any(is_fault));
            }
            let slowest = observers
                .iter()
                .map(|(client, _, moved)| if client.view().entities().len() == 11 { *moved } else { 0 });
            slowest.min().filter(|&tick| tick > 0).is_some_and(|tick| holds(tick - *first.get_or_insert(tick)))
        });
        longest
    };
    let shadows = || dev.cells("shadows")[0].clone();
    watch_until("a shadow served them all", &mut |ticks| ticks >= 20 && shadows() == json!(["shadow-1"]));
    watch_until("they had moved over to it", &mut |ticks| ticks >= 10);
    assert!(processes::signal("KILL", &processes.iter().find(|it| it["name"] == "shadow-1").unwrap()["pid"]));
    let longest = watch_until("all saw movement again", &mut |ticks| ticks >= 40);
    println!("at most {longest} ticks between two moves");
    assert_eq!(shadows(), json!(["shadow-2"]));
}

#[test]
#[ignore = "needs Python with grpcio and grpcio-tools"]
fn the_python_engine_herds_critters_and_they_wander_on_when_it_is_killed() {
    let dev = Dev::start("--shadows 1 --set sandbox.creative=true --set partition.auto=false");
    dev.admin("split 1 --axis x --at 0");
    let (mut ann, _) = dev.join("ann");
    release(&mut ann, 20);
    let mut furthest = || {
        let all = ann.ask(json!({"op": "entities"}), "entities");
        let critters = all["entities"].as_array().unwrap().iter().filter(|entity| entity["kind"] == "critter");
        let off_ring = |it: &Value| (it["pos"][0].as_f64().unwrap().hypot(it["pos"][2].as_f64().unwrap()) - 10.0).abs();
        critters.map(off_ring).reduce(f64::max).unwrap_or(f64::MAX)
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/herd/herd.py");
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let engine = Process::start(Command::new(python).args([script, dev.address("engines")]));
    wait_until("they all ran in a ring", || furthest() < 1.0);
    drop(engine);
    wait_until("they had wandered off", || furthest() > 5.0);
}
