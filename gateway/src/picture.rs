//! Each view that clients have, decoded once a tick into packets that they all share.

use crate::figures::{self, Stance};
use basalt_types::Uuid;
use pvw_feed::{Appearance, Claim, Departure, FeedReader, Placing, Sighting, Sink, Tier};
use pvw_proxy::{Batches, ViewId};
use pvw_world::{EntityId, GridPoint, PackedOrientation, Tick};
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

pub struct Figure {
    pub id: EntityId,
    pub stance: Stance,
    /// As the last round left it. `None` in its first.
    pub before: Option<Stance>,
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
pub struct Picture {
    feeds: FeedReader,
    pub round: u32,
    pub figures: Slab<Figure>,
    pub by_id: FxHashMap<EntityId, usize>,
    serials: u64,
    /// What takes a client from the last round to this. A picture's first round has none.
    pub packets: Vec<u8>,
    /// Those that it removes, each with its part of them.
    pub gone: Vec<(EntityId, Range<u32>)>,
}

#[derive(Default)]
pub struct Gallery {
    pub tick: Tick,
    /// Counts the ticks that were painted.
    pub round: u32,
    pub players: usize,
    /// One that is no longer wanted stays as it was for one more round.
    pub pictures: FxHashMap<ViewId, Picture>,
    numbers: Numbers,
    batches: Vec<u8>,
    touched: Vec<usize>,
}

impl Gallery {
    pub fn entity_numbered(&self, number: i32) -> Option<EntityId> {
        self.numbers.by_number.get(&number).copied()
    }

    pub fn paint(&mut self, tick: Tick, views: &[ViewId], batches: &mut Batches<'_>) {
        let (last, pictures, numbers, touched) = (self.round, &mut self.pictures, &mut self.numbers, &mut self.touched);
        (self.tick, self.round) = (tick, last.wrapping_add(1));
        for (_, old) in pictures.extract_if(|_, picture| picture.round != last) {
            old.figures.iter().for_each(|(_, figure)| numbers.release(figure.id));
        }
        for &view in views {
            let is_new = !pictures.contains_key(&view);
            let picture = pictures.entry(view).or_default();
            self.batches.clear();
            batches(view, is_new, &mut self.batches);
            let mut feeds = std::mem::take(&mut picture.feeds);
            picture.round = self.round;
            let mut painter = Painter { picture, numbers, touched };
            // The proxy has only just written them.
            let _ = feeds.read(&self.batches, &mut painter);
            painter.finish(is_new);
            picture.feeds = feeds;
        }
    }
}

struct Painter<'a> {
    picture: &'a mut Picture,
    numbers: &'a mut Numbers,
    touched: &'a mut Vec<usize>,
}

impl Painter<'_> {
    #[inline]
    fn touch(&mut self, index: usize) -> Option<&mut Figure> {
        let (round, figure) = (self.picture.round, self.picture.figures.get_mut(index)?);
        if std::mem::replace(&mut figure.touched, round) != round {
            figure.before = Some(figure.stance);
            self.touched.push(index);
        }
        Some(figure)
    }

    #[inline]
    fn believed(&mut self, claim: Claim) -> Option<&mut Figure> {
        self.touch(claim.index).filter(|figure| figure.serial == claim.serial)
    }

    fn claim(&mut self, index: usize, placing: Placing) -> Claim {
        self.picture.serials += 1;
        let (serial, round) = (self.picture.serials, self.picture.round);
        if let Some(figure) = self.touch(index) {
            (figure.stance, figure.placed, figure.serial) = (placing.into(), round, serial);
            figure.claims += 1;
        }
        Claim { index, serial }
    }

    fn finish(self, is_new: bool) {
        let Picture { figures, by_id, packets: out, gone, .. } = self.picture;
        out.clear();
        gone.clear();
        for index in self.touched.drain(..).filter(|_| !is_new) {
            let (start, figure) = (out.len() as u32, &mut figures[index]);
            let (Identity { number, uuid, appearance }, is_restyled) =
                (&figure.identity, std::mem::take(&mut figure.is_restyled));
            match figure.before {
                before if figure.claims == 0 => {
                    before.into_iter().for_each(|_| figures::remove(*number, *uuid, appearance, out));
                    let id = figures.remove(index).id;
                    gone.push((id, start..out.len() as u32));
                    by_id.remove(&id);
                    self.numbers.release(id);
                    continue;
                }
                None => figures::spawn(*number, *uuid, appearance, figure.stance, out),
                Some(_) if is_restyled => figures::restyle(*number, appearance, out),
                Some(_) => {}
            }
            figure.moves = out.len() as u32;
            figure.before.into_iter().for_each(|before| figures::travel(*number, before, figure.stance, out));
            figure.packets = start..out.len() as u32;
        }
    }
}

impl Sink for Painter<'_> {
    fn enter(&mut self, sighting: Sighting) -> Claim {
        let (placing, Sighting { id, appearance, .. }) = (sighting.placing(), sighting);
        let Picture { figures, by_id, round, .. } = self.picture;
        let index = *by_id.entry(id).or_insert_with(|| {
            let (identity, stance) = (self.numbers.hold(id, appearance.clone()), placing.into());
            let (before, packets, moves, is_restyled, claims, serial) = Default::default();
            let (touched, placed) = (*round, *round);
            self.touched.push(figures.vacant_key());
            figures.insert(Figure {
                id,
                stance,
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
        self.changed(claim, appearance);
        claim
    }

    fn cross(&mut self, placing: Placing) -> Option<Claim> {
        Some(self.claim(*self.picture.by_id.get(&placing.id)?, placing))
    }

    #[inline]
    fn moved(&mut self, claim: Claim, point: GridPoint, _: Tier) {
        if let Some(figure) = self.believed(claim) {
            (figure.stance.point, figure.placed) = (point, figure.touched);
        }
    }

    fn turned(&mut self, claim: Claim, orientation: PackedOrientation, _: Tier) {
        if let Some(figure) = self.believed(claim) {
            (figure.stance.angles, figure.placed) = (figures::angles_of(orientation), figure.touched);
        }
    }

    fn changed(&mut self, claim: Claim, appearance: Appearance) {
        if self.believed(claim).is_some_and(|figure| !figure.identity.appearance.looks_like(&appearance)) {
            let figure = &mut self.picture.figures[claim.index];
            (figure.identity.appearance, figure.is_restyled) = (self.numbers.share(figure.id, appearance), true);
        }
    }

    fn leave(&mut self, claim: Claim, _: Departure) {
        self.touch(claim.index).into_iter().for_each(|figure| figure.claims -= 1);
    }
}
