//! The end of the land of a space that is deleted. By then the root has all of it.

use super::Cell;
use super::durable::Key;
use super::returns::Undelivered;
use crate::env::Env;
use crate::stored_land::is_on;
use pvw_proto::v1;
use pvw_proto::v1::land_order::Kind as Order;
use pvw_world::{PatchRect, SpaceId};

const READS_MAX: usize = 16;

fn deleted() -> Option<Undelivered> {
    Some(Undelivered::Refused("its space has been deleted".into()))
}

impl Cell {
    /// For a space that is closed. Whoever waits for it is told.
    pub(super) fn refuse_order(&mut self, order: v1::LandOrder, env: &mut Env<'_>) {
        let chunk = order.chunk();
        match order.kind {
            Some(Order::Edit(edit)) => self.release_waiter(edit.waiter, env),
            Some(Order::Letter(letter)) => {
                self.finish_block_letter_in(SpaceId(order.space), chunk, letter, deleted(), env)
            }
            _ => {}
        }
    }

    /// Each shelf is read first, for the objects that it names.
    pub(super) fn raze(&mut self, env: &mut Env<'_>) {
        let mut unread = 0;
        self.land.regions.retain(|&at, region| {
            let objects_of = |shelf: &v1::Shelf| {
                let entries = self.shelves.open(env.now, at, shelf)?.iter().filter(|&(&at, _)| is_on(shelf, at));
                Some(Vec::from_iter(entries.filter_map(|(_, it)| it.object.clone()).chain([shelf.object.clone()])))
            };
            let objects =
                (unread < READS_MAX).then(|| region.shelves.iter().map(objects_of).collect::<Option<Vec<_>>>());
            let Some(objects) = objects.flatten() else {
                unread += 1;
                return true;
            };
            self.recorder.obsolete.extend(objects.into_iter().flatten());
            self.recorder.touch(Key::Region(at));
            false
        });
        if unread > 0 {
            return;
        }
        for (at, entry) in std::mem::take(&mut self.land.index) {
            self.recorder.touch(Key::Chunk(at));
            self.recorder.obsolete.extend(entry.object);
            entry.mail.into_iter().for_each(|letter| self.finish_block_letter(at, letter, deleted(), env));
        }
        self.land.territory.clear();
        self.land.revision += 1;
        self.chunks.disown(PatchRect::EVERYWHERE);
        self.recorder.touch(Key::Header);
    }
}
