//! An exact copy of as much of one cell as anyone behind it wants, served onward as if by the cell itself.
//!
//! It is exact so that a reader can change between the cell and any shadow without seeing anything step back.

use crate::tap::Tap;
use crate::{Claim, Delay, Departure, FeedReader, Handle, Interest, Mark, Publisher, Readers};
use crate::{EntitySnapshot, Move, Restyle, Sink, Subscribers, Tier};
use pvw_proto::v1;
use pvw_world::{Address, CellId, EntityId, Tick, Time, Topology};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::VecDeque;
use std::time::Duration;

/// With nothing to pass on for this long, it tells its readers that the fault is not its own. After the second
/// time it falls silent, since another way to the cell may be open.
const BEAT_AFTER: Duration = Duration::from_millis(100);
const BEAT_FOR: Duration = Duration::from_secs(2);
const SHRINK_EVERY: Duration = Duration::from_secs(1);
/// With this many requests unanswered, further ones wait.
const REQUESTS_OPEN_MAX: usize = 32;

#[derive(Debug)]
struct Row {
    handle: Handle,
    /// Of its latest claim.
    serial: u64,
}

#[derive(Debug)]
struct Copy {
    publisher: Publisher,
    rows: Slab<Row>,
    by_id: FxHashMap<EntityId, usize>,
    serials: u64,
    tick: Tick,
    /// They go only if the publication ends without another claim.
    left: Vec<(Claim, Departure)>,
}

#[derive(Debug)]
pub struct Relay {
    cell: CellId,
    tap: Tap,
    feeds: FeedReader,
    copy: Copy,
    subscribers: Subscribers,
    /// The last request upstream that was answered, and all since.
    requests: VecDeque<(Mark, Interest)>,
    has_new_needs: bool,
    shrunk: Time,
    /// When it last passed a tick on, and last beat.
    fed: Time,
    spoke: Time,
    next_stream: u64,
}

impl Relay {
    pub fn new(now: Time, cell: CellId, seed: u64) -> Self {
        let (tap, subscribers, has_new_needs, shrunk, spoke) = Default::default();
        let (feeds, copy, requests) = (FeedReader::new(Readers::Servers), Copy::new(), [Default::default()].into());
        Self {
            cell,
            tap,
            feeds,
            copy,
            subscribers,
            requests,
            has_new_needs,
            shrunk,
            fed: now,
            spoke,
            next_stream: seed,
        }
    }

    pub fn readers(&self) -> usize {
        self.subscribers.len()
    }

    pub fn entities(&self) -> usize {
        self.copy.rows.len()
    }

    /// Where it reads the cell, if it is passing over the server that the topology names.
    pub fn detour(&self) -> Option<&Address> {
        self.tap.detour()
    }

    /// Nobody reads it, and it has told its own server so.
    pub fn is_idle(&self) -> bool {
        self.subscribers.is_empty() && self.requests.back().is_none_or(|(_, share)| share.is_empty())
    }

    /// Follow it with [`maintain`](Self::maintain).
    pub fn subscribe(&mut self, now: Time, from: &Address, request: &v1::Subscribe) {
        self.has_new_needs |= self.subscribers.subscribe(now, from, request);
    }

    /// Asks its own server for what the readers need. `name` is this shadow's.
    pub fn maintain(
        &mut self,
        now: Time,
        name: &str,
        topology: &Topology,
        mut send: impl FnMut(&Address, v1::Subscribe),
    ) {
        self.subscribers.forget_lapsed(now);
        let shrinks = now - self.shrunk >= SHRINK_EVERY;
        if (self.has_new_needs || shrinks) && (self.requests.len() <= REQUESTS_OPEN_MAX || self.subscribers.is_empty())
        {
            let (needs, (last, share)) = (self.subscribers.needs(), &self.requests[self.requests.len() - 1]);
            let needs = if shrinks { needs } else { Interest::exact_union([share, &needs].into_iter()) };
            (self.has_new_needs, self.shrunk) = (false, if shrinks { now } else { self.shrunk });
            if needs != *share {
                let mark = Mark(last.0 + 1);
                self.tap.revise(mark);
                self.requests.push_back((mark, needs));
            }
        }
        self.tap.follow(self.cell, name, topology);
        let (cell, share) = (self.cell.0, &self.requests[self.requests.len() - 1].1);
        self.tap.poll(now, share, &mut self.next_stream, |to, request| send(to, v1::Subscribe { cell, ..request }));
    }

    pub fn beat(&mut self, now: Time, mut send: impl FnMut(&Address, v1::Publication)) {
        if now - self.spoke.max(self.fed) >= BEAT_AFTER && now - self.fed < BEAT_FOR {
            self.spoke = now;
            for (reader, stream) in self.subscribers.streams() {
                send(reader, v1::Publication { cell: self.cell.0, stream, ..Default::default() });
            }
        }
    }

    /// Passes the tick on at once.
    pub fn receive(&mut self, now: Time, publication: v1::Publication, send: impl FnMut(&Address, v1::Publication)) {
        let before = (self.tap.epoch, self.tap.tick);
        if !self.tap.accept(now, &publication) {
            return;
        }
        // Entities may have come and gone unseen, and readers allow for that only in a new stream.
        if publication.previous.is_none() {
            (self.feeds, self.copy) = (FeedReader::new(Readers::Servers), Copy::new());
            self.subscribers.start_over();
        }
        self.copy.tick = self.tap.tick;
        if self.feeds.read(&publication.batches, &mut self.copy).is_err() {
            return self.tap.start_over();
        }
        self.copy.finish();
        while self.requests.get(1).is_some_and(|&(mark, _)| mark <= self.tap.answered) {
            self.requests.pop_front();
        }
        // A new server may begin with the tick that the last one ended on, which readers have had.
        if (self.tap.epoch, self.tap.tick) != before {
            self.fed = now;
            self.subscribers.grant(|wanted| self.requests.iter().all(|(_, share)| share.covers(wanted)));
            self.subscribers.serve(&mut self.copy.publisher, &publication, false, send);
        }
    }
}

impl Copy {
    fn new() -> Self {
        let (rows, by_id, serials, tick, left) = Default::default();
        Self { publisher: Publisher::for_servers(), rows, by_id, serials, tick, left }
    }

    #[inline]
    fn believed(&self, claim: Claim) -> Option<Handle> {
        self.rows.get(claim.index).filter(|row| row.serial == claim.serial).map(|row| row.handle)
    }

    fn finish(&mut self) {
        while let Some((claim, why)) = self.left.pop() {
            if let Some(handle) = self.believed(claim) {
                self.rows.remove(claim.index);
                self.by_id.remove(&self.publisher.remove(handle, why).id);
            }
        }
        self.publisher.publish(self.tick);
    }
}

impl Sink for Copy {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim {
        self.serials += 1;
        let (id, serial) = (snapshot.id, self.serials);
        let Some(&index) = self.by_id.get(&id) else {
            let index = self.rows.insert(Row { handle: self.publisher.insert(snapshot), serial });
            self.by_id.insert(id, index);
            return Claim { index, serial };
        };
        let (row, delay) = (&mut self.rows[index], Delay::Within(self.tick, Tier::ZERO));
        row.serial = serial;
        if self.publisher.get(row.handle).handoffs == snapshot.handoffs {
            self.publisher.set_point(row.handle, snapshot.point, delay);
            self.publisher.set_orientation(row.handle, snapshot.orientation, delay);
            self.publisher.set_appearance(row.handle, snapshot.appearance, delay);
        } else {
            self.publisher.remove(row.handle, Departure::Unlisted);
            row.handle = self.publisher.insert(snapshot);
        }
        Claim { index, serial }
    }

    fn moved(&mut self, moves: &[Move], tier: Tier) {
        let delay = Delay::Within(self.tick, tier);
        for each in moves {
            if let Some(handle) = self.believed(each.claim) {
                self.publisher.set_point(handle, each.point, delay);
                self.publisher.set_orientation(handle, each.orientation, delay);
            }
        }
    }

    fn changed(&mut self, claim: Claim, restyle: Restyle, tier: Tier) {
        if let Some(handle) = self.believed(claim) {
            self.publisher.restyle(handle, restyle, Delay::Within(self.tick, tier));
        }
    }

    fn leave(&mut self, claim: Claim, why: Departure) {
        self.left.push((claim, why));
    }
}
