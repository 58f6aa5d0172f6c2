//! What a process was built from, and whether two builds can be in one cluster.

use std::fmt;

/// A version, and the oldest that it can run beside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Versions {
    pub own: u32,
    pub oldest: u32,
}

impl Versions {
    fn goes_with(self, other: Self) -> bool {
        self.own >= other.oldest && other.own >= self.oldest
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Build {
    /// Of pvw. It is for people, and is never compared.
    pub release: String,
    /// Of what processes say to each other.
    pub protocol: Versions,
    /// The newest stored format that it can read and write.
    pub format: u32,
    pub game: String,
    pub game_version: Versions,
}

impl Build {
    /// Why the two cannot be in one cluster, if they cannot.
    pub fn clash_with(&self, other: &Self) -> Option<String> {
        let apart = |what: &str, ours: Versions, theirs: Versions| {
            let newer = if ours.own > theirs.own { ours } else { theirs };
            (!ours.goes_with(theirs)).then(|| {
                format!(
                    "version {} of {what} runs beside none before version {}; go through a version in between, or stop \
                     the whole world",
                    newer.own, newer.oldest
                )
            })
        };
        if self.game != other.game {
            return Some("they are different games".into());
        }
        apart("the cluster's protocol", self.protocol, other.protocol)
            .or_else(|| apart("the game", self.game_version, other.game_version))
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { release, protocol, game, game_version, .. } = self;
        let (game, release) = (game.escape_debug(), release.escape_debug());
        write!(f, "{game} {} on pvw {release} (protocol {})", game_version.own, protocol.own)
    }
}
