//! Codes a query's answer as its change from the last: rows that the client has are only pointed at.

use crate::frame::QUERY_ROWS_MAX;
use crate::wire::{Cursor, Malformed, Put};
use rustc_hash::FxHashMap;

/// Each piece is a count and the place of the first of so many old rows, or a zero and one new row.
pub fn write_change(old: &[impl AsRef<[u8]>], new: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let places = FxHashMap::from_iter(old.iter().map(AsRef::as_ref).zip(0..));
    let (mut out, mut rest) = (Vec::new(), new);
    while let Some(row) = rest.first().map(AsRef::as_ref) {
        let kept = places.get(row).map(|&first: &usize| {
            (old[first..].iter().zip(rest).take_while(|(old, new)| old.as_ref() == new.as_ref()).count(), first)
        });
        match kept {
            Some((count, first)) => [count, first].into_iter().for_each(|number| out.unsigned(number as u64)),
            None => {
                out.push(0);
                out.bytes(row);
            }
        }
        rest = &rest[kept.map_or(1, |(count, _)| count)..];
    }
    out
}

pub fn changed_by(old: &[Vec<u8>], change: &[u8]) -> Result<Vec<Vec<u8>>, Malformed> {
    let (mut from, mut new) = (Cursor(change), Vec::new());
    while !from.0.is_empty() {
        match from.small()? as usize {
            0 => new.push(from.bytes()?.into()),
            count => {
                let kept = old.get(from.small()? as usize..).and_then(|later| later.get(..count));
                new.extend_from_slice(kept.ok_or(Malformed("a change names rows that the client does not have"))?);
            }
        }
        if new.len() > QUERY_ROWS_MAX {
            return Err(Malformed("an answer has too many rows"));
        }
    }
    Ok(new)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_newcomer_to_a_top_ten_costs_its_own_row() {
        let old = Vec::from_iter((0..10).map(|place| vec![place; 40]));
        let new = [&old[..3], &[vec![99; 40]], &old[3..9]].concat();
        assert_eq!(write_change(&old, &new).len(), 2 + (2 + 40) + 2);
    }

    fn rows() -> impl Strategy<Value = Vec<Vec<u8>>> {
        prop::collection::vec(prop::collection::vec(0..3u8, 0..3), 0..12)
    }

    proptest! {
        #[test]
        fn any_answer_becomes_any_other(old in rows(), new in rows()) {
            prop_assert_eq!(changed_by(&old, &write_change(&old, &new)), Ok(new));
        }

        #[test]
        fn junk_makes_no_row_longer_than_itself(old in rows(), junk in prop::collection::vec(0..16u8, 0..24)) {
            let rows = changed_by(&old, &junk).unwrap_or_default();
            prop_assert!(rows.iter().all(|row| row.len() <= junk.len().max(2)));
        }
    }
}
