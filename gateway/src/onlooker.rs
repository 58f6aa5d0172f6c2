//! The entities that one client has: those of a shared picture, but for its own avatar and a few that it has newer.
//!
//! Moves are relative, so a shared one is cut out for any entity that this client has somewhere else.

use crate::figures::{self, Stance};
use crate::picture::{Gallery, Identity, Picture};
use pvw_feed::Placing;
use pvw_proxy::ViewId;
use pvw_world::EntityId;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// One that the client has newer than the picture: one of its nearest, or one that its last view had more exactly.
struct Exception {
    id: EntityId,
    index: usize,
    shown: Stance,
    placed: u32,
    goal: Option<Stance>,
}

struct Held {
    identity: Identity,
    stance: Stance,
    placed: u32,
}

#[derive(Default)]
pub struct Onlooker {
    pub avatar: EntityId,
    view: Option<ViewId>,
    round: u32,
    exceptions: Vec<Exception>,
    /// All that it has, while it follows no picture.
    held: FxHashMap<EntityId, Held>,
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
        if let Some(picture) = self.view.and_then(|view| gallery.pictures.get(&view)) {
            if picture.round == gallery.round {
                self.follow(picture, out);
            }
            if self.view != wanted {
                self.let_go(picture);
            }
        }
        self.exact.clear();
        let picture = wanted.and_then(|view| gallery.pictures.get(&view));
        if std::mem::replace(&mut self.view, picture.and(wanted)) != self.view {
            picture.into_iter().for_each(|picture| self.catch_up(picture, out));
        }
        picture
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

    fn let_go(&mut self, picture: &Picture) {
        let others = picture.figures.iter().map(|(_, figure)| figure).filter(|figure| figure.id != self.avatar);
        self.held.reserve(picture.figures.len());
        self.held.extend(
            others.map(|it| (it.id, Held { identity: it.identity.clone(), stance: it.stance, placed: it.placed })),
        );
        for Exception { id, shown, placed, .. } in self.exceptions.drain(..) {
            self.held.entry(id).and_modify(|held| (held.stance, held.placed) = (shown, placed));
        }
    }

    fn catch_up(&mut self, picture: &Picture, out: &mut Vec<u8>) {
        let (mut held, mut new) = (std::mem::take(&mut self.held), Vec::new());
        for (index, figure) in picture.figures.iter().filter(|(_, figure)| figure.id != self.avatar) {
            let Identity { number, appearance, .. } = &figure.identity;
            match held.remove(&figure.id) {
                Some(Held { identity, stance, placed }) if identity.number == *number => {
                    if !identity.appearance.looks_like(appearance) {
                        figures::restyle(*number, appearance, out);
                    }
                    // Nothing steps back.
                    if placed.wrapping_sub(figure.placed) as i32 > 0 && stance != figure.stance {
                        self.exceptions.push(Exception { id: figure.id, index, shown: stance, placed, goal: None });
                    } else {
                        figures::travel(*number, stance, figure.stance, out);
                    }
                }
                renumbered => {
                    held.extend(renumbered.map(|old| (figure.id, old)));
                    new.push(figure);
                }
            }
        }
        for Held { identity, .. } in held.values() {
            figures::remove(identity.number, identity.uuid, &identity.appearance, out);
        }
        for figure in new {
            let Identity { number, uuid, appearance } = &figure.identity;
            figures::spawn(*number, *uuid, appearance, figure.stance, out);
        }
    }
}
