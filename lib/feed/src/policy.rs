//! Policies: how far behind a client's view may be.

use std::sync::Arc;
use std::time::Duration;

/// The highest pressure that a [`Policy`] is asked about.
pub const PRESSURE_MAX: u8 = 3;

/// How far a client's copy of one entity may be from the truth. It is sent when it passes either limit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// Of its oldest unsent move or turn. `Duration::MAX` is no limit.
    pub age: Duration,
    /// The length of its unsent path. Infinity is no limit.
    pub metres: f32,
}

impl Tolerance {
    /// Every update, at once.
    pub const EXACT: Self = Self::new(Duration::ZERO, 0.0);

    /// Both limits.
    pub const fn new(age: Duration, metres: f32) -> Self {
        Self { age, metres }
    }
}

/// The entities nearest to a client's avatar, which it sees exactly whatever their [`Tolerance`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InterestSet {
    /// At most 64.
    pub nearest: usize,
    /// How far to look for them. Cells send the proxy every update within this, so less is cheaper.
    pub within_metres: f64,
}

impl InterestSet {
    /// So many, from no further than this.
    pub const fn new(nearest: usize, within_metres: f64) -> Self {
        Self { nearest, within_metres }
    }
}

/// Decides what clients tolerate. It is asked once for each distance and pressure, when it comes into force.
///
/// Pressure is 0 while there is room, and rises to at most 3 while a cell in view, the proxy or the client's link is
/// short of it.
pub trait Policy: Send + Sync + 'static {
    /// What settings and commands call it.
    fn name(&self) -> &str;

    /// For entities that are at least `metres` away along the ground, which is a multiple of 16. What is nearer is
    /// never held more loosely than what is further. Each distinct answer costs the proxy some work for each entity.
    fn tolerance(&self, metres: f64, pressure: u8) -> Tolerance;

    /// By default there is none.
    fn interest_set(&self, pressure: u8) -> InterestSet {
        let _ = pressure;
        InterestSet::default()
    }
}

const A_SECOND: Tolerance = Tolerance::new(Duration::from_secs(1), f32::INFINITY);
const A_STEP: Tolerance = Tolerance::new(Duration::MAX, 0.16);
const FIVE_IN_VIEW: InterestSet = InterestSet::new(5, f64::INFINITY);

#[derive(Clone, Copy)]
enum BuiltIn {
    Graded,
    Zero,
    Aoi,
    Is,
    Isn,
    ZeroIs,
}

impl Policy for BuiltIn {
    fn name(&self) -> &str {
        ["graded", "zero", "aoi", "is", "isn", "zero-is"][*self as usize]
    }

    fn tolerance(&self, metres: f64, pressure: u8) -> Tolerance {
        match self {
            Self::Graded => {
                // A 64th of the distance is about a degree. Powers of two keep the tiers few, at any pressure.
                let error = (metres.max(8.0) / 64.0).log2().floor().exp2() * f64::from(1 << pressure);
                Tolerance::new(Duration::from_secs_f64(error.min(2.0)), error as f32)
            }
            Self::Zero => Tolerance::EXACT,
            Self::Aoi if metres == 0.0 => Tolerance::EXACT,
            Self::ZeroIs if pressure == 0 => Tolerance::EXACT,
            Self::Aoi | Self::Is | Self::ZeroIs => A_SECOND,
            Self::Isn => A_STEP,
        }
    }

    fn interest_set(&self, pressure: u8) -> InterestSet {
        match self {
            Self::Graded => InterestSet::new(5, 32.0),
            Self::Is | Self::Isn => FIVE_IN_VIEW,
            Self::ZeroIs if pressure > 0 => FIVE_IN_VIEW,
            Self::Zero | Self::Aoi | Self::ZeroIs => InterestSet::default(),
        }
    }
}

/// The policies that a program has, by name.
#[derive(Clone)]
pub struct Policies(Vec<Arc<dyn Policy>>);

impl Default for Policies {
    fn default() -> Self {
        use BuiltIn::*;
        Self([Graded, Zero, Aoi, Is, Isn, ZeroIs].map(|policy| Arc::new(policy) as _).into())
    }
}

impl Policies {
    /// In place of any that has its name.
    pub fn add(&mut self, policy: impl Policy) {
        self.0.retain(|other| !other.name().eq_ignore_ascii_case(policy.name()));
        self.0.push(Arc::new(policy));
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|policy| policy.name()).collect()
    }

    pub fn get(&self, name: &str) -> Result<&Arc<dyn Policy>, String> {
        let found = self.0.iter().find(|policy| policy.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("there is no policy {name:?}; use one of: {}", self.names().join(", ")))
    }
}

impl std::fmt::Debug for Policies {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.names().fmt(f)
    }
}
