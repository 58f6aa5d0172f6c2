//! The reading end of one cell's stream of publications, from the cell itself or from any of its shadows.

use crate::Interest;
use pvw_proto::v1;
use pvw_world::{Address, CellId, Epoch, Tick, Time, Topology};
use std::time::Duration;

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// Just under the default tick, so an unanswered request is repeated every tick.
const REPEAT_AFTER: Duration = Duration::from_millis(40);
/// A shadow that is silent for this long is passed over for the next toward the cell, and later tried again.
const SILENCE_MAX: Duration = Duration::from_millis(400);
const DETOUR_LASTS: Duration = Duration::from_secs(5);

/// A point in a reader's requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(pub(crate) u64);

#[derive(Debug)]
struct Stream {
    id: u64,
    server: Address,
    is_flowing: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Tap {
    /// The last tick delivered.
    pub tick: Tick,
    pub epoch: Epoch,
    pub answered: Mark,
    /// No revision before this is still unanswered.
    pub unanswered: Option<Mark>,
    revision: Mark,
    /// The epoch that the topology names, and the ways to the cell, as of this version of it.
    placed: Epoch,
    servers: Vec<Address>,
    version: u64,
    /// How many servers it passes over, and until when.
    detour: (usize, Time),
    /// `None` when a new one is needed.
    stream: Option<Stream>,
    /// It serves until `stream` begins, so that a change of server leaves no gap.
    former: Option<Stream>,
    /// Their servers are still to be told.
    ended: Vec<Stream>,
    asked: Option<Time>,
    heard: Time,
}

impl Tap {
    pub fn is_flowing(&self) -> bool {
        self.stream.iter().chain(&self.former).any(|stream| stream.is_flowing)
    }

    /// `reader` is the name of a proxy or a shadow. A cell has none, and reads its neighbours directly.
    pub fn follow(&mut self, cell: CellId, reader: &str, topology: &Topology) {
        if std::mem::replace(&mut self.version, topology.version) == topology.version {
            return;
        }
        let placed = topology.cells.get(&cell).map_or(Epoch::default(), |placement| placement.epoch);
        if std::mem::replace(&mut self.placed, placed) != placed {
            self.start_over();
        }
        let servers = topology.servers_of(cell, reader);
        if servers != self.servers {
            (self.servers, self.detour) = (servers, Default::default());
        }
    }

    pub fn detour(&self) -> Option<&Address> {
        self.servers.get(self.detour.0).filter(|_| self.detour.0 > 0)
    }

    pub fn start_over(&mut self) {
        self.ended.extend(self.stream.take().into_iter().chain(self.former.take()));
    }

    pub fn revise(&mut self, mark: Mark) {
        (self.revision, self.asked) = (mark, None);
        self.unanswered.get_or_insert(mark);
    }

    fn choose_stream(&mut self, now: Time, next_stream: &mut u64) {
        if self.stream.is_some() && now - self.heard > SILENCE_MAX && self.detour.0 + 1 < self.servers.len() {
            self.detour = (self.detour.0 + 1, now + DETOUR_LASTS);
        } else if self.detour.1 <= now {
            self.detour.0 = 0;
        }
        let server = self.servers.get(self.detour.0);
        match self.stream.take_if(|stream| Some(&stream.server) != server) {
            Some(stream) if stream.is_flowing => self.ended.extend(self.former.replace(stream)),
            unused => self.ended.extend(unused),
        }
        if let Some(server) = server.filter(|_| self.stream.is_none()) {
            *next_stream = next_stream.wrapping_add(1);
            self.stream = Some(Stream { id: *next_stream, server: server.clone(), is_flowing: false });
            (self.asked, self.heard) = (None, now);
        }
    }

    /// Sends whatever requests are due. They name neither the cell nor the reader. An empty `share` ends it.
    pub fn poll(
        &mut self,
        now: Time,
        share: &Interest,
        next_stream: &mut u64,
        mut send: impl FnMut(&Address, v1::Subscribe),
    ) {
        if share.is_empty() {
            self.start_over()
        } else {
            self.choose_stream(now, next_stream)
        }
        for Stream { id, server, .. } in self.ended.drain(..) {
            send(&server, v1::Subscribe { stream: id, ..Default::default() });
        }
        let Some(Stream { id, server, is_flowing }) = &self.stream else { return };
        let wait = if *is_flowing && self.unanswered.is_none() { RENEW_EVERY } else { REPEAT_AFTER };
        if self.asked.is_none_or(|asked| now - asked >= wait) {
            self.asked = Some(now);
            let (revision, runs) = (self.revision.0, share.to_message());
            send(server, v1::Subscribe { stream: *id, revision, runs, ..Default::default() });
        }
    }

    /// Whether the publication is the next one.
    pub fn accept(&mut self, now: Time, publication: &v1::Publication) -> bool {
        let is_named = |stream: &&Stream| stream.id == publication.stream;
        let Some(&Stream { is_flowing, .. }) = self.stream.iter().chain(&self.former).find(is_named) else {
            return false;
        };
        let is_former = self.former.iter().any(|stream| is_named(&stream));
        self.heard = if is_former { self.heard } else { now };
        let (at, had) = ((Epoch(publication.epoch), Tick(publication.tick)), (self.epoch, self.tick));
        let begins = publication.previous.is_none() && !is_flowing;
        if publication.epoch == 0 || (at <= had && !begins && is_flowing) {
            return false;
        }
        let follows_gap = |previous| !is_flowing || (at.0, Tick(previous)) != had;
        // Requests that were overtaken can start the stream again, with a share that is out of date.
        let answered = Mark(publication.revision);
        if publication.previous.is_some_and(follows_gap) || answered < self.answered || at < had {
            // A new server that lags behind the former can take over only once that has been let go.
            if is_former {
                self.ended.extend(self.former.take())
            } else {
                self.start_over()
            }
            return false;
        }
        if let Some(stream) = self.stream.as_mut().filter(|_| !is_former) {
            stream.is_flowing = true;
            self.ended.extend(self.former.take());
        }
        ((self.epoch, self.tick), self.answered) = (at, answered);
        self.unanswered = self.unanswered.filter(|_| answered < self.revision).map(|old| old.max(Mark(answered.0 + 1)));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tier;
    use pvw_world::{Patch, PatchRect};

    /// Each request's server and stream, and whether it asks for anything.
    fn poll(tap: &mut Tap, ms: u64, streams: &mut u64) -> Vec<(String, u64, bool)> {
        let (share, mut sent) = (Interest::of([(PatchRect::around(Patch::default(), 0), Tier::ZERO)]), Vec::new());
        tap.poll(Time::ZERO + Duration::from_millis(ms), &share, streams, |to, request| {
            sent.push((to.to_string(), request.stream, !request.runs.is_empty()))
        });
        sent
    }

    fn is_taken(tap: &mut Tap, stream: u64, previous: Option<u64>, tick: u64, revision: u64) -> bool {
        tap.accept(Time::ZERO, &v1::Publication { epoch: 1, tick, stream, previous, revision, ..Default::default() })
    }

    #[test]
    fn a_stream_that_goes_back_to_an_older_request_is_replaced() {
        let (mut tap, mut streams) = (Tap { servers: vec!["sim".into()], ..Tap::default() }, 0);
        tap.revise(Mark(2));
        poll(&mut tap, 0, &mut streams);
        assert_eq!([is_taken(&mut tap, 1, None, 1, 2), is_taken(&mut tap, 1, None, 2, 1)], [true, false]);
        assert_eq!(poll(&mut tap, 0, &mut streams), [("sim".into(), 1, false), ("sim".into(), 2, true)]);
    }

    #[test]
    fn the_old_server_is_read_until_the_new_one_begins_and_a_silent_one_is_passed_over() {
        let (mut tap, mut streams) = (Tap { servers: vec!["sim".into()], ..Tap::default() }, 0);
        poll(&mut tap, 0, &mut streams);
        assert!(is_taken(&mut tap, 1, None, 1, 0));
        tap.servers.insert(0, "shadow".into());
        assert_eq!(poll(&mut tap, 0, &mut streams), [("shadow".into(), 2, true)]);
        assert!(is_taken(&mut tap, 1, Some(1), 2, 0) && is_taken(&mut tap, 2, None, 2, 0));
        assert!(!is_taken(&mut tap, 1, Some(2), 3, 0) && is_taken(&mut tap, 2, Some(2), 3, 0));
        assert_eq!(poll(&mut tap, 0, &mut streams), [("sim".into(), 1, false)]);
        assert_eq!(poll(&mut tap, 500, &mut streams), [("sim".into(), 3, true)]);
    }
}
