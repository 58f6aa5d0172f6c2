use super::*;
use pvw_proto::v1;
use serde_json::json;
use std::path::Path;

fn value(name: &str, version: u32, value: serde_json::Value) -> v1::SnapshotValue {
    v1::SnapshotValue { name: name.into(), version, value: rmp_serde::to_vec_named(&value).unwrap().into() }
}

fn entity(id: u64, kind: &str, name: &str, components: Vec<v1::SnapshotValue>) -> v1::SnapshotEntity {
    v1::SnapshotEntity { id, kind: kind.into(), name: name.into(), components, ..Default::default() }
}

/// Bob's bag and his row are of this version, and all else is of the first.
fn world(version: u32, out: Option<&Path>) -> anyhow::Result<Database> {
    let bag = |version, coins: u64| value("bag", version, json!({"coins": coins, "items": {"fish": 2, "wool": 3}}));
    let member = |version, row| v1::SnapshotRow { thing: 3, value: Some(value("members", version, row)) };
    let table = |name: &str| v1::SnapshotTable { name: name.into(), columns: vec!["player".into(), "thing".into()] };
    let mut loader = Loader::new(out)?;
    loader.take(v1::GetSnapshotResponse {
        header: Some(v1::SnapshotHeader { tables: vec![table("members"), table("order")], ..Default::default() }),
        entities: vec![
            entity(1, "player", "ann", vec![bag(1, 5), value("title", 1, json!("Dame"))]),
            entity(u64::MAX, "player", "bob", vec![bag(version, 7)]),
            entity(3, "guild", "red", Vec::new()),
        ],
        rows: vec![
            member(1, json!({"player": "ann", "thing": 1})),
            member(version, json!({"player": "bob", "a\"b": [1]})),
        ],
    })?;
    loader.finish()
}

fn ask(database: &Database, sql: &str, format: Format) -> Result<String, String> {
    let mut out = Vec::new();
    database.query(sql, |answer| print(answer, format, &mut out)).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(out).unwrap())
}

fn json_of(database: &Database, sql: &str) -> serde_json::Value {
    serde_json::from_str(&ask(database, sql, Format::Json).unwrap()).unwrap()
}

#[test]
fn components_are_json_and_rows_have_a_column_for_each_field() {
    let database = world(1, None).unwrap();
    let richest = "SELECT id, value ->> 'coins' AS coins FROM entities JOIN components c ON entity = id \
                   WHERE c.name = 'bag' ORDER BY 2 DESC";
    assert_eq!(json_of(&database, richest), json!([{"id": u64::MAX.to_string(), "coins": 7}, {"id": 1, "coins": 5}]));
    let items = "SELECT key, sum(item.value) AS n FROM components c, json_each(c.value, '$.items') item GROUP BY key";
    assert_eq!(json_of(&database, items), json!([{"key": "fish", "n": 4}, {"key": "wool", "n": 6}]));
    let bob = json!([{"thing": "guild/red", "player": "bob", "thing_2": null, "a\"b": "[1]"}]);
    assert_eq!(json_of(&database, "SELECT * FROM members WHERE player = 'bob'"), bob);
    assert_eq!(json_of(&database, "SELECT * FROM \"order\""), json!([]));
    assert_eq!(json_of(&database, "SELECT 1 AS n, 2 AS n;"), json!([{"n": 1, "n_2": 2}]));
}

#[test]
fn sql_that_writes_or_reaches_for_a_file_is_refused() {
    let (database, folder) = (world(1, None).unwrap(), tempfile::tempdir().unwrap());
    let file = folder.path().join("file").display().to_string();
    for sql in [
        "DELETE FROM entities",
        "UPDATE members SET player = 'eve' RETURNING player",
        "WITH one AS (SELECT 1) INSERT INTO members(player) SELECT * FROM one",
        "DROP TABLE members",
        "CREATE TEMP TABLE mine(n)",
        "PRAGMA query_only = false",
        &format!("ATTACH '{file}' AS other"),
        &format!("VACUUM INTO '{file}'"),
        &format!("SELECT load_extension('{file}')"),
    ] {
        let reason = ask(&database, sql, Format::Table).unwrap_err();
        assert!(reason.contains("can only read"), "{sql}: {reason}");
    }
    assert!(ask(&database, "SELECT 1; SELECT 2", Format::Table).unwrap_err().contains("one statement"));
    assert!(ask(&database, " -- nothing", Format::Table).unwrap_err().contains("no query"));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    assert_eq!(json_of(&database, "SELECT count(*) AS n FROM members, entities"), json!([{"n": 6}]));
}

#[test]
fn bad_sql_gets_sqlites_message_and_the_tables() {
    let reason = ask(&world(1, None).unwrap(), "SELECT * FROM players", Format::Table).unwrap_err();
    let parts = ["no such table: players", "entities(id, kind, name, space, x, y, z, online)", "members(thing, player"];
    assert!(parts.iter().all(|part| reason.contains(part)), "{reason}");
}

#[test]
fn only_a_query_that_reads_mixed_versions_fails() {
    let database = world(2, None).unwrap();
    for sql in ["SELECT value FROM components", "SELECT 1 FROM members WHERE player = 'ann'"] {
        let reason = ask(&database, sql, Format::Csv).unwrap_err();
        assert!(
            reason.contains("component \"bag\" has 1 of version 1 and 1 of version 2; the table \"members\""),
            "{reason}"
        );
    }
    assert_eq!(json_of(&database, "SELECT value FROM components WHERE name = 'title'"), json!([{"value": "\"Dame\""}]));
    assert_eq!(json_of(&database, "SELECT max(version) AS n FROM components"), json!([{"n": 2}]));
}

#[test]
fn a_players_text_stays_text_in_a_spreadsheet_and_a_terminal() {
    let database = world(1, None).unwrap();
    let sql =
        "SELECT '=1+1' AS \"@a\", ' +1' AS b, -1 AS c, '-1' AS d, 'x;=1' AS e, char(27) || '[2J' || char(10) AS f";
    let csv = ask(&database, sql, Format::Csv).unwrap();
    assert!(csv.starts_with("\"'@a\",") && csv.contains("\n\"'=1+1\",\"' +1\",-1,\"'-1\",\"x;=1\","), "{csv}");
    assert!(ask(&database, sql, Format::Table).unwrap().ends_with("\\u{1b}[2J\\n\n"));
}

#[test]
fn a_kept_database_replaces_only_an_earlier_one_and_is_never_of_mixed_versions() {
    let folder = tempfile::tempdir().unwrap();
    let [out, notes] = ["out.db", "notes.txt"].map(|name| folder.path().join(name));
    (0..2).for_each(|_| world(1, Some(&out)).unwrap().keep().unwrap());
    assert!(world(2, Some(&out)).unwrap().keep().unwrap_err().to_string().contains("several versions"));
    let read = |row: &rusqlite::Row<'_>| row.get::<_, u32>(0);
    let kept = rusqlite::Connection::open(&out).unwrap().query_row("SELECT sum(version) FROM components", [], read);
    assert_eq!(kept, Ok(3));

    std::fs::write(&notes, "mine").unwrap();
    assert!(world(1, Some(&notes)).is_err_and(|error| error.to_string().contains("is there already")));
    assert_eq!((std::fs::read(notes).unwrap(), std::fs::read_dir(&folder).unwrap().count()), (b"mine".into(), 2));
}
