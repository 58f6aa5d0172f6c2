//! A simulated cluster, and what a scenario can do to it.

mod engine;

use crate::network::{LinkFault, Network};
use crate::owners::Owners;
use crate::process::{AnyCore, CountingMeter, LocalClock, Process};
use crate::{Visitor, VisitorId};
use engine::Happening;
use pvw_client::Session;
use pvw_coordinator::{Answer, Call, CallError, CallId, Coordinator, News};
use pvw_game::Game;
use pvw_proto::v1;
use pvw_proxy::{ConnectionId, Proxy};
use pvw_role::{Identity, Settings};
use pvw_sim_node::{Holding, SimNode};
use pvw_store::MemoryStore;
use pvw_world::{CellId, Role, Tick, Topology};
use rustc_hash::FxHasher;
use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::Arc;
use std::time::Duration;

const COORDINATOR: &str = "coordinator-1";

#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    pub sims: usize,
    pub proxies: usize,
    pub settings: Settings,
    /// Inputs, movements, promises and feeds are all numbered on from the tick at which they start.
    pub first_tick: Tick,
    /// Each clock has its own origin, and runs up to this many parts in a million fast or slow.
    pub drift_ppm: u64,
}

impl Default for Setup {
    fn default() -> Self {
        Self { seed: 1, sims: 3, proxies: 1, settings: Settings::default(), first_tick: Tick(0), drift_ppm: 100 }
    }
}

/// Any broken invariant is a panic that names the seed.
pub struct Cluster<G: Game> {
    pub network: Network,
    /// What the admin API's watchers have been told. A scenario may drain it.
    pub news: Vec<News>,
    setup: Setup,
    game: Arc<G>,
    rng: fastrand::Rng,
    now: Duration,
    /// By time, then in the order scheduled.
    agenda: BTreeMap<(Duration, u64), Happening>,
    scheduled: u64,
    processes: Vec<Process>,
    store: MemoryStore,
    visitors: Vec<Visitor<G>>,
    /// By process.
    connections: BTreeMap<usize, BTreeMap<ConnectionId, VisitorId>>,
    calls: u64,
    answers: BTreeMap<CallId, Result<Answer, CallError>>,
    owners: Owners,
    trace: FxHasher,
}

impl<G: Game> Cluster<G> {
    /// Starts `coordinator-1`, `sim-1` and so on, and `proxy-1` and so on, and runs until clients can join.
    pub fn new(setup: Setup, game: G) -> Self {
        let mut cluster = Self {
            network: Network::default(),
            news: Vec::new(),
            game: Arc::new(game),
            rng: fastrand::Rng::with_seed(setup.seed),
            now: Duration::ZERO,
            agenda: BTreeMap::new(),
            scheduled: 0,
            processes: Vec::new(),
            store: MemoryStore::default(),
            visitors: Vec::new(),
            connections: BTreeMap::new(),
            calls: 0,
            answers: BTreeMap::new(),
            owners: Owners::default(),
            trace: FxHasher::default(),
            setup,
        };
        for (role, count) in
            [(Role::Coordinator, 1), (Role::Sim, cluster.setup.sims), (Role::Proxy, cluster.setup.proxies)]
        {
            for name in (1..=count).map(|n| format!("{role}-{n}")) {
                let (clock, disk) = (LocalClock { origin_ns: 0, rate: 1_000_000 }, MemoryStore::default());
                cluster.processes.push(Process {
                    name: name.clone(),
                    role,
                    core: None,
                    life: 0,
                    clock,
                    disk,
                    wake: Duration::MAX,
                });
                cluster.start(&name);
            }
        }
        cluster.run_until("every cell runs", Self::is_up);
        cluster
    }

    /// Every cell of the topology runs on its sim.
    pub fn is_up(&mut self) -> bool {
        matches!(self.call(Call::Tree), Ok(Answer::Tree(tree)) if tree.cells.iter().chain(&tree.homes).all(|cell| cell.running))
    }

    fn index_of(&self, name: &str) -> usize {
        self.processes.iter().position(|process| process.name == name).unwrap_or_else(|| panic!("no process {name}"))
    }

    pub fn names(&self) -> Vec<String> {
        self.processes.iter().map(|process| process.name.clone()).collect()
    }

    /// Starts a process, in place of any that has the name.
    pub fn start(&mut self, name: &str) {
        self.kill(name);
        let (index, drift) = (self.index_of(name), self.setup.drift_ppm);
        let clock =
            LocalClock { origin_ns: self.rng.u64(..1 << 55), rate: 1_000_000 - drift + 2 * drift * self.rng.u64(..2) };
        let identity = Identity { name: name.into(), address: name.into(), seed: self.rng.u64(..) };
        let (now, settings, meter) =
            (clock.read(self.now), self.setup.settings.clone(), Box::new(CountingMeter::default()));
        let coordinators = vec![COORDINATOR.into()];
        let process = &mut self.processes[index];
        process.core = Some(match process.role {
            Role::Coordinator => {
                AnyCore::Coordinator(Coordinator::new(now, identity, settings, self.setup.first_tick, meter).into())
            }
            Role::Sim => {
                AnyCore::Sim(SimNode::new(now, identity, coordinators, settings, self.game.clone(), meter).into())
            }
            Role::Proxy => AnyCore::Proxy(Proxy::new(now, identity, coordinators, settings, meter).into()),
        });
        (process.clock, process.wake) = (clock, self.now);
    }

    /// Ends a process with no warning. Its disk stays.
    pub fn kill(&mut self, name: &str) {
        let index = self.index_of(name);
        let process = &mut self.processes[index];
        (process.core, process.life, process.wake) = (None, process.life + 1, Duration::MAX);
        for visitor in self.connections.remove(&index).unwrap_or_default().into_values() {
            self.visitors[visitor.0].session.end("the proxy is gone");
            self.read(visitor);
        }
    }

    /// Has a sim store all that it has, as it does on a signal.
    pub fn ask_to_stop(&mut self, name: &str) {
        self.step_process(self.index_of(name), |core, now| {
            if let AnyCore::Sim(sim) = core {
                sim.stop(now);
            }
        });
    }

    pub fn has_stopped(&self, name: &str) -> bool {
        matches!(&self.processes[self.index_of(name)].core, Some(AnyCore::Sim(sim)) if sim.has_stopped())
    }

    /// The objects on a process's own disk.
    pub fn disk(&self, name: &str) -> &MemoryStore {
        &self.processes[self.index_of(name)].disk
    }

    pub fn store(&self) -> &MemoryStore {
        &self.store
    }

    /// One direction of one link.
    pub fn break_link(&mut self, from: &str, to: &str, fault: LinkFault, lasting: Duration) {
        self.network.set_fault(self.index_of(from), self.index_of(to), fault, self.now + lasting);
    }

    /// Every link to and from a process.
    pub fn break_links(&mut self, of: &str, fault: LinkFault, lasting: Duration) {
        for other in self.names() {
            self.break_link(of, &other, fault, lasting);
            self.break_link(&other, of, fault, lasting);
        }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    /// Equal for two runs only if they sent the same bytes at the same times.
    pub fn trace(&self) -> u64 {
        self.trace.finish()
    }

    pub fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        while self.step(end) {}
        self.now = end;
    }

    /// Panics if `done` does not hold within a simulated minute.
    pub fn run_until(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) {
        let deadline = self.now + Duration::from_secs(60);
        while !done(self) {
            self.check(if self.now < deadline { Ok(()) } else { Err(format!("it never came about that {what}")) });
            self.run_for(Duration::from_millis(10));
        }
    }

    /// Panics, with the seed, on an error.
    pub fn check<T>(&self, outcome: Result<T, String>) -> T {
        outcome.unwrap_or_else(|fault| panic!("seed {}, at {:.3?}: {fault}", self.setup.seed, self.now))
    }

    /// Makes an admin call. [`answer`](Self::answer) has its outcome, in time.
    pub fn start_call(&mut self, call: Call) -> CallId {
        self.calls += 1;
        let id = CallId(self.calls);
        self.step_process(self.index_of(COORDINATOR), |core, now| {
            if let AnyCore::Coordinator(coordinator) = core {
                coordinator.call(now, id, call);
            }
        });
        id
    }

    pub fn answer(&mut self, id: CallId) -> Option<Result<Answer, CallError>> {
        self.answers.remove(&id)
    }

    /// Makes an admin call, and runs until it is answered.
    pub fn call(&mut self, call: Call) -> Result<Answer, CallError> {
        let (what, id) = (format!("{call:?} was answered"), self.start_call(call));
        self.run_until(&what, |cluster| cluster.answers.contains_key(&id));
        self.answers.remove(&id).expect("it was waited for")
    }

    pub fn topology(&self) -> &Topology {
        match &self.processes[self.index_of(COORDINATOR)].core {
            Some(AnyCore::Coordinator(coordinator)) => coordinator.topology(),
            _ => panic!("the coordinator is down"),
        }
    }

    /// Drains the loads that have been reported.
    pub fn take_loads(&mut self) -> Vec<v1::CellLoad> {
        let load = |news| if let News::Load(load) = news { load.cells } else { Vec::new() };
        self.news.drain(..).flat_map(load).collect()
    }

    /// How far apart the processes will start the same tick.
    pub fn tick_spread(&self) -> Duration {
        let grids = self.processes.iter().filter_map(|process| Some((process.core.as_ref()?.grid()?, process.clock)));
        let tick = grids.clone().map(|(grid, clock)| grid.tick(clock.read(self.now)) + 1).max().unwrap_or_default();
        let starts = grids.map(|(grid, clock)| clock.when(grid.start_of(tick)));
        starts.clone().max().unwrap_or_default() - starts.min().unwrap_or_default()
    }

    /// Every entity, with the cell that has it.
    pub fn entities(&self) -> Vec<(CellId, Holding<'_>)> {
        self.check(self.owners.true_copies(sims(&self.processes)))
    }

    /// Connects a client to a proxy, counted from 0, and asks to join.
    pub fn connect(&mut self, proxy: usize, name: &str, options: &G::Join) -> VisitorId {
        let (index, id) = (self.index_of(&format!("proxy-{}", proxy + 1)), VisitorId(self.visitors.len()));
        self.visitors.push(Visitor::new(Session::new(name, options).expect("the options encode")));
        let process = &mut self.processes[index];
        if let Some(AnyCore::Proxy(proxy)) = &mut process.core {
            self.connections.entry(index).or_default().insert(proxy.connect(process.clock.read(self.now)), id);
            process.wake = self.now;
        }
        id
    }

    /// Connects, and runs until the client has its view.
    pub fn join(&mut self, proxy: usize, name: &str, options: &G::Join) -> VisitorId {
        let id = self.connect(proxy, name, options);
        self.run_until(&format!("{name} joined"), |cluster| cluster.visitor(id).is_playing());
        id
    }

    pub fn visitor(&mut self, id: VisitorId) -> &mut Visitor<G> {
        let visitor = &mut self.visitors[id.0];
        visitor.session.advance(self.now);
        visitor
    }

    /// Fails unless the client sees exactly what is in its view, exactly where it is.
    pub fn compare_view(&self, id: VisitorId) -> Result<(), String> {
        let session = &self.visitors[id.0].session;
        let (view, radius) = (session.view(), session.rules().ok_or("it has not joined")?.radius);
        let placed = self.entities().into_iter().filter(|(cell, _)| !cell.is_home());
        let truth = placed.map(|(_, copy)| (copy.body.id, pvw_world::GridPoint::nearest(copy.body.pose.position)));
        let in_view = truth.filter(|(_, point)| point.patch().distance(view.centre()) <= radius);
        let expected: BTreeMap<_, _> = in_view.map(|(id, point)| (id, point.metres())).collect();
        let seen: BTreeMap<_, _> = view.entities().map(|entity| (entity.id(), entity.position())).collect();
        let is_centred = session.position().map(pvw_world::Patch::of) == Some(view.centre());
        if seen == expected && is_centred {
            Ok(())
        } else {
            Err(format!("{id:?} sees {seen:?}, but should see {expected:?}"))
        }
    }
}

fn sims(processes: &[Process]) -> impl Iterator<Item = &SimNode> + Clone {
    processes.iter().filter_map(|process| if let Some(AnyCore::Sim(sim)) = &process.core { Some(&**sim) } else { None })
}
