//! A policy at one pressure, in patches and ticks.

use crate::wire::{Cursor, Malformed, Put};
use crate::{Policy, Tier};
use pvw_world::{PATCH_METRES, Patch, PatchRect};
use std::time::Duration;

const NEAREST_MAX: usize = 64;
/// An interest set is chosen again this often. Its members are sent every tick.
pub const NEAREST_EVERY_TICKS: u64 = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub policy: String,
    pub pressure: u8,
    pub nearest: usize,
    /// How many patches from the view's centre the nearest are looked for.
    pub nearest_radius: u32,
    /// By distance from the centre, as far as the view goes.
    tiers: Vec<Tier>,
}

impl Plan {
    pub fn new(policy: &dyn Policy, pressure: u8, radius: u32, tick: Duration) -> Self {
        let tier = |ring: u32| {
            let tolerance = policy.tolerance(f64::from(ring.saturating_sub(1)) * PATCH_METRES, pressure);
            let ticks = tolerance.age.as_nanos() / tick.as_nanos().max(1);
            match Tier::new(ticks.try_into().unwrap_or(u64::MAX), tolerance.metres) {
                Tier { staleness: 0, .. } => Tier::ZERO,
                tier => tier,
            }
        };
        let mut tiers: Vec<_> = (0..=radius).map(tier).collect();
        (1..tiers.len()).rev().for_each(|ring| tiers[ring - 1] = tiers[ring - 1].tightest(tiers[ring]));
        let set = policy.interest_set(pressure);
        let (nearest, nearest_radius) =
            (set.nearest.min(NEAREST_MAX), Patch::radius_for(set.within_metres).min(radius));
        Self { policy: policy.name().into(), pressure, nearest, nearest_radius, tiers }
    }

    pub fn radius(&self) -> u32 {
        self.tiers.len().saturating_sub(1) as u32
    }

    /// Whether a viewer is sent the same under both.
    pub fn acts_like(&self, other: &Self) -> bool {
        (self.nearest, self.nearest_radius, &self.tiers) == (other.nearest, other.nearest_radius, &other.tiers)
    }

    /// `None` if the patch is out of view.
    pub fn tier(&self, centre: Patch, patch: Patch) -> Option<Tier> {
        self.tiers.get(centre.distance(patch) as usize).copied()
    }

    /// Each radius with the tier that holds within it.
    fn rings(&self) -> impl Iterator<Item = (u32, Tier)> {
        let is_last = |&(ring, tier): &(u32, Tier)| self.tiers.get(ring as usize + 1) != Some(&tier);
        (0..).zip(self.tiers.iter().copied()).filter(is_last)
    }

    /// The feeds of a view.
    pub fn view(&self, centre: Patch) -> impl Iterator<Item = (PatchRect, Tier)> {
        self.rings().map(move |(radius, tier)| (PatchRect::around(centre, radius), tier))
    }

    /// What a mirror must take to serve a view around `centre`, or around any of its neighbours.
    pub fn needs(&self, centre: Patch) -> impl Iterator<Item = (PatchRect, Tier)> {
        // The viewer's own avatar is always exact.
        let exact = if self.nearest > 0 { self.nearest_radius } else { 0 };
        self.rings()
            .chain([(exact, Tier::ZERO)])
            .map(move |(radius, tier)| (PatchRect::around(centre, radius + 1), tier))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.bytes(self.policy.as_bytes());
        out.push(self.pressure);
        let counts = [self.nearest as u64, self.nearest_radius.into(), self.tiers.len() as u64];
        counts.into_iter().for_each(|count| out.unsigned(count));
        self.tiers.iter().for_each(|&tier| out.tier(tier));
        out
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut from = Cursor(bytes);
        Ok(Self {
            policy: from.text()?.into(),
            pressure: from.byte()?,
            nearest: from.small()? as usize,
            nearest_radius: from.small()?,
            tiers: (0..from.unsigned()?).map(|_| from.tier()).collect::<Result<_, _>>()?,
        })
    }
}
