//! Tells from a chunk's status, in any version of Minecraft, whether its blocks are there.

use crate::nbt::Fields;
use valence_nbt::Compound;

/// A chunk is lit only once its neighbours have put their trees and ores into it, so no later step adds a block.
const FINISHED: [&str; 9] =
    ["light", "spawn", "heightmaps", "full", "lighted", "mobs_spawned", "finalized", "fullchunk", "postprocessed"];
/// The steps before those. In both lists, the names of 1.13 come last.
const UNFINISHED: [&str; 14] = [
    "empty",
    "structure_starts",
    "structure_references",
    "biomes",
    "noise",
    "surface",
    "carvers",
    "liquid_carvers",
    "features",
    "initialize_light",
    "base",
    "carved",
    "liquid_carved",
    "decorated",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Unfinished,
    /// It may hold somebody's work, so it is taken if it has any block.
    Doubtful,
    Finished,
}

impl Progress {
    pub fn of(level: &Compound) -> Self {
        // Before 1.13 there was no status.
        let own = level.text("Status").map_or(Self::Finished, Self::of_status);
        // The upgrade to 1.18 sets a chunk back to `empty` in order to add land below y = 0, and keeps its old status here.
        let before_upgrade = level.compound("below_zero_retrogen").and_then(|it| it.text("target_status"));
        // The upgrade from 1.12 gives an early status to a chunk that was not lit or decorated, as editors often leave them.
        let was_in_use = ["InhabitedTime", "hasLegacyStructureData"].iter().any(|it| level.number(it) > Some(0));
        own.max(before_upgrade.map_or(Self::Unfinished, Self::of_status)).max(if was_in_use {
            Self::Doubtful
        } else {
            Self::Unfinished
        })
    }

    fn of_status(status: &str) -> Self {
        match status.trim_start_matches("minecraft:") {
            status if FINISHED.contains(&status) => Self::Finished,
            status if UNFINISHED.contains(&status) => Self::Unfinished,
            // A mod's, or a later version's.
            _ => Self::Doubtful,
        }
    }
}
