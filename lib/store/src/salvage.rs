//! Reads what is left of a cell whose journal is damaged.
//!
//! An entry is the whole value of its key. So replaying all that can be read, in order, gives each key the latest
//! value that has survived.

use crate::copy::{fetch, list, try_side_by_side, unless_damaged};
use crate::entries::{decode_record, replay};
use crate::execute::PART_BYTES;
use crate::names::{self, RecordId};
use crate::{Backend, RawImage, StoreError};
use bytes::Bytes;
use pvw_proto::v1;
use pvw_world::CellId;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

pub type KeyRange = (Bound<Bytes>, Bound<Bytes>);

#[derive(Debug, Default)]
pub struct Salvage {
    pub image: RawImage,
    /// Each object that is damaged or missing.
    pub damage: Vec<StoreError>,
    /// Keys that a lost record may have changed, and that no later record has.
    pub doubtful: BTreeSet<Bytes>,
    /// Where a lost part of a checkpoint, or a lost first record, had keys that may be nowhere else.
    pub gaps: Vec<KeyRange>,
}

/// An object's place in the history. A part comes after the last record that it covers.
type Place = (RecordId, Option<(u64, u64)>);
type Objects = BTreeMap<Place, (String, Result<v1::Record, StoreError>)>;

fn place_of(name: &str) -> Option<Place> {
    let part = || names::parse_part(name).map(|(through, index)| (through, Some(index)));
    RecordId::parse(name).map(|id| (id, None)).or_else(part)
}

fn good_records(objects: &Objects) -> impl DoubleEndedIterator<Item = (RecordId, &v1::Record)> {
    let records = objects.iter().filter(|((_, part), _)| part.is_none());
    records.filter_map(|(&(id, _), (_, record))| Some((id, record.as_ref().ok().filter(|it| !it.seal)?)))
}

/// Leaves the checkpoint that the newest good record names, and all that is later. Adds those known to be missing.
fn keep_needed(cell: CellId, objects: &mut Objects) {
    let checkpoint = good_records(objects).next_back().map(|(_, it)| it.checkpoint.clone()).unwrap_or_default();
    let covered = checkpoint.last().and_then(|newest| newest.through).map(RecordId::from);
    let parts: BTreeSet<_> = names::parts(cell, &checkpoint).collect();
    objects.retain(|&(id, _), (name, _)| Some(id) > covered || parts.contains(name));
    // A lost record may have named a later checkpoint, and had all before that deleted.
    let merged = objects.keys().filter(|(id, part)| part.is_some() && Some(*id) > covered).map(|it| it.0).max();
    let before_seals = objects.iter().filter(|(_, (_, record))| record.as_ref().is_ok_and(|it| it.seal));
    let before_seals =
        before_seals.filter_map(|((id, _), _)| Some(RecordId { number: id.number.checked_sub(1)?, ..*id }));
    let previous = good_records(objects).filter_map(|(_, record)| record.previous.map(RecordId::from));
    let records = previous.chain(before_seals).filter(|&id| Some(id) > covered.max(merged)).map(|id| id.name(cell));
    for name in Vec::from_iter(records.chain(parts.into_iter().filter(|_| merged.is_none()))) {
        if let Some(place) = place_of(&name) {
            objects.entry(place).or_insert_with(|| (name.clone(), Err(StoreError::missing(&name))));
        }
    }
}

impl Salvage {
    /// With a `backup`, only up to its cut.
    pub async fn of(store: &impl Backend, cell: CellId, backup: Option<u64>) -> Result<Self, StoreError> {
        let named = list(store, &names::cell(cell)).await?.into_iter().filter_map(|it| Some((place_of(&it)?, it)));
        let read = async |(place, name): (Place, String)| {
            let record = fetch(store, &name).await.and_then(|body| decode_record(&name, body));
            unless_damaged(record).map(|record| (place, (name, record)))
        };
        let mut objects = Objects::from_iter(try_side_by_side(named, read).await?);
        let cut = good_records(&objects).find(|(_, record)| backup.is_some_and(|it| record.backup >= it));
        if let Some(cut) = cut.map(|(id, _)| id) {
            objects.retain(|&(id, _), _| id <= cut);
        }
        keep_needed(cell, &mut objects);
        let mut salvage = Self::default();
        if objects.values().all(|(_, record)| record.as_ref().is_ok_and(|it| it.seal)) {
            salvage.damage.push(StoreError::damaged(&names::cell(cell), "its whole journal is missing"));
        }
        salvage.replay(objects);
        Ok(salvage)
    }

    fn replay(&mut self, objects: Objects) {
        // The end of the last good part, and whether a lost one has followed it.
        let (mut segment, mut after, mut is_in_gap) = (None, Bound::Unbounded, false);
        // With no checkpoint, the first record may be the whole cell. A copy has it in several, all full but the last.
        let mut is_in_base = true;
        for ((id, part), (name, record)) in objects {
            is_in_base &= part.is_none();
            match &record {
                Ok(record) => is_in_base &= record.seal || record.entries.len() >= PART_BYTES,
                Err(_) => self.gaps.extend(is_in_base.then_some((Bound::Unbounded, Bound::Unbounded))),
            }

            let own_segment = part.map(|(writer, _)| (id, writer));
            if std::mem::replace(&mut segment, own_segment) != own_segment {
                let start = std::mem::replace(&mut after, Bound::Unbounded);
                self.gaps.extend(std::mem::take(&mut is_in_gap).then_some((start, Bound::Unbounded)));
            }
            let mut entries = RawImage::new();
            if let Err(error) = record.and_then(|record| replay(&name, record.entries, &mut entries)) {
                self.damage.push(error);
                self.doubtful.extend(self.image.keys().cloned());
                is_in_gap = part.is_some();
                continue;
            }
            if let Some((first, last)) = entries.keys().next().zip(entries.keys().next_back()) {
                let start = std::mem::replace(&mut after, Bound::Excluded(last.clone()));
                self.gaps.extend(std::mem::take(&mut is_in_gap).then(|| (start, Bound::Excluded(first.clone()))));
            }
            entries.keys().for_each(|key| _ = self.doubtful.remove(key));
            self.image.extend(entries);
        }
        self.gaps.extend(is_in_gap.then_some((after, Bound::Unbounded)));
        if self.image.is_empty() {
            self.gaps = vec![(Bound::Unbounded, Bound::Unbounded)];
        }
    }
}
