//! The messages between a client and a proxy. `docs/protocol.md` specifies them.

use crate::Movement;
use crate::wire::{CUT_SHORT, Cursor, Malformed, Put};
use pvw_world::{DVec3, EntityId, GridPoint, Patch, Tick};

pub const VERSION: u64 = 1;
pub const CLIENT_MESSAGE_BYTES_MAX: usize = 64 << 10;
pub const SERVER_MESSAGE_BYTES_MAX: usize = 64 << 20;
/// A frame's batches, and its asides, are cut into messages of at most this much.
pub const PIECE_BYTES_MAX: usize = 64 << 10;
/// What fits in a message beside an input's numbers, or a name.
pub const BODY_BYTES_MAX: usize = 60 << 10;
pub const NAME_BYTES_MAX: usize = 64;
/// Inputs that may be waiting for their outcome.
pub const INPUTS_OPEN_MAX: u64 = 256;

const MARK: &[u8] = b"pvw";
/// In a message's kind: a later one of the same kind makes it needless.
const REPLACEABLE: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a message of {bytes} bytes is over the limit of {limit}")]
    Oversized { bytes: u64, limit: usize },
    #[error("a message is malformed: {0}")]
    Malformed(#[from] Malformed),
    #[error("this is not the pvw client protocol; check the address and the port")]
    Foreign,
    #[error("the client speaks protocol version {0}, but this server speaks version {VERSION}; use a matching client")]
    Version(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToServer<'a> {
    /// With a ticket it resumes a session, on a connection that has a higher number than any before.
    Hello {
        capabilities: u64,
        name: &'a str,
        options: &'a [u8],
        resume: Option<(Ticket, u64)>,
    },
    Move(Movement),
    Input {
        number: u64,
        acknowledged: u64,
        seen: Tick,
        body: &'a [u8],
    },
    Leave,
    Ping,
    /// It is sent, and again on each change, for as long as it is in view.
    WantChunk(Patch),
}

/// What a client needs to resume its session. A restored world has another id, so it honours no old ticket.
/// With a world of zero it asks to join, under a session that the client has chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket {
    pub world: u64,
    pub session: u64,
}

impl Ticket {
    fn write(self, out: &mut Vec<u8>) {
        [self.world, self.session].into_iter().for_each(|part| out.raw(&part.to_le_bytes()));
    }

    fn read(from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self { world: u64::from_le_bytes(from.array()?), session: u64::from_le_bytes(from.array()?) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Welcome {
    pub capabilities: u64,
    pub entity: EntityId,
    pub position: DVec3,
    /// Inputs and movements are both numbered on from this.
    pub last_input: u64,
    pub tick_us: u64,
    pub view_radius: u32,
    pub ticket: Ticket,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToClient<'a> {
    Welcome(Welcome),
    /// Ends a tick's messages.
    Frame {
        tick: Tick,
        batches: &'a [u8],
    },
    /// The patch that the view and its tiers are laid around. If `fresh`, the next frame replaces all feeds.
    View {
        centre: Patch,
        fresh: bool,
    },
    /// Where the client's own avatar is.
    You(GridPoint),
    Applied(u64),
    Committed {
        number: u64,
        reply: &'a [u8],
    },
    Refused {
        number: u64,
        reason: &'a str,
    },
    Event(&'a [u8]),
    Goodbye(&'a str),
    Ping,
    /// The client should resume its session elsewhere. This connection serves it meanwhile, if it had begun to.
    GoElsewhere,
    /// The addresses that it may resume at, parted by commas.
    Proxies(&'a str),
    /// A crash may have undone some of what the client has seen. What follows corrects it.
    Undone,
    Chunk {
        at: Patch,
        blocks: &'a [u8],
    },
    /// The first of the next frame's batches, or more of them.
    Part(&'a [u8]),
    /// The same of its [asides](crate::Aside), which take effect after its batches.
    Asides(&'a [u8]),
    /// The [plan](crate::Plan) that the next frames keep to.
    Bounds(&'a [u8]),
    /// Its place among those who wait to join, from 1.
    Queued(u64),
}

/// A fresh view makes all of a frame needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipped {
    PartOfFrame,
    EndOfFrame,
    Other,
}

/// Writes the length, the kind, and whatever `body` adds.
fn message(kind: u8, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0, kind]);
    body(out);
    let bytes = out.len() - start - 1;
    if bytes < 0x80 {
        out[start] = bytes as u8;
    } else {
        let mut length = Vec::new();
        length.unsigned(bytes as u64);
        out.splice(start..=start, length);
    }
}

/// Takes the first message off `stream`, if all of it is there.
fn split<'a>(stream: &mut &'a [u8], limit: usize) -> Result<Option<(u8, Cursor<'a>)>, FrameError> {
    let mut from = Cursor(stream);
    let bytes = match from.unsigned() {
        Err(CUT_SHORT) => return Ok(None),
        bytes => bytes?,
    };
    if bytes > limit as u64 {
        return Err(FrameError::Oversized { bytes, limit });
    }
    let Ok(mut body) = from.take(bytes as usize).map(Cursor) else { return Ok(None) };
    *stream = from.0;
    Ok(Some((body.byte()?, body)))
}

impl<'a> ToServer<'a> {
    const HELLO: u8 = 1;
    const MOVE: u8 = 2 | REPLACEABLE;
    const INPUT: u8 = 3;
    const LEAVE: u8 = 4;
    const PING: u8 = 5 | REPLACEABLE;
    const WANT_CHUNK: u8 = 6;

    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Hello { capabilities, name, options, resume } => message(Self::HELLO, out, |out| {
                out.raw(MARK);
                out.unsigned(VERSION);
                out.unsigned(capabilities);
                out.bytes(name.as_bytes());
                out.bytes(options);
                out.unsigned(resume.map_or(0, |(_, connection)| connection));
                resume.into_iter().for_each(|(ticket, _)| ticket.write(out));
            }),
            Self::Move(movement) => message(Self::MOVE, out, |out| movement.write(out)),
            Self::Input { number, acknowledged, seen, body } => message(Self::INPUT, out, |out| {
                [number, acknowledged, seen.0].into_iter().for_each(|value| out.unsigned(value));
                out.bytes(body);
            }),
            Self::Leave => message(Self::LEAVE, out, |_| {}),
            Self::Ping => message(Self::PING, out, |_| {}),
            Self::WantChunk(at) => message(Self::WANT_CHUNK, out, |out| out.patch(at)),
        }
    }

    /// Refuses at once a connection that does not start like a hello, instead of waiting for a "length" of garbage.
    pub fn check_opening(stream: &[u8]) -> Result<(), FrameError> {
        let mut from = Cursor(stream);
        let expected = std::iter::once(&Self::HELLO).chain(MARK);
        match from.unsigned() {
            Err(CUT_SHORT) => Ok(()),
            Ok(_) if from.0.iter().zip(expected).all(|(found, expected)| found == expected) => Ok(()),
            _ => Err(FrameError::Foreign),
        }
    }

    /// Takes one message off `stream`. Fields that a later version adds at the end are ignored.
    pub fn read(stream: &mut &'a [u8]) -> Result<Option<Self>, FrameError> {
        let Some((kind, mut from)) = split(stream, CLIENT_MESSAGE_BYTES_MAX)? else { return Ok(None) };
        Ok(Some(match kind {
            Self::HELLO => match (from.take(MARK.len())?, from.unsigned()?) {
                (MARK, VERSION) => Self::Hello {
                    capabilities: from.unsigned()?,
                    name: from.text()?,
                    options: from.bytes()?,
                    resume: match from.unsigned()? {
                        0 => None,
                        connection => Some((Ticket::read(&mut from)?, connection)),
                    },
                },
                (MARK, version) => return Err(FrameError::Version(version)),
                _ => return Err(FrameError::Foreign),
            },
            Self::MOVE => Self::Move(Movement::read(&mut from)?),
            Self::INPUT => Self::Input {
                number: from.unsigned()?,
                acknowledged: from.unsigned()?,
                seen: Tick(from.unsigned()?),
                body: from.bytes()?,
            },
            Self::LEAVE => Self::Leave,
            Self::PING => Self::Ping,
            Self::WANT_CHUNK => Self::WantChunk(from.patch()?),
            _ => return Err(Malformed("its kind is unknown").into()),
        }))
    }
}

impl<'a> ToClient<'a> {
    const WELCOME: u8 = 1;
    const FRAME: u8 = 2;
    const VIEW: u8 = 3;
    const YOU: u8 = 4 | REPLACEABLE;
    const APPLIED: u8 = 5 | REPLACEABLE;
    const COMMITTED: u8 = 6;
    const REFUSED: u8 = 7;
    const EVENT: u8 = 8;
    const GOODBYE: u8 = 9;
    const PING: u8 = 10 | REPLACEABLE;
    const GO_ELSEWHERE: u8 = 11;
    const PROXIES: u8 = 12 | REPLACEABLE;
    const UNDONE: u8 = 13;
    const CHUNK: u8 = 14;
    const PART: u8 = 15;
    const ASIDES: u8 = 16;
    const BOUNDS: u8 = 17;
    const QUEUED: u8 = 18 | REPLACEABLE;

    /// Passes over one whole message.
    pub fn skip(stream: &mut &[u8]) -> Option<Skipped> {
        Some(match split(stream, usize::MAX).ok()??.0 {
            Self::FRAME => Skipped::EndOfFrame,
            Self::PART | Self::ASIDES | Self::VIEW | Self::YOU | Self::BOUNDS => Skipped::PartOfFrame,
            _ => Skipped::Other,
        })
    }

    /// In as many messages as it takes.
    pub fn write_frame(tick: Tick, batches: &[u8], out: &mut Vec<u8>) {
        let mut pieces = batches.chunks(PIECE_BYTES_MAX);
        let last = pieces.next_back().unwrap_or_default();
        pieces.for_each(|piece| ToClient::Part(piece).write(out));
        ToClient::Frame { tick, batches: last }.write(out);
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let numbered = |number: u64, bytes: &'a [u8]| {
            move |out: &mut Vec<u8>| {
                out.unsigned(number);
                out.bytes(bytes);
            }
        };
        match *self {
            Self::Welcome(welcome) => message(Self::WELCOME, out, |out| {
                [VERSION, welcome.capabilities, welcome.entity.to_bits()]
                    .into_iter()
                    .for_each(|value| out.unsigned(value));
                out.position(welcome.position);
                [welcome.last_input, welcome.tick_us, welcome.view_radius.into()]
                    .into_iter()
                    .for_each(|value| out.unsigned(value));
                welcome.ticket.write(out);
            }),
            Self::Frame { tick, batches } => {
                // Its length is worked out first, since making room for it afterwards would move the batches.
                out.unsigned(u64::from(2 + tick.0.max(1).ilog2() / 7) + batches.len() as u64);
                out.push(Self::FRAME);
                out.unsigned(tick.0);
                out.raw(batches);
            }
            Self::View { centre, fresh } => message(Self::VIEW, out, |out| {
                out.patch(centre);
                out.push(fresh.into());
            }),
            Self::You(point) => message(Self::YOU, out, |out| out.offset(point.0)),
            Self::Applied(number) => message(Self::APPLIED, out, |out| out.unsigned(number)),
            Self::Committed { number, reply } => message(Self::COMMITTED, out, numbered(number, reply)),
            Self::Refused { number, reason } => message(Self::REFUSED, out, numbered(number, reason.as_bytes())),
            Self::Event(body) => message(Self::EVENT, out, |out| out.bytes(body)),
            Self::Ping => message(Self::PING, out, |_| {}),
            Self::GoElsewhere => message(Self::GO_ELSEWHERE, out, |_| {}),
            Self::Proxies(addresses) => message(Self::PROXIES, out, |out| out.bytes(addresses.as_bytes())),
            Self::Undone => message(Self::UNDONE, out, |_| {}),
            Self::Chunk { at, blocks } => message(Self::CHUNK, out, |out| {
                out.patch(at);
                out.bytes(blocks);
            }),
            Self::Part(piece) => message(Self::PART, out, |out| out.raw(piece)),
            Self::Asides(piece) => message(Self::ASIDES, out, |out| out.raw(piece)),
            Self::Bounds(plan) => message(Self::BOUNDS, out, |out| out.raw(plan)),
            Self::Queued(place) => message(Self::QUEUED, out, |out| out.unsigned(place)),
            Self::Goodbye(reason) => message(Self::GOODBYE, out, |out| out.bytes(reason.as_bytes())),
        }
    }

    /// Takes one message off `stream`. Fields that a later version adds at the end are ignored.
    pub fn read(stream: &mut &'a [u8]) -> Result<Option<Self>, FrameError> {
        let Some((kind, mut from)) = split(stream, SERVER_MESSAGE_BYTES_MAX)? else { return Ok(None) };
        Ok(Some(match kind {
            Self::WELCOME if from.unsigned()? == VERSION => Self::Welcome(Welcome {
                capabilities: from.unsigned()?,
                entity: EntityId::from_bits(from.unsigned()?),
                position: from.position()?,
                last_input: from.unsigned()?,
                tick_us: from.unsigned()?,
                view_radius: from.small()?,
                ticket: Ticket::read(&mut from)?,
            }),
            Self::FRAME => Self::Frame { tick: Tick(from.unsigned()?), batches: from.0 },
            Self::VIEW => Self::View { centre: from.patch()?, fresh: from.byte()? != 0 },
            Self::YOU => Self::You(GridPoint(from.offset()?)),
            Self::APPLIED => Self::Applied(from.unsigned()?),
            Self::COMMITTED => Self::Committed { number: from.unsigned()?, reply: from.bytes()? },
            Self::REFUSED => Self::Refused { number: from.unsigned()?, reason: from.text()? },
            Self::EVENT => Self::Event(from.bytes()?),
            Self::GOODBYE => Self::Goodbye(from.text()?),
            Self::PING => Self::Ping,
            Self::GO_ELSEWHERE => Self::GoElsewhere,
            Self::PROXIES => Self::Proxies(from.text()?),
            Self::UNDONE => Self::Undone,
            Self::CHUNK => Self::Chunk { at: from.patch()?, blocks: from.bytes()? },
            Self::PART => Self::Part(from.0),
            Self::ASIDES => Self::Asides(from.0),
            Self::BOUNDS => Self::Bounds(from.0),
            Self::QUEUED => Self::Queued(from.unsigned()?),
            _ => return Err(FrameError::Foreign),
        }))
    }
}

/// Calls `each` with the bytes that have come so far, and keeps what it leaves unread for the next call.
pub fn reassemble<E>(
    partial: &mut Vec<u8>,
    received: &[u8],
    each: impl FnOnce(&mut &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    if partial.is_empty() {
        let mut rest = received;
        each(&mut rest)?;
        partial.extend_from_slice(rest);
    } else {
        partial.extend_from_slice(received);
        let mut rest = &partial[..];
        each(&mut rest)?;
        let read = partial.len() - rest.len();
        partial.drain(..read);
    }
    Ok(())
}
