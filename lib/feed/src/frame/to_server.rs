//! What a client says.

use super::{CLIENT_MESSAGE_BYTES_MAX, FrameError, MARK, REPLACEABLE, Ticket, VERSION, message, split};
use crate::Movement;
use crate::summary::Outlook;
use crate::wire::{CUT_SHORT, Cursor, Malformed, Put};
use pvw_world::{EntityId, Patch, Tick};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToServer<'a> {
    /// With a ticket it resumes a session, on a connection that has a higher number than any before.
    Hello {
        capabilities: u64,
        name: &'a str,
        options: &'a [u8],
        resume: Option<(Ticket, u64)>,
        /// Empty if it has none.
        token: &'a str,
    },
    Move(Movement),
    Input {
        number: u64,
        acknowledged: u64,
        seen: Tick,
        lag: u64,
        body: &'a [u8],
    },
    Leave,
    Ping,
    /// It is sent, and again on each change, for as long as it is in view.
    WantChunk(Patch),
    /// A [course](crate::Course) for the avatar or for what it controls.
    Steer(EntityId, &'a [u8]),
    /// A thing's path, and whether to send its public components, and again on each change.
    WatchThing(&'a str, bool),
    WantBlob([u8; 32]),
    /// All chunks within so many patches, nearest first, from now on. `None` asks for no more.
    WantLand(Option<u32>),
    /// `None` asks for no more.
    WantSummary(Option<Outlook>),
    /// An observer's camera goes with this entity. `None` frees it.
    Follow(Option<EntityId>),
}

impl<'a> ToServer<'a> {
    const HELLO: u8 = 1;
    const MOVE: u8 = 2 | REPLACEABLE;
    const INPUT: u8 = 3;
    const LEAVE: u8 = 4;
    const PING: u8 = 5 | REPLACEABLE;
    const WANT_CHUNK: u8 = 6;
    const STEER: u8 = 7 | REPLACEABLE;
    const WATCH_THING: u8 = 8;
    const WANT_BLOB: u8 = 9;
    const WANT_LAND: u8 = 10;
    const WANT_SUMMARY: u8 = 11 | REPLACEABLE;
    const FOLLOW: u8 = 12;

    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Hello { capabilities, name, options, resume, token } => message(Self::HELLO, out, |out| {
                out.raw(MARK);
                out.unsigned(VERSION);
                out.unsigned(capabilities);
                out.bytes(name.as_bytes());
                out.bytes(options);
                out.unsigned(resume.map_or(0, |(_, connection)| connection));
                resume.into_iter().for_each(|(ticket, _)| ticket.write(out));
                if !token.is_empty() {
                    out.bytes(token.as_bytes());
                }
            }),
            Self::Move(movement) => message(Self::MOVE, out, |out| movement.write(out)),
            Self::Input { number, acknowledged, seen, lag, body } => message(Self::INPUT, out, |out| {
                [number, acknowledged, seen.0, lag].into_iter().for_each(|value| out.unsigned(value));
                out.bytes(body);
            }),
            Self::Leave => message(Self::LEAVE, out, |_| {}),
            Self::Ping => message(Self::PING, out, |_| {}),
            Self::WantChunk(at) => message(Self::WANT_CHUNK, out, |out| out.patch(at)),
            Self::Steer(entity, course) => message(Self::STEER, out, |out| {
                out.unsigned(entity.to_bits());
                out.bytes(course);
            }),
            Self::WatchThing(path, is_wanted) => message(Self::WATCH_THING, out, |out| {
                out.bytes(path.as_bytes());
                out.push(is_wanted.into());
            }),
            Self::WantBlob(id) => message(Self::WANT_BLOB, out, |out| out.raw(&id)),
            Self::WantSummary(outlook) => message(Self::WANT_SUMMARY, out, |out| {
                out.push(outlook.is_some().into());
                outlook.into_iter().for_each(|outlook| outlook.write(out));
            }),
            Self::Follow(entity) => {
                message(Self::FOLLOW, out, |out| out.unsigned(entity.unwrap_or_default().to_bits()))
            }
            Self::WantLand(radius) => {
                message(Self::WANT_LAND, out, |out| out.unsigned(radius.map_or(0, |it| u64::from(it) + 1)))
            }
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
                    token: if from.0.is_empty() { "" } else { from.text()? },
                },
                (MARK, version) => return Err(FrameError::Version(version)),
                _ => return Err(FrameError::Foreign),
            },
            Self::MOVE => Self::Move(Movement::read(&mut from)?),
            Self::INPUT => Self::Input {
                number: from.unsigned()?,
                acknowledged: from.unsigned()?,
                seen: Tick(from.unsigned()?),
                lag: from.unsigned()?,
                body: from.bytes()?,
            },
            Self::LEAVE => Self::Leave,
            Self::PING => Self::Ping,
            Self::WANT_CHUNK => Self::WantChunk(from.patch()?),
            Self::STEER => Self::Steer(from.entity()?, from.bytes()?),
            Self::WATCH_THING => Self::WatchThing(from.text()?, from.byte()? != 0),
            Self::WANT_BLOB => Self::WantBlob(from.array()?),
            Self::WANT_LAND => Self::WantLand(from.small()?.checked_sub(1)),
            Self::WANT_SUMMARY => Self::WantSummary((from.byte()? != 0).then(|| Outlook::read(&mut from)).transpose()?),
            Self::FOLLOW => Self::Follow(Some(from.entity()?).filter(|&entity| entity != EntityId::default())),
            _ => return Err(Malformed("its kind is unknown").into()),
        }))
    }
}
