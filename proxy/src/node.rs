//! Routes the proxy's inputs, and sweeps its clients twice a tick.

use crate::chunks::Chunks;
use crate::client::{Client, Intake};
use crate::events::EventStreams;
use crate::schedule::Schedule;
use crate::uploads::Uploads;
use crate::views::Views;
use crate::{ConnectionId, Sockets};
use pvw_feed::frame::{Ticket, ToClient};
use pvw_feed::{Mirror, ViewRules};
use pvw_proto::{Message, v1};
use pvw_role::{Core, GridClock, Identity, Meter, Output, Settings, Uplink};
use pvw_world::{Address, Patch, Role, SessionId, Tick, Time};
use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use std::time::Duration;

/// One read of this much a tick is all that a client can send.
const READ_BYTES: usize = 16 << 10;
/// Clients that are sent away in one tick: from a draining proxy, and from one that is only busier than the others.
const DRAINED_PER_TICK: usize = 50;
const SHED_PER_TICK: usize = 2;
/// A client that was told to go and is still here is told again.
const SEND_AWAY_AGAIN_AFTER: Duration = Duration::from_secs(5);
const PING_EVERY_TICKS: u64 = 4;

pub struct Proxy {
    uplink: Uplink,
    settings: Settings,
    meter: Box<dyn Meter>,
    rng: fastrand::Rng,
    clients: Slab<Client>,
    sessions: FxHashMap<SessionId, ConnectionId>,
    mirror: Mirror,
    views: Views,
    chunks: Chunks,
    /// The public addresses of the proxies that take clients, as clients were last told them.
    proxies: String,
    uploads: Uploads,
    events: EventStreams,
    schedule: Schedule,
    read_buffer: Vec<u8>,
}

fn is_on_its_way(client: &Client, now: Time) -> bool {
    client.is_playing() && client.sent_away.is_some_and(|at| now - at <= SEND_AWAY_AGAIN_AFTER)
}

impl Proxy {
    pub fn new(
        now: Time,
        identity: Identity,
        coordinators: Vec<Address>,
        settings: Settings,
        meter: Box<dyn Meter>,
    ) -> Self {
        let mut rng = fastrand::Rng::with_seed(!identity.seed);
        Self {
            uplink: Uplink::new(now, Role::Proxy, identity, coordinators),
            settings,
            meter,
            mirror: Mirror::new(None, rng.u64(..)),
            rng,
            clients: Slab::new(),
            sessions: FxHashMap::default(),
            views: Views::default(),
            chunks: Chunks::default(),
            proxies: String::new(),
            uploads: Uploads::default(),
            events: EventStreams::default(),
            schedule: Schedule::default(),
            read_buffer: vec![0; READ_BYTES],
        }
    }

    pub fn clock(&self) -> Option<&GridClock> {
        self.uplink.clock.as_ref()
    }

    pub fn connect(&mut self, now: Time) -> ConnectionId {
        let id = ConnectionId(self.clients.vacant_key());
        self.clients.insert(Client::new(now, id));
        id
    }

    /// Says goodbye to every client. Keep sweeping until [`has_stopped`](Self::has_stopped).
    pub fn stop(&mut self, now: Time) {
        self.clients.iter_mut().for_each(|(_, client)| client.part(now, "the server is shutting down"));
    }

    /// Sends its clients to the other proxies. Keep sweeping until [`has_stopped`](Self::has_stopped).
    pub fn drain(&mut self) {
        self.uplink.member.draining = true;
        self.uplink.report_soon();
    }

    fn other_proxies(&self) -> usize {
        self.uplink
            .topology
            .members_in(Role::Proxy)
            .filter(|(name, proxy)| **name != self.uplink.name && !proxy.draining)
            .count()
    }

    /// Asks some clients to move, if this proxy is draining, or has many and a tenth more than its share.
    fn shed(&mut self, now: Time) {
        let is_draining = self.uplink.member.draining;
        let fair = ((self.uplink.mean_clients as usize).saturating_mul(11) / 10)
            .max(self.settings.session.shed_above as usize);
        if is_draining && self.other_proxies() == 0 {
            return self.clients.iter_mut().for_each(|(_, client)| client.let_go(now));
        } else if !is_draining && (self.clients.len() <= fair || self.other_proxies() == 0) {
            return;
        }
        let is_staying = |client: &&mut Client| client.is_settled() && !is_on_its_way(client, now);
        let staying: Vec<_> = self.clients.iter_mut().map(|(_, client)| client).filter(is_staying).collect();
        let count = if is_draining {
            DRAINED_PER_TICK.max(staying.len() / 40)
        } else {
            SHED_PER_TICK.min(staying.len().saturating_sub(fair))
        };
        for client in staying.into_iter().take(count) {
            client.sent_away = Some(now);
            client.tell(ToClient::GoElsewhere);
        }
    }

    fn announce_proxies(&mut self) {
        let open = self
            .uplink
            .topology
            .members_in(Role::Proxy)
            .filter(|(_, proxy)| !proxy.draining && !proxy.public.is_empty());
        let proxies = open.map(|(_, proxy)| proxy.public.as_str()).collect::<Vec<_>>().join(",");
        if self.proxies != proxies {
            self.clients.iter_mut().for_each(|(_, client)| client.tell(ToClient::Proxies(&proxies)));
            self.proxies = proxies;
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.clients.is_empty()
    }

    /// Reads or writes every socket, if it is time to. Call it after every other input.
    pub fn sweep(&mut self, now: Time, sockets: &mut dyn Sockets) {
        if self.uplink.clock.is_none() {
            // The world is not up yet. Clients try again, here or elsewhere.
            return self.clients.retain(|index, client| {
                sockets.read(ConnectionId(index), &mut self.read_buffer);
                client.let_go(now);
                client.write(now, &[], false, sockets);
                !client.is_finished(now)
            });
        }
        let (Some(clock), Some(rules), Some(due)) = (&self.uplink.clock, self.rules(), self.next_sweep()) else {
            return;
        };
        if due > now {
            return;
        }
        if self.schedule.is_open {
            self.schedule.is_open = false;
            self.write_frames(now, self.schedule.tick, rules, sockets);
        } else {
            self.schedule.open(now, clock, self.clients.len());
            self.read_inputs(now, rules, sockets);
        }
        self.uploads.send(&mut self.uplink);
    }

    fn rules(&self) -> Option<ViewRules> {
        let (view, tick) = (&self.settings.view, self.uplink.clock.as_ref()?.tick_length());
        Some(ViewRules { policy: view.policy, radius: Patch::radius_for(view.distance_m.into()), tick })
    }

    /// `None` while there is nobody to serve.
    fn next_sweep(&self) -> Option<Time> {
        let clock = self.uplink.clock.as_ref().filter(|_| !(self.clients.is_empty() && self.mirror.is_idle()))?;
        Some(self.schedule.deadline(clock, self.clients.len(), self.mirror.has_tick(self.schedule.tick)))
    }

    fn read_inputs(&mut self, now: Time, rules: ViewRules, sockets: &mut dyn Sockets) {
        let limit = self.settings.session.clients_max as usize;
        let world_is_known = self.uplink.topology.version > 0;
        let (world, is_open) = (self.uplink.topology.world, world_is_known && !self.uplink.member.draining);
        // A load balancer may bring back one that was just sent away. It keeps its old connection, and tries again.
        let on_their_way = self.clients.iter().filter(|(_, client)| is_on_its_way(client, now));
        let sent_away: FxHashSet<_> =
            on_their_way.filter_map(|(_, client)| Some(client.session.as_ref()?.id)).collect();
        let mut superseded = Vec::new();
        let mut admit = |connection, ticket: Option<Ticket>| {
            let session = SessionId(ticket.map_or_else(|| self.rng.u64(..), |ticket| ticket.session));
            match ticket {
                _ if !is_open || sent_away.contains(&session) => return Ok(None),
                Some(ticket) if ticket.world != world && ticket.world != 0 => {
                    return Err("the world was restored or replaced; join again".into());
                }
                None | Some(Ticket { world: 0, .. }) if self.sessions.len() >= limit => {
                    return Err(format!("the server is full, at {limit} players"));
                }
                Some(_) if self.sessions.len() >= limit && !self.sessions.contains_key(&session) => return Ok(None),
                _ => superseded.extend(self.sessions.insert(session, connection)),
            }
            Ok(Some(session))
        };
        let mut intake = Intake {
            now,
            tick: self.schedule.tick,
            uploads: &mut self.uploads,
            view_radius: rules.radius,
            admit: &mut admit,
        };
        for (_, client) in &mut self.clients {
            client.read(sockets, &mut self.read_buffer, &mut intake);
            // One that is playing is pursued after its frame, when it is known whether the mirror has it.
            if let (false, Some(session)) = (client.is_playing(), &mut client.session) {
                session.pursue(now, intake.uploads);
            }
        }
        superseded.into_iter().for_each(|ConnectionId(old)| self.clients[old].supersede(now));
    }

    fn write_frames(&mut self, now: Time, tick: Tick, rules: ViewRules, sockets: &mut dyn Sockets) {
        self.announce_proxies();
        self.shed(now);
        self.mirror.publisher().publish(tick);
        self.views.start_tick(now, &self.mirror, rules);
        self.clients.retain(|_, client| {
            let frame = client.compose(now, tick, rules, &mut self.mirror, &mut self.views);
            client.compose_chunks(rules.radius, &mut self.chunks);
            client.write(now, frame, tick.0.is_multiple_of(PING_EVERY_TICKS), sockets);
            let is_connected = client.is_connected();
            if let Some(session) = client.session.as_mut().filter(|session| is_connected || session.is_leaving) {
                session.pursue(now, &mut self.uploads);
            }
            let is_finished = client.is_finished(now);
            if let Some(session) = client.session.as_ref().filter(|_| is_finished) {
                self.sessions.remove(&session.id);
            }
            !is_finished
        });
        self.views.finish_tick(&mut self.mirror, rules);
        self.chunks.finish_tick(now, &mut self.uplink);
        let Uplink { topology, post, .. } = &mut self.uplink;
        self.mirror.maintain(now, tick, topology, |host, subscribe| post.send(host, Message::Subscribe(subscribe)));
        self.views.note_asked(self.mirror.mark());
    }

    fn take_answer(&mut self, now: Time, answer: v1::Answer) -> Option<()> {
        let (session, rules) = (SessionId(answer.session), self.rules()?);
        let client = self.clients.get_mut(self.sessions.get(&session)?.0)?;
        client.take_answer(now, answer.kind?, rules, self.uplink.topology.world, &self.proxies);
        if client.session.is_none() {
            self.sessions.remove(&session);
        }
        Some(())
    }
}

impl Core for Proxy {
    fn handle_packet(&mut self, now: Time, packet: v1::Packet) {
        let topology = packet.topology;
        let (from, messages) = self.uplink.receive(now, packet);
        for message in messages {
            match message {
                Message::Publication(publication) => {
                    if !publication.batches.is_empty() {
                        self.schedule.note_batches(now, Tick(publication.tick));
                    }
                    if let Some((undone, rules)) = self.mirror.receive(now, topology, &publication).zip(self.rules()) {
                        let clients = self.clients.iter_mut().filter(|(_, client)| client.sees(undone, rules.radius));
                        clients.for_each(|(_, client)| client.tell(ToClient::Undone));
                    }
                }
                Message::Answers(batch) => {
                    batch.answers.into_iter().for_each(|answer| _ = self.take_answer(now, answer))
                }
                Message::Chunk(copy) => self.chunks.receive(copy, &self.uplink.topology),
                Message::Events(batch) => {
                    let (events, heard) = self.events.receive(now, batch);
                    self.uplink.post.send(&from, Message::EventsHeard(heard));
                    for (_, client) in &mut self.clients {
                        events.iter().for_each(|event| client.tell(ToClient::Event(event)));
                    }
                }
                _ => {}
            }
        }
    }

    fn handle_timeout(&mut self, now: Time) {
        if self.uplink.next_report() <= now {
            let clients = self.clients.iter().filter(|(_, client)| client.is_connected()).count() as u64;
            self.uplink.report(now, &*self.meter, v1::Report { clients, ..Default::default() });
            self.events.forget_departed(now, &self.uplink.topology);
        }
    }

    fn set_coordinators(&mut self, _: Time, addresses: Vec<Address>) {
        self.uplink.coordinators = addresses;
    }

    fn poll_output(&mut self) -> Option<Output> {
        self.uplink.poll_output()
    }

    fn poll_timeout(&self) -> Time {
        self.next_sweep().map_or(self.uplink.next_report(), |sweep| sweep.min(self.uplink.next_report()))
    }
}
