//! What the game asks of the coordinator: to make and delete spaces. Each is reported once it is stored, until the
//! topology says that it is done.

use super::Cell;
use super::durable::Key;
use crate::env::Env;
use pvw_proto::v1;
use std::collections::VecDeque;

/// At this many, the cell takes no inputs and runs no tick handlers until the coordinator has caught up.
const OPEN_MAX: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Wishes {
    /// Each with the record that holds it.
    open: VecDeque<(u64, v1::Wish)>,
    pub last: u64,
    announced: u64,
}

impl Wishes {
    pub fn restore(header: &v1::CellHeader) -> Self {
        Self { open: header.wishes.iter().map(|wish| (0, wish.clone())).collect(), last: header.wished, announced: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.open.len() < OPEN_MAX
    }

    pub fn creations(&self) -> usize {
        self.open.iter().filter(|(_, wish)| matches!(wish.kind, Some(v1::wish::Kind::Create(_)))).count()
    }

    /// Whether the last that names this space is to make it, or to delete it.
    pub fn last_creates(&self, space: &str) -> Option<bool> {
        self.open.iter().rev().find_map(|(_, wish)| match wish.kind.as_ref()? {
            v1::wish::Kind::Create(blueprint) => (blueprint.name == space).then_some(true),
            v1::wish::Kind::Delete(name) => (name == space).then_some(false),
        })
    }

    pub fn all(&self) -> Vec<v1::Wish> {
        self.open.iter().map(|(_, wish)| wish.clone()).collect()
    }
}

impl Cell {
    pub(super) fn wish(&mut self, kind: v1::wish::Kind) {
        self.wishes.last += 1;
        let wish = v1::Wish { number: self.wishes.last, kind: Some(kind) };
        self.wishes.open.push_back((self.recorder.next_record(), wish));
    }

    pub(super) fn stored_wishes(&self) -> impl Iterator<Item = &v1::Wish> {
        self.wishes.open.iter().take_while(|&&(record, _)| self.recorder.has_stored(record)).map(|(_, wish)| wish)
    }

    pub(super) fn announce_wishes(&mut self, env: &mut Env<'_>) {
        if let Some(last) = self.stored_wishes().last().map(|wish| wish.number) {
            env.outlet.news |= std::mem::replace(&mut self.wishes.announced, last) < last;
        }
    }

    pub(super) fn forget_granted_wishes(&mut self, env: &Env<'_>) {
        let done = env.topology.cells.get(&self.id).map_or(0, |placement| placement.wishes_done);
        while self.wishes.open.pop_front_if(|(_, wish)| wish.number <= done).is_some() {
            self.recorder.touch(Key::Header);
        }
    }
}
