//! What one client alone is told of entities, beside the frame that it shares with others.

mod nearest;
mod pinned;
mod private;
mod seat;

pub(crate) use private::Disclosures;

use crate::clearance::Clearance;
use crate::client::Scene;
use crate::clients::Scratch;
use nearest::Nearest;
use pinned::Pinned;
use private::PrivateLists;
use pvw_feed::{Handle, Plan};
use pvw_world::{EntityId, Patch, PatchRect};
use seat::{SeatNumbers, Writer};

/// One tick's frame for one client.
pub(crate) struct Shot<'a> {
    pub centre: Patch,
    /// `None` if the view is fresh.
    pub last_centre: Option<Patch>,
    pub layer: u16,
    pub plan: &'a Plan,
    pub has_new_plan: bool,
    pub clearance: Clearance<'a>,
    pub avatar: Option<Handle>,
    /// What its nearest are near: the avatar, or what an observer follows.
    pub subject: Option<Handle>,
    /// What it follows at any distance, if it may see them.
    pub pins: &'a [EntityId],
}

impl Shot<'_> {
    fn rect(&self) -> PatchRect {
        PatchRect::around(self.centre, self.plan.radius())
    }
}

/// What the client has in each seat.
#[derive(Debug, Default)]
pub(crate) struct Asides {
    numbers: SeatNumbers,
    nearest: Nearest,
    pinned: Pinned,
    private: PrivateLists,
}

impl Asides {
    pub fn nearest(&self) -> impl Iterator<Item = Handle> {
        self.nearest.handles()
    }

    pub fn has_pinned(&self, id: EntityId) -> bool {
        self.pinned.contains(id)
    }

    /// Leaves this tick's in `scratch.asides`.
    pub fn write(&mut self, shot: &Shot<'_>, scene: &Scene<'_>, scratch: &mut Scratch) {
        if shot.last_centre.is_none() {
            *self = Self::default();
        }
        scratch.asides.clear();
        let out = &mut Writer { centre: shot.centre, numbers: &mut self.numbers, bytes: &mut scratch.asides };
        let hidden = self.private.write(shot, scene, out);
        self.pinned.write(shot, hidden, scene, out);
        self.nearest.choose(shot, scene, &mut scratch.nearest, out);
        self.nearest.write(shot, |id| self.pinned.contains(id), scene.mirror.entities(), out);
    }
}
