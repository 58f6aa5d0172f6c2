//! Routes the proxy's inputs, and sweeps its clients twice a tick.

use crate::client::{Client, Intake};
use crate::events::EventStreams;
use crate::schedule::Schedule;
use crate::uploads::Uploads;
use crate::views::Views;
use crate::{ConnectionId, Sockets};
use pvw_feed::frame::ToClient;
use pvw_feed::{Mirror, ViewRules};
use pvw_proto::{Message, v1};
use pvw_role::{Core, GridClock, Identity, Meter, Output, Settings, Uplink};
use pvw_world::{Address, Patch, Role, SessionId, Tick, Time};
use rustc_hash::FxHashMap;
use slab::Slab;

/// One read of this much a tick is all that a client can send.
const READ_BYTES: usize = 16 << 10;

pub struct Proxy {
    uplink: Uplink,
    settings: Settings,
    meter: Box<dyn Meter>,
    rng: fastrand::Rng,
    clients: Slab<Client>,
    sessions: FxHashMap<SessionId, ConnectionId>,
    mirror: Mirror,
    views: Views,
    uploads: Uploads,
    events: EventStreams,
    schedule: Schedule,
    read_buffer: Vec<u8>,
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

    pub fn has_stopped(&self) -> bool {
        self.clients.is_empty()
    }

    /// Reads or writes every socket, if it is time to. Call it after every other input.
    pub fn sweep(&mut self, now: Time, sockets: &mut dyn Sockets) {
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
            self.read_inputs(now, sockets);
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

    fn read_inputs(&mut self, now: Time, sockets: &mut dyn Sockets) {
        let limit = self.settings.session.clients_max as usize;
        let mut admit = |connection| {
            if self.sessions.len() >= limit {
                return Err(format!("the server is full, at {limit} players"));
            }
            let session = SessionId(self.rng.u64(..));
            self.sessions.insert(session, connection);
            Ok(session)
        };
        let mut intake = Intake { now, uploads: &mut self.uploads, admit: &mut admit };
        for (_, client) in &mut self.clients {
            client.read(sockets, &mut self.read_buffer, &mut intake);
            // One that is playing is pursued after its frame, when it is known whether the mirror has it.
            if let (false, Some(session)) = (client.is_playing(), &mut client.session) {
                session.pursue(now, self.schedule.tick, intake.uploads);
            }
        }
    }

    fn write_frames(&mut self, now: Time, tick: Tick, rules: ViewRules, sockets: &mut dyn Sockets) {
        self.mirror.publisher().publish(tick);
        self.views.start_tick(now, &self.mirror, rules);
        self.clients.retain(|_, client| {
            let frame = client.compose(now, tick, rules, &mut self.mirror, &mut self.views);
            client.write(now, frame, sockets);
            if let Some(session) = &mut client.session {
                session.pursue(now, tick, &mut self.uploads);
            }
            let is_finished = client.is_finished(now);
            if let Some(session) = client.session.as_ref().filter(|_| is_finished) {
                self.sessions.remove(&session.id);
            }
            !is_finished
        });
        self.views.finish_tick(&mut self.mirror, rules);
        let Uplink { topology, post, .. } = &mut self.uplink;
        self.mirror.maintain(now, tick, topology, |host, subscribe| post.send(host, Message::Subscribe(subscribe)));
        self.views.note_asked(self.mirror.mark());
    }

    fn take_answer(&mut self, now: Time, answer: v1::Answer) -> Option<()> {
        let (session, rules) = (SessionId(answer.session), self.rules()?);
        let client = self.clients.get_mut(self.sessions.get(&session)?.0)?;
        client.take_answer(now, answer.kind?, rules);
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
                    self.mirror.receive(now, topology, &publication);
                }
                Message::Answers(batch) => {
                    batch.answers.into_iter().for_each(|answer| _ = self.take_answer(now, answer))
                }
                Message::Events(batch) => {
                    let (events, heard) = self.events.receive(&from, batch);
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
            self.events.forget_departed(&self.uplink.topology);
        }
    }

    fn poll_output(&mut self) -> Option<Output> {
        self.uplink.poll_output()
    }

    fn poll_timeout(&self) -> Time {
        self.next_sweep().map_or(self.uplink.next_report(), |sweep| sweep.min(self.uplink.next_report()))
    }
}
