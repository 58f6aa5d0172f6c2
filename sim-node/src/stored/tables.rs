//! Reads all of a home's tables in order, for the tools.

use super::StoredCell;
use bytes::Bytes;
use pvw_proto::v1;
use pvw_store::leaves::{self, Leaf};
use pvw_store::{StoreError, try_side_by_side};
use std::collections::{BTreeMap, VecDeque};

const LEAVES_AT_ONCE: usize = 16;

/// One level, as far as it has been read.
#[derive(Default)]
struct Level<'a> {
    unread: VecDeque<&'a str>,
    changes: VecDeque<v1::RowChange>,
}

/// Gives the changes of all levels together, a few leaves at a time.
pub struct TableCursor<'a> {
    /// The newest first.
    levels: Vec<Level<'a>>,
}

impl<'a> TableCursor<'a> {
    /// `newer` is laid over all that the cell has.
    pub fn new(cell: &'a StoredCell, newer: BTreeMap<Bytes, v1::RowChange>) -> Self {
        let at_hand = |all: &BTreeMap<Bytes, v1::RowChange>| {
            let changes = all.iter().map(|(key, change)| v1::RowChange { key: key.clone(), ..change.clone() });
            Level { unread: VecDeque::new(), changes: changes.collect() }
        };
        let mut stored = BTreeMap::<_, Level<'a>>::new();
        for ((level, _), leaf) in &cell.table_leaves {
            stored.entry(level).or_default().unread.push_back(&leaf.object);
        }
        Self { levels: [at_hand(&newer), at_hand(&cell.table_rows)].into_iter().chain(stored.into_values()).collect() }
    }

    /// The next keys in order, or `None` at the end. In sound tables each has a value, and none existed before.
    pub async fn next(
        &mut self,
        read: impl AsyncFn(&str) -> Result<Leaf, StoreError>,
    ) -> Result<Option<Vec<v1::RowChange>>, StoreError> {
        for Level { unread, changes } in &mut self.levels {
            while changes.is_empty() && !unread.is_empty() {
                let some = Vec::from_iter(unread.drain(..unread.len().min(LEAVES_AT_ONCE)));
                changes.extend(try_side_by_side(some, &read).await?.iter().flat_map(Leaf::changes));
            }
        }
        if self.levels.iter().all(|level| level.changes.is_empty()) {
            return Ok(None);
        }
        let open = self.levels.iter().filter(|level| !level.unread.is_empty());
        let end = open.filter_map(|level| level.changes.back()).map(|last| last.key.clone()).min();
        let known = self.levels.iter_mut().map(|Level { changes, .. }| {
            std::iter::from_fn(|| changes.pop_front_if(|it| end.as_ref().is_none_or(|end| it.key <= end))).collect()
        });
        Ok(Some(leaves::overlaid(known)))
    }
}
