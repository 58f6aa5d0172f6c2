//! The list of all spaces, awake or asleep. Every process has it, and is only ever sent what has changed.

use crate::{Blueprint, MAIN, Space, SpaceId, WhenEmpty};
use immutable_chunkmap::map::Map;
use std::ops::Bound;
use std::sync::Arc;

pub const TOO_MANY_SPACES: &str = "a world has at most 1,048,576 spaces, or 112 MiB of their names and recipes";
const SPACES_MAX: usize = 1 << 20;
/// The whole list must fit in one packet.
const BYTES_MAX: usize = 112 << 20;
const RECORD_BYTES: usize = 72;
const BLUEPRINT_BYTES_MAX: usize = 512;
/// Deletions are remembered, for those who have missed them: so many, and one more for every four spaces.
const DELETIONS_KEPT: usize = 16;
/// A stored topology holds up to so many changes itself.
const INLINE_MAX: u64 = 32;

/// Versions share all but the chunks that differ, so a copy costs nothing and a change costs a few chunks.
type Shared<K, V> = Map<K, V, 32>;

/// A space as it is at a revision. `None` if it was deleted then.
pub type SpaceChange = (u64, SpaceId, Option<Arc<Space>>);

/// What turns the list at any revision from `after` on into that at `revision`.
#[derive(Debug, Default)]
pub struct SpaceChanges {
    pub after: u64,
    pub revision: u64,
    pub horizon: u64,
    pub changes: Vec<SpaceChange>,
}

/// An object in the store that has the changes up to a revision. It was written with a version of the topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpaceSegment {
    pub version: u64,
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spaces {
    /// Each with the revision of its latest change.
    by_id: Shared<SpaceId, (u64, Arc<Space>)>,
    by_name: Shared<Arc<str>, SpaceId>,
    /// By template.
    copies: Shared<(Arc<str>, SpaceId), ()>,
    ending: Shared<SpaceId, ()>,
    by_revision: Shared<u64, SpaceId>,
    deleted: Shared<u64, SpaceId>,
    revision: u64,
    /// Deletions up to this revision are forgotten.
    horizon: u64,
    bytes: usize,
}

impl Default for Spaces {
    fn default() -> Self {
        let (by_id, by_name, copies, ending, by_revision, deleted) = Default::default();
        let mut spaces =
            Self { by_id, by_name, copies, ending, by_revision, deleted, revision: 0, horizon: 0, bytes: 0 };
        let blueprint = Blueprint { name: MAIN.into(), when_empty: WhenEmpty::Stay, ..Blueprint::default() };
        spaces.record((0, SpaceId::MAIN, Some(Space { blueprint, ..Space::default() }.into())));
        spaces
    }
}

fn bytes_of(Blueprint { name, template, recipe, exit, .. }: &Blueprint) -> usize {
    let texts = template.iter().chain(recipe).chain(exit.iter().map(|exit| &exit.space));
    RECORD_BYTES + name.len() + texts.map(String::len).sum::<usize>()
}

impl Spaces {
    pub fn get(&self, id: SpaceId) -> Option<&Space> {
        self.by_id.get(&id).map(|(_, space)| &**space)
    }

    /// Empty if it has been deleted.
    pub fn name_of(&self, id: SpaceId) -> &str {
        self.get(id).map_or("", |space| &space.blueprint.name)
    }

    /// Also one that is ending.
    pub fn named(&self, name: &str) -> Option<SpaceId> {
        self.by_name.get(name).copied()
    }

    /// One that can be entered, or else why not.
    pub fn open(&self, name: &str) -> Result<SpaceId, String> {
        self.named(name).filter(|&id| self.is_open(id)).ok_or_else(|| format!("there is no space {name:?}"))
    }

    #[inline]
    pub fn is_open(&self, id: SpaceId) -> bool {
        id == SpaceId::MAIN || self.get(id).is_some_and(|space| !space.is_ending)
    }

    /// The oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (SpaceId, &Space)> {
        self.from(SpaceId::MAIN)
    }

    pub fn from(&self, first: SpaceId) -> impl Iterator<Item = (SpaceId, &Space)> {
        self.by_id.range(first..).map(|(&id, (_, space))| (id, &**space))
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    /// How many more there can be, whatever their blueprints.
    pub fn room(&self) -> usize {
        SPACES_MAX.saturating_sub(self.count()).min(BYTES_MAX.saturating_sub(self.bytes) / BLUEPRINT_BYTES_MAX)
    }

    /// Those that have this template, the oldest first.
    pub fn copies_of(&self, template: &str) -> impl Iterator<Item = &Space> + use<'_> {
        let [first, last] = [0, u64::MAX].map(|id| (Arc::from(template), SpaceId(id)));
        self.copies.range(first..=last).filter_map(|((_, id), ())| self.get(*id))
    }

    /// Those that are being deleted.
    pub fn ending(&self) -> impl Iterator<Item = SpaceId> {
        self.ending.into_iter().map(|(&id, ())| id)
    }

    /// Rises with each change.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn insert(&mut self, id: SpaceId, space: Space) {
        self.revision += 1;
        self.record((self.revision, id, Some(space.into())));
    }

    pub fn edit(&mut self, id: SpaceId, change: impl FnOnce(&mut Space)) {
        if let Some(mut space) = self.get(id).cloned() {
            change(&mut space);
            self.insert(id, space);
        }
    }

    pub fn remove(&mut self, id: SpaceId) {
        self.revision += 1;
        self.record((self.revision, id, None));
        let excess = self.deleted.len().checked_sub(DELETIONS_KEPT + self.count() / 4 + 1);
        let last = excess.and_then(|excess| self.deleted.into_iter().nth(excess)).map(|(&revision, _)| revision);
        last.into_iter().for_each(|horizon| self.forget_through(horizon));
    }

    fn forget_through(&mut self, horizon: u64) {
        self.horizon = horizon;
        for old in Vec::from_iter(self.deleted.range(..=horizon).map(|(&revision, _)| revision)) {
            self.deleted.remove_cow(&old);
        }
    }

    fn record(&mut self, (revision, id, space): SpaceChange) {
        if let Some((last, old)) = self.by_id.remove_cow(&id) {
            // Changes that come together may hand a name from one space to another.
            if self.named(&old.blueprint.name) == Some(id) {
                self.by_name.remove_cow(old.blueprint.name.as_str());
            }
            old.blueprint.template.iter().for_each(|it| _ = self.copies.remove_cow(&(it.as_str().into(), id)));
            self.ending.remove_cow(&id);
            self.by_revision.remove_cow(&last);
            self.bytes -= bytes_of(&old.blueprint);
        }
        let Some(space) = space else {
            self.deleted.insert_cow(revision, id);
            return;
        };
        self.by_name.insert_cow(space.blueprint.name.as_str().into(), id);
        space.blueprint.template.iter().for_each(|it| _ = self.copies.insert_cow((it.as_str().into(), id), ()));
        if space.is_ending {
            self.ending.insert_cow(id, ());
        }
        self.by_revision.insert_cow(revision, id);
        self.bytes += bytes_of(&space.blueprint);
        self.by_id.insert_cow(id, (revision, space));
    }

    fn can_go_on_from(&self, revision: u64) -> bool {
        (self.horizon..=self.revision).contains(&revision)
    }

    /// About how many [`changes_since`](Self::changes_since) gives.
    pub fn count_since(&self, revision: u64) -> u64 {
        let all = self.count() as u64;
        if self.can_go_on_from(revision) { all.min(self.revision - revision) } else { all }
    }

    /// The whole list, if deletions since then have been forgotten.
    pub fn changes_since(&self, revision: u64) -> SpaceChanges {
        let after = if self.can_go_on_from(revision) { revision } else { 0 };
        let later = (Bound::Excluded(after), Bound::Unbounded);
        let changed =
            self.by_revision.range(later).filter_map(|(&at, id)| Some((at, *id, Some(self.by_id.get(id)?.1.clone()))));
        let changes = self.deleted.range(later).map(|(&at, &id)| (at, id, None)).chain(changed).collect();
        SpaceChanges { after, revision: self.revision, horizon: self.horizon, changes }
    }

    /// `None` if the changes do not join up with this list.
    pub fn with(&self, SpaceChanges { after, revision, horizon, changes }: SpaceChanges) -> Option<Self> {
        let mut next = match after {
            0 => Self::default(),
            _ => (after..=revision).contains(&self.revision).then(|| self.clone())?,
        };
        let known = std::mem::replace(&mut next.revision, revision);
        changes.into_iter().filter(|&(at, id, _)| at > known && id != SpaceId::MAIN).for_each(|it| next.record(it));
        next.forget_through(horizon);
        Some(next)
    }

    /// Adds a segment once a topology would hold too many changes itself. That takes in the latest segments while
    /// they are about as small, so that storing a change costs little on average.
    pub fn plan_segments(&self, segments: &mut Vec<SpaceSegment>, version: u64) {
        let end_of = |segments: &[SpaceSegment]| segments.last().map_or(0, |last| last.revision);
        if self.count() as u64 <= INLINE_MAX {
            return segments.clear();
        } else if self.count_since(end_of(segments)) <= INLINE_MAX {
            return;
        }
        while let Some((last, earlier)) = segments.split_last() {
            let size = (last.revision.saturating_sub(end_of(earlier))).min(self.count() as u64);
            if size > 2 * self.count_since(last.revision) {
                break;
            }
            segments.pop();
        }
        segments.push(SpaceSegment { version, revision: self.revision });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn named(name: String) -> Space {
        Space { blueprint: Blueprint { name, template: Some(MAIN.into()), ..Blueprint::default() }, ..Space::default() }
    }

    proptest! {
        #[test]
        fn a_copy_that_catches_up_from_any_revision_equals_the_list(steps in prop::collection::vec((0..50u8, 0..40u8), 1..400)) {
            let (mut list, mut copy) = (Spaces::default(), Spaces::default());
            for (id, (name, roll)) in (18..).map(SpaceId).zip(steps) {
                match list.named(&name.to_string()) {
                    Some(known) if roll % 2 == 0 => list.remove(known),
                    Some(known) => list.edit(known, |space| space.is_ending = !space.is_ending),
                    None => list.insert(id, named(name.to_string())),
                }
                if roll == 0 {
                    copy = copy.with(list.changes_since(copy.revision())).unwrap();
                    prop_assert_eq!(&copy, &list);
                }
            }
            prop_assert_eq!(list.copies_of(MAIN).count(), list.count() - 1);
            prop_assert_eq!(Spaces::default().with(list.changes_since(0)), Some(list));
        }
    }

    #[test]
    fn a_full_list_has_room_again_once_a_space_has_gone() {
        let (mut list, mut space) = (Spaces::default(), named("vast".into()));
        space.blueprint.recipe = Some("x".repeat(BYTES_MAX - BLUEPRINT_BYTES_MAX));
        list.insert(SpaceId(18), space);
        assert_eq!(list.room(), 0);
        list.remove(SpaceId(18));
        assert_eq!(list.room(), Spaces::default().room());
    }

    #[test]
    fn storing_a_long_list_costs_a_few_records_for_each_change() {
        let (mut list, mut segments, mut written) = (Spaces::default(), Vec::<SpaceSegment>::new(), 0);
        for id in 1..=20_000 {
            list.insert(SpaceId(id), named(id.to_string()));
            list.plan_segments(&mut segments, id);
            if let Some((_, earlier)) = segments.split_last().filter(|(last, _)| last.version == id) {
                written += list.count_since(earlier.last().map_or(0, |it| it.revision));
            }
            assert!(segments.len() <= 10);
        }
        assert!(written < 10 * 20_000, "{written}");
    }
}
