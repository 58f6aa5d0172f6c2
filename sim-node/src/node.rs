//! Routes a sim's inputs to its cells.

use crate::Holding;
use crate::broadcast::Broadcaster;
use crate::env::{Env, GroundChore, Outlet, OutsideCall};
use crate::failures::Failures;
use crate::metrics::Metrics;
use crate::tenure::Tenure;
use bytes::Bytes;
use pvw_game::host::{Beacon, Guard, Logic, WORLD};
use pvw_proto::{Message, v1};
use pvw_role::{Core, GridClock, Identity, Meter, Output, Settings, ThingCopies, Uplink, Volume, earliest};
use pvw_store::{Archive, Reply, StoreError, Ticket};
use pvw_world::{Address, CellId, Epoch, Role, Suspect, Time};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// Promises that wait for a topology. Beyond this some are dropped, and their senders repeat them.
const PARKED_MAX: usize = 64;
/// As the version that is followed: no topology is newer.
const STOPPED: u64 = u64::MAX;
const ARCHIVE_TICKETS: u64 = 0;
/// Panics that are further apart than this may not add up to a quarantine.
const FORGIVE_EVERY: Duration = Duration::from_secs(60);

pub struct SimNode {
    uplink: Uplink,
    settings: Settings,
    logic: Arc<dyn Logic>,
    guard: Guard,
    forgiven: Time,
    things: ThingCopies,
    metrics: Metrics,
    failures: Failures,
    meter: Box<dyn Meter>,
    rng: fastrand::Rng,
    /// Read once, to make sure that this sim was given the world's own store.
    archive: Option<Archive>,
    tenures: BTreeMap<CellId, Tenure>,
    /// The version of the topology that `tenures` agrees with.
    followed: u64,
    /// Each with the version of the topology that its sender had heard of.
    parked: VecDeque<(u64, Address, Message)>,
    broadcaster: Broadcaster,
    outlet: Outlet,
    requests: VecDeque<Output>,
}

impl SimNode {
    pub fn new(
        now: Time,
        identity: Identity,
        coordinators: Vec<Address>,
        settings: Settings,
        logic: Arc<dyn Logic>,
        meter: Box<dyn Meter>,
    ) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(!identity.seed),
            uplink: Uplink::new(now, Role::Sim, identity, coordinators),
            settings,
            logic,
            guard: Guard::default(),
            forgiven: now,
            things: ThingCopies::default(),
            metrics: Metrics::default(),
            failures: Failures::default(),
            meter,
            archive: None,
            tenures: BTreeMap::new(),
            followed: 0,
            parked: VecDeque::new(),
            broadcaster: Broadcaster::default(),
            outlet: Outlet::default(),
            requests: VecDeque::new(),
        }
    }

    pub fn clock(&self) -> Option<&GridClock> {
        self.uplink.clock.as_ref()
    }

    /// Shows a watchdog which of the game's handlers is running.
    pub fn beacon(&self) -> Arc<Beacon> {
        self.guard.beacon.clone()
    }

    /// Quarantines a handler that stalled this sim's predecessor.
    pub fn accuse(&mut self, suspect: Suspect) {
        self.guard.accuse(suspect);
    }

    /// Drain this as [`Core::poll_output`] is drained.
    pub fn poll_call(&mut self) -> Option<OutsideCall> {
        self.outlet.calls.pop()
    }

    /// The same. Its outcome is a reply too.
    pub fn poll_chore(&mut self) -> Option<GroundChore> {
        self.outlet.chores.pop()
    }

    pub fn handle_reply(&mut self, now: Time, (cell, number): (CellId, u64), reply: Result<Bytes, String>) {
        self.with_tenure(now, cell, |tenure, env| tenure.handle_reply(number, reply, env));
        self.finish_step(now);
    }

    /// Every cell whose state is here, with its entities.
    pub fn holdings(&self) -> impl Iterator<Item = (CellId, Epoch, impl Iterator<Item = Holding<'_>>)> {
        self.tenures.values().filter_map(Tenure::cell).map(|cell| (cell.id, cell.epoch, cell.holdings()))
    }

    /// Has the coordinator move its cells to other sims, and then stops. With nowhere to move them, it just stops.
    pub fn drain(&mut self, now: Time) {
        self.uplink.member.draining = true;
        self.uplink.report_soon();
        self.finish_step(now);
    }

    fn has_drained(&self) -> bool {
        let (me, topology) = (&self.uplink.name, &self.uplink.topology);
        let is_alone = topology.members_in(Role::Sim).all(|(name, sim)| name == me || !sim.takes_cells());
        let is_let_go = topology.members.get(me).is_none_or(|listed| listed.draining)
            && !self.tenures.values().any(Tenure::is_owner);
        self.uplink.member.draining && self.followed != STOPPED && (is_alone || is_let_go)
    }

    /// Stores every pose and stops every cell, so that a restart undoes nothing.
    pub fn stop(&mut self, now: Time) {
        self.followed = STOPPED;
        self.each_tenure(now, |tenure, _| tenure.stop_for_good());
        self.finish_step(now);
    }

    pub fn has_stopped(&self) -> bool {
        let is_stored = self.tenures.values().filter_map(Tenure::cell).all(|cell| cell.has_stopped());
        self.followed == STOPPED && is_stored && self.broadcaster.poll_timeout().is_none()
    }

    /// Runs `work` on one cell, lets the cell act on it, and charges the cell for both.
    fn with_tenure(&mut self, now: Time, cell: CellId, work: impl FnOnce(&mut Tenure, &mut Env<'_>)) {
        let (Some(tenure), Some(clock)) = (self.tenures.get_mut(&cell), &mut self.uplink.clock) else { return };
        let mut env = Env {
            now,
            clock,
            topology: &self.uplink.topology,
            settings: &self.settings,
            logic: &*self.logic,
            guard: &self.guard,
            world: self.things.get(WORLD).map_or(&[], |(_, components)| components),
            meter: &*self.meter,
            post: &mut self.uplink.post,
            outlet: &mut self.outlet,
            failures: &mut self.failures,
        };
        let before = self.meter.cost();
        work(tenure, &mut env);
        tenure.step(&mut env);
        while let Some((ticket, request)) = tenure.poll_request(now) {
            self.requests.push_back(Output::Store { volume: Volume::World, ticket, request });
        }
        tenure.charge(self.meter.cost().saturating_sub(before));
    }

    fn each_tenure(&mut self, now: Time, mut work: impl FnMut(&mut Tenure, &mut Env<'_>)) {
        for cell in self.tenures.keys().copied().collect::<Vec<_>>() {
            self.with_tenure(now, cell, &mut work);
        }
    }

    fn has_right_store(&mut self) -> bool {
        let Some(stored) = &self.archive.get_or_insert_with(|| Archive::new(ARCHIVE_TICKETS)).latest else {
            return false;
        };
        if stored.world != self.uplink.topology.world {
            self.requests.push_back(Output::Fail(
                "this store does not hold the coordinator's world; give both the same --store".into(),
            ));
        }
        stored.world == self.uplink.topology.world
    }

    fn follow_topology(&mut self, now: Time) {
        if self.uplink.topology.version <= self.followed || self.uplink.clock.is_none() || !self.has_right_store() {
            return;
        }
        self.followed = self.uplink.topology.version;
        self.guard.follow(&self.uplink.topology.quarantine);
        self.watch_world(now);
        // A sim that the topology no longer lists has no part in any cell.
        let me = if self.uplink.is_admitted() { self.uplink.name.clone() } else { String::new() };
        let topology = &self.uplink.topology;
        for (cell, tenure) in self.tenures.extract_if(.., |_, tenure| !tenure.continues(&me, topology)) {
            if let Some((ticket, request)) = tenure.into_deletion().filter(|_| topology.is_retired(cell)) {
                self.requests.push_back(Output::Store { volume: Volume::World, ticket, request });
            }
        }
        for &cell in topology.cells.keys().filter(|&&cell| Tenure::is_called_for(cell, &me, topology)) {
            self.tenures.entry(cell).or_insert_with(|| Tenure::new(cell, self.rng.u64(ARCHIVE_TICKETS + 1..)));
        }
        self.each_tenure(now, |tenure, env| tenure.follow(&me, env));

        for (needed, from, message) in std::mem::take(&mut self.parked) {
            self.dispatch(now, needed, &from, message);
        }
    }

    fn watch_world(&mut self, now: Time) {
        if self.logic.nature().beginning.is_some() {
            self.things.want(WORLD);
            self.things.renew(now, &mut self.uplink);
        }
    }

    fn dispatch(&mut self, now: Time, topology: u64, from: &Address, message: Message) {
        let cell = match message {
            // Judged by an older tree, an entity would be handed straight back, and a backup's cut would be torn.
            Message::Promises(_) | Message::Receipt(_) | Message::Yielded(_)
                if topology > self.uplink.topology.version =>
            {
                self.parked.truncate(PARKED_MAX - 1);
                return self.parked.push_back((topology, from.clone(), message));
            }
            Message::EventsHeard(heard) if heard.incarnation == self.uplink.member.incarnation => {
                return self.broadcaster.heard(now, from, heard.next);
            }
            Message::Thing(copy) => return self.things.receive(copy),
            Message::WatchThing(ref watch) => CellId::home_of_path(&watch.path),
            Message::WantBlob(ref want) => CellId::home_of_blob(&want.id),
            Message::Promises(v1::Promises { to: cell, .. })
            | Message::Petition(v1::Petition { cell, .. })
            | Message::Receipt(v1::Receipt { to: cell, .. })
            | Message::Yielded(v1::Yielded { cell, .. })
            | Message::Stored(v1::Stored { cell })
            | Message::JournalDamaged(v1::JournalDamaged { cell })
            | Message::Observers(v1::Observers { cell, .. })
            | Message::WatchChunks(v1::WatchChunks { cell, .. })
            | Message::Chunk(v1::ChunkCopy { reader: cell, .. })
            | Message::Herald(v1::Herald { cell, .. })
            | Message::KeepAwake(v1::KeepAwake { cell, .. })
            | Message::WatchSummary(v1::WatchSummary { cell, .. })
            | Message::Summary(v1::SummaryCopy { reader: cell, .. })
            | Message::Tenancy(v1::Tenancy { cell, .. })
            | Message::Seek(v1::Seek { cell, .. })
            | Message::Subscribe(v1::Subscribe { cell, .. })
            | Message::Publication(v1::Publication { reader: cell, .. })
            | Message::Strays(v1::Strays { host: cell, .. })
            | Message::Commands(v1::Commands { cell, .. }) => CellId(cell),
            Message::Join(ref join) => CellId::home_of_name(&join.name),
            _ => return,
        };
        self.with_tenure(now, cell, |tenure, env| tenure.handle_message(topology, from, message, env));
    }

    fn finish_step(&mut self, now: Time) {
        if self.has_drained() {
            return self.stop(now);
        }
        if let Some((ticket, request)) = self.archive.as_mut().and_then(|archive| archive.poll_request(now)) {
            self.requests.push_back(Output::Store { volume: Volume::World, ticket, request });
        }
        let Outlet { answers, events, news, wanted, metrics, calls, chores } = std::mem::take(&mut self.outlet);
        (self.outlet.calls, self.outlet.chores) = (calls, chores);
        let tick = self.uplink.clock.as_ref().map(|clock| clock.tick(now)).unwrap_or_default();
        metrics.into_iter().for_each(|(name, metric)| self.metrics.note(tick, name, metric));
        for (proxy, answers) in answers {
            self.uplink.post.send(&proxy, Message::Answers(v1::Answers { answers }));
        }
        self.broadcaster.step(now, events, &mut self.uplink);
        wanted.into_iter().for_each(|cell| self.uplink.wake(cell));
        if news {
            self.uplink.report_soon();
        }
    }
}

impl Core for SimNode {
    fn handle_packet(&mut self, now: Time, packet: v1::Packet) {
        let topology = packet.topology;
        let (from, messages) = self.uplink.receive(now, packet);
        self.follow_topology(now);
        for message in messages {
            self.dispatch(now, topology, &from, message);
        }
        self.finish_step(now);
    }

    fn handle_store(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) {
        if let Some((&cell, _)) = self.tenures.iter().find(|(_, tenure)| tenure.issued(ticket)) {
            self.with_tenure(now, cell, |tenure, env| tenure.handle_store(ticket, result, env));
        } else if let Some(archive) = &mut self.archive {
            self.requests.extend(archive.handle(now, ticket, result).err().map(Output::Fail));
            self.follow_topology(now);
        }
        self.finish_step(now);
    }

    fn handle_timeout(&mut self, now: Time) {
        let clock = self.uplink.clock.as_ref();
        let is_due = |tenure: &Tenure| clock.and_then(|clock| tenure.poll_timeout(clock)).is_some_and(|due| due <= now);
        let due: Vec<_> = self.tenures.iter().filter(|(_, tenure)| is_due(tenure)).map(|(&cell, _)| cell).collect();
        for cell in due {
            self.with_tenure(now, cell, Tenure::handle_timeout);
        }
        self.finish_step(now);
        if self.uplink.next_report() <= now {
            let tick = self.uplink.clock.as_ref().map(GridClock::tick_length).unwrap_or_default();
            let busy_share = self.settings.view.busy_share;
            let cells = self.tenures.values_mut().filter_map(|tenure| tenure.report(now, tick, busy_share)).collect();
            let (accused, metrics) =
                (self.guard.accused().into_iter().map(Into::into).collect(), self.metrics.report());
            let (handler_failures, dropped_messages) = (self.failures.by_handler(), self.failures.dropped());
            let report =
                v1::Report { cells, accused, metrics, handler_failures, dropped_messages, ..Default::default() };
            self.uplink.report(now, &*self.meter, report);
            self.watch_world(now);
        }
        if now - self.forgiven >= FORGIVE_EVERY {
            self.forgiven = now;
            self.guard.forgive();
        }
    }

    fn set_coordinators(&mut self, _: Time, addresses: Vec<Address>) {
        self.uplink.coordinators = addresses;
    }

    fn is_admitted(&self) -> bool {
        self.uplink.is_admitted()
    }

    fn poll_report(&mut self) -> Option<v1::Report> {
        self.uplink.last_report.take()
    }

    fn poll_output(&mut self) -> Option<Output> {
        self.uplink.poll_output().or_else(|| self.requests.pop_front())
    }

    fn poll_timeout(&self) -> Time {
        let cells = self.tenures.values().map(|tenure| tenure.poll_timeout(self.uplink.clock.as_ref()?));
        let report = self.uplink.next_report();
        earliest(cells.chain([self.broadcaster.poll_timeout(), self.archive.as_ref().and_then(Archive::poll_timeout)]))
            .map_or(report, |due| due.min(report))
    }
}
