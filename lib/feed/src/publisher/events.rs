//! One tick's changes to which entities a patch has, and to their exact components. Every tier gets these at once.

use crate::appearance::Style;
use crate::batch::{CHANGE, CROSS, ENTER, LEAVE, SECRETS};
use crate::wire::Put;
use crate::{Appearance, ComponentList, Departure, EntitySnapshot, Interest, Readers, Secrets};
use pvw_world::{GridPoint, Patch, PatchRect};

#[derive(Debug)]
pub(super) struct Events {
    patch: Patch,
    readers: Readers,
    count: u64,
    full: Vec<u8>,
    /// For clients that take every patch in `crossed_from`, and so know how those who come from there look.
    brief: Vec<u8>,
    crossed_from: Vec<Patch>,
}

fn write_head(slot: usize, kind: u32, out: &mut Vec<u8>) {
    out.unsigned((slot as u64) << 2 | u64::from(kind));
}

impl Events {
    pub fn new(patch: Patch, readers: Readers) -> Self {
        Self { patch, readers, count: 0, full: Vec::new(), brief: Vec::new(), crossed_from: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn has_crossings(&self) -> bool {
        !self.crossed_from.is_empty()
    }

    pub fn clear(&mut self) {
        self.count = 0;
        [&mut self.full, &mut self.brief].into_iter().for_each(Vec::clear);
        self.crossed_from.clear();
    }

    /// One that is the same in both forms.
    fn push(&mut self, slot: usize, kind: u32, body: impl FnOnce(&mut Vec<u8>)) {
        let start = self.full.len();
        self.count += 1;
        write_head(slot, kind, &mut self.full);
        body(&mut self.full);
        if self.has_crossings() {
            self.brief.raw(&self.full[start..]);
        }
    }

    /// It takes the next slot. `known` is a patch whose readers have it, and with which components.
    pub fn enter(&mut self, snapshot: &EntitySnapshot, known: Option<(Patch, &ComponentList)>) {
        let (readers, corner) = (self.readers, GridPoint::corner_of(self.patch));
        // Only a step counts, so that the list stays short, and one jump does not cost everyone the brief form.
        let is_step = |(from, _): &(Patch, _)| PatchRect::around(self.patch, 1).contains(*from);
        let Some((from, before)) = known.filter(|known| readers == Readers::Clients && is_step(known)) else {
            return self.push(0, ENTER, |out| snapshot.write(readers, corner, out));
        };
        if self.crossed_from.is_empty() {
            self.brief.clone_from(&self.full);
        }
        self.crossed_from.extend((!self.crossed_from.contains(&from)).then_some(from));
        self.count += 1;
        write_head(0, ENTER, &mut self.full);
        snapshot.write(readers, corner, &mut self.full);

        let has_changed = before != snapshot.appearance.exact();
        write_head(has_changed.into(), CROSS, &mut self.brief);
        snapshot.placing().write(corner, &mut self.brief);
        if has_changed {
            snapshot.appearance.exact().write_change(before, &mut self.brief);
        }
    }

    pub fn change(&mut self, slot: usize, before: &Style, now: &Appearance) {
        if before.exact != *now.exact() {
            self.push(slot, CHANGE, |out| now.exact().write_change(&before.exact, out));
        }
        if self.readers == Readers::Servers && before.secrets != now.secrets {
            self.push(slot, SECRETS, |out| {
                Secrets::write_change(before.secrets.as_deref(), now.secrets.as_deref(), out)
            });
        }
    }

    /// The last slot's entity takes this one's place.
    pub fn leave(&mut self, slot: usize, why: Departure) {
        let (why, corner) = ((self.readers == Readers::Servers).then_some(why), GridPoint::corner_of(self.patch));
        self.push(slot, LEAVE, |out| why.into_iter().for_each(|why| why.write(corner, out)));
    }

    /// For a reader that took `before` at the last tick.
    pub fn write(&self, before: &Interest, out: &mut Vec<u8>) {
        let knows_all = self.has_crossings() && self.crossed_from.iter().all(|&from| before.tier_of(from).is_some());
        out.unsigned(self.count);
        out.raw(if knows_all { &self.brief } else { &self.full });
    }
}
