//! Checks, backups and restores.

use super::site::{BUILDABLE, Site, assert_has};
use super::*;

#[test]
fn a_backup_of_a_running_world_restores_as_a_new_one_and_old_ones_are_let_go() {
    let folder = tempfile::tempdir().unwrap();
    let run = |command: &str| json_of(pvw(command).current_dir(folder.path()));
    let dev = Dev::open(&folder.path().join("live"), BUILDABLE);
    dev.admin("split 1 --axis x --at 0");
    let mut site = Site::open(dev.address("proxy"), 0);
    site.build(70);
    let before = site.committed();
    assert!(failure_of(pvw("check --data live").current_dir(folder.path())).contains("in use by another pvw"));

    let schedule = Process::start(
        pvw(&format!("backup --json --data live --to backups --every 1 --keep 2 --addr {}", dev.address("admin")))
            .current_dir(folder.path()),
    );
    let mut taken = Vec::new();
    site.build_until("three backups were taken", |_| {
        taken.extend(schedule.lines.try_recv());
        taken.len() == 3
    });
    drop(schedule);
    let is_kept = |backup: &Value| folder.path().join(backup["backup"].as_str().unwrap()).exists();
    assert!(!is_kept(&taken[0]) && is_kept(&taken[2]));

    assert_eq!(run("restore --from backups --data restored")["players"], 4);
    assert!(
        failure_of(pvw("restore --from backups --data restored").current_dir(folder.path())).contains("is not empty")
    );
    assert_has(Dev::open(&folder.path().join("restored"), "--sims 1").address("proxy"), &before);
    assert_eq!(run("backup --data restored --to backups")["players"], 5);
}

#[test]
fn a_world_with_a_damaged_record_is_refused_by_name() {
    let data = tempfile::tempdir().unwrap();
    let dev = Dev::open(data.path(), "--sims 1");
    let (mut ann, _) = dev.join("ann");
    assert_eq!(ann.ask(json!({"op": "get_block", "pos": [1, 63, 1]}), "block")["block"], "grass_block");
    assert_eq!(
        ann.ask(json!({"op": "set_block", "pos": [1, 64, 1], "block": "stone"}), "committed")["pos"],
        json!([1, 64, 1])
    );
    assert_eq!(ann.ask(json!({"op": "get_block", "pos": [1, 64, 1]}), "block")["block"], "stone");
    assert_eq!(
        ann.ask(json!({"op": "set_block", "pos": [99, 64, 1], "block": "stone"}), "refused")["reason"],
        "that block is out of reach"
    );
    assert!(ann.finish());
    drop(dev);

    let last = std::fs::read_dir(data.path().join("store/cells/1/journal"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .max()
        .unwrap();
    std::fs::File::options().write(true).open(&last).and_then(|file| file.set_len(20)).unwrap();
    for command in ["check --data", "dev --port 0 --data"] {
        let message = failure_of(pvw(command).arg(data.path()));
        assert!(
            message.contains(last.file_name().unwrap().to_str().unwrap()) && message.contains("pvw restore"),
            "{message}"
        );
    }
}

/// Leaves a stopped world in `folder/data`, which `player` has visited.
fn visited_world(folder: &std::path::Path, data: &str, player: &str) {
    let dev = Dev::open(&folder.join(data), "--sims 1");
    assert!(dev.join(player).0.finish());
}

#[test]
fn worlds_that_share_a_folder_keep_their_own_backups_whatever_the_clock_says() {
    let folder = tempfile::tempdir().unwrap();
    let run = |command: &str| json_of(pvw(command).current_dir(folder.path()));
    let path = |backup: &Value| folder.path().join(backup["backup"].as_str().unwrap());
    visited_world(folder.path(), "a", "ann");
    visited_world(folder.path(), "b", "bob");
    let of_a = path(&run("backup --store a/store --stopped --to backups"));
    let from_the_future = folder.path().join("backups/backup-9000000000000");
    std::fs::rename(path(&run("backup --data b --to backups")), &from_the_future).unwrap();

    let of_b = run("backup --data b --to backups --keep 1");
    assert!(of_a.exists() && path(&of_b).exists() && !from_the_future.exists());
    let refusal = failure_of(pvw("restore --from backups --data c").current_dir(folder.path()));
    assert!(refusal.contains("several worlds") && refusal.contains(of_b["backup"].as_str().unwrap()), "{refusal}");
}

#[test]
fn a_store_that_has_lost_a_whole_folder_is_not_taken_for_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |command: &str| failure_of(pvw(command).current_dir(folder.path()));
    visited_world(folder.path(), "world", "ann");
    let good = json_of(pvw("backup --data world --to backups").current_dir(folder.path()));
    let good = good["backup"].as_str().unwrap();
    for (data, lost, cause) in [("a", "cells", "whole journal is missing"), ("b", "topology", "no topology")] {
        json_of(pvw(&format!("restore --from {good} --data {data}")).current_dir(folder.path()));
        std::fs::remove_dir_all(folder.path().join(data).join("store").join(lost)).unwrap();
        let message = refusal(&format!("dev --port 0 --data {data}"));
        assert!(message.contains(cause), "{message}");
        refusal(&format!("check --data {data}"));
        refusal(&format!("backup --data {data} --to backups --keep 1"));
    }
    let all = std::fs::read_dir(folder.path().join("backups")).unwrap().map(|backup| backup.unwrap().path());
    let whole = all.filter(|backup| !backup.join("incomplete").exists());
    assert_eq!(Vec::from_iter(whole), [folder.path().join(good)]);
}

#[test]
fn a_merged_cell_leaves_no_folder_behind() {
    let data = tempfile::tempdir().unwrap();
    let dev = Dev::open(data.path(), "--sims 2 --set partition.auto=false");
    let _ann = dev.join("ann");
    let children = dev.admin("split 1 --axis x --at 0");
    let folders = ["left", "right"].map(|side| data.path().join(format!("store/cells/{}", children[side])));
    assert!(folders.iter().all(|folder| folder.exists()));
    dev.admin("merge 1");
    wait_until("they were gone", || folders.iter().all(|folder| !folder.exists()));
}
