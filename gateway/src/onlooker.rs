//! The entities that one client has: those of a shared picture, but for its own avatar and a few that it has newer.
//!
//! Moves are relative, so a shared one is cut out for any entity that this client has somewhere else.

use crate::figures::{self, Stance};
use crate::picture::{Gallery, Identity, Picture};
use pvw_feed::Placing;
use pvw_proxy::ViewId;
use pvw_world::EntityId;
use rustc_hash::FxHashMap;
use std::borrow::Borrow;
use std::ops::Range;

/// One that the client has newer than the picture: one of its nearest, or one that its last view had more exactly.
struct Exception {
    id: EntityId,
    index: usize,
    shown: Stance,
    placed: u32,
    goal: Option<Stance>,
}

struct Held<I = Identity> {
    id: EntityId,
    identity: I,
    stance: Stance,
    placed: u32,
}

impl Held<&Identity> {
    fn into_owned(self) -> Held {
        Held { id: self.id, identity: self.identity.clone(), stance: self.stance, placed: self.placed }
    }
}

#[derive(Default)]
pub struct Onlooker {
    pub avatar: EntityId,
    view: Option<ViewId>,
    round: u32,
    exceptions: Vec<Exception>,
    /// All that it has, while it follows no picture.
    held: Vec<Held>,
    /// Of its nearest, since the last round.
    pub exact: Vec<Placing>,
    cuts: Vec<Range<u32>>,
}

impl Onlooker {
    /// Call it in every round. `wanted` is `None` if the client should get no more for now. Returns its picture.
    pub fn look<'a>(&mut self, gallery: &'a Gallery, wanted: Option<ViewId>, out: &mut Vec<u8>) -> Option<&'a Picture> {
        if std::mem::replace(&mut self.round, gallery.round) == gallery.round {
            return None;
        }
        let [last, next] = [self.view, wanted].map(|view| gallery.pictures.get(&view?));
        last.filter(|last| last.round == gallery.round).into_iter().for_each(|last| self.follow(last, out));
        self.exact.clear();
        if std::mem::replace(&mut self.view, next.and(wanted)) != self.view {
            match (last.map(|last| self.holdings(last)), next) {
                (Some(had), Some(next)) => self.catch_up(had, next, out),
                (Some(had), None) => self.held = had.map(Held::into_owned).collect(),
                (None, Some(next)) => {
                    let had = std::mem::take(&mut self.held);
                    self.catch_up(had.into_iter(), next, out)
                }
                (None, None) => {}
            }
        }
        next
    }

    fn note_exact(&mut self, picture: &Picture) {
        for placing in self.exact.drain(..).filter(|placing| placing.id != self.avatar) {
            let (id, goal) = (placing.id, Some(placing.into()));
            if let Some(known) = self.exceptions.iter_mut().rfind(|it| it.id == id) {
                known.goal = goal;
            } else if let Some(&index) = picture.by_id.get(&id) {
                let figure = &picture.figures[index];
                let shown = if figure.touched == picture.round { figure.before } else { Some(figure.stance) };
                self.exceptions.extend(shown.map(|shown| Exception { id, index, shown, placed: figure.placed, goal }));
            }
        }
    }

    fn follow(&mut self, picture: &Picture, out: &mut Vec<u8>) {
        self.note_exact(picture);
        let (round, cuts) = (picture.round, &mut self.cuts);
        self.exceptions.retain_mut(|it| {
            let Some(figure) = picture.figures.get(it.index).filter(|figure| figure.id == it.id) else { return false };
            let has_moved = figure.placed == round;
            cuts.extend(has_moved.then_some(figure.moves..figure.packets.end));
            if let Some(goal) = it.goal.take().or(has_moved.then_some(figure.stance)) {
                figures::travel(figure.identity.number, it.shown, goal, out);
                (it.shown, it.placed) = (goal, round);
            }
            it.shown != figure.stance
        });
        let own = picture.by_id.get(&self.avatar).map(|&index| &picture.figures[index]);
        cuts.extend(own.filter(|own| own.touched == round).map(|own| own.packets.clone()));
        cuts.extend(picture.gone.iter().filter(|(id, _)| *id == self.avatar).map(|(_, packets)| packets.clone()));
        cuts.sort_unstable_by_key(|cut| (cut.start, cut.end));
        let mut from = 0;
        for cut in cuts.drain(..) {
            out.extend_from_slice(&picture.packets[from..cut.start as usize]);
            from = cut.end as usize;
        }
        out.extend_from_slice(&picture.packets[from..]);
    }

    /// All that it has, if it has followed this picture until now.
    fn holdings<'a>(&mut self, picture: &'a Picture) -> impl Iterator<Item = Held<&'a Identity>> + use<'a> {
        let newer = FxHashMap::from_iter(self.exceptions.drain(..).map(|it| (it.id, (it.shown, it.placed))));
        let avatar = self.avatar;
        picture.figures.iter().filter(move |(_, figure)| figure.id != avatar).map(move |(_, figure)| {
            let (stance, placed) = newer.get(&figure.id).copied().unwrap_or((figure.stance, figure.placed));
            Held { id: figure.id, identity: &figure.identity, stance, placed }
        })
    }

    fn catch_up<I: Borrow<Identity>>(
        &mut self,
        had: impl Iterator<Item = Held<I>>,
        picture: &Picture,
        out: &mut Vec<u8>,
    ) {
        let mut is_known = vec![false; picture.figures.capacity()];
        for Held { id, identity, stance, placed } in had {
            let Identity { number, uuid, appearance } = identity.borrow();
            let found = picture.by_id.get(&id).map(|&index| (index, &picture.figures[index]));
            let Some((index, figure)) = found.filter(|(_, figure)| figure.identity.number == *number) else {
                figures::remove(*number, *uuid, appearance, out);
                continue;
            };
            is_known[index] = true;
            if !appearance.looks_like(&figure.identity.appearance) {
                figures::restyle(*number, &figure.identity.appearance, out);
            }
            // Nothing steps back.
            if placed.wrapping_sub(figure.placed) as i32 > 0 && stance != figure.stance {
                self.exceptions.push(Exception { id, index, shown: stance, placed, goal: None });
            } else {
                figures::travel(*number, stance, figure.stance, out);
            }
        }
        for (_, figure) in picture.figures.iter().filter(|&(index, it)| !is_known[index] && it.id != self.avatar) {
            let Identity { number, uuid, appearance } = &figure.identity;
            figures::spawn(*number, *uuid, appearance, figure.stance, out);
        }
    }
}
