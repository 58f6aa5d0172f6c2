//! Who owns land, and so who carries out an edit.
//!
//! The tree says who should own a range. A cell does own it once a grant has brought it, with the index of its edited
//! chunks. An edit goes to whoever should own the land, and waits there until the land has come.

use super::Cell;
use super::durable::Key;
use crate::env::Env;
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{BlockPos, CellId, EntityId, Patch, PatchRect, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// The pace at which land changes hands.
const CHUNKS_PER_GRANT_MAX: usize = 256;
const GRANT_EVERY: Duration = Duration::from_millis(10);
/// At this many, the cell takes no inputs and runs no tick handlers until its land has come.
const WAITING_MAX: usize = 65_536;

#[derive(Debug)]
pub(super) struct Land {
    /// They do not overlap.
    pub territory: Vec<PatchRect>,
    pub index: BTreeMap<Patch, v1::ChunkEntry>,
    pub waiting: BTreeMap<u64, v1::Edit>,
    /// Set while some of the territory may belong to another cell.
    pub next_try: Option<Time>,
}

impl Land {
    pub fn new(
        territory: Vec<PatchRect>,
        index: BTreeMap<Patch, v1::ChunkEntry>,
        waiting: BTreeMap<u64, v1::Edit>,
    ) -> Self {
        Self { territory, index, waiting, next_try: None }
    }

    pub fn owns(&self, chunk: Patch) -> bool {
        self.territory.iter().any(|rect| rect.contains(chunk))
    }

    pub fn has_room(&self) -> bool {
        self.waiting.len() < WAITING_MAX
    }

    fn edited_in(&self, rect: PatchRect) -> impl Iterator<Item = Patch> {
        self.index.range(rect.min..=rect.max).map(|(&at, _)| at).filter(move |&at| rect.contains(at))
    }

    /// The first rows of `rect`, or the start of its first, that one grant can carry.
    fn portion_of(&self, mut rect: PatchRect) -> PatchRect {
        match self.edited_in(rect).nth(CHUNKS_PER_GRANT_MAX) {
            Some(beyond) if beyond.z > rect.min.z => rect.max.z = beyond.z - 1,
            Some(beyond) => rect.max = Patch { x: beyond.x - 1, ..beyond },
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
    }
}

impl Cell {
    /// The tree or the territory has changed.
    pub(super) fn resurvey(&mut self, env: &mut Env<'_>) {
        self.land.next_try = self.misplaced_land(env).first().map(|_| self.land.next_try.unwrap_or(env.now));
        let can_go_on = |edit: &v1::Edit| {
            let Ok(BlockPos { chunk, .. }) = BlockPos::new([edit.x, edit.y, edit.z]) else { return true };
            self.land.owns(chunk) || env.topology.tree.land_owner(chunk) != self.id
        };
        let freed: Vec<_> =
            self.land.waiting.iter().filter(|(_, edit)| can_go_on(edit)).map(|(&number, _)| number).collect();
        for number in freed {
            self.recorder.touch(Key::Edit(number));
            self.land.waiting.remove(&number).into_iter().for_each(|edit| self.route_edit(edit, env));
        }
    }

    fn misplaced_land(&self, env: &Env<'_>) -> Vec<(CellId, PatchRect)> {
        self.land
            .territory
            .iter()
            .flat_map(|&rect| env.topology.tree.land_owners(rect))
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
            let rect = self.land.portion_of(rect);
            self.land.territory = self.land.territory.iter().flat_map(|own| own.without(rect)).collect();
            let edited: Vec<_> = self.land.edited_in(rect).collect();
            edited.iter().for_each(|&at| self.recorder.touch(Key::Chunk(at)));
            let chunks = edited.iter().filter_map(|at| self.land.index.remove(at)).collect();
            self.chunks.unload(rect);
            self.promise(to, Kind::Grant(v1::Grant { rect: Some(rect.into()), chunks }), env);
        }
        self.land.next_try = self.misplaced_land(env).first().map(|_| env.now + GRANT_EVERY);
    }

    pub(super) fn receive_land(&mut self, grant: v1::Grant, env: &mut Env<'_>) {
        let Some(rect) = grant.rect.and_then(|rect| PatchRect::EVERYWHERE.intersection(rect.into())) else { return };
        self.land.annex(rect);
        for entry in grant.chunks {
            let at = Patch::new(entry.x.into(), entry.z.into());
            self.land.index.insert(at, entry);
            self.recorder.touch(Key::Chunk(at));
        }
        self.chunks.wake(rect);
        self.resurvey(env);
    }

    /// `input_of` is the avatar whose input it is part of. If the land is not here, that waits for it.
    pub(super) fn start_edit(
        &mut self,
        [x, y, z]: [i64; 3],
        block: String,
        input_of: Option<usize>,
        env: &mut Env<'_>,
    ) {
        let mut edit = v1::Edit { x, y, z, block, avatar: None, session: 0 };
        if BlockPos::new([x, y, z]).is_ok_and(|at| !self.land.owns(at.chunk))
            && let Some(entity) = input_of.and_then(|index| self.entities.at_mut(index))
            && let Some(avatar) = &mut entity.avatar
        {
            avatar.edits_open += 1;
            (edit.avatar, edit.session) = (Some(entity.body.id.to_bits()), avatar.session.0);
        }
        self.route_edit(edit, env);
    }

    pub(super) fn route_edit(&mut self, edit: v1::Edit, env: &mut Env<'_>) {
        let Ok(at) = BlockPos::new([edit.x, edit.y, edit.z]) else { return };
        if self.land.owns(at.chunk) {
            self.apply_edit(at, edit.block);
            if let Some(avatar) = edit.avatar.map(EntityId::from_bits) {
                self.post_letter(avatar, avatar, Content::Edited(edit.session), env);
            }
            return;
        }
        match env.topology.tree.land_owner(at.chunk) {
            owner if owner == self.id => {
                let number = self.land.waiting.last_key_value().map_or(0, |(&last, _)| last.saturating_add(1));
                self.land.waiting.insert(number, edit);
                self.recorder.touch(Key::Edit(number));
            }
            owner => self.promise(owner, Kind::Edit(edit), env),
        }
    }
}
