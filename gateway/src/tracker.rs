//! The entities that one client has: those of a shared view, but for its own avatar and a few that it has newer.
//!
//! Moves are relative, so a shared one is cut out for any entity that this client has somewhere else.

use crate::figures::{self, WirePose};
use crate::shared_view::{Identity, SharedView, SharedViews};
use pvw_feed::Placing;
use pvw_proxy::ViewId;
use pvw_world::EntityId;
use rustc_hash::FxHashMap;
use std::borrow::Borrow;
use std::ops::Range;

/// One that the client has newer than the shared view: one of its nearest, or one that its last view had more exactly.
struct Exception {
    id: EntityId,
    index: usize,
    shown: WirePose,
    placed: u32,
    goal: Option<WirePose>,
}

struct Held<I = Identity> {
    id: EntityId,
    identity: I,
    wire_pose: WirePose,
    placed: u32,
}

impl Held<&Identity> {
    fn into_owned(self) -> Held {
        Held { id: self.id, identity: self.identity.clone(), wire_pose: self.wire_pose, placed: self.placed }
    }
}

#[derive(Default)]
pub struct EntityTracker {
    pub avatar: EntityId,
    view: Option<ViewId>,
    round: u32,
    exceptions: Vec<Exception>,
    /// All that it has, while it follows no shared view.
    held: Vec<Held>,
    /// Of its nearest, since the last round.
    pub exact: Vec<Placing>,
    cuts: Vec<Range<u32>>,
}

impl EntityTracker {
    /// Call it in every round. `wanted` is `None` if the client should get no more for now. Returns its shared view.
    pub fn look<'a>(
        &mut self,
        shared_views: &'a SharedViews,
        wanted: Option<ViewId>,
        out: &mut Vec<u8>,
    ) -> Option<&'a SharedView> {
        if std::mem::replace(&mut self.round, shared_views.round) == shared_views.round {
            return None;
        }
        let [last, next] = [self.view, wanted].map(|view| shared_views.shared_views.get(&view?));
        last.filter(|last| last.round == shared_views.round).into_iter().for_each(|last| self.follow(last, out));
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

    fn note_exact(&mut self, shared_view: &SharedView) {
        for placing in self.exact.drain(..).filter(|placing| placing.id != self.avatar) {
            let (id, goal) = (placing.id, Some(placing.into()));
            if let Some(known) = self.exceptions.iter_mut().rfind(|it| it.id == id) {
                known.goal = goal;
            } else if let Some(&index) = shared_view.by_id.get(&id) {
                let shown_entity = &shared_view.figures[index];
                let shown = if shown_entity.touched == shared_view.round {
                    shown_entity.before
                } else {
                    Some(shown_entity.wire_pose)
                };
                self.exceptions.extend(shown.map(|shown| Exception {
                    id,
                    index,
                    shown,
                    placed: shown_entity.placed,
                    goal,
                }));
            }
        }
    }

    fn follow(&mut self, shared_view: &SharedView, out: &mut Vec<u8>) {
        self.note_exact(shared_view);
        let (round, cuts) = (shared_view.round, &mut self.cuts);
        self.exceptions.retain_mut(|it| {
            let Some(shown_entity) = shared_view.figures.get(it.index).filter(|shown_entity| shown_entity.id == it.id)
            else {
                return false;
            };
            let has_moved = shown_entity.placed == round;
            cuts.extend(has_moved.then_some(shown_entity.moves..shown_entity.packets.end));
            if let Some(goal) = it.goal.take().or(has_moved.then_some(shown_entity.wire_pose)) {
                figures::travel(shown_entity.identity.number, it.shown, goal, out);
                (it.shown, it.placed) = (goal, round);
            }
            it.shown != shown_entity.wire_pose
        });
        let own = shared_view.by_id.get(&self.avatar).map(|&index| &shared_view.figures[index]);
        cuts.extend(own.filter(|own| own.touched == round).map(|own| own.packets.clone()));
        cuts.extend(shared_view.gone.iter().filter(|(id, _)| *id == self.avatar).map(|(_, packets)| packets.clone()));
        cuts.sort_unstable_by_key(|cut| (cut.start, cut.end));
        let mut from = 0;
        for cut in cuts.drain(..) {
            out.extend_from_slice(&shared_view.packets[from..cut.start as usize]);
            from = cut.end as usize;
        }
        out.extend_from_slice(&shared_view.packets[from..]);
    }

    /// All that it has, if it has followed this shared view until now.
    fn holdings<'a>(&mut self, shared_view: &'a SharedView) -> impl Iterator<Item = Held<&'a Identity>> + use<'a> {
        let newer = FxHashMap::from_iter(self.exceptions.drain(..).map(|it| (it.id, (it.shown, it.placed))));
        let avatar = self.avatar;
        shared_view.figures.iter().filter(move |(_, shown_entity)| shown_entity.id != avatar).map(
            move |(_, shown_entity)| {
                let (wire_pose, placed) =
                    newer.get(&shown_entity.id).copied().unwrap_or((shown_entity.wire_pose, shown_entity.placed));
                Held { id: shown_entity.id, identity: &shown_entity.identity, wire_pose, placed }
            },
        )
    }

    fn catch_up<I: Borrow<Identity>>(
        &mut self,
        had: impl Iterator<Item = Held<I>>,
        shared_view: &SharedView,
        out: &mut Vec<u8>,
    ) {
        let mut is_known = vec![false; shared_view.figures.capacity()];
        for Held { id, identity, wire_pose, placed } in had {
            let Identity { number, uuid, appearance } = identity.borrow();
            let found = shared_view.by_id.get(&id).map(|&index| (index, &shared_view.figures[index]));
            let Some((index, shown_entity)) = found.filter(|(_, shown_entity)| shown_entity.identity.number == *number)
            else {
                figures::remove(*number, *uuid, appearance, out);
                continue;
            };
            is_known[index] = true;
            if !appearance.looks_like(&shown_entity.identity.appearance) {
                figures::restyle(*number, &shown_entity.identity.appearance, out);
            }
            // Nothing steps back.
            if placed.wrapping_sub(shown_entity.placed) as i32 > 0 && wire_pose != shown_entity.wire_pose {
                self.exceptions.push(Exception { id, index, shown: wire_pose, placed, goal: None });
            } else {
                figures::travel(*number, wire_pose, shown_entity.wire_pose, out);
            }
        }
        for (_, shown_entity) in
            shared_view.figures.iter().filter(|&(index, it)| !is_known[index] && it.id != self.avatar)
        {
            let Identity { number, uuid, appearance } = &shown_entity.identity;
            figures::spawn(*number, *uuid, appearance, shown_entity.wire_pose, out);
        }
    }
}
