//! Signals, on real processes, while builders build.

use super::processes::signal;
use super::*;
use pvw_client::{Client, Event};
use pvw_sandbox::{Input, Join, Sandbox};
use pvw_world::{DVec3, Pose};
use std::collections::BTreeMap;

type Blocks = BTreeMap<[i64; 3], String>;

/// Walks across x = 0, and keeps edits to both sides of it in flight.
pub struct Builder {
    client: Client<Sandbox>,
    height: i64,
    edits: u64,
    open: BTreeMap<u64, ([i64; 3], String)>,
    committed: Blocks,
    interruptions: u32,
}

pub struct Site(Vec<Builder>);

impl Site {
    /// Each round builds in rows of its own.
    pub fn open(proxy: &str, round: i64) -> Self {
        let builder = |n: i64| {
            let client = Client::connect(proxy, &format!("builder-{n}"), &Join { at: Some(DVec3::Y * 64.0) }).unwrap();
            Builder {
                client,
                height: 70 + round * 4 + n,
                edits: 0,
                open: BTreeMap::new(),
                committed: Blocks::new(),
                interruptions: 0,
            }
        };
        let mut site = Self((0..4).map(builder).collect());
        site.build(1);
        site
    }

    pub fn step(&mut self) {
        for builder in &mut self.0 {
            builder.client.pump(Duration::from_millis(2));
            while let Some(event) = builder.client.poll_event() {
                match event {
                    Event::Committed { number, .. } => builder.committed.extend(builder.open.remove(&number)),
                    Event::Interrupted => builder.interruptions += 1,
                    Event::Refused { reason, .. } | Event::Disconnected { reason } => panic!("{reason}"),
                    _ => {}
                }
            }
            let x = (builder.client.view().tick() as f64 / 10.0 + builder.height as f64).sin() * 8.0;
            if builder.client.move_to(Pose::at(DVec3::new(x, 64.0, 0.0))).is_ok()
                && builder.open.len() < 4
                && builder.edits < 64 * 100
            {
                let (pos, block) = (
                    [(builder.edits * 37 % 64) as i64 - 32, builder.height, (builder.edits / 64) as i64],
                    format!("edit_{}", builder.edits),
                );
                builder
                    .open
                    .insert(builder.client.send(&Input::SetBlock { pos, block: block.clone() }).unwrap(), (pos, block));
                builder.edits += 1;
            }
        }
    }

    pub fn build_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            assert!(Instant::now() < deadline, "it never came about that {what}");
            self.step();
        }
    }

    /// Until everyone has had so many more edits committed.
    pub fn build(&mut self, edits: usize) {
        let goals: Vec<_> = self.0.iter().map(|builder| builder.committed.len() + edits).collect();
        self.build_until("everyone built on", |site| {
            site.0.iter().zip(&goals).all(|(builder, &goal)| builder.committed.len() >= goal)
        });
    }

    pub fn committed(&self) -> Blocks {
        self.0.iter().flat_map(|builder| builder.committed.clone()).collect()
    }
}

pub fn assert_has(proxy: &str, blocks: &Blocks) {
    let mut reader = Client::<Sandbox>::connect(proxy, "reader", &Join::default()).unwrap();
    wait_until("every chunk came", || {
        reader.pump(Duration::ZERO);
        blocks.keys().filter(|&&pos| !matches!(reader.block(pos), Ok(Some(_)))).count() == 0
    });
    for (&pos, block) in blocks {
        assert_eq!(reader.block(pos).unwrap(), Some(block.as_str()), "at {pos:?}");
    }
}

pub const BUILDABLE: &str = "--set sandbox.creative=true --set partition.auto=false";

impl Dev {
    fn pids(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        self.ready["processes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|process| is_wanted(process))
            .map(|process| process["pid"].clone())
            .collect()
    }

    pub fn signal_sim_of(&self, cell: usize, name: &str) -> Value {
        let sim = self.cells("sim")[cell].clone();
        let pid = self.pids(|process| process["name"] == sim).remove(0);
        assert!(signal(name, &pid));
        pid
    }
}

fn survives_a_kill_and_a_pause(dev: &Dev) -> Blocks {
    dev.admin("split 1 --axis x --at 0");
    let mut site = Site::open(dev.address("proxy"), 0);
    site.build(10);
    dev.signal_sim_of(1, "KILL");
    site.build(10);
    let paused = dev.signal_sim_of(2, "STOP");
    site.build(10);
    assert!(signal("CONT", paused));
    site.build(10);
    assert!(site.0.iter().all(|builder| builder.interruptions == 0));
    assert_has(dev.address("proxy"), &site.committed());
    site.committed()
}

#[test]
fn killing_one_sim_and_pausing_another_loses_nothing_and_disconnects_nobody() {
    survives_a_kill_and_a_pause(&Dev::start(&format!("--processes {BUILDABLE}")));
}

/// `ROUNDS=50` makes it a long run.
#[test]
fn killing_every_process_at_once_keeps_every_committed_edit() {
    let (data, mut built, mut rng) = (tempfile::tempdir().unwrap(), Blocks::new(), fastrand::Rng::with_seed(1));
    for round in 0..std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().unwrap()) {
        let dev = Dev::open(data.path(), &format!("--processes --sims {} {BUILDABLE}", rng.u8(1..=4)));
        assert_has(dev.address("proxy"), &built);
        let mut site = Site::open(dev.address("proxy"), round);
        let change = if dev.cells("leaf")[0] == true { "split 1 --axis x --at 0" } else { "merge 1" };
        let _reshaping = Process::start(
            pvw(&format!("admin --json --addr {} {change}", dev.address("admin"))).stderr(Stdio::null()),
        );
        (0..rng.u32(..50)).for_each(|_| site.step());
        let pids = dev.pids(|_| true);
        assert!(Command::new("kill").arg("-KILL").args(pids.iter().map(Value::to_string)).status().unwrap().success());
        built.extend(site.committed());
        drop(dev);
        if rng.u8(..3) == 0 {
            std::fs::remove_dir_all(data.path().join("coordinator-1")).unwrap();
        }
        assert_eq!(json_of(pvw("check --data").arg(data.path()))["ok"], true, "round {round}");
    }
    assert_has(Dev::open(data.path(), "").address("proxy"), &built);
}

/// A process of a fleet, which can be started again on the same ports.
struct Member {
    command: String,
    process: Process,
    card: Value,
}

impl Member {
    fn start(folder: &Path, command: String) -> Self {
        let ports = match command.split(' ').next() {
            Some("coordinator") => "--admin 127.0.0.1:0 --http 127.0.0.1:0",
            Some("proxy") => "--clients 127.0.0.1:0",
            _ => "",
        };
        let listen = if command.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        let process =
            Process::start(pvw(&format!("{command} {ports} {listen} {BUILDABLE} --log warn")).current_dir(folder));
        Self { card: process.line(), process, command }
    }

    fn address(&self, kind: &str) -> &str {
        self.card[kind].as_str().unwrap()
    }

    fn nodes(&self) -> Vec<Value> {
        let output = pvw(&format!("admin nodes --json --addr {}", self.address("admin"))).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).map_or(vec![], |list| list["nodes"].as_array().unwrap().clone())
    }

    fn restart(&mut self, folder: &Path, site: &mut Site) {
        assert!(signal("TERM", self.process.child.id()));
        site.build_until("it ended", |_| self.process.child.try_wait().unwrap().is_some());
        assert!(self.process.finish());
        let listen = if self.command.contains("--listen") {
            String::new()
        } else {
            format!(" --listen {}", self.address("address"))
        };
        *self = Self::start(folder, format!("{}{listen}", self.command));
    }
}

/// Three coordinators, four sims and two proxies, all admitted. `find` says where the coordinators are.
fn start_fleet(folder: &Path, find: impl Fn(&[Member]) -> String) -> Vec<Member> {
    let mut fleet = Vec::new();
    for n in 1..=3 {
        fleet.push(Member::start(
            folder,
            format!("coordinator --name c{n} --data c{n} --store world --voters 3 {}", find(&fleet)),
        ));
    }
    let coordinators = find(&fleet);
    fleet.extend((1..=4).map(|n| Member::start(folder, format!("sim --name s{n} --store world {coordinators}"))));
    fleet.extend((1..=2).map(|n| Member::start(folder, format!("proxy --name p{n} {coordinators}"))));
    wait_until("all were admitted", || {
        fleet[2].nodes().iter().filter(|node| node["role"] != "coordinator" || node["voter"] == true).count() == 9
    });
    fleet
}

fn by_list(known: &[Member]) -> String {
    known
        .iter()
        .map(|member| member.address("address"))
        .fold("--coordinator=".into(), |list, address| format!("{list}{address},"))
}

#[test]
fn restarting_every_process_in_turn_loses_no_session() {
    let folder = tempfile::tempdir().unwrap();
    let mut fleet = start_fleet(folder.path(), |known| if known.is_empty() { String::new() } else { by_list(known) });
    // Any voter takes a change.
    for (voter, change) in ["split 1 --axis x --at 9", "border 1 --at 5", "border 1 --at 0"].into_iter().enumerate() {
        json_of(&mut pvw(&format!("admin --addr {} {change}", fleet[voter].address("admin"))));
    }
    let mut site = Site::open(fleet[7].address("proxy"), 0);
    for index in 0..fleet.len() {
        fleet[index].restart(folder.path(), &mut site);
        let is_back = |node: &Value| {
            node["name"] == fleet[index].card["name"]
                && node["draining"] == false
                && node["silent_ms"].as_u64() < Some(400)
        };
        site.build_until("it was back", |_| fleet[..3].iter().all(|voter| voter.nodes().iter().any(is_back)));
        site.build(3);
    }
    assert!(site.0.iter().all(|builder| builder.interruptions == 0));
    assert_has(fleet[8].address("proxy"), &site.committed());

    let second = |flags: &str| {
        failure_of(
            pvw(&format!(
                "coordinator --store world --listen 127.0.0.1:0 --admin 127.0.0.1:0 --http 127.0.0.1:0 {flags}"
            ))
            .current_dir(folder.path()),
        )
    };
    assert!(second("--data other-1").contains("the store belongs to a cluster that is running at"));
    assert!(second("--data other-2 --set cluster.name=staging").contains("the cluster named \"pvw\""));
}

#[test]
fn coordinators_are_found_in_dns() {
    let folder = tempfile::tempdir().unwrap();
    let coordinator = Member::start(folder.path(), "coordinator --data raft --store world".into());
    let find = format!("--coordinator dns:{}", coordinator.address("address").replace("127.0.0.1", "localhost"));
    let [_sim, proxy] =
        ["sim --store world", "proxy"].map(|role| Member::start(folder.path(), format!("{role} {find}")));
    join(proxy.address("proxy"), "ann").0.chat("found");
}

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
        pvw(&format!("backup --json --data live --to shelf --every 1 --keep 2 --addr {}", dev.address("admin")))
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

    assert_eq!(run("restore --from shelf --data restored")["players"], 4);
    assert!(
        failure_of(pvw("restore --from shelf --data restored").current_dir(folder.path())).contains("is not empty")
    );
    assert_has(Dev::open(&folder.path().join("restored"), "--sims 1").address("proxy"), &before);
    assert_eq!(run("backup --data restored --to shelf")["players"], 5);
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

/// A server of the test's own, which is killed when dropped.
struct Server(Child);

impl Server {
    fn start(command: &mut Command, port: u16) -> Self {
        let server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the server listened", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
#[ignore = "needs minio; .ci/run installs it"]
fn a_world_on_s3_survives_kills_and_the_loss_of_every_disk() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    std::fs::create_dir_all(folder.path().join("minio/worlds")).unwrap();
    let own = [
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
        ("MINIO_CALLHOME_ENABLE", "off"),
        ("MINIO_ROOT_USER", "tester"),
        ("MINIO_ROOT_PASSWORD", "not-a-secret"),
    ];
    let mut minio = Command::new("minio");
    let _minio = Server::start(
        minio
            .args(["server", "minio", "--certs-dir", "certs", "--address", &format!("127.0.0.1:{port}")])
            .envs(own)
            .current_dir(folder.path()),
        port,
    );
    let endpoint = format!("http://127.0.0.1:{port}");
    let on_s3 = |arguments: &str| {
        let keys = [
            ("AWS_ENDPOINT", &*endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "tester"),
            ("AWS_SECRET_ACCESS_KEY", "not-a-secret"),
        ];
        let mut command = pvw(arguments);
        command.envs(keys).current_dir(folder.path());
        command
    };
    let dev =
        |flags: &str| Dev::from(&mut on_s3(&format!("dev --port 0 --json --tethered --log warn {BUILDABLE} {flags}")));
    wait_until("it was ready", || {
        String::from_utf8_lossy(&on_s3("check --store s3://worlds/a").output().unwrap().stderr).contains("no world")
    });

    let first = dev("--processes --store s3://worlds/a --data first");
    let built = survives_a_kill_and_a_pause(&first);
    json_of(&mut on_s3(&format!(
        "backup --store s3://worlds/a --to s3://worlds/shelf --keep 1 --addr {}",
        first.address("admin")
    )));
    drop(first);
    assert_eq!(json_of(&mut on_s3("check --store s3://worlds/a"))["ok"], true);
    assert_has(dev("--sims 2 --store s3://worlds/a --data second").address("proxy"), &built);
    json_of(&mut on_s3("restore --from s3://worlds/shelf --store s3://worlds/b"));
    assert_has(dev("--sims 1 --store s3://worlds/b --data third").address("proxy"), &built);

    assert!(failure_of(&mut on_s3("dev --port 0 --store s3://no-such-bucket")).contains("cannot use the store"));
    assert!(
        failure_of(on_s3("dev --port 0 --store s3://worlds/c").env("AWS_CONDITIONAL_PUT", "disabled"))
            .contains("cannot use the store")
    );
}

#[test]
#[cfg(feature = "etcd")]
#[ignore = "needs etcd; .ci/run installs it"]
fn a_fleet_finds_its_coordinators_in_etcd_and_outlives_it() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let (clients, peers) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()));
    let flags = format!(
        "--data-dir etcd --listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers} \
         --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
    );
    let etcd = Server::start(Command::new("etcd").args(flags.split_whitespace()).current_dir(folder.path()), port);
    let mut fleet = start_fleet(folder.path(), |_| format!("--coordinator etcd://127.0.0.1:{port}/test"));
    let mut site = Site::open(fleet[7].address("proxy"), 0);

    drop(etcd);
    let leader = fleet[0].nodes().into_iter().find(|node| node["leader"] == true).unwrap();
    fleet.retain(|member| member.card["name"] != leader["name"] && member.card["name"] != "s1");
    site.build(10);
    site.build_until("the others had a leader", |_| fleet[0].nodes().iter().all(|node| node["name"] != "s1"));
    site.build(10);
}
