//! Routes a shadow's inputs.

use crate::engines::{EngineId, EngineNews, Engines};
use crate::land::Land;
use pvw_feed::Relay;
use pvw_proto::{Message, v1};
use pvw_role::{Core, GridClock, Identity, Meter, Output, SummaryCopies, SummaryWatchers, Topic, Uplink};
use pvw_world::{Address, CellId, Role, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

const ROUND_EVERY: Duration = Duration::from_millis(50);

pub struct Shadow {
    uplink: Uplink,
    meter: Box<dyn Meter>,
    rng: fastrand::Rng,
    relays: BTreeMap<CellId, Relay>,
    summaries: SummaryCopies,
    summary_watchers: SummaryWatchers,
    land: Land,
    engines: Engines,
    next_round: Time,
}

impl Shadow {
    pub fn new(now: Time, identity: Identity, coordinators: Vec<Address>, meter: Box<dyn Meter>) -> Self {
        let (relays, summaries, summary_watchers, land, engines) = Default::default();
        let rng = fastrand::Rng::with_seed(!identity.seed);
        let uplink = Uplink::new(now, Role::Shadow, identity, coordinators);
        Self { uplink, meter, rng, relays, summaries, summary_watchers, land, engines, next_round: now }
    }

    pub fn clock(&self) -> Option<&GridClock> {
        self.uplink.clock.as_ref()
    }

    pub fn topology(&self) -> &Topology {
        &self.uplink.topology
    }

    /// Has the coordinator send its readers elsewhere, and ends the engines' leases.
    pub fn drain(&mut self) {
        self.uplink.member.draining = true;
        self.uplink.report_soon();
        self.engines.end_all("the shadow is shutting down", &mut self.uplink);
    }

    pub fn has_stopped(&self) -> bool {
        let is_let_go = self.topology().members.get(&self.uplink.name).is_none_or(|listed| listed.draining);
        self.uplink.member.draining && is_let_go && self.relays.values().all(|relay| relay.readers() == 0)
    }

    /// `None` says that the engine has gone.
    pub fn hear_engine(&mut self, now: Time, id: EngineId, request: Option<v1::RunRequest>) {
        self.engines.hear(now, id, request, self.rng.u16(..), &mut self.uplink);
    }

    /// Drain this as [`Core::poll_output`] is drained.
    pub fn poll_engine(&mut self) -> Option<(EngineId, EngineNews)> {
        self.engines.news.pop_front()
    }

    fn subscribe(&mut self, now: Time, from: &Address, request: &v1::Subscribe) {
        let (Uplink { name, topology, post, .. }, cell) = (&mut self.uplink, CellId(request.cell));
        if topology.cells.contains_key(&cell) {
            let relay = self.relays.entry(cell).or_insert_with(|| Relay::new(now, cell, self.rng.u64(..)));
            relay.subscribe(now, from, request);
            relay.maintain(now, name, topology, |to, request| post.send(to, Message::Subscribe(request)));
        }
    }

    fn watch_summary(&mut self, now: Time, from: &Address, watch: v1::WatchSummary) {
        let (Uplink { name, topology, post, .. }, topic) =
            (&mut self.uplink, Topic { cell: CellId(watch.cell), own: watch.own });
        self.summaries.want(now, topic);
        self.summary_watchers.watch(now, from, watch, self.summaries.get(topic).map(|held| &held.copy), post);
        self.summaries.renew(now, (CellId::default(), name), topology, post);
    }

    fn make_round(&mut self, now: Time) {
        let Uplink { name, topology, post, .. } = &mut self.uplink;
        self.relays.retain(|cell, relay| {
            relay.maintain(now, name, topology, |to, request| post.send(to, Message::Subscribe(request)));
            relay.beat(now, |to, beat| post.send(to, Message::Publication(beat)));
            !relay.is_idle() && topology.cells.contains_key(cell)
        });
        self.summary_watchers.forget_lapsed(now);
        self.summaries.renew(now, (CellId::default(), name), topology, post);
        let detours = self.relays.iter().filter_map(|(&cell, relay)| Some((cell, relay.detour()?.clone())));
        self.uplink.detours = detours.collect();
        self.land.renew(now, &mut self.uplink);
        self.engines.renew(now, &mut self.uplink);
    }
}

impl Core for Shadow {
    fn handle_packet(&mut self, now: Time, packet: v1::Packet) {
        let (from, messages) = self.uplink.receive(now, packet);
        for message in messages {
            let post = &mut self.uplink.post;
            match message {
                Message::Publication(publication) => {
                    if let Some(relay) = self.relays.get_mut(&CellId(publication.cell)) {
                        relay.receive(now, publication, |to, tick| post.send(to, Message::Publication(tick)));
                    }
                }
                Message::Subscribe(request) => self.subscribe(now, &from, &request),
                Message::WatchSummary(watch) => self.watch_summary(now, &from, watch),
                Message::Summary(copy) if self.summaries.receive(&copy) => self.summary_watchers.send(&copy, post),
                Message::WatchChunks(watch) => self.land.watch(now, &from, watch, &mut self.uplink),
                Message::Chunk(copy) => self.land.receive(&copy, &mut self.uplink),
                Message::Subjects(subjects) => self.engines.receive(subjects, &mut self.uplink),
                _ => {}
            }
        }
    }

    fn handle_timeout(&mut self, now: Time) {
        if self.next_round <= now {
            self.next_round = now + ROUND_EVERY;
            self.make_round(now);
        }
        if self.uplink.next_report() <= now {
            let readers = self.relays.values().map(Relay::readers).sum::<usize>() + self.summary_watchers.len();
            let (clients, mirrored) = (readers as u64, self.relays.values().map(|relay| relay.entities() as u64).sum());
            self.uplink.report(now, &*self.meter, v1::Report { clients, mirrored, ..Default::default() });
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
        self.uplink.poll_output()
    }

    fn poll_timeout(&self) -> Time {
        self.next_round.min(self.uplink.next_report())
    }
}
