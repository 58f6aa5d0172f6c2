//! The client's side of the protocol, with no I/O.

mod transport;

use crate::inputs::{Inputs, Outcome};
use crate::links::Links;
use crate::view::{Change, Moment};
use crate::{Error, View};
use pvw_feed::frame::{BODY_BYTES_MAX, FrameError, Ticket, ToClient, ToServer};
use pvw_feed::{Movement, Plan};
use pvw_game::host::{decode, encode};
use pvw_game::{DVec3, EntityId, Game, Pose, Refusal};
use pvw_world::{BlockPos, Chunk, PackedOrientation, Patch};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// With this much unsent, movements are dropped: the next one replaces them anyway.
const MOVEMENT_BACKLOG_BYTES_MAX: usize = 64 << 10;

/// All the messages of one frame together.
const FRAME_BYTES_MAX: usize = 1 << 30;

/// Something that has happened.
#[non_exhaustive]
pub enum Event<G: Game> {
    /// The proxy is full or busy, and this is the client's place in line, from 1. It joins when its turn comes.
    Queued(u64),
    /// The avatar is in the world. Inputs and movements can be sent from now on.
    Joined,
    /// The view is whole for the first time.
    Ready,
    /// An entity has come into the view.
    Spawned(EntityId),
    /// An entity has left the view, or the world.
    Despawned(EntityId),
    /// The inputs up to this number have been carried out. A crash could still undo that.
    Applied(u64),
    /// An input has been carried out, once, and stored.
    Committed {
        /// What [`Session::send`] returned.
        number: u64,
        /// The game's answer.
        reply: G::Reply,
    },
    /// An input changed nothing.
    Refused {
        /// What [`Session::send`] returned.
        number: u64,
        /// The game's reason.
        reason: String,
    },
    /// The game has told everyone.
    Game(G::Event),
    /// The connection was lost, and the client is trying to resume. Inputs wait, and movements are dropped.
    Interrupted,
    /// The visit goes on over a new connection. What the game told everyone meanwhile is not repeated.
    Resumed,
    /// A server has crashed, which may have undone movements and uncommitted inputs in view. The view corrects itself.
    Undone,
    /// The visit is over. This is the last event.
    Disconnected {
        /// Why, for a person.
        reason: String,
    },
}

/// One visit to a world. [`Client`](crate::Client) runs it on a socket.
pub struct Session<G: Game> {
    now: Duration,
    /// The avatar, and where the server last had it.
    avatar: Option<(EntityId, DVec3)>,
    tick_length: Duration,
    /// What the proxy says that the view keeps to.
    plan: Option<Arc<Plan>>,
    is_over: bool,
    last_movement: u64,
    inputs: Inputs,
    view: View,
    keeps_view: bool,
    /// What has come of the next frame's batches, and of its asides.
    pieces: [Vec<u8>; 2],
    fresh_views: u64,
    place_in_line: u64,
    /// When the last frame came, and how many have.
    last_frame: Duration,
    frames: u64,
    received_bytes: u64,
    name: String,
    options: bytes::Bytes,
    /// Its world is zero until the first welcome.
    ticket: Ticket,
    links: Links,
    has_met_proxy: bool,
    /// Until it has met one, it tries this many connections.
    pub(crate) addresses_given: usize,
    is_leaving: bool,
    last_failure: String,
    /// Where the world has said that it may resume.
    proxies: String,
    /// `None` for those that have been asked for.
    chunks: BTreeMap<Patch, Option<Chunk>>,
    events: VecDeque<Event<G>>,
}

impl<G: Game> Session<G> {
    /// The avatar's id, once it has joined.
    pub fn id(&self) -> Option<EntityId> {
        self.avatar.map(|(id, _)| id)
    }

    /// Where the server last had the avatar, once it has joined.
    pub fn position(&self) -> Option<DVec3> {
        self.avatar.map(|(_, position)| position)
    }

    /// All that the client sees.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The time to draw the view at, as of the last pump.
    pub fn moment(&self) -> Moment {
        let ticks_on = self.now.saturating_sub(self.last_frame).div_duration_f64(self.tick_length);
        Moment { tick: self.view.tick(), ticks_on }
    }

    /// The next thing that has happened.
    pub fn poll_event(&mut self) -> Option<Event<G>> {
        self.events.pop_front()
    }

    /// Asks for the avatar to be at `pose`. Only the newest counts and any one may be lost, so call it every tick
    /// until [`position`](Self::position) agrees.
    pub fn move_to(&mut self, pose: Pose) -> Result<(), Error> {
        self.check_joined()?;
        pose.check().map_err(Refusal::from)?;
        if let Some(link) = self.links.current.as_mut().filter(|link| link.outgoing.len() <= MOVEMENT_BACKLOG_BYTES_MAX)
        {
            self.last_movement = self.last_movement.saturating_add(1);
            let (number, orientation) = (self.last_movement, PackedOrientation::pack(pose.orientation));
            ToServer::Move(Movement { number, position: pose.position, orientation }).write(&mut link.outgoing);
        }
        Ok(())
    }

    /// Sends an input of at most 60 KiB, and returns its number. Inputs take effect once each, in order.
    pub fn send(&mut self, input: &G::Input) -> Result<u64, Error> {
        self.check_joined()?;
        let (seen, body) = (pvw_world::Tick(self.view.tick()), encode("the input", input, BODY_BYTES_MAX)?);
        let mut unsent = Vec::new();
        self.inputs
            .send(self.now, seen, body, self.links.current.as_mut().map_or(&mut unsent, |link| &mut link.outgoing))
            .ok_or(Error::Busy)
    }

    /// A block in view, or `None` until its chunk has come. The first look asks for the chunk, which is then kept
    /// current for as long as it is in view.
    pub fn block(&mut self, position: [i64; 3]) -> Result<Option<&str>, Error> {
        let BlockPos { chunk, index } = BlockPos::new(position).map_err(Refusal::from)?;
        let radius = self.plan.as_ref().filter(|_| self.frames > 0).ok_or(Error::NotJoined)?.radius();
        if self.view.centre().distance(chunk) > radius {
            return Err(Refusal::from("that block is out of view").into());
        }
        let Some(link) = &mut self.links.current else { return Ok(None) };
        let held = self.chunks.entry(chunk).or_insert_with(|| {
            ToServer::WantChunk(chunk).write(&mut link.outgoing);
            None
        });
        Ok(held.as_ref().map(|blocks| blocks.get(index)))
    }

    /// How many inputs have no outcome yet.
    pub fn open_inputs(&self) -> usize {
        self.inputs.open()
    }

    /// Ends the visit. An input that has no outcome yet may or may not take effect.
    pub fn leave(&mut self) {
        self.is_leaving = true;
        self.links.all().for_each(|link| ToServer::Leave.write(&mut link.outgoing));
        if self.links.all().next().is_none() {
            self.end("you left");
        }
    }

    fn check_joined(&self) -> Result<(), Error> {
        if self.avatar.is_some() && !self.is_over { Ok(()) } else { Err(Error::NotJoined) }
    }

    fn resume(&mut self) {
        self.links.promote();
        self.inputs.resend_soon();
        self.chunks.clear();
        self.events.push_back(Event::Resumed);
    }

    fn take(&mut self, link: u64, message: ToClient<'_>) -> Result<(), String> {
        let is_current = self.links.is_current(link);
        match message {
            ToClient::Ping => {}
            ToClient::GoElsewhere if is_current => self.links.is_moving = true,
            ToClient::GoElsewhere => self.lose(link, "the proxy takes no clients now"),
            ToClient::Proxies(addresses) => self.proxies = addresses.into(),
            // The old connection serves until the new one has a view.
            ToClient::Welcome(_) if self.avatar.is_some() => {}
            ToClient::Event(_) | ToClient::Undone if !is_current => {}
            ToClient::Undone => self.events.push_back(Event::Undone),
            ToClient::Chunk { at, blocks } => {
                if let Some(held) = self.chunks.get_mut(&at) {
                    *held = Some(Chunk::from_bytes(blocks).ok_or("a chunk is malformed")?);
                }
            }
            ToClient::Welcome(welcome) => {
                self.tick_length = Duration::from_micros(welcome.tick_us.max(1));
                self.avatar = Some((welcome.entity, welcome.position));
                (self.inputs.finished, self.last_movement) = (welcome.last_input, welcome.last_input);
                self.ticket = welcome.ticket;
                self.links.promote();
                self.events.push_back(Event::Joined);
            }
            ToClient::View { centre, fresh } => {
                if !is_current {
                    self.resume();
                }
                self.view.recentre(centre, fresh);
                self.pieces.iter_mut().for_each(Vec::clear);
                self.fresh_views += u64::from(fresh);
                // A request that crossed this message may have been out of view when it came, so it is made again.
                let radius = self.plan.as_ref().map_or(0, |plan| plan.radius());
                self.chunks.retain(|&at, held| held.is_some() && !fresh && centre.distance(at) <= radius);
            }
            ToClient::You(point) => self.avatar.iter_mut().for_each(|(_, position)| *position = point.metres()),
            ToClient::Bounds(plan) => self.plan = Some(Plan::from_bytes(plan).map_err(malformed)?.into()),
            ToClient::Part(piece) => self.keep_piece(0, piece)?,
            ToClient::Asides(piece) => self.keep_piece(1, piece)?,
            ToClient::Frame { tick, batches } => self.take_frame(tick, if self.keeps_view { batches } else { &[] })?,
            ToClient::Queued(place) => {
                self.links.note_progress(self.now);
                self.events.extend(
                    (std::mem::replace(&mut self.place_in_line, place) != place).then_some(Event::Queued(place)),
                );
            }
            ToClient::Applied(number) => self.events.push_back(Event::Applied(number)),
            ToClient::Committed { number, reply } => self.settle(number, Ok(reply.into()))?,
            ToClient::Refused { number, reason } => self.settle(number, Err(reason.into()))?,
            ToClient::Event(event) => self.events.push_back(Event::Game(decode("an event", event).map_err(mismatch)?)),
            ToClient::Goodbye(reason) => return Err(reason.into()),
        }
        Ok(())
    }

    fn keep_piece(&mut self, which: usize, piece: &[u8]) -> Result<(), String> {
        if self.pieces[which].len() + piece.len() > FRAME_BYTES_MAX {
            return Err(format!("a frame is over the limit of {FRAME_BYTES_MAX} bytes"));
        }
        self.pieces[which].extend_from_slice(if self.keeps_view { piece } else { &[] });
        Ok(())
    }

    fn take_frame(&mut self, tick: pvw_world::Tick, last_piece: &[u8]) -> Result<(), String> {
        let [earlier, asides] = &mut self.pieces;
        let mut whole = std::mem::take(earlier);
        let batches = if whole.is_empty() {
            last_piece
        } else {
            whole.extend_from_slice(last_piece);
            &whole
        };
        let changes = self.view.apply(tick, batches, asides, self.avatar).map_err(malformed)?;
        asides.clear();
        self.events.extend(changes.map(|change| match change {
            Change::Spawned(id) => Event::Spawned(id),
            Change::Despawned(id) => Event::Despawned(id),
        }));
        self.events.extend((self.frames == 0).then_some(Event::Ready));
        (self.last_frame, self.frames) = (self.now, self.frames + 1);
        Ok(())
    }

    fn settle(&mut self, number: u64, outcome: Outcome) -> Result<(), String> {
        self.inputs.settle(number, outcome);
        while let Some((number, outcome)) = self.inputs.poll_outcome(self.now) {
            self.events.push_back(match outcome {
                Ok(reply) => Event::Committed { number, reply: decode("a reply", &reply).map_err(mismatch)? },
                Err(reason) => Event::Refused { number, reason },
            });
        }
        Ok(())
    }
}

fn malformed(fault: pvw_feed::Malformed) -> String {
    FrameError::from(fault).to_string()
}

fn mismatch(cause: Refusal) -> String {
    format!("{cause}; is this client for another game?")
}

/// For transports, the simulator and the benchmark. Internal to pvw, and not kept compatible.
#[doc(hidden)]
impl<G: Game> Session<G> {
    /// `visit` must be random. It makes every try at joining one session, so a late try cannot unseat a later one.
    pub fn new(name: &str, options: &G::Join, visit: u64) -> Result<Self, Error> {
        Ok(Self {
            now: Duration::ZERO,
            avatar: None,
            tick_length: Duration::MAX,
            plan: None,
            is_over: false,
            last_movement: 0,
            inputs: Inputs::default(),
            view: View::default(),
            keeps_view: true,
            pieces: Default::default(),
            fresh_views: 0,
            place_in_line: 0,
            last_frame: Duration::ZERO,
            frames: 0,
            received_bytes: 0,
            name: name.into(),
            options: encode("the join", options, BODY_BYTES_MAX)?,
            ticket: Ticket { world: 0, session: visit },
            links: Links::new(visit),
            has_met_proxy: false,
            addresses_given: 1,
            is_leaving: false,
            last_failure: String::new(),
            proxies: String::new(),
            chunks: BTreeMap::new(),
            events: VecDeque::new(),
        })
    }

    /// Reads frames without decoding their batches, which makes a bot cheap.
    pub fn skip_view(&mut self) {
        self.keeps_view = false;
    }

    pub fn plan(&self) -> Option<&Arc<Plan>> {
        self.plan.as_ref()
    }

    pub fn tick_length(&self) -> Duration {
        self.tick_length
    }

    /// It rises whenever the client may have missed frames.
    pub fn fresh_views(&self) -> u64 {
        self.fresh_views
    }

    /// Frames and bytes so far.
    pub fn traffic(&self) -> (u64, u64) {
        (self.frames, self.received_bytes)
    }
}
