//! A player's inventory, laid out in slots. The sandbox only counts items, so the layout lasts for one visit.

use crate::{ids, send};
use basalt_mc_protocol::packets::play::inventory::ClientboundPlayWindowItems;
use basalt_types::Slot;
use pvw_sandbox::{Inventory, Stack};

const STACK_MAX: u32 = 64;
/// The hotbar's come first, and after them all is what the cursor carries.
const HOTBAR: usize = 9;
const CARRIED: usize = 36;
/// In the player's window: the first of the hotbar, and how many there are.
const WINDOW_HOTBAR: usize = 36;
const WINDOW_SLOTS: usize = 46;
const PICK_UP: i32 = 0;
const QUICK_MOVE: i32 = 1;
const NUMBER_KEY: i32 = 2;

pub struct Pack {
    slots: [Option<Stack>; CARRIED + 1],
    selected: usize,
    is_changed: bool,
}

fn place_of(window_slot: usize) -> Option<usize> {
    (HOTBAR..WINDOW_HOTBAR + HOTBAR).contains(&window_slot).then_some(window_slot % WINDOW_HOTBAR)
}

impl Pack {
    pub fn new() -> Self {
        Self { slots: [const { None }; CARRIED + 1], selected: 0, is_changed: false }
    }

    pub fn held(&self) -> Option<&Stack> {
        self.slots[self.selected].as_ref()
    }

    pub fn select(&mut self, slot: i16) {
        self.selected = usize::try_from(slot).ok().filter(|&slot| slot < HOTBAR).unwrap_or(self.selected);
    }

    /// Stacks stay where they are, and what was used comes out of the one in the hand.
    pub fn follow(&mut self, Inventory(mut left): Inventory) {
        let hand = self.selected;
        for place in (0..=CARRIED).filter(|&place| place != hand).chain([hand]) {
            self.slots[place] = self.slots[place].take().and_then(|Stack { item, count }| {
                let left = left.get_mut(&item)?;
                let count = count.min(*left);
                *left -= count;
                (count > 0).then_some(Stack { item, count })
            });
        }
        for (item, mut left) in left {
            let (alike, others): (Vec<_>, _) =
                self.slots[..CARRIED].iter_mut().partition(|slot| slot.as_ref().is_some_and(|it| it.item == item));
            for slot in alike.into_iter().chain(others.into_iter().filter(|slot| slot.is_none())) {
                let count = slot.as_ref().map_or(0, |stack| stack.count);
                let added = left.min(STACK_MAX.saturating_sub(count));
                *slot = (count + added > 0).then(|| Stack { item: item.clone(), count: count + added });
                left -= added;
            }
        }
        self.is_changed = true;
    }

    /// Whole stacks change places. The client is then told what came of it, whatever it expected.
    pub fn click(&mut self, window_slot: i16, button: i8, mode: i32) {
        self.is_changed = true;
        let Some(place) = place_of(window_slot as usize) else { return };
        let other = match mode {
            PICK_UP => Some(CARRIED),
            QUICK_MOVE => {
                (if place < HOTBAR { HOTBAR..CARRIED } else { 0..HOTBAR }).find(|&it| self.slots[it].is_none())
            }
            NUMBER_KEY => Some(button as usize).filter(|&key| key < HOTBAR),
            _ => None,
        };
        self.slots.swap(place, other.unwrap_or(place));
    }

    /// What the cursor carries goes back.
    pub fn close(&mut self) {
        let free = self.slots.iter().position(Option::is_none);
        self.slots.swap(CARRIED, free.unwrap_or(CARRIED));
        self.is_changed = true;
    }

    /// In creative mode the client says what is where.
    pub fn conjure(&mut self, window_slot: i16, item: Option<&str>) {
        if let Some(place) = place_of(window_slot as usize) {
            self.slots[place] = item.map(|item| Stack { item: item.into(), count: 1 });
        }
    }

    /// After the client may have counted something off that was then refused.
    pub fn show_again(&mut self) {
        self.is_changed = true;
    }

    pub fn show_changes(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.is_changed) {
            let slot = |place: Option<usize>| match place.and_then(|place| self.slots[place].as_ref()) {
                Some(stack) => Slot::new(ids::item(&stack.item), stack.count as i32),
                None => Slot::empty(),
            };
            let (items, carried_item) = ((0..WINDOW_SLOTS).map(place_of).map(slot).collect(), slot(Some(CARRIED)));
            send!(out, ClientboundPlayWindowItems { window_id: 0, state_id: 0, items, carried_item });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_keep_their_places_and_the_hand_pays() {
        let mut pack = Pack::new();
        let follow = |pack: &mut Pack, dirt, stone| {
            pack.follow(Inventory([("dirt".into(), dirt), ("stone".into(), stone)].into()));
            Vec::from_iter(pack.slots[..4].iter().map(|slot| slot.as_ref().map_or(0, |stack| stack.count)))
        };
        assert_eq!(follow(&mut pack, 70, 5), [64, 6, 5, 0]);
        pack.click(38, 3, NUMBER_KEY);
        assert_eq!(follow(&mut pack, 69, 7), [63, 6, 0, 7]);
        assert_eq!(follow(&mut pack, 0, 66), [2, 0, 0, 64]);
    }
}
