//! How a player steers by steps, or steers something other than the avatar.

use crate::Movement;
use crate::wire::{Cursor, Malformed, Put};
use pvw_world::{PackedOrientation, Quat, Vec3};

/// A client has at most this many steps that the server has not confirmed.
pub const STEPS_OPEN_MAX: usize = 64;

/// What a player is doing during one tick.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Controls {
    /// Which way to go, and how hard. It arrives no longer than 1, and to within 1/127 on each axis.
    pub heading: Vec3,
    /// Which way to face. It arrives to within a third of a degree.
    pub orientation: Quat,
    /// The game gives these bits their meaning.
    pub buttons: u32,
}

impl Controls {
    /// With this heading, unturned, and with no button down.
    pub fn new(heading: Vec3) -> Self {
        Self { heading, ..Self::default() }
    }

    /// The same, with this orientation.
    #[must_use]
    pub fn facing(self, orientation: Quat) -> Self {
        Self { orientation, ..self }
    }

    /// The same, with these buttons.
    #[must_use]
    pub fn pressing(self, buttons: u32) -> Self {
        Self { buttons, ..self }
    }
}

/// [`Controls`] as they are sent. Both ends unpack them, so both step with the same numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    heading: [i8; 3],
    orientation: PackedOrientation,
    buttons: u32,
}

impl Step {
    pub fn pack(Controls { heading, orientation, buttons }: Controls) -> Self {
        let heading = (heading.clamp_length_max(1.0) * 127.0).round().to_array().map(|part| part as i8);
        Self { heading, orientation: PackedOrientation::pack(orientation), buttons }
    }

    pub fn unpack(self) -> Controls {
        let heading = (Vec3::from_array(self.heading.map(f32::from)) / 127.0).clamp_length_max(1.0);
        Controls { heading, orientation: self.orientation.unpack(), buttons: self.buttons }
    }
}

/// Each replaces the last, so any one may be lost.
#[derive(Clone, Debug, PartialEq)]
pub enum Course {
    Position(Movement),
    /// All that are not confirmed yet, with the number of the first.
    Steps(u64, Vec<Step>),
}

impl Course {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = vec![matches!(self, Self::Steps(..)).into()];
        match self {
            Self::Position(movement) => movement.write(&mut out),
            Self::Steps(first, steps) => {
                [*first, steps.len() as u64].into_iter().for_each(|number| out.unsigned(number));
                for step in steps {
                    out.raw(&step.heading.map(i8::cast_unsigned));
                    [step.orientation.0, step.buttons].into_iter().for_each(|bits| out.unsigned(bits.into()));
                }
            }
        }
        out
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let from = &mut Cursor(bytes);
        if from.byte()? == 0 {
            return Movement::read(from).map(Self::Position);
        }
        let (first, count) = (from.unsigned()?, from.unsigned()?);
        if count > STEPS_OPEN_MAX as u64 {
            return Err(Malformed("it has more than 64 steps"));
        }
        let step = |_| {
            let heading = from.array()?.map(u8::cast_signed);
            Ok(Step { heading, orientation: PackedOrientation(from.small()?), buttons: from.small()? })
        };
        Ok(Self::Steps(first, (0..count).map(step).collect::<Result<_, _>>()?))
    }
}
