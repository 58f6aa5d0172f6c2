//! Tables against a model, and through crashes, upgrades, erasures and damage.

use super::seconds;
use crate::library::{Library, Step, Steps};
use futures_util::FutureExt;
use pvw_coordinator::{Answer, Call, CallError};
use pvw_keeper::{Repair, StoredWorld};
use pvw_proto::v1;
use pvw_simulator::{Cluster, Setup};
use pvw_store::{MemoryStore, StoreError};
use pvw_world::CellId;
use std::collections::BTreeMap;
use std::time::Duration;

const SHELF: &str = "shelf/one";

struct Scene(Cluster<Library<1>>);

impl Scene {
    fn new(seed: u64) -> Self {
        let mut setup = Setup { seed, is_any_game: true, undoes: true, ..Setup::default() };
        let settings = &mut setup.settings;
        (settings.partition.auto, settings.paging.idle_ms, settings.paging.above) = (false, 1000, 0);
        settings.paging.table_kib = 4;
        Self(Cluster::new(setup, Library))
    }

    /// With the books `0..count`, whose prices are their ids, and which belong to ten owners in turn.
    fn with_books(count: u64) -> Self {
        let mut scene = Self::new(1);
        let all = Vec::from_iter((0..count).map(|id| Step::Put(id, format!("owner-{}", id % 10), id)));
        all.chunks(200).for_each(|some| _ = scene.run(some).unwrap());
        scene.0.run_for(seconds(10));
        scene
    }

    fn run_on(&mut self, to: &str, steps: &[Step]) -> Result<Vec<Vec<u64>>, String> {
        let json = serde_json::to_string(&Steps(steps.into())).unwrap();
        let request =
            v1::RunCommandRequest { to: to.into(), command: "steps".into(), json, key: String::new(), create: true };
        match self.0.call(Call::RunCommand(request)) {
            Ok(Answer::RunCommand(response)) => Ok(serde_json::from_str(&response.json).unwrap()),
            Err(CallError::Refused(reason)) => Err(reason),
            other => panic!("{other:?}"),
        }
    }

    fn run(&mut self, steps: &[Step]) -> Result<Vec<Vec<u64>>, String> {
        self.run_on(SHELF, steps)
    }

    fn one(&mut self, step: Step) -> Vec<u64> {
        self.run(&[step]).unwrap().remove(0)
    }

    fn restart(&mut self) {
        ["sim-1", "sim-2", "sim-3"].iter().for_each(|sim| self.0.start(sim));
        self.0.run_for(seconds(3));
        self.0.run_until("it was up", Cluster::is_up);
    }

    fn stored(&self) -> StoredWorld {
        StoredWorld::read(self.0.store()).now_or_never().unwrap().unwrap()
    }

    fn stored_faults(&self) -> Vec<String> {
        self.stored().faults(self.0.store()).now_or_never().unwrap().unwrap_or_else(|error| vec![error.to_string()])
    }

    /// The version of each.
    fn stored_rows(&self) -> Vec<u32> {
        let mut all = Vec::new();
        let note = |_, row: pvw_game::host::rows::StoredRow| {
            all.push(row.version);
            Ok::<_, StoreError>(())
        };
        self.stored().visit_table_rows(self.0.store(), note).now_or_never().unwrap().unwrap();
        all
    }

    fn leaves(&self) -> Vec<String> {
        self.0.store().objects.borrow().keys().filter(|name| name.starts_with("tables/")).cloned().collect()
    }

    /// Stops the world, deletes these objects, repairs it and starts it again. Gives the losses.
    fn repair(&mut self, is_lost: impl Fn(&String) -> bool, backup: Option<&MemoryStore>) -> Vec<String> {
        let names = self.0.names();
        names.iter().for_each(|name| self.0.kill(name));
        self.0.store().objects.borrow_mut().retain(|name, _| !is_lost(name));
        let repair = Repair::plan(self.0.store(), backup).now_or_never().unwrap().unwrap();
        let losses = repair.findings.losses.iter().map(|loss| loss.what.clone()).collect();
        repair.carry_out(self.0.store()).now_or_never().unwrap().unwrap();
        names.iter().for_each(|name| self.0.start(name));
        self.restart();
        losses
    }

    fn rows_of(&mut self, player: &str) -> usize {
        let (mut count, mut next) = (0, Some(Default::default()));
        while let Some(from) = next {
            let request = v1::ListRowsRequest { player: player.into(), from, ..Default::default() };
            let Ok(Answer::Rows(page)) = self.0.call(Call::Rows(CellId::home_of_path(SHELF), request)) else {
                panic!()
            };
            (count, next) = (count + page.rows.len(), page.next);
        }
        count
    }
}

/// Prices by id.
#[derive(Clone, Default)]
struct Model(BTreeMap<u64, u64>);

impl Model {
    fn ids_by_price(&self, from: u64, to: u64) -> Vec<u64> {
        let mut ids = Vec::from_iter(self.0.keys().copied().filter(|id| (from..to).contains(&self.0[id])));
        ids.sort_by_key(|id| self.0[id]);
        ids
    }

    fn run(&mut self, step: &Step) -> Result<Vec<u64>, String> {
        Ok(match *step {
            Step::Put(id, _, price) => {
                self.0.insert(id, price);
                Vec::new()
            }
            Step::Remove(id) => self.0.remove(&id).into_iter().collect(),
            Step::PriceOf(id) => self.0.get(&id).copied().into_iter().collect(),
            Step::Ids { from, to, is_reversed, skip, take } => {
                let mut ids = self.ids_by_price(from, to);
                is_reversed.then(|| ids.reverse());
                ids.into_iter().skip(skip).take(take).collect()
            }
            Step::Count(from, to) => vec![self.ids_by_price(from, to).len() as u64, self.0.len() as u64],
            Step::Rank(id) => {
                (0..).zip(self.ids_by_price(0, u64::MAX)).filter(|it| it.1 == id).map(|it| it.0).collect()
            }
            _ => return Err("no".into()),
        })
    }
}

fn random_step(rng: &mut fastrand::Rng, is_growing: bool) -> Step {
    let (id, from, to) = (rng.u64(..1500), rng.u64(..300), rng.u64(..400));
    match rng.u32(..1000) {
        0..3 => Step::Refuse,
        3..50 => Step::Ids { from, to, is_reversed: rng.bool(), skip: rng.usize(..3), take: rng.usize(..80) },
        50..80 => Step::Count(from, to),
        80..110 => Step::Rank(id),
        110..150 => Step::PriceOf(id),
        150..250 => Step::Remove(id),
        250..900 if !is_growing => Step::Remove(id),
        _ => Step::Put(id, "x".repeat(rng.usize(..200)), from),
    }
}

#[test]
fn a_table_gives_what_a_model_gives_as_it_grows_and_shrinks_with_crashes() {
    for seed in 0..2 {
        let (mut scene, mut model, mut rng) = (Scene::new(seed), Model::default(), fastrand::Rng::with_seed(seed));
        scene.0.network.store_latency = Duration::from_millis(1)..Duration::from_millis(30);
        for round in 0..250 {
            let steps = Vec::from_iter((0..rng.usize(..50)).map(|_| random_step(&mut rng, round < 120)));
            let mut changed = model.clone();
            let expected = steps.iter().map(|step| changed.run(step)).collect::<Result<Vec<_>, _>>();
            assert_eq!(scene.run(&steps), expected, "seed {seed}, round {round}");
            model = if expected.is_ok() { changed } else { model };
            match rng.u32(..40) {
                0 => scene.restart(),
                1 => scene.0.run_for(seconds(5)),
                _ => {}
            }
        }
        assert!(!scene.leaves().is_empty() && scene.stored_rows().len() == model.0.len(), "seed {seed}");
        assert_eq!(scene.stored_faults(), [""; 0], "seed {seed}");
    }
}

#[test]
fn each_limit_is_named_and_leaves_the_table_as_it_was() {
    let mut scene = Scene::with_books(1000);
    for (step, cause) in [
        (Step::Notes(1, 1, 9000), "8192"),
        (Step::Notes(1, 300, 1), "256"),
        (Step::Notes(200, 1, 8000), "writes at most 1048576 bytes"),
        (Step::Browse(1, 1001), "at most 1000 rows"),
        (Step::Browse(11, 1000), "10000 rows"),
        (Step::Browse(513, 1), "512"),
        (Step::IdsOfOwners(String::new()), "is not declared"),
    ] {
        let reason = scene.run(&[Step::Remove(7), step]).unwrap_err();
        assert!(reason.contains(cause), "{reason}");
    }
    scene.run(&[Step::Notes(100, 200, 7900), Step::Browse(9, 1000)]).unwrap();
    assert_eq!(scene.one(Step::PriceOf(7)), [7]);
    scene.0.join(0, "ann", &());
    assert!(scene.run_on("player/ann", &[Step::PriceOf(7)]).unwrap_err().contains("only a thing has tables"));
}

#[test]
fn a_new_build_migrates_each_row_once_and_fills_its_new_index_through_a_crash() {
    let mut scene = Scene::with_books(3000);
    scene.run_on("shelf/unvisited", &[Step::Put(1, "ann".into(), 1)]).unwrap();
    scene.0.logic = pvw_game::host::host(Library::<2>).unwrap();
    scene.0.network.store_latency = Duration::from_millis(100)..Duration::from_millis(200);
    scene.restart();
    assert_eq!(scene.one(Step::PriceOf(2999)), [299_900]);
    assert!(scene.stored_rows().contains(&1), "the crash comes too late");
    scene.0.network.store_latency = Duration::from_millis(1)..Duration::from_millis(2);
    scene.restart();
    assert_eq!(scene.one(Step::IdsOfOwners("owner-3".into())), Vec::from_iter((3..3000).step_by(10)));
    assert_eq!(scene.one(Step::Count(100_000, 200_000)), [1000, 3000]);
    scene.0.run_for(seconds(10));
    assert_eq!((scene.stored_rows(), scene.stored_faults()), (vec![2; 3001], Vec::new()));
}

#[test]
fn a_migration_that_panics_holds_up_only_its_own_thing() {
    let mut scene = Scene::with_books(0);
    scene.one(Step::Put(1, "ann".into(), u64::MAX));
    scene.0.logic = pvw_game::host::host(Library::<2>).unwrap();
    scene.restart();
    let paths = || (0..).map(|number| format!("shelf/{number}"));
    let [near, far] = [true, false].map(|is_near| {
        paths().find(|path| (CellId::home_of_path(path) == CellId::home_of_path(SHELF)) == is_near).unwrap()
    });
    (0..5).for_each(|_| _ = scene.run_on(&far, &[Step::Pester("one".into(), 1000)]).unwrap());
    scene.run_on(&far, &[Step::Donate(vec![near["shelf/".len()..].into()], true)]).unwrap();
    scene.0.run_for(seconds(3));
    assert_eq!(scene.run_on(&near, &[Step::Count(0, 1)]), Ok(vec![vec![1, 1]]));
    assert_eq!(scene.run_on(&far, &[Step::Fine(0)]), Ok(vec![vec![5000 - 2048]]));
}

#[test]
fn a_deal_over_tables_in_several_homes_sees_one_tick_and_does_not_go_round_for_ever() {
    let (mut scene, others) = (Scene::with_books(0), Vec::from(["two", "three"].map(String::from)));
    scene.0.network.store_latency = Duration::from_millis(30)..Duration::from_millis(31);
    for by_tick in [true, false] {
        scene.one(Step::Donate(others.clone(), by_tick));
        scene.0.run_for(seconds(6));
        assert_eq!(
            [SHELF, "shelf/two", "shelf/three"].map(|it| scene.run_on(it, &[Step::Count(0, 1)]).unwrap()[0][0]),
            [1; 3]
        );
    }
    let request = v1::ListRowsRequest { thing: SHELF.into(), table: "notes".into(), ..Default::default() };
    let notes = scene.0.call(Call::Rows(CellId::home_of_path(SHELF), request));
    assert!(format!("{notes:?}").contains("at most 32 times"), "{notes:?}");
}

#[test]
fn a_thing_that_despawns_takes_its_rows_along() {
    let mut scene = Scene::with_books(2000);
    scene.one(Step::Despawn);
    scene.restart();
    assert_eq!(scene.one(Step::Count(0, 9999)), [0, 0]);
    scene.0.run_for(seconds(20));
    assert_eq!((scene.stored_rows().len(), scene.rows_of("owner-1"), scene.stored_faults()), (0, 0, Vec::new()));
}

#[test]
fn an_erased_players_rows_go_at_once_and_leave_no_trace_in_any_leaf_after_an_hour() {
    let mut scene = Scene::with_books(2000);
    assert_eq!(scene.rows_of("owner-3"), 200);
    let erase = || Call::EraseRows(CellId::home_of_path(SHELF), "owner-3".into());
    while matches!(scene.0.call(erase()).unwrap(), Answer::EraseRows(true)) {}
    assert_eq!((scene.rows_of("owner-3"), scene.rows_of("owner-4")), (0, 200));
    assert_eq!(scene.one(Step::Count(0, 10)), [9, 1800]);
    let has_trace = |scene: &Scene, name: &[u8]| {
        let read =
            |leaf: &String| pvw_store::leaves::Leaf::read(scene.0.store(), leaf).now_or_never().unwrap().unwrap();
        let has_name = |bytes: &[u8]| bytes.windows(name.len()).any(|it| it == name);
        scene.leaves().iter().any(|leaf| read(leaf).changes().any(|it| has_name(&it.key) || has_name(it.value())))
    };
    assert!(has_trace(&scene, b"owner-3"));
    scene.0.run_for(seconds(3700));
    assert!(!has_trace(&scene, b"owner-3") && has_trace(&scene, b"owner-4"));
}

#[test]
fn a_damaged_leaf_is_named_is_not_taken_for_an_empty_one_and_comes_back_from_a_backup() {
    let mut scene = Scene::with_books(2000);
    let (backup, leaves) = (scene.0.store().clone(), scene.leaves());
    scene.0.store().objects.borrow_mut().extend(leaves.iter().map(|leaf| (leaf.clone(), "damaged".into())));
    scene.restart();
    assert!(scene.run(&[Step::PriceOf(7)]).unwrap_err().contains("damaged"));
    assert!(scene.stored_faults().concat().contains("tables/"));

    assert_eq!(scene.repair(|_| false, Some(&backup)), [""; 0]);
    assert_eq!((scene.one(Step::Count(0, 10)), scene.stored_faults()), (vec![10, 2000], Vec::new()));
}

#[test]
fn a_repair_without_a_backup_says_what_is_lost_and_leaves_the_index_true_to_the_table() {
    let mut scene = Scene::with_books(4000);
    let lost = Vec::from_iter(scene.leaves().into_iter().step_by(2));
    assert!(scene.repair(|name| lost.contains(name), None).concat().contains("some rows in the tables"));
    let left = scene.stored_rows().len() as u64;
    assert_eq!((scene.one(Step::Count(0, 9999)), scene.stored_faults()), (vec![left, left], Vec::new()));
}

#[test]
fn the_rows_of_a_lost_journal_come_back_from_a_backup() {
    let home = CellId::home_of_path(SHELF).0;
    for (books, folders) in [(10, &["cells"][..]), (500, &["cells"]), (500, &["cells", "tables"])] {
        let mut scene = Scene::with_books(books);
        let backup = scene.0.store().clone();
        let losses =
            scene.repair(|name| folders.iter().any(|it| name.starts_with(&format!("{it}/{home}/"))), Some(&backup));
        assert!(losses.concat().contains("some rows in the tables"), "{losses:?}");
        assert_eq!((scene.one(Step::Count(0, 9999)), scene.stored_faults()), (vec![books; 2], Vec::new()));
    }
}
