//! What a subscriber tolerates.

/// How far a subscriber's copy of one dyconit may be from the truth.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bounds {
    /// An update is sent once it is this old, in the caller's unit of time.
    pub staleness: u64,
    /// Updates are sent once the unsent ones weigh more than this.
    pub numerical: f32,
}

impl Bounds {
    /// Every update is sent at once.
    pub const ZERO: Self = Self::new(0, 0.0);

    /// Both bounds. `u64::MAX` and `f32::INFINITY` switch one off; NaN counts as zero.
    pub const fn new(staleness: u64, numerical: f32) -> Self {
        Self { staleness, numerical: numerical.max(0.0) }
    }

    /// A bound on age alone.
    pub const fn staleness(staleness: u64) -> Self {
        Self::new(staleness, f32::INFINITY)
    }

    /// A bound on weight alone.
    pub const fn numerical(numerical: f32) -> Self {
        Self::new(u64::MAX, numerical)
    }

    /// Bounds that satisfy both `self` and `other`.
    pub fn tightest(self, other: Self) -> Self {
        Self::new(self.staleness.min(other.staleness), self.numerical.min(other.numerical))
    }

    /// What a sender must keep to, for `self` to hold at a subscriber who is `latency` away.
    pub fn allowing_for(self, latency: u64) -> Self {
        let staleness = if self.staleness == u64::MAX { u64::MAX } else { self.staleness.saturating_sub(latency) };
        Self { staleness, ..self }
    }
}
