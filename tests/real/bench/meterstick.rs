//! The five workloads of the Meterstick paper at a tiny size, and what they measure.

use super::*;
use pvw_formats::{Piece, Schematic};
use pvw_world::{Chunk, Patch};

fn run(workload: &str) -> Command {
    pvw(&format!("bench {workload} --sims 1"))
}

fn is_positive(value: &Value) -> bool {
    value.as_f64() > Some(0.0)
}

#[test]
fn all_of_the_tnt_goes_off() {
    let result = json_of(&mut run("tnt --scale 0.002 --seconds 10"));
    assert_eq!(
        (faults_in(&result), &result["work"], &result["tnt_blocks"]),
        (vec![], &json!(7), &json!(7)),
        "{result}"
    );
    assert!(
        result["all_exploded_s"].as_f64() > Some(4.0) && result["blocks_destroyed"].as_u64() > Some(50),
        "{result}"
    );
}

#[test]
fn a_world_with_tnt_of_its_own_has_that_lit() {
    let (folder, mut blocks) = (tempfile::tempdir().unwrap(), Chunk::default());
    (500..503).for_each(|x| blocks.set_block([x, 64, 0], "tnt"));
    let mut build = Schematic::between([500, 64, 0], [502, 64, 0]).unwrap();
    build.take(Piece { at: Patch::new(31, 0), blocks, data: Default::default() });
    build.write(&mut std::fs::File::create(folder.path().join("tnt.schem")).unwrap()).unwrap();
    let result = json_of(run("tnt --world tnt.schem --seconds 10").current_dir(&folder));
    assert_eq!((&result["work"], &result["world"]), (&json!(3), &json!("tnt.schem")), "{result}");
    assert!(failure_of(run("tnt --world tnt.schem --scale 2").current_dir(&folder)).contains("TNT of its own"));
    assert!(failure_of(run("lag --world none.mca").current_dir(&folder)).contains("none.mca"));
}

#[test]
#[ignore = "needs WORLDS, a folder with Meterstick's TNT region; .ci/run sets it"]
fn the_papers_own_tnt_is_found_and_lit() {
    let world = Path::new(&std::env::var_os("WORLDS").expect("WORLDS names the folder")).join("meterstick-tnt-1.16.4");
    let result = json_of(run("tnt --seconds 9").arg("--world").arg(world));
    assert!(result["tnt_blocks"] == 3150 && result["work"].as_u64() > Some(1), "{result}");
}

#[test]
fn every_kind_of_farm_makes_items() {
    let result = json_of(&mut run("farm --scale 0.25 --seconds 12"));
    let items = ["mobs", "stone", "plants"].map(|kind| result["items"][kind].as_u64().unwrap());
    assert!(!items.contains(&0) && result["work"] == items.iter().sum::<u64>(), "{result}");
}

#[test]
fn the_lag_machine_floods_every_other_tick_and_the_result_keeps_every_sample() {
    let folder = tempfile::tempdir().unwrap();
    let cores = if cfg!(target_os = "linux") { "--cores 1" } else { "" };
    let result = json_of(run(&format!("lag --scale 0.02 --seconds 3 --seed 5 {cores} --out .")).current_dir(&folder));
    assert!(faults_in(&result).is_empty() && result["work"].as_u64() > Some(82 * 7), "{result}");
    assert_eq!((&result["seed"], &result["settings"]["world.seed"]), (&json!(5), &json!("5")));

    let (samples, numbers) =
        (&result["samples"], |all: &Value| serde_json::from_value::<Vec<f64>>(all.clone()).unwrap());
    let [ticks, deferred] = ["tick", "deferred"].map(|column| numbers(&samples["cells"][0][column]));
    let [even, odd] = [0.0, 1.0].map(|parity| {
        let each = ticks.iter().zip(&deferred).filter(|(tick, _)| *tick % 2.0 == parity);
        let mut all = Vec::from_iter(each.map(|(_, &ms)| ms));
        all.sort_by(f64::total_cmp);
        all[all.len() / 2]
    });
    assert!(odd > even && result["ticks"] == ticks.len(), "{even} and {odd} ms");
    assert_eq!(result["responses"], numbers(&samples["responses"]["ms"]).len());
    let linux_only = ["threads", "disk_written_bytes_s"].into_iter().filter(|_| cfg!(target_os = "linux"));
    for measure in linux_only.chain(["cpu_cores", "memory_mb", "network_sent_bytes_s"]) {
        assert!(
            numbers(&samples["usage"][measure]).len() > 1 && result["usage"][measure]["max"].is_number(),
            "{measure}"
        );
    }
    let figures = [&result["frame_gap_ms"]["max"], &result["hardware"]["cores"], &result["usage"]["cpu_cores"]["max"]];
    assert!(figures.into_iter().all(is_positive), "{result}");
    let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(["Ticks over time", "118 ms", "instability ratio", "deferred"].iter().all(|text| page.contains(text)));
    assert!(failure_of(&mut run("lag --cores 9999")).contains("--cores"));
}

#[test]
fn hotspots_names_a_lag_machine() {
    let dev = Dev::start("--sims 1 --set sandbox.creative=true");
    let (mut ann, _) = dev.join("ann");
    for step in 0..50 {
        let pos = [34 + step % 5 * 2, 70, -30 + step / 5];
        ann.ask(json!({"op": "set_block", "pos": pos, "block": "oscillator"}), "committed");
    }
    wait_until("the machine was the dearest place", || {
        let first = &dev.admin("hotspots")["hotspots"][0];
        first["x"] == 32 && first["z"] == -32 && is_positive(&first["deferred_ms"])
    });
}

#[test]
fn a_running_cluster_is_left_without_the_machine_and_one_that_forbids_building_is_named() {
    let lag = |dev: &Dev| {
        let (proxy, admin) = (dev.address("proxy"), dev.address("admin"));
        pvw(&format!("bench lag --scale 0.001 --seconds 2 --addr {proxy} --admin {admin}"))
    };
    let dev = Dev::start("--sims 1 --set sandbox.creative=true");
    let result = json_of(&mut lag(&dev));
    assert!(is_positive(&result["work"]) && result["settings"].is_null(), "{result}");
    let (mut ann, _) = dev.join("ann");
    for x in 0..16 {
        assert_eq!(ann.ask(json!({"op": "get_block", "pos": [x, 65, 0]}), "block")["block"], "air");
    }
    assert!(failure_of(&mut lag(&Dev::start("--sims 1"))).contains("sandbox.creative=true"));
}
