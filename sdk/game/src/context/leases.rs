//! What secondary engines have taken over of a handler's entity.

use crate::{Component, Context, Game, Result};

impl<G: Game> Context<'_, G> {
    /// A secondary engine has this component now, so [setting](Self::set) it fails.
    pub fn is_leased<C: Component>(&self) -> bool {
        self.setting.surroundings.is_leased(self.body, Some(C::NAME))
    }

    /// The same for its [pose](Self::set_pose).
    pub fn is_pose_leased(&self) -> bool {
        self.setting.surroundings.is_leased(self.body, None)
    }

    #[inline]
    pub(super) fn check_not_leased(&self, component: Option<&str>) -> Result {
        match self.setting.has_leases && self.setting.surroundings.is_leased(self.body, component) {
            true => Err(leased(component)),
            false => Ok(()),
        }
    }
}

#[cold]
fn leased(component: Option<&str>) -> crate::Refusal {
    format!("a secondary engine has its {}", component.unwrap_or("pose")).into()
}
