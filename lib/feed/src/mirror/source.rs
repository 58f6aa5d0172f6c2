//! A mirror's subscription to one cell.

use super::table::Table;
use crate::tap::Tap;
use crate::{FeedReader, Interest, Mark, PRESSURE_MAX, Readers, Tier};
use pvw_proto::v1;
use pvw_world::{CellId, PatchRect, Tick, Time, Topology};
use std::time::Duration;

const REFERRAL_LASTS: Duration = Duration::from_secs(2);
/// Frames do not wait for a cell that is further behind than this.
const KEEPING_UP_TICKS: u64 = 3;
/// In patches.
const COARSE_MARGIN: u32 = 2;

#[derive(Debug, Default)]
pub(super) struct Source {
    pub tap: Tap,
    pub pressure: u8,
    feeds: FeedReader,
    extent: Option<PatchRect>,
    referral: Option<(PatchRect, Time)>,
    pub reach: Option<PatchRect>,
    pub share: Interest,
    /// The same, if it is coarse.
    coarse: Option<PatchRect>,
}

impl Source {
    pub fn is_keeping_up(&self, tick: Tick) -> bool {
        self.tap.is_flowing() && tick - self.tap.tick <= KEEPING_UP_TICKS
    }

    pub fn has_answered(&self, mark: Mark) -> bool {
        self.tap.unanswered.is_none_or(|oldest| oldest > mark)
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
        self.referral.take_if(|(_, until)| *until <= now);
        let beyond = [self.extent, self.referral.map(|(rect, _)| rect)].into_iter().flatten();
        let reach = topology.reach_of(cell).map(|reach| beyond.fold(reach, PatchRect::union));
        std::mem::replace(&mut self.reach, reach) != reach
    }

    /// It has said that it has no entities.
    pub fn is_vacant(&self) -> bool {
        self.tap.is_flowing() && self.extent.is_none()
    }

    /// Works out the cell's share of the interest, and says whether that has changed.
    ///
    /// A coarse share is a rectangle with room to spare, which seldom changes. That is for the empty cells above the
    /// leaves, or the root would hear of each change in every leaf.
    pub fn reshare(&mut self, interest: &Interest, is_coarse: bool) -> bool {
        let mut share = self.reach.map(|reach| interest.clipped(reach)).unwrap_or_default();
        let is_dense = |bounds: &PatchRect| bounds.area() <= 2 * share.rows().map(PatchRect::area).sum::<u64>();
        let bounds = is_coarse.then(|| share.bounds().filter(is_dense)).flatten();
        if self.coarse.zip(bounds).is_some_and(|(coarse, bounds)| coarse.union(bounds) == coarse) {
            return false;
        }
        self.coarse = bounds.map(|bounds| bounds.grown(COARSE_MARGIN));
        self.coarse.into_iter().for_each(|rect| share = Interest::of([(rect, Tier::ZERO)]));
        std::mem::replace(&mut self.share, share) != self.share
    }

    /// `None` if the publication is not the next one. Otherwise the cells, and places, that entities went to.
    pub fn receive(
        &mut self,
        now: Time,
        publication: &v1::Publication,
        interest: &Interest,
        table: &mut Table,
    ) -> Option<Vec<(CellId, PatchRect)>> {
        self.tap.accept(now, publication).then_some(())?;
        let mut feeding = table.feeding(now, CellId(publication.cell), self.tap.tick);
        if publication.previous.is_none() {
            std::mem::replace(&mut self.feeds, FeedReader::new(Readers::Servers)).close(&mut feeding);
        }
        if self.feeds.read(&publication.batches, &mut feeding).is_err() {
            self.tap.start_over();
        }
        let leads = feeding.finish(interest);
        publication.in_transit.iter().for_each(|&id| table.hold(pvw_world::EntityId::from_bits(id)));
        self.pressure = publication.pressure.min(PRESSURE_MAX.into()) as u8;
        self.extent = publication.extent.map(Into::into);
        Some(leads)
    }

    pub fn close(&mut self, now: Time, interest: &Interest, table: &mut Table) {
        let mut feeding = table.feeding(now, CellId::default(), self.tap.tick);
        self.feeds.close(&mut feeding);
        feeding.finish(interest);
    }
}
