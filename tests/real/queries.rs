//! What the live team asks of a world, and changes in it.

use super::games::workshop;
use super::*;
use crate::library::Library;
use pvw::client::Client;

const STOCK: &str =
    r#"run steps [{"Put":[1,"ann",5]},{"Put":[2,"=bob",7]},{"Put":[3,"ann",9]}] --to shelf/red --create"#;
const FINES: &str = "SELECT e.name, c.value FROM entities e JOIN components c ON c.entity = e.id \
                     WHERE c.name = 'fine' ORDER BY 1";

fn open(build: &str, data: &Path, flags: &str) -> Dev {
    Dev::from(super::games::open(data, flags).env("LIBRARY", build))
}

fn enter(dev: &Dev, name: &str) -> Client<Library<1>> {
    let mut client = Client::builder(dev.address("proxy"), name).connect_timeout(PATIENCE).connect(&()).unwrap();
    wait_until("she was in", || {
        client.pump(Duration::ZERO);
        client.send(&()).is_ok()
    });
    wait_until("her input was committed", || {
        client.pump(Duration::ZERO);
        client.open_inputs() == 0
    });
    client
}

fn leave(mut client: Client<Library<1>>) {
    client.leave();
    wait_until("she had left", || {
        client.pump(Duration::ZERO);
        client.is_over()
    });
}

fn query(dev: &Dev, sql: &str) -> Command {
    let mut command = pvw("query --addr");
    command.args([dev.address("admin"), sql]);
    command
}

fn text_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[test]
fn a_running_world_a_stopped_one_and_a_backup_give_the_same_answer() {
    let folder = tempfile::tempdir().unwrap();
    let [data, backups, out] = ["data", "backups", "out.db"].map(|name| folder.path().join(name));
    let dev = open("1", &data, "--sims 2 --set paging.table_kib=1");
    let _ann = enter(&dev, "ann");
    leave(enter(&dev, "bob"));
    dev.admin(STOCK);
    dev.admin(r#"run steps [{"Notes":[50,2,100]}] --to shelf/blue --create"#);
    let players = "SELECT name, online, space FROM entities WHERE kind = 'player' ORDER BY 1";
    let expected =
        json!([{"name": "ann", "online": 1, "space": "main"}, {"name": "bob", "online": 0, "space": "main"}]);
    wait_until("bob was away", || json_of(&mut query(&dev, players)) == expected);

    let sql = "SELECT thing, owner, sum(price) AS worth, (SELECT count(*) FROM notes) AS notes FROM books GROUP BY 2";
    let table = "thing      owner  worth  notes\n\
                 ---------  -----  -----  -----\n\
                 shelf/red  =bob       7     50\n\
                 shelf/red  ann       14     50\n";
    assert_eq!(text_of(&mut query(&dev, sql)), table);
    assert!(text_of(query(&dev, sql).arg("--csv")).contains("\"shelf/red\",\"'=bob\",7,50\n"));
    assert!(failure_of(&mut query(&dev, "SELECT * FROM bookz")).contains("books(thing, id, owner, price)"));
    assert!(failure_of(&mut query(&dev, "DELETE FROM books")).contains("can only read"));
    assert_eq!(text_of(query(&dev, sql).arg("--data").arg(&data)), table);

    json_of(pvw("backup --addr").arg(dev.address("admin")).arg("--data").arg(&data).arg("--to").arg(&backups));
    drop(dev);
    assert_eq!(text_of(pvw("query --backup").arg(&backups).arg(sql)), table);
    assert_eq!(text_of(pvw("query --data").arg(&data).arg("--out").arg(&out).arg(sql)), table);
    assert!(std::fs::read(out).unwrap().starts_with(b"SQLite format 3"));
}

#[test]
fn mixed_versions_are_named_unless_the_games_binary_migrates_them() {
    let data = tempfile::tempdir().unwrap();
    let first = open("1", data.path(), "--sims 1");
    leave(enter(&first, "ann"));
    wait_until("she was at home", || first.admin("entity player/ann")["cell"] != 1);
    drop(first);
    let dev = open("2", data.path(), "--sims 1");
    enter(&dev, "bob");
    let migrated = json!([{"name": "ann", "value": "100"}, {"name": "bob", "value": "1"}]);
    assert_eq!(json_of(&mut query(&dev, FINES)), migrated);
    drop(dev);

    let stopped = |sql: &str| {
        let mut command = pvw("query --data");
        command.arg(data.path()).arg(sql).env("LIBRARY", "2");
        command
    };
    assert!(failure_of(&mut stopped(FINES)).contains("\"fine\" has 1 of version 1 and 1 of version 2"));
    assert_eq!(json_of(&mut stopped("SELECT count(*) AS n FROM entities WHERE kind = 'player'")), json!([{"n": 2}]));
    assert_eq!(json_of(stopped(FINES).arg("--game").arg(workshop("").get_program())), migrated);
    assert!(failure_of(stopped(FINES).arg("--game").arg(env!("CARGO_BIN_EXE_pvw"))).contains("a world of \"library\""));
}

#[test]
fn a_thing_is_listed_and_shown_and_a_players_rows_are_exported_and_erased() {
    let data = tempfile::tempdir().unwrap();
    let dev = open("1", data.path(), "--sims 2");
    leave(enter(&dev, "ann"));
    dev.admin(STOCK);
    let things = dev.admin("things shelf")["things"].take();
    assert_eq!(json!([things[0]["path"], things[0]["tables"], things[1]]), json!(["shelf/red", ["books"], null]));
    let admin = |command: &str| pvw(&format!("admin --addr {} {command}", dev.address("admin")));
    let shown = text_of(&mut admin("entity shelf/red"));
    assert!(shown.contains("table books: 3 rows\n    {\"id\":1,\"owner\":\"ann\",\"price\":5}"), "{shown}");
    assert!(failure_of(&mut admin("entity shelf/blue")).contains("shelf/blue"));

    let rows = dev.admin("player export ann")["rows"].take();
    assert_eq!(Vec::from_iter(rows.as_array().unwrap().iter().map(|row| &row["value"]["price"])), [5, 9]);
    wait_until("she was erased", || admin("player erase ann").output().unwrap().status.success());
    assert_eq!(json_of(&mut query(&dev, "SELECT owner FROM books")), json!([{"owner": "=bob"}]));
}

#[cfg(unix)]
#[test]
fn a_command_for_many_reaches_each_once_through_ctrl_c_and_a_killed_sim() {
    const PLAYERS: u64 = 40;
    let (data, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut start = workshop("dev --port 0 --json --tethered --processes --sims 2 --data");
    let dev = Dev::from(start.arg(data.path()).env("LIBRARY", "1").stderr(log.reopen().unwrap()));
    let mut all = Vec::from_iter((0..PLAYERS).map(|number| enter(&dev, &format!("player-{number:02}"))));
    all.drain(5..).for_each(leave);
    let run = |flags: &str| pvw(&format!(r#"admin --addr {} run steps [{{"Fine":10}}] {flags}"#, dev.address("admin")));
    let with_fine = |fine: u64| {
        let sql = format!("SELECT count(*) AS n FROM components WHERE name = 'fine' AND value = '{fine}'");
        json_of(&mut query(&dev, &sql))[0]["n"].as_u64().unwrap()
    };
    let counts = |result: Value| ["done", "repeated", "refused"].map(|field| result[field].as_u64().unwrap());
    assert_eq!((counts(json_of(&mut run("--to player/* --dry-run"))), with_fine(1)), ([PLAYERS, 0, 0], PLAYERS));

    assert!(failure_of(&mut run("--to players/*")).contains("there is nothing of the kind \"players\""));
    let interrupt = |mut command: Command, fine: u64| {
        let slow = command.stderr(Stdio::piped()).spawn().unwrap();
        wait_until("some had it", || with_fine(fine) > 0);
        assert!(processes::signal("INT", slow.id()));
        assert!(String::from_utf8_lossy(&slow.wait_with_output().unwrap().stderr).contains("repeats nobody"));
    };
    interrupt(run("--to player/* --per-second 1"), 11);
    let sim = dev.ready["processes"].as_array().unwrap().iter().find(|process| process["role"] == "sim").unwrap();
    assert!(processes::signal("KILL", &sim["pid"]));
    let [done, repeated, refused] = counts(json_of(&mut run("--to player/*")));
    assert!(done > 0 && repeated > 0 && (done + repeated, refused) == (PLAYERS, 0));
    assert_eq!(with_fine(11), PLAYERS);

    // The run changes what this gives.
    let lowest = "SELECT kind, e.name FROM entities e JOIN components ON entity = id WHERE value = '11' LIMIT 20";
    let for_lowest = |flags: &str| {
        let mut command = run(flags);
        command.args(["--key=again", "--to-query", lowest]).env("HOME", data.path());
        command
    };
    interrupt(for_lowest("--per-second 1"), 21);
    assert_eq!(counts(json_of(&mut for_lowest(""))).iter().sum::<u64>(), 20);
    assert_eq!((with_fine(11), with_fine(21)), (PLAYERS - 20, 20));
    assert_eq!(std::fs::read_dir(data.path().join(".pvw/runs")).unwrap().count(), 0);
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(log.lines().any(|line| line.contains("asked for many") && line.contains("player/player-39")), "{log}");
}
