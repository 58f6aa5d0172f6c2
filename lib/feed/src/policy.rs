//! Which tier a viewer gets for each patch around it.

use crate::Tier;
use pvw_world::{Patch, PatchRect};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    /// Every update, at once.
    Zero,
    /// Every update in the nine nearest patches; the rest at most a second old.
    Aoi,
}

impl Policy {
    pub const ALL: [Self; 2] = [Self::Zero, Self::Aoi];

    pub fn name(self) -> &'static str {
        ["zero", "aoi"][self as usize]
    }
}

impl std::str::FromStr for Policy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|policy| policy.name().eq_ignore_ascii_case(name));
        known
            .ok_or_else(|| format!("there is no policy `{name}`; use one of: {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// A policy, with the view distance and tick length that make it concrete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewRules {
    pub policy: Policy,
    /// In patches, on each side of the viewer's own.
    pub radius: u32,
    pub tick: Duration,
}

impl ViewRules {
    /// Each radius with the tier that holds within it, innermost first.
    fn rings(self) -> impl Iterator<Item = (u32, Tier)> {
        let second = (Duration::from_secs(1).as_nanos() / self.tick.as_nanos().max(1)) as u64;
        let outer = match self.policy {
            Policy::Zero => Tier::ZERO,
            Policy::Aoi => Tier::staleness(second),
        };
        [(self.radius.min(1), Tier::ZERO), (self.radius, outer)].into_iter()
    }

    /// `None` if the patch is out of view.
    pub fn tier(self, centre: Patch, patch: Patch) -> Option<Tier> {
        self.rings().find(|&(radius, _)| centre.distance(patch) <= radius).map(|(_, tier)| tier)
    }

    /// What serves any viewer within `margin` patches of `centre`.
    pub fn rects(self, centre: Patch, margin: u32) -> impl Iterator<Item = (PatchRect, Tier)> {
        self.rings().map(move |(radius, tier)| (PatchRect::around(centre, radius.saturating_add(margin)), tier))
    }
}
