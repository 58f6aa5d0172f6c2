//! One client's connection, from its hello to its goodbye.

use crate::application::{Application, check_name};
use crate::blobs::Blobs;
use crate::clients::{Scratch, Sweep};
use crate::errands::Errands;
use crate::front_end::Interpreted;
use crate::outflow::Outflow;
use crate::pace::Pace;
use crate::pins::Pins;
use crate::private::Disclosures;
use crate::session::Session;
use crate::sockets::Transfer;
use crate::uploads::Uploads;
use crate::viewer::Viewer;
use crate::windows::{Outside, Standpoint, Windows};
use crate::{ConnectionId, Sockets};
use bytes::Bytes;
use pvw_feed::frame::{
    FrameError, INPUTS_OPEN_MAX, NAME_BYTES_MAX, OBSERVES, Ticket, ToClient, ToServer, Welcome, read_camera_space,
};
use pvw_feed::frame::{SUMMARIES, read_camera_options, read_pass, reassemble};
use pvw_feed::{Course, Found, Mirror};
use pvw_proto::v1;
use pvw_proto::v1::answer::Kind as Answer;
use pvw_proto::v1::command::Kind;
use pvw_role::ThingCopies;
use pvw_role::stories::Story;
use pvw_world::{DVec3, EntityId, Patch, PatchRect, Pose, SessionId, SpaceId, Spaces, Tick, Time};
use std::time::Duration;

const HELLO_WAIT: Duration = Duration::from_secs(10);
const JOIN_WAIT: Duration = Duration::from_secs(30);
/// For a goodbye to be written, and for the avatar's cell to confirm that it has gone.
const PARTING_WAIT: Duration = Duration::from_secs(10);
/// Clients ping every second. One that has been silent this long has lost its connection, and may resume.
const SILENCE_MAX: Duration = Duration::from_secs(10);
/// One whose socket has taken nothing for this long is dropped.
const STALL_MAX: Duration = Duration::from_secs(60);
/// A client that was told to go and is still here is told again.
const SEND_AWAY_AGAIN_AFTER: Duration = Duration::from_secs(5);
const PING_EVERY_TICKS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Greeting,
    Queued,
    Joining,
    Playing,
    /// A goodbye waits to be written.
    Parting,
    /// The socket is closed. The session may still have to be ended.
    Closed,
}

#[derive(Debug)]
pub(crate) struct Client {
    pub id: ConnectionId,
    stage: Stage,
    /// For the present stage, or while queued or playing for the socket to take something.
    deadline: Time,
    heard: Time,
    pace: Pace,
    application: Option<Box<Application>>,
    /// From when it is let in until its welcome.
    trace: Option<Box<tracing::Span>>,
    pub session: Option<Session>,
    unread: Vec<u8>,
    out: Outflow,
    pub viewer: Viewer,
    errands: Option<Box<Errands>>,
    windows: Option<Box<Windows>>,
    pub interpreted: Option<Box<Interpreted>>,
    /// When it was last told to go elsewhere.
    sent_away: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    /// What the inspector shows.
    pub pass: Option<u64>,
    /// One message's share of `session.messages_per_s`.
    pub message_cost: Duration,
}

/// What reading a client's messages needs of the proxy.
pub(crate) struct Intake<'a> {
    pub now: Time,
    pub tick: Tick,
    pub rules: Rules,
    pub uploads: &'a mut Uploads,
    /// The connections that have said hello.
    pub knocks: &'a mut Vec<ConnectionId>,
}

/// What all clients read, at the same time, while a tick is written.
pub(crate) struct Scene<'a> {
    pub tick: Tick,
    pub mirror: &'a Mirror,
    pub frames: &'a [u8],
    pub pins: &'a Pins,
    pub disclosures: Disclosures<'a>,
}

/// What every welcome says.
pub(crate) struct Terms<'a> {
    pub world: u64,
    pub tick: Duration,
    pub view_radius: u32,
    pub proxies: &'a str,
    pub summaries_for_clients: bool,
    pub summaries_for_envoys: bool,
}

impl Terms<'_> {
    fn offers_summaries(&self, session: &Session) -> bool {
        if session.is_envoy() {
            self.summaries_for_envoys
        } else {
            self.summaries_for_clients || session.is_inspector()
        }
    }
}

impl Client {
    pub fn new(now: Time, id: ConnectionId) -> Self {
        let (pace, application, trace, session, unread, out, viewer, errands, sent_away) = Default::default();
        let (stage, deadline) = (Stage::Greeting, now + HELLO_WAIT);
        Self {
            id,
            stage,
            deadline,
            heard: now,
            pace,
            application,
            trace,
            session,
            unread,
            out,
            viewer,
            errands,
            windows: None,
            interpreted: None,
            sent_away,
        }
    }

    fn is_playing(&self) -> bool {
        self.stage == Stage::Playing
    }

    pub fn is_queued(&self) -> bool {
        self.stage == Stage::Queued
    }

    /// It has had a frame, and so has made this its connection.
    pub fn is_settled(&self) -> bool {
        self.is_playing() && self.viewer.has_frame()
    }

    pub fn is_on_its_way(&self, now: Time) -> bool {
        self.is_playing() && self.sent_away.is_some_and(|at| now - at <= SEND_AWAY_AGAIN_AFTER)
    }

    pub fn is_connected(&self) -> bool {
        self.stage != Stage::Closed
    }

    pub fn is_behind(&self) -> bool {
        self.out.is_behind()
    }

    pub fn is_finished(&self, now: Time) -> bool {
        self.stage == Stage::Closed
            && (self.session.as_ref().is_none_or(|session| !session.is_leaving) || self.deadline <= now)
    }

    pub fn sees(&self, space: SpaceId, rect: PatchRect) -> bool {
        self.viewer.space == space && self.viewer.sees(rect)
    }

    /// `None` if the connection has ended.
    pub fn settle_read(&mut self, bytes: Option<&[u8]>, intake: &mut Intake<'_>, sockets: &mut dyn Sockets) {
        let now = intake.now;
        match bytes {
            _ if self.stage == Stage::Closed => {}
            None => self.close(now, sockets),
            Some([]) if now - self.heard > SILENCE_MAX && (self.is_playing() || self.is_queued()) => {
                self.close(now, sockets)
            }
            // A parting client is still read, since closing a socket with unread bytes would discard the goodbye.
            Some(_) if self.stage == Stage::Parting => {}
            Some(bytes) if let Some(foreign) = &mut self.interpreted => {
                let mut messages = Vec::new();
                self.heard = if bytes.is_empty() { self.heard } else { now };
                match foreign.interpreter.hear(now, bytes, &mut messages) {
                    Ok(()) if bytes.is_empty() && messages.is_empty() => {}
                    Ok(()) => self.take(&messages, intake),
                    Err(reason) => self.part(now, &reason),
                }
            }
            Some([]) => {}
            Some(bytes) => {
                self.heard = now;
                self.take(bytes, intake)
            }
        }
    }

    fn take(&mut self, bytes: &[u8], intake: &mut Intake<'_>) {
        let mut unread = std::mem::take(&mut self.unread);
        match reassemble(&mut unread, bytes, |stream| self.take_messages(stream, intake)) {
            Ok(()) => self.unread = unread,
            Err(reason) => self.part(intake.now, &reason),
        }
        let applied = self.application.as_mut().map(|application| &mut application.session);
        self.session.as_mut().or(applied).into_iter().for_each(|session| session.heard = intake.tick);
    }

    /// An error ends the visit, and is the reason that the client is given.
    fn take_messages(&mut self, stream: &mut &[u8], intake: &mut Intake<'_>) -> Result<(), String> {
        if self.stage == Stage::Greeting {
            ToServer::check_opening(stream).map_err(|error| error.to_string())?;
        }
        let (mut inputs, mut course) = (0, None);
        while let Some(message) = ToServer::read(stream).map_err(|error| error.to_string())? {
            self.pace.charge(intake.now, intake.rules.message_cost);
            match (message, self.stage, &mut self.session) {
                (ToServer::WantSummary(outlook), Stage::Playing, _) => self.viewer.lookout().ask(outlook),
                (ToServer::Leave, ..) => return Err("you left".into()),
                (.., Some(session)) if session.is_envoy() => {}
                (ToServer::Move(movement), Stage::Playing, Some(session)) => {
                    Pose::at(movement.position).check().map_err(|fault| fault.to_string())?;
                    session.send_movement(movement, intake.uploads);
                }
                (ToServer::Hello { capabilities, name, options, resume, token, papers }, Stage::Greeting, _) => {
                    check_name(name)?;
                    let ticket = resume.map(|(ticket, _)| ticket).unwrap_or_default();
                    let mut session = Session::new(SessionId(ticket.session), name, options, resume);
                    if capabilities & OBSERVES != 0 {
                        let camera = read_camera_options(options).map_err(|it| FrameError::from(it).to_string())?;
                        Pose::at(camera).check().map_err(|fault| fault.to_string())?;
                        let pass = intake.rules.pass;
                        session = session.into_observer(camera, pass.is_some() && read_pass(options) == pass);
                        session.bound_for = read_camera_space(options).map(Into::into);
                    }
                    (self.stage, self.deadline) = (Stage::Queued, intake.now + STALL_MAX);
                    self.application = Some(
                        Application { ticket, session, token: token.into(), papers: papers.into(), check: None }.into(),
                    );
                    intake.knocks.push(self.id);
                }
                (ToServer::Ping, ..) => {}
                (ToServer::WantChunk(at), Stage::Playing, _) => self.viewer.terrain().want_chunk(at)?,
                (ToServer::WantLand(radius), Stage::Playing, _) => self.viewer.terrain().want_all(radius),
                (ToServer::Visit(space), Stage::Playing, Some(session)) => {
                    session.camera.as_mut().ok_or("only an observer can choose its space")?.follows = None;
                    session.bound_for = Some(space[..space.floor_char_boundary(NAME_BYTES_MAX + 1)].into());
                }
                (ToServer::Look { window, parent, entity, close_up, land }, Stage::Playing, _) => {
                    self.windows.get_or_insert_default().open([window, parent], entity, close_up, land)?
                }
                (ToServer::CloseWindow(window), Stage::Playing, _) => {
                    self.windows.iter_mut().for_each(|all| all.close(window))
                }
                (ToServer::Follow(entity), Stage::Playing, Some(Session { camera, .. })) => {
                    camera.as_mut().ok_or("only an observer can follow an entity")?.follows = entity
                }
                (ToServer::Input { .. }, Stage::Playing, Some(Session { camera: Some(_), .. })) => {
                    return Err("an observer has no avatar, and so can send no inputs".into());
                }
                (ToServer::WatchThing(path, is_wanted), Stage::Playing, _) => {
                    self.errands.get_or_insert_default().watch(path, is_wanted)?
                }
                (ToServer::WantBlob(id), Stage::Playing, _) => self.errands.get_or_insert_default().fetch(id)?,
                (ToServer::Steer(entity, bytes), Stage::Playing, _) => {
                    Course::from_bytes(bytes).map_err(|fault| FrameError::from(fault).to_string())?;
                    course = Some((entity, bytes));
                }
                (ToServer::Input { number, acknowledged, seen, lag, body }, Stage::Playing, Some(session)) => {
                    inputs += 1;
                    // Any more are repeats, or beyond what the avatar would take.
                    if inputs <= INPUTS_OPEN_MAX {
                        let input =
                            v1::Input { number, acknowledged, seen: seen.0, lag, body: Bytes::copy_from_slice(body) };
                        session.send(Kind::Input(input), intake.uploads);
                    }
                }
                _ => return Err("a message came out of turn: say hello once, and wait for the welcome".into()),
            }
        }
        self.session
            .iter()
            .zip(course)
            .for_each(|(session, (entity, bytes))| session.steer(entity, bytes, intake.uploads));
        Ok(())
    }

    /// While it waits to be let in. Both parts of its ticket are zero if it sent none.
    pub fn application(&mut self) -> Option<&mut Application> {
        self.application.as_deref_mut().filter(|_| self.stage == Stage::Queued)
    }

    /// The session that it has or asks for.
    pub fn claim(&self) -> Option<&Session> {
        self.session.as_ref().or(self.application.as_ref().map(|application| &application.session))
    }

    /// Begins its session, if it is still waiting for that.
    pub fn admit(
        &mut self,
        now: Time,
        world: u64,
        rng: &mut fastrand::Rng,
        uploads: &mut Uploads,
    ) -> Option<SessionId> {
        let Application { mut session, ticket, .. } = *self.application.take().filter(|_| self.is_queued())?;
        if session.id == SessionId::default() {
            session.id = SessionId(rng.u64(1..));
        }
        (self.stage, self.deadline) = (Stage::Joining, now + JOIN_WAIT);
        if ticket.world == 0 {
            self.trace = Story::join(&session.name, session.id).begin(world, "join");
        }
        session.pursue(now, uploads);
        Some(self.session.insert(session).id)
    }

    pub fn tell_place(&mut self, place: u64) {
        if self.is_queued() && self.out.is_empty() {
            self.out.tell(ToClient::Queued(place));
        }
    }

    pub fn tell(&mut self, message: ToClient<'_>) {
        if self.is_playing() {
            self.out.tell(message);
        }
    }

    pub fn pass_on(&mut self, event: &v1::Event) {
        if self.session.as_ref().is_some_and(|session| session.is_told(event)) {
            self.tell(ToClient::Event(&event.body));
        }
    }

    /// Says goodbye, and ends the session.
    pub fn part(&mut self, now: Time, reason: &str) {
        if !matches!(self.stage, Stage::Parting | Stage::Closed) {
            tracing::debug!("{:?} goes: {reason:?}", self.session.as_ref().map_or("", |session| &session.name));
            self.out.tell(ToClient::Goodbye(reason));
            (self.stage, self.deadline) = (Stage::Parting, now + PARTING_WAIT);
            self.session.iter_mut().for_each(|session| session.leave(now));
        }
    }

    /// Asks it to move, and serves it meanwhile.
    pub fn send_away(&mut self, now: Time) {
        if self.interpreted.is_some() {
            return self.part(now, "this proxy is stopping; join again");
        }
        self.sent_away = Some(now);
        self.tell(ToClient::GoElsewhere);
    }

    /// Ends the connection and leaves the session alone, for the client to resume.
    pub fn let_go(&mut self, now: Time) {
        if !matches!(self.stage, Stage::Parting | Stage::Closed) {
            self.out.tell(ToClient::GoElsewhere);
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
        let cannot_resume = |it: &&mut Session| self.interpreted.is_some() || (!it.is_admitted() && it.connection == 0);
        if let Some(session) = self.session.as_mut().filter(cannot_resume) {
            session.leave(now);
        }
        (self.stage, self.deadline, self.out) = (Stage::Closed, now + PARTING_WAIT, Outflow::default());
        sockets.close(self.id);
    }

    fn welcome(&mut self, now: Time, (entity, position): (EntityId, DVec3), last_input: u64, terms: &Terms<'_>) {
        let Some(session) = self.session.as_ref().filter(|_| self.stage == Stage::Joining) else { return };
        let offered = if terms.offers_summaries(session) { SUMMARIES } else { 0 };
        let welcome = Welcome {
            capabilities: offered | if session.camera.is_some() { OBSERVES } else { 0 },
            entity,
            position,
            last_input,
            tick_us: terms.tick.as_micros() as u64,
            view_radius: terms.view_radius,
            ticket: Ticket { world: terms.world, session: session.id.0 },
        };
        (self.stage, self.deadline, self.heard) = (Stage::Playing, now + STALL_MAX, now);
        self.trace = None;
        self.tell(ToClient::Welcome(welcome));
        self.tell(ToClient::Proxies(terms.proxies));
    }

    /// If it is an observer that has just been admitted. It waits for no cell.
    pub fn welcome_observer(&mut self, now: Time, is_allowed: bool, terms: &Terms<'_>) {
        match self.session.as_ref().and_then(|session| session.camera) {
            Some(camera) if is_allowed || camera.is_inspector || camera.is_envoy => {
                self.welcome(now, (EntityId::default(), camera.point.metres()), 0, terms)
            }
            Some(_) => self.part(now, "this world takes no observers; its operator can set session.observers"),
            None => {}
        }
    }

    pub fn take_answer(&mut self, now: Time, answer: Answer, terms: &Terms<'_>) {
        let Some(session) = &mut self.session else { return };
        match answer {
            Answer::Found(v1::Found { route: Some(route), position, last_input, space }) => {
                let position = DVec3::from(position.unwrap_or_default());
                session.found(route, SpaceId(space), Patch::of(position));
                self.welcome(now, (EntityId::from_bits(route.entity), position), last_input, terms);
            }
            Answer::Found(_) => {}
            Answer::TurnedBack(reason) => self.tell(ToClient::TurnedBack(&reason)),
            Answer::Departed(papers) => {
                self.part(
                    now,
                    &format!("your avatar is in the cluster {:?}, which this one no longer lists", papers.to),
                );
                self.session = None;
            }
            Answer::Route(route) => drop(session.reroute(route)),
            Answer::Applied(number) => self.tell(ToClient::Applied(number)),
            Answer::Outcome(v1::Outcome { number, refused: false, body }) => {
                self.tell(ToClient::Committed { number, reply: &body })
            }
            Answer::Outcome(v1::Outcome { number, body, .. }) => {
                self.tell(ToClient::Refused { number, reason: &String::from_utf8_lossy(&body) });
            }
            Answer::Stepped(v1::Stepped { entity, pose }) => {
                let (entity, pose) = (EntityId::from_bits(entity), pose.unwrap_or_default());
                self.tell(ToClient::Stepped { entity, number: pose.movement, pose: pose.to_pose() });
            }
            Answer::Redirected(address) => {
                self.out.tell(ToClient::Redirect(&address));
                self.part(now, &format!("join the world at {address} instead"));
                self.session = None;
            }
            Answer::Ended(reason) => {
                self.part(now, &reason);
                self.session = None;
            }
        }
    }

    pub fn send_abroad(&mut self, now: Time, address: &str, papers: &[u8]) {
        self.out.tell(ToClient::Papers { address, papers });
        self.part(now, &format!("your avatar is in the world at {address}"));
        self.session = None;
    }

    /// Turns its view to the space that it is in now, and returns that.
    #[inline]
    pub fn choose_space(&mut self, spaces: &Spaces) -> SpaceId {
        if let Some(session) = self.session.as_mut().filter(|_| self.stage == Stage::Playing) {
            if let Err(reason) = session.choose_space(spaces) {
                self.out.tell(ToClient::TurnedBack(&reason));
            }
            self.viewer.enter(session.space, &mut self.out);
        }
        self.viewer.space
    }

    pub fn avatar(&self) -> Option<EntityId> {
        self.session.as_ref()?.avatar()
    }

    /// `found` is what the mirror has of its avatar.
    pub fn aim(&mut self, found: Option<Found>, world: &mut Outside<'_>, terms: &Terms<'_>) {
        let (viewer, out, space) =
            (&mut self.viewer, &mut self.out, self.session.as_ref().map(|session| session.space));
        let Some(session) = self.session.as_mut().filter(|_| self.stage == Stage::Playing) else {
            return *viewer = Viewer::default();
        };
        let Some(stage) = &mut world.sceneries.stage(viewer.space, world.topology) else {
            return viewer.look_away(out);
        };
        if !session.is_envoy() {
            viewer.aim(session, found, stage, out);
        }
        if let Some(patch) = session.patch.or(session.is_envoy().then(Patch::default))
            && terms.offers_summaries(session)
        {
            viewer.look_far(patch, stage, out);
        }
        if let Some(windows) = &mut self.windows {
            let own = space.zip(session.position()).zip(viewer.rect());
            windows.run(own.map(|((space, position), view)| Standpoint { space, position, view }), world, out);
        }
    }

    pub fn run_errands(&mut self, now: Time, things: &mut ThingCopies, blobs: &mut Blobs) {
        if let Some(errands) = self.errands.as_mut().filter(|_| self.stage == Stage::Playing) {
            errands.run(now, things, blobs, &mut self.out);
        }
    }

    /// Repeats whatever it has had no answer to.
    pub fn pursue(&mut self, now: Time, uploads: &mut Uploads) {
        let is_connected = self.is_connected();
        if let Some(session) = self.session.as_mut().filter(|session| is_connected || session.is_leaving) {
            session.pursue(now, uploads);
        }
    }

    fn frame<'a>(&self, sweep: &Sweep<'a>) -> &'a [u8] {
        self.scene(sweep)
            .filter(|_| self.interpreted.is_none())
            .map_or(&[], |scene| &scene.frames[self.viewer.frame.clone()])
    }

    fn scene<'a>(&self, sweep: &Sweep<'a>) -> Option<&'a Scene<'a>> {
        sweep.scenes?.get(&self.viewer.space)
    }

    pub fn prepare<'a>(&'a mut self, sweep: &Sweep<'a>, scratch: &mut Scratch) -> Transfer<'a> {
        let (connection, reads) = (self.id, self.is_connected() && self.pace.allows_reading(sweep));
        if !(sweep.writes && self.is_connected()) {
            return Transfer { connection, reads, own: &[], shared: &[] };
        }
        let shared = self.frame(sweep);
        if sweep.scenes.is_some() {
            self.scene(sweep).into_iter().for_each(|scene| self.viewer.add_asides(scene, scratch, &mut self.out));
            let is_waiting = matches!(self.stage, Stage::Queued | Stage::Joining | Stage::Playing) && shared.is_empty();
            if is_waiting && self.out.is_empty() && sweep.tick.0.is_multiple_of(PING_EVERY_TICKS) {
                self.out.tell(ToClient::Ping);
            }
        }
        Transfer { connection, reads, own: if self.interpreted.is_none() { self.out.unsent() } else { &[] }, shared }
    }

    /// In place of a transfer's write, if it has an interpreter. Gives the bytes of its messages that have gone.
    pub fn write_interpreted(
        &mut self,
        now: Time,
        said: &mut Vec<u8>,
        sent: &mut usize,
        sockets: &mut dyn Sockets,
    ) -> Option<usize> {
        let (Some(foreign), false) = (&mut self.interpreted, self.stage == Stage::Closed) else { return Some(0) };
        let [taken, written] =
            foreign.write((now, self.id), (self.out.unsent(), self.viewer.views()[0]), said, sockets)?;
        *sent += written;
        Some(taken)
    }

    /// `None` if the connection has ended.
    pub fn settle_write(&mut self, sweep: &Sweep<'_>, written: Option<usize>, sockets: &mut dyn Sockets) {
        let now = sweep.now;
        if self.stage == Stage::Closed {
            return;
        }
        let Some(written) = written else { return self.close(now, sockets) };
        self.out.settle(now, self.frame(sweep), written);
        let is_overdue = self.deadline <= now;
        let is_all_sent = self.out.is_empty() && self.interpreted.as_ref().is_none_or(|it| it.unsent.is_empty());
        match self.stage {
            Stage::Parting if is_overdue || (is_all_sent && sockets.flush(self.id)) => self.close(now, sockets),
            Stage::Playing if self.out.is_hopeless() => self.part(now, "your connection cannot keep up"),
            Stage::Playing | Stage::Queued if written > 0 || self.out.is_empty() => self.deadline = now + STALL_MAX,
            Stage::Playing | Stage::Queued if is_overdue => self.part(now, "your connection has stalled"),
            Stage::Joining if is_overdue && self.session.as_ref().is_some_and(|session| session.connection > 0) => {
                self.let_go(now)
            }
            Stage::Joining if is_overdue => self.part(now, "the world did not answer in time; try again"),
            Stage::Greeting if is_overdue => self.part(now, "no hello came in time"),
            _ => {}
        }
    }
}
