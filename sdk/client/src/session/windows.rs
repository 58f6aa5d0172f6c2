//! Chooses which portals and embeddings to look through.

use super::Session;
use crate::{View, Window};
use pvw_feed::frame::{ToServer, WINDOW_DEPTH_MAX, WINDOWS_MAX};
use pvw_game::{DVec3, EntityId, Game, Portal, Pose};

/// One that is open stays so until it is this many times as far, so that it does not flicker.
const LINGER: f64 = 1.25;
/// In patches.
const LAND_RADIUS_MAX: u32 = 2;

#[derive(Default)]
pub(super) struct Windows {
    metres: f64,
    depth: u8,
    opened: u64,
    /// Each comes after its parent.
    pub open: Vec<Window>,
}

struct Opening {
    entity: EntityId,
    portal: Portal,
    pose: Pose,
    is_embedding: bool,
    /// As it appears to the player.
    metres: f64,
}

/// Nearest first.
fn openings(view: &View, viewer: DVec3, scale: f32) -> Vec<Opening> {
    let opening = |entity: &crate::Entity| {
        let ((portal, is_embedding), pose) =
            (Portal::shown_by(&entity.snapshot.appearance)?, entity.as_neighbour().pose());
        let metres = portal.nearest(&pose, viewer).distance(viewer) * f64::from(scale);
        Some(Opening { entity: entity.id(), portal, pose, is_embedding, metres })
    };
    let mut all: Vec<_> = view.entities().filter_map(opening).collect();
    all.sort_by(|one, other| one.metres.total_cmp(&other.metres).then(one.entity.cmp(&other.entity)));
    all
}

impl<G: Game> Session<G> {
    /// From now on, keeps a [`Window`] on each portal within `metres`, and on each embedding in view: in full within
    /// `metres`, and else as a summary. `depth`, of at most 4, says how far to look through one window into the next,
    /// and zero closes them all. There are at most 8, the least deep and the nearest first.
    pub fn open_windows(&mut self, metres: f64, depth: u8) {
        (self.windows.metres, self.windows.depth) = (metres, depth.min(WINDOW_DEPTH_MAX));
    }

    /// Those that are open, the least deep first.
    pub fn windows(&self) -> &[Window] {
        &self.windows.open
    }

    /// After each frame.
    pub(super) fn choose_windows(&mut self) {
        let Windows { metres, depth, opened, open } = &mut self.windows;
        let Some((_, viewer)) = self.avatar.filter(|_| *depth > 0 || !open.is_empty()) else { return };
        let (mut old, mut looks) = (std::mem::take(open), Vec::new());
        let land = self.terrain.radius.map(|radius| radius.min(LAND_RADIUS_MAX));
        for index in 0..WINDOWS_MAX {
            let (parent, level, way, found) = match index.checked_sub(1).map(|above| open.get(above)) {
                None => (0, 1, Vec::new(), openings(&self.view, viewer, 1.0)),
                Some(None) => break,
                Some(Some(above)) => {
                    let found = above.view().map(|view| openings(view, above.inward(viewer), above.scale()));
                    (above.number, above.depth + 1, above.way.clone(), found.unwrap_or_default())
                }
            };
            for Opening { entity, portal, pose, is_embedding, metres: apart } in found {
                let known = old.iter().position(|window| (window.parent, window.entity) == (parent, entity));
                let reach = *metres * if known.is_some_and(|at| old[at].is_close_up) { LINGER } else { 1.0 };
                let close_up = apart <= reach && portal.cluster.is_none();
                if (close_up || is_embedding) && level <= *depth && open.len() < WINDOWS_MAX {
                    *opened += u64::from(known.is_none());
                    let mut window =
                        known.map_or_else(|| Window::new(*opened, parent, entity, level), |at| old.remove(at));
                    if std::mem::replace(&mut window.is_close_up, close_up) != close_up || known.is_none() {
                        looks.push(ToServer::Look { window: window.number, parent, entity, close_up, land });
                    }
                    window.way = way.iter().cloned().chain([(portal, pose)]).collect();
                    open.push(window);
                }
            }
        }
        old.iter().map(|window| ToServer::CloseWindow(window.number)).chain(looks).for_each(|ask| self.ask(ask));
    }

    pub(super) fn close_windows(&mut self) {
        for window in std::mem::take(&mut self.windows.open) {
            self.ask(ToServer::CloseWindow(window.number));
        }
    }
}
