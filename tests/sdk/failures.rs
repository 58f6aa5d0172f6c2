use super::*;
use crate::workshop::Sign;
use serde::{Deserialize, Serialize};

#[test]
fn limits_and_undeclared_types_are_errors_that_leave_nothing_behind() {
    let mut world = world(1);
    let ann = world.enter("ann", at(0.0, 0.0));
    for (job, reason) in [
        (Job::Sign(Some("x".repeat(5000))), "sign takes 5003 bytes, and the limit is 4096"),
        (Job::SpawnMany(1025), "at most 1024 messages, events, edits and spawns"),
        (Job::All(vec![Job::After(9999, noted("")); 65]), "at most 64 timers"),
        (Job::Deal(vec![Whom::World; 8], vec![]), "at most 8 parties"),
        (Job::Send(Whom::Thing("x".repeat(65)), noted("")), "a name has at most 64 bytes"),
        (Job::Spawn("ball".into(), DVec3::ZERO, f32::NAN), "must be from 0 to"),
        (Job::Attach(EntityId::from_bits(5), Vec3::INFINITY), "must be finite"),
        (Job::SetUndeclared, "add it with Rules::component"),
    ] {
        let refusal = world.send(ann, &Job::All(vec![*noted("kept"), Job::SpawnMany(1), job])).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert_eq!((world.entities().count(), world.log(Recipient::player("ann")).len()), (2, 0));
    (0..16).for_each(|_| _ = world.client(ann).send(&Job::SpawnMany(1024)));
    assert!(world.send(ann, &Job::SpawnMany(1)).unwrap_err().to_string().contains("at most 16384 spawns"));
}

#[test]
fn a_handler_that_keeps_panicking_is_quarantined_everywhere_and_its_messages_wait() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let [broken, ticker, sound] = [(); 3].map(|()| world.spawn(ann, "mill", at(50.0, 0.0)));
    world.orders(ann, broken, Job::After(0, Job::PanicUntilFixed.into()));
    world.orders(ann, ticker, Job::Habit(Job::Panic.into()));
    world.run_for(seconds(3));
    world.reshape(1);
    world.crash_all(seconds(1));
    [broken, sound].into_iter().for_each(|id| world.orders(ann, id, *noted("hello")));
    let listed = [
        format!("the handler `tick` for mill {ticker}: it panicked: a planted panic"),
        format!("the handler `message job` for mill {broken}: it panicked: it is broken"),
    ];
    assert_eq!((world.quarantine(), world.log(broken).len(), world.log(sound).len()), (listed.to_vec(), 0, 1));

    world.orders(ann, ticker, Job::Despawn);
    world.does(ann, Job::Send(Whom::World, Job::Sign(Some("fixed".into())).into()));
    world.release();
    world.run_for(seconds(2));
    assert_eq!((world.quarantine().len(), world.log(broken)), (0, vec!["done".into(), "hello".into()]));
}

#[test]
fn a_message_that_causes_a_panic_goes_back_and_does_not_shut_out_the_next() {
    let mut world = world(2);
    let ann = world.enter("ann", at(-5.0, 0.0));
    let mill = world.spawn(ann, "mill", at(50.0, 0.0));
    world.orders(ann, mill, Job::Panic);
    world.run_for(seconds(5));
    world.orders(ann, mill, *noted("hello"));
    assert_eq!(world.log(Recipient::player("ann")), ["returned: the game's handler panicked"]);
    assert_eq!((world.quarantine().len(), world.log(mill)), (0, vec!["hello".into()]));
}

#[test]
fn an_engine_that_keeps_panicking_stops_in_its_own_cell_only() {
    let mut world = world(2);
    let [ann, bob] = [("ann", -500.0), ("bob", 500.0)].map(|(name, x)| world.enter(name, at(x, 0.0)));
    world.spawn(ann, "spanner", at(-500.0, 0.0));
    assert!(matches!(&world.quarantine()[..], [one] if one.contains("`engine`")), "{:?}", world.quarantine());
    assert_eq!([ann, bob].map(|player| world.send(player, &Job::AskEngine).is_ok()), [false, true]);
}

#[test]
fn a_quarantined_input_is_refused_to_that_player_alone_and_their_other_inputs_run() {
    let mut world = world(1);
    let [ann, bob] = ["ann", "bob"].map(|name| world.enter(name, at(0.0, 0.0)));
    let reasons = [ann, ann, ann, ann, bob].map(|player| world.send(player, &Job::Panic).unwrap_err().to_string());
    assert_eq!(reasons.map(|reason| reason.contains("quarantined")), [false, false, false, true, false]);
    assert!(world.send(ann, &Job::Sign(None)).is_ok());
}

/// An earlier build of the workshop, which knows no job at all.
struct Earlier;

#[derive(Serialize, Deserialize)]
enum FewerJobs {
    Cancel,
}

impl Game for Earlier {
    const NAME: &'static str = "workshop";

    type Settings = ();
    type Join = ();
    type Input = FewerJobs;
    type Reply = Option<EntityId>;
    type Event = ();

    fn join(&self, _: &mut Context<Self>, _: (), _: bool) -> Result {
        Ok(())
    }

    fn input(&self, _: &mut Context<Self>, _: FewerJobs) -> Result<Option<EntityId>> {
        Ok(None)
    }
}

#[test]
fn an_older_build_refuses_inputs_that_it_cannot_read_and_keeps_what_it_does_not_know() {
    let mut world = world(2);
    let [ann, bob] = ["ann", "bob"].map(|name| world.enter(name, at(-5.0, 0.0)));
    world.does(ann, Job::All(vec![Job::Sign(Some("mine".into())), Job::After(5000, noted("rang"))]));
    world.upgrade(Earlier);
    assert!(
        world
            .send(ann, &Job::Refuse)
            .unwrap_err()
            .to_string()
            .starts_with("the input cannot be decoded: unknown variant `Refuse`")
    );
    assert_eq!([ann, bob].map(|player| world.send(player, &Job::Cancel)), [Ok(None), Ok(None)]);
    world.run_for(seconds(10));
    world.upgrade(Workshop::<false>);
    world.run_for(seconds(2));
    assert_eq!(
        (world.get(Recipient::player("ann")), world.log(Recipient::player("ann"))),
        (Some(Sign("mine".into())), vec!["rang".into()])
    );
}

#[test]
fn the_schema_has_what_clients_and_backends_need_and_nothing_of_the_servers_own() {
    let schema: serde_json::Value = serde_json::from_str(&world(1).schema().unwrap()).unwrap();
    let ids = |list: &str| {
        schema[list].as_array().unwrap().iter().map(|each| each["id"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(
        [ids("components"), ids("messages"), ids("commands")],
        [
            vec![
                "pvw.display_name",
                "pvw.embedding",
                "pvw.extent",
                "pvw.landmark",
                "pvw.layer",
                "pvw.mount",
                "pvw.portal",
                "sign",
                "skin"
            ],
            vec!["job", "whisper"],
            vec!["log"]
        ]
    );
    assert_eq!(schema["input"], serde_json::json!({"TYPENAME": "Job"}));
    assert_eq!(schema["types"]["Whom"]["ENUM"]["1"], serde_json::json!({"Thing": {"NEWTYPE": "STR"}}));
}
