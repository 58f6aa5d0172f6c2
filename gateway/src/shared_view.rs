//! Each view that clients have, decoded once a tick into packets that they all share.

use crate::figures::{self, WirePose};
use basalt_types::Uuid;
use pvw_feed::{
    Appearance, Claim, ComponentList, Departure, EntitySnapshot, FeedReader, Move, Placing, Restyle, Sink, Tier,
};
use pvw_proxy::{Batches, ViewId};
use pvw_world::{EntityId, PackedOrientation, Tick};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::ops::Range;

/// The number that each client has for its own player. Others count up from it.
pub const OWN_NUMBER: i32 = 1;

/// What a client knows an entity by.
#[derive(Clone, Debug)]
pub struct Identity {
    pub number: i32,
    pub uuid: Uuid,
    pub appearance: Appearance,
}

pub struct ShownEntity {
    pub id: EntityId,
    pub wire_pose: WirePose,
    /// What its angles were worked out from.
    orientation: PackedOrientation,
    /// As the last round left it. `None` in its first.
    pub before: Option<WirePose>,
    /// The last round that touched it, and the last that said where it is.
    pub touched: u32,
    pub placed: u32,
    /// In that round's packets: all that are about it, of which those from `moves` on are its move.
    pub packets: Range<u32>,
    pub moves: u32,
    is_restyled: bool,
    claims: u32,
    serial: u64,
    pub identity: Identity,
}

/// An entity has one number in all views, for as long as any has it.
#[derive(Default)]
struct Numbers {
    last: i32,
    by_id: FxHashMap<EntityId, (Identity, u32)>,
    by_number: FxHashMap<i32, EntityId>,
}

impl Numbers {
    fn hold(&mut self, id: EntityId, appearance: Appearance) -> Identity {
        let (identity, holders) = self.by_id.entry(id).or_insert_with(|| {
            let mut later = (self.last.max(OWN_NUMBER)..i32::MAX).chain(OWN_NUMBER..).map(|number| number + 1);
            self.last = later.find(|number| !self.by_number.contains_key(number)).unwrap_or_default();
            self.by_number.insert(self.last, id);
            let uuid = figures::uuid_of(self.last, &appearance);
            (Identity { number: self.last, uuid, appearance: appearance.clone() }, 0)
        });
        *holders += 1;
        Identity { number: identity.number, uuid: identity.uuid, appearance: self.share(id, appearance) }
    }

    /// One copy for all views, so that a client which changes view compares addresses, and not bytes that are out of the cache.
    fn share(&mut self, id: EntityId, appearance: Appearance) -> Appearance {
        let Some((Identity { appearance: shared, .. }, _)) = self.by_id.get_mut(&id) else { return appearance };
        if !shared.looks_like(&appearance) {
            *shared = appearance;
        }
        shared.clone()
    }

    fn release(&mut self, id: EntityId) {
        let Some((Identity { number, .. }, holders)) = self.by_id.get_mut(&id) else { return };
        *holders -= 1;
        if *holders == 0 {
            self.by_number.remove(number);
            self.by_id.remove(&id);
        }
    }
}

#[derive(Default)]
pub struct SharedView {
    feeds: FeedReader,
    pub round: u32,
    pub figures: Slab<ShownEntity>,
    pub by_id: FxHashMap<EntityId, usize>,
    serials: u64,
    /// What takes a client from the last round to this. A shared view's first round has none.
    pub packets: Vec<u8>,
    /// Those that it removes, each with its part of them.
    pub gone: Vec<(EntityId, Range<u32>)>,
}

#[derive(Default)]
pub struct SharedViews {
    pub tick: Tick,
    /// Counts the ticks that were painted.
    pub round: u32,
    pub players: usize,
    /// One that is no longer wanted stays as it was for one more round.
    pub shared_views: FxHashMap<ViewId, SharedView>,
    numbers: Numbers,
    batches: Vec<u8>,
    touched: Vec<usize>,
}

impl SharedViews {
    pub fn entity_numbered(&self, number: i32) -> Option<EntityId> {
        self.numbers.by_number.get(&number).copied()
    }

    pub fn paint(&mut self, tick: Tick, views: &[ViewId], batches: &mut Batches<'_>) {
        let (last, shared_views, numbers, touched) =
            (self.round, &mut self.shared_views, &mut self.numbers, &mut self.touched);
        (self.tick, self.round) = (tick, last.wrapping_add(1));
        for (_, old) in shared_views.extract_if(|_, shared_view| shared_view.round != last) {
            old.figures.iter().for_each(|(_, shown_entity)| numbers.release(shown_entity.id));
        }
        for &view in views {
            let is_new = !shared_views.contains_key(&view);
            let shared_view = shared_views.entry(view).or_default();
            self.batches.clear();
            batches(view, is_new, &mut self.batches);
            let mut feeds = std::mem::take(&mut shared_view.feeds);
            shared_view.round = self.round;
            let mut decoder = ViewDecoder { shared_view, numbers, touched };
            // The proxy has only just written them.
            let _ = feeds.read(&self.batches, &mut decoder);
            decoder.finish(is_new);
            shared_view.feeds = feeds;
        }
    }
}

struct ViewDecoder<'a> {
    shared_view: &'a mut SharedView,
    numbers: &'a mut Numbers,
    touched: &'a mut Vec<usize>,
}

impl ViewDecoder<'_> {
    #[inline]
    fn touch(&mut self, index: usize) -> Option<&mut ShownEntity> {
        let (round, shown_entity) = (self.shared_view.round, self.shared_view.figures.get_mut(index)?);
        if std::mem::replace(&mut shown_entity.touched, round) != round {
            shown_entity.before = Some(shown_entity.wire_pose);
            self.touched.push(index);
        }
        Some(shown_entity)
    }

    #[inline]
    fn believed(&mut self, claim: Claim) -> Option<&mut ShownEntity> {
        self.touch(claim.index).filter(|shown_entity| shown_entity.serial == claim.serial)
    }

    fn claim(&mut self, index: usize, placing: Placing) -> Claim {
        self.shared_view.serials += 1;
        let (serial, round) = (self.shared_view.serials, self.shared_view.round);
        if let Some(shown_entity) = self.touch(index) {
            (shown_entity.wire_pose, shown_entity.placed, shown_entity.serial) = (placing.into(), round, serial);
            (shown_entity.orientation, shown_entity.claims) = (placing.orientation, shown_entity.claims + 1);
        }
        Claim { index, serial }
    }

    fn show(&mut self, claim: Claim, appearance: Appearance) {
        if self.believed(claim).is_some_and(|shown_entity| !shown_entity.identity.appearance.looks_like(&appearance)) {
            let shown_entity = &mut self.shared_view.figures[claim.index];
            (shown_entity.identity.appearance, shown_entity.is_restyled) =
                (self.numbers.share(shown_entity.id, appearance), true);
        }
    }

    fn finish(self, is_new: bool) {
        let SharedView { figures, by_id, packets: out, gone, .. } = self.shared_view;
        out.clear();
        gone.clear();
        for index in self.touched.drain(..).filter(|_| !is_new) {
            let (start, shown_entity) = (out.len() as u32, &mut figures[index]);
            let (Identity { number, uuid, appearance }, is_restyled) =
                (&shown_entity.identity, std::mem::take(&mut shown_entity.is_restyled));
            match shown_entity.before {
                before if shown_entity.claims == 0 => {
                    before.into_iter().for_each(|_| figures::remove(*number, *uuid, appearance, out));
                    let id = figures.remove(index).id;
                    gone.push((id, start..out.len() as u32));
                    by_id.remove(&id);
                    self.numbers.release(id);
                    continue;
                }
                None => figures::spawn(*number, *uuid, appearance, shown_entity.wire_pose, out),
                Some(_) if is_restyled => figures::restyle(*number, appearance, out),
                Some(_) => {}
            }
            shown_entity.moves = out.len() as u32;
            shown_entity
                .before
                .into_iter()
                .for_each(|before| figures::travel(*number, before, shown_entity.wire_pose, out));
            shown_entity.packets = start..out.len() as u32;
        }
    }
}

impl Sink for ViewDecoder<'_> {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim {
        let (placing, EntitySnapshot { id, appearance, .. }) = (snapshot.placing(), snapshot);
        let SharedView { figures, by_id, round, .. } = self.shared_view;
        let index = *by_id.entry(id).or_insert_with(|| {
            let (identity, wire_pose) = (self.numbers.hold(id, appearance.clone()), placing.into());
            let (before, packets, moves, is_restyled, claims, serial) = Default::default();
            let (touched, placed) = (*round, *round);
            self.touched.push(figures.vacant_key());
            figures.insert(ShownEntity {
                id,
                wire_pose,
                orientation: placing.orientation,
                before,
                touched,
                placed,
                packets,
                moves,
                is_restyled,
                claims,
                serial,
                identity,
            })
        });
        let claim = self.claim(index, placing);
        self.show(claim, appearance);
        claim
    }

    fn cross(&mut self, placing: Placing) -> Option<(Claim, ComponentList)> {
        let index = *self.shared_view.by_id.get(&placing.id)?;
        let (claim, exact) =
            (self.claim(index, placing), self.shared_view.figures[index].identity.appearance.exact().clone());
        self.changed(claim, Restyle::Bounded(ComponentList::EMPTY), Tier::ZERO);
        Some((claim, exact))
    }

    fn moved(&mut self, moves: &[Move], _: Tier) {
        for each in moves {
            if let Some(shown_entity) = self.believed(each.claim) {
                let placing = Placing { id: shown_entity.id, point: each.point, orientation: each.orientation };
                if std::mem::replace(&mut shown_entity.orientation, each.orientation) != each.orientation {
                    shown_entity.wire_pose = placing.into();
                }
                (shown_entity.wire_pose.point, shown_entity.placed) = (each.point, shown_entity.touched);
            }
        }
    }

    fn changed(&mut self, claim: Claim, restyle: Restyle, _: Tier) {
        if let Some(mut appearance) = self.believed(claim).map(|shown_entity| shown_entity.identity.appearance.clone())
        {
            appearance.restyle(restyle);
            self.show(claim, appearance);
        }
    }

    fn leave(&mut self, claim: Claim, _: Departure) {
        self.touch(claim.index).into_iter().for_each(|shown_entity| shown_entity.claims -= 1);
    }
}
