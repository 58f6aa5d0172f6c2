//! Where blocks' timers run: near players and anchors, whichever cell has those.

use super::Cell;
use super::publishing::rows_around;
use crate::env::Env;
use pvw_feed::{Interest, Tier};
use pvw_proto::{Message, v1};
use pvw_world::{CellId, Patch, PatchRect, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const SURVEY_EVERY: Duration = Duration::from_millis(500);
const WORD_LASTS: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Awake {
    /// By the cell whose entities are near, with when it last said so.
    areas: BTreeMap<CellId, (Interest, Time)>,
    next_survey: Time,
}

impl Awake {
    pub fn covers(&self, at: Patch) -> bool {
        self.areas.values().any(|(area, _)| area.tier_of(at).is_some())
    }
}

impl Cell {
    pub(super) fn keep_land_awake(&mut self, env: &mut Env<'_>) {
        let radius = env.logic.nature().awake;
        if radius == 0 || env.now < self.awake.next_survey {
            return;
        }
        self.awake.next_survey = env.now + SURVEY_EVERY;
        let places: BTreeSet<_> = self.entities.anchors().map(|entity| Patch::of(entity.body.pose.position)).collect();
        let rects: Vec<_> = rows_around(&Vec::from_iter(places), radius).collect();
        let area = Interest::of(rects.iter().map(|&rect| (rect, Tier::ZERO)));
        let owners =
            rects.into_iter().reduce(PatchRect::union).map(|all| env.topology.tree.land_owners(self.space, all));
        for (owner, rect) in
            owners.into_iter().flatten().filter(|&(owner, rect)| owner != self.id && area.touches(rect))
        {
            let runs = area.clipped(rect).to_message();
            env.send(owner, Message::KeepAwake(v1::KeepAwake { cell: owner.0, from: self.id.0, runs }));
        }
        self.wake_land(self.id, area, env);
    }

    pub(super) fn wake_land(&mut self, cell: CellId, area: Interest, env: &Env<'_>) {
        self.awake.areas.retain(|_, (_, said)| env.now - *said < WORD_LASTS);
        self.block_work.timed.retain(|at| self.land.index.get(at).is_some_and(|entry| !entry.timers.is_empty()));
        let is_woken = |at: &Patch| area.tier_of(*at).is_some() && !self.awake.covers(*at);
        let woken: Vec<_> = self.block_work.timed.iter().copied().filter(is_woken).collect();
        self.awake.areas.insert(cell, (area, env.now));
        woken.into_iter().for_each(|at| self.book_blocks(at));
    }
}
