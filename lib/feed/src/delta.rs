//! Finds where two byte strings differ.
//!
//! They are mostly two encodings of one value, a few fields apart. So this takes linear time, and seeks no shortest answer.

use crate::wire::{Cursor, Malformed, Put};

/// So many equal bytes end a difference.
const MATCH_BYTES: usize = 4;
/// A field that grows or shrinks by up to this much is found without an index.
const NEAR_BYTES: usize = 12;
/// Of the pieces that the index has.
const GRAM_BYTES: usize = 8;

/// Keeps some bytes of the old string, and replaces the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Splice<'a> {
    pub kept: usize,
    pub removed: usize,
    pub inserted: &'a [u8],
}

fn common_prefix(old: &[u8], new: &[u8]) -> usize {
    let blocks = old.as_chunks::<16>().0.iter().zip(new.as_chunks::<16>().0);
    let whole = 16 * blocks.take_while(|(old, new)| old == new).count();
    whole + old[whole..].iter().zip(&new[whole..]).take_while(|(old, new)| old == new).count()
}

fn common_suffix(old: &[u8], new: &[u8]) -> usize {
    let blocks = old.as_rchunks::<16>().1.iter().rev().zip(new.as_rchunks::<16>().1.iter().rev());
    let whole = 16 * blocks.take_while(|(old, new)| old == new).count();
    let rest = old[..old.len() - whole].iter().rev().zip(new[..new.len() - whole].iter().rev());
    whole + rest.take_while(|(old, new)| old == new).count()
}

/// How many bytes of each to pass over until they agree again, if that is few.
fn rejoin_near(old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
    let start = |bytes: &[u8], at: usize| bytes.get(at..)?.first_chunk::<MATCH_BYTES>().copied();
    let pairs = |most| [(most, most)].into_iter().chain((0..most).flat_map(move |less| [(most, less), (less, most)]));
    let mut all = (1..=NEAR_BYTES.min(old.len().max(new.len()))).flat_map(pairs);
    all.find(|&(removed, inserted)| start(old, removed).is_some_and(|it| Some(it) == start(new, inserted)))
}

/// Every whole piece of the old string, with how far its start is from the end. It is sorted when it is first needed.
#[derive(Default)]
struct Index(Vec<([u8; GRAM_BYTES], usize)>);

impl Index {
    /// The same as [`rejoin_near`], at any distance. `old` is an ever shorter end of one string.
    fn rejoin(&mut self, old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
        if self.0.is_empty() {
            let grams = old.as_chunks().0.iter().enumerate();
            self.0.extend(grams.map(|(nth, gram)| (*gram, old.len() - nth * GRAM_BYTES)));
            self.0.sort_unstable();
        }
        let (removed, inserted) = new.array_windows().enumerate().find_map(|(inserted, gram)| {
            let first_ahead = self.0.partition_point(|&entry| entry <= (*gram, old.len())).checked_sub(1)?;
            let (found, from_end) = self.0[first_ahead];
            (found == *gram).then(|| (old.len() - from_end, inserted))
        })?;
        let back = common_suffix(&old[..removed], &new[..inserted]);
        Some((removed - back, inserted - back))
    }
}

/// In order. Whatever follows the last is kept.
pub(crate) fn splices<'a>(old: &'a [u8], new: &'a [u8]) -> impl Iterator<Item = Splice<'a>> {
    let suffix = common_suffix(old, new);
    let (mut old, mut new, mut index) = (&old[..old.len() - suffix], &new[..new.len() - suffix], Index::default());
    std::iter::from_fn(move || {
        let kept = common_prefix(old, new);
        (old, new) = (&old[kept..], &new[kept..]);
        let rejoined = rejoin_near(old, new).or_else(|| index.rejoin(old, new));
        let (removed, added) = rejoined.unwrap_or((old.len(), new.len()));
        let inserted;
        (old, (inserted, new)) = (&old[removed..], new.split_at(added));
        (removed + added > 0).then_some(Splice { kept, removed, inserted })
    })
}

/// What [`patched`] turns `old` into `new` with.
pub fn between(old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for Splice { kept, removed, inserted } in splices(old, new) {
        [kept, removed].into_iter().for_each(|count| out.unsigned(count as u64));
        out.bytes(inserted);
    }
    out
}

pub fn patched(old: &[u8], delta: &[u8]) -> Result<Vec<u8>, Malformed> {
    let (mut old, mut from, mut new) = (Cursor(old), Cursor(delta), Vec::with_capacity(old.len()));
    while !from.0.is_empty() {
        Splice { kept: from.small()? as usize, removed: from.small()? as usize, inserted: from.bytes()? }
            .apply(&mut old, &mut new)?;
    }
    new.raw(old.0);
    Ok(new)
}

impl Splice<'_> {
    pub fn apply(self, old: &mut Cursor<'_>, new: &mut Vec<u8>) -> Result<(), Malformed> {
        let kept = old.take(self.kept).and_then(|kept| old.take(self.removed).map(|_| kept));
        new.raw(kept.map_err(|_| Malformed("a change goes beyond what it changes"))?);
        new.raw(self.inserted);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn edits_far_apart_cost_what_they_add_however_they_shift_the_rest() {
        let mut rng = fastrand::Rng::with_seed(1);
        let old = Vec::from_iter((0..60_000).map(|_| rng.u8(..)));
        let mut new = old.clone();
        new.drain(50_000..51_000);
        new.splice(30_000..30_000, [7; 100]);
        new.splice(9_000..9_001, [1, 2, 3]);
        new[5] ^= 1;
        let delta = between(&old, &new);
        assert!(delta.len() < 104 + 4 * 7, "{} bytes", delta.len());
        assert_eq!(patched(&old, &delta), Ok(new));
    }

    proptest! {
        #[test]
        fn a_delta_gives_the_new_string(
            old in prop::collection::vec(0..3u8, 0..200),
            edits in prop::collection::vec((0..200usize, 0..40usize, prop::collection::vec(0..4u8, 0..40)), 0..5),
        ) {
            let mut new = old.clone();
            for (at, removed, inserted) in edits {
                new.splice(at.min(new.len())..(at + removed).min(new.len()), inserted);
            }
            prop_assert_eq!(patched(&old, &between(&old, &new)), Ok(new));
        }
    }
}
