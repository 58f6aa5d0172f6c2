//! Decides which of a cell's entities are far enough from everyone to be paged out, and fetches them back by place.
//!
//! All of this counts in tiles of 64 m.

use super::CellScope;
use crate::entities::paging::{self, MOVES_PER_STEP, STEP_EVERY};
use crate::entities::{Entities, Entity};
use crate::env::Env;
use crate::ledger::{Journaled, Scan, Unread, tables};
use crate::stored::paged::{Row, count_in_tile, patches_of, tile_prefix};
use crate::stored::{Key, StoredCell};
use bytes::Bytes;
use pvw_feed::{Interest, Mark, Tier};
use pvw_game::{Anchor, Audience, Component, Landmark, Portal};
use pvw_proto::v1;
use pvw_role::settings::millis;
use pvw_world::{DVec3, Patch, PatchRect, Time};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

const SURVEY_EVERY: Duration = Duration::from_millis(250);
/// A new subscription waits so long for the entities in it, and a handler so long for ghosts.
const HOLD_MAX: Duration = Duration::from_secs(1);
/// Of tiles that are read at once.
const TILES_AT_ONCE: usize = 32;
/// Entities that must go to another cell are fetched only while fewer than this are on their way.
const BACKLOG_MAX: usize = 2048;

#[derive(Debug)]
pub(super) struct Resting {
    tiles: Journaled<Patch, v1::PagedTile>,
    /// Tiles to be fetched because someone is near, each with since when, and those that the cell must give up.
    wanted: BTreeMap<Patch, Time>,
    misplaced: VecDeque<Patch>,
    /// Of those that are half read: the key to go on from.
    cursors: BTreeMap<Patch, Bytes>,
    damaged: BTreeSet<Patch>,
    /// What the misplaced were last worked out for. `None` if the cell keeps nothing.
    reach: Option<PatchRect>,
    /// All that anyone has been near in this period of `paging.idle_ms`, and in the last.
    kept: [Interest; 2],
    period_began: Time,
    /// Tiles that are in memory only for a neighbour's ghosts. It keeps no ghosts for those, or two cells would keep
    /// all of their border in memory for each other.
    passive: Interest,
    /// Tiles whose ghosts are on their way: the subscriptions that were made for that, and until when they are awaited.
    warming: BTreeMap<Patch, (Option<Mark>, Time)>,
    /// Where handlers have looked around: since the last survey, and since the last step in vain.
    looks: RefCell<BTreeSet<Patch>>,
    misses: RefCell<BTreeSet<Patch>>,
    /// With when.
    looked: BTreeMap<Patch, Time>,
    /// How far handlers see, in patches.
    range: u32,
    /// `None` while it has nothing paged out, and too few entities to page any.
    next_survey: Option<Time>,
    next_fetch: Time,
}

tables!(Resting: tiles);

fn place_of(tile: &v1::PagedTile) -> Patch {
    Patch { x: tile.x, z: tile.z }
}

pub(super) fn tally_names(env: &Env<'_>) -> u32 {
    crc32fast::hash(env.logic.info().tallies.join("\n").as_bytes())
}

impl Resting {
    pub fn restore(stored: &mut StoredCell, env: &Env<'_>) -> Self {
        let (wanted, misplaced, cursors, damaged, kept, passive, warming, looks, misses, looked) = Default::default();
        Self {
            tiles: Journaled::new(Key::Tile, std::mem::take(&mut stored.tiles)),
            wanted,
            misplaced,
            cursors,
            damaged,
            kept,
            passive,
            warming,
            looks,
            misses,
            looked,
            reach: Some(PatchRect::EVERYWHERE),
            period_began: env.now,
            range: Patch::radius_for(env.logic.info().range),
            next_survey: None,
            next_fetch: env.now,
        }
    }

    pub fn tiles(&self) -> impl Iterator<Item = &v1::PagedTile> {
        self.tiles.values()
    }

    pub fn is_empty(&self) -> bool {
        self.tiles.is_empty()
    }

    /// It has no entity paged out that nobody would look for here.
    pub fn is_settled(&self) -> bool {
        self.misplaced.is_empty()
    }

    /// What lies within `reach` can stay, though a child covers it: whoever comes near reads this cell too.
    pub fn follow_tree(&mut self, reach: Option<PatchRect>) {
        if std::mem::replace(&mut self.reach, reach) != reach {
            let is_outside =
                |tile: &&v1::PagedTile| reach.is_none_or(|reach| patches_of(tile).any(|at| !reach.contains(at)));
            self.misplaced = self.tiles.values().rev().filter(is_outside).map(place_of).collect();
        }
    }

    /// `tiles` is in tiles, here and below.
    fn want(&mut self, tiles: PatchRect, now: Time) {
        tiles.among(&self.tiles).for_each(|tile| _ = self.wanted.entry(place_of(tile)).or_insert(now));
    }

    /// A client's view is fetched a tile ahead, so that walking never waits.
    pub fn want_for(&mut self, interest: &Interest, is_ghosts: bool, now: Time) {
        if !self.is_empty() {
            interest.rows().for_each(|row| self.want(row.tiles().grown((!is_ghosts).into()), now));
            self.next_survey = self.next_survey.map(|due| due.min(now + STEP_EVERY));
        }
    }

    /// Has enough of a stretch of ground fetched to list so many. Says whether that is all there.
    pub fn want_some(&mut self, rect: PatchRect, mut entities: u64, now: Time) -> bool {
        let mut is_there = true;
        for tile in rect.tiles().among(&self.tiles).filter(|tile| !self.damaged.contains(&place_of(tile))) {
            if entities == 0 {
                break;
            }
            (entities, is_there) = (entities.saturating_sub(tile.entities), false);
            self.wanted.entry(place_of(tile)).or_insert(now);
        }
        is_there
    }

    pub fn is_fetching(&self, interest: &Interest, now: Time) -> bool {
        self.wanted.iter().any(|(&tile, &since)| now - since < HOLD_MAX && interest.touches(PatchRect::of_tile(tile)))
    }

    pub fn is_incomplete_around(&self, position: DVec3) -> bool {
        if self.next_survey.is_none() {
            return false;
        }
        let (patch, is_readable) =
            (Patch::of(position), |tile: &&v1::PagedTile| !self.damaged.contains(&place_of(tile)));
        let in_range = PatchRect::around(patch, self.range);
        let lacks_own = in_range
            .tiles()
            .among(&self.tiles)
            .filter(is_readable)
            .any(|tile| patches_of(tile).any(|at| in_range.contains(at)));
        let is_incomplete = lacks_own || self.is_passive(patch) || self.warming.contains_key(&patch.tile());
        if is_incomplete { &self.misses } else { &self.looks }.borrow_mut().insert(patch.tile());
        is_incomplete
    }

    /// The cell keeps no ghosts for what is there.
    pub fn is_passive(&self, patch: Patch) -> bool {
        self.passive.tier_of(patch.tile()).is_some() && !self.looked.contains_key(&patch.tile())
    }

    pub fn has_passive(&self) -> bool {
        !self.passive.is_empty()
    }

    /// All that a handler in the tile may see.
    fn seen_from(&self, tile: Patch) -> PatchRect {
        PatchRect::of_tile(tile).grown(self.range).tiles()
    }

    pub fn note_asked(&mut self, latest: Mark) {
        self.warming.values_mut().for_each(|(mark, _)| _ = mark.get_or_insert(latest));
    }

    pub fn release_warm(&mut self, now: Time, is_answered: impl Fn(Mark) -> bool) {
        self.warming.retain(|_, &mut (mark, until)| now < until && !mark.is_some_and(&is_answered));
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let has_work = !self.wanted.is_empty() || !self.misplaced.is_empty();
        pvw_role::earliest([self.next_survey, has_work.then_some(self.next_fetch)])
    }
}

/// Works out what is near anyone, and wants what is paged out there.
fn survey(scope: &mut CellScope<'_, '_>) {
    let (now, idle, host) = (scope.env.now, millis(scope.env.settings.paging.idle_ms), &mut *scope.host);
    let resting = &mut host.resting;
    resting.looked.extend(resting.looks.take().into_iter().map(|tile| (tile, now)));
    resting.looked.retain(|_, at| now - *at < idle.max(HOLD_MAX));
    let flying = super::replication::patches_ahead(scope.entities, scope.env.clock.tick_length());
    let actors = scope.entities.actors().filter(|it| it.is_present()).map(|it| Patch::of(it.body.pose.position));
    let actors = BTreeSet::from_iter(actors.chain(flying).map(Patch::tile));
    let mut near = Vec::from_iter(actors.into_iter().map(|tile| resting.seen_from(tile).grown(1)));
    near.extend(resting.looked.keys().map(|&tile| resting.seen_from(tile)));
    let mut for_ghosts = Vec::new();
    for (interest, is_ghosts) in host.replication.interests() {
        let all = if is_ghosts { &mut for_ghosts } else { &mut near };
        all.extend(interest.rows().map(|row| row.tiles().grown((!is_ghosts).into())));
    }
    let area = |rects: &[PatchRect]| Interest::of(rects.iter().map(|&rect| (rect, Tier::ZERO)));
    let (near, for_ghosts) = (area(&near), area(&for_ghosts));

    // A portal must see who comes through it from next door.
    let portals = BTreeSet::from_iter(scope.entities.portals().map(|it| Patch::of(it.body.pose.position).tile()));
    let is_passive = |tile: &Patch| near.tier_of(*tile).is_none() && !portals.contains(tile);
    // One stays so until its entities have gone, or two neighbours would stop and start asking for ever.
    let occupied = host.replication.occupied().iter().map(|patch| patch.tile());
    let asked = for_ghosts.rows().flat_map(PatchRect::patches);
    let tiles = BTreeSet::from_iter(occupied.filter(|&tile| resting.passive.tier_of(tile).is_some()).chain(asked));
    let passive = Vec::from_iter(tiles.into_iter().filter(is_passive).map(|it| PatchRect::around(it, 0)));
    resting.passive = area(&passive);

    let all = near.with(for_ghosts.rows().map(|row| (row, Tier::ZERO)));
    resting.damaged.clear();
    all.rows().chain(host.leases.regions().map(PatchRect::tiles)).for_each(|row| resting.want(row, now));
    if now - resting.period_began >= idle {
        (resting.period_began, resting.kept[1]) = (now, std::mem::take(&mut resting.kept[0]));
    }
    resting.kept[0] = resting.kept[0].with(all.rows().map(|row| (row, Tier::ZERO)));
}

/// Pages in some of a tile's entities, and says whether that was the last.
fn fetch(scope: &mut CellScope<'_, '_>, tile: Patch, room: &mut usize) -> Result<bool, Unread> {
    let prefix = tile_prefix(tile);
    while *room > 0 && scope.host.resting.tiles.contains_key(&tile) {
        let from = scope.host.resting.cursors.get(&tile).map_or(&prefix[..], |key| key);
        let Scan { rows, next } = scope.ledger.paged.scan(from, &prefix, *room, scope.env.now)?;
        *room -= rows.len();
        rows.iter().try_for_each(|(key, value)| paging::admit(scope, key, value))?;
        match next {
            Some(next) => _ = scope.host.resting.cursors.insert(tile, next),
            None => _ = scope.host.resting.tiles.remove(&tile),
        }
    }
    Ok(!scope.host.resting.tiles.contains_key(&tile))
}

fn fetch_wanted(scope: &mut CellScope<'_, '_>) {
    let resting = &scope.host.resting;
    let takes_misplaced = scope.migration.backlog() < BACKLOG_MAX;
    let misplaced = resting.misplaced.iter().rev().take_while(|_| takes_misplaced);
    let (tiles, mut room) =
        (Vec::from_iter(resting.wanted.keys().chain(misplaced).take(TILES_AT_ONCE).copied()), 4 * MOVES_PER_STEP);
    for tile in tiles {
        let (outcome, resting) = (fetch(scope, tile, &mut room), &mut scope.host.resting);
        if matches!(outcome, Ok(true) | Err(Unread::Damaged)) {
            resting.wanted.remove(&tile);
            resting.cursors.remove(&tile);
            resting.damaged.extend(outcome.is_err().then_some(tile));
        }
    }
    let resting = &mut scope.host.resting;
    while resting.misplaced.pop_back_if(|tile| !resting.tiles.contains_key(tile)).is_some() {}
    // One that cannot be read must not hold up the rest.
    if resting.misplaced.back().is_some_and(|tile| resting.damaged.contains(tile)) {
        resting.misplaced.rotate_right(1);
    }
}

/// Call it once in each step of a cell that runs, before anything is paged out.
pub(super) fn advance(scope: &mut CellScope<'_, '_>) {
    let (now, resting) = (scope.env.now, &mut scope.host.resting);
    if resting.is_empty() && paging::pause_for(pageable(scope.entities, scope.env), scope.env).is_none() {
        if resting.next_survey.take().is_some() {
            (resting.passive, resting.wanted, resting.misplaced, resting.cursors) = Default::default();
        }
        return;
    }
    for tile in resting.misses.take() {
        if resting.is_passive(PatchRect::of_tile(tile).min) {
            resting.warming.insert(tile, (None, now + HOLD_MAX));
        }
        resting.looked.insert(tile, now);
        resting.want(resting.seen_from(tile), now);
    }
    if resting.next_survey.is_none_or(|due| due <= now) {
        resting.next_survey = Some(now + SURVEY_EVERY);
        survey(scope);
    }
    if scope.host.resting.next_fetch <= now && scope.host.resting.poll_timeout().is_some_and(|due| due <= now) {
        scope.host.resting.next_fetch = now + STEP_EVERY;
        fetch_wanted(scope);
    }
}

/// A game's engine is shown every entity in each tick, so with one all stay.
pub(super) fn pageable(entities: &Entities, env: &Env<'_>) -> usize {
    if env.logic.info().has_engine { 0 } else { entities.inactive() }
}

fn count(scope: &mut CellScope<'_, '_>, index: usize, change: i64) {
    let Some((shown, body)) = scope.entities.at(index).and_then(|it| Some((it.local.shown?, &it.body))) else { return };
    let (at, is_public, names) =
        (Patch::of(body.pose.position).tile(), body.audience() == Audience::Public, tally_names(scope.env));
    let mut tallies = vec![0; if is_public { scope.env.logic.info().tallies.len() } else { 0 }];
    scope.env.logic.tally(body, scope.host.replication.shown(shown), scope.env.guard, &mut tallies);
    let tiles = &mut scope.host.resting.tiles;
    let tile = tiles.get_or_insert_with(at, || v1::PagedTile { x: at.x, z: at.z, ..Default::default() });
    count_in_tile(tile, body.pose.position, is_public, change);
    if std::mem::replace(&mut tile.tally_names, names) != names {
        tile.tallies.clear();
    }
    tile.tallies.resize(tile.tallies.len().max(tallies.len()), 0);
    for (sum, own) in tile.tallies.iter_mut().zip(tallies) {
        *sum = if change > 0 { sum.saturating_add(own) } else { sum.saturating_sub(own) };
    }
    if tile.entities == 0 {
        tiles.remove(&at);
    }
}

pub(super) fn page_out(scope: &mut CellScope<'_, '_>, index: usize) -> bool {
    let is_plain = |entity: &&Entity| {
        let has = |name| entity.body.components.get(name).is_some();
        let is_active = entity.avatar.is_some()
            || entity.body.ticking
            || [Anchor::NAME, Landmark::NAME, Portal::NAME].into_iter().any(has);
        !is_active && !entity.roams() && entity.local.shown.is_some()
    };
    let Some((id, patch)) =
        scope.entities.at(index).filter(is_plain).map(|it| (it.id(), Patch::of(it.body.pose.position)))
    else {
        return false;
    };
    let (resting, tile) = (&scope.host.resting, patch.tile());
    let is_near = resting.kept.iter().any(|kept| kept.tier_of(tile).is_some())
        || resting.wanted.contains_key(&tile)
        || resting.cursors.contains_key(&tile)
        || scope.host.replication.interests().any(|(interest, _)| interest.tier_of(patch).is_some())
        || scope.host.leases.regions().any(|region| region.tiles().contains(tile));
    let goes = !is_near && resting.reach.is_some_and(|reach| reach.contains(patch));
    if goes {
        count(scope, index, 1);
        paging::page_out(scope, id, &Row::Placed(tile, id), v1::PagedEntity::default());
    }
    goes
}

pub(super) fn on_paged_in(scope: &mut CellScope<'_, '_>, index: usize) {
    count(scope, index, -1);
    let Some(patch) = scope.entities.at(index).map(|entity| Patch::of(entity.body.pose.position)) else { return };
    if !scope.host.replication.has_ghosts_around(patch) {
        scope.host.resting.warming.insert(patch.tile(), (None, scope.env.now + HOLD_MAX));
    }
}
