//! Who owns land, and so who carries out an edit or handles a block's message.
//!
//! The tree says who should own a range. A cell does own it once a grant has brought it, with the index of its edited
//! chunks. An order goes to whoever should own the land, and waits there until the land has come.

use super::Cell;
use super::durable::Key;
use crate::env::Env;
use crate::stored_land::split_region;
use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::land_order::Kind as Order;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{BlockPos, CellId, EntityId, Patch, PatchRect, SpaceId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// The pace at which land changes hands.
const GRANT_BYTES: usize = 256 << 10;
const REGIONS_PER_GRANT: usize = 2048;
const GRANT_EVERY: Duration = Duration::from_millis(10);
/// At this many, the cell takes no inputs and runs no tick handlers until its land has come.
const WAITING_MAX: usize = 65_536;

#[derive(Debug, Default)]
pub(super) struct Land {
    /// They do not overlap.
    pub territory: Vec<PatchRect>,
    /// Rises when that changes.
    pub revision: u64,
    pub ground: Option<v1::Ground>,
    /// The chunks that are in use, or have work waiting. All others that were ever edited are on shelves.
    pub index: BTreeMap<Patch, v1::ChunkEntry>,
    pub regions: BTreeMap<Patch, v1::RegionEntry>,
    pub waiting: BTreeMap<u64, v1::LandOrder>,
    /// Set while some of the territory may belong to another cell.
    pub next_try: Option<Time>,
}

pub(super) fn within<T>(all: &BTreeMap<Patch, T>, rect: PatchRect) -> impl Iterator<Item = (Patch, &T)> {
    all.range(rect.min..=rect.max).map(|(&at, value)| (at, value)).filter(move |&(at, _)| rect.contains(at))
}

impl Land {
    pub fn owns(&self, chunk: Patch) -> bool {
        self.territory.iter().any(|rect| rect.contains(chunk))
    }

    pub fn has_room(&self) -> bool {
        self.waiting.len() < WAITING_MAX
    }

    /// The first rows of `rect`, or the start of its first, that one grant can carry.
    fn portion_of(&self, mut rect: PatchRect) -> PatchRect {
        if let Some((last, _)) = within(&self.regions, rect.regions()).nth(REGIONS_PER_GRANT) {
            rect.max.z = rect.max.z.min(PatchRect::of_region(last).max.z);
        }
        let mut bytes = 0;
        let is_full = |(_, entry): &(Patch, &v1::ChunkEntry)| {
            let before = bytes;
            bytes += entry.encoded_len() + 64;
            before > GRANT_BYTES
        };
        match within(&self.index, rect).find(is_full) {
            Some((beyond, _)) if beyond.z > rect.min.z => rect.max.z = beyond.z - 1,
            Some((beyond, _)) => rect.max = Patch { x: beyond.x - 1, ..beyond },
            None => {}
        }
        rect
    }

    /// Joins up what lies side by side, so that the list stays short however often land moves.
    fn annex(&mut self, mut rect: PatchRect) {
        while let Some(index) = self.territory.iter().position(|own| own.union(rect).area() == own.area() + rect.area())
        {
            rect = rect.union(self.territory.swap_remove(index));
        }
        self.territory.push(rect);
        self.revision += 1;
    }
}

impl Cell {
    /// A new space's root fixes what its land is made from.
    pub(super) fn take_up_land(&mut self, env: &Env<'_>) {
        let chosen = env.topology.spaces.get(self.space).and_then(|space| space.blueprint.recipe.as_ref());
        let recipe = chosen.unwrap_or(&env.logic.nature().recipe);
        if !self.land.territory.is_empty() && self.land.ground.is_none() {
            self.land.ground =
                Some(v1::Ground { recipe: recipe.clone(), seed: env.topology.land_seed(env.settings.world.seed) });
            self.recorder.next_record();
        }
        if let Some(kept) = self.land.ground.as_ref().filter(|kept| kept.recipe != *recipe) {
            tracing::info!(
                "{} keeps the land that this world began with, {:?}, and not {recipe:?}",
                self.id,
                kept.recipe
            );
        }
        self.land.index.keys().copied().collect::<Vec<_>>().into_iter().for_each(|at| self.note_entry(at));
    }

    /// The entry has come from the store, or from another cell.
    fn note_entry(&mut self, at: Patch) {
        self.shelves.look_at(at);
        self.book_blocks(at);
    }

    /// The tree or the territory has changed.
    pub(super) fn resurvey(&mut self, env: &mut Env<'_>) {
        self.land.next_try = self.misplaced_land(env).first().map(|_| self.land.next_try.unwrap_or(env.now));
        let is_closed = !env.topology.spaces.is_open(self.space);
        let can_go_on = |at| is_closed || self.land.owns(at) || env.topology.tree.land_owner(self.space, at) != self.id;
        let freed: Vec<_> =
            self.land.waiting.iter().filter(|(_, order)| can_go_on(order.chunk())).map(|(&number, _)| number).collect();
        for number in freed {
            self.recorder.touch(Key::Order(number));
            self.land.waiting.remove(&number).into_iter().for_each(|order| self.route_order(order, env));
        }
    }

    fn misplaced_land(&self, env: &Env<'_>) -> Vec<(CellId, PatchRect)> {
        self.land
            .territory
            .iter()
            .flat_map(|&rect| env.topology.tree.land_owners(self.space, rect))
            .filter(|&(owner, _)| owner != self.id)
            .collect()
    }

    pub(super) fn hand_over_land(&mut self, env: &mut Env<'_>) {
        if self.land.next_try.is_none_or(|at| env.now < at) {
            return;
        }
        let is_able = self.recorder.is_healthy(env.now) && self.outbox.has_room();
        if let Some((to, rect)) =
            self.misplaced_land(env).into_iter().find(|&(to, _)| is_able && self.is_receptive(to, env))
        {
            let grant = self.cede(self.land.portion_of(rect));
            self.promise(to, Kind::Grant(grant), env);
        }
        self.land.next_try = self.misplaced_land(env).first().map(|_| env.now + GRANT_EVERY);
    }

    fn cede(&mut self, rect: PatchRect) -> v1::Grant {
        let Land { territory, revision, index, regions, ground, .. } = &mut self.land;
        *territory = territory.iter().flat_map(|own| own.without(rect)).collect();
        *revision += 1;
        let mut grant = v1::Grant { rect: Some(rect.into()), ground: ground.clone(), ..Default::default() };
        for (at, entry) in index.extract_if(rect.min..=rect.max, |&at, _| rect.contains(at)) {
            self.recorder.touch(Key::Chunk(at));
            grant.chunks.push(entry);
        }
        let rows = rect.regions().min..=rect.regions().max;
        let cut = |&at: &Patch, region: &mut v1::RegionEntry| {
            let part = split_region(region, rect);
            if !part.shelves.is_empty() {
                self.recorder.touch(Key::Region(at));
                grant.regions.push(part);
            }
            region.shelves.is_empty()
        };
        regions.extract_if(rows, cut).for_each(drop);
        self.chunks.disown(rect);
        grant
    }

    pub(super) fn receive_land(&mut self, grant: v1::Grant, env: &mut Env<'_>) {
        let Some(rect) = grant.rect.and_then(|rect| PatchRect::EVERYWHERE.intersection(rect.into())) else { return };
        self.land.annex(rect);
        self.land.ground = grant.ground;
        for mut region in grant.regions {
            let at = region.region();
            region.shelves.extend(self.land.regions.remove(&at).into_iter().flat_map(|own| own.shelves));
            self.land.regions.insert(at, region);
            self.recorder.touch(Key::Region(at));
        }
        for entry in grant.chunks {
            let at = entry.chunk();
            self.land.index.insert(at, entry);
            self.recorder.touch(Key::Chunk(at));
            self.note_entry(at);
        }
        self.chunks.own(rect);
        self.resurvey(env);
    }

    /// Has the input of the avatar at `index` wait for one more order.
    pub(super) fn await_order(&mut self, index: Option<usize>) -> Option<v1::Waiter> {
        let entity = self.entities.at_mut(index?)?;
        let avatar = entity.avatar.as_mut()?;
        avatar.edits_open += 1;
        Some(v1::Waiter { avatar: entity.body.id.to_bits(), session: avatar.session.0 })
    }

    pub(super) fn release_waiter(&mut self, waiter: Option<v1::Waiter>, env: &Env<'_>) {
        if let Some((avatar, session)) = waiter.map(|waiter| (EntityId::from_bits(waiter.avatar), waiter.session)) {
            self.post_letter(avatar, avatar, Content::Edited(session), env);
        }
    }

    pub(super) fn order(&mut self, SpaceId(space): SpaceId, Patch { x, z }: Patch, kind: Order, env: &mut Env<'_>) {
        self.route_order(v1::LandOrder { space, x, z, kind: Some(kind) }, env);
    }

    pub(super) fn route_order(&mut self, order: v1::LandOrder, env: &mut Env<'_>) {
        let (space, chunk) = (SpaceId(order.space), order.chunk());
        if !env.topology.spaces.is_open(space) {
            return self.refuse_order(order, env);
        } else if space == self.space && self.land.owns(chunk) {
            return match order.kind {
                Some(Order::Edit(v1::Edit { index, block, waiter })) => {
                    self.replace_block(BlockPos { chunk, index }, block, env);
                    self.release_waiter(waiter, env);
                }
                Some(Order::Letter(letter)) => self.take_block_letter(chunk, letter, env),
                Some(Order::Nudge(nudge)) => self.take_nudge(chunk, nudge, env),
                None => {}
            };
        }
        match env.topology.tree.land_owner(space, chunk) {
            owner if owner == self.id => {
                let number = self.land.waiting.last_key_value().map_or(0, |(&last, _)| last.saturating_add(1));
                self.land.waiting.insert(number, order);
                self.recorder.touch(Key::Order(number));
            }
            owner => self.promise(owner, Kind::Land(order), env),
        }
    }
}
