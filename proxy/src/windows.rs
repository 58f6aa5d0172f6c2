//! What a client sees through portals and embeddings. Each window is one more view, of whichever space is behind it.
//!
//! The client chooses which to open. It can open only those that its own view or another window has.

use crate::federation::PeerSummaries;
use crate::outflow::Outflow;
use crate::space_mirrors::SpaceMirrors;
use crate::viewer::Viewer;
use bytes::Bytes;
use pvw_feed::Appearance;
use pvw_feed::frame::{PIECE_BYTES_MAX, SpaceTag, ToClient, WINDOW_DEPTH_MAX, WINDOWS_MAX};
use pvw_feed::summary::Outlook;
use pvw_game::{Neighbour, Portal};
use pvw_world::{DVec3, EntityId, GridPoint, Patch, PatchRect, Pose, SpaceId, Topology};

const SUMMARY_BYTES: u32 = 8 << 10;

/// Where a view is laid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Viewpoint {
    pub space: SpaceId,
    /// The client's own, in every window.
    pub layer: u16,
    pub position: DVec3,
    pub view: PatchRect,
}

#[derive(Debug, Default)]
struct Window {
    number: u64,
    parent: u64,
    depth: u8,
    entity: EntityId,
    close_up: bool,
    /// What the entity was last read as, with whether that is an embedding.
    opening: Option<(Appearance, Option<(Portal, bool)>)>,
    /// In this tick, if it has a view.
    viewpoint: Option<Viewpoint>,
    /// The client has entities in it.
    is_showing: bool,
    viewer: Viewer,
    outlook: Option<Outlook>,
    /// The last that it was sent of another cluster.
    foreign_summary: Bytes,
    out: Outflow,
}

/// Each comes after its parent.
#[derive(Debug, Default)]
pub(crate) struct Windows(Vec<Window>);

impl Windows {
    pub fn open(
        &mut self,
        [number, parent]: [u64; 2],
        entity: EntityId,
        close_up: bool,
        land: Option<u32>,
    ) -> Result<(), String> {
        if self.0.iter().all(|window| window.number != number) {
            let above = self.0.iter().find(|window| window.number == parent).map(|window| window.depth);
            let depth = above.or((parent == 0).then_some(0)).ok_or("a window was opened in one that is not open")? + 1;
            if self.0.len() >= WINDOWS_MAX || depth > WINDOW_DEPTH_MAX || number == 0 {
                return Err(format!(
                    "a client has at most {WINDOWS_MAX} windows, {WINDOW_DEPTH_MAX} deep, numbered from 1"
                ));
            }
            self.0.push(Window { number, parent, depth, entity, ..Window::default() });
        }
        for window in self.0.iter_mut().filter(|window| window.number == number) {
            window.close_up = close_up;
            window.viewer.terrain().want_all(land);
        }
        Ok(())
    }

    pub fn close(&mut self, number: u64) {
        self.0.retain(|window| window.number != number);
    }

    pub fn run(&mut self, own: Option<Viewpoint>, own_viewer: &Viewer, world: &mut Outside<'_>, out: &mut Outflow) {
        for index in 0..self.0.len() {
            let (earlier, [window, ..]) = self.0.split_at_mut(index) else { break };
            let parent = earlier.iter().find(|other| other.number == window.parent).and_then(|it| it.viewpoint);
            // With a backlog it is sent nothing, and starts afresh later.
            let from = if window.parent == 0 { own } else { parent }.filter(|_| !out.has_backlog());
            window.viewpoint = from.and_then(|from| window.look(from, own_viewer.has_pinned(window.entity), world));
            window.is_showing |= window.viewer.has_frame();
            if window.viewpoint.is_none() {
                // As when the space has been deleted.
                if !out.has_backlog() && std::mem::take(&mut window.is_showing) {
                    window.out.tell(ToClient::View { centre: Patch::default(), fresh: true, space: SpaceTag::MAIN });
                    window.out.tell(ToClient::Frame { tick: world.space_mirrors.tick, batches: &[] });
                }
                window.viewer.look_away(&mut window.out);
            }
            let bytes = window.out.take();
            bytes.chunks(PIECE_BYTES_MAX).for_each(|piece| out.tell(ToClient::Window(window.number, piece)));
        }
    }
}

/// All that windows may look out on.
pub(crate) struct Outside<'a> {
    pub space_mirrors: &'a mut SpaceMirrors,
    pub topology: &'a Topology,
    pub peer_summaries: &'a PeerSummaries,
}

impl Window {
    /// `None` unless it has a view from close up.
    fn look(&mut self, from: Viewpoint, is_pinned: bool, world: &mut Outside<'_>) -> Option<Viewpoint> {
        let mirror = &world.space_mirrors.get(from.space)?.mirror;
        let (all, seen) = (mirror.entities(), mirror.get(self.entity)?.snapshot);
        (is_pinned || all.layer_of(&seen.appearance) == Some(all.layer_for(from.layer))).then_some(())?;
        let (looks, own) = (&seen.appearance, Neighbour::new(seen, 0).pose());
        self.opening.take_if(|(known, _)| !known.looks_like(looks));
        let (_, opening) = self.opening.get_or_insert_with(|| (looks.clone(), Portal::shown_by(looks)));
        let (portal, is_embedding) = opening.as_ref().filter(|_| from.view.contains(seen.point.patch()))?;
        if let Some(cluster) = &portal.cluster {
            let summary =
                world.peer_summaries.summary(cluster).filter(|it| *is_embedding && **it != self.foreign_summary)?;
            self.foreign_summary = summary.clone();
            self.out.tell(ToClient::Summary(summary));
            return None;
        }
        let camera = portal.inward(&own, Pose::at(portal.nearest(&own, from.position)));
        let space = world.topology.spaces.open(&portal.space).ok().filter(|_| camera.check().is_ok())?;
        let (mut stage, patch) = (world.space_mirrors.stage(space, world.topology)?, Patch::of(camera.position));
        self.viewer.enter(space, &mut self.out);

        let reach = (portal.half * portal.scale).as_dvec3();
        let outlook = Outlook::default().within(portal.position - reach, portal.position + reach).budget(SUMMARY_BYTES);
        let outlook = is_embedding.then_some(outlook);
        if std::mem::replace(&mut self.outlook, outlook) != outlook {
            self.viewer.summary_watch().ask(outlook);
        }
        self.viewer.look_far(patch, &mut stage, &mut self.out);
        self.close_up.then_some(())?;
        self.viewer.look_at(
            (Some(patch), from.layer),
            Some(GridPoint::nearest(camera.position)),
            &mut stage,
            &mut self.out,
        );
        self.out.append(&stage.views.frames()[self.viewer.frame.clone()]);
        Some(Viewpoint {
            space,
            layer: from.layer,
            position: camera.position,
            view: self.viewer.rect().unwrap_or(PatchRect::around(patch, 0)),
        })
    }
}
