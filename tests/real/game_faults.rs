//! What an operator sees of messages and handlers that fail.

use super::games::{Visitor, open};
use super::*;
use crate::workshop::{Job, Whom};
use pvw::DVec3;

fn admin(dev: &Dev, command: &str) -> Command {
    pvw(&format!("admin --addr {} {command}", dev.address("admin")))
}

fn text_of(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn an_operator_lists_retries_and_drops_dead_letters() {
    let data = tempfile::tempdir().unwrap();
    let dev = Dev::from(&mut open(data.path(), "--sims 1"));
    let (_ann, _bob) = (Visitor::join(&dev, "ann"), Visitor::join(&dev, "bob"));
    dev.admin(r#"send player/ann job {"All":[{"Note":"gold"},"Despawn"]}"#);
    dev.admin(r#"send player/ann whisper "no""#);
    wait_until("both were dead", || dev.admin("tree")["dead_letters"] == 2);
    assert!(text_of(&mut admin(&dev, "tree")).contains("dead letters: 2"));
    let letter = dev.admin("dead-letters --message job")["dead_letters"][0].take();
    assert_eq!((&letter["to"], &letter["value"]["All"][0]), (&json!("player/ann"), &json!({"Note": "gold"})));
    assert!(text_of(&mut admin(&dev, "dead-letters")).contains("an avatar cannot be despawned; a backend sent it"));

    dev.admin(&format!("dead-letters retry {} --to players/ann", letter["id"]));
    wait_until("it was dead again", || text_of(&mut admin(&dev, "dead-letters")).contains("there is no players/ann"));
    let letter = dev.admin("dead-letters --message job")["dead_letters"][0].take();
    dev.admin(r#"send box/bin job {"Note":"empty"}"#);
    assert_eq!(
        dev.admin(&format!("dead-letters retry {} --to box/bin", letter["id"]))["retried"],
        json!([letter["id"]])
    );
    assert!(
        failure_of(&mut admin(&dev, &format!("dead-letters drop {}", letter["id"]))).contains("no dead letter with")
    );
    assert_eq!(dev.admin("dead-letters drop --all")["dropped"].as_array().unwrap().len(), 1);
    assert_eq!(dev.admin("dead-letters"), json!({"dead_letters": []}));
}

#[test]
fn a_typo_is_no_success() {
    let data = tempfile::tempdir().unwrap();
    let dev = Dev::from(&mut open(data.path(), "--sims 1"));
    let _grief = Visitor::join(&dev, "Grief");
    for command in ["run log --to players/ann", "run log --to box/none", r#"send Player/ann job {"Note":"x"}"#] {
        assert!(failure_of(&mut admin(&dev, command)).contains("there is no thing"), "{command}");
    }
    assert!(failure_of(&mut admin(&dev, r#"send space/none job "Cancel""#)).contains("there is no space"));
    let send = r#"send box/new job {"Note":"x"}"#;
    assert_eq!([dev.admin(send)["created"].take(), dev.admin(send)["created"].take()], [true, false]);
    assert_eq!(dev.admin("run log --to box/new"), json!(["x", "x"]));

    let said = text_of(&mut admin(&dev, "ban grief"));
    assert!(
        said.contains("no player named \"grief\" has been seen") && said.contains("\"Grief\" is playing"),
        "{said}"
    );
    assert_eq!(dev.admin("ban Grief"), json!({"name": "Grief", "was_online": true, "never_seen": false}));
}

#[test]
fn handlers_that_fail_are_named_at_a_bounded_rate_and_counted() {
    let (folder, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let dev = Dev::from(&mut open(&folder.path().join("data"), "--sims 1"));
    let store = folder.path().join("data/store");
    let coordinator = dev.ready["processes"][0]["address"].as_str().unwrap();
    let mut sim =
        super::games::workshop(&format!("sim --name watched --coordinator {coordinator} --probes 127.0.0.1:0 --store"));
    let sim = Process::start(sim.arg(store).stderr(log.reopen().unwrap()));
    let probes = sim.line()["probes"].take();
    wait_until("it had every cell", || admin(&dev, "drain sim-1").output().unwrap().status.success());

    let ann = Visitor::join(&dev, "ann");
    let [mill, gone] = [(); 2].map(|()| ann.does(Job::Spawn("mill".into(), DVec3::ZERO, 1.0)).unwrap().unwrap());
    let send = |to, job: Job| Job::Send(Whom::Id(to), job.into());
    let jobs = vec![
        send(mill, Job::Habit(Job::Refuse.into())),
        send(gone, Job::Despawn),
        Job::Whisper(Whom::Id(gone), 3, "hello".into()),
        Job::After(0, Job::Refuse.into()),
        Job::Deal(vec![Whom::World], vec![Job::Refuse]),
        Job::Sign(Some("full".into())),
        send(mill, Job::Refuse),
    ];
    ann.does(Job::All(jobs)).unwrap();
    let count = |label: &str| {
        let metrics = http(probes.as_str().unwrap(), &["GET /metrics"], "").1;
        let line = metrics.lines().find(|line| line.contains(label))?;
        line.rsplit(' ').next()?.parse::<u64>().ok()
    };
    wait_until("the tick had failed often", || count("handler=\"tick\"") > Some(40));
    let others = ["handler=\"timer job\"", "handler=\"deal joint\"", "handler=\"returned job\"", "message=\"whisper\""];
    assert_eq!(others.map(count), [1, 1, 1, 3].map(Some));
    let (log, ticks) = (std::fs::read_to_string(log.path()).unwrap(), count("handler=\"tick\"").unwrap());
    for line in [
        &*format!("`tick` failed for mill {mill}: \"no\""),
        "`timer job` failed for player \"ann\": \"no\"",
        "`deal joint` failed for player \"ann\": \"no\"",
        "`returned job` failed for player \"ann\": \"there is no room\"",
    ] {
        assert!((1..=ticks / 20).contains(&(log.matches(line).count() as u64)), "{line}\n{log}");
    }
}

#[test]
fn a_hundred_new_names_stall_an_input_twice_and_it_works_on_for_one_who_has_used_it() {
    let (data, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let dev = Dev::from(open(data.path(), "--sims 1").stderr(log.reopen().unwrap()));
    let ann = Visitor::join(&dev, "ann");
    assert_eq!(ann.does(Job::Risk(false)), Ok(None));
    for number in 0..100 {
        let eve = Visitor::join(&dev, &format!("eve-{number}"));
        // A harmless use first would earn her a place among those who are spared.
        assert_eq!(eve.does(Job::Risk(false)).is_ok(), number < 2);
        assert_eq!(eve.does(Job::Risk(true)), Err("the game's handler is quarantined".into()));
    }
    assert_eq!(ann.does(Job::Risk(false)), Ok(None));
    assert_eq!(std::fs::read_to_string(log.path()).unwrap().matches("has taken this sim's thread").count(), 2);
}

#[test]
fn random_numbers_and_land_do_not_come_from_the_worlds_id() {
    let topology = || {
        let data = tempfile::tempdir().unwrap();
        drop(Dev::from(&mut open(data.path(), "--sims 1")));
        let store = pvw_store::ObjectBackend::directory(&data.path().join("store"), false).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let world = runtime.block_on(pvw_keeper::StoredWorld::read(&store)).unwrap();
        assert_ne!(world.ground().unwrap().seed, world.topology.world);
        world.topology
    };
    assert_ne!(topology().secret.unwrap(), topology().secret.unwrap());
}

#[test]
fn an_entity_that_stalls_a_players_message_stalls_nobody_elses() {
    let (data, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let dev = Dev::from(open(data.path(), "--sims 1").stderr(log.reopen().unwrap()));
    let all = ["ann", "bob", "cy"].map(|name| Visitor::join(&dev, name));
    let trap = all[0].does(Job::Spawn("trap".into(), DVec3::ZERO, 1.0)).unwrap().unwrap();
    let quarantined = || dev.admin("quarantine")["quarantine"].as_array().unwrap().len();
    for player in &all {
        assert_eq!(player.does(Job::Send(Whom::Id(trap), Job::Hang.into())), Ok(None));
        wait_until("the trap and its first victim were in quarantine", || quarantined() == 2);
    }
    all[1].does(Job::Send(Whom::Thing("bin".into()), Job::Note("x".into()).into())).unwrap();
    wait_until("his other messages arrived", || admin(&dev, "run log --to box/bin").output().unwrap().status.success());
    assert_eq!(std::fs::read_to_string(log.path()).unwrap().matches("has taken this sim's thread").count(), 1);
}
