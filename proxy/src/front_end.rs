//! Lets a proxy serve clients of another protocol, with the same sessions, mirror and policies as its own.

use crate::views::Sight;
use crate::{ConnectionId, Sockets};
use pvw_world::{SpaceId, Tick, Time};

/// All clients with the same one get the same batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ViewId {
    pub(crate) space: SpaceId,
    pub(crate) sight: Sight,
}

/// Appends this tick's batches for a view: all of it with `true`, and else what has changed since the last tick.
pub type Batches<'a> = dyn FnMut(ViewId, bool, &mut Vec<u8>) + 'a;

pub trait FrontEnd: Send {
    fn interpreter(&self) -> Box<dyn Interpreter>;

    /// Called before each tick is written, with each view that any of its clients has, or had at the last.
    fn translate(&mut self, tick: Tick, clients: usize, views: &[ViewId], batches: &mut Batches<'_>);
}

/// One client's. It answers for the name in its hello, so that needs no token. Its client cannot resume.
pub trait Interpreter: Send + std::fmt::Debug {
    /// Appends the messages of the proxy's protocol that these bytes stand for. It is called once a tick, also with
    /// none. An error ends the visit.
    fn hear(&mut self, now: Time, bytes: &[u8], messages: &mut Vec<u8>) -> Result<(), String>;

    /// The reverse, with a view in place of a frame. It gets neither while the socket is full.
    fn say(&mut self, now: Time, messages: &[u8], view: Option<ViewId>, out: &mut Vec<u8>);
}

#[derive(Debug)]
pub(crate) struct Interpreted {
    pub interpreter: Box<dyn Interpreter>,
    /// At most what two ticks have said, and a ping now and then.
    pub unsent: Vec<u8>,
}

impl Interpreted {
    /// Gives how many bytes of `messages` it has taken and how many it has written, or `None` if the connection has ended.
    pub fn write(
        &mut self,
        (now, id): (Time, ConnectionId),
        (messages, view): (&[u8], Option<ViewId>),
        said: &mut Vec<u8>,
        sockets: &mut dyn Sockets,
    ) -> Option<[usize; 2]> {
        let mut write = |bytes: &[u8]| if bytes.is_empty() { Some(0) } else { sockets.write(id, bytes, &[]) };
        let old = write(&self.unsent)?;
        self.unsent = self.unsent.split_off(old);
        let has_room = self.unsent.is_empty();
        let messages = if has_room { messages } else { &[] };
        said.clear();
        self.interpreter.say(now, messages, view.filter(|_| has_room), said);
        let new = if has_room { write(said)? } else { 0 };
        self.unsent.extend_from_slice(&said[new..]);
        Some([messages.len(), old + new])
    }
}
