//! A mirror's subscription to one cell.

use super::Mark;
use super::table::Table;
use crate::{FeedReader, Interest, PRESSURE_MAX, Readers};
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, PatchRect, Tick, Time, Topology};
use std::time::Duration;

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// Just under the default tick, so an unanswered request is repeated every tick.
const REPEAT_AFTER: Duration = Duration::from_millis(40);
const REFERRAL_LASTS: Duration = Duration::from_secs(2);
/// Frames do not wait for a cell that is further behind than this.
const KEEPING_UP_TICKS: u64 = 3;

#[derive(Debug, Default)]
pub(super) struct Source {
    /// The last tick delivered.
    pub tick: Tick,
    pub epoch: Epoch,
    pub pressure: u8,
    /// The epoch that the topology named when the stream was chosen.
    placed: Epoch,
    /// `None` when a new one is needed.
    stream: Option<u64>,
    flowing: bool,
    feeds: FeedReader,
    extent: Option<PatchRect>,
    referral: Option<(PatchRect, Time)>,
    pub reach: Option<PatchRect>,
    share: Interest,
    revision: Mark,
    answered: Mark,
    /// No revision before this is still unanswered.
    pub unanswered: Option<Mark>,
    asked: Option<Time>,
}

impl Source {
    pub fn is_wanted(&self) -> bool {
        !self.share.is_empty()
    }

    pub fn is_keeping_up(&self, tick: Tick) -> bool {
        self.flowing && tick - self.tick <= KEEPING_UP_TICKS
    }

    pub fn has_answered(&self, mark: Mark) -> bool {
        self.unanswered.is_none_or(|oldest| oldest > mark)
    }

    pub fn may_have(&self, rect: PatchRect) -> bool {
        self.reach.is_some_and(|reach| reach.intersects(rect))
    }

    /// Someone says that this cell has entities in `rect`.
    pub fn refer(&mut self, now: Time, rect: PatchRect) {
        let known = self.referral.map_or(rect, |(known, _)| known.union(rect));
        self.referral = Some((known, now + REFERRAL_LASTS));
    }

    /// Works out where the cell may have entities, and says whether that has changed.
    pub fn follow(&mut self, now: Time, cell: CellId, topology: &Topology) -> bool {
        let placed = topology.cells.get(&cell).map_or(Epoch::default(), |placement| placement.epoch);
        if std::mem::replace(&mut self.placed, placed) != placed {
            self.stream = None;
        }
        self.referral.take_if(|(_, until)| *until <= now);
        let beyond = [self.extent, self.referral.map(|(rect, _)| rect)].into_iter().flatten();
        let reach = topology.reach_of(cell).map(|reach| beyond.fold(reach, PatchRect::union));
        std::mem::replace(&mut self.reach, reach) != reach
    }

    /// Works out the cell's share of the interest, and says whether that has changed.
    pub fn reshare(&mut self, interest: &Interest) -> bool {
        let share = self.reach.map(|reach| interest.clipped(reach)).unwrap_or_default();
        std::mem::replace(&mut self.share, share) != self.share
    }

    pub fn revise(&mut self, mark: Mark) {
        (self.revision, self.asked) = (mark, None);
        self.unanswered.get_or_insert(mark);
    }

    pub fn poll_subscribe(&mut self, now: Time, next_stream: &mut u64) -> Option<v1::Subscribe> {
        let stream = *self.stream.get_or_insert_with(|| {
            (self.flowing, self.asked) = (false, None);
            *next_stream = next_stream.wrapping_add(1);
            *next_stream
        });
        let wait = if self.flowing && self.unanswered.is_none() { RENEW_EVERY } else { REPEAT_AFTER };
        if self.asked.is_some_and(|asked| now - asked < wait) {
            return None;
        }
        self.asked = Some(now);
        Some(v1::Subscribe { stream, revision: self.revision.0, runs: self.share.to_message(), ..Default::default() })
    }

    /// `None` if the publication is not the next one. Otherwise the cells, and places, that entities went to.
    pub fn receive(
        &mut self,
        now: Time,
        publication: &v1::Publication,
        interest: &Interest,
        table: &mut Table,
    ) -> Option<Vec<(CellId, PatchRect)>> {
        let (epoch, tick) = (Epoch(publication.epoch), Tick(publication.tick));
        if self.stream != Some(publication.stream) || (epoch, tick) <= (self.epoch, self.tick) {
            return None;
        }
        let follows_gap = |previous| !self.flowing || (epoch, Tick(previous)) != (self.epoch, self.tick);
        // Requests that were overtaken can start the stream again, with a share that is out of date.
        let answered = Mark(publication.revision);
        if publication.previous.is_some_and(follows_gap) || answered < self.answered {
            self.stream = None;
            return None;
        }
        let mut feeding = table.feeding(now, CellId(publication.cell), tick);
        if publication.previous.is_none() {
            std::mem::replace(&mut self.feeds, FeedReader::new(Readers::Servers)).close(&mut feeding);
        }
        if self.feeds.read(&publication.batches, &mut feeding).is_err() {
            self.stream = None;
        }
        let leads = feeding.finish(interest);
        publication.in_transit.iter().for_each(|&id| table.hold(pvw_world::EntityId::from_bits(id)));

        (self.epoch, self.tick, self.flowing) = (epoch, tick, true);
        self.pressure = publication.pressure.min(PRESSURE_MAX.into()) as u8;
        self.extent = publication.extent.map(Into::into);
        self.answered = answered;
        self.unanswered = self.unanswered.filter(|_| answered < self.revision).map(|old| old.max(Mark(answered.0 + 1)));
        Some(leads)
    }

    pub fn close(&mut self, now: Time, interest: &Interest, table: &mut Table) {
        let mut feeding = table.feeding(now, CellId::default(), self.tick);
        self.feeds.close(&mut feeding);
        feeding.finish(interest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_that_goes_back_to_an_older_request_is_replaced() {
        let (mut source, mut table, mut streams) = (Source::default(), Table::default(), 0);
        source.revise(Mark(2));
        let stream = source.poll_subscribe(Time::ZERO, &mut streams).unwrap().stream;
        let is_taken = |(tick, revision)| {
            let publication = v1::Publication { epoch: 1, tick, stream, revision, ..Default::default() };
            source.receive(Time::ZERO, &publication, &Interest::default(), &mut table).is_some()
        };
        assert_eq!([(1, 2), (2, 1)].map(is_taken), [true, false]);
        assert_ne!(source.poll_subscribe(Time::ZERO, &mut streams).unwrap().stream, stream);
    }
}
