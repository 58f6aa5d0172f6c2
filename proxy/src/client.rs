//! One client's connection: what it says, and what waits to be written to it.

use crate::chunks::Chunks;
use crate::session::Session;
use crate::uploads::Uploads;
use crate::views::Views;
use crate::{ConnectionId, Sockets};
use bytes::Bytes;
use pvw_feed::frame::{INPUTS_OPEN_MAX, NAME_BYTES_MAX, Ticket, ToClient, ToServer, Welcome, reassemble};
use pvw_feed::{Mirror, ViewRules};
use pvw_proto::v1;
use pvw_proto::v1::answer::Kind as Answer;
use pvw_proto::v1::command::Kind;
use pvw_world::{DVec3, EntityId, GridPoint, Patch, PatchRect, SessionId, Tick, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const HELLO_WAIT: Duration = Duration::from_secs(10);
const JOIN_WAIT: Duration = Duration::from_secs(30);
/// For a goodbye to be written, and for the avatar's cell to confirm that it has gone.
const PARTING_WAIT: Duration = Duration::from_secs(10);
/// With more than this unwritten, a client gets no frames, and then a fresh snapshot in their place.
const FRAME_BACKLOG_BYTES_MAX: usize = 256 << 10;
/// It is dropped once this much more has gathered behind that, or it has taken nothing for this long.
const MESSAGE_BACKLOG_BYTES_MAX: usize = 4 << 20;
/// Clients ping every second. One that has been silent this long has lost its connection, and may resume.
const SILENCE_MAX: Duration = Duration::from_secs(10);
const STALL_MAX: Duration = Duration::from_secs(60);
/// An idle client keeps no more buffer than this.
const SPARE_BYTES_MAX: usize = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Greeting,
    Joining,
    Playing,
    /// A goodbye waits to be written.
    Parting,
    /// The socket is closed. The session may still have to be ended.
    Closed,
}

#[derive(Debug)]
pub(crate) struct Client {
    id: ConnectionId,
    stage: Stage,
    /// For the present stage, or while playing for the socket to take something.
    deadline: Time,
    pub session: Option<Session>,
    unread: Vec<u8>,
    unwritten: Vec<u8>,
    /// What a frame left unwritten, which does not count against the client's messages.
    frame_backlog: usize,
    centre: Option<Patch>,
    /// The centre of the last frame. `None` if it has had none, or has missed one.
    framed: Option<Patch>,
    told_position: Option<GridPoint>,
    heard: Time,
    /// When it was last told to go elsewhere.
    pub sent_away: Option<Time>,
    /// Those that it has asked for, each with the edition that it has been sent.
    chunks: BTreeMap<Patch, u64>,
}

/// What reading a client's messages needs of the proxy.
pub(crate) struct Intake<'a> {
    pub now: Time,
    pub tick: Tick,
    pub uploads: &'a mut Uploads,
    pub view_radius: u32,
    /// Gives this connection its session, or says why not. `None` sends it elsewhere.
    pub admit: &'a mut dyn FnMut(ConnectionId, Option<Ticket>) -> Result<Option<SessionId>, String>,
}

fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
        return Err(format!("a name needs 1 to {NAME_BYTES_MAX} bytes of text, with no control characters"));
    }
    Ok(())
}

impl Client {
    pub fn new(now: Time, id: ConnectionId) -> Self {
        Self {
            id,
            stage: Stage::Greeting,
            deadline: now + HELLO_WAIT,
            session: None,
            unread: Vec::new(),
            unwritten: Vec::new(),
            frame_backlog: 0,
            centre: None,
            framed: None,
            told_position: None,
            heard: now,
            sent_away: None,
            chunks: BTreeMap::new(),
        }
    }

    pub fn is_playing(&self) -> bool {
        self.stage == Stage::Playing
    }

    /// It has had a frame, and so has made this its connection.
    pub fn is_settled(&self) -> bool {
        self.is_playing() && self.framed.is_some()
    }

    pub fn is_connected(&self) -> bool {
        self.stage != Stage::Closed
    }

    pub fn is_finished(&self, now: Time) -> bool {
        self.stage == Stage::Closed
            && (self.session.as_ref().is_none_or(|session| !session.is_leaving) || self.deadline <= now)
    }

    pub fn read(&mut self, sockets: &mut dyn Sockets, buffer: &mut [u8], intake: &mut Intake<'_>) {
        if self.stage == Stage::Closed {
            return;
        }
        match sockets.read(self.id, buffer) {
            None => self.close(intake.now, sockets),
            Some(0) if intake.now - self.heard > SILENCE_MAX && self.is_playing() => self.close(intake.now, sockets),
            // A parting client is still read, since closing a socket with unread bytes would discard the goodbye.
            Some(bytes) if bytes == 0 || self.stage == Stage::Parting => {}
            Some(bytes) => {
                self.heard = intake.now;
                let mut unread = std::mem::take(&mut self.unread);
                match reassemble(&mut unread, &buffer[..bytes], |stream| self.take_messages(stream, intake)) {
                    Ok(()) => self.unread = unread,
                    Err(reason) => self.part(intake.now, &reason),
                }
                self.session.iter_mut().for_each(|session| session.heard = intake.tick);
            }
        }
    }

    /// An error ends the visit, and is the reason that the client is given.
    fn take_messages(&mut self, stream: &mut &[u8], intake: &mut Intake<'_>) -> Result<(), String> {
        if self.stage == Stage::Greeting {
            ToServer::check_opening(stream).map_err(|error| error.to_string())?;
        }
        let mut inputs = 0;
        while let Some(message) = ToServer::read(stream).map_err(|error| error.to_string())? {
            match (message, self.stage, &mut self.session) {
                (ToServer::Hello { name, options, resume, .. }, Stage::Greeting, _) => {
                    check_name(name)?;
                    let Some(id) = (intake.admit)(self.id, resume.map(|(ticket, _)| ticket))? else {
                        self.let_go(intake.now);
                        return Ok(());
                    };
                    self.session = Some(Session::new(id, name, options, resume));
                    (self.stage, self.deadline) = (Stage::Joining, intake.now + JOIN_WAIT);
                }
                (ToServer::Ping, ..) => {}
                (ToServer::WantChunk(at), Stage::Playing, _) => {
                    if self.centre.is_some_and(|centre| centre.distance(at) <= intake.view_radius) {
                        self.chunks.insert(at, 0);
                    }
                }
                (ToServer::Move(movement), Stage::Playing, Some(session)) => {
                    movement.pose().check().map_err(|fault| fault.to_string())?;
                    session.send_movement(movement, intake.uploads);
                }
                (ToServer::Input { number, acknowledged, seen, body }, Stage::Playing, Some(session)) => {
                    inputs += 1;
                    // Any more are repeats, or beyond what the avatar would take.
                    if inputs <= INPUTS_OPEN_MAX {
                        let input =
                            v1::Input { number, acknowledged, seen: seen.0, body: Bytes::copy_from_slice(body) };
                        session.send(Kind::Input(input), intake.uploads);
                    }
                }
                (ToServer::Leave, ..) => return Err("you left".into()),
                _ => return Err("a message came out of turn: say hello once, and wait for the welcome".into()),
            }
        }
        Ok(())
    }

    pub fn tell(&mut self, message: ToClient<'_>) {
        if self.is_playing() {
            message.write(&mut self.unwritten);
        }
    }

    /// Says goodbye, and ends the session.
    pub fn part(&mut self, now: Time, reason: &str) {
        if !matches!(self.stage, Stage::Parting | Stage::Closed) {
            tracing::debug!("{:?} goes: {reason:?}", self.session.as_ref().map_or("", |session| &session.name));
            ToClient::Goodbye(reason).write(&mut self.unwritten);
            (self.stage, self.deadline) = (Stage::Parting, now + PARTING_WAIT);
            self.session.iter_mut().for_each(|session| session.leave(now));
        }
    }

    /// Ends the connection and leaves the session alone, for the client to resume.
    pub fn let_go(&mut self, now: Time) {
        if !matches!(self.stage, Stage::Parting | Stage::Closed) {
            ToClient::GoElsewhere.write(&mut self.unwritten);
            (self.stage, self.deadline) = (Stage::Parting, now + PARTING_WAIT);
        }
    }

    /// It has resumed on another connection.
    pub fn supersede(&mut self, now: Time) {
        self.let_go(now);
        self.session = None;
    }

    fn close(&mut self, now: Time, sockets: &mut dyn Sockets) {
        // One that never had its welcome has no ticket to come back with.
        if let Some(session) = self.session.as_mut().filter(|session| !session.is_admitted() && session.connection == 0)
        {
            session.leave(now);
        }
        (self.stage, self.deadline, self.unwritten) = (Stage::Closed, now + PARTING_WAIT, Vec::new());
        sockets.close(self.id);
    }

    pub fn take_answer(&mut self, now: Time, answer: Answer, rules: ViewRules, world: u64, proxies: &str) {
        let Some(session) = &mut self.session else { return };
        match answer {
            Answer::Found(v1::Found { route: Some(route), position, last_input }) => {
                let position = DVec3::from(position.unwrap_or_default());
                session.found(route, Patch::of(position));
                let ticket = Ticket { world, session: session.id.0 };
                if self.stage == Stage::Joining {
                    (self.stage, self.deadline) = (Stage::Playing, now + STALL_MAX);
                    self.tell(ToClient::Welcome(Welcome {
                        capabilities: 0,
                        entity: EntityId::from_bits(route.entity),
                        position,
                        last_input,
                        tick_us: rules.tick.as_micros() as u64,
                        view_radius: rules.radius,
                        policy: rules.policy.name(),
                        ticket,
                    }));
                    self.tell(ToClient::Proxies(proxies));
                    self.heard = now;
                }
            }
            Answer::Found(_) => {}
            Answer::Route(route) => drop(session.reroute(route)),
            Answer::Applied(number) => self.tell(ToClient::Applied(number)),
            Answer::Outcome(v1::Outcome { number, refused: false, body }) => {
                self.tell(ToClient::Committed { number, reply: &body })
            }
            Answer::Outcome(v1::Outcome { number, body, .. }) => {
                self.tell(ToClient::Refused { number, reason: &String::from_utf8_lossy(&body) });
            }
            Answer::Ended(reason) => {
                self.part(now, &reason);
                self.session = None;
            }
        }
    }

    /// Adds this client's own messages for the tick, and returns the frame that goes behind them.
    pub fn compose<'v>(
        &mut self,
        now: Time,
        tick: Tick,
        rules: ViewRules,
        mirror: &mut Mirror,
        views: &'v mut Views,
    ) -> &'v [u8] {
        let Some(session) = self.session.as_mut().filter(|_| self.stage == Stage::Playing) else { return &[] };
        let position = session.locate(now, mirror);
        self.centre = session.patch.and_then(|patch| views.centre_for(now, self.centre, patch, rules));
        let before = self.framed.take();
        let Some(centre) = self.centre.filter(|_| self.unwritten.len() <= FRAME_BACKLOG_BYTES_MAX) else { return &[] };
        self.framed = Some(centre);
        if before != self.framed {
            self.tell(ToClient::View { centre, fresh: before.is_none() });
        }
        if let Some(position) = position.filter(|&position| self.told_position.replace(position) != Some(position)) {
            self.tell(ToClient::You(position));
        }
        views.frame(tick, before, centre, mirror)
    }

    pub fn sees(&self, rect: PatchRect, radius: u32) -> bool {
        self.centre.is_some_and(|centre| PatchRect::around(centre, radius).intersects(rect))
    }

    /// Adds the chunks that it has asked for and that have changed, as far as it keeps up.
    pub fn compose_chunks(&mut self, radius: u32, chunks: &mut Chunks) {
        let centre = self.centre.filter(|_| self.stage == Stage::Playing);
        self.chunks.retain(|&at, sent| {
            let is_in_view = centre.is_some_and(|centre| centre.distance(at) <= radius);
            if let Some((edition, blocks)) = is_in_view.then(|| chunks.want(at)).flatten()
                && *sent != edition
                && self.unwritten.len() <= FRAME_BACKLOG_BYTES_MAX / 2
            {
                *sent = edition;
                ToClient::Chunk { at, blocks }.write(&mut self.unwritten);
            }
            is_in_view
        });
    }

    /// The tick's one write. With `ping`, a client that would get nothing is shown that the proxy is alive.
    pub fn write(&mut self, now: Time, frame: &[u8], ping: bool, sockets: &mut dyn Sockets) {
        if self.stage == Stage::Closed {
            return;
        }
        if frame.is_empty()
            && self.unwritten.is_empty()
            && matches!(self.stage, Stage::Joining | Stage::Playing)
            && ping
        {
            ToClient::Ping.write(&mut self.unwritten);
        }
        let is_idle = self.unwritten.is_empty() && frame.is_empty();
        let Some(written) = (if is_idle { Some(0) } else { sockets.write(self.id, &self.unwritten, frame) }) else {
            return self.close(now, sockets);
        };
        let own = written.min(self.unwritten.len());
        self.unwritten.drain(..own);
        self.unwritten.extend_from_slice(&frame[written - own..]);
        if !frame.is_empty() {
            self.frame_backlog = self.unwritten.len();
        }
        if self.unwritten.is_empty() {
            self.unwritten.shrink_to(SPARE_BYTES_MAX);
        }
        let is_overdue = self.deadline <= now;
        match self.stage {
            Stage::Parting if self.unwritten.is_empty() || is_overdue => self.close(now, sockets),
            Stage::Playing if self.unwritten.len() > self.frame_backlog + MESSAGE_BACKLOG_BYTES_MAX => {
                self.part(now, "your connection cannot keep up");
            }
            Stage::Playing if written > 0 || is_idle => self.deadline = now + STALL_MAX,
            Stage::Playing if is_overdue => self.part(now, "your connection has stalled"),
            Stage::Joining if is_overdue && self.session.as_ref().is_some_and(|session| session.connection > 0) => {
                self.let_go(now)
            }
            Stage::Joining if is_overdue => self.part(now, "the world did not answer in time; try again"),
            Stage::Greeting if is_overdue => self.part(now, "no hello came in time"),
            _ => {}
        }
    }
}
